"""Multinomial logistic regression by Newton's method, in passes over blocks of rows.

It works on whitened columns, so that neither their units nor their correlation costs digits.
scikit-learn gives no covariance, and its solvers stop short of the maximum.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from fhat.numerics import irls
from fhat.numerics.arrays import EPSILON, Array, Floats, Ints
from fhat.numerics.factorisation import ColumnSpace, column_space
from fhat.numerics.quasi_newton import PILOT_SHARE, approach, pilot_rows
from fhat.numerics.rows import Part, Rows, add_up
from fhat.numerics.threads import block_rows, map_blocks, map_pieces, stop_if_cancelled

_CACHED_VALUES = 1 << 17


@dataclass(frozen=True, eq=False)
class Softmax:
    """Each class's score is a line in the whitened columns. The first class scores 0."""

    space: ColumnSpace
    point: Floats  # (classes - 1, rank)

    def whitening(self) -> Floats:
        """Takes `space.centred_design` to columns of mean square 1 with no correlation."""
        space, matrix = self.space, np.eye(self.space.rank)
        matrix[space.intercept :, space.intercept :] = space.inverse_root
        matrix[space.intercept :] *= np.sqrt(space.total_weight)
        return matrix

    def whitened(self, x: Floats) -> Floats:
        """(rank, rows)."""
        space, columns = self.space, np.ones((self.space.rank, len(x)))
        centred = x - space.centre if space.kept.all() else (x - space.centre)[:, space.kept]
        root = space.inverse_root * np.sqrt(space.total_weight)
        np.matmul(root.T, centred.T, out=columns[space.intercept :])
        return columns

    def scores(self, x: Floats) -> Floats:
        """(classes, rows)."""
        space, lines = self.space, self.point @ self.whitening().T
        slopes = np.zeros((len(lines) + 1, x.shape[1]))
        slopes[1:, space.kept] = lines[:, space.intercept :]
        level = np.append(0, lines[:, : space.intercept].sum(axis=1))
        if np.any(np.abs(space.centre) > 100 * space.spread):
            return slopes @ (x - space.centre).T + level[:, None]
        return slopes @ x.T + (level - slopes @ space.centre)[:, None]

    def probabilities(self, x: Floats) -> Floats:
        """(rows, classes); NaN for a row that the training rows cannot determine."""
        size = block_rows(x.shape[1] + len(self.point))
        parts = map_blocks(lambda rows: _normalised(self.scores(x[rows])).T, len(x), size)
        chances = np.concatenate(parts) if parts else np.empty((0, len(self.point) + 1))
        chances[~self.space.estimable(x)] = np.nan
        return chances


class SoftmaxFit(NamedTuple):
    lines: Softmax
    information: Floats  # on `lines.point`, flattened
    deviance: float
    converged: bool
    drift: Softmax | None  # as in `Irls`

    def covariance_root(self) -> Floats:
        """A root, since the vast variance of a drift would swamp the others' digits in a square."""
        values, vectors = np.linalg.eigh(self.information)
        return vectors / np.sqrt(np.maximum(values, _floor(self.information)))


def _normalised(scores: Floats) -> Floats:
    scores -= scores.max(axis=0)
    np.exp(np.maximum(scores, -300, out=scores), out=scores)
    scores /= scores.sum(axis=0)
    return scores


def fit_softmax(
    rows: Rows, classes: int, intercept: bool = True, effort: irls.Effort = irls.EXACT
) -> SoftmaxFit:
    """Each step takes O(n (classes p)^2) time and O((classes p)^2) memory."""
    pilot = _pilot(rows, classes, intercept)
    hurried = pilot is not None and rows.in_memory
    settled = effort.settled_after_pilot if hurried else effort.settled
    if pilot is None:
        space = column_space(rows, intercept)
        step = np.zeros((classes - 1, space.rank))
        if space.rank == 0:
            deviance = 2 * np.log(classes) * space.total_weight
            return SoftmaxFit(Softmax(space, step), np.empty((0, 0)), deviance, True, None)
        if intercept:
            totals = class_weights(rows, classes)
            step[:, 0] = np.log(totals[1:] / totals[0])
    else:
        space, step = pilot.lines.space, pilot.lines.point
        if hurried and effort is irls.EXACT:
            step = _approach(rows.preview, pilot)

    point, deviance, stalls = np.zeros_like(step), np.inf, 0
    unit = rows.typical_weight
    for _ in range(effort.steps):
        stop_if_cancelled()
        derivatives = partial(_derivatives, Softmax(space, point + step))
        trial, gradient, information = add_up(rows.each(derivatives))
        if not trial <= deviance * (1 + 1e-9):
            step = step / 2
            continue
        point, deviance, curvature = point + step, trial, information
        step = (_inverse(information) @ gradient).reshape(point.shape)
        fall = float(step.ravel() @ gradient)
        stalls = stalls + 1 if fall < irls.STALLED * unit else 0
        if stalls == 3 or fall <= settled * information.diagonal().mean():
            drift = Softmax(space, step)
            moving = pilot is None and _reach(drift, rows) > irls.DRIFTING
            if stalls == 3 or not moving:
                lines, deviance = Softmax(space, point + step), max(deviance - fall, 0.0)
                return SoftmaxFit(lines, curvature, deviance, True, drift if moving else None)
    return SoftmaxFit(Softmax(space, point), curvature, deviance, False, None)


