"""The layout of fitted trees, and prediction from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fhat.errors import DataError
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.jit import bare_helper, bare_kernel
from fhat.numerics.threads import parallel_map, row_blocks, stop_if_cancelled
from fhat.numerics.trees.primitives import integer, side_of, subroutine

LEAF = -1
_MOST_SWEPT_NODES = 31  # Up to this size, one vector pass per split beats following each row.
_IN_STEP = 16  # rows
_STEPS_AT_A_TIME = 1 << 25  # rows times trees, between looks at Ctrl-C
_STEPS_FOR_THREADS = 1 << 17
_FORMS = [
    (np.dtype(kind), axes)
    for kind, axes in zip(
        ("i4", "i4", "f8", "u1", "f8", "i8", "i8"), (1, 1, 1, 1, 2, 2, 1), strict=True
    )
]


def require_sound(sound: object) -> None:
    if not sound:
        raise DataError("The model's trees are damaged. Fit the model again, and save it afresh.")


def frozen(values: Array, dtype: type | None = None) -> Array:
    """A contiguous read-only view, so that a kernel meets one signature."""
    view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


@dataclass(frozen=True, eq=False)
class Trees:
    """Trees end to end. Positions count from a tree's own `starts`, and parents come first.

    A split on a number sends `x < number` to `child`, and the rest to `child + 1`. A split on a
    factor has a bit per level, set to go right, from byte `number` of `sides`. A leaf predicts
    `number`. Where leaves hold several classes, that is the class of a pure leaf, and a mixed leaf
    has row `child - 1` of `shares`.
    """

    column: Array  # int32 per node; LEAF at a leaf
    child: Array  # int32 per node
    number: Floats
    sides: Array  # uint8
    shares: Floats  # (mixed leaves, outputs)
    starts: Array  # (trees + 1, 3): a tree's first node, byte of `sides` and row of `shares`
    levels: Array  # per column: a factor's number of levels, or 0

    def __post_init__(self) -> None:
        """Kernels do not check bounds, and these arrays may come from a damaged file."""
        fields = self.arrays
        require_sound(
            [(values.dtype, values.ndim) for values in fields] == _FORMS
            and len(self.column) == len(self.child) == len(self.number)
            and self.starts.shape[1] == 3
            and self.starts[-1:].tolist() == [[len(self.column), len(self.sides), len(self.shares)]]
            and min(self.starts.min(), np.diff(self.starts, axis=0).min(initial=0)) >= 0
            and len(self.levels) * self.outputs * self.sizes.min(initial=1) > 0
            and 0 <= self.levels.min() <= self.levels.max() < 1 << 31
            and _stays_in_bounds(fields)
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def outputs(self) -> int:
        return self.shares.shape[1]

    @property
    def sizes(self) -> Array:
        """Each tree's number of nodes."""
        return np.diff(self.starts[:, 0])

    @classmethod
    def join(cls, parts: Sequence["Trees"]) -> "Trees":
        column, child, number, sides, shares = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("column", "child", "number", "sides", "shares")
        )
        steps = [parts[0].starts[:1], *(np.diff(part.starts, axis=0) for part in parts)]
        starts = np.cumsum(np.concatenate(steps), axis=0)
        return cls(column, child, number, sides, shares, starts, parts[0].levels)

    @classmethod
    def of_buffers(cls, buffers: tuple[Array, ...], levels: Array) -> "Trees":
        """A copy of the part of `empty_buffers` that a kernel filled."""
        column, child, number, sides, shares, starts = buffers
        nodes, size, mixed = starts[-1]
        column, child, number = (values[:nodes].copy() for values in (column, child, number))
        return cls(
            column, child, number, sides[:size].copy(), shares[:mixed].copy(), starts, levels
        )

    @property
    def arrays(self) -> tuple[Array, ...]:
        fields = self.column, self.child, self.number, self.sides, self.shares, self.starts
        return tuple(map(frozen, (*fields, self.levels)))

    def require_columns(self, x: Floats) -> None:
        require_sound(len(x) == len(self.levels))
        if self.levels.any() and x.size:
            require_sound(np.all(x[self.levels > 0].max(axis=1) < self.levels[self.levels > 0]))

    def leaves(self, x: Floats, first: int = 0, last: int | None = None) -> Array:
        """(trees, m): the node that each row reaches. `x` is (columns, m)."""
        self.require_columns(x)
        last = len(self) if last is None else last
        reached = np.empty((last - first, x.shape[1]), np.uint32)
        _find_leaves(self.arrays, first, frozen(x), reached, np.arange(x.shape[1], dtype=np.uint32))
        return reached

    def sums(self, x: Floats, stages: Sequence[int] | None = None, cycle: int = 1) -> Floats:
        """(stages, m, outputs): the sum over the first so many trees, for each rising stage.

        With a `cycle`, trees take turns to add to that many outputs.
        """
        self.require_columns(x)
        stages = [len(self)] if stages is None else stages
        m, arrays = x.shape[1], self.arrays
        sums = np.empty((len(stages), m, self.outputs * cycle))

        def fill(rows: slice) -> None:
            block = frozen(x[:, rows])
            size = block.shape[1]
            total, done = np.zeros((size, sums.shape[2])), 0
            every, at = np.arange(size, dtype=np.uint32), np.empty(size, np.uint32)
            for place, stage in enumerate(stages):
                while done < stage:
                    stop_if_cancelled()
                    last = min(stage, done + _STEPS_AT_A_TIME // size)
                    _add_trees(arrays, done, last, block, every, at, total)
                    done = last
                sums[place, rows] = total

        parallel_map(fill, self.blocks(m))
        return sums

    def blocks(self, m: int) -> list[slice]:
        """Few rows at a time keep them in the cache; many make it worth loading a large tree."""
        most = 1024 if len(self.column) <= _MOST_SWEPT_NODES * len(self) else 16384
        pieces = -(-m // most)
        if m * len(self) > _STEPS_FOR_THREADS:
            pieces += pieces % 2
        return row_blocks(0, m, max(-(-m // max(pieces, 1)), 1))


def empty_buffers(
    trees: int, splits: int, levels: Array, outputs: int = 1
) -> tuple[Array, Array, Floats, Array, Floats, Array]:
    """Room for trees with at most `splits` splits in all, in the order of the fields of `Trees`."""
    nodes = 2 * splits + trees
    return (
        np.empty(nodes, np.int32),
        np.empty(nodes, np.int32),
        np.empty(nodes),
        np.empty((splits + 1) * ((int(levels.max()) + 7) // 8), np.uint8),
        np.empty((splits + trees if outputs > 1 else 0, outputs)),
        np.zeros((trees + 1, 3), np.int64),
    )


def out_of_bag(
    trees: Trees, left_out: Array, x: Floats, y: Floats, weights: Floats, classify: bool
) -> tuple[Floats, Floats]:
    """Each training row's mean over the trees that did not draw it, and the error tree by tree.

    `left_out` has a row of little-endian bits per tree. The error is the mean squared error, or
    the share misclassified, among the rows that some tree so far has left out.
    """
    trees.require_columns(x)
    require_sound(left_out.shape == (len(trees), (x.shape[1] + 7) // 8))
    arrays, bits = trees.arrays, frozen(left_out)

    def run(rows: slice) -> tuple[Floats, Floats]:
        block, truth, weight = (frozen(values[..., rows], float) for values in (x, y, weights))
        size = len(truth)
        total, state = np.zeros((size, trees.outputs)), np.zeros((2, size))
        tallies, work = np.zeros((len(trees), 2)), np.empty((2, size), np.uint32)
        _add_out_of_bag(
            arrays, bits, rows.start, block, truth, weight, classify, work, total, state, tallies
        )
        return total / np.where(state[0], state[0], np.nan)[:, None], tallies

    means, tallies = zip(*parallel_map(run, trees.blocks(len(y))), strict=True)
    loss, weight = np.sum(tallies, axis=0).T
    return np.concatenate(means), np.maximum(loss, 0) / np.where(weight, weight, np.nan)


@bare_kernel
def _stays_in_bounds(arrays: tuple) -> bool:
    column, child, number, _, shares, starts, levels = arrays
    sound, outputs = True, shares.shape[1]
    for tree in range(len(starts) - 1):
        root = starts[tree, 0]
        nodes, size = starts[tree + 1, 0] - root, starts[tree + 1, 1] - starts[tree, 1]
        mixed = starts[tree + 1, 2] - starts[tree, 2]
        for node in range(nodes):
            j, link, value = column[root + node], child[root + node], number[root + node]
            count = levels[np.uint32(min(max(j, 0), len(levels) - 1))]
            split = (j >= 0) & (j < len(levels)) & (link > node) & (link < nodes - 1)
            split &= (count == 0) | ((value >= 0) & (value + (count + 7) // 8 <= size))
            classes = (link >= 0) & (link <= mixed) & (value >= 0) & (value < outputs)
            sound &= split | ((j == LEAF) & (classes | (outputs == 1)))
    return sound


@subroutine
def _follow(arrays: tuple, tree: int, x: Floats, rows: Array, size: int, at: Array) -> None:
    """Put in `at[:size]` the leaves of `rows[:size]`.

    A few rows step down together, so that their waits for memory overlap. One that has reached its
    leaf steps in place, which costs less than a branch.
    """
    column, child, number, sides, _, starts, levels = arrays
    root, first_byte = np.uint64(starts[tree, 0]), starts[tree, 1]
    has_factors = starts[tree + 1, 1] > first_byte  # Without any, the loop has no branch.
    for i in range(size):
        at[i] = 0
    for first in range(0, size, _IN_STEP):
        moving = -1
        while moving:
            moving = 0
            for i in range(np.uint64(first), np.uint64(min(first + _IN_STEP, size))):
                node = root + at[i]
                if_split = ~(column[node] >> 31)  # every bit set, or none at a leaf
                split = np.uint32(column[node] & if_split)
                value = x[split, rows[i]]
                if has_factors and levels[split] & if_split:
                    right = side_of(sides, first_byte + int(number[node]), int(value))
                else:
                    right = value >= number[node]
                at[i] += (child[node] + right - at[i]) & if_split
                moving |= if_split


@subroutine
def _descend(arrays: tuple, tree: int, x: Floats, rows: Array, at: Array) -> None:
    """Send every row to its leaf. `rows` counts them from 0."""
    column, child, number, sides, _, starts, levels = arrays
    root, m = starts[tree, 0], len(at)
    if starts[tree + 1, 0] - root > _MOST_SWEPT_NODES:
        _follow(arrays, tree, x, rows, m, at)
        return
    for i in range(m):
        at[i] = 0
    for node in range(root, starts[tree + 1, 0]):
        split, here = column[node], np.uint32(node - root)
        if split == LEAF:
            continue
        left, cut, values = np.uint32(child[node]), number[node], x[split]
        if levels[split]:
            start = starts[tree, 1] + int(cut)
            for i in range(m):
                step = np.uint32(left + side_of(sides, start, int(values[i])) - here)
                at[i] += step * np.uint32(at[i] == here)
        else:
            for i in range(m):
                reached = np.uint32(left + (values[i] >= cut))
                at[i] = reached if at[i] == here else at[i]


@bare_kernel
def _find_leaves(arrays: tuple, first: int, x: Floats, reached: Array, rows: Array) -> None:
    for i in range(len(reached)):
        _descend(arrays, first + i, x, rows, reached[i])


@bare_helper
def _add_shares(arrays: tuple, tree: int, leaf: int, total: Floats, row: np.uint32) -> None:
    _, child, number, _, shares, starts, _ = arrays
    node = starts[tree, 0] + leaf
    if child[node] == 0:
        total[row, int(number[node])] += 1
    else:
        for k in range(shares.shape[1]):
            total[row, k] += shares[starts[tree, 2] + child[node] - 1, k]


@bare_kernel
def _add_trees(
    arrays: tuple, first: int, last: int, x: Floats, rows: Array, at: Array, total: Floats
) -> None:
    _, _, number, _, shares, starts, _ = arrays
    for tree in range(first, last):
        _descend(arrays, tree, x, rows, at)
        if shares.shape[1] > 1:
            for i in range(len(at)):
                _add_shares(arrays, tree, at[i], total, np.uint32(i))
        else:
            root, output = np.uint64(starts[tree, 0]), np.uint64(tree % total.shape[1])
            for i in range(len(at)):
                total[i, output] += number[root + at[i]]


@bare_kernel
def _add_out_of_bag(
    arrays: tuple,
    left_out: Array,
    first_row: int,
    x: Floats,
    y: Floats,
    weights: Floats,
    classify: bool,
    work: Array,
    total: Floats,
    state: Floats,
    tallies: Floats,
) -> None:
    """`state` has each row's count of trees and its loss; `tallies` the running loss and weight."""
    number, starts = arrays[2], arrays[5]
    rows, at = work[0], work[1]
    all_loss = all_weight = 0.0
    for tree in range(len(left_out)):
        size, bits = integer(0), left_out[tree]
        for i in range(len(y)):
            rows[size] = i
            size += side_of(bits, integer(0), first_row + i)
        _follow(arrays, tree, x, rows, size, at)
        for i in range(size):
            row = rows[i]
            all_weight += weights[row] * (state[0, row] == 0)
            state[0, row] += 1
            if total.shape[1] > 1:
                _add_shares(arrays, tree, at[i], total, row)
                likeliest = 0
                for k in range(total.shape[1]):
                    likeliest = k if total[row, k] > total[row, likeliest] else likeliest
                miss = 1.0 * (likeliest != y[row])
            else:
                total[row, 0] += number[starts[tree, 0] + at[i]]
                mean = total[row, 0] / state[0, row]
                miss = (1.0 * (mean > 0.5) if classify else mean) - y[row]
            loss = weights[row] * miss * miss
            all_loss += loss - state[1, row]
            state[1, row] = loss
        tallies[tree, 0], tallies[tree, 1] = all_loss, all_weight
