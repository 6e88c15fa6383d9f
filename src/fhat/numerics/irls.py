"""Iteratively reweighted least squares, for every generalised linear model."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import Floats
from fhat.numerics.factorisation import Regression, regress, rough_centre
from fhat.numerics.families import Family
from fhat.numerics.least_squares import LinearPredictor
from fhat.numerics.quasi_newton import PILOT_SHARE, approach, pilot_rows
from fhat.numerics.rows import Part, Rows
from fhat.numerics.threads import map_blocks, stop_if_cancelled


class Effort(NamedTuple):
    """The most steps, and the mean squared change of the linear predictor at convergence."""

    steps: int
    settled: float
    settled_after_pilot: float


# On many rows, the effect of the last change on the standard errors averages out.
EXACT = Effort(200, 1e-14, 1e-10)
FOR_A_PILOT = Effort(9, 1e-4, 0.05)
STALLED = 1e-10  # a fall in deviance too small to matter
DRIFTING = 0.01  # a change in a row's linear predictor that is large for a stalled step
_GRADIENT_BLOCK = 1 << 18  # values; large, so that little time is spent holding the GIL


@dataclass(frozen=True, eq=False)
class Irls:
    line: LinearPredictor
    deviance: float  # infinite if no coefficients were found that keep every mean in range
    pearson: float  # the sum of squared Pearson residuals
    converged: bool
    # When the likelihood has no maximum: the direction in which the coefficients run off.
    drift: LinearPredictor | None


def irls(rows: Rows, family: Family, intercept: bool = True, effort: Effort = EXACT) -> Irls:
    """Maximise the likelihood by Newton's method (Fisher scoring), halving steps that overshoot."""
    shift = rough_centre(rows.preview.x, intercept)

    def target(
        point: Floats | None, part: Part, span: slice, shifted: Floats
    ) -> tuple[Floats, Floats, float]:
        y, prior = part.y[span], None if part.weights is None else part.weights[span]
        known = 0.0 if part.offset is None else part.offset[span]
        eta = family.start(y) if point is None else shifted @ point[1:] + (point[0] + known)
        with np.errstate(all="ignore"):
            weight, residual = family.working(y, eta)
            deviance = family.deviance(y, eta)
            total = float(deviance.sum() if prior is None else deviance @ prior)
            # Past this, the cross-products of a step that overshot would overflow.
            if not (np.isfinite(total) and (weight * residual) @ residual + weight.sum() < 1e200):
                return np.ones(len(eta)), np.zeros(len(eta)), np.inf
        if point is None:
            residual = residual + eta - known
        return weight if prior is None else weight * prior, residual, total

    def step_of(result: Regression) -> Floats:
        level = result.level - (result.space.centre - shift) @ result.slopes
        return np.append(level, result.slopes)

    def as_line(point: Floats, result: Regression) -> LinearPredictor:
        level = point[0] + (result.space.centre - shift) @ point[1:]
        return LinearPredictor(result.space, point[1:], level, point[0] - shift @ point[1:])

    result, point = None, np.zeros(len(shift) + 1)
    point[0] = intercept * _flat(rows.preview, family)
    pilot = _pilot(rows, family, intercept)
    hurried = pilot is not None and rows.in_memory
    settled = effort.settled_after_pilot if hurried else effort.settled
    if pilot is None:
        result = regress(rows, shift, intercept, partial(target, None))
        step, kept = step_of(result) - point, result.space.kept
    else:
        if hurried and effort is EXACT:
            pilot = _approach(rows.preview, family, pilot)
        level = pilot.level + (shift - pilot.space.centre) @ pilot.slopes
        step, kept = np.append(level, pilot.slopes) - point, pilot.space.kept

    # A first step that leaves the family's range is drawn back towards the flat fit.
    deviance, stalls, unit = np.inf, 0, rows.typical_weight
    for _ in range(effort.steps):
        stop_if_cancelled()
        trial = regress(rows, shift, intercept, partial(target, point + step), kept)
        result = result or trial
        if not (
            np.isfinite(trial.total) and trial.total <= deviance + 1e-9 * abs(deviance) + 1e-20
        ):
            step /= 2
            if np.isinf(deviance) and np.all(point + step == point):
                break
            continue
        point, result, deviance, step = point + step, trial, trial.total, step_of(trial)
        weight = result.space.total_weight
        fall = result.explained + result.level**2 * weight
        stalled = family.can_separate and fall < STALLED * min(unit, weight / rows.count * 1e12)
        stalls = stalls + 1 if stalled else 0
        enough = settled * weight * _squared_unit(family, as_line(point, result))
        if stalls == 3 or fall <= enough:
            # Near a maximum the steps vanish. Without one, each moves some rows as far as the
            # last did. If a fraction of the rows has a maximum, so have they all.
            drift = as_line(step, result)
            moving = family.can_separate and pilot is None and _reach(drift, rows) > DRIFTING
            if stalls == 3 or not moving:
                line, deviance = as_line(point + step, result), max(deviance - fall, 0.0)
                return Irls(line, deviance, result.residual, True, drift if moving else None)
    assert result is not None
    return Irls(as_line(point, result), deviance, result.residual, False, None)


