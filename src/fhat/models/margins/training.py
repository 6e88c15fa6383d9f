"""From an SVM's settings and rows to its machines: one, or one per contest between classes."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from fhat.data.columns import Level, level_name
from fhat.data.sample import Sample
from fhat.errors import SettingError, UnsuitableError
from fhat.models.margins.features import Features
from fhat.models.margins.machines import SvmModel
from fhat.numerics.arrays import Array, Floats, Ints, centre_and_spread
from fhat.numerics.margins import Kernel, Points, Problem, Solution
from fhat.numerics.votes import log_odds_slope

if TYPE_CHECKING:
    from fhat.models.margins.svm import Svm

_LARGEST_KERNEL = 1e30  # libsvm holds the kernel in single precision

ClassWeights = str | tuple[tuple[Level, float], ...]


def features_of(method: "Svm", sample: Sample) -> Features:
    return Features.of(sample, method.scale, centred=method.kernel != "polynomial")


def trained(
    candidates: Sequence["Svm"], sample: Sample, tolerance: float, calibrated: bool = True
) -> Iterator[tuple[int, SvmModel]]:
    """Each candidate's place and model. Those with one gamma share one kernel matrix."""
    first, features = candidates[0], features_of(candidates[0], sample)
    x, sides = features(sample.x), _sides(sample.n_classes, first.multiclass)
    weights, level, spread = _row_weights(sample, first.class_weights), 0.0, 1.0
    y = sample.y
    if not sample.n_classes:
        level, spread = (float(figure[0]) for figure in centre_and_spread(y[:, None]))
        spread = spread if first.scale and spread else 1.0
        y = (y - level) / spread
    for gamma in dict.fromkeys(candidate.gamma for candidate in candidates):
        places = [at for at, candidate in enumerate(candidates) if candidate.gamma == gamma]
        places.sort(key=lambda at: candidates[at].cost)
        costs = [candidates[at].cost for at in places]
        points = Points(x, Kernel(first.kernel, gamma or 1 / x.shape[1], first.degree, first.coef0))
        if not points.kernel.largest(x) < _LARGEST_KERNEL:
            raise UnsuitableError(
                f"The {first.kernel} kernel overflows on these columns. "
                "Use scale=True, or a smaller `gamma` or `degree`."
            )
        fits: list[list[tuple[Ints, Solution, float]]] = [[] for _ in costs]
        for name, problem in _problems(points, sample, y, sides, weights, first.epsilon):
            solutions = problem.path(costs, tolerance)
            for cost, solution, found in zip(costs, solutions, fits, strict=True):
                if math.isinf(cost):
                    _require_separated(name, problem, solution)
                slope = 1.0
                if calibrated and sample.n_classes:
                    margins = problem.left_out_margins(solution, cost)
                    slope = log_odds_slope(margins, problem.weights)
                found.append((problem.rows, solution, slope))
        for at, found in zip(places, fits, strict=True):
            yield at, SvmModel.of(sample, features, points, sides, found, level, spread)


def _sides(classes: int, multiclass: str) -> Ints:
    """Per machine: the class that a positive decision favours, and its rival; -1 is the rest."""
    if classes <= 2:
        return np.array([[1, 0]])
    if multiclass == "ova":
        return np.array([(k, -1) for k in range(classes)])
    return np.array(list(combinations(range(classes), 2)))


def _row_weights(sample: Sample, class_weights: ClassWeights | None) -> Floats:
    weights = sample.weights_or_ones()
    if class_weights is None:
        return weights
    if isinstance(class_weights, str):
        totals = np.bincount(sample.y, weights)
        return weights * (totals.mean() / totals)[sample.y]
    named = {level_name(level): times for level, times in class_weights}
    by_class = np.array([named.get(level_name(level), 1.0) for level in sample.design.classes])
    return weights * by_class[sample.y]


def _problems(
    points: Points, sample: Sample, y: Array, sides: Ints, weights: Floats, epsilon: float
) -> Iterator[tuple[str, Problem]]:
    everything = np.arange(len(sample))
    if not sample.n_classes:
        yield "", Problem(points, everything, y, weights, epsilon)
        return
    names = [f"`{level_name(each)}`" for each in sample.design.classes] + ["the rest"]
    for favoured, rival in sides:
        rows = everything if rival < 0 else np.flatnonzero((y == favoured) | (y == rival))
        signs = np.where(y[rows] == favoured, 1.0, -1.0)
        yield f"{names[favoured]} and {names[rival]}", Problem(points, rows, signs, weights[rows])


def _require_separated(classes: str, problem: Problem, solution: Solution) -> None:
    if problem.epsilon is not None:
        raise SettingError(
            "An infinite cost is only for classes. Give a finite `cost`, or omit it."
        )
    if np.min(problem.y * problem.decisions(solution)) < 0.99:
        kernel = problem.points.kernel.name
        boundary = "hyperplane" if kernel == "linear" else f"boundary of this {kernel} kernel"
        raise UnsuitableError(
            f"The classes {classes} overlap: no {boundary} separates them, so there is no "
            "maximal-margin classifier. Give a finite `cost`, or omit it to have one chosen."
        )
