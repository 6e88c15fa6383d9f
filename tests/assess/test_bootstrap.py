import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fhat as fh
from tests.support import hard, reference, said, table

FILE = "ch05_resampling"
BOUNDS = ["conf_low", "conf_high"]


def alpha(portfolio):
    (xx, xy), (_, yy) = np.cov(np.asarray(portfolio).T)
    return (yy - xy) / (xx + yy - 2 * xy)


def by_refits(fit, **options):
    """The slow twin of the batched path."""
    return fh.bootstrap(fit, statistic=lambda refit: refit.coef, **options)


def check(case, result):
    case.check(t0=result.estimate, bias=result.bias, se=result.std_error)
    case.check(replicates=result.replicates)


@reference(FILE, "boot_portfolio", "boot_boston_median")
def test_functions_match_r(case):
    function, data = (alpha, case.data) if "port" in case.name else (np.median, case.data["medv"])
    check(case, fh.bootstrap(function, data, seed=fh.RRandom(1)))
    first_rows = fh.bootstrap(lambda rows: rows[:20], np.arange(len(data)), seed=fh.RRandom(1))
    case.check(first_resample=first_rows.replicates.iloc[0])


@reference(FILE, "boot_auto_*")
def test_linear_models_match_r(case):
    check(case, fh.bootstrap(fh.lm(case.formula, case.data), seed=fh.RRandom(1)))


@reference(FILE, "boot_portfolio_intervals")
def test_intervals_match_r(case):
    result = fh.bootstrap(alpha, case.data, seed=fh.RRandom(1))
    case.close(result.replicates["statistic"], case.inputs["replicates"])
    kinds = {
        "normal": "normal",
        "basic": "basic",
        "percentile": "percentile",
        "bca_jackknife": "bca",
    }
    case.check(**{key: result.tidy(interval=kind).loc[0, BOUNDS] for key, kind in kinds.items()})


@pytest.mark.parametrize(
    "options",
    [{}, {"resample": "residuals"}, {"block": 7}, {"groups": "year"}, {"seed": fh.RRandom(3)}],
    ids=str,
)
@pytest.mark.parametrize(
    "formula", ["mpg ~ poly(horsepower, 2) + factor(origin)", "mpg ~ 0 + weight + offset(year / 9)"]
)
def test_the_batched_path_equals_refits(formula, options):
    fit = fh.lm(formula, table("Auto")[::4], weights="cylinders")
    options = options | {"repeats": 60, "interval": "bca", "level": 0.5}
    fast, slow = fh.bootstrap(fit, **options), by_refits(fit, **options)
    assert_allclose(fast.replicates, slow.replicates, rtol=1e-9)
    assert_allclose(fast.tidy()[BOUNDS], slow.tidy()[BOUNDS], rtol=1e-8)


@pytest.mark.parametrize(
    ("name", "formula"),
    [("offset", "y ~ t1 + t2"), ("aliased", "y ~ a + b + total + z"), ("empty_cell", "y ~ f * g")],
)
def test_awkward_designs_keep_their_digits(name, formula):
    fit = fh.lm(formula, hard(name))
    fast, slow = fh.bootstrap(fit, repeats=50), by_refits(fit, repeats=50)
    whole = fast.replicates.notna().sum(axis=1) == fit.coef.notna().sum()
    assert whole.mean() > 0.8
    assert_allclose(fast.replicates[whole], slow.replicates[whole], rtol=1e-6, atol=1e-9)


def test_a_rare_level_costs_only_its_own_coefficient():
    fit = fh.lm("y ~ x + g", hard("rare_level_cv"))
    with pytest.warns(fh.FhatWarning, match="of 400 resamples failed.*`gr`"):
        result = fh.bootstrap(fit, repeats=400)
    failed = result.tidy().set_index("term")["failed"]
    assert failed["x"] == 0
    assert failed["gr"] == result.failed == pytest.approx(400 * (28 / 30) ** 30, rel=0.4)
    assert f"{result.failed} of 400 resamples failed" in said(result)


