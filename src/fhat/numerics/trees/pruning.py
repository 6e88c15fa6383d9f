"""Cost-complexity pruning (ISL algorithm 8.1), and the figures of each node that it needs."""

import heapq

import numpy as np

from fhat.numerics.arrays import Array, Floats, Ints
from fhat.numerics.trees.layout import LEAF, Trees


def generations(tree: Trees) -> list[Ints]:
    """The splits at each depth, from the root down."""
    found, nodes = [], np.zeros(1, np.intp)
    while len(splits := nodes[tree.column[nodes] != LEAF]):
        found.append(splits)
        nodes = np.concatenate([tree.child[splits], tree.child[splits] + 1])
    return found


def node_totals(tree: Trees, at_leaves: Array, add: np.ufunc = np.add) -> Array:
    """For every node, the sum of the rows of `at_leaves` over the leaves under it."""
    totals = at_leaves.copy()
    for splits in reversed(generations(tree)):
        totals[splits] = add(totals[tree.child[splits]], totals[tree.child[splits] + 1])
    return totals


def levels_present(tree: Trees, reached: Ints, x: Floats) -> Array:
    """Laid out as `tree.sides` is: for each split on a factor, the levels that its rows have."""
    present = np.zeros_like(tree.sides)
    for j in np.intersect1d(np.flatnonzero(tree.levels), tree.column):
        codes, splits = x[j].astype(np.intp), np.flatnonzero(tree.column == j)
        bits = np.zeros((len(tree.column), (tree.levels[j] + 7) // 8), np.uint8)
        np.bitwise_or.at(bits, (reached, codes >> 3), (1 << (codes & 7)).astype(np.uint8))
        places = tree.number[splits].astype(np.intp)[:, None] + np.arange(bits.shape[1])
        present[places] = node_totals(tree, bits, np.bitwise_or)[splits]
    return present


def node_moments(tree: Trees, reached: Ints, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each node's mean and sum of squares. Children's are merged, so an offset costs no digits."""
    size, mean = len(tree.column), tree.number.copy()
    weight = np.bincount(reached, weights, size)
    squares: Array = np.bincount(reached, weights * (y - mean[reached]) ** 2, size)
    for splits in reversed(generations(tree)):
        left, right = tree.child[splits], tree.child[splits] + 1
        weight[splits] = weight[left] + weight[right]
        gap, share = mean[right] - mean[left], weight[right] / weight[splits]
        mean[splits] = mean[left] + share * gap
        squares[splits] = squares[left] + squares[right] + weight[left] * share * gap**2
    return mean, squares


def weakest_links(tree: Trees, risk: Floats) -> tuple[Ints, Floats]:
    """The splits, from the last to be pruned to the first, and the penalty that removes each.

    A split is worth the largest mean gain of any subtree that starts at it. Working upwards, it
    takes in each neighbouring block of splits that would raise its mean; heaps are merged smaller
    into larger, so the whole sequence takes O(n log² n). No split outlives its parent.
    """
    splits = np.flatnonzero(tree.column != LEAF)
    lefts = tree.child[splits]
    gains = np.maximum(risk[splits] - risk[lefts] - risk[lefts + 1], 0)
    worth, below = np.zeros(len(risk)), dict[int, list[tuple[float, float, int]]]()
    for node, left, gain in zip(*(v[::-1].tolist() for v in (splits, lefts, gains)), strict=True):
        others, blocks = sorted((below.pop(left, []), below.pop(left + 1, [])), key=len)
        for block in others:
            heapq.heappush(blocks, block)
        size = 1
        while blocks and -blocks[0][0] > gain / size:
            _, more_gain, more = heapq.heappop(blocks)
            gain, size = gain + more_gain, size + more
        heapq.heappush(blocks, (-gain / size, gain, size))
        worth[node], below[node] = gain / size, blocks
    for parents in generations(tree):
        for children in (tree.child[parents], tree.child[parents] + 1):
            worth[children] = np.minimum(worth[children], worth[parents])
    # Rounding must not order equal splits differently when the rows come in another order.
    rounded = np.round(worth[splits] / (risk[0] or 1), 13)
    order = splits[np.argsort(-rounded, kind="stable")]
    return order, worth[order]


def surviving_ancestors(tree: Trees, kept: Ints) -> Ints:
    """For every node, the node that predicts in its place when only the splits `kept` remain."""
    stand_in, is_kept = np.arange(len(tree.column)), np.zeros(len(tree.column), bool)
    is_kept[kept] = True
    for splits in generations(tree):
        pruned = splits[~is_kept[splits]]
        stand_in[tree.child[pruned]] = stand_in[tree.child[pruned] + 1] = stand_in[pruned]
    return stand_in
