"""From the words on a command line to tables, folds and settings."""

import math
import re
import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from cyclopts import Parameter

from fhat import datasets, folds
from fhat.data.formula import columns_named
from fhat.display.text import printable
from fhat.errors import FhatWarning, FileError, FormulaError, SettingError, suggestion
from fhat.files.options import ReadOptions
from fhat.files.partitions import is_parquet
from fhat.files.reading import read_chunks, read_whole
from fhat.files.spelling import respelled
from fhat.files.typed import ParquetFiles

_LARGE_CELLS = 25_000_000
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


@Parameter(name="*", group="Reading the file")
@dataclass(kw_only=True)
class Reading:
    """Needed only where a message asks for one."""

    sheet: str | None = None
    """A workbook's sheet, by name or by number from 1."""
    encoding: str | None = None
    """Such as cp1252."""
    separator: str | None = None
    """One character, "tab" or "space"."""
    header: int | None = None
    """The line with the column names, from 1; 0 if there is none."""
    skip: str | None = None
    """Lines to leave out, with commas between."""
    decimal: str | None = None
    """The decimal mark: a point or a comma."""
    dates: str | None = None
    """dmy or mdy."""
    totals: str | None = None
    """drop or keep a last row that looks like totals."""
    na: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """The spellings of a missing value, with commas between."""
    text: str | None = None
    """Columns to keep as text, with commas between."""

    def options(self, spellings: Collection[str] = ()) -> ReadOptions:
        given = {name: value for name, value in vars(self).items() if value is not None}
        for name in {"skip", "na", "text"}.intersection(given):
            given[name] = [part.strip() for part in given[name].split(",")]
        given["skip"] = [setting_value(line) for line in given.get("skip", ())]
        given["separator"] = _SEPARATORS.get(self.separator or "", self.separator)
        return ReadOptions(**given, spellings=spellings)

    def chunks(self, data: str, options: ReadOptions, rows: int) -> Iterator[pd.DataFrame]:
        return read_chunks(data, options, rows) if _is_file(data) else iter([datasets.load(data)])


def load_table(data: str, reading: Reading | None = None, formula: str = "") -> pd.DataFrame:
    """A column whose name differs from the formula's only in letter case takes that spelling."""
    named = columns_named(formula)[0] if formula and _parses(formula) else ()
    with printing_warnings():
        options = (reading or Reading()).options(named)
        table = read_whole(data, options) if _is_file(data) else datasets.load(data)
    return table.set_axis(respelled([str(name) for name in table.columns], named), axis=1)


def is_large_parquet(data: str) -> bool:
    """A smaller table is read whole, so that its fit can show plots and checks."""
    return is_parquet(data) and math.prod(ParquetFiles(Path(data)).shape) > _LARGE_CELLS


def _parses(formula: str) -> bool:
    """A bad formula is reported later, when the table's own names can help with the message."""
    with suppress(FormulaError):
        return bool(columns_named(formula))
    return False


def _is_file(data: str) -> bool:
    """A file if there is one of that name, and otherwise a bundled data set."""
    path = Path(data)
    bundled = data.casefold() in map(str.casefold, datasets.names())
    if data == "-" or path.suffix or len(path.parts) > 1 or path.is_file():
        return True
    if not (bundled or path.exists()):
        hint = suggestion(data, datasets.names())
        raise FileError(f"There is no file or bundled data set `{data}`. {hint}")
    return not bundled


@contextmanager
def printing_warnings() -> Iterator[None]:
    """For work whose doubts no printed result will repeat."""
    with warnings.catch_warnings(record=True, action="default", category=FhatWarning) as caught:
        yield
    for warning in (caught or [])[:10]:
        print(f"Warning: {printable(str(warning.message))}", file=sys.stderr)


@Parameter(name="*")
@dataclass(kw_only=True)
class Fitting:
    """The options that `fit` and `compare` share."""

    cv: str | None = None
    """A number of folds (10 by default), "loo", or a column of fold labels."""
    group: str | None = None
    """Keep the rows that share this column's value in one fold."""
    time: str | None = None
    """Train on the past and predict the future, by this column."""
    metric: str | None = None
    """mse, rmse, mae, r2, error_rate, log_loss, brier, auc, deviance or concordance."""
    rule: str | None = None
    """"min", or "1se" for the simplest setting within one standard error of the best."""
    seed: int | None = None
    """For folds and random methods; 0 by default."""
    weights: str | None = None
    """The column of weights."""
    missing: Annotated[str, Parameter(show_default=False)] = "drop"
    """"drop" rows with missing values (the default), or "impute" them."""

    def options(self) -> dict[str, Any]:
        named = ("metric", "rule", "seed", "weights", "missing")
        options = {"cv": self._splitter(), **{name: getattr(self, name) for name in named}}
        return {name: value for name, value in options.items() if value is not None}

    def _splitter(self) -> Any:
        cv = None if self.cv is None else setting_value(self.cv)
        if self.group is None and self.time is None:
            return cv
        if self.group is not None and self.time is not None:
            raise SettingError("--group and --time each settle the folds. Give only one of them.")
        make = folds.grouped if self.group is not None else folds.forward
        return make(self.group or self.time or "", **({} if cv is None else {"folds": cv}))


def setting_value(text: str) -> Any:
    """5, 0.1, true, a word, a list such as 1,5,10, or a range such as 1:20."""
    if "," in text:
        return [setting_value(part) for part in text.split(",") if part.strip()]
    text = text.strip()
    if match := re.fullmatch(r"(\d{1,9}):(\d{1,9})", text):
        return range(int(match[1]), int(match[2]) + 1)
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.casefold(), text)
