"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from fhat.errors import FileError, listing, suggestion, warn
from fhat.files.body import tables
from fhat.files.cells import CellReader
from fhat.files.layout import HEAD_ROWS, Row, find_layout
from fhat.files.options import ReadOptions, option
from fhat.files.spelling import tidied

MOST_UNPACKED_BYTES = 2 * 1024**3


def read_workbook(stream: IO[bytes], options: ReadOptions) -> Iterator[pd.DataFrame]:
    if zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as archive:
            if sum(part.file_size for part in archive.infolist()) > MOST_UNPACKED_BYTES:
                raise FileError("It unpacks to more than the limit of 2 GB. Save it as CSV.")
    stream.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(stream)
        sheet = _sheet(book, options.sheet)
        grid = sheet.to_python(skip_empty_area=True)
    except CalamineError as error:
        raise FileError(
            f"It is not a whole workbook ({error}). Save it again, or unzip it."
        ) from None
    rows = {
        line: row
        for line, row in enumerate(grid, (sheet.start or [0])[0] + 1)
        if line not in options.skip
    }
    head = [
        Row(line, [tidied(_spelled(cell)) for cell in rows[line]])
        for line in list(rows)[:HEAD_ROWS]
    ]
    layout = find_layout(head, options)
    body = {line: row for line, row in rows.items() if line > layout.header_line}
    chunk = pd.DataFrame(list(body.values()), list(body), range(len(layout.names)), dtype=object)
    for place, name in enumerate(layout.names):
        given = chunk[place].mask(chunk[place].eq(""))
        only_numbers = pd.api.types.infer_dtype(given) in (
            "floating",
            "integer",
            "mixed-integer-float",
        )
        stays = only_numbers and name not in options.text and options.na is None
        chunk[place] = given.astype(float) if stays else given.map(_spelled, na_action="ignore")
    yield from tables([chunk], layout, CellReader(options, {".": "."}))


def _spelled(cell: Any) -> str:
    """A stored number is spelled so that it cannot be taken for thousands."""
    if not isinstance(cell, float):
        return str(cell)
    return re.sub(r"^-?[1-9]\d{0,2}\.\d{3}$", r"\g<0>0", repr(cell).removesuffix(".0"))


def _sheet(book: CalamineWorkbook, wanted: str | int | None) -> Any:
    names = book.sheet_names
    if wanted is None:
        sizes = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        held = [name for name, sheet in sizes.items() if _holds_numbers(sheet)]
        wanted = held[0] if held else max(names, key=lambda name: sizes[name].height)
        if len(held) > 1:
            warn(
                [
                    f"The sheet `{wanted}` was read. For {listing(held[1:], last='or')}, "
                    f"pass {option('sheet', held[1])}."
                ]
            )
        return sizes[wanted]
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    known = by_number | {name.casefold(): name for name in names}
    if str(wanted).casefold() not in known:
        raise FileError(f"It has no sheet `{wanted}`. {suggestion(str(wanted), names)}")
    return book.get_sheet_by_name(known[str(wanted).casefold()], load_merged_cells=False)


def _holds_numbers(sheet: Any) -> bool:
    rows = sheet.to_python(nrows=HEAD_ROWS)
    return sum(any(isinstance(cell, float | int) for cell in row) for row in rows) > 2
