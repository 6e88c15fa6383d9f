"""Parquet and R's .rds, whose columns bring their own types."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from fhat.errors import FileError, optional_module


@dataclass(frozen=True, eq=False)
class ParquetFiles:
    """A file, or a folder of them, whose subfolders may be named as in `year=2024`."""

    source: Path | IO[bytes]

    @cached_property
    def dataset(self) -> Any:
        parquet = optional_module("pyarrow.parquet", "parquet", "Reading Parquet")
        with self._reading():
            dataset = parquet.ParquetDataset(self.source)
            if not dataset.fragments:
                raise ValueError("it holds no files")
        return dataset

    @cached_property
    def shape(self) -> tuple[int, int]:
        with self._reading():
            rows = sum(file.metadata.num_rows for file in self.dataset.fragments)
        return rows, len(self.dataset.schema)

    def tables(
        self, rows: int | None, columns: Sequence[str] | None = None
    ) -> Iterator[pd.DataFrame]:
        """Each of up to `rows` rows; there is always one."""
        with self._reading():
            if rows is None or self.shape[0] == 0:
                yield self.dataset.read(columns and list(columns)).to_pandas()
                return
            for file in self.dataset.fragments:
                yield from self._tables_of(file, rows, columns)

    def _tables_of(
        self, file: Any, rows: int, columns: Sequence[str] | None
    ) -> Iterator[pd.DataFrame]:
        """Not by Arrow's scanner, which reads ahead by hundreds of megabytes."""
        from pyarrow.dataset import get_partition_keys
        from pyarrow.parquet import ParquetFile

        keys, folders = get_partition_keys(file.partition_expression), self.dataset.partitioning
        levels = dict(zip(folders.schema.names, folders.dictionaries, strict=True)) if keys else {}
        with ParquetFile(file.open(), buffer_size=1 << 16, pre_buffer=False) as opened:
            for batch in opened.iter_batches(rows, columns=columns):
                table = batch.to_pandas(split_blocks=True)
                for name in (name for name in levels if columns is None or name in columns):
                    one = pd.Categorical([keys[name]], levels[name].to_pylist())
                    table[name] = one.repeat(len(table))
                yield table

    @contextmanager
    def _reading(self) -> Iterator[None]:
        name = self.source if isinstance(self.source, Path) else "It"
        try:
            yield
        except FileNotFoundError:
            raise FileError(f"{name} does not exist. Check the path.") from None
        except (OSError, ValueError, TypeError, NotImplementedError) as error:
            raise FileError(f"{name} is not whole Parquet ({error}). Export it again.") from None


def read_rds(stream: IO[bytes]) -> pd.DataFrame:
    rdata = optional_module("rdata", "rds", "Reading .rds")
    constructors = {**rdata.conversion.DEFAULT_CLASS_MAP, "Date": _days, "POSIXct": _seconds}
    try:
        with warnings.catch_warnings(action="ignore"):  # of each class that it passes over
            table = rdata.read_rds(stream, constructor_dict=constructors, default_encoding="utf-8")
    except Exception as error:  # The parser raises many kinds.
        raise FileError(f"It is not a whole .rds file ({error!r}). Save it again.") from None
    if not isinstance(table, pd.DataFrame):
        raise FileError(
            "It holds no data frame. In R, save one with saveRDS(as.data.frame(x), file)."
        )
    index = table.index if table.index.dtype.kind in "iu" else table.index.map(str)
    return table.set_axis([str(name) for name in table.columns], axis=1).set_axis(index)


def _days(values: Any, _: Mapping[str, Any]) -> Any:
    return _seconds(np.ma.filled(np.ma.asarray(values, float), np.nan) * 86_400, _)


def _seconds(values: Any, _: Mapping[str, Any]) -> Any:
    return pd.to_datetime(np.asarray(values, float), unit="s").as_unit("us").to_numpy()
