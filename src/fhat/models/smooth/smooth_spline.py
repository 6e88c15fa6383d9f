"""The smoothing spline (ISL section 7.5)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fhat.core.fit import Fit
from fhat.core.protocols import Grid, HeldOut
from fhat.core.public import PublicMethod
from fhat.core.settings import knob, real
from fhat.core.splits import Splits
from fhat.data.sample import Sample
from fhat.display.values import Block, Facts
from fhat.errors import DataError, SettingError, UnsuitableError
from fhat.numerics.arrays import Floats
from fhat.numerics.smoothing_spline import (
    Knots,
    Splines,
    penalties_for,
    pool_at_knots,
    smooth,
    smooth_sets,
)

_USUAL_DF = (2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 10, 12, 15, 19, 24, 30, 40)
_LARGE_DF = (50, 65, 80, 100, 130, 160, 200, 260, 320, 400)
_WIDEST = 1e60


@dataclass(frozen=True)
class SmoothSpline:
    """The cubic smoothing spline of one numeric predictor.

    Give `df`, the trace of the smoother (2 is a straight line), or `penalty`, the lambda of
    RSS + lambda * integral of f''(x)^2 with x in its own units. With neither, leave-one-out
    chooses `df`. There is a knot at every distinct x, up to 5,000 of them.

    >>> import fhat as fh
    >>> round(fh.smooth_spline("wage ~ age", fh.datasets.load("Wage")).settings["df"], 1)
    6.8
    """

    df: float = knob(real(least=2), flexible="higher", log=True)
    penalty: float = knob(real(above=0), flexible="lower", log=True)

    name = "smooth_spline"
    title = "Smoothing spline"
    tasks = ("regression",)
    accepts = ("weights",)
    default_cv = "loo"

    def __post_init__(self) -> None:
        if self.df is not None and self.penalty is not None:
            raise SettingError("`df` and `penalty` each set the smoothness. Give only one of them.")

    def open_knobs(self) -> list[str]:
        return ["df"] if self.df is None and self.penalty is None else []

    def adapt(self, sample: Sample) -> Sample:
        if sample.x.shape[1] != 1 or sample.design.levels:
            raise UnsuitableError(
                "smooth_spline needs exactly one numeric predictor. For more, use gam."
            )
        if (span := np.ptp(sample.x)) and not 1 / _WIDEST < span < _WIDEST:
            raise UnsuitableError(
                f"`{sample.design.columns[0]}` spans {span:.3g}, and the penalty goes with the "
                f"cube of that. Give it units in which it spans {1 / _WIDEST:g} to {_WIDEST:g}."
            )
        return sample

    def fit(self, sample: Sample) -> "SplineModel":
        knots = _knots(sample)
        if self.df is not None and self.df > len(knots.x):
            raise DataError(
                f"df={self.df:g} needs that many distinct values of `{sample.design.columns[0]}`, "
                f"but the training rows have {len(knots.x)}. Use df <= {len(knots.x)}."
            )
        penalties = _penalties(knots, [self])
        spline, leverage = smooth(knots, penalties)
        squares = np.square(sample.y - spline(sample.x[:, 0], knots.of_row)[0])
        rss = squares.sum() if sample.weights is None else squares @ sample.weights
        return SplineModel(
            spline, self.df or float(leverage.sum()), float(penalties[0]), float(rss)
        )

    def grids(self, sample: Sample, train_rows: int) -> dict[str, Grid]:
        knots = len(_knots(sample).x)
        most = max(2, min(knots - 1, knots * train_rows // len(sample) - 1))
        larger = [float(df) for df in _LARGE_DF if df <= most]
        usual = [float(df) for df in _USUAL_DF if df <= most]
        return {"df": Grid(usual, above=larger or None, continuous=True)}

    def predict_path(
        self, train: Sample, test: Sample, candidates: Sequence["SmoothSpline"]
    ) -> Floats:
        knots = _knots(train)
        return smooth(knots, _penalties(knots, candidates))[0](test.x[:, 0])

    def predict_repeats(
        self, x: Floats, y: Floats, new: Floats, candidates: Sequence["SmoothSpline"]
    ) -> Floats | None:
        by_df = self.penalty is None
        smoothness = np.array([each.df if by_df else each.penalty for each in candidates])
        return smooth_sets(x[..., 0], y, new[:, 0], smoothness, by_df)

    def held_out(
        self, sample: Sample, splits: Splits, candidates: Sequence["SmoothSpline"]
    ) -> HeldOut | None:
        """Leave-one-out from the smoother's diagonal, in linear time (ISL section 7.5.2)."""
        if not splits.is_leave_one_out:
            return None
        knots = _knots(sample)
        splines, leverage = smooth(knots, _penalties(knots, candidates))
        predictions = splines.left_out(knots, leverage, sample.x[:, 0], sample.y, sample.weights)
        approximation = ""
        if knots.thinned:
            approximation = "Leave-one-out is approximate, as close values of x share a knot."
        elif self.penalty is None:
            approximation = "As in R, leaving a row out keeps the penalty, not exactly the df."
        in_order = np.all(splits.test[1:] > splits.test[:-1])
        return HeldOut(predictions if in_order else predictions[:, splits.test], approximation)


@dataclass(frozen=True, eq=False)
class SplineModel:
    spline: Splines
    df: float
    penalty: float
    rss: float

    @property
    def settled(self) -> dict[str, float]:
        return {"df": self.df, "penalty": self.penalty}

    def predict(self, rows: Sample) -> Floats:
        return self.spline(rows.x[:, 0])[0]

    def glance(self, fit: Fit) -> dict[str, float]:
        left = fit.n - self.df
        variance = self.rss / left if left > 0 else np.nan
        return {
            **self.settled,
            "knots": len(self.spline.knots),
            "df_residual": left,
            "rss": self.rss,
            "sigma": np.sqrt(variance),
            "gcv": variance * fit.n / left if left > 0 else np.nan,
        }

    def diagnostics(self, fit: Fit) -> dict[str, Floats]:
        knots, weights = _knots(fit.sample), fit.sample.weights
        per_weight = smooth(knots, np.array([self.penalty]))[1][0] / knots.weight
        return {"leverage": per_weight[knots.of_row] * (1.0 if weights is None else weights)}

    def describe(self, fit: Fit) -> list[Block]:
        facts = {
            "Degrees of freedom": self.df,
            "Penalty": self.penalty if self.df > 2 else "infinite (a straight line)",
            "Knots": len(self.spline.knots),
            "Residual standard error": self.glance(fit)["sigma"],
        }
        return [Facts(facts)]


def _knots(sample: Sample) -> Knots:
    knots = sample.cached(_pool_rows)
    if len(knots.x) < 3:
        raise UnsuitableError(
            f"smooth_spline needs at least 3 distinct values of `{sample.design.columns[0]}`, "
            f"but there are {len(knots.x)}. Use lm."
        )
    return knots


def _pool_rows(sample: Sample) -> Knots:
    return pool_at_knots(sample.x[:, 0], sample.y, sample.weights)


def _penalties(knots: Knots, candidates: Sequence[SmoothSpline]) -> Floats:
    """A fold with too few distinct values for a candidate's df gets the interpolating spline."""
    if candidates[0].penalty is not None:
        return np.array([candidate.penalty for candidate in candidates])
    return penalties_for(knots, np.array([candidate.df for candidate in candidates]))


smooth_spline = PublicMethod(SmoothSpline)