def class_weights(rows: Rows, classes: int) -> Floats:
    return add_up(rows.each(lambda part: np.bincount(part.y, part.weights, classes)))


def _reach(drift: Softmax, rows: Rows) -> float:
    return float(max(rows.each(lambda part: np.ptp(drift.scores(part.x), axis=0).max())))


def _floor(information: Floats) -> float:
    """Along a direction that separates classes, the information vanishes into rounding."""
    return len(information) * EPSILON * information.diagonal().max(initial=0)


def _inverse(information: Floats) -> Array:
    return np.linalg.inv(information + _floor(information) * np.eye(len(information)))


def _shortfalls(chances: Floats, y: Ints, weights: Floats | None) -> Floats:
    """Overwrites the probabilities with the weighted indicators less those probabilities."""
    own = y, np.arange(len(y))
    chances[own] = 0
    np.negative(chances, out=chances)
    chances[own] = -chances.sum(axis=0)  # 1 - p would lose a near certainty's digits.
    return chances if weights is None else chances * weights


def _derivatives(lines: Softmax, part: Part) -> tuple[float, Floats, Floats]:
    """The deviance, and the log likelihood's gradient and information."""
    x, y, weights, _ = part
    classes, rank = len(lines.point) + 1, lines.space.rank
    point = np.vstack([np.zeros(rank), lines.point])

    def sums(blocks: list[slice]) -> tuple[float, Floats, Floats]:
        deviance, gradient, products = 0.0, np.zeros_like(point), np.zeros((point.size,) * 2)
        for rows in blocks:
            prior = None if weights is None else weights[rows]
            columns = lines.whitened(x[rows])
            chances = _normalised(point @ columns)
            surprise = -2 * np.log(chances[y[rows], np.arange(chances.shape[1])])
            deviance += surprise.sum() if prior is None else surprise @ prior
            scaled = chances if prior is None else chances * np.sqrt(prior)
            spread = (scaled[:, None, :] * columns).reshape(point.size, -1)
            products += np.dot(spread, spread.T)
            gradient += _shortfalls(chances, y[rows], prior) @ columns.T
        return deviance, gradient, products

    pieces = map_pieces(sums, len(x), max(_CACHED_VALUES // point.size, 1024))
    deviance, gradient, products = add_up(pieces)
    # p(1 - p) is the sum of p times each other class's probability, which needs no subtraction.
    information, each = -products.reshape(classes, rank, classes, rank), np.arange(classes)
    information[each, :, each] = 0
    information[each, :, each] = -information.sum(axis=2)
    return deviance, gradient[1:].ravel(), information[1:, :, 1:].reshape(lines.point.size, -1)


def _pilot(rows: Rows, classes: int, intercept: bool) -> SoftmaxFit | None:
    """On many rows, a fit to a fraction of them saves the first passes over all."""
    some = pilot_rows(rows)
    if some is None or not class_weights(some, classes).all():
        return None
    pilot = fit_softmax(some, classes, intercept, irls.FOR_A_PILOT)
    sound = pilot.converged and pilot.drift is None and pilot.lines.space.kept.all()
    return pilot if sound else None


def _approach(part: Part, pilot: SoftmaxFit) -> Floats:
    """Steps from the pilot's curvature, which need only the gradient."""
    (x, y, weights, _), space, shape = part, pilot.lines.space, pilot.lines.point.shape
    if np.any(np.abs(space.centre) > 1e4 * space.spread):
        return pilot.lines.point

    def scores(lines: Softmax, rows: slice) -> Floats:
        prior = None if weights is None else weights[rows]
        shortfalls = _shortfalls(_normalised(lines.scores(x[rows])), y[rows], prior)[1:]
        totals = shortfalls.sum(axis=1, keepdims=True)
        return np.hstack([totals, shortfalls @ x[rows] - totals * space.centre])

    def gradient_at(point: Floats) -> Floats:
        lines = Softmax(space, point.reshape(shape))
        sums = map_blocks(partial(scores, lines), len(x), block_rows(x.shape[1] + shape[0]))
        return (np.sum(sums, axis=0)[:, 1 - space.intercept :] @ lines.whitening()).ravel()

    inverse = _inverse(pilot.information) / PILOT_SHARE
    enough = irls.EXACT.settled_after_pilot / 5 / inverse.diagonal().mean()
    return approach(pilot.lines.point.ravel(), inverse, gradient_at, enough).reshape(shape)
