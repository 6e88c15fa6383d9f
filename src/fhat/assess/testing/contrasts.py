"""Comparisons of group means that hold the family-wise error rate (ISL section 13.3.2)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.assess.testing.samples import numeric_columns
from fhat.core.fit import Fit
from fhat.core.public import suited
from fhat.core.settings import refuse, share
from fhat.data.columns import Factor, level_name
from fhat.data.formula import expand
from fhat.data.frame import as_frame
from fhat.data.prepare import prepare
from fhat.data.syntax import quoted
from fhat.display.calls import recorded
from fhat.display.chart import GREY, Chart, Intervals, Mark, Rule
from fhat.display.values import Block, Doubt, Summary, Table, Text, shows_summary
from fhat.errors import DataError, SettingError, count, listing, suggestion, warn
from fhat.models.linear.lm import lm
from fhat.numerics.arrays import Floats
from fhat.numerics.distributions import f_p
from fhat.numerics.studentized_range import StudentizedRange

MOST_GROUPS = 500
_MOST_NUMBERS = 20  # A numeric column with more distinct values is a measurement, not a label.
_MOST_PLOTTED = 45


@dataclass(frozen=True, eq=False)
class _Means:
    """The groups' effects, up to a constant that contrasts cancel."""

    fit: Fit
    term: str
    names: list[str]
    effects: Floats
    covariance: Floats
    df: float

    @classmethod
    def of(cls, first: Any, data: Any, term: str | None) -> "_Means":
        fit = first if isinstance(first, Fit) else _linear_fit(first, data)
        if fit.method.name != "lm":
            raise SettingError(f"Means are compared on an lm fit, not {fit.method.name}. Use lm.")
        design = fit.design
        factors = {each.label: each for each in design.terms if each.label in design.levels}
        if not factors:
            raise DataError(
                f"'{design.text}' has no groups to compare. Put a text column after the ~, or "
                "factor(column) if its numbers are labels."
            )
        if term is None and len(factors) > 1:
            raise SettingError(f"Say which groups to compare: term= {listing(factors, last='or')}.")
        term = next(iter(factors)) if term is None else str(term)
        label = next((s for s in (term, quoted(term), f"factor({term})") if s in factors), None)
        if label is None:
            raise SettingError(f"The model has no factor `{term}`. {suggestion(term, [*factors])}")
        if any(label in each.variables and each.label != label for each in design.terms):
            raise DataError(
                f"`{label}` is in an interaction, so its groups have no single difference. "
                "Fit it without the interaction, or on part of the rows."
            )
        _require_groups(label, len(design.levels[label]))
        inference, span = fit.model.inference(design), factors[label].columns
        own = slice(span.start + design.intercept, span.stop + design.intercept)
        covariance = inference.covariance[own, own]
        if np.isnan(covariance).any() or not covariance.any():
            raise DataError(
                f"The differences between the groups of `{label}` have no standard errors. "
                + (" ".join(fit.doubts) or "The response must vary within groups.")
            )
        first_rows = np.unique(fit.sample.factor_codes()[label], return_index=True)[1]
        coding = fit.sample.x[first_rows, span]
        names = [level_name(level) for level in design.levels[label]]
        effects, covariance = coding @ inference.estimate[own], coding @ covariance @ coding.T
        return cls(fit, label, names, effects, covariance, inference.df)

    def pairs(self) -> tuple[list[str], Floats, Floats]:
        """Each later group less each earlier one: names, differences and standard errors."""
        a, b = np.triu_indices(len(self.names), 1)
        variance = self.covariance[a, a] + self.covariance[b, b] - 2 * self.covariance[a, b]
        names = [f"{self.names[j]}-{self.names[i]}" for i, j in zip(a, b, strict=True)]
        return names, self.effects[b] - self.effects[a], np.sqrt(variance)

    def contrasts(self, given: Any) -> tuple[list[str], Floats, Floats]:
        if isinstance(given, Mapping | pd.Series):
            weights = {level_name(level): weight for level, weight in given.items()}
            for name in weights.keys() - set(self.names):
                raise SettingError(f"There is no group `{name}`. {suggestion(name, self.names)}")
            given = [weights.get(name, 0.0) for name in self.names]
        try:
            rows = np.array(given, float, ndmin=2)
        except (TypeError, ValueError):
            rows = np.empty((0, 0))
        if rows.shape[1:] != (len(self.names),) or not np.isfinite(rows).all() or not rows.size:
            raise refuse("contrast", given, f"a number for each of {listing(self.names)}")
        if np.any(np.abs(rows.sum(axis=1)) >= 1e-8 * np.abs(rows).sum(axis=1)):
            raise refuse("contrast", given, "weights that sum to 0, and are not all 0")
        variance = np.einsum("ij,ij->i", rows @ self.covariance, rows)
        names = [f"contrast {number}" for number in range(1, len(rows) + 1)]
        return names, rows @ self.effects, np.sqrt(variance)


