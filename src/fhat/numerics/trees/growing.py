"""Recursive binary splitting (ISL section 8.1), for one tree or a forest.

Written here because scikit-learn's trees round to float32, cannot split a factor's levels into
subsets, and sort every column in every node. Here a node's rows are put in ordered *slots* by
counting, with no sort and almost no branch. The rows are tallied by slot, and one pass over the
tally gives the gain of every cut.
"""

from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import Array, Floats
from fhat.numerics.jit import bare_helper, bare_kernel
from fhat.numerics.trees.layout import LEAF, Trees, empty_buffers, frozen
from fhat.numerics.trees.primitives import (
    LANES,
    TIE,
    add_pair,
    count_below,
    count_bits,
    integer,
    send,
    send_all,
    sort_by_key,
    subroutine,
    uniform,
)
from fhat.numerics.trees.ranking import Coded, midpoints

_FEW_ROWS = 32
_FEWEST_POOLS, _MOST_POOLS = 48, 256


class Rules(NamedTuple):
    mtry: int  # how many columns each node draws; if none of them can split it, it is a leaf
    exact: bool = True  # if not, a large node pools neighbouring ranks
    min_leaf: int = 1  # rows
    min_split: int = 2  # rows
    node_size: float = 0.0  # a node of at most this weight is not split
    min_gain: float = 0.0  # a split must remove more impurity than this
    most_searched_levels: int = 2  # for several classes, the most levels to try every subset of
    entropy: bool = False  # whether classes are split by deviance, and not by the Gini index


class Grown(NamedTuple):
    trees: Trees
    removed: Floats  # the impurity that each column removed in all
    cuts: Array  # the nodes that split on a number
    ends: Floats  # (2, cuts): the values of the node's rows on either side of each


class _Node(NamedTuple):
    """Working space for the node being split."""

    pairs: Floats  # per row: its weight; and its weighted deviation from the mean, or its class
    tally: Floats  # per slot: the weight, then the sum or each class's weight; zero between uses
    sums: Floats  # the tally of the whole node, and of the rows left of a cut
    counts: Array  # of rows per slot, for `min_leaf`; then the order of a factor's slots
    x_log_x: Floats  # of whole numbers, if every weight is 1


