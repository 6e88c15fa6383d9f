"""Gradient boosting (ISL algorithm 8.2), with trees grown best split first.

Written here because the libraries' boosters are slower on the book's small trees, and take their
own conventions for leaves and factors. A row's residual and its count of 1 share one integer, so a
histogram takes one addition per cell, and the larger child's is an exact subtraction.
"""

from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import Array, Floats
from fhat.numerics.jit import bare_helper, bare_kernel
from fhat.numerics.threads import stop_if_cancelled
from fhat.numerics.trees.layout import LEAF, Trees, empty_buffers, frozen
from fhat.numerics.trees.primitives import send, send_all, side_of, sort_by_key, uniform
from fhat.numerics.trees.ranking import Coded

_CELLS_AT_A_TIME = 1 << 28  # between looks at Ctrl-C
_LARGEST_STEP = 5.0  # in log odds: Newton's step is unbounded where probabilities near 0 or 1


class Plan(NamedTuple):
    splits: int
    shrinkage: float
    drawn: int  # rows per tree
    min_leaf: int
    classes: int  # 0 for squared error
    seed: int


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
    per_row = (
        np.empty((2, plan.drawn + 1), np.uint32),
        np.empty((2, channels, plan.drawn), np.int64),
        np.empty((2, outputs, plan.drawn)),
        np.empty(n, np.uint8),
    )
    per_leaf = (
        np.empty((slots, channels, len(bins.values)), np.int64),
        np.empty((slots, 4), np.int64),
        np.empty((slots, 2)),
    )
    per_level = (
        np.empty(most_levels, np.uint32),
        np.empty(most_levels),
        np.empty((channels, most_levels), np.int64),
    )
    response = frozen(y, float)
    relative = None if weights is None else frozen(weights / weights.mean())
    step, parts = max(_CELLS_AT_A_TIME // (bins.codes.size * outputs), 1), []
    for first in range(0, rounds, step):
        stop_if_cancelled()
        trees = min(step, rounds - first) * outputs
        buffers = empty_buffers(trees, trees * plan.splits, bins.levels)
        _boost(
            bins,
            response,
            relative,
            plan,
            first,
            scores,
            gains,
            per_row,
            per_leaf,
            per_level,
            buffers,
        )
        parts.append(Trees.of_buffers(buffers, bins.levels))
    return Trees.join(parts), gains, scores


@bare_helper
def _draw_rows(n: int, plan: Plan, turn: int, bag: Array) -> None:
    """Exactly `plan.drawn` rows, in order: each is taken with the chance that is still needed."""
    if plan.drawn == n:
        for row in range(n):
            bag[row] = row
        return
    size = 0
    for row in range(n):
        bag[np.uint64(size)] = row
        size += int(uniform(plan.seed + turn * n + row) * (n - row)) < plan.drawn - size


@bare_helper
def _residuals(
    y: Floats, weights: Floats | None, scores: Floats, classes: int, bag: Array, out: Floats
) -> None:
    """Each drawn row's weighted residual, and the curvature of its loss."""
    for i in range(out.shape[2]):
        row = bag[i]
        weight = 1.0 if weights is None else weights[row]
        if classes == 0:
            out[0, 0, i], out[1, 0, i] = weight * (y[row] - scores[0, row]), weight
        elif classes == 2:
            chance = 1 / (1 + np.exp(-scores[0, row]))
            out[0, 0, i], out[1, 0, i] = weight * (y[row] - chance), weight * chance * (1 - chance)
        else:
            top, total = -np.inf, 0.0
            for k in range(classes):
                top = max(top, scores[k, row])
            for k in range(classes):
                out[1, k, i] = np.exp(scores[k, row] - top)
                total += out[1, k, i]
            for k in range(classes):
                chance = out[1, k, i] / total
                out[0, k, i] = weight * ((y[row] == k) - chance)
                out[1, k, i] = weight * chance * (1 - chance) * classes / (classes - 1)


@bare_kernel
def _histogram(bins: Coded, rows: Array, size: int, amounts: Array, out: Array) -> None:
    """Per column, the sum of `amounts` over each bin and those before it."""
    codes, bounds, columns = bins.codes, bins.bounds, len(bins.levels)
    for at in range(len(out)):
        out[at] = 0
    for j in range(0, columns - 3, 4):  # Four at a time share the loads of a row and its amount.
        a, b, c, d = codes[j], codes[j + 1], codes[j + 2], codes[j + 3]
        to_a, to_b = out[bounds[j] :], out[bounds[j + 1] :]
        to_c, to_d = out[bounds[j + 2] :], out[bounds[j + 3] :]
        for i in range(size):
            row, amount = rows[i], amounts[i]
            in_a, in_b, in_c, in_d = a[row], b[row], c[row], d[row]
            to_a[in_a] += amount
            to_b[in_b] += amount
            to_c[in_c] += amount
            to_d[in_d] += amount
    for j in range(columns):
        own, total = out[bounds[j] : bounds[j + 1]], 0
        if j >= columns - columns % 4:
            for i in range(size):
                own[codes[j, rows[i]]] += amounts[i]
        for at in range(len(own)):
            total += own[at]
            own[at] = total


@bare_kernel
def _best_cut(
    sums: Array, start: int, stop: int, weights: Floats | None, bits: int, least: int
) -> tuple[int, int]:
    """The largest gain among cuts after the bins from `start` to `stop`, and its bin.

    Gains are positive, so they compare as their bits do. With the bin in the last few bits, one
    integer maximum finds both, and gives a tie to the earlier bin.
    """
    packed, weighed = sums[0, start:stop], sums[-1, start:stop]
    ones, places = (1 << bits) - 1, (1 << 20) - 1
    while places < len(packed):
        places = 2 * places + 1
    rows, total = packed[-1] & ones, float(packed[-1] >> bits)
    weight = float(rows if weights is None else weighed[-1])
    top = 0
    for at in range(len(packed)):
        count = packed[at] & ones
        left = float(count if weights is None else weighed[at])
        excess = float(packed[at] >> bits) * weight - total * left
        gain = np.float64(excess * excess / (left * (weight - left) * weight))
        allowed = (count >= least) & (count <= rows - least)
        top = max(top, (gain.view(np.int64) | places) - at if allowed else 0)
    return top & ~places, start + places - (top & places)


@bare_kernel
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


@bare_kernel
def _best_split(
    bins: Coded,
    sums: Array,
    weights: Floats | None,
    bits: int,
    least: int,
    per_level: tuple,
    out: Array,
) -> None:
    """Put in `out` the bits of the best gain, its column, and its last bin on the left."""
    bounds, levels, j = bins.bounds, bins.levels, 0
    out[0] = 0
    while j < len(levels):
        after = j + 1
        if levels[j]:
            found = _order_levels(sums, bounds[j], bounds[j + 1], bits, per_level)
            gain, at = _best_cut(per_level[2], np.int64(0), found, weights, bits, least)
        else:
            while after < len(levels) and not levels[after]:
                after += 1
            gain, at = _best_cut(sums, bounds[j], bounds[after], weights, bits, least)
        if gain > out[0]:
            while not levels[j] and bounds[j + 1] <= at:
                j += 1
            out[0], out[1], out[2] = gain, j, at
        j = after


@bare_helper
def _pack(residuals: Floats, weights: Floats | None, bag: Array, bits: int, out: Array) -> float:
    """As integers, as finely as their sum allows. Returns the gain that an integer gain of 1 is."""
    total = heavy = 0.0
    for i in range(len(residuals)):
        total += abs(residuals[i])
        heavy += 0.0 if weights is None else weights[bag[i]]
    scale = float(1 << (61 - bits)) / max(total, 1e-280)
    for i in range(len(residuals)):
        out[0, i] = (int(residuals[i] * scale) << bits) + 1
        if weights is not None:
            out[1, i] = int(weights[bag[i]] / heavy * 2.0**50) + 1
    return (1.0 if weights is None else 2.0**50 / heavy) / scale / scale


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
            send(sides, byte, np.int64(per_level[0][i]), i > at)
        for row in range(len(where)):
            where[row] += (new - old) * (
                side_of(sides, byte, np.int64(codes[row])) & (where[row] == here)
            )
        return 0.0, 2 * left > rows
    left, beyond = sums[0, at] & ones, at
    while sums[0, beyond + 1] & ones == left:  # Cut in the middle of a run of empty bins.
        beyond += 1
    last = np.uint16((at + beyond) // 2 - start)
    for row in range(len(where)):
        where[row] = there if (where[row] == here) & (codes[row] > last) else where[row]
    return bins.values[start + last], 2 * left > rows


@bare_kernel
def _boost(
    bins: Coded,
    y: Floats,
    weights: Floats | None,
    plan: Plan,
    first: int,
    scores: Floats,
    gains: Floats,
    per_row: tuple,
    per_leaf: tuple,
    per_level: tuple,
    buffers: tuple,
) -> None:
    column, child, number, sides, _, starts = buffers
    lists, amounts, slopes, where = per_row
    sums, leaves, steps = per_leaf  # Each of `leaves` has its best split, and then its node.
    bag, chosen = lists[0], lists[1]
    bits = 1
    while plan.drawn >> bits:
        bits += 1
    nodes = byte = 0
    for tree in range(len(starts) - 1):
        k, root = tree % len(scores), nodes
        if k == 0:
            _draw_rows(len(y), plan, first + tree // len(scores), bag)
            _residuals(y, weights, scores, plan.classes, bag, slopes)
        unit = _pack(slopes[0, k], weights, bag, bits, amounts[0])
        for row in range(len(where)):
            where[row] = 0
        for channel in range(sums.shape[1]):
            _histogram(bins, bag, plan.drawn, amounts[0, channel], sums[0, channel])
        _best_split(bins, sums[0], weights, bits, plan.min_leaf, per_level, leaves[0])
        leaves[0, 3], nodes, size = root, nodes + 1, 1
        while size <= plan.splits:
            old = 0
            for leaf in range(size):
                old = leaf if leaves[leaf, 0] > leaves[old, 0] else old
            if leaves[old, 0] == 0:
                break
            j, at, parent, new = leaves[old, 1], leaves[old, 2], leaves[old, 3], size
            gains[j] += np.int64(leaves[old, 0]).view(np.float64) * unit
            cut, fewer_right = _split_rows(
                bins, sums[old], j, at, bits, old, new, where, per_level, sides, byte
            )
            column[parent], child[parent] = j, nodes - root
            number[parent] = byte - starts[tree, 1] if bins.levels[j] else cut
            byte += (bins.levels[j] + 7) // 8
            leaves[old, 3], leaves[new, 3], nodes, size = nodes, nodes + 1, nodes + 2, size + 1
            if size > plan.splits:
                break
            smaller, count = np.uint8(new if fewer_right else old), np.uint64(0)
            for i in range(plan.drawn):
                chosen[count] = i
                count += np.uint64(where[bag[i]] == smaller)
            for channel in range(sums.shape[1]):
                for i in range(np.int64(count)):
                    amounts[1, channel, i] = amounts[0, channel, chosen[i]]
            for i in range(np.int64(count)):
                chosen[i] = bag[chosen[i]]
            for channel in range(sums.shape[1]):
                left, right = sums[old, channel], sums[new, channel]
                _histogram(bins, chosen, np.int64(count), amounts[1, channel], right)
                for place in range(len(left)):
                    few, many = right[place], left[place] - right[place]
                    left[place], right[place] = (many, few) if fewer_right else (few, many)
            for leaf in (old, new):
                _best_split(bins, sums[leaf], weights, bits, plan.min_leaf, per_level, leaves[leaf])
        for leaf in range(size):
            steps[leaf, 0] = steps[leaf, 1] = 0.0
        for i in range(plan.drawn):
            steps[where[bag[i]], 0] += slopes[0, k, i]
            steps[where[bag[i]], 1] += slopes[1, k, i]
        for leaf in range(size):
            step, node = steps[leaf, 0] / max(steps[leaf, 1], 1e-12), leaves[leaf, 3]
            if plan.classes:
                step = min(max(step, -_LARGEST_STEP), _LARGEST_STEP)
            column[node], child[node] = LEAF, 0
            number[node] = steps[leaf, 0] = plan.shrinkage * step
        for row in range(len(where)):
            scores[k, row] += steps[where[row], 0]
        starts[tree + 1, 0], starts[tree + 1, 1] = nodes, byte
