"""The one loop over folds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fhat.core.executors import sharing
from fhat.core.metrics import Metric
from fhat.core.protocols import HeldOut, Method
from fhat.core.scores import Scores, score, scored_rows, summarise
from fhat.core.splits import Splits
from fhat.data.columns import level_name
from fhat.data.sample import Sample
from fhat.errors import DataError, count, listing
from fhat.numerics.arrays import Floats, Mask
from fhat.numerics.threads import parallel_map, stop_if_cancelled

MOST_REFITS = 50_000


def predict_candidates(candidates: Sequence[Method], train: Sample, test: Sample) -> Floats:
    """(candidates, test rows[, classes]), by the method's path if it has one."""
    if train.task == "classification":
        present = np.bincount(train.y, minlength=train.n_classes) > 0
        if not present.all():
            return _predict_present_classes(candidates, train, test, present)
    path = getattr(candidates[0], "predict_path", None)
    if path is not None:
        return path(train, test, candidates)
    predictions = []
    for candidate in candidates:
        stop_if_cancelled()
        predictions.append(candidate.fit(train).predict(test))
    return np.stack(predictions)


def _predict_present_classes(
    candidates: Sequence[Method], train: Sample, test: Sample, present: Mask
) -> Floats:
    """A class that the training rows lack has probability 0, and methods never meet the case."""
    probabilities = np.zeros((len(candidates), len(test), len(present)))
    if present.sum() == 1:
        probabilities[..., present] = 1.0
        return probabilities
    classes = tuple(c for c, kept in zip(train.design.classes, present, strict=True) if kept)
    design = replace(train.design, classes=classes)
    train = replace(train, design=design, y=(np.cumsum(present) - 1)[train.y])
    probabilities[..., present] = predict_candidates(
        candidates, train, replace(test, design=design)
    )
    probabilities[np.isnan(probabilities).any(axis=-1)] = np.nan
    return probabilities


def _no_predictions(candidates: int, rows: int, sample: Sample) -> Floats:
    classes = (sample.n_classes,) if sample.task == "classification" else ()
    return np.full((candidates, rows, *classes), np.nan)


def predict_fold(candidates: Sequence[Method], sample: Sample, splits: Splits, fold: int) -> Floats:
    """Learn the design and the model on a fold's training rows, and predict its others."""
    train, test, usable = sample.split(splits.train_rows(fold), splits.test[splits.span(fold)])
    if usable.all():
        return predict_candidates(candidates, train, test)
    predictions = _no_predictions(len(candidates), len(usable), sample)
    if usable.any():
        predictions[:, usable] = predict_candidates(candidates, train, test)
    return predictions


def unseen_levels(sample: Sample, splits: Splits) -> dict[str, Mask]:
    """Per factor that has any: the held-out rows whose level their training rows lack."""
    found = {}
    for variable, codes in sample.factor_codes().items():
        if variable.startswith("lump("):
            continue
        totals, held = np.bincount(codes), codes[splits.test]
        if splits.trains is None:
            cell = splits.fold_of_test * len(totals) + held
            _, place, in_fold = np.unique(cell, return_inverse=True, return_counts=True)
            unseen = in_fold[place] == totals[held]
        else:
            unseen = np.concatenate([~np.isin(codes[test], codes[train]) for train, test in splits])
        if unseen.any():
            found[variable] = unseen
    return found


def _shortcut(name: str, method: Method, sample: Sample, splits: Splits) -> Any:
    """The method's shortcut of this name, if it has one and one matrix can serve every fold."""
    shortcut = getattr(method, name, None)
    if shortcut is None:
        return None
    if getattr(method, "unpenalised", False):
        return shortcut if sample.design.spans_same_columns else None
    return shortcut if sample.design.row_wise and not unseen_levels(sample, splits) else None


def held_out(
    candidates: Sequence[Method],
    sample: Sample,
    splits: Splits,
    exact: bool = False,
    on_fold: Callable[[], None] = lambda: None,
    elsewhere: Callable[[range], Iterable[Floats]] | None = None,
) -> HeldOut:
    """Each candidate's predictions of the held-out rows. `exact` declines an approximation.

    `elsewhere` gives `predict_fold` of each fold, computed on other machines.
    """
    shortcut = _shortcut("held_out", candidates[0], sample, splits)
    result: HeldOut | None = shortcut and shortcut(sample, splits, candidates)
    if result is not None and not (exact and result.approximation):
        for unseen in unseen_levels(sample, splits).values():
            result.predictions[:, unseen] = np.nan
        return result
    if len(splits) > MOST_REFITS:
        raise DataError(
            f"{splits.description.capitalize()} would fit {candidates[0].name} {len(splits):,} "
            f"times, past the limit of {MOST_REFITS:,}. Use cv=10."
        )
    predictions = _no_predictions(len(candidates), len(splits.test), sample)

    def store(fold: int, values: Floats) -> None:
        predictions[:, splits.span(fold)] = values
        on_fold()

    folds = range(len(splits))
    if elsewhere is None:
        parallel_map(
            lambda fold: store(fold, predict_fold(candidates, sample, splits, fold)), folds
        )
    else:
        for fold, values in enumerate(elsewhere(folds)):
            store(fold, values)
    return HeldOut(predictions)


