"""Names what separates the classes when a likelihood has no maximum."""

from typing import NamedTuple

import numpy as np

from fhat.data.columns import level_name
from fhat.data.sample import Sample
from fhat.errors import count, listing
from fhat.numerics.arrays import Floats, Mask
from fhat.numerics.irls import DRIFTING
from fhat.numerics.least_squares import LinearPredictor

REMEDY = "Remove or pool what separates them, or use ridge or lasso."


class Separation(NamedTuple):
    # Per coefficient: 0 where its estimate stands, infinite where it runs off, NaN where the data
    # say nothing of it.
    limits: Floats
    doubt: str


def separation(sample: Sample, events: Floats, drift: LinearPredictor, most: float) -> Separation:
    """`events` runs from 0 to `most`; `drift` is the direction in which coefficients run off."""
    design, space = sample.design, drift.space
    movement = np.abs(space.combine(sample.x, drift.slopes) + drift.level)
    separated = movement > DRIFTING
    reach = np.abs(drift.slopes) * np.ptp(sample.x, axis=0)
    running = reach > 1e-4
    limits = np.where(running, np.copysign(np.inf, drift.slopes), 0.0)
    constant = np.copysign(np.inf, drift.intercept) if abs(drift.intercept) > 1e-4 else 0.0

    if np.ptp(events) == 0:
        limits, constant = np.full(len(limits), np.nan), np.nan
        doubt = f"`{design.response}` has the same outcome in every row, so no estimate exists."
    elif separated.all():
        alone = _separate_alone(sample.x, events > 0)
        culprits = alone if alone.any() else running
        limits = np.where(culprits, limits, np.nan)
        terms = terms_with(sample, culprits)
        together = len(terms) > 1 and not alone.any()
        doubt = (
            f"{listing(terms)}{' together' * together} separate{'s' * (len(terms) == 1)} the "
            f"classes of `{design.response}` completely, so no finite estimate exists and no "
            f"coefficient or p-value is valid. {REMEDY}"
        )
        constant = np.nan
    else:
        place = _place(sample, events, most, separated, running)
        names = [design.columns[column] for column in np.flatnonzero(running)]
        doubt = (
            f"There is quasi-complete separation {place}. "
            f"No finite estimate exists for {listing(names)}. {REMEDY}"
        )
    return Separation(np.append(constant, limits) if design.intercept else limits, doubt)


def _separate_alone(x: Floats, is_event: Mask) -> Mask:
    events, others = x[is_event], x[~is_event]
    if len(events) == 0 or len(others) == 0:
        return np.zeros(x.shape[1], bool)
    return (events.min(axis=0) > others.max(axis=0)) | (events.max(axis=0) < others.min(axis=0))


def terms_with(sample: Sample, columns: Mask) -> list[str]:
    """The terms that have any of these columns."""
    return [term.label for term in sample.design.terms if columns[term.columns].any()]


def _place(sample: Sample, events: Floats, most: float, separated: Mask, running: Mask) -> str:
    """The levels where every row has one outcome, or else the terms and the rows."""
    design, places = sample.design, []
    for variable, codes in sample.factor_codes().items():
        sizes, hits = np.bincount(codes), np.bincount(codes, events)
        for level in np.flatnonzero((hits == 0) | (hits == most * sizes)):
            outcome = sample.y[np.argmax(codes == level)]
            outcome = design.classes[outcome] if design.classes else outcome
            places.append(
                f"at level `{level_name(design.levels[variable][level])}` of `{variable}`, "
                f"where every `{design.response}` is {level_name(outcome)}"
            )
    if places:
        return "; ".join(places[:4]) + (f"; and {len(places) - 4} more" if len(places) > 4 else "")
    rows = count(int(separated.sum()), "row")
    return f"by {listing(terms_with(sample, running))}, which predicts {rows} perfectly"
