"""Natural splines with more terms than rows, which show double descent (ISL section 10.8)."""

from dataclasses import dataclass

import numpy as np

from fhat.core.fit import Fit
from fhat.core.protocols import Grid
from fhat.core.public import PublicMethod
from fhat.core.settings import knob, whole
from fhat.data.sample import Sample
from fhat.display.values import Block, Facts
from fhat.errors import UnsuitableError
from fhat.numerics.arrays import Floats
from fhat.numerics.bases import natural_spline_basis

MOST_DF, MOST_CELLS = 1000, 50_000_000


@dataclass(frozen=True)
class MinNormSpline:
    """A natural cubic spline of one predictor, with any number of degrees of freedom.

    As in ns(x, df), `df` leaves out the intercept, so 1 is a line. While it is below the number of
    rows, this is least squares. From there on, many splines pass through every point, and it takes
    the one with the smallest sum of squared coefficients, the intercept's aside. It is for showing
    double descent with `bias_variance`; to smooth data, use `smooth_spline`.

    >>> import fhat as fh
    >>> fit = fh.min_norm_spline("y ~ x", {"x": [0, 1, 3, 7], "y": [1, 4, 2, 9]}, df=10)
    >>> fit.predict().round(6).tolist()
    [1.0, 4.0, 2.0, 9.0]
    """

    df: int = knob(whole(1, MOST_DF), flexible="higher", log=True)

    name = "min_norm_spline"
    title = "Minimum-norm natural spline"
    tasks = ("regression",)
    accepts = ()

    def adapt(self, sample: Sample) -> Sample:
        if sample.x.shape[1] != 1 or sample.design.levels or np.ptp(sample.x) == 0:
            raise UnsuitableError(
                "min_norm_spline needs one numeric predictor that varies, as in 'y ~ x'. "
                "For several, use gam."
            )
        return sample

    def fit(self, sample: Sample) -> "MinNormSplineModel":
        x, mean = self.adapt(sample).x[:, 0], sample.y.mean()
        if len(x) * self.df > MOST_CELLS:
            raise UnsuitableError(
                f"{len(x):,} rows by df={self.df} is past the limit of {MOST_CELLS:,} cells. "
                "Use smooth_spline."
            )
        # With end knots on the outermost points, the spline would carry on at its steep last slope.
        margin = np.ptp(x) / 10
        points = np.unique([*x, x.min() - margin, x.max() + margin])
        knots = np.quantile(points, np.linspace(0, 1, self.df + 1))
        basis = natural_spline_basis(x, knots)
        centre = basis.mean(axis=0)
        # Centring takes away a dimension, which rounding must not give back.
        slopes, _, rank, _ = np.linalg.lstsq(basis - centre, sample.y - mean, rcond=1e-11)
        rss = float(np.square(sample.y - mean - (basis - centre) @ slopes).sum())
        return MinNormSplineModel(knots, float(mean - centre @ slopes), slopes, int(rank), rss)

    def grids(self, sample: Sample, train_rows: int) -> dict[str, Grid]:
        """Up to five times the rows, and closely where the spline starts to interpolate."""
        most = min(5 * train_rows, MOST_DF, max(MOST_CELLS // len(sample), 2))
        values = [*np.geomspace(1, most, 30).round(), *range(train_rows - 3, train_rows + 4)]
        return {"df": Grid(sorted({int(df) for df in values if 1 <= df <= most}))}


@dataclass(frozen=True, eq=False)
class MinNormSplineModel:
    knots: Floats
    intercept: float
    slopes: Floats
    rank: int
    rss: float

    def predict(self, rows: Sample) -> Floats:
        return self.intercept + natural_spline_basis(rows.x[:, 0], self.knots) @ self.slopes

    def glance(self, fit: Fit) -> dict[str, float]:
        norm = float(np.linalg.norm(self.slopes))
        return {"df": len(self.slopes), "rank": self.rank, "rss": self.rss, "norm": norm}

    def describe(self, fit: Fit) -> list[Block]:
        labels = "Degrees of freedom", "Determined by the rows", "RSS", "Norm of the coefficients"
        return [Facts(dict(zip(labels, self.glance(fit).values(), strict=True)))]


min_norm_spline = PublicMethod(MinNormSpline)
