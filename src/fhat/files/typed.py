"""Parquet and R's .rds, whose columns bring their own types."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from fhat.errors import FileError, optional_module


def read_parquet(source: Path | IO[bytes], rows: int | None) -> Iterator[pd.DataFrame]:
    """A file, or a folder of them."""
    parquet = optional_module("pyarrow.parquet", "parquet", "Reading Parquet")
    import pyarrow

    try:
        if rows is None:
            yield parquet.read_table(source).to_pandas()
            return
        parts = parquet.ParquetDataset(source)
        for part in parts.fragments:
            for batch in part.to_batches(parts.schema, batch_size=rows, batch_readahead=0):
                yield batch.to_pandas()
    except pyarrow.ArrowException as error:
        raise FileError(f"It is not whole Parquet ({error}). Export it again.") from None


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