def _require_groups(label: str, groups: int) -> None:
    if not 2 <= groups <= MOST_GROUPS:
        raise DataError(
            f"`{label}` has {count(groups, 'group')}, and from 2 to {MOST_GROUPS} can be compared. "
            + ("Use rows from more groups." if groups < 2 else "Pool the rare ones with lump().")
        )


def _linear_fit(first: Any, data: Any) -> Fit:
    if not isinstance(first, str):
        if data is not None:
            first, data = "value ~ group", {"value": first, "group": pd.Categorical(data)}
        else:
            if isinstance(first, Mapping):  # Groups may differ in size.
                padded = {name: pd.Series(np.asarray(values)) for name, values in first.items()}
                first = pd.DataFrame(padded)
            names, values, _ = numeric_columns(first)
            _require_groups("group", len(names))
            codes = np.nonzero(~np.isnan(values))[1]
            groups = Factor(codes, tuple(names)).to_pandas()
            first, data = "value ~ group", {"value": values[~np.isnan(values)], "group": groups}
    elif data is not None:
        frame, formula = as_frame(data), expand(first, ())
        alone = formula.variables[0] if len(formula.variables) == 1 else ""
        if alone in frame and not isinstance(column := frame.column(alone), Factor):
            is_label = len(np.unique(column)) <= _MOST_NUMBERS and formula.response
            first = f"{formula.response} ~ factor({alone})" if is_label else first
    method = lm.build()
    return Fit.of(method, suited(method, prepare(first, data, method.tasks)))


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Contrasts:
    title: str
    subject: str
    table: pd.DataFrame
    groups: int
    df: float
    level: float
    notes: tuple[str, ...]
    doubts: tuple[str, ...]

    @classmethod
    def of(
        cls,
        title: str,
        means: _Means,
        compared: tuple[list[str], Floats, Floats],
        tests: tuple[Floats, Floats],
        critical: float,
        level: float,
    ) -> "Contrasts":
        (names, estimate, error), fit = compared, means.fit
        figures = {"estimate": estimate, "std_error": error, "statistic": tests[0]}
        bounds = {"conf_low": estimate - critical * error, "conf_high": estimate + critical * error}
        table = pd.DataFrame({"term": names, **figures, "p_value": tests[1], **bounds})
        subject = f"`{fit.design.response}` by `{means.term}`"
        subject += ", adjusted for the other terms" * (len(fit.design.terms) > 1)
        warn(fit.doubts)
        return cls(title, subject, table, len(means.names), means.df, level, fit.notes, fit.doubts)

    def tidy(self) -> pd.DataFrame:
        """A row per comparison. The p-values and intervals allow for the whole family."""
        return self.table.copy()

    def glance(self) -> pd.Series:
        figures = {"groups": self.groups, "comparisons": len(self.table), "df_residual": self.df}
        return pd.Series(figures, dtype=float)

    def summary(self) -> Summary:
        clear = self.table[self.table["p_value"] < 1 - self.level].sort_values("p_value")["term"]
        rate = f"at a family-wise error rate of {100 * (1 - self.level):.3g}%"
        finding = (
            f"Of {len(self.table):,} comparisons of {self.subject}, {len(clear) or 'none'} "
            f"{'are' if len(clear) > 1 else 'is'} clear {rate}{': ' * bool(len(clear))}"
            f"{listing(clear, 4)}."
        )
        if len(self.table) == 1:
            finding = f"The comparison of {self.subject} is {'not ' * clear.empty}clear {rate}."
        headings = {
            "term": "",
            "estimate": "Difference",
            "std_error": "Std. Error",
            "conf_low": f"Lower {100 * self.level:g}%",
            "conf_high": f"Upper {100 * self.level:g}%",
            "p_value": "Adjusted p",
        }
        table = Table(self.table[list(headings)], headings=headings)
        blocks: list[Block] = [table, *map(Text, self.notes), *map(Doubt, self.doubts)]
        return Summary(self.title, blocks, finding)

    def charts(self) -> list[Chart]:
        table = self.table.nsmallest(_MOST_PLOTTED, "p_value").sort_index()
        at, clear = -np.arange(len(table)), (table["p_value"] < 1 - self.level).to_numpy()
        ends = table[["estimate", "conf_low", "conf_high"]].to_numpy()
        marks: list[Mark] = [Rule(x=0.0)]
        for rows, colour in ((clear, 0), (~clear, GREY)):
            value, low, high = ends[rows].T
            marks.append(Intervals(at[rows], value, low, high, "", colour, horizontal=True))
        title = f"{100 * self.level:g}% family-wise intervals"
        return [
            Chart(
                title + f", the clearest {len(table)}" * (len(table) < len(self.table)),
                "Difference in means",
                "",
                marks,
                y_ticks=dict(zip(at.tolist(), table["term"], strict=True)),
                y_limits=(at[-1] - 0.6, 0.6),
                size=(6.5, max(2.4, 0.22 * len(table) + 1.2)),
            )
        ]


