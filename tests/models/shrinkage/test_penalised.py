"""Ridge, the lasso and the elastic net against glmnet, and on awkward tables."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import LeaveOneOut

import fhat as fh
from tests.support import hard, reference, said, table

FILE = "ch06_selection"

# From glmnet 5.0 with thresh = 1e-20. The weights `w` run 1, 2, 3, 1, ...
AUTO = "weight + year + acceleration"
GLMNET = {
    "weights and offset": (
        f"mpg ~ {AUTO} + offset(cylinders)",
        "Auto",
        {"penalty": 1, "weights": "w"},
        [-11.127727, -0.0073895696, 0.63963452, 0.16109726],
    ),
    "unpenalised term": (
        f"mpg ~ {AUTO}",
        "Auto",
        {"penalty": 1, "keep": "acceleration"},
        [-7.471786, -0.005097991, 0.53824227, 0.3347188],
    ),
    "no intercept": (
        f"mpg ~ 0 + {AUTO}",
        "Auto",
        {"penalty": 1},
        [-0.0062507532, 0.55374032, 0],
    ),
    "unscaled ridge": (
        f"mpg ~ {AUTO}",
        "Auto",
        {"penalty": 50, "l1_ratio": 0, "scale": False},
        [5.6463053, -0.0068994714, 0.49115199, 0.066007394],
    ),
    "poisson": (
        f"cylinders ~ {AUTO} + offset(log(mpg))",
        "Auto",
        {"penalty": 0.1, "family": "poisson", "weights": "w"},
        [-0.56705698, 0.00056725899, -0.02979399, -0.018903812],
    ),
    "multinomial": (
        "Species ~ .",
        "iris",
        {"penalty": 0.05, "weights": "w"},
        [
            2.7074354,
            2.1373068,
            -4.8447422,
            -0.52501115,
            0,
            0.0034882286,
            1.1637191,
            -0.44927598,
            0,
            -0.57970156,
            0,
            0.55911728,
            -1.1560167,
            0,
            1.8052859,
        ],
    ),
    "stratified cox": (
        "Surv(time, status) ~ posres + multi + impact + strata(clinend)",
        "Publication",
        {"penalty": 0.02, "weights": "w", "ties": "efron"},
        [0.4482844, -0.028695841, 0.054665801],
    ),
}


def fit_case(case, **settings):
    inputs = case.inputs
    function = {0: fh.ridge, 1: fh.lasso}.get(inputs["alpha"], fh.elastic_net)
    if inputs.get("family") == "poisson":
        settings["family"] = "poisson"
    if "standardize = FALSE" in case.r:
        settings["scale"] = False
    return function(inputs["formula"], case.data, **settings)


def check_named(case, coef, key):
    assert coef.index.tolist() == list(case.expect[key])
    case.close(coef, list(case.expect[key].values()), key)


@reference(FILE, "*_ridge", "*_lasso", "*_enet", "*_unstandardised", but=["khan*"])
def test_fits_match_glmnet(case):
    want = case.expect
    for at, penalty in enumerate(case.inputs["lambda"]):
        fit = fit_case(case, penalty=penalty)
        assert fit.coef.index.tolist() == want["terms"]
        case.close(fit.coef, want["coef"][at], "coef")
        assert fit.glance()["nonzero"] == want["nonzero"][at]
        case.close(fit.glance()["dev_ratio"], want["dev_ratio"][at], "dev_ratio")
        if fit.classes:
            predicted = fit.predict_proba(None).iloc[:, 1]
        else:
            predicted = fit.predict(type="risk") if "cox" in case.name else fit.predict()
        case.close(predicted[:10], want["predicted"][at], "predicted")
    case.close(fit.coef_at(case.inputs["lambda"]), want["coef"], "coef_at")


@reference(FILE, "*_ridge_cv", "*_lasso_cv", "*_enet_cv")
def test_cross_validation_matches_glmnet(case):
    for rule in ("min", "1se"):
        grid, folds = case.inputs["grid"], case.inputs["fold"]
        fit = fit_case(case, penalty=grid, cv=folds, rule=rule, metric="deviance")
        case.check(cvm=fit.tuning.table["error"], cvsd=fit.tuning.table["std_error"])
        case.close(fit.settings["penalty"], case.expect[f"lambda_{rule}"])
        check_named(case, fit.coef, f"coef_{rule}")


@reference(FILE, "*_default_grid")
def test_default_grid_starts_as_glmnet(case):
    case.check(first_lambdas=fit_case(case).tuning.table["penalty"])


@reference(FILE, "khan_wide_lasso")
def test_wide_lasso_matches_glmnet(case):
    train = case.data.query("set == 'train'")[[f"g{j}" for j in range(1, 302)]]
    for penalty, want in zip(case.inputs["lambda"], case.expect["coef_nonzero"], strict=True):
        coef = fh.lasso("g1 ~ .", train, penalty=penalty).coef
        assert coef.index[coef != 0].tolist() == list(want)
        case.close(coef[coef != 0], list(want.values()))


@pytest.mark.parametrize(
    ("name", "formula", "penalty", "expected"),
    [
        ("wide", "y ~ .", 0.3, [0.07090381205, 1.589951515, -1.744550823, *[0] * 10]),
        ("constant_predictor", "y ~ x + k + z", 0.1, [2.986871214, 1.80727947, 0, 1.002635395]),
        ("offset", "y ~ t1 + t2 + t3", 0.1, [1.629173117, -0.4751634709, 0]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_hard_cases(name, formula, penalty, expected):
    coef = fh.lasso(formula, hard(name), penalty=penalty).coef
    assert_allclose(coef[-len(expected) :], expected, rtol=1e-6)


def noisy_line(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    return x, x[:, 0] - 2 * x[:, 1] + random.normal(size=rows)


@pytest.mark.parametrize("name", sorted(GLMNET))
def test_options_match_glmnet(name):
    formula, data, settings, expected = GLMNET[name]
    rows = table(data)
    rows["w"] = np.arange(len(rows)) % 3 + 1
    assert_allclose(np.ravel(fh.elastic_net(formula, rows, **settings).coef), expected, 2e-5, 1e-7)


@pytest.mark.parametrize("function", [fh.ridge, fh.lasso])
def test_no_penalty_gives_the_plain_fit(function):
    auto, default, brain = table("Auto"), table("Default"), table("BrainCancer")
    formula = "mpg ~ poly(horsepower, 2) + year"
    assert_allclose(function(formula, auto, penalty=0).coef, fh.lm(formula, auto).coef, 1e-9)
    formula = "default ~ ."
    assert_allclose(function(formula, default, penalty=0).coef, fh.logistic(formula, default).coef)
    formula = "Surv(time, status) ~ sex + ki + gtv + strata(stereo)"
    fit, plain = function(formula, brain, penalty=0, ties="efron"), fh.cox(formula, brain)
    assert_allclose(fit.coef, plain.coef, 1e-6)
    assert_allclose(fit.predict(times=[10, 40]), plain.predict(times=[10, 40]), 1e-6)
    assert_allclose(fit.augment()["residual"], plain.augment()["residual"], 1e-6, 1e-8)


@pytest.mark.parametrize("function", [fh.ridge, fh.lasso])
@pytest.mark.parametrize("kind", ["numbers", "classes"])
def test_wide_fits_ignore_origin_and_units(function, kind):
    x, y = noisy_line(30, 200)
    x, y = np.round(x * 1024) / 1024, np.round(y * 1024) / 1024
    moved, units = x + 2.0**31, 2.0 ** np.resize([-30, 0, 30], 200)
    before, after = (y, y + 2.0**31) if kind == "numbers" else (y > 0, y > 0)
    expected = function(x, before, penalty=0.05).coef[1:]
    assert_allclose(
        function(moved * units, after, penalty=0.05).coef[1:] * units, expected, 0, 1e-6
    )


def test_wide_unscaled_ridge_keeps_small_columns_beside_a_huge_one():
    x, y = noisy_line(20, 200)
    x[:, 9] *= 1e9
    # So large a column is in effect not penalised.
    rest = np.delete(x, 9, axis=1)
    basis = np.linalg.qr(np.column_stack([np.ones(20), x[:, 9]]))[0]
    rest -= basis @ (basis.T @ rest)
    expected = np.linalg.solve(rest.T @ rest + 20 / y.std() * np.eye(199), rest.T @ y)
    slopes = fh.ridge(x, y, penalty=1, scale=False).coef[1:]
    assert_allclose(np.delete(slopes, 9), expected, atol=1e-6)


def test_the_grid_goes_on_when_its_last_penalty_is_the_best():
    x, y = noisy_line(200, 5)
    exact = x[:, 0] - 2 * x[:, 1] + 1e-7 * y[::-1]
    for function in (fh.ridge, fh.lasso):
        fit = function(x, exact)
        assert not fit.doubts
        assert_allclose(fit.coef[1:3], [1, -2], rtol=1e-5)


def test_ridge_leave_one_out_from_leverages_is_close_and_says_so():
    x, y = noisy_line(1200, 4)
    weights, grid = np.linspace(1, 2, len(y)), [10, 1, 0.01]
    quick = fh.ridge(x, y, penalty=grid, cv="loo", weights=weights)
    refits = fh.ridge(x, y, penalty=grid, cv=LeaveOneOut(), weights=weights)
    assert "from the leverages" in said(quick)
    assert_allclose(quick.tuning.error, refits.tuning.error, rtol=2e-3)


def test_twenty_rows_of_noise_beat_no_baseline():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(20, 2000)), random.normal(size=20)
    result = fh.compare(x, y, ["subset", "ridge", "lasso", "pcr", "pls"])
    assert len(result.table) == 6
    assert result.table.set_index("method")["tied_with_best"]["baseline"]
    assert "baseline" in result.summary().finding


def test_a_rare_class_is_tuned_by_deviance():
    random = np.random.default_rng(0)
    x = random.normal(size=(1000, 3))
    fit = fh.lasso(x, random.logistic(size=1000) + x[:, 0] > 4)
    assert fit.predict(x).sum() == 0  # so every penalty has the same error rate
    assert fit.coef["x1"] > 0.5


def test_the_response_decides_the_family():
    iris = table("iris").assign(big=lambda rows: (rows["Petal.Length"] > 4).astype(int))
    fit = fh.lasso("Species ~ . - big", iris, penalty=0.05)
    assert fit.settings["family"] == "multinomial"
    assert fit.coef.columns.tolist() == fit.classes
    assert fh.lasso("big ~ Sepal.Length", iris, penalty=0.05).settings["family"] == "gaussian"
    assert fh.lasso("big ~ Sepal.Length", iris, penalty=0.05, family="binomial").classes == [0, 1]


@pytest.mark.parametrize(
    ("name", "formula", "family", "message"),
    [
        ("separation_complete", "y ~ x + z", "binomial", "grow without limit"),
        ("wide", "y ~ .", None, "one of many exact fits"),
        ("constant_response", "y ~ x", None, "`y` is constant"),
    ],
)
def test_doubts_are_warned_and_printed(name, formula, family, message):
    with pytest.warns(fh.FhatWarning, match=message):
        fit = fh.lasso(formula, hard(name), penalty=0, family=family)
    assert message in said(fit)


@pytest.mark.parametrize(
    ("formula", "settings", "message"),
    [
        ("mpg ~ year + weight", {"keep": "yaer"}, "Did you mean `year`"),
        ("mpg ~ year", {"keep": "year"}, "nothing is penalised"),
        ("mpg ~ year", {"l1_ratio": 0.5}, "Use elastic_net"),
        ("mpg ~ year", {"penalty": -1}, "at least 0"),
        ("mpg ~ year", {"family": "binomial"}, "from 0 to 1"),
        ("I(-mpg) ~ year", {"family": "poisson"}, "counts of 0 or more"),
        ("I(0 * mpg) ~ year", {"family": "poisson"}, "is 0 in every row"),
        ("mpg ~ year + strata(origin)", {}, "needs a Surv"),
        ("mpg ~ 1", {}, "at least one predictor"),
    ],
)
def test_refusals_name_the_remedy(formula, settings, message):
    with pytest.raises(fh.FhatError, match=message):
        fh.lasso(formula, table("Auto"), **settings)
