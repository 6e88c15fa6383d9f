"""Maximises the partial likelihood by Newton's method, and sees when it has no maximum."""

from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import Array, Floats, Mask
from fhat.numerics.partial_likelihood import Evaluation, PartialLikelihood
from fhat.numerics.semidefinite import independent_columns, steady_inverse
from fhat.numerics.threads import block_rows, map_blocks, stop_if_cancelled

_MOST_STEPS = 200
_BLOCK_CELLS = 1 << 20
_SINGULAR = 1e-11
# Limits on the gain that a step promises, per event.
_FLAT, _CONVERGED = 1e-11, 1e-16


class Maximum(NamedTuple):
    """All on the scale of the columns given. Only `kept` covers the aliased ones."""

    kept: Mask
    slopes: Floats
    drift: Floats  # the direction in which the slopes run off to infinity; else zeros
    information: Floats
    evaluation: Evaluation
    null_value: float
    score_test: float
    converged: bool


def standard_columns(x: Floats, strata: Array | None) -> tuple[Floats, Floats]:
    """The columns as (p, n), centred within strata and of unit spread; and their spreads."""
    n, p = x.shape
    columns = np.empty((p, n))
    # Measured from a row of its own stratum, a column that is constant there is exactly 0.
    anchors = np.zeros(1 if strata is None else strata.max() + 1, np.intp)
    if strata is not None:
        anchors[strata] = np.arange(n)
        sizes = np.maximum(np.bincount(strata), 1)
    origins = x[anchors]

    def shift(rows: slice) -> None:
        origin = origins if strata is None else origins[strata[rows]]
        np.subtract(x[rows].T, origin.T, out=columns[:, rows])

    map_blocks(shift, n, block_rows(4 * p))
    spread = np.empty(p)
    for at, column in enumerate(columns):
        column -= column.mean() if strata is None else (np.bincount(strata, column) / sizes)[strata]
        spread[at] = np.sqrt(column @ column / n)
        column *= 1 / (spread[at] or 1.0)
    return columns, spread


def maximise(likelihood: PartialLikelihood, columns: Floats, offset: Floats | None) -> Maximum:
    """`columns` come from `standard_columns`. Of dependent ones, the later is left out."""
    eta = np.zeros(columns.shape[1]) if offset is None else offset - offset.mean()
    events = float(likelihood.sets.event_weights.sum())
    current = likelihood.at(eta)
    null_value, information = current.value, current.information(columns)
    kept = independent_columns(information, _SINGULAR * information.diagonal() + 1e-14 * events)
    if not kept.all():
        columns, information = columns[kept], information[np.ix_(kept, kept)]
    slopes, drift = np.zeros((2, len(columns)))
    gains: list[float] = []
    for _ in range(_MOST_STEPS):
        stop_if_cancelled()
        score = _score(columns, current.gradient)
        step = steady_inverse(information) @ score
        gains.append(float(score @ step))
        if gains[-1] <= _CONVERGED * events or max(gains[-2:]) <= _FLAT * events:
            break
        move = _move(columns, step)
        if gains[-1] <= _FLAT * events and np.ptp(move) > 0.1:
            drift = step  # Hazards still change by a tenth, yet the likelihood gains nothing.
            break
        with np.errstate(all="ignore"):
            length = 1.0
            while not _holds_up(trial := likelihood.at(eta + length * move), current, events):
                length /= 2
        slopes, eta, current = slopes + length * step, eta + length * move, trial
        information = current.information(columns)
    if not drift.any():
        drift = _spent_direction(current, information, slopes, columns, eta)
    converged = gains[-1] <= _FLAT * events or bool(drift.any())
    return Maximum(kept, slopes, drift, information, current, null_value, gains[0], converged)


def _score(columns: Floats, gradient: Floats) -> Floats:
    size = max(_BLOCK_CELLS // len(gradient), 1)
    parts = map_blocks(lambda part: np.dot(columns[part], gradient), len(columns), size)
    return np.concatenate([np.empty(0), *parts])


def _move(columns: Floats, step: Floats) -> Floats:
    size = _BLOCK_CELLS // len(step) + 1
    return np.concatenate(map_blocks(lambda rows: step @ columns[:, rows], columns.shape[1], size))


def _spent_direction(
    current: Evaluation, information: Floats, slopes: Floats, columns: Floats, eta: Floats
) -> Floats:
    """The part of the slopes that has run so far that no curvature is left; else zeros.

    One wild value also flattens the likelihood, but then going as far again makes it worse.
    """
    events = float(current.likelihood.sets.event_weights.sum())
    values, vectors = np.linalg.eigh(information)
    flat = vectors[:, values < 1e-9 * events]
    direction = flat @ (slopes @ flat)
    if direction.any() and np.ptp(move := direction @ columns) > 10:
        with np.errstate(all="ignore"):
            if current.likelihood.at(eta + move).value >= current.value - _FLAT * events:
                return direction
    return np.zeros(len(slopes))


def _holds_up(trial: Evaluation, current: Evaluation, events: float) -> bool:
    """A short enough step always does, since it leaves the linear predictor as it was."""
    floor = current.value - 1e-13 * (abs(current.value) + events)
    return bool(floor <= trial.value < np.inf)
