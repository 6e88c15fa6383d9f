import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fhat as fh
from fhat.core import stopping
from fhat.display import progress
from tests.support import hard, said, table

HITTERS = table("Hitters").dropna()


def test_on_hitters_it_predicts_about_as_well_as_the_lasso_or_better():
    methods = {"neural_net": {"cv": 3}, "lasso": {}}
    result = fh.compare("Salary ~ .", HITTERS, methods).table.set_index("method")
    assert result.loc["neural_net", "error"] < 1.05 * result.loc["lasso", "error"]


def test_it_learns_classes_that_no_line_separates():
    x = np.random.default_rng(0).uniform(-1, 1, (2200, 2))
    y = np.where(x[:, 0] * x[:, 1] > 0, "same", "opposite")
    fit = fh.neural_net(x[:1200], y[:1200], layers=[16, 16], epochs=20)
    assert fh.evaluate(fit, x[1200:], y[1200:]).error < 0.03


def test_early_stopping_is_tuning_on_the_epochs_that_it_tried():
    fit = fh.neural_net("Salary ~ .", HITTERS, cv=3, patience=4)
    tried = fit.tuning.table
    assert tried["epochs"].tolist() == list(range(1, len(tried) + 1))
    assert len(tried) <= fit.settings["epochs"] + 4
    on_a_grid = fh.neural_net("Salary ~ .", HITTERS, cv=3, epochs=tried["epochs"].tolist())
    assert_allclose(tried.astype(float), on_a_grid.tuning.table.astype(float), rtol=1e-12)
    fixed = fh.neural_net("Salary ~ .", HITTERS, epochs=fit.settings["epochs"])
    assert_array_equal(fit.predict(), fixed.predict())
    assert list(fit.history) == ["epoch", "training", "held_out", "std_error"]
    assert "early stopping with 3-fold" in said(fit)
    assert fit.charts()[0].title == "Learning curve"


def test_early_stopping_follows_the_metric_and_the_rule():
    options = {"cv": fh.folds.holdout(0.3), "metric": "r2", "patience": 3}
    best, simple = (fh.neural_net("Salary ~ .", HITTERS, rule=r, **options) for r in ("min", "1se"))
    assert best.settings["epochs"] == best.tuning.error.argmax() + 1
    assert simple.settings["epochs"] < best.settings["epochs"]


def test_noise_is_not_learned():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(3000, 30)), random.normal(size=3000)
    fit = fh.neural_net(x[:1500], y[:1500])
    assert "20% validation set" in said(fit)
    assert fh.evaluate(fit, x[1500:], y[1500:]).error < 1.05 * y[1500:].var()


def test_running_out_of_epochs_is_a_doubt(monkeypatch):
    monkeypatch.setattr(stopping, "MOST_EPOCHS", 2)
    with pytest.warns(fh.FhatWarning, match="had not settled after 2 epochs"):
        fh.neural_net("Salary ~ .", HITTERS, cv=2)


def test_the_lasso_penalty_shrinks_the_weights_of_noise():
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 10))
    y = np.abs(x[:, 0]) + random.normal(0, 0.3, 400)
    sizes = np.abs(fh.neural_net(x, y, lasso=0.01, epochs=40).weights[0]).sum(axis=1)
    assert sizes[1:].max() < 0.03 * sizes[0]


def test_importance_finds_the_predictor_that_matters():
    x = np.random.default_rng(0).normal(size=(300, 3))
    fit = fh.neural_net(x, x[:, 1] ** 2, epochs=15)
    assert fh.importance(fit).table.iloc[0, 0] == "x2"


def test_an_early_stopped_fit_is_saved_and_loaded(tmp_path):
    fit = fh.neural_net("League ~ .", HITTERS, cv=2, patience=2, layers=[4, 3])
    fh.save(fit, tmp_path / "net.fhat")
    loaded = fh.load(tmp_path / "net.fhat")
    assert_array_equal(loaded.predict_proba(HITTERS), fit.predict_proba(HITTERS))
    assert said(loaded) == said(fit)
    assert len(loaded.charts()) == 1


@pytest.mark.parametrize(
    ("name", "formula", "remark"),
    [
        ("constant_predictor", "y ~ .", "Epochs"),
        ("constant_response", "y ~ x", "`y` is constant"),
        ("offset", "y ~ t1 + t2", "Epochs"),
        ("rare_level_cv", "y ~ x + g", "Epochs"),
        ("wide", "y ~ .", "Epochs"),
    ],
)
def test_awkward_tables(name, formula, remark):
    data = hard(name)
    fit = fh.neural_net(formula, data, cv="fold" if "fold" in data else 2, patience=5)
    assert remark in said(fit)
    assert np.mean((fit.predict() - data["y"]) ** 2) <= data["y"].var() + 1e-30


def test_a_class_of_one_row_and_an_enormous_new_value():
    x, y = np.arange(20.0), ["a"] * 10 + ["b"] * 9 + ["c"]
    fit = fh.neural_net(x, y, cv=3, patience=3)
    assert_allclose(fit.predict_proba([3, 1e100]).sum(axis=1), 1)


def test_progress_is_shown_for_the_call_but_not_for_its_refits(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    fit = fh.neural_net("Salary ~ .", HITTERS, epochs=3, progress=True)
    assert "epoch 3, loss" in capsys.readouterr().err
    fh.cross_validate(fit, cv=fh.folds.holdout())
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layers": [8, 0]}, "layers=0 is not allowed"),
        ({"layers": "wide"}, "layers='wide' is not allowed"),
        ({"layers": range(1, 10**9)}, "at most 100 layers"),
        ({"layers": [50_000, 50_000]}, "past the limit of 200,000,000"),
        ({"dropout": 1}, "below 1"),
        ({"device": "gpu"}, '"cuda"'),
        ({"epoch": 3}, "Did you mean `epochs`"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(fh.SettingError, match=message):
        fh.neural_net("Salary ~ .", HITTERS, **settings)


def test_early_stopping_refuses_too_many_folds():
    with pytest.raises(fh.SettingError, match="506 folds"):
        fh.neural_net("medv ~ .", table("Boston"), cv="loo")
