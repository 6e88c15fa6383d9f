"""Least squares on many resamples at once.

A resample's normal equations are its counts of each row times the rows' products, so a batch of
resamples is one matrix product. The columns are first made orthonormal over all rows, which leaves
each resample's equations close to the identity however ill-conditioned the design is.
"""

import numpy as np

from fhat.numerics.arrays import Array, Floats
from fhat.numerics.factorisation import ColumnSpace
from fhat.numerics.threads import row_blocks

_CACHED_VALUES = 1 << 16
_FEWEST_BLOCK_ROWS = 128
_SMALLEST_PIVOT = 1e-6


def orthonormal_rows(
    space: ColumnSpace, x: Floats, weights: Floats | None
) -> tuple[Floats, Floats]:
    """(rank, n) weighted orthonormal columns, and the map from their coefficients to the fit's."""
    root = np.diag(np.full(space.rank, 1 / np.sqrt(space.total_weight)))
    root[space.intercept :, space.intercept :] = space.inverse_root
    columns = np.empty((space.rank, len(x)))
    for rows in row_blocks(0, len(x), 4096):
        columns[:, rows] = (space.centred_design(x[rows]) @ root).T
    if weights is not None:
        columns *= np.sqrt(weights)
    if space.intercept:
        root[0] -= space.centre[space.kept] @ root[1:]
    return columns, root


def resampled_shifts(columns: Floats, residuals: Floats, counts: Array) -> Floats:
    """How each row of `counts` (resamples, n) moves the orthonormal columns' coefficients.

    NaN where a resample is too close to singular. O(resamples n rank^2) time, in blocks of rows.
    """
    rank, n = columns.shape
    first, second = np.tril_indices(rank)
    size = max(_CACHED_VALUES // (len(first) + rank), _FEWEST_BLOCK_ROWS)
    products, totals = (
        np.empty((len(first) + rank, size)),
        np.zeros((len(counts), len(first) + rank)),
    )
    for rows in row_blocks(0, n, size):
        block, out = columns[:, rows], products[:, : rows.stop - rows.start]
        for j in range(rank):
            start = j * (j + 1) // 2
            np.multiply(block[: j + 1], block[j], out=out[start : start + j + 1])
        np.multiply(block, residuals[rows], out=out[-rank:])
        totals += counts[:, rows].astype(float) @ out.T
    gram = np.empty((len(counts), rank, rank))
    gram[:, first, second] = gram[:, second, first] = totals[:, :-rank]
    # The ridge lets a singular resample be factorised, and so be found, with the others.
    pivots = np.linalg.cholesky(gram + 1e-11 * np.eye(rank)).diagonal(axis1=1, axis2=2)
    sound = np.square(pivots).min(axis=1) > _SMALLEST_PIVOT
    shifts = np.full((len(counts), rank), np.nan)
    shifts[sound] = np.linalg.solve(gram[sound], totals[sound, -rank:, None])[..., 0]
    return shifts
