"""Rows with their responses, on which to judge a fit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.inputs import as_accepted, require_rows, training_rows
from fhat.core.predictions import frame_for
from fhat.core.splits import Splits
from fhat.data import checks
from fhat.data.design import source_columns
from fhat.data.frame import Frame, is_table
from fhat.data.sample import Sample, replay
from fhat.errors import DataError, SettingError, count, listing
from fhat.numerics.arrays import Mask, is_sparse

OPTIMISM = (
    "These are the rows that the model was fitted to, so the figures flatter it. "
    "Use other rows, or fh.cross_validate(fit)."
)


def labelled_rows(fit: Fit, test: Any, y: Any = None) -> Sample:
    """The complete rows of `test`, or the training rows. Its `notes` say what was left out."""
    design = fit.design
    if design.task == "unsupervised":
        raise SettingError(f"{fit.method.name} has no response, so it has no prediction error.")
    if test is None:
        return training_rows(fit)
    frame = _with_response(fit, frame_for(design, test), y)
    rows, usable = replay(design, frame, response=True)
    if design.weights is not None and design.weights in frame:
        weights = np.asarray(checks.valid_weights(design.weights, frame))[usable]
        counted = np.flatnonzero(weights > 0)
        rows = replace(rows.take(counted), weights=weights[counted])
    rows = as_accepted(fit, require_rows(rows))
    if design.task == "regression" and rows.y.ndim > 1:  # Counts become weighted shares.
        rows = fit.method.adapt(rows)  # type: ignore[attr-defined]
    left_out = len(frame) - len(rows)
    note = f"{left_out:,} of {count(len(frame), 'row')} left out, for missing values or no weight."
    return replace(rows, notes=(note,) if left_out else ())


def _with_response(fit: Fit, frame: Frame, y: Any) -> Frame:
    names = source_columns([fit.design.response], frame)
    if y is None:
        if lacking := [name for name in names if name not in frame]:
            raise DataError(
                f"The table has no column {listing(lacking)}, which predictions are compared "
                "with. Add it, or pass the observed values as `y`."
            )
        return frame
    if frame.table is not None:
        y = in_order_of(frame.index, y)
    if len(names) == 1:
        return frame.with_column(names[0], y)
    columns = np.asarray(y.to_numpy() if is_table(y) else y)
    if columns.ndim != 2 or columns.shape[1] != len(names):
        raise DataError(f"`y` needs a column for each of {listing(names)}. Give those, in order.")
    for name, column in zip(names, columns.astype(float).T, strict=True):
        frame = frame.with_column(name, column)
    return frame


def in_order_of(index: pd.Index, values: Any) -> Any:
    """Values on the same labels in another order are matched by label; any others, by position."""
    if not isinstance(values, pd.Series | pd.DataFrame) or values.index.equals(index):
        return values
    same_labels = len(values) == len(index) and index.isin(values.index).all()
    return values.loc[index] if same_labels and values.index.is_unique else values


def are_training_rows(fit: Fit, rows: Sample) -> bool:
    train = fit.training
    if train is None or rows.x.shape != train.x.shape or not np.array_equal(rows.y, train.y):
        return False
    return (
        (rows.x != train.x).sum() == 0
        if is_sparse(rows.x)
        else np.allclose(rows.x, train.x, 1e-9, 0)
    )


def as_one_fold(rows: Sample) -> Splits:
    """So that new rows are scored just as a validation set is."""
    every = np.arange(len(rows))
    return Splits(len(rows), every, np.array([0, len(rows)]), "the given rows", [every])


def undetermined_doubts(rows: Sample, scored: Mask) -> list[str]:
    if scored.all():
        return []
    return [
        f"The figures leave out {rows.frame.describe_rows(~scored)}: no training row has that "
        "combination of values, so there is no prediction."
    ]
