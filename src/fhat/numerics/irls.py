"""Iteratively reweighted least squares, for every generalised linear model."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fhat.numerics.arrays import Floats, Mask
from fhat.numerics.factorisation import Regression, regress, rough_centre
from fhat.numerics.families import Family
from fhat.numerics.least_squares import LinearPredictor
from fhat.numerics.threads import map_blocks, stop_if_cancelled

_MOST_STEPS = 100
_MOST_QUASI_STEPS = 8
_SETTLED = 1e-14  # mean squared change of the linear predictor at convergence
_SETTLED_ON_MANY_ROWS = 1e-11  # Its effect on the standard errors then averages out.
_STALLED = 1e-10  # a fall in deviance too small to matter
_PILOT_ROWS_PER_COLUMN = 600
_GRADIENT_BLOCK = 1 << 18  # values; large, so that little time is spent holding the GIL


@dataclass(frozen=True, eq=False)
class Irls:
    line: LinearPredictor
    deviance: float
    steps: int
    converged: bool
    # When the likelihood has no maximum: the direction in which the coefficients run off.
    drift: LinearPredictor | None


def irls(
    x: Floats,
    y: Floats,
    family: Family,
    weights: Floats | None = None,
    offset: Floats | None = None,
    intercept: bool = True,
) -> Irls:
    """Maximise the likelihood by Newton's method (Fisher scoring), halving steps that overshoot."""
    shift = rough_centre(x, intercept)

    def target(point: Floats | None, rows: slice, shifted: Floats) -> tuple[Floats, Floats, float]:
        prior = None if weights is None else weights[rows]
        known = 0.0 if offset is None else offset[rows]
        eta = (
            family.start(y[rows], prior)
            if point is None
            else shifted @ point[1:] + (point[0] + known)
        )
        with np.errstate(all="ignore"):
            (weight, residual), deviance = (
                family.working(y[rows], eta),
                family.deviance(y[rows], eta),
            )
            total = float(deviance.sum() if prior is None else deviance @ prior)
        if not np.isfinite(total):
            return np.ones(len(eta)), np.zeros(len(eta)), np.inf
        if point is None:
            residual = residual + eta - known
        return np.sqrt(weight if prior is None else weight * prior), residual, total

    def step_of(result: Regression) -> Floats:
        level = result.level - (result.space.centre - shift) @ result.slopes
        return np.append(level, result.slopes)

    def as_line(point: Floats, result: Regression) -> LinearPredictor:
        level = point[0] + (result.space.centre - shift) @ point[1:]
        return LinearPredictor(result.space, point[1:], level, point[0] - shift @ point[1:])

    kept: Mask
    pilot = _pilot(x, y, family, weights, offset, intercept)
    if pilot is None:
        result = regress(x, shift, intercept, partial(target, None))
        point, kept = step_of(result), result.space.kept
        # A first step that leaves the family's range is drawn back towards the flat fit.
        step = point - np.append(intercept * family.start(y, weights).mean(), np.zeros(len(shift)))
    else:
        pilot = _approach(x, y, family, weights, offset, pilot)
        point = np.append(pilot.level + (shift - pilot.space.centre) @ pilot.slopes, pilot.slopes)
        kept, step = pilot.space.kept, point.copy()

    deviance, stalls, converged = np.inf, 0, False
    for steps in range(1, _MOST_STEPS + 1):  # noqa: B007  The count is part of the result.
        stop_if_cancelled()
        trial = regress(x, shift, intercept, partial(target, point), kept)
        if not (np.isfinite(trial.total) and trial.total <= deviance + 1e-9 * abs(deviance)):
            step /= 2
            point -= step
            continue
        result, deviance, step = trial, trial.total, step_of(trial)
        point += step
        weight = result.space.total_weight
        fall = result.explained + result.level**2 * weight
        unit = 1.0 if weights is None else float(weights.mean())
        stalls = stalls + 1 if fall < _STALLED * min(unit, weight / len(y) * 1e12) else 0
        if fall <= (_SETTLED if pilot is None else _SETTLED_ON_MANY_ROWS) * weight or stalls == 3:
            converged = True
            break

    line, drift = as_line(point, result), as_line(step, result)
    # Near a maximum the steps vanish. Without one, each still moves some rows as far as the last.
    drifts = stalls > 0 and np.abs(result.space.combine(x, drift.slopes) + drift.level).max() > 0.05
    return Irls(line, deviance, steps, converged, drift if drifts else None)


def _pilot(
    x: Floats,
    y: Floats,
    family: Family,
    weights: Floats | None,
    offset: Floats | None,
    intercept: bool,
) -> LinearPredictor | None:
    """On many rows, a fit to a fraction of them saves the first passes over all."""
    stride = len(x) // (_PILOT_ROWS_PER_COLUMN * (x.shape[1] + 1))
    if stride < 4:
        return None
    part = [None if values is None else values[::stride].copy() for values in (weights, offset)]
    pilot = irls(x[::stride].copy("K"), y[::stride].copy(), family, part[0], part[1], intercept)
    sound = pilot.converged and pilot.drift is None and pilot.line.space.kept.all()
    return pilot.line if sound else None


def _approach(
    x: Floats,
    y: Floats,
    family: Family,
    weights: Floats | None,
    offset: Floats | None,
    line: LinearPredictor,
) -> LinearPredictor:
    """Quasi-Newton (BFGS) steps from the pilot's curvature: each costs a third of a Newton step."""
    space = line.space
    if np.any(np.abs(space.centre) > 1e4 * space.spread):
        return line

    def gradient_of(rows: slice) -> Floats:
        eta = x[rows] @ line.slopes + (line.level - space.centre @ line.slopes)
        with np.errstate(all="ignore"):
            weight, residual = family.working(
                y[rows], eta if offset is None else eta + offset[rows]
            )
            weight = weight if weights is None else weight * weights[rows]
            score = weight * residual
            return np.concatenate([[weight.sum(), score.sum()], score @ x[rows]])

    best, lowest, previous = line, np.inf, None
    for _ in range(_MOST_QUASI_STEPS):
        size = max(_GRADIENT_BLOCK // x.shape[1], 1024)
        weight, total, *sums = np.sum(map_blocks(gradient_of, len(x), size), axis=0)
        gradient = np.append(space.intercept * total, sums - total * space.centre)
        if previous is None:
            inverse = np.zeros((len(gradient), len(gradient)))
            inverse[0, 0], inverse[1:, 1:] = (
                1,
                space.inverse_root @ space.inverse_root.T * space.total_weight,
            )
            inverse /= weight
        else:
            change = previous[1] - gradient
            along = np.eye(len(change)) - np.outer(previous[0], change) / (previous[0] @ change)
            inverse = along @ inverse @ along.T + np.outer(previous[0], previous[0]) / (
                previous[0] @ change
            )
        step = inverse @ gradient
        fall = step @ gradient / weight
        if not 0 <= fall < lowest / 4:
            return best
        best, shrinkage, lowest, previous = line, fall / lowest, fall, (step, gradient)
        line = replace(line, level=line.level + step[0], slopes=line.slopes + step[1:])
        if 0 < fall * shrinkage < _SETTLED_ON_MANY_ROWS / 2 or fall == 0:
            break
    return line
