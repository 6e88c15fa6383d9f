import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fhat as fh
from tests.support import hard, reference, said, table

SETTINGS = {
    'binomial("probit")': {"family": "binomial", "link": "probit"},
    'Gamma("log")': {"family": "gamma", "link": "log"},
    "Gamma": {"family": "gamma"},
    "quasipoisson": {"family": "quasipoisson"},
    "poisson": {"family": "poisson"},
    "binomial": {"family": "binomial"},
}
DOBSON = {  # Dobson's (1990) trial, with an exposure and trials added
    "count": [18, 17, 15, 20, 10, 20, 25, 13, 12],
    "outcome": list("abc") * 3,
    "dose": [1.0, 1, 1, 2, 2, 2, 4, 4, 4],
    "trials": [30, 40, 35, 32, 41, 38, 33, 39, 36],
    "w": [1, 2, 1, 3, 1, 2, 1, 1, 2],
}


@reference(
    "ch04_classification",
    *("default_balance", "default_student", "default_all", "default_probit"),
    *("bikeshare_*", "auto_gamma_*"),
    but=["bikeshare_linear"],
)
def test_matches_r(case):
    settings = next(value for text, value in SETTINGS.items() if text in case.r)
    formula = case.formula.replace("mnth", "contr.sum(mnth)" if "contr.sum" in case.r else "mnth")
    fit = fh.glm(formula, case.data, **settings)
    figures, rows, tidy = fit.glance(), fit.augment(), fit.tidy()
    case.check_coefficients(tidy)
    found = {
        **figures,
        "df_resid": figures["df_residual"],
        "fitted": fit.predict(),
        "wald_confint": tidy[["conf_low", "conf_high"]],
        "deviance_residuals": rows["deviance_residual"],
        "pearson_residuals": rows["pearson_residual"],
        "hat": rows["leverage"],
    }
    if "new" in case.inputs:
        link = fit.linear_predictor(case.inputs["new"])
        found |= {"link": link["fit"], "link_se": link["std_error"]}
        found["probability"] = fit.predict(case.inputs["new"])
    if "auc" in case.expect:
        found["auc"] = fh.evaluate(fit, case.data, metric="auc").error
    case.check(**found)
    assert not fit.doubts


@reference("ch04_classification", "default_profile_interval")
@pytest.mark.parametrize("method", [fh.glm, fh.logistic])
def test_profile_intervals_match_r(case, method):
    tidy = method(case.formula, case.data).tidy(interval="profile")
    case.check(confint=tidy[["conf_low", "conf_high"]])


def test_a_gaussian_glm_is_least_squares():
    boston, new = table("Boston"), {"lstat": [5, 30], "rm": [6, 7]}
    ours, plain = (method("medv ~ lstat + rm", boston, weights="dis") for method in (fh.glm, fh.lm))
    pd.testing.assert_frame_equal(ours.tidy(interval="profile"), plain.tidy(), rtol=1e-6)
    assert_allclose(ours.glance()[["aic", "bic"]], plain.glance()[["aic", "bic"]])
    shared = ["leverage", "studentized", "cooks"]
    assert_allclose(ours.augment()[shared], plain.augment()[shared])
    for kind in ("confidence", "prediction"):
        assert_allclose(ours.predict(new, interval=kind), plain.predict(new, interval=kind))


# From R 4.5.3 with epsilon = 1e-14: the slope of dose, its standard error, the deviance, the AIC,
# and the first row's Pearson residual, rstudent and Cook's distance.
FROM_R = {
    ("gaussian", "log"): [
        -0.02183401,
        0.07114698,
        124.4341,
        56.00181,
        -3.082011,
        -0.7183673,
        0.07098254,
    ],
    ("gaussian", "inverse"): [
        0.000277772,
        0.004057901,
        126.6443,
        56.16026,
        -2.714272,
        -0.63886,
        0.06846937,
    ],
    ("binomial", "logit"): [
        -0.0833325,
        0.0813351,
        11.06012,
        74.38073,
        -0.8272121,
        -0.944672,
        0.07665531,
    ],
    ("binomial", "cloglog"): [
        -0.04879211,
        0.06011558,
        11.46153,
        74.78215,
        -0.7945174,
        -0.9319471,
        0.08997421,
    ],
    ("binomial", "log"): [
        -0.02059303,
        0.04118502,
        11.8805,
        75.20111,
        -0.7150006,
        -0.8720375,
        0.09930793,
    ],
    ("quasibinomial", "probit"): [
        -0.05114954,
        0.07370661,
        11.07896,
        np.nan,
        -0.8230025,
        -0.5898593,
        0.03595006,
    ],
    ("poisson", "sqrt"): [
        -0.09024977,
        0.1178511,
        7.313094,
        80.48866,
        -0.7844851,
        -0.9447646,
        0.08310028,
    ],
    ("poisson", "identity"): [
        -0.8281133,
        0.931835,
        7.125362,
        80.30093,
        -0.7984662,
        -0.9445714,
        0.07178272,
    ],
    ("gamma", "inverse"): [
        0.002232494,
        0.004472711,
        0.483248,
        81.28233,
        -0.1727279,
        -0.6775977,
        0.06263836,
    ],
    ("gamma", "identity"): [
        -1.005115,
        1.062622,
        0.4340394,
        79.7706,
        -0.1869785,
        -0.7233703,
        0.03723134,
    ],
}


