"""The functions of a formula that make curves: polynomials and splines."""

import numpy as np

from fhat.data.arguments import (
    Learned,
    Misuse,
    Value,
    numbers,
    observed_values,
    one_column,
    sorted_numbers,
    whole_number,
)
from fhat.numerics import bases
from fhat.numerics.arrays import Floats


def poly(learned: Learned, x: Value, degree: Value = 1.0, raw: Value = False) -> Floats:
    values, highest = numbers(one_column(x)), whole_number(degree, "the degree")
    if raw:
        return np.float_power(values[:, None], np.arange(1, highest + 1))
    if not learned:
        observed = observed_values(values)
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
        observed = observed_values(x)
        limits = (
            [observed.min(), observed.max()] if ends is None else sorted_numbers(ends, "the ends")
        )
        if len(limits) != 2 or not np.isfinite(limits).all() or limits[0] == limits[1]:
            raise Misuse("needs Boundary.knots to be two numbers, as in c(0, 100).")
        low, high = map(float, limits)
        inner = [] if knots is None else sorted_numbers(knots, "knots")
        if knots is None and df is not None:
            shares = np.linspace(0, 1, whole_number(df, "df", free) - free + 2)[1:-1]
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
    values, order = numbers(one_column(x)), whole_number(degree, "the degree")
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
    values = numbers(one_column(x))
    return bases.natural_spline_basis(values, _knots(learned, values, df, knots, Boundary_knots, 1))
