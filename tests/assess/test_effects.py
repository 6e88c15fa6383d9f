import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.support import hard, said, table

FIGURES = ["estimate", "std_error"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: fh.lm("Sales ~ Price + ShelveLoc", table("Carseats"), vcov="HC3"),
        lambda: fh.lm("y ~ t1 + t2", hard("offset")),
        lambda: fh.lm("y ~ revenue + rate", hard("mixed_scale")),
        lambda: fh.cox("Surv(time, status) ~ gtv + sex", table("BrainCancer")),
    ],
)
def test_without_interactions_the_changes_are_the_coefficients(make):
    fit = make()
    expected = fit.tidy().query("term != '(Intercept)'")
    columns = [*FIGURES, "conf_low", "conf_high"]
    assert_allclose(fh.effects(fit).slopes[columns], expected[columns], rtol=1e-5)


def test_a_slope_runs_through_interactions_powers_and_logarithms():
    auto = table("Auto")
    fit = fh.lm("mpg ~ horsepower * year + I(horsepower^2) + log(horsepower)", auto)
    power = auto["horsepower"]
    gradient = np.array([0, 1, 0, 2 * power.mean(), (1 / power).mean(), auto["year"].mean()])
    expected = [gradient @ fit.coef, np.sqrt(gradient @ fit.vcov @ gradient)]
    assert_allclose(fh.effects(fit, "horsepower").slopes[FIGURES], [expected], rtol=1e-5)


def test_changes_in_probability_match_r():
    fit = fh.logistic("default ~ balance * student + income", table("Default"))
    # R's glm, with the delta method by central differences in each coefficient.
    expected = [[1.23288672258e-04, 4.85422884661e-06], [-0.0132181315859, 0.00469864613782]]
    assert_allclose(fh.effects(fit, ["balance", "student"]).slopes[FIGURES], expected, rtol=1e-5)


def test_by_gives_a_slope_for_each_level():
    fit = fh.lm("Balance ~ Income * Student", table("Credit"))
    result, coef = fh.effects(fit, "Income", by="Student"), fit.coef
    assert result.slopes["by"].tolist() == ["No", "Yes"]
    assert_allclose(result.slopes["estimate"], coef["Income"] + [0, coef["Income:StudentYes"]])
    assert len(result.plot().axes[0].get_legend().texts) == 2


def test_bands_are_those_of_predict_at_typical_values():
    wage = table("Wage")
    fit = fh.lm("wage ~ ns(age, 4) + education + year", wage)
    curve = fh.effects(fit, "age", level=0.9).table
    new = pd.DataFrame({"age": curve["value"], "education": "2. HS Grad", "year": 2006})
    expected = fit.predict(new, interval="confidence", level=0.9)
    assert_allclose(curve[["fit", "lower", "upper"]], expected)


def test_without_bands_the_curve_is_the_partial_dependence():
    auto = table("Auto")
    fit = fh.knn("mpg ~ weight + year", auto, k=7)
    curve = fh.effects(fit, "weight").table[::12]
    assert_allclose(
        curve["fit"], [fit.predict(auto.assign(weight=w)).mean() for w in curve["value"]]
    )
    assert curve["lower"].isna().all()


def test_a_fit_made_of_steps_has_the_slope_of_its_trend():
    x = np.random.default_rng(0).uniform(0, 10, 600)
    for fit in (fh.knn(x, 3 * x, k=3), fh.lm("y ~ cut(x, 30)", {"x": x, "y": 3 * x})):
        assert fh.effects(fit).slopes["estimate"].item() == pytest.approx(3, rel=0.05)


def test_a_number_used_as_a_factor_keeps_to_its_values():
    fit = fh.lm("mpg ~ factor(origin) + weight", table("Auto"))
    result = fh.effects(fit, "origin")
    assert result.table["value"].tolist() == [1, 2, 3]
    assert result.slopes["change"].tolist() == ["2 - 1", "3 - 1"]
    assert_allclose(result.slopes["estimate"], fit.coef[1:3])


def test_dates_stay_dates():
    days = pd.date_range("2020-01-01", periods=50)
    result = fh.effects(fh.lm("y ~ day", {"day": days, "y": np.arange(50) * 2 + np.arange(50) % 2}))
    assert result.table["value"].tolist() == days.tolist()
    assert result.slopes["estimate"].item() == pytest.approx(2, abs=0.01)
    assert "2020-01-17" in result.charts()[0].x_ticks.values()


def test_several_classes_each_have_a_curve():
    result = fh.effects(fh.lda("Species ~ .", table("iris")), "Petal.Length")
    assert_allclose(result.table.groupby("value")["fit"].sum(), 1)
    assert result.slopes["estimate"].sum() == pytest.approx(0, abs=1e-8)


def test_awkward_columns_print_and_plot(tmp_path):
    fits = [
        fh.lm("y ~ x + k + z", hard("constant_predictor")),
        fh.lm("y ~ k", hard("constant_predictor")),
        fh.lm("y ~ f * g", hard("empty_cell")),
        fh.lm("y ~ a + b + total + z", hard("aliased")),
        fh.lm("y ~ x_na", hard("nonfinite"), missing="impute"),
        fh.logistic("y ~ x + g", hard("separation_quasi")),
    ]
    for fit in fits:
        result = fh.effects(fit)
        assert fit.design.sources[0] in said(result)
        assert "image/svg" in fh.report(result, tmp_path / "page.html").read_text(encoding="utf-8")


def test_bad_calls_are_explained():
    fit = fh.lm("mpg ~ weight + factor(year)", table("Auto"))
    with pytest.raises(fh.FhatError, match="Did you mean `weight`"):
        fh.effects(fit, "Weight")
    with pytest.raises(fh.FhatError, match="more than the 12 values"):
        fh.effects(fit, "weight", by="year")
