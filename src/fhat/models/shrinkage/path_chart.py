"""The picture of coefficients along a path."""

from collections.abc import Sequence

import numpy as np

from fhat.display.chart import GREY, INK, Chart, Line, Mark, Rule
from fhat.numerics.arrays import Floats

_MOST_NAMED = 8
_MOST_DRAWN = 300


def path_chart(
    title: str, penalties: Floats, slopes: Floats, names: Sequence[str], chosen: float
) -> Chart:
    """`slopes` has a row per penalty. The largest at the chosen penalty are named."""
    sizes = np.abs(slopes)
    order = np.lexsort((-sizes.max(axis=0), -sizes[np.abs(penalties - chosen).argmin()]))
    order = order[sizes.max(axis=0)[order] > 0][:_MOST_DRAWN]
    rest = slopes[:, order[_MOST_NAMED:]]
    across = np.tile(np.append(penalties, np.nan), rest.shape[1])  # One line, broken at each NaN.
    heights = np.vstack([rest, np.full(rest.shape[1], np.nan)]).T.ravel()
    marks: list[Mark] = [Line(across, heights, "", GREY, width=0.7, opacity=0.6)]
    marks += [Line(penalties, slopes[:, j], names[j], k) for k, j in enumerate(order[:_MOST_NAMED])]
    if chosen > 0:
        marks.append(Rule(x=chosen, label="this fit", colour=INK))
    y_label = "Coefficient per standard deviation"
    return Chart(title, "penalty", y_label, marks, log_x=True, legend="beside", size=(6.0, 3.8))
