"""Names what separates the classes when a likelihood has no maximum."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from fhat.data.columns import level_name
from fhat.data.design import Design
from fhat.data.parts import Source
from fhat.data.sample import Sample
from fhat.errors import count, listing
from fhat.models.generalized.response import numeric_response
from fhat.numerics.arrays import Array, Floats, Mask
from fhat.numerics.irls import DRIFTING, movement
from fhat.numerics.least_squares import LinearPredictor

REMEDY = "Remove or pool what separates them, or use ridge or lasso."


class Separation(NamedTuple):
    # Per coefficient: 0 where its estimate stands, infinite where it runs off, NaN where the data
    # say nothing of it.
    limits: Floats
    doubt: str


class _Evidence(NamedTuple):
    separated: int  # rows that the drift moves
    events: Floats  # the least and the greatest response
    spans: Floats  # (least or greatest, without or with an event, column)
    by_level: dict[str, Array]  # per factor: each level's rows, then its events

    @classmethod
    def of(cls, event: int, drift: LinearPredictor, sample: Sample) -> "_Evidence":
        y, x, levels = numeric_response(sample, event), sample.x, sample.design.levels
        sides = (y == 0)[:, None], (y > 0)[:, None]
        spans = [
            [x.min(axis=0, where=side, initial=np.inf) for side in sides],
            [x.max(axis=0, where=side, initial=-np.inf) for side in sides],
        ]
        by_level = {
            name: np.array([np.bincount(codes, each, len(levels[name])) for each in (None, y)])
            for name, codes in sample.factor_codes().items()
        }
        separated = int(np.sum(movement(drift, x) > DRIFTING))
        return cls(separated, np.array([y.min(), y.max()]), np.array(spans), by_level)

    def merged(self, other: "_Evidence") -> "_Evidence":
        def widest(a: Floats, b: Floats) -> Floats:
            return np.array([np.minimum(a[0], b[0]), np.maximum(a[1], b[1])])

        return _Evidence(
            self.separated + other.separated,
            widest(self.events, other.events),
            widest(self.spans, other.spans),
            {name: counts + other.by_level[name] for name, counts in self.by_level.items()},
        )


def separation(sample: Source, event: int, drift: LinearPredictor, most: float) -> Separation:
    """The response runs from 0 to `most`; `drift` is the direction in which coefficients run."""
    design = sample.design
    found = reduce(_Evidence.merged, sample.each(partial(_Evidence.of, event, drift)))
    least, greatest = found.spans
    reach = np.abs(drift.slopes) * (greatest.max(axis=0) - least.min(axis=0))
    running = reach > 1e-4
    limits = np.where(running, np.copysign(np.inf, drift.slopes), 0.0)
    constant = np.copysign(np.inf, drift.intercept) if abs(drift.intercept) > 1e-4 else 0.0

    if np.ptp(found.events) == 0:
        limits, constant = np.full(len(limits), np.nan), np.nan
        doubt = f"`{design.response}` has the same outcome in every row, so no estimate exists."
    elif found.separated == len(sample):
        alone = (least > greatest[::-1]).any(axis=0) & np.isfinite(least).all()
        culprits = alone if alone.any() else running
        limits = np.where(culprits, limits, np.nan)
        terms = terms_with(design, culprits)
        together = len(terms) > 1 and not alone.any()
        doubt = (
            f"{listing(terms)}{' together' * together} separate{'s' * (len(terms) == 1)} the "
            f"classes of `{design.response}` completely, so no finite estimate exists and no "
            f"coefficient or p-value is valid. {REMEDY}"
        )
        constant = np.nan
    else:
        place = _place(design, event, found, most, running)
        names = [design.columns[column] for column in np.flatnonzero(running)]
        doubt = (
            f"There is quasi-complete separation {place}. "
            f"No finite estimate exists for {listing(names)}. {REMEDY}"
        )
    return Separation(np.append(constant, limits) if design.intercept else limits, doubt)


def terms_with(design: Design, columns: Mask) -> list[str]:
    """The terms that have any of these columns."""
    return [term.label for term in design.terms if columns[term.columns].any()]


def _place(design: Design, event: int, found: _Evidence, most: float, running: Mask) -> str:
    """The levels where every row has one outcome, or else the terms and the rows."""
    places = []
    for variable, (sizes, hits) in found.by_level.items():
        for level in np.flatnonzero((hits == 0) | (hits == most * sizes)):
            happens = int(hits[level] > 0)
            outcome = design.classes[int(happens == event)] if design.classes else happens
            places.append(
                f"at level `{level_name(design.levels[variable][level])}` of `{variable}`, "
                f"where every `{design.response}` is {level_name(outcome)}"
            )
    if places:
        return "; ".join(places[:4]) + (f"; and {len(places) - 4} more" if len(places) > 4 else "")
    rows = count(found.separated, "row")
    return f"by {listing(terms_with(design, running))}, which predicts {rows} perfectly"
