import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline, make_smoothing_spline

import fhat as fh
from fhat.numerics import smoothing_spline
from tests.support import cases, hard, reference, said, table


def wiggle(n, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(0, 10, n)
    return x, np.sin(x) + random.normal(0, 0.3, n)


@reference("ch07_nonlinear", "smooth_spline_df*")
def test_a_given_df_matches_r(case):
    fit = fh.smooth_spline("wage ~ age", case.data, df=4 if "df4" in case.name else 16)
    found = {"criterion": fit.glance()["gcv"], "predicted": fit.predict(case.inputs["new"])}
    if "all_knots" in case.name:  # R's penalty is for x scaled to [0, 1].
        found["lambda"] = fit.settings["penalty"] / (80 - 18) ** 3
    case.check(**found)


@reference("ch07_nonlinear", "smooth_spline_cv_default", "smooth_spline_cv_all_knots")
def test_leave_one_out_matches_r(case):
    fit = fh.smooth_spline("wage ~ age", case.data)
    case.check(predicted=fit.predict(case.inputs["new"]))
    by_rows = cases("ch07_nonlinear")["smooth_spline_cv_all_knots"].expect["df_leaving_out_rows"]
    case.close(fit.settings["df"], by_rows)


@reference("ch07_nonlinear", "smooth_spline_cv_no_ties")
def test_leave_one_out_without_ties_matches_r(case):
    fit = fh.smooth_spline(case.inputs["sx"], case.inputs["sy"])
    predicted = fit.predict(case.inputs["new"])
    case.check(df=fit.settings["df"], criterion=fit.tuning.error.min(), predicted=predicted)


@reference("ch07_nonlinear", "smooth_spline_gcv")
def test_generalised_cross_validation_matches_r(case):
    fits = [fh.smooth_spline("wage ~ age", case.data, df=df) for df in np.arange(6.3, 6.7, 0.02)]
    best = min(fits, key=lambda fit: fit.glance()["gcv"])
    case.check(df=best.settings["df"], predicted=best.predict(case.inputs["new"]))


@pytest.mark.parametrize("x", ["x", "x_near"])
def test_ties_and_near_ties(x):
    data, new = hard("spline_ties"), {x: [0.1, 0.6, 1.2]}
    fit = fh.smooth_spline(f"y ~ {x}", data, penalty=0.01)
    assert fit.settings["df"] == pytest.approx(4.0903555982)
    assert_allclose(fit.predict(new), [0.7399366038, 0.134806727, -0.5818743937], rtol=1e-6)
    fit = fh.smooth_spline(f"y ~ {x}", data, df=5)
    assert fit.settings["penalty"] == pytest.approx(0.0034705081)
    assert_allclose(fit.predict(new), [0.6397737067, 0.1691991394, -0.4854057318], rtol=1e-6)


def test_weights_agree_with_the_banded_equations():
    x, y = np.linspace(0, 3, 40) ** 2, wiggle(40)[1]
    weights, new = np.linspace(0.5, 3, 40), np.linspace(0, 9, 77)
    fit = fh.smooth_spline(x, y, penalty=0.2, weights=weights)
    assert_allclose(fit.predict(new), make_smoothing_spline(x, y, weights, 0.2)(new), atol=1e-9)


def test_the_limits_are_a_line_and_an_interpolant():
    x, y = wiggle(12)
    new, order = np.linspace(x.min(), x.max(), 30), np.argsort(x)
    assert_allclose(fh.smooth_spline(x, y, df=2).predict(new), fh.lm(x, y).predict(new), atol=1e-10)
    natural = CubicSpline(x[order], y[order], bc_type="natural")
    assert_allclose(fh.smooth_spline(x, y, df=12).predict(new), natural(new), atol=1e-6)


@pytest.mark.parametrize("n", [10, 300, 4000])
def test_the_trace_is_the_df_asked_for(n):
    for df in (2.01, 5, 0.9 * n):
        assert fh.smooth_spline(*wiggle(n), df=df).augment()["leverage"].sum() == pytest.approx(df)


def test_fewer_knots_hardly_change_the_curve(monkeypatch):
    x, y = wiggle(30_000)
    thinned = fh.smooth_spline(x, y)
    assert "approximate" in said(thinned)
    monkeypatch.setattr(smoothing_spline, "MOST_KNOTS", len(x))
    exact = fh.smooth_spline(x, y, df=thinned.settings["df"])
    assert thinned.glance()["knots"] <= 5000 < exact.glance()["knots"]
    assert_allclose(thinned.predict(), exact.predict(), atol=1e-4)


@pytest.mark.parametrize(
    ("formula", "settings", "message"),
    [
        ("wage ~ age + year", {}, "exactly one numeric predictor"),
        ("wage ~ year", {"df": 9}, "Use df <= 7"),
        ("wage ~ age", {"df": 4, "penalty": 1}, "only one of them"),
    ],
)
def test_refusals(formula, settings, message):
    with pytest.raises(fh.FhatError, match=message):
        fh.smooth_spline(formula, table("Wage"), **settings)


def test_a_span_whose_cube_overflows_is_refused():
    with pytest.raises(fh.DataError, match=r"`x1` spans 9e\+120"):
        fh.smooth_spline(np.arange(10) * 1e120, np.arange(10) % 3)
