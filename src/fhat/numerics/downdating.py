"""Least-squares fits to subsets of a fit's columns, without going back to the rows."""

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.least_squares import LinearPredictor


def triangular_root(line: LinearPredictor, rss: float) -> Floats:
    """The R factor of the centred columns and the response. No column may be aliased."""
    root = np.zeros((len(line.slopes) + 1,) * 2)
    root[:-1, :-1] = np.linalg.inv(line.space.inverse_root)
    root[:, -1] = np.append(root[:-1, :-1] @ line.slopes, np.sqrt(rss))
    return root


def neighbouring_fits(
    root: Floats, base: Ints, toggles: list[Ints]
) -> tuple[list[float], list[int]]:
    """The RSS and the number of columns after each set of columns joins `base`, or leaves it.

    One O(p^3) factorisation serves them all. An empty set gives the fit to `base` itself.
    """
    size = len(base)
    order = np.concatenate([base, np.setdiff1d(np.arange(len(root)), base)])
    place, turned = np.argsort(order), np.asarray(np.linalg.qr(root[:, order], mode="r"))
    inverse, explained = np.linalg.inv(turned[:size, :size]), turned[:size, -1]
    left = turned[size:, -1]

    def along(directions: Floats, vector: Floats) -> Floats:
        single = directions.shape[1] == 1
        basis = directions / np.linalg.norm(directions) if single else np.linalg.qr(directions)[0]
        return basis @ (vector @ basis)

    sums, sizes = [], []
    for columns in (place[toggle] for toggle in toggles):
        leaving = len(columns) > 0 and columns[0] < size
        if leaving:
            lost = along(inverse[columns].T, explained)
            sums.append(float(left @ left + lost @ lost))
        elif np.array_equal(columns, size + np.arange(len(columns))):  # already triangular
            sums.append(float(left[len(columns) :] @ left[len(columns) :]))
        else:
            rest = left - along(turned[size:, columns], left)
            sums.append(float(rest @ rest))
        sizes.append(size - len(columns) if leaving else size + len(columns))
    return sums, sizes
