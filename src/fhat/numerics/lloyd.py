"""K-means by Lloyd's steps with Hamerly's bounds, finished on small tables by Hartigan's moves.

scikit-learn's expands each squared distance into norms and a product and trusts the result, which
fails where clusters are tight for their distance apart; it is also slower.
"""

from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.jit import vector_kernel
from fhat.numerics.randomness import Seed, generator
from fhat.numerics.threads import map_blocks, parallel_map, stop_if_cancelled

_MOST_STEPS = 3000
_STEPS_AT_A_TIME = 100
_ROUGH = 1e-4  # Starts are ranked once centres move this little, squared, per unit of variance.
_SMALL_TABLE = 5000
_LITTLE_WORK = 2_000_000
_TILE = 256


class Clustering(NamedTuple):
    centres: Floats
    labels: Ints
    within: Floats  # each cluster's sum of squares
    converged: bool


def best_of_starts(points: Floats, k: int, starts: int, seed: Seed) -> Clustering:
    """`points` are centred, in C order, and have at least `k` distinct rows."""
    n, p = points.shape
    lengths, ones = np.einsum("ij,ij->i", points, points), np.ones(n)
    rough, size = _ROUGH * lengths.sum() / (n * p), max(_SMALL_TABLE, 200 * k)
    refine_each = n <= _SMALL_TABLE and n * k * p <= _LITTLE_WORK
    # A large table's starts come from a sample that favours distant rows, lest it miss a few that
    # deserve a cluster (Bachem, Lucic and Krause, 2018).
    chances = np.cumsum(lengths + (lengths.mean() or 1.0))

    def start(number: int) -> tuple[float, Floats]:
        random = generator(seed, number)
        draws = random.random((k, 2 + int(np.log(k))))
        if n > 4 * size:
            rows = np.searchsorted(
                chances, (np.arange(size) + random.random()) / size * chances[-1]
            )
            some, weights = points[rows], 1 / (lengths[rows] + (lengths.mean() or 1.0))
            centres = _settle(some, weights, _seeds(some, weights, draws), rough).centres
        else:
            centres = _seeds(points, ones, draws)
        found = _finish(points, centres) if refine_each else _settle(points, ones, centres, rough)
        return float(found.within.sum()), found.centres

    best = min(parallel_map(start, range(starts)), key=lambda result: result[0])[1]
    if n <= _SMALL_TABLE and not refine_each:
        best = _finish(points, best).centres
    return from_centres(points, best)


def from_centres(points: Floats, centres: Floats) -> Clustering:
    """Lloyd's steps, until no row moves."""
    return _settle(points, np.ones(len(points)), centres, 0.0)


def nearest_centres(points: Floats, centres: Floats) -> Ints:
    """Of equally near centres, the first."""
    points, centres = (np.require(values, float, ["C", "W"]) for values in (points, centres))
    labels, margins = np.empty(len(points), np.intp), np.empty(len(points))

    def fill(rows: slice) -> None:
        _assign(points, np.arange(rows.start, rows.stop), centres, labels[rows], margins[rows])

    map_blocks(fill, len(points), 16 * _TILE)
    return labels


def _finish(points: Floats, centres: Floats) -> Clustering:
    found = from_centres(points, centres)
    _hartigan(points, found.labels, found.centres)
    return found._replace(within=_within(points, found.labels, found.centres))


