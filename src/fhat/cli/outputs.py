"""From a result to the terminal, JSON and files."""

import json
import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from cyclopts import Parameter

from fhat.cli import COMMAND
from fhat.display.text import printable
from fhat.errors import FileError


@Parameter(name="*")
@dataclass(kw_only=True)
class Output:
    report: Path | None = None
    """Also write a self-contained HTML page here."""
    json: Annotated[bool, Parameter(negative="", show_default=False)] = False
    """Print JSON in place of text."""

    def check(self, data: str) -> None:
        check_destination(self.report, data)

    def deliver(
        self, result: Any, as_record: Callable[[Any], Mapping[str, Any]], text: str | None = None
    ) -> None:
        print(json.dumps(_plain(as_record(result)), indent=2) if self.json else text or result)
        if self.report is not None:
            from fhat.reports.page import report

            report(result, self.report, code=COMMAND.get())
            print(f"\nWrote {printable(str(self.report))}", file=sys.stderr)


@Parameter(name="*")
@dataclass(kw_only=True)
class ModelOutput(Output):
    save: Path | None = None
    """Also save the fit, or the best method's, for `fhat predict`."""

    def check(self, data: str) -> None:
        super().check(data)
        check_destination(self.save, data)
        if self.save and self.report and self.save.resolve() == self.report.resolve():
            raise FileError(f"--save and --report both name {self.save}. Name two files.")

    def deliver(
        self, result: Any, as_record: Callable[[Any], Mapping[str, Any]], text: str | None = None
    ) -> None:
        if self.save is not None:  # First, so that a closed pipe cannot cost the model.
            from fhat.storage.saving import save

            save(result, self.save)
        super().deliver(result, as_record, text)
        if self.save is not None:
            print(f"\nSaved {printable(str(self.save))}", file=sys.stderr)


def check_destination(path: Path | None, *inputs: str) -> None:
    """Refuse before the work starts, and never write over an input."""
    if path is None:
        return
    if path.is_dir() or not path.parent.is_dir():
        raise FileError(f"Cannot write {path}. Name a file in a folder that exists.")
    if path.exists() and any(Path(name).exists() and path.samefile(name) for name in inputs):
        raise FileError(
            f"{path} is also the input, which writing would destroy. Name another file."
        )


def _plain(value: Any) -> Any:
    """As strict JSON: NaN is null, and infinities are text."""
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, Mapping | pd.Series):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    return value if value is None or isinstance(value, str | int | float) else str(value)
