"""Confidence intervals from one statistic's replicates, with R's rule for their quantiles."""

import numpy as np

from fhat.numerics.arrays import Floats
from fhat.numerics.distributions import normal_quantile

KINDS = ("percentile", "bca", "basic", "normal")


def interval(
    kind: str, level: float, estimate: float, replicates: Floats, acceleration: float
) -> tuple[Floats, bool]:
    """The bounds, and whether one of them lies beyond the replicates and had to be the last."""
    ordered = np.sort(replicates[~np.isnan(replicates)])
    if len(ordered) < 2 or not np.isfinite(estimate):
        return np.full(2, np.nan), False
    z = normal_quantile([(1 - level) / 2, (1 + level) / 2])
    if kind == "normal":
        return 2 * estimate - ordered.mean() + z * ordered.std(ddof=1), False
    if kind == "bca":
        # Ties count half, or a median or a lasso's zero would look biased.
        below = np.mean(ordered < estimate) + np.mean(ordered == estimate) / 2
        bias = normal_quantile(np.clip(below, 0.5 / len(ordered), 1 - 0.5 / len(ordered)))
        z = bias + (bias + z) / np.maximum(1 - acceleration * (bias + z), 1e-9)
    # The k-th of R replicates is the k / (R + 1) quantile; between them, the scale is normal.
    places = normal_quantile(np.arange(1, len(ordered) + 1) / (len(ordered) + 1))
    bounds = np.interp(z, places, ordered)
    extreme = bool(np.abs(z).max() > places[-1] + 1e-9) and ordered[0] < ordered[-1]
    return (2 * estimate - bounds[::-1] if kind == "basic" else bounds), extreme


def accelerations(left_out: Floats) -> Floats:
    """For BCa: a sixth of the skewness of each column of jackknife values' influence."""
    known = ~np.isnan(left_out)
    mean = np.nansum(left_out, axis=0) / np.maximum(known.sum(axis=0), 1)
    influence = np.where(known, mean - left_out, 0)
    size = np.abs(influence).max(axis=0)
    varies = size > 1e-13 * np.abs(mean)
    influence = influence[:, varies] / size[varies]
    found = np.zeros(len(mean))
    found[varies] = np.sum(influence**3, axis=0) / np.sum(influence**2, axis=0) ** 1.5 / 6
    return found
