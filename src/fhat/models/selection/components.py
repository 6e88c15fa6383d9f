"""Principal components regression and partial least squares (ISL section 6.3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from fhat.core import moment_folds
from fhat.core.fit import Fit
from fhat.core.metrics import Metric
from fhat.core.protocols import Grid, fit_method, fit_property
from fhat.core.public import PublicMethod, require_predictors
from fhat.core.settings import flag, knob, setting, whole
from fhat.core.splits import Splits
from fhat.data.design import Design
from fhat.data.sample import Sample
from fhat.display.chart import INK, Chart, Line, Mark, Rule
from fhat.display.values import Block, Facts, Table
from fhat.errors import SettingError, UnsuitableError, count, listing
from fhat.numerics.arrays import Floats
from fhat.numerics.lines import Lines
from fhat.numerics.moments import Moments
from fhat.numerics.spectrum import Components, Spectrum

_MOST_TRIED = 2000
_MOST_COMPARED_WORK = 3e9


@dataclass(frozen=True)
class Reduction:
    """Least squares on the first few of some combinations of the columns."""

    components: int = knob(whole(1), flexible="higher")
    scale: bool = setting(True, flag)

    name: ClassVar[str]
    first_tried: ClassVar[int]  # more components are tried only if the last of these is the best
    tasks = ("regression",)
    accepts = ("weights", "offset")

    def extract(self, spectrum: Spectrum, most: int) -> Components:
        raise NotImplementedError

    def adapt(self, sample: Sample) -> Sample:
        require_predictors(self.name, sample)
        return sample

    def too_slow(self, sample: Sample) -> str:
        if min(sample.x.shape) ** 3 <= _MOST_COMPARED_WORK:
            return ""
        return "So large a matrix is slow to decompose. To run it, name it in `methods`."

    def grids(self, sample: Sample, train_rows: int) -> dict[str, Grid]:
        rank = len(self._spectrum(sample).variances)
        most = max(min(rank, train_rows - sample.design.intercept, _MOST_TRIED), 1)
        first = min(most, self.first_tried)
        further = range(first + 1, most + 1)
        return {"components": Grid(range(1, first + 1), above=further, complete=most < _MOST_TRIED)}

    def fit(self, sample: Sample) -> "ReductionModel":
        spectrum, design = self._spectrum(sample), sample.design
        if (rank := len(spectrum.variances)) == 0:
            raise UnsuitableError("Every predictor is constant. Use predictors that vary.")
        if self.components > rank:
            raise SettingError(
                f"components={self.components} is too many: {count(len(sample), 'row')} of these "
                f"{count(design.width, 'column')} have only {rank}. Use components <= {rank}."
            )
        doubts = []
        if spectrum.response_variance == 0:
            doubts.append(f"`{design.response}` is constant, so there is nothing to fit.")
        if constant := [design.columns[j] for j in np.flatnonzero(spectrum.spread == 0)]:
            verb = "is constant, and has" if len(constant) == 1 else "are constant, and have"
            doubts.append(f"{listing(constant)} {verb} no part in the components.")
        found = self.extract(spectrum, max(self.components, self.first_tried))
        lines = _lines(spectrum, found, [self.components])
        explained = np.cumsum(found.x_variance), np.cumsum(found.y_variance)
        weight = len(sample) if sample.weights is None else sample.weights.sum()
        total = float(spectrum.response_variance * weight)
        return ReductionModel(lines, self.components, *explained, total, tuple(doubts))

    def predict_path(
        self, train: Sample, test: Sample, candidates: Sequence["Reduction"]
    ) -> Floats:
        values = self._path(self._spectrum(train), [each.components for each in candidates])(test.x)
        return values if test.offset is None else values + test.offset

    def fold_errors(
        self, sample: Sample, splits: Splits, candidates: Sequence["Reduction"], metric: Metric
    ) -> Floats | None:
        def solve(moments: Moments) -> Lines:
            spectrum = Spectrum.of_moments(moments, sample.design.intercept, self.scale)
            return self._path(spectrum, [each.components for each in candidates])

        return moment_folds.fold_errors(sample, splits, metric, solve)

    def _path(self, spectrum: Spectrum, counts: Sequence[int]) -> Lines:
        return _lines(spectrum, self.extract(spectrum, max(counts)), counts)

    def _spectrum(self, sample: Sample) -> Spectrum:
        return moment_folds.spectrum_of(sample, self.scale)


@dataclass(frozen=True)
class Pcr(Reduction):
    """Principal components regression: least squares on the directions of greatest variance.

    Columns are standardised unless `scale=False`, and coefficients are on their original scale.
    `fit.path` has the variance explained by each number of `components`.

    >>> import fhat as fh
    >>> fit = fh.pcr("Salary ~ .", fh.datasets.load("Hitters"), components=5)
    >>> fit.path["x_variance"][:3].round(4).tolist()
    [0.3831, 0.6016, 0.7084]
    """

    name = "pcr"
    title = "Principal components regression"
    first_tried = _MOST_TRIED  # The response may depend on the very last.

    def extract(self, spectrum: Spectrum, most: int) -> Components:
        return spectrum.principal_components(most)


@dataclass(frozen=True)
class Pls(Reduction):
    """Partial least squares: least squares on the directions that vary most with the response.

    Columns are standardised unless `scale=False`, and coefficients are on their original scale.
    `fit.path` has the variance explained by each number of `components`.

    >>> import fhat as fh
    >>> fit = fh.pls("Salary ~ .", fh.datasets.load("Hitters"), components=2)
    >>> fit.path["r2"][:3].round(4).tolist()
    [0.4305, 0.464, 0.4772]
    """

    name = "pls"
    title = "Partial least squares"
    first_tried = 100

    def extract(self, spectrum: Spectrum, most: int) -> Components:
        return spectrum.partial_least_squares(most)


def _lines(spectrum: Spectrum, found: Components, counts: Sequence[int]) -> Lines:
    """Where the components run out, more of them change nothing."""
    slopes = np.vstack([np.zeros(found.slopes.shape[1]), found.slopes])
    return spectrum.lines(slopes[np.minimum(counts, len(found.slopes))])


@dataclass(frozen=True, eq=False)
class ReductionModel:
    line: Lines
    components: int
    x_variance: Floats  # the share explained by each number of components
    r2: Floats
    total: float  # the response's sum of squares
    doubts: tuple[str, ...]

    def predict(self, rows: Sample) -> Floats:
        values = self.line(rows.x)[0]
        return values if rows.offset is None else values + rows.offset

    def coefficients(self, design: Design) -> Floats:
        return self.line.coefficients(design.width, design.intercept)[0]

    @fit_method
    def coef_at(self, fit: Fit, components: int) -> pd.Series:
        """The coefficients with another number of components."""
        settings = {
            "components": whole(1)("components", components),
            "scale": fit.settings["scale"],
        }
        return Fit.of(type(fit.method)(**settings), fit.sample).coef

    @fit_property
    def path(self, fit: Fit) -> pd.DataFrame:
        """A row per number of `components`: the shares explained, as `x_variance` and `r2`."""
        counts = np.arange(1, len(self.r2) + 1)
        return pd.DataFrame({"components": counts, "x_variance": self.x_variance, "r2": self.r2})

    def glance(self, fit: Fit) -> dict[str, float]:
        at = min(self.components, len(self.r2))
        x_variance, r2 = (np.append(0.0, shares)[at] for shares in (self.x_variance, self.r2))
        rss = self.total * max(1 - r2, 0.0) if self.total else 0.0
        return {"components": self.components, "x_variance": x_variance, "r2": r2, "rss": rss}

    def describe(self, fit: Fit) -> list[Block]:
        scale = "standardised" if fit.settings["scale"] else "unscaled"
        columns = count(fit.design.width, f"{scale} column")
        shares = self.path(fit)[: max(self.components + 2, 5)]
        shares = shares.assign(x_variance=100 * shares["x_variance"], r2=100 * shares["r2"])
        headings = {"x_variance": "predictors", "r2": fit.design.response}
        return [
            Facts({"Components": f"{self.components}, from {columns}"}),
            Table(shares, "Variance explained (%)", headings=headings, most_rows=30),
            Table(fit.coef.rename_axis("term").reset_index(), "Coefficients"),
        ]

    def charts(self, fit: Fit) -> list[Chart]:
        counts = np.arange(1, len(self.r2) + 1)
        marks: list[Mark] = [
            Line(counts, 100 * self.x_variance, "predictors", 0, dots=len(counts) <= 60),
            Line(counts, 100 * self.r2, fit.design.response, 1, dots=len(counts) <= 60),
            Rule(x=self.components, label="this fit", colour=INK),
        ]
        ticks = {at: str(at) for at in counts[:: len(counts) // 10 + 1]}
        shares = Chart(
            "Variance explained", "components", "Percent", marks, x_ticks=ticks, y_limits=(0, 103)
        )
        return [*(fit.tuning.charts("Cross-validation") if fit.tuning else []), shares]


pcr = PublicMethod(Pcr)
pls = PublicMethod(Pls)
