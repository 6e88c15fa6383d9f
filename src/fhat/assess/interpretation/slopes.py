"""Average slopes and differences: how the prediction moves with a predictor, in all its terms."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fhat.assess.interpretation.variables import Values
from fhat.core.fit import Fit
from fhat.core.inference import Inference
from fhat.core.inputs import Inputs, predictions_of
from fhat.numerics.arrays import Floats

_NARROW, _WIDE = 1e-4, 0.25  # steps, in standard deviations


class Change(NamedTuple):
    label: str
    estimate: Floats  # for each output
    std_error: float


def outputs(fit: Fit, inputs: Inputs) -> Floats:
    """(rows, outputs): the prediction, the event's probability, or that of each of many classes."""
    values = predictions_of(fit, inputs)
    return (
        values[:, [fit.event_position]]
        if len(fit.classes) == 2
        else values.reshape(len(values), -1)
    )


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
            return [self._slope(values.name)]
        first, labels = _Side(self, values.given_to_all(self.inputs, 0)), values.labels
        return [
            self._change(
                f"{labels[place]} - {labels[0]}",
                first,
                _Side(self, values.given_to_all(self.inputs, place)),
                np.ones(len(self.inputs)),
            )
            for place in range(1, len(values))
        ]

    def _slope(self, name: str) -> Change:
        """The derivative where there is one. For a fit made of steps, the rise over a wider run."""
        x = np.asarray(self.inputs.column(name))
        spread = np.nanstd(x)
        # A positive predictor may be under a logarithm, so its step shrinks with it.
        narrow = _NARROW * (np.minimum(x, spread) if np.nanmin(x) > 0 else spread)
        slope, check = (self._rise(name, x, step, "slope") for step in (narrow, 2 * narrow))
        size = np.abs(slope.estimate).max()
        if size > 0 and np.abs(slope.estimate - check.estimate).max() <= 1e-3 * size:
            return slope
        return self._rise(name, x, _WIDE * spread, "slope")

    def _rise(self, name: str, x: Floats, step: Floats | float, label: str) -> Change:
        low, high = np.maximum(x - step, np.nanmin(x)), np.minimum(x + step, np.nanmax(x))
        sides = (_Side(self, self.inputs.changed({name: end})) for end in (low, high))
        return self._change(label, *sides, np.where(high > low, high - low, np.nan))

    def _change(self, label: str, before: "_Side", after: "_Side", run: Floats) -> Change:
        rises = (after.predictions - before.predictions) / run[:, None]
        estimate, known = known_mean(rises, self.weights), ~np.isnan(rises[:, 0])
        if self.inference is None or not known.any():
            return Change(label, estimate, np.nan)
        shares = self.weights[known] / self.weights[known].sum() / run[known]
        (x, steep), (new_x, new_steep) = (
            (part[known] for part in side.gradient_factors) for side in (before, after)
        )
        # Differences first, or a column with a large offset would lose its digits.
        gradient = (shares * new_steep) @ (new_x - x) + (shares * (new_steep - steep)) @ x
        used = (gradient != 0) & ~np.isnan(self.inference.estimate)
        variance = gradient[used] @ self.inference.covariance[np.ix_(used, used)] @ gradient[used]
        return Change(label, estimate, float(np.sqrt(np.maximum(variance, 0))))


@dataclass(frozen=True, eq=False)
class _Side:
    """The rows at one end of a change."""

    averages: Averages
    inputs: Inputs

    @cached_property
    def predictions(self) -> Floats:
        return outputs(self.averages.fit, self.inputs)

    @cached_property
    def gradient_factors(self) -> tuple[Floats, Floats]:
        """A prediction's gradient in the coefficients: its columns, and the inverse link's slope.

        That slope is found by nudging the offset, so that it holds for any link.
        """
        fit, inference = self.averages.fit, self.averages.inference
        assert inference is not None
        rows, usable = self.inputs.encode()
        has_intercept = len(inference.terms) > rows.x.shape[1]
        columns = np.column_stack([np.ones(len(rows)), rows.x]) if has_intercept else rows.x
        offset = np.zeros(len(rows)) if rows.offset is None else rows.offset
        linear = columns @ np.nan_to_num(inference.estimate, posinf=0, neginf=0) + offset
        nudge = 1e-4 * (np.abs(linear).mean() or 1)
        low, high = (fit.model.predict(replace(rows, offset=offset + h)) for h in (-nudge, nudge))
        steepness = (high - low) / (2 * nudge)
        places = np.maximum(np.cumsum(usable) - 1, 0)  # Rows with no prediction are never read.
        return columns[places], steepness[places, fit.event_position] if fit.classes else steepness[
            places
        ]
