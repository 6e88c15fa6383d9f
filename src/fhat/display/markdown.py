"""Summaries and tables as Markdown, with GitHub's pipe tables. Users' text stays text."""

import re

from fhat.display.numbers import cells, number
from fhat.display.text import cell_len, printable
from fhat.display.values import Block, Doubt, Facts, Summary, Table, Text, Verbatim

# What starts markup, HTML, mathematics, a citation or a bare link anywhere in a line.
_ACTIVE = re.compile(r"[\\`*_\[\]<>|&~$^#@{}]|:(?=//)|(?<=www)\.", re.IGNORECASE)
# What starts a list or underlines a heading at the beginning of one.
_OPENING = re.compile(r"^\s*(\d*)([-+=.):])")


def escape(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", printable(text))


def render(summary: Summary) -> str:
    opening = [Text(summary.finding)] if summary.finding else []
    blocks = [block(each) for each in (*opening, *summary.blocks)]
    return "\n\n".join([f"## {escape(summary.title)}", *filter(None, blocks)])


def block(value: Block) -> str:
    match value:
        case Text(text):
            return _paragraph(text)
        case Doubt(text):
            return f"> **Warning:** {_prose(text)}"
        case Verbatim(text):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            body = "\n".join([fence, *map(printable, text.split("\n")), fence])
        case Facts(items):
            rows = [[label, number(item)] for label, item in items.items()]
            body = _pipes(["", ""], rows, [False, False])
        case Table():
            headings, rows, numeric, footnote = cells(value)
            body = "\n\n".join(
                filter(None, [_pipes(headings, rows, numeric), _paragraph(footnote)])
            )
    return f"### {escape(value.title)}\n\n{body}" if value.title else body


def _prose(text: str) -> str:
    """Keep the `names` of a sentence as code."""
    parts = text.split("`")
    if len(parts) % 2 == 0 or not all(parts[1:-1]):
        return escape(text)
    return "`".join(printable(part) if at % 2 else escape(part) for at, part in enumerate(parts))


def _paragraph(text: str) -> str:
    return _OPENING.sub(r"\1\\\2", _prose(text).lstrip())


def _pipes(headings: list[str], rows: list[list[str]], right: list[bool]) -> str:
    lines = [[escape(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(3, *map(cell_len, column)) for column in zip(*lines, strict=True)]

    def pad(cell: str, width: int, to_right: bool) -> str:
        room = " " * (width - cell_len(cell))
        return room + cell if to_right else cell + room

    rule = [
        "-" * (width - 1) + "-:"[to_right] for width, to_right in zip(widths, right, strict=True)
    ]
    lines.insert(1, rule)
    return "\n".join(f"| {' | '.join(map(pad, line, widths, right))} |" for line in lines)
