"""Each class's moments over many rows, reading them once.

A kernel sorts a block of rows by class and shifts them in one step, which NumPy needs three passes
for. That halves the time, but only repays the import of Numba on a large table.
"""

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.factorisation import rough_centre
from fhat.numerics.jit import kernel
from fhat.numerics.moments import Moments
from fhat.numerics.threads import block_rows, map_pieces

_STRIDE = 37  # A common class's rough centre needs no search of all the rows.


@kernel
def _deal_rows(x: Floats, y: Ints, first: int, places: Ints, shifts: Floats, out: Floats) -> None:
    """Row `first + i` of a row-major `x`, less its class's shift, becomes row `places[i]`."""
    for i in range(len(places)):
        source, shift, target = x[first + i], shifts[y[first + i]], out[places[i]]
        for j in range(len(source)):
            target[j] = source[j] - shift[j]


@kernel
def _deal_columns(
    columns: Floats, first: int, order: Ints, ends: Ints, shifts: Floats, out: Floats
) -> None:
    """The same for the transposes. Class k has the rows `first + order[ends[k]:ends[k + 1]]`."""
    for j in range(len(columns)):
        source, target = columns[j, first:], out[j]
        for k in range(len(shifts)):
            shift = shifts[k, j]
            for i in range(np.uintp(ends[k]), np.uintp(ends[k + 1])):
                target[i] = source[np.uintp(order[i])] - shift


def large_class_moments(x: Floats, y: Ints, classes: int) -> list[Moments]:
    """In O(n p^2) time. `x` is contiguous. A constant column gets products of exactly 0."""
    n, p = x.shape
    small = y.astype(np.min_scalar_type(classes))  # NumPy sorts narrow integers by radix.
    shifts = np.zeros((classes, p))
    for k in range(classes):
        members = np.flatnonzero(small[::_STRIDE] == k) * _STRIDE
        if len(members := members if len(members) >= 64 else np.flatnonzero(small == k)):
            shifts[k] = rough_centre(x[members[:: len(members) // 64 + 1]], intercept=True)
    product = np.dot if p < 22 else np.matmul  # matmul holds the GIL for so small a result.
    size = max(block_rows(p // 2), classes * max(p // 2, 256))

    def products(blocks: list[slice]) -> Floats:
        """The last column is of ones, so its products are the sums and the count."""
        totals = np.zeros((classes, p + 1, p + 1))
        dealt = np.ones((min(size, n), p + 1), order="C" if x.flags.c_contiguous else "F")
        for rows in blocks:
            order = np.argsort(small[rows], kind="stable")
            ends = np.append(0, np.cumsum(np.bincount(y[rows], minlength=classes)))
            if x.flags.c_contiguous:
                places = np.empty_like(order)
                places[order] = np.arange(len(order))
                _deal_rows(x, y, rows.start, places, shifts, dealt)
            else:
                _deal_columns(x.T, rows.start, order, ends, shifts, dealt.T)
            for k in range(classes):
                members = dealt[ends[k] : ends[k + 1]]
                totals[k] += product(members.T, members)
        return totals

    found = []
    for shift, total in zip(shifts, np.sum(map_pieces(products, n, size), axis=0), strict=True):
        count, sums = total[p, p], total[p, :p]
        gap = sums / max(count, 1)
        found.append(
            Moments(int(count), count, shift + gap, total[:p, :p] - count * np.outer(gap, gap))
        )
    return found
