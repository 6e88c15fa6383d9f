"""Searches for the best columns of each size (ISL section 6.1), from cross-products alone.

The columns and the response are scaled to unit length. Nothing in Python does these searches
without a refit for each subset.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.semidefinite import independent_columns
from fhat.numerics.threads import stop_if_cancelled

# A column is dependent once others leave less than this of its sum of squares, which is about what
# rounding leaves in cross-products.
DEPENDENT = 1e-12
_TIE = 1e-10


class Products(NamedTuple):
    row: Callable[[int], Floats]  # one column's products with all columns
    with_response: Floats  # the response has unit length too
    usable: Floats  # 1, or 0 for a constant column


class Subsets(NamedTuple):
    """The chosen columns of each size from 1, and their least-squares fits."""

    members: list[Ints]
    slopes: Floats  # (sizes, p)
    unexplained: Floats  # the share of the response's sum of squares
    complete: bool = True  # whether the last of them spans all the columns


def forward(products: Products, most: int) -> Subsets:
    """Forward selection, as a Cholesky factorisation that pivots on the gain: O(p most^2)."""
    pull, left = products.with_response.copy(), products.usable.copy()
    root, rotated, order = np.zeros((most, len(pull))), np.zeros(most), list[int]()
    for size in range(most):
        stop_if_cancelled()
        gain = np.where(left > DEPENDENT, pull**2 / np.maximum(left, DEPENDENT), -1.0)
        if gain.max() < 0:
            break
        best = int((gain >= gain.max() * (1 - _TIE)).argmax())
        length = left[best] ** 0.5
        root[size] = (products.row(best) - root[:size, best] @ root[:size]) / length
        rotated[size] = pull[best] / length
        pull -= rotated[size] * root[size]
        left -= root[size] ** 2
        left[best] = 0.0
        order.append(best)
    found = _nested(np.array(order, np.intp), root[: len(order), order], rotated, len(pull))
    return found._replace(complete=bool(left.max() <= DEPENDENT))


def backward(gram: Floats, with_response: Floats) -> Subsets:
    """Backward elimination, in O(p^3). It starts without the later of dependent columns."""
    columns = np.flatnonzero(independent_columns(gram, np.full(len(gram), 100 * DEPENDENT)))
    inverse = np.linalg.inv(gram[np.ix_(columns, columns)])
    slopes, order = inverse @ with_response[columns], columns.copy()
    for last in range(len(columns) - 1, 0, -1):
        stop_if_cancelled()
        worst = int((slopes[: last + 1] ** 2 / inverse.diagonal()[: last + 1]).argmin())
        pair, swapped = [worst, last], [last, worst]
        order[pair], slopes[pair], inverse[pair] = order[swapped], slopes[swapped], inverse[swapped]
        inverse[:, pair] = inverse[:, swapped]
        share = inverse[last, :last] / inverse[last, last]
        slopes[:last] -= share * slopes[last]
        inverse[:last, :last] -= share[:, None] * inverse[last, :last]
    lower = np.asarray(np.linalg.cholesky(gram[np.ix_(order, order)]), float)
    return _nested(order, lower.T, np.linalg.solve(lower, with_response[order]), len(gram))


def _nested(order: Ints, upper: Floats, rotated: Floats, width: int) -> Subsets:
    """The fits to the first 1, 2, ... columns of `order`, from their Cholesky factor."""
    rotated, slopes = rotated[: len(order)], np.zeros((len(order), width))
    slopes[:, order] = np.cumsum(np.linalg.inv(np.triu(upper)) * rotated, axis=1).T
    members = [order[:size] for size in range(1, len(order) + 1)]
    return Subsets(members, slopes, np.maximum(1 - np.cumsum(rotated**2), 0.0))
