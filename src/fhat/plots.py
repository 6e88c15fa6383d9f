"""Pictures of a table, a function or a fit. Each is a matplotlib Figure.

They leave out missing and infinite values. `by` names one or more columns to group rows by.
"""

from typing import Any

from fhat.assess.exploration import table_charts
from fhat.assess.exploration.columns import groups_of, numeric_names, table_of
from fhat.assess.exploration.landscape import landscape
from fhat.core.settings import real, whole
from fhat.data.frame import Frame
from fhat.display.chart import PALETTE, Chart
from fhat.display.figure import Figure, to_figure
from fhat.display.surfaces import Contours, Heat, Surface
from fhat.errors import DataError, SettingError

__all__ = ["box", "contour", "facets", "heatmap", "histogram", "pairs", "panels", "surface"]

_MOST_PANELS, _MOST_PAIRED, _MOST_BOXES = 60, 25, 200


def _columns(frame: Frame, columns: Any, by: Any, most: int) -> list[str]:
    names = numeric_names(frame, columns, but=by)
    if len(names) > most:
        raise DataError(
            f"{len(names):,} columns are past the limit of {most} for this picture. "
            "Name fewer in `columns`."
        )
    return names


def histogram(data: Any, columns: Any = None, *, bins: Any = None, by: Any = None) -> Figure:
    """A histogram of each numeric column, with R's round breaks and bins closed on the right.

    `bins` is a rough number of bins, or the breaks themselves.

    >>> import fhat as fh
    >>> figure = fh.plots.histogram(fh.datasets.load("Auto"), "mpg", bins=15)
    """
    frame = table_of(data)
    groups, names = groups_of(frame, by, len(PALETTE)), _columns(frame, columns, by, _MOST_PANELS)
    return to_figure([table_charts.histogram_chart(frame, name, groups, bins) for name in names])


def box(data: Any, columns: Any = None, *, by: Any = None) -> Figure:
    """Box plots of each numeric column, side by side for the groups.

    >>> import fhat as fh
    >>> figure = fh.plots.box(fh.datasets.load("Auto"), "mpg", by="cylinders")
    """
    frame = table_of(data)
    groups, names = groups_of(frame, by, _MOST_BOXES), _columns(frame, columns, by, _MOST_PANELS)
    return to_figure([table_charts.box_chart(frame, name, groups) for name in names])


def pairs(data: Any, columns: Any = None, *, by: Any = None) -> Figure:
    """A scatterplot matrix, coloured by group. A cell has its column across and its row up.

    >>> import fhat as fh
    >>> figure = fh.plots.pairs(fh.datasets.load("iris"), by="Species")
    """
    frame = table_of(data)
    groups, names = groups_of(frame, by, len(PALETTE)), _columns(frame, columns, by, _MOST_PAIRED)
    return to_figure([table_charts.pairs_chart(frame, names, groups)])


def facets(data: Any, x: str, y: str, *, by: Any = None) -> Figure:
    """`y` against `x` in a panel for each group, on shared scales, with a line through the means.

    >>> import fhat as fh
    >>> figure = fh.plots.facets(fh.datasets.load("ChickWeight"), "Time", "weight", by="Diet")
    """
    frame = table_of(data)
    groups = groups_of(frame, by, _MOST_PANELS)
    return to_figure(table_charts.facet_charts(frame, str(x), str(y), groups))


def contour(source: Any, x: Any = None, y: Any = None, *, levels: int = 12) -> Figure:
    """Contours of a function `f(x, y)`, of a matrix with a row per x, or of a fit's predictions.

    For a function or a matrix, `x` and `y` are (low, high) or rising values. For a fit they name
    two predictors, by default the first numeric ones; the others are held at typical values.

    >>> import fhat as fh
    >>> figure = fh.plots.contour(lambda x, y: x * y, (-1, 1))
    """
    land = landscape(source, x, y)
    lines = Contours(land.x, land.y, land.z, whole(1, 200)("levels", levels))
    return to_figure([land.chart(*land.rows, lines)])


def heatmap(source: Any, x: Any = None, y: Any = None) -> Figure:
    """As `contour`, with colour for height.

    >>> import fhat as fh
    >>> figure = fh.plots.heatmap(fh.knn("mpg ~ weight + year", fh.datasets.load("Auto"), k=9))
    """
    land = landscape(source, x, y)
    return to_figure([land.chart(Heat(land.x, land.y, land.z, land.label))])


def surface(
    source: Any, x: Any = None, y: Any = None, *, turn: float = -60, tilt: float = 25
) -> Figure:
    """As `contour`, in three dimensions. `turn` and `tilt` are the viewpoint, in degrees.

    >>> import fhat as fh
    >>> figure = fh.plots.surface(lambda x, y: x * y, (-1, 1), turn=30)
    """
    land = landscape(source, x, y)
    sheet = Surface(land.x, land.y, land.z, land.label, real()("turn", turn), real()("tilt", tilt))
    return to_figure([land.chart(sheet, frame="3d", size=(5.6, 4.8))])


def panels(*results: Any, columns: int | None = None) -> Figure:
    """The pictures of several results in one figure. Each may be a list from its `charts()`.

    >>> import fhat as fh
    >>> len(fh.plots.panels(fh.scenarios.curved(), fh.scenarios.wiggly()).axes)
    2
    """
    lists = [each.charts() if hasattr(each, "charts") else each for each in results]
    charts = [chart for each in lists for chart in (each if isinstance(each, list) else [each])]
    if not 1 <= len(charts) <= _MOST_PANELS or not all(isinstance(c, Chart) for c in charts):
        raise SettingError(
            f"panels needs results that have from 1 to {_MOST_PANELS} pictures in all."
        )
    return to_figure(charts, columns and whole(1, _MOST_PANELS)("columns", columns))
