"""Which predictors to look at, and at which of their values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.inputs import Inputs, predictor_name
from fhat.data.columns import Column, Factor, is_missing, level_name
from fhat.errors import DataError, FormulaError, SettingError

MOST_LEVELS = 100
_GRID = 50


def predictors(fit: Fit, names: Any) -> list[str]:
    """Those named, or else all that a term uses: not those that only give strata or an offset."""
    design = fit.design
    if names is not None:
        chosen = [predictor_name(fit, name) for name in ([names] if np.ndim(names) == 0 else names)]
    elif design.formula.strata or design.formula.offsets:
        used = {
            name for variable in design.formula.variables for name in design.sources_of(variable)
        }
        chosen = [name for name in design.sources if name in used]
    else:
        chosen = list(design.sources)
    if not chosen:
        raise SettingError(
            "There is no predictor to look at. Use a model that has one, and name it."
        )
    return list(dict.fromkeys(chosen))


@dataclass(frozen=True, eq=False)
class Values:
    """Some of one predictor's values."""

    name: str
    column: Column
    discrete: bool  # whether nothing lies between them
    dated: bool = False  # whether the numbers are days since 1970

    @classmethod
    def across(cls, inputs: Inputs, name: str) -> "Values":
        """Each level, in order (the commonest, if there are many); or a grid over the range."""
        column = inputs.column(name)
        column = column[~is_missing(column)]
        if isinstance(column, Factor):
            counts = column.counts()
            commonest = np.argsort(-counts, kind="stable")[
                : min(np.count_nonzero(counts), MOST_LEVELS)
            ]
            return cls(name, Factor(np.sort(commonest), column.levels), True)
        distinct, dated = np.unique(column), name in inputs.dates
        grid = cls(name, np.linspace(distinct[0], distinct[-1], _GRID), False, dated)
        if len(distinct) > 2 and grid._is_defined(inputs):
            return grid
        spaced = np.unique(np.linspace(0, len(distinct) - 1, MOST_LEVELS).round().astype(np.intp))
        return cls(name, distinct[spaced], True, dated)

    @classmethod
    def few(cls, inputs: Inputs, name: str) -> "Values":
        """Each level, or a low, a middle and a high value that occur."""
        values, column = cls.across(inputs, name), inputs.column(name)
        if values.discrete or isinstance(column, Factor):
            return values
        chosen = np.unique(np.nanquantile(column, [0.1, 0.5, 0.9], method="lower"))
        return cls(name, chosen, True, values.dated)

    def __len__(self) -> int:
        return len(self.column)

    @property
    def listed(self) -> list[Any]:
        if isinstance(self.column, Factor):
            return [self.column.levels[code] for code in self.column.codes]
        return (
            pd.to_datetime(self.column, unit="D").round("s") if self.dated else self.column
        ).tolist()

    @property
    def labels(self) -> list[str]:
        return [level_name(value.date() if self.dated else value) for value in self.listed]

    def given_to_all(self, inputs: Inputs, place: int) -> Inputs:
        return inputs.changed({self.name: self.column[np.full(len(inputs), place)]})

    def crossed(self, inputs: Inputs, places: np.ndarray) -> Inputs:
        """Every row at the first of these values, then every row at the second, and so on."""
        rows = inputs.take(np.tile(np.arange(len(inputs)), len(places)))
        return rows.changed({self.name: self.column[places.repeat(len(inputs))]})

    def _is_defined(self, inputs: Inputs) -> bool:
        """Not so for a number inside factor()."""
        try:
            rows = self.crossed(inputs.take(np.zeros(1, np.intp)), np.arange(len(self)))
            return bool(rows.encode()[1].all())
        except (DataError, FormulaError):
            return False
