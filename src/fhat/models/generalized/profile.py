"""Confidence intervals from the profile likelihood, which need not be symmetric as Wald's are."""

from typing import TYPE_CHECKING

import numpy as np

from fhat.data.sample import Sample
from fhat.models.generalized.response import numeric_response
from fhat.numerics.arrays import Floats
from fhat.numerics.distributions import critical_value
from fhat.numerics.irls import irls
from fhat.numerics.rows import Rows
from fhat.numerics.threads import parallel_map

if TYPE_CHECKING:
    from fhat.models.generalized.model import GeneralizedModel

_MOST_REFITS = 40
_CLOSE = 1e-7  # in the likelihood ratio's root


def profile_intervals(model: "GeneralizedModel", sample: Sample, level: float) -> Floats:
    """(coefficients, 2): the values at which the likelihood ratio test just rejects."""
    inference, space = model.inference(sample.design), model.line.space
    errors, y = np.sqrt(inference.covariance.diagonal()), numeric_response(sample, model.event)
    cutoff = critical_value(level, model.test_df)
    known = 0.0 if sample.offset is None else sample.offset

    def bounds(place: int) -> list[float]:
        centre, column = inference.estimate[place], place - space.intercept
        if not np.isfinite(errors[place]):
            return [np.nan, np.nan]
        others = sample.x[:, space.kept & (np.arange(len(space.kept)) != column)]
        held = np.ones(len(y)) if column < 0 else sample.x[:, column] - space.centre[column]
        intercept = space.intercept and column >= 0

        def root_ratio(value: float) -> float:
            offset = known + value * held
            refit = irls(Rows.of(others, y, sample.weights, offset), model.family, intercept)
            return float(np.sqrt(max(refit.deviance - model.deviance, 0) / model.dispersion))

        def bound(unit: float) -> float:
            """Secant steps in standard errors, along which the root is nearly linear."""
            inside, outside, last, distance = 0.0, np.inf, (0.0, 0.0), cutoff
            for _ in range(_MOST_REFITS):
                root = root_ratio(centre + unit * distance)
                if abs(root - cutoff) < _CLOSE or outside - inside < _CLOSE:
                    return centre + unit * distance
                inside, outside = (distance, outside) if root < cutoff else (inside, distance)
                slope = (root - last[1]) / (distance - last[0])
                last, guess = (distance, root), distance + (cutoff - root) / (slope or np.nan)
                fallback = min((inside + outside) / 2, 4 * distance)
                distance = guess if inside < guess < min(outside, 4 * distance) else fallback
            return centre + unit * outside

        return [bound(-errors[place]), bound(errors[place])]

    return np.array(parallel_map(bounds, range(len(errors))))
