"""Local regression (ISL section 7.6)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fhat.core.fit import Fit
from fhat.core.protocols import Grid, HeldOut
from fhat.core.public import PublicMethod, require_predictors
from fhat.core.settings import flag, knob, real, setting, whole
from fhat.core.splits import Splits
from fhat.data.sample import Sample
from fhat.display.chart import Chart
from fhat.display.values import Block, Facts, Text
from fhat.errors import DataError, UnsuitableError, count, listing
from fhat.numerics.arrays import Floats
from fhat.numerics.distributions import critical_value
from fhat.numerics.local_regression import (
    MOST_POINTS,
    MOST_PREDICTORS,
    Scatter,
    Smooth,
    neighbour_count,
    term_count,
    trimmed_scaling,
)

_USUAL_SPANS = (0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.75, 1.0, 2.0)
_SMALL_SPANS = (0.005, 0.01, 0.02, 0.03, 0.05, 0.07)
_MOST_COMPARED = 3e7  # rows^2 * terms, with several predictors


@dataclass(frozen=True)
class Loess:
    """Local regression on one to four numeric predictors.

    Each prediction comes from a polynomial of `degree` 0, 1 or 2, fitted with tricube weights to
    the nearest share `span` of the rows. Several predictors are put on one scale first, unless
    `scale=False`. The answers are those of R's `loess(surface = "direct")`.

    >>> import fhat as fh
    >>> fit = fh.loess("wage ~ age", fh.datasets.load("Wage"), span=0.5)
    >>> fit.predict({"age": [18, 25]}).round(2).tolist()
    [56.59, 87.23]
    """

    span: float = knob(real(above=0, most=1e6), flexible="lower", log=True)
    degree: int = setting(2, whole(0, 2))
    scale: bool = setting(True, flag)

    name = "loess"
    title = "Local regression"
    tasks = ("regression",)
    accepts = ("weights",)

    def adapt(self, sample: Sample) -> Sample:
        require_predictors(self.name, sample)
        if sample.design.levels:
            raise UnsuitableError(
                f"loess needs numeric predictors, not {listing(sample.design.levels, 4)}. "
                "Use gam, with lo() around the numeric ones."
            )
        if sample.x.shape[1] > MOST_PREDICTORS:
            raise UnsuitableError(
                f"loess takes at most {MOST_PREDICTORS} predictors, not {sample.x.shape[1]:,}: "
                "with more, no rows are near each other. Use gam."
            )
        return sample

    def too_slow(self, sample: Sample) -> str:
        rows, predictors = sample.x.shape
        if predictors == 1 or rows**2 * term_count(predictors, self.degree) <= _MOST_COMPARED:
            return ""
        return (
            f"Tuning it in every fold is slow with {predictors} predictors and {rows:,} rows. "
            "To run it, name it in `methods`."
        )

    def fit(self, sample: Sample) -> "LoessModel":
        require_neighbours("loess", self.span, self.degree, *sample.x.shape)
        predictors = sample.x.shape[1]
        if self.scale and predictors > 1:
            centre, factor = trimmed_scaling(sample.x)
        else:
            centre, factor = np.zeros(predictors), np.ones(predictors)
        weight = sample.weights_or_ones()
        constant = np.flatnonzero(np.ptp(sample.x, axis=0) == 0)
        doubts = [
            f"`{sample.design.columns[j]}` is constant, so it has no effect." for j in constant
        ]
        factor[constant] = 0.0
        scatter = Scatter((sample.x - centre) * factor, sample.y, weight)
        return LoessModel(Smooth(scatter, self.span, self.degree), centre, factor, tuple(doubts))

    def grids(self, sample: Sample, train_rows: int) -> dict[str, Grid]:
        least = (2 * term_count(sample.x.shape[1], self.degree) + 2) / train_rows
        usual = [span for span in _USUAL_SPANS if min(span, 1) >= least] or [2.0]
        return {"span": Grid(usual, below=[span for span in _SMALL_SPANS if span >= least] or None)}

    def predict_path(self, train: Sample, test: Sample, candidates: Sequence["Loess"]) -> Floats:
        model = min(candidates, key=lambda candidate: candidate.span).fit(train)
        scatter, queries = model.smooth.scatter, model.scaled(test)
        return np.stack([Smooth(scatter, c.span, self.degree)(queries)[0] for c in candidates])

    def held_out(
        self, sample: Sample, splits: Splits, candidates: Sequence["Loess"]
    ) -> HeldOut | None:
        """Leave-one-out from the leverages, made exact by widening each window by its own row."""
        n, predictors = sample.x.shape
        if not splits.is_leave_one_out or predictors > 1:
            return None
        scatter, predictions = self.fit(sample).smooth.scatter, []
        for span in (candidate.span for candidate in candidates):
            require_neighbours("loess", span, self.degree, n - 1, 1)
            widened = max(span * (span > 1), (neighbour_count(span, n - 1) + 1) / n)
            fitted, leverage = Smooth(scatter, widened, self.degree)(scatter.x)
            room = 1 - leverage * scatter.weight
            left_out = scatter.y - (scatter.y - fitted) / np.maximum(room, 1e-6)
            for row in np.flatnonzero(room < 1e-6):  # The others cannot settle its polynomial.
                others = (np.delete(v, row, 0) for v in (scatter.x, scatter.y, scatter.weight))
                left_out[row] = Smooth(Scatter(*others), span, self.degree)(scatter.x[[row]])[0][0]
            predictions.append(left_out[splits.test])
        return HeldOut(np.stack(predictions))


@dataclass(frozen=True, eq=False)
class LoessModel:
    smooth: Smooth
    centre: Floats
    factor: Floats
    doubts: tuple[str, ...]

    def scaled(self, rows: Sample) -> Floats:
        return (rows.x - self.centre) * self.factor

    def predict(self, rows: Sample) -> Floats:
        return self.smooth(self.scaled(rows))[0]

    @cached_property
    def figures(self) -> dict[str, float]:
        scatter = self.smooth.scatter
        fitted, leverage = self.smooth(scatter.x)
        rss = float(scatter.weight @ np.square(scatter.y - fitted))
        divisor, df_residual = self.smooth.error_df()
        interpolates = divisor < 1e-8
        return {
            "df": float(scatter.weight @ leverage),
            "df_residual": 0.0 if interpolates else df_residual,
            "rss": rss,
            "sigma": np.nan if interpolates else np.sqrt(rss / divisor),
        }

    def interval(self, rows: Sample, kind: str, level: float) -> tuple[Floats, Floats] | None:
        if kind == "credible":
            return None
        variance = self.smooth.local(self.scaled(rows)).variance
        if kind == "prediction":
            variance = variance + 1 / (1.0 if rows.weights is None else rows.weights)
        unit = critical_value(level, self.figures["df_residual"]) * self.figures["sigma"]
        centre, margin = self.predict(rows), unit * np.sqrt(variance)
        return centre - margin, centre + margin

    def glance(self, fit: Fit) -> dict[str, float]:
        return {"span": self.smooth.span, **self.figures}

    def diagnostics(self, fit: Fit) -> dict[str, Floats]:
        scatter = self.smooth.scatter
        return {"leverage": self.smooth(scatter.x)[1] * scatter.weight}

    def describe(self, fit: Fit) -> list[Block]:
        smooth = self.smooth
        facts = {
            "Span": f"{smooth.span:g} (the nearest {neighbour_count(smooth.span, fit.n):,} rows)",
            "Degree": smooth.degree,
            "Degrees of freedom": self.figures["df"],
            "Residual standard error": self.figures["sigma"],
        }
        blocks: list[Block] = [Facts(facts)]
        if len(self.centre) > 1 and smooth.interpolated:
            blocks.append(
                Text(f"With over {MOST_POINTS:,} distinct rows, the surface is interpolated.")
            )
        return blocks

    def charts(self, fit: Fit) -> list[Chart]:
        from fhat.core.pictures import fit_charts, numeric_sources, plane_of
        from fhat.models.smooth.contours import contour_chart

        names = list(numeric_sources(fit) or ())
        plane = plane_of(fit, names[0], names[1]) if len(names) == 2 else None
        if plane is None:
            return fit_charts(fit)
        title = f"{fit.method.title}: {fit.design.response}"
        heights, rows = plane.surface(self.predict(plane.grid)), np.column_stack([plane.x, plane.y])
        return [contour_chart(title, names, [plane.across, plane.up], heights, rows)]


def require_neighbours(name: str, span: float, degree: int, rows: int, predictors: int) -> None:
    """The farthest neighbour has no weight, so one more is needed than the polynomial has terms."""
    needed, have = term_count(predictors, degree) + 1, neighbour_count(span, rows)
    if rows < needed:
        raise UnsuitableError(
            f"{name} of degree {degree} needs {needed} training rows, but has {rows}. "
            "Use a lower degree, or more rows."
        )
    if have < needed:
        raise DataError(
            f"A span of {span:g} leaves {name} {count(have, 'neighbour')} among {rows:,} training "
            f"rows, but degree {degree} needs {needed}. "
            f"Use a span of at least {np.ceil(1e4 * needed / rows) / 1e4:g}."
        )


loess = PublicMethod(Loess)
