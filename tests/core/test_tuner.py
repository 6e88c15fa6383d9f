import numpy as np
import pytest

import fhat as fh
from tests.support import said, table

AUTO = table("Auto")


def test_one_value_is_used_as_given():
    fit = fh.knn("mpg ~ horsepower", AUTO, k=7)
    assert (fit.settings["k"], fit.tuning) == (7, None)


def test_each_candidates_error_is_its_cross_validation():
    tuning = fh.knn("mpg ~ weight + year", AUTO, k=[9, 1, 30], cv=5, seed=3).tuning
    assert tuning.table["k"].tolist() == [9, 1, 30]
    for row in tuning.table.itertuples():
        alone = fh.cross_validate(fh.knn("mpg ~ weight + year", AUTO, k=row.k), cv=5, seed=3)
        assert (row.error, row.std_error) == pytest.approx((alone.error, alone.std_error))


@pytest.mark.parametrize(("metric", "sign"), [("mse", 1), ("r2", -1)])
def test_the_rules(metric, sign):
    def fit(rule):
        return fh.knn("mpg ~ weight + year", AUTO, k=range(1, 150), metric=metric, rule=rule)

    rows = fit("min").tuning.table.assign(loss=lambda t: sign * t["error"])
    best = rows.loc[rows["loss"].idxmin()]
    assert fit("min").settings["k"] == best["k"]
    within = rows[rows["loss"] <= best["loss"] + best["std_error"]]
    assert fit("1se").settings["k"] == within["k"].max() > best["k"]


def test_a_best_value_at_the_edge_extends_the_grid_or_says_so():
    random = np.random.default_rng(1)
    x = random.uniform(size=3000)
    faint = fh.knn(x, x + 3 * random.normal(size=3000))
    assert faint.settings["k"] > 51
    with pytest.warns(fh.FhatWarning, match="largest that was tried"):
        rough = fh.smooth_spline(x, np.sin(900 * x**4))
    assert "A larger one may do better" in said(rough)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kk": 3}, "Did you mean `k`"),
        ({"k": 0}, "whole number from 1"),
        ({"k": [1, 2.5]}, "k=2.5"),
        ({"k": []}, "no values"),
        ({"k": range(1, 10**9)}, "limit of 10,000 candidates"),
        ({"rule": "best"}, '"min" or "1se"'),
        ({"metric": "auc"}, "does not apply to regression"),
        ({"scale": "yes"}, "True or False"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(fh.SettingError, match=message):
        fh.knn("mpg ~ weight", AUTO, **settings)
