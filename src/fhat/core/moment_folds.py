"""Cross-validation of linear methods from each fold's moments, in one pass over the rows.

It has two steps, so that the moments may come from anywhere: `fold_moments` reads rows, and
`squared_errors` needs none.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from fhat.core.metrics import Metric, squared_error
from fhat.core.resampling import MOST_REFITS, Assessment
from fhat.core.scores import summarise
from fhat.core.splits import Splits
from fhat.data.parts import MOST_COLUMNS, Parts, Source
from fhat.data.sample import Sample
from fhat.errors import SettingError
from fhat.numerics.arrays import Array, Floats, is_sparse
from fhat.numerics.lines import Lines
from fhat.numerics.moments import Moments, complements, group_moments, merge, moments
from fhat.numerics.spectrum import Spectrum
from fhat.numerics.threads import parallel_map

_ALWAYS_TALL = 150  # columns; so few that their products are cheap however few the rows are
_SPARE_CELLS = 1 << 23
_MOST_FOLDS_IN_PARTS = 100
_FEW_COLUMNS = 16  # below this, a fold is mostly Python, and threads only get in each other's way
_LEAST_UNEXPLAINED = 1e-7  # of the variance; a smaller error loses too many digits in the products

Solver = Callable[[Moments], Lines]


def is_tall(sample: Source) -> bool:
    """Whether the columns' cross-products are a better thing to work on than the rows."""
    if isinstance(sample, Parts):
        return True
    n, p = sample.x.shape
    return not is_sparse(sample.x) and p <= min(max(n, _ALWAYS_TALL), MOST_COLUMNS)


def net_response(sample: Sample) -> Floats:
    return sample.y if sample.offset is None else sample.y - sample.offset


def moments_of(source: Source) -> Moments:
    """Of the columns, then the response less any offset."""
    if not (known := source.cached(_known_moments)):
        known.append(merge(source.each(_moments)))
    return known[0]


def _moments(sample: Sample) -> Moments:
    return moments(sample.x, net_response(sample), sample.weights)


def _known_moments(source: Source) -> list[Moments]:
    """Filled by the first pass over the rows, which may be the one for the folds."""
    return []


def shares_of(sample: Sample) -> Floats:
    """The rows' weights, scaled to add up to 1."""
    weights = sample.weights_or_ones()
    return weights / weights.sum()


def spectrum_of(sample: Sample, scale: bool) -> Spectrum:
    intercept = sample.design.intercept
    if is_tall(sample) or len(sample) >= sample.x.shape[1]:
        return Spectrum.of_moments(moments_of(sample), intercept, scale)
    return Spectrum.of_rows(sample.x, net_response(sample), shares_of(sample), intercept, scale)


def fold_moments(source: Source, splits: Splits) -> list[Moments]:
    """Of each fold of a partition."""
    groups = len(splits)
    labels = np.empty(len(source), np.min_scalar_type(groups))
    labels[splits.test] = np.repeat(np.arange(groups, dtype=labels.dtype), splits.test_sizes)

    def of_part(part: Sample, own: Array) -> list[Moments]:
        return group_moments(part.x, net_response(part), part.weights, own, groups)

    each = source.each(of_part, labels) if isinstance(source, Parts) else [of_part(source, labels)]
    folds = reduce(lambda a, b: list(map(Moments.merged, a, b)), each)
    if not (known := source.cached(_known_moments)):
        known.append(merge(folds))
    return folds


def squared_errors(folds: Sequence[Moments], solve: Solver) -> Floats:
    """(lines, folds): the mean on each fold, of the lines that `solve` fits to all the others."""

    def of_fold(pair: tuple[Moments, Moments]) -> Floats:
        return solve(pair[0]).squared_errors(pair[1])

    pairs = zip(complements(folds), folds, strict=True)
    run: Callable[..., Iterable[Floats]] = (
        map if len(folds[0].mean) < _FEW_COLUMNS else parallel_map
    )
    return np.column_stack(list(run(of_fold, pairs)))


def fold_errors(sample: Sample, splits: Splits, metric: Metric, solve: Solver) -> Floats | None:
    """A method's `fold_errors`, or None where moments cannot give them cheaply and accurately."""
    n, p = sample.x.shape
    if not (metric.row_loss is squared_error and splits.is_partition and is_tall(sample)):
        return None
    if len(splits) > MOST_REFITS or len(splits) * p * p > max(n * p / 2, _SPARE_CELLS):
        return None
    errors = squared_errors(fold_moments(sample, splits), solve)
    variance = moments_of(sample).spread()[-1] ** 2
    return errors if errors.mean(axis=1).min() >= _LEAST_UNEXPLAINED * variance else None


def judge_of_parts(parts: Parts, splits: Splits, metric: Metric) -> Callable[..., Assessment]:
    """In place of `assess`, for a method with `lines_from`. One pass serves any candidates."""
    if metric.row_loss is not squared_error or metric.name == "r2":
        raise SettingError(
            'A table in parts is tuned only for a numeric response, by "mse" or "rmse". '
            "Omit `metric`, or give the setting one value."
        )
    if not splits.is_partition or len(splits) > _MOST_FOLDS_IN_PARTS:
        raise SettingError(
            f"A table in parts cannot be tuned by {splits.description}. Use up to "
            f"{_MOST_FOLDS_IN_PARTS} random, grouped or given folds."
        )
    folds, design = fold_moments(parts, splits), parts.design
    weights, unused = np.array([fold.weight for fold in folds]), np.empty(0)
    note = "" if design.row_wise else "The terms were learned from all rows, not in each fold."

    def judge(candidates: Sequence[Any], *_: Any) -> Assessment:
        errors = squared_errors(folds, lambda m: candidates[0].lines_from(m, design, candidates))
        scores = summarise(metric, splits, errors, weights, unused, unused)
        return Assessment(scores, np.ones(len(parts), bool), note)

    return judge
