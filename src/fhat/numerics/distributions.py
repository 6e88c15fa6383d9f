"""Tail areas and quantiles, from `scipy.special`: `scipy.stats` takes too long to import."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def two_sided_p(statistic: ArrayLike, df: float = np.inf) -> Any:
    """For Student's t, or the normal when `df` is infinite."""
    from scipy import special

    below = -np.abs(statistic)
    return 2 * (special.ndtr(below) if np.isinf(df) else special.stdtr(df, below))


def critical_value(level: float, df: float = np.inf) -> float:
    """The half-width, in standard errors, of a two-sided interval."""
    from scipy import special

    upper = (1 + level) / 2
    return float(special.ndtri(upper) if np.isinf(df) else special.stdtrit(df, upper))


def f_p(statistic: ArrayLike, df_above: ArrayLike, df_below: ArrayLike) -> Any:
    from scipy import special

    return special.fdtrc(df_above, df_below, statistic)


def chi_squared_p(statistic: ArrayLike, df: ArrayLike) -> Any:
    from scipy import special

    return special.chdtrc(df, statistic)


def normal_quantile(probability: ArrayLike) -> Any:
    from scipy import special

    return special.ndtri(probability)


def logistic_cdf(eta: ArrayLike) -> Any:
    from scipy import special

    return special.expit(eta)


def matched_bounds(mean: Any, variance: Any, level: float, counts: bool) -> tuple[Any, Any]:
    """The central `level` of the gamma with these moments; for counts, the negative binomial."""
    from scipy import special

    tails = np.array([[1 - level], [1 + level]]) / 2
    with np.errstate(all="ignore"):
        if counts:
            from scipy.stats import nbinom

            chance = np.minimum(mean / variance, 1 - 1e-6)  # The limit of 1 is the Poisson.
            low, high = nbinom.ppf(tails, mean * chance / (1 - chance), chance)
        else:
            low, high = special.gammaincinv(mean**2 / variance, tails) * variance / mean
    return low, high
