import dataclasses
import inspect

import numpy as np
import pytest

import fhat as fh
from tests.support import table


def test_a_fit_is_immutable():
    fit = fh.lm("mpg ~ weight", table("Auto"))
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.n = 1
    coef = fit.coef
    coef.iloc[0] = 0
    assert fit.coef.iloc[0] != 0


def test_what_a_fit_lacks_is_said():
    fit = fh.knn("mpg ~ weight", table("Auto"), k=3)
    with pytest.raises(fh.NotAvailableError, match="has no coefficients"):
        _ = fit.coef
    with pytest.raises(fh.NotAvailableError, match="Did you mean `predict`"):
        _ = fit.predcit
    with pytest.raises(fh.SettingError, match="no confidence intervals"):
        fit.predict(interval="confidence")


def test_help_shows_the_settings():
    assert {"k", "scale", "cv", "weights"} <= set(inspect.signature(fh.knn).parameters)


def test_thresholds_and_costs_agree_with_the_probabilities():
    fit = fh.logistic("default ~ balance", table("Default"))
    above = (fit.predict_proba()["Yes"] > 0.2).tolist()
    for options in ({"threshold": 0.2}, {"costs": {"Yes": 4}}, {"costs": [[0, 1], [4, 0]]}):
        assert (fit.predict(**options) == "Yes").tolist() == above


def test_conformal_intervals_cover_as_they_claim():
    random, covered = np.random.default_rng(0), []
    for _ in range(30):
        x = random.uniform(size=(700, 2))
        y = np.sin(5 * x[:, 0]) + random.standard_t(3, 700)
        bounds = fh.knn(x[:200], y[:200], k=10).predict(x[200:], interval="prediction")
        covered.append(np.mean((bounds["lower"] <= y[200:]) & (y[200:] <= bounds["upper"])))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.012)


def test_augment_keeps_a_column_that_shares_a_name():
    rows = fh.lm("y ~ leverage", {"leverage": [5, 6, 9], "y": [1, 3, 4]}).augment()
    assert rows["leverage_original"].tolist() == [5, 6, 9]
