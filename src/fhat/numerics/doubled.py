"""Sums and matrix products with about 93 correct bits, from float64 operations alone.

Operands are cut into 20-bit slices, whose products BLAS adds without rounding (Ozaki, Ogita,
Oishi and Rump, 2012). That needs no long double and compiles nothing.
"""

from collections.abc import Iterable

import numpy as np

from fhat.numerics.arrays import Floats

_SLICE_BITS = 20
LONGEST_EXACT_SUM = 1 << (52 - 2 * _SLICE_BITS)

Slices = tuple[Floats, Floats, Floats]


def power_of_two_above(magnitude: Floats) -> Floats:
    """A scale that brings values within [-1, 1] without rounding them."""
    return np.ldexp(1.0, np.frexp(magnitude)[1])


def sliced(values: Floats) -> Slices:
    """Three arrays that add up to `values` exactly. Requires |values| <= 1."""
    rounder = 1.5 * 2.0 ** (52 - _SLICE_BITS)
    high = (values + rounder) - rounder
    rest = values - high
    rounder *= 2.0**-_SLICE_BITS
    middle = (rest + rounder) - rounder
    rest -= middle
    return high, middle, rest


def product_terms(matrix: Slices, vector: Floats) -> list[Floats]:
    """Terms that add up to matrix @ vector; the large ones are free of rounding."""
    scale = power_of_two_above(np.abs(vector).max())
    unit = vector / scale
    high, middle, low = sliced(unit)
    small = matrix[0] @ low + matrix[1] @ (middle + low) + matrix[2] @ unit
    terms = (matrix[0] @ high, matrix[0] @ middle, matrix[1] @ high, small)
    return [term * scale for term in terms]


def doubled_sum(terms: Iterable[Floats]) -> tuple[Floats, Floats]:
    """The rounded sum, and what rounding took from it (Knuth's two-sum)."""
    first, *others = terms
    total, lost = first, np.zeros_like(first)
    for term in others:
        before, total = total, total + term
        absorbed = total - before
        lost += (before - (total - absorbed)) + (term - absorbed)
    rounded = total + lost
    return rounded, lost - (rounded - total)
