"""Predictors as trees see them: a factor is one column of levels, and not a set of dummies."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fhat.data.design import Design
from fhat.data.sample import Sample
from fhat.display.chart import Bars, Chart
from fhat.display.values import Table
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.trees.ranking import Coded, ranked

_MOST_BARS, _MOST_LISTED, _LONGEST_LABEL = 20, 15, 28


class Predictors(NamedTuple):
    names: list[str]
    places: list[int]  # in the design's matrix; of no use for a factor
    levels: Array  # a factor's number of levels, or 0


def predictors_of(design: Design) -> Predictors:
    if not design.levels:
        return Predictors(
            list(design.columns), [*range(design.width)], np.zeros(design.width, np.int64)
        )
    found: list[tuple[str, int, int]] = []
    for term in design.terms:
        if term.label in design.levels:
            found.append((term.label, 0, len(design.levels[term.label])))
        else:
            places = range(term.columns.start, term.columns.stop)
            found += [(design.columns[place], place, 0) for place in places]
    names, places_found, levels = zip(*found, strict=True)
    return Predictors(list(names), list(places_found), np.array(levels, np.int64))


def columns_of(rows: Sample) -> Floats:
    """(predictors, rows)."""
    if not rows.design.levels:
        return rows.x.T
    names, places, levels = predictors_of(rows.design)
    x = rows.x.T[places]
    for j in np.flatnonzero(levels):
        x[j] = rows.factor_codes()[names[j]]
    return x


def ranks_of(sample: Sample) -> Coded:
    return ranked(columns_of(sample), predictors_of(sample.design).levels)


def weights_of(sample: Sample) -> Floats:
    """With a mean of 1, so that only their ratios matter."""
    return (
        np.ones(len(sample)) if sample.weights is None else sample.weights / sample.weights.mean()
    )


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def by_predictor(design: Design, values: Array, name: str) -> pd.Series:
    """Largest first."""
    index = pd.Index(predictors_of(design).names, name="predictor")
    return pd.Series(values, index, name=name).sort_values(ascending=False, kind="stable")


def ranking_table(values: pd.Series, title: str) -> Table:
    return Table(values.reset_index(), title, most_rows=_MOST_LISTED)


def ranking_chart(values: pd.Series, title: str, unit: str) -> Chart:
    shown = values.iloc[:_MOST_BARS]
    places = np.arange(len(shown))[::-1]
    if len(shown) < len(values):
        title = f"{title}: {len(shown)} of {len(values):,}"
    names = {
        at: shortened(name, _LONGEST_LABEL) for at, name in zip(places, shown.index, strict=True)
    }
    return Chart(title, unit, "", [Bars(places, shown.to_numpy(), horizontal=True)], y_ticks=names)
