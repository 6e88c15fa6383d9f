import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.support import hard, reference, said, table

FILE = "ch04_classification"
METHODS = ["lda", "qda", "naive_bayes"]


def train_and_test(case):
    data = case.data
    if "early" in case.inputs:
        return data.query(case.inputs["early"]), data.query(case.inputs["late"])
    return data, data


def check_predictions(case, fit, test):
    assert fit.classes == case.expect["classes"]
    case.close(fit.prior, list(case.expect["prior"].values()))
    found = fh.confusion(fit, test)
    case.check(posterior=fit.predict_proba(test), predicted_by_true=found.table, error=found.error)


@reference(FILE, "*_lda", "iris_lda_prior")
def test_lda_matches_r(case):
    train, test = train_and_test(case)
    fit = fh.lda(case.formula, train, prior=[0.2, 0.2, 0.6] if "prior" in case.name else None)
    check_predictions(case, fit, test)
    case.check(means=fit.means, scaling=fit.coef, svd=fit.singular_values)
    case.check(scores=fit.transform(test))
    if "auc" in case.expect:
        case.check(auc=fh.roc(fit, test).auc)
        found, want = fh.confusion(fit, test, threshold=0.2), case.expect["at_threshold_0.2"]
        assert found.table.to_numpy().tolist() == want["predicted_by_true"]


@reference(FILE, "*_qda")
def test_qda_matches_r(case):
    train, test = train_and_test(case)
    fit = fh.qda(case.formula, train)
    check_predictions(case, fit, test)
    case.check(means=fit.means)


@reference(FILE, "*_naive_bayes*")
def test_naive_bayes_matches_r(case):
    train, test = train_and_test(case)
    fit = fh.naive_bayes(case.formula, train, laplace=int("laplace" in case.name))
    check_predictions(case, fit, test)
    for name, want in case.expect["tables"].items():
        case.close(fit.tables[name], want, name)


@reference(FILE, "bikeshare_linear")
def test_the_linear_model_of_counts_matches_r(case):
    fit = fh.lm(case.formula, case.data)
    case.check_coefficients(fit.tidy())
    case.check(**fit.glance()[["rss", "sigma", "r2", "aic"]], fitted=fit.predict())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("scale", "shift"), [(0.01, 0), (1e-12, 0), (1e12, 0), (1, 1e6)])
def test_units_do_not_matter(method, scale, shift):
    iris, function = table("iris"), getattr(fh, method)
    x, y = iris.drop(columns="Species"), iris["Species"]
    moved, plain = function(x * scale + shift, y), function(x, y)
    assert moved.predict().equals(plain.predict())
    assert_allclose(moved.predict_proba(), plain.predict_proba(), atol=1e-7)


