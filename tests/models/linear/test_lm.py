import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.support import hard, read_csv, reference, said, shared_file, table

OTHER_TOPICS = ("*anova*", "*vif", "*drop1", "*breusch*", "*_hc?")
NIST = "Norris Pontius NoInt1 NoInt2 Filip Longley Wampler1 Wampler2 Wampler3 Wampler4 Wampler5"


@reference(
    "ch03_linear",
    *("advertising_*", "boston_*", "carseats_*", "credit_*", "auto_*", "hitters_*"),
    but=OTHER_TOPICS,
)
def test_matches_r(case):
    data, level = case.data, case.inputs.get("level", 0.95)
    fit = fh.lm(case.formula, data, weights=1 / data["dis"] if "weights" in case.r else None)
    figures, rows, tidy = fit.glance(), fit.augment(), fit.tidy(level)
    found = {
        **figures,
        "df_resid": figures["df_residual"],
        "f_df": figures[["df_model", "df_residual"]],
        "f_p": figures["p_value"],
        "confint": tidy[["conf_low", "conf_high"]],
        "vcov": fit.vcov,
        "fitted": rows["fitted"],
        "residuals": rows["residual"],
        "hat": rows["leverage"],
        "rstandard": rows["standardized"],
        "rstudent": rows["studentized"],
        "cook": rows["cooks"],
        "residual_quantiles": rows["residual"].quantile([0, 0.25, 0.5, 0.75, 1]),
    }
    if "new" in case.inputs:
        found["fit"] = fit.predict(case.inputs["new"])
        for kind in ("confidence", "prediction"):
            bounds = fit.predict(case.inputs["new"], interval=kind, level=level)
            found[kind] = bounds[["lower", "upper"]]
    case.check(**found)
    if "coef" in case.expect:
        case.check_coefficients(tidy)
        aliased = np.atleast_1d(case.expect.get("aliased", [])).tolist()
        assert list(fit.coef.index[fit.coef.isna()]) == aliased


@reference("ch03_linear", "boston_hc?")
def test_robust_standard_errors_match_r(case):
    case.check_coefficients(fh.lm(case.formula, case.data, vcov=case.name[-3:]).tidy())


def test_cars93():
    fit = fh.lm("MPG.city ~ Weight", table("Cars93"))
    assert fit.coef.round(6).tolist() == [47.048353, -0.008032]
    assert "223.8 on 1 and 91 DF" in said(fit)


@pytest.mark.parametrize("name", NIST.split())
def test_nist_digits(name):
    certified = json.loads(shared_file("hard/nist/certified.json").read_text())["linear"][name]
    data = read_csv(shared_file(f"hard/nist/{certified['file']}"))
    tidy = fh.lm(certified["formula"], data).tidy()
    digits = max(7, certified["best_lre_float64"] - 1)
    assert_allclose(tidy["estimate"], np.array(certified["coefficients"], float), rtol=10**-digits)
    errors = np.array(certified["standard_errors"], float)
    assert_allclose(tidy["std_error"], errors, rtol=1e-6, atol=0 if errors.any() else 1e-9)


