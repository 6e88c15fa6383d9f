"""Which rows each resample holds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fhat.errors import SettingError
from fhat.numerics.arrays import Array, Ints
from fhat.numerics.randomness import RRandom, generator

MOST_R_DRAWS = 200_000_000
_DRAWS_PER_STREAM = 1 << 17
_MOST_PER_STREAM = 16
_MOST_LEFT_OUT = 1000


@dataclass(frozen=True, eq=False)
class Scheme:
    """A resample picks units with replacement: rows, groups of rows, or the starts of blocks.

    Resamples come in runs of `stride`, each from its own random stream, so they do not depend on
    how the work is shared out.
    """

    rows: int
    seed: int
    block: int = 1
    groups: Ints | None = None  # each row's, from 0 with none skipped
    drawn: Array | None = None  # (repeats, picks), if they came from R's stream

    @cached_property
    def units(self) -> int:
        return self.rows if self.groups is None else int(self.groups.max()) + 1

    @property
    def picks(self) -> int:
        return -(-self.units // self.block)

    @property
    def stride(self) -> int:
        return max(min(_DRAWS_PER_STREAM // self.rows, _MOST_PER_STREAM), 1)

    def from_r(self, stream: RRandom, repeats: int) -> "Scheme":
        """As R's boot does it: every resample's first pick, then every second pick, and so on."""
        if repeats * self.picks > MOST_R_DRAWS:
            raise SettingError(
                f"R's order of drawing holds all {repeats * self.picks:,} draws at once, past the "
                f"limit of {MOST_R_DRAWS:,}. Use a whole number as the seed."
            )
        drawn = np.empty(repeats * self.picks, np.min_scalar_type(self.units))
        for part in np.array_split(drawn, len(drawn) // _DRAWS_PER_STREAM + 1):
            part[:] = stream.sample(self.units, len(part), replace=True) - 1
        return replace(self, drawn=drawn.reshape(self.picks, repeats).T)

    def resamples(self, numbers: range) -> Iterator[Ints]:
        """The rows of each. `numbers` starts at a multiple of `stride`."""
        for first in numbers[:: self.stride]:
            size = min(self.stride, numbers.stop - first)
            if self.drawn is None:
                picked = generator(self.seed, first).integers(self.units, size=(size, self.picks))
            else:
                picked = self.drawn[first : first + size].astype(np.intp)
            yield from map(self._rows_of, picked)

    def _rows_of(self, picked: Ints) -> Ints:
        if self.groups is not None:
            return np.arange(self.rows).repeat(
                np.bincount(picked, minlength=self.units)[self.groups]
            )
        if self.block == 1:
            return picked
        # Blocks wrap round, so that the first and last rows are drawn as often as the others.
        return (picked[:, None] + np.arange(self.block)).ravel()[: self.rows] % self.rows

    def jackknife(self) -> "Jackknife":
        """Leaves out a row, a group or a block in turn; past 1,000 of them, several at random."""
        unit = np.arange(self.rows) // self.block if self.groups is None else self.groups
        return Jackknife((generator(self.seed).permutation(self.picks) % _MOST_LEFT_OUT)[unit])


@dataclass(frozen=True, eq=False)
class Jackknife:
    parts: Ints
    stride = 1

    def __len__(self) -> int:
        return int(self.parts.max()) + 1

    def resamples(self, numbers: range) -> Iterator[Ints]:
        return (np.flatnonzero(self.parts != part) for part in numbers)
