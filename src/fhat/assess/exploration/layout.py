"""How a description's figures are laid out as tables."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fhat.data.columns import Factor
from fhat.data.frame import Frame
from fhat.display.numbers import date, number, shortened
from fhat.display.values import Table
from fhat.errors import count
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.summaries import STATISTICS

if TYPE_CHECKING:
    from fhat.assess.exploration.describe import Description

_MOST_COLUMNS = 100
_TALLY_WIDTH = 56
_MOST_LEVELS, _MOST_GROUPED_LEVELS = 6, 12
_GROUPS_ACROSS, _MOST_GROUPS = 4, 24
_HEADINGS = dict(
    zip(STATISTICS, ("N", "Missing", "Mean", "SD", "Min", "Q1", "Median", "Q3", "Max"), strict=True)
) | {"column": ""}


def time_kinds(frame: Frame) -> dict[str, str]:
    """The columns of dates ("M") and durations ("m"), which count in days."""
    dtypes = () if frame.table is None else frame.table.dtypes.items()
    return {str(name): dtype.kind for name, dtype in dtypes if dtype.kind in "Mm"}


def _date_writer(figures: Floats) -> Callable[[float], str]:
    """Among whole days, a median halfway between two has no time of day."""
    whole_days = not np.any(figures[:, [4, 8]] % 1 > 0)
    return lambda days: date(np.floor(days) if whole_days else days)


def _writer(figures: Floats) -> Callable[[float], str]:
    """Enough digits to show a column's spread, however far from zero it lies."""
    low, high = np.fmin.reduce(figures[:, 4]), np.fmax.reduce(figures[:, 8])
    digits = 4
    if np.isfinite([low, high]).all() and low < high:
        digits += max(int(np.log10(max(abs(low), abs(high)) / (high - low))), 0)
    return lambda value: number(value, min(digits, 15))


def _commonest(counts: Array, most: int) -> Array:
    """All levels in order if they are few, and else the commonest."""
    return (
        np.arange(len(counts)) if len(counts) <= most else np.argsort(-counts, kind="stable")[:most]
    )


def plain_tables(result: "Description", whole: bool = False) -> list[Table]:
    most = len(result.names) if whole else _MOST_COLUMNS
    kinds, numbers, dates, factors = time_kinds(result.frame), [], [], []
    for name, figures in islice(zip(result.numeric, result.figures, strict=True), most):
        _, missing, mean, sd, *quantiles = figures[0]
        if kinds.get(name) == "M":
            dates.append([name, int(missing), *map(_date_writer(figures), quantiles[::2])])
        else:
            write, label = _writer(figures), f"{name} (days)" if name in kinds else name
            numbers.append([label, int(missing), write(mean), number(sd), *map(write, quantiles)])
    for name, factor in islice(result.factors.items(), most):
        factors.append([name, result.missing[name], len(factor.levels), _tally(factor, whole)])
    tables = []
    for title, rows, headings, total in (
        ("Numbers", numbers, [_HEADINGS[name] for name in STATISTICS[1:]], len(result.numeric)),
        ("Dates", dates, ["Missing", "First", "Median", "Last"], 0),
        ("Categories", factors, ["Missing", "Levels", "Counts"], len(result.factors)),
    ):
        if rows:
            frame = pd.DataFrame(rows, columns=["", *headings])
            frame = frame if result.incomplete else frame.drop(columns="Missing")
            note = f"{count(total - most, 'more column')} not shown." * (total > most)
            right = headings if title == "Numbers" else ()
            tables.append(Table(frame, title, note, most_rows=most, right=right))
    return tables


def _tally(factor: Factor, whole: bool) -> str:
    """The commonest levels; in a printout, as many as a line has room for."""
    counts, names = factor.counts(), factor.names
    levels = _commonest(counts, _MOST_LEVELS)
    parts = [
        f"{names[level] if whole else shortened(names[level])} ({counts[level]:,})"
        for level in levels
    ]
    while not whole and len(counts) > _MOST_LEVELS and len(", ".join(parts)) > _TALLY_WIDTH:
        parts.pop()
    return ", ".join(parts + ["…"] * (len(counts) > len(parts)))


def grouped_tables(result: "Description", whole: bool = False) -> list[Table]:
    """A column per group, as in a paper's first table. Many groups continue in further tables."""
    labels, sizes = result.groups.labels, np.bincount(result.groups.codes)
    shown = len(labels) if whole else min(len(labels), _MOST_GROUPS)
    names = result.names
    rows: list[list[str]] = []
    places, kinds = {name: at for at, name in enumerate(result.numeric)}, time_kinds(result.frame)
    for name in names if whole else names[:_MOST_COLUMNS]:
        if name in places:
            lines = _number_rows(result.figures[places[name], :shown], kinds.get(name) == "M")
        else:
            lines = _level_rows(result.factors[name], result.groups.codes, shown)
        rows += [["" if at else name, *line] for at, line in enumerate(lines)]
    frame = pd.DataFrame([["N", "", *(f"{size:,}" for size in sizes[:shown])], *rows])
    headings = {"0": "", "1": ""} | {str(at): label for at, label in enumerate(labels, 2)}
    frame.columns = pd.Index(list(headings)[: shown + 2])
    hidden = shown < len(labels) or (len(names) > _MOST_COLUMNS and not whole)
    note = "Only the first columns and groups are shown: `.table` and `.counts` have all." * hidden
    across = shown if shown <= _GROUPS_ACROSS + 1 else _GROUPS_ACROSS
    return [
        Table(
            frame[["0", "1", *frame.columns[first + 2 : first + 2 + across]]],
            f"By {' and '.join(result.by)}{', continued' * bool(first)}",
            note * (first + across >= shown),
            headings,
            most_rows=len(frame),
            right=list(headings)[2:],
        )
        for first in range(0, shown, across)
    ]


def _number_rows(figures: Floats, as_dates: bool) -> Iterator[list[str]]:
    write = (_date_writer if as_dates else _writer)(figures)
    n, missing, mean, sd, low, _, median, _, high = figures.T
    if missing.any():
        yield ["N (missing)", *(f"{a:,.0f} ({b:,.0f})" for a, b in zip(n, missing, strict=True))]
    if not as_dates:
        yield [
            "Mean (SD)",
            *(f"{write(m)} ({number(s)})" for m, s in zip(mean, sd, strict=True)),
        ]
    yield ["Median", *map(write, median)]
    yield ["Range", *(f"{write(a)} to {write(b)}" for a, b in zip(low, high, strict=True))]


def _level_rows(factor: Factor, groups: Array, shown: int) -> Iterator[list[str]]:
    def tally(rows: Array) -> Array:
        return np.bincount(groups[rows], minlength=shown)[:shown]

    known, levels = tally(factor.codes >= 0), _commonest(factor.counts(), _MOST_GROUPED_LEVELS)
    names = factor.names
    lines = [(names[level], tally(factor.codes == level)) for level in levels]
    if len(levels) < len(names):
        lines.append((f"({len(names) - len(levels):,} others)", known - sum(n for _, n in lines)))
    for label, counts in lines:
        yield [
            label,
            *(f"{n:,} ({n / max(of, 1):.1%})" for n, of in zip(counts, known, strict=True)),
        ]
    if (missing := tally(factor.codes < 0)).any():
        yield ["(missing)", *(f"{n:,}" for n in missing)]
