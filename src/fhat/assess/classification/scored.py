"""True classes beside a classifier's scores, from a fit, a cross-validation or plain columns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fhat.assess import new_rows
from fhat.assess.cross_validation import CrossValidation
from fhat.core.fit import Fit
from fhat.core.predictions import class_position
from fhat.core.scores import scored_rows
from fhat.data.arguments import numbers
from fhat.data.columns import Factor, Level, as_factor, is_missing, level_name
from fhat.data.design import Design
from fhat.data.formula import expand
from fhat.data.frame import as_frame, is_table
from fhat.data.responses import MOST_CLASSES
from fhat.data.sample import Sample
from fhat.display.values import Block, Doubt, Text
from fhat.errors import DataError, SettingError, count, listing, warn
from fhat.numerics.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Scored:
    design: Design  # for the classes and the response's name
    truth: Array  # positions among the classes
    scores: Floats  # (rows, classes); probabilities, unless the user gave other scores
    weights: Floats | None
    event: int | None  # the class in focus; of two, there always is one
    kind: str  # of rows: "training", "test", "held-out" or ""
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [level_name(level) for level in self.design.classes]

    @property
    def focus(self) -> list[int]:
        return list(range(len(self.names))) if self.event is None else [self.event]

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.truth)) if self.weights is None else self.weights

    @property
    def rows(self) -> str:
        """As in "252 test rows"."""
        return count(len(self.truth), f"{self.kind} row".strip())

    def remarks(self) -> list[Block]:
        return [*map(Text, self.notes), *map(Doubt, self.doubts)]

    def require_probabilities(self, purpose: str) -> None:
        if self.scores.min() < 0 or self.scores.max() > 1:
            raise DataError(
                f"{purpose} needs probabilities, from 0 to 1. Pass those as the scores."
            )


def scored(caller: str, source: Any, test: Any, y: Any, event: Any, labels: bool = False) -> Scored:
    """`labels` allows predicted classes in place of scores."""
    if isinstance(source, CrossValidation):
        if test is not None:
            raise SettingError("A cross-validation has its own held-out rows. Omit the table.")
        result = _of_folds(caller, source)
    elif isinstance(source, Fit):
        require_classifier(caller, source)
        rows = new_rows.labelled_rows(source, test, y)
        kind = "training" if new_rows.are_training_rows(source, rows) else "test"
        result = _of_rows(source, rows, source.model.predict(rows), kind, rows.notes)
    elif test is None or hasattr(source, "summary"):
        raise SettingError(
            f"{caller} needs a fit and a table, a cross-validation, or the observed classes and "
            f"then the predictions, as in fh.{caller}(fit, test)."
        )
    else:
        result = _of_columns(source, test, event, labels)
    warn(result.doubts)
    if event is None:
        return result
    return replace(result, event=class_position(result.design, event, "`event`"))


def require_classifier(caller: str, fit: Fit) -> None:
    if not fit.classes:
        raise SettingError(
            f"{caller} needs a classifier, but this {fit.method.name} fit does not predict "
            "classes. Use fh.evaluate, or put factor() around the response if it holds classes."
        )


def _of_folds(caller: str, result: CrossValidation) -> Scored:
    require_classifier(caller, result.fit)
    splits = result.splits
    once = splits.bounds[len(splits) // splits.repeats]
    note = f"The predictions are from {splits.description}"
    note += "; only the first repeat counts here." if splits.repeats > 1 else "."
    rows = result.fit.sample.take(splits.test[:once])
    return _of_rows(result.fit, rows, result.held_out[:once], "held-out", (note,))


def _of_rows(fit: Fit, rows: Sample, scores: Floats, kind: str, notes: tuple[str, ...]) -> Scored:
    kept = scored_rows(scores[None])
    if not kept.any():
        raise DataError("None of these rows can be predicted from the training rows. Use others.")
    return Scored(
        fit.design,
        rows.y[kept],
        scores[kept],
        None if rows.weights is None else rows.weights[kept],
        fit.event_position if len(fit.classes) == 2 else None,
        kind,
        (*notes, *[new_rows.OPTIMISM] * (kind == "training")),
        tuple(new_rows.undetermined_doubts(rows, kept)),
    )


def _of_columns(observed: Any, predicted: Any, event: Any, labels: bool) -> Scored:
    if isinstance(predicted, pd.Series | pd.DataFrame):
        observed = new_rows.in_order_of(predicted.index, observed)
    frame = as_frame({"observed": observed})
    truth = as_factor(frame.column("observed")).without_unused()
    if is_table(predicted) or np.ndim(predicted) == 2:
        classes, scores = _class_columns(truth, predicted)
    else:
        column = frame.with_column("predicted", predicted).column("predicted")
        if isinstance(column, Factor) and column.is_logical and not truth.is_logical:
            column = numbers(column)  # as from `probability > 0.5`: TRUE is the event
        elif isinstance(column, Factor) or (labels and not truth.is_logical and _are_whole(column)):
            column = as_factor(column)
        if isinstance(column, Factor):
            classes, scores = _votes(truth, column)
        else:
            classes, scores = truth.levels, _event_scores(truth, column, event)
    codes = truth.codes_among(classes)
    if len(scores) != len(codes) or scores.shape[1] != len(classes) or np.any(codes == -2):
        raise DataError(
            f"The scores need a row for each of the {len(codes):,} observed values, and a column "
            f"for each of {listing(truth.names)}. Pass fit.predict_proba(test)."
        )
    kept = (codes >= 0) & ~is_missing(scores)
    if not kept.any() or len(classes) < 2:
        raise DataError("There must be complete rows, and at least two classes. Check the columns.")
    notes = (
        () if kept.all() else (f"{count(int(np.sum(~kept)), 'row')} left out, for missing values.",)
    )
    design = Design("", expand("observed ~ 1", ()), "classification", (), classes=classes)
    return Scored(
        design, codes[kept], scores[kept], None, 1 if len(classes) == 2 else None, "", notes
    )


def _are_whole(values: Floats) -> bool:
    return not np.any(np.abs(values - np.round(values)) > 0)


def _class_columns(truth: Factor, predicted: Any) -> tuple[tuple[Level, ...], Floats]:
    """A table names its classes; an array's columns are in level order."""
    frame = as_frame(predicted)
    if frame.text_names:
        raise DataError(f"The scores in {listing(frame.text_names)} are text. Pass numbers.")
    scores = np.column_stack([frame.column(name) for name in frame.names])  # type: ignore[misc]
    return tuple(predicted.columns) if hasattr(predicted, "columns") else truth.levels, scores


