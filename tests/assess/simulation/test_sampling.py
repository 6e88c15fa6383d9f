import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import fhat as fh
from tests.support import said

X = np.linspace(0, 2, 12)


def test_least_squares_has_its_textbook_spread_and_coverage():
    scenario = fh.Scenario(lambda x: 1 + 2 * x[:, 0], X, 0.5)
    result = fh.sampling_distribution("lm", scenario, 1000, level=0.8)
    table, design = result.table, np.column_stack([np.ones(12), X])
    assert_allclose(table["truth"], [1, 2])
    assert np.all(table["bias"].abs() < 4 * table["bias_se"])
    assert_allclose(
        table["sd"], 0.5 * np.linalg.inv(design.T @ design).diagonal() ** 0.5, rtol=0.08
    )
    assert np.all(np.abs(table["coverage"] - 0.8) < 4 * table["coverage_se"])
    assert_allclose(result.estimates.groupby("term")["estimate"].mean(), table["mean"])


def test_hc3_mends_the_coverage_that_uneven_noise_spoils():
    result = fh.sampling_distribution("lm", "heteroscedastic", 500, vcov=["classical", "HC3"])
    assert_allclose(result.table["truth"], [1, -5, 5] * 2)
    classical, robust = result.table.query("term == 'x3'")["coverage"]
    assert classical < 0.78
    assert robust > 0.88
    assert "With vcov = HC3" in said(result)
    titles = [axes.get_title("left") for axes in result.plot().axes]
    assert titles == ["(Intercept)", "x2", "x3", "Coverage of the intervals"]


def test_the_truth_of_a_wrong_model_is_the_closest_line():
    scenario = fh.Scenario(lambda x: x[:, 0] ** 2, lambda n, rng: rng.random(n))
    truth = fh.sampling_distribution("lm", scenario, 4).table["truth"]
    assert_allclose(truth, [-1 / 6, 1], atol=0.003)  # by integration; ours is from drawn points
    given = fh.sampling_distribution("lm", scenario, 4, truth={"x1": 7}).table
    assert_allclose(given["coverage"], [np.nan, 0])


def test_logistic_regression_aims_at_the_true_log_odds():
    scenario = fh.Scenario(x=np.tile(X, 20), probabilities=lambda x: expit(x[:, 0] - 0.5))
    table = fh.sampling_distribution("logistic", scenario, 200).table
    assert_allclose(table["truth"], [-0.5, 1], rtol=1e-6)
    assert np.all(table["coverage"] > 0.89)


def test_ridge_is_judged_against_the_unpenalised_truth():
    scenario = fh.Scenario(lambda x: 2 * x[:, 0], X, 0.1)
    result = fh.sampling_distribution("ridge", scenario, 20, penalty=[0.1, 10])
    slopes = result.table.query("term == 'x1'").set_index("penalty")
    assert_allclose(slopes["truth"], 2)
    assert slopes["bias"][10] < slopes["bias"][0.1] < 0
    assert "gives no intervals" in said(result)


def test_a_term_that_selection_leaves_out_counts_as_zero():
    result = fh.sampling_distribution("subset", fh.scenarios.noise_predictors(2), 10, size=1)
    assert result.table["term"].tolist() == ["(Intercept)", "x1", "x2", "x3"]
    assert result.table["sd"][2:].tolist() == [0, 0]
    assert result.plot().to_bytes("png")


def test_a_discriminant_is_not_held_to_the_log_odds():
    assert fh.sampling_distribution("lda", "mixture", 4).table["truth"].isna().all()


def test_warnings_in_the_repeats_are_counted():
    scenario = fh.Scenario(x=X, probabilities=lambda x: expit(6 * x[:, 0] - 6))
    with pytest.warns(fh.FhatWarning, match="training sets gave a warning.*separat"):
        fh.sampling_distribution("logistic", scenario, 20)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("knn", {"k": 3}, "no coefficients"),
        ("lm", {"formula": "y ~ poly(x, 2)"}, "change meaning"),
        ("lm", {"truth": {"z": 1}}, "no such term"),
        ("lm", {"level": 95}, "level=95"),
    ],
)
def test_bad_requests_are_refused(method, options, message):
    with pytest.raises(fh.FhatError, match=message):
        fh.sampling_distribution(method, "curved", **options)
