"""The functions that a formula may call. Nothing outside `FUNCTIONS` can run.

A function whose first parameter is `learned` depends on the training rows. It fills that dict the
first time, and on new rows only reads it.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from fhat.data.columns import Column, Factor, as_factor, is_missing, level_name
from fhat.data.text import MOST_TOKENS, token_matrix
from fhat.errors import count, listing
from fhat.numerics import bases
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


def _column(value: Value) -> Column:
    if not isinstance(value, Factor) and (not isinstance(value, np.ndarray) or value.ndim != 1):
        raise Misuse("needs a single column. Name one.")
    return value


def _observed(x: Floats) -> Floats:
    finite = x[np.isfinite(x)]
    if len(finite) == 0 or finite.min() == finite.max():
        raise Misuse("needs a column that varies. Remove the term.")
    return finite


def _whole(value: object, name: str, least: int = 1) -> int:
    if not (isinstance(value, float | int) and least <= value <= MOST_BASIS_COLUMNS) or value % 1:
        raise Misuse(f"needs {name} to be a whole number from {least} to {MOST_BASIS_COLUMNS}.")
    return int(value)


def _points(value: Value, name: str) -> list[float]:
    points = value if isinstance(value, list) else [value]
    if not all(isinstance(point, float) and not np.isnan(point) for point in points):
        raise Misuse(f"needs {name} to be numbers, as in c(25, 40, 60).")
    return sorted(map(float, points))  # type: ignore[arg-type]


def _elementwise(function: Callable[..., Any]) -> Callable[..., Value]:
    return lambda x: function(numbers(x))


def _statistic(function: Callable[[Floats], Any]) -> Callable[..., Value]:
    def summarise(learned: Learned, x: Value) -> float:
        if not learned:
            learned["value"] = [float(function(_observed(numbers(_column(x)))))]
        return learned["value"][0]

    return summarise


def log(x: Value, base: Value | None = None) -> Value:
    return np.log(numbers(x)) / (1.0 if base is None else np.log(numbers(base)))


def round_(x: Value, digits: Value = 0.0) -> Value:
    return np.round(numbers(x), _whole(digits, "digits", -15))


def combine(*values: Value) -> Value:
    flat = [item for value in values for item in (value if isinstance(value, list) else [value])]
    if any(isinstance(item, Factor | np.ndarray) for item in flat):
        raise Misuse("lists constants, not columns. Join terms with +.")
    return flat


def as_numeric(x: Value) -> Value:
    """A level that spells a number becomes that number, never its position among the levels."""
    if not isinstance(x, Factor) or x.is_logical:
        return numbers(x)
    try:
        return np.array([*map(float, x.levels), np.nan])[x.codes]
    except ValueError:
        return numbers(x)


def ifelse(test: Value, yes: Value, no: Value) -> Value:
    flag = numbers(_column(test))
    if isinstance(yes, str) and isinstance(no, str):
        levels = tuple(sorted({yes, no}))
        codes = np.where(flag, levels.index(yes), levels.index(no))
        return Factor(np.where(np.isnan(flag), -1, codes), levels)
    return np.where(np.isnan(flag), np.nan, np.where(flag, numbers(yes), numbers(no)))


def factor(x: Value, levels: Value | None = None) -> Factor:
    found = replace(as_factor(_column(x)), declared=True)
    if levels is None:
        return found
    order = tuple(dict.fromkeys(combine(levels)))  # type: ignore[arg-type]
    codes = found.codes_among(order)
    if np.any(codes == -2):
        lacking = found[codes == -2].without_unused().names
        raise Misuse(f"does not list {listing(lacking)}. Add to `levels`, or filter those rows.")
    return Factor(codes, order)


def relevel(learned: Learned, x: Value, ref: Value) -> Factor:
    """Make `ref` the baseline level."""
    found, name = factor(x), level_name(ref)
    if not learned and name not in found.names:
        raise Misuse(f"has no level `{name}`. Choose from {listing(found.names, last='or')}.")
    learned["ref"] = [name]
    order = tuple(sorted(found.levels, key=lambda level: level_name(level) != name))
    return Factor(found.codes_among(order), order)


def lump(learned: Learned, x: Value, min: Value = 5.0, n: Value | None = None) -> Factor:
    """Pool, as "Other", levels with under `min` rows or outside the `n` commonest, and new ones."""
    found = factor(x)
    if not learned:
        counts = found.counts()
        commonest = np.argsort(-counts, kind="stable")[: None if n is None else _whole(n, "n")]
        kept = sorted(at for at in commonest if counts[at] >= _whole(min, "min"))
        learned["kept"] = [found.names[at] for at in kept if found.names[at] != "Other"]
        # Where nothing is rare, "Other" has no rows to learn from, so the rarest level joins it.
        if sum(counts[at] for at in kept) == counts.sum() and "Other" not in found.names and kept:
            learned["kept"].remove(found.names[kept[int(np.argmin(counts[kept]))]])
    levels = (*learned["kept"], "Other")
    codes = found.codes_among(levels)
    return Factor(np.where(codes == -2, len(levels) - 1, codes), levels)


def scale(learned: Learned, x: Value, center: Value = True, scale: Value = True) -> Floats:
    values = numbers(_column(x))
    if not (isinstance(center, bool) and isinstance(scale, bool)):
        raise Misuse("takes TRUE or FALSE for center and scale. For numbers, use I((x - 5) / 2).")
    if not learned:
        observed = _observed(values)
        middle = float(observed.mean()) if center else 0.0
        spread = np.sqrt(np.square(observed - middle).sum() / (len(observed) - 1))
        learned["moments"] = [middle, float(spread) if scale else 1.0]
    return (values - learned["moments"][0]) / learned["moments"][1]


def cut(learned: Learned, x: Value, breaks: Value, right: Value = True) -> Factor:
    values = numbers(_column(x))
    if isinstance(breaks, list):
        edges = limits = sorted(set(_points(breaks, "breaks")))
    else:
        if not learned:
            observed = _observed(values)
            even = np.linspace(observed.min(), observed.max(), _whole(breaks, "breaks", 2) + 1)
            even[[0, -1]] += np.array([-1, 1]) * np.ptp(observed) / 1000
            learned["edges"] = even.tolist()
        edges = learned["edges"]
        limits = [-np.inf, *edges[1:-1], np.inf]  # A new value past an end joins the end interval.
    codes = np.searchsorted(limits, values, side="left" if right else "right") - 1
    outside = ~np.isnan(values) & ((codes < 0) | (codes >= len(limits) - 1))
    if len(edges) < 2 or outside.any():
        raise Misuse(
            f"has no interval for {count(int(outside.sum()), 'value')}, such as "
            f"{listing(values[outside][:1], quote='')}. Widen the breaks, say to -Inf and Inf."
        )
    for digits in range(3, 18):
        texts = [f"{edge:.{digits}g}".replace("inf", "Inf") for edge in edges]
        if len(set(texts)) == len(texts):
            break
    shape = "({},{}]" if right else "[{},{})"
    levels = tuple(shape.format(*pair) for pair in pairwise(texts))
    return Factor(np.where(np.isnan(values), -1, codes), levels)


def poly(learned: Learned, x: Value, degree: Value = 1.0, raw: Value = False) -> Floats:
    values, highest = numbers(_column(x)), _whole(degree, "the degree")
    if raw:
        return np.float_power(values[:, None], np.arange(1, highest + 1))
    if not learned:
        observed = _observed(values)
        if highest >= (distinct := len(np.unique(observed))):
            raise Misuse(f"has only {distinct} distinct values. Use a degree below {distinct}.")
        centres, lengths = bases.polynomial_recurrence(observed, highest)
        learned |= {"centres": centres.tolist(), "lengths": lengths.tolist()}
    return bases.orthogonal_polynomials(
        values, *(np.array(learned[k]) for k in ("centres", "lengths"))
    )


def _knots(
    learned: Learned,
    x: Floats,
    df: Value | None,
    knots: Value | None,
    ends: Value | None,
    free: int,
) -> Floats:
    """The end knots, and between them those given or else `df - free` at quantiles."""
    if not learned:
        observed = _observed(x)
        limits = [observed.min(), observed.max()] if ends is None else _points(ends, "the ends")
        if len(limits) != 2 or not np.isfinite(limits).all() or limits[0] == limits[1]:
            raise Misuse("needs Boundary.knots to be two numbers, as in c(0, 100).")
        low, high = map(float, limits)
        inner = [] if knots is None else _points(knots, "knots")
        if knots is None and df is not None:
            shares = np.linspace(0, 1, _whole(df, "df", free) - free + 2)[1:-1]
            within = np.append(observed[(observed >= low) & (observed <= high)], [])
            if len(within) == 0:
                raise Misuse("has no values between its Boundary.knots. Widen them.")
            inner = np.quantile(within, shares).tolist()
            if inner and (inner[0] == low or inner[-1] == high or len(set(inner)) < len(inner)):
                # Heavy ties would stack the knots, so they are spread over the distinct values.
                inner = np.quantile(np.unique([low, *within, high]), shares).tolist()
        if inner and not low < inner[0] <= inner[-1] < high:
            raise Misuse(f"has knots outside the data. Put them between {low:g} and {high:g}.")
        learned["knots"] = [low, *inner, high]
    return np.array(learned["knots"])


def bs(
    learned: Learned,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    degree: Value = 3.0,
    Boundary_knots: Value | None = None,
) -> Floats:
    values, order = numbers(_column(x)), _whole(degree, "the degree")
    if order > 20:
        raise Misuse("needs a degree of at most 20. Add knots instead.")
    return bases.b_spline_basis(
        values, _knots(learned, values, df, knots, Boundary_knots, order), order
    )


def ns(
    learned: Learned,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    Boundary_knots: Value | None = None,
) -> Floats:
    values = numbers(_column(x))
    return bases.natural_spline_basis(values, _knots(learned, values, df, knots, Boundary_knots, 1))


def cbind(first: Value, *others: Value) -> Floats:
    return np.column_stack([numbers(_column(value)) for value in (first, *others)])


def surv(time: Value, time2: Value | None = None, event: Value | None = None) -> Floats:
    """Columns (time, event) or (start, stop, event)."""
    *times, status = [_column(value) for value in (time, time2, event) if value is not None]
    if not times:
        raise Misuse("needs a time and an event, as in Surv(time, status).")
    codes = as_factor(status).without_unused()
    if not set(codes.names) <= {"0", "1", "FALSE", "TRUE"}:
        raise Misuse(
            f"needs an event of 0/1 or TRUE/FALSE, but found {listing(codes.names)}. Say which "
            f"value is the event, as in Surv(time, status == {codes.levels[-1]!r})."
        )
    return cbind(*times, as_numeric(status))


def strata(first: Value, *others: Value) -> Factor:
    """Every combination of the columns' levels."""
    joint = factor(first)
    for other in map(factor, others):
        pairs = np.where(
            is_missing(joint) | is_missing(other),
            np.nan,
            joint.codes * len(other.levels) + other.codes,
        )
        present = Factor.of_numbers(pairs)
        left, right = joint.names, other.names
        places = (divmod(int(pair), len(right)) for pair in present.levels)
        joint = Factor(present.codes, tuple(f"{left[a]}, {right[b]}" for a, b in places))
    return joint


def tokens(x: Value, length: Value = 200.0) -> Floats:
    """A document's last `length` words as numbers, for lstm."""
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
    return numbers(_column(x))


def local_term(x: Value, *others: Value, span: Value = 0.5, degree: Value = 1.0) -> Floats:
    """lo(x, span) or lo(x, z, span): the columns themselves."""
    columns = [value for value in others if not isinstance(value, float)]
    return cbind(x, *columns) if columns else numbers(_column(x))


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
    **{name: _statistic(function) for name, function in _STATISTICS.items()},
    "": lambda x: x,
    "I": lambda x: x,
    "offset": lambda x: numbers(_column(x)),
    "log": log,
    "round": round_,
    "pmin": lambda x, y: np.minimum(numbers(x), numbers(y)),
    "pmax": lambda x, y: np.maximum(numbers(x), numbers(y)),
    "ifelse": ifelse,
    "is.na": lambda x: Factor.of_flags(is_missing(_column(x))),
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
