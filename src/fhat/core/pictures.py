"""Pictures that any fit can have, made from its predictions alone."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fhat.core.inputs import Inputs
from fhat.core.metrics import likeliest
from fhat.data.columns import Factor, level_name
from fhat.data.frame import as_frame
from fhat.data.sample import Sample, replay
from fhat.display.chart import Band, Chart, Line, Mark, Points, Regions, Rule
from fhat.errors import DataError, FormulaError
from fhat.numerics.arrays import Array, Floats

if TYPE_CHECKING:
    from fhat.core.fit import Fit

MOST_POINTS = 20_000
_MOST_GRID_CELLS = 10_000_000


def shown_rows(n: int) -> Array:
    """Beyond `MOST_POINTS`, more points only darken a scatter plot."""
    if n <= MOST_POINTS:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, MOST_POINTS, replace=False))


def numeric_sources(fit: "Fit") -> dict[str, Floats] | None:
    """The columns behind the predictors, if there are one or two and all are numbers."""
    if not 1 <= len(fit.design.sources) <= 2:
        return None
    evaluator = fit.design.evaluator(fit.sample.frame)
    columns: dict[str, Any] = {name: evaluator.column(name) for name in fit.design.sources}
    usable = all(not isinstance(c, Factor) and np.ptp(c) > 0 for c in columns.values())
    return columns if usable else None


def encode_grid(fit: "Fit", columns: dict[str, Floats]) -> Sample | None:
    """None where the formula is undefined between the data, as with factor(x)."""
    try:
        rows, usable = replay(replace(fit.design, dates=()), as_frame(columns))  # dates as days
    except (DataError, FormulaError):
        return None
    return rows if usable.all() else None


def fit_charts(fit: "Fit") -> list[Chart]:
    """The fit over the data where there are few enough predictors; else against the response."""
    columns = numeric_sources(fit) or {}
    chart = None
    if len(columns) == 1:
        chart = curve_chart(fit, *next(iter(columns.items())))
    elif len(columns) == 2 and fit.design.task == "classification":
        x_name, y_name = columns
        plane = plane_of(fit, x_name, y_name)
        chart = None if plane is None else boundary_chart(fit, plane)
    return [chart or agreement_chart(fit)]


def curve_chart(fit: "Fit", name: str, x: Floats) -> Chart | None:
    design, grid = fit.design, np.linspace(x.min(), x.max(), 400)
    rows = encode_grid(fit, {name: grid})
    if rows is None:
        return None
    shown, curve = shown_rows(fit.n), fit.model.predict(rows)
    y, y_label = fit.sample.y[shown], design.response
    marks: list[Mark] = []
    if len(design.classes) > 2:
        marks += [Line(grid, curve[:, k], level_name(c), k) for k, c in enumerate(design.classes)]
        return Chart(fit.method.title, name, f"Probability of each {y_label}", marks)
    if design.classes:
        event = fit.event_position
        y, curve = y == event, curve[:, event]
        y_label = f"Probability that {y_label} is {level_name(design.classes[event])}"
    marks.append(Points(x[shown], y, shape="|" if design.classes else "o"))
    band = fit.model.interval(rows, "confidence", 0.95) if hasattr(fit.model, "interval") else None
    if band is not None and np.isfinite(band).any():
        marks.append(Band(grid, band[0], band[1], "95% confidence band"))
    return Chart(fit.method.title, name, y_label, [*marks, Line(grid, curve)])


@dataclass(frozen=True, eq=False)
class Plane:
    """A grid over two numeric predictors, with any others held at typical values."""

    x_name: str
    y_name: str
    across: Floats
    up: Floats
    grid: Sample  # its points as the model sees them; `across` changes fastest
    x: Floats  # the observed rows
    y: Floats
    observed: Sample

    def surface(self, values: Floats) -> Floats:
        """Values at the grid's points as (up, across[, classes]), which contours are drawn from."""
        return values.reshape(len(self.up), len(self.across), *values.shape[1:])


