"""Checks on a table's values, with messages in the user's own names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from fhat.data.columns import Column, Factor, any_in_row, is_missing, to_column
from fhat.data.design import source_columns
from fhat.data.evaluate import Evaluator
from fhat.data.frame import Frame, stack_columns
from fhat.data.syntax import quoted
from fhat.errors import DataError, count, listing
from fhat.numerics.arrays import Floats, Mask, is_sparse
from fhat.numerics.threads import block_rows, map_blocks

_LARGEST = 1e150  # Squares and their sums must not overflow.
_DATE = re.compile(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})($|[T ])")


def _is_clean(values: Floats) -> bool:
    """Not by a dot product, which would leave BLAS's threads spinning beside the next step."""
    return values.size == 0 or bool(values.min() >= -_LARGEST and values.max() <= _LARGEST)


def all_finite(matrix: Any) -> bool:
    if is_sparse(matrix):
        return _is_clean(matrix.data)
    size = block_rows(matrix.shape[1])
    return all(map_blocks(lambda rows: _is_clean(matrix[rows]), len(matrix), size))


def finite_copy(matrix: Any) -> Any:
    """A copy, or None if some value is not clean. Each block is checked while in the cache."""
    if is_sparse(matrix):
        return matrix.copy() if all_finite(matrix) else None
    clean = []

    def fill(rows: slice, block: Floats) -> None:
        np.copyto(block, matrix[rows])
        clean.append(_is_clean(block))

    (n, p), order = matrix.shape, "F" if matrix.flags.f_contiguous else "C"
    copy = stack_columns(n, p, fill, order)
    return copy if all(clean) else None


