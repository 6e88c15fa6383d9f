"""The columns that a fit reads, free to be changed: for asking what it would predict otherwise."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fhat.data.columns import Column, Factor, is_missing
from fhat.data.frame import Frame
from fhat.data.sample import Sample, replay
from fhat.errors import DataError, SettingError, suggestion
from fhat.numerics.arrays import Array, Floats, Mask, is_sparse

if TYPE_CHECKING:
    from fhat.core.fit import Fit


@dataclass(frozen=True, eq=False)
class Inputs:
    """The user's own columns, before any basis or dummy is made of them."""

    fit: "Fit"
    frame: Frame  # holds a matrix where the design is just its columns
    dates: frozenset[str] = frozenset()  # which of them came as dates

    @classmethod
    def of(cls, fit: "Fit", rows: Sample) -> "Inputs":
        """From rows encoded by any design with the fit's formula. Imputed values are filled in."""
        names, index = fit.design.sources, pd.RangeIndex(len(rows))
        kinds = () if rows.frame.table is None else rows.frame.table.dtypes.items()
        dates = frozenset(str(name) for name, dtype in kinds if dtype.kind == "M")
        if fit.design.is_plain:
            places = {name: place for place, name in enumerate(names)}
            return cls(fit, Frame(places, index, block=rows.x), dates)
        evaluator = rows.design.evaluator(rows.frame)
        columns = {name: evaluator.column(name) for name in names}
        return cls(fit, Frame(dict.fromkeys(names, -1), index, converted=columns), dates)

    def __len__(self) -> int:
        return len(self.frame)

    def column(self, name: str) -> Column:
        return self.frame.column(predictor_name(self.fit, name))

    def take(self, rows: Array | slice) -> "Inputs":
        frame = self.frame
        index = pd.RangeIndex(len(frame.index[rows]))
        if frame.block is not None:
            return replace(self, frame=Frame(frame.places, index, block=frame.block[rows]))
        columns = {name: column[rows] for name, column in frame.converted.items()}
        return replace(self, frame=Frame(frame.places, index, converted=columns))

    def changed(self, columns: Mapping[str, Column]) -> "Inputs":
        frame = self.frame
        if frame.block is None:
            return replace(self, frame=replace(frame, converted=frame.converted | dict(columns)))
        block = frame.block.tolil() if is_sparse(frame.block) else frame.block.copy(order="K")
        for name, values in columns.items():
            block[:, [frame.places[name]]] = np.reshape(values, (-1, 1))  # type: ignore[arg-type]
        block = block.tocsr() if is_sparse(block) else block
        return replace(self, frame=Frame(frame.places, frame.index, block=block))

    def typical(self) -> "Inputs":
        """One row: a median that occurs in each numeric column, and each commonest level."""
        middles = {name: _typical(self.frame.column(name)) for name in self.frame.names}
        return self.take(np.zeros(1, np.intp)).changed(middles)

    def encode(self) -> tuple[Sample, Mask]:
        """The rows whose levels the fit knows, as its model sees them, and which those are."""
        rows, usable = replay(self.fit.design, self.frame, refuse_unseen=False)
        return as_accepted(self.fit, rows), usable


def _typical(column: Column) -> Column:
    if isinstance(column, Factor):
        return replace(column, codes=column.counts().argmax(axis=0, keepdims=True))
    observed = column[~is_missing(column)]
    return np.quantile(observed, [0.5], method="lower") if len(observed) else column[:1]


def as_accepted(fit: "Fit", rows: Sample) -> Sample:
    dense = is_sparse(rows.x) and "sparse" not in fit.method.accepts
    return rows.densified() if dense else rows


def predictor_name(fit: "Fit", name: object) -> str:
    if name not in fit.design.sources:
        hint = suggestion(str(name), fit.design.sources)
        raise SettingError(f"The model has no predictor `{name}`. {hint}")
    return str(name)


def rows_of(fit: "Fit", data: Any) -> Sample:
    """The complete rows of `data`, or the training rows if it is None."""
    if data is None:
        return training_rows(fit)
    return require_rows(fit.encode(data)[0])


def training_rows(fit: "Fit") -> Sample:
    if fit.training is None:
        raise DataError("This model does not hold its training rows. Pass a table as well.")
    return fit.training


def predictions_at(fit: "Fit", rows: Sample, usable: Mask) -> Floats:
    """For what `Inputs.encode` gives: a prediction for every row, or NaN where there is none."""
    values = np.full((len(usable), len(fit.classes)) if fit.classes else len(usable), np.nan)
    if len(rows):
        values[usable] = fit.model.predict(rows)
    return values


def require_rows(rows: Sample) -> Sample:
    if len(rows) == 0:
        raise DataError(
            "The table has no row with a value in every column that the model uses. "
            "Fill in the missing values, or pass other rows."
        )
    return rows
