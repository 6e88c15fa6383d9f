"""Steps of the neighbour search on whole vectors of points, for use inside Numba kernels.

Numba's own loops keep such sums in memory and branch on each value. These compile to the widest
vectors that the processor has.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

# Wider sums than the registers hold are a third slower.
LANES = 32 if binding.get_host_cpu_features().get("avx512f") else 16
SLOTS = 16


class _Vectors:
    """Emits operations on `width` consecutive values of an array."""

    def __init__(self, context: Any, builder: Any, signature: Any, given: Any, width: int) -> None:
        self.builder, self.width = builder, width
        self.arguments: Sequence[Any] = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, numba.types.Array)
            else value
            for kind, value in zip(signature.args, given, strict=True)
        ]

    def address(self, array: Any, *products: tuple[Any, Any]) -> Any:
        """Of the element at a sum of products."""
        pointer = array.data
        for factors in products:
            a, b = (ir.IntType(64)(f) if isinstance(f, int) else f for f in factors)
            pointer = self.builder.gep(pointer, [self.builder.mul(a, b)])
        return pointer

    def _widened(self, address: Any, element: Any) -> Any:
        return self.builder.bitcast(address, ir.VectorType(element, self.width).as_pointer())

    def load(self, address: Any) -> Any:
        return self.builder.load(self._widened(address, address.type.pointee), align=8)

    def store(self, values: Any, address: Any) -> None:
        self.builder.store(values, self._widened(address, values.type.element), align=8)

    def repeated(self, value: Any) -> Any:
        empty = ir.VectorType(value.type, self.width)(None)
        first = self.builder.insert_element(empty, value, ir.IntType(32)(0))
        zeros = ir.VectorType(ir.IntType(32), self.width)(None)
        return self.builder.shuffle_vector(first, first, zeros)

    def sum_of_squares(self, count: Any, gap_at: Callable[[Any], Any]) -> Any:
        builder = self.builder
        sums = cgutils.alloca_once_value(builder, ir.VectorType(ir.DoubleType(), self.width)(None))
        with cgutils.for_range(builder, count) as loop:
            gap = gap_at(loop.index)
            square = builder.fmul(gap, gap, flags=["contract"])
            builder.store(builder.fadd(builder.load(sums), square, flags=["contract"]), sums)
        return builder.load(sums)

    def bits_below(self, values: Any, limits: Any) -> Any:
        below = self.builder.fcmp_ordered("<", values, limits)
        return self.builder.zext(
            self.builder.bitcast(below, ir.IntType(self.width)), ir.IntType(64)
        )


def _emitted(returned: Any, types: Sequence[Any], width: int, emit: Callable[..., Any]) -> Any:
    def build(*situation: Any) -> Any:
        context, builder, signature, given = situation
        vectors = _Vectors(context, builder, signature, given, width)
        return emit(vectors, builder, *vectors.arguments)

    return returned(*types), build


def _close_points(
    _: Any, leaves: Any, block: Any, queries: Any, q: Any, limit: Any, squares: Any
) -> Any:
    """Write the squared distances from query `q` to a block of `leaves`, which is (blocks,
    dimensions, LANES). Returns a bit for each that is below `limit`."""

    def emit(vectors: _Vectors, builder: Any, *arguments: Any) -> Any:
        leaves, block, queries, q, limit, squares = arguments
        dimensions = builder.extract_value(queries.shape, 1)
        first = builder.mul(block, dimensions)

        def gap_at(j: Any) -> Any:
            own = builder.load(vectors.address(queries, (q, dimensions), (j, 1)))
            column = vectors.load(vectors.address(leaves, (first, LANES), (j, LANES)))
            return builder.fsub(column, vectors.repeated(own))

        sums = vectors.sum_of_squares(dimensions, gap_at)
        vectors.store(sums, squares.data)
        return vectors.bits_below(sums, vectors.repeated(limit))

    return _emitted(numba.int64, (leaves, block, queries, q, limit, squares), LANES, emit)


def _close_to_box(_: Any, queries: Any, boxes: Any, node: Any, limits: Any) -> Any:
    """A bit for each of `queries`, (dimensions, LANES), whose squared distance to a node's box is
    below its limit. `boxes` is (nodes, dimensions, 2)."""

    def emit(vectors: _Vectors, builder: Any, *arguments: Any) -> Any:
        queries, boxes, node, limits = arguments
        dimensions = builder.extract_value(queries.shape, 0)
        box = builder.mul(node, dimensions)

        def gap_at(j: Any) -> Any:
            nearest = own = vectors.load(vectors.address(queries, (j, LANES)))
            for side, inside in enumerate("><"):
                edge = builder.load(vectors.address(boxes, (box, 2), (j, 2), (side, 1)))
                edge = vectors.repeated(edge)
                nearest = builder.select(builder.fcmp_ordered(inside, nearest, edge), nearest, edge)
            return builder.fsub(nearest, own)

        sums = vectors.sum_of_squares(dimensions, gap_at)
        return vectors.bits_below(sums, vectors.load(limits.data))

    return _emitted(numba.int64, (queries, boxes, node, limits), LANES, emit)


def _shift_in(_: Any, distances: Any, rows: Any, at: Any, before: Any, new: Any) -> Any:
    """Insert `new` among the `SLOTS` sorted distances and their rows that start at `at`.

    `new` and `before`, the entry that precedes them, are each a pair of a distance and a row.
    """

    def emit(vectors: _Vectors, builder: Any, *arguments: Any) -> None:
        *arrays, at, before, new = arguments
        one_back = ir.Constant(ir.VectorType(ir.IntType(32), SLOTS), [SLOTS, *range(SLOTS - 1)])
        tests: list[Any] = []
        for part, array in enumerate(arrays):
            first, fresh = (vectors.repeated(builder.extract_value(p, part)) for p in (before, new))
            old = vectors.load(address := vectors.address(array, (at, 1)))
            shifted = builder.shuffle_vector(old, first, one_back)
            tests = tests or [builder.fcmp_ordered(">", each, fresh) for each in (old, shifted)]
            merged = builder.select(tests[1], shifted, builder.select(tests[0], fresh, old))
            vectors.store(merged, address)

    return _emitted(numba.void, (distances, rows, at, before, new), SLOTS, emit)


close_points: Any = intrinsic(_close_points)
close_to_box: Any = intrinsic(_close_to_box)
lowest_bit: Any = trailing_zeros
shift_in: Any = intrinsic(_shift_in)
