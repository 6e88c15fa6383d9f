"""Summaries and tables as LaTeX that needs only `booktabs`. Users' text stays text."""

import re

from fhat.display.numbers import cells, number
from fhat.display.text import printable
from fhat.display.values import Block, Doubt, Facts, Summary, Table, Text, Verbatim

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # Braces stop a row that starts with one from being read as an option of the line break above.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)
_MINUS = re.compile(r"(?<![\w-])-(?=\d)")
_STARS = re.compile(r"(?<=\d)(\{\*\}){1,3}$")


def escape(text: str) -> str:
    return re.sub("-(?=-)", "-{}", printable(text).translate(_ESCAPES))


def render(summary: Summary) -> str:
    opening = [Text(summary.finding)] if summary.finding else []
    blocks = [block(each) for each in (*opening, *summary.blocks)]
    return "\n\n".join([rf"\subsection*{{{escape(summary.title)}}}", *filter(None, blocks)])


def block(value: Block) -> str:
    match value:
        case Text(text):
            return _prose(text)
        case Doubt(text):
            return rf"\textbf{{Warning:}} {_prose(text)}"
        case Verbatim(text):  # The verbatim environment would end where the text said so.
            lines = (escape(line).replace(" ", "~") for line in text.split("\n"))
            body = _tabular("l", [rf"\texttt{{{line}}} \\" for line in lines])
        case Facts(items):
            rows = [_row([label, number(item)], [False, False]) for label, item in items.items()]
            body = _tabular("ll", rows)
        case Table():
            body = _table(value)
    return f"\\paragraph{{{escape(value.title)}}}\\mbox{{}}\n\n{body}" if value.title else body


def _prose(text: str) -> str:
    """Show the `names` of a sentence as code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return escape(text)
    escaped = enumerate(map(escape, parts))
    return "".join(rf"\texttt{{{part}}}" if at % 2 else part for at, part in escaped)


def _table(table: Table) -> str:
    headings, rows, numeric, footnote = cells(table)
    lines = [_row(row, numeric) for row in rows]
    lines = [r"\toprule", _row(headings, numeric), r"\midrule", *lines, r"\bottomrule"]
    body = _tabular("".join("lr"[right] for right in numeric), lines)
    return f"{body}\n\n{{\\footnotesize {_prose(footnote)}\\par}}" if footnote else body


def _row(texts: list[str], numeric: list[bool]) -> str:
    pairs = zip(map(escape, texts), numeric, strict=True)
    shown = [_figure(cell) if is_number else cell for cell, is_number in pairs]
    # A rule above would take an opening parenthesis for its own option.
    return "{}" * texts[0].startswith("(") + " & ".join(shown) + r" \\"


def _figure(cell: str) -> str:
    """A true minus sign, and significance stars that leave the digits in line."""
    cell = _MINUS.sub("$-$", cell.rstrip())
    return _STARS.sub(lambda stars: rf"\rlap{{$^{{{'*' * stars[0].count('*')}}}$}}", cell)


def _tabular(alignment: str, lines: list[str]) -> str:
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *lines, r"\end{tabular}"])
