import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

import fhat as fh
from tests.models.trees.data import assert_as_good_as_r, case_data, error_on
from tests.support import reference, table

SETTINGS = {
    "boosting_boston": ("medv ~ .", 1000, 4, 0.01),
    "boosting_boston_book": ("medv ~ .", 5000, 4, 0.1),
    "boosting_carseats": ("High ~ .", 500, 2, 0.05),
}
ONE_STEP = {"trees": 1, "shrinkage": 1, "subsample": 1, "min_leaf": 1}


@reference("ch08_trees", "boosting_without_subsampling")
def test_without_subsampling_it_matches_gbm(case):
    train, settings = case_data(case)[0], {"splits": 1, "shrinkage": 0.1, "subsample": 1}
    fits = [fh.boost("medv ~ .", train, trees=trees, **settings) for trees in (1, 10, 100)]
    case.check(
        initial=fits[0].model.start[0],
        train_mse_at_1_10_100=[fit.glance()["deviance"] / fit.n for fit in fits],
        fitted=fits[-1].predict(),
    )


@reference("ch08_trees", *SETTINGS)
def test_it_is_as_accurate_as_gbm(case):
    (train, test), (formula, trees, splits, shrinkage) = case_data(case), SETTINGS[case.name]
    settings = {"trees": trees, "splits": splits, "shrinkage": shrinkage}
    fits = (fh.boost(formula, train, seed=seed, **settings) for seed in case.inputs["seeds"])
    assert_as_good_as_r(case, [error_on(fit, test) for fit in fits], case.expect["test_error"])


@pytest.mark.parametrize("weights", [None, "Age"])
def test_one_full_step_is_the_tree_that_the_other_split_search_grows(weights):
    data, formula = table("Carseats"), "Sales ~ Price + ShelveLoc + Income + US + CompPrice"
    tree = fh.tree(formula, data, leaves="all", min_leaf=20, min_gain=0, weights=weights)
    fit = fh.boost(formula, data, splits=40, weights=weights, **ONE_STEP | {"min_leaf": 20})
    assert_allclose(fit.predict(), tree.predict())
    shares = 100 * tree.impurity_importance / tree.impurity_importance.sum()
    assert_allclose(fit.relative_influence[shares.index], shares, rtol=1e-6)


def test_a_step_for_two_classes_is_newtons():
    # From p = 1/2, each side's residuals add to -1 or 1, over a curvature of 4 * 1/4.
    fit = fh.boost("y ~ x", {"x": [0] * 4 + [1] * 4, "y": list("aaabbbba")}, **ONE_STEP)
    assert_allclose(fit.predict_proba({"x": [0, 1]})["b"], expit([-1, 1]))


def test_a_step_for_three_classes_is_friedmans():
    # At x = 0 the residuals add to 1, 0 and -1, over a curvature of 3 * 2/9; times 2/3.
    fit = fh.boost("y ~ x", {"x": [0] * 3 + [1] * 3, "y": list("aabbcc")}, **ONE_STEP)
    assert_allclose(fit.predict_proba({"x": [0]}).iloc[0], softmax([1, 0, -1]))


def test_the_scores_kept_in_training_are_those_that_prediction_finds():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.lognormal(size=(3000, 12))).add_prefix("x")
    data["g"] = pd.Categorical(random.integers(0, 40, 3000))
    data["y"] = data["x0"] * (data["g"].cat.codes % 3) + random.normal(size=3000)
    fit = fh.boost("y ~ .", data, trees=60, splits=20, shrinkage=0.3)
    assert fit.glance()["deviance"] == pytest.approx(np.sum(fit.augment()["residual"] ** 2))


def test_a_rare_class_gets_useful_probabilities_by_default():
    data = table("Default")[:4000]
    fit = fh.boost("default ~ balance", data, cv=3)
    low, high = fit.predict_proba({"balance": [500, 2100]})["Yes"]
    assert low < 0.01  # ISL table 4.1 gives 0.0004 and 0.71
    assert high > 0.5


def test_growth_stops_once_separable_classes_are_certain():
    data = {"x": np.arange(100), "y": np.arange(100) // 50 > 0}
    fits = [fh.boost("y ~ x", data, trees=trees, subsample=1) for trees in (500, 5000)]
    assert_allclose(fits[0].predict_proba()[True], data["y"], atol=1e-6)
    assert fits[0].predict_proba().equals(fits[1].predict_proba())


def test_bins_follow_a_long_tail_and_the_bulk():
    random = np.random.default_rng(0)
    x = np.exp(2 * random.normal(size=(20_000, 20)))
    for y in (x[:, 0].clip(max=1000), np.log(x[:, 0])):
        fit = fh.boost(x, y, trees=100, shrinkage=0.3, subsample=1, min_leaf=1)
        assert fit.glance()["deviance"] / fit.n < 1e-3 * y.var()


def test_splits_and_shrinkage_are_tuned_with_the_trees():
    x = np.random.default_rng(0).normal(size=(400, 2))
    fit = fh.boost(x, x[:, 0] * x[:, 1], trees=[10, 200], splits=[1, 3], shrinkage=[0.001, 0.1])
    assert fit.tuning.best == {"trees": 200, "splits": 3, "shrinkage": 0.1}


def test_leaves_too_large_for_the_subsample_are_refused():
    with pytest.raises(fh.DataError, match=r"sees 15 rows.*min_leaf=10"):
        fh.boost("Sales ~ .", table("Carseats")[:30], trees=5, min_leaf=10)


def test_the_partial_dependence_of_stumps_is_their_additive_term():
    data = table("Boston")
    fit = fh.boost("medv ~ rm + lstat", data, trees=100, splits=1)
    effect = fh.effects(fit, "rm").table
    along = fit.predict({"rm": effect["value"], "lstat": np.full(len(effect), 10)})
    assert np.ptp(along) > 5
    assert_allclose(np.diff(effect["fit"]), np.diff(along), atol=1e-10)


def test_one_predictor_is_drawn_as_a_curve_over_its_data():
    (chart,) = fh.boost("mpg ~ horsepower", table("Auto"), trees=20).charts()
    assert (chart.x_label, chart.y_label) == ("horsepower", "mpg")
