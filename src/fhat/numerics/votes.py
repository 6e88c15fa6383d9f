"""From support vector machines' decision values to probabilities that agree with their vote."""

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.distributions import logistic_cdf

_LEAST_MARGIN = -3.0  # A held-out margin is an estimate, and the lowest ones are the least sure.
_LEAST_SLOPE = 1e-3  # A machine with no skill still leans the way that it decides.
_LEAD = 1e-9


def log_odds_slope(margins: Floats, weights: Floats) -> float:
    """Platt's scaling of held-out margins, but with no intercept, so that 0 stays the boundary."""
    margins, weights = np.maximum(margins, _LEAST_MARGIN), weights / weights.mean()
    target, slope = (len(margins) + 1) / (len(margins) + 2), 0.0
    for _ in range(60):  # From 0, Newton's steps rise steadily to the answer.
        chance = logistic_cdf(slope * margins)
        bend = weights @ (chance * (1 - chance) * margins**2)
        step = weights @ ((target - chance) * margins) / bend if bend > 0 else 0.0
        slope += step
        if step < 1e-9 * slope or slope <= 0:
            break
    return max(float(slope), _LEAST_SLOPE)


def class_scores(decisions: Floats, sides: Ints, classes: int) -> Floats:
    """(rows, classes), highest for the class chosen.

    `sides` is (machines, 2): the class that a positive decision favours, and its rival, or -1 for
    all the others. Against all, the score is the decision. In pairs it is the number of contests
    won, and the sum of the decisions settles a tie.
    """
    if sides[0, 1] < 0:
        return decisions
    first, second = np.eye(classes)[sides.T]
    total = decisions @ (first - second)
    wins = (decisions > 0) @ first + (decisions < 0) @ second
    return wins + total / (3 * (1 + np.abs(total)))


def probabilities(decisions: Floats, slopes: Floats, sides: Ints, classes: int) -> Floats:
    odds = np.clip(decisions * slopes, -35, 35)
    if classes == 2:
        return logistic_cdf(odds * [-1, 1])
    if sides[0, 1] < 0:
        chances = logistic_cdf(odds)
    else:  # 1 / p is 1 plus the odds against the class in each of its contests.
        first, second = np.eye(classes)[sides.T]
        chances = 1 / (1 + np.exp(-odds) @ first + np.exp(odds) @ second)
    chances /= chances.sum(axis=1, keepdims=True)

    # Where another class comes out likelier than the one chosen, they share their total evenly.
    chosen = class_scores(decisions, sides, classes).argmax(axis=1)[:, None] == np.arange(classes)
    level = chances >= chances[chosen][:, None] - _LEAD
    sharers = level.sum(axis=1, keepdims=True)
    mean = (chances * level).sum(axis=1, keepdims=True) / sharers
    return np.where(level, mean + _LEAD * (chosen - 1 / sharers), chances)
