import numpy as np
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.support import hard, reference, said, table


def polynomial(degree, data):
    return fh.lm(f"mpg ~ poly(horsepower, {degree})", data)


@reference("ch05_resampling", "validation_seed_*")
def test_validation_sets_match_r(case):
    seed, cv = fh.RRandom(case.inputs["seed"]), fh.folds.holdout(0.5)
    fits = [polynomial(degree, case.data) for degree in case.inputs["degrees"]]
    case.check(test_mse=[fh.cross_validate(fit, cv, seed=seed).error for fit in fits])


@reference("ch05_resampling", "loocv_auto")
def test_leave_one_out_matches_r(case):
    fits = [polynomial(degree, case.data) for degree in case.inputs["degrees"]]
    case.check(cv=[fh.cross_validate(fit, "loo").error for fit in fits])


@reference("ch05_resampling", "kfold_auto_*")
def test_k_fold_matches_r(case):
    fit = polynomial(case.name[-1], case.data)
    result = fh.cross_validate(fit, case.inputs["fold"])
    case.check(cv=result.error, fold_mse=result.table["error"])
    case.check(cv=fh.cross_validate(fit, 10, seed=fh.RRandom(17)).error)


@reference("ch05_resampling", "kfold_weekly_*", "loocv_weekly_logistic")
def test_classifiers_match_r(case):
    fit, metric = fh.logistic(case.formula, case.data), "brier" if "brier" in case.name else None
    error = fh.cross_validate(fit, case.inputs.get("fold", "loo"), metric=metric).error
    case.check(cv=error, error_rate=error)


def test_quantile_knots_are_learned_again_in_each_fold():
    auto = table("Auto")[:90]
    formula = "mpg ~ ns(horsepower, 4)"
    refits = [fh.lm(formula, auto.drop(row)).predict(auto.loc[[row]]).item() for row in auto.index]
    assert_allclose(fh.cross_validate(fh.lm(formula, auto), "loo").predictions, refits)


def test_a_level_in_only_one_fold():
    fit = fh.lm("y ~ x + g", hard("rare_level_cv"))
    with pytest.warns(fh.FhatWarning, match="Level `r` of `g` occurs only in fold 3"):
        result = fh.cross_validate(fit, "fold")
    expected = [0.1566563359, 0.3437187348, 0.317843523, 0.2500728591]
    assert_allclose(result.table["error"].drop(2), expected, rtol=1e-6)
    assert "rows 13 and 14" in said(result)


def test_leverage_one():
    with pytest.warns(fh.FhatWarning, match="row 7, which has leverage 1"):
        result = fh.cross_validate(fh.lm("y ~ x + d", hard("leverage_one")), "loo")
    assert result.error == pytest.approx(0.3326567043)


def test_the_standard_error_is_that_of_the_fold_means():
    result = fh.cross_validate(polynomial(2, table("Auto")), 8)
    assert result.std_error == pytest.approx(result.table["error"].sem())
    repeated = fh.cross_validate(result.fit, 8, repeats=20)
    assert repeated.std_error == pytest.approx(repeated.table["error"].std() / np.sqrt(8))


def test_a_tuned_fit_is_tuned_again_in_each_fold():
    auto, labels = table("Auto"), np.arange(392) % 3
    result = fh.cross_validate(fh.knn("mpg ~ weight", auto), labels)
    for fold in range(3):
        inner = fh.knn("mpg ~ weight", auto[labels != fold])
        assert_allclose(result.predictions[labels == fold], inner.predict(auto[labels == fold]))


@pytest.mark.parametrize("cv", [5, "loo", fh.folds.holdout(0.5)])
def test_a_function_as_the_metric(cv):
    fit = fh.knn("Species ~ Sepal.Width", table("iris"), k=5)
    own = fh.cross_validate(fit, cv, metric=lambda y, predicted: np.mean(y != predicted))
    assert own.error == pytest.approx(fh.cross_validate(fit, cv).error)


def test_a_class_of_one_row_is_just_misclassified():
    data = {"x": range(12), "y": ["a"] * 6 + ["b"] * 5 + ["c"]}
    assert fh.cross_validate(fh.knn("y ~ x", data, k=1), "loo").predictions.iloc[-1] == "b"


@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_the_standard_error_follows_the_responses_units(unit):
    auto = table("Auto")
    plain = fh.cross_validate(fh.lm("mpg ~ weight", auto))
    scaled = fh.cross_validate(fh.lm("mpg ~ weight", auto.assign(mpg=auto["mpg"] * unit)))
    assert scaled.std_error / unit**2 == pytest.approx(plain.std_error)
