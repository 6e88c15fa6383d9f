"""Kernels for local polynomial regression with tricube weights (ISL section 7.6).

Python's libraries offer only the local line in one predictor, without standard errors.
"""

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.jit import kernel, vector_kernel

_DEPENDENT = 1e-20  # of its squared length: a column with less left adds nothing to a local fit
_TIED = 1e-12  # squared distances this close, relatively, differ only by rounding
_POWERS = 14  # the tricube has degree 9, and a quadratic's cross-products 4
_DRIFT = 0.25  # of the radius: how far a query may be from the origin of the running sums
_BATCH = 128  # rows or queries handled together, so that loops run on vectors in the cache
_TRUSTED_PIVOT = 1e-6  # of the weight summed; below it, running sums have under 8 digits


@kernel
def _reach(squares: Floats, count: Floats, wanted: float, work: Floats) -> float:
    """The least squared distance that takes in `wanted` rows, by quickselect."""
    size, draw = len(squares), 1
    for i in range(size):
        work[0, i], work[1, i] = squares[i], count[i]
    while True:
        # Sorted points give distances in a V, on which pivots from fixed places take O(m^2).
        draw = draw * 48271 % 2147483647
        a, b, c = work[0, draw % size], work[0, draw * 7 // 3 % size], work[0, draw // 5 % size]
        pivot, below, level = max(min(a, b), min(max(a, b), c)), 0, 0
        for i in range(size):
            below += int(work[1, i]) * (work[0, i] < pivot)
            level += int(work[1, i]) * (work[0, i] == pivot)
        if below < wanted <= below + level or level == 0:
            return pivot
        side, kept = (1.0 if wanted <= below else -1.0), 0
        wanted -= (below + level) * (side < 0)
        for i in range(size):
            value = work[0, i]
            work[0, kept], work[1, kept] = value, work[1, i]
            kept += side * value < side * pivot
        size = kept


@vector_kernel
def _inner(weight: Floats, a: Floats, b: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += weight[i] * a[i] * b[i]
    return total


@vector_kernel
def _add_multiple(target: Floats, factor: float, source: Floats, size: int) -> None:
    for i in range(size):
        target[i] += factor * source[i]


@kernel
def smoother_rows(
    points: Floats,
    weight: Floats,
    count: Floats,
    queries: Floats,
    neighbours: int,
    stretch: float,
    degree: int,
) -> tuple[Floats, Floats]:
    """Each point's share in the fit at each query, and the leverage of unit weight at the query.

    `points` is (d, m), and each stands for `count` rows; `queries` is (k, d). O(k m terms^2).
    Terms that a neighbourhood cannot determine are dropped, the highest first.
    """
    d, m = points.shape
    terms = 1 + (degree > 0) * d + (degree > 1) * d * (d + 1) // 2
    shares, leverage = np.zeros((len(queries), m)), np.empty(len(queries))
    squares, work, near = np.empty(m), np.empty((2, m + 1)), np.empty(m + 1, np.intp)
    basis, norms = np.empty((terms, m + 1)), np.empty(terms)
    local, share = work[0], work[1]
    for k in range(len(queries)):
        for i in range(m):
            squares[i] = 0.0
        for j in range(d):
            for i in range(m):
                squares[i] += (points[j, i] - queries[k, j]) ** 2
        reach, size = _reach(squares, count, float(neighbours), work) * stretch**2, 0
        for i in range(m):
            near[size] = i
            size += squares[i] < reach * (1 - _TIED)
        if size > 0:
            for i in range(size):
                ratio = squares[near[i]] / reach
                local[i] = weight[near[i]] * (1 - ratio * np.sqrt(ratio)) ** 3
        else:  # All the neighbours are equally far, so they count equally.
            for i in range(m):
                near[size], local[size] = i, weight[i]
                size += squares[i] <= reach * (1 + _TIED)

        # The query rides along as entry `size`, with no weight, while the terms are orthogonalised.
        for i in range(size + 1):
            basis[0, i], share[i] = 1.0, 0.0
        column, unit = d + 1, 1 / np.sqrt(reach) if reach > 0 else 0.0
        for j in range(d * (degree > 0)):
            for i in range(size):
                basis[j + 1, i] = (points[j, near[i]] - queries[k, j]) * unit
            basis[j + 1, size] = 0.0
            for other in range((j + 1) * (degree > 1)):
                for i in range(size + 1):
                    basis[column, i] = basis[j + 1, i] * basis[other + 1, i]
                column += 1
        for j in range(terms):
            before = _inner(local, basis[j], basis[j], size)
            for other in range(j):
                overlap = _inner(local, basis[j], basis[other], size) / norms[other]
                _add_multiple(basis[j], -overlap, basis[other], size + 1)
            left = _inner(local, basis[j], basis[j], size)
            norms[j] = left if left > _DEPENDENT * before else np.inf
            _add_multiple(share, basis[j, size] / norms[j], basis[j], size + 1)
        for i in range(size):
            shares[k, near[i]] = local[i] * share[i]
        leverage[k] = share[size]
    return shares, leverage


@vector_kernel
def _add_powers(
    rows: Floats, start: int, stop: int, origin: float, unit: float, total: Floats, work: Floats
) -> None:
    """Add the rows' weight * t^k and weight * y * t^k to `total`, with t = (x - origin) * unit."""
    t, term = work[0], work[1]
    for first in range(start, stop, _BATCH):
        last = min(first + _BATCH, stop)
        x, y, weight = rows[0, first:last], rows[1, first:last], rows[2, first:last]
        for i in range(len(x)):
            t[i], term[i] = (x[i] - origin) * unit, weight[i]
        for k in range(_POWERS):
            plain = with_y = 0.0
            for i in range(len(x)):
                plain, with_y = plain + term[i], with_y + term[i] * y[i]
                term[i] *= t[i]
            total[2 * k] += plain
            total[2 * k + 1] += with_y


@vector_kernel
def _running_sums(
    rows: Floats, stops: Ints, origin: float, unit: float, total: Floats, sums: Floats, work: Floats
) -> None:
    """Carry `total` on from row `stops[0]`, and copy it to `sums` at each later stop."""
    for query in range(len(stops) - 1):
        start, stop = stops[query], stops[query + 1]
        if stop - start > 12:
            _add_powers(rows, start, stop, origin, unit, total, work)
            start = stop
        for i in range(start, stop):
            t, y, term = (rows[0, i] - origin) * unit, rows[1, i], rows[2, i]
            for k in range(_POWERS):
                total[2 * k] += term
                total[2 * k + 1] += term * y
                term *= t
        for k in range(2 * _POWERS):
            sums[k, query] = total[k]


@vector_kernel
def _tricube_moments(sums: Floats, shift: Floats, cube: Floats, size: int) -> None:
    """From running sums at each window's start, query and end, to its moments in `sums[2]`.

    (1 - |u|^3)^3 is 1 - 3|u|^3 + 3u^6 - |u|^9, so they are sums of plain and of signed moments.
    """
    series = sums.shape[1]  # Given a constant, the compiler would unroll for half a minute.
    for k in range(series):
        for i in range(size):
            left, right = sums[1, k, i] - sums[0, k, i], sums[2, k, i] - sums[1, k, i]
            sums[0, k, i], sums[1, k, i] = right + left, right - left
    for side in range(len(sums) - 1):  # Pascal's triangle moves the origin to each query.
        for lowest in range(2, series, 2):
            for k in range(series - 1, lowest - 1, -1):
                for i in range(size):
                    sums[side, k, i] -= shift[i] * sums[side, k - 2, i]
    for k in range(series - 19):
        for i in range(size):
            rest = 3 * sums[0, k + 12, i] - cube[i] * sums[1, k + 18, i]
            sums[2, k, i] = sums[0, k, i] - cube[i] * (3 * sums[1, k + 6, i] - cube[i] * rest)


@kernel
def _solve(moments: Floats, degree: int, least_pivot: float, fit: Floats, leverage: Floats) -> None:
    """Rows of `moments` alternate: the sums of weight * u^k, and of weight * y * u^k."""
    for i in range(len(fit)):
        m0, m1, m2, y0 = moments[0, i], moments[2, i], moments[4, i], moments[1, i]
        fit[i], leverage[i], pivot, centre = y0 / m0, 1 / m0, m0, m1 / m0
        spread, tilt = m2 - centre * m1, moments[3, i] - centre * y0
        if degree > 0:
            fit[i] -= centre * tilt / spread
            leverage[i] += centre**2 / spread
            pivot = min(pivot, spread)
        if degree > 1:
            mean, slope = m2 / m0, (moments[6, i] - centre * m2) / spread
            left, value = moments[8, i] - mean * m2 - slope**2 * spread, slope * centre - mean
            fit[i] += value * (moments[5, i] - mean * y0 - slope * tilt) / left
            leverage[i] += value**2 / left
            pivot = min(pivot, left)
        if not pivot > least_pivot:
            fit[i] = np.nan


@kernel
def sliding_fits(
    rows: Floats, queries: Floats, neighbours: int, stretch: float, degree: int
) -> Floats:
    """(2, queries): the exact fit and unit leverage in one predictor, in O(rows + queries).

    `rows` is (3, n): x, y and weight. x and `queries` are sorted. Power sums are carried along as
    the window slides, and begun afresh before their origin is far enough away to cost digits.
    A fit of NaN marks a neighbourhood too lopsided for them, which `smoother_rows` must do.
    """
    x, found = rows[0], np.empty((2, len(queries)))
    totals, sums = np.empty((3, 2 * _POWERS)), np.empty((3, 2 * _POWERS, _BATCH))
    stops, work = np.empty((3, _BATCH + 1), np.intp), np.empty((4, _BATCH))
    shift, cube = work[2], work[3]
    first = middle = done = 0
    origin, unit = np.inf, 0.0
    while done < len(queries):
        size = 0
        while size < _BATCH and done + size < len(queries):
            at = queries[done + size]
            while first + neighbours < len(x) and x[first + neighbours] - at < at - x[first]:
                first += 1
            last = first + neighbours
            while middle < last and x[middle] < at:
                middle += 1
            radius = max(at - x[first], x[last - 1] - at) * stretch
            if not abs(at - origin) <= _DRIFT * radius:
                if size > 0:
                    break
                origin, unit = at + 0.75 * _DRIFT * radius, 1 / radius
                for edge in range(len(stops)):
                    stops[edge, 0] = first
                    for k in range(2 * _POWERS):
                        totals[edge, k] = 0.0
            shift[size], cube[size] = (at - origin) * unit, 1 / (radius * unit) ** 3
            size += 1
            stops[0, size], stops[1, size], stops[2, size] = first, middle, last
        for edge in range(len(stops)):
            _running_sums(
                rows, stops[edge, : size + 1], origin, unit, totals[edge], sums[edge], work
            )
            stops[edge, 0] = stops[edge, size]
        _tricube_moments(sums, shift, cube, size)
        fit, leverage = found[0, done : done + size], found[1, done : done + size]
        _solve(sums[2], degree, _TRUSTED_PIVOT * totals[2, 0], fit, leverage)
        done += size
    return found
