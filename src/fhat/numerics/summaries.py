"""What R's `summary` and `hist` compute.

pandas' `describe` takes one column at a time, on one thread, and is several times slower on a
wide table than one pass over a block of columns.
"""

import math

import numpy as np

from fhat.numerics.arrays import Floats, Ints

STATISTICS = ("n", "missing", "mean", "sd", "min", "q1", "median", "q3", "max")
_LONGEST_SORTED = 4096


def summarise(columns: Floats) -> Floats:
    """A row of `STATISTICS` for each row of `columns`, which is overwritten. NaN is missing.

    Quantiles are R's type 7.
    """
    length, missing = columns.shape[1], np.isnan(columns)
    gaps = missing.any()
    n = length - missing.sum(axis=1) if gaps else np.full(len(columns), length)
    place = np.maximum(n - 1, 0)[:, None] * np.linspace(0, 1, 5)
    ranks = np.array([np.floor(place), np.ceil(place)], np.intp)
    if length <= _LONGEST_SORTED:
        columns.sort(axis=1)
    else:
        for at, (column, known) in enumerate(zip(columns, n, strict=True)):
            if known < length:
                column[:known], column[known:] = column[~missing[at]], np.nan
            _select(column[: max(known, 1)], np.unique(ranks[:, at]))
    below, above = (np.take_along_axis(columns, each, axis=1) for each in ranks)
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


def _select(values: Floats, ranks: Ints) -> None:
    """Put the values of these rising ranks where a sort would, in linear time."""
    if len(ranks):
        middle = (len(ranks) - 1) // 2
        rank = ranks[middle]
        if 0 < rank < len(values) - 1:
            values.partition(rank)
        else:
            extreme = values.argmax() if rank else values.argmin()
            values[[rank, extreme]] = values[[extreme, rank]]
        _select(values[:rank], ranks[:middle])
        _select(values[rank + 1 :], ranks[middle + 1 :] - rank - 1)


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
