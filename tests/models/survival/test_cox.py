import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import fhat as fh
from tests.models.survival.examples import delayed_publication
from tests.support import hard, reference, said, table

DELAYED = "Surv(start, stop, status) ~ posres + impact + strata(multi)"


def fit_of(case):
    formula = re.search(r"Surv\(.*?(?=, [A-Z])", case.r)[0]
    return fh.cox(formula, case.data, ties="breslow" if "breslow" in case.r else "efron")


@reference("ch11_survival", "cox_brain*", "cox_publication*", "cox_heavy*")
def test_matches_r(case):
    fit = fit_of(case)
    figures, rows = fit.glance(), fit.augment()
    case.check_coefficients(fit.tidy())
    case.check(**figures, lr=figures["statistic"], loglik_null=figures["null_loglik"])
    if "baseline" in case.expect:
        times, expected = case.expect["baseline"].values()
        steps = fit.baseline_hazard.set_index("time")["cumulative_hazard"]
        case.close(steps.reindex(times, method="ffill"), expected)  # R lists censoring times too
    if "new" in case.inputs:
        case.check(
            hazard_ratio_confint=fit.tidy(exponentiate=True)[["conf_low", "conf_high"]],
            linear_predictor=fit.predict(),
            martingale=rows["residual"],
            surv=fit.predict(case.inputs["new"], times=case.inputs["times"]),
        )
        curves = fit.curves(case.inputs["new"], case.inputs["times"])
        case.close(curves["conf_low"], np.ravel(case.expect["surv_lower"]))
        case.close(curves["conf_high"], np.ravel(case.expect["surv_upper"]))


@reference("ch11_survival", "cox_zph_*")
def test_proportional_hazards_match_r(case):
    found = fit_of(case).proportional_hazards(case.name.removeprefix("cox_zph_"))
    assert found["term"].tolist() == case.expect["term"]
    case.check(chisq=found["statistic"], df=found["df"], p=found["p_value"])


@reference("ch11_survival", "cox_nested")
def test_nested_models_match_r(case):
    fits = [fh.cox(f"Surv(time, status) ~ sex{more}", case.data) for more in ("", " + ki + gtv")]
    found = fh.anova(*fits).table
    case.check(loglik=[fit.glance()["loglik"] for fit in fits])
    case.check(chisq=found["statistic"], df=found["df"], p=found["p_value"])


def test_check_finds_an_effect_that_changes_with_time():
    random, x = np.random.default_rng(0), np.arange(400) % 2
    # The two groups' hazards cross.
    data = {"t": random.weibull(1 + 2 * x), "d": np.ones(400), "x": x, "z": random.random(400)}
    printed = said(fh.check(fh.cox("Surv(t, d) ~ x + z", data)))
    assert "effect of `x` changes with time" in printed and "`z` changes" not in printed


def test_by_hand_with_ties():
    # With r = exp(b), Breslow's likelihood is r / (3r + 3) * r / (r + 3)^2, and Efron's has
    # (r + 3) (r / 2 + 5 / 2) below in place of the square.
    data = {"t": [1, 1, 6, 6, 8, 9], "d": [1, 0, 1, 1, 0, 1], "x": [1, 1, 1, 0, 0, 0]}
    breslow = fh.cox("Surv(t, d) ~ x", data, ties="breslow").coef["x"]
    assert np.exp(breslow) == pytest.approx((3 + 33**0.5) / 2)
    r = np.exp(fh.cox("Surv(t, d) ~ x", data).coef["x"])
    assert r / (r + 1) + r / (r + 3) + r / (r + 5) == pytest.approx(2)


