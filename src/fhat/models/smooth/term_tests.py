"""Tests that a term of an additive model has no effect, and that it is no more than a line."""

import math
from typing import NamedTuple

import numpy as np

from fhat.numerics.additive import WiggleFit
from fhat.numerics.arrays import Floats
from fhat.numerics.factorisation import ColumnSpace
from fhat.numerics.spline_rows import SplineBasis
from fhat.numerics.wiggles import gram_root


class Tests(NamedTuple):
    """Statistics are on the scale of chi-squared, each with its degrees of freedom."""

    df: float  # effective
    statistic: float
    test_df: float
    curve_statistic: float = np.nan
    curve_df: float = np.nan


def linear_test(estimate: Floats, covariance: Floats) -> Tests:
    size, variance = len(estimate), covariance.diagonal()
    if not (size and np.all(variance > 0)):
        return Tests(size, np.nan, size)
    unit = 1 / np.sqrt(variance)
    return Tests(size, *_wald(estimate * unit, covariance * unit * unit[:, None], size))


def smooth_tests(
    estimate: Floats,
    covariance: Floats,
    basis: SplineBasis,
    wiggle: WiggleFit,
    space: ColumnSpace,
    dispersion: float,
) -> Tests:
    """From the term's slopes that are not aliased, followed by its B-spline coefficients.

    The Wald tests use as many directions as the smooth has degrees of freedom (Wood, 2013). Where
    the user fixed the smoothness, curvature is tested by the fall in deviance, as in the book.
    """
    columns = list(basis.columns)
    centres = space.centre[columns] - [knots[0] for knots in basis.knots]
    lines = (basis.lines()[:, 1:] - centres)[:, space.kept[columns]]
    slopes, root = lines.shape[1], gram_root(wiggle.gram)
    values = np.column_stack([root @ lines, root])
    whole = _wald(values @ estimate, values @ covariance @ values.T, slopes + wiggle.test_df)
    if np.isnan(wiggle.gain):
        spread = root @ covariance[slopes:, slopes:] @ root.T
        curve = _wald(root @ estimate[slopes:], spread, wiggle.test_df)
    else:
        curve = max(wiggle.gain, 0) / dispersion if dispersion else np.nan, wiggle.df
    return Tests(slopes + wiggle.df, *whole, *curve)


def _wald(values: Floats, covariance: Floats, df: float) -> tuple[float, float]:
    if not (np.isfinite(covariance).all() and covariance.any()):
        return np.nan, df
    sizes, directions = np.linalg.eigh(covariance)
    rank = min(max(math.ceil(df - 0.05), 1), int(np.sum(sizes > 1e-14 * sizes[-1])))
    return float(np.sum((values @ directions[:, -rank:]) ** 2 / sizes[-rank:])), rank