def test_a_singular_class_stops_qda_but_not_lda():
    data = hard("qda_singular")
    with pytest.raises(fh.DataError, match=r"class `b` is singular: `x1` and `x2` are collinear"):
        fh.qda("y ~ x1 + x2", data)
    chances = fh.lda("y ~ x1 + x2", data).predict_proba()["b"]
    assert_allclose(chances[[0, 15]], [0.2060437631, 0.9150190555], rtol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_one_class_is_refused(method):
    with pytest.raises(fh.DataError, match="`y` has only the class `No`"):
        getattr(fh, method)("y ~ x", hard("single_class"))


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_column_is_named_and_ignored(method):
    iris, function = table("iris"), getattr(fh, method)
    with pytest.warns(fh.FhatWarning, match="ignored: `k`"):
        fit = function("Species ~ .", iris.assign(k=0.1))
    assert_allclose(fit.predict_proba(), function("Species ~ .", iris).predict_proba(), atol=1e-12)


@pytest.mark.parametrize("method", ["lda", "qda"])
def test_a_redundant_column_is_named_and_changes_nothing(method):
    iris, function = table("iris"), getattr(fh, method)
    fit = function("Species ~ .", iris.assign(total=iris["Sepal.Length"] + iris["Petal.Width"]))
    assert "`total`" in said(fit)
    assert_allclose(fit.predict_proba(), function("Species ~ .", iris).predict_proba(), atol=1e-10)


def test_a_copy_of_the_response_is_refused():
    iris = table("iris").assign(code=np.repeat([0.1, 0.2, 0.3], 50))
    with pytest.raises(fh.DataError, match="no variation in `code`"):
        fh.lda("Species ~ .", iris)
    with pytest.raises(fh.DataError, match="`code` is constant within that class"):
        fh.qda("Species ~ .", iris)


def test_more_columns_than_rows_uses_the_generalised_inverse():
    random = np.random.default_rng(0)
    x, new, y = random.normal(size=(12, 30)), random.normal(size=(5, 30)), np.arange(12) % 3
    means = np.array([x[y == k].mean(axis=0) for k in range(3)])
    covariance = np.cov(x - means[y], rowvar=False, ddof=3)
    scales = np.outer(*[np.sqrt(covariance.diagonal())] * 2)
    precision = np.linalg.pinv(covariance / scales, 1e-9) / scales
    scores = np.exp(new @ precision @ means.T - (means @ precision @ means.T).diagonal() / 2)
    fit = fh.lda(x, y)
    assert "12 rows cannot determine the covariance of 30 columns" in said(fit)
    assert_allclose(fit.predict_proba(new), scores / scores.sum(axis=1, keepdims=True))
    with pytest.raises(fh.DataError, match="4 rows cannot determine it for 30 columns"):
        fh.qda(x, y)


@pytest.mark.parametrize("order", ["C", "F"])
def test_many_blocks_of_rows_give_the_textbook_moments(order):
    random = np.random.default_rng(0)
    y = np.sort(random.integers(3, size=700_000))
    x = np.array(random.normal(size=(len(y), 3)) * (y[:, None] + 1) + 1e4, order=order)
    quadratic, naive = fh.qda(x, y), fh.naive_bayes(x, y)
    for k in range(3):
        assert_allclose(quadratic.covariances[k], np.cov(x[y == k].T), atol=1e-10)
        assert_allclose(naive.tables["x2"].loc[k], [x[y == k, 1].mean(), x[y == k, 1].std(ddof=1)])
    assert_allclose(quadratic.predict_proba(x)[-3:], quadratic.predict_proba(x[-3:]))


@pytest.mark.parametrize("method", ["lda", "qda"])
@pytest.mark.parametrize("prior", [None, [0.1, 0.2, 0.7]])
def test_leave_one_out_equals_refits(method, prior):
    iris, function = table("iris")[::5], getattr(fh, method)
    refits = [
        function("Species ~ .", iris.drop(row), prior=prior).predict_proba(iris.loc[[row]])
        for row in iris.index
    ]
    found = fh.cross_validate(function("Species ~ .", iris, prior=prior), "loo")
    assert_allclose(found.probabilities, pd.concat(refits), rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_a_prior_multiplies_the_odds(method):
    default, function = table("Default")[:2000], getattr(fh, method)
    plain = function("default ~ balance", default)
    even = function("default ~ balance", default, prior={"Yes": 0.5, "No": 0.5})
    odds = [fit.predict_proba()["Yes"] / fit.predict_proba()["No"] for fit in (plain, even)]
    assert_allclose(odds[0] / odds[1], plain.prior["Yes"] / plain.prior["No"])
    assert even.settings["prior"] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ([0.5, 0.5], "has 2 values, but these rows have 3 classes"),
        ([0.5, 0.4, 0.4], "add up to 1.3"),
        ([1.5, -0.25, -0.25], "above 0 and below 1"),
        ({"setosa": 0.5, "rose": 0.5}, "'rose', which is not a class"),
        ({"setosa": 0.5, "virginica": 0.5}, "no value for `versicolor`"),
        (0.5, "a probability for each class"),
    ],
)
def test_a_bad_prior_is_explained(prior, message):
    with pytest.raises(fh.SettingError, match=message):
        fh.lda("Species ~ .", table("iris"), prior=prior)


def test_naive_bayes_by_hand():
    data = {"y": list("aaabb"), "g": list("uuvvv"), "x": [0.0, 1, 2, 3, 5]}
    chances = fh.naive_bayes("y ~ g + x", data).predict_proba({"g": ["u"], "x": [2.0]})
    a = 3 / 5 * 2 / 3 * np.exp(-1 / 2)
    b = 2 / 5 * 0.001 * np.exp(-4 / 4) / np.sqrt(2)  # Class b never has the level u.
    assert_allclose(chances, [[a / (a + b), b / (a + b)]])


def test_naive_bayes_keeps_the_evidence_of_a_far_outlier():
    fit = fh.naive_bayes("Species ~ Petal.Length", table("iris"))
    assert fit.predict({"Petal.Length": [9, 100]}).tolist() == ["virginica"] * 2


def test_naive_bayes_survives_a_class_without_spread():
    data = {"y": list("aaabbbc"), "x": [1.0, 1, 1, 2, 3, 4, 9]}
    with pytest.warns(fh.FhatWarning, match="no variation in `x` within class `a` or `c`"):
        fit = fh.naive_bayes("y ~ x", data)
    assert fit.predict({"x": [1, 3.5, 9]}).tolist() == ["a", "b", "c"]


def test_naive_bayes_refuses_an_interaction_with_a_factor():
    with pytest.raises(fh.DataError, match="interaction `balance:student`"):
        fh.naive_bayes("default ~ balance * student", table("Default"))
