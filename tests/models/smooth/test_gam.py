import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.support import cases, hard, reference, said, table

WAGE = table("Wage")


def fit_of(case):
    data = case.data
    if "droplevels" in case.r:
        data = data[data["education"] != "1. < HS Grad"]
    return fh.gam(case.formula, data, family="binomial" if "binomial" in case.r else "gaussian")


@reference("ch07_nonlinear", "gam_reml*", "gam_smoothing_splines", "gam_local", "gam_logistic")
def test_matches_r(case):
    fit = fit_of(case)
    figures, predicted = fit.glance(), fit.predict(case.inputs["new"])
    case.check(
        **figures,
        df_resid=figures["df_residual"],
        fitted=fit.predict(),
        predicted=predicted,
        probability=predicted,
    )


def test_with_mgcvs_knots_reml_gives_mgcvs_fit():
    # From mgcv 1.9-4: the case `gam_reml`, run to convergence with newton$conv.tol = 1e-12.
    fit = fh.gam("wage ~ s(year, k = 5) + s(age, k = 10) + education", WAGE)
    found = fit.linear_predictor(cases("ch07_nonlinear")["gam_reml"].inputs["new"])[:3]
    assert_allclose(found["fit"], [62.212200643, 95.876744582, 116.501265867], rtol=1e-8)
    assert_allclose(found["std_error"], [2.7946311184, 1.6012975558, 1.7857560151], rtol=1e-7)
    assert_allclose(fit.terms["df"][:2], [1.1774488526, 5.0837002356], rtol=1e-6)
    assert_allclose(fit.coef[:2], [85.444080350, 10.982737482], rtol=1e-8)


@pytest.mark.parametrize(
    ("response", "family", "fitted", "df"),
    [
        ("horsepower", "poisson", [138.251252985, 86.529359232, 52.894637804], 9.894242522),
        ("I(origin == 1)", "binomial", [0.9342726361, 0.3947441344, 0.0940524925], 4.6690181058),
    ],
)
def test_other_families_choose_the_smoothness_that_bam_does(response, family, fitted, df):
    # From mgcv 1.9-4, with bs = "cr" and epsilon = 1e-13.
    formula = f"{response} ~ s(weight, k = 10) + s(acceleration, k = 8)"
    fit = fh.gam(formula, table("Auto"), family=family)
    assert_allclose(fit.predict().iloc[[0, 14, 19]], fitted, rtol=1e-5)
    assert_allclose(fit.glance()["df"], df, rtol=1e-4)


@reference("ch07_nonlinear", "gam_anova")
def test_anova_matches_r(case):
    years = ("", "year +", "s(year, 4) +")
    fits = [fh.gam(f"wage ~ {year} s(age, 5) + education", WAGE) for year in years]
    found = fh.anova(*fits).table
    case.check(
        resid_df=[fit.glance()["df_residual"] for fit in fits],
        resid_dev=[fit.glance()["deviance"] for fit in fits],
        f=found["statistic"],
        p=found["p_value"],
    )
    case.close(fits[2].terms["p_value_nonlinear"][0], case.expect["p"][2])


@pytest.mark.parametrize("term", ["s(age)", "s(age, 5)", "lo(age, 0.7)"])
def test_units_change_nothing_and_the_curve_goes_on_straight(term):
    formula, ages = f"wage ~ {term} + year", np.array([30, 80, 85, 90])
    new = pd.DataFrame({"age": ages, "year": 2005})
    expected = fh.gam(formula, WAGE).predict(new)
    rescaled = fh.gam(formula, WAGE.assign(age=WAGE["age"] * 100 + 1.7e9))
    assert_allclose(rescaled.predict(new.assign(age=ages * 100 + 1.7e9)), expected, rtol=1e-7)
    assert_allclose(expected[2], (expected[1] + expected[3]) / 2)


def test_one_fixed_smooth_is_the_smoothing_spline_of_one_more_df():
    # The figures for df 5 in tests/hard, from 90-digit arithmetic.
    for x in ("x", "x_near"):
        found = fh.gam(f"y ~ s({x}, 4)", hard("spline_ties")).predict({x: [0.1, 0.6, 1.2]})
        assert_allclose(found, [0.6397737067, 0.1691991394, -0.4854057318], rtol=1e-6)


