"""Each group's moments over many rows, reading them once.

A kernel sorts a block of rows by group and shifts them in one step, which NumPy needs three passes
for. That halves the time, but only repays the import of Numba on a large table.
"""

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.factorisation import rough_centre
from fhat.numerics.jit import kernel
from fhat.numerics.moments import Moments
from fhat.numerics.threads import block_rows, map_pieces

_STRIDE = 37  # A common group's rough centre needs no search of all the rows.


@kernel
def _deal_rows(
    x: Floats, labels: Ints, first: int, places: Ints, shifts: Floats, out: Floats
) -> None:
    """Row `first + i` of a row-major `x`, less its group's shift, becomes row `places[i]`."""
    for i in range(len(places)):
        source, shift, target = x[first + i], shifts[labels[first + i]], out[places[i]]
        for j in range(len(source)):
            target[j] = source[j] - shift[j]


@kernel
def _deal_columns(
    columns: Floats, first: int, order: Ints, ends: Ints, shifts: Floats, out: Floats
) -> None:
    """The same for the transposes. Group k has the rows `first + order[ends[k]:ends[k + 1]]`."""
    for j in range(len(columns)):
        source, target = columns[j, first:], out[j]
        for k in range(len(shifts)):
            shift = shifts[k, j]
            for i in range(np.uintp(ends[k]), np.uintp(ends[k + 1])):
                target[i] = source[np.uintp(order[i])] - shift


def dealt_moments(x: Floats, extra: Floats, labels: Ints, groups: int) -> list[Moments]:
    """As `group_moments`, with no weights. `x` is contiguous, and `extra` has further columns."""
    n, p = len(x), x.shape[1] + extra.shape[1]
    small = labels.astype(np.min_scalar_type(groups))  # NumPy sorts narrow integers by radix.
    shifts = np.zeros((groups, p))
    for k in range(groups):
        members = np.flatnonzero(small[::_STRIDE] == k) * _STRIDE
        if len(members := members if len(members) >= 64 else np.flatnonzero(small == k)):
            few = members[:: len(members) // 64 + 1]
            shifts[k] = rough_centre(np.hstack([x[few], extra[few]]), intercept=True)
    product = np.dot if p < 22 else np.matmul  # matmul holds the GIL for so small a result.
    size = max(block_rows(p // 2), groups * max(p // 2, 256))

    def products(blocks: list[slice]) -> Floats:
        """The last column is of ones, so its products are the sums and the count."""
        totals = np.zeros((groups, p + 1, p + 1))
        dealt = np.ones((min(size, n), p + 1), order="C" if x.flags.c_contiguous else "F")
        for rows in blocks:
            order = np.argsort(small[rows], kind="stable")
            ends = np.append(0, np.cumsum(np.bincount(labels[rows], minlength=groups)))
            if x.flags.c_contiguous:
                places = np.empty_like(order)
                places[order] = np.arange(len(order))
                _deal_rows(x, labels, rows.start, places, shifts, dealt)
            else:
                _deal_columns(x.T, rows.start, order, ends, shifts, dealt.T)
            if extra.size:
                shifted = extra[rows] - shifts[:, x.shape[1] :].take(labels[rows], axis=0)
                dealt[: len(order), x.shape[1] : p] = shifted.take(order, axis=0)
            for k in range(groups):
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
