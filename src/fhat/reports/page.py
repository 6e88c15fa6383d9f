"""Lays any result out as one page that needs no network."""

import base64
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fhat.data.writing import replacing
from fhat.display.chart import Chart
from fhat.display.figure import to_figure
from fhat.display.html import templates
from fhat.errors import SettingError
from fhat.reports.sections import sections


def report(result: Any, path: str | os.PathLike[str]) -> Path:
    """Write a fit, a comparison or any other result as an HTML page, and return its path."""
    if not hasattr(result, "summary"):
        raise SettingError(
            f"report needs one of fhat's results, not a {type(result).__name__}. "
            "Pass a fit or a comparison first, then the path."
        )
    page = templates().get_template("page.html")
    versions = ", ".join(f"{name} {version(name)}" for name in ("fhat", "numpy", "scipy", "pandas"))
    text = page.render(
        summary=result.summary(), sections=sections(result), picture=_picture, versions=versions
    )
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))
    return Path(path)


def _picture(chart: Chart) -> str:
    """As the source of an image, an SVG can run nothing, whatever text it holds."""
    return (
        "data:image/svg+xml;base64," + base64.b64encode(to_figure([chart]).to_bytes("svg")).decode()
    )
