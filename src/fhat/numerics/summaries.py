"""What R's `summary` and `hist` compute.

pandas' `describe` selects each quantile of each column separately, and is several times slower
than one sort of a block of columns.
"""

import math

import numpy as np

from fhat.numerics.arrays import Floats, Ints

STATISTICS = ("n", "missing", "mean", "sd", "min", "q1", "median", "q3", "max")


def summarise(columns: Floats) -> Floats:
    """A row of `STATISTICS` for each row of `columns`, which is overwritten. NaN is missing.

    Quantiles are R's type 7.
    """
    columns.sort(axis=1)
    length = columns.shape[1]
    gaps = np.isnan(columns[:, -1]).any()
    n = length - np.isnan(columns).sum(axis=1) if gaps else np.full(len(columns), length)
    place = np.maximum(n - 1, 0)[:, None] * np.linspace(0, 1, 5)
    below, above = (
        np.take_along_axis(columns, rounded(place).astype(np.intp), axis=1)
        for rounded in (np.floor, np.ceil)
    )
    with np.errstate(all="ignore"):  # Empty and infinite columns rightly give NaN.
        quantiles = np.where(below == above, below, (1 - place % 1) * below + place % 1 * above)
        # Measured from a value near the middle, so that a large offset costs no digits.
        middle = np.nan_to_num(below[:, 2], posinf=0, neginf=0)
        columns -= middle[:, None]
        if gaps:
            columns[np.arange(length) >= n[:, None]] = 0
        total = columns.sum(axis=1)
        # A median is within one SD of the mean, so this difference cannot cancel.
        squares = np.einsum("ij,ij->i", columns, columns) - total * total / n
        sd = np.sqrt(squares / np.where(n > 1, n - 1, np.nan))
        return np.column_stack([n, length - n, middle + total / n, sd, quantiles])


def round_breaks(low: float, high: float, bins: int) -> Floats:
    """About `bins` steps of 1, 2 or 5 times a power of ten, as R's `pretty` chooses them."""
    wanted = (high - low) / bins
    if wanted <= 1e-14 * max(abs(low), abs(high)):
        margin = max(0.5, 1e-6 * abs(low))
        return np.array([low - margin, high + margin])
    power = 10.0 ** math.floor(math.log10(wanted))
    step = power * (1, 2, 5, 10)[int(np.searchsorted([1.4, 2.8, 7], wanted / power))]
    return step * np.arange(
        math.floor(low / step + 1e-10), math.ceil(high / step - 1e-10) + 1.0, dtype=float
    )


def bin_counts(values: Floats, breaks: Floats) -> Ints:
    """Bins are closed on the right, and the first on both sides, to within rounding."""
    slack = 1e-7 * np.median(np.diff(breaks))
    edges = np.append(breaks[0] - slack, breaks[1:] + slack)
    return np.histogram(values, edges)[0]
