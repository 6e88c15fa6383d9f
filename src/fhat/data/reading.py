"""Reads a table from delimited text."""

import io
import os
import re
from pathlib import Path

import pandas as pd

from fhat.data.pandas_versions import EXACT_FLOATS
from fhat.errors import FileError

_MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "?", ".", "NULL", "null", "#N/A"]
_DIALECT_SAMPLE = 20_000


def read(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a file separated by commas, semicolons, tabs, bars or white space.

    An empty cell is missing. So are `NA`, `?` and their like in a column of numbers; in a column
    of text only `NA` is, so that a level such as `None` survives.
    """
    import chardet
    import clevercsv

    try:
        raw = Path(path).read_bytes()
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    text = raw.decode(chardet.detect(raw)["encoding"] or "utf-8", errors="replace")
    dialect = clevercsv.Sniffer().sniff(
        text[:_DIALECT_SAMPLE], delimiters=[",", ";", "\t", "|", " "]
    )
    separator = dialect.delimiter if dialect and dialect.delimiter else ","
    if separator == " " or re.search(r"\d {2,}\d", text[:_DIALECT_SAMPLE]):
        separator = r"\s+"
    try:
        table = pd.read_csv(
            io.StringIO(text),
            sep=separator,
            index_col=False,
            keep_default_na=False,
            na_values=["", "NA"],
            **EXACT_FLOATS,
        )
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise FileError(f"{path} is not a table: {error}") from None
    for name, column in table.select_dtypes(exclude=["number", "bool"]).items():
        try:
            table[name] = column.mask(column.isin(_MISSING)).astype(float)
        except ValueError:
            continue
    return table
