"""Student's and Welch's t tests, of one column or of many at once (ISL section 13.1)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fhat.assess.testing.adjustment import adjust_p, discoveries
from fhat.assess.testing.samples import Samples, alternative_of, samples_of
from fhat.core.settings import flag, real, share
from fhat.display.calls import recorded
from fhat.display.chart import Band, Chart, Line, Mark, Rule
from fhat.display.numbers import number, p_value
from fhat.display.values import Block, Doubt, Facts, Summary, Table, Text, shows_summary
from fhat.errors import DataError, listing, warn
from fhat.numerics.arrays import EPSILON, Floats, centre_and_spread

SIDES = {"two-sided": "differs from", "less": "is below", "greater": "is above"}
_SHOWN_TESTS = 15


class Estimates(NamedTuple):
    """Per column. Where no test is possible, `std_error` is NaN."""

    estimate: Floats
    std_error: Floats
    df: Floats
    means: list[Floats]
    doubts: tuple[str, ...]


def _moments(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Each column's count, mean and sum of squares about the mean, passing over NaN."""
    missing = np.isnan(values)
    if len(values) and not missing.any():
        mean, spread = centre_and_spread(values)
        return np.full(len(mean), float(len(values))), mean, spread**2 * (len(values) - 1)
    origin = np.fmin.reduce(values, axis=0, initial=np.inf)
    shifted, n = np.where(missing, 0.0, values - origin), len(values) - missing.sum(axis=0)
    mean = shifted.sum(axis=0) / n
    shifted -= mean
    shifted[missing] = 0.0
    return n.astype(float), origin + mean, np.einsum("ij,ij->j", shifted, shifted)


def estimates(samples: Samples, pooled: bool) -> Estimates:
    with np.errstate(all="ignore"):
        n, mean, squares = _moments(samples.first)
        estimate, df, variance, means = mean, n - 1, squares / (n * (n - 1)), [mean]
        if samples.second is not None:
            m, other, other_squares = _moments(samples.second)
            estimate, means, own = mean - other, [mean, other], other_squares / (m * (m - 1))
            if pooled:
                df = n + m - 2
                variance = (squares + other_squares) / df * (1 / n + 1 / m)
            else:
                part, variance = variance / (variance + own), variance + own
                df = 1 / (part**2 / (n - 1) + (1 - part) ** 2 / (m - 1))
        error = np.sqrt(variance)
    few = np.isnan(error) | np.isnan(estimate)
    constant = ~few & (error <= 10 * EPSILON * np.abs(means).max(axis=0))
    doubts = []
    for unfit, cause in ((few, "too few values"), (constant, "no variation")):
        if unfit.any():
            names = [name for name, flagged in zip(samples.names, unfit, strict=True) if flagged]
            where = listing(names) if all(names) else "the sample"
            doubts.append(f"There {'are' if unfit is few else 'is'} {cause} to test in {where}.")
    if (few | constant).all():
        raise DataError(f"{' '.join(doubts)} A t test needs two values that differ, in each group.")
    doubts = [f"{doubt} Such a p-value is missing, and is not counted." for doubt in doubts]
    error, df = (np.where(few | constant, np.nan, values) for values in (error, df))
    return Estimates(estimate, error, df, means, tuple(doubts))


