"""Who is at risk at each event time: the bookkeeping behind every survival method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fhat.numerics.arrays import Array, Floats, Ints, Mask

# Times that agree this closely are one time that was computed in two ways, as 0.1 + 0.2 and 0.3.
SAME_TIME = 1e-11


@dataclass(frozen=True, eq=False)
class RiskSets:
    """A *slot* is a time at which a stratum has an event. Slots run by stratum, then by time.

    Row `i` is at risk in the slots from `enter[i]` up to, but not including, `leave[i]`. If it has
    an event, that is in the last of them. Rows keep the order in which they were given.
    """

    enter: Ints
    leave: Ints
    event: Mask
    weights: Floats
    times: Floats  # of the slots
    bounds: Ints  # stratum `s` has the slots from `bounds[s]` up to `bounds[s + 1]`
    delayed: bool  # whether rows have a start time

    @classmethod
    def of(
        cls, y: Floats, weights: Floats | None = None, strata: Array | None = None
    ) -> "RiskSets":
        """From the columns (time, event) or (start, stop, event), in O(n log n)."""
        n, event, delayed = len(y), y[:, -1] > 0, y.shape[1] == 3
        moments = np.concatenate([y[:, 1], y[:, 0]]) if delayed else np.array(y[:, 0])
        ranks, values = dense_ranks(moments, relative=SAME_TIME)
        if delayed:  # However short an interval is, its row is at risk of its own event.
            np.minimum(ranks[n:], ranks[:n] - 1, out=ranks[n:], where=event)
            ranks, values = ranks + 1, np.append(-np.inf, values)
        groups = np.zeros(len(values), np.intp)
        if strata is not None:
            codes = np.tile(strata.astype(np.intp), 1 + delayed)
            ranks, keys = dense_ranks(codes * len(values) + ranks)
            groups, values = keys // len(values), values[keys % len(values)]
        has_event = np.zeros(len(values), bool)
        has_event[ranks[:n][event]] = True
        passed = np.cumsum(has_event)[ranks]
        sizes = np.bincount(groups[has_event], minlength=groups.max(initial=0) + 1)
        bounds = np.append(0, np.cumsum(sizes))
        first = np.zeros(n, np.intp) if strata is None else bounds[strata]
        shares = np.ones(n) if weights is None else np.array(weights, float)
        enter = passed[n:] if delayed else first
        return cls(enter, passed[:n], event, shares, values[has_event], bounds, delayed)

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def event_rows(self) -> Ints:
        return np.flatnonzero(self.event)

    @cached_property
    def event_slots(self) -> Ints:
        return self.leave[self.event_rows] - 1

    @cached_property
    def event_counts(self) -> Ints:
        return np.bincount(self.event_slots, minlength=len(self))

    @cached_property
    def event_weights(self) -> Floats:
        totals = np.bincount(self.event_slots, self.weights[self.event_rows], len(self))
        return totals.astype(float, copy=False)  # with no events, bincount gives integers

    @cached_property
    def at_risk(self) -> Floats:
        """The weight at risk in each slot."""
        return weight_at_risk(self.enter, self.leave, self.weights, len(self))

    def spans(self) -> list[slice]:
        """Each stratum's slots."""
        return list(map(slice, self.bounds[:-1].tolist(), self.bounds[1:].tolist()))


def weight_at_risk(enter: Ints, leave: Ints, weights: Floats, slots: int) -> Floats:
    """Summed from the last slot back, so that small risk sets lose no digits."""
    change = np.bincount(leave, weights, slots + 1) - np.bincount(enter, weights, slots + 1)
    return np.cumsum(change[:0:-1], dtype=float)[::-1]


def dense_ranks(values: Array, relative: float = 0.0, absolute: float = 0.0) -> tuple[Ints, Array]:
    """Each value's place among the distinct ones, and those. Neighbours within tolerance tie."""
    order = np.argsort(values)
    ordered = values[order]
    is_new = np.ones(len(values), bool)
    is_new[1:] = np.diff(ordered) > relative * np.abs(ordered[1:]) + absolute
    ranks = np.empty(len(values), np.intp)
    ranks[order] = np.cumsum(is_new) - 1
    return ranks, ordered[is_new]
