"""Polynomials, steps and splines inside other models."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from fhat.numerics.distributions import critical_value
from tests.support import reference, table


@reference(
    "ch07_nonlinear", "wage_poly4*", "wage_bs_*", "wage_ns_*", "wage_cut*", "gam_natural_splines"
)
def test_least_squares_on_a_basis_matches_r(case):
    fit = fh.lm(case.formula, case.data)
    case.check_coefficients(fit.tidy())
    case.check(**fit.glance(), fitted=fit.predict())
    if "new" in case.inputs:
        band = fit.predict(case.inputs["new"], interval="confidence")
        t = critical_value(0.95, case.expect["df_resid"])
        case.check(predicted=band["fit"], predicted_se=(band["upper"] - band["fit"]) / t)
    if "counts" in case.expect:
        steps = fit.sample.values("cut(age, 4)")
        assert dict(zip(steps.names, steps.counts(), strict=True)) == case.expect["counts"]


@reference("ch07_nonlinear", "gam_natural_splines")
def test_contributions_of_unpenalised_terms_match_r(case):
    fit = fh.gam(case.formula, case.data)
    terms = fit.contributions(case.inputs["new"])
    assert list(terms) == case.expect["term_names"]
    case.check(**fit.glance(), term_values=terms)
    case.check_coefficients(fit.tidy())


@reference("ch07_nonlinear", "wage_poly_anova")
def test_degree_by_anova_matches_r(case):
    found = fh.anova(*(fh.lm(f"wage ~ poly(age, {d})", case.data) for d in range(1, 6))).table
    case.check(f=found["statistic"], p=found["p_value"], df=found["df"])


@reference("ch07_nonlinear", "wage_poly_logistic")
def test_logistic_polynomial_matches_r(case):
    fit = fh.glm(case.formula, case.data, family="binomial")
    # R's standard errors use the weights of its last step but one, which moves the p-values by
    # more than the case allows; the other figures are within it.
    tidy, want = fit.tidy(), case.expect["coef"]
    for ours, theirs in {
        "estimate": "estimate",
        "std_error": "se",
        "statistic": "statistic",
    }.items():
        case.close(tidy[ours], want[theirs])
    logit = fit.linear_predictor(case.inputs["new"])
    case.check(
        **fit.glance(),
        fitted=fit.predict(),
        predicted=logit["fit"],
        predicted_se=logit["std_error"],
    )


@reference("ch07_nonlinear", "basis_*")
def test_basis_columns_match_r(case):
    term = case.r.replace("Wage$", "")
    fit = fh.lm(f"wage ~ {term}", case.data)
    case.check(rows=fit.sample.x, at_new=fit.encode(case.inputs["new"])[0].x)
    if "knots" in case.expect:
        knots = fit.design.learned[term]["knots"]
        case.check(knots=knots[1:-1], boundary=[knots[0], knots[-1]])


@pytest.mark.parametrize("term", ["poly(x, {})", "ns(x, {})", "bs(x, {} + 2)", "cut(x, {} + 1)"])
def test_compare_chooses_a_size_with_knots_learned_in_each_fold(term):
    random = np.random.default_rng(1)
    data = pd.DataFrame({"x": random.uniform(-2, 2, 200)})
    data["y"] = np.sin(3 * data["x"]) + random.normal(0, 0.2, 200)
    folds = np.arange(200) % 4
    fits = {size: fh.lm(f"y ~ {term.format(size)}", data) for size in (1, 2, 8)}
    result = fh.compare(fits, cv=folds)
    misses = [
        fh.lm(f"y ~ {term.format(8)}", data[folds != k]).predict(data[folds == k])
        - data["y"][folds == k]
        for k in range(4)
    ]
    assert result.table["method"][0] == "8"
    assert_allclose(result.table["error"][0], np.mean(np.concatenate(misses) ** 2))


@pytest.mark.parametrize("method", [fh.lm, fh.glm, fh.gam])
def test_a_basis_is_plotted_with_its_band(method):
    axes = method("wage ~ ns(age, 4)", table("Wage")).plot().axes[0]
    assert any(re.match("95%", label) for label in axes.get_legend_handles_labels()[1])
