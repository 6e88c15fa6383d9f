from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.contract.trials import all_trials, make_data
from tests.support import hard, reference, said, table

DATA, NEW = make_data(60), make_data(40, seed=1)
ONE_OF_EACH = {trial.name: trial for trial in reversed(all_trials()) if trial.response}


@reference("ch05_resampling", "validation_seed_*")
def test_test_error_matches_r(case):
    train = case.data.iloc[case.inputs["train"]]
    fits = [fh.lm(f"mpg ~ poly(horsepower, {d})", train) for d in case.inputs["degrees"]]
    case.check(test_mse=[fh.evaluate(fit, case.data.drop(train.index)).error for fit in fits])


def test_every_metric_by_hand():
    fit = fh.lm("log(y) ~ x", {"x": [0, 1, 2], "y": np.exp([0, 1, 2])})
    result = fh.evaluate(fit, {"x": [3, 4, 5, None], "y": np.exp([4, 4, 2, 1])})
    figures = result.table.set_index("metric")
    assert_allclose(figures["value"][["mse", "mae", "r2"]], [10 / 3, 4 / 3, 1 - 10 / (8 / 3)])
    assert_allclose(figures["baseline"]["mse"], (9 + 9 + 1) / 3)
    assert_allclose(result.std_error, np.std([1, 0, 9], ddof=1) / np.sqrt(3))
    assert result.n == 3 and "1 of 4 rows left out" in said(result)


def test_arrays_take_the_response_separately():
    x, y = DATA[["a", "b"]], DATA["y"]
    expected = fh.evaluate(fh.lm("y ~ a + b", DATA), NEW).error
    fit = fh.lm(x.to_numpy(), y.to_numpy())
    assert fh.evaluate(fit, NEW[["a", "b"]].to_numpy(), NEW["y"]).error == pytest.approx(expected)
    assert fh.evaluate(
        fit, NEW[["a", "b"]].set_axis(["x1", "x2"], axis=1), NEW["y"][::-1]
    ).error == pytest.approx(expected)


def test_a_row_with_no_prediction_is_reported():
    fit = fh.lm("y ~ f * g", hard("empty_cell"))
    with pytest.warns(fh.FhatWarning, match="leave out row 2"):
        result = fh.evaluate(fit, hard("empty_cell_new").assign(y=4.0))
    assert result.error == pytest.approx(0.5075**2)


def test_a_survival_fit_is_scored_within_strata():
    fit = fh.cox("Surv(time, event) ~ a + strata(g)", DATA)
    assert fh.evaluate(fit, DATA).error == pytest.approx(fit.glance()["concordance"])
    on_arrays = fh.cox(DATA[["a"]], DATA[["time", "event"]])
    assert fh.evaluate(on_arrays, DATA[["a"]], DATA[["time", "event"]]).error == pytest.approx(
        on_arrays.glance()["concordance"]
    )


def test_counts_are_scored_as_weighted_shares():
    bikes = table("Bikeshare")[:300]
    fit = fh.glm("cbind(casual, registered) ~ temp", bikes, family="binomial")
    squares = (fit.predict(bikes) - bikes["casual"] / bikes["bikers"]) ** 2
    expected = np.average(squares, weights=bikes["bikers"])
    assert fh.evaluate(fit, bikes, metric="mse").error == pytest.approx(expected)


@pytest.mark.parametrize("trial", ONE_OF_EACH.values(), ids=str)
def test_any_fit_can_be_judged_without_its_training_rows(trial):
    fit = trial.fit(DATA)
    loaded, first = replace(fit, training=None), fit.design.sources[0]
    assert fh.evaluate(loaded, NEW).error == fh.evaluate(fit, NEW).error
    results = [
        fh.evaluate(loaded, NEW),
        fh.importance(loaded, NEW, variables=first, repeats=1),
        fh.effects(loaded, first, NEW[:8]),
    ]
    for result in results:
        assert fit.method.title in said(result) and result.charts()
