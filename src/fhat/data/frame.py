"""One view of every kind of table: pandas, Polars, Arrow, dicts, arrays and sparse matrices."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from math import prod
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from fhat.data.columns import Column, Factor, holds_dates, to_column
from fhat.data.formula import MOST_TERMS
from fhat.data.pandas_versions import COPIES_ON_WRITE
from fhat.errors import DataError, count, listing, suggestion
from fhat.numerics.arrays import Array, Floats, Ints, is_sparse
from fhat.numerics.threads import block_rows, map_blocks

_SHORT_TABLE = 2000
_MANY_COLUMNS = 12
_NUMBER_KINDS = "fiu"


@dataclass(frozen=True, eq=False)
class Frame:
    """Named columns, converted when first asked for. Taking rows copies nothing until then."""

    places: Mapping[str, int]
    index: pd.Index  # of all the stored rows
    table: pd.DataFrame | None = None  # the columns as the user gave them, or else
    block: Any = None  # a dense or sparse matrix that holds them all
    converted: dict[str, Column] = field(default_factory=dict)
    selection: Ints | None = None
    rows_before: int = 0  # if this is one chunk of a file

    def __len__(self) -> int:
        return len(self.index if self.selection is None else self.selection)

    def __contains__(self, name: object) -> bool:
        return name in self.places

    def has_all(self, names: Iterable[str]) -> bool:
        return all(map(self.places.__contains__, names))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.places)

    @cached_property
    def text_names(self) -> list[str]:
        """The columns that are not stored as numbers."""
        kinds = self._kinds
        return [
            name
            for name, place in self.places.items()
            if (
                isinstance(self.converted[name], Factor)
                if place < 0
                else kinds is not None and kinds[place] not in _NUMBER_KINDS
            )
        ]

    @property
    def positions(self) -> Ints:
        """Where each row stood in the user's table, from 0."""
        return np.arange(len(self.index)) if self.selection is None else self.selection

    @property
    def labels(self) -> pd.Index:
        return self.index if self.selection is None else self.index[self.selection]

    def column(self, name: str) -> Column:
        if name not in self.places:
            raise DataError(f"The table has no column `{name}`. {suggestion(name, self.names)}")
        if name not in self.converted:
            self.converted[name] = to_column(self._stored(name), name)
        column = self.converted[name]
        return column if self.selection is None else column[self.selection]

    def is_dated(self, name: str) -> bool:
        place = self.places.get(name, -1)
        return place >= 0 and not self._is_numeric(place) and holds_dates(self._stored(name))

    def matrix(self, names: Sequence[str]) -> Any:
        """These columns as one matrix, if they come so more quickly than one by one."""
        if self.block is not None and self.names[: self.block.shape[1]] == tuple(names):
            return self.block if self.selection is None else self.block[self.selection]
        untouched = self.has_all(names) and self.converted.keys().isdisjoint(names)
        if not untouched or self._all_numbers is None or not set(self.text_names).isdisjoint(names):
            return None
        numbers, places = self._all_numbers
        columns = numbers.T[places[list(map(self.places.__getitem__, names))]]
        return (columns if self.selection is None else columns.take(self.selection, axis=1)).T

    def take(self, rows: Array) -> "Frame":
        """These rows, given by position or by a mask."""
        return replace(self, selection=self.positions[rows])

    def with_column(self, name: str, values: Any) -> "Frame":
        """Add or replace a column of a frame that still has all its rows."""
        column = (
            values if isinstance(values, Factor) else to_column(_one_column(values, name), name)
        )
        if len(column) != len(self.index):
            raise DataError(
                f"`{name}` has {count(len(column), 'value')}, but the table has "
                f"{count(len(self.index), 'row')}. Give one value per row."
            )
        places = {**self.places, name: self.places.get(name, -1)}
        return replace(self, places=places, converted=self.converted | {name: column})

    def to_pandas(self) -> pd.DataFrame:
        columns = {}
        for name, place in self.places.items():
            column = self.converted.get(name)
            if column is not None and (place < 0 or self._is_numeric(place)):
                # The stored numbers may be memory that the user can still write to.
                values = column.to_pandas() if isinstance(column, Factor) else column
                if place >= 0 and self.table is not None:
                    values = pd.Series(values).astype(self.table.dtypes.iloc[place]).array
            else:
                stored = self._stored(name)
                values = getattr(stored, "array", stored)
            columns[name] = values if self.selection is None else values[self.selection]
        return pd.DataFrame(columns, index=self.labels)

    def describe_rows(self, rows: Array, limit: int = 5) -> str:
        """ "row 7" or "rows 13 and 14", counting from 1 in the user's table."""
        numbers = self.positions[rows] + 1 + self.rows_before
        words: list[object] = list(numbers[: limit + 1])
        if self.index.dtype.kind not in "iu":
            words = [f"{n} ({self.index[n - 1 - self.rows_before]})" for n in numbers[: limit + 1]]
        words += [""] * (len(numbers) - len(words))
        return f"row{'s' * (len(numbers) > 1)} {listing(words, limit, quote='')}"

    def detached(self, copies: Mapping[str, Column], block: Any = None) -> "Frame":
        """A frame that later changes to the user's table cannot reach.

        `copies` and `block` are copies that the caller has made already, of all the rows.
        """

        if block is None and self.block is not None:
            block = self.block.copy()
        converted = {
            name: column if isinstance(column, Factor) else column.copy()
            for name, column in self.converted.items()
            if name not in copies and (block is None or self.places[name] < 0)
        }
        table = self.table
        if table is not None:
            table = table.copy(deep=False)
            if not COPIES_ON_WRITE:
                for name, place in self.places.items():
                    if place >= 0 and not (name in self.converted and self._is_numeric(place)):
                        table.isetitem(place, table.iloc[:, place].copy())
        return Frame(
            self.places, self.index, table, block, converted | dict(copies), self.selection
        )

    def _is_numeric(self, place: int) -> bool:
        return self._kinds is None or self._kinds[place] in _NUMBER_KINDS

    @cached_property
    def _kinds(self) -> list[str] | None:
        return None if self.table is None else [dtype.kind for dtype in self.table.dtypes.tolist()]

    @cached_property
    def _all_numbers(self) -> tuple[Floats, Ints] | None:
        """The numeric columns, and each column's place among them.

        For a short table, pandas takes longer to hand over each column than to copy them all.
        """
        if self.table is None or self._kinds is None or len(self.index) > _SHORT_TABLE:
            return None
        numeric = np.array([kind in _NUMBER_KINDS for kind in self._kinds], bool)
        if not numeric.all() and numeric.sum() < _MANY_COLUMNS:
            return None
        table = self.table if numeric.all() else self.table.iloc[:, numeric]
        return table.to_numpy(float, na_value=np.nan), np.cumsum(numeric) - 1

    def _stored(self, name: str) -> Any:
        place = self.places[name]
        if self._all_numbers is not None and self._is_numeric(place):
            numbers, places = self._all_numbers
            return numbers[:, places[place]]
        if self.table is not None:
            return self.table[self.table.columns[place]]
        if is_sparse(self.block):
            return self.block[:, [place]].toarray().ravel()
        return self.block[:, place]


