import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fhat as fh
from fhat.sklearn import Classifier, Regressor
from tests.support import table


@parametrize_with_checks(
    [Regressor(), Regressor("lasso", penalty=0.01), Classifier(), Classifier("knn", k=3)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_search_in_a_pipeline_chooses_what_fhat_does():
    auto = table("Auto")[:390]
    x, ks = auto[["weight", "year", "acceleration"]], [1, 5, 15, 80]
    pipeline = make_pipeline(StandardScaler(), Regressor("knn", scale=False))
    search = GridSearchCV(
        pipeline, {"regressor__k": ks}, scoring="neg_mean_squared_error", cv=KFold(5)
    )
    search.fit(x, auto["mpg"])
    own = fh.knn(x, auto["mpg"], k=ks, cv=KFold(5))
    assert_allclose(-search.cv_results_["mean_test_score"], own.tuning.table["error"], rtol=1e-3)
    assert search.best_params_ == {"regressor__k": own.settings["k"]}


def test_formulas_factors_and_weights_pass_through():
    cars = table("Carseats")
    adapter = Regressor(fh.lm, "ShelveLoc + poly(Price, 2)")
    adapter.fit(cars.drop(columns="Sales"), cars["Sales"], sample_weight=cars["Age"])
    own = fh.lm("Sales ~ ShelveLoc + poly(Price, 2)", cars, weights="Age")
    assert_allclose(adapter.fit_.coef, own.coef)
    assert_allclose(adapter.predict(cars.drop(columns="Sales")), own.predict(cars))


def test_an_estimator_is_cross_validated_as_scikit_learn_does_it():
    auto = table("Auto")[:390]
    scores = cross_val_score(
        LinearRegression(), auto[["weight"]], auto["mpg"], scoring="neg_mean_squared_error", cv=5
    )
    result = fh.cross_validate(LinearRegression(), "mpg ~ weight", auto, cv=KFold(5))
    assert result.error == pytest.approx(-scores.mean())


def test_estimators_join_a_comparison():
    cars = table("Carseats")
    coded = make_column_transformer(
        (OneHotEncoder(drop="first"), ["ShelveLoc"]), remainder="passthrough"
    )
    methods = {
        "lm": {},
        "theirs": LinearRegression(),
        "by name": make_pipeline(coded, LinearRegression()),
        "forest": RandomForestRegressor(5),
        "classes": LogisticRegression(),
    }
    first, second = (fh.compare("Sales ~ Price + ShelveLoc", cars, methods) for _ in range(2))
    errors = first.table.set_index("method")["error"]
    assert_allclose(errors[["theirs", "by name"]], errors["lm"])
    assert first.table.equals(second.table)
    assert "numeric response" in first.skipped["classes"]


def test_a_classifier_keeps_the_order_of_the_levels():
    cars = table("Carseats")
    cars["US"] = cars["US"].cat.reorder_categories(["Yes", "No"])
    fits = {
        "ours": fh.logistic("US ~ Price", cars),
        "theirs": LogisticRegression(C=np.inf, tol=1e-9),
    }
    errors = fh.compare(fits, metric="log_loss").table.set_index("method")["error"]
    assert errors["theirs"] == pytest.approx(errors["ours"], rel=1e-5)
