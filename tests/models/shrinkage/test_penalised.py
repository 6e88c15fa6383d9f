"""Ridge, the lasso and the elastic net against glmnet, and on awkward tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.support import hard, reference, said, table

FILE = "ch06_selection"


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
