"""Histograms, box plots, facets and the scatterplot matrix, as chart values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.assess.exploration.columns import Groups, numbers_in
from fhat.core.pictures import shown_rows
from fhat.core.settings import refuse, whole
from fhat.data.columns import Factor, as_factor
from fhat.data.frame import Frame
from fhat.display.chart import (
    GREY,
    INK,
    Axes,
    Bars,
    Chart,
    Line,
    Mark,
    Outline,
    Points,
    colour_of,
    literal,
)
from fhat.display.numbers import date, number, shortened
from fhat.numerics.arrays import Floats
from fhat.numerics.summaries import bin_counts, round_breaks

PANEL = (3.8, 2.9)
_MOST_BARS, _MOST_MEANS, _MOST_PAIRED_POINTS = 12, 25, 300_000


def breaks_for(values: Floats, bins: Any) -> Floats:
    """`bins` is a rough number, the breaks themselves, or None for Sturges' rule."""
    if np.ndim(bins) > 0:
        breaks = pd.to_numeric(np.ravel(bins), errors="coerce").astype(float)
        if len(breaks) < 2 or not (np.isfinite(breaks).all() and np.all(np.diff(breaks) > 0)):
            raise refuse("bins", bins, "a number of bins, or rising breaks")
        return breaks
    if len(values) == 0:
        return np.array([0.0, 1.0])
    bins = (
        int(np.ceil(np.log2(len(values)) + 1)) if bins is None else whole(1, 10_000)("bins", bins)
    )
    return round_breaks(values.min(), values.max(), bins)


def histogram_chart(frame: Frame, name: str, groups: Groups, bins: Any = None) -> Chart:
    values = numbers_in(frame, name)
    known = ~np.isnan(values)
    breaks = breaks_for(values[known], bins)
    widths = np.diff(breaks)
    even = np.allclose(widths, widths[0], rtol=1e-3, atol=0)
    marks: list[Mark] = []
    for colour, label in enumerate(groups.labels):
        counts = bin_counts(values[known & (groups.codes == colour)], breaks)
        heights = counts if even else counts / widths
        if len(groups.keys) == 1:
            marks.append(Bars(breaks[:-1] + widths / 2, heights, width=0.96 * widths))
        else:
            marks.append(Outline(breaks, heights, label, colour))
    label = "Rows" if even else "Rows per unit"
    return Chart(name, "", label, marks, size=PANEL, x_dates=frame.is_dated(name))


def count_chart(name: str, factor: Factor) -> Chart:
    counts = factor.counts()
    few = len(counts) <= _MOST_BARS
    shown = np.arange(len(counts)) if few else np.argsort(-counts, kind="stable")[:_MOST_BARS]
    names = factor.names
    ticks = {-at: shortened(names[level]) for at, level in enumerate(shown)}
    label = "Rows" if few else f"Rows, for {len(shown)} of {len(counts):,} levels"
    bars = Bars(list(ticks), counts[shown], colour=2, horizontal=True)
    spare = 0.6 + max(3 - len(shown), 0) / 2  # so that a lone bar does not fill the panel
    limits = 1 - len(shown) - spare, spare
    return Chart(name, label, "", [bars], y_ticks=ticks, y_limits=limits, size=PANEL)


@dataclass(frozen=True, eq=False)
class Boxes:
    """Quartiles, whiskers to the last value within 1.5 box lengths, and the values beyond."""

    samples: Sequence[Floats]

    def draw(self, axes: Axes) -> None:
        drawn = axes.boxplot(
            list(self.samples),
            positions=range(len(self.samples)),
            widths=0.6,
            patch_artist=True,
            manage_ticks=False,
            showfliers=False,
            boxprops={"facecolor": f"{colour_of(0)}40", "edgecolor": colour_of(0)},
            medianprops={"color": INK, "linewidth": 1.6},
            whiskerprops={"color": colour_of(0)},
            capprops={"color": colour_of(0)},
        )
        ends = np.reshape([cap.get_ydata()[0] for cap in drawn["caps"]], (-1, 2))
        beyond = [
            v[(v < low) | (v > high)] for v, (low, high) in zip(self.samples, ends, strict=True)
        ]
        places = np.repeat(range(len(beyond)), list(map(len, beyond)))
        Points(places, np.concatenate(beyond), size=3).draw(axes)


def box_chart(frame: Frame, name: str, groups: Groups) -> Chart:
    values = numbers_in(frame, name)
    samples = [values[rows][~np.isnan(values[rows])] for rows in groups.rows()]
    return Chart(
        name,
        ", ".join(groups.keys),
        "",
        [Boxes(samples)],
        x_ticks=dict(enumerate(map(shortened, groups.labels))),
        x_limits=(-0.6, len(samples) - 0.4),
        size=(max(PANEL[0], 0.22 * len(samples)), PANEL[1]),
        y_dates=frame.is_dated(name),
    )


