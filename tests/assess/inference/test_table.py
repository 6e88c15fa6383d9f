import numpy as np
import pandas as pd
import pytest

import fhat as fh
from tests.support import said, table

HOSTILE = r"<b>a|b</b> \input{x} $5 & 10%_[z](u)"


@pytest.fixture(scope="module")
def fits():
    boston = table("Boston")
    return fh.lm("medv ~ lstat", boston), fh.lm("medv ~ lstat + age", boston, vcov="HC3")


def test_cells_hold_rs_figures(fits):
    result = fh.table(*fits)
    rows = result.table.values.tolist()
    assert rows[:5] == [
        ["(Intercept)", "34.554***", "33.223***"],
        ["", "(0.563)", f"({fits[1].tidy()['std_error'][0]:.3f})"],
        ["lstat", "-0.950***", "-1.032***"],
        ["", "(0.039)", f"({fits[1].tidy()['std_error'][1]:.3f})"],
        ["age", "", "0.035*"],
    ]
    assert ["R-squared", "0.544", "0.551"] in rows
    assert ["AIC", "3289.0", "3283.0"] in rows
    assert "(2) has HC3 standard errors" in said(result)
    assert result.tidy()["model"].tolist() == ["(1)"] * 2 + ["(2)"] * 3


def test_each_medium(fits):
    result = fh.table({"Simple": fits[0], "With age": fits[1]}, digits=2, stars=False)
    assert "| lstat | -0.95 | -1.03 |" in said(result.to_markdown())
    assert r"lstat & $-$0.95 & $-$1.03 \\" in result.to_latex()
    assert result.to_latex().startswith(r"\begin{tabular}{lrr}")
    assert ">With age</th>" in result.to_html()
    assert result.to_text() == str(result)
    assert r"34.554\rlap{$^{***}$}" in fh.table(fits).to_latex()
    assert result.plot().axes


def test_a_tiny_estimate_is_not_shown_as_zero():
    result = fh.table(fh.logistic("default ~ .", table("Default")))
    assert ["income", "3.0e-06"] in result.table.values.tolist()
    assert "default = Yes" in said(result)


def test_classes_of_a_multinomial_fit_are_named():
    result = fh.table(fh.logistic("Species ~ Sepal.Length", table("iris")))
    assert ["virginica: Sepal.Length", "6.846***"] in result.table.values.tolist()


def test_users_text_stays_text():
    data = pd.DataFrame({"y": np.arange(6.0) ** 2, "g": ["0", HOSTILE] * 3})
    result = fh.table(fh.lm("y ~ g", data), names=[HOSTILE])
    assert "<b>" not in result.to_html()
    markdown = r"\<b\>a\|b\</b\> \\input\{x\} \$5 \& 10%\_\[z\](u)"
    assert result.to_markdown().count(markdown) == 2
    latex = r"\textbackslash{}input\{x\} \$5 \& 10\%\_{[}z{]}(u)"
    assert result.to_latex().count(latex) == 2


def test_refusals(fits):
    with pytest.raises(fh.SettingError, match="different name for each of the 2 fits"):
        fh.table(*fits, names=["a", "a"])
    with pytest.raises(fh.NotAvailableError, match="knn fit has no coefficients"):
        fh.table(fh.knn("mpg ~ weight", table("Auto"), k=5))
