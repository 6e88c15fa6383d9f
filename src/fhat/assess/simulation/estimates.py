"""The result of `sampling_distribution`."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fhat.assess.simulation.path import Path
from fhat.assess.simulation.scenario import Scenario
from fhat.core.tuning import describe_values
from fhat.display.chart import INK, Chart, Intervals, Mark, Outline, Rule
from fhat.display.numbers import number
from fhat.display.values import Block, Doubt, Facts, Summary, Table, shows_summary
from fhat.errors import count
from fhat.numerics.arrays import Floats
from fhat.numerics.summaries import bin_counts, round_breaks

_MOST_PANELS, _MOST_LINES = 8, 6
FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]
_HEADINGS = {
    "term": "",
    "truth": "Truth",
    "mean": "Mean",
    "bias": "Bias",
    "sd": "SD",
    "std_error": "Mean SE",
    "coverage": "Coverage",
    "coverage_se": "Its SE",
}


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class SamplingDistribution:
    scenario: Scenario
    path: Path
    cells: pd.DataFrame  # a row per candidate and term: the settings, `term` and `truth`
    draws: Floats  # (repeats, cells, estimate / standard error / lower bound / upper bound)
    level: float
    n: int
    doubts: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        """A row per setting and term. `sd` is the real spread, and `std_error` the mean claim."""
        estimate, std_error, low, high = (pd.DataFrame(part.T) for part in self.draws.T)
        truth = self.cells["truth"].to_numpy()
        covered = ((low <= truth) & (truth <= high)).where(low.notna() & ~np.isnan(truth))
        coverage = covered.astype(float).mean()
        return self.cells.assign(
            mean=estimate.mean(),
            bias=estimate.mean() - truth,
            bias_se=estimate.sem(),
            sd=estimate.std(),
            std_error=std_error.mean(),
            coverage=coverage,
            coverage_se=np.sqrt(coverage * (1 - coverage) / covered.count()),
        )

    @property
    def estimates(self) -> pd.DataFrame:
        """A row per repeat, setting and term: the estimate, its standard error and interval."""
        repeats, cells, _ = self.draws.shape
        rows = self.cells.iloc[np.tile(np.arange(cells), repeats)].reset_index(drop=True)
        rows.insert(0, "repeat", np.repeat(np.arange(1, repeats + 1), cells))
        return rows.assign(**dict(zip(FIGURES, self.draws.reshape(-1, 4).T, strict=True)))

    def _by_setting(self) -> dict[str, pd.DataFrame]:
        table, names = self.table, list(self.path.settings)
        groups = table.groupby(names, sort=False) if names else [((), table)]
        return {describe_values(dict(zip(names, key, strict=True))): rows for key, rows in groups}

    def finding(self) -> str:
        if self.table["coverage"].isna().all():
            return "This method gives no intervals. The table shows its estimates' bias and spread."
        sentences = []
        for label, rows in list(self._by_setting().items())[:_MOST_LINES]:
            if rows["coverage"].notna().any():
                worst = rows.loc[rows["coverage"].idxmin()]
                sentences.append(
                    f"{f'With {label}, the' if label else 'The'} {self.level * 100:g}% intervals "
                    f"hold the truth least often for `{worst['term']}`: in "
                    f"{worst['coverage']:.1%} of training sets."
                )
        return " ".join(sentences)

    def summary(self) -> Summary:
        facts = {
            "Scenario": self.scenario.title,
            "Formula": self.path.formula,
            "Training sets": f"{len(self.draws):,} of {count(self.n, 'row')}",
        }
        shown = self.table[[*self.path.settings, *_HEADINGS]].dropna(axis=1, how="all")
        footnote = "SD is the real spread of the estimates, which a standard error should match."
        table = Table(shown, "", footnote, _HEADINGS, decimals={"coverage": 3, "coverage_se": 3})
        blocks: list[Block] = [Facts(facts), table, *map(Doubt, self.doubts)]
        return Summary(f"Sampling distribution: {self.path.method.title}", blocks, self.finding())

    def charts(self) -> list[Chart]:
        """The estimates of each term, and the coverage of their intervals."""
        groups = list(self._by_setting().items())
        groups = groups[:: -(-len(groups) // _MOST_LINES)]
        terms = list(dict.fromkeys(self.cells["term"]))[:_MOST_PANELS]
        charts = [self._estimates_chart(term, groups) for term in terms]
        marks: list[Mark] = [Rule(x=self.level, label="claimed", colour=INK)]
        for colour, (label, rows) in enumerate(groups):
            rows = rows[rows["term"].isin(terms)].dropna(subset="coverage")
            shift = 0.15 * (colour - (len(groups) - 1) / 2)
            at = [-terms.index(term) - shift for term in rows["term"]]
            value, margin = rows["coverage"], 2 * rows["coverage_se"]
            marks.append(Intervals(at, value, value - margin, value + margin, label, colour, True))
        if self.table["coverage"].notna().any():
            ticks = {-place: term for place, term in enumerate(terms)}
            title, limits = "Coverage of the intervals", (0.5 - len(terms), 0.5)
            x_label = "Share that hold the truth (± 2 SE)"
            charts.append(Chart(title, x_label, "", marks, y_ticks=ticks, y_limits=limits))
        return charts

    def _estimates_chart(self, term: str, groups: list[tuple[str, pd.DataFrame]]) -> Chart:
        """Settings that change only the standard errors share one histogram."""
        marks: list[Mark] = []
        earlier = None
        for colour, (label, rows) in enumerate(groups):
            values = self.draws[:, rows.index[rows["term"] == term], 0].ravel()
            values = values[np.isfinite(values)]
            if len(values) and not np.array_equal(values, earlier):  # type: ignore[arg-type]
                low, high = np.quantile(values, [0.002, 0.998])
                breaks = round_breaks(low, high, 25)
                density = bin_counts(values, breaks) / np.diff(breaks) / len(values)
                marks.append(Outline(breaks, density, label, colour))
            earlier = values
        if len(marks) == 1:
            marks = [replace(marks[0], label="")]  # type: ignore[type-var]
        truth = self.cells.loc[self.cells["term"] == term, "truth"].iloc[0]
        if not np.isnan(truth):
            marks.append(Rule(x=truth, label=f"truth: {number(truth)}", colour=INK))
        return Chart(term, "Estimate", "Density", marks)
