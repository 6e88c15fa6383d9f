"""Coordinate descent for a quadratic with lasso and ridge penalties (ISL section 6.2).

Each kernel minimises  d'Hd / 2 - g'd + sum(l1 * |b|) + sum(l2 * b^2) / 2  over b, where d is the
move from the starting coefficients and g is minus the gradient there. They update `coef` and
`gradient` in place. Written here because scikit-learn's descent has no weighted penalties, and
needs thousands of sweeps on correlated columns, where a Newton step on the signs found needs one.
"""

from typing import Any, NamedTuple

import numpy as np

from fhat.numerics.arrays import Array, Floats, Ints
from fhat.numerics.jit import vector_kernel

# Added to the factor's diagonal. Dependent columns then give a long step that ends where one of
# them reaches zero, rather than a failure; later steps remove the bias.
DAMPING = 1e-12
_FIRST: Any = np.intp(0)  # A literal 0 would compile `_subtract` a second time.
_MOST_ROUNDS = 20_000


class Cholesky(NamedTuple):
    """R'R = H + diag(l2) on the non-zero coefficients, kept from one descent to the next."""

    upper: Floats
    order: Ints  # the coefficient behind each row; the last entry counts the rows in use
    l2: Floats  # as each coefficient had it when it entered; -1 for one that is not there

    @classmethod
    def empty(cls, size: int) -> "Cholesky":
        return cls(np.empty((size, size)), np.zeros(size + 1, np.intp), np.full(size, -1.0))


def gram_path(gram: Floats, gradient: Floats, l1: Floats, l2: Floats, tolerance: float) -> Floats:
    """A row of coefficients for each row of `l1` and `l2`, each started from the one before."""
    path = np.zeros(l1.shape)
    _gram_path(gram, np.array(gradient), path, l1, l2, tolerance, *Cholesky.empty(len(gram)))
    return path


@vector_kernel
def _gram_path(
    gram: Floats,
    gradient: Floats,
    path: Floats,
    l1: Floats,
    l2: Floats,
    tolerance: float,
    upper: Floats,
    order: Ints,
    held: Floats,
) -> None:
    for at in range(len(path)):
        for j in range(len(gram)):
            path[at, j] = path[max(at - 1, 0), j]
        descend(gram, gradient, path[at], l1[at], l2[at], tolerance, upper, order, held)


@vector_kernel
def descend(
    gram: Floats,
    gradient: Floats,
    coef: Floats,
    l1: Floats,
    l2: Floats,
    tolerance: float,
    upper: Floats,
    order: Ints,
    held: Floats,
) -> None:
    """With H given whole, until no optimality condition is out by more than `tolerance`.

    A sweep takes O(k m) for k non-zero coefficients of m. A Newton step is taken once the sweeps
    have cost as much as bringing the factor up to date would, which for the lasso is at once.
    """
    m = len(coef)
    spent = 0.0
    for _ in range(_MOST_ROUNDS):
        worst, size, active, stale = 0.0, 0.0, 0.0, 0.0
        for j in range(m):
            slope = gradient[j] - l2[j] * coef[j]
            if coef[j] == 0:
                worst = max(worst, abs(slope) - l1[j])
            else:
                worst = max(worst, abs(slope - (l1[j] if coef[j] > 0 else -l1[j])))
                size += abs(coef[j]) * gram[j, j]
                active += 1
                stale += held[j] != l2[j]
        if not worst > tolerance + 1e-15 * size:
            return
        spent += active * m
        if active > 0 and stale * active * active <= 6 * spent + 2e4:
            _refresh(gram, coef, l2, upper, order, held)
            _newton_step(gram, gradient, coef, l1, l2, upper, order, held)
            spent = 0.0
        for j in range(m):
            move = _best(coef[j], gradient[j], gram[j, j], l1[j], l2[j]) - coef[j]
            if abs(move) * (gram[j, j] + l2[j]) > 0.1 * tolerance or (move and move == -coef[j]):
                coef[j] += move
                _subtract(gradient, move, gram, j, _FIRST, m)


@vector_kernel
def _best(now: float, gradient: float, curvature: float, l1: float, l2: float) -> float:
    """Soft thresholding: the best value of one coefficient, with the others held."""
    pull = gradient + curvature * now
    if abs(pull) <= l1 * (1 + 1e-12) or curvature + l2 <= 0:
        return 0.0
    return (pull - l1 if pull > 0 else pull + l1) / (curvature + l2)


@vector_kernel
def _subtract(target: Floats, times: float, matrix: Floats, row: int, start: int, end: int) -> None:
    for j in range(np.uintp(start), np.uintp(end)):  # Unsigned, so that the loop is vectorised.
        target[j] -= times * matrix[row, j]


