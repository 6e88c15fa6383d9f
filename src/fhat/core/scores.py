"""From held-out predictions to errors, their standard errors, and paired tests."""

from dataclasses import dataclass

import numpy as np

from fhat.core.metrics import Metric
from fhat.core.splits import Splits
from fhat.data.sample import Sample
from fhat.errors import DataError
from fhat.numerics.arrays import Array, Floats, Mask
from fhat.numerics.distributions import two_sided_p
from fhat.numerics.threads import parallel_map

_FEWEST_ROWS_FOR_A_STATISTIC = 10
_GROUPS = 10


@dataclass(frozen=True, eq=False)
class Scores:
    """Several candidates' errors on the same held-out rows."""

    metric: Metric
    error: Floats
    std_error: Floats
    # (candidates, units), before `metric.finish`. The units are the folds, or the rows (or groups
    # of rows) where there is one fold or the folds are too small for the metric.
    by_unit: Floats
    unit_weights: Floats
    overlap: float  # held-out rows per training row of a unit; 0 if units share one training set

    def best(self) -> int:
        return int(np.nanargmin(self.metric.as_loss(self.error)))

    def p_values_against(self, reference: int) -> Floats:
        """Paired two-sided t tests, with Nadeau and Bengio's (2003) correction.

        Folds share most of their training rows, so their differences are correlated, and the plain
        paired test would find too many winners.
        """
        differences = self.by_unit - self.by_unit[reference]
        mean, deviation = _mean_and_deviation(differences, self.unit_weights)
        units = differences.shape[1]
        if units < 2:
            return np.ones(len(mean))
        with np.errstate(all="ignore"):
            statistic = mean / (deviation * np.sqrt(1 / units + self.overlap))
        # Differences at the level of rounding are none, however steady they are.
        same = np.abs(mean) <= 1e-10 * np.abs(self.by_unit).mean(axis=1)
        return np.where(same, 1.0, two_sided_p(statistic, units - 1))


def scored_rows(predictions: Floats) -> Mask:
    """The held-out rows that every candidate could predict."""
    totals = predictions.sum(axis=0)
    return ~np.isnan(totals if totals.ndim == 1 else totals[:, 0])


def score(metric: Metric, sample: Sample, splits: Splits, predictions: Floats) -> Scores:
    rows, folds, scored = splits.test, splits.fold_of_test, scored_rows(predictions)
    if not scored.any():
        raise DataError(
            "No held-out row could be predicted: each has a level, or a combination of values, "
            "that its training rows lack. Use fewer terms, or pool rare levels with lump()."
        )
    if not scored.all():
        rows, folds, predictions = rows[scored], folds[scored], predictions[:, scored]
    y = sample.y[rows]
    weights = np.ones(len(rows)) if sample.weights is None else sample.weights[rows]
    starts = np.flatnonzero(np.diff(folds, prepend=-1))
    if metric.row_loss is None:
        strata = None if sample.strata is None else sample.strata[rows]
        return _score_statistic(metric, splits, y, predictions, weights, strata, starts)

    losses = metric.row_loss(y, predictions)
    if len(starts) in (1, len(rows)):
        return summarise(metric, splits, losses, weights, y, weights)
    fold_weights = np.add.reduceat(weights, starts)
    weighted = losses if sample.weights is None else losses * weights
    means = np.add.reduceat(weighted, starts, axis=1) / fold_weights
    return summarise(metric, splits, means, fold_weights, y, weights)


def summarise(
    metric: Metric, splits: Splits, by_unit: Floats, unit_weights: Floats, y: Array, weights: Floats
) -> Scores:
    """Pool the units' mean losses. The standard error is that of cv.glmnet, for one repeat."""
    mean, deviation = _mean_and_deviation(by_unit, unit_weights)
    # Repeats reuse the same rows, so they steady the estimate but do not make it more precise.
    per_repeat = by_unit.shape[1] / splits.repeats
    overlap = _overlap(splits)
    spread = deviation * np.sqrt(1 / per_repeat if per_repeat > 1 else overlap)
    if metric.finish is not None:
        above, mean = (metric.finish(value, y, weights) for value in (mean + 1e-4 * spread, mean))
        spread = np.abs(above - mean) / 1e-4
    return Scores(metric, mean, spread, by_unit, unit_weights, overlap)


def _overlap(splits: Splits) -> float:
    return float(splits.test_sizes.mean() / splits.train_sizes.mean()) if len(splits) > 1 else 0.0


def _mean_and_deviation(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    shares, units = weights / weights.sum(), len(weights)
    mean = values @ shares
    # Losses are squares already, so their own squares could overflow or vanish.
    sizes = np.abs(values).max(axis=1).clip(1e-300)
    rows = zip(values, mean, sizes, strict=True)
    squares = np.array([np.square((row - middle) / size) @ shares for row, middle, size in rows])
    return mean, sizes * np.sqrt(squares * (units / (units - 1) if units > 1 else np.nan))


def _score_statistic(
    metric: Metric,
    splits: Splits,
    y: Array,
    predictions: Floats,
    weights: Floats,
    strata: Array | None,
    starts: Array,
) -> Scores:
    """A statistic such as the AUC is averaged over folds, whose scores need not share a scale."""

    def of_units(units: list[Array]) -> tuple[Floats, Floats]:
        def of_candidate(each: Floats) -> list[float]:
            return [
                metric(y[unit], each[unit], weights[unit], None if strata is None else strata[unit])
                for unit in units
            ]

        values = parallel_map(of_candidate, predictions)
        defined = ~np.isnan(values).any(axis=0)
        return np.array(values)[:, defined], np.array([weights[u].sum() for u in units])[defined]

    if 1 < len(starts) <= len(y) / _FEWEST_ROWS_FOR_A_STATISTIC:
        by_fold, fold_weights = of_units(np.split(np.arange(len(y)), starts[1:]))
        if 2 * len(fold_weights) > len(starts):
            return summarise(metric, splits, by_fold, fold_weights, y, weights)

    # Otherwise it is taken once over all rows, and its spread over interleaved groups of them.
    pooled = np.array([metric(y, each, weights, strata) for each in predictions])
    if np.isnan(pooled).all():
        raise DataError(
            f"The {metric.label} is undefined on the held-out rows. Use another metric."
        )
    order = np.argsort(y if y.ndim == 1 else y[:, -1], kind="stable")
    groups = min(_GROUPS, max(len(y) // 4, 1))
    by_group, group_weights = of_units([order[first::groups] for first in range(groups)])
    if len(group_weights) == 0:
        by_group, group_weights = pooled[:, None], np.ones(1)
    spread = summarise(metric, splits, by_group, group_weights, y, weights)
    return Scores(metric, pooled, spread.std_error, by_group, group_weights, spread.overlap)
