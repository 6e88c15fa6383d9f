"""Array types, and the small operations that many methods share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]

EPSILON = float(np.finfo(np.float64).eps)


def is_sparse(x: object) -> bool:
    """Whether `x` is a SciPy sparse matrix, judged without the cost of importing SciPy."""
    return hasattr(x, "tocsc")


def centre_and_spread(x: Floats, ddof: int = 1) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation. A constant column gets exactly 0.

    Columns are measured from their first value, so neither a large offset nor the rounding of
    a mean can pass for variation.
    """
    shifted = x - x[0]
    mean = np.einsum("ij->j", shifted) / len(x)
    shifted -= mean
    return x[0] + mean, np.sqrt(np.einsum("ij,ij->j", shifted, shifted) / max(len(x) - ddof, 1))


def reciprocal_or_zero(spread: Floats) -> Floats:
    """The factors that standardise columns; a constant column is multiplied by 0."""
    return np.divide(1.0, spread, out=np.zeros_like(spread), where=spread > 0)


def rows_by_group(codes: Array, groups: int) -> list[Array]:
    """For each code from 0, its rows in order."""
    narrow = codes.astype(np.min_scalar_type(groups))  # NumPy sorts narrow integers by radix.
    ends = np.bincount(codes, minlength=groups).cumsum()
    return np.split(np.argsort(narrow, kind="stable"), ends[:-1])
