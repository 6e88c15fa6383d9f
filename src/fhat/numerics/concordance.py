"""Harrell's concordance in O(n log n), with its infinitesimal-jackknife standard error."""

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.jit import kernel
from fhat.numerics.risk_sets import RiskSets, dense_ranks
from fhat.numerics.threads import parallel_map

_SAME_SCORE = 1e-13  # Equal rows can get scores that differ by rounding.
_FEW_ROWS = 5000


def concordance(sets: RiskSets, scores: Floats) -> tuple[float, float]:
    """The chance that, of two comparable rows, the one with the higher score has its event first.

    A row with an event is comparable with each that is then at risk and has no event at that time.
    Tied scores count half. Both results are NaN if there is no comparable pair.
    """
    ranks, distinct = dense_ranks(scores, absolute=_SAME_SCORE * np.abs(scores).max(initial=0.0))
    weights, rows, slots = sets.weights, sets.event_rows, sets.event_slots
    # A row outlasts the events in the slots from `enter` up to `until`: all those before `until`,
    # less those before `enter`.
    until = sets.leave - sets.event
    late = np.flatnonzero(sets.enter)
    owners = np.append(np.arange(len(ranks)), late)
    edges, signs = np.append(until, sets.enter[late]), np.ones(len(owners))
    signs[len(ranks) :] = -1
    end, sizes = len(sets), (len(sets) + 1, len(distinct))
    sweeps = [
        (end - edges, ranks[owners], signs * weights[owners], end - slots, ranks[rows]),
        (slots, ranks[rows], weights[rows], edges, ranks[owners]),
    ]
    run = parallel_map if len(ranks) > _FEW_ROWS else map
    (lead, rivals), (later_lead, outlasted) = run(lambda each: _sweep(*each, *sizes), sweeps)
    pairs = weights[rows] @ rivals
    if not pairs > 0:
        return np.nan, np.nan
    somers = weights[rows] @ lead / pairs
    influence = np.bincount(owners, signs * (-later_lead - somers * outlasted))
    influence[rows] += lead - somers * rivals
    return float(somers + 1) / 2, float(np.linalg.norm(weights * influence) / (2 * pairs))


@kernel
def _by_step(steps: Ints, count: int) -> tuple[Ints, Ints]:
    """A counting sort: the order, and where each step's run ends."""
    ends, order = np.zeros(count + 1, np.intp), np.empty(len(steps), np.intp)
    for step in steps:
        ends[step + 1] += 1
    for step in range(count):
        ends[step + 1] += ends[step]
    for at in range(len(steps)):
        order[ends[steps[at]]] = at
        ends[steps[at]] += 1
    return order, ends


@kernel
def _sweep(
    steps: Ints,
    ranks: Ints,
    weights: Floats,
    query_steps: Ints,
    query_ranks: Ints,
    step_count: int,
    rank_count: int,
) -> tuple[Floats, Floats]:
    """Per query, over the items at earlier steps: weight ranked below less above, and in all."""
    items, item_ends = _by_step(steps, step_count)
    queries, query_ends = _by_step(query_steps, step_count)
    tree, level = np.zeros(rank_count + 1), np.zeros(rank_count)  # a Fenwick tree, and its leaves
    leads, totals = np.empty(len(queries)), np.empty(len(queries))
    total, next_item, next_query = 0.0, 0, 0
    for step in range(step_count):
        for at in range(next_query, query_ends[step]):
            query = queries[at]
            node, below = query_ranks[query], 0.0
            while node > 0:
                below += tree[node]
                node &= node - 1
            leads[query], totals[query] = 2 * below + level[query_ranks[query]] - total, total
        for at in range(next_item, item_ends[step]):
            node, weight = ranks[items[at]] + 1, weights[items[at]]
            level[node - 1] += weight
            total += weight
            while node <= rank_count:
                tree[node] += weight
                node += node & -node
        next_item, next_query = item_ends[step], query_ends[step]
    return leads, totals
