"""R's `summary` of a table, overall or by group."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fhat.assess.exploration import layout
from fhat.assess.exploration.columns import Groups, groups_of, is_factor, named, table_of
from fhat.data import checks
from fhat.data.columns import Factor, as_factor, is_missing
from fhat.data.frame import Frame
from fhat.display.calls import recorded
from fhat.display.chart import Chart
from fhat.display.values import Block, Doubt, Summary, Text, shows_summary
from fhat.errors import DataError, count, listing, warn
from fhat.numerics.summaries import STATISTICS, summarise
from fhat.numerics.threads import parallel_map, row_blocks

if TYPE_CHECKING:
    from fhat.display.figure import Figure

MOST_GROUPS = 10_000
MOST_CELLS = 20_000_000
_VALUES_AT_ONCE = 1 << 18


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Description:
    frame: Frame
    groups: Groups
    names: tuple[str, ...]
    numeric: tuple[str, ...]
    factors: dict[str, Factor]
    figures: np.ndarray  # (numeric columns, groups, STATISTICS)
    incomplete: int  # rows with a missing value
    doubts: tuple[str, ...]

    @property
    def by(self) -> list[str]:
        return list(self.groups.keys)

    @property
    def table(self) -> pd.DataFrame:
        """A row per numeric column and group. Dates count as days since 1970."""
        columns, groups, _ = self.figures.shape
        figures = dict(zip(STATISTICS, self.figures.reshape(-1, len(STATISTICS)).T, strict=True))
        figures |= {name: figures[name].astype(int) for name in ("n", "missing")}
        return self._keyed(
            np.repeat(self.numeric, groups), np.tile(range(groups), columns), figures
        )

    @property
    def counts(self) -> pd.DataFrame:
        """A row per factor, group and level that occurs: `count`, and `share` of known values."""
        parts = [pd.DataFrame({"column": [], "group": [], "level": [], "count": [], "share": []})]
        for name, factor in self.factors.items():
            known, size = factor.codes >= 0, len(factor.levels)
            groups = self.groups.codes[known]
            cells, tally = np.unique(groups * size + factor.codes[known], return_counts=True)
            group, level = np.divmod(cells, max(size, 1))
            part = {"column": name, "group": group, "level": np.array(factor.names, object)[level]}
            share = tally / np.bincount(groups)[group]
            parts.append(pd.DataFrame(part | {"count": tally, "share": share}))
        found = pd.concat(parts[1:] or parts, ignore_index=True)
        return self._keyed(found.pop("column"), found.pop("group").to_numpy(int), dict(found))

    @cached_property
    def missing(self) -> pd.Series:
        """How many values each column lacks."""
        gaps = dict(zip(self.numeric, self.figures[..., 1].sum(axis=1), strict=True))
        gaps |= {name: is_missing(factor).sum() for name, factor in self.factors.items()}
        return pd.Series({name: gaps[name] for name in self.names}, dtype=int)

    def _keyed(self, names: Any, groups: Any, figures: dict[Any, Any]) -> pd.DataFrame:
        keys = {
            f"{name}_group" if name in ("column", *figures) else name: levels.array[groups]
            for name, levels in self.groups.keys.items()
        }
        return pd.DataFrame({"column": names, **keys, **figures})

    def finding(self) -> str:
        numeric, factors = len(self.numeric), len(self.factors)
        text = f"{count(len(self.frame), 'row')} of {count(numeric + factors, 'column')}"
        dated = sum(map(self.frame.is_dated, self.numeric))
        kinds = {"numeric": numeric - dated, "categorical": factors, "of dates": dated}
        if len(present := [f"{n:,} {kind}" for kind, n in kinds.items() if n]) > 1:
            text += f" ({', '.join(present)})"
        if self.by:
            text += f", in {count(len(self.groups.keys), 'group')} by {listing(self.by)}"
        if not self.incomplete:
            return f"{text}. No value is missing."
        gaps = self.missing[self.missing > 0].sort_values(ascending=False, kind="stable")
        where = listing((f"`{name}` ({n:,})" for name, n in gaps.items()), 4, quote="")
        return f"{text}. Values are missing from {count(self.incomplete, 'row')}, in {where}."

    def summary(self) -> Summary:
        tables = layout.grouped_tables(self) if self.by else layout.plain_tables(self)
        blocks: list[Block] = [*tables, *map(Text, self._notes()), *map(Doubt, self.doubts)]
        return Summary("Description", blocks, self.finding())

    def _notes(self) -> list[str]:
        low = np.fmin.reduce(self.figures[..., STATISTICS.index("min")], axis=1)
        high = np.fmax.reduce(self.figures[..., STATISTICS.index("max")], axis=1)
        constant = [name for name, same in zip(self.numeric, low == high, strict=True) if same]
        constant += [name for name, f in self.factors.items() if np.count_nonzero(f.counts()) == 1]
        labels = [name for name, factor in self.factors.items() if checks.is_row_label(factor)]
        notes = {"Always the same": constant, "Different in every row": labels}
        return [f"{what}: {listing(names)}." for what, names in notes.items() if names]

    def to_markdown(self) -> str:
        from fhat.display import markdown

        return "\n\n".join(map(markdown.block, self._whole_tables())) + "\n"

    def to_latex(self) -> str:
        """The tables need the package booktabs."""
        from fhat.display import latex

        return "\n\n".join(map(latex.block, self._whole_tables())) + "\n"

    def _whole_tables(self) -> list[Any]:
        return (layout.grouped_tables if self.by else layout.plain_tables)(self, whole=True)

    def charts(self) -> list[Chart]:
        """Each column's distribution; by group, if there are groups."""
        from fhat.assess.exploration.overview import distributions

        return distributions(self)

    def plot(self) -> "Figure":
        from fhat.display.figure import to_figure

        return to_figure(self.charts(), 4 if len(self.names) > 9 else None)


