"""Estimates with their covariance, and the table of tests that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fhat.data.pandas_versions import labelled_figures
from fhat.display.values import Table
from fhat.numerics.arrays import Floats
from fhat.numerics.distributions import critical_value, two_sided_p

TIDY_COLUMNS = pd.Index(
    ["term", "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
)


@dataclass(frozen=True, eq=False)
class Inference:
    terms: Sequence[str]
    estimate: Floats  # NaN where aliased
    covariance: Floats  # NaN in the rows and columns of terms that have no standard error
    df: float = np.inf  # of the t distribution; infinite for z tests

    @classmethod
    def of_estimated(
        cls, terms: Sequence[str], estimate: Floats, covariance: Floats, df: float = np.inf
    ) -> "Inference":
        """From the covariance of only those terms that are not aliased."""
        estimated = ~np.isnan(estimate)
        if not estimated.all():
            full = np.full((len(estimate), len(estimate)), np.nan)
            full[np.ix_(estimated, estimated)] = covariance
            covariance = full
        return cls(terms, estimate, covariance, df)

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        with np.errstate(all="ignore"):
            std_error = np.sqrt(self.covariance.diagonal())
            statistic = self.estimate / std_error
        margin = critical_value(level, self.df) * std_error
        p_value = two_sided_p(statistic, self.df)
        bounds = self.estimate - margin, self.estimate + margin
        figures = np.array([self.estimate, std_error, statistic, p_value, *bounds])
        return labelled_figures(self.terms, figures, TIDY_COLUMNS)

    def table(self, title: str = "Coefficients") -> Table:
        """As R's summary shows it."""
        tests = self.tidy().drop(columns=["conf_low", "conf_high"])
        grade = np.searchsorted([0.001, 0.01, 0.05, 0.1], tests["p_value"])
        letter = "z" if np.isinf(self.df) else "t"
        headings = {
            "term": "",
            "estimate": "Estimate",
            "std_error": "Std. Error",
            "statistic": f"{letter} value",
            "p_value": f"Pr(>|{letter}|)",
            "stars": "",
        }
        stars = np.array(["***", "**", "*", ".", ""])[grade]
        key = "*** p < 0.001, ** p < 0.01, * p < 0.05, . p < 0.1" if any(stars) else ""
        return Table(tests.assign(stars=stars), title, key, headings, most_rows=200)
