"""Gradient boosting (ISL algorithm 8.2), with trees grown best split first.

Written here because the libraries' boosters are slower on the book's small trees, and take their
own conventions for leaves and factors. A row's residual and its count of 1 share one integer, so a
histogram takes one addition per cell, and the larger child's is an exact subtraction.
"""

from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import Array, Floats
from fhat.numerics.jit import bare_helper, bare_kernel, bare_vector_kernel
from fhat.numerics.threads import stop_if_cancelled
from fhat.numerics.trees.layout import LEAF, Trees, empty_buffers, frozen
from fhat.numerics.trees.primitives import (
    add_pair,
    integer,
    send,
    send_all,
    side_of,
    sort_by_key,
    subroutine,
    uniform,
)
from fhat.numerics.trees.ranking import Coded

_CELLS_AT_A_TIME = 1 << 28  # between looks at Ctrl-C
_TALLIES = 4  # Rows take turns among them, so that one addition need not wait for the last.
_SETTLED = 1e-6  # a mean error in probability so small that a tree has nothing left to learn
_LARGEST_STEP = 5.0  # in log odds: Newton's step is unbounded where probabilities near 0 or 1


class Plan(NamedTuple):
    splits: int
    shrinkage: float
    drawn: int  # rows per tree
    min_leaf: int
    classes: int  # 0 for squared error
    seed: int


class _Work(NamedTuple):
    bag: Array  # the rows drawn for this round
    chosen: Array  # those in the smaller child of a split
    amounts: Array  # (2, channels, drawn), for `bag` and `chosen`; a second channel has weights
    slopes: Floats  # (outputs, drawn, 2): the weighted residual, and the curvature of the loss
    where: Array  # every row's leaf
    sums: Array  # (leaves, channels, bins)
    leaves: Array  # the bits of the best split's gain, its column and bin, and the leaf's node
    steps: Floats
    fours: Array  # the bins of four columns to a word, which one load fetches


