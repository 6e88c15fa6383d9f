"""What is computed on each resample: a user's function of the data, or a figure of a refit."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.errors import DataError, SettingError, listing
from fhat.numerics.arrays import Array, Floats, Ints, is_sparse
from fhat.numerics.threads import stop_if_cancelled

_REDUCTIONS = (np.mean, np.median, np.std, np.var)
_MOST_REDUCED = 20_000  # rows; with more, a call for each resample costs little by comparison


class Batch(NamedTuple):
    values: Floats  # (resamples, terms); NaN where there is none
    cause: str  # of the first failure, if there was one


class Statistic(Protocol):
    @property
    def batch(self) -> int:
        """How many resamples make a task."""

    @property
    def thread_safe(self) -> bool: ...

    def __call__(self, resamples: Iterable[Ints]) -> Batch: ...


class Figures(NamedTuple):
    terms: tuple[str, ...]
    values: Floats


def figures_of(result: Any) -> Figures:
    """From a number, a sequence, a dict, a Series, a table, or a fit with coefficients."""
    result = result.coef if isinstance(result, Fit) else result
    terms: Iterable[object] | None = None
    if isinstance(result, pd.DataFrame):
        terms = [f"{column}: {row}" for column in result.columns for row in result.index]
        result = result.to_numpy().T
    elif isinstance(result, pd.Series):
        terms = result.index.tolist()
    elif isinstance(result, Mapping):
        terms, result = list(result), list(result.values())
    try:
        values = np.array(result, float).ravel()
    except (TypeError, ValueError):
        values = np.empty(0)
    if terms is None:
        terms = ["statistic"] if len(values) == 1 else (f"t{j + 1}" for j in range(len(values)))
    names = tuple(map(str, terms))
    if result is None or not 0 < len(values) == len(names):
        raise SettingError(
            f"The function returned a {type(result).__name__} that is not just numbers. "
            "Return a number, an array, a dict or a Series."
        )
    return Figures(names, values)


def one_by_one(
    compute: Callable[[Ints], Figures], estimate: Figures, resamples: Iterable[Ints]
) -> Batch:
    """An error in one resample is counted, and does not stop the others."""
    found, cause = [], ""
    for rows in resamples:
        stop_if_cancelled()
        try:
            values, problem = _aligned(compute(rows), estimate.terms), ""
        except (CancelledError, MemoryError):
            raise
        except Exception as error:
            values, problem = estimate.values * np.nan, str(error) or type(error).__name__
        lost = ~np.isfinite(values) & np.isfinite(estimate.values)
        if lost.any() and not cause:
            names = listing(estimate.terms[j] for j in np.flatnonzero(lost))
            cause = problem or f"There was no finite value for {names}."
        found.append(np.where(np.isfinite(values), values, np.nan))
    return Batch(np.array(found), cause)


def _aligned(figures: Figures, terms: tuple[str, ...]) -> Floats:
    """By name, since a resample may lack a level, or order its groups differently."""
    if figures.terms == terms:
        return figures.values
    by_name = dict(zip(figures.terms, figures.values, strict=True))
    if len(set(terms)) < len(terms) or terms[0] in ("statistic", "t1"):
        raise DataError(f"The function gave {len(figures.terms)} values, not {len(terms)}.")
    return np.array([by_name.get(term, np.nan) for term in terms])


@dataclass(frozen=True, eq=False)
class OfFunction:
    function: Callable[[Any], Any]
    data: Any
    estimate: Figures

    batch = 16
    thread_safe = False  # Nothing is known of the user's function.

    def __call__(self, resamples: Iterable[Ints]) -> Batch:
        def compute(rows: Ints) -> Figures:
            return figures_of(self.function(take_rows(self.data, rows)))

        return one_by_one(compute, self.estimate, resamples)


@dataclass(frozen=True, eq=False)
class OfReduction:
    """One of NumPy's summaries of a column, in one call for a batch of resamples of one size."""

    reduce: Callable[..., Array]
    values: Array

    batch = 128
    thread_safe = True

    @classmethod
    def if_possible(cls, plain: OfFunction) -> "OfReduction | OfFunction":
        """Not with missing values, which a Series skips and a matrix does not."""
        is_known = any(plain.function is each for each in _REDUCTIONS)
        if not (is_known and type(plain.data) in (np.ndarray, pd.Series)):
            return plain
        values = np.asarray(plain.data)
        suits = values.ndim == 1 and len(values) <= _MOST_REDUCED and values.dtype.kind in "fiu"
        return cls(plain.function, values) if suits and np.isfinite(values).all() else plain

    def __call__(self, resamples: Iterable[Ints]) -> Batch:
        drawn = self.values[np.array([*resamples])]
        return Batch(self.reduce(drawn, axis=1, keepdims=True).astype(float), "")


def indexable(data: Any) -> tuple[Any, int]:
    """The data in a form that `take_rows` can read, and its number of rows."""
    if isinstance(data, Mapping):
        columns = {name: indexable(values) for name, values in data.items()}
        if len(lengths := {rows for _, rows in columns.values()}) != 1:
            raise DataError("The columns differ in length. Give each one value per row.")
        return {name: values for name, (values, _) in columns.items()}, lengths.pop()
    if is_sparse(data):
        return data.tocsr(), data.shape[0]
    data = data if hasattr(data, "shape") or _is_arrow(data) else np.asarray(data)
    if getattr(data, "shape", None) == ():
        raise DataError(
            "To bootstrap a function, pass the table or array that it takes as well, as in "
            "fh.bootstrap(np.median, values)."
        )
    return data, len(data)


def take_rows(data: Any, rows: Ints) -> Any:
    """A copy of the same type, so that a function which changes its argument does no harm."""
    if isinstance(data, Mapping):
        return {name: take_rows(values, rows) for name, values in data.items()}
    is_pandas = isinstance(data, pd.DataFrame | pd.Series)
    return data.take(rows) if is_pandas or _is_arrow(data) else data[rows]


def _is_arrow(data: Any) -> bool:
    return type(data).__module__.startswith("pyarrow")
