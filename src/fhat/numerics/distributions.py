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
