"""Runs the ```python fences of a page, as a notebook runs its cells. A ```py fence is not run."""

import ast
import contextlib
import io
import re
import runpy
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from fhat import FhatWarning

FENCE = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_TABLE_LAYOUT = {"display.width": 100, "display.max_columns": 12, "display.precision": 4}


@dataclass(frozen=True)
class Output:
    text: str
    picture: bytes | None  # PNG


def as_script(markdown):
    """The fences in order, each ending in a call that shows its last expression."""
    parts = []
    for source in FENCE.findall(markdown):
        statements = ast.parse(source).body
        last = ast.unparse(statements.pop()) if isinstance(statements[-1], ast.Expr) else "None"
        parts += [*map(ast.unparse, statements), f"__show__({last})"]
    return "\n".join(parts)


def run_page(markdown):
    """An `Output` for each fence. Files that the page writes go to a temporary folder."""
    outputs, printed = [], io.StringIO()

    def show(value):
        picture = io.BytesIO()
        if isinstance(value, Figure):
            value.savefig(picture, format="png", dpi=110)
        elif value is not None:
            print(value)
        outputs.append(Output(printed.getvalue().rstrip(), picture.getvalue() or None))
        printed.seek(0)
        printed.truncate()

    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(printed),
        warnings.catch_warnings(action="ignore", category=FhatWarning),
        pd.option_context(*(item for option in _TABLE_LAYOUT.items() for item in option)),
    ):
        script = Path(folder, "page.py")
        script.write_text(as_script(markdown), encoding="utf-8")
        runpy.run_path(str(script), {"__show__": show})
    return outputs
