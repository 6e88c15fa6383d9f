"""What any proportional-hazards model predicts, given its linear predictor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.settings import one_of, refuse
from fhat.data.sample import Sample
from fhat.errors import SettingError, UnsuitableError
from fhat.numerics.arrays import Array, Floats, Ints
from fhat.numerics.partial_likelihood import Evaluation, PartialLikelihood
from fhat.numerics.risk_sets import SAME_TIME, RiskSets

MOST_CURVE_POINTS = 200_000_000


def likelihood_of(sample: Sample, ties: str = "efron") -> PartialLikelihood:
    return PartialLikelihood(sample.cached(risk_sets_of), efron=ties == "efron")


def risk_sets_of(sample: Sample) -> RiskSets:
    return RiskSets.of(sample.y, sample.weights, sample.strata)


def require_events(sample: Sample) -> None:
    if not sample.y[:, -1].any():
        raise UnsuitableError(
            f"`{sample.design.response}` has no event in these {len(sample):,} rows: all are "
            "censored. Check that the event is coded 1 or TRUE."
        )


def as_times(times: Any, rows: int = 1) -> Floats:
    """The times at which a user asks for curves."""
    try:
        values = np.atleast_1d(np.array(times, float))
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if values.ndim != 1 or np.isnan(values).any():
        raise refuse("times", times, "a number or a list of numbers")
    if rows * len(values) > MOST_CURVE_POINTS:
        raise SettingError(
            f"{rows:,} curves at {len(values):,} times is past the limit of "
            f"{MOST_CURVE_POINTS:,} points. Give fewer rows, or fewer `times`."
        )
    return values


def prediction_kind(type: str | None, times: Any, default: str, *others: str) -> str:
    """What `predict` is asked for: "survival" if there are `times`, or else one of these."""
    given = type or (default if times is None else "survival")
    kind = one_of(default, *others, "survival")("type", given)
    if (kind == "survival") != (times is not None):
        raise SettingError(
            '`times` and type="survival" go together, as in predict(new, times=[12, 24]).'
        )
    return kind


def steps_passed(step_times: Floats, times: Floats) -> Ints:
    """How many of a curve's steps have been taken by each time."""
    return np.searchsorted(step_times, times * (1 + SAME_TIME * np.sign(times)), side="right")


@dataclass(frozen=True, eq=False)
class BaselineHazard:
    """The cumulative hazard of a row whose linear predictor is 0, in each stratum."""

    times: Floats
    bounds: Ints  # of each stratum's times
    log_cumulative: Floats

    @classmethod
    def of(cls, evaluation: Evaluation) -> "BaselineHazard":
        sets = evaluation.likelihood.sets
        return cls(sets.times.copy(), sets.bounds.copy(), evaluation.log_cumulative_hazard())

    def slots(self, times: Floats, strata: Array | None) -> Ints:
        """(rows or 1, times): the last step that each row's curve has taken, or -1."""
        present, places = np.unique([0] if strata is None else strata, return_inverse=True)
        slots = np.empty((len(present), len(times)), np.intp)
        for found, stratum in zip(slots, present, strict=True):
            first, stop = self.bounds[stratum : stratum + 2]
            passed = steps_passed(self.times[first:stop], times)
            found[:] = np.where(passed > 0, first + passed - 1, -1)
        return slots[places]

    def cumulative(self, eta: Floats, slots: Ints) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(eta[:, None] + np.append(self.log_cumulative, -np.inf)[slots])

    def survival(self, eta: Floats, times: Floats, strata: Array | None = None) -> Floats:
        """(rows, times). A curve stays level after its stratum's last event."""
        return np.exp(-self.cumulative(eta, self.slots(times, strata)))

    def median(self, eta: Floats, strata: Array | None = None) -> Floats:
        """When each row's curve first reaches one half; NaN if it never does."""
        medians = np.full(len(eta), np.nan)
        codes = np.zeros(len(eta), np.intp) if strata is None else strata
        for stratum, rows in pd.Series(codes).groupby(codes).indices.items():
            span = slice(*self.bounds[stratum : stratum + 2])
            reached = np.searchsorted(self.log_cumulative[span], np.log(np.log(2)) - eta[rows])
            medians[rows] = np.append(self.times[span], np.nan)[reached]
        return np.where(np.isnan(eta), np.nan, medians)

    def answer(
        self, eta: Floats, rows: Sample, type: str | None = None, times: Any = None
    ) -> pd.Series | pd.DataFrame:
        """The linear predictor ("link"), "risk", "median", or "survival" at each of `times`."""
        kind = prediction_kind(type, times, "link", "lp", "risk", "median")
        if kind == "survival":
            at = as_times(times, len(eta))
            return pd.DataFrame(self.survival(eta, at, rows.strata), columns=time_labels(at))
        if kind == "median":
            return pd.Series(self.median(eta, rows.strata), name="median")
        if kind == "risk":
            with np.errstate(over="ignore"):
                return pd.Series(np.exp(eta), name="relative_hazard")
        return pd.Series(eta, name="log_relative_hazard")


def time_labels(times: Floats) -> pd.Index:
    whole = np.all(np.abs(times) < 2**53) and np.all(times == np.round(times))
    return pd.Index(times.astype(np.int64) if whole else times, name="time")
