"""Where any classifier changes its mind, over two predictors (ISL figures 2.13 and 4.6)."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from fhat.assess.classification.scored import require_classifier
from fhat.assess.cross_validation import require_fit
from fhat.assess.new_rows import labelled_rows
from fhat.core.fit import Fit
from fhat.core.inputs import Inputs, predictor_name
from fhat.core.pictures import Plane, boundary_chart, plane_of
from fhat.core.predictions import decide, merits
from fhat.data.columns import Factor, level_name
from fhat.display.calls import recorded
from fhat.display.chart import Chart
from fhat.display.values import Facts, Summary, shows_summary
from fhat.errors import DataError, listing
from fhat.numerics.arrays import Array


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Boundary:
    fit: Fit
    plane: Plane
    chart: Chart
    decided: Array  # the class at each point of the grid

    def summary(self) -> Summary:
        plane, names = self.plane, [level_name(level) for level in self.fit.classes]
        shares = np.bincount(self.decided, minlength=len(names)) / len(self.decided)
        parts = [f"`{n}` in {share:.0%}" for n, share in zip(names, shares, strict=True) if share]
        finding = (
            f"Over the range of `{plane.x_name}` and `{plane.y_name}`, the fit predicts "
            f"{listing(parts, quote='')} of the area. Use .plot() to see where."
        )
        facts = {"Method": self.fit.method.title, "Formula": self.fit.design.text}
        if len(self.fit.design.sources) > 2:
            facts["Other predictors"] = "held at their medians or commonest levels"
        return Summary("Decision boundary", [Facts(facts)], finding)

    def charts(self) -> list[Chart]:
        return [self.chart]


@recorded
def boundary(
    fit: Fit,
    x: str | None = None,
    y: str | None = None,
    *,
    data: Any = None,
    threshold: float | None = None,
    costs: Any = None,
) -> Boundary:
    """The predicted class over the numeric predictors `x` and `y`: by default, the first two.

    Other predictors are held at their medians or commonest levels. The points are the training
    rows, or those of `data`. `threshold` and `costs` move the boundary as in `fit.predict`.

    >>> import fhat as fh
    >>> fit = fh.qda("Species ~ .", fh.datasets.load("iris"))
    >>> fh.boundary(fit, "Petal.Length", "Petal.Width").plot().axes[0].get_xlabel()
    'Petal.Length'
    """
    require_classifier("boundary", require_fit(fit, "boundary"))
    rows = labelled_rows(fit, data)
    named = [predictor_name(fit, name) for name in (x, y) if name is not None]
    inputs = Inputs.of(fit, rows)
    others = (name for name in fit.design.sources if name not in named)
    spare = (n for n in others if not isinstance(c := inputs.column(n), Factor) and np.ptp(c) > 0)
    names = [*named, *islice(spare, 2 - len(named))][:: -1 if x is None and y is not None else 1]
    plane = plane_of(fit, names[0], names[1], rows) if len(set(names)) == 2 else None
    if plane is None:
        raise DataError(
            "A decision boundary needs two numeric predictors that vary, and a formula that is "
            f"defined between their values, but has {listing(names) or 'none'}. "
            "Name two as `x` and `y`, or use fh.effects."
        )
    chances, event = fit.model.predict(plane.grid), fit.event_position
    chart = boundary_chart(fit, plane, merits(fit.design, chances, event, threshold, costs))
    if hasattr(fit.model, "boundary_marks") and threshold is None and costs is None:
        chart = replace(chart, marks=[*chart.marks, *fit.model.boundary_marks(fit, plane)])
    return Boundary(fit, plane, chart, decide(fit.design, chances, event, threshold, costs))