@vector_kernel
def _refresh(
    gram: Floats, coef: Floats, l2: Floats, upper: Floats, order: Ints, held: Floats
) -> None:
    """Make the factor cover just the non-zero coefficients, in O(k^2) for each that differs."""
    for row in range(order[-1] - 1, -1, -1):
        if coef[order[row]] == 0 or held[order[row]] != l2[order[row]]:
            _remove(upper, order, held, row)
    column = np.empty(len(coef))
    for j in range(len(coef)):
        if coef[j] != 0 and held[j] < 0:
            k = order[-1]
            for row in range(k):
                column[row] = gram[j, order[row]]
            pivot = gram[j, j] + l2[j]
            for row in range(k):
                upper[row, k] = value = column[row] / upper[row, row]
                _subtract(column, value, upper, row, row + 1, k)
                pivot -= value * value
            upper[k, k] = np.sqrt(max(pivot, 0.0) + DAMPING * gram[j, j] + 1e-300)
            order[k], order[-1], held[j] = j, k + 1, l2[j]


@vector_kernel
def _remove(upper: Floats, order: Ints, held: Floats, place: int) -> None:
    """Take one column out of the factor, and rotate what is left back to a triangle."""
    k = order[-1] - 1
    order[-1], held[order[place]] = k, -1.0
    for row in range(k + 1):
        for j in range(np.uintp(max(place, row - 1)), np.uintp(k)):
            upper[row, j] = upper[row, j + np.uintp(1)]
    for row in range(place, k):
        order[row] = order[row + 1]
        length = np.sqrt(upper[row, row] ** 2 + upper[row + 1, row] ** 2)
        cos, sin = upper[row, row] / length, upper[row + 1, row] / length
        for j in range(np.uintp(row), np.uintp(k)):
            above, below = upper[row, j], upper[row + 1, j]
            upper[row, j] = cos * above + sin * below
            upper[row + 1, j] = cos * below - sin * above


@vector_kernel
def _newton_step(
    gram: Floats,
    gradient: Floats,
    coef: Floats,
    l1: Floats,
    l2: Floats,
    upper: Floats,
    order: Ints,
    held: Floats,
) -> None:
    """To the minimum with these signs. A coefficient that reaches zero on the way stays there."""
    m = len(coef)
    step, slope, before = np.empty(m), np.empty(m), np.empty(m)
    for j in range(m):
        slope[j] = gradient[j] - l2[j] * coef[j] - (l1[j] if coef[j] > 0 else -l1[j])
        before[j] = coef[j]
    while True:
        k = order[-1]
        for row in range(k):
            step[row] = slope[order[row]]
        for row in range(k):
            step[row] /= upper[row, row]
            _subtract(step, step[row], upper, row, row + 1, k)
        reach, first = 1.0, k
        for row in range(k - 1, -1, -1):
            known = 0.0
            for later in range(np.uintp(row + 1), np.uintp(k)):
                known += upper[row, later] * step[later]
            step[row] = (step[row] - known) / upper[row, row]
            j = order[row]
            if l1[j] > 0 and coef[j] * (coef[j] + reach * step[row]) <= 0 and step[row] != 0:
                reach, first = abs(coef[j] / step[row]), row
        for row in range(k):
            coef[order[row]] += reach * step[row]
            slope[order[row]] *= 1 - reach
        if first == k:
            break
        coef[order[first]] = 0.0
        _remove(upper, order, held, first)
    for j in range(m):
        if coef[j] != before[j]:
            _subtract(gradient, coef[j] - before[j], gram, j, _FIRST, m)


@vector_kernel
def sweep_columns(
    values: Floats,
    rows: Array,
    starts: Array,
    outputs: Ints,
    visit: Ints,
    gradient: Floats,
    diagonal: Floats,
    coef: Floats,
    l1: Floats,
    l2: Floats,
    weights: Floats,
    shares: Floats,
    pushed: Floats,
    leans: Floats,
    lean: float,
) -> float:
    """One sweep over the coefficients in `visit`, for an H too large to form, in O(non-zeros).

    Coefficient j multiplies a sparse column in the linear predictor `outputs[j]`. `gradient` stays
    as it was at the start; `pushed[k]` is `weights[k]` times the move in predictor k since then.
    Classes are coupled through `shares`, their probabilities, and `pushed[-1]`, the sum over
    classes; `shares` is empty for one predictor. H also has the term -leans leans', and `lean` is
    `leans` times the move so far. Returns the largest violation that was met.
    """
    worst = 0.0
    for j in visit:
        k, first, last = outputs[j], np.uintp(starts[j]), np.uintp(starts[j + 1])
        own, total, weight = pushed[k], pushed[-1], weights[k]
        slope = gradient[j] + leans[j] * lean
        for at in range(first, last):
            slope -= values[at] * own[rows[at]]
        if len(shares):
            for at in range(first, last):
                slope += values[at] * shares[k, rows[at]] * total[rows[at]]
        move = _best(coef[j], slope, diagonal[j], l1[j], l2[j]) - coef[j]
        if move != 0:
            coef[j] += move
            lean += move * leans[j]
            worst = max(worst, abs(move) * (diagonal[j] + l2[j]))
            for at in range(first, last):
                own[rows[at]] += move * values[at] * weight[rows[at]]
            if len(shares):
                for at in range(first, last):
                    total[rows[at]] += move * values[at] * weight[rows[at]]
    return worst
