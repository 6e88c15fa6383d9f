"""The linear support vector problem on tall data, by Mehrotra's interior-point method.

libsvm's time grows with the square of the rows and with the cost, and it can stall on unscaled
columns; liblinear penalises the intercept. Here each of some 20 steps is one p x p system.
"""

import numpy as np

from fhat.numerics.arrays import Floats
from fhat.numerics.threads import stop_if_cancelled

_MOST_STEPS = 150
_GAP = 1e-11  # relative, between the primal and dual objectives
_NEAR_ENOUGH = 1e-6  # the gap that still counts as solved, if rounding ends the search early


def solve_linear(
    x: Floats, sign: Floats, target: Floats, cost: Floats
) -> tuple[Floats, Floats, float, bool]:
    """Minimise |w|^2 / 2 + sum(cost * max(0, target - sign * (x @ w + b))).

    Returns each row's multiplier (exactly 0 or its cost, off the margin), w, b, and success.
    """
    from scipy.linalg import lapack

    n, p = x.shape
    rows = np.column_stack([x * sign[:, None], sign])
    penalised = np.append(np.ones(p), 0.0)
    # Row 0 is the multipliers, row 1 their room below the cost; `excess` pairs off with them: how
    # far each row is beyond its margin, and how far short of it.
    dual, excess = np.array([cost / 2, cost / 2]), np.full((2, n), 1 + np.abs(target).mean())
    plane = np.zeros(p + 1)
    best = np.inf, dual, excess, plane
    for _ in range(_MOST_STEPS):
        stop_if_cancelled()
        products = dual * excess
        imbalance = penalised * plane - dual[0] @ rows
        mismatch = rows @ plane - target - excess[0] + excess[1]
        objective = plane[:p] @ plane[:p] / 2 + cost @ excess[1]
        gap = products.sum() + abs(imbalance) @ abs(plane) + dual[0] @ abs(mismatch)
        gap /= objective + 1e-12 * min(cost.min(), 1.0)
        if gap < best[0]:
            best = gap, dual, excess, plane
        if gap < _GAP or (best[0] < _NEAR_ENOUGH and gap > 10 * best[0]):
            break
        ratio = excess / dual
        weight = 1 / (ratio[0] + ratio[1])
        scaled = rows * np.sqrt(weight)[:, None]
        matrix = scaled.T @ scaled
        matrix.flat[:: p + 2] += penalised + 1e-15 * matrix.diagonal()
        lower, failed = lapack.dpotrf(matrix)
        if failed:
            break
        wanted = -excess
        for corrected in (False, True):
            pull = weight * (wanted[0] - wanted[1] - mismatch)
            move = lapack.dpotrs(lower, pull @ rows - imbalance)[0]
            change = pull - weight * (rows @ move)
            dual_move = np.array([change, -change])
            excess_move = wanted - ratio * dual_move
            step = 1 / max(1.0, -(dual_move / dual).min(), -(excess_move / excess).min())
            if not corrected:
                after = np.vdot(dual + step * dual_move, excess + step * excess_move)
                centre = (after / products.sum()) ** 3 * products.mean()
                wanted = (centre - dual_move * excess_move) / dual - excess
        step *= 0.995
        dual, excess, plane = (
            dual + step * dual_move,
            excess + step * excess_move,
            plane + step * move,
        )
    gap, dual, excess, plane = best
    # Of each pair, one is on its way to 0.
    scale = dual[0].max() / (1 + np.abs(target).mean())
    vanishing = dual < excess * scale
    multipliers = np.where(vanishing[0], 0.0, np.where(vanishing[1], cost, dual[0]))
    return multipliers, plane[:p], float(plane[p]), bool(gap < _NEAR_ENOUGH)
