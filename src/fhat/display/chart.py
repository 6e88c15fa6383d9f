"""Charts as plain values: axes, and the marks drawn on them.

A mark is anything with `draw(axes)`, so a picture that needs a new one brings it in its own file.
Nothing here imports matplotlib.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fhat.display.text import printable

# Okabe and Ito's colours, which readers with colour blindness can tell apart, and two more.
PALETTE = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7A5195", "#8C6D31"
)  # fmt: skip
GREY, INK = "#8A8F98", "#22262B"
_MOST_VECTOR_POINTS = 1500

Colour: TypeAlias = int | str  # a place in the palette, or a matplotlib colour
Axes: TypeAlias = Any


def colour_of(colour: Colour) -> str:
    return colour if isinstance(colour, str) else PALETTE[colour % len(PALETTE)]


def literal(text: object) -> str:
    """Text that matplotlib shows as it is: it reads `$` as mathematics and hides a leading `_`."""
    escaped = printable(str(text)).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


class Mark(Protocol):
    def draw(self, axes: Axes) -> None: ...


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    x_label: str
    y_label: str
    marks: Sequence[Mark]
    log_x: bool = False
    log_y: bool = False
    x_ticks: Mapping[Any, str] | None = None
    y_ticks: Mapping[Any, str] | None = None
    x_limits: tuple[float, float] | None = None
    y_limits: tuple[float, float] | None = None
    size: tuple[float, float] = (5.2, 3.8)  # inches
    legend: Literal["inside", "beside", "below"] = "inside"
    frame: Literal["axes", "none", "3d"] = "axes"
    x_dates: bool = False  # whether the numbers are days since 1970, to be shown as dates
    y_dates: bool = False

    def with_dates(self, columns: Collection[str]) -> "Chart":
        """Show dates on each axis that is named for one of these columns."""
        return replace(self, x_dates=self.x_label in columns, y_dates=self.y_label in columns)


@dataclass(frozen=True, eq=False)
class Line:
    x: ArrayLike
    y: ArrayLike  # NaN breaks the line
    label: str = ""
    colour: Colour = 0
    dashed: bool = False
    steps: bool = False
    dots: bool = False
    width: float = 1.8
    opacity: float = 1.0

    def draw(self, axes: Axes) -> None:
        axes.plot(
            self.x,
            self.y,
            label=literal(self.label),
            color=colour_of(self.colour),
            linestyle="--" if self.dashed else "-",
            drawstyle="steps-post" if self.steps else "default",
            marker="o" if self.dots else "",
            markersize=3,
            linewidth=self.width,
            alpha=self.opacity,
        )


@dataclass(frozen=True, eq=False)
class Points:
    x: ArrayLike
    y: ArrayLike
    label: str = ""
    colour: Colour = GREY
    shape: str = "o"
    size: float | None = None  # by default, smaller and fainter the more there are
    opacity: float = 1.0  # where `size` is given

    def draw(self, axes: Axes) -> None:
        n = max(np.size(self.x), 1)
        axes.plot(
            self.x,
            self.y,
            label=literal(self.label),
            color=colour_of(self.colour),
            linestyle="",
            marker=self.shape,
            markersize=self.size or float(np.clip(12 / n**0.2, 1.5, 5)),
            markeredgewidth=1.2 if self.shape in "+x|_" else 0,
            alpha=self.opacity if self.size else float(np.clip(3 / n**0.27, 0.15, 0.85)),
            rasterized=n > _MOST_VECTOR_POINTS,
        )


@dataclass(frozen=True, eq=False)
class Band:
    x: ArrayLike
    low: ArrayLike
    high: ArrayLike
    label: str = ""
    colour: Colour = 0
    steps: bool = False

    def draw(self, axes: Axes) -> None:
        axes.fill_between(
            self.x,
            self.low,
            self.high,
            label=literal(self.label),
            color=colour_of(self.colour),
            step="post" if self.steps else None,
            alpha=0.2,
            linewidth=0,
            zorder=2,
        )


@dataclass(frozen=True, eq=False)
class Intervals:
    """A dot with whiskers at each position."""

    at: ArrayLike
    value: ArrayLike
    low: ArrayLike
    high: ArrayLike
    label: str = ""
    colour: Colour = 0
    horizontal: bool = False

    def draw(self, axes: Axes) -> None:
        colour = colour_of(self.colour)
        whiskers = axes.hlines if self.horizontal else axes.vlines
        whiskers(self.at, self.low, self.high, color=colour, linewidth=1.8)
        dots = (self.value, self.at) if self.horizontal else (self.at, self.value)
        axes.plot(*dots, "o", color=colour, label=literal(self.label))


@dataclass(frozen=True, eq=False)
class Bars:
    at: ArrayLike
    value: ArrayLike
    label: str = ""
    colour: Colour = 0
    horizontal: bool = False
    width: ArrayLike = 0.7

    def draw(self, axes: Axes) -> None:
        bars = axes.barh if self.horizontal else axes.bar
        colour = colour_of(self.colour)
        bars(self.at, self.value, self.width, color=colour, label=literal(self.label), zorder=2)


@dataclass(frozen=True, eq=False)
class Outline:
    """A histogram that others can show through."""

    breaks: ArrayLike
    heights: ArrayLike
    label: str = ""
    colour: Colour = 0
    base: float = 0.0

    def draw(self, axes: Axes) -> None:
        colour = colour_of(self.colour)
        style = {"facecolor": (colour, 0.2), "edgecolor": colour, "linewidth": 1.2, "fill": True}
        axes.stairs(
            self.heights, self.breaks, baseline=self.base, label=literal(self.label), **style
        )


@dataclass(frozen=True)
class Rule:
    """A line across the whole chart, at `x` or at `y`."""

    x: float | None = None
    y: float | None = None
    label: str = ""
    colour: Colour = GREY
    dashed: bool = True

    def draw(self, axes: Axes) -> None:
        line, at = (axes.axhline, self.y) if self.x is None else (axes.axvline, self.x)
        style = "--" if self.dashed else "-"
        line(at, color=colour_of(self.colour), ls=style, lw=1, label=literal(self.label))


@dataclass(frozen=True, eq=False)
class Labels:
    """Text beside points."""

    x: ArrayLike
    y: ArrayLike
    texts: Sequence[object]
    colour: Colour = INK

    def draw(self, axes: Axes) -> None:
        middle = np.mean(axes.get_xlim())
        for x, y, text in zip(np.asarray(self.x), np.asarray(self.y), self.texts, strict=True):
            leftwards = x > middle  # keeps a label within the axes
            axes.annotate(
                literal(text),
                (x, y),
                xytext=(-4 if leftwards else 4, 0),
                textcoords="offset points",
                ha="right" if leftwards else "left",
                va="center",
                fontsize=7.5,
                color=colour_of(self.colour),
            )


@dataclass(frozen=True, eq=False)
class Regions:
    """Shades a grid by its most probable class, and draws the boundaries between classes."""

    x: ArrayLike
    y: ArrayLike
    probabilities: np.ndarray  # (len(y), len(x), classes)
    shaded: bool = True
    dashed: bool = False
    colour: Colour = INK
    label: str = ""

    def draw(self, axes: Axes) -> None:
        classes = self.probabilities.shape[-1]
        style = {"colors": colour_of(self.colour), "linestyles": "--" if self.dashed else "-"}
        for k in range(classes):
            rival = np.delete(self.probabilities, k, axis=-1).max(axis=-1)
            lead = self.probabilities[..., k] - rival - 1e-12 * k  # ties go to the first class
            if self.shaded and np.nanmax(lead) >= 0:
                axes.contourf(self.x, self.y, lead, [-1e-15, 9], colors=colour_of(k), alpha=0.13)
            if k > 0 and np.nanmin(lead) < 0 < np.nanmax(lead):
                axes.contour(self.x, self.y, lead, [0], linewidths=1.2, **style)
        Line([], [], self.label, self.colour, self.dashed, width=1.2).draw(axes)
