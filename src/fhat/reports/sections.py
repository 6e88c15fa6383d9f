"""What a result shows on its page, and in what order. Each kind of result may register its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

from fhat.display.chart import Chart


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: Sequence[Any] = ()
    charts: Sequence[Chart] = ()
    finding: str = ""  # of the first section: the page's own, if the summary has none


@singledispatch
def sections(result: Any) -> list[Section]:
    return [Section("", result.summary().blocks, getattr(result, "charts", list)())]
