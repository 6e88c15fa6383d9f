"""Polynomial and spline bases (ISL sections 7.1 to 7.4), on the scale that R reports them."""

import numpy as np

from fhat.numerics.arrays import Floats


def polynomial_recurrence(x: Floats, degree: int) -> tuple[Floats, Floats]:
    """Centres and lengths of the three-term recurrence of polynomials orthonormal over `x`."""
    centres, lengths = np.empty(degree), np.empty(degree + 1)
    lengths[0] = np.sqrt(len(x))
    origin = x.mean()
    x = x - origin
    basis = np.empty((degree + 1, len(x)))
    basis[0] = 1 / lengths[0]
    for k in range(degree):
        following = x * basis[k]
        centres[k] = following @ basis[k]
        for _ in range(2):  # A second sweep restores what rounding took from orthogonality.
            following -= (basis[: k + 1] @ following) @ basis[: k + 1]
        lengths[k + 1] = np.linalg.norm(following)
        basis[k + 1] = following / lengths[k + 1]
    return np.append(origin, centres), lengths


def orthogonal_polynomials(x: Floats, centres: Floats, lengths: Floats) -> Floats:
    """Degrees 1 and up, replayed from `polynomial_recurrence`."""
    x = x - centres[0]
    basis = np.zeros((len(lengths) + 1, len(x)))
    basis[1] = 1 / lengths[0]
    for k, centre in enumerate(centres[1:]):
        basis[k + 2] = ((x - centre) * basis[k + 1] - lengths[k] * basis[k]) / lengths[k + 1]
    return basis[2:].T


def _b_splines(knots: Floats, degree: int):  # type: ignore[no-untyped-def]
    from scipy.interpolate import BSpline

    padded = np.pad(knots, degree, mode="edge")
    return BSpline(padded, np.eye(len(padded) - degree - 1)[:, 1:], degree)


def b_spline_basis(x: Floats, knots: Floats, degree: int) -> Floats:
    """All B-splines but the first. `knots` include both ends; beyond them polynomials continue."""
    return _b_splines(knots, degree)(x)


def natural_spline_basis(x: Floats, knots: Floats) -> Floats:
    """Cubic splines with no curvature at the end knots, and linear beyond them."""
    splines, ends = _b_splines(knots, 3), knots[[0, -1]]
    inside = np.clip(x, *ends)
    basis = splines(inside)
    outside = np.flatnonzero(x != inside)
    basis[outside] += splines(inside[outside], 1) * (x - inside)[outside, None]
    return basis @ np.linalg.qr(splines(ends, 2).T, mode="complete").Q[:, 2:]