@recorded
def tukey(
    formula: Any, data: Any = None, *, term: str | None = None, level: float = 0.95
) -> Contrasts:
    """Tukey's honest significant differences between all pairs of group means.

    Pass "y ~ group" and a table, an `lm` fit, or a table or dict with a column per group. `term`
    names the factor if there are several; its means are then adjusted for the other terms.

    >>> import fhat as fh
    >>> pairs = fh.tukey("Sepal.Width ~ Species", fh.datasets.load("iris")).tidy()
    >>> pairs["estimate"].round(3).tolist()
    [-0.658, -0.454, 0.204]
    """
    level, means = share("level", level), _Means.of(formula, data, term)
    compared, ranges = means.pairs(), StudentizedRange(len(means.names), means.df)
    statistic = np.sqrt(2) * np.abs(compared[1]) / compared[2]
    tests, critical = (statistic, ranges.tail(statistic)), ranges.quantile(level) / np.sqrt(2)
    return Contrasts.of("Tukey's comparisons of means", means, compared, tests, critical, level)


@recorded
def scheffe(
    formula: Any,
    data: Any = None,
    contrast: Any = None,
    *,
    term: str | None = None,
    level: float = 0.95,
) -> Contrasts:
    """Scheffé's tests of contrasts of group means, valid even if the data suggested them.

    `contrast` is a weight per group that sums to 0, as a list or `{group: weight}`, or a list of
    such lists; by default, all pairs. The other arguments are those of `tukey`.

    >>> import fhat as fh
    >>> five = fh.datasets.load("Fund").iloc[:, :5]
    >>> fh.scheffe(five, contrast=[3, -2, 3, -2, -2]).table["p_value"].round(3).tolist()
    [0.077]
    """
    from scipy.special import fdtri

    level, means = share("level", level), _Means.of(formula, data, term)
    compared = means.pairs() if contrast is None else means.contrasts(contrast)
    free = len(means.names) - 1
    statistic = np.square(compared[1] / compared[2]) / free
    tests, critical = (statistic, f_p(statistic, free, means.df)), fdtri(free, means.df, level)
    title = "Scheffé's comparisons of means"
    return Contrasts.of(title, means, compared, tests, np.sqrt(free * critical), level)
