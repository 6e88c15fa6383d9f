import numpy as np
import pandas as pd
import pytest

import fhat as fh
from fhat.core.splits import as_splitter, make_splits
from tests.support import table


def splits_of(cv, formula="weight ~ Time", data="ChickWeight", seed=0):
    data = table(data) if isinstance(data, str) else data
    fit = fh.knn(formula, data, k=1)
    return make_splits(as_splitter(cv), fit.sample, seed), data


def test_folds_partition_the_rows_and_follow_the_seed():
    splits, data = splits_of(7)
    assert sorted(splits.test) == list(range(len(data)))
    assert np.ptp(splits.test_sizes) <= 1
    assert np.array_equal(splits.test, splits_of(7)[0].test)
    assert not np.array_equal(splits.test, splits_of(7, seed=1)[0].test)


@pytest.mark.parametrize("cv", [10, fh.folds.holdout(0.1)])
def test_classes_are_shared_out_evenly(cv):
    splits, data = splits_of(cv, "default ~ balance", "Default")
    assert {(data["default"].iloc[test] == "Yes").sum() for _, test in splits} <= {33, 34}


def test_a_group_stays_in_one_fold():
    splits, data = splits_of(fh.folds.grouped("Chick", 5))
    assert len(splits) == 5
    for train, test in splits:
        assert not set(data["Chick"].iloc[train]) & set(data["Chick"].iloc[test])


def test_dot_leaves_out_the_grouping_column():
    fit = fh.knn("weight ~ .", table("ChickWeight"), cv=fh.folds.grouped("Chick"))
    assert "Chick" not in fit.design.sources
    assert "grouped by `Chick`" in fh.cross_validate(fit).splits.description


def test_forward_folds_train_only_on_the_past():
    nyse = table("NYSE").sample(500, random_state=0).astype({"date": str})
    splits, data = splits_of(fh.folds.forward("date", 4, gap=3), "log_volume ~ DJ_return", nyse)
    rank = pd.to_datetime(data["date"]).rank().to_numpy()
    assert [rank[test].min() - rank[train].max() for train, test in splits] == [4] * 4


def test_text_that_is_not_a_date_gives_no_order():
    data = {"when": ["1/2/2020", "1/10/2020", "2/1/2020"] * 3, "x": range(9), "y": range(9)}
    with pytest.raises(fh.DataError, match="Convert it to dates"):
        splits_of(fh.folds.forward("when"), "y ~ x", data)


def test_repeats_draw_new_folds():
    splits, data = splits_of(fh.folds.repeated(5, 3))
    first, second, _ = splits.test.reshape(3, len(data))
    assert len(splits) == 15
    assert not np.array_equal(first, second)


def test_labels_may_cover_the_table_or_the_rows_used():
    hitters = table("Hitters")
    fit, labels = fh.lm("Salary ~ Hits", hitters), np.arange(len(hitters)) % 5
    used = labels[hitters["Salary"].notna()]
    assert fh.cross_validate(fit, cv=labels).error == fh.cross_validate(fit, cv=used).error
    with pytest.raises(fh.SettingError, match="7 fold labels"):
        fh.cross_validate(fit, cv=labels[:7])


@pytest.mark.parametrize("cv", [1, 2.5, True, 10_000, "nothing", np.zeros(578)])
def test_impossible_folds(cv):
    with pytest.raises(fh.FhatError):
        splits_of(cv)
