"""Support vector machines (ISL chapter 9)."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from fhat.core.metrics import Metric
from fhat.core.predictions import class_position
from fhat.core.protocols import Grid
from fhat.core.public import PublicMethod, require_predictors
from fhat.core.resampling import held_out
from fhat.core.settings import flag, knob, level_value, one_of, real, refuse, setting, whole
from fhat.core.splits import Splits
from fhat.data.columns import Level, level_name
from fhat.data.sample import Sample
from fhat.errors import SettingError, UnsuitableError
from fhat.models.margins.features import Features
from fhat.models.margins.machines import SvmModel
from fhat.numerics.arrays import Floats, Ints, centre_and_spread
from fhat.numerics.margins import MOST_PRIMAL_COLUMNS, Kernel, Points, Problem, Solution
from fhat.numerics.votes import log_odds_slope

MOST_ROWS = 50_000
MOST_PAIRED_CLASSES = 100
_MOST_COMPARED_ROWS = 2000
_LARGEST_KERNEL = 1e30  # libsvm holds the kernel in single precision
_TOLERANCE = 1e-7
_TUNING_TOLERANCE = 1e-3  # libsvm's own default; it moves held-out errors far less than folds do

ClassWeights = str | tuple[tuple[Level, float], ...]


def _cost(name: str, value: Any) -> float:
    infinite = isinstance(value, float) and value == math.inf
    return math.inf if infinite else real(least=1e-12, most=1e12)(name, value)


def _class_weights(name: str, value: Any) -> ClassWeights:
    if isinstance(value, str):
        return one_of("balanced")(name, value)
    try:
        pairs = (value if isinstance(value, Mapping) else dict(value)).items()
    except (TypeError, ValueError):
        raise refuse(name, value, '"balanced", or a dict such as {"Yes": 3}') from None
    return tuple((level_value(name, level), real(above=0)(name, times)) for level, times in pairs)


@dataclass(frozen=True)
class Svm:
    """A support vector machine, for classes or for a numeric response.

    `kernel` is "radial", exp(-gamma |u - v|^2); "polynomial", (gamma u.v + coef0)^degree; or
    "linear". `cost` is the price of a violation of the margin, so a larger one fits more closely;
    `cost=math.inf` is the maximal-margin classifier. Numeric columns are standardised unless
    `scale=False`. `class_weights`, "balanced" or `{class: weight}`, multiplies each class's cost.
    Several classes are taken one against one, or with `multiclass="ova"` one against all.
    Regression ignores errors within `epsilon`, in standard deviations of the response if scaled.

    >>> import fhat as fh
    >>> fit = fh.svm("Species ~ .", fh.datasets.load("iris"), kernel="linear", cost=1)
    >>> len(fit.support_vectors)
    29
    """

    kernel: str = setting("radial", one_of("linear", "polynomial", "radial"))
    cost: float = knob(_cost, flexible="higher", log=True)
    gamma: float = knob(real(above=0), flexible="higher", log=True)
    degree: int = setting(3, whole(1, 20))
    coef0: float = setting(0.0, real())
    scale: bool = setting(True, flag)
    class_weights: ClassWeights | None = setting(None, _class_weights)
    multiclass: str = setting("ovo", one_of("ovo", "ova"))
    epsilon: float = setting(0.1, real(least=0))

    name = "svm"
    title = "Support vector machine"
    tasks = ("regression", "classification")
    accepts = ("weights",)

    def __post_init__(self) -> None:
        if self.kernel == "linear" and self.gamma is not None:
            raise SettingError('A linear kernel has no `gamma`. Omit it, or use kernel="radial".')

    def open_knobs(self) -> list[str]:
        """With no `coef0`, a polynomial's `gamma` would only rescale the cost."""
        shaped = self.kernel == "radial" or (self.kernel == "polynomial" and self.coef0 != 0)
        return [name for name in ("cost", "gamma")[: 1 + shaped] if getattr(self, name) is None]

    def adapt(self, sample: Sample) -> Sample:
        require_predictors(self.name, sample)
        design, (rows, columns) = sample.design, sample.x.shape
        if rows > MOST_ROWS and (self.kernel != "linear" or columns >= MOST_PRIMAL_COLUMNS):
            raise UnsuitableError(
                f"{rows:,} rows are past the limit of {MOST_ROWS:,} for a kernel SVM. Use a sample "
                f'of them, boost, or kernel="linear" on under {MOST_PRIMAL_COLUMNS:,} columns.'
            )
        if sample.n_classes > MOST_PAIRED_CLASSES and self.multiclass == "ovo":
            raise UnsuitableError(
                f"`{design.response}` has {sample.n_classes} classes, past the limit of "
                f'{MOST_PAIRED_CLASSES} for one against one. Use multiclass="ova".'
            )
        if self.class_weights is not None and not design.classes:
            raise SettingError(
                f"`class_weights` needs classes, but `{design.response}` is numeric. "
                f"Omit it, or write factor({design.response})."
            )
        for level, _ in self.class_weights if isinstance(self.class_weights, tuple) else ():
            class_position(design, level, "`class_weights`")
        return sample

    def too_slow(self, sample: Sample) -> str:
        if self.kernel == "linear" or len(sample) <= _MOST_COMPARED_ROWS:
            return ""
        return (
            f"{len(sample):,} rows are too many to tune a kernel SVM in every fold (over "
            f"{_MOST_COMPARED_ROWS:,}). Name it in `methods` to run it anyway."
        )

    def grids(self, sample: Sample, train_rows: int) -> dict[str, Grid]:
        """Centred on a cost of 1 and a gamma of 1 / columns, or their like for unscaled data."""
        features = self._features(sample)
        gamma, cost = 1 / features.width, 1.0
        if not self.scale:
            gamma = 1 / (np.square(centre_and_spread(features(sample.x))[1]).sum() or 1.0)
            spread = 1.0 if sample.n_classes else sample.y.std() or 1.0
            power = {"radial": 0, "linear": 1, "polynomial": self.degree}[self.kernel]
            cost = spread * (gamma * features.width) ** (power * ("gamma" not in self.open_knobs()))
            cost = 10.0 ** round(math.log10(min(max(cost, 1e-9), 1e9)))

        def around(middle: float, *parts: Sequence[float]) -> Grid:
            usual, below, above = ([float(f"{middle * k:.3g}") for k in part] for part in parts)
            return Grid(usual, below, above)

        if self.kernel == "linear":
            return {"cost": around(cost, (0.001, 0.01, 0.1, 1, 10), (1e-4,), (100,))}
        return {
            "cost": around(cost, (0.1, 1, 10), (0.01,), (100, 1000)),
            "gamma": around(gamma, (0.2, 1, 5), (0.04,), (25,)),
        }

    def fit(self, sample: Sample) -> SvmModel:
        return next(_models([self], sample, _TOLERANCE))[1]

    def predict_path(self, train: Sample, test: Sample, candidates: Sequence["Svm"]) -> Floats:
        tolerance = _TOLERANCE if train.n_classes else _TUNING_TOLERANCE
        found = {at: model.predict(test) for at, model in _models(candidates, train, tolerance)}
        return np.stack([found[at] for at in range(len(candidates))])

    def fold_errors(
        self, sample: Sample, splits: Splits, candidates: Sequence["Svm"], metric: Metric
    ) -> Floats | None:
        """The error rate needs no probabilities."""
        if metric.name != "error_rate" or metric.row_loss is None:
            return None
        votes = held_out([_Votes(each) for each in candidates], sample, splits).predictions  # type: ignore[misc]
        weights = np.ones(len(sample)) if sample.weights is None else sample.weights
        weights, starts = weights[splits.test], splits.bounds[:-1]
        losses = metric.row_loss(sample.y[splits.test], votes) * weights
        return np.add.reduceat(losses, starts, axis=1) / np.add.reduceat(weights, starts)

    def _features(self, sample: Sample) -> Features:
        return Features.of(sample, self.scale, centred=self.kernel != "polynomial")