def plane_of(fit: "Fit", x_name: str, y_name: str, observed: Sample | None = None) -> Plane | None:
    """Over the training rows by default. None where the formula is undefined between the data."""
    observed = fit.sample if observed is None else observed
    inputs = Inputs.of(fit, observed)
    x, y = inputs.column(x_name), inputs.column(y_name)
    if isinstance(x, Factor) or isinstance(y, Factor) or not np.ptp(x) * np.ptp(y) > 0:
        return None
    side = int(np.clip(np.sqrt(_MOST_GRID_CELLS / max(fit.design.width, 1)), 30, 160))
    held = inputs.typical().take(np.zeros(side * side, np.intp))
    for margin in (0.03, 0.0):  # A margin may leave the domain of, say, a logarithm.
        across, up = (
            np.linspace(v.min() - margin * np.ptp(v), v.max() + margin * np.ptp(v), side)
            for v in (x, y)
        )
        mesh = {x_name: np.tile(across, side), y_name: np.repeat(up, side)}
        try:
            grid, usable = held.changed(mesh).encode()
        except (DataError, FormulaError):
            continue
        if usable.all():
            return Plane(x_name, y_name, across, up, grid, x, y, observed)
    return None


def boundary_chart(fit: "Fit", plane: Plane, scores: Floats | None = None) -> Chart:
    """The class with the highest score at each point of the grid: by default, the likeliest."""
    scores = fit.model.predict(plane.grid) if scores is None else scores
    marks: list[Mark] = [Regions(plane.across, plane.up, plane.surface(scores))]
    shown, labels = shown_rows(len(plane.observed)), plane.observed.y
    for k, level in enumerate(fit.design.classes):
        members = shown[labels[shown] == k]
        marks.append(Points(plane.x[members], plane.y[members], level_name(level), k))
    return Chart(f"{fit.method.title}: {fit.design.response}", plane.x_name, plane.y_name, marks)


def agreement_chart(fit: "Fit") -> Chart:
    """Training rows' responses against their fitted values."""
    rows = fit.sample.take(shown_rows(fit.n))
    return prediction_chart(fit, rows, fit.model.predict(rows), "training")


def prediction_chart(fit: "Fit", rows: Sample, predicted: Floats, kind: str) -> Chart:
    """Responses against predictions. `kind` says which rows they are."""
    shown, response, where = shown_rows(len(rows)), fit.design.response, f"on the {kind} rows"
    y, predicted = rows.y[shown], predicted[shown]
    marks: list[Mark]
    if fit.design.task == "regression":
        ends = [np.nanmin(predicted), np.nanmax(predicted)]
        marks = [Points(predicted, y), Line(ends, ends, "perfect fit")]
        return Chart(f"Observed against fitted, {where}", "Fitted", response, marks)
    if fit.design.task == "survival":
        time, event = y[:, -2], y[:, -1] > 0
        marks = [
            Points(predicted[event], time[event], "event", 1),
            Points(predicted[~event], time[~event], "censored", 0, "+"),
        ]
        return Chart(f"Time against risk, {where}", "Risk score", "Time", marks)
    names = [level_name(level) for level in fit.design.classes]
    height = y + np.random.default_rng(0).uniform(-0.28, 0.28, len(y))
    right = likeliest(predicted) == y
    if len(names) == 2:
        chance, of = predicted[:, fit.event_position], names[fit.event_position]
    else:
        chance, of = predicted[np.arange(len(y)), y], "the true class"
    marks = [
        Points(chance[right], height[right], "classified rightly", 0),
        Points(chance[~right], height[~right], "classified wrongly", 1),
        *([Rule(x=0.5)] if len(names) == 2 else []),
    ]
    return Chart(
        f"Fitted probabilities, {where}",
        f"Probability of {of}",
        response,
        marks,
        y_ticks=dict(enumerate(names)),
        x_limits=(-0.03, 1.03),
    )
