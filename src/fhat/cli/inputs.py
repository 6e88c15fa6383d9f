"""From the words on a command line to tables, folds and settings."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from cyclopts import Parameter

from fhat import datasets, folds
from fhat.errors import FileError, SettingError, suggestion
from fhat.files.reading import read


def load_table(data: str) -> pd.DataFrame:
    """A file if there is one of that name, and otherwise a bundled data set."""
    path = Path(data)
    if (path.exists() and not path.is_dir()) or path.suffix or len(path.parts) > 1:
        return read(data)
    if data.casefold() not in map(str.casefold, datasets.names()):
        hint = suggestion(data, datasets.names())
        raise FileError(f"There is no file or bundled data set `{data}`. {hint}")
    return datasets.load(data)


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
