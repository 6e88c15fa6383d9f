"""The pictures that go with a description."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fhat.assess.exploration import table_charts
from fhat.assess.exploration.columns import groups_of
from fhat.assess.exploration.correlations import correlate
from fhat.display.chart import PALETTE, Chart
from fhat.display.values import Text

if TYPE_CHECKING:
    from fhat.assess.exploration.describe import Description

_MOST_PANELS, _MOST_BOXES = 24, 30
_MOST_CORRELATED, _MOST_PAIRED = 40, 8


def distributions(result: "Description") -> list[Chart]:
    frame, groups, charts = result.frame, result.groups, []
    everything = groups_of(frame, None, 1)
    for name in result.names[:_MOST_PANELS]:
        if name in result.factors:
            charts.append(table_charts.count_chart(name, result.factors[name]))
        elif 1 < len(groups.keys) <= _MOST_BOXES:
            charts.append(table_charts.box_chart(frame, name, groups))
        else:
            charts.append(table_charts.histogram_chart(frame, name, everything))
    return charts


def overview(result: "Description") -> Iterator[tuple[str, list[Text], list[Chart]]]:
    """Headings, each with its remarks and charts."""
    frame, numeric = result.frame, list(result.numeric)
    yield "Each column", _first(_MOST_PANELS, len(result.names), ""), distributions(result)
    if len(numeric) < 2:
        return
    related = correlate(frame, numeric[:_MOST_CORRELATED])
    remarks = [Text(related.summary().finding), *_first(_MOST_CORRELATED, len(numeric), "numeric ")]
    yield "Correlations", remarks, related.charts()
    groups = result.groups if len(result.groups.keys) <= len(PALETTE) else groups_of(frame, None, 1)
    matrix = table_charts.pairs_chart(frame, numeric[:_MOST_PAIRED], groups)
    yield "Scatterplot matrix", _first(_MOST_PAIRED, len(numeric), "numeric "), [matrix]


def _first(most: int, total: int, kind: str) -> list[Text]:
    return [Text(f"These are the first {most} of {total:,} {kind}columns.")] * (total > most)