def boost(
    bins: Coded, y: Array, weights: Floats | None, start: Floats, rounds: int, plan: Plan
) -> tuple[Trees, Floats, Floats]:
    """The trees, each column's total gain, and the (outputs, n) scores of the training rows.

    `start` has each output's first score. Outputs take turns, so there are that many trees a round.
    """
    columns, n = bins.codes.shape
    outputs, channels = len(start), 1 if weights is None else 2
    most_levels, slots = int(bins.levels.max()), plan.splits + 1
    scores, gains = np.repeat(start[:, None], n, axis=1), np.zeros(columns)
    work = _Work(
        np.empty(n + 1, np.uint32),
        np.empty(n + 1, np.uint32),
        np.empty((2, channels, plan.drawn), np.int64),
        np.empty((outputs, plan.drawn, 2)),
        np.empty(n, np.uint8),
        np.empty((slots, channels, len(bins.values)), np.int64),
        np.empty((slots, 4), np.int64),
        np.empty(2 * _TALLIES * slots),
        _in_fours(bins.codes),
    )
    per_level = (
        np.empty(most_levels, np.uint32),
        np.empty(most_levels),
        np.empty((channels, most_levels), np.int64),
    )
    response = frozen(y, float)
    relative = frozen(np.empty(0) if weights is None else weights / weights.mean())
    step, parts = max(_CELLS_AT_A_TIME // (bins.codes.size * outputs), 1), []
    for first in range(0, rounds, step):
        stop_if_cancelled()
        trees = min(step, rounds - first) * outputs
        buffers = empty_buffers(trees, trees * plan.splits, bins.levels)
        _boost(bins, response, relative, plan, first, scores, gains, work, per_level, buffers)
        parts.append(Trees.of_buffers(buffers, bins.levels))
    return Trees.join(parts), gains, scores


def _in_fours(codes: Array) -> Array:
    groups, n = len(codes) // 4, codes.shape[1]
    by_row = codes[: 4 * groups].reshape(groups, 4, n).transpose(0, 2, 1)
    return frozen(np.ascontiguousarray(by_row, "<u2").view("<i8")[..., 0], np.int64)


@bare_helper
def _draw_rows(n: int, plan: Plan, turn: int, bag: Array, tickets: Array) -> None:
    """Exactly `plan.drawn` rows, in order: each is taken with the chance that is still needed."""
    for row in range(n):
        tickets[row] = np.uint32(uniform(plan.seed + turn * n + row) * (n - row))
    size, drawn = np.uint64(0), np.uint64(plan.drawn)
    for row in range(n):
        bag[size] = row
        size += np.uint64(tickets[row] + size < drawn)


@bare_helper
def _residuals(
    y: Floats, weights: Floats, scores: Floats, classes: int, bag: Array, out: Floats
) -> None:
    for i in range(out.shape[1]):
        row = bag[i]
        weight = weights[row] if len(weights) else 1.0
        if classes == 0:
            out[0, i, 0], out[0, i, 1] = weight * (y[row] - scores[0, row]), weight
        elif classes == 2:
            chance = 1 / (1 + np.exp(-scores[0, row]))
            out[0, i, 0], out[0, i, 1] = weight * (y[row] - chance), weight * chance * (1 - chance)
        else:
            top, total = -np.inf, 0.0
            for k in range(classes):
                top = max(top, scores[k, row])
            for k in range(classes):
                out[k, i, 1] = np.exp(scores[k, row] - top)
                total += out[k, i, 1]
            for k in range(classes):
                chance = out[k, i, 1] / total
                out[k, i, 0] = weight * ((y[row] == k) - chance)
                out[k, i, 1] = weight * chance * (1 - chance) * classes / (classes - 1)


@subroutine
def _histogram(
    bins: Coded, fours: Array, rows: Array, size: int, amounts: Array, out: Array
) -> None:
    """Per column, the sum of `amounts` over each bin and those before it."""
    codes, bounds = bins.codes, bins.bounds
    for first in range(0, len(codes), 4):
        last = min(first + 4, len(codes))
        group = out[bounds[first] : bounds[last]]
        for at in range(len(group)):
            group[at] = 0
        if last - first == 4:
            words, second = fours[first // 4], out[bounds[first + 1] :]
            third, fourth = out[bounds[first + 2] :], out[bounds[first + 3] :]
            for i in range(size):
                word, amount = words[rows[i]], amounts[i]
                group[np.uint16(word)] += amount
                second[np.uint16(word >> 16)] += amount
                third[np.uint16(word >> 32)] += amount
                fourth[np.uint16(word >> 48)] += amount
        for j in range(first, last):
            own, total = out[bounds[j] : bounds[j + 1]], 0
            if last - first < 4:
                for i in range(size):
                    own[codes[j, rows[i]]] += amounts[i]
            for at in range(len(own)):
                total += own[at]
                own[at] = total


@bare_helper
def _as_float(whole: int) -> float:
    """Of a size under 2**51, by its bits: AVX2 cannot convert a vector of 64-bit integers."""
    return integer(whole + 0x4338 * 2**48).view(np.float64) - 1.5 * 2.0**52


@subroutine
def _best_cut(sums: Array, start: int, stop: int, bits: int, least: int) -> tuple[int, int]:
    """The largest gain among cuts after the bins from `start` to `stop`, and its bin.

    Gains are positive, so they compare as their bits do. With the bin in the last few bits, one
    integer maximum finds both, and gives a tie to the earlier bin.
    """
    packed, weighed = sums[0, start:stop], sums[-1, start:stop]
    ones, places = (1 << bits) - 1, (1 << 20) - 1
    while places < len(packed):
        places = 2 * places + 1
    rows, total = packed[-1] & ones, float(packed[-1] >> bits)
    weight = float(weighed[-1] if len(sums) > 1 else rows)
    top = 0
    for at in range(len(packed)):
        count = packed[at] & ones
        left = _as_float(weighed[at] if len(sums) > 1 else count)
        excess = _as_float(packed[at] >> bits) * weight - total * left
        gain = np.float64(excess * excess / (left * (weight - left) * weight))
        allowed = (count >= least) & (count <= rows - least)
        top = max(top, (integer(gain.view(np.int64)) | places) - at if allowed else 0)
    return top & ~places, start + places - (top & places)


@subroutine
def _order_levels(sums: Array, start: int, stop: int, bits: int, per_level: tuple) -> int:
    """List a factor's levels that occur by their mean residual, with running sums in that order."""
    order, key, ordered = per_level
    found = 0
    for level in range(stop - start):
        packed = sums[0, start + level] - (sums[0, start + level - 1] if level else 0)
        weight = count = packed & ((1 << bits) - 1)
        if len(sums) > 1:
            weight = sums[1, start + level] - (sums[1, start + level - 1] if level else 0)
        order[found], key[level] = level, (packed >> bits) / max(weight, 1)
        found += count > 0
    sort_by_key(order, found, key)
    for channel in range(len(sums)):
        total = 0
        for i in range(found):
            at = start + order[i]
            total += sums[channel, at] - (sums[channel, at - 1] if at > start else 0)
            ordered[channel, i] = total
    return found


@subroutine
def _best_split(
    bins: Coded, sums: Array, bits: int, least: int, per_level: tuple, out: Array
) -> None:
    """Put in `out` the bits of the best gain, its column, and its last bin on the left."""
    bounds, levels, j = bins.bounds, bins.levels, integer(0)
    out[0] = 0
    if sums[0, -1] & ((1 << bits) - 1) < 2 * least:
        return
    while j < len(levels):
        after = j + 1
        if levels[j]:
            found = _order_levels(sums, bounds[j], bounds[j + 1], bits, per_level)
            gain, at = _best_cut(per_level[2], integer(0), found, bits, least)
        else:
            while after < len(levels) and not levels[after]:
                after += 1
            gain, at = _best_cut(sums, bounds[j], bounds[after], bits, least)
        if gain > out[0]:
            while not levels[j] and bounds[j + 1] <= at:
                j += 1
            out[0], out[1], out[2] = gain, j, at
        j = after


@bare_vector_kernel
def _pack(
    slopes: Floats, weights: Floats, bag: Array, bits: int, least: float, out: Array
) -> float:
    """As integers, as finely as their sum allows.

    Returns the gain that an integer gain of 1 is, or 0 if their mean size is at most `least`.
    """
    total = 0.0
    for i in range(len(slopes)):
        total += abs(slopes[i, 0])
    if total <= least * len(slopes):
        return 0.0
    scale = float(1 << min(61 - bits, 50)) / max(total, 1e-280)
    for i in range(len(slopes)):
        out[0, i] = (int(slopes[i, 0] * scale) << bits) + 1
    if len(weights) == 0:
        return 1 / scale / scale
    weight_scale = 2.0**50 / len(weights)  # They have a mean of 1.
    for i in range(len(slopes)):
        out[1, i] = int(weights[bag[i]] * weight_scale) + 1
    return weight_scale / scale / scale


@bare_helper
def _split_rows(
    bins: Coded,
    sums: Array,
    j: int,
    at: int,
    bits: int,
    old: int,
    new: int,
    where: Array,
    per_level: tuple,
    sides: Array,
    byte: int,
) -> tuple[float, bool]:
    """Move the rows that go right from leaf `old` to leaf `new`.

    Returns the cut, and whether the right has fewer of the drawn rows.
    """
    codes, start, ones = bins.codes[j], bins.bounds[j], (1 << bits) - 1
    rows, here, there = sums[0, -1] & ones, np.uint8(old), np.uint8(new)
    if bins.levels[j]:  # A level that the leaf lacks goes with most of its rows.
        found = _order_levels(sums, start, bins.bounds[j + 1], bits, per_level)
        left = per_level[2][0, at] & ones
        send_all(sides, byte, bins.levels[j], 2 * left < rows)
        for i in range(found):
            send(sides, byte, integer(per_level[0][i]), i > at)
        for row in range(len(where)):
            where[row] += (new - old) * (
                side_of(sides, byte, integer(codes[row])) & (where[row] == here)
            )
        return 0.0, 2 * left > rows
    left, beyond = sums[0, at] & ones, at
    while sums[0, beyond + 1] & ones == left:  # Cut in the middle of a run of empty bins.
        beyond += 1
    last = np.uint16((at + beyond) // 2 - start)
    for row in range(len(where)):
        where[row] = there if (where[row] == here) & (codes[row] > last) else where[row]
    return bins.values[start + last], 2 * left > rows


@bare_helper
def _share_out(bins: Coded, old: int, new: int, fewer_right: bool, work: _Work) -> None:
    """Part a leaf's histogram between its children, by tallying only the smaller."""
    bag, chosen, amounts, _, where, sums, _, _, fours = work
    smaller, found = np.uint8(new if fewer_right else old), np.uint64(0)
    for i in range(amounts.shape[2]):
        chosen[found] = i
        found += np.uint64(where[bag[i]] == smaller)
    size = integer(found)
    for i in range(size):
        amounts[1, 0, i], amounts[1, -1, i] = amounts[0, 0, chosen[i]], amounts[0, -1, chosen[i]]
        chosen[i] = bag[chosen[i]]
    for channel in range(sums.shape[1]):
        left, right = sums[old, channel], sums[new, channel]
        _histogram(bins, fours, chosen, size, amounts[1, channel], right)
        for place in range(len(left)):
            few, many = right[place], left[place] - right[place]
            left[place], right[place] = (many, few) if fewer_right else (few, many)


@bare_helper
def _take_steps(plan: Plan, leaves: int, slopes: Floats, work: _Work, scores: Floats) -> None:
    """Put each leaf's shrunken Newton step at the front of `work.steps`, and add it to `scores`."""
    steps, where = work.steps, work.where
    for at in range(len(steps)):
        steps[at] = 0.0
    for i in range(len(slopes)):
        add_pair(steps, 2 * (_TALLIES * where[work.bag[i]] + i % _TALLIES), slopes, 2 * i)
    for leaf in range(leaves):
        residual = curvature = 0.0
        for at in range(_TALLIES * leaf, _TALLIES * (leaf + 1)):
            residual += steps[2 * at]
            curvature += steps[2 * at + 1]
        step = residual / max(curvature, 1e-12)
        limit = _LARGEST_STEP if plan.classes else np.inf
        steps[leaf] = plan.shrinkage * min(max(step, -limit), limit)
    for row in range(len(where)):
        scores[row] += steps[where[row]]


@bare_kernel
def _boost(
    bins: Coded,
    y: Floats,
    weights: Floats,
    plan: Plan,
    first: int,
    scores: Floats,
    gains: Floats,
    work: _Work,
    per_level: tuple,
    buffers: tuple,
) -> None:
    column, child, number, sides, _, starts = buffers
    bag, chosen, amounts, slopes, where, sums, leaves, steps, fours = work
    bits = int(np.log2(plan.drawn)) + 1
    for tree in range(len(starts) - 1):
        k, root, byte = tree % len(scores), starts[tree, 0], starts[tree, 1]
        if k == 0:
            if tree == 0 or plan.drawn < len(y):
                _draw_rows(len(y), plan, first + tree // len(scores), bag, chosen)
            _residuals(y, weights, scores, plan.classes, bag, slopes)
        unit = _pack(slopes[k], weights, bag, bits, _SETTLED * (plan.classes > 0), amounts[0])
        if unit == 0:
            column[root], child[root], number[root] = LEAF, 0, 0.0
            starts[tree + 1, 0], starts[tree + 1, 1] = root + 1, byte
            continue
        for row in range(len(where)):
            where[row] = 0
        for channel in range(sums.shape[1]):
            _histogram(bins, fours, bag, plan.drawn, amounts[0, channel], sums[0, channel])
        _best_split(bins, sums[0], bits, plan.min_leaf, per_level, leaves[0])
        leaves[0, 3], size = root, 1
        for new in range(1, plan.splits + 1):
            old = integer(0)
            for leaf in range(new):
                old = leaf if leaves[leaf, 0] > leaves[old, 0] else old
            if leaves[old, 0] == 0:
                break
            j, at, parent = leaves[old, 1], leaves[old, 2], leaves[old, 3]
            gains[j] += integer(leaves[old, 0]).view(np.float64) * unit
            cut, fewer_right = _split_rows(
                bins, sums[old], j, at, bits, old, new, where, per_level, sides, byte
            )
            column[parent], child[parent] = j, 2 * new - 1
            number[parent] = byte - starts[tree, 1] if bins.levels[j] else cut
            byte += (bins.levels[j] + 7) // 8
            leaves[old, 3], leaves[new, 3], size = root + 2 * new - 1, root + 2 * new, new + 1
            if new < plan.splits:
                _share_out(bins, old, new, fewer_right, work)
                for leaf in (old, new):
                    _best_split(bins, sums[leaf], bits, plan.min_leaf, per_level, leaves[leaf])
        _take_steps(plan, integer(size), slopes[k], work, scores[k])
        for leaf in range(size):
            node = leaves[leaf, 3]
            column[node], child[node], number[node] = LEAF, 0, steps[leaf]
        starts[tree + 1, 0], starts[tree + 1, 1] = root + 2 * size - 1, byte
