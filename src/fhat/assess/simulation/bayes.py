"""The Bayes classifier of a scenario: the best that any classifier can do (ISL section 2.2.3)."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fhat.assess.cross_validation import require_fit
from fhat.assess.simulation.named import as_scenario
from fhat.assess.simulation.scenario import RESPONSE, Scenario, Truth
from fhat.assess.simulation.views import PlaneView, view_of
from fhat.core.fit import Fit
from fhat.core.metrics import likeliest
from fhat.core.settings import knobs_of
from fhat.core.tuning import describe_values
from fhat.data.columns import Factor, level_name
from fhat.data.frame import as_frame, is_table
from fhat.display.calls import recorded
from fhat.display.chart import Chart
from fhat.display.numbers import number
from fhat.display.values import Summary, Table, shows_summary
from fhat.errors import DataError, SettingError, listing
from fhat.numerics.arrays import Array, Floats

if TYPE_CHECKING:
    from fhat.display.figure import Figure


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class BayesClassifier:
    scenario: Scenario

    @property
    def error(self) -> float:
        """The Bayes error rate: exact on a fixed design, and else a mean over many drawn points."""
        return self.scenario.irreducible

    @property
    def std_error(self) -> float:
        return self.scenario.least_error[1]

    def predict(self, new: Any) -> pd.Series:
        """The likeliest class at each point. A tie goes to the earlier class."""
        truth, index = self._at(new)
        labels = pd.Categorical.from_codes(likeliest(truth.mean), pd.Index(self.scenario.classes))
        return pd.Series(labels, index, name=RESPONSE)

    def predict_proba(self, new: Any) -> pd.DataFrame:
        truth, index = self._at(new)
        return pd.DataFrame(truth.mean, index, pd.Index(self.scenario.classes))

    def local_error(self, new: Any) -> pd.Series:
        """The chance of a mistake at each point: 1 minus the largest probability."""
        truth, index = self._at(new)
        return pd.Series(truth.irreducible, index, name="error")

    def error_of(self, fit: Fit) -> float:
        """A fitted classifier's true error rate, on the points that `error` is measured on."""
        points = self.scenario.population()
        predicted = likeliest(self._chances_of(fit, points))
        return float(1 - self.scenario.truth(points).mean[np.arange(len(points)), predicted].mean())

    def summary(self) -> Summary:
        chances = self.scenario.truth(self.scenario.population()).mean
        picked = np.eye(chances.shape[1])[likeliest(chances)]
        share = chances.mean(axis=0)
        table = {
            "Class": list(map(level_name, self.scenario.classes)),
            "Share of rows": share,
            "Share predicted": picked.mean(axis=0),
            "Share missed": 1 - (chances * picked).mean(axis=0) / np.where(share, share, np.nan),
        }
        doubt = f" (Monte Carlo SE {number(self.std_error, 2)})" if self.std_error else ""
        finding = (
            f"Always predicting the likeliest class gives an error rate of {number(self.error, 3)}"
            f"{doubt}. No classifier can expect to do better."
        )
        title = f"Bayes classifier: {self.scenario.title}"
        return Summary(title, [Table(pd.DataFrame(table))], finding)

    def charts(self, *fits: Fit) -> list[Chart]:
        view = view_of(self.scenario)
        if not fits:
            (chart,) = self.scenario.charts()
            if isinstance(view, PlaneView):
                chart = replace(chart, marks=[*chart.marks[:-1], view.bayes_boundary(shaded=True)])
            return [replace(chart, title=f"Bayes classifier: error {number(self.error, 3)}")]
        charts = []
        for fit in fits:
            chances = self._chances_of(fit, view.grid)
            knobs = {n: v for n in knobs_of(fit.method) if (v := fit.settings[n]) is not None}
            boundary = view.fit(chances, describe_values(knobs) or "the fit")
            title = f"{fit.method.title}: error {number(self.error_of(fit), 3)}"
            charts.append(view.chart(title, [boundary, *view.backdrop(*self._training_rows(fit))]))
        return charts

    def plot(self, *fits: Fit) -> "Figure":
        """The Bayes boundary: over a sample, or over the boundary and the rows of each fit."""
        from fhat.display.figure import to_figure

        return to_figure(self.charts(*fits))

    def _at(self, new: Any) -> tuple[Truth, pd.Index]:
        points = self.scenario.points(new, "`new`")
        index = as_frame(new).labels if is_table(new) else pd.RangeIndex(len(points))
        return self.scenario.truth(points), index

    def _chances_of(self, fit: Fit, points: Floats) -> Floats:
        """A fit's probabilities, in the scenario's order of classes."""
        places = self._places(fit)
        chances = np.zeros((len(points), len(self.scenario.classes)))
        chances[:, places] = fit.predict_proba(
            dict(zip(self.scenario.names, points.T, strict=True))
        )
        return chances

    def _places(self, fit: Fit) -> Array:
        classes = tuple(require_fit(fit, "The Bayes classifier").classes)
        if not classes:
            raise SettingError(f"This {fit.method.name} fit predicts numbers. Pass a classifier.")
        places = Factor(np.arange(len(classes)), classes).codes_among(self.scenario.classes)
        if places.min() < 0:
            raise DataError(
                f"The fit has the classes {listing(classes)}, but the scenario has "
                f"{listing(self.scenario.classes)}. Fit it to scenario.sample()."
            )
        return places

    def _training_rows(self, fit: Fit) -> tuple[Floats, Array]:
        names = self.scenario.names
        if fit.training is None or not all(name in fit.sample.frame for name in names):
            return np.empty((0, len(names))), np.empty(0, np.intp)
        rows = self.scenario.points(fit.sample.frame, "The fit's table")
        return rows, self._places(fit)[fit.sample.y]


@recorded
def bayes_classifier(scenario: Scenario | str) -> BayesClassifier:
    """The classifier that knows a scenario's probabilities, and predicts the likeliest class.

    >>> import fhat as fh
    >>> bayes = fh.bayes_classifier("circle")
    >>> bayes.predict([[0.5, 0.5], [0.9, 0.9]]).tolist(), round(bayes.error, 2)
    (['inside', 'outside'], 0.06)
    """
    scenario = as_scenario(scenario)
    if not scenario.classes:
        raise SettingError(
            "This scenario has a numeric response, whose best prediction is f itself. "
            "For classes, give Scenario `probabilities` in place of `f`."
        )
    return BayesClassifier(scenario)
