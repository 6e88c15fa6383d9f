"""Weighted means and centred cross-products, which merge across blocks of rows.

Moments are only ever merged, never subtracted: one held-out 1e9 would cost a total all its digits.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.threads import block_rows, map_pieces


@dataclass(frozen=True, eq=False)
class Moments:
    rows: int
    weight: float
    mean: Floats
    products: Floats  # the weighted sum of (row - mean)(row - mean)'

    def merged(self, other: "Moments") -> "Moments":
        if self.rows == 0 or other.rows == 0:
            return self if other.rows == 0 else other
        weight, gap = self.weight + other.weight, other.mean - self.mean
        products = np.outer(gap, gap)
        products *= self.weight * other.weight / weight
        products += self.products
        products += other.products
        mean = self.mean + gap * (other.weight / weight)
        return Moments(self.rows + other.rows, weight, mean, products)


def merge(parts: Iterable[Moments]) -> Moments:
    return reduce(Moments.merged, parts)


def moments(
    x: Floats, y: Floats | None = None, weights: Floats | None = None, rows: Ints | None = None
) -> Moments:
    """Of the columns of `x`, then those of `y`, over all rows or the given ones.

    It takes O(n p^2) time and O(p^2) memory. A constant column gets products of exactly 0.
    """
    n, p = len(x) if rows is None else len(rows), x.shape[1]
    extra = np.empty((len(x), 0)) if y is None else y if y.ndim == 2 else y[:, None]
    width = p + extra.shape[1]
    if n == 0:
        return Moments(0, 0.0, np.zeros(width), np.zeros((width, width)))

    def of_block(span: slice) -> Moments:
        chosen = span if rows is None else rows[span]
        source = x[chosen]
        block = np.empty((len(source), width), order="F" if x.flags.f_contiguous else "C")
        first = np.append(source[0], extra[chosen][0])
        np.subtract(source, first[:p], out=block[:, :p])
        np.subtract(extra[chosen], first[p:], out=block[:, p:])
        shares = np.ones(len(block)) if weights is None else weights[chosen]
        total = float(shares.sum())
        mean = shares @ block / total
        block -= mean
        if weights is not None:
            block *= np.sqrt(shares)[:, None]
        return Moments(len(block), total, first + mean, block.T @ block)

    # Each block costs a merge of p^2 values, so wide data takes taller blocks.
    size = max(block_rows(width), 4 * width)
    return merge(map_pieces(lambda spans: merge(map(of_block, spans)), n, size))
