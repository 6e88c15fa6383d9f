import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.support import cases, hard, reference, table


def slow_knn(x, y, queries, k):
    distances = np.square(queries[:, None] - x).sum(axis=2)
    near = distances <= np.sort(distances, axis=1)[:, [k - 1]] * (1 + 1e-10)
    return near @ y / near.sum(axis=1)


@pytest.mark.parametrize("dimensions", [1, 3, 7, 30])
@pytest.mark.parametrize("kind", ["smooth", "ties", "far clusters", "skewed"])
def test_equals_brute_force(dimensions, kind):
    random = np.random.default_rng(dimensions)
    x = random.normal(size=(1700, dimensions))
    if kind == "ties":
        x = np.round(x)
    elif kind == "far clusters":
        x[::2] += 1e6
    elif kind == "skewed":
        x = np.exp(4 * x)
    y = random.normal(size=1500)
    for k in (1, 6, 130, 1500):
        found = fh.knn(x[:1500], y, k=k, scale=False).predict(x[1450:])
        assert_allclose(found, slow_knn(x[:1500], y, x[1450:], k), atol=1e-12)


@reference("ch03_linear", "knn_regression_*")
def test_regression_matches_r(case):
    data = case.data
    test = data.iloc[case.inputs["test"]]
    fit = fh.knn("medv ~ lstat + rm + dis", data.drop(test.index), k=case.inputs["k"])
    case.check(predicted=fit.predict(test), test_mse=np.mean((fit.predict(test) - test.medv) ** 2))


@reference("ch04_classification", "smarket_knn_*")
def test_classes_match_r(case):
    early, late = (case.data.query(case.inputs[part]) for part in ("early", "late"))
    fit = fh.knn("Direction ~ Lag1 + Lag2", early, k=case.inputs["k"], scale=False)
    want = np.array(case.expect["predicted"])
    clear = np.setdiff1d(np.arange(len(want)), case.expect["tied_queries"])
    assert fit.predict(late).to_numpy()[clear].tolist() == want[clear].tolist()


@reference("ch04_classification", "caravan_knn_5")
def test_many_dimensions_match_r(case):
    x, y = case.data.drop(columns="Purchase"), case.data["Purchase"]
    x = (x - x.mean()) / x.std()
    predicted = fh.knn(x[1000:], y[1000:], k=5, scale=False).predict(x[:1000])
    case.check(error=np.mean(predicted != y[:1000]))


@reference("ch04_classification", "knn_distance_ties")
def test_distance_ties_match_r(case):
    fit = fh.knn(case.inputs["train"], case.inputs["label"], k=2, scale=False)
    assert fit.predict([1.2]).item() == case.expect["predicted"]
    case.check(winning_share=fit.predict_proba([1.2]).max(axis=1).item())


@reference("ch02_basics", "knn_six_points")
def test_the_books_six_points(case):
    for k in (1, 3):
        fit = fh.knn("Y ~ .", case.inputs["six"], k=k, scale=False)
        assert fit.predict([0, 0, 0]).item() == case.expect[f"k{k}"]


@reference("ch02_basics", "circle_knn_*")
def test_the_circle_matches_r(case):
    train = {name: cases("ch02_basics")["circle_data"].expect[name] for name in ("X1", "X2", "Cl")}
    fit = fh.knn("factor(Cl) ~ X1 + X2", train, k=case.inputs["k"], scale=False)
    assert list(map(str, fit.predict(case.inputs["grid"]))) == list(
        map(str, case.expect["predicted"])
    )


def test_ties_do_not_depend_on_row_order():
    data, new = hard("knn_ties"), hard("knn_ties_new")
    for seed in range(5):
        fit = fh.knn("y ~ x1 + x2", data.sample(frac=1, random_state=seed), k=1, scale=False)
        assert_allclose(fit.predict_proba(new)["a"], [1 / 4, 2 / 3, 1 / 2])
        assert fit.predict(new).tolist() == ["b", "a", "a"]


def test_a_large_offset_costs_no_digits():
    fit = fh.knn("y ~ .", hard("offset"), k=3, scale=False)
    assert_allclose(fit.predict(hard("offset_new")), [-0.31, 3.86, 1.346666667, 4.17], rtol=1e-8)


def test_weights_weight_the_votes():
    fit = fh.knn("y ~ x", {"x": [0, 1, 9], "y": [1, 5, 0]}, k=2, weights=[3, 1, 1])
    assert fit.predict({"x": [0]}).item() == 2


def test_only_factors_give_cell_means():
    wage = table("Wage")
    means = wage.groupby("education", observed=True)["wage"].transform("mean")
    pd.testing.assert_series_equal(fh.knn("wage ~ education", wage, k=5).predict(), means)


def test_too_few_rows():
    with pytest.raises(fh.DataError, match="k=9 needs 9 training rows"):
        fh.knn("y ~ x", {"x": [1, 2, 3], "y": [1, 2, 3]}, k=9)
