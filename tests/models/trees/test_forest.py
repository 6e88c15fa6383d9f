from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fhat as fh
from fhat.models.trees import forest
from tests.models.trees.data import assert_as_good_as_r, case_data, error_on
from tests.support import hard, reference, said, table

MTRY = {"forest_boston": {"mtry": 6}}


@reference("ch08_trees", "bagging_boston", "forest_boston*", "forest_carseats")
def test_forests_are_as_accurate_as_rs(case):
    train, test = case_data(case)
    method, settings = getattr(fh, case.name.split("_")[0]), MTRY.get(case.name, {})
    fits = [method(case.formula, train, seed=seed, **settings) for seed in case.inputs["seeds"]]
    assert_as_good_as_r(case, [error_on(fit, test) for fit in fits], case.expect["test_error"])
    assert_as_good_as_r(case, [fit.oob_error for fit in fits], case.expect["oob_error"])


@reference("ch08_trees", "forest_importance")
def test_the_important_predictors_are_rs(case):
    fit = fh.forest(case.formula, case_data(case)[0], mtry=6)
    assert fit.impurity_importance.index[:2].tolist() == case.expect["top_two_by_purity"]
    assert fh.importance(fit).table.iloc[:2, 0].tolist() == case.expect["top_two_by_permutation"]


def test_predictors_with_few_values_are_not_overfitted():
    # ranger(wage ~ ., num.trees = 200, respect.unordered.factors = "order") has 1211 out of bag.
    formula = "wage ~ year + age + maritl + race + education + jobclass + health"
    assert fh.forest(formula, table("Wage"), trees=200).oob_error == pytest.approx(1211, rel=0.02)


def test_the_defaults_are_rs():
    numbers, classes = (
        fh.forest(f"{y} ~ .", table("Hitters"), trees=1) for y in ("Hits", "League")
    )
    assert (numbers.settings["mtry"], numbers.settings["node_size"]) == (6, 5)
    assert (classes.settings["mtry"], classes.settings["node_size"]) == (4, 1)


@pytest.mark.parametrize("formula", ["Sales ~ .", "US ~ .", "ShelveLoc ~ ."])
def test_the_curve_is_the_error_of_the_out_of_bag_predictions_of_shorter_forests(formula):
    data = table("Carseats")
    weights = 1 + data["Age"] / 40
    curve = fh.forest(formula, data, trees=70, weights=weights).oob_curve
    for trees in (1, 4, 70):
        fit = fh.forest(formula, data, trees=trees, weights=weights)
        rows = fit.augment().dropna(subset="out_of_bag")
        truth, predicted = rows[fit.design.response], rows["out_of_bag"]
        loss = predicted.astype(str) != truth if fit.classes else (predicted - truth) ** 2
        assert curve[trees] == pytest.approx(np.average(loss, weights=weights[rows.index]))


def test_a_rows_own_response_does_not_reach_its_out_of_bag_prediction():
    data = table("Carseats")
    changed = data.assign(Sales=data["Sales"].where(data.index != 7, 1e6))
    found = [fh.forest("Sales ~ .", d, trees=30).augment()["out_of_bag"] for d in (data, changed)]
    assert found[0][7] == found[1][7]
    assert found[1].max() > 1e4


def test_out_of_bag_figures_survive_saving(tmp_path):
    fit = fh.forest("ShelveLoc ~ .", table("Carseats"), trees=20)
    fh.save(fit, tmp_path / "forest.fhat")
    loaded = fh.load(tmp_path / "forest.fhat")
    assert loaded.oob_error == fit.oob_error
    assert "Out-of-bag predictions" in said(loaded)
    assert_array_equal(loaded.impurity_importance, fit.impurity_importance)


def test_several_values_of_mtry_are_judged_out_of_bag():
    data = table("Boston")
    fit = fh.forest("medv ~ .", data, trees=50, mtry=[1, 4, 12])
    alone = [fh.forest("medv ~ .", data, trees=50, mtry=m).oob_error for m in (1, 4, 12)]
    assert_allclose(fit.tuning.error, alone)
    assert "by out-of-bag error" in said(fit)
    assert "by 3-fold" in said(fh.forest("medv ~ .", data, trees=5, mtry=[1, 4], cv=3))


