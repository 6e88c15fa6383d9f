"""Variance inflation factors (ISL section 3.3.3), generalised to groups of columns."""

from collections.abc import Sequence

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.factorisation import column_space
from fhat.numerics.rows import Rows

TROUBLING = 5.0


def inflation_of_columns(x: Floats, weights: Floats | None, groups: Sequence[Ints]) -> Floats:
    """Infinite for groups that are exact combinations of each other; NaN for a constant one."""
    space = column_space(Rows.of(x, np.empty(0), weights))
    kept, place = np.flatnonzero(space.kept), np.cumsum(space.kept) - 1
    covariance = space.inverse_root @ space.inverse_root.T
    factors = inflation(covariance, [place[group[space.kept[group]]] for group in groups])
    group_of = np.empty(x.shape[1], np.intp)
    for number, group in enumerate(groups):
        group_of[group] = number
    for column, relation in zip(np.flatnonzero(~space.kept), space.relations.T, strict=True):
        if space.spread[column] > 1e-14 * abs(space.centre[column]):
            involved = np.abs(relation) * space.spread[kept] > 1e-6 * space.spread[column]
            tangled = np.unique(group_of[[column, *kept[involved]]])
            if len(tangled) > 1:
                factors[tangled] = np.inf
    return factors


def inflation(covariance: Floats, groups: Sequence[Ints]) -> Floats:
    """Fox and Monette's (1992) GVIF, from the covariance of the slopes."""
    spread = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(spread, spread)
    both = np.stack([correlation, np.linalg.inv(correlation)])
    logs = [
        np.linalg.slogdet(both[:, group[:, None], group])[1].sum() if len(group) else np.nan
        for group in groups
    ]
    return np.exp(logs)
