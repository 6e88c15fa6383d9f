import datetime

import numpy as np
import pandas as pd
import pytest

import fhat as fh
from tests.support import said

DAYS = pd.date_range("2024-01-01", periods=20, freq="3D")
DATA = pd.DataFrame({"day": DAYS, "y": 5 + 0.5 * 3 * np.arange(20)})


def test_a_slope_is_per_day():
    fit = fh.lm("y ~ day", DATA)
    assert fit.coef["day"] == pytest.approx(0.5)
    assert "days since 1970" in said(fit)
    for day in (pd.Timestamp("2024-01-11"), datetime.date(2024, 1, 11), "2024-01-11"):
        assert fit.predict({"day": [day, None]}).tolist() == pytest.approx(
            [10, np.nan], nan_ok=True
        )


@pytest.mark.parametrize("day", [45302, "11/01/2024"])
def test_a_serial_number_or_a_doubtful_spelling_is_not_a_date(day):
    with pytest.raises(fh.DataError, match="`day` held dates"):
        fh.lm("y ~ day", DATA).predict({"day": [day]})


def test_dates_as_text_are_never_fitted_as_levels():
    with pytest.raises(fh.DataError, match="`day` holds dates, as text"):
        fh.lm("y ~ .", DATA.assign(day=DAYS.strftime("%Y-%m-%d")))


def test_parts_of_dates_agree_with_pandas():
    days = pd.Series(pd.date_range("1968-12-20 23:00", periods=300, freq="61h"))
    data = pd.DataFrame({"day": days, "y": np.random.default_rng(0).normal(size=300)})
    data.loc[5, "day"] = pd.NaT
    parts = data["day"].dt
    by_hand = data.assign(a=parts.year, b=parts.month, c=parts.day_of_week)
    fit = fh.lm("y ~ year(day) + month(day) + weekday(day)", data)
    expected = fh.lm("y ~ a + factor(b) + factor(c)", by_hand)
    np.testing.assert_allclose(fit.coef, expected.coef)
    assert {"month(day)Dec", "weekday(day)Sun"} < set(fit.coef.index)
    leap_day = expected.predict({"a": [2024], "b": [2], "c": [3]}).item()
    assert fit.predict({"day": ["2024-02-29"]}).item() == pytest.approx(leap_day)
    with pytest.raises(fh.FormulaError, match="needs a column of dates"):
        fh.lm("y ~ month(b)", by_hand)


@pytest.mark.parametrize(
    ("term", "rows"),
    [("day > '2024-01-07'", 17), ("day == '2024-01-07'", 1), ("day %in% c('2024-01-04')", 1)],
)
def test_a_date_may_be_spelled_in_a_formula(term, rows):
    assert fh.lm(f"y ~ I({term})", DATA).sample.x.sum() == rows


def test_a_date_is_not_a_survival_time():
    data = DATA.assign(entry=pd.Timestamp("2023-12-31"), died=1)
    with pytest.raises(fh.FormulaError, match="Subtract the date of entry"):
        fh.kaplan_meier("Surv(day, died) ~ 1", data)
    assert fh.kaplan_meier("Surv(day - entry, died) ~ 1", data).tidy()["time"].max() == 58


def test_a_fit_is_drawn_over_dates():
    figure = fh.lm("y ~ day", DATA).plot()
    figure.draw_without_rendering()
    (axes,) = (each for each in figure.axes if each.get_xlabel() == "day")
    assert "Feb" in [label.get_text() for label in axes.get_xticklabels()]
