"""What the functions of a formula are given, and the checks that they share."""

from typing import Any, TypeAlias

import numpy as np

from fhat.data.columns import Column, Factor
from fhat.errors import listing
from fhat.numerics.arrays import Floats

MOST_BASIS_COLUMNS = 1000

Learned: TypeAlias = dict[str, list[Any]]
Value: TypeAlias = Column | float | str | bool | list[Any]


class Misuse(Exception):
    """A bad argument. The evaluator puts the call's text before this sentence."""


def numbers(value: Value) -> Any:
    """TRUE counts as 1, as in R."""
    if isinstance(value, Factor) and value.is_logical:
        return np.array([*value.levels, np.nan], float)[value.codes]
    if isinstance(value, Factor | str | list):
        found = listing(value.names, 3) if isinstance(value, Factor) else repr(value)
        raise Misuse(f"needs numbers, but got {found}. Use a numeric column.")
    return value if isinstance(value, np.ndarray) else np.float64(value)


def one_column(value: Value) -> Column:
    if not isinstance(value, Factor) and (not isinstance(value, np.ndarray) or value.ndim != 1):
        raise Misuse("needs a single column. Name one.")
    return value


def observed_values(x: Floats) -> Floats:
    finite = x[np.isfinite(x)]
    if len(finite) == 0 or finite.min() == finite.max():
        raise Misuse("needs a column that varies. Remove the term.")
    return finite


def whole_number(value: object, name: str, least: int = 1) -> int:
    if not (isinstance(value, float | int) and least <= value <= MOST_BASIS_COLUMNS) or value % 1:
        raise Misuse(f"needs {name} to be a whole number from {least} to {MOST_BASIS_COLUMNS}.")
    return int(value)


def sorted_numbers(value: Value, name: str) -> list[float]:
    points = value if isinstance(value, list) else [value]
    if not all(isinstance(point, float) and not np.isnan(point) for point in points):
        raise Misuse(f"needs {name} to be numbers, as in c(25, 40, 60).")
    return sorted(map(float, points))  # type: ignore[arg-type]


def combine(*values: Value) -> Value:
    flat = [item for value in values for item in (value if isinstance(value, list) else [value])]
    if any(isinstance(item, Factor | np.ndarray) for item in flat):
        raise Misuse("lists constants, not columns. Join terms with +.")
    return flat
