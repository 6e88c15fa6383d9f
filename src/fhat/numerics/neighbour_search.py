"""Exact nearest neighbours: a k-d tree in few dimensions, and blocked products in many.

SciPy's tree is several times slower, and scikit-learn's blocked search loses the digits of close
points far from the origin. Here every reported distance is a float64 sum of squared differences.
"""

from typing import Any, Protocol

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from fhat.numerics.arrays import Array, Floats, Ints
from fhat.numerics.jit import inline_kernel, kernel, vector_kernel
from fhat.numerics.threads import row_blocks

_LEAF = 160
_PROBE = 15  # rows sampled to choose a node's split
_TILE = 1024  # training rows in one float32 product
_LANES = 32
_START, _STOP, _AXIS, _LEFT = range(4)  # a node's fields; its right child follows its left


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
        self._leaves, self._boxes = _pack(points, self._rows, self._nodes)

    def order(self, queries: Floats) -> Ints:
        return np.argsort(_home(queries, self._nodes, self._cuts))

    def nearest(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        distances, rows = _empty_heaps(len(queries), k)
        queries = np.ascontiguousarray(queries)
        _search(queries, self._nodes, self._boxes, self._leaves, self._depth, distances, rows)
        _sort_heaps(distances, rows)
        return distances, self._rows[rows]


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
        distances, rows = _empty_heaps(len(queries), k)
        scaled = np.clip(queries * self._scale, -1e15, 1e15)
        lengths = np.einsum("ij,ij->i", scaled, scaled) * self._keep - 1e-30
        lifted = np.column_stack([scaled, np.ones(len(queries))]).astype(np.float32)
        buffer = np.empty(len(queries) * _TILE, np.float32)
        for tile in row_blocks(0, len(self._points), _TILE):
            bounds = buffer[: len(queries) * (tile.stop - tile.start)].reshape(len(queries), -1)
            np.matmul(lifted, self._lifted[tile].T, out=bounds)
            _sift(
                bounds, lengths, self._scale**2, queries, self._points, tile.start, distances, rows
            )
        _sort_heaps(distances, rows)
        return distances, rows


def _empty_heaps(queries: int, k: int) -> tuple[Floats, Ints]:
    return np.full((queries, k), np.inf), np.zeros((queries, k), np.intp)


@inline_kernel
def _replace_farthest(
    distances: Floats, rows: Ints, q: int, size: int, new: float, row: int
) -> None:
    """Row `q` of the two arrays is a max-heap of `size` entries."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += distances[q, min(child + 1, size - 1)] > distances[q, child]
        if distances[q, child] <= new:
            break
        distances[q, at], rows[q, at] = distances[q, child], rows[q, child]
        at = child
    distances[q, at], rows[q, at] = new, row


@kernel
def _sort_heaps(distances: Floats, rows: Ints) -> None:
    for q in range(len(distances)):
        for last in range(distances.shape[1] - 1, 0, -1):
            distance, row = distances[q, last], rows[q, last]
            distances[q, last], rows[q, last] = distances[q, 0], rows[q, 0]
            _replace_farthest(distances, rows, q, last, distance, row)


@vector_kernel
def _sift(
    bounds: Array,
    lengths: Floats,
    scale: float,
    queries: Floats,
    points: Floats,
    first: int,
    distances: Floats,
    rows: Ints,
) -> None:
    """Offer each query those points of a tile whose lower bound beats its k-th distance."""
    width, k = bounds.shape[1], distances.shape[1]
    for q in range(len(queries)):
        limit = np.float32(distances[q, 0] * scale - lengths[q])
        for start in range(0, width, _LANES):
            if start + _LANES <= width:
                passing = np.int32(0)
                for lane in range(_LANES):
                    passing |= np.int32(bounds[q, np.uintp(start + lane)] <= limit)
                if passing == 0:
                    continue
            for i in range(start, min(start + _LANES, width)):
                if bounds[q, np.uintp(i)] <= limit:
                    exact = 0.0
                    for j in range(points.shape[1]):
                        exact += (points[first + i, j] - queries[q, j]) ** 2
                    if exact < distances[q, 0]:
                        _replace_farthest(distances, rows, q, k, exact, first + i)
                        limit = np.float32(distances[q, 0] * scale - lengths[q])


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
def _pack(points: Floats, order: Ints, nodes: Ints) -> tuple[Floats, Floats]:
    """Each leaf's points column by column, and each node's bounding box."""
    n, dimensions = points.shape
    leaves, boxes = np.zeros(n * dimensions + _LEAF), np.empty((len(nodes), dimensions, 2))
    for node in range(len(nodes) - 1, -1, -1):
        start, size = nodes[node, _START], nodes[node, _STOP] - nodes[node, _START]
        left = nodes[node, _LEFT]
        for j in range(dimensions):
            if left:
                low = min(boxes[left, j, 0], boxes[left + 1, j, 0])
                high = max(boxes[left, j, 1], boxes[left + 1, j, 1])
            else:
                low, high = np.inf, -np.inf
                for i in range(size):
                    value = leaves[start * dimensions + j * size + i] = points[order[start + i], j]
                    low, high = min(low, value), max(high, value)
            boxes[node, j, 0], boxes[node, j, 1] = low, high
    return leaves, boxes


@kernel
def _home(queries: Floats, nodes: Ints, cuts: Floats) -> Ints:
    """Where the leaf that holds each query starts."""
    starts = np.empty(len(queries), np.intp)
    for q in range(len(queries)):
        node = 0
        while nodes[node, _LEFT]:
            node = nodes[node, _LEFT] + (queries[q, nodes[node, _AXIS]] > cuts[node])
        starts[q] = nodes[node, _START]
    return starts


@intrinsic
def _close_lanes(
    _: Any, leaves: Any, at: Any, stride: Any, queries: Any, q: Any, limit: Any, squares: Any
) -> Any:
    """Write the squared distances from query `q` to `_LANES` points, whose columns start at `at`
    and lie `stride` apart. Returns a bit for each that is below `limit`.

    Numba's own loops keep these sums in memory and test them one by one, which is slower.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, at, stride, _, q, limit, _ = arguments
        leaves, queries, squares = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 3, 6)
        )
        vector = ir.VectorType(ir.DoubleType(), _LANES)

        def spread(value: Any) -> Any:
            first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _LANES)(None))

        def lanes(array: Any, offset: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())

        dimensions = builder.extract_value(queries.shape, 1)
        query = builder.gep(queries.data, [builder.mul(q, dimensions)])
        sums = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, dimensions) as loop:
            column = lanes(leaves, builder.add(at, builder.mul(loop.index, stride)))
            coordinate = spread(builder.load(builder.gep(query, [loop.index])))
            gap = builder.fsub(builder.load(column, align=8), coordinate)
            builder.store(builder.fadd(builder.load(sums), builder.fmul(gap, gap)), sums)
        builder.store(builder.load(sums), lanes(squares, at.type(0)), align=8)
        below = builder.fcmp_ordered("<", builder.load(sums), spread(limit))
        return builder.zext(builder.bitcast(below, ir.IntType(_LANES)), ir.IntType(64))

    return numba.int64(leaves, at, stride, queries, q, limit, squares), build


