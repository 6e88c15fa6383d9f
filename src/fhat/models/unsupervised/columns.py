"""What the unsupervised methods share: standardising columns, and naming rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.settings import refuse, whole
from fhat.data.checks import is_row_label
from fhat.data.columns import Factor, as_factor
from fhat.data.frame import Frame
from fhat.data.sample import Sample
from fhat.errors import DataError, UnsuitableError, count, listing
from fhat.numerics.arrays import Array, Floats, Ints, centre_and_spread, reciprocal_or_zero
from fhat.numerics.scaled_columns import weighted_centre_and_spread
from fhat.numerics.threads import block_rows, map_blocks

_MOST_CANDIDATES = 200
_MANY_CELLS = 500_000  # From here on, working in blocks beats a centred copy.


@dataclass(frozen=True, eq=False)
class Scaling:
    centre: Floats
    spread: Floats  # standard deviations; exactly 0 for a constant column
    scaled: bool

    @classmethod
    def of(cls, x: Floats, scaled: bool) -> "Scaling":
        if x.size < _MANY_CELLS:
            return cls(*centre_and_spread(x), scaled)
        n = len(x)
        centre, spread = weighted_centre_and_spread(x, np.full(n, 1 / n))
        return cls(centre, spread * np.sqrt(n / (n - 1)), scaled)

    @property
    def factor(self) -> Floats:
        return reciprocal_or_zero(self.spread) if self.scaled else np.ones(len(self.spread))

    @property
    def total_variance(self) -> float:
        return float(np.square(self.spread * self.factor).sum())

    def __call__(self, x: Floats) -> Floats:
        """A new matrix, in C order."""
        points, factor = np.empty(x.shape), self.factor

        def fill(rows: slice) -> None:
            np.subtract(x[rows], self.centre, out=points[rows])
            if self.scaled:
                points[rows] *= factor

        map_blocks(fill, len(x), block_rows(4 * x.shape[1]))
        return points

    def restored(self, points: Floats) -> Floats:
        """In the columns' own units."""
        return self.centre + (points * self.spread if self.scaled else points)

    def doubts(self, names: Sequence[str]) -> tuple[str, ...]:
        constant = np.flatnonzero(self.spread == 0).tolist()
        if len(constant) == len(self.spread):
            raise DataError(
                "Every row is the same, so there is no pattern to find. Check the data."
            )
        if not (self.scaled and len(constant)):
            return ()
        return (
            f"{listing(names[at] for at in constant)} {'is' if len(constant) == 1 else 'are'} "
            "constant and cannot be scaled, so given zero variance.",
        )

    def describe(self) -> str:
        return f"{len(self.spread):,}, {'standardised' if self.scaled else 'unscaled'}"


def require_table(name: str, sample: Sample) -> None:
    if sample.x.shape[1] == 0:
        raise UnsuitableError(
            f"{name} found no numeric column. Convert some to numbers, or name text columns in a "
            "formula such as '~ a + b' to use their indicators."
        )
    if len(sample) < 2:
        raise UnsuitableError(f"{name} needs at least 2 complete rows, but there is only 1.")


def counts_to_try(name: str, value: Any) -> int | tuple[int, ...]:
    """Checks a setting that is one whole number, or several to choose among."""
    if isinstance(value, str) or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        return whole(1)(name, value)
    values = [whole(1)(name, each) for each in islice(value, _MOST_CANDIDATES + 1)]
    if not 0 < len(values) <= _MOST_CANDIDATES:
        raise refuse(name, value, f"from 1 to {_MOST_CANDIDATES} whole numbers")
    return tuple(sorted(set(values)))


def by_first_appearance(labels: Array) -> tuple[Ints, Array]:
    """The labels renumbered from 0 in the order that they first occur, and the old ones."""
    return pd.factorize(labels)


def row_names(frame: Frame) -> list[str]:
    """The index; or, where that only counts rows, a text column that names each."""
    if frame.index.dtype.kind in "iu":
        for name in frame.text_names:
            if is_row_label(frame.column(name)):
                return texts_for_rows(frame, name, "labels")
    return [str(label) for label in frame.labels]


def factor_for_rows(frame: Frame, values: Any, option: str) -> Factor:
    """From a column's name, or from a value for each row of the table or each row used."""
    if not isinstance(values, str):
        if np.ndim(values) == 1 and len(values) == len(frame) != len(frame.index):
            frame = Frame({}, frame.labels)
        elif np.ndim(values) != 1 or len(values) != len(frame.index):
            raise refuse(option, values, f"a column's name, or {count(len(frame), 'value')}")
        frame, values = frame.with_column(option, values), option
    return as_factor(frame.column(values)).without_unused()


def texts_for_rows(frame: Frame, values: Any, option: str) -> list[str]:
    found = factor_for_rows(frame, values, option)
    names = [*found.names, "NA"]
    return [names[code] for code in found.codes]
