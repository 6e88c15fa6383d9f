"""What a smooth term adds to its straight line, in coordinates that make it easy to restrain."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import Floats, reciprocal_or_zero
from fhat.numerics.local_regression import Cells, grid_of, pool, trimmed_scaling
from fhat.numerics.spline_rows import SplineBasis, SplineRows, padded_knots

_NEGLIGIBLE = 1e-14  # of the smoothest direction's size: below it lies rounding
_RIDGE = 1e-7  # steadies the splines that have almost no rows under them


class Smoother(NamedTuple):
    """A term to fit: a spline of `df` degrees of freedom, a local regression, or else by REML."""

    basis: SplineBasis
    df: float | None = None
    span: float | None = None
    degree: int = 1


def gram_root(gram: Floats) -> Floats:
    """R with R'R equal to `gram`, which may be singular."""
    lengths = np.sqrt(gram.diagonal())  # Beside an outlier, some are tiny and yet matter.
    unit = reciprocal_or_zero(lengths)
    sizes, directions = np.linalg.eigh(gram * unit * unit[:, None])
    return (directions * np.sqrt(np.where(sizes > 1e-14 * sizes[-1], sizes, 0))).T * lengths


def _off_line(basis: SplineBasis, root: Floats, curves: Floats) -> Floats:
    """The curves, each less its least-squares line."""
    lines = basis.lines()
    lines = lines / lines.max(axis=0)
    return curves - lines @ np.linalg.lstsq(root @ lines, root @ curves)[0]


@dataclass(frozen=True, eq=False)
class SplineWiggle:
    """Natural cubic splines, orthonormal over the rows and with orthogonal second derivatives."""

    basis: SplineBasis
    curves: Floats  # B-spline coefficients, a column each; the smoothest first
    roughness: Floats  # each one's integral of f''^2, relative to the first

    @classmethod
    def of(cls, basis: SplineBasis, gram: Floats) -> "SplineWiggle":
        """Built up from f'' by integrating. Differencing would divide by the gaps between knots."""
        knots = (basis.knots[0] - basis.knots[0][0]) / np.ptp(basis.knots[0])
        gaps, padded = np.diff(knots), padded_knots(knots)
        beside = np.diag(gaps[1:-1], -1) / 6
        overlap = np.diag(gaps[1:] + gaps[:-1]) / 3 + beside + beside.T
        bends = np.linalg.inv(np.linalg.cholesky(overlap)).T
        slopes = np.cumsum(bends * (gaps[1:] + gaps[:-1])[:, None] / 2, axis=0)
        steps = np.vstack([slopes, slopes[-1]]) * (padded[6:-1] - padded[3:-4])[:, None] / 3
        root = gram_root(gram)
        curves = np.vstack([np.zeros((3, len(bends))), np.cumsum(steps, axis=0)])
        curves = _off_line(basis, root, curves)
        _, sizes, turn = np.linalg.svd(root @ curves, full_matrices=False)
        kept = sizes > _NEGLIGIBLE * sizes[0]
        return cls(basis, curves @ turn[kept].T / sizes[kept], (sizes[0] / sizes[kept]) ** 2)

    def penalty_for(self, df: float, gram: Floats) -> float:
        """At which the term alone, under the weights of `gram`, has a smoother of trace df + 1."""
        root = gram_root(gram)
        scaled = root @ _off_line(self.basis, root, self.curves) / np.sqrt(self.roughness)
        sizes = np.linalg.svd(scaled, compute_uv=False)[:, None] ** 2
        low, high = np.log(sizes[0, 0]) + np.array([30, -100])
        for _ in range(5):
            tried = np.linspace(low, high, 65)
            traces = 1 + (sizes / (sizes + np.exp(tried))).sum(axis=0)
            above = min(max(int(np.searchsorted(traces, df - 1e-10)), 1), 64)
            low, high = tried[above - 1], tried[above]
        return float(np.exp(np.interp(df, traces, tried)))


@dataclass(frozen=True, eq=False)
class LocalWiggle:
    """The natural spline through a local regression's values at the knots, less its line."""

    smoother: Smoother
    curves: Floats  # B-spline coefficients: a column per vertex of the grid of knots
    cells: Cells
    vertices: Floats
    at_cells: Floats  # the B-splines there

    @classmethod
    def of(cls, smoother: Smoother, gram: Floats, x: Floats) -> "LocalWiggle":
        from scipy.interpolate import make_interp_spline

        basis = smoother.basis
        x = x[:, basis.columns]
        units = [(knots - knots[0]) / np.ptp(knots) for knots in basis.knots]
        through = [make_interp_spline(u, np.eye(len(u)), bc_type="natural").c for u in units]
        curves = _off_line(
            basis, gram_root(gram), np.kron(*through) if len(through) > 1 else through[0]
        )
        cells, equal = pool(x), pool(x, math.inf)
        # As in R's gam, but not its loess, the span is a share of the distinct values.
        cells = cells._replace(size=np.rint(cells.totals(1 / equal.size[equal.of_row])))
        own = replace(basis, columns=tuple(range(x.shape[1])))
        at_cells, vertices = SplineRows([own], cells.points.T).dense(), grid_of(basis.knots)
        if x.shape[1] > 1:
            centre, factor = trimmed_scaling(x)
            points = np.ascontiguousarray(((cells.points.T - centre) * factor).T)
            cells, vertices = cells._replace(points=points), (vertices - centre) * factor
        return cls(smoother, curves, cells, vertices, at_cells)

    def operator(self, weight: Floats) -> Floats:
        """From the B-splines' weighted products with a response to its smooth at the vertices.

        A row's share in a local fit varies smoothly with its x, so the B-splines can carry it.
        """
        totals, smoother = self.cells.totals(weight), self.smoother
        shares, _ = self.cells.smoother(totals, self.vertices, smoother.span or 0, smoother.degree)
        gram = (self.at_cells.T * totals) @ self.at_cells
        gram[np.diag_indices_from(gram)] += _RIDGE * gram.diagonal().mean()
        return np.asarray(np.linalg.solve(gram, (shares @ self.at_cells).T).T)
