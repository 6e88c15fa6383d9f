"""What every method in the catalogue must do."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fhat as fh
from fhat.core.metrics import as_metric
from fhat.core.public import suited
from fhat.core.resampling import assess, held_out
from fhat.core.scores import score
from fhat.core.splits import as_splitter, make_splits
from fhat.core.tuner import Tuned
from fhat.data.prepare import prepare
from fhat.models import catalogue
from tests.contract.trials import all_trials, make_data
from tests.support import said

DATA, NEW = make_data(), make_data(25, seed=1)
TRIALS = all_trials()


def on_trials(contract, supervised=False):
    kept = [t for t in TRIALS if contract not in t.exempt and (t.response or not supervised)]
    return pytest.mark.parametrize("trial", kept, ids=str)


def numbers(fit, new):
    return np.asarray(fit.model.predict(fit.encode(new)[0]), float)


def assert_same(trial, found, expected):
    assert_allclose(found, expected, rtol=trial.tolerance, atol=trial.tolerance)


def fixed_candidates(fit):
    """A few candidates from across the grid, or the method itself."""
    if fit.tuning is None:
        return [fit.method]
    rows = fit.tuning.table[list(fit.tuning.candidates)].astype(object)
    picks = np.unique(np.linspace(0, len(rows) - 1, 4).astype(int))
    return [fit.recipe.with_values(rows.iloc[pick].to_dict()) for pick in picks]


def chosen(fit):
    return fit.tuning.best if fit.tuning else {}


def plain_refits(candidates, sample, splits):
    """The slow twin of every path and shortcut."""
    folds = []
    for train_rows, test_rows in splits:
        train, test, _ = sample.split(train_rows, test_rows)
        folds.append([candidate.fit(train).predict(test) for candidate in candidates])
    return np.concatenate(folds, axis=1)


@pytest.mark.parametrize("name", catalogue.entries())
def test_is_public_and_documented(name):
    assert getattr(fh, name) is catalogue.find(name)
    assert ">>>" in catalogue.find(name).__doc__


def shortcut_cases():
    """Without a shortcut, leave-one-out is just the loop that the other folds check."""
    for trial in TRIALS:
        if trial.response and "shortcuts" not in trial.exempt:
            yield pytest.param(trial, 4, id=f"{trial}-4")
            yield pytest.param(trial, fh.folds.holdout(0.1), id=f"{trial}-holdout")
            if hasattr(trial.function.kind, "held_out"):
                yield pytest.param(trial, "loo", id=f"{trial}-loo")


@pytest.mark.parametrize(("trial", "cv"), list(shortcut_cases()))
def test_paths_and_shortcuts_equal_plain_refits(trial, cv):
    weights = [None]
    if "weights" in trial.function.build(**trial.settings).accepts and cv == 4:
        weights.append(np.linspace(0.5, 2, len(DATA)))
    for each in weights:
        fit = trial.fit(DATA, weights=each)
        candidates, sample = fixed_candidates(fit), fit.sample
        splits = make_splits(as_splitter(cv), sample, 0)
        expected = plain_refits(candidates, sample, splits)
        assert_same(trial, held_out(candidates, sample, splits, exact=True).predictions, expected)
        metric = as_metric(None, sample)
        scores, _, approximation = assess(candidates, sample, splits, metric)
        if not approximation:
            assert_same(trial, scores.error, score(metric, sample, splits, expected).error)


@on_trials("leaks", supervised=True)
@pytest.mark.parametrize("learned", [False, True], ids=["row-wise", "learned"])
def test_a_held_out_row_does_not_reach_its_folds_other_predictions(trial, learned):
    if learned:
        first, *others = trial.predictors
        trial = replace(trial, predictors=(f"I({first} / sd({first}))", *others))
    fit = trial.fit(DATA)
    changed = DATA.copy()
    changed.loc["row0", ["a", "b", "c", "y", "count", "time"]] = [40, -30, 1e3, 1e9, 500, 99]
    changed.loc["row0", "label"] = "yes" if DATA.loc["row0", "label"] == "no" else "no"
    changed.loc["row0", "three"] = "low" if DATA.loc["row0", "three"] != "low" else "mid"
    predictions = []
    for data in (DATA, changed):
        sample = suited(fit.recipe, prepare(trial.formula, data, fit.recipe.tasks))
        splits = make_splits(as_splitter(np.arange(len(DATA)) % 3), sample, 0)
        first_fold = held_out(fixed_candidates(fit), sample, splits).predictions[:, splits.span(0)]
        predictions.append(first_fold[:, 1:])
    assert_same(trial, *predictions)


@on_trials("arrays")
def test_formula_and_arrays_agree(trial):
    names = [name for name in trial.predictors if name in ("a", "b", "c")]
    if trial.response.startswith("Surv"):
        y = DATA[["time", "event"]].to_numpy()
    else:
        y = DATA[trial.response].to_numpy() if trial.response else None
    expected = numbers(replace(trial, predictors=tuple(names)).fit(DATA), NEW)
    for form in (lambda d: d[names], lambda d: np.ascontiguousarray(d[names])):
        fit = trial.function(form(DATA), y, **trial.settings)
        assert_same(trial, numbers(fit, form(NEW)), expected)


@on_trials("tables")
def test_every_kind_of_table_agrees(trial):
    expected = numbers(trial.fit(DATA), NEW)
    for make in (dict, pl.DataFrame, pa.table):
        train, new = (make(data.to_dict("list")) for data in (DATA, NEW))
        assert_array_equal(numbers(trial.fit(train), new), expected)


@on_trials("order")
def test_row_order_changes_nothing(trial):
    fit = trial.fit(DATA)
    shuffled = trial.fit(DATA.sample(frac=1, random_state=1), **chosen(fit))
    assert_same(trial, numbers(shuffled, NEW), numbers(fit, NEW))


@on_trials("units")
def test_units_and_origin_change_nothing(trial):
    def moved(data):
        return data.assign(a=data["a"] * 1e-6, b=data["b"] * 1e3 + 1e6, c=data["c"] - 500)

    assert_same(trial, numbers(trial.fit(moved(DATA)), moved(NEW)), numbers(trial.fit(DATA), NEW))


@on_trials("threads")
def test_one_thread_and_two_agree_exactly(trial):
    found = []
    try:
        for threads in (1, 2):
            fh.set_threads(threads)
            found.append(numbers(trial.fit(DATA), NEW))
    finally:
        fh.set_threads(None)
    assert_array_equal(*found)


@on_trials("predict")
def test_a_prediction_per_row_in_order(trial):
    fit, gappy = trial.fit(DATA), NEW.copy()
    gappy.loc["row3", next(iter(fit.design.sources))] = np.nan
    predicted = pd.DataFrame(fit.predict(gappy))
    assert predicted.index.equals(NEW.index)
    assert list(predicted.index[predicted.isna().any(axis=1)]) == ["row3"]
    assert_same(trial, numbers(fit, NEW[7:8]), numbers(fit, NEW)[7:8])
    assert len(fit.predict(NEW[:0])) == 0
    if fit.classes:
        probabilities = fit.predict_proba(NEW)
        assert list(probabilities.columns) == sorted(set(DATA[trial.response]))
        assert_allclose(probabilities.sum(axis=1), 1)
        if "likeliest" not in trial.exempt:
            assert fit.predict(NEW).tolist() == probabilities.idxmax(axis=1).tolist()


@on_trials("shows")
def test_every_fit_prints_and_plots(trial, tmp_path):
    fit = trial.fit(DATA)
    assert trial.formula.strip() in said(fit)
    assert "<table" in fit._repr_html_()
    assert fit.glance()["n"] == len(fit.augment()) == len(DATA)
    assert set(chosen(fit).items()) <= {(k, v) for k, v in fit.settings.items() if np.isscalar(v)}
    assert isinstance(fit.recipe, Tuned) == (fit.tuning is not None)
    assert "data:image/svg+xml" in fh.report(fit, tmp_path / "fit.html").read_text(encoding="utf-8")


@on_trials("saves")
def test_a_saved_fit_predicts_and_prints_the_same(trial, tmp_path):
    fit = trial.fit(DATA)
    loaded = fh.load(fh.save(fit, tmp_path / "fit.fhat", intervals=False))
    assert str(loaded) == str(fit)
    pd.testing.assert_series_equal(loaded.glance(), fit.glance(), check_exact=True)
    if "predict" not in trial.exempt:
        assert loaded.predict(NEW).equals(fit.predict(NEW))
    assert fh.report(loaded, tmp_path / "fit.html").exists()