def test_losing_the_baseline_level_fails_the_resample():
    data = hard("rare_level_cv").replace({"g": {"r": "A"}})
    result = fh.bootstrap(fh.lm("y ~ x + g", data), repeats=100)
    assert result.tidy()["failed"].min() == result.failed > 0
    assert "could not be told apart" in said(result)


def test_errors_in_a_function_are_counted_and_quoted():
    def fussy(values):
        if values[0] == 3:
            raise ValueError("three came first")
        return values.mean()

    values = np.arange(5)
    result = fh.bootstrap(fussy, values, repeats=200)
    firsts = fh.bootstrap(lambda each: each[0], values, repeats=200).replicates["statistic"]
    assert result.failed == np.sum(firsts == 3) > 0
    assert "three came first" in said(result)


def test_a_resample_without_a_class_is_counted():
    data = {"x": np.arange(20.0) % 7, "y": ["a"] * 18 + ["b"] * 2}
    assert "No row had the class `b`" in said(fh.bootstrap(fh.lda("y ~ x", data), repeats=50))


def test_a_discriminant_keeps_its_direction():
    random, y = np.random.default_rng(0), np.arange(200) % 2
    fit = fh.lda(random.normal(size=(200, 2)) + np.outer(y, [2, -2]), y)
    signs = np.sign(fh.bootstrap(fit, repeats=50).replicates)
    assert np.all(signs == np.sign(fit.coef["LD1"].to_numpy()))


def test_a_component_keeps_its_direction():
    x = np.random.default_rng(0).normal(size=(200, 3)) @ [[3, -3, 0], [1, 1, 0], [0, 0, 1]]
    fit = fh.pca(x, scale=False)
    loadings = fh.bootstrap(fit, statistic=lambda refit: refit.loadings["PC1"], repeats=50)
    assert np.all(loadings.replicates.to_numpy() @ fit.loadings["PC1"].to_numpy() > 0.99)


def test_clusters_keep_their_numbers():
    x = np.random.default_rng(0).normal(size=(300, 1)) + 50 * (np.arange(300) % 3)[:, None]
    fit = fh.kmeans(x, k=3, starts=2)
    result = fh.bootstrap(fit, statistic=lambda refit: refit.centres, repeats=200)
    # Each centre is the mean of 100 rows.
    np.testing.assert_allclose(result.std_error, x.reshape(100, 3).std(axis=0) / 10, rtol=0.2)


def test_a_single_cox_coefficient_is_not_taken_for_an_intercept():
    fit = fh.cox("Surv(time, status) ~ ki", table("BrainCancer"))
    assert fh.bootstrap(fit, repeats=5).estimate.to_dict() == fit.coef.to_dict()


def test_a_survival_curve_needs_a_statistic():
    with pytest.raises(fh.FhatError, match="Say what to bootstrap"):
        fh.bootstrap(fh.kaplan_meier("Surv(time, status) ~ sex", table("BrainCancer")))


@pytest.mark.parametrize(
    "search", [lambda f, d: fh.step(fh.lm(f, d)), lambda f, d: fh.subset(f, d, size=2)]
)
def test_a_search_is_repeated_and_a_term_left_out_counts_as_zero(search):
    fit = search("mpg ~ weight + horsepower + displacement + acceleration", table("Auto"))
    result = fh.bootstrap(fit, repeats=40)
    assert result.failed == 0
    assert 0 < result.replicates["horsepower"].eq(0).mean() < 1
    assert fh.bootstrap(fit, resample="residuals", repeats=3).failed == 0


def test_figures_are_matched_by_name():
    data = pd.DataFrame({"g": list("aaaabbbc")})
    shares = fh.bootstrap(lambda d: d["g"].value_counts(normalize=True), data, repeats=100)
    assert shares.replicates.mean().is_monotonic_decreasing
    assert (shares.replicates["a"] < shares.replicates["b"]).any()


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_function_gets_the_kind_of_table_it_was_given(make):
    data = make({"x": [1.0, 2, 4, 8]})

    def mean(rows):
        assert type(rows) is type(data)
        return np.mean(np.asarray(rows["x"]))

    found, plain = (
        fh.bootstrap(mean, data, repeats=20),
        fh.bootstrap(np.mean, [1, 2, 4, 8], repeats=20),
    )
    assert_array_equal(found.replicates, plain.replicates)


