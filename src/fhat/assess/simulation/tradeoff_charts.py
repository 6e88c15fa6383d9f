"""The pictures of a trade-off: those of ISL figures 2.9 to 2.17."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fhat.assess.simulation.groups import draw_group
from fhat.assess.simulation.tradeoff import HEADINGS, Tradeoff
from fhat.assess.simulation.views import MOST_FITS, LineView, view_of
from fhat.core.tuning import describe_values
from fhat.display.chart import GREY, INK, Band, Bars, Chart, Line, Mark, Points, Rule
from fhat.display.numbers import number
from fhat.display.slider import Frames, Slider
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.randomness import generator
from fhat.numerics.threads import parallel_map

_MOST_EXAMPLES = 100
_MOST_STOPS = 40
_MOST_OTHER_LINES = 6
_COLOURS: dict[str, Any] = {
    "bias2": 2, "variance": 4, "train_error": GREY, "test_error": 1, "cv_error": 0
}  # fmt: skip
_LABELS = {
    "bias2": "squared bias",
    "variance": "variance",
    "irreducible": "irreducible error",
    "bayes_error": "Bayes error",
    "train_error": "training error",
    "test_error": "test error",
    "cv_error": "cross-validation",
}


class Pictures:
    """The axis is the setting with most values. Any others are held at their best."""

    def __init__(self, result: Tradeoff) -> None:
        self.result, self.path, self.table = result, result.path, result.table
        self.view = view_of(result.scenario)
        self.floor = "bayes_error" if result.scenario.classes else "irreducible"
        self.y_label = "Error rate" if result.scenario.classes else "Mean squared error"
        settings = self.path.settings
        self.across = max(settings, key=lambda name: len(set(settings[name])), default="")
        self.lines: dict[str, list[int]] = {}  # by the other settings; least flexible first
        for place in self.path.by_flexibility():
            others = {n: v for n, v in self.path.values(place).items() if n != self.across}
            self.lines.setdefault(describe_values(others), []).append(place)
        self.held, self.line = next(
            (label, line) for label, line in self.lines.items() if result.best_place in line
        )

    @cached_property
    def _examples(self) -> tuple[Floats, Array, dict[int, Floats]]:
        """One training set, and each stop's fits to it and to a few more, on the view's grid."""
        result, grid = self.result, self.view.grid
        size = min(max(result.repeats // 3, MOST_FITS), _MOST_EXAMPLES, result.repeats)
        size = size if isinstance(self.view, LineView) else 1
        x, y, seeds = draw_group(result.scenario, result.n, size, generator(result.seed, 2)).drawn()

        def fitted(at: int) -> Floats:
            one = slice(at, at + 1)
            return path.predict(x[one], y[one], grid, seeds[one])[0, :, result.n :]

        places = sorted(self._stops)
        path = self.path.only(places)
        fits = np.stack(parallel_map(fitted, range(size)), axis=1)
        return x[0], y[0], dict(zip(places, fits, strict=True))

    @cached_property
    def _stops(self) -> list[int]:
        even = np.linspace(0, len(self.line) - 1, _MOST_STOPS).round()
        best = self.result.best_place
        return [place for at, place in enumerate(self.line) if at in even or place == best]

    def _landmarks(self) -> list[int]:
        """The least flexible, the best and the most flexible."""
        return list(dict.fromkeys([self.line[0], self.result.best_place, self.line[-1]]))

    def _name(self, place: int) -> str:
        return describe_values(self.path.values(place)) or self.path.method.title

    def fits(self) -> list[Chart]:
        x, y, fits = self._examples
        best = self.result.best_place
        if isinstance(self.view, LineView):
            colours = {self.line[0]: 4, self.line[-1]: 2, best: 0}
            marks = [
                self.view.fit(fits[p][0], self._name(p), colours[p]) for p in self._landmarks()
            ]
        else:
            marks = [self.view.fit(fits[best][0], self._name(best))]
        return [self.view.chart("Fitted to one training set", [*self.view.backdrop(x, y), *marks])]

    def spread(self) -> list[Chart]:
        x, y, fits = self._examples
        backdrop = self.view.backdrop(x, y)
        return [
            self.view.chart(self._name(place), [*self.view.spread(fits[place]), *backdrop])
            for place in self._landmarks()
        ]

    def error(self) -> list[Chart]:
        names = [name for name in ("train_error", "test_error", "cv_error") if name in self.table]
        return [self._curves("Training and test error", names, with_others=True)]

    def parts(self) -> list[Chart]:
        return [self._curves("Parts of the test error", ["bias2", "variance", "test_error"])]

    @cached_property
    def _axis(self) -> tuple[Floats, dict[int, str] | None]:
        """Each candidate's place on the axis, and the ticks where its values are not numbers."""
        values = pd.Series(self.path.settings[self.across], dtype=object)
        if all(isinstance(value, int | float) and not isinstance(value, bool) for value in values):
            return values.to_numpy(float), None
        labels = values.map(number)
        order = list(dict.fromkeys(labels[self.path.by_flexibility()]))
        return labels.map(order.index).to_numpy(float), dict(enumerate(order))

    def _curves(self, title: str, names: Sequence[str], with_others: bool = False) -> Chart:
        if len(self.line) == 1:
            return self._bars(title, [self.floor, *names])
        (places, ticks), rows = self._axis, self.table.iloc[self.line]
        x, test, best = places[self.line], rows["test_error"], self.result.best_place
        marks: list[Mark] = []
        if with_others:
            others = [line for line in self.lines.values() if line is not self.line]
            for at, line in enumerate(others[:: -(-len(others) // _MOST_OTHER_LINES) or 1]):
                label = "" if at else "test error, other settings"
                errors = self.table["test_error"][line]
                marks.append(Line(places[line], errors, label, 1, width=1, opacity=0.35))
        margin = 2 * rows["test_error_se"]
        marks.append(Band(x, test - margin, test + margin, colour=1))
        marks += [Line(x, rows[name], _LABELS[name], _COLOURS[name]) for name in names]
        marks.append(Rule(y=rows[self.floor].mean(), label=_LABELS[self.floor], colour=INK))
        marks.append(Points([places[best]], [test[best]], colour=1, size=7))

        knob = self.path.knob(self.across)
        log = knob.log and ticks is None and x.min() > 0
        # Variance can explode at one end of a path, and would flatten the rest of the picture.
        top = min(rows[list(names)].max().max(), np.fmax(test.iloc[0], 4 * test[best]))
        return Chart(
            title,
            f"{self.across}{f', with {self.held}' if self.held else ''}"
            + " (more flexible →)" * (self.across in self.path.knobs),
            self.y_label,
            marks,
            log_x=log,
            x_ticks=ticks,
            x_limits=_padded(x[0], x[-1], log),
            y_limits=(0, 1.12 * top) if top > 0 else None,
        )

    def _bars(self, title: str, names: Sequence[str]) -> Chart:
        row = self.table.iloc[self.result.best_place]
        marks = [Bars([at], [row[n]], colour=_COLOURS.get(n, INK)) for at, n in enumerate(names)]
        ticks = {at: HEADINGS[name] for at, name in enumerate(names)}
        return Chart(title, "", self.y_label, marks, x_ticks=ticks)

    def slider(self) -> Slider:
        x, y, fits = self._examples
        stops, on_line = self._stops, isinstance(self.view, LineView)
        moving = Frames([self.view.spread(fits[place]) for place in stops])
        title = "Fits over the truth" if on_line else "Fitted to one training set"
        charts = [self.view.chart(title, [moving, *self.view.backdrop(x, y)])]
        for chart in self.error() + ([] if self.result.scenario.classes else self.parts()):
            cursors = [[self._cursor(place)] for place in stops] if len(stops) > 1 else []
            charts.append(replace(chart, marks=[*chart.marks, Frames(cursors)]))
        names = [name for name in _LABELS if name in self.table and name != "irreducible"]
        if not self.result.scenario.classes:
            names.insert(2, "irreducible")
        readings = {
            _LABELS[n]: [self.result.rounded(self.table[n][p]) for p in stops] for n in names
        }
        size = (3.7, 4.0) if len(charts) == 3 else (4.9, 4.7)
        charts = [replace(chart, size=size, legend="below") for chart in charts]
        start = stops.index(self.result.best_place)
        return Slider("Flexibility", [self._name(p) for p in stops], charts, readings, start)

    def _cursor(self, place: int) -> Mark:
        return Rule(x=self._axis[0][place], colour=INK, dashed=False)


def _padded(first: float, last: float, log: bool) -> tuple[float, float]:
    if log:
        return first * (first / last) ** 0.03, last * (last / first) ** 0.03
    return first - 0.03 * (last - first), last + 0.03 * (last - first)