def test_delayed_entry_strata_and_fractional_weights():
    """The figures are R's."""
    fit = fh.cox(DELAYED, delayed_publication(), weights="w")
    assert_allclose(fit.coef, [0.37481135848, 0.058416115099])
    assert_allclose(fit.tidy()["std_error"], [0.15313544918, 0.0061591761582])
    assert "robust standard errors" in said(fit)
    names = ["null_loglik", "loglik", "concordance", "concordance_se", "wald", "score"]
    expected = [-779.70061565, -729.80816347, 0.75654204973, 0.022851650199, 93.069957, 118.858964]
    assert_allclose(fit.glance()[names], expected)
    assert_allclose(fit.augment()["residual"][:3], [-0.33681146056, 0.53711484008, 0.60831314957])
    deviance = fit.augment()["deviance_residual"][:3]
    assert_allclose(deviance, [-0.30503832273, 0.68287839373, 0.81114666963])
    plain = fh.cox(DELAYED, delayed_publication(), weights="w", vcov="classical")
    assert_allclose(plain.tidy()["std_error"], [0.15377976528, 0.0056414988123])


def test_curves_and_proportionality_within_strata():
    """The figures are R's."""
    fit = fh.cox(DELAYED, delayed_publication(), weights="k")
    curves = fit.curves({"posres": [0, 1], "impact": [5, 20], "multi": [0, 1]}, [10, 30])
    assert_allclose(curves["estimate"], [0.87271669105, 0.49438096286, 0.66448414212, 0.1543239287])
    assert_allclose(
        curves["std_error"], [0.022132278884, 0.037222598264, 0.05744938777, 0.07237928]
    )
    found = fit.proportional_hazards()["statistic"]
    assert_allclose(found, [0.049360357713, 5.2432018614, 5.2453552059], rtol=1e-6)


def test_offset():
    fit = fh.cox("Surv(time, status) ~ posres + offset(impact / 20)", table("Publication"))
    assert fit.coef["posres"] == pytest.approx(0.33508154064)  # R


def test_splitting_follow_up_changes_nothing():
    data = table("Publication")
    early = data.assign(start=0, stop=data["time"] / 3, status=0)
    late = data.assign(start=data["time"] / 3, stop=data["time"])
    split = fh.cox("Surv(start, stop, status) ~ posres + impact", pd.concat([early, late]))
    whole = fh.cox("Surv(time, status) ~ posres + impact", data)
    assert_allclose(split.vcov, whole.vcov)
    assert split.glance()["concordance"] == pytest.approx(whole.glance()["concordance"])


def test_heavy_ties():
    efron = fh.cox("Surv(time, status) ~ x + z", hard("cox_ties"))
    assert_allclose(efron.coef, [0.3276142673, 0.6221151233], rtol=1e-6)
    assert_allclose(efron.tidy()["std_error"], [0.1397887862, 0.3238671055], rtol=1e-6)
    assert efron.glance()["loglik"] == pytest.approx(-152.892468)
    breslow = fh.cox("Surv(time, status) ~ x + z", hard("cox_ties"), ties="breslow")
    assert_allclose(breslow.coef, [0.2661561224, 0.4973606188], rtol=1e-6)
    assert breslow.glance()["loglik"] == pytest.approx(-167.2590084)
    assert "Ties Efron" in said(efron) and "Ties Breslow" in said(breslow)


def test_an_infinite_coefficient_is_named():
    with pytest.warns(fh.FhatWarning, match="`z` is infinite: no row with `z` = 1 has an event"):
        fit = fh.cox("Surv(time, status) ~ x + z", hard("cox_monotone"))
    assert_allclose(fit.coef, [-0.07981908923, -np.inf], rtol=1e-6)
    assert fit.tidy()["p_value"].isna().tolist() == [False, True]
    assert "infinite" in said(fit) and fit.plot().to_bytes("svg")


@pytest.mark.parametrize("n", [12, 400])
def test_a_predictor_that_orders_the_events_is_infinite(n):
    time = np.random.default_rng(0).exponential(size=n)
    with pytest.warns(fh.FhatWarning, match="`x` is infinite: it singles out"):
        fit = fh.cox("Surv(t, d) ~ x", {"t": time, "d": np.ones(n), "x": -time})
    assert fit.coef["x"] == np.inf and fit.glance()["concordance"] == 1


