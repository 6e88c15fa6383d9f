import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.models.survival.examples import delayed_publication
from tests.support import reference, said, table


def formula_of(case):
    return re.search(r"Surv\(.*?(?=, [A-Z])", case.r)[0]


@reference("ch11_survival", "km_brain*", "km_publication")
def test_kaplan_meier_matches_r(case):
    kind = re.search(r'conf.type = "(.*)"', case.r)
    fit = fh.kaplan_meier(formula_of(case), case.data, interval=kind and kind[1])
    medians, curves = fit.medians(), fit.tidy(times=case.inputs["times"])
    assert medians["group"].tolist() == case.expect["groups"]
    case.check(**medians[["n", "events", "median"]])
    case.check(median_lower=medians["conf_low"], median_upper=medians["conf_high"])
    names = {"n_risk": "at_risk", "surv": "estimate", "se": "std_error"}
    for theirs, ours in (names | {"lower": "conf_low", "upper": "conf_high"}).items():
        case.close(curves[ours], np.ravel(case.expect[theirs]), theirs)
    steps = fit.tidy().query("events > 0")
    names |= {"time": "time", "n_event": "events", "cumhaz": "cumulative_hazard"}
    for theirs, values in case.expect.get("steps", {}).items():
        case.close(steps[names[theirs]], values, theirs)


@reference("ch11_survival", "km_median_on_a_step")
def test_median_on_a_step(case):
    case.check(median=fh.kaplan_meier("Surv(time, status) ~ 1", case.inputs).glance()["median"])


def test_by_hand_with_ties():
    data = {"t": [1, 1, 1, 2, 3, 3], "d": [True, True, False, True, True, True]}
    fit = fh.kaplan_meier("Surv(t, d) ~ 1", data)
    steps = fit.tidy()
    assert steps[["at_risk", "events", "censored"]].to_numpy().tolist() == [
        [6, 2, 1],
        [3, 1, 0],
        [2, 2, 0],
    ]
    assert_allclose(steps["estimate"], [4 / 6, 4 / 9, 0])
    assert_allclose(steps["std_error"], [4 / 6 * (2 / 24) ** 0.5, 4 / 9 * (1 / 4) ** 0.5, np.nan])
    assert_allclose(fit.predict(times=[0, 1, 2.5, 9]).iloc[0], [1, 4 / 6, 4 / 9, 0])


@pytest.mark.parametrize(
    ("response", "weights", "survival", "std_error"),
    [  # From R's survfit; fractional weights get the infinitesimal jackknife.
        ("start, stop", "w", [0.65181710357, 0.28971259129], [0.044317258297, 0.033906080593]),
        ("stop", "w", [0.79896121233, 0.41480615191], [0.028997488236, 0.038221416266]),
        ("start, stop", "k", [0.67258944864, 0.29199360738], [0.028908602519, 0.023705298529]),
    ],
)
def test_weights_and_delayed_entry(response, weights, survival, std_error):
    fit = fh.kaplan_meier(f"Surv({response}, status) ~ 1", delayed_publication(), weights=weights)
    found = fit.tidy(times=[10, 30])
    assert_allclose(found[["estimate", "std_error"]].T, [survival, std_error], rtol=1e-9)


@reference("ch11_survival", "logrank_*")
def test_log_rank_matches_r(case):
    test = fh.log_rank(formula_of(case), case.data, rho=int("rho = 1" in case.r))
    assert test.tidy()["group"].tolist() == case.expect["groups"]
    case.check(**test.tidy()[["observed", "expected"]])
    case.check(chisq=test.statistic, df=test.df, p=test.glance()["p_value"])


def test_log_rank_with_crossed_groups_strata_and_peto_weights():
    formula = "Surv(stop, status) ~ posres + clinend + strata(multi)"
    found = fh.log_rank(formula, delayed_publication(), rho=1).statistic
    assert found == pytest.approx(48.601019816, rel=1e-9)  # R's survdiff


def test_log_rank_is_the_cox_score_test_with_delayed_entry():
    random = np.random.default_rng(0)
    start, group = random.random(80), random.choice(list("abc"), 80)
    data = {"a": start, "b": start + random.exponential(size=80), "d": np.ones(80), "g": group}
    score = fh.cox("Surv(a, b, d) ~ g", data).glance()["score"]
    assert fh.log_rank("Surv(a, b, d) ~ g", data).statistic == pytest.approx(score)


def test_a_group_without_events_has_a_flat_curve():
    data = pd.DataFrame({"t": [1, 2, 3, 4], "d": [1, 1, 0, 0], "g": list("aabb")})
    fit = fh.kaplan_meier("Surv(t, d) ~ g", data, interval="log-log")
    assert fit.predict(data, times=4)[4].tolist() == [0, 0, 1, 1]
    assert "never falls to one half" in said(fit)
    assert fit.plot().to_bytes("svg")


@pytest.mark.parametrize(
    ("method", "formula", "message"),
    [
        (fh.kaplan_meier, "Surv(time, status) ~ gtv", r"`gtv` is a measurement.*cut\(gtv, 3\)"),
        (fh.kaplan_meier, "Surv(time, status + 1) ~ 1", "needs an event of 0/1 or TRUE/FALSE"),
        (fh.kaplan_meier, "Surv(time, sex) ~ 1", "Say which value is the event"),
        (fh.kaplan_meier, "Surv(time - 1, status) ~ 1", "negative time at row"),
        (fh.kaplan_meier, "Surv(ki, time, status) ~ 1", "does not stop after it starts"),
        (fh.kaplan_meier, "time ~ sex", r"needs a response such as Surv\(time, event\)"),
        (fh.log_rank, "Surv(time, status) ~ 1", "at least two groups"),
        (fh.log_rank, "Surv(time, status) ~ sex + strata(sex)", "No two groups are at risk"),
        (fh.log_rank, "Surv(time, status * 0) ~ sex", "has no event"),
    ],
)
def test_refusals(method, formula, message):
    with pytest.raises(fh.FhatError, match=message):
        method(formula, table("BrainCancer"))


def test_an_unseen_group_is_named():
    fit = fh.kaplan_meier("Surv(time, status) ~ posres", table("Publication"))
    with pytest.raises(fh.DataError, match="posres=2"):
        fit.predict({"posres": [1, 2]})