def is_table(data: object) -> bool:
    return isinstance(data, Mapping | Frame) or hasattr(data, "columns")


def as_frame(data: Any, names: Sequence[str] | None = None) -> Frame:
    """An array's columns are called `names`, or x1, x2, ... if there are none."""
    if isinstance(data, Frame):
        return data
    if isinstance(data, str | PathLike) or data is None:
        raise DataError(
            f"The data must be a table or an array, not {data!r}. "
            "Read a file with fh.read(path), or a bundled table with fh.datasets.load(name)."
        )
    if is_sparse(data) and hasattr(data, "columns"):
        return _of_array(data, data.columns)
    if isinstance(data, pd.Series) and data.name is not None and len(names or "x") == 1:
        data = data.to_frame(names[0] if names else data.name)
    if not is_table(data):
        return _of_array(data, names)
    if isinstance(data, Mapping):
        data = _of_mapping(data)
    elif hasattr(data, "npartitions"):
        data = data.compute()
    elif not isinstance(data, pd.DataFrame):
        data = _of_foreign(data)
    places = {str(name): place for place, name in enumerate(data.columns.tolist())}
    if len(places) < data.shape[1]:
        repeated = [name for name, n in Counter(map(str, data.columns)).items() if n > 1]
        raise DataError(f"The table has several columns named {listing(repeated)}. Rename them.")
    return Frame(places, data.index, table=data)