@pytest.mark.parametrize(("columns", "miss"), [("lstat", 0.01), ("lstat, rm", 0.15)])
def test_one_local_term_is_loess_with_its_line_refitted(columns, miss):
    boston, predictors = table("Boston"), columns.replace(",", " +")
    boston["lstat"] += np.arange(len(boston)) * 1e-9  # Ties count once in lo(), but not in loess.
    boston["local"] = fh.loess(f"medv ~ {predictors}", boston, span=0.5, degree=1).predict()
    expected = boston["local"] + fh.lm(f"I(medv - local) ~ {predictors}", boston).predict()
    found = fh.gam(f"medv ~ lo({columns}, 0.5)", boston).predict()
    assert np.sqrt(np.mean((found - expected) ** 2)) < miss  # medv has a spread of 9


@pytest.mark.parametrize("family", ["gaussian", "poisson", "quasipoisson", "gamma"])
def test_with_no_smooth_it_is_glm(family):
    auto = table("Auto")
    settings = {"family": family, "weights": "cylinders"}
    formula = "horsepower ~ weight + factor(origin) + offset(year / 1e5)"
    ours, theirs = fh.gam(formula, auto, **settings), fh.glm(formula, auto, **settings)
    columns = ["estimate", "std_error"]
    assert_allclose(ours.tidy()[columns], theirs.tidy()[columns], rtol=1e-6)
    assert_allclose(ours.glance()[["deviance", "aic"]], theirs.glance()[["deviance", "aic"]])


def test_integer_weights_are_repeated_rows_under_fixed_smoothness():
    times = np.arange(len(WAGE)) % 3 + 1
    formula = "wage ~ s(age, 5) + s(year, 3) + education"
    weighted, repeated = (
        fh.gam(formula, WAGE, weights=times),
        fh.gam(formula, WAGE.loc[WAGE.index.repeat(times)]),
    )
    assert_allclose(weighted.predict(WAGE), repeated.predict(WAGE), rtol=1e-9)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_bands_cover_and_tests_keep_their_size(family):
    random, covered, null, straight = np.random.default_rng(0), [], [], []
    for _ in range(100):
        data = pd.DataFrame(random.uniform(-1, 1, (300, 3)), columns=["a", "b", "c"])
        eta = np.sin(3 * data["a"]) + data["b"]
        mean = {"gaussian": eta, "binomial": 1 / (1 + np.exp(-eta)), "poisson": np.exp(eta)}[family]
        draw = {"gaussian": random.normal, "poisson": random.poisson}.get(family)
        data["y"] = draw(mean) if draw else random.binomial(1, mean)
        fit = fh.gam("y ~ s(a) + s(b) + s(c)", data, family=family)
        band, terms = fit.predict(interval="confidence"), fit.terms
        covered.append(np.mean((band["lower"] < mean) & (mean < band["upper"])))
        null.append(terms["p_value"][2] < 0.05)
        straight += list(terms["p_value_nonlinear"][1:] < 0.05)
    assert 0.93 < np.mean(covered) < 0.98
    assert max(np.mean(null), np.mean(straight)) < 0.11


def test_the_basis_grows_for_a_busy_curve_unless_k_is_given():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": random.uniform(size=2000)})
    truth = np.sin(45 * data["x"])
    data["y"] = truth + random.normal(0, 0.3, 2000)
    assert np.mean((fh.gam("y ~ s(x)", data).predict() - truth) ** 2) < 0.003
    assert fh.gam("y ~ s(x, k = 10)", data).terms["df"][0] < 9


def test_overdispersed_counts_are_not_taken_for_a_busy_curve():
    random = np.random.default_rng(0)
    x = random.uniform(size=2000)
    counts = random.poisson(np.exp(4 + x) * random.gamma(2, 0.5, 2000))
    fit = fh.gam("y ~ s(x)", {"x": x, "y": counts}, family="poisson")
    assert fit.terms["df"][0] < 5
    assert "quasipoisson" in said(fit)


