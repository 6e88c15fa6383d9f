"""The model matrix of an additive model, with each row's few non-zero B-splines kept as they are.

Four cubic B-splines are non-zero at any x, so cross-products cost the same for any number of
knots. SciPy's sparse product is general, and several times slower at this.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import Array, Floats
from fhat.numerics.jit import kernel, vector_kernel
from fhat.numerics.threads import map_blocks, map_pieces

_BLOCK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class SplineBasis:
    """Cubic B-splines of one column, or their products for two. Straight beyond the end knots."""

    columns: tuple[int, ...]
    knots: tuple[Floats, ...]  # per column: distinct, with both ends

    @property
    def size(self) -> int:
        return prod(len(knots) + 2 for knots in self.knots)

    def lines(self) -> Floats:
        """(size, 1 + columns): the coefficients of 1, and of each column less its first knot."""
        padded = [padded_knots(knots - knots[0]) for knots in self.knots]
        averages = [(each[1:-3] + each[2:-2] + each[3:-1]) / 3 for each in padded]
        mesh = np.meshgrid(*averages, indexing="ij")
        return np.column_stack([np.ones(self.size), *(axis.ravel() for axis in mesh)])


def padded_knots(knots: Floats) -> Floats:
    return np.concatenate([knots[[0, 0, 0]], knots, knots[[-1, -1, -1]]])


class _Runs(NamedTuple):
    """Runs of four neighbouring columns: one per curve in each row, and four per surface."""

    first: Array  # (runs, rows): the column where a run starts
    values: Floats  # (runs, rows, 4)


def _runs(bases: Sequence[SplineBasis], x: Floats) -> _Runs:
    runs = sum(4 ** (len(basis.columns) - 1) for basis in bases)
    first, values = np.empty((runs, len(x)), np.uint32), np.empty((runs, len(x), 4))
    run = start = 0
    for basis in bases:
        *others, last = [np.array(x[:, column]) for column in basis.columns]
        _b_splines(last, padded_knots(basis.knots[-1]), start, first[run], values[run])
        if others:
            row, height = np.empty_like(first[0]), np.empty_like(values[0])
            _b_splines(others[0], padded_knots(basis.knots[0]), 0, row, height)
            stride = len(basis.knots[1]) + 2
            first[run : run + 4] = first[run] + (row + np.arange(4)[:, None]) * stride
            values[run : run + 4] = values[run] * height.T[:, :, None]
        run, start = run + 4 ** len(others), start + basis.size
    return _Runs(first, values)


class SplineRows:
    """The B-splines of every basis at the rows of `x`, side by side."""

    def __init__(self, bases: Sequence[SplineBasis], x: Floats) -> None:
        self.rows, self.size = len(x), sum(basis.size for basis in bases)
        self._blocks = map_blocks(lambda rows: _runs(bases, x[rows]), len(x), _BLOCK_ROWS)

    def __matmul__(self, coefficients: Floats) -> Floats:
        total, own = np.zeros(self.rows), np.array(coefficients)
        map_blocks(lambda at: _combine(*self._at(at), own, total[at]), self.rows, _BLOCK_ROWS)
        return total

    def gram(self, dense: Floats, weight: Floats) -> Floats:
        """The weighted cross-products of the `dense` columns, followed by the splines."""
        width = dense.shape[1]

        def add_up(blocks: list[slice]) -> Floats:
            top, cross = np.zeros((width, width)), np.zeros((self.size, width))
            own = np.zeros((self.size, self.size))
            for rows in blocks:
                weighted = np.multiply(dense[rows], weight[rows, None], order="C")
                top += np.dot(dense[rows].T, weighted)
                _add_products(*self._at(rows), np.array(weight[rows]), weighted, cross, own)
            return np.block([[top, cross.T], [cross, own + own.T]])

        return np.sum(map_pieces(add_up, self.rows, _BLOCK_ROWS), axis=0)

    def dense(self) -> Floats:
        matrix = np.zeros((self.rows, self.size))
        for at, (first, values) in enumerate(self._blocks):
            rows = at * _BLOCK_ROWS + np.arange(first.shape[1])
            matrix[rows[:, None], first[..., None] + np.arange(4)] = values
        return matrix

    def _at(self, rows: slice) -> _Runs:
        return self._blocks[rows.start // _BLOCK_ROWS]


@kernel
def _b_splines(x: Floats, knots: Floats, start: int, first: Array, values: Floats) -> None:
    """By the Cox-de Boor recurrence. `knots` has each end four times."""
    last = len(knots) - 5
    for i in range(len(x)):
        at, j, count = x[i], 3, last - 2
        while count > 1:  # A binary search with no branch to mispredict.
            half = count // 2
            j, count = j + half * (knots[j + half] <= at), count - half
        first[i] = start + j - 3
        past, short = at - knots[j], knots[j + 1] - at
        if past < 0:
            over = 3 * past / (knots[4] - knots[3])
            a, b, c, d = 1 - over, over, 0.0, 0.0
        elif short < 0:
            over = 3 * short / (knots[j + 1] - knots[j])
            a, b, c, d = 0.0, 0.0, over, 1 - over
        else:
            past2, past3 = at - knots[j - 1], at - knots[j - 2]
            short2, short3 = knots[j + 2] - at, knots[j + 3] - at
            unit = 1 / (short + past)
            a, b = short * unit / (short + past2), past * unit / (short2 + past)
            a, b, c = short * a, past2 * a + short2 * b, past * b
            a, b, c = a / (short + past3), b / (short2 + past2), c / (short3 + past)
            a, b, c, d = short * a, past3 * a + short2 * b, past2 * b + short3 * c, past * c
        values[i, 0], values[i, 1], values[i, 2], values[i, 3] = a, b, c, d


@vector_kernel
def _add_products(
    first: Array, values: Floats, weight: Floats, weighted: Floats, cross: Floats, own: Floats
) -> None:
    """`own` gets half of the splines' cross-products: its transpose is the other half."""
    runs, rows = first.shape
    one, two, three = np.uint32(1), np.uint32(2), np.uint32(3)  # Unsigned indices need no checks.
    for run in range(runs):
        for i in range(rows):
            at = first[run, i]
            a, b, c, d = values[run, i, 0], values[run, i, 1], values[run, i, 2], values[run, i, 3]
            for j in range(weighted.shape[1]):
                value = weighted[i, j]
                cross[at, j] += a * value
                cross[at + one, j] += b * value
                cross[at + two, j] += c * value
                cross[at + three, j] += d * value
        for other in range(run + 1):
            share = 0.5 if other == run else 1.0
            for i in range(rows):
                to, scale = first[other, i], share * weight[i]
                a, b = values[other, i, 0] * scale, values[other, i, 1] * scale
                c, d = values[other, i, 2] * scale, values[other, i, 3] * scale
                for k in range(4):
                    at, value = first[run, i] + np.uint32(k), values[run, i, k]
                    own[at, to] += a * value
                    own[at, to + one] += b * value
                    own[at, to + two] += c * value
                    own[at, to + three] += d * value


@vector_kernel
def _combine(first: Array, values: Floats, coefficients: Floats, total: Floats) -> None:
    for run in range(len(first)):
        for i in range(len(total)):
            part = 0.0
            for k in range(4):
                part += values[run, i, k] * coefficients[first[run, i] + np.uint32(k)]
            total[i] += part
