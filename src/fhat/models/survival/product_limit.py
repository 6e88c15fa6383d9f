"""One group's Kaplan-Meier curve, and the intervals that any survival curve has."""

from dataclasses import dataclass

import numpy as np

from fhat.core.settings import one_of
from fhat.models.survival.hazards import steps_passed
from fhat.numerics.arrays import Array, Floats, Ints
from fhat.numerics.distributions import critical_value
from fhat.numerics.risk_sets import SAME_TIME, dense_ranks, weight_at_risk

interval_kind = one_of("log", "log-log", "plain")

_HALF_TOLERANCE = 1e-8


def survival_bounds(
    survival: Floats, log_error: Floats, kind: str, level: float
) -> tuple[Floats, Floats]:
    """From the standard error of log survival, on the scale that `kind` names."""
    margin = critical_value(level) * log_error
    with np.errstate(all="ignore"):
        if kind == "log":
            low, high = survival * np.exp(-margin), survival * np.exp(margin)
        elif kind == "plain":
            low, high = survival * (1 - margin), survival * (1 + margin)
        else:
            power = np.exp(-margin / np.log(survival))
            low, high = survival**power, survival ** (1 / power)
    return low.clip(0, 1), high.clip(0, 1)


@dataclass(frozen=True, eq=False)
class Curve:
    """Each array has a value for every time at which a row enters or leaves."""

    times: Floats
    at_risk: Floats
    events: Floats
    censored: Floats
    survival: Floats
    log_error: Floats  # the standard error of log survival; NaN once survival is 0

    @classmethod
    def of(cls, y: Floats, weights: Floats | None = None, robust: bool = False) -> "Curve":
        """With Greenwood's variance or, if `robust`, the infinitesimal jackknife's."""
        n, event = len(y), y[:, -1]
        weights = np.ones(n) if weights is None else weights
        ranks, times = dense_ranks(y[:, -2::-1].T.ravel(), relative=SAME_TIME)
        last = ranks[:n]
        enter = np.minimum(ranks[n:] + 1, last) if y.shape[1] == 3 else np.zeros(n, np.intp)
        at_risk = weight_at_risk(enter, last + 1, weights, len(times))
        events: Array = np.bincount(last, weights * event, len(times))
        censored: Array = np.bincount(last, weights * (1 - event), len(times))
        spared = at_risk - events
        spared[spared < 1e-12 * at_risk] = 0.0
        with np.errstate(all="ignore"):
            survival = np.cumprod(np.where(events > 0, spared / at_risk, 1.0), dtype=np.float64)
            variance = np.cumsum(np.where(events > 0, events / (at_risk * spared), 0.0))
            if robust:
                variance = _jackknife(variance, spared, enter, last, event, weights)
            log_error = np.where(survival > 0, np.sqrt(variance), np.nan)
        return cls(times, at_risk, events, censored, survival, log_error)

    def at(self, values: Floats, times: Floats, start: float) -> Floats:
        """A step function of the curve's times, which has the value `start` before them."""
        return np.append(start, values)[steps_passed(self.times, times)]

    def at_risk_at(self, times: Floats) -> Floats:
        return np.append(self.at_risk, 0.0)[self._steps_before(times)]

    def survival_before(self, times: Floats) -> Floats:
        return np.append(1.0, self.survival)[self._steps_before(times)]

    def _steps_before(self, times: Floats) -> Ints:
        return np.searchsorted(self.times, times * (1 - SAME_TIME * np.sign(times)))

    def cumulative_hazard(self) -> Floats:
        """Nelson and Aalen's estimate."""
        return np.cumsum(self.events / np.where(self.events > 0, self.at_risk, 1.0))

    def halfway(self, heights: Floats) -> float:
        """When a curve reaches one half; the middle of the step, if it rests exactly there."""
        reached = np.flatnonzero(heights < 0.5 + _HALF_TOLERANCE)
        below = np.flatnonzero(heights < 0.5 - _HALF_TOLERANCE)
        if len(reached) == 0:
            return np.nan
        return float(self.times[[reached[0], below[0] if len(below) else reached[0]]].mean())

    def mean_up_to(self, horizon: float) -> float:
        """The area under the curve: the mean time survived, counting none past `horizon`."""
        drops = -np.diff(self.survival, prepend=1.0)
        return float(drops @ self.times + self.survival[-1] * horizon)


def _jackknife(
    greenwood: Floats, spared: Floats, enter: Ints, last: Ints, event: Floats, weights: Floats
) -> Floats:
    """The sum of each row's squared, weighted influence on log survival.

    While a row is at risk its influence is the growth of Greenwood's sum since it entered. An event
    adds -1 / spared, and after leaving it changes no more.
    """
    size, at_entry, squares = len(greenwood), np.append(0.0, greenwood)[enter], weights**2
    final = greenwood[last] - at_entry - np.where(event > 0, 1 / spared[last], 0.0)
    entered = np.where(np.isfinite(at_entry), at_entry, 0.0)
    plain, linear, square = (
        weight_at_risk(enter, last, squares * entered**power, size) for power in range(3)
    )
    staying = plain * greenwood**2 - 2 * linear * greenwood + square
    return (np.cumsum(np.bincount(last, squares * final**2, size)) + staying).clip(0)
