"""Columns as whole numbers: exact ranks for deep trees, and bins for shallow ones."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import Array, Floats
from fhat.numerics.threads import parallel_map, row_blocks
from fhat.numerics.trees.layout import frozen

_CELLS_AT_A_TIME = 1 << 16


class Coded(NamedTuple):
    codes: Array  # (columns, n); a factor keeps its levels' positions
    values: Floats  # the columns' tables, end to end
    bounds: Array  # column `j` has `values[bounds[j]:bounds[j + 1]]`, an entry per code
    levels: Array  # per column: a factor's number of levels, or 0


def _by_blocks(
    function: Callable[[slice], tuple[Floats, Array]], x: Floats
) -> tuple[Floats, Array]:
    """Join the tables, and their sizes, that `function` makes for a few columns at a time."""
    blocks = row_blocks(0, len(x), max(_CELLS_AT_A_TIME // x.shape[1], 1))
    tables, sizes = zip(*parallel_map(function, blocks), strict=True)
    return np.concatenate(tables), np.concatenate(sizes)


def _coded(codes: Array, values: Floats, sizes: Array, levels: Array) -> Coded:
    return Coded(
        *map(frozen, (codes, values, np.append(0, np.cumsum(sizes, dtype=np.int64)), levels))
    )


def ranked(x: Floats, levels: Array) -> Coded:
    """Each value's place among its column's distinct values, which are the table.

    `x` is (columns, n).
    """
    codes = np.empty(x.shape, np.uint32)

    def rank(columns: slice) -> tuple[Floats, Array]:
        block = np.ascontiguousarray(x[columns])
        order = np.argsort(block, axis=1) + np.arange(0, block.size, x.shape[1])[:, None]
        ordered = block.ravel()[order]
        is_new = np.ones(block.shape, bool)
        np.not_equal(ordered[:, 1:], ordered[:, :-1], out=is_new[:, 1:])
        ranks = np.cumsum(is_new, axis=1, dtype=np.uint32) - np.uint32(1)
        codes[columns].ravel()[order] = ranks
        return ordered[is_new], ranks[:, -1] + 1

    values, sizes = _by_blocks(rank, x)
    if len(lacking := np.flatnonzero(sizes < levels)):  # Levels that no row has keep their place.
        tables = np.split(values, np.cumsum(sizes[:-1]))
        for j in lacking:
            codes[j], tables[j], sizes[j] = x[j], np.arange(levels[j]), levels[j]
        values = np.concatenate(tables, dtype=float)
    return _coded(codes, values, sizes, levels)


def midpoints(low: Floats, high: Floats) -> Floats:
    """Above `low` and at most `high`, even where they are neighbouring floats or near overflow."""
    middle = low / 2 + high / 2
    return np.where(middle > low, middle, high)


def binned(x: Floats, levels: Array, bins: int, exact: int) -> Coded:
    """Each value's bin. The table has the cut above each bin, and infinity for the last.

    A factor, or a column of at most `exact` distinct values, has a bin for each. Any other has at
    most `bins`.
    """
    codes = np.empty(x.shape, np.uint16)

    def pool(columns: slice) -> tuple[Floats, Array]:
        ranks, values, bounds, _ = ranked(x[columns], levels[columns])
        codes[columns], kept = ranks, np.ones(len(values), bool)
        for j in np.flatnonzero((np.diff(bounds) > exact) & (levels[columns] == 0)):
            span = slice(bounds[j], bounds[j + 1])
            kept[span] = ends = _bin_ends(values[span], np.bincount(ranks[j]), bins)
            codes[columns.start + j] = (np.cumsum(ends, dtype=np.uint16) - ends).take(ranks[j])
        last = np.flatnonzero(kept)
        cuts = midpoints(values[last], values.take(last + 1, mode="clip"))
        stops = np.searchsorted(last, bounds)
        cuts[stops[1:] - 1] = np.inf
        return cuts, np.diff(stops)

    return _coded(codes, *_by_blocks(pool, x), levels)


def _bin_ends(values: Floats, counts: Array, bins: int) -> Array:
    """Which of the distinct values end a bin.

    Bins of equal count would lump a long tail together, and bins of equal width the bulk. So the
    cuts are evenly spaced on a scale that mixes count, width, and the log odds of the quantile.
    """
    n = counts.sum()
    # A value that most rows share must not use up the cuts.
    mass = np.cumsum(np.minimum(counts, max(2 * n // bins, 1)))[:-1]
    below = np.cumsum(counts[:-1])
    ends = np.zeros(len(values), bool)
    for scale, share in ((mass, 0.7), (values[1:] / 2, 0.15), (np.log(below / (n - below)), 0.15)):
        marks = np.linspace(scale[0], scale[-1], int(share * bins))[1:]
        ends[np.searchsorted(scale, marks)] = True
    ends[[0, -1]] = True
    return ends
