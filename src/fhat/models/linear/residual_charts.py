"""The four diagnostic panels of a linear model (ISL section 3.3.3)."""

from collections.abc import Mapping

import numpy as np

from fhat.core.pictures import shown_rows
from fhat.data.sample import Sample
from fhat.display.chart import Chart, Labels, Line, Mark, Points, Rule
from fhat.numerics.arrays import Floats
from fhat.numerics.distributions import normal_quantile


def trend(x: Floats, y: Floats) -> Line:
    """A local average, to guide the eye."""
    order = np.argsort(x)
    ranks = np.linspace(0, 1, len(x))
    closeness = np.exp(-0.5 * np.square((np.linspace(0, 1, 60)[:, None] - ranks) / 0.08))
    closeness /= closeness.sum(axis=1, keepdims=True)
    return Line(closeness @ x[order], closeness @ y[order], colour=1)


def residual_charts(
    sample: Sample, fitted: Floats, diagnostics: Mapping[str, Floats]
) -> list[Chart]:
    """`diagnostics` has `residual`, `studentized`, `leverage` and `cooks`."""
    studentized = diagnostics["studentized"]
    defined = np.flatnonzero(np.isfinite(studentized))
    if len(defined) < 3:
        marks: list[Mark] = [Rule(y=0), Points(fitted, diagnostics["residual"])]
        return [Chart("Residuals against fitted values", "Fitted", "Residual", marks)]
    shown = defined[shown_rows(len(defined))]
    labels = sample.frame.labels
    names = sample.frame.positions + 1 if labels.dtype.kind in "iu" else labels

    def panel(x: Floats, y: Floats, size: Floats, *extra: Mark) -> list[Mark]:
        extreme = defined[np.argsort(-np.abs(size[defined]))[:3]]
        rows = np.union1d(shown, extreme)
        return [
            *extra,
            Points(x[rows], y[rows]),
            Labels(x[extreme], y[extreme], list(names[extreme])),
        ]

    expected = np.full(len(fitted), np.nan)
    shares = (np.arange(len(defined)) + 0.5) / len(defined)
    expected[defined[np.argsort(studentized[defined])]] = normal_quantile(shares)
    ends = normal_quantile(shares[[0, -1]])
    residual, root = diagnostics["residual"], np.sqrt(np.abs(studentized))
    leverage = diagnostics["leverage"]
    return [
        Chart(
            "Residuals against fitted values",
            "Fitted",
            "Residual",
            [*panel(fitted, residual, residual, Rule(y=0)), trend(fitted[shown], residual[shown])],
        ),
        Chart(
            "Normal quantiles",
            "Expected",
            "Studentised residual",
            panel(expected, studentized, studentized, Line(ends, ends, colour=1, width=1)),
        ),
        Chart(
            "Spread against fitted values",
            "Fitted",
            "√|studentised residual|",
            [*panel(fitted, root, root), trend(fitted[shown], root[shown])],
        ),
        Chart(
            "Residuals against leverage",
            "Leverage",
            "Studentised residual",
            panel(leverage, studentized, diagnostics["cooks"], Rule(y=0)),
        ),
    ]
