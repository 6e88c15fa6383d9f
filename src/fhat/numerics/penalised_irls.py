"""One penalised generalised linear fit to rows in parts: each Newton step is one pass.

The objective is that of `penalised_path`, whose solver is quicker but holds a value for every row.
"""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import Floats, reciprocal_or_zero
from fhat.numerics.descent import gram_path
from fhat.numerics.families import Family
from fhat.numerics.lines import Lines
from fhat.numerics.moments import Moments, merge, moments
from fhat.numerics.penalised_path import Path, Penalty
from fhat.numerics.quadratics import penalty_of
from fhat.numerics.rows import Part, Rows

_MOST_STEPS = 60
_SETTLED = 1e-9  # the largest move of a standardised coefficient


class _Quadratic(NamedTuple):
    working: Moments  # of the columns and the working response, by the working weights
    deviance: float

    @classmethod
    def of(cls, family: Family, line: Lines, part: Part) -> "_Quadratic":
        prior = np.ones(len(part.y)) if part.weights is None else part.weights
        own = line(part.x)[0]
        eta = own if part.offset is None else own + part.offset
        with np.errstate(all="ignore"):  # A step that overshoots is then refused by its deviance.
            weight, residual = family.working(part.y, eta)
            working = moments(part.x, own + residual, weight * prior)
            return cls(working, float(family.deviance(part.y, eta) @ prior))

    def merged(self, other: "_Quadratic") -> "_Quadratic":
        with np.errstate(all="ignore"):
            return _Quadratic(self.working.merged(other.working), self.deviance + other.deviance)


def penalised_irls(
    rows: Rows, family: Family, intercept: bool, penalty: Penalty, strength: float
) -> tuple[Path, float]:
    """The fit, and its deviance."""
    columns = merge(rows.each(lambda part: moments(part.x, part.y, part.weights)))
    centre, spread = columns.mean[:-1] * intercept, columns.spread()[:-1]
    factor, total = reciprocal_or_zero(spread), columns.weight
    l1, l2 = (strength * units for units in penalty.units(spread, 1.0))

    def line_of(point: Floats) -> Lines:
        """From the level at the centre, then the slopes of standardised columns."""
        return Lines.of(centre, point[0], point[None, 1:] * factor)

    (point, step), lowest, deviance = np.zeros((2, len(spread) + 1)), np.inf, np.nan
    offset = 0.0 if rows.preview.offset is None else rows.preview.offset.mean()
    point[0] = intercept * (family.eta(columns.mean[-1]) - offset)
    for _ in range(_MOST_STEPS):
        trial = point + step
        at = reduce(_Quadratic.merged, rows.each(partial(_Quadratic.of, family, line_of(trial))))
        height = at.deviance / (2 * total) + penalty_of(trial[1:], l1, l2)
        if not height <= lowest * (1 + 1e-12):
            step = step / 2
            continue
        point, lowest, deviance = trial, height, at.deviance
        means, products = at.working.about(intercept)
        gram, gradient = products[:-1, :-1] * factor * factor[:, None], products[-1, :-1] * factor
        slopes = gram_path(gram / total, gradient / total, l1[None], l2[None], 1e-13)[0]
        step = np.append(means[-1] + (centre - means[:-1]) @ (slopes * factor), slopes) - point
        if np.abs(step).max() <= _SETTLED:
            return Path(line_of(point + step), np.ones(1, bool)), deviance
    return Path(line_of(point), np.zeros(1, bool)), deviance
