"""How the classes lie: along the discriminants, and along each predictor."""

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.pictures import fit_charts, numeric_sources, shown_rows
from fhat.data.columns import level_name
from fhat.display.chart import Band, Bars, Chart, Line, Mark, Points
from fhat.numerics.arrays import Floats

MOST_PANELS = 6
_MOST_LEVELS = 20


def over_predictors(fit: Fit) -> list[Chart]:
    """The probability curve or the decision boundary, where there are few enough predictors."""
    return fit_charts(fit) if numeric_sources(fit) else []


def score_chart(fit: Fit, scores: Floats) -> Chart:
    """The first two discriminants, or each class's histogram along the only one."""
    labels, title = fit.sample.y, f"{fit.design.response} on the discriminant"
    marks: list[Mark] = []
    if scores.shape[1] > 1:
        shown = shown_rows(len(scores))
        for k, level in enumerate(fit.classes):
            members = scores[shown[labels[shown] == k]]
            marks.append(Points(members[:, 0], members[:, 1], level_name(level), k))
        return Chart(f"{title}s", "LD1", "LD2", marks, legend="beside")
    edges = np.histogram_bin_edges(scores[:, 0], int(np.clip(np.sqrt(len(scores)), 8, 40)))
    for k, level in enumerate(fit.classes):
        heights = np.append(np.histogram(scores[labels == k, 0], edges, density=True)[0], 0)
        marks.append(Band(edges, np.zeros(len(edges)), heights, colour=k, steps=True))
        marks.append(Line(edges, heights, level_name(level), k, steps=True, width=1.2))
    return Chart(title, "LD1", "Density", marks)


def density_chart(fit: Fit, name: str, means: Floats, deviations: Floats) -> Chart:
    steps = np.linspace(-3.5, 3.5, 141)
    heights = np.exp(-(steps**2) / 2) / np.sqrt(2 * np.pi)
    marks = [
        Line(means[k] + steps * deviations[k], heights / deviations[k], level_name(level), k)
        for k, level in enumerate(fit.classes)
    ]
    return Chart(f"{name} in each class", name, "Fitted density", marks)


def share_chart(name: str, shares: pd.DataFrame) -> Chart:
    """For a factor with many levels, the commonest."""
    commonest = np.argsort(-shares.sum().to_numpy(), kind="stable")[:_MOST_LEVELS]
    shares = shares.iloc[:, np.sort(commonest)]
    places, width = np.arange(shares.shape[1]), 0.8 / len(shares)
    marks = [
        Bars(places - 0.4 + (k + 0.5) * width, row, level_name(level), k, width=width)
        for k, (level, row) in enumerate(shares.iterrows())
    ]
    ticks = dict(enumerate(map(level_name, shares.columns)))
    return Chart(f"{name} in each class", name, "Share of the class", marks, x_ticks=ticks)
