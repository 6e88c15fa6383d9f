"""What models report for inference: estimates, likelihoods, and checks of their assumptions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from fhat.data.pandas_versions import labelled_figures
from fhat.display.chart import Chart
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
        return Table(
            tests.assign(stars=stars), title, key, headings, 200, decimals={"statistic": 3}
        )


class Likelihood(NamedTuple):
    """What `model.likelihood()` gives, so that `anova` and `step` work on it."""

    deviance: float  # the RSS, the deviance, or -2 times the log partial likelihood
    df: float  # the coefficients estimated, with any intercept; effective ones for a smoother
    # The estimated dispersion (for least squares, the error variance), which makes tests F tests.
    # None where it is fixed at 1, which makes them chi-squared tests.
    dispersion: float | None = None
    family: str = "gaussian"  # only fits that agree on it, link included, can be compared
    n: int | None = None  # the count in BIC's penalty, if not the rows
    loglik: float | None = None  # for AIC, where it does not follow from the deviance alone


class Finding(NamedTuple):
    """One of the rows that `model.checks(fit)` gives, so that `check` works on it."""

    problem: str  # such as "Non-linearity"
    test: str
    statistic: float
    p_value: float  # NaN where the statistic is judged by a rule of thumb
    alarm: bool
    verdict: str  # in plain words: what was seen and, after an alarm, what to do
    chart: Chart | None = None


ALARM = 0.01  # the p-value below which a check raises one