def test_rows_that_cannot_be_told_apart_give_their_shares_as_probabilities():
    y = ["a"] * 300 + ["b"] * 100 + ["c"] * 100 + ["c"] * 500
    fit = fh.forest("y ~ x", {"x": [0] * 500 + [1] * 500, "y": y}, trees=200)
    assert_allclose(fit.predict_proba({"x": [0, 1]}), [[0.6, 0.2, 0.2], [0, 0, 1]], atol=0.01)


def test_weights_are_chances_of_being_drawn():
    data = {"x": [0] * 200, "y": [0, 1] * 100, "w": [1, 3] * 100}
    assert fh.forest("y ~ x", data, weights="w").predict()[0] == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("f", [lambda x: x, np.log, lambda x: np.sin(60 * np.log(x))])
def test_pooling_ranks_costs_no_accuracy_on_a_skewed_column(f, monkeypatch):
    random = np.random.default_rng(0)
    x = np.exp(2 * random.normal(size=(12_000, 1)))
    y = f(x[:, 0]) + 0.1 * random.normal(size=len(x))
    errors = []
    for most_exact in (0, len(x)):
        monkeypatch.setattr(forest, "_MOST_EXACT_ROWS", most_exact)
        fit = fh.forest(x[:8000], y[:8000], trees=20)
        errors.append(np.mean(np.abs(fit.predict(x[8000:]) - y[8000:])))
    assert errors[0] < 1.03 * errors[1]


@pytest.mark.parametrize("method", ["tree", "forest", "boost", "bart"])
def test_awkward_tables_fit(method):
    settings = {"bart": {"draws": 20, "burn_in": 20}, "tree": {}}.get(method, {"trees": 30})
    function = getattr(fh, method)
    for name, formula in [
        ("wide", "y ~ ."),
        ("constant_predictor", "y ~ k"),
        ("odd_names", "yield ~ ."),
    ]:
        fit = function(formula, hard(name), **settings)
        assert np.isfinite(fit.predict()).all()
        assert formula in said(fit)
    with pytest.raises(fh.DataError, match="`g` has the level `d`"):
        function("y ~ x + g", hard("new_level"), **settings).predict(hard("new_level_new"))
    with pytest.raises(fh.DataError, match="at least one predictor"):
        function("y ~ 1", hard("new_level"), **settings)
    if method != "bart":
        assert_allclose(function("y ~ x", hard("constant_response"), **settings).predict(), 0.1)


def test_impossible_sizes_are_refused():
    with pytest.raises(fh.DataError, match="mtry=11 is more than the 10 predictors"):
        fh.forest("Sales ~ .", table("Carseats"), mtry=11)
    many = pd.DataFrame({"x": np.arange(20_000), "y": np.arange(20_000)})
    with pytest.raises(fh.DataError, match="limit of 500,000,000 nodes"):
        fh.forest("y ~ x", many, trees=100_000)


@pytest.mark.parametrize(
    ("field", "value"), [("child", 0), ("child", 10**6), ("column", 99), ("column", -2)]
)
def test_damaged_trees_are_refused_before_any_kernel_walks_them(field, value):
    trees = fh.forest("Sales ~ .", table("Carseats"), trees=2).model.trees
    damaged = getattr(trees, field).copy()
    damaged[0] = value
    with pytest.raises(fh.DataError, match="damaged"):
        replace(trees, **{field: damaged})


def test_a_factor_takes_one_column_and_gives_the_fit_that_its_dummies_do():
    data, formula = table("Carseats"), "Sales ~ ShelveLoc + factor(Education) + Price + Urban:US"
    fit = fh.forest(formula, data, trees=20)
    assert fit.design.columns[:3] == ("ShelveLoc", "factor(Education)", "Price")
    compared = fh.compare(formula, data, {"forest": {"trees": 20}}, cv=3)
    assert_array_equal(fit.predict(data), compared.fits["forest"].predict(data))
    assert fh.cross_validate(fit, cv=3).error == pytest.approx(compared.table["error"][0])
