"""Finds the header among a file's first rows: below any title, comments and export details."""

from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import NamedTuple

from fhat.errors import FileError, listing
from fhat.files.options import ReadOptions, option
from fhat.files.spelling import MISSING_NUMBER, is_value, respelled

HEAD_ROWS = 300
_PREAMBLE_ROWS = 40
_COLUMNS_JUDGED = 200


class Row(NamedTuple):
    line: int  # where it ends in the file, from 1
    cells: list[str]  # tidied

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def shown(self) -> str:
        return listing(filter(None, self.cells), 3)


@dataclass(frozen=True)
class Layout:
    header_line: int  # the data starts after it
    names: list[str]  # "" where a column has none
    value_columns: frozenset[int]  # those that hold numbers or dates


def find_layout(head: list[Row], options: ReadOptions) -> Layout:
    rows, header = [row for row in head if row.filled], options.header
    if not rows:
        raise FileError("The file is empty. Export it again.")
    if header is None:
        top = _header_row(rows, {row.line + 1 for row in head if not row.filled})
    elif header == 0:
        top = Row(0, [f"x{place + 1}" for place in range(max(len(row.cells) for row in rows))])
    else:
        top = next((row for row in rows if row.line == header), Row(header, []))
        if not top.cells:
            raise FileError(f"Line {header} is empty, or not near the top. Name the header's line.")
    body = [row for row in rows if row.line > top.line]
    if body and body[0].filled > 1 and not "".join(body[0].cells).strip("-=:+"):
        top, body = Row(body[0].line, top.cells), body[1:]  # The header is underlined.
    names = respelled(_names(top, body), options.spellings)
    return Layout(top.line, names, _value_columns(body))


def _value_columns(rows: list[Row]) -> frozenset[int]:
    def holds_values(cells: tuple[str, ...]) -> bool:
        given = [cell for cell in cells if cell not in MISSING_NUMBER][:30]
        return sum(map(is_value, given)) > 0.6 * len(given)

    columns = zip_longest(*(row.cells[:_COLUMNS_JUDGED] for row in rows), fillvalue="")
    return frozenset(place for place, cells in enumerate(columns) if holds_values(cells))


def _header_row(rows: list[Row], after_blank: set[int]) -> Row:
    later = rows[len(rows) // 2 :]
    width = sorted(row.filled for row in later)[len(later) // 2]
    judged = _value_columns(later)

    def tally(row: Row) -> tuple[int, int]:
        """How many words, and how many values, stand in the columns of values."""
        cells = [cell for at, cell in enumerate(row.cells) if at in judged]
        given = [is_value(cell) for cell in cells if cell not in MISSING_NUMBER]
        return len(given) - sum(given), sum(given)

    def is_words(row: Row) -> bool:
        words, values = tally(row)
        return words > 0 and values == 0

    def could_head(row: Row) -> bool:
        first = next(filter(None, row.cells))
        is_comment = first.startswith("#") and (len(row.cells) != width or row.filled == 1)
        is_detail = first.endswith(":") or first.startswith(("```", "sep="))
        return row.filled >= width / 2 + (width > 2) / 2 and not (is_comment or is_detail)

    wide = [row for row in rows if could_head(row)] or rows
    at = 0
    for place, row in enumerate(wide[:_PREAMBLE_ROWS]):
        if place > at and is_words(wide[at]) and sum(tally(r)[1] > 0 for r in wide[at:place]) > 2:
            break
        if (
            row.line in after_blank
            and row.filled >= width
            and (is_words(row) or row.filled > wide[at].filled)
        ):
            at = place if is_words(row) or not judged else at
    while at + 1 < len(wide) and is_words(wide[at + 1]):
        upper, lower = wide[at : at + 2]
        if is_words(upper) and len(set(filter(None, upper.cells))) >= lower.filled:
            raise FileError(
                f"Lines {upper.line} ({upper.shown}) and {lower.line} ({lower.shown}) both look "
                f"like a header. If line {lower.line} gives units, pass "
                f"{option('skip', lower.line)}. Otherwise name the header's line, as in "
                f"{option('header', lower.line)}."
            )
        at += 1
    top = wide[at]
    if judged and tally(top)[0] == 0 and len(rows) > 1 and not _counts_up(top, judged):
        raise FileError(
            f"Line {top.line} ({top.shown}) looks like data, not names. Add a header, or pass "
            f"{option('header', 0)} to call the columns x1, x2, ..., or "
            f"{option('header', top.line)} if these are the names."
        )
    return top


def _counts_up(row: Row, places: frozenset[int]) -> bool:
    """Whether a row's numbers are names, as years and pandas' 0, 1, 2 are."""
    cells = [cell for place, cell in enumerate(row.cells) if place in places and cell]
    if not all(cell.isdecimal() for cell in cells):
        return False
    steps = {int(later) - int(earlier) for earlier, later in pairwise(cells)}
    return not cells or (len(steps) == 1 and min(steps) > 0 and (len(cells) > 2 or steps == {1}))


def _names(top: Row, body: list[Row]) -> list[str]:
    names = [" ".join(cell.split()) for cell in top.cells]
    labels = [row.cells[0] for row in body]
    one_longer = all(len(row.cells) == len(names) + 1 and row.cells[-1] for row in body)
    if body and one_longer and len(set(labels)) == len(labels):
        return ["", *names]  # R's write.table gives no name to the row names.
    return names
