"""CSV that a spreadsheet reads as text where it was text."""

import csv
import re
from typing import Any

import pandas as pd

# What a spreadsheet would run as a formula, or rewrite as a number or a date, quotes or no quotes.
_MISREAD = re.compile(
    r"\s*[-=+@\uff0b\uff0d\uff1d\uff20]|[\t\r\n]"
    r"|(0\d+|\d{16,}|\d+e[-+]?\d+|\d+([-/:]\d+)+)$"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)[- ]?\d+$",
    re.IGNORECASE,
)


def as_csv(table: pd.DataFrame, header: bool) -> bytes:
    """Text is quoted, and gets a spreadsheet's own mark, a leading ', where that is not enough."""
    table = table.rename(columns=_guarded)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(place, table.iloc[:, place].astype(object).map(_guarded))
    text = table.to_csv(
        index=False, header=header, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"
    )
    return text.encode(errors="replace")


def _guarded(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _MISREAD.match(cell) else cell
