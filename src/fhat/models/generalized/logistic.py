"""Logistic regression (ISL section 4.3)."""

from dataclasses import dataclass

import numpy as np

from fhat.core.fit import Fit
from fhat.core.inference import Inference
from fhat.core.predictions import class_position
from fhat.core.public import PublicMethod
from fhat.core.settings import level_value, setting
from fhat.data.columns import Level
from fhat.data.design import Design
from fhat.data.sample import Sample
from fhat.display.numbers import number
from fhat.display.values import Block, Facts
from fhat.errors import UnsuitableError
from fhat.models.generalized.separation import separation
from fhat.models.linear.aliasing import aliasing_doubts, require_enough_rows
from fhat.numerics.arrays import Floats
from fhat.numerics.distributions import critical_value, logistic_cdf
from fhat.numerics.families import Family
from fhat.numerics.irls import irls
from fhat.numerics.least_squares import LinearPredictor


@dataclass(frozen=True)
class Logistic:
    """Logistic regression. It models the probability of `event`: by default, the second level.

    >>> import fhat as fh
    >>> fh.logistic("default ~ balance", fh.datasets.load("Default")).coef.round(4).tolist()
    [-10.6513, 0.0055]
    """

    event: Level | None = setting(None, level_value)

    name = "logistic"
    title = "Logistic regression"
    tasks = ("classification",)
    accepts = ("weights", "offset")

    def fit(self, sample: Sample) -> "LogisticModel":
        design = sample.design
        if sample.n_classes > 2:
            raise UnsuitableError(
                f"logistic needs two classes, but `{design.response}` has {sample.n_classes}. "
                "Use knn, or compare one class with the rest."
            )
        require_enough_rows(sample)
        event = 1 if self.event is None else class_position(design, self.event, "`event`")
        events = (sample.y == event).astype(float)
        solved = irls(
            sample.x, events, Family.of("binomial"), sample.weights, sample.offset, design.intercept
        )
        doubts = aliasing_doubts(design, solved.line.space)
        limits = np.zeros(len(design.coefficient_names))
        if solved.drift is not None:
            limits, doubt = separation(sample, events, solved.drift)
            doubts.append(doubt)
        elif not solved.converged:
            doubts.append("The fit did not converge. Check for extreme values, or use fewer terms.")
        null = _null_deviance(sample, events)
        return LogisticModel(solved.line, event, limits, solved.deviance, null, tuple(doubts))


@dataclass(frozen=True, eq=False)
class LogisticModel:
    line: LinearPredictor
    event: int
    limits: Floats  # see `Separation`
    deviance: float
    null_deviance: float
    doubts: tuple[str, ...]

    def log_odds(self, rows: Sample) -> Floats:
        return self.line(rows.x) + (0.0 if rows.offset is None else rows.offset)

    def predict(self, rows: Sample) -> Floats:
        return logistic_cdf(np.outer(self.log_odds(rows), [-1, 1] if self.event else [1, -1]))

    def inference(self, design: Design) -> Inference:
        estimate, covariance = self.line.coefficients(), self.line.space.unscaled_covariance()
        full = Inference.of_estimated(design.coefficient_names, estimate, covariance)
        void = np.where(self.limits == 0, 0.0, np.nan)
        return Inference(full.terms, estimate + self.limits, full.covariance + void + void[:, None])

    def interval(self, rows: Sample, kind: str, level: float) -> tuple[Floats, Floats] | None:
        """For the event's probability, from a Wald interval for the log odds."""
        if kind != "confidence":
            return None
        margin = critical_value(level) * np.sqrt(self.line.space.unscaled_variance(rows.x))
        log_odds = self.log_odds(rows)
        return logistic_cdf(log_odds - margin), logistic_cdf(log_odds + margin)

    def glance(self, fit: Fit) -> dict[str, float]:
        rank = self.line.space.rank
        return {
            "df_residual": fit.n - rank,
            "deviance": self.deviance,
            "df_null": fit.n - fit.design.intercept,
            "null_deviance": self.null_deviance,
            "loglik": -self.deviance / 2,
            "aic": self.deviance + 2 * rank,
            "bic": self.deviance + np.log(fit.n) * rank,
        }

    def diagnostics(self, fit: Fit) -> dict[str, Floats]:
        sample = fit.sample
        prior = 1.0 if sample.weights is None else sample.weights
        events = (sample.y == self.event).astype(float)
        log_odds = self.log_odds(sample)
        weight, working = Family.of("binomial").working(events, log_odds)
        deviance = Family.of("binomial").deviance(events, log_odds)
        leverage = prior * weight * self.line.space.unscaled_variance(sample.x)
        pearson = working * np.sqrt(prior * weight)
        signed = np.sign(working) * np.sqrt(prior * deviance)
        with np.errstate(all="ignore"):
            shift = leverage * pearson**2 / (1 - leverage)
            return {
                "deviance_residual": signed,
                "pearson_residual": pearson,
                "leverage": leverage,
                "studentized": np.sign(signed) * np.sqrt(signed**2 + shift),
                "cooks": shift / ((1 - leverage) * self.line.space.rank),
            }

    def describe(self, fit: Fit) -> list[Block]:
        figures = self.glance(fit)
        facts = {
            "Null deviance": f"{number(self.null_deviance, 5)} on {figures['df_null']} DF",
            "Residual deviance": f"{number(self.deviance, 5)} on {figures['df_residual']} DF",
            "AIC": number(figures["aic"], 5),
        }
        return [self.inference(fit.design).table("Coefficients (log odds)"), Facts(facts)]


def _null_deviance(sample: Sample, events: Floats) -> float:
    if sample.offset is not None or not sample.design.intercept:
        nothing, intercept = np.empty((len(sample), 0)), sample.design.intercept
        return irls(
            nothing, events, Family.of("binomial"), sample.weights, sample.offset, intercept
        ).deviance
    totals = np.bincount(sample.y, sample.weights)
    return float(-2 * totals @ np.log(totals / totals.sum()))


logistic = PublicMethod(Logistic)
