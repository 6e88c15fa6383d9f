"""How much worse a fit predicts when one predictor's values are shuffled."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fhat.assess import new_rows
from fhat.assess.cross_validation import default_cv, require_fit
from fhat.assess.interpretation.variables import predictors
from fhat.core.fit import Fit
from fhat.core.inputs import Inputs, predictions_at
from fhat.core.metrics import Metric, as_metric, has_rare_class
from fhat.core.scores import score, scored_rows
from fhat.core.settings import seed_value, whole
from fhat.core.splits import KFold, Splits, as_splitter, make_splits
from fhat.core.tuner import untuned
from fhat.data.sample import Sample
from fhat.display.calls import recorded
from fhat.display.chart import INK, Bars, Chart, Intervals, Mark
from fhat.display.numbers import number
from fhat.display.progress import progress_bar
from fhat.display.values import Block, Doubt, Facts, Summary, Table, Text, shows_summary
from fhat.errors import DataError, SettingError, count, warn
from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.randomness import Seed, generator
from fhat.numerics.threads import parallel_map

MOST_SCORED_ROWS = 10_000
MOST_FOLDS = 100
_FOLDS = 5
_MOST_BARS = 25


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Importance:
    fit: Fit
    metric: Metric
    error: float  # with nothing shuffled
    table: pd.DataFrame  # `variable`, `importance`, `std_error`; the most important first
    judged_on: str
    notes: tuple[str, ...]
    doubts: tuple[str, ...]

    def tidy(self) -> pd.DataFrame:
        return self.table.copy()

    def summary(self) -> Summary:
        variable, loss, std_error = self.table.iloc[0]
        finding = (
            f"`{variable}` matters most: shuffling it worsens the {self.metric.label} by "
            f"{number(loss, 3)}, from {number(self.error, 3)}."
        )
        if not loss > 2 * np.nan_to_num(std_error):
            finding = f"Even the largest change in the {self.metric.label} is within chance."
        facts = {
            "Method": self.fit.method.title,
            "Formula": self.fit.design.text,
            "Judged on": self.judged_on,
        }
        footnote = (
            "This is what the fit relies on, not what causes the response. Correlated predictors "
            "can stand in for each other: shuffle them together, with `variables`."
        )
        blocks: list[Block] = [Facts(facts), Table(self.table, footnote=footnote, most_rows=30)]
        remarks: list[Block] = [*map(Text, self.notes), *map(Doubt, self.doubts)]
        return Summary("Permutation importance", [*blocks, *remarks], finding)

    def charts(self) -> list[Chart]:
        top = self.table[:_MOST_BARS]
        places, loss, margin = -np.arange(len(top)), top["importance"], 2 * top["std_error"]
        marks: list[Mark] = [
            Bars(places, loss, colour=5, horizontal=True),
            Intervals(places, loss, loss - margin, loss + margin, "± 2 standard errors", INK, True),
        ]
        label = f"{'Fall' if self.metric.higher_is_better else 'Rise'} in {self.metric.label}"
        ticks, size = dict(zip(places, top["variable"], strict=True)), (5.6, 1.6 + 0.24 * len(top))
        return [Chart("Permutation importance", label, "", marks, y_ticks=ticks, size=size)]


class _Judge(NamedTuple):
    """Rows, and a way to predict each of them with a model that has not seen it."""

    rows: Sample
    splits: Splits  # which holds them out in their own order
    predict: Callable[[Inputs], Floats]
    description: str
    notes: tuple[str, ...] = ()


@recorded
def importance(
    fit: Fit,
    test: Any = None,
    y: Any = None,
    *,
    variables: Any = None,
    repeats: int = 5,
    metric: Any = None,
    cv: Any = None,
    seed: Seed = 0,
) -> Importance:
    """How much the error grows when each of the table's predictors is shuffled, `repeats` times.

    A predictor is shuffled before its dummies, splines and interactions are made, so it counts
    once. The error is taken on `test`; without it, on out-of-bag rows where the method has them,
    or else in 5 folds (see `cv`). `variables` lists the predictors to try, or maps names to lists
    that are shuffled together. With a class of under 20%, the default metric is the Brier score.

    >>> import fhat as fh
    >>> fit = fh.lm("Sales ~ poly(Price, 2) + ShelveLoc + Urban", fh.datasets.load("Carseats"))
    >>> fh.importance(fit).table["variable"].tolist()
    ['ShelveLoc', 'Price', 'Urban']
    """
    rows = new_rows.labelled_rows(require_fit(fit, "importance"), test, y)
    sets, repeats = _variable_sets(fit, variables), whole(1, 1000)("repeats", repeats)
    usual = getattr(fit.recipe, "metric", None) or ("brier" if has_rare_class(rows) else None)
    measure = as_metric(metric or usual, rows, untuned(fit.recipe))
    seed = seed_value("seed", seed)
    if test is not None and cv is not None:
        raise SettingError("`test` and `cv` each say which rows to judge on. Give only one.")
    if test is not None:
        judge = _on_test_rows(fit, rows, seed)
    elif (
        cv is None and hasattr(fit.model, "predict_out_of_bag") and not default_cv(cv, [fit.recipe])
    ):
        judge = _out_of_bag(fit)
    else:
        judge = _in_folds(fit, cv, measure, seed)

    inputs = Inputs.of(fit, judge.rows)
    plain = judge.predict(inputs)
    error = float(score(measure, judge.rows, judge.splits, plain[None]).error[0])
    # Every variable meets the same shuffles, which steadies the differences between them.
    orders = np.array([generator(seed, 1, k).permutation(len(inputs)) for k in range(repeats)])

    def worsening(names: list[str]) -> tuple[float, float]:
        shuffles = ({name: inputs.column(name)[order] for name in names} for order in orders)
        shuffled = [judge.predict(inputs.changed(columns)) for columns in shuffles]
        bar.advance()
        return _worsening(measure, judge, np.stack([plain, *shuffled]), orders)

    with progress_bar(len(sets)) as bar:
        bar.at(0, "importance")
        figures = parallel_map(worsening, sets.values())
    table = pd.DataFrame(figures, columns=["importance", "std_error"])
    table.insert(0, "variable", list(sets))
    table = table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
    doubts = (
        [new_rows.OPTIMISM] if test is not None and new_rows.are_training_rows(fit, rows) else []
    )
    warn(doubts)
    return Importance(fit, measure, error, table, judge.description, judge.notes, tuple(doubts))


def _variable_sets(fit: Fit, variables: Any) -> dict[str, list[str]]:
    if not isinstance(variables, Mapping):
        return {name: [name] for name in predictors(fit, variables)}
    if not variables:
        raise SettingError("`variables` is empty. Name some predictors, or omit it.")
    return {str(label): predictors(fit, names) for label, names in variables.items()}


def _worsening(
    metric: Metric, judge: _Judge, predictions: Floats, orders: Ints
) -> tuple[float, float]:
    """From the plain predictions and then each shuffle's; with its standard error."""
    scores = score(metric, judge.rows, judge.splits, predictions)
    change = float(metric.as_loss(np.mean(scores.error[1:] - scores.error[0]))) + 0.0
    by_unit = scores.by_unit[1:] - scores.by_unit[0]
    shares = scores.unit_weights / scores.unit_weights.sum() / len(orders)
    mean, units = np.sum(by_unit * shares), len(shares)
    moves = (by_unit - mean) * shares
    variance = np.sum(np.square(moves.sum(axis=0)))
    if metric.row_loss is not None:
        # Each change owes as much to the row that gave its value as to the row that took it.
        scored = scored_rows(predictions)
        influence = np.bincount(orders[:, scored].ravel(), moves.ravel(), len(scored))
        influence[scored] += moves.sum(axis=0)
        variance = max(variance, influence @ influence - np.sum(np.square(moves)))
    spread = np.sqrt(variance * units / (units - 1)) if units > 1 else np.nan
    rescaled = metric.finish is not None and mean != 0
    return change, float(spread * abs(change / mean) if rescaled else spread)


