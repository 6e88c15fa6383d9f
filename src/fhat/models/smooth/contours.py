"""A surface over two predictors, drawn as a contour map."""

from dataclasses import dataclass

import numpy as np

from fhat.core.pictures import shown_rows
from fhat.display.chart import INK, Axes, Chart, Points
from fhat.numerics.arrays import Floats

_NEAR = 0.1  # of each axis: farther than this from every row, the surface is not drawn


@dataclass(frozen=True, eq=False)
class Contours:
    across: Floats
    up: Floats
    heights: Floats  # (up, across); NaN is left blank

    def draw(self, axes: Axes) -> None:
        style = {"cmap": "YlGnBu", "alpha": 0.6, "antialiased": False}
        shaded = axes.contourf(self.across, self.up, self.heights, 12, **style)
        axes.figure.colorbar(shaded, ax=axes).outline.set_visible(False)
        axes.grid(False)


def contour_chart(
    title: str, names: list[str], axes: list[Floats], heights: Floats, rows: Floats
) -> Chart:
    """`heights` is (up, across). It is shown only near `rows`: elsewhere it is extrapolation."""
    from scipy.spatial import KDTree

    rows = np.unique(rows[shown_rows(len(rows))], axis=0)
    spans = np.array([np.ptp(axis) for axis in axes])
    distance = KDTree(rows / spans).query(np.stack(np.meshgrid(*axes), axis=-1) / spans)[0]
    surface = Contours(axes[0], axes[1], np.where(distance <= _NEAR, heights, np.nan))
    points = Points(rows[:, 0], rows[:, 1], colour=INK, size=2.0, opacity=0.45)
    return Chart(title, names[0], names[1], [surface, points])
