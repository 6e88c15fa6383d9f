import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fhat as fh
from tests.support import hard, said, table


def linear(n, seed=0):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.normal(size=(n, 3)), columns=["a", "b", "noise"])
    data["g"] = random.choice(list("pqrs"), n)
    return data.assign(y=2 * data["a"] + data["b"] + 3 * (data["g"] == "p") + random.normal(size=n))


def figures(result):
    return result.table.set_index("variable")["importance"]


@pytest.mark.parametrize("test", [None, linear(3000, 1)], ids=["folds", "test"])
def test_shuffling_adds_twice_the_variance_that_a_variable_explains(test):
    result = fh.importance(fh.lm("y ~ ns(a, 3) + b * noise + g", linear(3000)), test)
    assert list(figures(result).index) == ["a", "g", "b", "noise"]
    gaps = figures(result) - [2 * 4, 2 * 9 * 3 / 16, 2, 0]
    assert np.all(np.abs(gaps.to_numpy()) < 4 * result.table["std_error"])


def test_the_standard_error_is_the_spread_over_test_sets():
    fit = fh.lm("y ~ a + b + noise", linear(100))
    tables = pd.concat(
        fh.importance(fit, linear(200, seed), seed=seed).table for seed in range(1, 101)
    )
    by_variable = tables.groupby("variable")
    # The spread of 100 values is itself uncertain by 7%.
    assert_allclose(by_variable["std_error"].mean(), by_variable["importance"].std(), rtol=0.2)


def test_a_memorised_column_is_not_important():
    data = linear(300)
    fit = fh.knn("y ~ noise", data, k=1)
    held_out = fh.importance(fit).table.iloc[0]
    assert abs(held_out["importance"]) < 3 * held_out["std_error"]
    with pytest.warns(fh.FhatWarning, match="flatter"):
        assert figures(fh.importance(fit, data))["noise"] > data["y"].var()


def test_a_forest_is_judged_out_of_bag():
    result = fh.importance(fh.forest("y ~ .", linear(300), trees=60, mtry=2))
    assert "300 out-of-bag rows" in said(result)
    assert list(figures(result).index) == ["a", "g", "b", "noise"]
    assert abs(figures(result)["noise"]) < 0.2


def test_variables_can_be_shuffled_together():
    fit = fh.lm("y ~ .", linear(3000))
    together = fh.importance(fit, variables={"both": ["a", "b"], "g": "g"})
    assert figures(together)["both"] == pytest.approx(2 * (4 + 1), rel=0.1)


def test_tables_arrays_and_sparse_matrices_agree():
    data = linear(200)
    x = data[["a", "b", "noise"]].to_numpy()
    expected = fh.importance(fh.lm("y ~ I(a) + b + noise", data)).table["importance"]
    assert_allclose(fh.importance(fh.lm(x, data["y"])).table["importance"], expected)
    penalised = (fh.lasso(each, data["y"], penalty=0.05) for each in (x, sparse.csr_array(x)))
    assert_allclose(*(figures(fh.importance(fit)) for fit in penalised), atol=1e-5)


@pytest.mark.parametrize("metric", ["auc", "brier"])
def test_higher_is_more_important_whatever_the_metric(metric):
    fit = fh.logistic("default ~ .", table("Default")[:3000])
    top = fh.importance(fit, metric=metric).table.iloc[0]
    assert top["variable"] == "balance" and top["importance"] > 3 * top["std_error"] > 0


def test_rare_levels_and_classes_do_not_stop_it():
    assert figures(fh.importance(fh.lm("y ~ x + g", hard("rare_level_cv")))).notna().all()
    found = fh.importance(fh.lda("Species ~ .", table("iris")[:101]))
    assert figures(found).idxmax().startswith("Petal")


def test_strata_are_not_ranked():
    fit = fh.cox("Surv(time, status) ~ gtv + ki + strata(sex)", table("BrainCancer"))
    assert set(figures(fh.importance(fit)).index) == {"gtv", "ki"}


def test_bad_calls_are_explained():
    fit = fh.lm("y ~ a", linear(150))
    with pytest.raises(fh.FhatError, match="no predictor `b`"):
        fh.importance(fit, variables=["b"])
    with pytest.raises(fh.FhatError, match="Use cv=10"):
        fh.importance(fit, cv="loo")
    with pytest.raises(fh.FhatError, match="no predictor to look at"):
        fh.importance(fh.lm("y ~ 1", linear(20)))


def test_a_predictor_of_a_rare_class_is_important():
    """No row's chance reaches a half, so the error rate is the same however they are shuffled."""
    random = np.random.default_rng(0)
    data = pd.DataFrame({"noise": random.random(4000), "x": random.random(4000)})
    data["y"] = random.random(4000) < 0.25 * data["x"]
    top = fh.importance(fh.logistic("y ~ .", data)).table.iloc[0]
    assert top["variable"] == "x" and top["importance"] > 3 * top["std_error"]
