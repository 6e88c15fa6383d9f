"""Standardising a network's inputs, in double precision, on their way to single."""

from dataclasses import dataclass

import numpy as np

from fhat.numerics.arrays import Array, Floats, centre_and_spread, reciprocal_or_zero
from fhat.numerics.threads import block_rows, map_blocks

LARGEST_INPUT = 1e18  # so that float32 holds an input, and sums of them
_MOST_VALUES = 1 << 20  # in a block of rows, which for images may be very wide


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
        groups = np.arange(x.shape[1]) if groups is None else groups
        size = _rows_at_once(x)
        blocks = np.array(map_blocks(lambda rows: centre_and_spread(x[rows], 0), len(x), size))
        shares = np.diff([*range(0, len(x), size), len(x)]) / len(x)

        def pooled(values: Floats) -> Floats:
            return (np.bincount(groups, shares @ values) / np.bincount(groups))[groups]

        # Measured from one of its own values, a constant group has no spread at all.
        origin = x[0, np.unique(groups, return_index=True)[1]][groups]
        gaps = blocks[:, 0] - origin
        shift = pooled(gaps)
        spread = np.sqrt(pooled(blocks[:, 1] ** 2 + (gaps - shift) ** 2))
        return cls(origin + shift, reciprocal_or_zero(spread))

    def __call__(self, x: Floats) -> Array:
        scaled = np.empty(x.shape, np.float32)

        def fill(rows: slice) -> None:
            values = x[rows] - self.centre
            values *= self.factor
            np.clip(values, -LARGEST_INPUT, LARGEST_INPUT, out=scaled[rows])

        map_blocks(fill, len(x), _rows_at_once(x))
        return scaled


def _rows_at_once(x: Floats) -> int:
    return min(block_rows(x.shape[1]), max(_MOST_VALUES // x.shape[1], 16))
