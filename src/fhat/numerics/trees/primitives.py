"""Small operations that the tree kernels share. They are compiled into their callers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from fhat.numerics.arrays import Array, Floats

# Gains this close are a tie, which the earlier column wins, whatever the order of the sums.
TIE = 1 + 1e-10

LANES = 16

# For a step that only kernels call. It needs no wrapper for Python, and so compiles sooner.
_OPTIONS: Any = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
subroutine: Any = njit(error_model="numpy", **_OPTIONS)
_instruction: Any = intrinsic  # Its function takes a context first, which callers do not pass.
# Numba's `int` keeps a number unsigned, and would compile a callee anew for each constant.
integer: Any = np.int64


@_instruction
def count_bits(_: Any, word: Any) -> Any:
    return types.uint64(types.uint64), lambda _, builder, __, words: builder.ctpop(words[0])


def _vector_at(context: Any, builder: Any, kind: Any, array: Any, at: Any, lanes: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(kind.dtype), lanes)
    return builder.bitcast(builder.gep(data, [at]), vector.as_pointer())


# Numba turns only long loops into vector instructions, so these two ask LLVM for them directly.
@_instruction
def count_below(_: Any, values: Any, first: Any, limit: Any) -> Any:
    """How many of the `LANES` unsigned 32-bit values from `first` on are less than `limit`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = builder.load(
            _vector_at(context, builder, values, arguments[0], arguments[1], LANES), align=4
        )
        limits = ir.Constant(lanes.type, None)
        for lane in range(LANES):
            limits = builder.insert_element(limits, arguments[2], ir.IntType(32)(lane))
        below = builder.bitcast(builder.icmp_unsigned("<", lanes, limits), ir.IntType(LANES))
        return builder.zext(builder.ctpop(below), ir.IntType(64))

    return types.int64(values, types.int64, types.uint32), generate


@_instruction
def add_pair(_: Any, target: Any, at: Any, source: Any, start: Any) -> Any:
    """`target[at : at + 2] += source[start : start + 2]`, of contiguous floats read as flat."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        into = _vector_at(context, builder, target, arguments[0], arguments[1], 2)
        added = builder.load(
            _vector_at(context, builder, source, arguments[2], arguments[3], 2), align=8
        )
        builder.store(builder.fadd(builder.load(into, align=8), added), into, align=8)
        return context.get_dummy_value()

    return types.none(target, types.int64, source, types.int64), generate


@subroutine
def uniform(counter: int) -> float:
    """A draw from [0, 1) that depends on `counter` alone: Steele, Lea and Flood's SplitMix64."""
    z = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@subroutine
def sort_by_key(items: Array, size: int, key: Floats) -> None:
    """Shell-sort `items[:size]` by `key[item]`, and equal keys by the item."""
    gap = 1
    while 3 * gap + 1 < size // 3:
        gap = 3 * gap + 1
    while gap > 0:
        for i in range(gap, size):
            item, at = items[i], i
            while at >= gap:
                before = items[at - gap]
                if key[before] < key[item] or (key[before] == key[item] and before < item):
                    break
                items[at] = before
                at -= gap
            items[at] = item
        gap //= 3


@subroutine
def side_of(sides: Array, start: int, level: int) -> int:
    """1 if the level goes right, in the set of bits that begins at byte `start`."""
    return (sides[start + (level >> 3)] >> (level & 7)) & 1


@subroutine
def send_all(sides: Array, start: int, levels: int, right: bool) -> int:
    """Begin a set of bits with every level on one side. Returns the byte after it."""
    stop = start + (levels + 7) // 8
    for at in range(start, stop):
        sides[at] = 255 if right else 0
    return stop


@subroutine
def send(sides: Array, start: int, level: int, right: bool) -> None:
    at, bit = start + (level >> 3), level & 7
    sides[at] = (sides[at] & ~(1 << bit)) | (int(right) << bit)
