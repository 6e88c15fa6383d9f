"""How people spell numbers, dates and missing values."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "?"})
# Among words these could be levels; among numbers they can only be gaps.
MISSING_NUMBER = MISSING | {".", "..", "-", "--", "–", "—", "None", "na", "n.a.", "NAN", "NaT"}

_SIGN = r"[-+(]?(?:[$€£¥] ?)?[-+]?"
_END = r"(?:[eE][-+]?\d+| ?[%€])?\)?"


def _number(point: str, group: str) -> str:
    whole = (
        rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})"
    )
    return rf"{_SIGN}(?:{whole}(?:[{point}]\d*)?|[{point}]\d+){_END}|[-+]?(?i:inf|infinity)"


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}  # by decimal mark

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}\.?"
_TIME = r"(?:[T ,]+\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?(?i:[ap]m))?(?: ?(?:Z|UTC|[-+]\d\d:?\d\d))?)?"
YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}"
MONTH_NAMED = rf"(?:\d\d?[- ]{_MONTH}[- ,]+(?:\d\d){{1,2}}|{_MONTH} \d\d?,? \d{{4}}){_TIME}"
# Three short numbers with points between are more likely a version than a date.
YEAR_LAST = rf"(?:\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d){_TIME}"
DATE = f"{YEAR_FIRST}|{MONTH_NAMED}|{YEAR_LAST}"

_VALUE = re.compile("|".join([*NUMBER.values(), DATE]))


def tidied(cell: str) -> str:
    """Without padding, with ordinary spaces, and with accents joined to their letters."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", re.sub("[\xa0\u202f\u2009]", " ", cell))
    return cell.strip(" \t\n\0\ufeff\u200b\u3000")


def plain_digits(cell: str) -> str:
    """With full-width digits and typographic signs as their ASCII twins."""
    if cell.isascii():
        return cell
    return unicodedata.normalize("NFKC", cell).replace("−", "-").replace("\u2019", "'")


def is_value(cell: str) -> bool:
    """Whether a tidied cell is a number or a date."""
    return len(cell) < 64 and bool(_VALUE.fullmatch(plain_digits(cell)))


def respelled(names: Sequence[str], expected: Collection[str]) -> list[str]:
    """A name takes an expected spelling that differs only in case and in what parts its words.

    Where two names could, neither does.
    """

    def letters(name: str) -> str:
        return re.sub("[ ._]", "", name.casefold())

    absent = {letters(name): name for name in set(expected).difference(names)}
    rivals = Counter(map(letters, {*names, *expected}))
    return [
        absent.get(letters(name), name) if rivals[letters(name)] == 2 else name for name in names
    ]
