import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fhat as fh
from tests.support import hard, said, table

AUTO = table("Auto")


def errors(result):
    return result.table.set_index("method")["error"]


def test_each_error_is_the_methods_nested_cross_validation():
    result = fh.compare("mpg ~ horsepower", AUTO, ["lm", "knn", "smooth_spline"], seed=2)
    assert errors(result).is_monotonic_increasing
    for name in ("knn", "smooth_spline"):
        alone = fh.cross_validate(getattr(fh, name)("mpg ~ horsepower", AUTO, seed=2), seed=2)
        assert errors(result)[name] == pytest.approx(alone.error)
    mean_only = fh.cross_validate(fh.lm("mpg ~ 1", AUTO), seed=2)
    assert errors(result)["baseline"] == pytest.approx(mean_only.error)
    assert result.best is result.fits[result.table["method"][0]]


def test_the_paired_test_by_hand():
    fits = {"one": fh.lm("mpg ~ weight", AUTO), "two": fh.lm("mpg ~ weight + horsepower", AUTO)}
    one, two = (fh.cross_validate(fit, 8).table["error"] for fit in fits.values())
    statistic = (one - two).mean() / np.sqrt((one - two).var() * (1 / 8 + 1 / 7))
    found = fh.compare(fits, cv=8).table.set_index("method")["p_value"]["one"]
    assert found == pytest.approx(2 * stats.t.sf(statistic, 7))


def share_with_a_clear_winner(second_slope, runs):
    random, wins = np.random.default_rng(0), 0
    for _ in range(runs):
        a, b, noise = random.normal(size=(3, 150))
        data = {"a": a, "b": b, "y": a + second_slope * b + noise}
        rows = fh.compare({name: fh.lm(f"y ~ {name}", data) for name in "ab"}).table
        wins += not rows[rows["method"] != "baseline"]["tied_with_best"].all()
    return wins / runs


def test_equally_good_methods_are_seldom_told_apart():
    assert share_with_a_clear_winner(1.0, runs=200) <= 0.10


def test_a_clearly_better_method_is_found():
    assert share_with_a_clear_winner(0.0, runs=30) >= 0.9


def test_noise_does_not_beat_the_baseline():
    x = np.random.default_rng(0).normal(size=(80, 6))
    assert "Nothing clearly beats the baseline" in said(fh.compare(x[:, 1:], x[:, 0], "lm,knn"))


def test_an_unsuitable_method_is_listed_and_stops_nothing():
    result = fh.compare("y ~ .", hard("wide"), ["lm", "knn", "logistic", "smooth_spline"])
    assert set(result.table["method"]) == {"knn", "baseline"}
    assert "8 rows cannot determine 13 coefficients" in result.skipped["lm"]
    assert "Not run: logistic. Not for a numeric response." in said(result)


def test_rows_with_a_rare_level_are_left_out_for_all():
    data = hard("rare_level_cv")
    with pytest.warns(fh.FhatWarning, match="rows 13 and 14"):
        result = fh.compare("y ~ x + g", data, ["lm"], cv="fold")
    misses = fh.cross_validate(fh.lm("y ~ 1", data), "fold").predictions - data["y"]
    assert errors(result)["baseline"] == pytest.approx(np.mean(misses.drop([12, 13]) ** 2))


def test_a_column_of_mostly_rare_levels_is_named():
    with pytest.raises(fh.DataError, match=r"`name` has 301 levels.*'mpg ~ \. - name'"):
        fh.compare("mpg ~ .", AUTO)


def test_fits_share_rows_and_the_responses_scale():
    auto = AUTO.assign(year=AUTO["year"].mask(AUTO.index < 40))
    fits = {"raw": fh.lm("mpg ~ year", auto), "log": fh.lm("log(mpg) ~ weight", auto)}
    result = fh.compare(fits)
    back = np.exp(fh.cross_validate(fh.lm("log(mpg) ~ weight", auto[40:])).predictions)
    assert errors(result)["log"] == pytest.approx(np.mean((back - auto["mpg"][40:]) ** 2))
    assert "352 rows that every fit could use" in said(result)


def test_fits_of_different_responses_are_refused():
    with pytest.raises(fh.DataError, match="different responses"):
        fh.compare([fh.lm("mpg ~ year", AUTO), fh.lm("weight ~ year", AUTO)])


def test_zeros_and_ones_are_classes_and_a_higher_auc_is_better():
    data = pd.DataFrame({"x": AUTO["weight"], "y": (AUTO["mpg"] > 25).astype(int)})
    result = fh.compare("y ~ x", data, [fh.logistic], metric="auc")
    assert result.table["method"].tolist() == ["logistic", "baseline"]
    assert errors(result)["baseline"] == 0.5


def test_methods_take_settings():
    methods = {"near": {"method": "knn", "k": 1}, "knn": {"k": [20, 30]}}
    result = fh.compare("mpg ~ weight", AUTO, methods)
    assert result.fits["near"].settings["k"] == 1
    assert result.fits["knn"].tuning.table["k"].tolist() == [20, 30]


def test_grouped_folds_reach_the_inner_tuning():
    result = fh.compare("weight ~ Time", table("ChickWeight"), "knn", cv=fh.folds.grouped("Chick"))
    assert "grouped" in result.fits["knn"].tuning.folds


def test_a_rare_class_is_judged_by_the_auc_too():
    default = table("Default")[:2000]
    result = fh.compare("default ~ balance", default, ["lda"])
    alone = fh.cross_validate(fh.lda("default ~ balance", default), metric="auc")
    assert result.table.set_index("method").loc["lda", "auc"] == pytest.approx(alone.error)
    unlikely = default[default["balance"] < 1600]
    assert "lda has the largest AUC" in said(fh.compare("default ~ balance", unlikely, ["lda"]))
    assert "No method's AUC" in said(fh.compare("default ~ income", default, ["lda"]))
    assert "auc" not in fh.compare("student ~ income", default, ["lda"]).table


def test_each_methods_held_out_predictions_are_kept():
    auto = AUTO.assign(year=AUTO["year"].mask(AUTO.index < 40))
    result = fh.compare({"raw": fh.lm("mpg ~ year", auto), "log": fh.lm("log(mpg) ~ weight", auto)})
    alone = fh.cross_validate(fh.lm("log(mpg) ~ weight", auto[40:]))
    pd.testing.assert_series_equal(result.validations["log"].predictions, alone.predictions)
    assert result.validations["log"].error == pytest.approx(alone.error)


def test_all_columns_of_rare_levels_are_named_at_once():
    auto = AUTO.assign(model=AUTO["name"], year=AUTO["year"].mask(AUTO.index < 40))
    with pytest.raises(fh.DataError, match=r"So it is with `model`.*40 of 392 rows dropped"):
        fh.compare("mpg ~ .", auto)


def test_a_comparison_in_place_of_a_fit_is_pointed_to_its_best():
    with pytest.raises(fh.SettingError, match=r"Pass its `\.best`"):
        fh.cross_validate(fh.compare("mpg ~ weight", AUTO, "lm"))