@vector_kernel
def _search(
    queries: Floats,
    nodes: Ints,
    boxes: Floats,
    leaves: Floats,
    depth: int,
    distances: Floats,
    rows: Ints,
) -> None:
    """Fill each query's heap, nearer child first, passing over boxes that are too far."""
    dimensions, k = queries.shape[1], distances.shape[1]
    waiting, gaps = np.empty(depth + 2, np.intp), np.empty(depth + 2)
    squares = np.empty(_LANES)
    for q in range(len(queries)):
        waiting[0], gaps[0], top = 0, 0.0, 1
        while top:
            top -= 1
            if gaps[top] >= distances[q, 0]:
                continue
            node = waiting[top]
            left = nodes[node, _LEFT]
            if left:
                to_left = to_right = 0.0
                for j in range(dimensions):
                    at = queries[q, j]
                    to_left += (min(max(at, boxes[left, j, 0]), boxes[left, j, 1]) - at) ** 2
                    to_right += (
                        min(max(at, boxes[left + 1, j, 0]), boxes[left + 1, j, 1]) - at
                    ) ** 2
                right_first = to_right < to_left
                waiting[top], gaps[top] = left + 1 - right_first, max(to_left, to_right)
                waiting[top + 1], gaps[top + 1] = left + right_first, min(to_left, to_right)
                top += 2
                continue
            start, size = nodes[node, _START], nodes[node, _STOP] - nodes[node, _START]
            for first in range(0, size, _LANES):
                at, limit = start * dimensions + first, distances[q, 0]
                close: int = _close_lanes(leaves, at, size, queries, q, limit, squares)  # type: ignore[call-arg]
                while close:
                    lane = trailing_zeros(close)
                    close &= close - 1
                    if first + lane < size and squares[lane] < distances[q, 0]:
                        _replace_farthest(
                            distances, rows, q, k, squares[lane], start + first + lane
                        )