def _limits(values: Floats) -> tuple[float, float]:
    known = values[~np.isnan(values)]
    low, high = (known.min(), known.max()) if len(known) else (0.0, 0.0)
    margin = 0.05 * (high - low) or max(0.5, 1e-6 * abs(low))
    return low - margin, high + margin


def facet_charts(frame: Frame, x_name: str, y_name: str, groups: Groups) -> list[Chart]:
    """The mean of y at each x; or, where x has many values, in each of ten runs of them."""
    column, y, ticks = frame.column(x_name), numbers_in(frame, y_name), None
    if isinstance(column, Factor):
        x = np.where(column.codes < 0, np.nan, column.codes)
        step = len(column.levels) // (_MOST_MEANS + 1) + 1
        ticks = dict(list(enumerate(map(shortened, column.names)))[::step])
    else:
        x = numbers_in(frame, x_name)
    at_each = ticks is not None or len(as_factor(x).levels) <= _MOST_MEANS
    x_limits = (-0.5, len(column.levels) - 0.5) if isinstance(column, Factor) else _limits(x)
    limits: dict[str, Any] = {"x_limits": x_limits, "y_limits": _limits(y)}
    charts: list[Chart] = []
    for label, rows in zip(groups.labels, groups.rows(), strict=True):
        table = pd.DataFrame({"x": x[rows], "y": y[rows]}).dropna()
        runs = (
            table["x"]
            if at_each
            else np.ceil(table["x"].rank(pct=True) * min(10, len(table) // 3 + 1))
        )
        means, shown = table.groupby(runs.to_numpy()).mean(), table.iloc[shown_rows(len(table))]
        marks: list[Mark] = [
            Points(shown["x"], shown["y"]),
            Line(means["x"], means["y"], "" if charts else "mean", 1, dots=True),
        ]
        title = f"{', '.join(groups.keys)} = {label}" if label else y_name
        charts.append(Chart(title, x_name, y_name, marks, x_ticks=ticks, size=PANEL, **limits))
    return [chart.with_dates([*filter(frame.is_dated, (x_name, y_name))]) for chart in charts]


@dataclass(frozen=True)
class _Diagonal:
    """The frame of a scatterplot matrix, with each column's name and range."""

    names: Sequence[str]
    ranges: Sequence[str]

    def draw(self, axes: Axes) -> None:
        size = len(self.names)
        axes.hlines(-np.arange(size + 1), 0, size, color=GREY, linewidth=0.6, clip_on=False)
        axes.vlines(np.arange(size + 1), -size, 0, color=GREY, linewidth=0.6, clip_on=False)
        for at, (name, reach) in enumerate(zip(self.names, self.ranges, strict=True)):
            fitting = min(9.5, 100 / max(len(name), 1))
            axes.text(
                at + 0.5,
                -at - 0.08,
                literal(name),
                ha="center",
                va="top",
                size=fitting,
                weight="bold",
            )
            axes.text(
                at + 0.5, -at - 0.26, reach, ha="center", va="top", size=min(7, 125 / len(reach))
            )


def pairs_chart(frame: Frame, names: Sequence[str], groups: Groups) -> Chart:
    """All cells share one pair of axes: matplotlib takes seconds to lay out a hundred."""
    size = len(names)
    rows = np.random.default_rng(0).permutation(len(frame))[: _MOST_PAIRED_POINTS // size**2]
    scaled, ranges, marks = [], [], list[Mark]()
    for at, name in enumerate(names):
        values = numbers_in(frame, name)
        known, (low, high) = values[~np.isnan(values)], _limits(values)
        scaled.append((values[rows] - low) / (high - low))
        write = (lambda days: date(days // 1)) if frame.is_dated(name) else number
        ranges.append(f"{write(known.min())} to {write(known.max())}" if len(known) else "empty")
        counts = np.histogram((known - low) / (high - low), 16, (0.04, 0.96))[0]
        heights = 0.55 * counts / max(counts.max(), 1) - at - 1
        marks.append(Outline(at + np.linspace(0.04, 0.96, 17), heights, "", GREY, -at - 1))
    up, across = np.nonzero(~np.eye(size, dtype=bool))
    x, y = np.array(scaled)[across] + across[:, None], np.array(scaled)[up] - up[:, None] - 1
    dot = float(np.clip(9 / len(rows) ** 0.22, 1.2, 4))
    for colour, label in enumerate(groups.labels):
        own = groups.codes[rows] == colour
        marks.append(
            Points(x[:, own].ravel(), y[:, own].ravel(), "", colour, size=dot, opacity=0.6)
        )
        marks.append(Points([], [], label, colour, size=6))
    side = max(4.5, 1.15 * size)
    return Chart(
        "Each pair of columns" + f", in {len(rows):,} random rows" * (len(rows) < len(frame)),
        "",
        "",
        [*marks, _Diagonal(list(map(shortened, names)), ranges)],
        x_limits=(0, size),
        y_limits=(-size, 0),
        size=(side + (len(groups.keys) > 1), side),
        legend="beside",
        frame="none",
    )
