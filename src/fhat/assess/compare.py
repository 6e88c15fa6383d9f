"""Which method predicts best: nested cross-validation on shared folds."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from fhat.assess.comparison import Comparison
from fhat.assess.contestants import Contestant, from_catalogue, from_fits
from fhat.assess.cross_validation import MOST_EXACT_REFITS, default_cv, validation_of
from fhat.assess.leaks import leak_doubts
from fhat.core.fit import Fit
from fhat.core.metrics import Metric, as_metric, has_rare_class
from fhat.core.resampling import (
    fold_runners,
    held_out,
    leave_out_advice,
    unseen_levels,
)
from fhat.core.scores import Scores, score, scored_rows
from fhat.core.settings import seed_value
from fhat.core.splits import (
    Splits,
    Splitter,
    as_splitter,
    is_structured,
    make_splits,
    reserved_columns,
    single_pass,
)
from fhat.data.columns import Factor
from fhat.data.prepare import prepare
from fhat.data.sample import Sample
from fhat.display.calls import recorded
from fhat.display.progress import progress_bar
from fhat.errors import DataError, FhatError, SettingError, UnsuitableError, listing, warn
from fhat.models.baseline import Baseline
from fhat.numerics.arrays import Floats, Mask
from fhat.numerics.randomness import Seed

_MOST_UNSEEN = 0.25  # the share of rows that rare levels may cost before the ranking misleads
_MOST_UNDETERMINED = 0.1  # and the share that one method may cost all the others


@recorded
def compare(
    formula: Any,
    data: Any = None,
    methods: Any = None,
    *,
    cv: Any = None,
    repeats: int = 1,
    metric: Any = None,
    rule: str = "min",
    seed: Seed = 0,
    weights: Any = None,
    missing: str = "drop",
    progress: bool | None = None,
    executor: Any = None,
) -> Comparison:
    """Rank methods by their error on held-out rows, tuning each inside every fold.

    Call it with a formula and a table, with `X` and `y`, or with `{"name": fit, ...}`. `methods` is
    a list of names, or `{name: settings}`; by default, every method that suits the data runs.
    A scikit-learn estimator may stand in for a name, for settings or for a fit.
    A response of only 0s and 1s is taken as two classes. `progress` shows a bar during a long run:
    by default, only in a terminal. `executor` is a Dask client to spread the folds over.

    >>> import fhat as fh
    >>> result = fh.compare("mpg ~ horsepower", fh.datasets.load("Auto"), ["lm", "smooth_spline"])
    >>> result.table["method"].tolist()
    ['smooth_spline', 'lm', 'baseline']
    """
    seed = seed_value("seed", seed)
    skipped: dict[str, str] = {}
    if data is None and isinstance(formula, Mapping | list | tuple):
        if methods is not None or weights is not None or missing != "drop" or rule != "min":
            raise SettingError(
                "Fits bring their own method, weights, `missing` and `rule`. Omit those here."
            )
        contestants, sample, notes = from_fits(formula, seed)
        splitter = as_splitter(default_cv(cv, [each.recipe for each in contestants]), repeats)
        doubts = []
    else:
        splitter = as_splitter(cv, repeats)
        sample = _prepare(formula, data, weights, missing, splitter, metric)
        inner = single_pass(splitter) if is_structured(splitter) else None
        tuning = {"cv": inner, "metric": metric, "rule": rule, "seed": seed}
        contestants, skipped = from_catalogue(sample, methods, tuning)
        notes, doubts = list(sample.notes), list(sample.doubts)

    measure = as_metric(metric, sample)
    splits = make_splits(splitter, sample, seed)
    if all(each.label != "baseline" for each in contestants):
        contestants.append(Contestant("baseline", Baseline(), _without_predictors(sample)))
    result = _run(contestants, sample, splits, measure, skipped, progress, executor)
    result = replace(
        result,
        notes=(*notes, *result.notes),
        doubts=(*leak_doubts(sample, splits), *doubts, *result.doubts),
        seed=seed,
    )
    warn(result.doubts)
    return result


def _prepare(
    formula: Any, data: Any, weights: Any, missing: str, splitter: Splitter, metric: Any
) -> Sample:
    reserved = reserved_columns(splitter)
    sample = prepare(formula, data, Baseline().tasks, weights, missing, reserved)
    response = sample.design.response
    if sample.task != "regression":
        return sample
    if sample.y.ndim > 1:
        raise UnsuitableError(f"compare needs one response, not `{response}`. Use one column.")
    if np.ptp(sample.y) == 0:
        raise DataError(
            f"`{response}` is constant, so there is nothing to predict. Check the data."
        )
    asked_for_numbers = response.startswith(("as.numeric(", "I(")) or metric in (
        "mse",
        "rmse",
        "mae",
        "r2",
    )
    if asked_for_numbers or not np.all((sample.y == 0) | (sample.y == 1)):
        return sample
    classes = Factor.of_numbers(sample.y)
    design = replace(sample.design, task="classification", classes=classes.levels)
    note = f"`{response}` is 0 or 1, so it is taken as two classes; as.numeric({response}) is not."
    return replace(sample, design=design, y=classes.codes, notes=(*sample.notes, note))


def _without_predictors(sample: Sample) -> Sample:
    """So that the baseline needs no column, and predicts every row."""
    design = sample.design
    formula = replace(design.formula, terms=(), intercept=True, offsets=(), strata=())
    learned = {call: state for call, state in design.learned.items() if call in design.response}
    bare = replace(design, formula=formula, sources=(), levels={}, learned=learned, fills={})
    return replace(sample, design=bare, x=np.empty((len(sample), 0)), offset=None, strata=None)


def _run(
    contestants: list[Contestant],
    sample: Sample,
    splits: Splits,
    metric: Metric,
    skipped: dict[str, str],
    progress: bool | None,
    executor: Any,
) -> Comparison:
    expected = {each.label: _predictable_rows(each.sample, splits) for each in contestants}
    predictions, fits, validations, seconds, notes = {}, {}, {}, {}, []
    jobs = [(each.recipe, each.sample) for each in contestants]
    with (
        fold_runners(jobs, splits, executor) as runners,
        progress_bar(len(contestants) * (len(splits) + 1), progress) as bar,
    ):
        for done, each in enumerate(contestants):
            bar.at(done * (len(splits) + 1), each.label)
            start, exact = perf_counter(), len(splits) <= MOST_EXACT_REFITS
            try:
                fit = each.fit or Fit.of(each.recipe, each.sample)
                values, inexact = held_out(
                    [each.recipe], each.sample, splits, exact, bar.advance, runners[done]
                )
                _require_enough_predictions(values, expected[each.label])
            except (FhatError, np.linalg.LinAlgError) as reason:
                skipped[each.label] = str(reason)
                continue
            predictions[each.label], fits[each.label] = each.on_shared_scale(values[0]), fit
            on_shared_rows = (
                fit if fit.training is each.sample else replace(fit, training=each.sample)
            )
            validations[each.label] = validation_of(on_shared_rows, metric, splits, values, inexact)
            seconds[each.label] = perf_counter() - start
            notes += [f"{each.label}: {inexact}"] if inexact else []
    if len(predictions) < 2:
        reasons = " ".join(f"{label}: {reason}" for label, reason in skipped.items())
        raise UnsuitableError(f"No method could be fitted. {reasons}")

    stacked = np.stack(list(predictions.values()))
    doubts = [doubt for each in validations.values() for doubt in each.doubts]
    scores = score(metric, sample, splits, stacked)
    return Comparison(
        sample.design,
        len(sample),
        splits.description,
        fits,
        validations,
        scores,
        _areas_if_rare(metric, sample, splits, stacked),
        seconds,
        skipped,
        tuple(notes),
        tuple(dict.fromkeys(doubts)),
    )


def _areas_if_rare(
    metric: Metric, sample: Sample, splits: Splits, predictions: Floats
) -> Scores | None:
    """The AUCs, where a rare class leaves the error rate little to say."""
    if metric.name != "error_rate" or not has_rare_class(sample):
        return None
    with suppress(DataError):  # The held-out rows may lack the class.
        return score(as_metric("auc", sample), sample, splits, predictions)
    return None


def _predictable_rows(sample: Sample, splits: Splits) -> Mask:
    unseen = unseen_levels(sample, splits)
    if costly := [variable for variable, rows in unseen.items() if rows.mean() > _MOST_UNSEEN]:
        first, *others = costly
        also = f" So it is with {listing(others)}." if others else ""
        dropped = [f" {said}" for said in (*sample.notes, *sample.doubts) if " dropped " in said]
        raise DataError(
            f"`{first}` has {len(sample.design.levels[first]):,} levels, and "
            f"{unseen[first].mean():.0%} of the held-out rows have one that their training rows "
            f"lack, so no method could be judged on them.{also} "
            f"{leave_out_advice(sample, first)}{''.join(dropped)}"
        )
    return ~np.logical_or.reduce([np.zeros(len(splits.test), bool), *unseen.values()])


def _require_enough_predictions(predictions: Floats, expected: Mask) -> None:
    lost = int(np.sum(expected & ~scored_rows(predictions)))
    if lost > _MOST_UNDETERMINED * len(expected):
        raise UnsuitableError(
            f"It cannot predict {lost:,} of {len(expected):,} held-out rows: "
            "the training rows do not determine all its terms."
        )