@recorded
def describe(data: Any, columns: Any = None, *, by: Any = None) -> Description:
    """Summarise each column: quartiles, mean, SD and gaps of numbers, and counts of categories.

    `by` names one or more columns to group by, and gives a table of N, mean (SD), median and
    range. The figures are in `.table` and `.counts`; `.to_markdown()` and `.to_latex()` export.

    >>> import fhat as fh
    >>> chicks = fh.datasets.load("ChickWeight").query("Time == 21")
    >>> fh.describe(chicks, "weight", by="Diet").table["median"].tolist()
    [166.0, 212.5, 281.0, 237.0]
    """
    frame = table_of(data)
    groups = groups_of(frame, by, MOST_GROUPS)
    names = named(frame, columns) or [name for name in frame.names if name not in groups.keys]
    if not names:
        raise DataError("The table has no column but those in `by`. Omit `by` to count them.")
    factors = {name: as_factor(frame.column(name)) for name in names if is_factor(frame, name)}
    numeric = tuple(name for name in names if name not in factors)
    if len(numeric) * len(groups.keys) > MOST_CELLS:
        raise DataError(
            f"{len(numeric):,} columns in {len(groups.keys):,} groups are past the limit of "
            f"{MOST_CELLS:,} summaries. Name fewer columns."
        )
    figures = _figures(frame, numeric, groups)
    gappy = [numeric[place] for place in np.flatnonzero(figures[..., 1].any(axis=1))]
    incomplete = np.zeros(len(frame), bool)
    for name in (*gappy, *factors):
        incomplete |= is_missing(frame.column(name))

    doubts = [doubt for name in factors for doubt in _text_doubts(name, factors[name], frame)]
    infinite = np.isinf(figures[..., STATISTICS.index("min") :]).any(axis=(1, 2))
    if infinite.any():
        doubts.append(
            f"There are infinite values in {listing(np.array(numeric)[infinite])}, which models "
            "refuse and pictures leave out. Correct them, or make them missing."
        )
    warn(doubts)
    kept = replace(frame, converted=dict(factors)).detached({})  # for pictures drawn later
    return Description(
        kept, groups, (*names,), numeric, factors, figures, int(incomplete.sum()), (*doubts,)
    )


def _text_doubts(name: str, factor: Factor, frame: Frame) -> list[str]:
    """What a model would refuse is, in a first look, something to point out."""
    try:
        return checks.text_doubts(name, factor, frame)
    except DataError as fault:
        return [str(fault)]


def _figures(frame: Frame, names: tuple[str, ...], groups: Groups) -> np.ndarray:
    members = groups.rows() if len(groups.keys) > 1 else None

    def of_block(span: slice) -> np.ndarray:
        block = np.array([frame.column(name) for name in names[span]])
        if members is None:
            return summarise(block)[:, None]
        return np.stack([summarise(block.take(rows, axis=1)) for rows in members], axis=1)

    spans = row_blocks(0, len(names), max(_VALUES_AT_ONCE // len(frame), 1))
    empty = np.empty((0, len(groups.keys), len(STATISTICS)))
    return np.concatenate([empty, *parallel_map(of_block, spans)])
