"""Ready-made scenarios, for `bias_variance`, `bayes_classifier` and `sampling_distribution`."""

from fhat.assess.simulation.named import (
    circle,
    curved,
    heteroscedastic,
    mixture,
    nearly_linear,
    noise_predictors,
    wiggly,
)

__all__ = [
    "circle",
    "curved",
    "heteroscedastic",
    "mixture",
    "nearly_linear",
    "noise_predictors",
    "wiggly",
]
