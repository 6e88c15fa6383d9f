"""Resampling approaches to p-values and the false discovery rate (ISL section 13.5)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.assess.testing.adjustment import discoveries
from fhat.assess.testing.samples import Samples, alternative_of, samples_of
from fhat.assess.testing.student import estimates, many_tests, oriented, t_density
from fhat.core.settings import refuse, seed_value, share, whole
from fhat.display.calls import recorded
from fhat.display.chart import GREY, Bars, Chart, Line, Mark, Rule
from fhat.display.numbers import number, p_value
from fhat.display.values import Block, Doubt, Summary, Table, Text, shows_summary
from fhat.errors import DataError, SettingError, count, warn
from fhat.numerics.arrays import Floats, Mask
from fhat.numerics.permuted_t import Permutations, PermutedT, threshold
from fhat.numerics.randomness import Seed

MOST_PERMUTATIONS = 10_000_000
MOST_WORK = 10**14  # permutations times cells


@dataclass(frozen=True, eq=False)
class _Setup:
    values: Floats  # the testable columns, the first sample above the second
    testable: Mask
    permutations: Permutations
    notes: tuple[str, ...]
    doubts: tuple[str, ...]

    @classmethod
    def of(cls, samples: Samples, permutations: Any, seed: Any, for_t: bool = True) -> "_Setup":
        testable, doubts = np.ones(len(samples.names), bool), tuple[str, ...]()
        if for_t:
            found = estimates(samples, pooled=True)
            testable, doubts = ~np.isnan(found.std_error), found.doubts
        parts = [part[:, testable] for part in (samples.first, samples.second) if part is not None]
        parts = [part[~np.isnan(part).all(axis=1)] for part in parts]
        if not all(map(len, parts)):
            raise DataError("A sample has no values. Give each at least one.")
        values, first = np.vstack(parts), len(parts[0])
        wanted = whole(1, MOST_PERMUTATIONS)("permutations", permutations)
        drawn = Permutations(first, len(values) - first, wanted, seed_value("seed", seed))
        if drawn.count * values.size > MOST_WORK:
            raise SettingError(
                f"{drawn.count:,} permutations of {values.size:,} values is past the limit of "
                f"{MOST_WORK:.0e} for their product. Use at most {MOST_WORK // values.size:,}."
            )
        how = "sign flip" if samples.second is None else "relabelling"
        note = f"Based on {'all ' * drawn.exact}{count(drawn.count, how)}"
        note += "." if drawn.exact else ", drawn at random."
        return cls(values, testable, drawn, (note, *samples.notes), doubts)

    def on_all_columns(self, values: Floats) -> Floats:
        spread = np.full(len(self.testable), np.nan)
        spread[self.testable] = values
        return spread


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class PermutationTest:
    """`statistic` and `p_value` are numbers for one column, and Series for a table."""

    statistic: Any
    p_value: Any
    null: Floats | None  # for one column: the statistic under each permutation
    permutations: int
    exact: bool
    names: list[str]
    quantity: str
    df: float | None  # of the t distribution that theory gives, if the statistic is t
    notes: tuple[str, ...]
    doubts: tuple[str, ...]

    def tidy(self) -> pd.DataFrame:
        figures = {name: np.atleast_1d(getattr(self, name)) for name in ("statistic", "p_value")}
        return pd.DataFrame({"term": self.names, **figures})

    def glance(self) -> pd.Series:
        figures = {"statistic": self.statistic, "p_value": self.p_value}
        figures = {"tests": self.p_value.count()} if self.null is None else figures
        return pd.Series({**figures, "permutations": self.permutations}, dtype=float)

    def summary(self) -> Summary:
        closing: list[Block] = [*map(Text, self.notes), *map(Doubt, self.doubts)]
        if self.null is None:
            finding, tables = many_tests(self.tidy())
            return Summary("Permutation tests", [*tables, *closing], finding)
        name = "statistic" if self.df is None else f"t statistic for the {self.quantity}"
        at_floor = self.p_value * self.permutations < 1.5 and not self.exact
        finding = (
            f"The {name} is {number(self.statistic)}. The share of permutations that give one as "
            f"extreme, which is the p-value, is {'at most ' * at_floor}{p_value(self.p_value)}."
        )
        return Summary("Permutation test", closing, finding)

    def charts(self) -> list[Chart]:
        if self.null is None:
            return discoveries(self.p_value).charts()
        low, high = np.quantile(self.null, [0.0005, 0.9995])
        heights, edges = np.histogram(self.null, 50, (low, high), density=True)
        middles, width = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        marks: list[Mark] = [Bars(middles, heights, "permutations", 5, width=width)]
        if self.df is not None:
            t = np.linspace(low, high, 200)
            marks.append(Line(t, t_density(t, self.df), f"t on {self.df:g} df", GREY))
        marks.append(Rule(x=self.statistic, label="observed", colour=1))
        return [Chart("The statistic against its permutations", "Statistic", "Density", marks)]


@recorded
def permutation_test(
    first: Any,
    second: Any = None,
    *,
    permutations: int = 10_000,
    statistic: Callable[..., float] | None = None,
    alternative: str = "two-sided",
    paired: bool = False,
    groups: Any = None,
    seed: Seed = 0,
) -> PermutationTest:
    """Compare the pooled t statistic with those from shuffled groups. Samples are as in `t_test`.

    One sample, or paired ones, have their signs flipped instead. For one column, `statistic` may be
    a function of the samples that is near 0 under the null. If there are no more arrangements than
    `permutations`, all are used. The p-value is never below 1 / `permutations`.

    >>> permutation_test([5, 6, 7], [1, 2, 3]).p_value
    0.1
    """
    samples, alternative = samples_of(first, second, groups, paired), alternative_of(alternative)
    single, two = samples.single, samples.second is not None
    if statistic is not None and not (callable(statistic) and single):
        raise refuse("statistic", statistic, "a function of the samples, and one column at a time")
    setup = _Setup.of(samples, permutations, seed, for_t=statistic is None)
    drawn = setup.permutations
    measure = (
        PermutedT(setup.values, two)
        if statistic is None
        else _of_function(statistic, setup.values[:, 0], two)
    )
    observed = measure(drawn.observed[None])[0]
    extremity, null = oriented(observed, alternative), None

    def reaching(blocks: Iterator[Floats]) -> Any:
        limits = threshold(extremity)
        return sum((oriented(measure(rows), alternative) >= limits).sum(axis=0) for rows in blocks)

    if single:
        null = np.concatenate(drawn.map(lambda run: np.vstack([*map(measure, run)]), 1))[:, 0]
        limit = threshold(extremity, float(np.median(np.abs(null))))
        counts = np.sum(oriented(null[:, None], alternative) >= limit, axis=0)
    else:
        counts = np.sum(drawn.map(reaching, len(observed)), axis=0)
    doubts = setup.doubts
    if len(observed) > 1 and len(observed) > 0.05 * drawn.count:
        doubts += (
            f"No p-value can be below 1/{drawn.count:,}, which is too coarse to pass a correction "
            f"for {len(observed):,} tests alone. Use more permutations, or resample_fdr.",
        )
    warn(doubts)
    chances = np.maximum(counts, 1) / drawn.count
    return PermutationTest(
        statistic=samples.per_column(setup.on_all_columns(observed), "statistic"),
        p_value=samples.per_column(setup.on_all_columns(chances), "p_value"),
        null=null,
        permutations=drawn.count,
        exact=drawn.exact,
        names=samples.names,
        quantity=samples.quantity,
        df=len(setup.values) - 1 - two if statistic is None else None,
        notes=setup.notes,
        doubts=doubts,
    )


def _of_function(
    function: Callable[..., float], values: Floats, two_samples: bool
) -> Callable[[Floats], Floats]:
    def of_row(labels: Floats) -> float:
        parts = (values[labels > 0], values[labels == 0]) if two_samples else (values * labels,)
        result = function(*parts)
        if np.ndim(result) or not np.isfinite(result):
            raise DataError(f"`statistic` gave {result!r:.60}. It must give one finite number.")
        return float(result)

    return lambda rows: np.array([[of_row(labels)] for labels in rows])


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class ResampledFdr:
    table: pd.DataFrame
    permutations: int
    notes: tuple[str, ...]
    doubts: tuple[str, ...]

    def tidy(self) -> pd.DataFrame:
        """A row per column, for the rule that rejects every |t| as large as its own.

        That rule makes `rejections`, of which `false_rejections` are expected to be false; `fdr` is
        their ratio. `q_value` is the lowest `fdr` of any rule that rejects the column, and
        `p_value` compares its statistic with those of all columns under all permutations.
        """
        return self.table.copy()

    def rejected(self, rate: float = 0.05) -> list[str]:
        """The columns rejected at this false discovery rate, the most extreme first."""
        ranked = self._ranked()
        return ranked["term"][ranked["q_value"] <= share("rate", rate)].tolist()

    def glance(self) -> pd.Series:
        tests = self.table["statistic"].count()
        return pd.Series({"tests": tests, "permutations": self.permutations}, dtype=float)

    def _ranked(self) -> pd.DataFrame:
        return self.table.dropna().sort_values("rejections", kind="stable")

    def summary(self) -> Summary:
        ranked, rows = self._ranked(), []
        for rate in (0.01, 0.05, 0.1, 0.2):
            sizes = ranked["statistic"][ranked["q_value"] <= rate].abs()
            rows.append((f"{rate:.0%}", len(sizes), sizes.min()))
        rates = pd.DataFrame(rows, columns=["False discovery rate", "Rejected", "Smallest |t|"])
        headings = {"term": "", "statistic": "t value", "p_value": "p-value", "q_value": "q-value"}
        top = Table(ranked[list(headings)], "Most extreme first", headings=headings, most_rows=10)
        finding = (
            f"Of {count(len(ranked), 'test')}, {rows[1][1]:,} can be rejected at an estimated "
            f"false discovery rate of 5%, and {rows[2][1]:,} at 10%."
        )
        blocks: list[Block] = [Table(rates), top, *map(Text, self.notes), *map(Doubt, self.doubts)]
        return Summary("False discovery rate by resampling", blocks, finding)

    def charts(self) -> list[Chart]:
        ranked = self._ranked()
        marks: list[Mark] = [Line(ranked["rejections"], ranked["fdr"]), Rule(y=0.05, label="5%")]
        curve = Chart("Estimated false discovery rate", "Rejections", "False discovery rate", marks)
        return [curve, *discoveries(ranked["p_value"]).charts()]


@recorded
def resample_fdr(
    first: Any,
    second: Any = None,
    *,
    permutations: int = 10_000,
    paired: bool = False,
    groups: Any = None,
    seed: Seed = 0,
) -> ResampledFdr:
    """The plug-in false discovery rate of rejecting the columns with the largest pooled |t|.

    Pass two tables, or a formula such as ". ~ group" and a table, as in `t_test`. False rejections
    are estimated by shuffling the groups, alike for all columns.

    >>> import fhat as fh
    >>> khan = fh.datasets.load("Khan")
    >>> fh.resample_fdr(". ~ y", khan, groups=(2, 4), permutations=200).rejected(0.01)[0]
    'g1955'
    """
    from fhat.numerics.exceedances import count_reaching  # Only this test needs Numba.

    samples = samples_of(first, second, groups, paired)
    setup = _Setup.of(samples, permutations, seed)
    measure, drawn = PermutedT(setup.values, samples.second is not None), setup.permutations
    observed = measure(drawn.observed[None])[0]
    sizes, tests = np.abs(observed), len(observed)
    # The observed labels are an arrangement too, so no count is truly 0.
    order, reaching = np.argsort(sizes), np.maximum(count_reaching(measure, drawn, sizes), 1)
    rejections = tests - np.searchsorted(sizes[order], threshold(sizes))
    fdr, q_value = np.minimum(reaching / drawn.count / rejections, 1.0), np.empty(tests)
    q_value[order] = np.minimum.accumulate(fdr[order])
    figures = {
        "statistic": observed,
        "p_value": reaching / (drawn.count * tests),
        "rejections": rejections,
        "false_rejections": reaching / drawn.count,
        "fdr": fdr,
        "q_value": q_value,
    }
    columns = {name: setup.on_all_columns(values) for name, values in figures.items()}
    warn(setup.doubts)
    table = pd.DataFrame({"term": samples.names, **columns})
    return ResampledFdr(table, drawn.count, setup.notes, setup.doubts)
