"""What fhat raises and warns, and the phrases its messages share."""

import difflib
import importlib
import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from typing import Any


class FhatError(Exception):
    """Base of every error that bad input causes."""


class DataError(FhatError, ValueError):
    """The table cannot be used as it is."""


class UnsuitableError(DataError):
    """The table is sound, but this method cannot be fitted to it."""


class FormulaError(FhatError, ValueError):
    """The formula cannot be understood."""


class SettingError(FhatError, ValueError):
    """A setting has a value, or a name, that the call does not take."""


class FileError(FhatError):
    """A file cannot be read or written."""


class NotAvailableError(FhatError, AttributeError):
    """This kind of fit does not have what was asked of it."""


class MissingExtraError(FhatError, ImportError):
    """This needs a package that fhat does not install by default."""


class FhatWarning(UserWarning):
    """A doubt about a result. The printed result repeats it."""


def warn(messages: Iterable[str]) -> None:
    """Issue each doubt as a warning that points at the user's own line."""
    for message in messages:
        package, frame, level = os.path.dirname(__file__), sys._getframe(), 1
        while frame.f_back and frame.f_code.co_filename.startswith(package):
            frame, level = frame.f_back, level + 1
        warnings.warn(message, FhatWarning, stacklevel=level)


def optional_module(name: str, extra: str, purpose: str) -> Any:
    """Import a module that comes with one of fhat's extras, or say how to install it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {error.name or name}, which is not installed. Install the extra "
            f'fhat[{extra}]: in fhat\'s folder, run pip install ".[{extra}]".'
        ) from None


def listing(items: Iterable[object], limit: int = 8, quote: str = "`", last: str = "and") -> str:
    """Join items for a sentence: "`a`, `b` and 3 more"."""
    everything = list(items)
    words = [f"{quote}{item}{quote}" for item in everything[:limit]]
    if len(everything) > limit:
        words.append(f"{len(everything) - limit:,} more")
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def count(number: int, noun: str, plural: str | None = None) -> str:
    """ "1 row", "1,200 rows"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def suggestion(name: str, known: Sequence[str]) -> str:
    """A sentence that offers the closest known name, or else lists them."""
    by_case = {option.casefold(): option for option in known}
    close = difflib.get_close_matches(name.casefold(), by_case, n=1)
    if close:
        return f"Did you mean `{by_case[close[0]]}`?"
    return f"Choose from {listing(known, 30, last='or')}." if known else "There are none."