def _votes(truth: Factor, predicted: Factor) -> tuple[tuple[Level, ...], Floats]:
    known = set(truth.names)
    predicted = predicted.without_unused()
    if known.isdisjoint(predicted.names) and len(known) > 1:
        raise DataError(
            f"The observed classes are {listing(truth.names, 4)}, but the predicted ones are "
            f"{listing(predicted.names, 4)}. Give both the same labels."
        )
    classes = (*truth.levels, *(c for c in predicted.levels if level_name(c) not in known))
    if len(classes) > len(known) and len({type(level) for level in classes}) == 1:
        classes = tuple(sorted(classes))
    if len(classes) > MOST_CLASSES:
        raise DataError(
            f"There are {len(classes):,} classes, past the limit of {MOST_CLASSES:,}. "
            "Pass classes, not measurements."
        )
    votes = np.vstack([np.eye(len(classes)), np.full(len(classes), np.nan)])
    return classes, votes[predicted.codes_among(classes)]


def _event_scores(truth: Factor, scores: Floats, event: Any) -> Floats:
    """One column of scores favours `event`, or else the second class."""
    if len(truth.levels) != 2:
        raise DataError(
            f"One column of scores suits two classes, but the observed values have "
            f"{len(truth.levels):,}. Pass the observed classes first, then a column for each."
        )
    both = np.column_stack([1 - scores, scores])
    return both[:, ::-1] if event is not None and level_name(event) == truth.names[0] else both
