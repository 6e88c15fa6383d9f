"""The four diagnostic panels of a linear model (ISL section 3.3.3)."""

from collections.abc import Mapping

import numpy as np

from fhat.core.pictures import shown_rows
from fhat.data.sample import Sample
from fhat.display.chart import Chart, Labels, Line, Mark, Points, Rule
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.distributions import normal_quantile


def trend(x: Floats, y: Floats) -> Line:
    """Local lines through neighbours in rank, to guide the eye."""
    order, shares = np.argsort(x), np.linspace(0, 1, 60)
    x, y, at = x[order], y[order], np.quantile(x, 0.01 + 0.98 * shares)
    closeness = np.exp(-0.5 * np.square((shares[:, None] - np.linspace(0, 1, len(x))) / 0.12))
    closeness /= closeness.sum(axis=1, keepdims=True)
    centres = closeness @ x
    gaps = x - centres[:, None]
    spreads = (closeness * gaps**2).sum(axis=1) + 1e-3 * x.var() + 1e-300
    return Line(at, closeness @ y + (at - centres) * ((closeness * gaps) @ y) / spreads, colour=1)


def row_labels(sample: Sample, x: Floats, y: Floats, rows: Array) -> Labels:
    """The rows' labels, or else their numbers from 1. One that would cover another is left out."""
    width, height = (np.ptp(v[np.isfinite(v)]) if np.isfinite(v).any() else 0 for v in (x, y))
    clear: list[int] = []
    for row in rows:
        near = (abs(x[clear] - x[row]) < 0.1 * width) & (abs(y[clear] - y[row]) < 0.04 * height)
        clear += [] if near.any() else [row]
    frame = sample.frame.take(np.array(clear, np.intp))
    names = frame.positions + 1 if frame.labels.dtype.kind in "iu" else frame.labels
    return Labels(x[clear], y[clear], list(names))


def residual_charts(
    sample: Sample, fitted: Floats, diagnostics: Mapping[str, Floats], kind: str = "Residual"
) -> list[Chart]:
    """`diagnostics` has `residual`, `studentized`, `leverage` and `cooks`."""
    studentized = diagnostics["studentized"]
    defined = np.flatnonzero(np.isfinite(studentized))
    if len(defined) < 3:
        marks: list[Mark] = [Rule(y=0), Points(fitted, diagnostics["residual"])]
        return [Chart("Residuals against fitted values", "Fitted", kind, marks)]
    shown = defined[shown_rows(len(defined))]

    def panel(x: Floats, y: Floats, size: Floats, *extra: Mark) -> list[Mark]:
        extreme = defined[np.argsort(-np.abs(size[defined]))[:3]]
        rows = np.union1d(shown, extreme)
        return [
            *extra,
            Points(x[rows], y[rows]),
            row_labels(sample, x, y, extreme),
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
            kind,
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
