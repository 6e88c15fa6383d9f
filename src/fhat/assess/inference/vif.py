"""How much collinearity inflates each term's variance (ISL section 3.3.3)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fhat.assess.cross_validation import require_fit
from fhat.assess.inference.submodels import with_terms
from fhat.core.fit import Fit
from fhat.display.calls import recorded
from fhat.display.chart import Chart
from fhat.display.numbers import number
from fhat.display.values import Summary, Table, shows_summary
from fhat.errors import SettingError, UnsuitableError, listing, suggestion
from fhat.models.linear import problem_charts
from fhat.models.linear.aliasing import require_enough_rows
from fhat.models.linear.collinearity import TROUBLING, inflation, inflation_of_columns
from fhat.numerics.arrays import Floats, is_sparse


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Inflation:
    """`table` has `term`, `vif` (the GVIF, for a term of several columns), `df` and `se_ratio`."""

    table: pd.DataFrame

    def __getitem__(self, term: str) -> float:
        terms = list(self.table["term"])
        if term not in terms:
            raise SettingError(f"There is no term `{term}`. {suggestion(str(term), terms)}")
        return float(self.table["vif"][terms.index(term)])

    def tidy(self) -> pd.DataFrame:
        return self.table.copy()

    def summary(self) -> Summary:
        ranked = self.table.sort_values("se_ratio", ascending=False)
        troubled = ranked["term"][ranked["se_ratio"] ** 2 > TROUBLING]
        finding = f"No term's variance is inflated more than {TROUBLING:g} times by the others."
        if len(troubled):
            worst = ranked["se_ratio"].iloc[0]
            cost = f"up to {number(worst, 2)} times larger" if worst < np.inf else "undefined"
            finding = f"Collinearity troubles {listing(troubled)}: it makes standard errors {cost}."
        grouped = (self.table["df"] > 1).any()
        headings = {"term": "", "vif": "GVIF" if grouped else "VIF", "df": "Df"}
        footnote = (
            "SE ratio is GVIF^(1/(2 Df)), which compares terms of any size." if grouped else ""
        )
        table = Table(self.table, "", footnote, headings | {"se_ratio": "SE ratio"}, most_rows=200)
        return Summary("Variance inflation", [table], finding)

    def charts(self) -> list[Chart]:
        per_df = self.table["se_ratio"].to_numpy() ** 2
        return [problem_charts.inflation(list(self.table["term"]), per_df)]


@recorded
def vif(fit: Fit) -> Inflation:
    """Each term's variance inflation factor; for a factor or a spline, the generalised one.

    It is 1 for a term unrelated to the others, and infinite for one that they determine exactly.

    >>> import fhat as fh
    >>> round(fh.vif(fh.lm("Balance ~ Age + Rating + Limit", fh.datasets.load("Credit")))["Limit"])
    161
    """
    fit = require_fit(fit, "vif")
    fit = fit.nominal if hasattr(fit.model, "nominal") else fit
    design, covariance = fit.design, _covariance_of_slopes(fit)
    if not design.terms:
        raise UnsuitableError("vif needs a fit with predictors. Add some after the ~.")
    if covariance is None:
        sample = fit.sample.densified() if is_sparse(fit.sample.x) else fit.sample
        if not design.intercept:
            sample = with_terms(sample, design.formula.terms, intercept=True)
        require_enough_rows(sample)
        design = sample.design
    groups = [np.arange(term.columns.start, term.columns.stop) for term in design.terms]
    if covariance is None:
        factors = inflation_of_columns(sample.x, sample.weights, groups)
    else:
        factors = inflation(covariance, groups)
    df = np.array([len(group) for group in groups])
    ratios = factors ** (0.5 / np.maximum(df, 1))
    labels = [term.label for term in design.terms]
    return Inflation(pd.DataFrame({"term": labels, "vif": factors, "df": df, "se_ratio": ratios}))


def _covariance_of_slopes(fit: Fit) -> Floats | None:
    """Where a likelihood weights the rows, as a GLM's does, its own covariance is the measure."""
    design = fit.design
    if hasattr(fit.method, "least_squares") or not hasattr(fit.model, "inference"):
        return None
    inference = fit.model.inference(design)
    first = len(inference.terms) - design.width
    if not design.intercept or tuple(inference.terms[max(first, 0) :]) != design.columns:
        return None
    covariance = inference.covariance[first:, first:]
    return covariance if np.isfinite(covariance).all() else None
