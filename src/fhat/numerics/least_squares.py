"""Least squares: one pass where that is accurate, and refined in doubled precision where not."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fhat.numerics import doubled
from fhat.numerics.arrays import EPSILON, Floats
from fhat.numerics.factorisation import ColumnSpace, Regression, regress, rough_centre
from fhat.numerics.rows import Part, Rows
from fhat.numerics.threads import block_rows, map_blocks

# One pass keeps about 11 digits while the condition and the unexplained share stay within these.
_ONE_PASS_CONDITION = 1e5
_ONE_PASS_UNEXPLAINED = 1e-4
_CHEAP_TO_REFINE = 2000  # cells; a matrix this small is held to 13 digits
_MOST_REFINEMENTS = 6


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """level + (x - centre) @ slopes."""

    space: ColumnSpace
    slopes: Floats  # 0 for aliased columns
    level: float
    intercept: float

    def __call__(self, x: Floats) -> Floats:
        """NaN for a row that the training rows cannot determine."""
        values = self.space.combine(x, self.slopes) + self.level
        if not self.space.kept.all():
            values[~self.space.estimable(x)] = np.nan
        return values

    def coefficients(self) -> Floats:
        """The intercept, if any, then the slopes; NaN where aliased."""
        slopes = np.where(self.space.kept, self.slopes, np.nan)
        return np.append(self.intercept, slopes) if self.space.intercept else slopes


@dataclass(frozen=True, eq=False)
class LeastSquares:
    line: LinearPredictor
    rss: float
    explained: float  # about the mean, or about zero without an intercept


def least_squares(rows: Rows, intercept: bool = True) -> LeastSquares:
    """Minimise sum(weights * (y - b0 - x @ b)^2). The caller takes any offset from `y`."""
    x, y = rows.preview[:2]
    origin = float(rough_centre(y[:, None], intercept)[0])

    def target(part: Part, span: slice, _: Floats) -> tuple[Floats | None, Floats, float]:
        return None if part.weights is None else part.weights[span], part.y[span] - origin, 0.0

    first = regress(rows, rough_centre(x, intercept), intercept, target)
    level = origin + first.level
    constant = float(level - first.space.centre @ first.slopes)
    tolerated = _ONE_PASS_CONDITION / (100 if rows.count * x.shape[1] <= _CHEAP_TO_REFINE else 1)
    if first.condition <= tolerated and first.residual >= _ONE_PASS_UNEXPLAINED * first.explained:
        slopes, rss = first.slopes, first.residual
    else:
        constant, slopes, rss = _refine(rows, first, constant)
    line = LinearPredictor(first.space, slopes, level, constant)
    return LeastSquares(line, rss, first.explained)


def _exact_gradient(coefficients: Floats, part: Part) -> tuple[tuple[Floats, Floats], float]:
    """X'W(y - Xb), as a rounded value and the rest; and the residual sum of squares."""
    x, y, weights, _ = part
    scale = doubled.power_of_two_above(np.append(1.0, np.maximum(x.max(axis=0), -x.min(axis=0))))

    def gradient_terms(rows: slice) -> tuple[list[Floats], float]:
        block = np.empty((rows.stop - rows.start, len(scale)))
        block[:, 0], block[:, 1:] = 1.0, x[rows]
        high, middle, low = doubled.sliced(block / scale)
        fitted = doubled.product_terms((high, middle, low), -coefficients * scale)
        residual, lost = doubled.doubled_sum([y[rows], *fitted])
        weight = 1.0 if weights is None else weights[rows]
        terms = doubled.product_terms((high.T, middle.T, low.T), weight * residual)
        return [*terms, high.T @ (weight * lost)], float((weight * residual) @ residual)

    size = min(block_rows(x.shape[1]), doubled.LONGEST_EXACT_SUM)
    blocks = map_blocks(gradient_terms, len(x), size)
    rounded, rest = doubled.doubled_sum(term for terms, _ in blocks for term in terms)
    return (rounded * scale, rest * scale), sum(squares for _, squares in blocks)


def _refine(rows: Rows, first: Regression, constant: float) -> tuple[float, Floats, float]:
    """Newton steps on the normal equations, with residuals and gradient in doubled precision."""
    space, kept = first.space, first.space.kept
    coefficients = np.append(constant, first.slopes)
    for _ in range(_MOST_REFINEMENTS):
        blocks = list(rows.each(partial(_exact_gradient, coefficients)))
        gradient = doubled.doubled_sum(term for terms, _ in blocks for term in terms)[0]
        rotated = (gradient[1:] - space.centre * gradient[0])[kept] @ space.inverse_root
        level_step = space.intercept * gradient[0] / space.total_weight
        step = np.zeros_like(coefficients)
        step[1:][kept] = space.inverse_root @ rotated
        step[0] = level_step - space.centre @ step[1:]
        coefficients += step
        rss = sum(part for _, part in blocks) - rotated @ rotated - level_step * gradient[0]
        # Each step shrinks the error by about condition * epsilon, so the next one is not needed.
        contraction = min(1.0, 1e3 * first.condition * EPSILON)
        if np.all(np.abs(step) * contraction <= EPSILON * np.abs(coefficients)):
            break
    return float(coefficients[0]), coefficients[1:], max(float(rss), 0.0)
