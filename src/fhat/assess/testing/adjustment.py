"""Adjusting p-values for the number of tests (ISL sections 13.3 and 13.4)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.settings import one_of, share
from fhat.display.calls import recorded
from fhat.display.chart import GREY, Chart, Line, Mark, Points
from fhat.display.values import Block, Summary, Table, Text, shows_summary
from fhat.errors import DataError, count
from fhat.numerics.arrays import Floats

_FAMILY_WISE, _FALSE_DISCOVERY = "family-wise error rate", "false discovery rate"
_METHODS = {
    "bonferroni": ("Bonferroni", _FAMILY_WISE),
    "holm": ("Holm", _FAMILY_WISE),
    "hochberg": ("Hochberg", _FAMILY_WISE),
    "BH": ("Benjamini-Hochberg", _FALSE_DISCOVERY),
    "BY": ("Benjamini-Yekutieli", _FALSE_DISCOVERY),
}
_MOST_PLOTTED = 5000


def adjust_p(p: Any, method: str = "holm") -> Any:
    """P-values adjusted for their number: reject those at or below the error rate to be held.

    "bonferroni", "holm" and "hochberg" hold the chance of any false rejection. "BH" and "BY" hold
    the expected share of rejections that are false. Hochberg and BH assume that tests are
    independent or positively related. A missing p-value stays missing and is not counted. The
    result is a Series or table if `p` is one, and otherwise an array.

    >>> adjust_p([0.01, 0.04, None, 0.02], "holm").tolist()
    [0.03, 0.04, nan, 0.04]
    """
    is_alias = isinstance(method, str) and method.casefold() == "fdr"
    method = "BH" if is_alias else one_of(*_METHODS)("method", method)
    values = _p_values(p)
    flat, adjusted = values.ravel(), np.full(values.size, np.nan)
    order = np.argsort(flat)[: np.count_nonzero(~np.isnan(flat))]
    tests, ordered = len(order), flat[order]
    ranks = np.arange(1, tests + 1)
    if method == "bonferroni":
        ordered = ordered * tests
    elif method == "holm":
        ordered = np.maximum.accumulate(ordered * ranks[::-1])
    else:
        factors = ranks[::-1] if method == "hochberg" else tests / ranks
        dependence = np.sum(1 / ranks) if method == "BY" else 1.0
        ordered = np.minimum.accumulate((dependence * factors * ordered)[::-1])[::-1]
    adjusted[order] = np.minimum(ordered, 1.0)
    if isinstance(p, pd.Series):
        return pd.Series(adjusted, p.index, name=p.name)
    shaped = adjusted.reshape(values.shape)
    return pd.DataFrame(shaped, p.index, p.columns) if isinstance(p, pd.DataFrame) else shaped


def _p_values(p: Any) -> Floats:
    try:
        is_pandas = isinstance(p, pd.Series | pd.DataFrame)
        values = p.to_numpy(float, na_value=np.nan) if is_pandas else np.array(p, float)
    except (TypeError, ValueError):
        raise DataError(
            "The p-values must be numbers, with None or NaN where one is missing. "
            "From a test's result, pass its `p_value`."
        ) from None
    outside = np.flatnonzero((values < 0) | (values > 1))
    if len(outside):
        raise DataError(
            f"A p-value lies from 0 to 1, but number {outside[0] + 1:,} is "
            f"{values.flat[outside[0]]:g}. Pass p-values, not statistics or percentages."
        )
    return values


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Discoveries:
    p_value: pd.Series
    rate: float

    @property
    def tests(self) -> int:
        return int(self.p_value.count())

    def tidy(self) -> pd.DataFrame:
        """A row per test: its p-value, and that adjusted by each method."""
        p = self.p_value.to_numpy()
        adjusted = {method: adjust_p(p, method) for method in _METHODS}
        return pd.DataFrame({"term": self.p_value.index.to_flat_index(), "p_value": p, **adjusted})

    @property
    def table(self) -> pd.DataFrame:
        """A row per method: what it holds at `rate`, and how many tests it rejects."""
        rejected = (self.tidy().drop(columns="term") <= self.rate).sum()
        rows = [("Unadjusted", "each test's own error rate"), *_METHODS.values()]
        return pd.DataFrame(rows, columns=["method", "holds"]).assign(rejected=rejected.to_numpy())

    def summary(self) -> Summary:
        table, rate = self.table, f"{100 * self.rate:g}%"
        rejected = table.set_index("method")["rejected"]
        finding = (
            f"Of {count(self.tests, 'test')}, Holm's method rejects {rejected['Holm']:,} with at "
            f"most a {rate} chance of any false rejection. Benjamini and Hochberg's rejects "
            f"{rejected['Benjamini-Hochberg']:,}, with a false discovery rate of at most {rate}."
        )
        headings = {"method": "Method", "holds": f"Holds at {rate}", "rejected": "Rejected"}
        blocks: list[Block] = [Table(table, headings=headings)]
        if missing := len(self.p_value) - self.tests:
            blocks.append(Text(f"{count(missing, 'missing p-value')} not counted."))
        return Summary("Multiple testing", blocks, finding)

    def charts(self) -> list[Chart]:
        """The ordered p-values, against the line that each method compares them with."""
        tests, rate = self.tests, self.rate
        ordered = np.sort(self.p_value.dropna().to_numpy())
        found = adjust_p(ordered, "BH") <= rate
        ranks = np.arange(1, tests + 1)
        if tests > _MOST_PLOTTED:
            ranks = np.unique(np.geomspace(1, tests, _MOST_PLOTTED).round().astype(np.intp))
        # On a log scale, a p-value of 0 is drawn just below the others.
        floor = max(ordered[ordered > 0].min(initial=rate / max(tests, 1)) / 10, 1e-300)
        p, found = ordered[ranks - 1].clip(floor), found[ranks - 1]
        marks: list[Mark] = [
            Points(ranks[found], p[found], "discoveries" * bool(found.any()), 0, size=3),
            Points(ranks[~found], p[~found], colour=GREY, size=3),
            Line(ranks, rate * ranks / tests, "Benjamini-Hochberg", 1, width=1.3),
            Line(ranks, rate / (tests + 1 - ranks), "Holm", 2, width=1.3),
            Line(ranks, rate / np.full(len(ranks), tests), "Bonferroni", 3, True, width=1.3),
        ]
        title = f"Ordered p-values, with limits for a rate of {100 * rate:g}%"
        return [Chart(title, "Rank", "p-value", marks, log_x=True, log_y=True)]


@recorded
def discoveries(p: Any, rate: float = 0.05) -> Discoveries:
    """How many tests each method of `adjust_p` rejects at an error `rate`; `plot()` shows why.

    >>> discoveries([0.001, 0.02, 0.03, 0.7]).table["rejected"].tolist()
    [3, 1, 1, 1, 3, 1]
    """
    values = _p_values(p).ravel()
    if np.isnan(values).all():
        raise DataError("There is no p-value that is not missing. Pass at least one.")
    index = p.index if isinstance(p, pd.Series) else None
    return Discoveries(pd.Series(values, index, name="p_value", copy=True), share("rate", rate))
