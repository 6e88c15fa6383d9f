"""The error of any fit on a test set."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fhat.assess import new_rows
from fhat.assess.cross_validation import require_fit
from fhat.core.fit import Fit
from fhat.core.metrics import METRICS, Metric, as_metric, likeliest
from fhat.core.pictures import prediction_chart
from fhat.core.predictions import class_labels
from fhat.core.scores import score, scored_rows
from fhat.core.tuner import untuned
from fhat.data.sample import Sample
from fhat.display.calls import recorded
from fhat.display.chart import Chart
from fhat.display.numbers import number
from fhat.display.values import Block, Doubt, Facts, Summary, Table, Text, shows_summary
from fhat.errors import DataError, count, warn
from fhat.models.baseline import Baseline
from fhat.numerics.arrays import Floats


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    fit: Fit
    metric: Metric
    error: float
    std_error: float  # from the choice of test rows; the fit is taken as it is
    n: int
    rows: Sample
    predicted: Floats  # numbers, risk scores or probabilities
    notes: tuple[str, ...]
    doubts: tuple[str, ...]

    @property
    def predictions(self) -> pd.Series:
        """For each complete test row, on the table's index."""
        values, index = self.predicted, self.rows.frame.labels
        if values.ndim == 2:
            return class_labels(self.fit.design, likeliest(values), values).set_axis(index)
        return pd.Series(values, index, name=self.fit.design.response, copy=True)

    @property
    def table(self) -> pd.DataFrame:
        """Every metric that applies, beside that of a model with no predictors."""
        rows, fit, figures = self.rows, self.fit, []
        splits, method = new_rows.as_one_fold(rows), untuned(fit.recipe)
        candidates = [self.predicted]
        if fit.training is not None:
            gaps = self.predicted * 0  # NaN where the fit has no prediction
            candidates.append(Baseline().fit(fit.training).predict(rows) + gaps)
        measures = {name: as_metric(name, rows, method) for name in METRICS[rows.task]}
        for name, metric in ({self.metric.name: self.metric} | measures).items():
            with suppress(DataError):  # such as the AUC of rows that are all of one class
                fitted, *baseline = (score(metric, rows, splits, each[None]) for each in candidates)
                plain = baseline[0].error[0] if baseline else float("nan")
                figures.append((name, fitted.error[0], fitted.std_error[0], plain))
        return pd.DataFrame(figures, columns=["metric", "value", "std_error", "baseline"])

    def glance(self) -> pd.Series:
        """`n`, and each metric by name."""
        return pd.Series({"n": self.n, **self.table.set_index("metric")["value"]}, dtype=float)

    def summary(self) -> Summary:
        table, footnote = (
            self.table,
            "The baseline is fitted to the training rows with no predictors.",
        )
        if self.fit.training is None:
            table, footnote = table.drop(columns="baseline"), ""
        blocks: list[Block] = [
            Facts({"Method": self.fit.method.title, "Formula": self.fit.design.text}),
            Table(table, footnote=footnote),
            *map(Text, self.notes),
            *map(Doubt, self.doubts),
        ]
        finding = (
            f"On {count(self.n, 'row')}, the {self.metric.label} is {number(self.error)} "
            f"(standard error {number(self.std_error, 2)})."
        )
        return Summary("Evaluation", blocks, finding)

    def charts(self) -> list[Chart]:
        kind = "training" if new_rows.OPTIMISM in self.notes else "test"
        return [prediction_chart(self.fit, self.rows, self.predicted, kind)]


@recorded
def evaluate(fit: Fit, test: Any = None, y: Any = None, *, metric: Any = None) -> Evaluation:
    """The fit's error on the rows of `test`, which holds the response too, or on arrays X and y.

    `.error` and `.std_error` are for `metric`; `.table` has every metric that applies. Without
    `test` it gives the training error, and says so.

    >>> import fhat as fh
    >>> auto = fh.datasets.load("Auto")
    >>> round(fh.evaluate(fh.lm("mpg ~ horsepower", auto[::2]), auto[1::2]).error, 2)
    23.0
    """
    rows = new_rows.labelled_rows(require_fit(fit, "evaluate"), test, y)
    measure = as_metric(metric or getattr(fit.recipe, "metric", None), rows, untuned(fit.recipe))
    predicted = fit.model.predict(rows)
    scores = score(measure, rows, new_rows.as_one_fold(rows), predicted[None])
    scored = scored_rows(predicted[None])
    doubts = new_rows.undetermined_doubts(rows, scored)
    warn(doubts)
    notes = (*rows.notes, *[new_rows.OPTIMISM] * bool(new_rows.are_training_rows(fit, rows)))
    error, std_error = float(scores.error[0]), float(scores.std_error[0])
    return Evaluation(
        fit, measure, error, std_error, int(scored.sum()), rows, predicted, notes, tuple(doubts)
    )