def _settle(points: Floats, weights: Floats, centres: Floats, tolerance: float) -> Clustering:
    centres, labels = np.array(centres, float, order="C"), np.zeros(len(points), np.intp)
    for _ in range(_MOST_STEPS // _STEPS_AT_A_TIME):
        stop_if_cancelled()
        if converged := _lloyd(points, weights, centres, labels, tolerance, _STEPS_AT_A_TIME):
            break
    return Clustering(centres, labels, _within(points, labels, centres), converged)


@vector_kernel
def _distance(first: Floats, i: int, second: Floats, j: int) -> float:
    """Squared, between two rows."""
    total = 0.0
    for at in range(first.shape[1]):
        total += (first[i, at] - second[j, at]) ** 2
    return total


@vector_kernel
def _within(points: Floats, labels: Ints, centres: Floats) -> Floats:
    sums = np.zeros(len(centres))
    for row in range(len(points)):
        sums[labels[row]] += _distance(points, row, centres, labels[row])
    return sums


@vector_kernel
def _seeds(points: Floats, weights: Floats, draws: Floats) -> Floats:
    """Greedy k-means++: each centre is the best of a few rows drawn by their squared distance."""
    n, (k, tries) = len(points), draws.shape
    centres, costs = np.empty((k, points.shape[1])), np.empty((tries + 1, n))
    now = costs[tries]  # each row's weighted squared distance to the centres so far
    total = 0.0
    for row in range(n):
        now[row] = weights[row]
        total += weights[row]
    for centre in range(k):
        best, best_row, least = 0, 0, np.inf
        for attempt in range(tries if centre else 1):
            drawn, left = 0, draws[centre, attempt] * total - now[0]
            while left >= 0 and drawn < n - 1:
                drawn += 1
                left -= now[drawn]
            cost = 0.0
            for row in range(n):
                own = weights[row] * _distance(points, row, points, drawn)
                costs[attempt, row] = min(own, now[row]) if centre else own
                cost += costs[attempt, row]
            if cost < least:
                best, best_row, least = attempt, drawn, cost
        total = least
        for row in range(n):
            now[row] = costs[best, row]
        for at in range(points.shape[1]):
            centres[centre, at] = points[best_row, at]
    return centres


@vector_kernel
def _assign(points: Floats, rows: Ints, centres: Floats, labels: Ints, margins: Floats) -> None:
    """For each of `rows`, its nearest centre, and at most how much farther the next one is.

    A matrix product ranks the centres. Where its rounding could matter, distances are measured.
    """
    (k, p), width = centres.shape, min(len(rows), _TILE)
    tile, own, norms = np.zeros((width, p)), np.zeros(width), np.zeros(k)
    products, best, second = np.empty((k, width)), np.empty(width), np.empty(width)
    largest = 0.0
    for centre in range(k):
        for at in range(p):
            norms[centre] += centres[centre, at] ** 2
        largest = max(largest, norms[centre])
    for first in range(0, len(rows), _TILE):
        winners, gaps = labels[first : first + _TILE], margins[first : first + _TILE]
        for place in range(len(winners)):
            row, length = np.uintp(rows[first + place]), 0.0
            for at in range(p):
                tile[place, at] = points[row, at]
                length += points[row, at] ** 2
            own[place], best[place], second[place] = length, np.inf, np.inf
        np.dot(centres, tile.T, products)
        for centre in range(k):
            norm, dots = norms[centre], products[centre]
            for place in range(len(winners)):
                value, lead = norm - 2 * dots[place], best[place]
                second[place] = min(second[place], max(value, lead))
                winners[place] = centre if value < lead else winners[place]
                best[place] = min(value, lead)
        for place in range(len(winners)):
            doubt = 1e-15 * (p + 4) * (own[place] + largest)
            farther = np.sqrt(max(own[place] + second[place] - doubt, 0.0))
            gaps[place] = farther - np.sqrt(max(own[place] + best[place] + doubt, 0.0))
        for place in range(len(winners)):
            if gaps[place] <= 0:
                least = np.inf
                for centre in range(k):
                    distance = _distance(tile, place, centres, centre)
                    if distance < least:
                        winners[place], least = centre, distance


@vector_kernel
def _lloyd(
    points: Floats, weights: Floats, centres: Floats, labels: Ints, tolerance: float, steps: int
) -> bool:
    """Moves `centres` and `labels`. A row is looked at again once centres move by its margin."""
    n, (k, p) = len(points), centres.shape
    rows, found, margins = np.arange(n), np.empty(n, np.intp), np.empty(n)
    safe_until, drift, moves = np.empty(n), np.zeros(k), np.empty(k)
    # Sums are of offsets from the present centre, so that distant tight clusters keep their digits.
    sums, totals, sizes = np.zeros((k, p)), np.zeros(k), np.zeros(k, np.intp)
    due = n
    for step in range(steps):
        if due:
            _assign(points, rows[:due], centres, found[:due], margins[:due])
        for place in range(due):
            row, new = np.uintp(rows[place]), np.uintp(found[place])
            old, weight = np.uintp(labels[row]), weights[row]
            safe_until[row] = drift[new] + margins[place]
            if step == 0 or new != old:
                labels[row], totals[new], sizes[new] = new, totals[new] + weight, sizes[new] + 1
                for at in range(p):
                    sums[new, at] += weight * (points[row, at] - centres[new, at])
                if step:
                    totals[old], sizes[old] = totals[old] - weight, sizes[old] - 1
                    for at in range(p):
                        sums[old, at] -= weight * (points[row, at] - centres[old, at])
        shift, most, next_most, vacant = 0.0, 0.0, 0.0, -1
        for centre in range(k):
            moved = 0.0
            if sizes[centre] == 0:
                vacant, totals[centre] = centre, 0.0
            for at in range(p):
                change = sums[centre, at] / totals[centre] if sizes[centre] else 0.0
                centres[centre, at] += change
                sums[centre, at], moved = 0.0, moved + change * change
            shift, moves[centre] = shift + moved, np.sqrt(moved)
            most, next_most = max(most, moves[centre]), max(next_most, min(most, moves[centre]))
        if vacant >= 0 and _refill(points, labels, centres, vacant):
            for place in range(n):
                rows[place] = place
            due = n
            continue
        if shift <= tolerance:
            return True
        for centre in range(k):
            drift[centre] += moves[centre] + (next_most if moves[centre] == most else most)
        due = 0
        for place in range(n):
            rows[np.uintp(due)] = place
            due += safe_until[place] <= drift[np.uintp(labels[place])]
    return False


@vector_kernel
def _refill(points: Floats, labels: Ints, centres: Floats, vacant: int) -> bool:
    """Put an empty cluster's centre on the row that is worst served, if any is not at a centre."""
    worst, farthest = 0, 0.0
    for row in range(len(points)):
        distance = _distance(points, row, centres, labels[row])
        if distance > farthest:
            worst, farthest = row, distance
    for at in range(points.shape[1]):
        centres[vacant, at] = points[worst, at]
    return farthest > 0


@vector_kernel
def _hartigan(points: Floats, labels: Ints, centres: Floats) -> None:
    """Move single rows while that lowers the sum of squares, counting the centres' own shift."""
    sizes = np.zeros(len(centres))
    for label in labels:
        sizes[label] += 1
    for _ in range(_STEPS_AT_A_TIME):
        moved = False
        for row in range(len(points)):
            new = old = labels[row]
            if sizes[old] == 1:
                continue
            least = _distance(points, row, centres, old) * sizes[old] / (sizes[old] - 1 + 1e-9)
            for centre in range(len(centres)):
                if centre != old:
                    cost = _distance(points, row, centres, centre)
                    cost *= sizes[centre] / (sizes[centre] + 1)
                    if cost < least:
                        new, least = centre, cost
            if new != old:
                labels[row], moved = new, True
                sizes[old], sizes[new] = sizes[old] - 1, sizes[new] + 1
                for at in range(points.shape[1]):
                    centres[old, at] -= (points[row, at] - centres[old, at]) / sizes[old]
                    centres[new, at] += (points[row, at] - centres[new, at]) / sizes[new]
        if not moved:
            return
