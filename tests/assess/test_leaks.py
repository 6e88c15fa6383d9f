import numpy as np
import pandas as pd
import pytest

import fhat as fh
from tests.support import table


def doubts(formula, data, **options):
    return " ".join(fh.compare(formula, data, {"knn": {"k": 3}}, cv=options.get("cv", 3)).doubts)


@pytest.mark.parametrize(
    ("name", "formula", "message"),
    [
        ("Smarket", "Direction ~ .", "`Today` gives `Direction` away"),
        ("Wage", "wage ~ age + logwage", "`logwage` gives `wage` away"),
        ("Auto", "mpg ~ weight + I(mpg > 23)", "`I(mpg > 23)` gives `mpg` away"),
        ("Auto", "I(origin == 1) ~ weight + factor(origin)", "`factor(origin)` gives"),
        ("Bikeshare", "bikers ~ temp + casual + registered", "`casual` and `registered` give"),
    ],
)
def test_a_giveaway_is_named(name, formula, message):
    assert message in doubts(formula, table(name))


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("Auto", "mpg ~ horsepower"),
        ("iris", "Species ~ ."),
        ("Credit", "Balance ~ ."),
        ("Default", "default ~ student"),
        ("Wage", "wage ~ education + jobclass"),
        ("Hitters", "Salary ~ ."),
    ],
)
def test_honest_tables_raise_no_alarm(name, formula):
    assert doubts(formula, table(name)) == ""


def test_noise_in_many_columns_raises_no_alarm():
    x = np.random.default_rng(0).normal(size=(12, 3000))
    assert doubts(x, np.repeat(["a", "b"], 6)) == ""


def test_duplicates_matter_only_across_folds():
    auto = table("Auto").assign(car=range(392))
    twice = pd.concat([auto, auto[:100]]).assign(entry=range(492))
    assert "duplicate among their training rows" in doubts("mpg ~ weight", twice)
    assert doubts("mpg ~ weight", twice, cv=fh.folds.grouped("car", 3)) == ""


def test_random_folds_over_a_slow_series_are_pointed_out():
    steps = np.random.default_rng(0).normal(size=(200, 2))
    days = pd.date_range("2024-01-01", periods=200)
    data = pd.DataFrame({"day": days, "x": steps[:, 0].cumsum(), "y": steps[:, 1].cumsum()})
    assert "`y` changes slowly over `day`" in doubts("y ~ x", data.sample(frac=1, random_state=0))
    assert doubts("y ~ x", data, cv=fh.folds.forward("day")) == ""
    assert doubts("y ~ x", data.assign(y=steps[:, 1])) == ""


def test_an_identifier_that_the_dot_takes_in_is_named():
    auto = table("Auto")[["mpg", "weight"]].assign(car_id=range(392), valid=range(392, 0, -1))
    assert doubts("mpg ~ .", auto).endswith("as in 'mpg ~ . - car_id'.")
    assert "`valid`" not in doubts("mpg ~ .", auto)
    assert "--group" in doubts("mpg ~ .", auto.assign(car_id=np.arange(392) // 2))
    assert doubts("mpg ~ . - car_id", auto) == doubts("mpg ~ weight + car_id", auto) == ""
