"""Standardising a network's inputs, in double precision, on their way to single."""

from dataclasses import dataclass

import numpy as np

from fhat.numerics.arrays import Array, Floats, centre_and_spread, reciprocal_or_zero
from fhat.numerics.threads import block_rows, map_blocks

LARGEST_INPUT = 1e18  # so that float32 holds an input, and sums of them


@dataclass(frozen=True, eq=False)
class Scaling:
    centre: Floats
    factor: Floats

    @classmethod
    def none(cls, columns: int) -> "Scaling":
        return cls(np.zeros(columns), np.ones(columns))

    @classmethod
    def standard(cls, x: Floats, groups: Array | None = None) -> "Scaling":
        """Columns of one group, such as a channel's pixels or a series' lags, are scaled alike."""
        width = max(16, (1 << 22) // len(x))  # Columns are taken in strips, to spare memory.
        strips = map_blocks(lambda part: centre_and_spread(x[:, part], 0), x.shape[1], width)
        centre, spread = np.concatenate(strips, axis=1)
        if groups is not None:
            sizes, first = np.bincount(groups), centre[np.unique(groups, return_index=True)[1]]
            gaps = centre - first[groups]
            shift = np.bincount(groups, gaps) / sizes
            variance = np.bincount(groups, spread**2 + (gaps - shift[groups]) ** 2) / sizes
            centre, spread = (first + shift)[groups], np.sqrt(variance)[groups]
        return cls(centre, reciprocal_or_zero(spread))

    def __call__(self, x: Floats) -> Array:
        scaled = np.empty(x.shape, np.float32)

        def fill(rows: slice) -> None:
            values = x[rows] - self.centre
            values *= self.factor
            np.clip(values, -LARGEST_INPUT, LARGEST_INPUT, out=scaled[rows])

        map_blocks(fill, len(x), block_rows(x.shape[1]))
        return scaled
