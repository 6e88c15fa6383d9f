"""The triangular factor of a centred, weighted design, in one pass over blocks of rows.

The Gram matrix serves where its condition allows, and a QR factorisation elsewhere. LAPACK's own
drivers copy the whole matrix and judge rank before centring, which drops timestamps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from fhat.numerics.arrays import EPSILON, Floats, Mask
from fhat.numerics.rows import Part, Rows, add_up
from fhat.numerics.threads import block_rows, map_blocks, map_pieces

_GRAM_CONDITION = 1e7  # beyond it, standard errors from the Gram matrix have under 9 digits
_RANK_TOLERANCE = 1e-11
_ESTIMABLE_TOLERANCE = 1e-7

# Given a part, a block of its rows and their shifted columns: the rows' weights (or None), the
# values to regress on the columns, and any number that the caller wants added up.
Target = Callable[[Part, slice, Floats], tuple[Floats | None, Floats, float]]


@dataclass(frozen=True, eq=False)
class ColumnSpace:
    """What a linear fit knows of its columns once the rows are gone."""

    intercept: bool
    total_weight: float
    centre: Floats  # weighted column means; zeros without an intercept
    spread: Floats  # root mean square about the centre
    kept: Mask  # False where a column is a combination of earlier ones
    inverse_root: Floats  # W with W W' the inverse of the kept, centred cross-products
    relations: Floats  # (kept, aliased): each aliased centred column in terms of the kept ones

    @property
    def rank(self) -> int:
        return int(self.kept.sum()) + self.intercept

    def combine(self, x: Floats, slopes: Floats) -> Floats:
        """(x - centre) @ slopes, with no digits lost to a large offset."""
        if np.all(np.abs(self.centre) <= 100 * self.spread):
            return x @ slopes - self.centre @ slopes
        return self._by_block(x, lambda centred: centred @ slopes)

    def unscaled_variance(self, x: Floats) -> Floats:
        """x' (X'WX)^-1 x for each row: the leverage, when multiplied by the row's weight."""

        def squared_length(centred: Floats) -> Floats:
            whitened = centred[:, self.kept] @ self.inverse_root
            return np.einsum("ij,ij->i", whitened, whitened)

        return self._by_block(x, squared_length) + self.intercept / self.total_weight

    def centred_design(self, x: Floats) -> Floats:
        """A column of ones, if there is an intercept, then the kept columns less their centres."""
        centred = (x - self.centre)[:, self.kept]
        return np.column_stack([np.ones(len(x)), centred]) if self.intercept else centred

    def influence(self, x: Floats) -> Floats:
        """How each row's weighted residual moves the coefficients of `centred_design`."""
        return self.centred_design(x) @ self._centred_covariance()

    def uncentred(self, covariance: Floats) -> Floats:
        """From the coefficients of `centred_design` to the intercept and slopes of the columns."""
        if not self.intercept:
            return covariance
        shift = np.eye(len(covariance))
        shift[0, 1:] = -self.centre[self.kept]
        return shift @ covariance @ shift.T

    def unscaled_covariance(self) -> Floats:
        """(X'WX)^-1 for the intercept, if any, and the kept columns."""
        root = self.inverse_root
        if not self.intercept:
            return root @ root.T
        # Shifting the root, not its square, keeps the digits of an ill-conditioned intercept.
        root = np.vstack([-self.centre[self.kept] @ root, root])
        covariance = root @ root.T
        covariance[0, 0] += 1 / self.total_weight
        return covariance

    def _centred_covariance(self) -> Floats:
        covariance = np.diag(np.full(self.rank, 1 / self.total_weight))
        covariance[self.intercept :, self.intercept :] = self.inverse_root @ self.inverse_root.T
        return covariance

    def estimable(self, x: Floats) -> Mask:
        """False for a row that breaks a linear relation which every training row obeys."""
        if self.kept.all():
            return np.ones(len(x), bool)
        aliased, weights = ~self.kept, np.abs(self.relations)
        offset = np.abs(self.centre[aliased]) + np.abs(self.centre[self.kept]) @ weights

        def obeys(centred: Floats) -> Floats:
            kept = centred[:, self.kept]
            breach = np.abs(centred[:, aliased] - kept @ self.relations)
            size = self.spread[aliased] + np.abs(kept) @ weights
            return (breach <= _ESTIMABLE_TOLERANCE * size + 64 * EPSILON * offset).all(axis=1)

        return self._by_block(x, obeys).astype(bool)

    def _by_block(self, x: Floats, function: Callable[[Floats], Floats]) -> Floats:
        size = block_rows(x.shape[1])
        blocks = map_blocks(lambda rows: function(x[rows] - self.centre), len(x), size)
        return np.concatenate(blocks) if blocks else np.empty(0)


class Regression(NamedTuple):
    """The target regressed on the columns."""

    space: ColumnSpace
    slopes: Floats  # 0 for aliased columns
    level: float  # the fitted target at the centre
    explained: float  # sum of squares due to the slopes
    residual: float
    condition: float  # an upper estimate for the scaled cross-products
    total: float  # the sum of the target function's third value


