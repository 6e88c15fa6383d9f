"""The pictures of principal components, and the scatter plot that clusters share with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fhat.core.fit import Fit
from fhat.core.pictures import shown_rows
from fhat.core.settings import refuse, whole
from fhat.data.columns import Factor
from fhat.display.chart import (
    GREY,
    INK,
    PALETTE,
    Axes,
    Bars,
    Chart,
    Line,
    Mark,
    Points,
    literal,
)
from fhat.display.text import cell_len
from fhat.errors import SettingError
from fhat.models.unsupervised.columns import factor_for_rows, row_names, texts_for_rows
from fhat.numerics.arrays import Floats, Ints

MOST_GROUPS = 32
_MOST_NAMED_ROWS = 60
_MOST_LABELS = 2000
_MOST_ARROWS = 12
_MOST_BARS = 100
_SHAPES = "o^sD"


def grouped_points(x: Floats, y: Floats, codes: Ints, names: Sequence[str]) -> list[Mark]:
    """A colour for each group and, once those run out, another shape."""
    marks: list[Mark] = []
    for place, name in enumerate(names):
        members, shape = codes == place, _SHAPES[place // len(PALETTE) % len(_SHAPES)]
        label = name if len(names) <= MOST_GROUPS else ""
        marks.append(Points(x[members], y[members], label, place, shape))
    if np.any(codes < 0):
        marks.append(Points(x[codes < 0], y[codes < 0], "NA"))
    return marks


def component_label(place: int, share: float) -> str:
    return f"PC{place + 1} ({share:.0%} of variance)"


def biplot(fit: Fit, components: Any, colour: Any, labels: Any) -> Chart:
    model = fit.model
    if np.shape(components) != (2,):
        raise refuse("components", components, "two numbers, as in (1, 3)")
    pair = [whole(1, len(model.deviations))("components", each) - 1 for each in components]
    shown, frame = shown_rows(fit.n), fit.sample.frame
    x, y = model.predict(fit.sample.take(shown))[:, pair].T
    marks: list[Mark] = [Points(x, y, colour=0)]
    if colour is not None:
        groups: Factor = factor_for_rows(frame, colour, "colour")[shown]
        if len(groups.levels) > MOST_GROUPS:
            raise SettingError(
                f"`colour` has {len(groups.levels):,} distinct values, past the limit of "
                f"{MOST_GROUPS}. Pool them into fewer groups."
            )
        marks = grouped_points(x, y, groups.codes, groups.names)
    axes = model.axes[:, pair]
    reach = np.hypot(*axes.T)
    if len(axes) <= 10 * _MOST_ARROWS and reach.any():  # Among thousands, no column stands out.
        longest = np.argsort(-reach, kind="stable")[:_MOST_ARROWS]
        longest = longest[reach[longest] > 0.02 * reach.max()]
        tips = axes[longest] * 0.8 * np.hypot(x, y).max() / reach.max()
        marks.append(Arrows(tips, [fit.design.columns[at] for at in longest]))
    if labels is not None:
        texts = texts_for_rows(frame, labels, "labels")
        marks.append(RoomyLabels(x, y, [texts[row] for row in shown]))
    elif fit.n <= _MOST_NAMED_ROWS and colour is None:
        marks.append(RoomyLabels(x, y, row_names(frame)))
    across, up = (component_label(place, model.shares[place]) for place in pair)
    title = "Biplot" if any(isinstance(mark, Arrows) for mark in marks) else "Scores"
    return Chart(title, across, up, marks, size=(6.0, 5.0), legend="beside")


def scree_chart(shares: Floats) -> Chart:
    shares = shares[:_MOST_BARS]
    numbers = np.arange(1, len(shares) + 1)
    marks: list[Mark] = [
        Bars(numbers, shares, "each"),
        Line(numbers, np.cumsum(shares), "cumulative", 1, dots=True),
    ]
    ticks = {int(number): str(number) for number in numbers} if len(shares) <= 15 else None
    return Chart("Scree plot", "Component", "Share of variance", marks, x_ticks=ticks)


@dataclass(frozen=True, eq=False)
class Arrows:
    """From the origin to each tip, on axes of equal scale so that angles can be read."""

    tips: Floats
    names: Sequence[str]

    def draw(self, axes: Axes) -> None:
        colour = PALETTE[1]
        style = {"arrowstyle": "->", "color": colour, "shrinkA": 0, "shrinkB": 0}
        for (x, y), name in zip(self.tips, self.names, strict=True):
            axes.annotate("", (x, y), (0, 0), arrowprops=style)
            sideways = abs(x) > 0.4 * abs(y)
            across = ("left" if x > 0 else "right") if sideways else "center"
            up = "center" if sideways else "bottom" if y > 0 else "top"
            axes.text(1.02 * x, 1.02 * y, literal(name), ha=across, va=up, color=INK, size=9)
        axes.update_datalim(1.35 * self.tips)
        axes.set_aspect("equal", adjustable="datalim")
        axes.autoscale_view()


@dataclass(frozen=True, eq=False)
class RoomyLabels:
    """Names beside points, the outermost first. One that fits on no side is left out."""

    x: Floats
    y: Floats
    texts: Sequence[str]

    def draw(self, axes: Axes) -> None:
        axes.autoscale_view()
        axes.apply_aspect()
        to_points, size = 72 / axes.figure.dpi, 7
        points = axes.transData.transform(np.column_stack([self.x, self.y])) * to_points
        corners = axes.bbox.get_points() * to_points
        boxes = [
            text.get_window_extent().extents * to_points for text in axes.texts if text.get_text()
        ]
        taken = np.vstack([np.hstack([points - 1, points + 1]), *boxes])
        for row in np.argsort(-np.hypot(self.x, self.y))[:_MOST_LABELS]:
            half = np.array([0.31 * size * cell_len(self.texts[row]), 0.55 * size])
            for side in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                shift = side * (half + 3.5)
                low, high = points[row] + shift - half, points[row] + shift + half
                clashes = np.all((low < taken[:, 2:]) & (high > taken[:, :2]), axis=1)
                if not clashes.any() and np.all((low > corners[0]) & (high < corners[1])):
                    style = {"ha": "center", "va": "center", "fontsize": size, "color": GREY}
                    at, text = (self.x[row], self.y[row]), literal(self.texts[row])
                    axes.annotate(text, at, shift, textcoords="offset points", **style)
                    taken = np.vstack([taken, [*low, *high]])
                    break
