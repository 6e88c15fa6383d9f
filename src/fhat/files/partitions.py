"""Parquet on disk and Dask's tables, as tables in parts."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from fhat.data.frame import as_frame
from fhat.data.parts import Partitioned, stacked
from fhat.errors import DataError
from fhat.files.typed import ParquetFiles
from fhat.numerics.threads import as_pool_task

_PART_CELLS = 1_500_000


def in_parts(first: Any, second: Any) -> tuple[str, Partitioned] | None:
    """The formula and the table of a call, if that table is a path or a Dask DataFrame."""
    text, data = ("~ .", first) if second is None else (first, second)
    if not isinstance(text, str):
        return None
    if hasattr(data, "npartitions") and hasattr(data, "columns"):
        return text, DaskParts(data)
    if isinstance(data, str | os.PathLike) and is_parquet(data):
        return text, ParquetParts(ParquetFiles(Path(data).expanduser()))
    return None


def is_parquet(path: str | os.PathLike[str]) -> bool:
    return os.path.isdir(os.path.expanduser(path)) or Path(path).suffix.casefold() == ".parquet"


@dataclass(frozen=True)
class ParquetParts:
    files: ParquetFiles

    @cached_property
    def _rows(self) -> int:
        return max(_PART_CELLS // max(self.files.shape[1], 10), 1000)

    def __len__(self) -> int:
        return self.files.shape[0] // self._rows + len(self.files.dataset.files)

    def head(self, rows: int) -> pd.DataFrame:
        return _head(self.files.tables(min(rows, self._rows)), rows)

    def map(
        self, function: Callable[..., Any], columns: Sequence[str], *beside: Sequence[Any]
    ) -> Iterator[Any]:
        before = 0
        for table, *items in zip(self.files.tables(self._rows, columns), *beside, strict=False):
            yield function(replace(as_frame(table), rows_before=before), *items)
            before += len(table)


@dataclass(frozen=True, eq=False)
class DaskParts:
    """The work runs wherever Dask's own would: on the default client, if there is one."""

    table: Any

    def __len__(self) -> int:
        return self.table.npartitions

    def head(self, rows: int) -> pd.DataFrame:
        firsts = self.table.map_partitions(pd.DataFrame.head, rows, meta=self.table)
        return _head((part.compute() for part in firsts.partitions), rows)

    def map(
        self, function: Callable[..., Any], columns: Sequence[str], *beside: Sequence[Any]
    ) -> Iterator[Any]:
        import dask

        own = {str(name): name for name in self.table.columns}
        parts = self.table[[own[name] for name in columns]].to_delayed()
        tasks = (
            dask.delayed(_Task(function, number, items), pure=False)(part)
            for number, part, *items in zip(count(), parts, *beside)
        )
        return iter(dask.compute(*tasks))


class _Task:
    """Not a tuple or a dataclass, which Dask would take apart."""

    def __init__(self, function: Callable[..., Any], number: int, items: Sequence[Any]) -> None:
        self.function, self.number, self.items = function, number, items

    def __call__(self, table: pd.DataFrame) -> Any:
        try:
            with as_pool_task():
                return self.function(as_frame(table), *self.items)
        except DataError as error:
            raise type(error)(f"In partition {self.number}: {error}") from None


def _head(tables: Iterator[pd.DataFrame], rows: int) -> pd.DataFrame:
    found = []
    for table in tables:
        found.append(table)
        if sum(map(len, found)) >= rows:
            break
    return stacked(found)