@pytest.mark.parametrize(("family", "link"), FROM_R)
def test_other_links_with_weights_match_r(family, link):
    response = "cbind(count, trials - count)" if "binomial" in family else "count"
    fit = fh.glm(f"{response} ~ dose + outcome", DOBSON, family=family, link=link, weights="w")
    found = [
        *fit.tidy().loc[1, ["estimate", "std_error"]],
        *fit.glance()[["deviance", "aic"]],
        *fit.augment().loc[0, ["pearson_residual", "studentized", "cooks"]],
    ]
    # Away from the canonical link, steps shrink slowly and stop 1e-7 from the maximum.
    assert_allclose(found, FROM_R[family, link], rtol=2e-6, atol=1e-7)


def test_every_form_of_a_binomial_response_agrees():
    grouped = pd.DataFrame(DOBSON).assign(share=lambda d: d["count"] / d["trials"])
    rows = grouped.loc[grouped.index.repeat(grouped["trials"])]
    flag = (rows.groupby(level=0).cumcount() < rows["count"]).to_numpy()
    rows = rows.assign(flag=flag, number=flag * 1, word=np.where(flag, "Yes", "No"))
    expected = fh.glm("cbind(count, trials - count) ~ dose", grouped, family="binomial")
    shares = fh.glm("share ~ dose", grouped, family="binomial", weights="trials")
    assert_allclose(shares.glance(), expected.glance())
    for response in ("flag", "number", "word"):
        fit = fh.glm(f"{response} ~ dose", rows, family="binomial")
        for other in (shares, expected, fh.logistic(f"{response} ~ dose", rows)):
            pd.testing.assert_frame_equal(fit.tidy(), other.tidy(), rtol=1e-6)
        assert_allclose(fit.predict({"dose": [3]}), expected.predict({"dose": [3]}))
        assert fit.classes[1] in (True, 1, "Yes")


def test_the_event_is_printed_and_can_be_set():
    usual, other = (fh.glm("default ~ balance", table("Default"), event=e) for e in (None, "No"))
    assert "Event Yes (against No)" in said(usual)
    assert "Event No (against Yes)" in said(other)
    assert usual.settings == {"family": "binomial", "link": "logit", "event": None}
    assert_allclose(usual.predict() + other.predict(), 1)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize(
    ("family", "link"), [("gamma", "inverse"), ("gamma", "identity"), ("gaussian", "log")]
)
def test_the_responses_unit_changes_nothing(family, link, unit):
    auto = table("Auto")
    plain, scaled = (
        fh.glm("mpg ~ weight", data, family=family, link=link)
        for data in (auto, auto.assign(mpg=auto["mpg"] * unit))
    )
    assert_allclose(scaled.predict() / unit, plain.predict(), rtol=1e-9)


def test_many_counts_solve_the_score_equations():
    random = np.random.default_rng(0)
    x, exposure = random.normal(size=(40_000, 3)), random.uniform(1, 5, 40_000)
    y = random.poisson(exposure * np.exp(x @ [0.5, -0.3, 0]))
    data = pd.DataFrame(x, columns=list("abc")).assign(y=y, t=exposure)
    fit = fh.glm("y ~ a + b + c + offset(log(t))", data, family="poisson")
    mean, design = fit.predict().to_numpy(), np.column_stack([np.ones(len(x)), x])
    assert_allclose(design.T @ (y - mean), 0, atol=1e-5)
    assert_allclose(fit.vcov, np.linalg.inv(design.T @ (design * mean[:, None])), 1e-6, 1e-11)


