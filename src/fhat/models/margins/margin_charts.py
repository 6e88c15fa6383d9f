"""The boundary, its margins and the support vectors (ISL figures 9.3 to 9.9)."""

from dataclasses import dataclass, replace

import numpy as np

from fhat.core.fit import Fit
from fhat.core.pictures import (
    Plane,
    boundary_chart,
    fit_charts,
    numeric_sources,
    plane_of,
    shown_rows,
)
from fhat.data.columns import level_name
from fhat.display.chart import INK, Axes, Chart, Line, Mark, Points, Rule
from fhat.models.margins.machines import SvmModel
from fhat.numerics.arrays import Floats
from fhat.numerics.votes import class_scores

_MOST_RINGED = 400  # More would hide the picture.


@dataclass(frozen=True, eq=False)
class Margins:
    across: Floats
    up: Floats
    decisions: Floats  # (up, across)

    def draw(self, axes: Axes) -> None:
        levels = [at for at in (-1, 1) if self.decisions.min() < at < self.decisions.max()]
        if levels:
            style = {"colors": INK, "linestyles": "--", "linewidths": 0.8}
            axes.contour(self.across, self.up, self.decisions, levels, **style)
            Line([], [], "margins", INK, dashed=True, width=0.8).draw(axes)


@dataclass(frozen=True, eq=False)
class Rings:
    x: Floats
    y: Floats

    def draw(self, axes: Axes) -> None:
        style = {"markersize": 7.5, "markerfacecolor": "none", "markeredgewidth": 0.7}
        axes.plot(self.x, self.y, "o", color=INK, label="support vectors", **style)


def margin_marks(fit: Fit, model: SvmModel, plane: Plane) -> list[Mark]:
    marks: list[Mark] = []
    if model.classes == 2:
        decisions = plane.surface(model.decisions(plane.grid)[:, 0])
        marks.append(Margins(plane.across, plane.up, decisions))
    if plane.observed is fit.training and len(model.support) <= _MOST_RINGED:
        marks.append(Rings(plane.x[model.support], plane.y[model.support]))
    return marks


def margin_charts(fit: Fit, model: SvmModel) -> list[Chart]:
    names = list(numeric_sources(fit) or ())
    plane = plane_of(fit, names[0], names[1]) if model.classes and len(names) == 2 else None
    if plane is None:
        return [_decision_chart(fit, model)] if model.classes == 2 else fit_charts(fit)
    chart = boundary_chart(fit, plane, _leads(model, model.decisions(plane.grid)))
    return [
        replace(
            chart,
            marks=[*chart.marks, *margin_marks(fit, model, plane)],
            legend="beside",
            size=(6.4, 4.2),
        )
    ]


def _leads(model: SvmModel, decisions: Floats) -> Floats:
    """Each class's worst contest. Unlike a count of votes it is continuous, so edges are smooth."""
    leads = np.full((len(decisions), model.classes + 1), np.inf)  # The last stands for the rest.
    for (favoured, rival), values in zip(model.sides, decisions.T, strict=True):
        leads[:, favoured] = np.minimum(leads[:, favoured], values)
        leads[:, rival] = np.minimum(leads[:, rival], -values)
    leads, chosen = leads[:, :-1], class_scores(decisions, model.sides, model.classes).argmax(1)
    leads[np.arange(len(leads)), chosen] = leads.max(axis=1) + 1e-9  # where no class wins them all
    return leads / (np.abs(leads).max() or 1.0)


def _decision_chart(fit: Fit, model: SvmModel) -> Chart:
    """In more than two dimensions, the view along the boundary."""
    rows = fit.sample.take(shown_rows(fit.n))
    decisions = model.decisions(rows)[:, 0]
    height = rows.y + np.random.default_rng(0).uniform(-0.28, 0.28, len(rows))
    marks: list[Mark] = [
        Points(decisions[rows.y == k], height[rows.y == k], colour=k) for k in (0, 1)
    ]
    marks += [
        Line([0, 0], [-0.5, 1.5], "boundary", INK, width=1.2),
        Rule(-1, label="margins"),
        Rule(1),
    ]
    return Chart(
        "Decision values of the training rows",
        "Decision value",
        fit.design.response,
        marks,
        y_ticks=dict(enumerate(map(level_name, fit.design.classes))),
        y_limits=(-0.5, 1.5),
    )
