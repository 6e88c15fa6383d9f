import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.support import hard, reference, said, table


@reference("ch03_linear", "boston_anova_nested", "carseats_anova_three")
@pytest.mark.parametrize("order", [1, -1])
def test_nested_fits_match_r_in_either_order(case, order):
    formulas = re.findall(r"lm\((.*?), [A-Z]", case.r)[::order]
    found = fh.anova(*(fh.lm(formula, case.data) for formula in formulas)).table
    case.check(
        res_df=found["df_residual"],
        rss=found["rss"],
        df=found["df"],
        sum_of_sq=found["sum_sq"],
        f=found["statistic"],
        p=found["p_value"],
    )


@reference("ch03_linear", "carseats_anova_sequential")
@pytest.mark.parametrize("method", [fh.lm, fh.glm])
def test_sequential_tests_match_r(case, method):
    found = fh.anova(method(case.formula, case.data)).table
    assert found["term"].tolist() == case.expect["term"]
    case.check(**found.drop(columns="term"), f_value=found["statistic"], p=found["p_value"])


@reference("ch03_linear", "carseats_drop1")
@pytest.mark.parametrize("method", [fh.lm, fh.glm])
def test_drop_one_matches_r(case, method):
    found = fh.anova(method(case.formula, case.data), kind="drop").table
    assert found["term"].tolist() == case.expect["term"]
    renamed = {"sum_sq": "sum_of_sq", "statistic": "f_value", "p_value": "p"}
    case.check(**found.drop(columns="term").rename(columns=renamed))


@reference("ch04_classification", "default_deviance_test")
def test_deviance_test_matches_r(case):
    small = fh.logistic("default ~ balance", case.data)
    found = fh.anova(fh.glm("default ~ balance + income + student", case.data), small).table
    renamed = {"df_residual": "resid_df", "residual_deviance": "resid_dev", "p_value": "p"}
    case.check(**found.rename(columns=renamed))


@pytest.mark.parametrize(
    ("method", "formula", "settings"),
    [
        (fh.lm, "Sales ~ 0 + ShelveLoc + Urban + ns(Price, 3)", {"weights": "Age"}),
        (fh.lm, "Sales ~ Age + ShelveLoc/Price + US + offset(Income / 50)", {}),
        (fh.glm, "Advertising ~ Price + ShelveLoc * Urban", {"family": "quasipoisson"}),
        (fh.logistic, "ShelveLoc ~ Sales + Price * US", {}),
    ],
)
def test_dropping_a_term_is_comparing_with_the_fit_without_it(method, formula, settings):
    data = table("Carseats")
    full = method(formula, data, **settings)
    dropped = fh.anova(full, kind="drop").table.set_index("term").iloc[1:]
    for term, row in dropped.iterrows():
        nested = fh.anova(full, method(f"{formula} - {term}", data, **settings)).table.iloc[1]
        assert_allclose(*(list(each[["df", "statistic", "p_value"]]) for each in (row, nested)))


def test_a_main_effect_is_not_dropped_from_under_its_interaction():
    result = fh.anova(fh.lm("Sales ~ Price + ShelveLoc * US", table("Carseats")), kind="drop")
    assert result.table["term"].tolist() == ["<none>", "Price", "ShelveLoc:US"]
    assert "`Price` improves the fit at the 5% level; `ShelveLoc:US` does not" in said(result)


def test_sums_of_squares_add_up_without_an_intercept():
    boston = table("Boston")
    for method in (fh.lm, fh.glm):
        found = fh.anova(method("medv ~ 0 + lstat + rm", boston)).table
        assert found["sum_sq"].sum() == pytest.approx(np.square(boston["medv"]).sum())


def test_the_null_model_of_several_classes_without_an_intercept():
    found = fh.anova(fh.logistic("ShelveLoc ~ 0 + Sales", table("Carseats"))).table
    assert found["residual_deviance"][0] == pytest.approx(2 * 400 * np.log(3))


def test_an_aliased_term_has_no_test():
    with pytest.warns(fh.FhatWarning):
        found = fh.anova(fh.lm("y ~ a + b + total + z", hard("aliased"))).table
    assert found["df"].tolist() == [1, 1, 0, 1, 20]
    assert found["p_value"].isna().tolist() == [False, False, True, False, True]


def test_every_term_is_tested_on_the_same_rows():
    hitters = table("Hitters")
    found = fh.anova(fh.lm("Hits ~ Years + Salary", hitters)).table
    expected = fh.anova(fh.lm("Hits ~ Years + Salary", hitters.dropna())).table
    assert_allclose(found["sum_sq"], expected["sum_sq"])


def test_nesting_is_judged_by_what_the_columns_span():
    auto = table("Auto")
    fits = fh.lm("mpg ~ offset(weight / 200)", auto), fh.lm("mpg ~ ns(weight, 4)", auto)
    assert fh.anova(*fits).table["df"][1] == 4


@pytest.mark.parametrize(
    ("first", "second", "settings", "words"),
    [
        ("Hits ~ Years", "Hits ~ Years + Salary", {}, r"different rows \(322 and 263\)"),
        ("Hits ~ Years", "Hits ~ Runs + Walks", {}, "not a special case"),
        ("Hits ~ Years", "Hits ~ 0 + Years + Runs + Walks", {}, "not a special case"),
        ("Hits ~ Years", "log(Hits) ~ Years + Runs", {}, "different values"),
        ("Hits ~ Years", "Hits ~ Years + Runs", {"weights": "AtBat"}, "different weights"),
        ("Hits ~ Years", "Hits ~ Years + Runs", {"family": "poisson"}, "different families"),
    ],
)
def test_fits_that_no_test_compares(first, second, settings, words):
    hitters = table("Hitters")
    with pytest.raises(fh.DataError, match=words):
        fh.anova(fh.glm(first, hitters), fh.glm(second, hitters, **settings))


def test_a_fit_without_a_likelihood():
    with pytest.raises(fh.NotAvailableError, match="knn fit does not have"):
        fh.anova(fh.knn("mpg ~ weight", table("Auto"), k=5))


def test_robust_fits_are_told_what_the_tests_assume():
    with pytest.warns(fh.FhatWarning, match="assume a constant variance"):
        fh.anova(fh.lm("mpg ~ weight", table("Auto"), vcov="HC3"))
