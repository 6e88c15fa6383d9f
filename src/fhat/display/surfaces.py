"""Marks for a value over a grid: contours, heat maps and surfaces."""

from dataclasses import dataclass

import numpy as np

from fhat.display.chart import INK, Axes, literal
from fhat.numerics.arrays import Floats

_MOST_LABELLED_CELLS = 12


@dataclass(frozen=True, eq=False)
class Contours:
    x: Floats
    y: Floats
    z: Floats  # (len(y), len(x)), as for the other marks here
    levels: int = 12

    def draw(self, axes: Axes) -> None:
        lines = axes.contour(self.x, self.y, self.z, self.levels, cmap="viridis", linewidths=1.2)
        axes.clabel(lines, fontsize=7.5, colors=INK)


@dataclass(frozen=True, eq=False)
class Heat:
    x: Floats
    y: Floats
    z: Floats
    label: str

    def draw(self, axes: Axes) -> None:
        cells = axes.pcolormesh(self.x, self.y, self.z, shading="nearest", rasterized=True)
        axes.figure.colorbar(cells, label=literal(self.label)).outline.set_visible(False)


@dataclass(frozen=True, eq=False)
class Surface:
    x: Floats
    y: Floats
    z: Floats
    label: str
    turn: float  # degrees around the vertical
    tilt: float  # degrees above the horizon

    def draw(self, axes: Axes) -> None:
        axes.plot_surface(*np.meshgrid(self.x, self.y), self.z, cmap="viridis", rasterized=True)
        axes.locator_params(nbins=5)
        axes.view_init(self.tilt, self.turn)
        axes.set_zlabel(literal(self.label))
        axes.set_box_aspect(None, zoom=0.88)  # leaves room for that label


@dataclass(frozen=True, eq=False)
class CorrelationCells:
    """Cell (i, j) is centred on x = j, y = i."""

    matrix: Floats

    def draw(self, axes: Axes) -> None:
        image = axes.imshow(self.matrix, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
        axes.figure.colorbar(image).outline.set_visible(False)
        axes.grid(False)
        if len(self.matrix) <= _MOST_LABELLED_CELLS:
            for (row, column), value in np.ndenumerate(self.matrix):
                colour = "white" if abs(value) > 0.6 else INK
                text = "NA" if np.isnan(value) else f"{value:.2f}"
                axes.text(column, row, text, color=colour, ha="center", va="center", size=7.5)
