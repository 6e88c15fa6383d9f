"""The picture of coefficients along a path."""

from collections.abc import Sequence

import numpy as np

from fhat.display.chart import GREY, INK, Chart, Line, Mark, Rule
from fhat.numerics.arrays import Floats

_MOST_NAMED = 8
_MOST_DRAWN = 300


def path_chart(
    title: str,
    across: Floats,
    slopes: Floats,
    names: Sequence[str],
    chosen: float,
    setting: str = "penalty",
) -> Chart:
    """`slopes` has a row per value of the setting. The largest at the chosen value are named."""
    sizes = np.abs(slopes)
    order = np.lexsort((-sizes.max(axis=0), -sizes[np.abs(across - chosen).argmin()]))
    order = order[sizes.max(axis=0)[order] > 0][:_MOST_DRAWN]
    rest = slopes[:, order[_MOST_NAMED:]]
    broken = np.vstack([rest, np.full(rest.shape[1], np.nan)]).T.ravel()
    marks: list[Mark] = [
        Line(
            np.tile(np.append(across, np.nan), rest.shape[1]),
            broken,
            "",
            GREY,
            width=0.7,
            opacity=0.6,
        ),
        *(Line(across, slopes[:, j], names[j], at) for at, j in enumerate(order[:_MOST_NAMED])),
    ]
    log = setting == "penalty"
    if chosen > 0:
        marks.append(Rule(x=chosen, label="this fit", colour=INK))
    y_label = "Coefficient per standard deviation"
    return Chart(title, setting, y_label, marks, log_x=log, legend="beside", size=(6.0, 3.8))
