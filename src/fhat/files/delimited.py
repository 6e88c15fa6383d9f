"""Text with commas, semicolons, tabs, bars or white space between the cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import pandas as pd

from fhat.data.pandas_versions import EXACT_FLOATS
from fhat.errors import FileError, warn
from fhat.files.body import overflow, tables
from fhat.files.cells import CellReader
from fhat.files.layout import HEAD_ROWS, Layout, Row, find_layout
from fhat.files.options import ReadOptions, option
from fhat.files.spelling import MISSING_NUMBER, NUMBER, is_value, tidied

_HEAD_BYTES = 4_000_000
_DIALECT_CHARACTERS = 8_000
_ONE_COLUMN = "\x1f"  # a separator that no file has
# Spreadsheets that write decimal commas separate cells with semicolons.
_USUAL_DECIMAL = {",": {".": ".", ",": "."}, ";": {",": ","}}


def read_delimited(
    stream: IO[bytes], options: ReadOptions, rows: int | None
) -> Iterator[pd.DataFrame]:
    import chardet

    start = stream.read(_HEAD_BYTES)
    encoding = options.encoding or chardet.detect(start, max_bytes=_HEAD_BYTES)["encoding"]
    if encoding is None:
        raise FileError("It is not text, a workbook, Parquet or .rds. Save it as one of those.")
    stream.seek(0)
    try:
        with io.TextIOWrapper(stream, encoding.replace("ascii", "utf-8")) as text:
            yield from _read_text(text, options, rows)
    except UnicodeError as error:
        raise FileError(
            f"Its text is not all {text.encoding} ({error}). Name its encoding, as in "
            f"{option('encoding', 'cp1252')}."
        ) from None
    except (pd.errors.ParserError, csv.Error) as error:
        raise FileError(
            f"A quote is never closed, or the like ({error}). Correct the file."
        ) from None


def _read_text(text: IO[str], options: ReadOptions, rows: int | None) -> Iterator[pd.DataFrame]:
    lines = _first_lines(text)
    separator = options.separator or _separator(lines)
    head = [row for row in _head(lines, separator) if row.line not in options.skip]
    layout = find_layout(head, options)
    body = [row for row in head if row.line > layout.header_line and row.filled]
    _check_short_rows(body, layout, separator)
    text.seek(0)
    for _ in range(layout.header_line):
        text.readline()

    width = max(len(layout.names), *(len(row.cells) for row in body), 0)
    by_pandas = options.na is None and _has_decimal_points(body, separator, options.decimal)
    as_text = {at for at, name in enumerate(layout.names) if name in options.text or not by_pandas}
    # The outer columns keep their words, to tell an empty or a short row from missing values.
    quick = {place for place in layout.value_columns if 0 < place < width - 1} - as_text
    na_values = {place: list(MISSING_NUMBER) if place in quick else [""] for place in range(width)}
    settings = {"dtype": dict.fromkeys(as_text, str), "na_values": na_values}
    chunks = _chunks(text, separator, width, layout, sorted(options.skip), rows, settings)
    reader = CellReader(options, _USUAL_DECIMAL.get(separator, {".": "."}))
    reader.na_among_numbers = any(row.cells[at : at + 1] == ["NA"] for row in body for at in quick)
    yield from tables(chunks, layout, reader)


def _has_decimal_points(body: list[Row], separator: str, decimal: str | None) -> bool:
    """Whether numbers may be left to pandas, which takes 1.234 to be a little over one."""
    if decimal is not None:
        return decimal == "."
    marks = {
        tuple(mark for mark, pattern in NUMBER.items() if re.fullmatch(pattern, cell))
        for row in body[:100]
        for cell in row.cells[:200]
        if len(cell) < 40 and ("," in cell or (separator == ";" and "." in cell))
    }
    return (".",) in marks if separator == ";" else not marks - {(), (".",)}


def _first_lines(text: IO[str]) -> list[str]:
    lines = io.StringIO(text.read(_HEAD_BYTES)).readlines()
    if text.read(1):
        lines.pop()
        if not lines:
            raise FileError(f"Its first line is past the limit of {_HEAD_BYTES:,} characters.")
    return lines[: 4 * HEAD_ROWS]


def _separator(lines: list[str]) -> str:
    import clevercsv

    kept = [line for line in lines[:100] if line.strip() and not line.startswith(("#", "```"))]
    if kept and (named := re.fullmatch(r'"?sep=(.)"?\n?', kept[0])):
        return named[1]
    dialect = clevercsv.Sniffer().sniff(
        "".join(kept).replace("\0", "")[:_DIALECT_CHARACTERS], [*",;\t| "]
    )
    found = (dialect and dialect.delimiter) or ","
    rows = [tidied(line) for line in kept[1:]]
    if not rows:
        return found
    if found not in kept[0].strip():
        just_words = found == " " and not any(
            is_value(word) for row in rows for word in row.split()
        )
        if just_words or all(is_value(row) or row in MISSING_NUMBER for row in rows):
            return _ONE_COLUMN
    # Spaces between the numbers, and a tab only here and there, as in the book's Auto.data.
    spaced = all(re.search(r"[\d.?] +[-\d]", row) for row in rows)
    return " " if found == "\t" and spaced and kept[-1].count("\t") < kept[0].count("\t") else found


def _head(lines: list[str], separator: str) -> list[Row]:
    if separator == " ":
        lines = [
            "\n" if line.startswith("#") else line.replace("\t", " ").strip() + "\n"
            for line in lines
        ]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [Row(reader.line_num, list(map(tidied, cells))) for cells in islice(reader, HEAD_ROWS)]


def _check_short_rows(body: list[Row], layout: Layout, separator: str) -> None:
    usual = Counter(len(row.cells) for row in body).most_common(1)
    width = min(len(layout.names), usual[0][0]) if usual else 0
    short = [row for row in body if 1 < len(row.cells) < width and not row.cells[0].startswith("#")]
    if short and separator != " ":
        warn([f"{_short_row(short[0].line, width)} Its last cells are taken as missing."])


def _short_row(line: int, width: int) -> str:
    return f"Line {line} has fewer than the header's {width} cells."


def _chunks(
    text: IO[str],
    separator: str,
    width: int,
    layout: Layout,
    skip: list[int],
    rows: int | None,
    settings: dict[str, Any],
) -> Iterator[pd.DataFrame]:
    first = layout.header_line + 1
    skip = [line for line in skip if line >= first]
    parser = pd.read_csv(
        text,
        sep=r"\s+" if separator == " " else separator,
        comment="#" if separator == " " else None,
        header=None,
        names=range(width),
        skiprows=[line - first for line in skip],
        skip_blank_lines=False,
        skipinitialspace=True,
        keep_default_na=False,
        low_memory=False,
        chunksize=rows or 2**62,
        **settings,
        **EXACT_FLOATS,
    )
    try:
        for chunk in parser:
            lines = chunk.index.to_numpy(int) + first
            for line in skip:
                lines += lines >= line
            chunk.index = lines
            if separator == " ":
                _refuse_short_rows(chunk, len(layout.names))
            yield chunk
    except pd.errors.ParserError as error:
        if found := re.search(r"in line (\d+), saw (\d+)", str(error)):
            raise overflow(int(found[1]) + first - 1, int(found[2]), len(layout.names)) from None
        raise


def _refuse_short_rows(chunk: pd.DataFrame, width: int) -> None:
    """Between spaces an empty cell leaves no trace, so the cells after it would shift."""
    short = chunk.index[chunk[width - 1].isna() & chunk[0].notna()]
    if len(short):
        raise FileError(
            f"{_short_row(short[0], width)} Write NA in each empty cell, or pass "
            f"{option('skip', int(short[0]))}."
        )
