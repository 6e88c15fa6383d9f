"""Local regression (ISL section 7.6) at any number of rows.

With one predictor the fit is exact, in linear time. With more it is exact up to `MOST_POINTS`
distinct rows; beyond that, close rows are pooled and the surface is interpolated on a grid.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import Floats, Ints, centre_and_spread, reciprocal_or_zero
from fhat.numerics.local_fits import sliding_fits, smoother_rows
from fhat.numerics.threads import map_blocks, parallel_map, row_blocks

MOST_PREDICTORS = 4
MOST_POINTS = 5000
_MOST_FOR_EXACT_DF = 1000  # points; the degrees of freedom of t need a product of m x m matrices
_CELLS = {1: 4000, 2: 72, 3: 20, 4: 10}  # along each axis, by the number of axes
_VERTICES = {1: 600, 2: 64, 3: 16, 4: 8}  # at most
_VERTICES_PER_WINDOW = {1: 40, 2: 12, 3: 8.75, 4: 6}
_TAIL = 2e-4  # the share of rows at each end that the grid leaves to direct fits
_QUERIES_AT_ONCE = 25_000


def term_count(predictors: int, degree: int) -> int:
    return math.comb(predictors + degree, degree)


def neighbour_count(span: float, rows: int) -> int:
    return min(rows, math.floor(span * rows + 1e-5))


def trimmed_scaling(x: Floats) -> tuple[Floats, Floats]:
    """Centres, and the factors that give each column's middle 80% a standard deviation of 1."""
    trim = min(math.ceil(0.1 * len(x)), (len(x) - 1) // 2)
    centre, spread = centre_and_spread(np.sort(x, axis=0)[trim : len(x) - trim])
    return centre, reciprocal_or_zero(np.where(spread > 0, spread, centre_and_spread(x)[1]))


def graded_points(distinct: Floats, size: int) -> Floats:
    """Points that are close both in rank and in value, so that no region loses its detail."""
    progress = np.linspace(0, 1, len(distinct)) + (distinct - distinct[0]) / np.ptp(distinct)
    return np.unique(np.interp(np.linspace(0, 2, size), progress, distinct))


class Cells(NamedTuple):
    """Rows pooled where they are equal or, if `merged`, close."""

    of_row: Ints
    points: Floats  # (predictors, cells)
    size: Floats  # the rows that each stands for
    merged: bool

    def totals(self, values: Floats) -> Floats:
        return np.bincount(self.of_row, values).astype(float)

    def smoother(
        self, weight: Floats, queries: Floats, span: float, degree: int
    ) -> tuple[Floats, Floats]:
        """See `smoother_rows`. Past a span of 1, the radius grows as its root, as in R."""
        neighbours = max(neighbour_count(span, int(self.size.sum())), 1)
        queries = np.array(queries, order="C")
        stretch = math.sqrt(max(span, 1.0))
        return smoother_rows(self.points, weight, self.size, queries, neighbours, stretch, degree)


def pool(x: Floats, most: float = MOST_POINTS) -> Cells:
    """Merges close rows only if more than `most` differ."""
    axes = [np.unique(column) for column in x.T]
    merged = max(map(len, axes)) > most
    if not merged:
        of_row = _cell_numbers(x, axes)
        merged = of_row.max() >= most
    if merged:
        size = _CELLS[len(axes)]
        of_row = _cell_numbers(x, [graded_points(a, size) if len(a) > size else a for a in axes])
    count = np.bincount(of_row).astype(float)
    points = np.empty((len(axes), len(count)))
    if merged:
        points[:] = [np.bincount(of_row, column) / count for column in x.T]
    else:
        points[:, of_row] = x.T
    return Cells(of_row, points, count, bool(merged))


def _cell_numbers(x: Floats, edges: Sequence[Floats]) -> Ints:
    places = [np.searchsorted(each, column) for each, column in zip(edges, x.T, strict=True)]
    cells = np.ravel_multi_index(places, [len(each) + 1 for each in edges])
    if cells.max() < len(x):  # Counting is quicker than sorting.
        return np.cumsum(np.bincount(cells) > 0)[cells] - 1
    return np.unique(cells, return_inverse=True)[1]


class Local(NamedTuple):
    """At each query."""

    fit: Floats
    leverage: Floats  # of a row of weight 1 there
    variance: Floats  # of the fit, in units of the error variance


@dataclass(frozen=True, eq=False)
class Scatter:
    """Training rows, ready to be smoothed at any span."""

    x: Floats  # (rows, predictors), on the scale that distance is measured on
    y: Floats
    weight: Floats

    @cached_property
    def cells(self) -> Cells:
        return pool(self.x, MOST_POINTS if self.x.shape[1] > 1 else math.inf)

    @cached_property
    def level(self) -> float:
        """Taken out of y, so that sums keep their digits."""
        return float(np.median(self.y[:: max(len(self.y) // 256, 1)]))

    @cached_property
    def pooled(self) -> tuple[Floats, Floats]:
        """Each cell's weight, and its mean of y less `level`."""
        weight = self.cells.totals(self.weight)
        return weight, self.cells.totals(self.weight * (self.y - self.level)) / weight

    @cached_property
    def ordered(self) -> tuple[Ints, Floats]:
        """The order of the only predictor, and in it: x, y less `level`, and the weights."""
        order = np.argsort(self.x[:, 0])
        return order, np.array([self.x[order, 0], self.y[order] - self.level, self.weight[order]])


@dataclass(frozen=True, eq=False)
class Smooth:
    scatter: Scatter
    span: float
    degree: int

    def __call__(self, queries: Floats) -> tuple[Floats, Floats]:
        """The fit, and the leverage of a row of weight 1."""
        if queries.shape[1] > 1:
            return self.local(queries)[:2]
        order, rows = self.scatter.ordered
        if not np.array_equal(queries, self.scatter.x):
            order = np.argsort(queries[:, 0])
        ascending, stretch = queries[order, 0], math.sqrt(max(self.span, 1.0))
        settings = max(neighbour_count(self.span, len(rows[0])), 1), stretch, self.degree
        found = np.empty((2, len(order)))

        def slide(part: slice) -> None:
            found[:, order[part]] = sliding_fits(rows, ascending[part], *settings)

        parallel_map(slide, row_blocks(0, len(order), _QUERIES_AT_ONCE))
        found[0] += self.scatter.level
        if (lopsided := np.isnan(found[0])).any():
            distinct, places = np.unique(queries[lopsided], return_inverse=True)
            found[:, lopsided] = self._directly(distinct[:, None])[places.ravel(), :2].T
        return found[0], found[1]

    def local(self, queries: Floats) -> Local:
        """Variances too. Where there are many points, all three come from the grid."""
        if not self.interpolated:
            distinct, places = np.unique(queries, axis=0, return_inverse=True)
            return Local(*self._directly(distinct)[places.ravel()].T)
        found = self._surface(queries)
        found[:, 1:] = np.exp(found[:, 1:])
        if (outside := np.isnan(found[:, 0])).any():
            found[outside] = self._directly(queries[outside])
        return Local(*found.T)

    @property
    def interpolated(self) -> bool:
        cells = self.scatter.cells
        return cells.merged or len(cells.size) > MOST_POINTS

    def error_df(self) -> tuple[float, float]:
        """What RSS is divided by to estimate the error variance, and the df of t intervals.

        With R = (I - L)(I - L)', they are tr R and (tr R)^2 / tr R^2 (Cleveland and Devlin, 1988).
        """
        scatter, cells, weight = self.scatter, self.scatter.cells, self.scatter.pooled[0]
        n, m = len(scatter.y), len(weight)
        if m > _MOST_FOR_EXACT_DF or cells.merged:
            local = self.local(cells.points.T)
            divisor = float(n - weight @ (2 * local.leverage - local.variance))
            return divisor, divisor
        shares = cells.smoother(weight, cells.points.T, self.span, self.degree)[0]
        residual = np.eye(m) - shares * np.sqrt(weight[:, None] / weight)
        product = residual @ residual.T
        divisor = n - m + float(product.trace())
        return divisor, divisor**2 / max(n - m + float(np.square(product).sum()), 1e-300)

    def _directly(self, queries: Floats) -> Floats:
        """(queries, 3), in the order of `Local`."""
        scatter, (weight, y) = self.scatter, self.scatter.pooled

        def fit(part: slice) -> Floats:
            shares, leverage = scatter.cells.smoother(weight, queries[part], self.span, self.degree)
            fitted = shares @ y + scatter.level
            variance = np.square(shares, out=shares) @ (1 / weight)
            return np.column_stack([fitted, leverage, variance])

        blocks = map_blocks(fit, len(queries), max(100_000 // len(y), 4))
        return np.concatenate(blocks) if blocks else np.empty((0, 3))

    @cached_property
    def _surface(self) -> Callable[[Floats], Floats]:
        """The cubic spline through direct fits on a grid; NaN outside it."""
        from scipy.interpolate import NdBSpline, make_interp_spline

        predictors = self.scatter.x.shape[1]
        windows = min(self.span, 0.4) ** (-1 / predictors)  # along each axis
        size = min(round(windows * _VERTICES_PER_WINDOW[predictors]), _VERTICES[predictors])
        axes = [_vertices(column, size) for column in self.scatter.x.T]
        values = self._directly(grid_of(axes)).reshape(*map(len, axes), 3)
        values[..., 1:] = np.log(values[..., 1:])  # They stay positive, and grow fast at the edges.
        knots = []
        for at, axis in enumerate(axes):
            spline = make_interp_spline(axis, values, axis=at)
            values = np.moveaxis(spline.c, 0, at)
            knots.append(spline.t)
        return NdBSpline(tuple(knots), values, 3, extrapolate=False)


def grid_of(axes: Sequence[Floats]) -> Floats:
    """(points, axes); the last axis changes fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def _vertices(column: Floats, size: int) -> Floats:
    trim = int(_TAIL * len(column))
    distinct = np.unique(np.sort(column)[trim : len(column) - trim])
    return graded_points(distinct if len(distinct) > 1 else distinct + np.array([-1, 1]), size)