def test_a_level_with_only_zero_counts_has_no_estimate():
    data = {"y": [0, 0, 0, 1, 1, 1, 3, 5, 4], "g": list("cccaaabbb")}
    with pytest.warns(fh.FhatWarning, match="at level `c` of `g`, where every `y` is 0. No finite"):
        fit = fh.glm("y ~ g", data, family="poisson")
    assert_allclose(fit.coef, [0, np.log(4), -np.inf], atol=1e-9)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_separation(link):
    with pytest.warns(fh.FhatWarning, match="`x` separates the classes of `y` completely"):
        fit = fh.glm("y ~ x + z", hard("separation_complete"), family="binomial", link=link)
    assert not np.isfinite(fit.tidy(interval="profile").drop(columns="term")).any().any()
    with pytest.warns(fh.FhatWarning, match="at level `c` of `g`"):
        fit = fh.glm("y ~ x + g", hard("separation_quasi"), family="binomial", link=link)
    assert np.isfinite(fit.coef).tolist() == [True, True, True, False]


def test_overdispersion_is_pointed_out():
    bikes = table("Bikeshare")
    assert "quasipoisson" in said(fh.glm("bikers ~ temp", bikes, family="poisson"))
    assert "quasipoisson" not in said(fh.glm("count ~ outcome", DOBSON, family="poisson"))


def test_fractional_counts_are_doubted():
    with pytest.warns(fh.FhatWarning, match="Pass the numbers of trials as `weights`"):
        fh.glm("I(count / trials) ~ dose", DOBSON, family="binomial")
    with pytest.warns(fh.FhatWarning, match="not a whole number"):
        assert np.isnan(fh.glm("I(count / 7) ~ dose", DOBSON, family="poisson").glance()["aic"])


def test_rows_without_trials_are_left_out():
    data = {"s": [1, 0, 3, 4], "f": [4, 0, 2, 1], "x": [1, 2, 3, 4]}
    assert "1 row with no trials left out" in said(
        fh.glm("cbind(s, f) ~ x", data, family="binomial")
    )


@pytest.mark.parametrize(
    ("formula", "settings", "words"),
    [
        ("I(count - 12) ~ dose", {"family": "poisson"}, "counts of 0 or more.* row 5"),
        ("I(count - 10) ~ dose", {"family": "gamma"}, "values above 0.* row 5"),
        ("count ~ dose", {"family": "binomial"}, "shares from 0 to 1"),
        ("outcome ~ dose", {"family": "binomial"}, "two classes.*Use logistic"),
        ("outcome ~ dose", {"family": "poisson"}, "needs a numeric response"),
        ("cbind(count, trials) ~ dose", {}, 'pass family="binomial"'),
        ("count ~ dose", {"family": "poisson", "link": "logit"}, '"log", "identity" or "sqrt"'),
        ("count ~ dose", {"family": "poison"}, '"poisson"'),
        ("count ~ dose", {"event": 18}, "modelled as numbers"),
        ("I(0 * count) ~ dose", {"family": "poisson"}, "constant"),
    ],
)
def test_refusals(formula, settings, words):
    with pytest.raises(fh.FhatError, match=words):
        fh.glm(formula, DOBSON, **settings)


def test_held_out_deviance_is_the_familys_own():
    fit = fh.glm("cbind(count, trials - count) ~ 1", DOBSON, family="binomial")
    events, trials = np.array(DOBSON["count"]), np.array(DOBSON["trials"])
    chance = (events.sum() - events) / (trials.sum() - trials)
    ratio = stats.binom.logpmf(events, trials, [events / trials, chance])
    found = fh.cross_validate(fit, cv="loo", metric="deviance").error
    assert found == pytest.approx(2 * (ratio[0] - ratio[1]).sum() / trials.sum())


def test_prediction_intervals_for_counts_follow_the_mean_and_its_overdispersion():
    bikes = table("Bikeshare")
    fit = fh.glm("bikers ~ hr * workingday + temp", bikes[bikes["day"] % 2 == 0], family="poisson")
    new = bikes[bikes["day"] % 2 == 1]
    bounds, observed = fit.predict(new, interval="prediction"), new["bikers"]
    assert (bounds["lower"] >= 0).all()
    assert observed.between(bounds["lower"], bounds["upper"]).mean() == pytest.approx(
        0.95, abs=0.03
    )
