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
