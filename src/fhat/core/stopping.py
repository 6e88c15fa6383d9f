"""Early stopping (ISL section 10.7.2): tuning a count of epochs with no grid fixed in advance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from fhat.core.metrics import as_metric
from fhat.core.resampling import unscored_doubts
from fhat.core.scores import score, scored_rows
from fhat.core.settings import knobs_of
from fhat.core.splits import Splits, make_splits
from fhat.core.tuner import Tuned, choose
from fhat.core.tuning import Tuning
from fhat.data.sample import Sample
from fhat.errors import SettingError
from fhat.numerics.arrays import Floats
from fhat.numerics.threads import parallel_map

MOST_EPOCHS = 1000
MOST_FOLDS = 500  # Every fold's rows and weights are held at once.


class Resumable(Protocol):
    """A method with the knob `epochs`, whose training can be paused and taken up again."""

    def resumable(self, train: Sample, test: Sample) -> Callable[[int], Floats]:
        """A function that trains on to so many epochs in all, and predicts the test rows."""

    def patience_for(self, rows: int) -> int:
        """How many epochs without progress end the training."""


@dataclass(frozen=True, eq=False)
class EarlyStopped(Tuned):
    """Trains all folds in step, until the error over their held-out rows stops falling."""

    def tune(self, sample: Any) -> Tuning:
        method: Any = self.method
        splits = make_splits(self.cv, sample, self.seed)
        if len(splits) > MOST_FOLDS:
            raise SettingError(
                f"Early stopping on {len(splits):,} folds is past the limit of {MOST_FOLDS}. "
                "Use cv=10, or give `epochs`."
            )
        metric = as_metric(self.metric_for(sample), sample, method)
        folds = [_start(method, sample, splits, fold) for fold in range(len(splits))]
        patience = method.patience_for(int(splits.train_sizes.min()))

        errors, std_errors, to_beat, last_progress = [], [], np.inf, 0
        for epoch in range(1, MOST_EPOCHS + 1):
            predictions = np.concatenate(parallel_map(partial(_after, epoch), folds))[None]
            scores = score(metric, sample, splits, predictions)
            errors.append(scores.error[0])
            std_errors.append(scores.std_error[0])
            loss = metric.as_loss(scores.error)[0]
            if loss < to_beat:
                # An error can creep down for ever, by amounts that mean nothing.
                trifle = max(0.03 * np.nan_to_num(std_errors[-1]), 2e-4 * abs(errors[0]))
                to_beat, last_progress = loss - trifle, epoch
            elif epoch - last_progress >= patience:
                break

        doubts = unscored_doubts(sample, splits, scored_rows(predictions))
        if epoch - last_progress < patience:
            doubts.append(
                f"The held-out error had not settled after {MOST_EPOCHS:,} epochs. "
                "More may do better: give `epochs`, or raise `learning_rate`."
            )
        epochs, knobs = tuple(range(1, epoch + 1)), {"epochs": knobs_of(method)["epochs"]}
        error, std_error = np.array(errors), np.array(std_errors)
        chosen, lowest = (
            choose([(count,) for count in epochs], error, std_error, knobs, metric, rule)
            for rule in (self.rule, "min")
        )
        return Tuning(
            {"epochs": epochs},
            knobs,
            error,
            std_error,
            chosen,
            lowest,
            metric.name,
            metric.label,
            self.rule,
            f"early stopping with {splits.description}",
            "",
            tuple(doubts),
        )


def _after(epochs: int, fold: Callable[[int], Floats]) -> Floats:
    return fold(epochs)


def _start(method: Resumable, sample: Sample, splits: Splits, fold: int) -> Callable[[int], Floats]:
    """As `method.resumable`, with NaN for held-out rows that the training rows cannot speak for."""
    train, test, usable = sample.split(splits.train_rows(fold), splits.test[splits.span(fold)])
    predict = method.resumable(train, test)

    def on_all_rows(epochs: int) -> Floats:
        values = predict(epochs)
        predictions = np.full((len(usable), *values.shape[1:]), np.nan)
        predictions[usable] = values
        return predictions

    return on_all_rows
