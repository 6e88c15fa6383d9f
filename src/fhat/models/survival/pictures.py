"""Survival curves as charts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fhat.data.design import Design
from fhat.data.syntax import Call, deparse, parse
from fhat.display.chart import INK, Axes, Band, Chart, Line, Mark, Points, colour_of, literal
from fhat.display.numbers import number
from fhat.models.survival.product_limit import Curve, survival_bounds
from fhat.numerics.arrays import Floats, Ints

MOST_LABELLED = 8
_MOST_BANDS = 2
_MOST_STEPS = 1000
_MOST_CENSOR_MARKS = 300


def thinned(size: int, most: int = _MOST_STEPS) -> Ints:
    """Evenly spread positions, with both ends: more steps than these cannot be seen."""
    return np.unique(np.linspace(0, size - 1, min(size, most)).astype(np.intp))


def step_marks(
    times: Floats, heights: Sequence[Floats], label: str, place: int, curves: int
) -> list[Mark]:
    """The curve, and its band if there are few enough. `heights` is (survival, lower, upper)."""
    x = np.append(min(times[0], 0.0), times)
    survival, low, high = (np.append(1.0, values) for values in heights)
    named = 1 < curves <= MOST_LABELLED
    width = 1.8 if curves <= MOST_LABELLED else 0.8
    line = Line(x, survival, label * named, place, steps=True, width=width)
    return [Band(x, low, high, colour=place, steps=True), line] if curves <= _MOST_BANDS else [line]


def survival_chart(title: str, design: Design, marks: Sequence[Mark], extra: float = 0.0) -> Chart:
    match parse(design.response):
        case Call(_, (*_, time, _)):
            label = deparse(time).strip("`")
        case _:
            label = "Time"
    label = "Time" if label == "(time)" else label
    size = (6.0, 4.0 + extra)
    return Chart(title, label, "Probability of survival", marks, y_limits=(-0.02, 1.02), size=size)


def product_limit_chart(
    design: Design, names: Sequence[str], curves: Sequence[Curve], interval: str
) -> Chart:
    marks: list[Mark] = []
    for place, (name, curve) in enumerate(zip(names, curves, strict=True)):
        shown = thinned(len(curve.times))
        survival = curve.survival[shown]
        bounds = survival_bounds(survival, curve.log_error[shown], interval, 0.95)
        marks += step_marks(curve.times[shown], (survival, *bounds), name, place, len(curves))
        lost = np.flatnonzero(curve.censored)
        if len(lost) <= _MOST_CENSOR_MARKS:
            marks.append(Points(curve.times[lost], curve.survival[lost], "", place, "|", 7))
    if len(curves) > MOST_LABELLED:
        return survival_chart("Kaplan-Meier curves", design, marks)
    title = "Kaplan-Meier curve" + "s" * (len(curves) > 1)
    title += ", with 95% bands" * (len(curves) <= _MOST_BANDS)
    return survival_chart(title, design, [*marks, AtRisk(names, curves)], 0.17 * len(curves) + 0.3)


def _shortened(group: str) -> str:
    """Only the level, as in `Male`; but a number alone would pass for a count."""
    level = group.rpartition("=")[2]
    return level if any(map(str.isalpha, level)) else group


@dataclass(frozen=True, eq=False)
class AtRisk:
    """A table under the axis: how many rows each group has at risk at each tick."""

    names: Sequence[str]
    curves: Sequence[Curve]

    def draw(self, axes: Axes) -> None:
        from matplotlib.ticker import MaxNLocator

        low, high = axes.get_xlim()
        ticks = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(low, high)
        ticks = ticks[(ticks >= low) & (ticks <= high)]
        axes.set_xticks(ticks)

        def write(text: str, x: float | None, line: int, colour: str = INK) -> None:
            axes.annotate(
                literal(text),
                (x or 0.0, 0),
                xycoords=("axes fraction" if x is None else "data", "axes fraction"),
                xytext=(-10 * (x is None), -38 - 12 * line),
                textcoords="offset points",
                ha="right" if x is None else "center",
                fontsize=8,
                color=colour,
                annotation_clip=False,
            )

        alone = len(self.curves) == 1
        write("At risk", None, alone)
        for place, (name, curve) in enumerate(zip(self.names, self.curves, strict=True)):
            if not alone:
                write(
                    ", ".join(map(_shortened, name.split(", ")))[:24],
                    None,
                    place + 1,
                    colour_of(place),
                )
            for tick, at_risk in zip(ticks, curve.at_risk_at(ticks), strict=True):
                write(number(round(at_risk)), tick, place + 1, colour_of(place))
