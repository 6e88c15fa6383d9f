import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from fhat.numerics.distributions import critical_value
from tests.support import hard, reference, said, table


def by_definition(x, y, queries, span, degree, weights=1.0):
    """One weighted least squares per query."""
    x, fits = x.reshape(len(x), -1), []
    for query in queries.reshape(len(queries), -1):
        distance = np.linalg.norm(x - query, axis=1)
        radius = np.sort(distance)[int(span * len(x) + 1e-5) - 1]
        u, roots = (
            (x - query) / radius,
            np.sqrt(weights * (1 - np.minimum(distance / radius, 1) ** 3) ** 3),
        )
        squares = [u[:, a] * u[:, b] for a in range(u.shape[1]) for b in range(a + 1)]
        terms = np.column_stack([np.ones(len(x)), *[*u.T] * (degree > 0), *squares * (degree > 1)])
        fits.append(np.linalg.lstsq(terms * roots[:, None], y * roots)[0][0])
    return np.array(fits)


@reference("ch07_nonlinear", "loess_*")
def test_matches_r(case):
    given = {name: float(value) for name, value in re.findall(r"(span|degree) = ([\d.]+)", case.r)}
    fit = fh.loess(case.formula, case.data, **given)
    figures, band = fit.glance(), fit.predict(case.inputs["new"], interval="confidence")
    case.check(
        predicted=band["fit"],
        fitted=fit.predict(),
        trace_hat=figures["df"],
        sigma=figures["sigma"],
        predicted_se=(band["upper"] - band["fit"]) / critical_value(0.95, figures["df_residual"]),
    )


def test_a_span_past_one_and_its_degrees_of_freedom_match_r():
    # R 4.5.3, with surface = "direct" and statistics = "exact".
    fit = fh.loess("mpg ~ horsepower", table("Auto"), span=2)
    expected = [33.430491433, 14.666047482, 18.518352722]
    assert_allclose(fit.predict({"horsepower": [60, 150, 260]}), expected, rtol=1e-9)
    assert_allclose(fit.glance()[["sigma", "df_residual"]], [4.3745586057, 388.8510236], rtol=1e-9)


def test_a_local_mean_with_ties_by_hand():
    # From x = 1 the five nearest reach 2 away: the pair at 1 weighs 1 each, and 0 and 2 (7/8)^3.
    data = {"x": [0, 1, 1, 2, 3, 9], "y": [1, 2, 4, 9, 50, 70]}
    side = (7 / 8) ** 3
    found = fh.loess("y ~ x", data, span=5 / 6, degree=0).predict({"x": [1]})
    assert_allclose(found, (6 + side * 10) / (2 + 2 * side))


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("shape", ["uniform", "lognormal", "standard_cauchy"])
def test_running_sums_equal_the_definition(degree, shape):
    random = np.random.default_rng(degree)
    x, weights = getattr(random, shape)(size=8000), random.uniform(0.2, 3, 8000)
    y = np.sin(x) + random.normal(size=8000)
    fit = fh.loess(x[:, None], y, span=0.07, degree=degree, weights=weights)
    rows = np.argsort(x)[np.r_[3:8000:200, -4]]
    expected = by_definition(x, y, x[rows], 0.07, degree, weights)
    assert_allclose(fit.predict().to_numpy()[rows], expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("predictors", [2, 3, 4])
def test_several_predictors_equal_the_definition(predictors):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(300, predictors)), random.normal(size=300)
    fit = fh.loess(x, y, span=0.4, scale=False)
    assert_allclose(fit.predict(x[:9] + 0.1), by_definition(x, y, x[:9] + 0.1, 0.4, 2), atol=1e-10)


def test_the_interpolated_surface_is_well_within_a_standard_error_of_the_exact_one():
    random = np.random.default_rng(0)
    x = random.normal(size=(20_000, 2))
    y = np.sin(x[:, 0]) + x[:, 0] * x[:, 1] + random.normal(size=len(x))
    fit = fh.loess(x, y, span=0.3, scale=False)
    band = fit.predict(x[:40], interval="confidence")
    miss = np.abs(band["fit"] - by_definition(x, y, x[:40], 0.3, 2))
    assert np.all(miss < 0.25 * (band["upper"] - band["fit"]) / 1.96)
    assert "interpolated" in said(fit)


def test_bands_cover_a_curve_that_the_fit_can_follow():
    random, x, hits = np.random.default_rng(0), np.linspace(0, 1, 40)[:, None], []
    for _ in range(200):
        fit = fh.loess(x, x[:, 0] ** 2 + random.normal(size=40), span=0.6)
        band = fit.predict(x[::4], interval="confidence")
        hits.append((band["lower"] < x[::4, 0] ** 2) & (x[::4, 0] ** 2 < band["upper"]))
    assert 0.93 < np.mean(hits) < 0.97


def test_cross_validation_finds_a_small_span_for_a_busy_curve():
    random = np.random.default_rng(0)
    x = random.uniform(size=3000)
    fit = fh.loess(x[:, None], np.sin(60 * x) + random.normal(0, 0.3, 3000))
    assert fit.settings["span"] < 0.1
    assert np.mean((fit.predict() - np.sin(60 * x)) ** 2) < 0.005


def test_near_ties_and_a_large_offset_change_nothing():
    data = hard("spline_ties")
    expected = fh.loess("y ~ x", data, span=0.7).predict()
    assert_allclose(fh.loess("y ~ x_near", data, span=0.7).predict(), expected, atol=1e-6)
    wage = table("Wage")
    moved = fh.loess("wage ~ I(age + 1.7e9)", wage, span=0.3).predict()
    assert_allclose(moved, fh.loess("wage ~ age", wage, span=0.3).predict(), rtol=1e-9)


def test_a_neighbourhood_of_one_value_gives_its_mean():
    wage = table("Wage")
    fit = fh.loess("wage ~ year", wage, span=0.1)
    assert_allclose(fit.predict(), wage.groupby("year")["wage"].transform("mean"))
    assert np.isfinite(fit.predict({"year": [2003.5, 2020]})).all()


@pytest.mark.parametrize(
    ("formula", "settings", "message"),
    [
        ("mpg ~ weight", {"span": 0.005}, "span of at least 0.0103"),
        ("mpg ~ weight + factor(origin)", {}, "numeric predictors"),
        ("mpg ~ weight + year + origin + cylinders + horsepower", {}, "at most 4"),
        ("mpg ~ weight", {"degree": 3}, "from 0 to 2"),
    ],
)
def test_refusals_name_the_remedy(formula, settings, message):
    with pytest.raises(fh.FhatError, match=message):
        fh.loess(formula, table("Auto"), **settings)
