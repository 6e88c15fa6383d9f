"""Kernels for local polynomial regression with tricube weights (ISL section 7.6).

Python's libraries offer only the local line in one predictor, without standard errors.
"""

import numpy as np

from fhat.numerics.arrays import Floats
from fhat.numerics.jit import inline_kernel, kernel, vector_kernel

_DEPENDENT = 1e-20  # of its squared length: a column with less left adds nothing to a local fit
_TIED = 1e-12  # squared distances this close, relatively, differ only by rounding
_POWERS = 14  # the tricube has degree 9, and a quadratic's cross-products 4
_DRIFT = 0.25  # of the radius: how far a query may be from the origin of the running sums
_TRUSTED_PIVOT = 1e-6  # of the weight summed; below it, running sums have under 8 digits


@kernel
def _reach(squares: Floats, count: Floats, wanted: float, work: Floats) -> float:
    """The least squared distance that takes in `wanted` rows, by quickselect."""
    size = len(squares)
    for i in range(size):
        work[0, i], work[1, i] = squares[i], count[i]
    while True:
        a, b, c = work[0, 0], work[0, size // 2], work[0, size - 1]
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


@inline_kernel
def _include(sums: Floats, t: float, weight: float, y: float, plain: float, signed: float) -> None:
    """Four sums per power of t: of the weight and of weight * y, each plain and signed by side."""
    a, b, c, d = plain * weight, signed * weight, plain * weight * y, signed * weight * y
    power = 1.0
    for k in range(_POWERS):
        sums[4 * k] += a * power
        sums[4 * k + 1] += b * power
        sums[4 * k + 2] += c * power
        sums[4 * k + 3] += d * power
        power *= t


@inline_kernel
def _tricubed(sums: Floats, at: int, cube: float) -> float:
    """(1 - |u|^3)^3 is 1 - 3|u|^3 + 3u^6 - |u|^9, so its moments are sums of plain ones."""
    return sums[at] - cube * (3 * sums[at + 13] - cube * (3 * sums[at + 24] - cube * sums[at + 37]))


@vector_kernel
def sliding_fits(
    x: Floats,
    y: Floats,
    weight: Floats,
    queries: Floats,
    neighbours: int,
    stretch: float,
    degree: int,
) -> Floats:
    """(2, queries): the exact fit and unit leverage in one predictor, in O(rows + queries).

    `x` and `queries` are sorted. The window's power sums are updated as it slides, and summed
    afresh before their origin is far enough away to cost digits. NaN marks a neighbourhood too
    lopsided for them, which `smoother_rows` must do.
    """
    found = np.empty((2, len(queries)))
    sums, moved = np.empty(4 * _POWERS), np.empty(4 * _POWERS)
    low = middle = first = 0
    origin, unit, mass = np.inf, 0.0, 0.0
    for k in range(len(queries)):
        at = queries[k]
        if k > 0 and at == queries[k - 1]:
            found[0, k], found[1, k] = found[0, k - 1], found[1, k - 1]
            continue
        while first + neighbours < len(x) and x[first + neighbours] - at < at - x[first]:
            first += 1
        high = first + neighbours
        radius = max(at - x[first], x[high - 1] - at) * stretch
        found[0, k] = found[1, k] = np.nan
        if not radius > 0:
            continue
        entered = low + neighbours
        if abs(at - origin) > _DRIFT * radius:
            origin, unit, mass = at + 0.75 * _DRIFT * radius, 1 / radius, 0.0
            low = middle = entered = first
            for j in range(4 * _POWERS):
                sums[j] = 0.0
        for i in range(entered, high):
            passed = middle == i and x[i] < at
            _include(sums, (x[i] - origin) * unit, weight[i], y[i], 1.0, 1.0 - 2.0 * passed)
            middle, mass = middle + passed, mass + weight[i]
        while middle < high and x[middle] < at:
            _include(sums, (x[middle] - origin) * unit, weight[middle], y[middle], 0.0, -2.0)
            middle += 1
        for i in range(low, first):
            _include(sums, (x[i] - origin) * unit, weight[i], y[i], -1.0, 1.0)
        low = first

        shift = (at - origin) * unit
        for j in range(4 * _POWERS):
            moved[j] = sums[j]
        for step in range(1, _POWERS):  # Pascal's triangle moves the origin to the query.
            for power in range(_POWERS - 1, step - 1, -1):
                for lane in range(4):
                    moved[4 * power + lane] -= shift * moved[4 * power + lane - 4]
        cube = (1 / (radius * unit)) ** 3
        m0, m1, m2 = _tricubed(moved, 0, cube), _tricubed(moved, 4, cube), _tricubed(moved, 8, cube)
        y0, y1 = _tricubed(moved, 2, cube), _tricubed(moved, 6, cube)
        fit, leverage, pivot = y0 / m0, 1 / m0, m0
        centre = m1 / m0
        spread, tilt = m2 - centre * m1, y1 - centre * y0
        if degree > 0:
            fit, leverage = fit - centre * tilt / spread, leverage + centre**2 / spread
            pivot = min(pivot, spread)
        if degree > 1:
            mean, slope = m2 / m0, (_tricubed(moved, 12, cube) - centre * m2) / spread
            left = _tricubed(moved, 16, cube) - mean * m2 - slope**2 * spread
            value = slope * centre - mean
            fit += value * (_tricubed(moved, 10, cube) - mean * y0 - slope * tilt) / left
            leverage, pivot = leverage + value**2 / left, min(pivot, left)
        if pivot > _TRUSTED_PIVOT * mass:
            found[0, k], found[1, k] = fit, leverage
    return found
