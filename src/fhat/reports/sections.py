"""What each kind of result shows on its page, and in what order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

from fhat.assess.comparison import Comparison
from fhat.core.fit import Fit
from fhat.display.chart import Chart


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: Sequence[Any] = ()
    charts: Sequence[Chart] = ()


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
