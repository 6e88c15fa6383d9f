"""Exact nearest neighbours: a k-d tree in few dimensions, and blocked products in many.

SciPy's tree is several times slower, and scikit-learn's blocked search loses the digits of close
points far from the origin. Here every reported distance is a float64 sum of squared differences.
"""

import math
from typing import Protocol

import numpy as np

from fhat.numerics.arrays import Array, Floats, Ints
from fhat.numerics.jit import bare_vector_kernel, inline_kernel, kernel, vector_kernel
from fhat.numerics.lanes import LANES, SLOTS, close_points, close_to_box, lowest_bit, shift_in
from fhat.numerics.threads import map_blocks, row_blocks

_LEAF = 160
_PROBE = 15  # rows sampled to choose a node's split
_TILE = 1024  # training rows in one float32 product
_START, _STOP, _AXIS, _LEFT = range(4)  # a node's fields; its right child follows its left
_BLOCK = _AXIS  # a leaf has no axis, but a first block of `LANES` points


class Search(Protocol):
    def order(self, queries: Floats) -> Ints:
        """An order of the queries in which consecutive ones touch the same memory."""

    def nearest(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """Squared distances and rows of each query's `k` closest points, closest first."""


def build_search(points: Floats) -> Search:
    """`points` must be distinct, centred and in C order."""
    n, dimensions = points.shape
    prunes_well = dimensions <= 8 or n >= 20 * 2**dimensions
    return KdTree(points) if prunes_well or n <= 4 * _LEAF else BlockedSearch(points)


class KdTree:
    def __init__(self, points: Floats) -> None:
        self._rows = np.arange(len(points))
        self._nodes, self._cuts, self._depth = _grow(points, self._rows)
        nodes = self._nodes
        is_leaf = nodes[:, _LEFT] == 0
        blocks = -((nodes[is_leaf, _START] - nodes[is_leaf, _STOP]) // LANES)
        nodes[is_leaf, _BLOCK] = np.cumsum(blocks) - blocks
        self._leaves = _aligned((int(blocks.sum()), points.shape[1], LANES))
        self._boxes = boxes = np.empty((len(nodes), points.shape[1], 2))

        def pack(some: slice) -> None:
            _pack(points, self._rows, nodes[some], self._leaves, boxes[some])

        map_blocks(pack, len(nodes), 128)
        _enclose(nodes, boxes)

    def order(self, queries: Floats) -> Ints:
        def starts(some: slice) -> Ints:
            return self._nodes[_home(queries[some], self._nodes, self._cuts), _START]

        return np.argsort(np.concatenate(map_blocks(starts, max(len(queries), 1), 4096)))

    def nearest(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        distances, rows = _empty_lists(len(queries), k)
        queries = np.ascontiguousarray(queries)
        tree = _home(queries, self._nodes, self._cuts), self._nodes, self._cuts, self._boxes
        stack, across = np.empty(self._depth + 2, np.intp), np.zeros((queries.shape[1], LANES))
        scratch = stack, across, np.empty(LANES), np.empty(LANES)
        _search(queries, *tree, self._leaves, *scratch, k, distances, rows)
        return distances[:, :k].copy(), self._rows[rows[:, :k]]


class BlockedSearch:
    """A float32 product bounds each distance from below; only points that pass are measured."""

    def __init__(self, points: Floats) -> None:
        self._points = points
        self._scale = 1 / max(points.max(), -points.min())  # keeps squares within float32's range
        # Twice the worst rounding of the product, as a share of the two squared lengths.
        self._keep = 1 - 2 * (points.shape[1] + 8) * float(np.finfo(np.float32).eps)
        self._lifted = np.empty((len(points), points.shape[1] + 1), np.float32)
        np.multiply(points, -2 * self._scale, out=self._lifted[:, :-1], casting="same_kind")
        self._lifted[:, -1] = np.einsum("ij,ij->i", points, points) * self._scale**2 * self._keep

    def order(self, queries: Floats) -> Ints:
        return np.arange(len(queries))

    def nearest(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        distances, rows = _empty_lists(len(queries), k)
        scaled = np.clip(queries * self._scale, -1e15, 1e15)
        lengths = np.einsum("ij,ij->i", scaled, scaled) * self._keep - 1e-30
        lifted = np.column_stack([scaled, np.ones(len(queries))]).astype(np.float32)
        buffer = np.empty(len(queries) * _TILE, np.float32)
        for tile in row_blocks(0, len(self._points), _TILE):
            bounds = buffer[: len(queries) * (tile.stop - tile.start)].reshape(len(queries), -1)
            np.matmul(lifted, self._lifted[tile].T, out=bounds)
            _sift(
                bounds,
                lengths,
                self._scale**2,
                queries,
                self._points,
                tile.start,
                k,
                distances,
                rows,
            )
        return distances[:, :k].copy(), rows[:, :k].copy()


def _aligned(shape: tuple[int, ...]) -> Floats:
    """An empty array whose vectors do not straddle cache lines."""
    spare = np.empty(math.prod(shape) + 8)
    first = -spare.ctypes.data % 64 // 8
    return spare[first : first + math.prod(shape)].reshape(shape)


def _empty_lists(queries: int, k: int) -> tuple[Floats, Ints]:
    """For each query's closest points so far, in order; padded to whole vectors."""
    shape = queries, -(-k // SLOTS) * SLOTS
    return np.full(shape, np.inf), np.zeros(shape, np.intp)


@inline_kernel
def _insert(distances: Floats, rows: Ints, q: int, new: float, row: int) -> None:
    """Into a sorted list: a heap's branches would mispredict."""
    width = distances.shape[1]
    at = width
    while at:
        at -= SLOTS
        before = (distances[q, at - 1], rows[q, at - 1]) if at else (-1.0, 0)
        shift_in(distances, rows, q * width + at, before, (new, row))
        at *= before[0] > new


@vector_kernel
def _sift(
    bounds: Array,
    lengths: Floats,
    scale: float,
    queries: Floats,
    points: Floats,
    first: int,
    k: int,
    distances: Floats,
    rows: Ints,
) -> None:
    """Offer each query those points of a tile whose lower bound beats its k-th distance."""
    width = bounds.shape[1]
    for q in range(len(queries)):
        limit = np.float32(distances[q, k - 1] * scale - lengths[q])
        for start in range(0, width, LANES):
            if start + LANES <= width:
                passing = np.int32(0)
                for lane in range(LANES):
                    passing |= np.int32(bounds[q, np.uintp(start + lane)] <= limit)
                if passing == 0:
                    continue
            for i in range(start, min(start + LANES, width)):
                if bounds[q, np.uintp(i)] <= limit:
                    exact = 0.0
                    for j in range(points.shape[1]):
                        exact += (points[first + i, j] - queries[q, j]) ** 2
                    if exact < distances[q, k - 1]:
                        _insert(distances, rows, q, exact, first + i)
                        limit = np.float32(distances[q, k - 1] * scale - lengths[q])


@kernel
def _grow(points: Floats, order: Ints) -> tuple[Ints, Floats, int]:
    """Split on the widest axis near its median, in O(n log n). Reorders `order` by leaf."""
    n, dimensions = points.shape
    nodes, cuts = np.empty((2 * n, 4), np.intp), np.empty(2 * n)
    depths, spare, probe = np.empty(2 * n, np.intp), np.empty(n, np.intp), np.empty(_PROBE)
    nodes[0, _START], nodes[0, _STOP], depths[0] = 0, n, 1
    node, count = -1, 1
    while node + 1 < count:
        node += 1
        start, stop = nodes[node, _START], nodes[node, _STOP]
        nodes[node, _LEFT] = 0
        if stop - start <= _LEAF:
            continue
        stride, widest, axis = (stop - start) // _PROBE, 0.0, 0
        for j in range(dimensions):
            low, high = np.inf, -np.inf
            for i in range(_PROBE):
                value = points[order[start + i * stride], j]
                low, high = min(low, value), max(high, value)
            if high - low > widest:
                widest, axis = high - low, j
        for i in range(_PROBE):
            at, value = i, points[order[start + i * stride], axis]
            while at > 0 and probe[at - 1] > value:
                probe[at] = probe[at - 1]
                at -= 1
            probe[at] = value
        cut = probe[_PROBE // 2]
        if cut == probe[-1]:  # Both sides must get a point.
            cut = np.nextafter(cut, -np.inf)
        middle, above = start, 0
        for i in range(start, stop):
            row = order[i]
            goes_left = points[row, axis] <= cut
            order[middle] = spare[above] = row
            middle, above = middle + goes_left, above + 1 - goes_left
        for i in range(above):
            order[middle + i] = spare[i]
        nodes[node, _AXIS], nodes[node, _LEFT], cuts[node] = axis, count, cut
        nodes[count, _START], nodes[count, _STOP] = start, middle
        nodes[count + 1, _START], nodes[count + 1, _STOP] = middle, stop
        depths[count] = depths[count + 1] = depths[node] + 1
        count += 2
    return nodes[:count].copy(), cuts[:count].copy(), depths[count - 1]


@kernel
def _pack(points: Floats, order: Ints, nodes: Ints, leaves: Floats, boxes: Floats) -> None:
    """Write the points of each leaf among these nodes in blocks, and its bounding box."""
    dimensions = points.shape[1]
    for node in range(len(nodes)):
        if nodes[node, _LEFT]:
            continue
        start, size = nodes[node, _START], nodes[node, _STOP] - nodes[node, _START]
        block = nodes[node, _BLOCK]
        for j in range(dimensions):
            low, high = np.inf, -np.inf
            for i in range(size):
                value = leaves[block + i // LANES, j, i % LANES] = points[order[start + i], j]
                low, high = min(low, value), max(high, value)
            for i in range(size, size + -size % LANES):  # Padding is never close.
                leaves[block + i // LANES, j, i % LANES] = np.inf
            boxes[node, j, 0], boxes[node, j, 1] = low, high


@kernel
def _enclose(nodes: Ints, boxes: Floats) -> None:
    """Give each other node the box around its children's."""
    for node in range(len(nodes) - 1, -1, -1):
        left = nodes[node, _LEFT]
        for j in range(boxes.shape[1] if left else 0):
            boxes[node, j, 0] = min(boxes[left, j, 0], boxes[left + 1, j, 0])
            boxes[node, j, 1] = max(boxes[left, j, 1], boxes[left + 1, j, 1])


@kernel
def _home(queries: Floats, nodes: Ints, cuts: Floats) -> Ints:
    """The leaf that holds each query."""
    homes = np.empty(len(queries), np.intp)
    for q in range(len(queries)):
        node = 0
        while nodes[node, _LEFT]:
            node = nodes[node, _LEFT] + (queries[q, nodes[node, _AXIS]] > cuts[node])
        homes[q] = node
    return homes


@bare_vector_kernel
def _search(
    queries: Floats,
    homes: Ints,
    nodes: Ints,
    cuts: Floats,
    boxes: Floats,
    leaves: Floats,
    waiting: Ints,
    across: Floats,
    squares: Floats,
    limits: Floats,
    k: int,
    distances: Floats,
    rows: Ints,
) -> None:
    """Fill each query's list, from its own leaf and then from every box that is close enough.

    Neighbouring queries walk the tree together, so a box is tested against all of them at once,
    and a leaf is fetched once for all that need it.
    """
    dimensions = queries.shape[1]
    for base in range(0, len(queries), LANES):
        size = min(LANES, len(queries) - base)
        for lane in range(LANES):
            limits[lane] = -1.0
        for lane in range(size):
            q = base + lane
            for j in range(dimensions):
                across[j, lane] = queries[q, j]
            limits[lane] = _scan(queries, q, nodes, homes[q], leaves, squares, k, distances, rows)
        waiting[0], top = 0, 1
        while top:
            top -= 1
            node = waiting[top]
            close = close_to_box(across, boxes, node, limits)
            left = nodes[node, _LEFT]
            if close and left:
                beyond = across[nodes[node, _AXIS], lowest_bit(close)] > cuts[node]
                waiting[top], waiting[top + 1] = left + 1 - beyond, left + beyond
                top += 2
                continue
            while close:
                lane = lowest_bit(close)
                close &= close - 1
                q = base + lane
                if homes[q] != node:
                    limits[lane] = _scan(
                        queries, q, nodes, node, leaves, squares, k, distances, rows
                    )


@inline_kernel
def _scan(
    queries: Floats,
    q: int,
    nodes: Ints,
    leaf: int,
    leaves: Floats,
    squares: Floats,
    k: int,
    distances: Floats,
    rows: Ints,
) -> float:
    """Offer a query a leaf's points, and return its k-th distance."""
    start, size = nodes[leaf, _START], nodes[leaf, _STOP] - nodes[leaf, _START]
    for first in range(0, size, LANES):
        block = nodes[leaf, _BLOCK] + first // LANES
        close = close_points(leaves, block, queries, q, distances[q, k - 1], squares)
        while close:
            lane = lowest_bit(close)
            close &= close - 1
            _insert(distances, rows, q, squares[lane], start + first + lane)
    return distances[q, k - 1]
