"""What a user may say about a file, where the file alone leaves doubt."""

import codecs
from collections.abc import Collection
from dataclasses import dataclass

from fhat.errors import SettingError


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    header: int | None = None
    skip: Collection[int] = ()
    decimal: str | None = None
    dates: str | None = None
    totals: str | None = None
    na: Collection[str] | None = None
    text: Collection[str] = ()
    spellings: Collection[str] = ()  # names that the caller expects, in whatever letter case

    def __post_init__(self) -> None:
        for name in ("skip", "na", "text"):
            if isinstance(value := getattr(self, name), str | int):
                object.__setattr__(self, name, [value])
        allowed = {
            "decimal": (self.decimal in (None, ".", ","), '"." or ","'),
            "dates": (self.dates in (None, "dmy", "mdy"), '"dmy" or "mdy"'),
            "totals": (self.totals in (None, "drop", "keep"), '"drop" or "keep"'),
            "header": (_is_line(self.header or 0), "a line number from 1, or 0 for no header"),
            "skip": (all(map(_is_line, self.skip)), "line numbers, from 1"),
            "separator": (
                self.separator is None or len(str(self.separator)) == 1,
                'one character; " " is any run of spaces and tabs',
            ),
        }
        for name, (fine, wanted) in allowed.items():
            if not fine:
                raise SettingError(f"{name}={getattr(self, name)!r} is not allowed. Use {wanted}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise SettingError(
                f'encoding={self.encoding!r} is not known. Use a name such as "cp1252".'
            ) from None


def _is_line(value: object) -> bool:
    return isinstance(value, int) and value >= 0


def option(name: str, value: str | int) -> str:
    """An option as it is given in Python, and on the command line."""
    shown = f'"{value}"' if isinstance(value, str) else value
    return f"{name}={shown} (--{name} {value})"
