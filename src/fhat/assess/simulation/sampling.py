"""The sampling distribution of a fit's coefficients under a scenario (ISL section 3.1.2)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fhat.assess.simulation.groups import Group, draw_group, group_sizes
from fhat.assess.simulation.named import as_scenario
from fhat.assess.simulation.path import Path, Stretch, make_path
from fhat.assess.simulation.scenario import Scenario
from fhat.core.executors import spread
from fhat.core.fit import Fit
from fhat.core.public import suited
from fhat.core.settings import real, seed_value, share, whole
from fhat.core.tuning import describe_values
from fhat.display.chart import INK, Chart, Intervals, Mark, Outline, Rule
from fhat.display.numbers import number
from fhat.display.progress import progress_bar
from fhat.display.values import Block, Doubt, Facts, Summary, Table, shows_summary
from fhat.errors import FormulaError, SettingError, count, listing, suggestion, warn
from fhat.models import catalogue
from fhat.numerics.arrays import Floats
from fhat.numerics.randomness import Seed, generator
from fhat.numerics.threads import stop_if_cancelled

if TYPE_CHECKING:
    from fhat.display.figure import Figure

MOST_ESTIMATES = 20_000_000
_MOST_PANELS, _MOST_LINES = 8, 6
_FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]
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
        return rows.assign(**dict(zip(_FIGURES, self.draws.reshape(-1, 4).T, strict=True)))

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
            at = -rows["term"].map(terms.index) - 0.15 * (colour - (len(groups) - 1) / 2)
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
                reach = np.quantile(values, [0.002, 0.998])
                heights, edges = np.histogram(values, 30, tuple(reach), density=True)
                marks.append(Outline(edges, heights, label, colour))
            earlier = values
        if len(marks) == 1:
            marks = [replace(marks[0], label="")]  # type: ignore[type-var]
        truth = self.cells.loc[self.cells["term"] == term, "truth"].iloc[0]
        marks.append(Rule(x=truth, label=f"truth: {number(truth)}", colour=INK))
        return Chart(term, "Estimate", "Density", marks)

    def plot(self) -> "Figure":
        from fhat.display.figure import to_figure

        return to_figure(self.charts())


def sampling_distribution(
    method: Any,
    scenario: Scenario | str,
    repeats: int = 1000,
    *,
    formula: str | None = None,
    n: int | None = None,
    truth: Mapping[str, float] | None = None,
    level: float = 0.95,
    seed: Seed = 0,
    executor: Any = None,
    **settings: Any,
) -> SamplingDistribution:
    """How a method's coefficients vary between training sets, and how often intervals hold.

    `method`, `formula` and `settings` are as for `bias_variance`; several values of a setting are
    shown side by side. The `truth` of each term is, unless given, its coefficient in an unpenalised
    fit to the scenario without noise.

    >>> import fhat as fh
    >>> result = fh.sampling_distribution("lm", "heteroscedastic", vcov=["classical", "HC3"])
    >>> result.table.query("term == 'x3'")["coverage"].round(1).tolist()
    [0.6, 0.9]
    """
    scenario, level = as_scenario(scenario), share("level", level)
    repeats, seed = whole(2, MOST_ESTIMATES)("repeats", repeats), seed_value("seed", seed)
    n = scenario.training_rows(n)
    (x,), (y,), _ = draw_group(scenario, n, 1, generator(seed, 0)).drawn()
    path = make_path(method, scenario, (x, y), len, formula, settings)
    cells = _cells(scenario, path, x, y, truth)
    if repeats * len(cells) > MOST_ESTIMATES:
        raise SettingError(
            f"{repeats:,} repeats of {len(cells):,} coefficients are past the limit of "
            f"{MOST_ESTIMATES:,} estimates. Use fewer repeats or values."
        )
    groups = (
        draw_group(scenario, n, size, generator(seed, 1, place))
        for place, size in enumerate(group_sizes(repeats, x.size))
    )
    plan = path, [pd.Index(rows["term"]) for _, rows in cells.groupby(level=0)], level
    parts, doubted = [], list[str]()
    with progress_bar(repeats) as bar:
        for draws, first_doubts in spread(_run_group, plan, groups, executor):
            parts.append(draws)
            doubted += first_doubts
            bar.advance(len(draws))
    doubts = (
        [
            f"In {len(doubted):,} of the {repeats * len(path):,} fits there was a warning, such as: {doubted[0]}"
        ]
        if doubted
        else []
    )
    warn(doubts)
    cells = cells.reset_index(drop=True)
    return SamplingDistribution(scenario, path, cells, np.concatenate(parts), level, n, (*doubts,))


def _coefficients(fit: Fit, level: float = 0.95) -> pd.DataFrame:
    """By term; with several classes, by "class: term"."""
    tidy = fit.tidy(level)
    terms = tidy["class"].astype(str) + ": " + tidy["term"] if "class" in tidy else tidy["term"]
    return tidy.reindex(columns=_FIGURES).set_axis(pd.Index(terms))


def _run_group(plan: tuple[Path, list[pd.Index], float], group: Group) -> tuple[Floats, list[str]]:
    path, terms, level = plan
    draws, doubts = [], list[str]()
    for x, y, seed in zip(*group.drawn(), strict=True):
        stop_if_cancelled()
        fits = [fit for stretch in path.stretches for fit in stretch.fits(x, y, seed)]
        tables = zip((_coefficients(fit, level) for fit in fits), terms, strict=True)
        draws.append(np.concatenate([table.reindex(own).to_numpy() for table, own in tables]))
        doubts += [fit.doubts[0] for fit in fits if fit.doubts]
    return np.array(draws), doubts


def _cells(scenario: Scenario, path: Path, x: Floats, y: Any, given: Any) -> pd.DataFrame:
    """The settings, `term` and `truth`, indexed by the candidate's place."""
    tables = []
    for stretch in path.stretches:
        if not (scenario.is_fixed or stretch.design.row_wise):
            raise FormulaError(
                f"'{stretch.design.text}' learns its columns from each training set, so its "
                "coefficients change meaning. Use terms such as I(x^2), or a fixed design."
            )
        fits = stretch.fits(x, y, 0)
        terms = _coefficients(fits[0]).index
        truth = (
            _true_coefficients(scenario, stretch, fits[0])
            if given is None
            else _given(given, terms)
        )
        for _ in fits:
            columns = {"term": terms, "truth": truth.reindex(terms).to_numpy()}
            tables.append(
                pd.DataFrame(path.values(len(tables)) | columns, [len(tables)] * len(terms))
            )
    return pd.concat(tables)


def _given(truth: Any, terms: pd.Index) -> pd.Series:
    if not isinstance(truth, Mapping | pd.Series):
        raise SettingError(f"`truth` must be a dict from terms to numbers: {listing(terms)}.")
    for term in set(truth.keys()) - set(terms):
        raise SettingError(
            f"`truth` has no such term as `{term}`. {suggestion(str(term), [*terms])}"
        )
    return pd.Series({term: real()("truth", value) for term, value in truth.items()}, dtype=float)


def _true_coefficients(scenario: Scenario, stretch: Stretch, fit: Fit) -> pd.Series:
    """From the whole population without noise: each class counts by its probability."""
    x, method = scenario.population(), fit.method
    mean = scenario.truth(x).mean
    if not (hasattr(fit.model, "inference") and "weights" in method.accepts):
        method = catalogue.find("logistic" if scenario.classes else "lm").build()
    if scenario.classes:
        rows, classes = np.nonzero(mean > 0)
        sample = stretch.encoded(x, classes[: len(x)]).take(rows)
        sample = replace(sample, y=classes, weights=mean[rows, classes])
    else:
        sample = stretch.encoded(x, np.array(mean))
    return _coefficients(Fit.of(method, suited(method, sample)))["estimate"]
