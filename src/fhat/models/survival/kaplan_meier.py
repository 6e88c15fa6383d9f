"""Kaplan-Meier survival curves (ISL section 11.3)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.protocols import fit_method
from fhat.core.public import PublicMethod
from fhat.core.settings import setting, share
from fhat.data.sample import Sample
from fhat.display.chart import Chart
from fhat.display.numbers import number
from fhat.display.values import Block, Table
from fhat.errors import listing
from fhat.models.survival.groups import by_group, groups_of, known_codes, members, require_groups
from fhat.models.survival.hazards import as_times, prediction_kind, time_labels
from fhat.models.survival.pictures import product_limit_chart
from fhat.models.survival.product_limit import Curve, interval_kind, survival_bounds
from fhat.numerics.arrays import Floats


@dataclass(frozen=True)
class KaplanMeier:
    """The Kaplan-Meier curve of `Surv(time, event) ~ 1`, or one for each group on the right.

    `interval` is the scale of the pointwise intervals: "log", "log-log" or "plain". `fit.tidy()`
    lists the steps, `fit.tidy(times=[...])` reads the curves at given times, and `fit.medians()`
    gives the medians. `predict` gives a row's median or, with `times`, its chances of survival.

    >>> import fhat as fh
    >>> fit = fh.kaplan_meier("Surv(time, status) ~ sex", fh.datasets.load("BrainCancer"))
    >>> fit.medians()["median"].tolist()
    [51.02, 31.25]
    """

    interval: str = setting("log", interval_kind)

    name = "kaplan_meier"
    title = "Kaplan-Meier survival curve"
    tasks = ("survival",)
    accepts = ("weights",)

    def adapt(self, sample: Sample) -> Sample:
        require_groups(self.name, sample)
        return sample

    def fit(self, sample: Sample) -> "KaplanMeierModel":
        return KaplanMeierModel.of(sample, self.interval)


@dataclass(frozen=True, eq=False)
class KaplanMeierModel:
    interval_kind: str
    robust: bool
    names: tuple[str, ...]
    sizes: tuple[int, ...]
    curves: tuple[Curve, ...]

    @classmethod
    def of(cls, sample: Sample, interval: str) -> "KaplanMeierModel":
        groups, weights = groups_of(sample), sample.weights
        robust = weights is not None and bool(np.any(weights % 1))
        curves = tuple(
            Curve.of(sample.y[rows], None if weights is None else weights[rows], robust)
            for rows in members(groups)
        )
        return cls(interval, robust, tuple(groups.names), tuple(groups.counts().tolist()), curves)

    def predict(self, rows: Sample) -> Floats:
        """A risk score: minus the mean time survived within the whole follow-up."""
        horizon = max(curve.times[-1] for curve in self.curves)
        means = np.array([curve.mean_up_to(horizon) for curve in self.curves])
        return by_group(-means, self.names, rows)

    def answer(self, fit: Fit, rows: Sample, type: str | None = None, times: Any = None) -> Any:
        kind, codes = prediction_kind(type, times, "median"), known_codes(self.names, rows)
        if kind == "median":
            medians = np.array([curve.halfway(curve.survival) for curve in self.curves])
            return pd.Series(medians[codes], name="median")
        at = as_times(times, len(rows))
        chances = np.array([curve.at(curve.survival, at, 1.0) for curve in self.curves])
        return pd.DataFrame(chances[codes], columns=time_labels(at))

    def tidy(self, fit: Fit, level: float = 0.95, times: Any = None) -> pd.DataFrame:
        """A row per group and time. `events` and `censored` count since the time before."""
        asked = None if times is None else np.unique(as_times(times, len(self.curves)))
        tables = []
        for name, curve in zip(self.names, self.curves, strict=True):
            at = curve.times[curve.events + curve.censored > 0] if asked is None else asked
            survival, error = curve.at(curve.survival, at, 1.0), curve.at(curve.log_error, at, 0.0)
            low, high = survival_bounds(survival, error, self.interval_kind, level)
            columns = {
                "group": name,
                "time": at,
                "at_risk": curve.at_risk_at(at),
                "events": np.diff(curve.at(np.cumsum(curve.events), at, 0.0), prepend=0),
                "censored": np.diff(curve.at(np.cumsum(curve.censored), at, 0.0), prepend=0),
                "estimate": survival,
                "std_error": survival * error,
                "conf_low": low,
                "conf_high": high,
                "cumulative_hazard": curve.at(curve.cumulative_hazard(), at, 0.0),
            }
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True)

    @fit_method
    def medians(self, fit: Fit, level: float = 0.95) -> pd.DataFrame:
        """A row per group. A median or bound that the curve never reaches is NaN."""
        level, rows = share("level", level), []
        for name, size, curve in zip(self.names, self.sizes, self.curves, strict=True):
            bounds = survival_bounds(curve.survival, curve.log_error, self.interval_kind, level)
            halves = map(curve.halfway, (curve.survival, *bounds))
            rows.append((name, size, curve.events.sum(), *halves))
        columns = ["group", "n", "events", "median", "conf_low", "conf_high"]
        return pd.DataFrame(rows, columns=columns)

    def glance(self, fit: Fit) -> dict[str, float]:
        figures = {"events": sum(c.events.sum() for c in self.curves), "groups": len(self.curves)}
        if len(self.curves) > 1:
            return figures
        return figures | self.medians(fit).iloc[0][["median", "conf_low", "conf_high"]].to_dict()

    def finding(self, fit: Fit) -> str:
        medians = [curve.halfway(curve.survival) for curve in self.curves]
        words = ["not reached" if np.isnan(median) else number(median) for median in medians]
        if len(words) > 1:
            words = [f"{word} for `{name}`" for word, name in zip(words, self.names, strict=True)]
        return f"The median survival time is {listing(words, 4, quote='')}."

    def describe(self, fit: Fit) -> list[Block]:
        table = self.medians(fit)
        headings = dict(
            zip(table, ("", "Rows", "Events", "Median", "Lower 95%", "Upper 95%"), strict=True)
        )
        variance = "a robust variance" if self.robust else "Greenwood's variance"
        footnote = f"Intervals use the {self.interval_kind} scale and {variance}."
        if table.isna().any(axis=None):
            footnote += " NA: that curve never falls to one half."
        return [Table(table, "Median survival time", footnote, headings)]

    def charts(self, fit: Fit) -> list[Chart]:
        return [product_limit_chart(fit.design, self.names, self.curves, self.interval_kind)]


kaplan_meier = PublicMethod(KaplanMeier)
