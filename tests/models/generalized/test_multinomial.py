import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.support import reference, said, table


@reference("ch04_classification", "multinom_*")
def test_matches_r(case):
    fit = fh.logistic(case.formula, case.data)
    assert (fit.classes, list(fit.coef.index)) == (case.expect["classes"], case.expect["terms"])
    errors = fit.tidy()["std_error"].to_numpy().reshape(fit.coef.T.shape)
    case.check(coef=fit.coef.T, se=errors, probability=fit.predict_proba(), **fit.glance())


def test_a_table_of_counts_by_hand():
    counts = np.array([[30, 10, 20], [5, 15, 10]])
    data = {"x": [0, 0, 0, 1, 1, 1], "y": list("abc") * 2, "n": counts.ravel()}
    tidy = fh.logistic("y ~ x", data, weights="n").tidy()
    assert tidy["class"].tolist() == ["b", "b", "c", "c"]
    assert_allclose(tidy["estimate"], np.log([1 / 3, 9, 2 / 3, 3]), rtol=1e-10)
    woolf = np.cumsum(1 / counts[:, :1] + 1 / counts[:, 1:], axis=0)
    assert_allclose(tidy["std_error"], np.sqrt(woolf.T.ravel()), rtol=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
def test_many_rows_solve_the_score_equations(intercept):
    random = np.random.default_rng(0)
    x, weights = random.normal(1, 1, (30_000, 2)), random.uniform(1, 3, 30_000)
    y = (x @ [[0, 1, -1], [0, 0.5, 1]] + random.gumbel(size=(len(x), 3))).argmax(axis=1)
    data = {"a": x[:, 0], "b": x[:, 1], "y": y}
    fit = fh.logistic(f"y ~ {int(intercept)} + a + b", data, weights=weights)
    chances = fit.predict_proba().to_numpy()[:, 1:]
    design = np.column_stack([np.ones(len(x)), x])[:, 1 - intercept :]
    assert_allclose((design.T * weights) @ (np.eye(3)[y][:, 1:] - chances), 0, atol=1e-5)
    variance = chances[:, :, None] * (np.eye(2) - chances[:, None, :])
    information = np.einsum("i,iab,ij,ik->ajbk", weights, variance, design, design)
    assert_allclose(fit.vcov, np.linalg.inv(information.reshape(fit.vcov.shape)), 1e-5, 1e-10)


def test_the_baseline_class_can_be_chosen():
    iris = table("iris")
    usual = fh.logistic("Species ~ Sepal.Length", iris)
    other = fh.logistic("relevel(Species, 'virginica') ~ Sepal.Length", iris)
    assert_allclose(other.coef["setosa"], -usual.coef["virginica"], rtol=1e-8)
    assert "Log odds of setosa against virginica" in said(other)
    with pytest.raises(fh.SettingError, match=r"relevel\(Species, 'setosa'\)"):
        fh.logistic("Species ~ Sepal.Length", iris, event="setosa")


def test_a_separated_class_voids_coefficients_but_not_predictions():
    iris = table("iris")
    with pytest.warns(fh.FhatWarning, match="complete separation of `setosa` from `versicolor`"):
        fit = fh.logistic("Species ~ .", iris)
    assert fit.tidy()[["estimate", "p_value"]].isna().all().all()
    rest = fh.logistic("Species ~ .", iris[50:])
    assert_allclose(fit.predict_proba(iris[50:]).iloc[:, 1:], rest.predict_proba(), atol=1e-7)
    assert (fit.predict(iris[:50]) == "setosa").all()


def test_an_empty_cell_voids_only_its_coefficient():
    with pytest.warns(fh.FhatWarning, match="no row is `Large` at level `non-USA` of `Origin`"):
        tidy = fh.logistic("Type ~ Origin + Price", table("Cars93")).tidy()
    void = tidy[tidy["p_value"].isna()]
    assert void[["class", "term", "estimate"]].values.tolist() == [
        ["Large", "Originnon-USA", -np.inf]
    ]


def test_aliased_columns_and_timestamps():
    iris = table("iris").assign(t=lambda d: d["Sepal.Length"] + 1.7e9, twice=lambda d: 2 * d["t"])
    plain = fh.logistic("Species ~ Sepal.Length", iris)
    with pytest.warns(fh.FhatWarning, match="`twice` is a linear combination of `t`"):
        fit = fh.logistic("Species ~ t + twice", iris)
    assert fit.coef.loc["twice"].isna().all()
    # Adding 1.7e9 rounds each length by 1e-7.
    assert_allclose(fit.coef.loc["t"], plain.coef.loc["Sepal.Length"], rtol=1e-6)
    assert_allclose(fit.predict_proba(), plain.predict_proba(), atol=1e-6)


def test_too_many_coefficients():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 60)))
    with pytest.raises(fh.UnsuitableError, match="past the limit of 5,000"):
        fh.logistic(data, pd.Categorical(np.arange(400) % 100))
