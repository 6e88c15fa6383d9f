"""Gaussian classes: their moments, the axes that sphere them, and their posteriors.

scikit-learn's solvers copy the rows of each class and judge rank by an absolute tolerance, so their
answers change with the units. Here rank is judged on correlations.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import Array, Floats, Mask, reciprocal_or_zero
from fhat.numerics.moments import Moments, group_moments
from fhat.numerics.semidefinite import independent_columns
from fhat.numerics.threads import block_rows, map_blocks, map_pieces

# A direction with less than this share of the largest variance, among correlations, is rounding.
_SINGULAR = 1e-11
_INVOLVED = 1e-4


@dataclass(frozen=True, eq=False)
class ClassMoments:
    """All that discriminant analysis needs of the rows. Summaries of separate rows merge."""

    each: tuple[Moments, ...]

    def merged(self, other: "ClassMoments") -> "ClassMoments":
        return ClassMoments(tuple(map(Moments.merged, self.each, other.each)))

    @property
    def counts(self) -> Array:
        return np.array([part.rows for part in self.each])

    @property
    def means(self) -> Floats:
        return np.array([part.mean for part in self.each])


def class_moments(x: Floats, y: Array, classes: int) -> ClassMoments:
    """`y` holds positions below `classes`. O(n p^2) time, and O(classes p^2) memory."""
    return ClassMoments(tuple(group_moments(x, None, None, y, classes)))


def class_spreads(x: Floats, y: Array, classes: int) -> tuple[Floats, Floats]:
    """Each class's column means and sums of squares; exactly 0 where constant. O(n p classes).

    Every class must have a row.
    """
    origin = x[[int((y == k).argmax()) for k in range(classes)]]

    def of_block(rows: slice) -> Floats:
        members = (np.arange(classes)[:, None] == y[rows]).astype(float)
        shifted = origin.take(y[rows], axis=0)
        sums = np.dot(members, np.subtract(x[rows], shifted, out=shifted))  # dot frees the GIL.
        return np.stack([sums, np.dot(members, np.square(shifted, out=shifted))])

    size = block_rows(x.shape[1] // 2)
    pieces = map_pieces(lambda run: reduce(np.add, map(of_block, run)), len(x), size)
    sums, squares = np.sum(pieces, axis=0)
    shift = sums / np.bincount(y, minlength=classes)[:, None]
    return origin + shift, np.maximum(squares - sums * shift, 0)


class Sphering(NamedTuple):
    axes: Floats  # (columns, rank): rows times these have unit covariance
    spread: Floats  # each column's standard deviation
    dependent: Mask  # the varying columns that take part in a linear relation
    log_determinant: float  # of the covariance, if it has full rank


def sphering(covariance: Floats) -> Sphering:
    spread = np.sqrt(covariance.diagonal())
    factor = reciprocal_or_zero(spread)
    variances, directions = np.linalg.eigh(covariance * factor * factor[:, None])
    return _kept_axes(variances, directions, spread)


def sphering_of_rows(deviations: Floats, df: int) -> Sphering:
    """The same, from centred rows. With more columns than rows it takes O(n^2 p) time."""
    n, p = deviations.shape
    if n > p:
        return sphering(deviations.T @ deviations / df)
    spread = np.sqrt(np.einsum("ij,ij->j", deviations, deviations) / df)
    scaled = deviations * (reciprocal_or_zero(spread) / np.sqrt(df))
    variances, among_rows = np.linalg.eigh(scaled @ scaled.T)
    directions = scaled.T @ among_rows * reciprocal_or_zero(np.sqrt(np.maximum(variances, 0)))
    return _kept_axes(variances, directions, spread)


def _kept_axes(variances: Floats, directions: Floats, spread: Floats) -> Sphering:
    kept = variances > _SINGULAR * variances.max(initial=0)
    variances, directions = variances[kept], directions[:, kept]
    outside = 1 - np.einsum("ij,ij->i", directions, directions)
    axes = directions / np.sqrt(variances) * reciprocal_or_zero(spread)[:, None]
    log_determinant = np.log(variances).sum() + 2 * np.log(spread[spread > 0]).sum()
    return Sphering(axes, spread, (outside > _INVOLVED**2) & (spread > 0), float(log_determinant))


def informative_columns(products: Floats) -> Mask:
    """False for a column that is constant, or a linear combination of earlier ones."""
    return independent_columns(products, _SINGULAR * len(products) * products.diagonal())


def normalised(log_scores: Floats) -> Floats:
    """(rows, classes) probabilities from (classes, rows) log scores, which it overwrites."""
    log_scores -= log_scores.max(axis=0)
    np.exp(log_scores, out=log_scores)
    log_scores /= log_scores.sum(axis=0)
    return log_scores.T


def posteriors(log_scores: Callable[[slice], Floats], rows: int, columns: int) -> Floats:
    """`log_scores` gives (classes, rows) for a block of rows."""
    blocks = map_blocks(lambda span: normalised(log_scores(span)), rows, block_rows(4 * columns))
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def squared_lengths(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)
