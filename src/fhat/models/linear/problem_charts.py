"""A panel for each of the six problems of a linear fit."""

from collections.abc import Sequence

import numpy as np

from fhat.core.inference import ALARM
from fhat.core.pictures import shown_rows
from fhat.display.chart import Bars, Chart, Line, Mark, Points, Rule
from fhat.models.linear.collinearity import TROUBLING
from fhat.models.linear.residual_charts import row_labels, trend
from fhat.models.linear.residuals import Residuals
from fhat.numerics.arrays import Floats, Mask
from fhat.numerics.distributions import critical_value

_MOST_NAMED = 4
_MOST_BARS = 15
_MOST_JOINED = 600


def outlier_limit(rows: int, df: float) -> float:
    return critical_value(1 - ALARM / rows, df)


def _with_trend(x: Floats, y: Floats) -> list[Mark]:
    shown = shown_rows(len(x))
    shown = shown[np.isfinite(y[shown])]
    return [Points(x[shown], y[shown]), trend(x[shown], y[shown])]


def _with_flags(found: Residuals, x: Floats, flagged: Mask, size: Floats) -> list[Mark]:
    y, shown = np.nan_to_num(found.studentized, posinf=np.nan, neginf=np.nan), shown_rows(len(x))
    rows = np.flatnonzero(flagged)
    rows = rows[np.argsort(-size[rows])][:1000]
    return [
        Points(x[shown], y[shown]),
        Points(x[rows], y[rows], colour=1, size=5),
        row_labels(found.sample, x, y, rows[:_MOST_NAMED]),
    ]


def curvature(found: Residuals, name: str, x: Floats) -> Chart:
    marks = [Rule(y=0), *_with_trend(x, found.pearson)]
    return Chart("Non-linearity", name or found.fitted_name, found.residual_name, marks)


def in_order(found: Residuals) -> Chart:
    errors = found.pearson[:_MOST_JOINED]
    places = found.sample.frame.positions[:_MOST_JOINED] + 1
    label = "Row" if len(errors) == len(found.pearson) else f"Row (the first {_MOST_JOINED})"
    marks: list[Mark] = [Rule(y=0), Line(places, errors, width=0.8)]
    return Chart("Correlated errors", label, found.residual_name, marks)


def spread(found: Residuals) -> Chart:
    marks = _with_trend(found.fitted, np.sqrt(np.abs(found.studentized)))
    return Chart("Non-constant variance", found.fitted_name, "√|studentised residual|", marks)


def outliers(found: Residuals, limit: float, flagged: Mask) -> Chart:
    marks = [Rule(y=limit, label="limit of chance"), Rule(y=-limit)]
    points = _with_flags(found, found.fitted, flagged, np.abs(found.studentized))
    return Chart("Outliers", found.fitted_name, "Studentised residual", [*marks, *points])


def leverage(found: Residuals, flagged: Mask) -> Chart:
    average = Rule(x=float(found.leverage.mean()), label="average")
    marks = [average, *_with_flags(found, found.leverage, flagged, found.leverage)]
    return Chart("High leverage", "Leverage", "Studentised residual", marks)


def inflation(names: Sequence[str], factors: Floats, title: str = "Collinearity") -> Chart:
    """The largest factors, per degree of freedom. An infinite one runs off the chart."""
    order = np.argsort(-np.nan_to_num(factors, posinf=np.inf))[:_MOST_BARS][::-1]
    factors, places = factors[order], np.arange(len(order))
    end = 1.08 * factors[np.isfinite(factors)].max(initial=TROUBLING)
    end *= 2 if np.isinf(factors).any() else 1
    high, lengths = factors > TROUBLING, np.minimum(factors, end)
    marks: list[Mark] = [
        Bars(places[~high], lengths[~high], horizontal=True),
        Bars(places[high], lengths[high], colour=1, horizontal=True),
        Rule(x=TROUBLING),
    ]
    ticks = {place: names[at] for place, at in enumerate(order)}
    return Chart(title, "Variance inflation factor", "", marks, y_ticks=ticks, x_limits=(0, end))
