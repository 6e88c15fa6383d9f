"""The design: what training rows taught a formula, replayed on any other rows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np

from fhat.data.arguments import Learned
from fhat.data.columns import Column, Factor, Level, as_factor, level_name
from fhat.data.evaluate import BUILT_IN, Evaluator
from fhat.data.formula import Formula
from fhat.data.frame import Frame, stack_columns
from fhat.data.syntax import Call, deparse, names_in, parse
from fhat.errors import DataError, listing
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.threads import map_blocks

MOST_CELLS = 2_000_000_000  # 16 GB of float64

Task = Literal["regression", "classification", "survival", "unsupervised"]


class Term(NamedTuple):
    label: str
    variables: tuple[str, ...]
    columns: slice  # of the matrix, which never has a column of ones
    contrasts: tuple[bool, ...]  # per variable: whether a factor gives up its baseline here


@dataclass(frozen=True, eq=False)
class Design:
    text: str  # the formula as the user wrote it
    formula: Formula
    task: Task
    sources: tuple[str, ...]  # the table's columns that predictions need
    levels: Mapping[str, tuple[Level, ...]] = field(default_factory=dict)  # of factor variables
    widths: Mapping[str, int] = field(default_factory=dict)  # of variables such as poly(x, 3)
    learned: Mapping[str, Learned] = field(default_factory=dict)
    fills: Mapping[str, Level] = field(default_factory=dict)  # imputed values, by column
    classes: tuple[Level, ...] = ()
    weights: str | None = None  # the column that holds them
    impute: bool = False
    dates: tuple[str, ...] = ()  # the sources that held dates
    whole_factors: bool = False  # for trees: one column of codes in place of a factor's dummies

    @property
    def intercept(self) -> bool:
        return self.formula.intercept

    @property
    def response(self) -> str:
        return self.formula.response or ""

    @property
    def row_wise(self) -> bool:
        """Whether a row's columns depend on that row alone, so that folds can share one matrix."""
        return not self.fills and is_row_wise(self.learned)

    @property
    def notes(self) -> tuple[str, ...]:
        said = f"Dates are counted in days since 1970-01-01: {listing(self.dates)}."
        return (said,) if self.dates else ()

    @property
    def spans_same_columns(self) -> bool:
        """Whether relearning on other rows would only recombine the columns and the intercept."""
        if self.row_wise or self.fills or not self.intercept:
            return self.row_wise
        crossed = {variable for term in self.formula.terms if len(term) > 1 for variable in term}
        alone = {term[0] for term in self.formula.terms if len(term) == 1} - crossed
        return all(
            call in alone
            and call.startswith(("poly(", "scale("))
            and not any(call in other for other in self.formula.variables if other != call)
            for call, state in self.learned.items()
            if state
        )

    @cached_property
    def is_plain(self) -> bool:
        """Whether the matrix is just the source columns, side by side."""
        return not (self.levels or self.fills) and self.formula.bare_columns == self.sources

    @cached_property
    def _without_dummies(self) -> set[str]:
        crossed = {variable for term in self.formula.terms if len(term) > 1 for variable in term}
        return self.levels.keys() - crossed if self.whole_factors else set()

    def _has_dummies(self, variable: str) -> bool:
        return variable in self.levels and variable not in self._without_dummies

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """R's rule: a factor keeps every level if the term without it is not in the model."""
        terms, start = [], 0
        margins: set[frozenset[str]] = {frozenset()}
        needs_constant = not self.intercept
        for variables in self.formula.terms:
            contrasts = []
            for variable in variables:
                reduced = True
                if variable in self.levels:
                    rest = frozenset(variables) - {variable}
                    reduced = rest in margins or any(rest <= earlier for earlier in margins)
                    reduced, needs_constant = reduced and not needs_constant, False
                contrasts.append(reduced)
            if self.levels:
                margins.add(frozenset(variables))
            width = prod(map(self._width, variables, contrasts))
            columns = slice(start, start := start + width)
            terms.append(Term(":".join(variables), variables, columns, tuple(contrasts)))
        return tuple(terms)

    @property
    def width(self) -> int:
        if self.is_plain:
            return len(self.sources)
        return self.terms[-1].columns.stop if self.terms else 0

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The matrix's columns, named as R names them."""
        if self.is_plain:
            return self.formula.variables
        return tuple(
            ":".join(reversed(parts))
            for term in self.terms
            for parts in product(*map(self._names, term.variables[::-1], term.contrasts[::-1]))
        )

    @property
    def coefficient_names(self) -> list[str]:
        return ["(Intercept)"] * self.intercept + list(self.columns)

    def sources_of(self, variable: str) -> list[str]:
        return [name for name in names_in(parse(variable)) if name in self.sources]

    def evaluator(self, frame: Frame) -> Evaluator:
        return Evaluator(frame, dict(self.learned), dict(self.fills))

    def level_codes(self, variable: str, values: Column) -> Array:
        """Positions among the training levels: -1 is missing, and -2 is unseen."""
        return as_factor(values).codes_among(self.levels[variable])

    def matrix(self, values: Mapping[str, Column], n: int) -> Floats:
        """From each variable's values. A missing or unseen level gives NaN."""
        if n * self.width > MOST_CELLS:
            widest = max(self.terms, key=lambda term: term.columns.stop - term.columns.start)
            raise DataError(
                f"{n:,} rows by {self.width:,} columns is past the limit of {MOST_CELLS:,} cells. "
                f"The widest term is `{widest.label}`: remove it, or pool its levels with lump()."
            )
        coded: dict[str, Any] = {}
        for variable, column in values.items():
            if variable in self.levels:
                coded[variable] = self.level_codes(variable, column)
            elif isinstance(column, Factor):
                coded[variable] = _numbers_in_new_rows(variable, column)
            else:
                coded[variable] = column

        if self.is_plain:
            return side_by_side([coded[variable] for variable in self.formula.variables], n)

        def fill(rows: slice, block: Floats) -> None:
            for term in self.terms:
                columns, *others = self._parts(term, coded, rows)
                for other in others:  # The first variable's columns change fastest.
                    columns = (other[:, :, None] * columns[:, None, :]).reshape(len(block), -1)
                block[:, term.columns] = columns

        return stack_columns(n, self.width, fill, order="F")

    def _parts(self, term: Term, coded: Mapping[str, Array], rows: slice) -> Iterator[Floats]:
        for variable, reduced in zip(term.variables, term.contrasts, strict=True):
            values = coded[variable][rows]
            if not self._has_dummies(variable):
                yield values.reshape(len(values), -1)
                continue
            places = np.arange(len(self.levels[variable]))
            indicators = (places[:, None] == values).T.astype(float)
            indicators[values < 0] = np.nan
            if reduced and _sums_to_zero(variable):
                yield indicators[:, :-1] - indicators[:, -1:]
            else:
                yield indicators[:, reduced:]

    def _width(self, variable: str, reduced: bool) -> int:
        if self._has_dummies(variable):
            return len(self.levels[variable]) - reduced
        return self.widths.get(variable, 1)

    def _names(self, variable: str, reduced: bool) -> list[str]:
        width = self._width(variable, reduced)
        if self._has_dummies(variable) and not (reduced and _sums_to_zero(variable)):
            return [variable + level_name(level) for level in self.levels[variable][reduced:]]
        if self._has_dummies(variable):
            call = parse(variable)
            variable = deparse(call.arguments[0]) if isinstance(call, Call) else variable
        elif width == 1:
            return [variable]
        return [f"{variable}{number}" for number in range(1, width + 1)]


