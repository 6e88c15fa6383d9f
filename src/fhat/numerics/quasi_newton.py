"""Cheap steps towards a likelihood's maximum on many rows, from a fit to a fraction of them.

SciPy's BFGS needs the likelihood itself for its line searches, which doubles each pass; this close
to the maximum the gradient is enough, and Newton's method checks the result.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fhat.numerics.arrays import Floats
from fhat.numerics.rows import Rows
from fhat.numerics.threads import stop_if_cancelled

_MOST_STEPS = 16
PILOT_SHARE = 7  # A pilot has one row in so many, and may have a pilot of its own.
_FEWEST_PILOT_ROWS = 2000
_FEWEST_PER_COLUMN = 60
_LONGEST_RUN = 32  # Consecutive rows are quicker to gather.


def pilot_rows(rows: Rows) -> Rows | None:
    """Evenly spread rows, or None where all the rows are too few to need a pilot."""
    (x, *per_row), n = rows.preview, rows.count
    columns = x.shape[1]
    if columns == 0 or n < PILOT_SHARE * max(_FEWEST_PILOT_ROWS, _FEWEST_PER_COLUMN * columns):
        return None
    if not rows.in_memory:
        return Rows.of(*rows.preview)
    run = min(n // (PILOT_SHARE * _FEWEST_PILOT_ROWS), _LONGEST_RUN)
    runs = n // (run * PILOT_SHARE)

    def gathered(values: Any) -> Any:
        """Along the last axis."""
        spans = values[..., : runs * run * PILOT_SHARE].reshape(*values.shape[:-1], runs, -1)
        return spans[..., :run].reshape(*values.shape[:-1], -1)

    if x.flags.f_contiguous:
        some = np.ascontiguousarray(gathered(x.T)).T
    else:
        some = x.take(gathered(np.arange(n)), axis=0)
    others: list[Any] = [None if each is None else gathered(each).copy() for each in per_row]
    return Rows.of(some, *others)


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