@pytest.mark.parametrize("function", [np.mean, np.median, np.std, np.var])
@pytest.mark.parametrize("options", [{}, {"block": 4}, {"interval": "bca"}])
def test_numpys_summaries_in_batches_equal_single_calls(function, options):
    values = table("Auto")["horsepower"][:50]
    batched, plain = (
        fh.bootstrap(each, values, repeats=150, **options)
        for each in (function, lambda rows: function(rows))
    )
    np.testing.assert_allclose(batched.values, plain.values, rtol=1e-13)


def test_a_function_cannot_change_the_data():
    values = np.array([3.0, 1, 2])
    fh.bootstrap(lambda each: each.sort() or each[0], values, repeats=5)
    assert values.tolist() == [3, 1, 2]


def test_blocks_are_consecutive_and_groups_are_whole():
    rows = np.arange(12)
    blocks = fh.bootstrap(lambda each: each, rows, block=4, repeats=9).replicates.to_numpy()
    assert np.all(np.diff(blocks.reshape(9, 3, 4)) % 12 == 1)
    counts = fh.bootstrap(lambda r: np.bincount(r, minlength=12), rows, groups=rows % 4, repeats=9)
    by_group = counts.replicates.to_numpy().reshape(9, 3, 4)
    assert np.all(by_group == by_group[:, :1]) and np.all(by_group.sum(axis=2) == 4)


def test_residual_resampling_gives_the_classical_errors():
    fit = fh.lm("mpg ~ horsepower", table("Auto"), weights="cylinders")
    found = fh.bootstrap(fit, resample="residuals", repeats=4000).std_error
    assert_allclose(found, fit.tidy()["std_error"], rtol=0.04)  # The simulation's error is 1.1%.


def test_residuals_of_a_flexible_fit_are_held_out():
    random = np.random.default_rng(0)
    fit = fh.knn(random.random(300), random.normal(size=300), k=1)
    found = fh.bootstrap(fit, [0.5], resample="residuals", repeats=100).std_error.item()
    assert 1 < found < 1.7  # Its own residuals are all 0; held-out ones have a spread of root 2.


def test_tuning_does_not_see_copies_of_held_out_rows():
    random = np.random.default_rng(0)
    fit = fh.knn(random.random(80), random.normal(size=80), k=[1, 30], cv=5)
    chosen = fh.bootstrap(fit, statistic=lambda refit: refit.settings["k"], repeats=30)
    assert chosen.replicates["statistic"].eq(30).mean() > 0.8
    assert "tuned again" in said(chosen)
    assert "held fixed" in said(fh.bootstrap(fit, retune=False, repeats=5))


def test_a_fit_tuned_on_grouped_folds_resamples_those_groups():
    fit = fh.knn("weight ~ Time", table("ChickWeight"), k=[5, 50], cv=fh.folds.grouped("Chick", 3))
    assert "50 whole groups" in said(fh.bootstrap(fit, repeats=4))


def test_predictions_are_bootstrapped_for_given_rows():
    auto = table("Auto")
    fit, new = fh.lm("mpg ~ horsepower", auto), {"horsepower": [100, 200]}
    lines = fh.bootstrap(fit, repeats=30).replicates.to_numpy()
    assert_allclose(fh.bootstrap(fit, new, repeats=30).replicates, lines @ [[1, 1], [100, 200]])


def test_threads_and_clusters_give_the_same_resamples():
    distributed = pytest.importorskip("distributed")
    auto = table("Auto")
    calls = [
        (fh.lm("mpg ~ horsepower", auto),),
        (fh.knn("mpg ~ weight", auto, k=9),),
        (np.median, auto["mpg"]),
    ]
    local = [fh.bootstrap(*call, repeats=140).replicates for call in calls]
    try:
        fh.set_threads(1)
        assert_array_equal(fh.bootstrap(*calls[0], repeats=140).replicates, local[0])
    finally:
        fh.set_threads(None)
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(processes=False, n_workers=2, **loopback) as client:
        for call, expected in zip(calls, local, strict=True):
            assert_array_equal(
                fh.bootstrap(*call, repeats=140, executor=client).replicates, expected
            )


