"""The fitted model that `glm` and two-class `logistic` share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fhat.core import predictions
from fhat.core.fit import Fit
from fhat.core.inference import Finding, Inference, Likelihood
from fhat.core.protocols import fit_method
from fhat.core.settings import one_of
from fhat.data.design import Design
from fhat.data.sample import Sample
from fhat.display.chart import Chart
from fhat.display.numbers import number
from fhat.display.values import Block, Facts, Text
from fhat.errors import UnsuitableError
from fhat.models.generalized.response import numeric_response, predictions_from
from fhat.numerics.arrays import Floats
from fhat.numerics.distributions import chi_squared_p, critical_value, matched_bounds, two_sided_p
from fhat.numerics.families import Family
from fhat.numerics.least_squares import LinearPredictor


@dataclass(frozen=True, eq=False)
class GeneralizedModel:
    line: LinearPredictor
    family: Family
    event: int
    n: int
    limits: Floats  # see `Separation`
    counts: bool  # whether the response is whole numbers, for a Poisson family
    deviance: float
    null_deviance: float
    pearson: float
    loglik: float
    doubts: tuple[str, ...]
    settled: Mapping[str, str] = field(default_factory=dict)  # settings that the data decided

    @property
    def df_residual(self) -> int:
        return self.n - self.line.space.rank

    @property
    def dispersion(self) -> float:
        if not self.family.has_dispersion:
            return 1.0
        return self.pearson / self.df_residual if self.df_residual and self.pearson else np.nan

    @property
    def test_df(self) -> float:
        return self.df_residual if self.family.has_dispersion else np.inf

    def eta(self, rows: Sample) -> Floats:
        return self.line(rows.x) + (0.0 if rows.offset is None else rows.offset)

    def predict(self, rows: Sample) -> Floats:
        return predictions_from(self.eta(rows), self.family, rows.design, self.event)

    @fit_method
    def linear_predictor(self, fit: Fit, new: Any = None) -> pd.DataFrame:
        """Predictions on the scale of the link, such as log odds: `fit` and `std_error`."""
        rows, usable, index = fit.encode(new)
        table = pd.DataFrame({"fit": self.eta(rows), "std_error": np.sqrt(self._variance(rows))})
        return predictions.on_all_rows(table, usable, index)

    def _variance(self, rows: Sample) -> Floats:
        return self.dispersion * self.line.space.unscaled_variance(rows.x)

    def inference(self, design: Design) -> Inference:
        estimate = self.line.coefficients()
        covariance = self.dispersion * self.line.space.unscaled_covariance()
        full = Inference.of_estimated(design.coefficient_names, estimate, covariance)
        void = np.where(self.limits == 0, 0.0, np.nan)
        covariance = full.covariance + void + void[:, None]
        return Inference(full.terms, estimate + self.limits, covariance, self.test_df)

    def tidy(self, fit: Fit, level: float, interval: str = "wald") -> pd.DataFrame:
        table = self.inference(fit.design).tidy(level)
        if one_of("wald", "profile")("interval", interval) == "profile":
            from fhat.models.generalized.profile import profile_intervals

            table[["conf_low", "conf_high"]] = profile_intervals(self, fit.sample, level)
        return table

    def likelihood(self) -> Likelihood:
        dispersion = self.dispersion if self.family.has_dispersion else None
        rank, label = self.line.space.rank, self.family.label
        return Likelihood(self.deviance, rank, dispersion, label, loglik=self.loglik)

    def interval(self, rows: Sample, kind: str, level: float) -> tuple[Floats, Floats] | None:
        """For the mean, from a Wald interval for the linear predictor."""
        if kind == "prediction":
            return self._prediction_interval(rows, level)
        if kind != "confidence":
            return None
        eta = self.eta(rows)
        margin = critical_value(level, self.test_df) * np.sqrt(self._variance(rows))
        low, high = self.family.mean(eta - margin), self.family.mean(eta + margin)
        if self.family.link == "inverse":  # It reverses the order, and has a pole at 0.
            endless = margin >= np.abs(eta)
            low, high = high, low
            low[endless & (eta < 0)], high[endless & (eta > 0)] = -np.inf, np.inf
        return low, high

    def _prediction_interval(self, rows: Sample, level: float) -> tuple[Floats, Floats] | None:
        """From the family's shape, with the variance of a new row plus that of its fitted mean."""
        family, eta = self.family, self.eta(rows)
        unweighted = rows.design.weights is None and (self.counts or family.name == "gamma")
        if not (family.name == "gaussian" or unweighted) or self.df_residual == 0:
            return None
        # Counts get their measured dispersion even where the family fixes it at 1.
        mean, dispersion = family.mean(eta), self.pearson / self.df_residual
        own = family.variance(mean) / (1.0 if rows.weights is None else rows.weights)
        unscaled = own + family.slope(eta) ** 2 * self.line.space.unscaled_variance(rows.x)
        if self.counts:
            dispersion = dispersion if family.has_dispersion else max(dispersion, 1.0)
            return matched_bounds(mean, dispersion * unscaled, level, counts=True)
        cutoff = critical_value(level, self.test_df)
        if family.name == "gamma":  # The level widens as Student's t does, for the dispersion.
            widened = 1 - two_sided_p(cutoff)
            return matched_bounds(mean, dispersion * unscaled, widened, counts=False)
        margin = cutoff * np.sqrt(dispersion * unscaled)
        return mean - margin, mean + margin

    def glance(self, fit: Fit) -> dict[str, float]:
        parameters = self.line.space.rank + self.family.has_dispersion
        return {
            "df_residual": self.df_residual,
            "deviance": self.deviance,
            "df_null": self.n - self.line.space.intercept,
            "null_deviance": self.null_deviance,
            "dispersion": self.dispersion,
            "loglik": self.loglik,
            "aic": 2 * parameters - 2 * self.loglik,
            "bic": np.log(self.n) * parameters - 2 * self.loglik,
        }

    def _working(self, sample: Sample) -> tuple[Floats, Floats]:
        """The square roots of the working weights, and the Pearson residuals."""
        y = numeric_response(sample, self.event)
        weight, residual = self.family.working(y, self.eta(sample))
        roots = np.sqrt(weight if sample.weights is None else weight * sample.weights)
        return roots, roots * residual

    def diagnostics(self, fit: Fit) -> dict[str, Floats]:
        sample, space = fit.sample, self.line.space
        roots, pearson = self._working(sample)
        shares = self.family.deviance(numeric_response(sample, self.event), self.eta(sample))
        shares = np.maximum(shares if sample.weights is None else shares * sample.weights, 0)
        leverage = roots**2 * space.unscaled_variance(sample.x)
        room = np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)
        with np.errstate(all="ignore"):
            shift, scale = leverage * pearson**2 / room, np.ones(self.n)
            if self.family.has_dispersion:  # as it would be without the row
                scale = (self.deviance - shares / room) / (self.df_residual - 1)
            return {
                "deviance_residual": np.copysign(np.sqrt(shares), pearson * self._direction),
                "pearson_residual": pearson * self._direction,
                "leverage": leverage,
                "studentized": np.copysign(
                    np.sqrt((shares + shift) / scale), pearson * self._direction
                ),
                "cooks": shift / (room * space.rank * self.dispersion),
            }

    @property
    def _direction(self) -> int:
        """Whether the mean rises or falls with the linear predictor."""
        return -1 if self.family.link == "inverse" else 1

    def checks(self, fit: Fit) -> list[Finding]:
        from fhat.models.linear.problems import findings
        from fhat.models.linear.residuals import Residuals

        if np.any(self.limits != 0):
            raise UnsuitableError(
                "check needs finite estimates, which separation has left this fit without. "
                "See its warning, and remove or pool what that names."
            )
        sample, space, rows = fit.sample, self.line.space, self.diagnostics(fit)
        roots, pearson = self._working(sample)[0], rows["pearson_residual"]
        fitted = self.line(sample.x)
        return findings(Residuals.of(sample, space, fitted, roots, pearson, rows, self.family))

    def describe(self, fit: Fit) -> list[Block]:
        figures, family = self.glance(fit), self.family
        facts = {
            "Family": f"{family.name}, with the {family.link} link",
            "Dispersion": number(self.dispersion) if family.has_dispersion else "",
            "Null deviance": f"{number(self.null_deviance, 5)} on {figures['df_null']} DF",
            "Residual deviance": f"{number(self.deviance, 5)} on {self.df_residual} DF",
            "AIC": "" if np.isnan(self.loglik) else number(figures["aic"], 5),
        }
        scale = {"logit": " (log odds)", "identity": ""}.get(family.link, f" ({family.link} scale)")
        table = self.inference(fit.design).table(f"Coefficients{scale}")
        blocks: list[Block] = [table, Facts({name: text for name, text in facts.items() if text})]
        if not (family.has_dispersion or fit.design.classes) and self.df_residual:
            ratio = self.pearson / self.df_residual
            if ratio > 1.5 and chi_squared_p(self.pearson, self.df_residual) < 0.001:
                blocks.append(
                    Text(
                        f"The response varies {number(ratio, 3)} times as much as the "
                        f"{family.name} family allows, so these standard errors are too small. "
                        f'family="quasi{family.name}" corrects them.'
                    )
                )
        return blocks

    def charts(self, fit: Fit) -> list[Chart]:
        from fhat.core.pictures import fit_charts
        from fhat.models.linear.residual_charts import residual_charts

        if fit.design.classes:
            return fit_charts(fit)
        rows = self.diagnostics(fit)
        rows["residual"] = rows["deviance_residual"]
        panels = residual_charts(fit.sample, self.predict(fit.sample), rows, "Deviance residual")
        return [*fit_charts(fit), *panels[:2], *panels[3:]]
