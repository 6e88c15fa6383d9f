"""Agglomerative clustering (ISL algorithm 12.3).

The closest pair merges at each step; of tied pairs, the one with the earliest rows. A merge
rewrites one row of the matrix of dissimilarities, never a column: other rows replay the merges that
they missed when next read. Column access is what makes SciPy and fastcluster slower. Single,
centroid and Ward linkage of a few columns need no matrix.
"""

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.jit import inline_kernel, kernel
from fhat.numerics.threads import map_blocks, stop_if_cancelled

LINKAGES = ("complete", "average", "single", "centroid", "ward")
_COMPLETE, _AVERAGE, _SINGLE, _CENTROID, _WARD = range(5)
_STEPS_AT_A_TIME = 1000
_RUN = 256
_FEWEST_POINTS, _MOST_COLUMNS = 500, 48  # Outside these, the matrix is about as fast.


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


def agglomerate_points(points: Floats, linkage: str) -> tuple[Ints, Floats] | None:
    """As `agglomerate` on squared Euclidean distances, in O(n p) memory; or None to decline.

    It declines tied heights, which it might settle in another order.
    """
    (n, p), code = points.shape, LINKAGES.index(linkage)
    if code in (_COMPLETE, _AVERAGE) or n < _FEWEST_POINTS or p > _MOST_COLUMNS:
        return None
    # Padded to a multiple of four columns. A point at infinity is one that has left.
    columns = np.zeros((-(-p // 4) * 4, n + 1))
    columns[:p, :n], columns[0, n] = points.T, np.inf
    return _by_spanning_tree(columns) if code == _SINGLE else _by_centroids(columns, code)


def _has_ties(heights: Floats) -> bool:
    ordered = np.sort(heights)
    return bool(np.any(ordered[:-1] >= (1 - 1e-13) * ordered[1:]))


def _by_spanning_tree(columns: Floats) -> tuple[Ints, Floats] | None:
    """In the order that Prim's algorithm visits the rows, every cluster is a run."""
    n = columns.shape[1] - 1
    rows, gaps = np.arange(n), np.full(n, np.inf)
    for left in range(n - 1, 0, -_STEPS_AT_A_TIME):
        stop_if_cancelled()
        _visit(columns, rows, gaps, left, max(left - _STEPS_AT_A_TIME, 0))
    heights = gaps[:-1]  # between each place and the next
    if _has_ties(heights):
        return None
    order, names, other_end, pairs = np.argsort(heights), rows.tolist(), list(range(n)), []
    for place in order.tolist():
        start, end = other_end[place], other_end[place + 1]
        pairs.append((names[start], names[place + 1]))
        names[start], other_end[start], other_end[end] = min(pairs[-1]), end, start
    return np.sort(pairs, axis=1), heights[order]


def _by_centroids(columns: Floats, code: int) -> tuple[Ints, Floats] | None:
    n = columns.shape[1] - 1
    columns[:, :n] -= columns[:, :n].mean(axis=1, keepdims=True)
    rows, sizes = np.arange(n + 1), np.ones(n + 1)
    nearest, gaps = np.full(n + 1, n), np.full(n + 1, np.inf)
    map_blocks(lambda r: _look_on(code, r.start, r.stop, columns, sizes, nearest, gaps), n, 256)
    # The means of rows this close, for their distance from the centre, would keep under 9 digits.
    if _has_ties(gaps[:n]) or gaps.min() < 1e-14 * np.abs(columns[:, :n]).max() ** 2:
        return None
    pairs, heights, step = np.empty((n - 1, 2), np.intp), np.empty(n - 1), 0
    while step < n - 1:
        stop_if_cancelled()
        span = slice(step, step := step + min(len(rows) // 8 + 8, _STEPS_AT_A_TIME))
        _merge_centroids(code, pairs[span], heights[span], columns, sizes, nearest, gaps)
        pairs[span] = rows[pairs[span]]
        live = np.append(np.flatnonzero(np.isfinite(columns[0])), len(rows) - 1)
        columns, nearest = columns.take(live, axis=1), np.searchsorted(live, nearest[live])
        rows, sizes, gaps = rows[live], sizes[live], gaps[live]
    return None if _has_ties(heights) else (pairs, heights)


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


@kernel
def _squares_to(columns: Floats, own: int, first: int, out: Floats) -> None:
    """Fills `out` with the squared distances from point `own` to those from `first` on."""
    for at in range(len(out)):
        out[at] = 0.0
    for j in range(0, len(columns), 4):
        a, b = columns[j, first:], columns[j + 1, first:]
        c, d = columns[j + 2, first:], columns[j + 3, first:]
        own_a, own_b = columns[j, own], columns[j + 1, own]
        own_c, own_d = columns[j + 2, own], columns[j + 3, own]
        for at in range(len(out)):
            total = out[at] + (a[at] - own_a) ** 2 + (b[at] - own_b) ** 2
            out[at] = total + (c[at] - own_c) ** 2 + (d[at] - own_d) ** 2


@kernel
def _visit(columns: Floats, rows: Ints, gaps: Floats, first: int, stop: int) -> None:
    """Prim's steps. Rows fill the places from the last down, each with its gap when visited."""
    squares = np.empty(first)
    for left in range(first, stop, -1):
        _squares_to(columns, left, 0, squares[:left])
        for at in range(left):
            gaps[at] = min(gaps[at], squares[at])
        found, last = _first_smallest(gaps[:left]), left - 1
        rows[found], rows[last] = rows[last], rows[found]
        gaps[found], gaps[last] = gaps[last], gaps[found]
        for j in range(len(columns)):
            columns[j, found], columns[j, last] = columns[j, last], columns[j, found]


@kernel
def _to_clusters(
    code: int, columns: Floats, sizes: Floats, own: int, first: int, out: Floats
) -> None:
    """As `_squares_to`, for centroid or Ward linkage between clusters with these means."""
    _squares_to(columns, own, first, out)
    if code == _WARD:
        size, others = sizes[own], sizes[first:]
        for at in range(len(out)):
            out[at] *= 2 * size * others[at] / (size + others[at])


@kernel
def _look_on(
    code: int, first: int, stop: int, columns: Floats, sizes: Floats, nearest: Ints, gaps: Floats
) -> None:
    """As `_look_ahead`, from the clusters' means."""
    for own in range(first, stop):
        later = np.empty(len(sizes) - own - 1)
        _to_clusters(code, columns, sizes, own, own + 1, later)
        found = _first_smallest(later)
        nearest[own], gaps[own] = own + 1 + found, later[found]


@kernel
def _merge_centroids(
    code: int,
    pairs: Ints,
    heights: Floats,
    columns: Floats,
    sizes: Floats,
    nearest: Ints,
    gaps: Floats,
) -> None:
    """As `_merge`, until `pairs` and `heights` are full."""
    step, found = 0, np.empty(len(sizes))
    while step < len(heights):
        a = _first_smallest(gaps)
        b = nearest[a]
        _to_clusters(code, columns, sizes, a, b, found[:1])
        if found[0] == gaps[a]:
            pairs[step, 0], pairs[step, 1], heights[step] = a, b, gaps[a]
            sizes[a], step = sizes[a] + sizes[b], step + 1
            for j in range(len(columns)):
                columns[j, a] += (columns[j, b] - columns[j, a]) * sizes[b] / sizes[a]
            columns[0, b] = gaps[b] = np.inf
            if code == _CENTROID:
                _to_clusters(code, columns, sizes, a, 0, found[:a])
                for at in range(a):
                    if found[at] < gaps[at]:
                        nearest[at], gaps[at] = a, found[at]
        _look_on(code, a, a + 1, columns, sizes, nearest, gaps)
