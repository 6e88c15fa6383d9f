"""Weighted means and centred cross-products, which merge across blocks of rows.

Moments are only ever merged, never subtracted: one held-out 1e9 would cost a total all its digits.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.threads import block_rows, map_pieces

_WORTH_A_THREAD = 30_000  # cells
_WORTH_A_KERNEL = 2_000_000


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
        products = gap[:, None] * gap
        products *= self.weight * other.weight / weight
        products += self.products
        products += other.products
        mean = self.mean + gap * (other.weight / weight)
        return Moments(self.rows + other.rows, weight, mean, products)

    def spread(self) -> Floats:
        """Each column's standard deviation, with divisor n."""
        return np.sqrt(self.products.diagonal() / self.weight)

    def about(self, centred: bool) -> tuple[Floats, Floats]:
        """The means and the products about them; or else zeros and the products about zero."""
        if centred:
            return self.mean, self.products
        return np.zeros_like(self.mean), self.products + self.weight * np.outer(
            self.mean, self.mean
        )


def product(a: Any, b: Any) -> Floats:
    """`a @ b`, but freeing the GIL for a long product with a small result, as `@` does not."""
    dense = isinstance(a, np.ndarray) and isinstance(b, np.ndarray)
    if dense and a.size + b.size > _WORTH_A_THREAD and a.flags.forc and b.flags.forc:
        return np.dot(a, b)
    return a @ b


def merge(parts: Iterable[Moments]) -> Moments:
    return reduce(Moments.merged, parts)


def complements(parts: Sequence[Moments], others: Moments | None = None) -> Iterator[Moments]:
    """For each part in turn, all the rest merged: O(k log k) merges in O(log k) memory."""
    if len(parts) == 1:
        assert others is not None
        yield others
        return
    halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    for own, rest in (halves, halves[::-1]):
        yield from complements(own, merge(rest if others is None else [others, *rest]))


def moments(
    x: Floats, y: Floats | None = None, weights: Floats | None = None, rows: Ints | None = None
) -> Moments:
    """Of the columns of `x`, then those of `y`, over all rows or the given ones.

    It takes O(n p^2) time and O(p^2) memory. A constant column gets products of exactly 0.
    """
    extra = _as_columns(y, len(x))
    n, width = len(x) if rows is None else len(rows), x.shape[1] + extra.shape[1]
    if n == 0:
        return _nothing(width)

    def of_span(span: slice) -> Moments:
        own = span if rows is None else rows[span]
        return _of_block(_gathered(x, own), extra[own], None if weights is None else weights[own])

    return merge(map_pieces(lambda spans: merge(map(of_span, spans)), n, _block_size(width)))


def group_moments(
    x: Floats, y: Floats | None, weights: Floats | None, labels: Ints, groups: int
) -> list[Moments]:
    """`moments` of the rows with each label from 0, reading the rows about once in all."""
    extra = _as_columns(y, len(x))
    width = x.shape[1] + extra.shape[1]
    if x.size >= _WORTH_A_KERNEL and weights is None and x.flags.forc and groups <= 100:
        from fhat.numerics.dealt_moments import dealt_moments

        return dealt_moments(x, extra, labels.astype(np.intp), groups)
    small = labels.astype(np.min_scalar_type(groups))  # NumPy sorts narrow integers by radix.

    def of_blocks(spans: list[slice]) -> list[Moments]:
        totals = [_nothing(width)] * groups
        for span in spans:
            rows = span.start + np.argsort(small[span], kind="stable")
            ends = np.cumsum(np.bincount(labels[span])).tolist()
            # Columns are gathered for all groups at once, or each cache line would be read often.
            by_group = _gathered(x, rows) if x.flags.f_contiguous else None
            for group, (start, end) in enumerate(pairwise([0, *ends])):
                if end > start:
                    own = rows[start:end]
                    block = _gathered(x, own) if by_group is None else by_group[start:end]
                    part = _of_block(block, extra[own], None if weights is None else weights[own])
                    totals[group] = totals[group].merged(part)
        return totals

    pieces = map_pieces(of_blocks, len(x), _block_size(width) * max(groups // 3, 1))
    return [merge(parts) for parts in zip(*pieces, strict=True)]


def _as_columns(y: Floats | None, n: int) -> Floats:
    return np.empty((n, 0)) if y is None else y if y.ndim == 2 else y[:, None]


def _nothing(width: int) -> Moments:
    return Moments(0, 0.0, np.zeros(width), np.zeros((width, width)))


def _block_size(width: int) -> int:
    """Each block costs a merge of p^2 values, so wide data takes taller blocks."""
    return max(block_rows(width), 4 * width)


def _gathered(x: Floats, rows: slice | Ints) -> Floats:
    """A copy of some rows, in the same layout."""
    if isinstance(rows, slice):
        return np.array(x[rows], float)
    if x.flags.f_contiguous:
        return np.asarray(x.T.take(rows, axis=1, mode="clip").T, float)
    return np.asarray(x.take(rows, axis=0) if x.flags.c_contiguous else x[rows], float)


def _of_block(block: Floats, others: Floats, weights: Floats | None) -> Moments:
    """It overwrites `block`."""
    (n, p), others = block.shape, np.array(others, float)
    roots = np.ones(n) if weights is None else np.sqrt(weights)
    weight, origin = float(roots @ roots), []
    for part in (block, others):
        # From a point near the mean, the products lose no digits when they are centred below.
        few = slice(None, None, max(n // 64, 1) if weights is None else 1)
        shares = np.square(roots[few])
        origin.append(part[0] + shares @ (part[few] - part[0]) / shares.sum())
        part -= origin[-1]
        if weights is not None:
            part *= roots[:, None]
    beside = np.column_stack([others, roots])
    products = np.empty((p + beside.shape[1],) * 2)
    products[:p, :p], products[p:, p:] = product(block.T, block), beside.T @ beside
    products[p:, :p] = product(beside.T, block)
    products[:p, p:] = products[p:, :p].T
    gap = products[-1, :-1] / weight
    centred = products[:-1, :-1] - weight * (gap[:, None] * gap)
    return Moments(n, weight, np.concatenate(origin) + gap, centred)
