"""From a test's arguments to one or two samples of the same columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.settings import flag, one_of, refuse
from fhat.data import checks
from fhat.data.arguments import numbers
from fhat.data.columns import Column, Factor, as_factor, level_name
from fhat.data.evaluate import Evaluator
from fhat.data.formula import expand, sides
from fhat.data.frame import Frame, as_frame, is_table
from fhat.data.syntax import Call, Dot, deparse, names_in, quoted, walk
from fhat.errors import DataError, FormulaError, SettingError, count, listing, suggestion
from fhat.numerics.arrays import Floats, is_sparse


def alternative_of(value: Any) -> str:
    spelled = value.replace(".", "-").replace("_", "-") if isinstance(value, str) else value
    return one_of("two-sided", "less", "greater")("alternative", spelled)


@dataclass(frozen=True, eq=False)
class Samples:
    """Rows by columns, with NaN where a value is missing. Paired samples become differences."""

    names: list[str]
    first: Floats
    second: Floats | None = None
    labels: tuple[str, str] = ("the first sample", "the second")
    single: bool = False  # whether the user gave one column, and so expects plain numbers
    paired: bool = False
    notes: tuple[str, ...] = ()

    @property
    def quantity(self) -> str:
        """What is estimated, in words."""
        of = f" of `{self.names[0]}`" if self.single and self.names[0] else ""
        if self.paired:
            return f"mean paired difference{of} ({' minus '.join(self.labels)})"
        if self.second is None:
            return f"mean{of}"
        return f"difference in means{of} ({' minus '.join(self.labels)})"

    @cached_property
    def index(self) -> pd.Index:
        return pd.Index(self.names)

    def per_column(self, values: Floats, name: str) -> Any:
        return float(values[0]) if self.single else pd.Series(values, self.index, name=name)


def samples_of(first: Any, second: Any, groups: Any, paired: Any) -> Samples:
    """From one or two columns or tables, or from a formula and a table."""
    if isinstance(first, str):
        found = _of_formula(first, as_frame(second), groups)
    elif groups is not None:
        raise SettingError('`groups` picks two levels of a formula such as "x ~ group". Omit it.')
    else:
        found = _of_values(first, second)
    if found.first.shape[1] == 0:
        raise DataError("There is no numeric column to test. Convert some to numbers.")
    if flag("paired", paired):
        if found.second is None or len(found.first) != len(found.second):
            sizes = f"{len(found.first):,} and {0 if found.second is None else len(found.second):,}"
            raise DataError(
                f"A paired test needs two samples of one size, but these have {sizes} rows. "
                "Give a row for each pair in both."
            )
        found = replace(found, first=found.first - found.second, second=None, paired=True)
    parts = (part for part in (found.first, found.second) if part is not None)
    if gaps := sum(int(np.count_nonzero(np.isnan(part))) for part in parts):
        what = count(gaps, "incomplete pair" if found.paired else "missing value")
        note = f"{what} left out{'' if found.single else ', each from its own column only'}."
        found = replace(found, notes=(*found.notes, note))
    return found


def _of_values(first: Any, second: Any) -> Samples:
    names, values, notes = numeric_columns(first)
    single = not is_table(first) and np.ndim(first) == 1
    own = getattr(first, "name", None)
    if second is None:
        return Samples([str(own or "")] if single else names, values, single=single, notes=notes)
    if np.isscalar(second):
        raise SettingError(f"The second sample is one value. For a null mean, use mu={second!r}.")
    other_names, others, _ = numeric_columns(second)
    if not other_names:
        raise DataError(
            'The second sample is not numbers. If it labels groups, use a formula: "x ~ group".'
        )
    other = getattr(second, "name", None)
    if len(names) != len(other_names):
        raise DataError(
            f"The first sample has {count(len(names), 'numeric column')} and the second has "
            f"{len(other_names):,}. Give both the same columns."
        )
    if is_table(first) and is_table(second) and set(names) == set(other_names):
        others = others[:, pd.Index(other_names).get_indexer(names)]
    found = Samples(names, values, others, single=single, notes=notes)
    if single and own and other and own != other:
        return replace(found, names=[""], labels=(f"`{own}`", f"`{other}`"))
    return replace(found, names=[str(own or "")]) if single else found


def numeric_columns(data: Any) -> tuple[list[str], Floats, tuple[str, ...]]:
    """Their names and values, and a note of the columns that are not numbers."""
    frame = as_frame(data.toarray() if is_sparse(data) else data)
    if frame.block is not None and checks.all_finite(frame.block):
        return list(frame.names), frame.block, ()
    text = _text_columns(frame, set())
    names = [name for name in frame.names if name not in text]
    return names, _matrix({name: frame.column(name) for name in names}, frame), _left_out(text)


def _text_columns(frame: Frame, passed_over: set[str]) -> list[str]:
    found = []
    for name in frame.text_names:
        column = frame.column(name)
        if name not in passed_over and isinstance(column, Factor) and not column.is_logical:
            checks.text_doubts(name, column, frame)
            found.append(name)
    return found


def _left_out(text: list[str]) -> tuple[str, ...]:
    return (f"Left out as not numeric: {listing(text)}.",) if text else ()


def _matrix(columns: dict[str, Column], frame: Frame) -> Floats:
    matrix = np.empty((len(frame), len(columns)), order="F")
    for place, (name, column) in enumerate(columns.items()):
        if (not column.is_logical) if isinstance(column, Factor) else column.ndim > 1:
            raise DataError(f"`{name}` is not a column of numbers. Put groups after the ~.")
        matrix[:, place] = numbers(column)
    if not checks.all_finite(matrix):
        checks.gaps(columns, frame)  # Refuses infinity by name.
    return matrix


def _of_formula(text: str, frame: Frame, groups: Any) -> Samples:
    left, right = sides(text)
    grouping: tuple[str, ...] = ()
    if left is None:
        left = right
    else:
        grouping = expand(f"~ {deparse(right)}", ()).variables
    if len(grouping) > 1:
        raise FormulaError(f"This test compares two groups by one column, not {listing(grouping)}.")
    parts = left.arguments if isinstance(left, Call) and left.function == "cbind" else (left,)
    reserved = set(names_in(right)) if grouping else set()
    has_dot = any(isinstance(node, Dot) for node in walk(left))
    skipped = _text_columns(frame, reserved | set(names_in(left))) if has_dot else []
    reserved.update(skipped)
    dot = tuple(name for name in frame.names if name not in reserved) if has_dot else ()
    variables = expand(f"~ {' + '.join(map(deparse, parts))}", dot).variables
    evaluator, plain = Evaluator(frame, {}, {}), {quoted(name): name for name in frame.names}
    values = _matrix({variable: evaluator.variable(variable) for variable in variables}, frame)
    names = [plain.get(variable, variable) for variable in variables]
    found = Samples(names, values, single=len(names) == 1 and not has_dot, notes=_left_out(skipped))
    if not grouping:
        return found

    name, factor = grouping[0], as_factor(evaluator.variable(grouping[0])).without_unused()
    codes = _two_levels(name, factor, groups)
    first, second = (values.T.compress(factor.codes == code, axis=1).T for code in codes)
    if unused := len(frame) - len(first) - len(second):
        note = f"{count(unused, 'row')} left out, where `{name}` is neither of the two groups."
        found = replace(found, notes=(*found.notes, note))
    a, b = (f"`{name}` = {factor.names[code]}" for code in codes)
    return replace(found, first=first, second=second, labels=(a, b))


def _two_levels(name: str, factor: Factor, groups: Any) -> list[int]:
    if groups is None:
        if len(factor.levels) != 2:
            more = f"Pick two, as in groups={factor.levels[:2]!r}, or compare them all with tukey."
            raise DataError(
                f"`{name}` has {count(len(factor.levels), 'group')}, and this test compares 2. "
                + (more if len(factor.levels) > 2 else "Use rows from both.")
            )
        return [0, 1]
    if isinstance(groups, str) or np.shape(groups) != (2,):
        raise refuse("groups", groups, f"two levels of `{name}`")
    wanted = [level_name(level) for level in groups]
    for level in wanted:
        if level not in factor.names:
            raise SettingError(
                f"`{name}` has no group `{level}`. {suggestion(level, factor.names)}"
            )
    if wanted[0] == wanted[1]:
        raise refuse("groups", groups, f"two different levels of `{name}`")
    return [factor.names.index(level) for level in wanted]
