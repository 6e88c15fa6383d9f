"""Cross-validation of linear methods from each fold's moments, in one pass over the rows.

It has two steps, so that the moments may come from anywhere: `fold_moments` reads rows, and
`squared_errors` needs none.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from fhat.core.metrics import Metric, squared_error
from fhat.core.resampling import MOST_REFITS
from fhat.core.splits import Splits
from fhat.data.sample import Sample
from fhat.numerics.arrays import Floats, is_sparse
from fhat.numerics.lines import Lines
from fhat.numerics.moments import Moments, complements, group_moments, merge, moments
from fhat.numerics.spectrum import Spectrum
from fhat.numerics.threads import parallel_map

_ALWAYS_TALL = 150  # columns; so few that their products are cheap however few the rows are
_MOST_COLUMNS = 5000
_SPARE_CELLS = 1 << 23
_FEW_COLUMNS = 16  # below this, a fold is mostly Python, and threads only get in each other's way
_LEAST_UNEXPLAINED = 1e-7  # of the variance; a smaller error loses too many digits in the products

Solver = Callable[[Moments], Lines]


def is_tall(sample: Sample) -> bool:
    """Whether the columns' cross-products are a better thing to work on than the rows."""
    n, p = sample.x.shape
    return not is_sparse(sample.x) and p <= min(max(n, _ALWAYS_TALL), _MOST_COLUMNS)


def net_response(sample: Sample) -> Floats:
    return sample.y if sample.offset is None else sample.y - sample.offset


def moments_of(sample: Sample) -> Moments:
    """Of the columns, then the response less any offset."""
    if not (known := sample.cached(_known_moments)):
        known.append(moments(sample.x, net_response(sample), sample.weights))
    return known[0]


def _known_moments(sample: Sample) -> list[Moments]:
    """Filled by the first pass over the rows, which may be the one for the folds."""
    return []


def shares_of(sample: Sample) -> Floats:
    """The rows' weights, scaled to add up to 1."""
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    return weights / weights.sum()


def spectrum_of(sample: Sample, scale: bool) -> Spectrum:
    intercept = sample.design.intercept
    if is_tall(sample) or len(sample) >= sample.x.shape[1]:
        return Spectrum.of_moments(moments_of(sample), intercept, scale)
    return Spectrum.of_rows(sample.x, net_response(sample), shares_of(sample), intercept, scale)


def fold_moments(sample: Sample, splits: Splits) -> list[Moments]:
    """Of each fold of a partition."""
    labels = np.empty(len(sample), np.intp)
    labels[splits.test] = splits.fold_of_test
    return group_moments(sample.x, net_response(sample), sample.weights, labels, len(splits))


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
    folds = fold_moments(sample, splits)
    errors = squared_errors(folds, solve)
    known, whole = sample.cached(_known_moments), merge(folds)
    if not known:
        known.append(whole)
    accurate = errors.mean(axis=1).min() >= _LEAST_UNEXPLAINED * whole.spread()[-1] ** 2
    return errors if accurate else None
