"""Explains, in the user's names, why a Cox coefficient is unestimated or infinite."""

import numpy as np

from fhat.data.columns import level_name
from fhat.data.sample import Sample
from fhat.errors import listing
from fhat.models.linear.aliasing import aliasing_doubts
from fhat.numerics.arrays import Floats, Mask
from fhat.numerics.factorisation import ColumnSpace, column_space
from fhat.numerics.rows import Rows


def aliasing(sample: Sample, kept: Mask) -> tuple[ColumnSpace | None, list[str]]:
    """The relations among the columns, if they have any, and a doubt for each left out."""
    if kept.all():
        return None, []
    space = column_space(Rows.of(sample.x, sample.y))
    doubts = aliasing_doubts(sample.design, space)
    if others := [sample.design.columns[at] for at in np.flatnonzero(space.kept & ~kept)]:
        where = "within strata" if sample.strata is not None else "among the rows at risk"
        doubts.append(
            f"There is no variation of its own {where} in {listing(others)}, so no coefficient is "
            "estimated there."
        )
    return space, doubts


def infinite_coefficients(sample: Sample, drift: Floats) -> tuple[Floats, list[str]]:
    """Each coefficient's limit (0 if it is finite), given the direction in which they run off."""
    if not drift.any():
        return np.zeros(len(drift)), []
    reach = np.abs(drift) * np.ptp(sample.x, axis=0)
    running = np.flatnonzero(reach > 1e-4 * reach.max())
    limits = np.zeros(len(drift))
    limits[running] = np.copysign(np.inf, drift[running])
    names = listing(sample.design.columns[at] for at in running)
    one = len(running) == 1
    cause = _eventless(sample, running) or (
        f"{'it singles' if one else 'together they single'} out rows that always have their events "
        "before the others, or never have one"
    )
    return limits, [
        f"The coefficient{'s' * (not one)} of {names} {'is' if one else 'are'} infinite: {cause}. "
        "Remove or pool what is responsible, or use ridge or lasso."
    ]


def _eventless(sample: Sample, running: np.ndarray) -> str:
    """Names the levels, and the values of two-valued columns, that never have an event."""
    design, event, found = sample.design, sample.y[:, -1] > 0, []
    for term in design.terms:
        columns = [at for at in running if term.columns.start <= at < term.columns.stop]
        if columns and term.label in design.levels:
            seen = set(np.unique(sample.factor_codes()[term.label][event]))
            levels = enumerate(design.levels[term.label])
            found += [f"`{term.label}` = {level_name(v)}" for at, v in levels if at not in seen]
            continue
        for at in columns:
            if len(values := np.unique(sample.x[:, at])) == 2:
                lacking = np.setdiff1d(values, sample.x[event, at]).tolist()
                found += [f"`{design.columns[at]}` = {level_name(value)}" for value in lacking]
    return f"no row with {listing(found, quote='', last='or')} has an event" if found else ""
