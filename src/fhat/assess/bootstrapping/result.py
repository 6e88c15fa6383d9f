"""What the bootstrap found."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fhat.assess.bootstrapping import intervals
from fhat.assess.bootstrapping.statistics import Figures
from fhat.core.settings import one_of, share
from fhat.display.chart import INK, Bars, Chart, Mark, Rule
from fhat.display.numbers import number
from fhat.display.values import Block, Doubt, Facts, Summary, Table, Text, shows_summary
from fhat.errors import SettingError, count, listing, suggestion, warn
from fhat.numerics.arrays import Floats

_MOST_PANELS = 9


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    original: Figures
    values: Floats  # (repeats, terms); NaN where a resample failed
    interval: str
    level: float
    jackknife: Callable[[], Floats]  # run only if a BCa interval is asked for
    facts: Mapping[str, object]
    notes: tuple[str, ...]
    doubts: tuple[str, ...]

    @property
    def estimate(self) -> pd.Series:
        """On the original rows."""
        return pd.Series(self.original.values, self.original.terms, name="estimate", copy=True)

    @property
    def replicates(self) -> pd.DataFrame:
        """A row per resample, and a column per term."""
        return pd.DataFrame(self.values, columns=self.original.terms, copy=True)

    @property
    def std_error(self) -> pd.Series:
        return self.replicates.std().rename("std_error")

    @property
    def bias(self) -> pd.Series:
        return (self.replicates.mean() - self.original.values).rename("bias")

    @property
    def failed(self) -> int:
        """How many resamples gave no value for some term."""
        return int(np.isnan(self.values[:, np.isfinite(self.original.values)]).any(axis=1).sum())

    def tidy(self, level: float | None = None, interval: str | None = None) -> pd.DataFrame:
        """A row per term. `interval` is "percentile", "bca", "basic" or "normal"."""
        level = self.level if level is None else share("level", level)
        table, doubts = self._table(
            level, one_of(*intervals.KINDS)("interval", interval or self.interval)
        )
        warn(doubts)
        return table

    def summary(self) -> Summary:
        table, doubts = self._table(self.level, self.interval)
        kind = f"{100 * self.level:g}% {self.interval.replace('bca', 'BCa')} interval"
        finding = (
            f"The standard errors and {kind}s below come from "
            f"{count(len(self.values), 'resample')}."
        )
        if len(table) == 1:
            row = table.iloc[0]
            finding = (
                f"The estimate is {number(row['estimate'])}, with a standard error of "
                f"{number(row['std_error'], 3)}. Its {kind} runs from {number(row['conf_low'])} "
                f"to {number(row['conf_high'])}."
            )
        blocks: list[Block] = [
            Facts(self.facts),
            Table(table if self.failed else table.drop(columns="failed")),
            *map(Text, self.notes),
            *map(Doubt, (*self.doubts, *doubts)),
        ]
        return Summary("Bootstrap", blocks, finding)

    def charts(self, terms: Any = None) -> list[Chart]:
        """A histogram of the replicates of each of `terms`: by default, the first nine."""
        table = self._table(self.level, self.interval)[0]
        drawable = np.flatnonzero(table["conf_low"].notna())
        names = [terms] if isinstance(terms, str) else terms
        chosen = drawable[:_MOST_PANELS] if terms is None else map(self._place, names)
        return [_histogram(self.values[:, j], table.iloc[j], self.level) for j in chosen]

    @cached_property
    def _accelerations(self) -> Floats:
        return intervals.accelerations(self.jackknife())

    def _place(self, term: str) -> int:
        if term not in self.original.terms:
            hint = suggestion(str(term), self.original.terms)
            raise SettingError(f"The bootstrap has no term `{term}`. {hint}")
        return self.original.terms.index(term)

    def _table(self, level: float, kind: str) -> tuple[pd.DataFrame, list[str]]:
        terms, estimates = self.original
        skews = self._accelerations if kind == "bca" else np.zeros(len(terms))
        each = zip(estimates, self.values.T, skews, strict=True)
        bounds, extreme = zip(
            *(intervals.interval(kind, level, *term) for term in each), strict=True
        )
        replicates, (low, high) = pd.DataFrame(self.values), np.transpose(bounds)
        columns = {
            "term": terms,
            "estimate": estimates,
            "bias": replicates.mean().to_numpy() - estimates,
            "std_error": replicates.std().to_numpy(),
            "conf_low": low,
            "conf_high": high,
            "failed": np.isnan(self.values).sum(axis=0),
        }
        short = listing(term for term, beyond in zip(terms, extreme, strict=True) if beyond)
        doubt = (
            f"The interval for {short} ends at the most extreme resample, so it may be too short. "
            "Use more repeats."
        )
        return pd.DataFrame(columns), [doubt] * bool(short)


def _histogram(values: Floats, row: pd.Series, level: float) -> Chart:
    values = values[~np.isnan(values)]
    steady = len(values) == 0 or np.ptp(values) <= 1e-12 * np.abs(values).max()
    bins = int(np.clip(np.sqrt(len(values)), 5, 40))
    heights, edges = np.histogram(
        values,
        bins,
        row["estimate"] + np.array([-1, 1]) * (abs(row["estimate"]) or 1) if steady else None,
    )
    marks: list[Mark] = [
        Bars((edges[1:] + edges[:-1]) / 2, heights, colour=5, width=0.94 * np.diff(edges)),
        Rule(x=row["estimate"], label="estimate", colour=INK),
        Rule(x=row["conf_low"], label=f"{100 * level:g}% interval", colour=1),
        Rule(x=row["conf_high"], colour=1),
    ]
    return Chart(
        row["term"], "Value in a resample", "Resamples", marks, size=(5.4, 3.1), legend="beside"
    )