def grow(
    ranks: Coded, y: Array, classes: int, weights: Floats, rules: Rules, seed: int = 0
) -> Grown:
    """A tree for each row of `weights`.

    With `classes` of 0, `y` holds numbers. A row of weight 0 is left out. A `seed` of 0 tries the
    columns in order.
    """
    columns, n = ranks.codes.shape
    outputs, room = max(classes, 1), n + LANES
    splits = int(np.count_nonzero(weights)) // rules.min_leaf
    buffers = empty_buffers(len(weights), splits, ranks.levels, outputs)
    whole = np.arange(n + 1.0 if rules.entropy and np.all(weights == 1) else 0.0)
    node = _Node(
        np.empty(2 * n),
        np.zeros(room * (outputs + 1)),
        np.empty((2, outputs + 1)),
        np.empty(room, np.uint32),
        whole * np.log(np.maximum(whole, 1)),
    )
    work = (
        np.empty((2, room), np.uint32),
        np.empty((2, 2, room), np.uint32),
        np.empty((2, room)),
        np.empty(2 * (max(n, ranks.levels.max()) // 64 + 1), np.uint64),
        np.empty(columns, np.uint32),
        np.empty((n + 1, 3), np.int64),
        np.empty(2 * n),
    )
    removed, neighbours = np.zeros(columns), np.empty((len(buffers[0]), 2), np.uint32)
    response, weights = frozen(y, float), frozen(weights)
    _grow(
        ranks,
        response,
        classes or None,
        weights,
        rules,
        seed,
        node,
        work,
        buffers,
        neighbours,
        removed,
    )
    trees = Trees.of_buffers(buffers, ranks.levels)
    cuts = np.flatnonzero((trees.column != LEAF) & (ranks.levels == 0)[trees.column])
    ends = ranks.values[neighbours.take(cuts, axis=0).T + ranks.bounds[trees.column[cuts]]]
    trees.number[cuts] = midpoints(*ends)
    return Grown(trees, removed, cuts, ends)


@bare_helper
def _place(column: Array, rows: Array, exact: bool, codes: Array, slots: Array, mask: Array) -> int:
    """Give each row its code, and a slot that rises with it. Returns the number of slots."""
    m, least, most = len(rows), np.inf, 0.0
    for i in range(m):
        codes[i] = code = column[rows[i]]
        least, most = min(least, float(code)), max(most, float(code))  # Integers would branch.
    low, high = np.uint32(least), np.uint32(most)
    width = integer(high - low) + 1
    pools = m if exact or m <= _FEW_ROWS else min(max(m >> 1, _FEWEST_POOLS), _MOST_POOLS)
    if width <= pools or not (exact or m <= _FEW_ROWS):
        pools = min(pools, width)
        scale = np.uint64((pools << 32) // width)
        for i in range(m):
            slots[i] = (np.uint64(np.uint32(codes[i] - low)) * scale) >> np.uint64(32)
        return pools
    if m <= _FEW_ROWS or m * m < width:  # A row's slot is the number of smaller codes.
        for i in range(m, m + LANES):
            codes[np.uint64(i)] = high
        for i in range(m):
            slots[i] = count_below(codes, 0, codes[i])
        for first in range(LANES, m, LANES):
            for i in range(m):
                slots[i] += count_below(codes, first, codes[i])
        return m
    # Mark the codes in words of bits; beside each word, keep the number of marks before it.
    one, six, words = np.uint64(1), np.uint64(6), (width + 63) >> 6
    for at in range(words):
        mask[2 * at] = 0
    for i in range(m):
        place = np.uint64(codes[i] - low)
        mask[place >> six << one] |= one << (place & np.uint64(63))
    marks = np.uint64(0)
    for at in range(words):
        mask[2 * at + 1] = marks
        marks += count_bits(mask[2 * at])
    for i in range(m):
        place = np.uint64(codes[i] - low)
        word, lower = place >> six << one, (one << (place & np.uint64(63))) - one
        slots[i] = mask[word + one] + count_bits(mask[word] & lower)
    return integer(marks)


@bare_helper
def _tally(slots: Array, m: int, classes: int | None, node: _Node) -> None:
    pairs, tally = node.pairs, node.tally
    for i in range(m):
        if classes is None:
            add_pair(tally, 2 * slots[i], pairs, 2 * i)
        else:
            at, weight = (classes + 1) * integer(slots[i]), pairs[2 * i]
            own = at + 1 + int(pairs[2 * i + 1])
            tally[np.uint64(at)] += weight
            tally[np.uint64(own)] += weight


@bare_helper
def _count(slots: Array, m: int, size: int, counts: Array) -> None:
    for slot in range(size):
        counts[slot] = 0
    for i in range(m):
        counts[slots[i]] += 1


@bare_helper
def _class_term(left: float, whole: float, expected: float, entropy: bool, table: Floats) -> float:
    """One class's part in a gain, if `left` of its weight goes left where `expected` would."""
    if not entropy:
        return (left - expected) ** 2
    if len(table):
        return 2 * (table[int(left)] + table[int(whole - left)] - table[int(whole)])
    right, tiny = whole - left, 1e-300
    change = left * np.log(max(left, tiny)) + right * np.log(max(right, tiny))
    return 2 * (change - whole * np.log(max(whole, tiny)))


@bare_helper
def _class_gain(terms: float, left: float, weight: float, entropy: bool, table: Floats) -> float:
    """The fall in deviance, or in weight times the Gini index, from the sum of the `terms`."""
    product = left * (weight - left)
    if product <= 1e-13 * weight * weight:
        return 0.0
    if entropy:
        return terms - _class_term(left, weight, left, entropy, table)
    return terms * weight / product


@bare_helper
def _scan_classes(size: int, classes: int, entropy: bool, node: _Node, gains: Floats) -> float:
    """A pass over the slots for each class that the node has, which in a deep node are few."""
    tally, weight, step = node.tally, node.sums[0, 0], classes + 1
    left = top = 0.0
    for slot in range(size):
        left += tally[np.uint64(slot * step)]
        tally[np.uint64(slot * step)], gains[slot] = left, 0.0
    for k in range(1, step):
        whole, left = node.sums[0, k], 0.0
        share = whole / weight
        for slot in range(size if whole else 0):
            at, own = np.uint64(slot * step), np.uint64(slot * step + k)
            left += tally[own]
            tally[own] = 0.0
            gains[slot] += _class_term(left, whole, share * tally[at], entropy, node.x_log_x)
    for slot in range(size):
        at = np.uint64(slot * step)
        gains[slot] = gain = _class_gain(gains[slot], tally[at], weight, entropy, node.x_log_x)
        tally[at], top = 0.0, max(top, gain)
    return top


@bare_helper
def _scan(
    slots: Array, m: int, size: int, classes: int | None, rules: Rules, node: _Node, gains: Floats
) -> float:
    """Fill in the gain of a cut after each slot, and return the largest."""
    _tally(slots, m, classes, node)
    tally, sums, top = node.tally, node.sums, 0.0
    if classes is None:
        weight, left_weight, left_sum = sums[0, 0], 0.0, 0.0
        least = 1e-13 * weight * weight  # An empty side has no sum but for rounding, and no gain.
        for slot in range(size):
            left_weight += tally[2 * slot]
            left_sum += tally[2 * slot + 1]
            tally[2 * slot] = tally[2 * slot + 1] = 0.0
            product = max(left_weight * (weight - left_weight), least)
            gains[slot] = gain = left_sum * left_sum * weight / product
            top = max(top, gain)
    else:
        top = _scan_classes(size, classes, rules.entropy, node, gains)
    if rules.min_leaf > 1:
        _count(slots, m, size, node.counts)
        top, left = 0.0, 0
        for slot in range(size):
            left += node.counts[slot]
            gains[slot] *= min(left, m - left) >= rules.min_leaf
            top = max(top, gains[slot])
    return top


@subroutine
def _order_levels(slots: Array, m: int, size: int, by: int, node: _Node, key: Floats) -> None:
    """Renumber a factor's slots in order of their mean, or of their share of the class `by`."""
    order, tally = node.counts, node.tally
    for i in range(m):
        weight, amount = node.pairs[2 * i], node.pairs[2 * i + 1]
        tally[2 * slots[i]] += weight
        tally[2 * slots[i] + 1] += amount if by < 0 else weight * (amount == by)
    for slot in range(size):
        order[slot], key[slot] = slot, tally[2 * slot + 1] / max(tally[2 * slot], 1e-300)
        tally[2 * slot] = tally[2 * slot + 1] = 0.0
    sort_by_key(order, size, key)
    for place in range(size):
        key[order[place]] = place
    for i in range(m):
        slots[i] = key[slots[i]]


@subroutine
def _best_subset(slots: Array, m: int, size: int, classes: int, rules: Rules, node: _Node) -> None:
    """Try every subset of a factor's slots, each a step from the last in Gray's code. The best
    becomes slot 0, and the others slot 1."""
    _tally(slots, m, classes, node)
    _count(slots, m, size, node.counts)
    sums, best, chosen, left = node.sums, 0.0, 0, 0
    for k in range(classes + 1):
        sums[1, k] = 0.0
    for step in range(1, 1 << (size - 1)):
        subset, moved = step ^ (step >> 1), integer(count_bits(np.uint64((step & -step) - 1)))
        sign = 2 * ((subset >> moved) & 1) - 1
        left += sign * node.counts[moved]
        for k in range(classes + 1):
            sums[1, k] += sign * node.tally[moved * (classes + 1) + k]
        terms, share = 0.0, sums[1, 0] / sums[0, 0]
        for k in range(1, classes + 1):
            whole = sums[0, k]
            terms += _class_term(sums[1, k], whole, share * whole, rules.entropy, node.x_log_x)
        gain = _class_gain(terms, sums[1, 0], sums[0, 0], rules.entropy, node.x_log_x)
        if gain > best * TIE and min(left, m - left) >= rules.min_leaf:
            best, chosen = gain, subset
    for at in range(size * (classes + 1)):
        node.tally[at] = 0.0
    for i in range(m):
        slots[i] = 1 - ((chosen >> integer(slots[i])) & 1)


@bare_helper
def _survey(rows: Array, bag: Floats, classes: int | None, node: _Node) -> tuple[float, float]:
    """Fill in the node's rows and sums. Returns their mean, and the least gain that is not just
    rounding, which is 0 only if they all have one value."""
    pairs, sums, one = node.pairs, node.sums, np.uint64(1)
    origin, total, excess, squares = bag[2 * rows[0] + 1], 0.0, 0.0, 0.0
    for i in range(len(rows)):
        at = np.uint64(rows[i]) << one
        weight, value = bag[at], bag[at + one]
        pairs[2 * i], pairs[2 * i + 1] = weight, value
        total += weight
        excess += weight * (value - origin)
        squares += weight * (value - origin) ** 2
    sums[0, 0], excess = total, excess / total
    if classes is None:
        for i in range(len(rows)):
            pairs[2 * i + 1] = pairs[2 * i] * (pairs[2 * i + 1] - origin - excess)
        return origin + excess, 1e-14 * squares
    for k in range(classes):
        sums[0, k + 1] = 0.0
    for i in range(len(rows)):
        sums[0, 1 + int(pairs[2 * i + 1])] += pairs[2 * i]
    return origin, 1e-12 * total * (squares > 0)


@bare_helper
def _best_split(
    ranks: Coded,
    rows: Array,
    classes: int | None,
    rules: Rules,
    best: float,
    draws: int,
    node: _Node,
    work: tuple,
) -> tuple[float, int, int]:
    """The best gain, its column or LEAF, and which of the two trial buffers describes it.

    For numbers or two classes, a factor's best subset is a run of its levels in order of their
    mean. With more classes, and too many levels to try every subset, each class's share gives an
    order.
    """
    _, trials, gains, mask, columns, _, _ = work
    m, chosen, free = len(rows), LEAF, 0
    for tried in range(rules.mtry):
        other = tried + int(uniform(draws + tried) * (len(columns) - tried)) if draws else tried
        columns[tried], columns[other] = columns[other], columns[tried]
        j, by = integer(columns[tried]), -1
        if classes is not None:
            by = classes - 1
        while True:
            codes, slots, is_factor = trials[free, 0], trials[free, 1], ranks.levels[j] > 0
            size = _place(ranks.codes[j], rows, rules.exact or is_factor, codes, slots, mask)
            again = False
            if is_factor and size > 2:
                searched = False
                if classes is not None:
                    searched = classes > 2 and size <= rules.most_searched_levels
                    again = classes > 2 and by > 0 and not searched
                    if searched:
                        _best_subset(slots, m, size, classes, rules, node)
                if not searched:
                    _order_levels(slots, m, size, by, node, gains[free])
            gain = _scan(slots, m, size, classes, rules, node, gains[free])
            better = gain > best * TIE
            best, chosen, free = gain if better else best, j if better else chosen, free ^ better
            if not again:
                break
            by -= 1
    return best, chosen, 1 - free


@bare_helper
def _partition(
    rows: Array, codes: Array, slots: Array, cut: int, spare: Array
) -> tuple[int, int, int]:
    """Move the rows with slots up to `cut` to the front, keeping their order.

    Returns how many they are, their highest code, and the others' lowest.
    """
    lefts = rights = np.uint64(0)
    below, above = np.uint32(0), np.uint32(0xFFFFFFFF)
    for i in range(len(rows)):
        right = np.uint32(-np.int32(slots[i] > cut))
        below = max(below, np.uint32(codes[i] & ~right))
        above = min(above, np.uint32(codes[i] | ~right))
    for i in range(len(rows)):
        rows[lefts] = spare[rights] = rows[i]
        lefts += np.uint64(slots[i] <= cut)
        rights += np.uint64(slots[i] > cut)
    for i in range(integer(rights)):
        rows[lefts + np.uint64(i)] = spare[i]
    return integer(lefts), integer(below), integer(above)


@bare_kernel
def _grow(
    ranks: Coded,
    y: Floats,
    classes: int | None,
    weights: Floats,
    rules: Rules,
    seed: int,
    node: _Node,
    work: tuple,
    buffers: tuple,
    neighbours: Array,
    removed: Floats,
) -> None:
    column, child, number, sides, shares, starts = buffers
    orders, trials, gains, _, columns, waiting, bag = work
    nodes = byte = mixed = 0
    for tree in range(len(weights)):
        size, root = 0, nodes
        for row in range(len(y)):
            orders[0, size], bag[2 * row], bag[2 * row + 1] = row, weights[tree, row], y[row]
            size += weights[tree, row] > 0
        for j in range(len(columns)):
            columns[j] = j
        waiting[0, 0], waiting[0, 1], waiting[0, 2] = root, 0, size
        nodes, depth = nodes + 1, 1
        while depth:
            depth -= 1
            at, start, stop = waiting[depth, 0], waiting[depth, 1], waiting[depth, 2]
            rows = orders[0, start:stop]
            number[at], noise = _survey(rows, bag, classes, node)
            gain, j, trial = max(rules.min_gain, noise), LEAF, 0
            if noise > 0 and len(rows) >= rules.min_split and node.sums[0, 0] > rules.node_size:
                draws = seed and seed + (2 * tree * len(y) + at - root) * len(columns)
                gain, j, trial = _best_split(ranks, rows, classes, rules, gain, draws, node, work)
            column[at], child[at] = j, 0
            if j == LEAF:
                if classes is not None and noise > 0:
                    for k in range(classes):
                        shares[mixed, k] = node.sums[0, k + 1] / node.sums[0, 0]
                    mixed += 1
                    child[at] = mixed - starts[tree, 2]
                continue
            codes, slots, cut = trials[trial, 0], trials[trial, 1], 0
            while gains[trial, cut] * TIE < gain:
                cut += 1
            lefts, below, above = _partition(rows, codes, slots, cut, orders[1])
            if ranks.levels[j]:  # A level that the node lacks goes with most of its rows.
                number[at] = byte - starts[tree, 1]
                after = send_all(sides, byte, ranks.levels[j], 2 * lefts < len(rows))
                for i in range(len(rows)):
                    send(sides, byte, integer(codes[i]), slots[i] > cut)
                byte = after
            else:
                neighbours[at, 0], neighbours[at, 1] = below, above
            removed[j] += gain
            child[at] = nodes - root
            later, sooner, middle = waiting[depth], waiting[depth + 1], start + lefts
            later[0], later[1], later[2] = nodes + 1, middle, stop
            sooner[0], sooner[1], sooner[2] = nodes, start, middle
            nodes, depth = nodes + 2, depth + 2
        starts[tree + 1, 0], starts[tree + 1, 1], starts[tree + 1, 2] = nodes, byte, mixed