def is_row_wise(learned: Mapping[str, Learned]) -> bool:
    """Whether no call has learned anything that other rows would teach differently."""
    return all(call.startswith("relevel(") for call, state in learned.items() if state)


def side_by_side(columns: list[Floats], n: int) -> Floats:
    """Whole columns at a time, so that the threads seldom wait for each other."""
    matrix = np.empty((n, len(columns)), order="F")

    def copy(span: slice) -> None:
        for place in range(span.start, span.stop):
            matrix[:, place] = columns[place]

    map_blocks(copy, len(columns), max((1 << 18) // max(n, 1), 1))
    return matrix


def source_columns(variables: Iterable[str], frame: Frame) -> tuple[str, ...]:
    """The columns that these variables read."""
    names = []
    for variable in variables:
        plain = variable in frame and variable.isidentifier()
        names += [variable] if plain else names_in(parse(variable))
    return tuple(name for name in dict.fromkeys(names) if name in frame or name not in BUILT_IN)


def _sums_to_zero(variable: str) -> bool:
    return variable.startswith("contr.sum(")


def _numbers_in_new_rows(variable: str, column: Factor) -> Floats:
    words = column.without_unused()
    if words.levels and not words.is_logical:
        raise DataError(
            f"`{variable}` was numeric when the model was fitted, but now holds text, such as "
            f"{listing(words.names, 3)}. Make it numeric, with empty cells for missing values."
        )
    return np.array([*words.levels, np.nan], float)[words.codes]
