"""Where a scenario's truth and a method's fits are drawn: along a line, or over a plane."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fhat.assess.simulation.scenario import RESPONSE, Scenario
from fhat.data.columns import level_name
from fhat.display.chart import INK, Chart, Colour, Line, Mark, Points, Regions
from fhat.errors import count
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.randomness import generator

MOST_FITS = 15
_MOST_POINTS = 1000
_LINE_STEPS, _PLANE_STEPS = 160, 110
BAYES_COLOUR = "#7A5195"


def _some(rows: int) -> slice:
    return slice(None, None, rows // (_MOST_POINTS + 1) + 1)


@dataclass(frozen=True, eq=False)
class LineView:
    """Along the first predictor, with any others at their medians."""

    scenario: Scenario
    grid: Floats
    y_limits: tuple[float, float]

    def _height(self, values: Floats) -> Floats:
        return values[:, -1] if self.scenario.classes else values

    def backdrop(self, x: Floats, y: Array) -> list[Mark]:
        marks: list[Mark] = []
        if x.shape[1] == 1:  # Otherwise no training row lies on this line.
            classes, shown = self.scenario.classes, _some(len(x))
            marks.append(Points(x[shown, 0], (y == len(classes) - 1 if classes else y)[shown]))
        truth = self._height(self.scenario.truth(self.grid).mean)
        return [*marks, Line(self.grid[:, 0], truth, "the truth", INK, width=2.2)]

    def fit(self, values: Floats, label: str, colour: Colour = 1) -> Mark:
        return Line(self.grid[:, 0], self._height(values), label, colour)

    def spread(self, fits: Floats) -> list[Mark]:
        """Fits to several training sets, and their mean."""
        x = self.grid[:, 0]
        faint = [Line(x, self._height(fit), width=0.8, opacity=0.3) for fit in fits[:MOST_FITS]]
        key = Line([], [], f"{len(faint)} fits", width=0.8, opacity=0.6)
        return [*faint, key, self.fit(fits.mean(axis=0), f"mean of {len(fits)} fits")]

    def chart(self, title: str, marks: Sequence[Mark]) -> Chart:
        (name, *others), classes = self.scenario.names, self.scenario.classes
        if others:
            held = others[0] if len(others) == 1 else count(len(others), "other")
            name += f" ({held} at the median)"
        y_label = f"Probability of {level_name(classes[-1])}" if classes else RESPONSE
        return Chart(title, name, y_label, marks, y_limits=self.y_limits)


@dataclass(frozen=True, eq=False)
class PlaneView:
    """The boundaries between classes, over two predictors."""

    scenario: Scenario
    across: Floats
    up: Floats

    @property
    def grid(self) -> Floats:
        return np.column_stack([axis.ravel() for axis in np.meshgrid(self.across, self.up)])

    def _regions(self, values: Floats, **style: object) -> Regions:
        surface = values.reshape(len(self.up), len(self.across), -1)
        return Regions(self.across, self.up, surface, **style)  # type: ignore[arg-type]

    def bayes_boundary(self, shaded: bool = False) -> Mark:
        chances = self.scenario.truth(self.grid).mean
        return self._regions(
            chances, shaded=shaded, dashed=True, colour=BAYES_COLOUR, label="Bayes boundary"
        )

    def backdrop(self, x: Floats, y: Array) -> list[Mark]:
        x, y = x[_some(len(x))], y[_some(len(x))]
        size = 4 if len(x) <= 300 else 3
        levels = enumerate(self.scenario.classes)
        points = [
            Points(x[y == k, 0], x[y == k, 1], level_name(level), k, size=size, opacity=0.8)
            for k, level in levels
        ]
        return [*points, self.bayes_boundary()]

    def fit(self, values: Floats, label: str, colour: Colour = INK) -> Mark:
        return self._regions(values, label=label, colour=colour)

    def spread(self, fits: Floats) -> list[Mark]:
        return [self.fit(fits[0], "the fit")]

    def chart(self, title: str, marks: Sequence[Mark]) -> Chart:
        x_limits, y_limits = ((axis[0], axis[-1]) for axis in (self.across, self.up))
        x_name, y_name = self.scenario.names
        return Chart(
            title,
            x_name,
            y_name,
            marks,
            x_limits=x_limits,
            y_limits=y_limits,
            legend="below",
            size=(4.9, 4.9),
        )


def view_of(scenario: Scenario) -> LineView | PlaneView:
    points = scenario.test_points(2000, generator(0, 0))
    tail = 0.0 if scenario.is_fixed else 0.002
    low, middle, high = np.quantile(points, [tail, 0.5, 1 - tail], axis=0)
    high = np.where(high > low, high, low + 1)
    if scenario.classes and len(scenario.names) == 2:
        return PlaneView(scenario, *np.linspace(low, high, _PLANE_STEPS).T)
    grid = np.tile(middle, (_LINE_STEPS, 1))
    grid[:, 0] = np.linspace(low[0], high[0], _LINE_STEPS)
    mean, sd = scenario.truth(grid)
    if sd is None:
        return LineView(scenario, grid, (-0.05, 1.05))
    bottom, top = (mean - 2.5 * sd).min(), (mean + 2.5 * sd).max()
    margin = 0.08 * (top - bottom) or 1.0
    return LineView(scenario, grid, (bottom - margin, top + margin))
