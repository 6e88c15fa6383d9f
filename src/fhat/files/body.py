"""From the cells below a header to a table: names, empty rows, notes, totals and row labels."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import numpy as np
import pandas as pd

from fhat.errors import FileError
from fhat.files.cells import CellReader
from fhat.files.layout import Layout
from fhat.files.options import option
from fhat.files.spelling import is_value, tidied

_NOTE = re.compile(r"#|```|\*|©|(sources?|notes?|generated|exported)\b|\(\d+ rows", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |overall )?totals?|totale|gesamt|summe|合計|合计|итого", re.IGNORECASE)
_ROW_NAMES = ("", "Unnamed: 0", "rownames")
_LAST_ROWS = 3  # where totals are looked for


def tables(
    chunks: Iterable[pd.DataFrame], layout: Layout, reader: CellReader
) -> Iterator[pd.DataFrame]:
    """Each chunk has a column per place, and is indexed by line. There is at least one."""
    names: dict[int, str] = {}
    labelled = False
    for number, (chunk, following) in enumerate(pairwise(chain(chunks, [None]))):
        assert chunk is not None
        chunk = _data_rows(chunk, layout, is_last=following is None)
        if number == 0:
            names = _column_names(chunk, layout)
        _refuse_overflow(chunk, names, len(layout.names))
        table = chunk[list(names)].set_axis(list(names.values()), axis=1)
        table = reader.convert(table, _shown_point(table))
        if following is None and reader.options.totals != "keep":
            table = _without_totals(table, reader.options.totals)
        if number == 0:
            first = table.iloc[:, 0]
            unnamed = layout.names[min(names)] in _ROW_NAMES and len(names) > 1
            labelled = (
                unnamed and first.is_unique and first.notna().all() and first.dtype.kind != "f"
            )
        if labelled:
            yield table.set_index(table.columns[0]).rename_axis(None)
        else:
            yield table.reset_index(drop=True)


def _data_rows(chunk: pd.DataFrame, layout: Layout, is_last: bool) -> pd.DataFrame:
    """Without empty rows, comments, or the notes below a table."""
    filled = chunk.notna().sum(axis=1).to_numpy()
    texts = chunk.select_dtypes(exclude=["number", "bool"])
    all_text = filled == texts.notna().sum(axis=1).to_numpy()
    keep = filled > 0
    if not any(place in layout.value_columns for place in chunk.columns.difference(texts.columns)):
        all_text[:] = True
    suspects = np.flatnonzero(keep & all_text)
    cells = texts.iloc[suspects].to_numpy(object)
    first = cells[np.arange(len(cells)), pd.notna(cells).argmax(axis=1)] if cells.size else []
    width, last_full = sum(map(bool, layout.names)), np.flatnonzero(filled > 1).max(initial=-1)
    for row, cell in zip(suspects, first, strict=False):
        cell = tidied(str(cell))
        if not cell:
            keep[row] = any(tidied(str(cell)) for cell in chunk.iloc[row].dropna())
        elif cell.startswith(("# ", "```")) and (filled[row] < width or width == 1):
            keep[row] = False
        elif filled[row] == 1 < width and pd.notna(chunk.iat[row, 0]):
            below = is_last and row > last_full and not is_value(cell)
            set_apart = below and (0 in layout.value_columns or not filled[last_full:row].all())
            keep[row] = not (set_apart or (_NOTE.match(cell) and (below or cell[0] == "#")))
    return chunk if keep.all() else chunk[keep]


def _column_names(chunk: pd.DataFrame, layout: Layout) -> dict[int, str]:
    """By place. A column with neither a name nor a value is not one."""
    names: dict[int, str] = {}
    taken: set[str] = set()
    for place, given in enumerate(layout.names):
        if given or any(tidied(str(cell)) for cell in chunk[place].dropna()):
            name, copies = given or f"x{place + 1}", 0
            while (unique := f"{name}.{copies}" if copies else name) in taken:
                copies += 1
            names[place] = unique
            taken.add(unique)
    return names


def _refuse_overflow(chunk: pd.DataFrame, names: dict[int, str], width: int) -> None:
    for place in chunk.columns.difference(list(names)):
        for line, cell in chunk[place].dropna().items():
            if tidied(str(cell)):
                raise overflow(int(line), place + 1, width)


def overflow(line: int, cells: int, width: int) -> FileError:
    return FileError(
        f"Line {line} has {cells} cells, where the header names {min(width, cells - 1)}. Put "
        f"quotes around text that holds the separator, or pass {option('skip', line)}."
    )


def _shown_point(table: pd.DataFrame) -> str:
    """A number that was read with a point, and cannot have been meant as thousands."""
    if all(dtype.kind in "fiub" for dtype in table.dtypes):
        return ""
    for name, column in table.iloc[:1000].select_dtypes("float").items():
        if len(fractions := column[np.isfinite(column) & (column.round() != column)]):
            return f"`{fractions.iloc[0]}` in `{name}` at line {fractions.index[0]}"
    return ""


def _without_totals(table: pd.DataFrame, choice: str | None) -> pd.DataFrame:
    for row in range(max(len(table) - _LAST_ROWS, 2), len(table)):
        if cause := _looks_like_totals(table, row):
            if choice == "drop":
                return table.iloc[:row]
            raise FileError(
                f"Line {table.index[row]} looks like a row of totals: {cause}. Pass "
                f"{option('totals', 'drop')} to leave it out, or {option('totals', 'keep')}."
            )
    return table


def _looks_like_totals(table: pd.DataFrame, row: int) -> str:
    for name, column in table.select_dtypes(exclude=["number", "bool"]).items():
        cell = column.iloc[row]
        if (
            isinstance(cell, str)
            and _TOTAL.fullmatch(cell.rstrip(":"))
            and column.eq(cell).sum() == 1
        ):
            return f"`{name}` is `{cell}`"
    numbers = table.select_dtypes("number").iloc[: row + 1]
    last, above = numbers.iloc[-1].astype(float), numbers.iloc[:-1]
    telling = last.notna() & ((above.fillna(0) != 0).sum() > 3)
    with np.errstate(invalid="ignore"):
        summed = (last - above.sum()).abs() <= 1e-4 * last.abs()
    has_gaps = table.iloc[row].isna().any()
    matches = int((summed & telling).sum())
    if matches > telling.sum() / 2 and (matches > 1 or has_gaps):
        return f"its `{summed.index[summed & telling][0]}` is the sum of the rows above"
    return ""
