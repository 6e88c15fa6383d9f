"""Harrell's concordance in O(n log n), with its infinitesimal-jackknife standard error."""

from functools import partial
from typing import Any

import numpy as np

from fhat.numerics.arrays import Array, Floats, Ints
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
    end, sweep = len(sets), partial(_sweep, step_count=len(sets) + 1, rank_count=len(distinct))
    sweeps: list[tuple[Any, ...]] = [
        (end - edges, ranks[owners], signs * weights[owners], end - slots, ranks[rows]),
        (slots, ranks[rows], weights[rows], edges, ranks[owners]),
    ]
    run = parallel_map if len(ranks) > _FEW_ROWS else map
    (lead, rivals), (later_lead, outlasted) = run(lambda each: sweep(*each), sweeps)
    pairs = weights[rows] @ rivals
    if not pairs > 0:
        return np.nan, np.nan
    somers = weights[rows] @ lead / pairs
    influence: Array = np.bincount(owners, signs * (-later_lead - somers * outlasted))
    influence[rows] += lead - somers * rivals
    return float(somers + 1) / 2, float(np.linalg.norm(weights * influence) / (2 * pairs))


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
    # Gathering first is twice as fast as meeting each cache miss in the middle of the walk.
    ordered = ranks[items], weights[items], item_ends, query_ranks[queries], query_ends
    leads = np.empty(len(queries))
    leads[queries], totals = _walk(*ordered, rank_count)
    return leads, totals[query_steps]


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
    return order, ends[:count]


@kernel
def _walk(
    ranks: Ints, weights: Floats, ends: Ints, query_ranks: Ints, query_ends: Ints, rank_count: int
) -> tuple[Floats, Floats]:
    """Each query's lead and each step's total, by a Fenwick tree of the weight at each rank."""
    tree, level = np.zeros(rank_count + 1), np.zeros(rank_count)
    leads, totals = np.empty(len(query_ranks)), np.empty(len(ends))
    total, next_item, next_query, one = 0.0, 0, 0, np.uintp(1)
    for step in range(len(ends)):
        totals[step] = total
        for at in range(next_query, query_ends[step]):
            node, below = np.uintp(query_ranks[at]), 0.0
            tied = level[node]
            while node:
                below += tree[node]
                node &= node - one
            leads[at] = 2 * below + tied - total
        for at in range(next_item, ends[step]):
            node, weight = np.uintp(ranks[at]), weights[at]
            level[node] += weight
            total += weight
            node += one
            while node <= np.uintp(rank_count):
                tree[node] += weight
                node += node & (~node + one)
        next_item, next_query = ends[step], query_ends[step]
    return leads, totals
