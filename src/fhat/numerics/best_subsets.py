"""Exhaustive search for the best columns of each size (ISL section 6.1.1).

`branch_and_bound` drops columns from the full model, and finds every size. `enumerate_small` adds
columns to the empty model, so it suits a few of many. Both start from a forward search's subsets.
Their kernels stop and resume, so that Ctrl-C works.
"""

import numpy as np

from fhat.numerics.arrays import Floats, Ints, Mask
from fhat.numerics.jit import vector_kernel
from fhat.numerics.subsets import DEPENDENT, Subsets
from fhat.numerics.threads import stop_if_cancelled

_NODES_PER_CALL = 200_000
# With dependent columns there is no inverse, so the search ranks subsets with this ridge penalty.
_RIDGE = 1e-8
_MARGIN = 1e-13  # a subset must win by more than rounding


def is_delicate(gram: Floats, start: Subsets) -> bool:
    """Whether near dependence would leave the bounds too few digits to rank the subsets."""
    rank = len(start.members)
    dependent = rank < np.count_nonzero(gram.diagonal())
    return bool(np.linalg.eigvalsh(gram)[-rank] < (1e3 * _RIDGE if dependent else 1e-9))


def branch_and_bound(
    gram: Floats, with_response: Floats, start: Subsets, most_nodes: int
) -> Subsets | None:
    """None if the search has not ended after `most_nodes` subsets."""
    columns = np.flatnonzero(gram.diagonal() > 0)
    p, rank = len(columns), len(start.members)
    products = gram[np.ix_(columns, columns)]
    best = np.append(1.0, start.unexplained)
    if rank < p:
        products += _RIDGE * np.eye(p)
        best[1:] += _RIDGE * np.square(start.slopes).sum(axis=1)
    inverses, slopes = np.empty((p + 1, p, p)), np.empty((p + 1, p))
    inverses[0] = np.linalg.inv(products)
    slopes[0] = np.linalg.solve(products, with_response[columns])
    rss = np.full(p + 1, 1 - slopes[0] @ with_response[columns])
    names, order = np.tile(np.arange(p), (p + 1, 1)), np.empty((p + 1, p), np.intp)
    free, child = np.full(p + 1, p), np.full(p + 1, -1)
    dropped, winners = np.empty(p + 1, np.intp), np.zeros((rank + 1, p), bool)
    costs, overlap = np.empty((p + 1, p)), np.empty(p + 1)
    state = inverses, slopes, rss, costs, overlap, names, order, free, child, dropped
    depth = 0
    for _ in range(max(most_nodes // _NODES_PER_CALL, 1)):
        stop_if_cancelled()
        if (depth := _drop_columns(*state, best, winners, depth)) < 0:
            return _improved(gram, with_response, start, [columns[won] for won in winners[1:]])
    return None


def enumerate_small(gram: Floats, with_response: Floats, start: Subsets) -> Subsets:
    """Try every subset up to the largest size in `start`, at a few operations for each."""
    most, p = start.slopes.shape
    best, winners = np.append(1.0, start.unexplained), np.full((most + 1, most), -1)
    root, pull, left = np.empty((most, p)), np.empty((most, p)), np.empty((most, p))
    pull[0], left[0] = with_response, gram.diagonal()
    for first in range(p if most > 1 else 0):
        stop_if_cancelled()
        _add_columns(gram, root, pull, left, best, winners, first)
    return _improved(gram, with_response, start, [won[won >= 0] for won in winners[1:]])


def _improved(gram: Floats, with_response: Floats, start: Subsets, found: list[Ints]) -> Subsets:
    """The subsets found, where they hold up in a fresh fit; elsewhere those of `start`."""
    members, slopes, unexplained = [*start.members], start.slopes.copy(), start.unexplained.copy()
    for place, columns in enumerate(found):
        products = gram[np.ix_(columns, columns)]
        if len(columns) and np.linalg.eigvalsh(products)[0] > DEPENDENT / 100:
            own = np.linalg.solve(products, with_response[columns])
            left = max(1 - float(own @ with_response[columns]), 0.0)
            if left < unexplained[place] - _MARGIN:
                members[place], unexplained[place], slopes[place] = columns, left, 0.0
                slopes[place, columns] = own
    return Subsets(members, slopes, unexplained, start.complete)


@vector_kernel
def _drop_columns(
    inverses: Floats,
    slopes: Floats,
    rss: Floats,
    costs: Floats,
    overlap: Floats,
    names: Ints,
    order: Ints,
    free: Ints,
    child: Ints,
    dropped: Ints,
    best: Floats,
    winners: Mask,
    depth: int,
) -> int:
    """Walk the tree depth first, in O(free^2) a node. Returns where to resume, or -1 at the end.

    The node at `depth` lacks that many columns, and may drop its `free` ones, for which it holds
    the slopes and the inverse cross-products. With those sorted by the cost of dropping them,
    child i drops the i-th and may drop only the i cheaper ones. So the large subtrees lack the
    columns that matter, and are cut off. Dropping several costs at least the sum of their costs
    divided by the node's `overlap`.
    """
    p, largest = names.shape[1], len(best) - 1
    nodes, scratch = 0, np.empty(p)
    while depth >= 0 and nodes < _NODES_PER_CALL:
        inverse, cost, ranked = inverses[depth], costs[depth], order[depth]
        size, i = p - depth - 1, child[depth]
        if i < 0:
            for j in range(free[depth]):
                value, place = slopes[depth, j] ** 2 / inverse[j, j], j
                while place > 0 and cost[place - 1] > value:
                    cost[place], ranked[place] = cost[place - 1], ranked[place - 1]
                    place -= 1
                cost[place], ranked[place] = value, j
            overlap[depth] = _overlap(inverse, slopes[depth], free[depth], scratch)
            i = 0
        child[depth] = i + 1
        if i == free[depth]:
            depth -= 1
            continue
        j, bound = ranked[i], rss[depth] + cost[i]
        dropped[depth] = names[depth, j]
        if size <= largest and bound < best[size] - _MARGIN:
            best[size] = bound
            for column in range(p):
                winners[size, column] = True
            for level in range(depth + 1):
                winners[size, dropped[level]] = False
        promising, together = False, cost[i]
        for more in range(min(i, size - 1)):
            together += cost[more]
            least = max(bound, rss[depth] + together / overlap[depth])
            promising |= (
                size - more <= largest + 1 and least < best[min(size - more - 1, largest)] - _MARGIN
            )
        if not promising:
            continue
        below, pivot = inverses[depth + 1], inverse[j, j]
        for a in range(i):
            row = np.uintp(ranked[a])
            share = inverse[j, row] / pivot
            names[depth + 1, a] = names[depth, row]
            slopes[depth + 1, a] = slopes[depth, row] - share * slopes[depth, j]
            for b in range(a + 1):
                other = np.uintp(ranked[b])
                below[a, b] = below[b, a] = inverse[row, other] - share * inverse[j, other]
        depth, nodes = depth + 1, nodes + 1
        rss[depth], free[depth], child[depth] = bound, i, -1
    return depth


@vector_kernel
def _overlap(inverse: Floats, slopes: Floats, free: int, scale: Floats) -> float:
    """Gershgorin's bound on the largest eigenvalue of the correlations of the slopes' sizes.

    A negative correlation only makes two columns dearer to drop together, so it counts as none.
    """
    for a in range(free):
        scale[a] = np.copysign(1 / np.sqrt(inverse[a, a]), slopes[a])
    largest = 1.0
    for a in range(free):
        total = 0.0
        for b in range(free):
            total += max(inverse[a, b] * scale[a] * scale[b], 0.0)
        largest = max(largest, total)
    return largest


@vector_kernel
def _add_columns(
    gram: Floats, root: Floats, pull: Floats, left: Floats, best: Floats, winners: Ints, first: int
) -> None:
    """Try all subsets of 2 or more columns that start with `first`.

    Row d of `pull` and `left` holds each later column's product with the response, and its sum of
    squares, once the first d chosen columns are regressed out.
    """
    most, p = root.shape
    chosen, rss = np.empty(most, np.intp), np.empty(most)
    depth, chosen[0], rss[0] = 0, first, 1.0
    while depth > 0 or chosen[0] == first:
        j = chosen[depth]
        if j >= p - 1 and depth > 0:
            depth -= 1
        elif left[depth, j] > DEPENDENT:
            length = np.sqrt(left[depth, j])
            rotated = pull[depth, j] / length
            rss[depth + 1] = rss[depth] - rotated * rotated
            start, end = np.uintp(j + 1), np.uintp(p)
            for k in range(start, end):
                root[depth, k] = gram[j, k]
            for level in range(depth):
                for k in range(start, end):
                    root[depth, k] -= root[level, j] * root[level, k]
            for k in range(start, end):
                root[depth, k] = value = root[depth, k] / length
                pull[depth + 1, k] = product = pull[depth, k] - rotated * value
                left[depth + 1, k] = squares = left[depth, k] - value * value
                needed = rss[depth + 1] - best[depth + 2] + _MARGIN
                if product * product > needed * squares and squares > DEPENDENT:
                    best[depth + 2] = rss[depth + 1] - product * product / squares
                    for level in range(depth + 1):
                        winners[depth + 2, level] = chosen[level]
                    winners[depth + 2, depth + 1] = k
            if depth + 2 < most:
                depth += 1
                chosen[depth] = j
        chosen[depth] += 1
