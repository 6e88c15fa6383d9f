"""A figure per predictor, such as its importance: as a Series, a table and a chart."""

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.pictures import fit_charts
from fhat.data.design import Design
from fhat.display.chart import Bars, Chart
from fhat.display.numbers import shortened
from fhat.display.values import Table
from fhat.models.trees.predictors import predictors_of
from fhat.numerics.arrays import Array

_MOST_BARS, _MOST_LISTED, _LONGEST_LABEL = 20, 15, 28


def by_predictor(design: Design, values: Array, name: str) -> pd.Series:
    """Largest first."""
    index = pd.Index(predictors_of(design).names, name="predictor")
    return pd.Series(values, index, name=name).sort_values(ascending=False, kind="stable")


def ranking_table(values: pd.Series, title: str) -> Table:
    return Table(values.reset_index(), title, most_rows=_MOST_LISTED)


def predictors_chart(fit: Fit, values: pd.Series, title: str, unit: str) -> Chart:
    """Their ranking; or, since one predictor has none, the fit over its data."""
    if len(values) == 1 and fit.training is not None:
        return fit_charts(fit)[0]
    shown = values.iloc[:_MOST_BARS]
    places = np.arange(len(shown))[::-1]
    if len(shown) < len(values):
        title = f"{title}: {len(shown)} of {len(values):,}"
    names = {
        at: shortened(name, _LONGEST_LABEL) for at, name in zip(places, shown.index, strict=True)
    }
    return Chart(title, unit, "", [Bars(places, shown.to_numpy(), horizontal=True)], y_ticks=names)
