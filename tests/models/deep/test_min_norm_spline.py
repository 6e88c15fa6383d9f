import numpy as np
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from fhat.numerics.bases import natural_spline_basis
from tests.support import hard

RANDOM = np.random.default_rng(0)
X = np.linspace(-5, 5, 20) + RANDOM.uniform(-0.2, 0.2, 20)
DATA = {"x": X, "y": np.sin(X) + RANDOM.normal(0, 0.3, 20)}


def test_with_few_terms_it_is_least_squares():
    fit = fh.min_norm_spline("y ~ x", DATA, df=3)
    low, first, second, high = fit.model.knots.tolist()
    twin = fh.lm(f"y ~ ns(x, knots=c({first}, {second}), Boundary.knots=c({low}, {high}))", DATA)
    assert_allclose(fit.predict(), twin.predict())
    line = fh.min_norm_spline("y ~ x", DATA, df=1)
    assert_allclose(line.predict(), fh.lm("y ~ x", DATA).predict())


def test_with_many_terms_it_interpolates_with_the_least_norm():
    fit = fh.min_norm_spline("y ~ x", DATA, df=45)
    assert_allclose(fit.predict(), DATA["y"], atol=1e-10)
    # Lagrange: the slopes are B'a, where BB'a + intercept = y and the a sum to 0.
    basis, ones = natural_spline_basis(X, fit.model.knots), np.ones((20, 1))
    system = np.block([[basis @ basis.T, ones], [ones.T, 0]])
    multipliers = np.linalg.solve(system, np.append(DATA["y"], 0))[:20]
    assert_allclose(fit.model.slopes, basis.T @ multipliers, atol=1e-10)


def test_the_error_falls_spikes_at_interpolation_and_falls_again():
    scenario = fh.Scenario(
        f=lambda x: np.sin(x[:, 0]), x=lambda n, r: r.uniform(-5, 5, n), noise_sd=0.3, n=20
    )
    result = fh.bias_variance("min_norm_spline", scenario, 40, df=[1, 6, 12, 20, 30, 80]).table
    train, test = (result.set_index("df")[name] for name in ("train_error", "test_error"))
    assert test.idxmax() == 20
    assert test[6] < test[1] < test[20] / 100
    assert test[80] < test[1]
    assert train.loc[20:].max() < 1e-10 < train[12]


def test_tied_rows_get_their_mean_and_two_predictors_are_refused():
    data = hard("spline_ties")
    fit = fh.min_norm_spline("y ~ x", data, df=100)
    assert_allclose(fit.predict(), data.groupby("x")["y"].transform("mean"), atol=1e-9)
    with pytest.raises(fh.UnsuitableError, match="one numeric predictor"):
        fh.min_norm_spline("y ~ .", data)
