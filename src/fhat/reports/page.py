"""Lays any result out as one page that needs no network."""

import base64
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fhat.assess.comparison import Comparison
from fhat.core.fit import Fit
from fhat.data.writing import replacing
from fhat.display.chart import Chart
from fhat.display.figure import to_figure
from fhat.display.html import templates
from fhat.display.values import Block
from fhat.errors import SettingError


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: Sequence[Block] = ()
    charts: Sequence[Chart] = ()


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


@singledispatch
def sections(result: Any) -> list[Section]:
    return [Section("", result.summary().blocks, getattr(result, "charts", list)())]


@sections.register
def _(fit: Fit) -> list[Section]:
    pictures = [
        *(fit.charts() if fit.training else []),
        *(fit.tuning.charts() if fit.tuning else []),
    ]
    return [Section("", fit.summary().blocks), Section("Pictures", charts=pictures)]


@sections.register
def _(result: Comparison) -> list[Section]:
    ranking, *details = result.summary().blocks
    ranked = {label: result.fits[label].tuning for label in result.table["method"]}
    curves = [chart for label, tuning in ranked.items() if tuning for chart in tuning.charts(label)]
    best = result.best
    return [
        Section("Ranking", [ranking], result.charts()),
        Section("How it was judged", details),
        Section("Tuning on all rows", charts=curves),
        Section(f"The best method: {result.best_method}", best.summary().blocks, best.charts()),
    ]


def _picture(chart: Chart) -> str:
    """As the source of an image, an SVG can run nothing, whatever text it holds."""
    return (
        "data:image/svg+xml;base64," + base64.b64encode(to_figure([chart]).to_bytes("svg")).decode()
    )
