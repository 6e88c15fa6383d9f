"""The t statistics of many columns under many permutations, as one matrix product per block.

Relabelling leaves a column's total sum of squares as it is, so the pooled t statistic follows from
the sum over the first group alone. With one sample, signs are flipped instead.
"""

from collections.abc import Callable, Iterator
from itertools import combinations, product
from math import comb
from typing import TypeVar

import numpy as np

from fhat.numerics.arrays import Floats
from fhat.numerics.randomness import RRandom, Seed, generator
from fhat.numerics.threads import map_pieces, row_blocks, stop_if_cancelled

Result = TypeVar("Result")

_BLOCK_CELLS = 1 << 18
LEAST_UNEXPLAINED = 1e-14
_SAME = 1e-9  # Statistics this close are equal but for rounding.


class Permutations:
    """Rows of labels: 1 or 0 for the first or second group; or, with one sample, signs.

    If there are no more than `wanted` arrangements, each is taken once and the test is `exact`.
    """

    def __init__(self, first: int, second: int, wanted: int, seed: Seed) -> None:
        self.first, self.n, self.seed = first, first + second, seed
        self.observed = (np.arange(self.n) < first).astype(float)
        every = comb(self.n, min(first, second, 64)) if second else 2 ** min(first, 64)
        self.exact = every <= wanted and not isinstance(seed, RRandom)
        self.count = every if self.exact else wanted

    def map(self, function: Callable[[Iterator[Floats]], Result], width: int) -> list[Result]:
        """`function` of each run of blocks, which are sized for results of `width` columns."""
        size = max(_BLOCK_CELLS // max(self.n, width), min(32, 16 * _BLOCK_CELLS // self.n), 1)
        if self.exact or isinstance(self.seed, RRandom):
            rows, row = self._in_turn(), np.dtype((float, self.n))
            spans = row_blocks(0, self.count, size)
            return [function(np.fromiter(rows, row, span.stop - span.start) for span in spans)]
        return map_pieces(lambda spans: function(map(self._drawn, spans)), self.count, size)

    def _drawn(self, span: slice) -> Floats:
        stop_if_cancelled()
        random, shape = generator(self.seed, span.start), (span.stop - span.start, self.n)
        if self.first == self.n:
            return 2.0 * random.integers(0, 2, shape, np.int8) - 1
        labels = np.tile(self.observed, (shape[0], 1))
        return random.permuted(labels, axis=1, out=labels)

    def _in_turn(self) -> Iterator[Floats]:
        stream = self.seed.copy() if isinstance(self.seed, RRandom) else None
        if self.first == self.n:
            if stream is None:
                yield from map(np.array, product((1.0, -1.0), repeat=self.n))
            while stream is not None:
                yield 2.0 * stream.sample(2, self.n, replace=True) - 3
            return
        chosen = (
            combinations(range(self.n), self.first)
            if stream is None
            else (stream.sample(self.n)[: self.first] - 1 for _ in range(self.count))
        )
        for rows in chosen:
            labels = np.zeros(self.n)
            labels[list(rows)] = 1.0
            yield labels


class PermutedT:
    """Columns of `values`, the first sample above the second, each with some variation."""

    def __init__(self, values: Floats, two_samples: bool) -> None:
        seen = ~np.isnan(values)
        if two_samples:
            values = values - np.nanmin(values, axis=0)
            values -= np.nanmean(values, axis=0)
        values = np.where(seen, values, 0.0)
        self.unit = values / np.linalg.norm(values, axis=0)
        self.sizes, self.two_samples = seen.sum(axis=0), two_samples
        self.df = self.sizes - 1.0 - two_samples
        self.seen = None if seen.all() else seen.astype(float)

    def __call__(self, labels: Floats) -> Floats:
        """(permutations, columns). It is 0 where missing values leave a group empty."""
        r = self.correlations(labels)
        return r * np.sqrt(self.df / np.maximum(1 - r * r, LEAST_UNEXPLAINED))

    def correlations(self, labels: Floats) -> Floats:
        """Of each column with each row of labels."""
        sums, n = labels @ self.unit, self.sizes
        if self.two_samples:
            first = labels[0].sum() if self.seen is None else labels @ self.seen
            sums *= np.sqrt(n / np.maximum(first * (n - first), 1))
        else:
            sums /= np.sqrt(n)
        return sums


def threshold(observed: Floats, scale: Floats | float = 1.0) -> Floats:
    """What a permuted statistic must reach to count as at least as large as the observed one."""
    return observed - _SAME * np.maximum(np.abs(observed), scale)
