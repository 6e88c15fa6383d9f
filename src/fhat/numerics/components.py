"""Principal components, from the smaller Gram matrix where that keeps their digits.

scikit-learn's Gram solver does not centre first, so an offset costs it every digit, and its
solver for a few components stops at an approximation.
"""

from typing import Any, NamedTuple

import numpy as np

from fhat.numerics.arrays import EPSILON, Floats
from fhat.numerics.factorisation import stack_root
from fhat.numerics.threads import block_rows, map_pieces, stop_if_cancelled

_GRAM_CONDITION = 1e7  # beyond it, the smallest variances from a Gram matrix have under 9 digits
_SMALL_SIDE = 800  # up to here, a whole Gram matrix costs less than iterating
_MOST_BLOCKS = 60


class Components(NamedTuple):
    singular: Floats  # descending; exactly 0 where there is only rounding noise
    loadings: Floats  # (columns, components); the largest in each is positive


def components_of_products(products: Floats, count: int | None = None) -> Components:
    """From the cross-products of the centred, and perhaps scaled, columns."""
    p, norms = len(products), np.sqrt(products.diagonal())
    live = np.flatnonzero(norms)
    singular, loadings = np.zeros(p), np.zeros((p, p))
    loadings[np.flatnonzero(norms == 0), np.arange(len(live), p)] = 1.0
    if len(live):
        norms, products = norms[live], products[np.ix_(live, live)]
        if norms.max() <= 30 * norms.min():
            values, vectors = _eigen(products)
        else:  # Rank is judged on correlations, so that a column of small units is not noise.
            roots, vectors = _eigen(products / np.outer(norms, norms))
            _, values, vectors = np.linalg.svd(roots[:, None] * vectors.T * norms)
            values, vectors = values * (roots > 0), vectors.T
        singular[: len(live)], loadings[live, : len(live)] = values, vectors
    return _signed(singular[:count], loadings[:, :count])


def prefers_products(rows: int, columns: int, count: int | None) -> bool:
    return rows > columns and not _prefers_iterating(columns, count)


def _prefers_iterating(side: int, count: int | None) -> bool:
    return count is not None and side > _SMALL_SIDE and side > 30 * _block_width(count)


def is_accurate(found: Components, norms: Floats) -> bool:
    """Whether components that came from cross-products, of columns this long, keep 9 digits."""
    live = min(np.count_nonzero(norms), len(found.singular))
    lengths = np.linalg.norm(found.loadings[:, :live] * norms[:, None], axis=0)
    return bool(np.all(found.singular[:live] ** 2 * _GRAM_CONDITION > len(norms) * lengths**2))


def components_of(
    x: Floats, centre: Floats, factor: Floats, count: int | None = None
) -> Components:
    """Of `(x - centre) * factor`, where `centre` holds the means: at most min(n - 1, p) of them."""
    n, p = x.shape
    count = min(count or p, p, n - 1)
    if prefers_products(n, p, count):
        return components_of_rows(scaled_root(x, centre, factor), count)
    z = x - centre
    z *= factor
    tall = z if n > p else z.T
    iterated = _leading(tall, count) if _prefers_iterating(min(n, p), count) else None
    singular, vectors = iterated or _eigen(tall.T @ tall)
    singular, vectors = singular[:count], vectors[:, :count]
    if singular[-1] ** 2 * _GRAM_CONDITION > singular[0] ** 2:
        return _signed(singular, vectors if n > p else ((vectors / singular).T @ z).T)
    return components_of_rows(z, count)


def scaled_root(x: Floats, centre: Floats, factor: Floats) -> Floats:
    """At most p rows with the same cross-products as `(x - centre) * factor`, in O(p^2) memory."""

    def of_piece(blocks: list[slice]) -> Floats:
        root: Any = np.empty((0, len(centre)))
        for rows in blocks:
            root = stack_root(root, (x[rows] - centre) * factor)
        return root

    size = max(block_rows(len(centre)), 4 * len(centre))
    return stack_root(*map_pieces(of_piece, len(x), size))


def components_of_rows(z: Floats, count: int) -> Components:
    _, singular, vectors = np.linalg.svd(z, full_matrices=False)
    singular, loadings = singular[:count], vectors[:count].T
    # A component is noise if it is rounding on the columns that it combines, or on the largest.
    lengths = np.linalg.norm(loadings * np.linalg.norm(z, axis=0)[:, None], axis=0)
    real = singular > 1e-13 * lengths + EPSILON * max(z.shape) ** 0.5 * singular[0]
    return _signed(singular * real, loadings)


def _eigen(gram: Floats) -> tuple[Floats, Floats]:
    """The roots of the eigenvalues, largest first and 0 where they are noise; and the vectors."""
    values, vectors = np.linalg.eigh(gram)
    real = values > (len(gram) + 50) * EPSILON * values[-1]
    return np.sqrt(np.where(real, values, 0.0))[::-1], vectors[:, ::-1]


def _block_width(count: int) -> int:
    return count + 6


def _leading(z: Floats, count: int) -> tuple[Floats, Floats] | None:
    """As `_eigen(z.T @ z)`, for the first few, by block Lanczos; None if that converges slowly."""
    side, width = z.shape[1], _block_width(count)
    block = np.linalg.qr(np.random.default_rng(0).normal(size=(side, width)))[0].T
    blocks = min(_MOST_BLOCKS, side // (2 * width))
    room, next_check = np.empty((2, blocks * width, side)), 3
    for made in range(1, blocks + 1):
        stop_if_cancelled()
        basis, images = room[:, : made * width]
        basis[-width:], images[-width:] = block, (block @ z.T) @ z
        if made >= min(next_check, blocks):  # A check costs the cube of the basis's size.
            singular, mixes = _eigen(basis @ images.T)
            singular, mixes = singular[:count], mixes[:, :count].T
            vectors, next_check = mixes @ basis, made + 1 + made // 6
            misses = np.linalg.norm(mixes @ images - singular[:, None] ** 2 * vectors, axis=1)
            if np.all(misses <= 1e-9 * singular**2 + 1e-13 * singular[0] ** 2):
                return singular, vectors.T
        block = images[-width:]
        for _ in range(2):  # Twice is enough to make it orthogonal to the basis.
            block = np.linalg.qr((block - (block @ basis.T) @ basis).T)[0].T
    return None


def _signed(singular: Floats, loadings: Floats) -> Components:
    """Of loadings that are equally large, to within rounding, the first sets the sign."""
    sizes = np.abs(loadings)
    largest = (sizes >= sizes.max(axis=0) * (1 - 1e-9)).argmax(axis=0)
    signs = np.sign(loadings[largest, np.arange(loadings.shape[1])])
    return Components(singular.copy(), loadings * signs + 0.0)
