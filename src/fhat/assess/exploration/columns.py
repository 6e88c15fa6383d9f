"""Choosing a table's columns, and splitting its rows into groups."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fhat.data.columns import Factor, as_factor, level_name
from fhat.data.frame import Frame, as_frame
from fhat.errors import DataError, listing
from fhat.numerics.arrays import Array, Floats, Ints, rows_by_group


def table_of(data: Any) -> Frame:
    frame = as_frame(data)
    if len(frame) == 0 or not frame.names:
        raise DataError(f"The table has no {'rows' if frame.names else 'columns'}. Pass some data.")
    return frame


def named(frame: Frame, names: Any) -> list[str]:
    """From None, one name, or several."""
    several = np.iterable(names) and not isinstance(names, str)
    listed = [] if names is None else list(dict.fromkeys(map(str, names if several else [names])))
    for name in listed:
        frame.column(name)
    return listed


def numbers_in(frame: Frame, name: str) -> Floats:
    """With NaN for infinite values too, which have no place in a picture or a correlation."""
    column = frame.column(str(name))
    if isinstance(column, Factor):
        raise DataError(
            f"`{name}` is not numeric: it holds {listing(column.names, 3)}. Name a numeric column."
        )
    infinite = np.isinf(column)
    return np.where(infinite, np.nan, column) if infinite.any() else column


def numeric_names(frame: Frame, columns: Any, but: Any = None) -> list[str]:
    """The named columns, or else every numeric one."""
    if columns is not None:
        names = named(frame, columns)
    else:
        skipped = set(named(frame, but))
        names = [n for n in frame.names if n not in skipped and not is_factor(frame, n)]
    if not names:
        raise DataError("There is no numeric column. Convert those that hold numbers as text.")
    return names


def is_factor(frame: Frame, name: str) -> bool:
    return frame.table is not None and isinstance(frame.column(name), Factor)


class Groups(NamedTuple):
    codes: Ints  # for each row
    keys: pd.DataFrame  # a row for each group that occurs, in level order; missing comes last

    @property
    def labels(self) -> list[str]:
        rows = self.keys.to_numpy(object)
        return [", ".join("NA" if pd.isna(v) else level_name(v) for v in row) for row in rows]

    def rows(self) -> list[Array]:
        return rows_by_group(self.codes, len(self.keys))


def groups_of(frame: Frame, by: Any, most: int) -> Groups:
    """With no `by`, one group of all rows."""
    factors = {name: as_factor(frame.column(name)) for name in named(frame, by)}
    codes = np.zeros(len(frame), np.intp)
    for factor in factors.values():
        size = len(factor.levels) + 1
        codes = pd.factorize(codes * size + factor.codes % size, sort=True)[0]
    if (groups := codes.max() + 1) > most:
        raise DataError(
            f"{listing(factors)} would make {groups:,} groups, past the limit of {most:,}. "
            "Group by fewer values: pandas.cut can bin a numeric column."
        )
    example = np.empty(groups, np.intp)
    example[codes] = np.arange(len(codes))
    keys = {name: factor[example].to_pandas() for name, factor in factors.items()}
    return Groups(codes, pd.DataFrame(keys, index=range(groups)))
