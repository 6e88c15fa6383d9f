"""Explains, in the user's names, why a linear model leaves a coefficient unestimated."""

from itertools import product

import numpy as np

from fhat.data.columns import level_name
from fhat.data.design import Design
from fhat.data.parts import Source
from fhat.errors import UnsuitableError, count, listing
from fhat.numerics.factorisation import ColumnSpace

_MOST_EXPLAINED = 8


def require_enough_rows(sample: Source) -> None:
    coefficients = sample.design.width + sample.design.intercept
    if len(sample) < coefficients:
        raise UnsuitableError(
            f"{count(len(sample), 'row')} cannot determine {coefficients:,} coefficients. "
            "Use fewer terms, or a method that selects or shrinks them, such as lasso."
        )


def aliasing_doubts(design: Design, space: ColumnSpace) -> list[str]:
    aliased, kept = np.flatnonzero(~space.kept), np.flatnonzero(space.kept)
    doubts = []
    for column, relation in zip(aliased[:_MOST_EXPLAINED], space.relations.T, strict=False):
        name = design.columns[column]
        involved = np.abs(relation) * space.spread[kept] > 1e-6 * space.spread[column]
        is_zero = space.spread[column] == 0 and space.centre[column] == 0
        if is_zero and (cell := _cell(design, column)):
            cause = f"The cell {cell} is empty, so the coefficient of `{name}`"
        elif space.spread[column] <= 1e-14 * abs(space.centre[column]) or not involved.any():
            cause = f"`{name}` is constant, so its coefficient"
        else:
            others = listing(design.columns[other] for other in kept[involved])
            cause = f"`{name}` is a linear combination of {others} (aliased), so its coefficient"
        doubts.append(f"{cause} is not estimated.")
    if len(aliased) > _MOST_EXPLAINED:
        rest = listing(design.columns[column] for column in aliased[_MOST_EXPLAINED:])
        doubts.append(f"Also aliased, and not estimated: {rest}.")
    return doubts


def exact_fit_doubt(design: Design) -> str:
    return (
        f"The predictors give `{design.response}` exactly, so the tests reflect only rounding. "
        "Check that none of them is computed from the response."
    )


def _cell(design: Design, column: int) -> str:
    """The combination of levels that a column of an interaction of factors marks."""
    term = next(term for term in design.terms if column < term.columns.stop)
    if len(term.variables) < 2 or not all(variable in design.levels for variable in term.variables):
        return ""
    choices = [
        [f"`{variable}` = {level_name(level)}" for level in design.levels[variable][reduced:]]
        for variable, reduced in zip(term.variables, term.contrasts, strict=True)
    ]
    return ", ".join(list(product(*choices[::-1]))[column - term.columns.start][::-1])
