"""Small covariance and information matrices that may be singular."""

import numpy as np

from fhat.numerics.arrays import Floats, Mask


def independent_columns(products: Floats, floors: Floats) -> Mask:
    """By a Cholesky factorisation: which columns add more than their floor to earlier ones."""
    p = len(products)
    kept, root = np.zeros(p, bool), np.zeros((p, p))
    for at in range(p):
        rest = products[at:, at] - root[at:, :at] @ root[at, :at]
        if rest[0] > floors[at]:
            kept[at], root[at:, at] = True, rest / np.sqrt(rest[0])
    return kept


def steady_inverse(information: Floats) -> Floats:
    """A direction that has lost all its curvature to rounding is given a little."""
    values, vectors = np.linalg.eigh(information)
    return (vectors / np.maximum(values, 1e-15 * values.max(initial=1e-200))) @ vectors.T


def score_test(score: Floats, variance: Floats, floor: float) -> tuple[float, int]:
    """Chi-squared and its degrees of freedom, over the directions with a variance above `floor`."""
    values, vectors = np.linalg.eigh(variance)
    usable = values > floor
    squares = np.square(score @ vectors)[usable] / values[usable]
    return float(squares.sum()) if usable.any() else np.nan, int(usable.sum())
