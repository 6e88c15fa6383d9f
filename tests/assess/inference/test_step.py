import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.support import hard, reference, said, table


def noise(rows, columns, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, columns + 1))
    return pd.DataFrame(values, columns=["y", *(f"x{j}" for j in range(columns))])


@reference("ch03_linear", "step_*")
@pytest.mark.parametrize("method", [fh.lm, fh.glm])
def test_matches_r(case, method):
    fit = fh.step(
        method(case.formula, case.data),
        "~ ." if "formula(" in case.r else None,
        direction=case.r.split('"')[1],
        criterion="bic" if "log(" in case.r else "aic",
    )
    assert fit.steps["step"].tolist() == ["start", *case.expect["steps"]]
    assert [term.label for term in fit.design.terms] == case.expect["terms"]
    assert list(fit.coef.index) == list(case.expect["coef"])
    case.close(fit.coef, list(case.expect["coef"].values()))
    case.check(criterion=fit.steps.iloc[:, -1])


def test_forward_from_the_largest_fit_starts_with_nothing():
    credit = table("Credit")
    from_largest = fh.step(fh.lm("Balance ~ .", credit), direction="forward")
    from_nothing = fh.step(fh.lm("Balance ~ 1", credit), direction="forward")
    pd.testing.assert_frame_equal(from_largest.steps, from_nothing.steps)
    assert from_largest.steps["step"][1] == "+ Rating"


def test_a_logistic_search_matches_r():
    # step(glm(default ~ ., binomial, Default)) in R 4.5.3
    fit = fh.step(fh.logistic("default ~ .", table("Default")))
    assert fit.steps["step"].tolist() == ["start", "- income"]
    assert_allclose(fit.steps["aic"], [1579.5448, 1577.6816], atol=1e-4)
    assert fit.predict({"student": ["No"], "balance": [2500]}).tolist() == ["Yes"]


@pytest.mark.parametrize("direction", ["backward", "mixed"])
def test_by_p_value_every_term_left_is_below_the_level(direction):
    boston = table("Boston")
    start = fh.lm("medv ~ ." if direction == "backward" else "medv ~ 1", boston)
    fit = fh.step(start, direction=direction, criterion="p", level=0.0005)
    assert 3 < len(fit.design.terms) < 10
    assert (fit.nominal.tidy()["p_value"][1:] < 0.0005).all()


def test_an_interaction_waits_for_its_main_effects():
    data = noise(200, 2).assign(y=lambda d: d.y + 3 * d.x0 * d.x1 + d.x0 + d.x1)
    steps = fh.step(fh.lm("y ~ x0 * x1", data), direction="forward").steps["step"]
    assert steps.iloc[-1] == "+ x0:x1"
    assert len(steps) == 4


def test_kept_terms_stay():
    fit = fh.step(fh.lm("medv ~ .", table("Boston")), keep="age")
    assert fit.steps["step"].tolist() == ["start", "- indus"]
    with pytest.raises(fh.SettingError, match="Did you mean `age`"):
        fh.step(fh.lm("medv ~ .", table("Boston")), keep=["agee"])


def test_a_searched_fit_shows_no_p_values():
    fit = fh.step(fh.lm("y ~ .", noise(60, 20)))
    assert len(fit.coef) > 1
    assert fit.tidy().drop(columns=["term", "estimate"]).isna().all().all()
    assert "p_value" not in fit.glance()
    assert "Pr(>" not in said(fit)
    assert "*" not in "".join(fh.table(fit).table["(1)"])
    with pytest.raises(fh.NotAvailableError, match="chosen by search"):
        fh.anova(fit)


def test_cross_validation_repeats_the_search():
    data, folds = noise(60, 30), np.arange(60) % 3
    fit = fh.step(fh.lm("y ~ .", data))
    by_hand = [
        fh.step(fh.lm("y ~ .", data[folds != k])).predict(data[folds == k]) for k in range(3)
    ]
    honest = fh.cross_validate(fit, cv=folds)
    assert_allclose(honest.predictions, pd.concat(by_hand).sort_index())
    assert honest.error > 1.3 * fh.cross_validate(fit.nominal, cv=folds).error


def test_predictions_need_only_the_chosen_columns():
    boston = table("Boston")
    fit, plain = fh.step(fh.lm("medv ~ .", boston)), fh.lm("medv ~ . - age - indus", boston)
    new = boston.drop(columns=["age", "indus"])[:5]
    assert_allclose(*(each.predict(new, interval="prediction") for each in (fit, plain)))
    x = boston.drop(columns="medv").to_numpy()
    assert_allclose(fh.step(fh.lm(x, boston["medv"].to_numpy())).predict(x), plain.predict())


def test_candidates_with_gaps_are_compared_on_the_same_rows():
    fit = fh.step(fh.lm("Hits ~ Years", table("Hitters")), "~ Salary + Runs")
    assert fit.n == 263
    assert "59 rows dropped for missing values in the candidate terms" in said(fit)


def test_more_candidates_than_rows():
    data = noise(30, 80).assign(y=lambda d: 0.1 * d.y + d.x7 - 2 * d.x50)
    fit = fh.step(fh.lm("y ~ 1", data), criterion="p", level=1e-5)
    assert list(fit.coef.index) == ["(Intercept)", "x50", "x7"]


def test_an_aliased_term_leaves_first():
    with pytest.warns(fh.FhatWarning):
        start = fh.lm("y ~ a + b + total + z", hard("aliased"))
    fit = fh.step(start)
    assert fit.steps["step"][1] == "- total"
    assert not fit.doubts


def test_a_quasi_family_has_no_aic():
    fit = fh.glm("bikers ~ temp + holiday", table("Bikeshare"), family="quasipoisson")
    with pytest.raises(fh.UnsuitableError, match='criterion="p"'):
        fh.step(fit)
    assert "temp" in fh.step(fit, criterion="p").coef


def test_a_searched_fit_can_be_saved(tmp_path):
    carseats = table("Carseats")
    fit = fh.step(fh.lm("Sales ~ ShelveLoc * Urban + poly(Price, 2) + Education", carseats))
    fh.save(fit, tmp_path / "chosen.fhat")
    loaded = fh.load(tmp_path / "chosen.fhat")
    assert str(loaded) == str(fit)
    assert_allclose(loaded.predict(carseats), fit.predict())


def test_the_bootstrap_repeats_the_search():
    fit = fh.step(fh.lm("y ~ .", noise(60, 8)))
    searched, fixed = (fh.bootstrap(each, repeats=60).tidy() for each in (fit, fit.nominal))
    # A weak term is often left out, so its interval ends at exactly 0.
    assert (searched[["conf_low", "conf_high"]] == 0).any().any()
    assert not (fixed[["conf_low", "conf_high"]] == 0).any().any()
