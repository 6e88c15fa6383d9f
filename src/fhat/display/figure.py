"""Charts as matplotlib figures. pyplot is not involved, so figures are freed like any value."""

import io
import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import matplotlib
import matplotlib.figure
from matplotlib import dates, ticker

from fhat.display.chart import GREY, INK, Axes, Chart, literal
from fhat.display.numbers import number

_STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "text.color": INK,
    "text.usetex": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#ECEEF1",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.fontsize": 8.5,
    "legend.edgecolor": "none",
}
_CALENDAR = (-719_162, 2_932_896)  # the years 1 to 9999, in days since 1970


class Figure(matplotlib.figure.Figure):
    """A matplotlib Figure that shows itself in a notebook, and in a window on `show()`."""

    def _repr_png_(self) -> bytes:
        return self.to_bytes("png")

    def show(self, warn: bool = True) -> None:
        from matplotlib import pyplot

        pyplot.figure(FigureClass=lambda *_, **__: self)  # type: ignore[arg-type]
        pyplot.show()

    def to_bytes(self, file_format: str) -> bytes:
        """The same bytes for the same figure: no date, and no random names."""
        buffer = io.BytesIO()
        metadata = {"Date": None, "Creator": None} if file_format == "svg" else None
        as_text = matplotlib.rc_context({"svg.hashsalt": "fhat", "svg.fonttype": "none"})
        with as_text, warnings.catch_warnings():
            if file_format == "svg":  # The reader's browser has the glyphs that matplotlib lacks.
                warnings.filterwarnings("ignore", "Glyph .* missing from font")
            self.savefig(buffer, format=file_format, dpi=130, metadata=metadata)
        return buffer.getvalue()


def to_figure(charts: Sequence[Chart], columns: int | None = None) -> Figure:
    """A panel per chart, in rows of `columns`."""
    columns = columns or (len(charts) if len(charts) <= 2 else 2 if len(charts) == 4 else 3)
    rows = -(-len(charts) // columns)
    width, height = (max(sizes) for sizes in zip(*(chart.size for chart in charts), strict=True))
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
        for place, chart in enumerate(charts, 1):
            projection = "3d" if chart.frame == "3d" else None
            _draw(chart, figure.add_subplot(rows, columns, place, projection=projection))
    return figure


def _draw(chart: Chart, axes: Axes) -> None:
    for mark in chart.marks:
        mark.draw(axes)
    axes.set(
        title=literal(chart.title), xlabel=literal(chart.x_label), ylabel=literal(chart.y_label)
    )
    for name, log, ticks, limits, dated in (
        ("x", chart.log_x, chart.x_ticks, chart.x_limits, chart.x_dates),
        ("y", chart.log_y, chart.y_ticks, chart.y_limits, chart.y_dates),
    ):
        axis = getattr(axes, f"{name}axis")
        if log:
            axes.set(**{f"{name}scale": "log"})
            low, high = sorted(axis.get_view_interval())
            steps = (1,) if high > 1e3 * low else (1, 2, 5) if high > 8 * low else range(1, 10)
            axis.set_major_locator(ticker.LogLocator(subs=tuple(steps)))
            axis.set_major_formatter(lambda value, _: number(float(value)))
            axis.set_minor_locator(ticker.NullLocator())
        if ticks is not None:
            axis.set_ticks(list(ticks), [literal(text) for text in ticks.values()])
        if limits is not None:
            axes.set(**{f"{name}lim": limits})
        if dated and ticks is None:
            _show_dates(axis)
    if chart.x_ticks is None and chart.frame == "axes" and not (chart.log_x or chart.x_dates):
        _space_numbers(axes, chart)
    if chart.x_ticks and _are_crowded([*map(len, chart.x_ticks.values())], chart):
        axes.tick_params(axis="x", labelrotation=45, labelrotation_mode="xtick")
    if chart.frame == "none":
        axes.set_axis_off()
    if axes.get_legend_handles_labels()[0]:
        axes.legend(**_legend_place(chart))


def _show_dates(axis: Any) -> None:
    if all(_CALENDAR[0] < end < _CALENDAR[1] for end in axis.get_view_interval()):
        locator = dates.AutoDateLocator(minticks=3, maxticks=8)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))


def _room(chart: Chart) -> float:
    """About how many characters fit along the x axis."""
    return 10.5 * (chart.size[0] - 0.5) - max(map(len, (chart.y_ticks or {}).values()), default=0)


def _are_crowded(lengths: list[int], chart: Chart) -> bool:
    """Whether level labels of these lengths would touch, all together or in some pair."""
    widest_pair = max(map(sum, pairwise(lengths)), default=0)
    return sum(lengths) > 9 * chart.size[0] or widest_pair / 2 * len(lengths) > _room(chart)


def _space_numbers(axes: Axes, chart: Chart) -> None:
    """matplotlib leaves room for about four digits at each tick."""
    longest = max((len(f"{tick:.10g}") for tick in axes.get_xticks()), default=0)
    if longest > 4 and isinstance(axes.xaxis.get_major_locator(), ticker.AutoLocator):
        axes.locator_params("x", nbins=max(int(_room(chart) / (longest + 1)), 2))


def _legend_place(chart: Chart) -> dict[str, Any]:
    if chart.legend == "below":
        width, height = chart.size
        anchor, columns = (0.5, -0.5 / (height - 1.2)), 4 if width > 4.8 else 2
        return {
            "loc": "upper center",
            "bbox_to_anchor": anchor,
            "ncols": columns,
            "columnspacing": 1,
        }
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    return beside if chart.legend == "beside" else {"loc": "best"}
