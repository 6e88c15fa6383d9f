"""Learns a design from a table in parts: the same one that the whole table would teach.

One pass picks a row for each level and class, and the usual learning then runs on those rows.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fhat.data import checks
from fhat.data.columns import Column, Factor, Level
from fhat.data.design import Task, is_row_wise, source_columns
from fhat.data.evaluate import Evaluator
from fhat.data.formula import Formula
from fhat.data.frame import Frame, as_frame
from fhat.data.parts import MOST_COLUMNS, Partitioned, Parts, stacked
from fhat.data.prepare import constant_factors, formula_for, imputes, text_doubts
from fhat.data.sample import Lessons, learn, outcome_values, predictor_values, typical_values
from fhat.errors import DataError, FormulaError, SettingError

_HEAD_ROWS = 10_000  # more than the levels allowed, so a column of labels is known by these
_PREVIEW_CELLS = 1_000_000
_NUMBERS_SHOWN = 64  # distinct values of a numeric response; so many are not classes


class _Survey(NamedTuple):
    omissions: checks.Omissions
    rows: pd.DataFrame  # some of the usable ones
    spread: list[int]  # which of those are evenly spaced
    examples: dict[tuple[str, Level], int]  # and which has each variable's each level


def prepare_parts(
    text: str,
    table: Partitioned,
    tasks: tuple[Task, ...],
    weights: Any,
    missing: str,
    reserved: Collection[str],
) -> Parts:
    """As `prepare`."""
    impute, head = imputes(missing), as_frame(table.head(_HEAD_ROWS))
    if not isinstance(weights, str | None):
        raise SettingError("For a table in parts, `weights` must name one of its columns.")
    formula, notes, doubts = formula_for(text, head, tasks, {*reserved, weights})
    text_doubts(formula, head)  # Numbers stored as text are refused before any pass.
    for name in filter(None, [weights, *reserved]):
        head.column(name)
    predictors = [*formula.variables, *formula.offsets, *formula.strata]
    variables = [*predictors, *filter(None, [formula.response])]
    columns = tuple(dict.fromkeys([*source_columns(variables, head), *filter(None, [weights])]))

    lessons = Lessons({}, {})
    for name in source_columns(predictors, head) if impute else ():
        lessons.fills.update(typical_values(_whole(table, [name]), (name,)))
    for variable in variables:
        if _needs_whole_columns(variable, head):
            frame = _whole(table, source_columns([variable], head))
            fills = {} if variable == formula.response else lessons.fills
            Evaluator(frame, lessons.learned, fills).variable(variable)
        elif "relevel(" in variable:  # The head has shown that the level exists.
            Evaluator(head, lessons.learned, lessons.fills).variable(variable)

    omissions, chosen = _survey(table, columns, formula, weights, lessons)
    dropped, worries = reduce(add, omissions).remarks(weights)
    frame = as_frame(stacked(chosen))
    doubts += text_doubts(formula, frame)
    preview = learn(text, formula, frame, tasks, weights, impute, lessons)
    _require_few(preview.design.width, "The formula makes")
    return Parts(
        table,
        columns,
        preview,
        tuple(part.kept for part in omissions),
        (*notes, *dropped, *preview.design.notes),
        (*doubts, *constant_factors(preview.design), *worries),
    )


def _whole(table: Partitioned, names: Sequence[str]) -> Frame:
    return as_frame(stacked(list(table.map(Frame.to_pandas, names))))


def _needs_whole_columns(variable: str, head: Frame) -> bool:
    """Whether it learns from the rows, as `poly` and `scale` do."""
    evaluator = Evaluator(head, {}, {})
    with suppress(FormulaError):  # The first rows may be too few to learn from.
        evaluator.variable(variable)
        return not is_row_wise(evaluator.learned)
    return True


def _survey(
    table: Partitioned, columns: Sequence[str], formula: Formula, weights: Any, lessons: Lessons
) -> tuple[list[checks.Omissions], list[pd.DataFrame]]:
    quota = max(_PREVIEW_CELLS // (max(len(columns), 20) * max(len(table), 1)), 1)
    omissions, chosen, seen = [], [], dict[str, set[Level]]()
    for found in table.map(partial(_survey_part, formula, weights, lessons, quota), columns):
        rows = set(found.spread)
        for (variable, level), row in found.examples.items():
            known = seen.setdefault(variable, set())
            enough = isinstance(level, float) and len(known) > _NUMBERS_SHOWN
            if level not in known and not enough:
                known.add(level)
                rows.add(row)
                _require_few(len(known), f"`{variable}` makes")
        omissions.append(found.omissions)
        chosen.append(found.rows.iloc[sorted(rows)])
    return omissions, chosen


def _survey_part(
    formula: Formula, weights: str | None, lessons: Lessons, quota: int, frame: Frame
) -> _Survey:
    evaluator = Evaluator(frame, *lessons)
    values = predictor_values(formula, evaluator)
    outcome = outcome_values(formula.response, weights, evaluator)
    keep, omissions = checks.usable_rows(values | outcome, weights, evaluator)
    usable = np.arange(len(frame)) if keep is None else np.flatnonzero(keep)
    examples = {
        (variable, level): usable[place]
        for variable, column in (values | outcome).items()
        if isinstance(column, Factor) or variable == formula.response
        for level, place in _first_rows(variable, column[usable]).items()
    }
    spread = usable[:: max(len(usable) // quota, 1)]
    rows = np.union1d(spread, np.array([*examples.values()], np.intp))
    return _Survey(
        omissions,
        frame.take(rows).to_pandas(),
        np.searchsorted(rows, spread).tolist(),
        {key: int(np.searchsorted(rows, row)) for key, row in examples.items()},
    )


def _first_rows(variable: str, column: Column) -> dict[Level, int]:
    """Where each level first occurs; or each of the first few numbers."""
    if isinstance(column, Factor):
        firsts = pd.Series(column.codes).drop_duplicates()
        _require_few(len(firsts), f"`{variable}` makes")
        return {column.names[code]: row for row, code in firsts.items()}
    firsts = pd.Series(column if column.ndim == 1 else column[:, 0]).drop_duplicates()
    return {float(value): row for row, value in firsts[:_NUMBERS_SHOWN].items()}


def _require_few(columns: int, cause: str) -> None:
    if columns > MOST_COLUMNS:
        raise DataError(
            f"{cause} more than {MOST_COLUMNS:,} columns, the limit for a table in parts. "
            "Use fewer terms, or pool rare levels with lump()."
        )
