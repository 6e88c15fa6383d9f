"""From uniform numbers to weighted draws, with the outcomes that R's `sample(prob=)` has.

NumPy's `choice` is as valid, but maps the same uniform numbers to other outcomes.
"""

import numpy as np

from fhat.numerics.arrays import Floats, Ints


def weighted_draws(shares: Floats, uniform: Floats, replace: bool) -> Ints:
    """A position for each uniform number. `shares` add up to 1."""
    n = len(shares)
    order = _falling_order(shares.tolist())
    left = shares[order]
    if replace:
        return order[np.minimum(np.searchsorted(left.cumsum(), uniform), n - 1)]
    drawn, total = np.empty(len(uniform), np.intp), 1.0
    for at, chance in enumerate(uniform):
        pick = min(np.searchsorted(left.cumsum(), total * chance), len(left) - 1)
        drawn[at], total = order[pick], total - left[pick]
        order, left = np.delete(order, pick), np.delete(left, pick)
    return drawn


def _falling_order(values: list[float]) -> Ints:
    """By heapsort, since R's order among equal values is the one that a heap leaves."""
    heap = list(range(len(values)))

    def sink(place: int, size: int) -> None:
        while (child := 2 * place + 1) < size:
            child += child + 1 < size and values[heap[child + 1]] < values[heap[child]]
            if values[heap[place]] <= values[heap[child]]:
                return
            heap[place], heap[child], place = heap[child], heap[place], child

    for place in reversed(range(len(heap) // 2)):
        sink(place, len(heap))
    for size in reversed(range(1, len(heap))):
        heap[0], heap[size] = heap[size], heap[0]
        sink(0, size)
    return np.array(heap)


def alias_table(shares: Floats) -> tuple[Floats, Ints]:
    """Walker's table: each of n equal cells keeps a share, and gives the rest to its alias."""
    limit, alias = shares * len(shares), np.arange(len(shares))
    short, full = np.flatnonzero(limit < 1).tolist(), np.flatnonzero(limit >= 1).tolist()
    for cell in short:  # A donor that falls short joins the end of this list.
        if not full:
            break
        alias[cell] = donor = full[-1]
        limit[donor] += limit[cell] - 1
        if limit[donor] < 1:
            short.append(full.pop())
    return limit, alias
