"""Tables of lagged values, for autoregression and for `rnn` (ISL section 10.5.2)."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.settings import whole
from fhat.data.columns import as_factor, is_missing
from fhat.data.design import MOST_CELLS
from fhat.data.frame import Frame, as_frame
from fhat.errors import DataError, SettingError
from fhat.models.deep.shapes import lag_name
from fhat.numerics.arrays import Ints

MOST_STEPS = 10_000


def lags(
    data: Any,
    response: str,
    predictors: str | Iterable[str] = (),
    steps: int = 5,
    *,
    ahead: int = 1,
    keep: str | Iterable[str] = (),
    by: str | None = None,
) -> pd.DataFrame:
    """The response beside the last `steps` values of itself and of the `predictors`.

    The rows must be in time order, a step apart. The latest lag is `ahead` rows back. Today's
    predictors are left out, so that "response ~ ." cannot see the day that it forecasts; `keep`
    names columns that are known in advance, such as the weekday. With `by`, each value of that
    column has a series of its own. Every row is kept, with gaps where it has too little history.

    >>> lags({"y": [1, 2, 4, 8]}, "y", steps=2)
       y  y_lag1  y_lag2
    0  1     NaN     NaN
    1  2     1.0     NaN
    2  4     2.0     1.0
    3  8     4.0     2.0
    """
    frame = as_frame(data)
    steps, ahead = whole(1, MOST_STEPS)("steps", steps), whole(1)("ahead", ahead)
    series, kept = _names(frame, response, predictors), _names(frame, response, keep)
    if ahead + steps > len(frame):
        raise DataError(
            f"Lags up to {ahead + steps - 1:,} leave no complete row among {len(frame):,}. "
            "Use fewer steps."
        )
    if len(frame) * len(series) * steps > MOST_CELLS:
        raise SettingError(f"The lags pass the limit of {MOST_CELLS:,} cells. Use fewer steps.")
    table, previous = frame.to_pandas(), _previous_rows(frame, by)
    _refuse_newest_first(table, previous[:-1])
    columns = {name: table[name].array for name in kept}
    source = np.arange(len(frame))
    for _ in range(ahead - 1):
        source = previous[source]
    for lag in range(ahead, ahead + steps):
        source = previous[source]
        for name in series:
            if lag_name(name, lag) in columns:
                raise DataError(f"`{lag_name(name, lag)}` is also the name of a lag. Rename it.")
            columns[lag_name(name, lag)] = table[name].array.take(source, allow_fill=True)
    return pd.DataFrame(columns, table.index)


def _names(frame: Frame, response: str, others: str | Iterable[str]) -> list[str]:
    several = isinstance(others, Iterable) and not isinstance(others, str)
    names = list(dict.fromkeys(map(str, [response, *(others if several else [others])])))
    for name in names:
        frame.column(name)
    return names


def _refuse_newest_first(table: pd.DataFrame, previous: Ints) -> None:
    """Prices often come that way, and their lags would be the future."""
    rows = np.flatnonzero(previous >= 0)
    for name, values in [("index", table.index.to_series()), *table.items()]:
        first = values.iloc[0]
        is_date = isinstance(first, date | pd.Period)
        if not (is_date or (isinstance(first, str) and re.match(r"\d{4}-\d\d", first))):
            continue
        ranks = pd.factorize(values.astype(str), sort=True)[0]
        changes = ranks[rows] - ranks[previous[rows]]
        if np.sum(changes < 0) > 0.9 * np.sum(changes != 0):
            raise DataError(
                f"By `{name}`, the rows run from newest to oldest, so their lags would be the "
                "future. Sort the table with the oldest row first."
            )


def _previous_rows(frame: Frame, by: str | None) -> Ints:
    """Each row's predecessor in its series, or -1; the extra last place takes -1 to itself."""
    groups = np.zeros(len(frame), np.intp)
    if by is not None:
        if (missing := is_missing(frame.column(by))).any():
            raise DataError(
                f"`{by}` names the series, but is missing at {frame.describe_rows(missing)}. "
                "Fill in or filter those rows."
            )
        groups = as_factor(frame.column(by)).codes
    order, previous = np.argsort(groups, kind="stable"), np.full(len(frame) + 1, -1)
    previous[order[1:]] = np.where(np.diff(groups[order]) == 0, order[:-1], -1)
    return previous