def test_too_few_rows_are_refused_and_an_exact_fit_is_doubted():
    data = pd.DataFrame(np.random.default_rng(0).uniform(size=(30, 3)), columns=["a", "b", "y"])
    with pytest.raises(fh.FhatError, match="6 rows cannot determine 9 degrees"):
        fh.gam("y ~ s(a, 4) + s(b, 4)", data[:6])
    assert "exactly" in said(fh.gam("I(2 * a) ~ s(a)", data))


def test_one_wild_value_does_not_flatten_the_rest():
    random = np.random.default_rng(0)
    x = np.append(random.uniform(size=500), 1e7)
    truth = np.sin(6 * x)
    for term in ("s(x)", "s(x, 7)"):
        fit = fh.gam(f"y ~ {term}", {"x": x, "y": truth + random.normal(0, 0.2, 501)})
        assert np.mean((fit.predict() - truth)[:500] ** 2) < 0.003


def test_a_dot_and_compare_smooth_each_predictor_with_enough_values():
    auto = table("Auto")[["mpg", "weight", "cylinders"]]
    assert fh.gam("mpg ~ .", auto).terms["term"].tolist() == ["s(weight)", "cylinders"]
    assert "No term is smooth" in said(fh.gam("mpg ~ weight + cylinders", auto))
    best = fh.compare("mpg ~ weight + cylinders", auto, ["lm", "gam"]).best
    assert best.terms["term"].tolist() == ["s(weight)", "cylinders"]


def test_a_named_family_predicts_the_mean_and_otherwise_the_class():
    formula = "health_ins ~ s(age)"
    assert set(fh.gam(formula, WAGE).predict()) == {"1. Yes", "2. No"}
    fit = fh.gam(formula, WAGE, family="binomial", event="1. Yes")
    assert_allclose(fit.predict().mean(), np.mean(WAGE["health_ins"] == "1. Yes"))


def test_separation_is_named_and_leaves_the_other_terms_as_they_are():
    formula = "I(wage > 250) ~ year + s(age, 5) + education"
    case = cases("ch07_nonlinear")["gam_logistic"]
    with pytest.warns(fh.FhatWarning, match="separation at level `1. < HS Grad` of `education`"):
        fit = fh.gam(formula, WAGE, family="binomial")
    case.close(fit.predict(case.inputs["new"]), case.expect["predicted"])
    assert np.isinf(fit.coef["(Intercept)"])
    assert "`s(x)` separates" in said(
        fh.gam("y ~ s(x) + z", hard("separation_complete"), family="binomial")
    )


def test_constant_and_aliased_columns_are_named():
    fit = fh.gam("y ~ s(x) + s(k) + z", hard("constant_predictor"))
    assert "`s(k)` is constant" in said(fit)
    assert fit.terms["df"][1] == 0
    fit = fh.gam("y ~ s(a) + b + total + z", hard("aliased"))
    assert np.isnan(fit.coef["total"])
    assert np.isfinite(fit.predict()).all()


def test_a_panel_per_term():
    fit = fh.gam("wage ~ ns(year, 3) + s(age) + education + jobclass:health", WAGE)
    assert [axes.get_xlabel() for axes in fit.plot().axes] == ["year", "age", "education"]
    assert len(fit.plot(terms="age", residuals=True).axes) == 1


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("s(year, 7)", "at most 6 degrees"),
        ("s(age, 0.5)", "at least 1"),
        ("s(age, k = 2)", "from 3"),
        ("s(age, year)", r"lo\(x, z\)"),
        ("s(age):education", "crosses a smooth"),
        ("s(education)", "needs numbers"),
        ("s(age, bs = 're')", "cubic regression spline"),
        ("lo(age, year, logwage)", "over two columns"),
        ("lo(age, 0.0001)", "span of at least"),
    ],
)
def test_refusals_name_the_remedy(terms, message):
    with pytest.raises(fh.FhatError, match=message):
        fh.gam(f"wage ~ {terms}", WAGE)