def test_memory_does_not_grow_with_the_repeats():
    x = np.random.default_rng(0).normal(size=(20_000, 2))
    fit = fh.lm(x[:, 0], x[:, 1])
    try:
        fh.set_threads(1)
        tracemalloc.start()
        fh.bootstrap(fit, repeats=1000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        fh.set_threads(None)
    assert peak < 20_000 * 1000  # a byte for each draw


def covered(result, truth, kinds=("percentile", "bca")):
    bounds = (result.tidy(interval=kind).iloc[-1][BOUNDS] for kind in kinds)
    return [low <= truth <= high for low, high in bounds]


def assert_about_95(hits):
    """With 300 trials, the standard error of a share is 1.3 points."""
    assert_allclose(np.mean(hits, axis=0), 0.95, atol=0.035)


@pytest.mark.parametrize("scheme", ["cases", "residuals", "groups", "blocks"])
def test_intervals_for_a_slope_cover(scheme):
    random, hits = np.random.default_rng(0), []
    for trial in range(300):
        x, noise = random.normal(size=(2, 400))
        options = {"resample": scheme}
        if scheme == "cases":  # The variance is not constant.
            noise *= 0.5 + np.abs(x)
        elif scheme == "groups":
            options = {"groups": np.arange(400) // 4}
            x, noise = np.array([x, noise]) + random.normal(size=(2, 100)).repeat(4, axis=1)
        elif scheme == "blocks":
            x, noise = x + np.roll(x, 1), noise + np.roll(noise, 1)
        result = fh.bootstrap(fh.lm(x, 2 * x + noise), repeats=399, seed=trial, **options)
        hits.append(covered(result, 2))
    assert_about_95(hits)


def test_intervals_for_a_skewed_mean_cover():
    random = np.random.default_rng(0)
    results = (
        fh.bootstrap(np.ndarray.mean, random.exponential(size=100), repeats=399, seed=trial)
        for trial in range(300)
    )
    assert_about_95([covered(result, 1) for result in results])


def test_too_few_repeats_for_the_level_are_reported():
    assert "Use more repeats" in said(fh.bootstrap(np.mean, np.arange(9.0), repeats=20))


def test_a_constant_statistic_prints_and_plots(tmp_path):
    result = fh.bootstrap(np.mean, [2.0, 2, 2], interval="bca", repeats=50)
    assert result.tidy().loc[0, ["std_error", *BOUNDS]].tolist() == [0, 2, 2]
    assert "image/svg" in fh.report(result, tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fh.bootstrap(fit, 500), "Write repeats=500"),
        (lambda fit: fh.bootstrap(fit, repeats=10**7), "to 1,000,000"),
        (lambda fit: fh.bootstrap(fit, resample="residuals"), 'use resample="cases"'),
        (lambda fit: fh.bootstrap(fit, resample="cases", block=3), "`block` does not apply"),
        (lambda fit: fh.bootstrap(fit, block=100), "from 1 to 75"),
        (lambda fit: fh.bootstrap(fit, groups=[1, 2]), "one value per row"),
        (lambda fit: fh.bootstrap(replace(fit, training=None)), "needs the training rows"),
        (lambda fit: fh.bootstrap(fh.lm, table("Auto")), "a fit or a function"),
        (lambda fit: fh.bootstrap(np.mean), "pass the table or array"),
        (lambda fit: fh.bootstrap(np.mean, [1.0]), "at least 2 rows"),
        (lambda fit: fh.bootstrap(np.mean, [1, np.nan]), "not finite on the original rows"),
        (lambda fit: fh.bootstrap(lambda d, i: d[i].mean(), [1, 2]), "without R's indices"),
        (lambda fit: fh.bootstrap(str, [1, 2]), "not just numbers"),
    ],
)
def test_bad_calls_are_explained(call, message):
    with pytest.raises(fh.FhatError, match=message):
        call(fh.lda("Species ~ .", table("iris")))