def many_tests(table: pd.DataFrame) -> tuple[str, list[Block]]:
    """The finding and the tables for a test of many columns."""
    overall, p = discoveries(table["p_value"]).summary(), table["p_value"]
    table = table.assign(p_value_holm=adjust_p(p, "holm"), p_value_bh=adjust_p(p, "BH"))
    headings = {
        "term": "",
        "estimate": "Estimate",
        "statistic": "t value",
        "p_value": "p-value",
        "p_value_holm": "Holm",
        "p_value_bh": "BH",
    }
    ranked = table.sort_values("p_value", kind="stable")[
        [name for name in headings if name in table]
    ]
    shown = Table(ranked, "Smallest p-values first", headings=headings, most_rows=_SHOWN_TESTS)
    return overall.finding, [overall.blocks[0], shown]


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class TTest:
    """Each figure is a number for one column, and a Series for a table."""

    estimate: Any
    std_error: Any
    statistic: Any
    df: Any
    p_value: Any
    conf_low: Any
    conf_high: Any
    means: tuple[Any, ...]  # of each sample
    names: list[str]
    kind: str
    quantity: str
    mu: float
    alternative: str
    level: float
    notes: tuple[str, ...]
    doubts: tuple[str, ...]

    def tidy(self) -> pd.DataFrame:
        """A row per column."""
        figures = ("estimate", "std_error", "statistic", "df", "p_value", "conf_low", "conf_high")
        columns = {name: np.atleast_1d(getattr(self, name)) for name in figures}
        return pd.DataFrame({"term": self.names, **columns})

    def glance(self) -> pd.Series:
        if isinstance(self.p_value, pd.Series):
            return pd.Series({"tests": self.p_value.count()}, dtype=float)
        return self.tidy().drop(columns="term").iloc[0].rename(None)

    def summary(self) -> Summary:
        claim = f"{SIDES[self.alternative]} {self.mu:g}"
        closing: list[Block] = [*map(Text, self.notes), *map(Doubt, self.doubts)]
        if isinstance(self.p_value, pd.Series):
            finding, tables = many_tests(self.tidy())
            asked = Text(f"Each column is tested for whether its {self.quantity} {claim}.")
            return Summary(f"{self.kind} t tests", [asked, *tables, *closing], finding)
        evidence = "There is" if self.p_value < 1 - self.level else "There is no clear"
        finding = (
            f"The {self.quantity} is {number(self.estimate)}. {evidence} evidence that it {claim} "
            f"(p-value {p_value(self.p_value)})."
        )
        bounds = f"{number(self.conf_low)} to {number(self.conf_high)}"
        facts: dict[str, object] = {
            "t": f"{number(self.statistic)} on {number(self.df)} degrees of freedom",
            "Standard error": self.std_error,
            f"{100 * self.level:g}% interval": bounds,
        }
        if len(self.means) > 1:
            facts["Means"] = " and ".join(map(number, self.means))
        return Summary(f"{self.kind} t test", [Facts(facts), *closing], finding)

    def charts(self) -> list[Chart]:
        if isinstance(self.p_value, pd.Series):
            return discoveries(self.p_value).charts()
        reach = max(4.0, 1.15 * abs(self.statistic))
        t = np.union1d(np.linspace(-reach, reach, 401), np.linspace(-4, 4, 401))
        density = t_density(t, self.df)
        beyond = oriented(t, self.alternative) >= oriented(self.statistic, self.alternative)
        marks: list[Mark] = [
            Line(t, density, "under the null"),
            Band(t, 0 * t, np.where(beyond, density, np.nan), "p-value", 1),
            Rule(x=self.statistic, label="observed", colour=1),
        ]
        return [Chart("The statistic against its null distribution", "t", "Density", marks)]


def oriented(statistic: Any, alternative: str) -> Any:
    """So that larger is further from the null."""
    if alternative == "two-sided":
        return np.abs(statistic)
    return statistic if alternative == "greater" else -statistic


def t_density(t: Floats, df: float) -> Floats:
    from scipy.special import beta

    return (1 + t * t / df) ** (-(df + 1) / 2) / (np.sqrt(df) * beta(0.5, df / 2))


@recorded
def t_test(
    first: Any,
    second: Any = None,
    *,
    mu: float = 0.0,
    paired: bool = False,
    pooled: bool = False,
    alternative: str = "two-sided",
    level: float = 0.95,
    groups: Any = None,
) -> TTest:
    """Test whether a mean, or a difference of two means, is `mu`.

    Pass one sample or two, or a formula and a table: "x ~ group", or ". ~ group" for every column.
    A table gets a test per column. `groups` picks two levels, and their order. Two samples get
    Welch's test unless they are `paired`, or their variance is `pooled`. `alternative` may be
    "less" or "greater". Missing values are left out, column by column.

    >>> import fhat as fh
    >>> round(fh.t_test(fh.datasets.load("Fund")["Manager1"]).p_value, 4)
    0.0062
    """
    from scipy import special

    mu, level, alternative = real()("mu", mu), share("level", level), alternative_of(alternative)
    samples = samples_of(first, second, groups, paired)
    estimate, error, df, means, doubts = estimates(samples, flag("pooled", pooled))
    statistic, sides = (estimate - mu) / error, 1 + (alternative == "two-sided")
    distinct, places = np.unique(df, return_inverse=True)
    margin = special.stdtrit(distinct, 1 - (1 - level) / sides)[places] * error
    figures = {
        "estimate": estimate,
        "std_error": error,
        "statistic": statistic,
        "df": df,
        "p_value": sides * special.stdtr(df, -oriented(statistic, alternative)),
        "conf_low": estimate - (np.inf * error if alternative == "less" else margin),
        "conf_high": estimate + (np.inf * error if alternative == "greater" else margin),
    }
    kind = "Pooled two-sample" if pooled else "Welch two-sample"
    warn(doubts)
    return TTest(
        **{name: samples.per_column(values, name) for name, values in figures.items()},
        means=tuple(samples.per_column(values, "mean") for values in means),
        names=samples.names,
        kind="Paired" if paired else "One-sample" if samples.second is None else kind,
        quantity=samples.quantity,
        mu=mu,
        alternative=alternative,
        level=level,
        notes=samples.notes,
        doubts=doubts,
    )