def test_an_ill_conditioned_polynomial_is_exact_on_many_rows():
    # The residual (1, -6, 15, -20, 15, -6, 1) is a sixth difference: orthogonal to every quintic.
    x = np.tile(np.arange(10.0, 17), 6000)
    powers = x[:, None] ** np.arange(1, 6)
    y = 1 + powers.sum(axis=1) + 1000 * np.tile([1, -6, 15, -20, 15, -6, 1], 6000)
    # The squared condition, 1e14, times the residual, times 2^-93 leaves about 10 digits.
    assert_allclose(fh.lm(powers, y).coef, np.ones(6), rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "formula", "words", "coef", "sigma", "df"),
    [
        (
            "aliased",
            "y ~ a + b + total + z",
            "`total` is a linear combination of `a` and `b`",
            [1.051256943, 0.4631584527, -0.2392245401, np.nan, 0.9254008087],
            1.442235468,
            20,
        ),
        (
            "empty_cell",
            "y ~ f * g",
            "The cell `f` = c, `g` = v is empty",
            [2.035, 1.165, 1.82, 2.195, -0.8875, np.nan],
            0.5602068071,
            15,
        ),
        (
            "constant_predictor",
            "y ~ x + k + z",
            "`k` is constant",
            [3.032982218, 1.949813624, np.nan, 1.181637434],
            1.053778673,
            27,
        ),
    ],
)
def test_aliased_terms_are_named_and_left_unestimated(name, formula, words, coef, sigma, df):
    with pytest.warns(fh.FhatWarning, match=words):
        fit = fh.lm(formula, hard(name))
    assert words in said(fit)
    assert_allclose([*fit.coef, *fit.glance()[["sigma", "df_residual"]]], [*coef, sigma, df], 1e-6)


def test_an_empty_cell_cannot_be_predicted():
    fit = fh.lm("y ~ f * g", hard("empty_cell"))
    with pytest.warns(fh.FhatWarning, match="row 2 cannot be estimated"):
        assert_allclose(fit.predict(hard("empty_cell_new")), [4.5075, np.nan])


def test_more_coefficients_than_rows():
    with pytest.raises(fh.DataError, match="8 rows cannot determine 13 coefficients"):
        fh.lm("y ~ .", hard("wide"))


def test_constant_response():
    with pytest.warns(fh.FhatWarning, match="`y` is constant"):
        fit = fh.lm("y ~ x", hard("constant_response"))
    assert_allclose(fit.coef, [0.1, 0], atol=1e-15)
    assert fit.glance()[["r2", "f", "p_value"]].isna().all()
    assert fit.tidy()[["statistic", "p_value"]].isna().all().all()


def test_zero_weights_delete_rows():
    fit = fh.lm("y ~ x", hard("zero_weights"), weights="w")
    assert_allclose(fit.coef, [1.127463061, 2.351321713], rtol=1e-6)
    assert_allclose(fit.tidy()["std_error"], [0.2845874326, 0.2067905289], rtol=1e-6)
    assert_allclose(fit.glance()[["sigma", "df_residual"]], [1.476785346, 10], rtol=1e-6)


def test_timestamps_keep_their_rank():
    tidy = fh.lm("y ~ t1 + t2", hard("offset")).tidy()
    assert_allclose(tidy["estimate"], [-1666134078.3, 1.9864119667, -1.0063330966], rtol=1e-9)
    assert_allclose(tidy["std_error"], [108171280.02, 0.072031537503, 0.10710191479], rtol=1e-9)


def test_mixed_scales_keep_their_rank():
    fit = fh.lm("y ~ revenue + rate", hard("mixed_scale"))
    assert_allclose(fit.coef, [2.246558282, 9.9936313e-09, 9.5521493], rtol=1e-6)
    assert fit.glance()["r2"] == pytest.approx(0.9819450603)


def test_a_sum_of_timestamps_is_aliased_despite_its_rounding():
    data = hard("offset").assign(total=lambda d: d.t1 + d.t2)
    assert fh.lm("y ~ t1 + t2 + total", data).coef.isna().tolist() == [False, False, False, True]


def test_an_offset_has_coefficient_one():
    boston = table("Boston")
    fit = fh.lm("medv ~ lstat + offset(2 * rm)", boston)
    moved = fh.lm("I(medv - 2 * rm) ~ lstat", boston)
    pd.testing.assert_frame_equal(fit.tidy(), moved.tidy())
    assert_allclose(fit.predict(boston), moved.predict(boston) + 2 * boston["rm"])


def test_a_small_fit_loads_nothing_heavy():
    script = (
        "import sys, fhat; print(fhat.lm('y ~ x', {'x': [1, 2, 4], 'y': [1, 3, 4]}));"
        "assert not {'numba', 'matplotlib', 'scipy.stats', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
