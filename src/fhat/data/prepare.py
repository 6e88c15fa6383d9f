"""From a call's arguments, `(formula, data)` or `(X, y)`, to a sample."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fhat.data import checks, slips
from fhat.data.columns import Column, Factor, level_name
from fhat.data.design import Design, Task
from fhat.data.evaluate import BUILT_IN
from fhat.data.formula import Formula, columns_named, expand
from fhat.data.frame import Frame, as_frame, is_table
from fhat.data.sample import STRATA, Sample, learn
from fhat.data.syntax import Name, parse, quoted
from fhat.errors import DataError, FormulaError, SettingError, listing, suggestion
from fhat.numerics.arrays import is_sparse

WEIGHTS = "(weights)"


def prepare(
    first: Any,
    second: Any,
    tasks: tuple[Task, ...],
    weights: Any = None,
    missing: str = "drop",
    reserved: Collection[str] = (),
    whole_factors: bool = False,
) -> Sample:
    """`reserved` names columns that have another role, such as grouping folds; `.` skips them."""
    impute = imputes(missing)
    text, frame = formula_and_frame(first, second, tasks != ("unsupervised",), "survival" in tasks)
    if weights is not None and not isinstance(weights, str):
        frame, weights = frame.with_column(WEIGHTS, weights), WEIGHTS
    formula, notes, doubts = formula_for(text, frame, tasks, {*reserved, weights})
    doubts += text_doubts(formula, frame)
    sample = learn(text, formula, frame, tasks, weights, impute, whole_factors=whole_factors)
    return replace(
        sample,
        frame=_snapshot(sample),
        notes=(*notes, *sample.notes),
        doubts=(*doubts, *constant_factors(sample.design), *sample.doubts),
    )


def imputes(missing: str) -> bool:
    if missing not in ("drop", "impute"):
        raise SettingError(f'missing={missing!r} is not known. Use "drop" or "impute".')
    return missing == "impute"


def formula_for(
    text: str, frame: Frame, tasks: tuple[Task, ...], reserved: set[Any]
) -> tuple[Formula, list[str], list[str]]:
    """With notes and doubts about what `.` leaves out."""
    supervised = tasks != ("unsupervised",)
    formula, notes, doubts = _expand(text, frame, reserved, supervised)
    if supervised and formula.response is None:
        raise FormulaError(f"The formula '{text}' has no response. Put one before the ~.")
    if not supervised and formula.response is not None:
        raise FormulaError(
            f"This method has no response. Remove `{formula.response}` before the ~."
        )
    slips.refuse_misused_dates(text, frame)
    return formula, notes, doubts + slips.power_doubts(text)


def constant_factors(design: Design) -> list[str]:
    constant = {v: levels[0] for v, levels in design.levels.items() if len(levels) == 1}
    constant.pop(STRATA, None)
    if not constant:
        return []
    verb, result = ("is", "it has") if len(constant) == 1 else ("are", "they have")
    always = listing(map(level_name, constant.values()))
    return [f"{listing(constant)} {verb} constant (always {always}), so {result} no effect."]


def formula_and_frame(
    first: Any, second: Any, supervised: bool, survival: bool
) -> tuple[str, Frame]:
    if isinstance(first, str):
        if second is None:
            raise DataError(f"The formula '{first}' needs a table: pass it as the second argument.")
        return first, as_frame(second)
    if isinstance(second, str):
        if "~" in second:
            raise FormulaError("The formula comes first and the table second. Swap them.")
        return f"{quoted(second)} ~ .", as_frame(first)
    frame = as_frame(first)
    if not supervised:
        if second is not None:
            raise DataError("This method has no response. Pass one table, and settings by name.")
        return "~ .", frame
    if second is None:
        raise DataError("There is no response. Pass a formula and a table, or X and y.")
    if is_table(first) and hasattr(second, "reindex") and len(second) == len(frame):
        shuffled = not second.index.equals(frame.index)
        if shuffled and second.index.sort_values().equals(frame.index.sort_values()):
            raise DataError("X and y have their rows in different orders. Pass y.loc[X.index].")
    if survival and isinstance(second, tuple) and all(np.ndim(part) == 1 for part in second):
        second = pd.DataFrame(dict(enumerate(map(np.asarray, second))))
    elif survival and getattr(getattr(second, "dtype", None), "names", None):
        # Records, as scikit-survival has them, put a boolean event first.
        second = pd.DataFrame(second).pipe(lambda y: y[sorted(y, key=lambda n: y[n].dtype == bool)])
    shape = np.shape(second)
    if len(shape) == 2 and shape[1] in (2, 3) and (survival or is_table(second)):
        names = ["(start)", "(time)", "(event)"][-shape[1] :]
        for name, column in zip(names, np.asarray(second, float).T, strict=True):
            frame = frame.with_column(name, column)
        return f"Surv({', '.join(map(quoted, names))}) ~ .", frame
    given = getattr(second, "name", None)
    if isinstance(given, str) and given in frame and is_sparse(first):
        given = "(y)"  # In a bag of words, it is only a word.
    if isinstance(given, str) and given in frame:
        raise DataError(f"X has the response `{given}` among its columns. Drop it from X.")
    name = given if given and isinstance(given, str) else "y" if "y" not in frame else "(y)"
    return f"{quoted(name)} ~ .", frame.with_column(name, second)


def _expand(
    text: str, frame: Frame, reserved: set[Any], supervised: bool
) -> tuple[Formula, list[str], list[str]]:
    try:
        named, has_dot = columns_named(text)
    except FormulaError as error:
        odd = [name for name in frame.names if name in text and quoted(name) not in text]
        if not odd:
            raise
        raise FormulaError(f"{error} Here: {quoted(max(odd, key=len))}.") from None
    for name in named:
        if name not in frame and name not in BUILT_IN:
            longer = [n for n in frame.names if name in n and n in text and quoted(n) not in text]
            hint = f"Write {quoted(longer[0])}, with the backticks." if longer else ""
            raise FormulaError(
                f"The table has no column `{name}`. {hint or suggestion(name, frame.names)}"
            )
    if not has_dot:
        return expand(text, ()), [], []

    skipped = [name for name in frame.names if name in reserved and name not in named]
    find = _row_labels if supervised else _not_numeric
    labels = [] if frame.table is None else find(frame, {*named, *skipped})
    passed_over = {*skipped, *labels}
    formula = expand(text, tuple(name for name in frame.names if name not in passed_over))
    notes = [
        f"`.` leaves out `{name}`, which gives the weights or the folds."
        for name in skipped
        if name != WEIGHTS
    ]
    if labels and not supervised:
        notes.append(
            f"Left out as not numeric: {listing(labels)}. A formula may name such columns."
        )
        return formula, notes, []
    doubts = [
        f"`.` leaves out `{name}`, which has a different value in each of the "
        f"{len(frame):,} rows. Write '{text} - {quoted(name)}' to say so yourself."
        for name in labels
    ]
    return formula, notes, doubts


def _row_labels(frame: Frame, passed_over: set[str]) -> list[str]:
    candidates = (name for name in frame.text_names if name not in passed_over)
    return [name for name in candidates if checks.is_row_label(frame.column(name))]


def _not_numeric(frame: Frame, passed_over: set[str]) -> list[str]:
    """Dummy columns would enter distances and variances unseen."""
    names = []
    for name in frame.text_names:
        column = None if name in passed_over else frame.column(name)
        if isinstance(column, Factor) and not column.is_logical:
            checks.text_doubts(name, column, frame)  # Numbers stored as text are still refused.
            names.append(name)
    return names


def text_doubts(formula: Formula, frame: Frame) -> list[str]:
    """Check each text column that is used as it is."""
    doubts = []
    used = {*formula.variables, formula.response} if frame.text_names else set()
    for name in frame.text_names:
        if quoted(name) in used and isinstance(column := frame.column(name), Factor):
            doubts += checks.text_doubts(name, column, frame)
            if checks.is_row_label(column):
                raise DataError(
                    f"`{name}` has a different value in each row, such as "
                    f"{listing(column.names[:2])}, so nothing can be learned from it. Leave it out."
                )
    return doubts


def _snapshot(sample: Sample) -> Frame:
    """The user's table as it is now. Columns that are in the matrix are not copied again."""
    frame, design = sample.frame, sample.design
    if frame.selection is not None or design.fills:
        for name in design.sources if frame.table is not None else ():
            frame.column(name)  # Once converted, it is copied.
        return frame.detached({})
    if frame.block is not None:
        whole = design.is_plain and frame.matrix(design.sources) is not None
        return frame.detached({}, sample.x if whole else None)
    assert not is_sparse(sample.x)
    if design.is_plain:
        return frame.detached(dict(zip(design.sources, sample.x.T, strict=True)))
    copies: dict[str, Column] = {}
    for term in design.terms:
        if len(term.variables) == 1 and term.label not in design.levels:
            node = Name(term.label) if term.label.isidentifier() else parse(term.label)
            if isinstance(node, Name):
                copies[node.name] = sample.x[:, term.columns.start]
    return frame.detached(copies)
