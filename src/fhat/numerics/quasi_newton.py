"""Cheap steps towards a likelihood's maximum on many rows, from a fit to a fraction of them.

SciPy's BFGS needs the likelihood itself for its line searches, which doubles each pass; this close
to the maximum the gradient is enough, and Newton's method checks the result.
"""

from collections.abc import Callable

import numpy as np

from fhat.numerics.arrays import Floats
from fhat.numerics.threads import stop_if_cancelled

_MOST_STEPS = 16
_PILOT_ROWS = 25_000
# On wide data Newton's steps are so dear that a rougher pilot and more cheap steps pay.
_PILOT_ROWS_PER_COLUMN = 60, 600


def pilot_stride(rows: int, columns: int) -> int | None:
    """Every so many rows make a pilot fit; None where all the rows are too few to need one."""
    fewest, most = (each * (columns + 1) for each in _PILOT_ROWS_PER_COLUMN)
    stride = rows // min(max(_PILOT_ROWS, fewest), most)
    # An odd stride is less likely to fall in step with a pattern in the rows.
    return stride - 1 + stride % 2 if stride >= 3 else None


def approach(
    point: Floats, inverse: Floats, gradient_at: Callable[[Floats], Floats], enough: float
) -> Floats:
    """BFGS from `inverse`, a guess at the inverse information, for as long as it gains quickly.

    It stops once Newton's next step should lower the deviance by less than `enough`.
    """
    best, lowest, previous = point, np.inf, None
    for _ in range(_MOST_STEPS):
        stop_if_cancelled()
        with np.errstate(all="ignore"):
            gradient = gradient_at(point)
            if previous is not None:
                step, change = previous[0], previous[1] - gradient
                curvature, image = step @ change, inverse @ change
                half = np.outer(step, step * (1 + change @ image / curvature) / 2 - image)
                inverse = inverse + (half + half.T) / curvature
            step = inverse @ gradient
            fall = float(step @ gradient)
        if not 0 <= fall < lowest / 2:
            return best
        best, shrinkage, lowest, previous = point, fall / lowest, fall, (step, gradient)
        point = point + step
        if 0 < fall * shrinkage < enough or fall == 0:
            break
    return point
