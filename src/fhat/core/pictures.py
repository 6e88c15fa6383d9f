"""Pictures that any fit can have, made from its predictions alone."""

from typing import TYPE_CHECKING, Any

import numpy as np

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
        rows, usable = replay(fit.design, as_frame(columns))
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
        chart = boundary_chart(fit, columns)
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


def boundary_chart(fit: "Fit", columns: dict[str, Floats]) -> Chart | None:
    (x_name, x), (y_name, y) = columns.items()
    for margin in (0.03, 0.0):  # A margin may leave the domain of, say, a logarithm.
        across, up = (
            np.linspace(v.min() - margin * np.ptp(v), v.max() + margin * np.ptp(v), 160)
            for v in (x, y)
        )
        mesh = np.meshgrid(across, up)
        rows = encode_grid(fit, {x_name: mesh[0].ravel(), y_name: mesh[1].ravel()})
        if rows is not None:
            break
    else:
        return None
    marks: list[Mark] = [Regions(across, up, fit.model.predict(rows).reshape(160, 160, -1))]
    shown = shown_rows(fit.n)
    for k, level in enumerate(fit.design.classes):
        members = shown[fit.sample.y[shown] == k]
        marks.append(Points(x[members], y[members], level_name(level), k))
    return Chart(f"{fit.method.title}: {fit.design.response}", x_name, y_name, marks)


def agreement_chart(fit: "Fit") -> Chart:
    """Training rows' responses against their fitted values."""
    rows, response = fit.sample.take(shown_rows(fit.n)), fit.design.response
    fitted = fit.model.predict(rows)
    if fit.design.task == "regression":
        ends = [np.nanmin(fitted), np.nanmax(fitted)]
        marks: list[Mark] = [Points(fitted, rows.y), Line(ends, ends, "perfect fit")]
        return Chart("Observed against fitted, on the training rows", "Fitted", response, marks)
    names = [level_name(level) for level in fit.design.classes]
    height = rows.y + np.random.default_rng(0).uniform(-0.28, 0.28, len(rows))
    right = likeliest(fitted) == rows.y
    if len(names) == 2:
        chance, of = fitted[:, fit.event_position], names[fit.event_position]
    else:
        chance, of = fitted[np.arange(len(rows)), rows.y], "the true class"
    marks = [
        Points(chance[right], height[right], "classified rightly", 0),
        Points(chance[~right], height[~right], "classified wrongly", 1),
        *([Rule(x=0.5)] if len(names) == 2 else []),
    ]
    return Chart(
        "Fitted probabilities, on the training rows",
        f"Probability of {of}",
        response,
        marks,
        y_ticks=dict(enumerate(names)),
        x_limits=(-0.03, 1.03),
    )
