"""Turns columns of text into numbers, dates, booleans or tidy text."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fhat.errors import FileError
from fhat.files import spelling
from fhat.files.options import ReadOptions, option

_PROBED = 50  # distinct values that are tried before a pattern is run over all of them


@dataclass(frozen=True, eq=False)
class _Text:
    """A column as its distinct cells, each indexed by the first line that has it."""

    name: str
    codes: np.ndarray
    cells: pd.Series

    @classmethod
    def of(cls, name: str, column: pd.Series) -> "_Text":
        codes, distinct = pd.factorize(column)
        lines = np.empty(len(distinct) + 1, int)
        lines[codes[::-1]] = column.index[::-1]
        cells = [spelling.tidied(str(cell)) for cell in distinct.tolist()]
        return cls(name, codes, pd.Series(cells, lines[:-1], dtype=object))

    def expanded(self, values: pd.Series) -> Any:
        """A value for each row, from one for some of the distinct cells."""
        return values.reindex(self.cells.index).array.take(self.codes, allow_fill=True)

    def example(self, cells: pd.Series) -> str:
        return f"`{cells.iloc[0]}` in `{self.name}` at line {cells.index[0]}"


@dataclass(eq=False)
class CellReader:
    """What a file has shown of its conventions holds for all its columns, and for later chunks."""

    options: ReadOptions
    usual_decimal: Mapping[str, str]  # the likely decimal mark, given a lone mark before 3 digits
    decimal_shown: dict[str, str] = field(default_factory=dict)  # an example of each
    order_shown: dict[str, str] = field(default_factory=dict)
    na_among_numbers: bool = False

    def convert(self, table: pd.DataFrame, point_shown: str = "") -> pd.DataFrame:
        """`table` is indexed by line. `point_shown` is a number already read with a point."""
        if point_shown:
            self.decimal_shown.setdefault(".", point_shown)
        texts = [
            _Text.of(name, table[name])
            for name, dtype in zip(table.columns, table.dtypes, strict=True)
            if dtype.kind not in "fiubMm"
        ]
        gaps = spelling.MISSING_NUMBER if self.options.na is None else {"", *self.options.na}
        numbers, dates, words = {}, {}, []
        for text in texts:
            given = text.cells[~text.cells.isin(gaps)]
            if text.name in self.options.text:
                words.append(text)
            elif _all_match(given, "|".join(spelling.NUMBER.values())):
                numbers[text] = given.map(spelling.plain_digits)
                self.na_among_numbers |= bool(text.cells.eq("NA").any())
            elif _all_match(given, spelling.DATE):
                dates[text] = given
            else:
                words.append(text)
        values = self._numbers(numbers) | self._dates(dates)
        values |= {text: self._words(text) for text in words}
        table = table.copy(deep=False)
        for text, distinct in values.items():
            table[text.name] = _narrowed(pd.Series(text.expanded(distinct), table.index))
        return table

    def _numbers(self, columns: Mapping[_Text, pd.Series]) -> dict[_Text, pd.Series]:
        fits = {
            text: {mark: _matches(cells, pattern) for mark, pattern in spelling.NUMBER.items()}
            for text, cells in columns.items()
        }
        for text, cells in columns.items():
            for mark, other in (".,", ",."):
                if (only := fits[text][mark] & ~fits[text][other]).any():
                    self.decimal_shown.setdefault(mark, text.example(cells[only]))
        if self.options.decimal is None and len(self.decimal_shown) == 2:
            raise FileError(
                f"The file mixes decimal marks: {' and '.join(self.decimal_shown.values())}. "
                f"Correct them, or pass {option('decimal', ',')} or {option('decimal', '.')} to "
                f"read both and settle cells such as 1,234. A column that is not numbers is kept "
                f"by {option('text', 'NAME')}."
            )
        parsed = {}
        for text, cells in columns.items():
            either = fits[text]["."] & fits[text][","] & _matches(cells, ".*[.,].*")
            comma = fits[text][","] & ~fits[text]["."]
            if either.any() and self._decimal(text, cells[either]) == ",":
                comma |= either
            parsed[text] = _as_floats(cells, comma)
        return parsed

    def _decimal(self, text: _Text, doubtful: pd.Series) -> str:
        lone_mark = "," if "," in doubtful.iloc[0] else "."
        known = self.options.decimal or next(iter(self.decimal_shown), None)
        if known is None and lone_mark not in self.usual_decimal:
            raise FileError(
                f"The mark in {text.example(doubtful)} may be a decimal mark, or may separate "
                f"thousands. Give the decimal mark: {option('decimal', ',')} or "
                f"{option('decimal', '.')}."
            )
        return known or self.usual_decimal[lone_mark]

    def _dates(self, columns: Mapping[_Text, pd.Series]) -> dict[_Text, pd.Series]:
        parts = {
            text: cells[_matches(cells, spelling.YEAR_LAST)]
            .str.extract(r"(\d+)\D(\d+)")
            .astype(int)
            for text, cells in columns.items()
        }
        for text, numbers in parts.items():
            for place, order in enumerate(("dmy", "mdy")):
                if len(days := numbers.index[numbers[place] > 12]):
                    self.order_shown.setdefault(order, text.example(columns[text][days]))
        parsed = {}
        for text, cells in columns.items():
            numbers = parts[text]
            doubtful = cells[numbers.index[numbers[0] != numbers[1]]]
            day_first = len(doubtful) > 0 and self._order(text, doubtful) == "dmy"
            parsed[text] = _as_dates(text, cells, numbers.index, day_first)
        return parsed

    def _order(self, text: _Text, doubtful: pd.Series) -> str:
        if self.options.dates is None and len(self.order_shown) == 1:
            return next(iter(self.order_shown))
        if self.options.dates is None or len(self.order_shown) == 2:
            cause = (
                f"The file puts the day first in {self.order_shown['dmy']}, and the month first "
                f"in {self.order_shown['mdy']}. Spell all dates alike,"
                if self.order_shown
                else f"The date {text.example(doubtful)} may have the day or the month first. "
                f"Pass {option('dates', 'dmy')} or {option('dates', 'mdy')},"
            )
            raise FileError(f"{cause} or keep the column by {option('text', text.name)}.")
        for order, example in self.order_shown.items():
            if order != self.options.dates:
                raise FileError(
                    f"{example} is not {self.options.dates}. Pass {option('dates', order)}."
                )
        return self.options.dates

    def _words(self, text: _Text) -> pd.Series:
        gaps = spelling.MISSING if self.options.na is None else {"", *self.options.na}
        cells = text.cells[~text.cells.isin(gaps)]
        if text.name not in self.options.text and _all_match(cells, "(?i:true|false)"):
            return cells.str.lower().eq("true").astype(object)
        if self.options.na is None and not self.na_among_numbers and _are_codes(cells):
            return text.cells[~text.cells.isin(gaps - {"NA"})]
        return cells


def _are_codes(cells: pd.Series) -> bool:
    """Beside codes such as EU and APAC, NA is North America or Namibia."""
    has_pair = any(len(cell) == 2 and cell != "NO" for cell in cells.iloc[:_PROBED])
    return has_pair and _all_match(cells, "[A-Z]{2,5}")


def _matches(cells: Iterable[str], pattern: str) -> np.ndarray:
    match = re.compile(pattern).fullmatch
    return np.array([match(cell) is not None for cell in cells], bool)


def _all_match(cells: pd.Series, pattern: str) -> bool:
    return all(
        _matches(map(spelling.plain_digits, part), pattern).all()
        and all(len(c) < 400 for c in part)
        for part in (cells.iloc[:_PROBED], cells.iloc[_PROBED:])
    )


_UNMARKED = {ord(sign): None for sign in " '$€£¥)"} | {ord("("): "-", ord("%"): "e-2"}
_TO_PYTHON = {
    False: _UNMARKED | {ord(","): None},
    True: _UNMARKED | {ord("."): None, ord(","): "."},
}


def _as_floats(cells: pd.Series, comma: np.ndarray) -> pd.Series:
    values = [
        float(cell.translate(_TO_PYTHON[flag]))
        for cell, flag in zip(cells, comma.tolist(), strict=True)
    ]
    return pd.Series(values, cells.index, dtype=float)


def _as_dates(text: _Text, cells: pd.Series, year_last: pd.Index, day_first: bool) -> pd.Series:
    """A time with a zone becomes UTC."""
    dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    dates = dates.astype("datetime64[us, UTC]")
    for lines, first in (
        (year_last, day_first),
        (cells.index[dates.isna()].difference(year_last), False),
    ):
        if len(lines):
            dates[lines] = pd.to_datetime(
                cells[lines], format="mixed", dayfirst=first, errors="coerce", utc=True
            )
    if dates.isna().any():
        raise FileError(
            f"{text.example(cells[dates.isna()])} is not a date in the calendar. Correct it, or "
            f"keep the column by {option('text', text.name)}."
        )
    return dates.dt.tz_localize(None)


def _narrowed(column: pd.Series) -> pd.Series:
    """The type that pandas gives such a column in a clean file."""
    if column.dtype.kind == "f" and (column.abs() < 2**53).all() and (column % 1 == 0).all():
        return column.astype(np.int64)
    return column.infer_objects()
