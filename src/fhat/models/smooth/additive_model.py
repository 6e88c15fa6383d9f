"""A fitted additive model: its predictions, terms and summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.inference import Inference, Likelihood
from fhat.core.predictions import on_all_rows
from fhat.core.protocols import fit_method, fit_property
from fhat.data.design import Design
from fhat.data.sample import Sample
from fhat.display.chart import Chart
from fhat.display.numbers import number
from fhat.display.values import Block, Facts, Table, Text
from fhat.models.generalized.response import numeric_response, predictions_from
from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.distributions import chi_squared_p, critical_value, f_p
from fhat.numerics.factorisation import ColumnSpace
from fhat.numerics.families import Family
from fhat.numerics.spline_rows import SplineBasis, SplineRows
from fhat.numerics.threads import block_rows, map_blocks


@dataclass(frozen=True, eq=False)
class Effect:
    """One term. The figures are those of `term_tests.Tests`."""

    label: str
    is_smooth: bool
    basis: SplineBasis | None
    indices: Ints  # among the model's coefficients: its slopes, then its B-splines
    df: float
    statistic: float
    test_df: float
    curve_statistic: float
    curve_df: float


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    family: Family
    event: int
    space: ColumnSpace
    effects: tuple[Effect, ...]  # in the order of `design.terms`
    estimate: Floats  # of 1, the centred columns, and then each smooth's B-splines
    covariance: Floats
    limits: Floats  # see `Separation`
    n: int
    df: float
    dispersion: float
    overdispersion: float  # Pearson's estimate, where it is clearly above a fixed 1; else 0
    deviance: float
    null_deviance: float
    loglik: float
    doubts: tuple[str, ...]

    @property
    def df_residual(self) -> float:
        return self.n - self.df

    @property
    def test_df(self) -> float:
        return self.df_residual if self.family.has_dispersion else np.inf

    def eta(self, rows: Sample) -> Floats:
        x, width = rows.x, rows.x.shape[1] + 1
        eta = self.estimate[0] + self.space.combine(x, self.estimate[1:width])
        eta += SplineRows(_bases(self.effects), x) @ self.estimate[width:]
        eta[~self.space.estimable(x)] = np.nan
        return eta if rows.offset is None else eta + rows.offset

    def predict(self, rows: Sample) -> Floats:
        return predictions_from(self.eta(rows), self.family, rows.design, self.event)

    def contribution(self, x: Floats, effect: Effect | None = None) -> tuple[Floats, Floats]:
        """A term's values and their variances; or, with no term, those of the whole sum."""
        indices = np.arange(len(self.estimate)) if effect is None else effect.indices
        linear = indices[indices <= x.shape[1]]
        bases = _bases(self.effects if effect is None else [effect])
        covariance = self.covariance[np.ix_(indices, indices)]

        def of_block(rows: slice) -> Floats:
            dense = np.column_stack([np.ones(len(x[rows])), x[rows] - self.space.centre])
            matrix = np.hstack([dense[:, linear], SplineRows(bases, x[rows]).dense()])
            variance = np.einsum("ij,ij->i", matrix @ covariance, matrix)
            return np.array([matrix @ self.estimate[indices], np.maximum(variance, 0)])

        blocks = map_blocks(of_block, len(x), block_rows(len(indices)))
        values, variances = np.hstack([np.empty((2, 0)), *blocks])
        return values, variances

    def interval(self, rows: Sample, kind: str, level: float) -> tuple[Floats, Floats] | None:
        if kind == "credible" or (kind == "prediction" and self.family.label != "gaussian"):
            return None
        variance = self.contribution(rows.x)[1]
        if kind == "prediction":
            variance += self.dispersion / (1.0 if rows.weights is None else rows.weights)
        eta, margin = self.eta(rows), critical_value(level, self.test_df) * np.sqrt(variance)
        if self.family.link == "inverse":
            with np.errstate(divide="ignore"):
                return 1 / (eta + margin), 1 / np.maximum(eta - margin, 0)
        return self.family.mean(eta - margin), self.family.mean(eta + margin)

    @fit_method
    def linear_predictor(self, fit: Fit, new: Any = None) -> pd.DataFrame:
        """Predictions on the scale of the link, such as log odds: `fit` and `std_error`."""
        rows, usable, index = fit.encode(new)
        table = {"fit": self.eta(rows), "std_error": np.sqrt(self.contribution(rows.x)[1])}
        return on_all_rows(pd.DataFrame(table), usable, index)

    @fit_method
    def contributions(self, fit: Fit, new: Any = None) -> pd.DataFrame:
        """A column per term, centred on the training rows, on the scale of the link."""
        rows, usable, index = fit.encode(new)
        table = {each.label: self.contribution(rows.x, each)[0] for each in self.effects}
        return on_all_rows(pd.DataFrame(table, index=range(len(rows))), usable, index)

    @fit_property
    def terms(self, fit: Fit) -> pd.DataFrame:
        """A row per term: its effective `df`, its test, and the test that it is only a line."""
        names = ["df", "statistic", "test_df", "curve_statistic", "curve_df"]
        df, *tests = (np.array([getattr(e, name) for e in self.effects], float) for name in names)
        statistic, p_value = self._tested(*tests[:2])
        return pd.DataFrame(
            {
                "term": [effect.label for effect in self.effects],
                "df": df,
                "statistic": statistic,
                "p_value": p_value,
                "p_value_nonlinear": self._tested(*tests[2:])[1],
            }
        )

    def _tested(self, statistic: Floats, df: Floats) -> tuple[Floats, Floats]:
        df = np.where(df > 0, df, np.nan)
        if self.family.has_dispersion:
            return statistic / df, f_p(statistic / df, df, self.df_residual)
        return statistic, chi_squared_p(statistic, df)

    def inference(self, design: Design) -> Inference:
        """Of the terms that are not smooth. Each smooth is centred, so it adds 0 on average."""
        linear = np.ones(1 + design.width, bool)
        for term, effect in zip(design.terms, self.effects, strict=True):
            linear[1:][term.columns] = not effect.is_smooth
        shift = np.eye(len(linear))
        shift[0, 1:] = -self.space.centre * linear[1:]
        kept, shown = np.append(True, self.space.kept), linear[not design.intercept :]
        shift, limits = shift[not design.intercept :][shown], self.limits[shown]
        aliased = np.where(kept[not design.intercept :][shown], 0.0, np.nan)
        void = aliased + np.where(limits == 0, 0.0, np.nan)
        covariance = shift @ self.covariance[: len(linear), : len(linear)] @ shift.T
        return Inference(
            [name for name, show in zip(design.coefficient_names, shown, strict=True) if show],
            shift @ self.estimate[: len(linear)] + aliased + limits,
            covariance + void + void[:, None],
            self.test_df,
        )

    def tidy(self, fit: Fit, level: float) -> pd.DataFrame:
        """The linear coefficients, then a row per smooth, with a test but no one estimate."""
        smooths = self.terms(fit)[np.array([effect.is_smooth for effect in self.effects], bool)]
        linear = self.inference(fit.design).tidy(level).assign(df=1.0)
        return pd.concat([linear, smooths.drop(columns="p_value_nonlinear")], ignore_index=True)

    def likelihood(self) -> Likelihood:
        dispersion = self.dispersion if self.family.has_dispersion else None
        return Likelihood(self.deviance, self.df, dispersion, self.family.label, loglik=self.loglik)

    def glance(self, fit: Fit) -> dict[str, float]:
        parameters = self.df + self.family.has_dispersion
        explained = 1 - self.deviance / self.null_deviance if self.null_deviance else np.nan
        figures = {
            "df": self.df,
            "df_residual": self.df_residual,
            "deviance": self.deviance,
            "null_deviance": self.null_deviance,
            "deviance_explained": explained,
            "dispersion": self.dispersion,
            "loglik": self.loglik,
            "aic": 2 * parameters - 2 * self.loglik,
            "bic": np.log(self.n) * parameters - 2 * self.loglik,
        }
        if self.family.label != "gaussian":
            return figures
        variance = self.null_deviance / (self.n - self.space.intercept) or np.nan
        sigma, adjusted = np.sqrt(self.dispersion), 1 - self.dispersion / variance
        return figures | {"rss": self.deviance, "sigma": sigma, "r2": explained, "adj_r2": adjusted}

    def working(self, sample: Sample) -> tuple[Floats, Floats]:
        """The working weights, with the rows' own, and the working residuals."""
        eta = self.eta(sample)
        weight, residual = self.family.working(numeric_response(sample, self.event), eta)
        return weight * (1.0 if sample.weights is None else sample.weights), residual

    def diagnostics(self, fit: Fit) -> dict[str, Floats]:
        weight, residual = self.working(fit.sample)
        direction = -1 if self.family.link == "inverse" else 1
        return {"pearson_residual": direction * residual * np.sqrt(weight)}

    def describe(self, fit: Fit) -> list[Block]:
        figures, family = self.glance(fit), self.family
        statistic = "F" if family.has_dispersion else "Chi-squared"
        headings = {"term": "", "df": "Effective df", "statistic": statistic}
        headings |= {"p_value": "p (no effect)", "p_value_nonlinear": "p (only linear)"}
        facts = {
            "Family": f"{family.name}, with the {family.link} link",
            "Deviance": f"{number(self.deviance, 5)} on {self.df_residual:.1f} DF",
            "Deviance explained": f"{figures['deviance_explained']:.1%}",
            "Residual standard error": number(figures["sigma"]) if "sigma" in figures else "",
            "AIC": "" if np.isnan(self.loglik) else number(figures["aic"], 5),
        }
        blocks: list[Block] = [
            Table(self.terms(fit), "Terms", headings=headings, most_rows=200),
            self.inference(fit.design).table("Linear coefficients"),
            Facts({name: text for name, text in facts.items() if text}),
        ]
        if self.overdispersion:
            blocks.append(
                Text(
                    f"The response varies {number(self.overdispersion, 3)} times as much as the "
                    f"{family.name} family allows, so the bands are too narrow and the p-values "
                    f'too small. family="quasi{family.name}" corrects them.'
                )
            )
        if not any(effect.is_smooth for effect in self.effects):
            blocks.append(Text("No term is smooth. Write s(x) for one, or pass auto=True."))
        return blocks

    def charts(
        self, fit: Fit, terms: str | Sequence[str] | None = None, residuals: bool = False
    ) -> list[Chart]:
        from fhat.models.smooth.effect_charts import effect_charts

        return effect_charts(fit, self, terms, residuals)


def _bases(effects: Sequence[Effect]) -> list[SplineBasis]:
    return [effect.basis for effect in effects if effect.basis is not None]
