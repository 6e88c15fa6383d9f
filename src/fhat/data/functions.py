"""The functions that a formula may call. Nothing outside `FUNCTIONS` can run.

A function whose first parameter is `learned` depends on the training rows. It fills that dict the
first time, and on new rows only reads it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fhat.data import calendar
from fhat.data.arguments import (
    Learned,
    Misuse,
    Value,
    combine,
    numbers,
    observed_values,
    one_column,
    whole_number,
)
from fhat.data.bases import bs, ns, poly
from fhat.data.columns import Factor, as_factor, is_missing
from fhat.data.factors import cut, factor, lump, relevel, strata
from fhat.data.text import MOST_TOKENS, token_matrix
from fhat.errors import listing
from fhat.numerics.arrays import Floats


def _elementwise(function: Callable[..., Any]) -> Callable[..., Value]:
    return lambda x: function(numbers(x))


def _statistic(function: Callable[[Floats], Any]) -> Callable[..., Value]:
    def summarise(learned: Learned, x: Value) -> float:
        if not learned:
            learned["value"] = [float(function(observed_values(numbers(one_column(x)))))]
        return learned["value"][0]

    return summarise


def log(x: Value, base: Value | None = None) -> Value:
    return np.log(numbers(x)) / (1.0 if base is None else np.log(numbers(base)))


def round_(x: Value, digits: Value = 0.0) -> Value:
    return np.round(numbers(x), whole_number(digits, "digits", -15))


def as_numeric(x: Value) -> Value:
    """A level that spells a number becomes that number, never its position among the levels."""
    if not isinstance(x, Factor) or x.is_logical:
        return numbers(x)
    try:
        return np.array([*map(float, x.levels), np.nan])[x.codes]
    except ValueError:
        return numbers(x)


def ifelse(test: Value, yes: Value, no: Value) -> Value:
    flag = numbers(one_column(test))
    if isinstance(yes, str) and isinstance(no, str):
        levels = tuple(sorted({yes, no}))
        codes = np.where(flag, levels.index(yes), levels.index(no))
        return Factor(np.where(np.isnan(flag), -1, codes), levels)
    return np.where(np.isnan(flag), np.nan, np.where(flag, numbers(yes), numbers(no)))


def scale(learned: Learned, x: Value, center: Value = True, scale: Value = True) -> Floats:
    values = numbers(one_column(x))
    if not (isinstance(center, bool) and isinstance(scale, bool)):
        raise Misuse("takes TRUE or FALSE for center and scale. For numbers, use I((x - 5) / 2).")
    if not learned:
        observed = observed_values(values)
        middle = float(observed.mean()) if center else 0.0
        spread = np.sqrt(np.square(observed - middle).sum() / (len(observed) - 1))
        learned["moments"] = [middle, float(spread) if scale else 1.0]
    return (values - learned["moments"][0]) / learned["moments"][1]


def cbind(first: Value, *others: Value) -> Floats:
    return np.column_stack([numbers(one_column(value)) for value in (first, *others)])


def surv(time: Value, time2: Value | None = None, event: Value | None = None) -> Floats:
    """Columns (time, event) or (start, stop, event)."""
    *times, status = [one_column(value) for value in (time, time2, event) if value is not None]
    if not times:
        raise Misuse("needs a time and an event, as in Surv(time, status).")
    codes = as_factor(status).without_unused()
    if not set(codes.names) <= {"0", "1", "FALSE", "TRUE"}:
        remedy = f"Say which value is the event, as in Surv(time, status == {codes.levels[-1]!r})."
        raise Misuse(
            f"needs an event of 0/1 or TRUE/FALSE, but found {listing(codes.names)}. "
            + (remedy if len(codes.levels) <= 8 else "Put the time first, and the event last.")
        )
    return cbind(*times, as_numeric(status))


def tokens(x: Value, length: Value = 200.0) -> Floats:
    """A document's last `length` words as numbers, for lstm."""
    if isinstance(x, np.ndarray) and np.isnan(x).all():  # Only gaps say nothing of their type.
        x = as_factor(one_column(x))
    if not isinstance(x, Factor):
        raise Misuse("needs a column of text. Name one.")
    if not (isinstance(length, float) and 1 <= length <= MOST_TOKENS) or length % 1:
        raise Misuse(f"needs length to be a whole number from 1 to {MOST_TOKENS:,}.")
    documents = x.without_unused()
    matrix = token_matrix([*documents.names, ""], int(length))
    matrix[-1] = np.nan  # for a missing document
    return matrix[documents.codes]


def smooth_term(
    x: Value, df: Value | None = None, k: Value | None = None, bs: Value = "cr"
) -> Floats:
    """s(x): the column itself. The method reads the other arguments from the term's text."""
    if isinstance(df, np.ndarray | Factor):
        raise Misuse("smooths one column. For a surface over two, use lo(x, z).")
    if not isinstance(bs, str) or bs != "cr":
        raise Misuse('is always a cubic regression spline. Omit `bs`, or write bs = "cr".')
    return numbers(one_column(x))


def local_term(x: Value, *others: Value, span: Value = 0.5, degree: Value = 1.0) -> Floats:
    """lo(x, span) or lo(x, z, span): the columns themselves."""
    columns = [value for value in others if not isinstance(value, float)]
    return cbind(x, *columns) if columns else numbers(one_column(x))


_ELEMENTWISE: dict[str, Any] = {
    "abs": np.abs, "sign": np.sign, "sqrt": np.sqrt, "exp": np.exp, "expm1": np.expm1,
    "log2": np.log2, "log10": np.log10, "log1p": np.log1p, "floor": np.floor, "ceiling": np.ceil,
    "sin": np.sin, "cos": np.cos, "tan": np.tan, "tanh": np.tanh, "asinh": np.arcsinh,
}  # fmt: skip
_STATISTICS: dict[str, Any] = {
    "mean": np.mean, "median": np.median, "min": np.min, "max": np.max,
    "sd": lambda x: x.std(ddof=1),
}  # fmt: skip

FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: _elementwise(function) for name, function in _ELEMENTWISE.items()},
    **{name: _elementwise(function) for name, function in calendar.PARTS.items()},
    **{name: _statistic(function) for name, function in _STATISTICS.items()},
    "": lambda x: x,
    "I": lambda x: x,
    "offset": lambda x: numbers(one_column(x)),
    "log": log,
    "round": round_,
    "pmin": lambda x, y: np.minimum(numbers(x), numbers(y)),
    "pmax": lambda x, y: np.maximum(numbers(x), numbers(y)),
    "ifelse": ifelse,
    "is.na": lambda x: Factor.of_flags(is_missing(one_column(x))),
    "c": combine,
    "as.numeric": as_numeric,
    "factor": factor,
    "as.factor": factor,
    "contr.sum": lambda x: factor(x),  # The design gives it sum-to-zero contrasts.
    "relevel": relevel,
    "lump": lump,
    "scale": scale,
    "cut": cut,
    "poly": poly,
    "bs": bs,
    "ns": ns,
    "cbind": cbind,
    "Surv": surv,
    "strata": strata,
    "tokens": tokens,
    "s": smooth_term,
    "lo": local_term,
}