@dataclass(frozen=True)
class _Votes:
    """Stands in for a machine where only its choice of class is wanted."""

    svm: Svm
    name = "svm"

    def predict_path(self, train: Sample, test: Sample, candidates: Sequence["_Votes"]) -> Floats:
        votes = np.empty((len(candidates), len(test), train.n_classes))
        machines = [candidate.svm for candidate in candidates]
        for at, model in _models(machines, train, _TUNING_TOLERANCE, calibrated=False):
            votes[at] = model.scores(test)
        return votes


def _models(
    candidates: Sequence[Svm], sample: Sample, tolerance: float, calibrated: bool = True
) -> Iterator[tuple[int, SvmModel]]:
    """Each candidate's place and model. Those with one gamma share one kernel matrix."""
    first, features = candidates[0], candidates[0]._features(sample)
    x, sides = features(sample.x), _sides(sample.n_classes, first.multiclass)
    weights, level, spread = _row_weights(sample, first.class_weights), 0.0, 1.0
    if not sample.n_classes:
        level, spread = (float(figure[0]) for figure in centre_and_spread(sample.y[:, None]))
        spread = spread if first.scale and spread else 1.0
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
        for name, problem in _problems(
            points, sample, sides, weights, first.epsilon, level, spread
        ):
            for cost, solution, found in zip(
                costs, problem.path(costs, tolerance), fits, strict=True
            ):
                if math.isinf(cost):
                    _require_separated(name, problem, solution)
                slope = 1.0
                if calibrated and sample.n_classes:
                    slope = log_odds_slope(
                        problem.left_out_margins(solution, cost), problem.weights
                    )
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
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    if class_weights is None:
        return weights
    if isinstance(class_weights, str):
        totals = np.bincount(sample.y, weights)
        return weights * (totals.mean() / totals)[sample.y]
    named = {level_name(level): times for level, times in class_weights}
    return (
        weights * np.array([named.get(level_name(c), 1.0) for c in sample.design.classes])[sample.y]
    )


def _problems(
    points: Points,
    sample: Sample,
    sides: Ints,
    weights: Floats,
    epsilon: float,
    level: float,
    spread: float,
) -> Iterator[tuple[str, Problem]]:
    y, everything = sample.y, np.arange(len(sample))
    if not sample.n_classes:
        yield "", Problem(points, everything, (y - level) / spread, weights, epsilon)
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


svm = PublicMethod(Svm)
