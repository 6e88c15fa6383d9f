"""Opens a file of any kind that fhat reads."""

import bz2
import gzip
import lzma
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from fhat.errors import FileError, SettingError, suggestion
from fhat.files.options import ReadOptions
from fhat.files.typed import ParquetFiles, read_rds

MOST_BYTES = 4 * 1024**3  # unpacked, for a file that is read whole

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}

Source = str | os.PathLike[str] | IO[Any]


def read(
    path: Source,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header: int | None = None,
    skip: Collection[int] = (),
    decimal: str | None = None,
    dates: str | None = None,
    totals: str | None = None,
    na: Collection[str] | None = None,
    text: Collection[str] = (),
) -> pd.DataFrame:
    """Read delimited text (gzipped or not), a workbook, Parquet or .rds; "-" is standard input.

    The encoding, separator, header, decimal mark and spelling of dates are found from the file.
    Where it is ambiguous, the error names the cell and the option that settles it:

    - `sheet`: a name, or a number from 1. By default, the first that holds a table.
    - `header`: the line with the names, from 1; 0 if there is none. `skip`: lines to leave out.
    - `decimal`: "." or ",". `dates`: "dmy" or "mdy". `totals`: "drop" or "keep".
    - `na`: the spellings of a missing value, in place of `NA`, `N/A`, `?` and their like.
    - `text`: columns to keep as text, such as postcodes.

    >>> import io, fhat as fh
    >>> fh.read(io.StringIO("Sales by day\\n\\nday;sales\\n31.01.2024;1.234,5\\n01.02.2024;?\\n"))
             day   sales
    0 2024-01-31  1234.5
    1 2024-02-01     NaN
    """
    options = ReadOptions(
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        header=header,
        skip=skip,
        decimal=decimal,
        dates=dates,
        totals=totals,
        na=na,
        text=text,
    )
    return read_whole(path, options)


def read_whole(path: Source, options: ReadOptions) -> pd.DataFrame:
    (table,) = read_chunks(path, options, None)
    for name in set(options.text).difference(table.columns):
        hint = suggestion(name, [str(column) for column in table.columns])
        raise SettingError(f"`text` names `{name}`, which is not a column. {hint}")
    return table.reset_index(drop=True) if is_row_count(table.index) else table


def is_row_count(index: pd.Index) -> bool:
    """Whether row labels only count the rows, from 0 or 1."""
    if len(index) == 0 or index.dtype.kind not in "iu" or index[0] not in (0, 1):
        return False
    return np.array_equal(index, np.arange(len(index)) + index[0])


def read_chunks(path: Source, options: ReadOptions, rows: int | None) -> Iterator[pd.DataFrame]:
    """Tables of about `rows` rows, in order. Workbooks and .rds files come whole."""
    is_path = isinstance(path, str | os.PathLike)
    name = "standard input" if path == "-" else str(path) if is_path else "the file"
    try:
        with ExitStack() as stack:
            if isinstance(path, str | os.PathLike) and Path(path).expanduser().is_dir():
                yield from ParquetFiles(Path(path).expanduser()).tables(rows)
            else:
                yield from _read_stream(_unpacked(_seekable(path, stack), stack), options, rows)
    except FileError as error:
        raise FileError(f"Cannot read {name}. {error}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error, lzma.LZMAError) as error:
        raise FileError(f"Cannot unpack {name}: {error}. Copy or export it again.") from None
    except OSError as error:
        raise FileError(f"Cannot read {name}: {error.strerror or error}. Check the path.") from None


def _seekable(path: Source, stack: ExitStack) -> IO[bytes]:
    """A pipe is copied to a temporary file, since the start of a file is read more than once."""
    stream: IO[Any]
    if path == "-":
        stream = sys.stdin.buffer
    elif isinstance(path, str | os.PathLike):
        stream = stack.enter_context(Path(path).expanduser().open("rb"))
        if stream.seekable():
            return stream
    elif hasattr(path, "read"):
        stream = path
    else:
        raise FileError(f"It is a {type(path).__name__}. Pass a path or an open file.")
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    if isinstance(stream.read(0), str):
        copy.write(str(stream.read()).encode("utf-8-sig"))
    else:
        shutil.copyfileobj(stream, copy)
    return copy


def _signature(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    start = stream.read(8)
    stream.seek(0)
    return start


def _unpacked(stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    for signature, unpack in _UNPACKERS.items():
        if _signature(stream).startswith(signature):
            return stack.enter_context(unpack(stream))
    return stream


def _read_stream(
    stream: IO[bytes], options: ReadOptions, rows: int | None
) -> Iterator[pd.DataFrame]:
    if rows is None and stream.seek(MOST_BYTES) and stream.read(1):
        raise FileError(
            "It is past the limit of 4 GB for a table in memory. Save it as a Parquet folder, "
            "which the linear methods fit in parts."
        )
    signature = _signature(stream)
    if signature.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from fhat.files.workbook import read_workbook

        yield from read_workbook(stream, options)
    elif signature.startswith(b"PAR1\x15"):
        yield from ParquetFiles(stream).tables(rows)
    elif signature.startswith((b"X\n\0\0\0", b"RDX")):
        yield read_rds(stream)
    else:
        from fhat.files.delimited import read_delimited

        yield from read_delimited(stream, options, rows)
