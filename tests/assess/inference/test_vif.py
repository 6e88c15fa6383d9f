import numpy as np
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.support import hard, reference, said, table


@reference("ch03_linear", "credit_vif", "boston_all")
def test_matches_r(case):
    found = fh.vif(fh.lm(case.formula, case.data))
    case.close([found[term] for term in case.expect["vif"]], list(case.expect["vif"].values()))


@reference("ch03_linear", "carseats_gvif")
@pytest.mark.parametrize("method", [fh.lm, fh.glm])
def test_generalised_factors_match_r(case, method):
    found = fh.vif(method(case.formula, case.data)).table
    assert found["term"].tolist() == case.expect["term"]
    case.check(gvif=found["vif"], df=found["df"], adjusted=found["se_ratio"])


def test_a_logistic_fit_matches_r():
    # In R 4.5.3: diag(solve(cov2cor(vcov(glm(default ~ ., binomial, Default))[-1, -1])))
    found = fh.vif(fh.logistic("default ~ .", table("Default"))).table
    assert_allclose(found["vif"], [2.7611876, 1.0769494, 2.6745631], rtol=1e-6)


def test_it_describes_the_columns_whatever_the_method():
    credit, formula = table("Credit"), "Balance ~ Region + Rating + Limit"
    expected = fh.vif(fh.lm(formula, credit))
    others = [
        fh.lm(formula, credit, vcov="HC3"),
        fh.lm(f"{formula} - 1", credit),
        fh.knn(formula, credit, k=3),
    ]
    for fit in others:
        assert_allclose(fh.vif(fit).table["vif"], expected.table["vif"])
    assert "Collinearity troubles `Rating` and `Limit`" in said(expected)


def test_exact_combinations_are_infinite():
    with pytest.warns(fh.FhatWarning):
        found = fh.vif(fh.lm("y ~ a + b + total + z", hard("aliased")))
    assert np.isinf(found.table["vif"]).tolist() == [True, True, True, False]
    assert found.plot().axes