def rough_centre(x: Floats, intercept: bool) -> Floats:
    """A shift close enough to the column means; exact for a constant column."""
    if not intercept:
        return np.zeros(x.shape[1])
    return x[0] + (x[:: max(len(x) // 256, 1)] - x[0]).mean(axis=0)


def column_space(rows: Rows, intercept: bool = True) -> ColumnSpace:
    def target(part: Part, span: slice, shifted: Floats) -> tuple[Floats | None, Floats, float]:
        return None if part.weights is None else part.weights[span], np.zeros(len(shifted)), 0.0

    return regress(rows, rough_centre(rows.preview.x, intercept), intercept, target).space


def regress(
    rows: Rows, shift: Floats, intercept: bool, target: Target, kept: Mask | None = None
) -> Regression:
    """Weighted least squares in O(n p^2) time and O(p^2) memory.

    `kept` fixes which columns are estimated; without it, the later of dependent columns is dropped.
    """
    p = len(shift)
    size = block_rows(p + 2)

    def squares(part: Part, absorb: Callable[[Floats, Floats], Floats]) -> list[Any]:
        """Fold the blocks [1, x - shift, target] * sqrt(weight) into a few square matrices."""
        x = part.x

        def of_piece(blocks: list[slice]) -> tuple[Floats, float]:
            buffer = np.empty(
                (min(size, len(x)), p + 2), order="F" if x.flags.f_contiguous else "C"
            )
            square, total = np.zeros((p + 2, p + 2)), 0.0
            for span in blocks:
                block = buffer[: span.stop - span.start]
                shifted = np.subtract(x[span], shift, out=block[:, 1:-1])
                weights, block[:, -1], extra = target(part, span, shifted)
                block[:, 0] = 1.0
                if weights is not None:
                    block *= np.sqrt(weights)[:, None]
                square, total = absorb(square, block), total + extra
            return square, total

        return map_pieces(of_piece, len(x), size)

    def add_products(gram: Floats, block: Floats) -> Floats:
        gram += np.dot(block.T, block)  # `@` keeps the GIL when the result is small.
        return gram

    def root_of(part: Part) -> Floats:
        return stack_root(*(root for root, _ in squares(part, stack_root)))

    gram, total = add_up(rows.each(lambda part: add_up(squares(part, add_products))))
    weight = gram[0, 0]
    means = gram[0, 1:] / weight if intercept else np.zeros(p + 1)
    centred = gram[1:, 1:] - weight * np.outer(means, means)
    centre = shift + means[:-1]

    solution = _solve_gram(centred, gram.diagonal()[1:], kept)
    if solution is None:
        root = reduce(stack_root, rows.each(root_of))
        root = root[1:, 1:] if intercept else stack_root(root[:, 1:])
        solution = _solve_root(root, np.abs(centre) * np.sqrt(weight), kept)

    kept, inverse_root, rotated, residual, norms = solution
    slopes = np.zeros(p)
    slopes[kept] = inverse_root @ rotated[:, -1]
    relations = inverse_root @ rotated[:, :-1]
    spread = norms / np.sqrt(weight)
    return Regression(
        ColumnSpace(intercept, float(weight), centre, spread, kept, inverse_root, relations),
        slopes,
        level=float(means[-1]),
        explained=float(rotated[:, -1] @ rotated[:, -1]),
        residual=max(residual, 0.0),
        condition=_condition(inverse_root, norms[kept]),
        total=total,
    )


class _Solution(NamedTuple):
    kept: Mask
    inverse_root: Floats
    rotated: Floats  # Q' times the aliased columns, then the target
    residual: float
    norms: Floats


def stack_root(*blocks: Floats) -> Floats:
    """The R factor of the blocks, one above another."""
    return np.asarray(np.linalg.qr(np.vstack(blocks), mode="r"))


def _condition(inverse_root: Floats, norms: Floats) -> float:
    return float(np.square(inverse_root * norms[:, None]).sum())


def _solve_gram(centred: Floats, uncentred: Floats, kept: Mask | None) -> _Solution | None:
    """By Cholesky, or None where the cross-products have lost too many digits."""
    squares = centred.diagonal()
    if np.any(squares[:-1] < 1e-2 * uncentred[:-1]):
        return None
    norms = np.sqrt(squares[:-1])
    kept = norms > 0 if kept is None else kept
    columns, scale = np.flatnonzero(kept), norms[kept]
    if not scale.all():
        return None
    kept_rows = centred[columns]
    try:
        lower = np.linalg.cholesky(kept_rows[:, columns] / np.outer(scale, scale))
    except np.linalg.LinAlgError:
        return None
    inverse_root = np.linalg.inv(lower.T) / scale[:, None]
    if not _condition(inverse_root, scale) <= _GRAM_CONDITION:
        return None
    rotated = inverse_root.T @ kept_rows[:, np.append(~kept, True)]
    residual = float(squares[-1] - rotated[:, -1] @ rotated[:, -1])
    return _Solution(kept, inverse_root, rotated, residual, norms)


def _solve_root(root: Floats, offsets: Floats, fixed: Mask | None) -> _Solution:
    """From the R factor of the centred columns and target, passing over dependent columns."""
    p = len(offsets)
    norms = np.linalg.norm(root[:, :p], axis=0)
    noise = _RANK_TOLERANCE * norms + 16 * EPSILON * offsets
    kept, rank = np.zeros(p, bool), 0
    for column in range(p):
        # Each dropped column leaves one more row below the diagonal to be reflected away.
        below = root[rank : column + 1, column]
        length = float(np.linalg.norm(below))
        if length == 0 or not (length > noise[column] if fixed is None else fixed[column]):
            continue
        if len(below) > 1:
            mirror = below.copy()
            mirror[0] += np.copysign(length, mirror[0])
            band = root[rank : column + 1, column:]
            band -= np.outer(mirror, mirror @ band) * (2 / (mirror @ mirror))
        kept[column], rank = True, rank + 1
    upper = np.triu(root[:rank, :p][:, kept]) / norms[kept]
    inverse_root = np.linalg.inv(upper) / norms[kept][:, None]
    residual = float(root[rank:, -1] @ root[rank:, -1])
    return _Solution(kept, inverse_root, root[:rank, np.append(~kept, True)], residual, norms)