@pytest.mark.parametrize(("n", "p"), [(6, 2), (12, 6), (25, 17), (40, 33)])
def test_infinite_exactly_when_some_direction_never_lowers_the_likelihood(n, p):
    random, found = np.random.default_rng(n), set()
    for _ in range(25):
        x, event = random.normal(size=(n, p)), np.append(True, random.random(n - 1) < 0.8)
        x[:, 0] = x[:, 0] > 0.5
        leads = np.vstack([x[row] - x[row + 1 :] for row in np.flatnonzero(event)])
        best = linprog(-leads.sum(axis=0), -leads, np.zeros(len(leads)), bounds=(-1, 1))
        fit = fh.cox(x, np.column_stack([np.arange(n), event]))
        assert np.isinf(fit.coef).any() == (best.fun < -1e-7)
        found.add(best.fun < -1e-7)
    assert len(found) == 2


def test_one_wild_value_is_not_taken_for_an_infinite_coefficient():
    data = table("Publication").sort_values("time")
    first = data.index[data["status"] == 1][0]
    wild = data.assign(impact=data["impact"].mask(data.index == first, 1e7))
    # That row takes all the hazard of its risk set, which then says nothing.
    expected = fh.cox("Surv(time, status) ~ impact", data.drop(first)).coef
    assert_allclose(fh.cox("Surv(time, status) ~ impact", wild).coef, expected, rtol=1e-6)


def test_unestimable_columns_are_named():
    data = table("BrainCancer").assign(twice=lambda d: 2 * d["ki"], k=0.1)
    fit = fh.cox("Surv(time, status) ~ ki + twice + k + sex + gtv + strata(sex)", data)
    assert_allclose(fit.coef, [-0.042281, np.nan, np.nan, np.nan, 0.035617], atol=1e-6)  # R
    for words in ("`twice` is a linear combination of `ki`", "`k` is constant", "in `sexMale`"):
        assert words in said(fit)


def test_null_model_gives_the_nelson_aalen_hazard():
    data = table("BrainCancer")
    fit = fh.cox("Surv(time, status) ~ 1", data, ties="breslow")
    steps = fh.kaplan_meier("Surv(time, status) ~ 1", data).tidy().query("events > 0")
    assert_allclose(fit.baseline_hazard["cumulative_hazard"], steps["cumulative_hazard"])
    assert said(fit) and fit.plot().to_bytes("svg")


def test_kinds_of_prediction_agree():
    data = table("Publication")
    fit = fh.cox("Surv(time, status) ~ posres + impact", data)
    assert_allclose(fit.predict(data, type="risk"), np.exp(fit.predict(data)))
    median = fit.predict(data[:1], type="median").item()
    before, at = fit.predict(data[:1], times=[median - 1e-6, median]).iloc[0]
    assert before > 0.5 >= at
    with pytest.raises(fh.SettingError, match="go together"):
        fit.predict(data, type="survival")


def test_cross_validated_concordance_is_within_strata():
    data = table("Publication")
    fit = fh.cox("Surv(time, status) ~ impact + strata(multi)", data)
    halves = np.arange(len(data)) % 2
    # One predictor with a positive slope ranks the rows alike however it was fitted.
    own = [fh.cox(fit.design.text, data[halves == h]).glance()["concordance"] for h in (0, 1)]
    assert fh.cross_validate(fit, cv=halves).error == pytest.approx(np.mean(own))


def test_compare_takes_a_censored_response():
    result = fh.compare("Surv(time, status) ~ posres + impact", table("Publication"), ["cox"])
    assert result.table["method"].tolist() == ["cox", "baseline"]
    assert result.table["error"].iloc[1] == pytest.approx(0.5)


def test_the_response_may_be_a_tuple_or_records():
    data = table("BrainCancer")
    x, time, event = data[["ki", "gtv"]], data["time"], data["status"]
    expected = fh.cox("Surv(time, status) ~ ki + gtv", data).coef
    records = np.rec.fromarrays([event == 1, time], names="died,months")
    for y in ((time, event), records):
        assert_allclose(fh.cox(x, y).coef, expected)
    with pytest.raises(fh.FormulaError, match="Put the time first"):
        fh.cox("Surv(status, time) ~ ki", data)
