"""The two kinds of column, numbers and factors, and how users' values become them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api import types

from fhat.errors import DataError
from fhat.numerics.arrays import Array, Floats, Mask

Level: TypeAlias = bool | int | float | str

_EPOCH = pd.Timestamp("1970-01-01")


def level_name(level: object) -> str:
    """A level as R prints it. Levels match by name, so 1, 1.0 and "1" are one level."""
    if isinstance(level, bool | np.bool_):
        return "TRUE" if level else "FALSE"
    return f"{level + 0.0:.15g}" if isinstance(level, float) else str(level)


@dataclass(frozen=True, eq=False)
class Factor:
    codes: Array  # positions in `levels`; -1 is missing
    levels: tuple[Level, ...]
    declared: bool = True  # False for plain text, which may be numbers or labels in disguise

    @classmethod
    def of_flags(cls, flags: Mask, missing: Mask | None = None) -> "Factor":
        codes = flags.astype(np.intp)
        return cls(codes if missing is None else np.where(missing, -1, codes), (False, True))

    @classmethod
    def of_numbers(cls, values: Floats) -> "Factor":
        ones = values == 1
        if 0 < np.count_nonzero(ones) == np.count_nonzero(values) < len(values):
            return cls(ones.astype(np.intp), (0, 1))  # the usual response, without hashing
        codes, distinct = pd.factorize(values, sort=True)
        whole = np.all(np.abs(distinct) < 2**53) and np.all(distinct == np.round(distinct))
        return cls(codes, tuple((distinct.astype(np.int64) if whole else distinct).tolist()))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Factor":
        return Factor(self.codes[rows], self.levels, self.declared)

    @cached_property
    def names(self) -> list[str]:
        return [level if type(level) is str else level_name(level) for level in self.levels]

    @property
    def is_logical(self) -> bool:
        return bool(self.levels) and all(isinstance(level, bool) for level in self.levels)

    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def without_unused(self) -> "Factor":
        used = self.counts() > 0
        if used.all():
            return self
        codes = np.append(np.cumsum(used) - 1, -1)[self.codes]
        levels = tuple(level for level, keep in zip(self.levels, used, strict=True) if keep)
        return replace(self, codes=codes, levels=levels)

    def codes_among(self, levels: tuple[Level, ...]) -> Array:
        """Positions in other `levels`: -1 is missing, and -2 is a level that they lack."""
        if levels == self.levels:
            return self.codes
        places = {level_name(level): place for place, level in enumerate(levels)}
        return np.array([*(places.get(name, -2) for name in self.names), -1])[self.codes]

    def to_pandas(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, list(self.levels))


# Numbers are float64 with NaN for missing; a term such as poly(x, 3) makes several columns.
Column: TypeAlias = Floats | Factor


def any_in_row(flags: Array) -> Mask:
    if flags.ndim == 1:
        return flags
    # Reducing each short row is slow, and usually finds nothing.
    return np.asarray(flags.any(axis=1)) if flags.any() else np.zeros(len(flags), bool)


def is_missing(column: Column) -> Mask:
    if isinstance(column, Factor):
        return column.codes < 0
    return any_in_row(np.isnan(column))


def as_factor(column: Column) -> Factor:
    return column if isinstance(column, Factor) else Factor.of_numbers(column)


def holds_dates(values: Any) -> bool:
    return types.infer_dtype(values, skipna=True) in ("datetime64", "datetime", "date")


def to_column(values: Any, name: str) -> Column:
    """A view of the values where they are float64 already. Dates become days since 1970."""
    dtype = values.dtype
    if dtype.kind == "V" and isinstance(dtype, np.dtype):
        raise DataError(f"`{name}` holds records. Give each cell one number or one text.")
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        array = values if isinstance(values, np.ndarray) else values.values
        return Factor.of_flags(array) if dtype.kind == "b" else array.astype(float, copy=False)
    series = pd.Series(values, copy=False)
    if isinstance(dtype, pd.CategoricalDtype):
        categories = series.cat.categories.tolist()
        levels = (level if isinstance(level, Level) else str(level) for level in categories)
        return Factor(series.cat.codes.to_numpy(np.intp, copy=True), tuple(levels))
    match types.infer_dtype(series, skipna=True):
        case "boolean":
            missing = series.isna().to_numpy()
            return Factor.of_flags(series.to_numpy(object, na_value=False).astype(bool), missing)
        case "floating" | "integer" | "mixed-integer-float" | "decimal" | "empty":
            return series.to_numpy(float, na_value=np.nan)
        case "datetime64" | "datetime" | "date":
            moments = pd.to_datetime(series, utc=True).dt.tz_localize(None)
            return ((moments - _EPOCH) / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)
        case "timedelta64" | "timedelta":
            return (pd.to_timedelta(series) / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)
        case "complex":
            raise DataError(f"`{name}` holds complex numbers. Use their real part or modulus.")
    try:
        codes, distinct = pd.factorize(series)
    except TypeError:
        raise DataError(
            f"`{name}` holds lists or other objects. Give each cell one number or one text."
        ) from None
    texts = [str(value) for value in distinct]
    text_levels = tuple(sorted(set(texts)))
    codes = Factor(codes, tuple(texts)).codes_among(text_levels)
    return Factor(codes, text_levels, declared=False)