def _of_array(data: Any, names: Sequence[str] | None) -> Frame:
    index = data.index if isinstance(getattr(data, "index", None), pd.Index) else None
    if isinstance(data, list | tuple) and data and isinstance(data[0], str):
        data = np.array(data, object)  # NumPy would pad each text to the length of the longest.
    try:
        block = data.tocsr().astype(float, copy=False) if is_sparse(data) else np.asarray(data)
    except ValueError:
        raise DataError("The rows differ in length. Give each the same columns.") from None
    if block.ndim == 1:
        block = block[None, :] if names and len(names) > 1 else block[:, None]
    if block.ndim > 2:
        block, names = block.reshape(len(block), prod(block.shape[1:])), _cell_names(block, names)
    if block.ndim != 2:
        raise DataError(
            f"The predictors must be rows by columns, but have shape {block.shape}. Reshape them."
        )
    if names is None:
        names = _numbered(block.shape[1])
    elif len(names) != block.shape[1]:
        raise DataError(
            f"The array has {count(block.shape[1], 'column')}, but the model uses "
            f"{len(names)}: {listing(names)}. Pass those in order, or a table that names them."
        )
    if block.dtype.kind not in "fiub":
        return as_frame(pd.DataFrame(data, index=index).set_axis(names, axis=1).infer_objects())
    places = dict(zip(names, range(len(names)), strict=True))
    index = pd.RangeIndex(block.shape[0]) if index is None else index
    return Frame(places, index, block=block.astype(float, copy=False))


@lru_cache(maxsize=8)
def _numbered(columns: int) -> tuple[str, ...]:
    return tuple(f"x{place + 1}" for place in range(columns))


def _cell_names(block: Array, names: Sequence[str] | None) -> Sequence[str]:
    """Images and sequences are flattened; the names x1_1, x1_2, ... keep their shape."""
    shape = block.shape[1:]
    if prod(shape) > MOST_TERMS:
        raise DataError(
            f"Each row has shape {shape}, past the limit of {MOST_TERMS:,} values. Shrink them."
        )
    cells = ["x" + "_".join(str(place + 1) for place in cell) for cell in np.ndindex(shape)]
    if names and re.fullmatch(r"x\d+(_\d+)+", names[-1]) and [names[-1]] != cells[-1:]:
        fitted = names[-1][1:].replace("_", ", ")
        raise DataError(
            f"Each row has shape {shape}, but the model was fitted to ({fitted}). Resize them."
        )
    return names or cells


def _one_column(values: Any, name: str) -> Any:
    values = values.compute() if hasattr(values, "npartitions") else values
    if is_table(values) and len(values.columns) == 1:
        values = as_frame(values).to_pandas().iloc[:, 0]
    if isinstance(values, pd.Series):
        return values
    if hasattr(values, "to_frame") and not isinstance(values, pd.Index):
        return _of_foreign(values.to_frame()).iloc[:, 0]
    if np.ndim(values) == 2 and np.shape(values)[1] == 1:
        values = np.asarray(values)[:, 0]
    if np.ndim(values) > 1:
        raise DataError(f"`{name}` has shape {np.shape(values)}. Give one value per row.")
    if np.ndim(values) == 0:
        values = [values]
    return values if isinstance(values, np.ndarray | pd.Categorical) else pd.Series(values)


def _of_mapping(data: Mapping[Any, Any]) -> pd.DataFrame:
    columns = {name: _one_column(values, name) for name, values in data.items()}
    lengths = {name: len(values) for name, values in columns.items()}
    if len(set(lengths.values())) > 1:
        found = listing((f"`{name}` has {n}" for name, n in lengths.items()), quote="")
        raise DataError(f"The columns differ in length: {found}. Give each one value per row.")
    index = next((v.index for v in data.values() if isinstance(v, pd.Series)), None)
    values = {name: getattr(column, "array", column) for name, column in columns.items()}
    return pd.DataFrame(values, index=index, copy=False)


def _of_foreign(data: Any) -> pd.DataFrame:
    """Column by column, since a table's own `to_pandas` may need pyarrow."""
    import narwhals.stable.v2 as narwhals

    try:
        table = narwhals.from_native(data)
    except TypeError:
        raise DataError(
            f"A {type(data).__name__} is not a table that fhat knows. "
            "Pass a pandas, Polars or Arrow table, a dict of columns, or an array."
        ) from None
    if isinstance(table, narwhals.LazyFrame):
        table = table.collect()
    columns = {}
    for series in table.iter_columns():
        if series.dtype in (narwhals.Enum, narwhals.Categorical):
            values = series.cast(narwhals.String).to_list()
            # A Polars Categorical has no order of its own: its categories are shared globally.
            sorts = series.dtype == narwhals.Categorical and table.implementation.is_polars()
            levels = None if sorts else [str(c) for c in series.cat.get_categories().to_list()]
            columns[series.name] = pd.Categorical(values, levels)
        else:
            columns[series.name] = series.to_numpy()
    return pd.DataFrame(columns, copy=False)


def stack_columns(n: int, width: int, fill: Callable[[slice, Floats], None], order: Any) -> Floats:
    """A new matrix whose blocks of rows are written by `fill`, on all threads if it is large."""
    matrix = np.empty((n, width), order=order)
    map_blocks(lambda rows: fill(rows, matrix[rows]), n, max(block_rows(width), 8192))
    return matrix
