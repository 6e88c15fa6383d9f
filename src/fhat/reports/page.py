"""Lays any result out as one page that needs no network."""

import base64
import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import fhat.reports.fits
import fhat.reports.simulation  # noqa: F401  Each registers the sections of its results.
from fhat.display.calls import call_of
from fhat.display.chart import Chart
from fhat.display.figure import to_figure
from fhat.display.html import templates
from fhat.display.slider import script_source
from fhat.errors import SettingError
from fhat.files.writing import replacing
from fhat.reports.sections import sections

_LIBRARIES = ("fhat", "numpy", "scipy", "pandas", "numba")


def report(result: Any, path: str | os.PathLike[str], *, code: str = "") -> Path:
    """Write a fit, a comparison or any other result as an HTML page, and return its path.

    The page gives the finding first, and ends with the call and the versions that repeat it.
    `code` is shown in place of that call.

    >>> import tempfile, fhat as fh
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fh.report(fh.lm("mpg ~ weight", fh.datasets.load("Auto")), f"{folder}/mpg.html").name
    'mpg.html'
    """
    if not hasattr(result, "summary"):
        raise SettingError(
            f"report needs one of fhat's results, not a {type(result).__name__}. "
            "Pass a fit or a comparison first, then the path."
        )
    summary, parts, call = result.summary(), sections(result), call_of(result)
    versions = [f"{name} {version(name)}" for name in _LIBRARIES]
    text = (
        templates()
        .get_template("page.html")
        .render(
            title=summary.title,
            finding=parts[0].finding or summary.finding,
            sections=parts,
            picture=_picture,
            script_source=script_source(),
            code=code or (call and f"import fhat as fh\n\n{call}"),
            seed=getattr(result, "seed", getattr(getattr(result, "recipe", None), "seed", None)),
            versions=", ".join([*versions, f"Python {platform.python_version()}"]),
        )
    )
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))
    return Path(path)


def _picture(chart: Chart) -> str:
    """As the source of an image, an SVG can run nothing, whatever text it holds."""
    svg = to_figure([chart]).to_bytes("svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
