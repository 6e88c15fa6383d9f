"""Prediction intervals for any regression method, from its held-out residuals."""

import math

import numpy as np

from fhat.core.protocols import Method
from fhat.core.resampling import held_out
from fhat.core.splits import KFold, is_structured, make_splits, single_pass
from fhat.data.sample import Sample
from fhat.errors import DataError
from fhat.numerics.arrays import Floats


def held_out_misses(recipe: Method, sample: Sample) -> Floats:
    """Sorted absolute errors from 10 folds, or from the grouped or forward folds of the fit."""
    own = single_pass(getattr(recipe, "cv", KFold()))
    splits = make_splits(own if is_structured(own) else KFold(), sample, 0)
    misses = np.abs(held_out([recipe], sample, splits).predictions[0] - sample.y[splits.test])
    return np.sort(misses[~np.isnan(misses)])


def half_width(misses: Floats, level: float) -> float:
    """The conformal quantile: a new error is as likely to take any rank among the known ones."""
    rank = math.ceil(level * (len(misses) + 1) - 1e-9)
    if rank > len(misses):
        raise DataError(
            f"A {level:.0%} interval needs at least {math.ceil(level / (1 - level) - 1e-9)} "
            f"held-out errors, but there are {len(misses)}. Use a lower `level`, or more rows."
        )
    return float(misses[rank - 1])
