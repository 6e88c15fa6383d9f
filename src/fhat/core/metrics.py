"""Measures of prediction error. Each keeps its natural sign."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fhat.data.sample import Sample
from fhat.errors import SettingError, listing
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.risk_sets import RiskSets

# Predictions may have a leading axis of candidates; class probabilities have a last axis.
RowLoss = Callable[[Array, Floats], Floats]
# Of one set of predictions, as `statistic(y, predictions, weights)`.
Statistic = Callable[..., float]

_SMALLEST_PROBABILITY = 1e-15
_SMALLEST_IN_DEVIANCE = 1e-5  # as in glmnet


@dataclass(frozen=True)
class Metric:
    """Either a mean of `row_loss`, perhaps transformed by `finish`, or a `statistic`."""

    name: str
    label: str
    row_loss: RowLoss | None = None
    finish: Callable[[Floats, Array, Floats], Floats] | None = None  # (mean, y, weights)
    statistic: Statistic | None = None
    higher_is_better: bool = False
    by_stratum: bool = False  # whether `statistic` also takes the rows' strata

    def as_loss(self, value: Any) -> Any:
        return -value if self.higher_is_better else value

    def __call__(
        self,
        y: Array,
        predictions: Floats,
        weights: Floats | None = None,
        strata: Array | None = None,
    ) -> float:
        weights = np.ones(len(y)) if weights is None else weights
        if self.statistic is not None:
            return self.statistic(y, predictions, weights, *[strata] * self.by_stratum)
        assert self.row_loss is not None
        mean = self.row_loss(y, predictions) @ weights / weights.sum()
        return float(mean if self.finish is None else self.finish(mean, y, weights))


def likeliest(probabilities: Floats) -> Array:
    """The most probable class. A tie, to within rounding, goes to the earlier level."""
    if probabilities.shape[-1] == 2:
        return (probabilities[..., 1] > probabilities[..., 0] + 1e-12).astype(np.intp)
    return (probabilities >= probabilities.max(axis=-1, keepdims=True) - 1e-12).argmax(axis=-1)


def squared_error(y: Array, predictions: Floats) -> Floats:
    errors = predictions - y
    return np.square(errors, out=errors)


def _surprise(y: Array, probabilities: Floats, floor: float) -> Floats:
    return -np.log(np.clip(probabilities[..., np.arange(len(y)), y], floor, 1 - floor))


def _brier(y: Array, probabilities: Floats) -> Floats:
    """For two classes, the squared error of one probability; for more, summed over all."""
    classes = probabilities.shape[-1]
    total = np.square(probabilities - np.eye(classes)[y]).sum(axis=-1)
    return total / 2 if classes == 2 else total


def _r2(mse: Floats, y: Array, weights: Floats) -> Floats:
    variance = np.average(np.square(y - np.average(y, weights=weights)), weights=weights)
    return 1 - mse / variance if variance > 0 else mse * np.nan


def area_under_curve(is_event: Array, score: Floats, weights: Floats) -> float:
    """The chance that an event outscores a non-event, with ties counting half."""
    rank = np.unique(score, return_inverse=True)[1]
    events, others = np.bincount(rank, weights * is_event), np.bincount(rank, weights * ~is_event)
    pairs = events.sum() * others.sum()
    return float(events @ (np.cumsum(others) - others / 2) / pairs) if pairs else np.nan


def _auc(y: Array, probabilities: Floats, weights: Floats) -> float:
    """For more than two classes, the mean of each against the rest."""
    classes = [1] if probabilities.shape[1] == 2 else range(probabilities.shape[1])
    return float(np.mean([area_under_curve(y == k, probabilities[:, k], weights) for k in classes]))


def _concordance(y: Array, risks: Floats, weights: Floats, strata: Array | None) -> float:
    from fhat.numerics.concordance import concordance

    return concordance(RiskSets.of(y, weights, strata), risks)[0]


def _partial_deviance(y: Array, risks: Floats, weights: Floats, strata: Array | None) -> float:
    """Of these rows alone, per unit of weight, with `risks` as their log relative hazards."""
    from fhat.numerics.partial_likelihood import PartialLikelihood

    if not y[:, -1].any():
        return np.nan
    return PartialLikelihood(RiskSets.of(y, weights, strata)).deviance(risks) / weights.sum()


def _by_name(*metrics: Metric) -> dict[str, Metric]:
    return {metric.name: metric for metric in metrics}


# The first for each task is its default.
METRICS: dict[str, dict[str, Metric]] = {
    "regression": _by_name(
        Metric("mse", "mean squared error", squared_error),
        Metric("rmse", "root mean squared error", squared_error, lambda mse, *_: np.sqrt(mse)),
        Metric("mae", "mean absolute error", lambda y, predictions: np.abs(predictions - y)),
        Metric("r2", "R-squared", squared_error, _r2, higher_is_better=True),
        Metric("deviance", "mean deviance", squared_error),
    ),
    "classification": _by_name(
        Metric("error_rate", "error rate", lambda y, p: (likeliest(p) != y).astype(float)),
        Metric("log_loss", "log loss", lambda y, p: _surprise(y, p, _SMALLEST_PROBABILITY)),
        Metric("brier", "Brier score", _brier),
        Metric("auc", "area under the ROC curve", statistic=_auc, higher_is_better=True),
        Metric(
            "deviance", "mean deviance", lambda y, p: 2 * _surprise(y, p, _SMALLEST_IN_DEVIANCE)
        ),
    ),
    "survival": _by_name(
        Metric(
            "concordance",
            "concordance",
            statistic=_concordance,
            higher_is_better=True,
            by_stratum=True,
        ),
        Metric(
            "deviance", "partial-likelihood deviance", statistic=_partial_deviance, by_stratum=True
        ),
    ),
}


def has_rare_class(sample: Sample) -> bool:
    """Whether one of two classes is so rare that it hardly moves the error rate."""
    if sample.n_classes != 2:
        return False
    sizes = np.bincount(sample.y, sample.weights, 2)
    return bool(sizes.min() < 0.2 * sizes.sum())


def as_metric(metric: Any, sample: Sample, method: object = None) -> Metric:
    """From anything that `metric=` takes.

    A function is called as `metric(observed, predicted)`, with class labels for a classifier.
    Lower is better unless it has a true attribute `higher_is_better`.
    """
    if isinstance(metric, Metric):
        return metric
    if callable(metric):
        return _of_function(metric, sample)
    known = METRICS.get(sample.task)
    if known is None:
        raise SettingError("This method has no response, so it has no prediction error to measure.")
    default = getattr(method, "default_metric", None)  # a name, or names by task
    default = default.get(sample.task) if isinstance(default, Mapping) else default
    name = str(metric or default or next(iter(known))).casefold()
    if name in ("mse", "rmse") and sample.n_classes == 2:  # of the event's probability
        return replace(METRICS["regression"][name], row_loss=_brier)
    if name not in known:
        raise SettingError(
            f"metric={metric!r} does not apply to {sample.task}. "
            f"Use {listing(known, quote=chr(34), last='or')}, or a function."
        )
    own = getattr(method, "row_deviance", None)
    if name == "deviance" and own and sample.task == "regression":
        return replace(known[name], row_loss=own)
    return known[name]


def _of_function(function: Callable[..., float], sample: Sample) -> Metric:
    classes = pd.Series(sample.design.classes).to_numpy()

    def statistic(y: Array, predictions: Floats, _: Floats) -> float:
        if len(classes):
            y, predictions = classes[y], classes[likeliest(predictions)]
        return float(function(y, predictions))

    name = getattr(function, "__name__", "metric").replace("<lambda>", "metric")
    higher = bool(getattr(function, "higher_is_better", False))
    return Metric(name, name.replace("_", " "), statistic=statistic, higher_is_better=higher)
