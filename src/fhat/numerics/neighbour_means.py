"""Averages over the K nearest rows, for every K from one search (ISL sections 2.2.3 and 3.5)."""

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.jit import kernel
from fhat.numerics.neighbour_search import build_search
from fhat.numerics.threads import parallel_map, row_blocks

# Squared distances this close are one distance: rounding must not decide between equal ones.
_TIED = 1 + 1e-10
_QUERIES_PER_TASK = 512


class NeighbourMeans:
    """Holds training points, centred and in C order, with a row of `targets` for each."""

    def __init__(self, points: Floats, targets: Floats, weights: Floats | None) -> None:
        weights = np.ones(len(points)) if weights is None else weights
        # Per point: how many rows it stands for, their weight, and their weighted targets.
        self._totals = np.column_stack([np.ones(len(points)), weights, targets * weights[:, None]])
        # Pooling equal rows keeps the search linear when a few values repeat many times.
        fingerprints = np.sort(_fingerprints(points))
        if np.any(fingerprints[1:] == fingerprints[:-1]):
            as_bytes = (points + 0.0).view(f"V{points.strides[0]}").ravel()
            _, first, pool = np.unique(as_bytes, return_index=True, return_inverse=True)
            points = points[first]
            self._totals = np.column_stack([np.bincount(pool, part) for part in self._totals.T])
        self._search = build_search(points)

    def __call__(self, queries: Floats, ks: Ints) -> Floats:
        """(len(ks), len(queries), targets). Every row tied with the K-th nearest counts."""
        points, width = self._totals.shape
        means = np.empty((len(ks), len(queries), width - 2))
        order, ascending = self._search.order(queries), np.argsort(ks)

        def fill(block: slice) -> None:
            pending, depth = order[block], int(ks.max()) + 1
            while len(pending):  # A tie that runs past the end of a search needs a deeper one.
                distances, rows = self._search.nearest(queries[pending], min(depth, points))
                cut_short = _average(distances, rows, self._totals, ks, ascending, pending, means)
                pending, depth = pending[cut_short], 2 * depth + 8

        parallel_map(fill, row_blocks(0, len(queries), _QUERIES_PER_TASK))
        return means


@kernel
def _fingerprints(points: Floats) -> Floats:
    """A number per row, the same for equal rows and rarely for others."""
    mixer = np.cos(np.arange(points.shape[1]) + 1.0)
    prints = np.zeros(len(points))
    for i in range(len(points)):
        for j in range(points.shape[1]):
            prints[i] += points[i, j] * mixer[j]
    return prints


@kernel
def _average(
    distances: Floats,
    rows: Ints,
    totals: Floats,
    ks: Ints,
    ascending: Ints,
    queries: Ints,
    means: Floats,
) -> np.ndarray:
    """Write `means[:, queries]` in O(depth) each. Returns which queries ran out of neighbours."""
    depth, width = distances.shape[1], totals.shape[1]
    cut_short, running = np.zeros(len(queries), np.bool_), np.empty(width)
    for q in range(len(queries)):
        for j in range(width):
            running[j] = 0.0
        taken, reach = 0, -1.0
        for which in ascending:
            while taken < depth and (running[0] < ks[which] or distances[q, taken] <= reach):
                if distances[q, taken] > reach:
                    reach = distances[q, taken] * _TIED
                for j in range(width):
                    running[j] += totals[rows[q, taken], j]
                taken += 1
            for j in range(2, width):
                means[which, queries[q], j - 2] = running[j] / running[1]
        cut_short[q] = taken == depth and depth < len(totals)
    return cut_short
