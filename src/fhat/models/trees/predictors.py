"""Predictors as trees see them: a factor is one column of levels, and not a set of dummies."""

from typing import NamedTuple

import numpy as np

from fhat.data.design import Design
from fhat.data.sample import Sample
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.trees.ranking import Coded, ranked


class Predictors(NamedTuple):
    names: list[str]
    places: list[int]  # in the design's matrix; of no use for a factor
    levels: Array  # a factor's number of levels, or 0


def predictors_of(design: Design) -> Predictors:
    if not design.levels:
        return Predictors(
            list(design.columns), [*range(design.width)], np.zeros(design.width, np.int64)
        )
    found: list[tuple[str, int, int]] = []
    for term in design.terms:
        if term.label in design.levels:
            found.append((term.label, 0, len(design.levels[term.label])))
        else:
            places = range(term.columns.start, term.columns.stop)
            found += [(design.columns[place], place, 0) for place in places]
    names, places_found, levels = zip(*found, strict=True)
    return Predictors(list(names), list(places_found), np.array(levels, np.int64))


def columns_of(rows: Sample) -> Floats:
    """(predictors, rows)."""
    if not rows.design.levels:
        return rows.x.T
    names, places, levels = predictors_of(rows.design)
    x = rows.x.T[places]
    for j in np.flatnonzero(levels):
        x[j] = rows.factor_codes()[names[j]]
    return x


def ranks_of(sample: Sample) -> Coded:
    return ranked(columns_of(sample), predictors_of(sample.design).levels)


def weights_of(sample: Sample) -> Floats:
    """With a mean of 1, so that only their ratios matter."""
    return (
        np.ones(len(sample)) if sample.weights is None else sample.weights / sample.weights.mean()
    )