@contextmanager
def fold_runners(
    jobs: Sequence[tuple[Method, Sample]], splits: Splits, executor: Any
) -> Iterator[list[Any]]:
    """For each method and sample, the `elsewhere` of `held_out`. The data is sent once for all."""
    with sharing((jobs, splits), executor) as run:
        yield [executor and partial(run, partial(_job_fold, at)) for at in range(len(jobs))]


def _job_fold(job: int, shared: tuple[Any, Splits], fold: int) -> Floats:
    jobs, splits = shared
    method, sample = jobs[job]
    return predict_fold([method], sample, splits, fold)


class Assessment(NamedTuple):
    scores: Scores
    scored: Mask  # which held-out rows count
    approximation: str


def assess(
    candidates: Sequence[Method], sample: Sample, splits: Splits, metric: Metric
) -> Assessment:
    shortcut = _shortcut("fold_errors", candidates[0], sample, splits) if len(splits) > 1 else None
    errors = shortcut and shortcut(sample, splits, candidates, metric)
    if errors is None:
        predictions, approximation = held_out(candidates, sample, splits)
        scores = score(metric, sample, splits, predictions)
        return Assessment(scores, scored_rows(predictions), approximation)
    weights = np.ones(len(splits.test)) if sample.weights is None else sample.weights[splits.test]
    fold_weights = np.add.reduceat(weights, splits.bounds[:-1])
    scores = summarise(metric, splits, errors, fold_weights, sample.y[splits.test], weights)
    return Assessment(scores, np.ones(len(splits.test), bool), "")


def assess_out_of_bag(
    candidates: Sequence[Any], sample: Sample, splits: Splits, metric: Metric
) -> Assessment:
    """In place of leave-one-out, for a method that leaves rows out by itself."""
    predictions = candidates[0].out_of_bag(sample, candidates)[:, splits.test]
    return Assessment(score(metric, sample, splits, predictions), np.ones(len(sample), bool), "")


def leave_out_advice(sample: Sample, variable: str) -> str:
    text = sample.design.text
    return f"Leave it out, as in '{text} - {variable}', or pool rare levels with lump({variable})."


def unscored_doubts(sample: Sample, splits: Splits, scored: Mask) -> list[str]:
    """What became of the held-out rows that could not be predicted."""
    if scored.all():
        return []
    doubts, unexplained = [], ~scored

    def rows(mask: Mask) -> str:
        return sample.frame.describe_rows(np.unique(splits.test[mask]))

    for variable, unseen in unseen_levels(sample, splits).items():
        unexplained = unexplained & ~unseen
        codes = np.unique(sample.factor_codes()[variable][splits.test[unseen]])
        levels = [level_name(sample.design.levels[variable][code]) for code in codes]
        folds = np.unique(splits.fold_of_test[unseen]) + 1
        if splits.trains is not None:
            cause = f"{'is' if len(levels) == 1 else 'are'} not among a fold's training rows"
        elif len(folds) == 1:
            cause = f"occur{'s' * (len(levels) == 1)} only in fold {folds[0]}"
        else:
            cause = f"{'occurs' if len(levels) == 1 else 'each occur'} in only one fold"
        doubts.append(
            f"Level{'s' * (len(levels) > 1)} {listing(levels, 4)} of `{variable}` {cause}, so "
            f"{rows(unseen)} cannot be predicted, and the error leaves out "
            f"{count(len(np.unique(splits.test[unseen])), 'row')}. "
            + leave_out_advice(sample, variable)
        )
    if unexplained.any():
        cause = (
            "leverage 1: the left-out prediction is undefined"
            if splits.is_leave_one_out
            else "a combination of values that the training rows lack"
        )
        verb = "has" if len(np.unique(splits.test[unexplained])) == 1 else "have"
        doubts.append(f"The error leaves out {rows(unexplained)}, which {verb} {cause}.")
    return doubts
