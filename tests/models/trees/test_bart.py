import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr
from scipy.stats import multivariate_normal

import fhat as fh
from fhat.models import catalogue
from fhat.numerics.trees import bayesian
from fhat.numerics.trees.ranking import binned
from tests.models.trees.data import assert_as_good_as_r, case_data, error_on, friedman
from tests.support import hard, reference, table

SHORT = {"trees": 20, "draws": 101, "burn_in": 50}


@reference("ch08_trees", "bart_boston")
def test_it_is_as_accurate_as_dbarts(case):
    train, test = case_data(case)
    settings = {"trees": 200, "draws": 1000, "burn_in": 100}
    fits = (fh.bart("medv ~ .", train, seed=seed, **settings) for seed in case.inputs["seeds"])
    assert_as_good_as_r(case, [error_on(fit, test) for fit in fits], case.expect["test_error"])


def all_trees(low, high, depth=0):
    """Each tree on the values from `low` to `high`: its leaves, and its prior weight."""
    splitting = 0.95 / (1 + depth) ** 2
    yield [(low, high)], 1 - splitting
    for cut in range(low, high):
        for left, one in all_trees(low, cut, depth + 1):
            for right, other in all_trees(cut + 1, high, depth + 1):
                yield left + right, splitting / (high - low) * one * other


def test_one_tree_visits_its_exact_posterior():
    x, y = np.repeat(np.arange(4.0), 2), np.array([-1.5, -0.9, 0.4, -0.2, 0.1, 0.9, 2.4, 1.3])
    sizes, mean = np.zeros(5), np.zeros(8)
    for leaves, prior in all_trees(0, 3):
        member = np.array([(low <= x) & (x <= high) for low, high in leaves], float)
        covariance = member.T @ member + 0.5 * np.eye(8)
        weight = prior * multivariate_normal(cov=covariance).pdf(y)
        sizes[len(leaves)] += weight
        mean += weight * member.T @ member @ np.linalg.solve(covariance, y)
    known_noise = bayesian.Prior(leaf_variance=1.0, noise_df=1e9, noise_scale=0.5)
    bins, random = binned(x[None], np.zeros(1, np.int64), 9, 9), np.random.default_rng(0)
    found, _ = bayesian.sample(bins, y, 0.0, known_noise, 0.5, 1, 100, [300_000], [random])
    leaves = (found.shapes.sizes[found.shape_of[:, 0]] + 1) // 2
    assert_allclose(np.bincount(leaves) / len(leaves), sizes / sizes.sum(), atol=0.01)
    assert_allclose(found.shapes.sums(x[None]).ravel(), mean / sizes.sum(), atol=0.01)


def covered(table, truth):
    return np.mean((table["lower"] <= truth) & (truth <= table["upper"]))


def test_intervals_cover_about_as_they_claim():
    found = []
    for seed in range(3):
        (x, _, y), (new, f, fresh) = friedman(300, seed), friedman(300, 10 + seed)
        fit = fh.bart(x, y)
        credible, predicted = (
            fit.predict(new, interval=k, level=0.9) for k in ("credible", "prediction")
        )
        found.append([covered(credible, f), covered(predicted, fresh)])
        assert set(fit.variable_use.index[:5]) == set(fit.design.columns[:5])
    assert_allclose(np.mean(found, axis=0), 0.9, atol=0.07)


def test_two_classes_recover_their_probabilities():
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, (1000, 2))
    chance = ndtr(x[:, 0] - x[:, 1] ** 2 / 2)
    fit = fh.bart(x, random.random(1000) < chance, trees=50, draws=400, burn_in=200)
    bounds = fit.predict(x, interval="credible")
    assert np.mean(np.abs(bounds["fit"] - chance)) < 0.05
    assert covered(bounds, chance) > 0.9
    assert_allclose(fit.posterior(x).mean(axis=1), fit.predict_proba(x)[True])
    with pytest.raises(fh.SettingError, match='Use interval="credible"'):
        fit.predict(x, interval="prediction")


def test_means_and_bounds_are_those_of_the_draws():
    data = table("Carseats")
    fit = fh.bart("Sales ~ .", data, **SHORT)
    draws, sigma = fit.posterior(data).to_numpy(), fit.trace[50:].T.stack().dropna().to_numpy()
    assert draws.shape == (400, 101)
    assert_allclose(draws.mean(axis=1), fit.predict(data))
    assert_allclose(fit.predict(data, interval="credible")["lower"], np.quantile(draws, 0.025, 1))
    upper = fit.predict(data, interval="prediction")["upper"].to_numpy()
    assert_allclose(ndtr((upper[:, None] - draws) / sigma).mean(axis=1), 0.975, atol=1e-6)
    # The stored trees are the ones that the sampler's own residuals came from.
    misses = np.sqrt(np.mean((draws - data[["Sales"]].to_numpy()) ** 2, axis=0))
    assert misses.mean() == pytest.approx(sigma.mean(), rel=0.02)


def test_chains_that_are_still_settling_are_reported():
    x, _, y = friedman(2000, 0)
    with pytest.warns(fh.FhatWarning, match="had not settled.*Raise `burn_in`"):
        fh.bart(x, y, trees=20, burn_in=0, draws=200)


def test_what_it_cannot_model_is_refused():
    with pytest.raises(fh.DataError, match="`Species` has 3"):
        fh.bart("Species ~ .", table("iris"))
    with pytest.raises(fh.DataError, match="`y` is constant"):
        fh.bart("y ~ x", hard("constant_response"))
    with pytest.raises(fh.SettingError, match="limit of 50,000,000"):
        fh.bart("Sales ~ .", table("Carseats"), draws=10**6)


def test_compare_runs_it_only_on_request():
    assert not catalogue.entries()["bart"].variants
    result = fh.compare("mpg ~ horsepower", table("Auto"), {"bart": SHORT}, cv=3)
    assert result.best_method == "bart"