def _some_of(n: int, seed: Seed) -> Ints:
    if n <= MOST_SCORED_ROWS:
        return np.arange(n)
    return np.sort(generator(seed, 0).choice(n, MOST_SCORED_ROWS, replace=False))


def _described(used: int, available: int, kind: str) -> str:
    return (f"{used:,} of " if used < available else "") + count(available, f"{kind} row")


def _on_test_rows(fit: Fit, test: Sample, seed: Seed) -> _Judge:
    rows = test.take(_some_of(len(test), seed))
    description = _described(len(rows), len(test), "given")
    return _Judge(
        rows,
        new_rows.as_one_fold(rows),
        lambda inputs: predictions_at(fit, *inputs.encode()),
        description,
        test.notes,
    )


def _out_of_bag(fit: Fit) -> _Judge:
    def predict(inputs: Inputs) -> Floats:
        rows, usable = inputs.encode()
        if not usable.all():
            raise DataError("A shuffle made a level that the fit has not seen. Pass cv=5.")
        return fit.model.predict_out_of_bag(rows)

    return _Judge(
        fit.sample, new_rows.as_one_fold(fit.sample), predict, count(fit.n, "out-of-bag row")
    )


def _in_folds(fit: Fit, cv: Any, metric: Metric, seed: Seed) -> _Judge:
    """A tuned fit keeps its settings: it is that model whose reliance is in question."""
    sample, cv = fit.sample, default_cv(cv, [fit.recipe])
    splits = make_splits(KFold(min(_FOLDS, fit.n)) if cv is None else as_splitter(cv), sample, seed)
    if len(splits) > MOST_FOLDS:
        raise SettingError(
            f"importance keeps a fit for each fold, and {len(splits):,} are past the limit of "
            f"{MOST_FOLDS}. Use cv=10."
        )

    def fit_fold(fold: int) -> Fit | None:
        train = sample.relearn(splits.train_rows(fold))
        lacks_a_class = fit.classes and len(np.unique(train.y)) < len(fit.classes)
        return None if lacks_a_class else replace(Fit.of(fit.method, train), training=None)

    fits = parallel_map(fit_fold, range(len(splits)))
    kept = _some_of(len(splits.test), seed)
    kept = kept[np.array([each is not None for each in fits])[splits.fold_of_test[kept]]]
    if len(kept) == 0:
        raise DataError("Each fold's training rows lack some class. Pool rare classes with lump().")
    rows, folds = sample.take(splits.test[kept]), splits.fold_of_test[kept]
    bounds = np.searchsorted(folds, np.arange(len(fits) + 1))
    spans = (slice(start, stop) for start, stop in pairwise(bounds))
    members = [
        (f, span) for f, span in zip(fits, spans, strict=True) if f and span.stop > span.start
    ]

    def predict(inputs: Inputs) -> Floats:
        parts = ((f, Inputs(f, inputs.take(span).frame)) for f, span in members)
        return np.concatenate([predictions_at(f, *part.encode()) for f, part in parts])

    # Losses are pooled over rows, but a ranking such as the AUC holds only within one fold's model.
    by_fold = metric.row_loss is None and len(members) > 1
    scoring = Splits.of_labels(folds, splits.description) if by_fold else new_rows.as_one_fold(rows)
    description = f"{_described(len(rows), len(splits.test), 'held-out')}, by {splits.description}"
    notes = ("The tuned settings were held fixed in the folds.",) if fit.tuning else ()
    return _Judge(rows, scoring, predict, description, notes)
