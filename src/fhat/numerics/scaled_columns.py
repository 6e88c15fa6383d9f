"""A dense or sparse matrix, seen as standardised columns without a standardised copy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fhat.numerics.arrays import Floats, Ints, is_sparse, reciprocal_or_zero
from fhat.numerics.moments import product
from fhat.numerics.threads import map_pieces

_BLOCK_CELLS = 1 << 16
_SAFE_OFFSET = 1e3  # standard deviations; a larger mean would cost products too many digits


@dataclass(frozen=True, eq=False)
class ScaledColumns:
    """Column j is (x[:, j] - shift[j]) / spread[j], and 0 where it is constant."""

    x: Any
    shift: Floats
    centre: Floats  # `shift`, and what was already taken from the user's columns to make `x`
    spread: Floats  # weighted, with divisor n

    @classmethod
    def of(cls, x: Any, shares: Floats, centred: bool = True) -> "ScaledColumns":
        """`shares` are weights that add up to 1. Sparse columns are centred only if mostly full."""
        none = np.zeros(x.shape[1])
        if is_sparse(x):
            return _of_sparse(x, shares, centred)
        mean, spread = weighted_centre_and_spread(x, shares)
        if not centred:
            return cls(x, none, none, spread)
        if np.any((np.abs(mean) > _SAFE_OFFSET * spread) & (spread > 0)):
            return cls(x - mean, none, mean, spread)
        return cls(x, mean, mean, spread)

    def products(self, residuals: Floats) -> Floats:
        """Each row of `residuals` (r, n) times each column: (r, p)."""
        products = np.asarray(product(residuals, self.x))
        products -= residuals.sum(axis=1)[:, None] * self.shift
        products *= reciprocal_or_zero(self.spread)
        return products

    def block(self, columns: Ints, dense: bool) -> Any:
        """These columns as the rows of a matrix; column p is a column of ones."""
        ones, p = columns == len(self.spread), len(self.spread)
        real = np.minimum(columns, p - 1)
        factor = reciprocal_or_zero(self.spread[real])
        if is_sparse(self.x):
            block = _sparse_block(self.x, columns, np.where(ones, 1.0, factor))
            return block.toarray() if dense else block
        block = np.empty((len(columns), len(self.x)))
        size = max(_BLOCK_CELLS // max(len(columns), 1), 64)
        for first in range(0, len(self.x), size):
            part = self.x[first : first + size, real]
            part -= self.shift[real]
            np.multiply(part.T, factor[:, None], out=block[:, first : first + size])
        block[ones] = 1.0
        if dense:
            return block
        from scipy import sparse

        return sparse.csr_array(block)


def weighted_centre_and_spread(x: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """With divisor n, in blocks that stay in the cache. A constant column gets exactly 0."""
    by_row = x.flags.c_contiguous and len(x) > x.shape[1]
    # Measured from a point near the mean, the sum of squares loses no digits to it.
    few = slice(None, None, max(len(x) // 16, 1))
    origin = x[0] + np.average(x[few] - x[0], axis=0, weights=shares[few])

    def sums(blocks: list[slice]) -> Floats:
        totals = np.zeros((2, x.shape[1]))
        for span in blocks:
            rows, columns = (span, slice(None)) if by_row else (slice(None), span)
            block = x[rows, columns] - origin[columns]
            totals[0, columns] += product(shares[rows], block)
            totals[1, columns] += product(shares[rows], np.square(block, out=block))
        return totals

    along, across = x.shape if by_row else x.shape[::-1]
    mean, squares = np.sum(map_pieces(sums, along, max(_BLOCK_CELLS // max(across, 1), 1)), axis=0)
    return origin + mean, np.sqrt(np.maximum(squares - mean**2, 0.0))


def _of_sparse(x: Any, shares: Floats, centred: bool) -> ScaledColumns:
    from scipy import sparse

    x = sparse.csc_array(x, dtype=float, copy=x.format == "csc")
    x.sum_duplicates()
    n, p = x.shape
    counts = np.diff(x.indptr)
    column, weights = np.repeat(np.arange(p), counts), shares[x.indices]
    full = counts == n
    first = np.zeros(p)
    first[full] = x.data[x.indptr[:-1][full]]
    mean = first + np.bincount(column, weights * (x.data - first[column]), p)
    absent = np.where(full, 0.0, np.maximum(1 - np.bincount(column, weights, p), 0.0))
    squares = np.bincount(column, weights * (x.data - mean[column]) ** 2, p) + absent * mean**2
    centre = np.where(centred & (counts > n / 2), mean, 0.0)
    if centre.any():
        x = sparse.csc_array(x - sparse.csc_array(np.ones((n, 1))) @ sparse.csc_array(centre[None]))
    return ScaledColumns(x, np.zeros(p), centre, np.sqrt(squares))


def _sparse_block(x: Any, columns: Ints, factor: Floats) -> Any:
    from scipy import sparse

    if np.any(columns == x.shape[1]):
        x = sparse.hstack([x, sparse.csc_array(np.ones((x.shape[0], 1)))], format="csc")
    block = sparse.csr_array(x[:, columns].T)
    block.data *= np.repeat(factor, np.diff(block.indptr))
    return block
