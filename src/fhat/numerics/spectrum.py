"""A regression turned to its principal axes, where ridge, PCR and PLS all become simple.

The columns are uncorrelated there, so one decomposition gives every penalty and every number of
components (ISL sections 6.2.1 and 6.3).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import EPSILON, Floats, reciprocal_or_zero
from fhat.numerics.components import components_of, components_of_products
from fhat.numerics.lines import Lines
from fhat.numerics.moments import Moments
from fhat.numerics.scaled_columns import weighted_centre_and_spread

_LIKE_SIZES = 100  # Columns that differ by more would hide the small ones in the rows' products.
_EXHAUSTED = 1e-15  # of the first covariance: what is left is rounding


class Components(NamedTuple):
    """A row for each number of components from 1."""

    slopes: Floats  # along the axes
    x_variance: Floats  # the share that each component adds
    y_variance: Floats


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Of the columns multiplied by `factor`. Axes with no variance are left out."""

    centre: Floats
    factor: Floats
    axes: Floats  # (p, rank), orthonormal
    variances: Floats  # falling
    covariances: Floats  # of each axis with the response
    level: float
    response_variance: float
    gradient: Floats  # each standardised column's covariance with the response
    spread: Floats
    intercept: bool

    @classmethod
    def of_moments(cls, moments: Moments, intercept: bool, scale: bool) -> "Spectrum":
        """In O(p^3)."""
        centre, products = moments.about(intercept)
        products, spread = products / moments.weight, moments.spread()[:-1]
        unit = reciprocal_or_zero(spread)
        factor, crossed = unit if scale else np.sign(spread), products[-1, :-1]
        variances, axes = _real(
            *components_of_products(products[:-1, :-1] * factor * factor[:, None])
        )
        response = (crossed * factor) @ axes, float(centre[-1]), float(products[-1, -1])
        return cls(
            centre[:-1], factor, axes, variances, *response, crossed * unit, spread, intercept
        )

    @classmethod
    def of_rows(
        cls, x: Floats, y: Floats, shares: Floats, intercept: bool, scale: bool
    ) -> "Spectrum":
        """In O(n^2 p), for wide data. `shares` are weights that add up to 1."""
        centre, spread = weighted_centre_and_spread(x, shares)
        centre, unit, roots = centre * intercept, reciprocal_or_zero(spread), np.sqrt(shares)
        level = float(weighted_centre_and_spread(y[:, None], shares)[0][0]) * intercept
        factor, response = unit if scale else np.sign(spread), (y - level) * roots
        scaled = x - centre
        scaled *= roots[:, None]
        gradient = response @ scaled * unit
        scaled *= factor
        sizes = (spread * factor)[spread > 0]
        if sizes.max(initial=0) <= _LIKE_SIZES * sizes.min(initial=np.inf):
            variances, scores = _real(*components_of_products(scaled @ scaled.T))
            axes = scaled.T @ (scores / np.sqrt(variances))
        else:  # The row of zeros makes room for an n-th component, if there is no intercept.
            padded, none = np.pad(scaled, ((0, 1), (0, 0))), np.zeros(len(spread))
            variances, axes = _real(*components_of(padded, none, none + 1))
        along = response @ scaled @ axes, level, float(response @ response)
        return cls(centre, factor, axes, variances, *along, gradient, spread, intercept)

    def lines(self, slopes: Floats) -> Lines:
        """From a row of slopes along the first axes, for each line."""
        on_columns = slopes @ self.axes[:, : slopes.shape[1]].T
        on_columns *= self.factor
        return Lines.of(self.centre, self.level, on_columns)

    def principal_components(self, most: int) -> Components:
        variances, covariances = self.variances[:most], self.covariances[:most]
        slopes = covariances / variances
        return self._components(
            np.tril(np.tile(slopes, (len(slopes), 1))), variances, slopes * covariances
        )

    def partial_least_squares(self, most: int) -> Components:
        """It ends early once the response has no covariance left with any column."""
        most, roots = min(most, len(self.variances)), np.sqrt(self.variances)
        # In units of each axis's deviation, scores are vectors with the plain inner product.
        target = self.covariances / roots
        left, scores = target.copy(), np.zeros((most, len(roots)))
        least, found = _EXHAUSTED * np.linalg.norm(self.variances * target), 0
        while found < most:
            score = self.variances * left
            for _ in range(2):  # Once leaves the rounding of earlier scores in a small later one.
                score -= (scores[:found] @ score) @ scores[:found]
            if not (length := (score @ score) ** 0.5) > least:
                break
            scores[found] = score = score / length
            left -= (score @ left) * score
            least, found = 0.0, found + 1
            if left @ left <= EPSILON**2 * (target @ target):
                break
        scores = scores[:found]
        gains = scores @ target
        slopes = np.cumsum(scores * gains[:, None], axis=0) / roots
        return self._components(slopes, scores**2 @ self.variances, gains**2)

    def _components(self, slopes: Floats, of_x: Floats, of_y: Floats) -> Components:
        total = self.variances.sum() or np.nan
        return Components(slopes, of_x / total, of_y / (self.response_variance or np.nan))


def _real(deviations: Floats, axes: Floats) -> tuple[Floats, Floats]:
    return deviations[deviations > 0] ** 2, axes[:, deviations > 0]
