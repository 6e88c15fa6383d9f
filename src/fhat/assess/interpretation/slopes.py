"""Average slopes and differences: how the prediction moves with a predictor, in all its terms."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fhat.assess.interpretation.variables import Values
from fhat.core.fit import Fit
from fhat.core.inference import Inference
from fhat.core.inputs import Inputs, predictions_at
from fhat.numerics.arrays import Floats, Mask

_NARROW, _WIDE = 1e-4, 0.25  # steps, in standard deviations


class Change(NamedTuple):
    label: str
    estimate: Floats  # for each output
    std_error: float


def in_focus(fit: Fit, values: Floats) -> Floats:
    """(rows, outputs): the prediction, the event's probability, or that of each of many classes."""
    if len(fit.classes) == 2:
        return values[:, [fit.event_position]]
    return values.reshape(len(values), -1)


def known_mean(values: Floats, weights: Floats) -> Floats:
    """Over the rows, which are the last axis but one, that have a prediction."""
    shares = np.where(np.isnan(values), 0, weights[:, None])
    with np.errstate(invalid="ignore"):
        return np.sum(np.nan_to_num(values) * shares, axis=-2) / shares.sum(axis=-2)


def linear_inference(fit: Fit) -> Inference | None:
    """The fit's, if its predictions are a function of one linear combination of the columns."""
    single = len(fit.classes) <= 2 and "offset" in fit.method.accepts
    if not (single and hasattr(fit.model, "inference")):
        return None
    inference = fit.model.inference(fit.design)
    names = fit.design.coefficient_names, list(fit.design.columns)
    return inference if list(inference.terms) in names else None


@dataclass(frozen=True, eq=False)
class Averages:
    """Means over some rows, with standard errors by the delta method, for those rows as given."""

    fit: Fit
    inputs: Inputs
    weights: Floats

    @cached_property
    def inference(self) -> Inference | None:
        return linear_inference(self.fit)

    def changes(self, values: Values) -> list[Change]:
        """A number's slope, or each level's difference from the first."""
        if not values.discrete:
            return [self._change("slope", self._slope_step(values.name))]
        sides = (_Side(self.fit, values.given_to_all(self.inputs, k)) for k in range(len(values)))
        first, (base, *others), run = next(sides), values.labels, np.ones(len(self.inputs))
        return [
            self._change(f"{label} - {base}", _Step(first, side, run))
            for label, side in zip(others, sides, strict=True)
        ]

    def _slope_step(self, name: str) -> "_Step":
        """Narrow, where there is a derivative; wide, for a fit made of steps."""
        x = np.asarray(self.inputs.column(name))
        least, most, spread = np.nanmin(x), np.nanmax(x), np.nanstd(x)

        def step(size: Floats | float) -> _Step:
            low, high = np.maximum(x - size, least), np.minimum(x + size, most)
            before, after = (_Side(self.fit, self.inputs.changed({name: v})) for v in (low, high))
            return _Step(before, after, np.where(high > low, high - low, np.nan))

        # A positive predictor may be under a logarithm, so its step shrinks with it.
        size = _NARROW * (np.minimum(x, spread) if least > 0 else spread)
        narrow = step(size)
        slope, check = (known_mean(each.rises, self.weights) for each in (narrow, step(2 * size)))
        settled = np.abs(slope - check).max() < 1e-3 * np.abs(slope).max()
        return narrow if settled else step(_WIDE * spread)

    def _change(self, label: str, step: "_Step") -> Change:
        estimate, known = known_mean(step.rises, self.weights), ~np.isnan(step.rises[:, 0])
        if (inference := self.inference) is None or not known.any():
            return Change(label, estimate, np.nan)
        shares = self.weights[known] / self.weights[known].sum() / step.run[known]
        x, steep = step.before.linearised(inference, known)
        new_x, new_steep = step.after.linearised(inference, known)
        # Differences first, or a column with a large offset would lose its digits.
        steeper = shares * (new_steep - steep)
        gradient = np.append(steeper.sum(), (shares * new_steep) @ (new_x - x) + steeper @ x)
        gradient = gradient[-len(inference.terms) :]  # There may be no intercept.
        used = (gradient != 0) & ~np.isnan(inference.estimate)
        variance = gradient[used] @ inference.covariance[np.ix_(used, used)] @ gradient[used]
        return Change(label, estimate, float(np.sqrt(np.maximum(variance, 0))))


class _Side:
    """The rows at one end of a change."""

    def __init__(self, fit: Fit, inputs: Inputs) -> None:
        self.fit = fit
        self.rows, self.usable = inputs.encode()
        self.outputs = in_focus(fit, predictions_at(fit, self.rows, self.usable))

    def linearised(self, inference: Inference, known: Mask) -> tuple[Floats, Floats]:
        """The columns and the inverse link's slope, whose product is a prediction's gradient.

        That slope is found by nudging the offset, so that it holds for any link.
        """
        rows = self.rows if known.all() else self.rows.take(np.flatnonzero(known[self.usable]))
        estimate = np.nan_to_num(inference.estimate, posinf=0, neginf=0)
        constant = len(estimate) - rows.x.shape[1]
        offset = np.zeros(len(rows)) if rows.offset is None else rows.offset
        linear = estimate[:constant].sum() + rows.x @ estimate[constant:] + offset
        nudge = 1e-4 * (np.abs(linear).mean() or 1)
        nudged = (replace(rows, offset=offset + h) for h in (-nudge, nudge))
        low, high = (in_focus(self.fit, self.fit.model.predict(each))[:, 0] for each in nudged)
        return rows.x, (high - low) / (2 * nudge)


class _Step:
    def __init__(self, before: _Side, after: _Side, run: Floats) -> None:
        self.before, self.after, self.run = before, after, run
        self.rises = (after.outputs - before.outputs) / run[:, None]
