import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fhat as fh
from tests.support import hard, reference, said, table

FORMULA = "y ~ a + b + c + g"


def simulated(seed, problem=None, n=200):
    random = np.random.default_rng(seed)
    a, b, c, noise = random.normal(size=(4, n))
    g = random.choice(["p", "q", "r"], n)
    match problem:
        case "Non-linearity":
            noise += 0.5 * b**2
        case "Correlated errors":
            for row in range(1, n):
                noise[row] += 0.5 * noise[row - 1]
        case "Non-constant variance":
            noise *= np.exp(0.5 * a)
        case "Outliers":
            noise[17] = 6.5
        case "High leverage":
            c[17] = 7
        case "Collinearity":
            c = a + 0.3 * c
    signal = a + 0.5 * b - c + (g == "q")
    return pd.DataFrame({"a": a, "b": b, "c": c, "g": g, "signal": signal, "y": signal + noise})


@reference("ch03_linear", "boston_breusch_pagan")
def test_breusch_pagan_matches_r(case):
    row = fh.check(fh.lm(case.formula, case.data)).table.set_index("test").loc["Breusch–Pagan"]
    case.check(statistic=row["statistic"], p=row["p_value"])


def test_durbin_watson_and_the_outlier_test_by_dense_algebra():
    fit = fh.lm("Sales ~ Price + Age", table("Carseats"))
    found = fh.check(fit).table.set_index("problem")[["statistic", "p_value"]]
    design, y = np.column_stack([np.ones(400), fit.sample.x]), fit.sample.y
    residual_maker = np.eye(400) - design @ np.linalg.pinv(design)
    differences, errors = np.diff(residual_maker, axis=0), residual_maker @ y
    roots = np.linalg.svd(differences, compute_uv=False)[:397] ** 2
    statistic = np.square(np.diff(errors)).sum() / (errors @ errors)
    z = (statistic - roots.mean()) / np.sqrt(2 * roots.var() / 399)
    assert_allclose(found.loc["Correlated errors"], [statistic, 2 * stats.norm.sf(abs(z))])
    t = fit.augment()["studentized"].abs().max()
    assert_allclose(found.loc["Outliers"].abs(), [t, 400 * 2 * stats.t.sf(t, 396)])


@pytest.mark.parametrize(
    ("formula", "n"), [(FORMULA, 200), (FORMULA, 30), ("y ~ a * b + poly(c, 2) + g", 200)]
)
def test_clean_data_rarely_raises_an_alarm(formula, n):
    alarms = [fh.check(fh.lm(formula, simulated(seed, n=n))).alarms for seed in range(200)]
    assert np.mean([bool(each) for each in alarms]) < 0.08


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma"])
def test_clean_generalised_data_rarely_raises_an_alarm(family):
    alarms = []
    for seed in range(100):
        data, random = simulated(seed), np.random.default_rng([seed, 1])
        mean = np.exp(data["signal"] / 2)
        data["y"] = {
            "binomial": random.binomial(1, mean / (1 + mean)),
            "poisson": random.poisson(mean),
            "gamma": random.gamma(5, mean / 5),
        }[family]
        link = "logit" if family == "binomial" else "log"
        alarms.append(fh.check(fh.glm(FORMULA, data, family=family, link=link)).alarms)
    assert np.mean([bool(each) for each in alarms]) < 0.1


@pytest.mark.parametrize(
    "problem",
    [
        *("Non-linearity", "Correlated errors", "Non-constant variance"),
        *("Outliers", "High leverage", "Collinearity"),
    ],
)
def test_each_planted_problem_is_found(problem):
    alarms = [fh.check(fh.lm(FORMULA, simulated(seed, problem))).alarms for seed in range(40)]
    assert np.mean([problem in each for each in alarms]) >= 0.95


def test_verdicts_name_the_cause():
    def verdicts(problem):
        return said(fh.check(fh.lm(FORMULA, simulated(0, problem))))

    assert "curve with `b`. Try ns(b, 3)" in verdicts("Non-linearity")
    assert "Row 18 lies too far" in verdicts("Outliers")
    assert "Row 18 has unusual predictors" in verdicts("High leverage")
    assert "`c` and `a` can nearly be predicted" in verdicts("Collinearity")


def test_the_remedies_silence_the_alarms():
    assert not fh.check(fh.lm(f"{FORMULA} + I(b^2)", simulated(0, "Non-linearity"))).alarms
    data = simulated(0, "Non-constant variance")
    assert not fh.check(fh.lm(FORMULA, data, weights=np.exp(-data["a"]))).alarms


def test_a_bend_in_the_log_odds():
    data = simulated(0, n=1000)
    data["y"] = np.random.default_rng(1).logistic(data["signal"] + 0.5 * data["b"] ** 2) > 0
    assert "curve with `b`" in said(fh.check(fh.logistic(FORMULA, data)))


def test_overdispersed_counts():
    result = fh.check(fh.glm("bikers ~ temp", table("Bikeshare"), family="poisson"))
    assert "Non-constant variance" in result.alarms
    assert 'family="quasipoisson"' in said(result)


def test_a_row_of_leverage_one(tmp_path):
    result = fh.check(fh.lm("y ~ x + d", hard("leverage_one")))
    assert "Row 7 has unusual predictors: leverage 1" in said(result)
    assert len(result.plot().axes) == 6
    assert fh.report(result, tmp_path / "check.html").exists()


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ g", "y ~ 0 + a", "y ~ 0"])
def test_models_with_little_to_check(formula):
    assert len(fh.check(fh.lm(formula, simulated(1))).table) == 6


def test_refusals():
    with pytest.warns(fh.FhatWarning), pytest.raises(fh.UnsuitableError, match="separation"):
        fh.check(fh.logistic("y ~ x + z", hard("separation_complete")))
    with pytest.raises(fh.NotAvailableError, match="no checks for a knn fit"):
        fh.check(fh.knn(FORMULA, simulated(0), k=5))
    with pytest.raises(fh.UnsuitableError, match="4 more rows than coefficients"):
        fh.check(fh.lm("y ~ a", simulated(0, n=5)))
    with pytest.warns(fh.FhatWarning), pytest.raises(fh.UnsuitableError, match="no residuals"):
        fh.check(fh.lm("y ~ x", hard("constant_response")))
