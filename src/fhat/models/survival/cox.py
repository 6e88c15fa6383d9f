"""Cox's proportional-hazards model (ISL section 11.5)."""

from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.inference import Finding, Inference, Likelihood
from fhat.core.protocols import fit_method, fit_property
from fhat.core.public import PublicMethod
from fhat.core.settings import one_of, setting
from fhat.data.columns import level_name
from fhat.data.design import Design
from fhat.data.sample import STRATA, Sample
from fhat.display.chart import Chart
from fhat.display.values import Block
from fhat.errors import UnsuitableError, count
from fhat.models.survival import cox_curves, cox_doubts, cox_summary, proportionality
from fhat.models.survival.hazards import BaselineHazard, likelihood_of, require_events
from fhat.numerics.arrays import Floats, Mask
from fhat.numerics.concordance import concordance
from fhat.numerics.cox_newton import maximise, standard_columns
from fhat.numerics.distributions import chi_squared_p, critical_value
from fhat.numerics.factorisation import ColumnSpace
from fhat.numerics.partial_likelihood import Evaluation
from fhat.numerics.semidefinite import steady_inverse
from fhat.numerics.threads import block_rows, map_blocks, parallel_map, single_blas_thread

_FEW_ROWS = 20_000


@dataclass(frozen=True)
class Cox:
    """Cox regression for `Surv(time, event)` or, with covariates that change, `Surv(start, stop,
    event)`. A `strata(column)` term gives each of its levels a baseline hazard of its own.

    `predict` gives the log relative hazard; with `type="risk"` the relative hazard, with
    `type="median"` the median time, and with `times=[...]` the chance of surviving past each.
    `fit.curves(new)` adds intervals. `vcov="robust"` gives sandwich standard errors, which are the
    default when `weights` are not whole numbers.

    >>> import fhat as fh
    >>> fit = fh.cox("Surv(time, status) ~ sex", fh.datasets.load("BrainCancer"))
    >>> fit.coef.round(4).to_dict()
    {'sexMale': 0.4077}
    """

    ties: str = setting("efron", one_of("efron", "breslow"))
    vcov: str | None = setting(None, one_of("classical", "robust"))

    name = "cox"
    title = "Cox proportional-hazards regression"
    tasks = ("survival",)
    accepts = ("weights", "offset", "strata")

    @single_blas_thread()  # Between brief calls, BLAS's threads would spin on the pool's cores.
    def fit(self, sample: Sample) -> "CoxModel":
        require_events(sample)
        n, p = sample.x.shape
        if n <= p:
            raise UnsuitableError(
                f"{count(n, 'row')} cannot determine {p:,} coefficients. "
                "Use fewer terms, or a method that selects or shrinks them, such as lasso."
            )
        likelihood, (columns, spread) = _prepared(sample, self.ties)
        found = maximise(likelihood, columns, sample.offset)
        kept, scale = found.kept, spread[found.kept]
        covariance = steady_inverse(found.information)
        fractional = sample.weights is not None and bool(np.any(sample.weights % 1))
        robust = self.vcov == "robust" or (self.vcov is None and fractional)
        if robust:
            influence = covariance @ found.evaluation.score_residuals(columns[kept])
            covariance = influence @ influence.T
        slopes, drift = np.zeros((2, p))
        slopes[kept], drift[kept] = found.slopes / scale, found.drift / scale
        space, doubts = cox_doubts.aliasing(sample, kept)
        limits, more = cox_doubts.infinite_coefficients(sample, drift)
        if not found.converged:
            more.append("The fit did not converge. Use fewer terms, or ridge.")
        centre = _centres(sample)
        eta = _linear_predictor(sample, centre, slopes)
        wald = found.slopes @ steady_inverse(covariance) @ found.slopes
        return CoxModel(
            ties=self.ties,
            robust=robust,
            centre=centre,
            slopes=slopes,
            kept=kept,
            limits=limits,
            covariance=covariance / np.outer(scale, scale),
            space=space,
            baseline=BaselineHazard.of(likelihood.at(eta)),
            events=len(likelihood.sets.event_rows),
            loglik=found.evaluation.value,
            null_loglik=found.null_value,
            wald=np.nan if limits.any() else float(wald),
            score=found.score_test,
            doubts=(*doubts, *more),
        )


def _prepared(sample: Sample, ties: str) -> list[Any]:
    """The likelihood and the standardised columns; side by side, if there are many rows."""
    tasks: list[Any] = [
        partial(likelihood_of, sample, ties),
        partial(standard_columns, sample.x, sample.strata),
    ]
    return list((parallel_map if len(sample) > _FEW_ROWS else map)(call, tasks))


def _centres(sample: Sample) -> Floats:
    """The column means; but an indicator is measured from 0, so its baseline is a real level."""
    x = sample.x
    weights = sample.weights_or_ones()
    centre = weights @ x / weights.sum()
    for column in np.flatnonzero(np.isin(x[:64], (-1, 0, 1)).all(axis=0)):
        if np.isin(x[:, column], (-1, 0, 1)).all():
            centre[column] = 0.0
    return centre


def _linear_predictor(rows: Sample, centre: Floats, slopes: Floats) -> Floats:
    size = block_rows(len(centre))
    blocks = map_blocks(lambda span: (rows.x[span] - centre) @ slopes, len(rows), size)
    eta = np.concatenate([np.empty(0), *blocks])
    return eta if rows.offset is None else eta + rows.offset


