"""Summaries as plain text for a terminal."""

import re
import textwrap

from fhat.display.numbers import cells, number
from fhat.display.values import Block, Doubt, Facts, Summary, Table, Text, Verbatim

WIDTH = 88
# Control characters, and those that reverse the direction of the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out characters that a terminal would obey rather than show."""
    return _UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], text)


def cell_len(text: str) -> int:
    """How many columns of a terminal the text takes."""
    if text.isascii():
        return len(text)
    import rich.cells

    return rich.cells.cell_len(text)


def paragraph(text: str, lead: str = "") -> str:
    return textwrap.fill(
        lead + printable(text),
        WIDTH,
        subsequent_indent="  " if lead else "",
        break_long_words=False,
        break_on_hyphens=False,
    )


def render(summary: Summary) -> str:
    opening = [Text(summary.finding)] if summary.finding else []
    blocks = [_block(block) for block in (*opening, *summary.blocks)]
    return "\n\n".join([printable(summary.title), *filter(None, blocks)])


def _block(block: Block) -> str:
    match block:
        case Text(text):
            return paragraph(text)
        case Doubt(text):
            return paragraph(text, "Warning: ")
        case Verbatim(text):
            lines = [printable(line) for line in text.split("\n")]
        case Facts(items):
            rows = [[label, number(value)] for label, value in items.items()]
            lines = _columns(rows, [False, False])
        case Table():
            lines = _table(block)
    return "\n".join([printable(block.title), *lines] if block.title else lines)


def _table(table: Table) -> list[str]:
    headings, rows, numeric, footnote = cells(table)
    header, *body = _columns([headings, *rows], numeric)
    rule = "-" * max(cell_len(line) for line in (header, *body))
    return [header, rule, *body, *([paragraph(footnote)] if footnote else [])]


def _columns(rows: list[list[str]], right: list[bool]) -> list[str]:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def pad(cell: str, width: int, to_right: bool) -> str:
        room = " " * (width - cell_len(cell))
        return room + cell if to_right else cell + room

    return ["  ".join(map(pad, row, widths, right)).rstrip() for row in rows]