def gaps(values: Mapping[str, Column], frame: Frame) -> dict[str, Mask]:
    """The missing rows of each variable that has some. Infinity is an error, not a gap."""
    numeric = {name: column for name, column in values.items() if not isinstance(column, Factor)}

    names = list(numeric)

    def doubtful(some: slice) -> list[str]:
        return [name for name in names[some] if not _is_clean(numeric[name])]

    size = max((1 << 18) // max(len(frame), 1), 1)
    suspects = {name for some in map_blocks(doubtful, len(names), size) for name in some}
    found = {}
    for name, column in values.items():
        if name in suspects:
            huge = any_in_row(np.abs(numeric[name]) > _LARGEST)
            if huge.any():
                what = "infinite" if np.isinf(numeric[name][huge]).any() else f"beyond {_LARGEST:g}"
                raise DataError(
                    f"`{name.strip('`')}` is {what} at {frame.describe_rows(huge)}. Correct such "
                    "values, or make them missing so that their rows are dropped."
                )
        if (name in suspects or name not in numeric) and (missing := is_missing(column)).any():
            found[name] = missing
    return found


def with_dates(frame: Frame, names: Sequence[str]) -> Frame:
    """New rows must give dates where the training rows did: a number could count from any day."""
    for name in names:
        if frame.table is None or frame.is_dated(name) or frame.places.get(name, -1) < 0:
            continue
        column = replace(frame, selection=None).column(name)
        if is_missing(column).all():
            continue
        spelled = column.names if isinstance(column, Factor) else ["a number"]
        days = pd.to_datetime(pd.Series(spelled), format="ISO8601", errors="coerce", utc=True)
        if not isinstance(column, Factor) or days.isna().any():
            raise DataError(
                f"`{name}` held dates when the model was fitted, but now holds "
                f"{spelled[int(days.isna().argmax())]}. Give dates, or text such as 2024-01-31."
            )
        numbers = np.append(np.asarray(to_column(days, name)), np.nan)
        frame = frame.with_column(name, numbers[column.codes])
    return frame


def valid_weights(name: str, frame: Frame) -> Floats:
    weights = frame.column(name)
    if isinstance(weights, Factor):
        raise DataError(f"The weights `{name}` are not numbers. Use a numeric column.")
    if np.any(weights < 0):
        raise DataError(
            f"The weights `{name}` are negative at {frame.describe_rows(weights < 0)}. "
            "Use weights of 0 or more."
        )
    return weights


@dataclass(frozen=True)
class Omissions:
    """What was dropped from some rows, or filled in. Those of separate rows add up."""

    rows: int
    incomplete: int
    weightless: int
    causes: Counter[str]  # incomplete rows, by column
    filled: Counter[str]

    def __add__(self, other: "Omissions") -> "Omissions":
        return Omissions(*map(add, vars(self).values(), vars(other).values()))

    @property
    def kept(self) -> int:
        return self.rows - self.incomplete - self.weightless

    def remarks(self, weights: str | None) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Notes and doubts; or an error, if no row is left."""
        n, notes, doubts = self.rows, [], []
        if n == 0:
            raise DataError("The table has no rows. Check the file, or the filter that made it.")
        if any(self.filled.values()):
            filled = _tally(self.filled)
            notes.append(f"Missing values were imputed by median or commonest level: {filled}.")
        if self.incomplete:
            causes = _tally(self.causes)
            remedy = 'Leave out the columns with most gaps, or pass missing="impute".'
            if self.incomplete == n:
                raise DataError(f"Every row has a missing value: {causes}. {remedy}")
            note = f"{self.incomplete:,} of {count(n, 'row')} dropped for missing values: {causes}."
            if self.incomplete > n / 2:
                doubts.append(f"{note} {remedy}")
            else:
                notes.append(note)
        if self.weightless:
            notes.append(f"{count(self.weightless, 'row')} of weight 0 left out.")
        if self.kept == 0:
            raise DataError(f"The weights `{weights}` are all 0. Give some rows a positive weight.")
        return tuple(notes), tuple(doubts)


def usable_rows(
    values: Mapping[str, Column], weights: str | None, evaluator: Evaluator
) -> tuple[Mask | None, Omissions]:
    """Which rows to keep (None for all), and what became of the others."""
    frame, causes = evaluator.frame, Counter[str]()
    filled = Counter({name: int(is_missing(frame.column(name)).sum()) for name in evaluator.fills})
    drop, found = np.zeros(len(frame), bool), gaps(values, frame)
    for variable, missing in found.items():
        drop |= missing
        names = [variable] if variable in frame else source_columns([variable], frame)
        for name in filter(frame.__contains__, names):
            causes[name] = int((is_missing(frame.column(name)) & missing).sum())
    causes = causes or Counter({name: int(missing.sum()) for name, missing in found.items()})
    incomplete = int(np.count_nonzero(drop))
    if weights is not None:
        drop |= values[weights] == 0
    dropped = int(np.count_nonzero(drop))
    omissions = Omissions(len(frame), incomplete, dropped - incomplete, causes, filled)
    return (~drop if dropped else None), omissions


def _tally(counts: Counter[str]) -> str:
    ranked = [f"`{name}` ({n:,})" for name, n in counts.most_common() if n]
    return listing(ranked, quote="")


def is_row_label(column: Column) -> bool:
    """Whether this is text that differs in every row, such as a name or an id."""
    if not isinstance(column, Factor) or len(column.levels) < 3 or column.counts().max() > 1:
        return False
    return not (_spelled_numbers(column).mean() > 0.5 or _spelled_dates(column.names))


def _spelled_dates(names: Sequence[str]) -> bool:
    """Whether most of these levels look like dates."""
    some = names[:: len(names) // 50 + 1]
    return sum(bool(_DATE.match(name)) for name in some) > 0.7 * len(some)


def _spelled_numbers(column: Factor) -> Mask:
    """Which levels are numbers, perhaps with a currency sign, separators or a per cent sign."""
    pattern = r"\s*[-+−(]?[$€£¥]?\s?[-+]?(?:\d[\d,.' \xa0]*|[.,]\d+)(?:[eE][-+]?\d+)?\s?[%€)]?\s*"
    return pd.Series(column.names, dtype=object).str.fullmatch(pattern).to_numpy(bool)


def text_doubts(name: str, column: Factor, frame: Frame) -> list[str]:
    """Refuse text that is really numbers, and point out levels that are probably one."""
    column = column.without_unused()
    names, doubts = column.names, []
    if not column.declared and any(map(str.isdigit, "".join(names[:: len(names) // 50 + 1]))):
        numeric = _spelled_numbers(column)
        as_levels = f"write factor({quoted(name)}) in its place if they are labels"
        if len(names) > 12 and _spelled_dates(names):
            odd = [level for level in names if not _DATE.match(level)]
            cause = (
                f"but has {listing(odd, 3)}. Correct those"
                if odd
                else "as text. Use pd.to_datetime"
            )
            raise DataError(f"`{name}` holds dates, {cause}, or {as_levels}.")
        mostly = column.counts()[numeric].sum() >= 0.7 * column.counts().sum()
        if mostly and not numeric.all() and numeric.sum() > 2 * (~numeric).sum():
            stray = np.append(~numeric, False)[column.codes]
            raise DataError(
                f"`{name}` is mostly numbers, but has {listing(np.array(names)[~numeric], 4)} at "
                f"{frame.describe_rows(stray)}. Correct those cells or make them missing, or "
                f"{as_levels}."
            )
        if numeric.all() and len(names) > 12:
            raise DataError(
                f"`{name}` holds numbers as text, such as {listing(names[:3])}. "
                f"Convert it to numbers, or {as_levels}."
            )
    spellings: dict[str, list[str]] = {}
    for level in names:
        plain = " ".join(unicodedata.normalize("NFKC", level).casefold().split())
        spellings.setdefault(plain.removesuffix("."), []).append(level)
    alike = [listing(group, quote="'") for group in spellings.values() if len(group) > 1]
    if alike:
        doubts.append(
            f"`{name}` has levels that differ only in case or spaces, or a last point: "
            f"{'; '.join(alike[:4])}. They are fitted as different levels; spell them alike if "
            "they are one."
        )
    return doubts
