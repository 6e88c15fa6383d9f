"""Subset selection against leaps, and against brute force."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from fhat.numerics import best_subsets
from tests.support import hard, reference, said, table

FILE = "ch06_selection"


def check_named(case, coef, key):
    assert coef.index.tolist() == list(case.expect[key])
    case.close(coef, list(case.expect[key].values()), key)


def rss_of(x, y, columns):
    block = np.column_stack([np.ones(len(y)), x[:, list(columns)]])
    return np.square(y - block @ np.linalg.lstsq(block, y, rcond=1e-10)[0]).sum()


def brute_force(x, y, size):
    return min(rss_of(x, y, columns) for columns in combinations(range(x.shape[1]), size))


def tangled(rows, columns, seed):
    """Correlated columns whose effects cancel, which stepwise searches get wrong."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3)) @ random.normal(size=(3, columns))
    x += random.uniform(0.05, 1, columns) * random.normal(size=(rows, columns))
    slopes = random.normal(size=columns) * (random.random(columns) < 0.5)
    return x, x @ slopes + random.uniform(0.1, 3) * random.normal(size=rows)


@reference(FILE, "*_exhaustive", "*_forward", "*_backward")
def test_paths_match_leaps(case):
    fit = fh.subset(case.formula, case.data, search=case.name.split("_")[1], criterion="bic")
    path = fit.path
    assert path["selected"].tolist() == [np.atleast_1d(s).tolist() for s in case.expect["selected"]]
    case.check(**{name: path[name] for name in ("rss", "r2", "adj_r2", "cp", "bic")})
    assert fit.settings["size"] == case.expect["best_bic_size"]
    check_named(case, fit.coef, "best_bic_coef")
    if "coef_size_7" in case.expect:
        check_named(case, fit.coef_at(7), "coef_size_7")


@reference(FILE, "hitters_subset_cv")
def test_cross_validation_searches_again_in_each_fold(case):
    fit = fh.subset("Salary ~ .", case.data, cv=case.inputs["fold"])
    case.check(pooled_mse=fit.tuning.table["error"], best_size=fit.settings["size"])


@pytest.mark.parametrize("seed", range(12))
def test_exhaustive_search_equals_brute_force(seed):
    x, y = tangled([40, 12, 7][seed % 3], 9, seed)
    if seed % 4 == 0:
        x[:, 8], x[:, 3] = x[:, 0] + x[:, 1], 0.1
    path = fh.subset(x, y, size=1).path
    assert len(path) == np.linalg.matrix_rank(x - x.mean(axis=0), tol=1e-8)
    expected = [brute_force(x, y, size) for size in path["size"]]
    assert_allclose(path["rss"], expected, rtol=1e-7, atol=1e-9 * expected[0])


@pytest.mark.parametrize("seed", range(8))
def test_bounds_cut_off_no_subset_that_a_full_listing_would_choose(seed, monkeypatch):
    x, y = tangled(60, 18, seed)
    y = y + x.sum(axis=1) * (seed % 2)
    bounded = fh.subset(x, y, size=1).path
    monkeypatch.setattr(best_subsets, "is_delicate", lambda *_: True)
    assert bounded["selected"].tolist() == fh.subset(x, y, size=1).path["selected"].tolist()


def test_exhaustive_search_of_raw_powers_equals_brute_force():
    random = np.random.default_rng(0)
    x = (1 + random.random((100, 1))) ** np.arange(1, 11)
    x /= x.std(axis=0)
    y = np.sin(7 * x[:, 0] / x[:, 0].mean()) + 0.3 * random.normal(size=100)
    path = fh.subset(x, y, size=1).path[:6]
    assert_allclose(path["rss"], [brute_force(x, y, size) for size in path["size"]], rtol=1e-5)


@pytest.mark.parametrize(("rows", "columns", "size"), [(15, 27, 3), (80, 55, 2), (10, 160, 2)])
def test_a_few_of_many_columns_equal_brute_force(rows, columns, size):
    x, y = tangled(rows, columns, 1)
    path = fh.subset(x, y, size=size).path
    assert_allclose(path["rss"], [brute_force(x, y, k + 1) for k in range(size)], rtol=1e-8)


@pytest.mark.parametrize("columns", [30, 400])
def test_forward_search_takes_the_best_next_column_of_wide_data(columns):
    x, y = tangled(20, columns, 2)
    chosen, expected = [], []
    for _ in range(4):
        rss, best = min((rss_of(x, y, [*chosen, j]), j) for j in range(columns))
        chosen, expected = [*chosen, best], [*expected, rss]
    fit = fh.subset(x, y, search="forward", size=4)
    assert_allclose(fit.path["rss"][:4], expected, rtol=1e-9)
    assert_allclose(np.square(y - fit.predict(x)).sum(), expected[-1], rtol=1e-9)
    assert len(fit.path) == 19
    assert fh.subset(x, y, search="forward").settings["size"] < 17


@pytest.mark.parametrize("criterion", ["cp", "aic", "adj_r2"])
def test_criteria_choose_as_in_the_book(criterion):
    fit = fh.subset("Salary ~ .", table("Hitters"), criterion=criterion)
    assert fit.settings["size"] == {"cp": 10, "aic": 10, "adj_r2": 11}[criterion]
    assert fit.tuning is None


def test_weights_offsets_and_no_intercept_give_least_squares():
    data = table("Auto").assign(w=lambda rows: 1 + rows["year"] % 3)
    for start in ("", "0 +"):
        formula = f"mpg ~ {start} weight + year + acceleration + offset(cylinders)"
        fit, full = fh.subset(formula, data, size=3, weights="w"), fh.lm(formula, data, weights="w")
        assert_allclose(fit.coef, full.coef, rtol=1e-9)
        assert_allclose(fit.predict(data), full.predict(data), rtol=1e-9)
        figures = ["rss", "sigma", "loglik", "aic", "bic"]
        assert_allclose(fit.glance()[figures], full.glance()[figures], rtol=1e-9)


def test_offset_columns_keep_their_digits():
    fit = fh.subset("y ~ t1 + t2", hard("offset"), size=2)
    assert_allclose(fit.coef, [-1666134078.3, 1.9864119667, -1.0063330966], rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "settings", "message"),
    [
        ((200, 80), {}, 'too large to finish.*search="forward"'),
        ((20, 2000), {"size": 8}, 'too large to finish.*search="forward"'),
        ((20, 30), {"search": "backward"}, '20 rows cannot determine. Use search="forward"'),
        ((20, 30), {"search": "forward", "criterion": "cp"}, 'Use criterion="cv"'),
        ((20, 5), {"size": 6}, "Use size <= 5"),
    ],
)
def test_refusals_name_the_alternative(shape, settings, message):
    with pytest.raises(fh.FhatError, match=message):
        fh.subset(*tangled(*shape, 0), **settings)


def test_bic_on_wide_data_is_doubted():
    with pytest.warns(fh.FhatWarning, match="favours models that fit noise"):
        fit = fh.subset(*tangled(20, 30, 0), search="forward", criterion="bic")
    assert fit.settings["size"] <= 10
    assert "favours models that fit noise" in said(fit)
