"""Agglomerative clustering from a square matrix of dissimilarities (ISL algorithm 12.3).

The closest pair merges at each step; of tied pairs, the one with the earliest rows. A merge
rewrites one row of the matrix, never a column: other rows replay the merges that they missed when
next read. Column access is what makes SciPy and fastcluster slower.
"""

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.jit import inline_kernel, kernel
from fhat.numerics.threads import map_blocks, stop_if_cancelled

LINKAGES = ("complete", "average", "single", "centroid", "ward")
_COMPLETE, _AVERAGE, _SINGLE, _CENTROID, _WARD = range(5)
_STEPS_AT_A_TIME = 1000
_RUN = 256


def agglomerate(dissimilarity: Floats, linkage: str) -> tuple[Ints, Floats]:
    """The (n - 1, 2) merges and their heights. The matrix is overwritten.

    A cluster is named by its first row. Centroid and Ward linkage need squared distances, and give
    squared heights. It takes O(n^2) time in practice.
    """
    n, code = len(dissimilarity), LINKAGES.index(linkage)
    np.fill_diagonal(dissimilarity, np.inf)
    nearest, gaps = np.zeros(n, np.intp), np.full(n, np.inf)
    map_blocks(lambda r: _look_ahead(dissimilarity, r.start, r.stop, nearest, gaps), n - 1, 256)
    pairs, records = np.empty((n - 1, 2), np.intp), np.empty((n - 1, 3))
    state = nearest, gaps, np.ones(n), np.zeros(n, np.intp), pairs, records
    for first in range(0, n - 1, _STEPS_AT_A_TIME):
        stop_if_cancelled()
        _merge(dissimilarity, code, first, min(first + _STEPS_AT_A_TIME, n - 1), *state)
    return pairs, records[:, 0].copy()


@kernel
def _first_smallest(values: Floats) -> int:
    """Of values >= 0, which order as their bits do; a minimum of integers can be vectorised."""
    bits = values.view(np.int64)
    least, found = bits[0], 0
    for start in range(0, len(bits), _RUN):
        run, lowest = bits[start : start + _RUN], least
        for at in range(len(run)):
            lowest = min(lowest, run[at])
        if lowest < least:
            least, found = lowest, start
    while bits[found] != least:
        found += 1
    return found


@kernel
def _look_ahead(matrix: Floats, first: int, stop: int, nearest: Ints, gaps: Floats) -> None:
    """Find these rows' nearest among later rows."""
    for row in range(first, stop):
        nearest[row] = row + 1 + _first_smallest(matrix[row, row + 1 :])
        gaps[row] = matrix[row, nearest[row]]


@inline_kernel
def _joined(
    code: int, to_a: float, to_b: float, height: float, a: float, b: float, size: float
) -> float:
    """Lance and Williams's dissimilarity to the union of clusters of sizes `a` and `b`."""
    if code == _COMPLETE:
        return max(to_a, to_b)
    if code == _SINGLE:
        return min(to_a, to_b)
    if code == _AVERAGE:
        return (a * to_a + b * to_b) / (a + b)
    if code == _CENTROID:
        return abs((a * to_a + b * to_b - a * b * height / (a + b)) / (a + b))
    return abs(((a + size) * to_a + (b + size) * to_b - size * height) / (a + b + size))


@kernel
def _replay(row: Floats, size: float, code: int, pairs: Ints, records: Floats) -> None:
    for step in range(len(pairs)):
        a, b = np.uintp(pairs[step, 0]), np.uintp(pairs[step, 1])
        height, size_a, size_b = records[step, 0], records[step, 1], records[step, 2]
        row[a] = _joined(code, row[a], row[b], height, size_a, size_b, size)
        row[b] = np.inf


@kernel
def _merge(
    matrix: Floats,
    code: int,
    first: int,
    stop: int,
    nearest: Ints,
    gaps: Floats,  # a lower bound on each row's distance to later rows
    sizes: Floats,
    known: Ints,  # how many merges each row has replayed
    pairs: Ints,
    records: Floats,  # each merge's height, and the sizes of its two parts
) -> None:
    step = first
    while step < stop:
        a = _first_smallest(gaps)
        b, row = nearest[a], matrix[a]
        _replay(row, sizes[a], code, pairs[known[a] : step], records[known[a] : step])
        known[a] = step
        if row[b] != gaps[a]:
            _look_ahead(matrix, a, a + 1, nearest, gaps)
            continue
        other, height, size_a, size_b = matrix[b], gaps[a], sizes[a], sizes[b]
        _replay(other, size_b, code, pairs[known[b] : step], records[known[b] : step])
        for at in range(len(row)):
            row[at] = _joined(code, row[at], other[at], height, size_a, size_b, sizes[at])
        row[a] = row[b] = gaps[b] = np.inf
        pairs[step, 0], pairs[step, 1] = a, b
        records[step, 0], records[step, 1], records[step, 2] = height, size_a, size_b
        step += 1
        sizes[a], known[a] = size_a + size_b, step
        _look_ahead(matrix, a, a + 1, nearest, gaps)
        if code in (_CENTROID, _SINGLE):  # Only these can bring a cluster closer.
            for at in range(a):
                if row[at] < gaps[at] or (row[at] == gaps[at] and nearest[at] == b):
                    nearest[at], gaps[at] = a, row[at]
