"""Prediction intervals for any regression method, from its held-out residuals."""

import math

import numpy as np

from fhat.core.protocols import Method
from fhat.core.resampling import held_out
from fhat.core.splits import KFold, is_structured, make_splits, single_pass
from fhat.data.sample import Sample
from fhat.errors import DataError
from fhat.numerics.arrays import Floats, Ints


def held_out_errors(method: Method, sample: Sample, recipe: Method) -> tuple[Ints, Floats]:
    """Rows and their errors, from 10 folds or from the recipe's grouped or forward folds."""
    own = getattr(recipe, "cv", None) or getattr(recipe, "default_cv", None)
    splitter = single_pass(own) if own is not None and is_structured(own) else KFold()
    splits = make_splits(splitter, sample, 0)
    return splits.test, sample.y[splits.test] - held_out([method], sample, splits).predictions[0]


def held_out_misses(recipe: Method, sample: Sample) -> Floats:
    """Sorted absolute errors. A tuned recipe is tuned again in each fold."""
    misses = np.abs(held_out_errors(recipe, sample, recipe)[1])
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
