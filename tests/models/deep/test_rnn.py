import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fhat as fh
from tests.support import said, table

NYSE = table("NYSE")
SERIES = ["log_volume", "DJ_return", "log_volatility"]
LAGGED = fh.lags(NYSE, SERIES[0], SERIES[1:], 5)


def test_autoregression_and_rnn_explain_40_percent_of_later_volume():
    train, test = LAGGED[NYSE["train"]], LAGGED[~NYSE["train"]]
    linear, network = (method("log_volume ~ .", train) for method in (fh.lm, fh.rnn))
    assert fh.evaluate(linear, test, metric="r2").error == pytest.approx(0.41, abs=0.005)  # ISL
    assert fh.evaluate(network, test, metric="r2").error > 0.40
    assert "forward validation" in said(network)


def test_lags_are_judged_on_forward_folds_and_separate_sequences_are_not():
    rows = LAGGED[5:205]
    fits = {"rnn": fh.rnn("log_volume ~ .", rows, epochs=1), "lm": fh.lm("log_volume ~ .", rows)}
    assert "forward" in said(fh.cross_validate(fits["rnn"]))
    assert "forward" in said(fh.compare(fits))
    assert "forward" in said(fh.cross_validate(fits["lm"]))
    assert "forward" in said(fh.knn("log_volume ~ .", rows))
    assert "forward" not in said(fh.cross_validate(fits["lm"], cv=10))
    separate = fh.rnn(rows.to_numpy()[:, 1:], rows["log_volume"], epochs=1)
    assert "forward" not in said(fh.cross_validate(separate))


def test_the_forward_pass_is_the_recurrence_from_oldest_to_newest():
    rows = fh.lags(NYSE[:60], "log_volume", "DJ_return", 3).dropna()
    fit = fh.rnn("log_volume ~ .", rows, units=4, epochs=2)
    entering, carried, first_bias, second_bias, output, bias = fit.weights
    x = rows.to_numpy()[:, 1:].reshape(-1, 3, 2)[:, ::-1]
    state, y = np.zeros((len(x), 4)), rows["log_volume"]
    for inputs in ((x - x.mean((0, 1))) / x.std((0, 1))).swapaxes(0, 1):
        state = np.tanh(inputs @ entering.T + state @ carried.T + first_bias + second_bias)
    assert_allclose(fit.predict(), y.mean() + y.std() * (state @ output + bias)[:, 0], atol=1e-6)
    assert_allclose(fh.rnn(x, y, units=4, epochs=2).predict(x), fit.predict(), atol=1e-6)


def test_factors_are_lagged_or_fed_in_at_every_step():
    rows = fh.lags(NYSE[:200], "log_volume", "day_of_week", 2, keep="day_of_week")
    assert fh.rnn("log_volume ~ .", rows, epochs=1).layers["output"][0] == "2 × 9"


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_gated_cells_remember_the_first_step(cell):
    x = np.random.default_rng(0).normal(size=(900, 8))
    fit = fh.rnn(x[:600], x[:600, 0], cell=cell, epochs=15, learning_rate=0.02)
    assert fh.evaluate(fit, x[600:], x[600:, 0], metric="r2").error > 0.9
    assert fit.glance()["parameters"] == sum(values.size for values in fit.weights)


def test_what_is_not_a_sequence_is_refused():
    with pytest.raises(fh.UnsuitableError, match=r"fh\.lags"):
        fh.rnn("log_volume ~ DJ_return", NYSE)
    with pytest.raises(fh.UnsuitableError, match="`DJ_return` has 1, 2, 4 and 5"):
        fh.rnn("log_volume ~ . - DJ_return_lag3", LAGGED)
    with pytest.raises(fh.UnsuitableError, match="steps=2 does not divide the 15"):
        fh.rnn("log_volume ~ .", LAGGED, steps=2)


def test_lags_hold_only_the_past():
    assert list(LAGGED)[:5] == ["log_volume", *(f"{n}_lag1" for n in SERIES), "log_volume_lag2"]
    assert LAGGED.shape == (len(NYSE), 16)
    assert_array_equal(LAGGED["DJ_return_lag4"], NYSE["DJ_return"].shift(4))


def test_lags_stay_within_each_series():
    panel = pd.DataFrame({"id": list("abab" * 3), "y": np.arange(12.0)}, index=list("zyxwvutsrqpo"))
    found = fh.lags(panel, "y", steps=2, ahead=3, by="id")
    for lag in (3, 4):
        pd.testing.assert_series_equal(
            found[f"y_lag{lag}"], panel.groupby("id")["y"].shift(lag), check_names=False
        )


def test_a_row_with_no_response_yet_is_forecast():
    tomorrow = pd.DataFrame({"y": [*(0.5 ** np.arange(8)), np.nan]})
    rows = fh.lags(tomorrow, "y", steps=1)
    assert fh.lm("y ~ .", rows).predict(rows).iloc[-1] == pytest.approx(0.5**8)


def test_bad_requests_for_lags():
    dated = NYSE.set_index(pd.to_datetime(NYSE["date"])).drop(columns="date")
    for backwards in (NYSE[::-1], dated[::-1]):
        with pytest.raises(fh.DataError, match="newest to oldest"):
            fh.lags(backwards, "log_volume")
    with pytest.raises(fh.DataError, match="Did you mean `log_volume`"):
        fh.lags(NYSE, "logvolume")
    with pytest.raises(fh.DataError, match="no complete row among 5"):
        fh.lags(NYSE[:5], "log_volume")
