import numpy as np
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.support import hard, reference, said, table


@reference("ch04_classification", "smarket_logistic*", "heart_logistic")
def test_matches_r(case):
    data = case.data
    train = data.query(case.inputs["early"]) if case.inputs else data
    fit = fh.logistic(case.formula, train)
    case.check_coefficients(fit.tidy())
    case.check(**fit.glance(), df_resid=fit.glance()["df_residual"], fitted=fit.augment()["fitted"])


def test_a_two_by_two_table_by_hand():
    data = {"x": [0, 0, 1, 1], "y": ["no", "yes", "no", "yes"], "n": [30, 10, 5, 15]}
    tidy = fh.logistic("y ~ x", data, weights="n").tidy()
    assert_allclose(tidy["estimate"], np.log([10 / 30, 9]), rtol=1e-12)
    woolf = np.sqrt([1 / 30 + 1 / 10, 1 / 30 + 1 / 10 + 1 / 5 + 1 / 15])
    assert_allclose(tidy["std_error"], woolf, rtol=1e-7)


def test_many_rows_solve_the_score_equations():
    random = np.random.default_rng(0)
    x = random.normal(size=(60_000, 4))
    y = random.random(len(x)) < 1 / (1 + np.exp(2 - x @ [1, -2, 0, 0.5]))
    fit = fh.logistic(x, y)
    chance, design = fit.predict_proba(x)[True].to_numpy(), np.column_stack([np.ones(len(x)), x])
    assert_allclose(design.T @ (y - chance), 0, atol=1e-7)
    information = design.T @ (design * (chance * (1 - chance))[:, None])
    assert_allclose(fit.tidy()["std_error"], np.sqrt(np.diag(np.linalg.inv(information))), 1e-6)


def test_the_event_is_printed_and_can_be_set():
    default = table("Default")
    usual, other = (fh.logistic("default ~ balance", default, event=e) for e in (None, "No"))
    assert "Event Yes (against No)" in said(usual)
    assert "Event No (against Yes)" in said(other)
    assert_allclose(other.coef, -usual.coef)
    assert_allclose(other.predict_proba(default), usual.predict_proba(default), atol=1e-12)


def test_predicted_classes_have_the_responses_own_values():
    default = table("Default").assign(flag=lambda d: d["default"] == "Yes")
    new = {"balance": [0, 2600]}
    assert fh.logistic("default ~ balance", default).predict(new).tolist() == ["No", "Yes"]
    assert fh.logistic("flag ~ balance", default).predict(new).tolist() == [False, True]
    assert fh.logistic("as.numeric(flag) ~ balance", default).predict(new).tolist() == [0, 1]


def test_complete_separation():
    with pytest.warns(fh.FhatWarning, match="`x` separates the classes of `y` completely"):
        tidy = fh.logistic("y ~ x + z", hard("separation_complete")).tidy()
    assert not np.isfinite(tidy.drop(columns="term")).any().any()


def test_quasi_complete_separation():
    with pytest.warns(fh.FhatWarning, match="at level `c` of `g`, where every `y` is 0"):
        fit = fh.logistic("y ~ x + g", hard("separation_quasi"))
    assert_allclose(fit.coef, [0.2567236555, 1.439873034, -0.4674970274, -np.inf], rtol=1e-6)
    assert fit.glance()["deviance"] == pytest.approx(40.53870447)
    assert fit.tidy()["p_value"].isna().tolist() == [False, False, False, True]


def test_separation_at_the_baseline_level():
    with pytest.warns(fh.FhatWarning, match="at level `c`"):
        fit = fh.logistic("y ~ x + relevel(g, 'c')", hard("separation_quasi"))
    assert_allclose(fit.coef, [-np.inf, 1.439873034, np.inf, np.inf], rtol=1e-6)


def test_a_far_point_is_not_separation():
    data = {"x": [0, 1, 2, 3, 4, 5, 1e4], "y": [0, 0, 1, 0, 1, 1, 1]}
    assert not fh.logistic("y ~ x", data).doubts


def test_a_single_class():
    with pytest.raises(fh.DataError, match="`y` has only the class `No`"):
        fh.logistic("y ~ x", hard("single_class"))


@pytest.mark.parametrize("classes", [2, 3])
def test_separation_at_a_rare_level_among_many_rows(classes):
    random = np.random.default_rng(0)
    data = {"x": random.normal(size=150_000), "y": random.integers(classes, size=150_000)}
    data["g"] = np.where((np.arange(150_000) < 12) & (data["y"] != 1), "rare", "common")
    with pytest.warns(fh.FhatWarning, match="at level `rare` of `g`"):
        assert np.min(np.asarray(fh.logistic("y ~ x + g", data).coef)) == -np.inf


def test_odds_ratios():
    data = {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [8, 2, 3, 6]}
    ratios = fh.logistic("y ~ x", data, weights="n").tidy(exponentiate=True)
    assert_allclose(ratios["estimate"], [2 / 8, (6 / 3) / (2 / 8)])
    woolf = 1.959963985 * np.sqrt(1 / 8 + 1 / 2 + 1 / 3 + 1 / 6)
    assert_allclose(ratios.loc[1, ["conf_low", "conf_high"]].tolist(), 8 * np.exp([-woolf, woolf]))
