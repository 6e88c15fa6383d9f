"""From a `family=` setting and a sample to the numbers that the family models, and back.

A binomial response of two labels, TRUE and FALSE, or 0 and 1 poses a classification, so `roc` and
`confusion` work on the fit. Any other response, shares and `cbind()` counts too, is a regression.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from fhat.core.predictions import class_position
from fhat.core.settings import one_of, refuse
from fhat.data.columns import Level
from fhat.data.design import Design, Task
from fhat.data.parts import Parts
from fhat.data.sample import Sample
from fhat.errors import UnsuitableError, count, listing
from fhat.numerics.arrays import Floats, Mask
from fhat.numerics.families import LINKS, Family

family_name = one_of(*LINKS)
link_name = one_of(*dict.fromkeys(link for links in LINKS.values() for link in links))


def tasks_for(family: str | None) -> tuple[Task, ...]:
    if family is None or family.endswith("binomial"):
        return ("regression", "classification")
    return ("regression",)


def family_for(sample: Sample, name: str | None, link: str | None = None) -> Family:
    """Without a name: binomial for classes, and otherwise Gaussian."""
    if name is None:
        name = "binomial" if sample.task == "classification" else "gaussian"
    if link is not None and link not in LINKS[name]:
        links = listing(LINKS[name], quote='"', last="or")
        raise refuse("link", link, f"{links} with the {name} family")
    return Family.of(name, link)


def adapted(sample: Sample, family: Family) -> Sample:
    """For a method's `adapt`: check the response, and turn counts into weighted shares."""
    design, y = sample.design, sample.y
    if sample.task == "classification":
        if sample.n_classes > 2:
            raise UnsuitableError(
                f"The {family.name} family needs two classes, but `{design.response}` has "
                f"{sample.n_classes}. Use logistic, or compare one class with the rest."
            )
        return sample
    if y.ndim > 1:
        return _shares(sample, family)
    match family.distribution:
        case "poisson":
            _refuse_rows(sample, family, y < 0, "counts of 0 or more", 'Use family="gaussian".')
        case "gamma":
            remedy = 'Use family="quasipoisson" if there are zeros, or else "gaussian".'
            _refuse_rows(sample, family, y <= 0, "values above 0", remedy)
        case "binomial":
            remedy = "For counts, write cbind(events, others); for classes, factor() around it."
            _refuse_rows(sample, family, (y < 0) | (y > 1), "shares from 0 to 1", remedy)
            if not np.any(y * (1 - y)) and y.min(initial=1) < y.max(initial=0):
                classed = replace(design, task="classification", classes=(0, 1))
                return replace(sample, design=classed, y=y.astype(np.intp))
    return sample


def adapted_parts(parts: Parts, family: Family) -> Parts:
    if parts.design.classes or family.name == "gaussian":
        return parts
    recoded = parts.recoded(partial(adapted, family=family))
    if dropped := len(parts) - len(recoded):
        return replace(recoded, notes=(*parts.notes, _no_trials_note(dropped)))
    return recoded


def event_position(design: Design, event: Level | None) -> int:
    return 1 if event is None else class_position(design, event, "`event`")


def numeric_response(sample: Sample, event: int = 1) -> Floats:
    """Of an adapted sample: its numbers, or 1 for the event class and 0 for the other."""
    return (sample.y == event).astype(float) if sample.task == "classification" else sample.y


def predictions_from(eta: Floats, family: Family, design: Design, event: int = 1) -> Floats:
    """What `Model.predict` gives: means, or a last axis with both classes' probabilities."""
    if design.task != "classification":
        return family.mean(eta)
    chances = [family.complement(eta), family.mean(eta)]
    return np.stack(chances if event else chances[::-1], axis=-1)


def _no_trials_note(rows: int) -> str:
    return f"{count(rows, 'row')} with no trials left out."


def _shares(sample: Sample, family: Family) -> Sample:
    if family.distribution != "binomial" or sample.y.shape[1] != 2:
        raise UnsuitableError(
            f"`{sample.design.response}` has several columns. For cbind(events, others), pass "
            'family="binomial"; otherwise fit one column at a time.'
        )
    remedy = "The second column counts the non-events, not the trials."
    _refuse_rows(sample, family, sample.y.min(axis=1) < 0, "counts of 0 or more", remedy)
    empty = ~sample.y.any(axis=1)
    if empty.all():
        raise UnsuitableError(f"`{sample.design.response}` is 0 in every row. Check the counts.")
    if empty.any():
        notes = (*sample.notes, _no_trials_note(int(empty.sum())))
        sample = replace(sample.take(np.flatnonzero(~empty)), notes=notes, doubts=sample.doubts)
    trials = sample.y.sum(axis=1)
    weights = trials if sample.weights is None else trials * sample.weights
    return replace(sample, y=sample.y[:, 0] / trials, weights=weights)


def _refuse_rows(sample: Sample, family: Family, bad: Mask, wanted: str, remedy: str) -> None:
    if bad.any():
        raise UnsuitableError(
            f"The {family.name} family needs {wanted}, which `{sample.design.response}` is not at "
            f"{sample.frame.describe_rows(bad)}. {remedy}"
        )