def movement(drift: LinearPredictor, x: Floats) -> Floats:
    """How far a step moves each row's linear predictor."""
    return np.abs(drift.space.combine(x, drift.slopes) + drift.level)


def _reach(drift: LinearPredictor, rows: Rows) -> float:
    return float(max(rows.each(lambda part: movement(drift, part.x).max())))


def _flat(part: Part, family: Family) -> float:
    """An intercept that should keep every mean in range."""
    some = slice(None, None, max(len(part.y) // 4096, 1))
    level = family.start(part.y[some]).mean()
    return float(level if part.offset is None else level - part.offset[some].mean())


def _squared_unit(family: Family, line: LinearPredictor) -> float:
    """The size against which to judge a change in a linear predictor that has units."""
    if family.link not in ("identity", "inverse", "sqrt"):
        return 1.0
    return line.level**2 + float(np.square(line.slopes * line.space.spread).sum())


def _pilot(rows: Rows, family: Family, intercept: bool) -> LinearPredictor | None:
    """On many rows, a fit to a fraction of them saves the first passes over all."""
    if (some := pilot_rows(rows)) is None:
        return None
    pilot = irls(some, family, intercept, FOR_A_PILOT)
    sound = pilot.converged and pilot.drift is None and pilot.line.space.kept.all()
    return pilot.line if sound else None


def _approach(part: Part, family: Family, line: LinearPredictor) -> LinearPredictor:
    """Steps from the pilot's curvature: each costs a third of Newton's, or less."""
    (x, y, weights, offset), space = part, line.space
    if np.any(np.abs(space.centre) > 1e4 * space.spread):
        return line

    def scores(point: Floats, rows: slice) -> Floats:
        eta = x[rows] @ point[1:] + (point[0] - space.centre @ point[1:])
        with np.errstate(all="ignore"):
            score = family.score(y[rows], eta if offset is None else eta + offset[rows])
            score = score if weights is None else score * weights[rows]
            return np.append(score.sum(), score @ x[rows])

    def gradient_at(point: Floats) -> Floats:
        size = max(_GRADIENT_BLOCK // x.shape[1], 1024)
        sums = np.sum(map_blocks(partial(scores, point), len(x), size), axis=0)
        return np.append(space.intercept * sums[0], sums[1:] - sums[0] * space.centre)

    inverse = np.diag(np.full(x.shape[1] + 1, 1 / space.total_weight))
    inverse[1:, 1:] = space.inverse_root @ space.inverse_root.T
    enough = (
        EXACT.settled_after_pilot
        / 2
        * PILOT_SHARE
        * space.total_weight
        * _squared_unit(family, line)
    )
    point = approach(np.append(line.level, line.slopes), inverse / PILOT_SHARE, gradient_at, enough)
    return replace(line, level=point[0], slopes=point[1:])
