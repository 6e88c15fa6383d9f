"""The result of `bias_variance`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fhat.assess.simulation.groups import Average
from fhat.assess.simulation.path import Path
from fhat.assess.simulation.scenario import Scenario
from fhat.core.settings import one_of
from fhat.core.tuner import Tuned
from fhat.core.tuning import describe_values
from fhat.display.chart import Chart
from fhat.display.values import Block, Doubt, Facts, Summary, Table, Text, shows_summary
from fhat.errors import NotAvailableError, count
from fhat.numerics.arrays import Floats
from fhat.numerics.randomness import Seed

if TYPE_CHECKING:
    from fhat.assess.simulation.tradeoff_charts import Pictures
    from fhat.display.figure import Figure
    from fhat.display.slider import Slider

_FEW_REPEATS = 20
HEADINGS = {
    "bias2": "Bias²",
    "variance": "Variance",
    "irreducible": "Irreducible",
    "bayes_error": "Bayes error",
    "train_error": "Training",
    "test_error": "Test",
    "test_error_se": "Test SE",
    "cv_error": "CV",
    "cv_share": "CV picks",
}


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Tradeoff:
    """`table` has a row per candidate; each figure's Monte Carlo standard error ends in `_se`."""

    scenario: Scenario
    path: Path
    averages: Mapping[str, Average]
    chosen: Floats  # the points in `at`
    n: int
    repeats: int
    seed: Seed

    @property
    def table(self) -> pd.DataFrame:
        """The settings; `bias2`, `variance`, `irreducible`, `train_error` and `test_error`.

        Classes have `bayes_error` and no bias or variance. With `cv=`, `cv_error` is the mean
        estimate, and `cv_share` is how often cross-validation picks the candidate.
        """
        figures = self._figures(0)
        figures.pop("bias", None)
        return pd.DataFrame({**self.path.settings, **_side_by_side(figures)})

    @property
    def points(self) -> pd.DataFrame:
        """A row for each point in `at` and each candidate; `bias` keeps its sign."""
        if not len(self.chosen):
            raise NotAvailableError("No points were chosen. Pass them to bias_variance as `at=`.")
        tables = []
        for place, point in enumerate(self.chosen, 1):
            where = dict(zip(self.scenario.names, point, strict=True))
            tables.append(
                pd.DataFrame(where | {**self.path.settings, **_side_by_side(self._figures(place))})
            )
        return pd.concat(tables, ignore_index=True)

    @cached_property
    def best_place(self) -> int:
        return int(self.path.lowest(self.averages["test_error"].mean[None, :, 0])[0])

    @property
    def best(self) -> dict[str, Any]:
        """The settings with the lowest test error."""
        return self.path.values(self.best_place)

    @property
    def tuned_error(self) -> float:
        """The test error when cross-validation picks the candidate for each training set."""
        if "tuned_error" not in self.averages:
            raise NotAvailableError("This needs cross-validation. Pass cv=10 to bias_variance.")
        floor = self.scenario.irreducible if self.scenario.classes else 0.0
        return floor + float(self.averages["tuned_error"].mean[0])

    def _figures(self, place: int) -> dict[str, tuple[Floats, Floats]]:
        """Estimates and standard errors: overall at place 0, and then at each chosen point."""
        figures = {}
        for name, average in self.averages.items():
            if average.mean.ndim == 2:
                figures[name] = average.mean[:, place], average.std_error[:, place]
            elif place == 0 and name != "tuned_error":
                figures[name] = average.mean, average.std_error
        if not self.scenario.classes:
            bias2, bias2_se = figures["bias2"]
            if place:  # All groups share a chosen point, so their biases can be pooled first.
                bias, error = figures["bias"]
                bias2, bias2_se = bias**2 - error**2, error * np.sqrt(4 * bias**2 + 2 * error**2)
            return figures | {"bias2": (np.maximum(bias2, 0), bias2_se)}
        bayes, bayes_se = self.scenario.least_error
        if place:
            bayes, bayes_se = self.scenario.truth(self.chosen[[place - 1]]).irreducible[0], 0.0
        excess, excess_se = figures["test_error"]
        floor = np.full(len(excess), bayes), np.full(len(excess), bayes_se)
        test = bayes + excess, np.hypot(excess_se, bayes_se)
        return {"bayes_error": floor, "irreducible": floor} | figures | {"test_error": test}

    @property
    def doubts(self) -> tuple[str, ...]:
        table, doubts = self.table, []
        if undefined := int(table["test_error"].isna().sum()):
            doubts.append(
                f"For {count(undefined, 'candidate')}, some training sets leave some predictions "
                "undetermined, so the errors are missing. Use fewer terms or more rows."
            )
        return tuple(doubts)

    @cached_property
    def _decimals(self) -> int:
        """Digits beyond these are Monte Carlo noise."""
        scale = np.nan_to_num(self.table["test_error"].min()) or 1.0
        return int(np.clip(3 - np.floor(np.log10(scale)), 0, 12))

    def rounded(self, figure: float) -> str:
        return "NA" if np.isnan(figure) else f"{figure:.{self._decimals}f}"

    def finding(self) -> str:
        table = self.table
        row, several = table.iloc[self.best_place], len(table) > 1
        error = f"{self.rounded(row['test_error'])} (SE {self.rounded(row['test_error_se'])})"
        if several:
            text = f"The test error is lowest at {describe_values(self.best)}, where it is {error}"
        else:
            text = f"The test error is {error}"
        if self.scenario.classes:
            text += f"; the Bayes error is {self.rounded(row['bayes_error'])}."
        else:
            bias2, variance, noise = (self.rounded(row[name]) for name in list(HEADINGS)[:3])
            text += f": squared bias {bias2}, variance {variance} and irreducible error {noise}."
        if "cv_error" in table and several:
            favourite = int(table["cv_share"].argmax())
            text += (
                f" Cross-validation most often picks {describe_values(self.path.values(favourite))}"
                f" ({table['cv_share'][favourite]:.0%} of training sets), and its picks have a "
                f"test error of {self.rounded(self.tuned_error)}."
            )
        return text

    def summary(self) -> Summary:
        scenario = self.scenario
        design = "a fixed design" if scenario.is_fixed else "new predictors in each"
        facts = {
            "Scenario": scenario.title,
            "Formula": self.path.formula,
            "Training sets": f"{self.repeats:,} of {count(self.n, 'row')}, with {design}",
        }
        where = "the design's own points" if scenario.is_fixed else "new points"
        footnote = (
            f"Test is the expected error rate at {where}."
            if scenario.classes
            else f"Test is measured on fresh responses at {where}, so the three parts add up to it "
            "only within Monte Carlo error."
        )
        blocks: list[Block] = [Facts(facts), self._shown(self.table, "", footnote)]
        if len(self.chosen):
            blocks.append(self._shown(self.points, "At the chosen points", ""))
        blocks += map(Text, self._notes())
        topic = "Training and test error" if scenario.classes else "Bias and variance"
        title = f"{topic}: {self.path.method.title}"
        return Summary(title, [*blocks, *map(Doubt, self.doubts)], self.finding())

    def _notes(self) -> Iterator[str]:
        if isinstance(self.path.method, Tuned):
            yield "The settings were tuned again on each training set."
        for name, best in self.best.items():
            values = {v for v in self.path.settings[name] if isinstance(v, int | float)}
            if len(values) > 2 and best in (min(values), max(values)):
                yield (
                    f"The best `{name}` is at an end of the path. If it can go further, give your "
                    "own values."
                )
        if self.repeats < _FEW_REPEATS:
            yield f"With fewer than {_FEW_REPEATS} repeats, the standard errors are only rough."

    def _shown(self, table: pd.DataFrame, title: str, footnote: str) -> Table:
        repeated = "irreducible" if self.scenario.classes else ""
        figures = [name for name in HEADINGS if name in table and name != repeated]
        where = self.scenario.names if title else ()
        decimals = dict.fromkeys(figures, self._decimals)
        shown = table[[*where, *self.path.settings, *figures]]
        return Table(shown, title, footnote, HEADINGS, decimals=decimals | {"cv_share": 2})

    @cached_property
    def _pictures(self) -> "Pictures":
        from fhat.assess.simulation.tradeoff_charts import Pictures

        return Pictures(self)

    def charts(self, *which: str) -> list[Chart]:
        """Any of "fits", "spread", "error" and "parts"; see `plot`."""
        offered = ("fits", "error") if self.scenario.classes else ("fits", "error", "parts")
        names = [one_of(*offered, "spread")("plot", name) for name in which] or offered
        return [chart for name in names for chart in getattr(self._pictures, name)()]

    def plot(self, *which: str) -> "Figure":
        """Fits over the truth, training and test error, and the parts of the test error.

        Name "fits", "error" or "parts" for just those. "spread" has a panel each for the least
        flexible, the best and the most flexible candidate.
        """
        from fhat.display.figure import to_figure

        return to_figure(self.charts(*which))

    def slider(self) -> "Slider":
        """The pictures with a slider over flexibility, for a notebook or a report."""
        return self._pictures.slider()


def _side_by_side(figures: Mapping[str, tuple[Floats, Floats]]) -> dict[str, Floats]:
    estimates = {name: value for name, (value, _) in figures.items()}
    return estimates | {f"{name}_se": error for name, (_, error) in figures.items()}
