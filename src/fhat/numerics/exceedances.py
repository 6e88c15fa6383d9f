"""Counts how many permuted t statistics reach each of many thresholds, without keeping them."""

from collections.abc import Iterator

import numpy as np

from fhat.numerics.arrays import Array, Floats, Ints
from fhat.numerics.jit import kernel
from fhat.numerics.permuted_t import LEAST_UNEXPLAINED, Permutations, PermutedT, threshold

_CELLS_PER_LIMIT = 16


def count_reaching(statistics: PermutedT, permutations: Permutations, sizes: Floats) -> Ints:
    """For each of `sizes`, how many permuted |t| reach it, over all columns and permutations."""
    order = np.argsort(sizes)
    limits = np.append(threshold(sizes[order]), np.inf)
    # An even grid points to the first limit in each of its cells, in place of a binary search.
    cells = _CELLS_PER_LIMIT * len(limits)
    scale = cells / np.clip(limits[-2], 1e-9, 8.0)
    places = np.minimum(limits[:-1].clip(0) * scale, cells).astype(np.intp)
    starts = np.searchsorted(places, np.arange(cells + 1)).astype(np.uint32)

    def of_blocks(blocks: Iterator[Floats]) -> Ints:
        tally = np.zeros(len(limits), np.intp)
        for labels in blocks:
            _tally(statistics.correlations(labels), statistics.df, limits, starts, scale, tally)
        return tally

    tally, counts = np.sum(permutations.map(of_blocks, len(sizes)), axis=0), np.empty_like(order)
    counts[order] = np.cumsum(tally[:0:-1])[::-1]
    return counts


@kernel
def _tally(
    correlations: Floats, df: Floats, limits: Floats, starts: Array, scale: float, tally: Ints
) -> None:
    """Adds 1 to `tally[k]` for each |t| that reaches exactly k of the sorted `limits`."""
    sizes, last = np.empty(len(df)), len(starts) - 1.0
    for row in correlations:
        for at in range(len(df)):
            square = row[at] * row[at]
            sizes[at] = np.sqrt(square * df[at] / max(1 - square, LEAST_UNEXPLAINED))
        for size in sizes:
            reached = np.uintp(starts[np.uintp(min(size * scale, last))])
            while limits[reached] <= size:
                reached += np.uintp(1)
            tally[reached] += 1
