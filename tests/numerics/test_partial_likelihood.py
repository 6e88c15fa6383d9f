"""The fast kernels against the definitions, written out pair by pair and set by set."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import kendalltau

from fhat.numerics.concordance import concordance
from fhat.numerics.partial_likelihood import PartialLikelihood
from fhat.numerics.risk_sets import RiskSets

N = 30
every_layout = pytest.mark.parametrize(("delayed", "groups"), list(product([False, True], [1, 3])))


def awkward(delayed, groups):
    random = np.random.default_rng(3)
    start = random.integers(0, 4, N) * delayed
    y = np.column_stack([start, start + random.integers(1, 7, N), random.random(N) < 0.7])
    strata = random.integers(0, groups, N)
    y, weights = y.astype(float), random.uniform(0.5, 2, N)
    sets = RiskSets.of(y[:, 1 - delayed :], weights, strata if groups > 1 else None)
    return sets, y, weights, strata, random


def by_definition(y, weights, strata, eta, efron):
    start, stop, event = y.T
    risk, total = weights * np.exp(eta), 0.0
    for stratum, time in set(zip(strata[event > 0], stop[event > 0], strict=True)):
        at_risk = (strata == stratum) & (start < time) & (stop >= time)
        dying = at_risk & (stop == time) & (event > 0)
        gone = efron * np.arange(dying.sum()) / dying.sum()
        total += weights[dying] @ eta[dying]
        total -= (
            weights[dying].mean() * np.log(risk[at_risk].sum() - gone * risk[dying].sum()).sum()
        )
    return total


@every_layout
@pytest.mark.parametrize("efron", [False, True])
def test_likelihood_and_derivatives(delayed, groups, efron):
    sets, y, weights, strata, random = awkward(delayed, groups)
    eta, likelihood = random.normal(size=N), PartialLikelihood(sets, efron)
    found = likelihood.at(eta)
    assert found.value == pytest.approx(by_definition(y, weights, strata, eta, efron), rel=1e-13)
    # A complex step differentiates exactly.
    slopes = [by_definition(y, weights, strata, eta + e, efron).imag for e in 1e-30j * np.eye(N)]
    assert_allclose(found.gradient, 1e30 * np.array(slopes), atol=1e-12)
    steps = 1e-5 * np.eye(N)
    hessian = [likelihood.at(eta - e).gradient - likelihood.at(eta + e).gradient for e in steps]
    hessian = np.array(hessian) / 2e-5
    assert_allclose(found.curvature, hessian.diagonal(), atol=1e-8)
    columns = random.normal(size=(3, N))
    assert_allclose(found.information(columns), columns @ hessian @ columns.T, atol=1e-7)
    assert_allclose(found.score_residuals(columns).sum(axis=1), columns @ found.gradient)


def test_a_huge_linear_predictor_does_not_overflow():
    y = np.array([[1.0, 1], [2, 1], [3, 1]])
    found = PartialLikelihood(RiskSets.of(y)).at(np.array([5000.0, 0, 0]))
    assert found.value == pytest.approx(np.log(1 / 2))
    assert_allclose(found.gradient, [0, 0.5, -0.5], atol=1e-15)


def test_times_that_differ_by_rounding_are_tied():
    assert len(RiskSets.of(np.array([[0.1 + 0.2, 1], [0.3, 1]]))) == 1


@pytest.mark.parametrize("n", [7, 8, 64, 513, 6000])
def test_concordance_without_censoring_is_kendalls_tau(n):
    time, scores = np.random.default_rng(n).random((2, n))
    found = concordance(RiskSets.of(np.column_stack([time, np.ones(n)])), scores)[0]
    assert found == pytest.approx((1 - kendalltau(time, scores).statistic) / 2)


@every_layout
def test_concordance_counts_every_pair(delayed, groups):
    sets, y, weights, strata, random = awkward(delayed, groups)
    (start, stop, event), scores = y.T, random.integers(0, 6, N).astype(float)
    time = stop[:, None]
    outlasts = (stop > time) | ((stop == time) & (event == 0))
    comparable = (event[:, None] > 0) & outlasts & (start < time) & (strata[:, None] == strata)
    credit = (1 + np.sign(scores[:, None] - scores)) / 2

    def share(w):
        return w @ (comparable * credit) @ w / (w @ comparable @ w)

    influence = [share(weights + e).imag * 1e30 for e in 1e-30j * np.eye(N)]
    assert_allclose(
        concordance(sets, scores), [share(weights), np.linalg.norm(weights * influence)]
    )