@dataclass(frozen=True, eq=False)
class CoxModel:
    ties: str
    robust: bool
    centre: Floats
    slopes: Floats  # 0 where aliased; large where infinite
    kept: Mask
    limits: Floats  # infinite where a slope runs off; else 0
    covariance: Floats  # of the kept slopes
    space: ColumnSpace | None  # if some columns are aliased
    baseline: BaselineHazard
    events: int
    loglik: float
    null_loglik: float
    wald: float
    score: float
    doubts: tuple[str, ...]
    saved_concordance: tuple[float, float] | None = None

    @property
    def df(self) -> int:
        return int(self.kept.sum())

    @property
    def settled(self) -> dict[str, str]:
        return {"vcov": "robust" if self.robust else "classical"}

    def predict(self, rows: Sample) -> Floats:
        eta = _linear_predictor(rows, self.centre, self.slopes)
        return eta if self.space is None else np.where(self.space.estimable(rows.x), eta, np.nan)

    def answer(self, fit: Fit, rows: Sample, type: str | None = None, times: Any = None) -> Any:
        return self.baseline.answer(self.predict(rows), rows, type, times)

    def centred(self, rows: Sample) -> Floats:
        return (rows.x - self.centre)[:, self.kept]

    def evaluation(self, sample: Sample) -> Evaluation:
        eta = _linear_predictor(sample, self.centre, self.slopes)
        return likelihood_of(sample, self.ties).at(eta)

    def concordance(self, fit: Fit) -> tuple[float, float]:
        """With its standard error. It waits until asked for, since folds and refits never ask."""
        return self.saved_concordance or fit.sample.cached(self._concordance)

    def _concordance(self, sample: Sample) -> tuple[float, float]:
        eta = _linear_predictor(sample, self.centre, self.slopes)
        return concordance(likelihood_of(sample).sets, eta)

    def for_saving(self, fit: Fit) -> "CoxModel":
        return replace(self, saved_concordance=self.concordance(fit))

    def interval(self, rows: Sample, kind: str, level: float) -> tuple[Floats, Floats] | None:
        """For the log relative hazard."""
        if kind != "confidence":
            return None
        centred, eta = self.centred(rows), self.predict(rows)
        variance = np.einsum("ij,ij->i", centred @ self.covariance, centred)
        margin = critical_value(level) * np.sqrt(variance)
        return eta - margin, eta + margin

    def inference(self, design: Design) -> Inference:
        estimate = np.where(self.kept, self.slopes + self.limits, np.nan)
        finite = self.limits[self.kept] == 0
        covariance = np.where(np.outer(finite, finite), self.covariance, np.nan)
        return Inference.of_estimated(list(design.columns), estimate, covariance)

    def likelihood(self) -> Likelihood:
        return Likelihood(-2 * self.loglik, self.df, None, f"cox ({self.ties})", self.events)

    def glance(self, fit: Fit) -> dict[str, float]:
        ratio = 2 * (self.loglik - self.null_loglik)
        return {
            "events": self.events,
            "df": self.df,
            "statistic": ratio,
            "p_value": self._p_value(ratio),
            "wald": self.wald,
            "p_value_wald": self._p_value(self.wald),
            "score": self.score,
            "p_value_score": self._p_value(self.score),
            "concordance": self.concordance(fit)[0],
            "concordance_se": self.concordance(fit)[1],
            "loglik": self.loglik,
            "null_loglik": self.null_loglik,
            "aic": 2 * self.df - 2 * self.loglik,
            "bic": np.log(self.events) * self.df - 2 * self.loglik,
        }

    def _p_value(self, statistic: float) -> float:
        return chi_squared_p(max(statistic, 0.0), self.df) if self.df else np.nan

    def diagnostics(self, fit: Fit) -> dict[str, Floats]:
        """`residual` is the martingale residual: events seen less events expected."""
        evaluation = self.evaluation(fit.sample)
        sets = evaluation.likelihood.sets
        expected = evaluation.expected / sets.weights
        residual = sets.event - expected
        squares = -2 * (residual + np.log(np.where(sets.event, expected, 1.0).clip(1e-300)))
        return {
            "fitted": self.predict(fit.sample),
            "residual": residual,
            "deviance_residual": np.sign(residual) * np.sqrt(squares.clip(0)),
        }

    def describe(self, fit: Fit) -> list[Block]:
        return cox_summary.blocks(fit)

    def charts(self, fit: Fit, by: str | None = None, new: Any = None) -> list[Chart]:
        """Hazard ratios and typical curves; or curves `by` one column, or for the rows of `new`."""
        return cox_curves.charts(fit, by, new)

    def checks(self, fit: Fit) -> list[Finding]:
        return proportionality.findings(fit)

    @fit_method
    def proportional_hazards(self, fit: Fit, transform: str = "km") -> pd.DataFrame:
        """Score tests for a coefficient that changes with time, as "km", "rank", "identity" or
        "log" measures it: a row per term, then one for all."""
        return proportionality.Trend(fit, transform).table()

    @fit_method
    def curves(
        self, fit: Fit, new: Any, times: Any = None, level: float = 0.95, interval: str = "log"
    ) -> pd.DataFrame:
        """Survival with intervals, for each row of `new` at each time (by default, of an event)."""
        return cox_curves.curve_table(fit, new, times, level, interval)

    @fit_property
    def baseline_hazard(self, fit: Fit) -> pd.DataFrame:
        """The cumulative hazard where every column is 0."""
        with np.errstate(over="ignore"):
            cumulative = np.exp(self.baseline.log_cumulative - self.centre @ self.slopes)
        table = pd.DataFrame({"time": self.baseline.times, "cumulative_hazard": cumulative})
        if STRATA in fit.design.levels:
            names = np.array([level_name(level) for level in fit.design.levels[STRATA]])
            table.insert(0, "stratum", names.repeat(np.diff(self.baseline.bounds)))
        return table


cox = PublicMethod(Cox)
