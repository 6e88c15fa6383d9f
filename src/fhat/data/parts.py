"""A table too large to hold, which a method visits a part at a time."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from fhat.data.design import Design
from fhat.data.frame import Frame, as_frame
from fhat.data.sample import Sample, replay
from fhat.numerics.arrays import Array
from fhat.numerics.rows import Part, Rows

Result = TypeVar("Result")

MOST_COLUMNS = 5000  # of a design whose cross-products are held


class Partitioned(Protocol):
    def __len__(self) -> int:
        """About how many parts there are."""

    def head(self, rows: int) -> pd.DataFrame:
        """Every column of the first rows."""

    def map(
        self, function: Callable[..., Result], columns: Sequence[str], *beside: Sequence[Any]
    ) -> Iterator[Result]:
        """`function(frame, *items)` of each part in order, with an item from each of `beside`.

        The parts are the same in every pass. The function may be sent to another machine.
        """


@dataclass(frozen=True, eq=False)
class Parts:
    table: Partitioned
    columns: tuple[str, ...]  # all that the design reads
    preview: Sample  # every level and class, and some rows of each part
    sizes: tuple[int, ...]  # the usable rows of each part
    notes: tuple[str, ...]
    doubts: tuple[str, ...]
    recode: Callable[[Sample], Sample] | None = None
    _results: dict[Any, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return sum(self.sizes)

    @property
    def design(self) -> Design:
        return self.preview.design

    @property
    def n_classes(self) -> int:
        return self.preview.n_classes

    def each(self, function: Callable[..., Result], *per_row: Array) -> Iterator[Result]:
        """`function` of each part that has usable rows, and of its share of each array."""
        return (result for size, result in self._visit(function, self.columns, *per_row) if size)

    def rows(self, response: Callable[[Sample], Array] = attrgetter("y")) -> Rows:
        def visit(function: Callable[[Part], Any]) -> Iterator[Any]:
            return self.each(lambda part: function(part.rows(response).preview))

        return Rows(self.preview.rows(response).preview, len(self), visit)

    def cached(self, compute: Callable[["Parts"], Result]) -> Result:
        if compute not in self._results:
            self._results[compute] = compute(self)
        return self._results[compute]

    def recoded(self, recode: Callable[[Sample], Sample]) -> "Parts":
        """With a step that may drop rows or refuse them, which costs a pass to count them."""
        parts = replace(self, recode=recode)
        return replace(parts, sizes=tuple(size for size, _ in parts._visit(len, self.columns)))

    def outline(self, names: Collection[str]) -> Sample:
        """The usable rows with only these columns: enough to deal them into folds."""
        table = pd.DataFrame(index=pd.RangeIndex(len(self)))
        if names:
            columns = [*dict.fromkeys([*self.columns, *names])]
            each = self._visit(lambda part: part.frame.to_pandas()[list(names)], columns)
            table = stacked([found for size, found in each if size])
        return Sample(self.design, as_frame(table), np.empty((len(self), 0)), np.empty(0))

    def _visit(
        self, function: Callable[..., Any], columns: Sequence[str], *per_row: Array
    ) -> Iterator[tuple[int, Any]]:
        shares = (np.split(values, np.cumsum(self.sizes)[:-1]) for values in per_row)
        return self.table.map(
            partial(_on_part, self.design, self.recode, function), columns, *shares
        )


Source: TypeAlias = Sample | Parts


def _on_part(
    design: Design, recode: Any, function: Callable[..., Any], frame: Frame, *shares: Array
) -> tuple[int, Any]:
    if design.weights is not None:
        frame = frame.take(np.asarray(frame.column(design.weights)) > 0)
    if len(frame) == 0:
        return 0, None
    # The design has every level of the usable rows, so an unseen one marks a row to drop.
    sample, _ = replay(design, frame, refuse_unseen=False, response=bool(design.response))
    if len(sample) == 0:
        return 0, None
    if design.weights is not None:
        sample = replace(sample, weights=np.array(sample.frame.column(design.weights)))
    sample = recode(sample) if recode else sample
    return len(sample), function(sample, *shares)


def stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One above another. Categories keep their order, though each table may have its own."""
    tables = [table for table in tables if len(table)] or tables[:1]
    whole = pd.concat(tables, ignore_index=True)
    for name, dtype in tables[0].dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype) and whole[name].dtype != dtype:
            whole[name] = union_categoricals([table[name] for table in tables], ignore_order=True)
    return whole
