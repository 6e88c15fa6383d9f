"""The studentized range's upper tail, for many values at once.

SciPy integrates adaptively for each value, which takes minutes for the pairs of 100 groups. Both
integrands are smooth and vanish at their ends, so an even grid is accurate to about 1e-9.
"""

import numpy as np
from numpy.typing import ArrayLike

from fhat.numerics.arrays import Floats
from fhat.numerics.threads import row_blocks

_WIDEST_RANGE = 50.0  # of normal draws: a wider one has a chance below 1e-270
_NEGLIGIBLE = 80.0  # as a fall in log density


class StudentizedRange:
    """The range of `groups` standard normals, over an independent spread on `df` degrees."""

    def __init__(self, groups: int, df: float) -> None:
        from scipy import interpolate, special

        widths = np.linspace(0, 1, 1000)[1:, None] ** 2 * _WIDEST_RANGE
        top = widths / 2 + np.arange(-9, 9, 0.1)  # the largest draw
        below = special.ndtr(top)
        # Given the largest, the chance that some other draw is more than the width below it.
        share = np.minimum(special.ndtr(top - widths) / below, 1 - 1e-16)
        wider = -np.expm1((groups - 1) * np.log1p(-share))
        density = groups * below ** (groups - 1) * np.exp(-(top**2) / 2) / np.sqrt(2 * np.pi)
        tails = np.append(1.0, 0.1 * (density * wider).sum(axis=1))
        self._log_tail = interpolate.CubicSpline(np.append(0.0, widths), np.log(tails))

        reach = np.sqrt(_NEGLIGIBLE / df)
        logs = np.arange(-reach - reach**2, reach, min(0.03, 0.3 / np.sqrt(df)))
        weights = np.exp(df * (logs - np.expm1(2 * logs) / 2))
        self._spreads, self._weights = np.exp(logs), weights / weights.sum()

    def tail(self, q: ArrayLike) -> Floats:
        values = np.array(q, float, ndmin=1)
        for rows in row_blocks(0, len(values), 256):
            widths = np.minimum(values[rows, None] * self._spreads, _WIDEST_RANGE)
            values[rows] = np.exp(self._log_tail(widths)) @ self._weights
        return np.minimum(values, 1.0)

    def quantile(self, level: float) -> float:
        from scipy.optimize import brentq

        return float(np.exp(brentq(lambda x: self.tail(np.exp(x))[0] - (1 - level), -40, 40)))
