"""PCR and PLS against R's pls package, and against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.support import hard, reference, table

FILE = "ch06_selection"


def function_of(case):
    return fh.pcr if "pcr" in case.name else fh.pls


@reference(FILE, "hitters_pcr", "hitters_plsr")
def test_fits_match_r(case):
    for at, components in enumerate(case.inputs["ncomp"]):
        fit = function_of(case)("Salary ~ .", case.data, components=components)
        assert fit.coef.index[1:].tolist() == case.expect["terms"]
        per_sd = fit.coef[1:] * fit.sample.x.std(axis=0, ddof=1)
        case.close(per_sd, case.expect["coef_per_sd"][at])
        case.close(fit.predict()[:10], case.expect["fitted"][at])
        case.check(x_variance_percent=100 * fit.path["x_variance"], r2=fit.path["r2"])
    first = case.inputs["ncomp"][0]
    case.close(fit.coef_at(first)[1:] * fit.sample.x.std(0, ddof=1), case.expect["coef_per_sd"][0])


@reference(FILE, "hitters_pcr_cv", "hitters_plsr_cv")
def test_cross_validation_matches_r(case):
    fit = function_of(case)("Salary ~ .", case.data, cv=case.inputs["fold"])
    case.check(cv_mse=fit.tuning.table["error"])


@pytest.mark.parametrize("shape", [(60, 12), (25, 40), (25, 300)], ids=str)
@pytest.mark.parametrize("scale", [True, False])
def test_fits_follow_their_definitions(shape, scale):
    random = np.random.default_rng(0)
    x = random.normal(size=shape) * random.uniform(0.5, 5, shape[1]) + 100
    y = x[:, 0] - x[:, 1] + random.normal(size=len(x))
    z = (x - x.mean(axis=0)) / (x.std(axis=0) if scale else 1)
    scores = np.linalg.svd(z, full_matrices=False)[0][:, :6]
    fit = fh.pcr(x, y, components=6, scale=scale)
    assert_allclose(fit.predict(x), y.mean() + scores @ (scores.T @ y), rtol=1e-9, atol=1e-9)

    fitted = np.full(len(y), y.mean())
    for _ in range(6):  # Each direction weights what is left of the columns by its covariance.
        score = z @ (z.T @ y)
        score /= np.linalg.norm(score)
        fitted += score * (score @ y)
        z = z - np.outer(score, score @ z)
    assert_allclose(fh.pls(x, y, components=6, scale=scale).predict(x), fitted, atol=1e-8)


@pytest.mark.parametrize("function", [fh.pcr, fh.pls])
@pytest.mark.parametrize("scale", [True, False])
def test_all_components_give_least_squares_on_awkward_columns(function, scale):
    fit = function("y ~ revenue + rate", hard("mixed_scale"), components=2, scale=scale)
    assert_allclose(fit.coef, [2.246558282, 9.9936313e-09, 9.5521493], rtol=1e-6)
    fit = function("y ~ t1 + t2", hard("offset"), components=2, scale=scale)
    assert_allclose(fit.coef, [-1666134078.3, 1.9864119667, -1.0063330966], rtol=1e-6)
    with pytest.warns(fh.FhatWarning, match="`k` is constant"):
        fit = function("y ~ x + k + z", hard("constant_predictor"), components=2, scale=scale)
    assert_allclose(fit.coef, [3.032982218, 1.949813624, 0, 1.181637434], rtol=1e-6)


@pytest.mark.parametrize("function", [fh.pcr, fh.pls])
def test_weights_count_as_repeated_rows(function):
    data = table("Auto").drop(columns="name")[:60].assign(w=np.arange(60) % 3 + 1)
    weighted = function("mpg ~ .", data, components=3, weights="w")
    repeated = function("mpg ~ . - w", data.loc[data.index.repeat(data["w"])], components=3)
    assert_allclose(weighted.coef, repeated.coef, rtol=1e-9)


@pytest.mark.parametrize("function", [fh.pcr, fh.pls])
def test_rounding_is_never_a_component(function):
    with pytest.raises(fh.FhatError, match="Use components <= 3"):
        function("y ~ a + b + total + z", hard("aliased"), components=4)
    assert len(function("y ~ a + b + total + z", hard("aliased")).tuning.table) == 3
