"""Linear regression (ISL chapter 3)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.inference import Finding, Inference, Likelihood
from fhat.core.moment_folds import net_response
from fhat.core.protocols import HeldOut
from fhat.core.public import PublicMethod
from fhat.core.settings import one_of, setting
from fhat.core.splits import Splits
from fhat.data.design import Design
from fhat.data.parts import Source
from fhat.data.sample import Sample
from fhat.display.chart import Chart
from fhat.display.numbers import number, p_value
from fhat.display.values import Block, Facts, Table
from fhat.errors import UnsuitableError
from fhat.models.linear.aliasing import aliasing_doubts, exact_fit_doubt, require_enough_rows
from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.distributions import critical_value, f_p
from fhat.numerics.downdating import neighbouring_fits, triangular_root
from fhat.numerics.least_squares import LinearPredictor, least_squares
from fhat.numerics.rows import Part, add_up
from fhat.numerics.threads import block_rows, map_pieces

_FULL_LEVERAGE = 1 - 1e-9


@dataclass(frozen=True)
class Lm:
    """Linear regression by least squares, with R's summary.

    `weights` are inversely proportional to each row's error variance. `vcov="HC0"` to `"HC3"` gives
    standard errors that hold when the variance is not constant; "HC3" suits small samples.

    >>> import fhat as fh
    >>> fh.lm("MPG.city ~ Weight", fh.datasets.load("Cars93")).coef.round(6).tolist()
    [47.048353, -0.008032]
    """

    vcov: str = setting("classical", one_of("classical", "HC0", "HC1", "HC2", "HC3"))

    name = "lm"
    title = "Linear regression"
    tasks = ("regression",)
    accepts = ("weights", "offset", "parts")
    unpenalised = True
    least_squares = True

    def fit(self, sample: Source) -> "LinearModel":
        require_enough_rows(sample)
        design, rows = sample.design, sample.rows(net_response)
        solved = least_squares(rows, design.intercept)
        doubts = aliasing_doubts(design, solved.line.space)
        if solved.rss == solved.explained == 0:
            doubts.append(f"`{design.response}` is constant, so R-squared and tests are undefined.")
        elif rows.count == solved.line.space.rank:
            doubts.append(
                "There are as many coefficients as rows, so the fit is exact and has no standard "
                "errors. Use fewer terms."
            )
        elif solved.rss < 1e-26 * solved.explained:
            doubts.append(exact_fit_doubt(design))
        log_weights = 0.0 if rows.preview.weights is None else sum(rows.each(_log_weights))
        model = LinearModel(
            solved.line, rows.count, solved.rss, solved.explained, log_weights, tuple(doubts)
        )
        if self.vcov == "classical":
            return model
        covariance = add_up(sample.each(partial(_sandwich, model, self.vcov)))
        return replace(model, robust_covariance=covariance)

    def held_out(
        self, sample: Sample, splits: Splits, candidates: Sequence["Lm"]
    ) -> HeldOut | None:
        """Leave-one-out from the leverages (ISL equation 5.2)."""
        if not splits.is_leave_one_out:
            return None
        model = Lm().fit(sample)
        leverage = model.leverage(sample)
        room = np.where(leverage < _FULL_LEVERAGE, 1 - leverage, np.nan)
        predictions = sample.y - (sample.y - model.predict(sample)) / room
        return HeldOut(predictions[None, splits.test])

    def submodels(self, sample: Sample) -> Callable[[Ints, list[Ints]], list[Likelihood]] | None:
        """The fits to some columns, with each of several sets put in or taken out, in one pass."""
        if len(sample) <= sample.x.shape[1] + 1 or sample.x.shape[1] == 0:
            return None
        full = Lm().fit(sample)
        if not full.line.space.kept.all():
            return None
        root = triangular_root(full.line, full.rss)

        def likelihoods(base: Ints, toggles: list[Ints]) -> list[Likelihood]:
            sums, sizes = neighbouring_fits(root, base, toggles)
            ranks = (size + full.line.space.intercept for size in sizes)
            pairs = zip(sums, ranks, strict=True)
            return [Likelihood(rss, rank, rss / (full.n - rank)) for rss, rank in pairs]

        return likelihoods


@dataclass(frozen=True, eq=False)
class LinearModel:
    line: LinearPredictor
    n: int
    rss: float
    explained: float
    log_weights: float  # their sum, for the likelihood
    doubts: tuple[str, ...]
    robust_covariance: Floats | None = None
    quartiles: tuple[float, ...] = ()  # of the residuals, once the rows are gone

    @property
    def df_residual(self) -> int:
        return self.n - self.line.space.rank

    @property
    def variance(self) -> float:
        undefined = self.df_residual == 0 or self.rss == self.explained == 0
        return np.nan if undefined else self.rss / self.df_residual

    def predict(self, rows: Sample) -> Floats:
        values = self.line(rows.x)
        return values if rows.offset is None else values + rows.offset

    def leverage(self, sample: Sample) -> Floats:
        unscaled = self.line.space.unscaled_variance(sample.x)
        return unscaled if sample.weights is None else unscaled * sample.weights

    def coefficients(self, design: Design) -> Floats:
        return self.line.coefficients()

    def inference(self, design: Design) -> Inference:
        space = self.line.space
        if self.robust_covariance is None:
            covariance = self.variance * space.unscaled_covariance()
        else:
            covariance = space.uncentred(self.robust_covariance)
        estimate = self.line.coefficients()
        return Inference.of_estimated(
            design.coefficient_names, estimate, covariance, self.df_residual
        )

    def likelihood(self) -> Likelihood:
        return Likelihood(self.rss, self.line.space.rank, self.variance)

    def interval(self, rows: Sample, kind: str, level: float) -> tuple[Floats, Floats] | None:
        """A prediction interval is for a new row of weight 1."""
        if kind == "credible":
            return None
        if self.robust_covariance is None:
            variance = self.variance * self.line.space.unscaled_variance(rows.x)
        else:
            centred = self.line.space.centred_design(rows.x)
            variance = np.einsum("ij,ij->i", centred @ self.robust_covariance, centred)
        if kind == "prediction":
            variance += self.variance / (1.0 if rows.weights is None else rows.weights)
        centre, margin = (
            self.predict(rows),
            critical_value(level, self.df_residual) * np.sqrt(variance),
        )
        return centre - margin, centre + margin

    def glance(self, fit: Fit) -> dict[str, float]:
        n, rank, intercept = self.n, self.line.space.rank, self.line.space.intercept
        df_model, df_residual = rank - intercept, np.float64(self.df_residual)
        with np.errstate(all="ignore"):
            r2 = np.float64(self.explained) / (self.explained + self.rss)
            f = self._wald_total() / np.float64(df_model)
            loglik = (self.log_weights - n * (np.log(2 * np.pi * self.rss / n) + 1)) / 2
            adjusted = 1 - (1 - r2) * (n - intercept) / df_residual if df_residual else np.nan
        return {
            "df_residual": self.df_residual,
            "rss": self.rss,
            "sigma": np.sqrt(self.variance),
            "r2": r2,
            "adj_r2": adjusted,
            "f": f,
            "df_model": df_model,
            "p_value": f_p(f, df_model, df_residual),
            "loglik": loglik,
            "aic": 2 * (rank + 1) - 2 * loglik,
            "bic": np.log(n) * (rank + 1) - 2 * loglik,
            "deviance": self.rss,
        }

    def _wald_total(self) -> float:
        """The test that all slopes are 0, on the same covariance as the standard errors."""
        if self.robust_covariance is None or np.isnan(self.variance):
            return np.float64(self.explained) / self.variance
        space = self.line.space
        covariance = self.robust_covariance[space.intercept :, space.intercept :]
        scale = space.spread[space.kept]
        slopes = self.line.slopes[space.kept] * scale
        precision = np.linalg.pinv(covariance * np.outer(scale, scale), hermitian=True)
        return float(slopes @ precision @ slopes)

    def diagnostics(self, fit: Fit) -> dict[str, Floats]:
        sample = fit.sample
        leverage, residual = self.leverage(sample), sample.y - self.predict(sample)
        weighted = residual if sample.weights is None else residual * np.sqrt(sample.weights)
        room, df = np.where(leverage < _FULL_LEVERAGE, 1 - leverage, np.nan), self.df_residual
        with np.errstate(all="ignore"):
            standardized = weighted / np.sqrt(self.variance * room)
            return {
                "residual": residual,
                "leverage": leverage,
                "standardized": standardized,
                "studentized": standardized * np.sqrt((df - 1) / (df - standardized**2)),
                "cooks": standardized**2 * leverage / (room * self.line.space.rank),
            }

    def checks(self, fit: Fit) -> list[Finding]:
        from fhat.models.linear.problems import findings
        from fhat.models.linear.residuals import Residuals

        sample, rows = fit.sample, self.diagnostics(fit)
        roots = np.ones(self.n) if sample.weights is None else np.sqrt(sample.weights)
        pearson, fitted = roots * rows["residual"], self.line(sample.x)
        return findings(Residuals.of(sample, self.line.space, fitted, roots, pearson, rows))

    def for_saving(self, fit: Fit) -> "LinearModel":
        return replace(self, quartiles=self._quartiles(fit))

    def _quartiles(self, fit: Fit) -> tuple[float, ...]:
        if (sample := fit.training) is None:
            return self.quartiles
        roots = 1.0 if sample.weights is None else np.sqrt(sample.weights)
        residuals = roots * (sample.y - self.predict(sample))
        return tuple(np.quantile(residuals, [0, 0.25, 0.5, 0.75, 1]).tolist())

    def describe(self, fit: Fit) -> list[Block]:
        blocks: list[Block] = []
        if quartiles := self._quartiles(fit):
            table = pd.DataFrame([quartiles], columns=["Min", "1Q", "Median", "3Q", "Max"])
            blocks.append(Table(table, "Weighted residuals" if fit.design.weights else "Residuals"))
        vcov = fit.settings["vcov"]
        title = "Coefficients" + (f", with {vcov} standard errors" if vcov != "classical" else "")
        figures = self.glance(fit)
        facts = {
            "Residual standard error": (
                f"{number(figures['sigma'])} on {self.df_residual} degrees of freedom"
            ),
            "R-squared": f"{number(figures['r2'])} (adjusted {number(figures['adj_r2'])})",
        }
        if figures["df_model"]:
            facts["F-statistic"] = (
                f"{number(figures['f'])} on {figures['df_model']} and {self.df_residual} DF, "
                f"p-value {p_value(figures['p_value'])}"
            )
        return [*blocks, self.inference(fit.design).table(title), Facts(facts)]

    def charts(self, fit: Fit) -> list[Chart]:
        from fhat.core.pictures import fit_charts
        from fhat.models.linear.residual_charts import residual_charts

        panels = residual_charts(fit.sample, self.predict(fit.sample), self.diagnostics(fit))
        if len(fit.design.sources) == 1:  # The fit over its data takes the place of the spread.
            return [*fit_charts(fit), *panels[:2], *panels[3:]]
        return panels


def _log_weights(part: Part) -> float:
    return 0.0 if part.weights is None else float(np.log(part.weights).sum())


def _sandwich(model: LinearModel, kind: str, sample: Sample) -> Floats:
    """These rows' share of White's covariance, with MacKinnon and White's corrections."""
    space = model.line.space
    scores = (sample.y - model.predict(sample)) * (
        1.0 if sample.weights is None else sample.weights
    )
    if kind in ("HC2", "HC3"):
        leverage = model.leverage(sample)
        if np.any(full := leverage >= _FULL_LEVERAGE):
            raise UnsuitableError(
                f"{kind} is undefined because of leverage 1 at {sample.frame.describe_rows(full)}. "
                'Use vcov="HC1", or remove the term that singles out such a row.'
            )
        scores = scores / (1 - leverage) ** (0.5 if kind == "HC2" else 1)

    def products(blocks: list[slice]) -> Floats:
        moves = (space.influence(sample.x[rows]) * scores[rows, None] for rows in blocks)
        return np.sum([move.T @ move for move in moves], axis=0)

    covariance = np.sum(map_pieces(products, len(sample), block_rows(space.rank)), axis=0)
    if np.isnan(model.variance):
        return covariance * np.nan
    return covariance * (model.n / model.df_residual if kind == "HC1" else 1)


lm = PublicMethod(Lm)
