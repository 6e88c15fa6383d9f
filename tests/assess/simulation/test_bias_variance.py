import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import make_smoothing_spline

import fhat as fh
from fhat.models import catalogue
from fhat.models.smooth.smooth_spline import SmoothSpline
from tests.support import reference, said

X = np.linspace(0, 1, 30) ** 1.3  # uneven, so that no two neighbours tie


def wave(x):
    return np.sin(2 * np.pi * x[:, 0])


def within_error(table, **expected):
    """4.5 standard errors, since each is estimated from 20 groups and many are checked."""
    for name, values in expected.items():
        gaps = np.abs(table[name].to_numpy() - values)
        assert np.all(gaps <= 4.5 * table[f"{name}_se"].to_numpy() + 1e-12), name


def nearest_neighbours(k):
    return (np.abs(X[:, None] - X).argsort().argsort() < k) / k


def polynomial(degree):
    basis = np.linalg.qr(np.vander(X, degree + 1))[0]
    return basis @ basis.T


def spline(penalty):
    return np.transpose([make_smoothing_spline(X, unit, lam=penalty)(X) for unit in np.eye(len(X))])


@pytest.mark.parametrize(
    ("method", "options", "smoother"),
    [
        ("knn", {"k": [1, 4, 12]}, nearest_neighbours),
        ("lm", {"formula": "y ~ poly(x1, {degree})", "degree": [1, 3, 8]}, polynomial),
        (fh.smooth_spline, {"penalty": [1e-6, 1e-3, 1.0]}, spline),
    ],
)
def test_linear_smoothers_agree_with_the_closed_form(method, options, smoother):
    scenario = fh.Scenario(f=wave, x=X[:, None], noise_sd=lambda x: 0.2 + x[:, 0] / 2)
    table = fh.bias_variance(method, scenario, repeats=600, **options).table
    f, noise = wave(X[:, None]), (0.2 + X / 2) ** 2
    hats = np.array([smoother(value) for value in table.iloc[:, 0]])
    bias2, variance = np.mean((hats @ f - f) ** 2, axis=1), np.mean(hats**2 @ noise, axis=1)
    within_error(
        table,
        bias2=bias2,
        variance=variance,
        irreducible=noise.mean(),
        test_error=bias2 + variance + noise.mean(),
        train_error=bias2 + np.mean((np.eye(len(X)) - hats) ** 2 @ noise, axis=1),
    )
    assert np.all(table["variance_se"] < 0.07 * variance)


@reference("ch02_basics", "bias_variance_exact")
def test_figures_at_a_chosen_point(case):
    scenario = fh.Scenario(wave, case.inputs["xs"], case.inputs["sigma"])
    point = fh.bias_variance("lm", scenario, 1000, at=case.inputs["x0"]).points
    bias, variance, noise, error = case.expect.values()
    within_error(point, bias=bias, bias2=bias**2, variance=variance, test_error=error)
    case.close(point["irreducible"], noise)
    exact = fh.bias_variance("lm", fh.Scenario(wave, case.inputs["xs"], 0), 4, at=0.25)
    case.close(exact.points["bias"], bias)


def test_a_sampled_design_agrees_with_the_theory_of_least_squares():
    n, p = 25, 3
    scenario = fh.Scenario(lambda x: x @ [1, 2, 3], lambda n, rng: rng.normal(size=(n, p)), 2, n=n)
    variance = 4 * ((1 + 1 / n) * (n - 2) / (n - p - 2) - 1)  # from the inverse Wishart's mean
    table = fh.bias_variance("lm", scenario, 600).table
    within_error(
        table, bias2=0, variance=variance, test_error=4 + variance, train_error=4 * (n - p - 1) / n
    )


def test_the_parts_add_up_to_an_error_measured_by_plain_refits():
    scenario = fh.scenarios.curved()
    row = fh.bias_variance("knn", scenario, 400, k=9).table.iloc[0]
    errors = []
    for seed in range(100):
        fit, test = fh.knn("y ~ x", scenario.sample(seed=seed), k=9), scenario.sample(400, seed)
        errors.append(np.mean((fit.predict(test) - test["y"]) ** 2))
    total = row["bias2"] + row["variance"] + row["irreducible"]
    assert abs(total - np.mean(errors)) < 4 * np.hypot(np.std(errors) / 10, row["test_error_se"])
    assert 0 < abs(total - row["test_error"]) < 4 * row["test_error_se"]


def test_standard_errors_match_the_spread_between_runs():
    runs = [fh.bias_variance("smooth_spline", "wiggly", 40, df=7, seed=s).table for s in range(60)]
    runs = pd.concat(runs)
    for name in ("bias2", "variance", "train_error", "test_error"):
        assert 0.7 < runs[name].std() / runs[f"{name}_se"].mean() < 1.35, name


def test_one_neighbour_errs_as_cover_and_hart_say_when_x_tells_nothing():
    scenario = fh.Scenario(x=lambda n, rng: rng.random(n), probabilities=lambda x: 0.2)
    result = fh.bias_variance("knn", scenario, 100, k=[1, 99], at=[0.5])
    within_error(result.table, test_error=[2 * 0.2 * 0.8, 0.2], train_error=[0, 0.2])
    assert_allclose(result.table["bayes_error"], 0.2)
    within_error(result.points, test_error=[0.32, 0.2])


def test_a_class_may_be_absent_from_a_training_set():
    scenario = fh.Scenario(x=X, probabilities=lambda x: [[0.97, 0.02, 0.01]] * len(x))
    assert_allclose(fh.bias_variance("knn", scenario, 40, k=25).table["test_error"], 0.03)
    rare = fh.Scenario(x=X, probabilities=lambda x: 1e-9)
    assert_allclose(fh.bias_variance("glm", rare, 4).table["test_error"], 1e-9, rtol=1e-6)


def test_leave_one_out_estimates_its_closed_form():
    scenario = fh.Scenario(wave, X, 0.5)
    options = {"formula": "y ~ poly(x1, {degree})", "degree": [1, 3, 6], "cv": "loo"}
    result = fh.bias_variance("lm", scenario, 100, **options)
    rests = np.array([np.eye(len(X)) - polynomial(degree) for degree in options["degree"]])
    misses = (rests @ wave(X[:, None])) ** 2 + 0.25 * np.sum(rests**2, axis=2)
    within_error(result.table, cv_error=np.mean(misses / rests.diagonal(0, 1, 2) ** 2, axis=1))
    assert_allclose(result.table["cv_share"].sum(), 1)
    assert "most often picks degree = 3" in said(result)
    assert result.table["test_error"].min() < result.tuned_error < result.table["test_error"].max()


def test_the_named_curves_rank_as_in_the_book():
    names = "nearly_linear", "curved", "wiggly"
    best = [fh.bias_variance("smooth_spline", name).best["df"] for name in names]
    assert best[0] < 3.5 < best[1] < 9 < best[2]


def test_noise_predictors_cost_knn_more_than_least_squares():
    def error(method, extra):
        scenario = fh.scenarios.noise_predictors(extra)
        return fh.bias_variance(method, scenario, 20).table["test_error"].min()

    assert error("knn", 0) < error("lm", 0) / 3
    assert error("knn", 19) - error("knn", 0) > 3 * (error("lm", 19) - error("lm", 0))


@pytest.mark.parametrize("x", [X[::-1] * 40 + 1e6, lambda n, rng: rng.random(n), X.round(1)])
@pytest.mark.parametrize("settings", [{"df": [2, 5, 9]}, {"penalty": [1e-4, 10]}])
def test_fitting_many_splines_at_once_changes_only_the_time(x, settings, monkeypatch):
    def run():
        return fh.bias_variance("smooth_spline", fh.Scenario(wave, x), 60, at=[-1, 2], **settings)

    quick = run()
    monkeypatch.delattr(SmoothSpline, "predict_repeats")
    plain = run()
    assert_allclose(quick.table, plain.table, rtol=1e-7, atol=1e-12)
    assert_allclose(quick.points, plain.points, rtol=1e-6, atol=1e-12)


def test_a_large_offset_costs_no_digits():
    def variance(offset):
        scenario = fh.Scenario(lambda x: offset * x[:, 0] ** 2, X, 0.1)
        return fh.bias_variance("lm", scenario, 20).table["variance"]

    assert_allclose(variance(1e9), variance(0), rtol=1e-4)


def test_threads_and_a_cluster_give_the_same_figures():
    distributed = pytest.importorskip("distributed")

    def run(**options):
        tradeoff = fh.bias_variance("knn", "curved", 12, k=[2, 8], cv=3, **options)
        return tradeoff.table, fh.sampling_distribution("lm", "curved", 12, **options).table

    usual = run()
    try:
        fh.set_threads(1)
        alone = run()
    finally:
        fh.set_threads(None)
    options = {"processes": False, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with distributed.Client(n_workers=1, protocol="tcp", **options) as client:
        remote = run(executor=client)
    assert all(a.equals(b) and a.equals(c) for a, b, c in zip(usual, alone, remote, strict=True))


def test_a_sampler_with_its_own_generator_gives_new_rows_each_time():
    def table():
        own = np.random.default_rng(1)
        return fh.bias_variance("lm", fh.Scenario(wave, lambda n: own.random(n), 0), 40).table

    assert table().equals(table())
    assert table()["variance"].item() > 1e-3  # There is no noise, so it all comes from x.


def test_memory_does_not_grow_with_the_repeats():
    def peak(repeats):
        tracemalloc.start()
        fh.bias_variance("smooth_spline", fh.Scenario(wave, X), repeats)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(2)
    assert peak(20_000) < 1.5 * peak(2000) + 1e6


def test_a_fit_is_tuned_again_on_each_training_set():
    scenario = fh.scenarios.curved()
    result = fh.bias_variance(fh.knn("y ~ x", scenario.sample(), k=[1, 7], cv=5), scenario, 20)
    fixed = fh.bias_variance("knn", scenario, 20, k=[1, 7]).table["test_error"]
    assert "tuned again" in said(result)
    assert fixed[1] - 1e-12 <= result.table["test_error"].item() < fixed.mean()


def test_a_best_value_at_the_end_of_the_path_is_pointed_out():
    assert "at an end of the path" in said(fh.bias_variance("knn", "curved", 10, k=[1, 2, 3]))
    assert "at an end of the path" not in said(fh.bias_variance("knn", "curved", 10, k=[1, 7, 50]))


def test_any_setting_may_have_several_values():
    both = fh.bias_variance("knn", "heteroscedastic", 10, k=[1, 5], scale=[True, False])
    alone = fh.bias_variance("knn", "heteroscedastic", 10, k=[1, 5], scale=False)
    assert both.table[["scale", "k"]].to_numpy().tolist() == [[1, 1], [1, 5], [0, 1], [0, 5]]
    assert_allclose(both.table["variance"][2:], alone.table["variance"])
    assert len(both.plot().axes) == 3


# Settings that keep the slower methods quick.
LIGHT = {
    "forest": {"trees": 10},
    "bagging": {"trees": 10},
    "boost": {"trees": [5, 20]},
    "bart": {"trees": 5, "draws": 20, "burn_in": 10},
    "neural_net": {"epochs": [2, 30]},
}
NEED_OTHER_INPUTS = ("cnn", "rnn", "lstm")  # images and sequences


@pytest.mark.parametrize(
    ("name", "task"),
    [
        (name, task)
        for name, entry in catalogue.entries().items()
        for task in entry.function.build().tasks
        if task in ("regression", "classification") and name not in NEED_OTHER_INPUTS
    ],
)
def test_every_method_in_the_catalogue_can_be_simulated(name, task):
    if name == "neural_net":
        pytest.importorskip("torch")
    scenario = fh.scenarios.curved() if task == "regression" else fh.scenarios.mixture(60)
    result = fh.bias_variance(name, scenario, 4, **LIGHT.get(name, {}))
    assert np.isfinite(result.table[["train_error", "test_error", "test_error_se"]]).all(axis=None)
    assert result.table["test_error"].min() > 0.9 * scenario.irreducible
    assert "test error is" in said(result)
    assert result.slider().stops


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("knn", "curvy"), {}, "Did you mean `curved`"),
        (("knn", pd.DataFrame()), {}, "needs a scenario"),
        (("kmm", "curved"), {}, "no method `kmm`"),
        (("lm", "circle"), {}, "does not model classes"),
        (("logistic", "curved"), {}, "does not model a numeric response"),
        (("smooth_spline", "heteroscedastic"), {}, "exactly one numeric predictor"),
        (("smooth_spline", "curved"), {"df": [3, 80]}, "df <= 50"),
        (("knn", "curved", 1), {}, "repeats=1"),
        (("knn", "curved"), {"k": 51}, "Use k <= 50"),
        (("knn", "curved"), {"kk": 5}, "Did you mean `k`"),
        (("knn", "curved"), {"k": range(1, 10**9)}, "limit of 1,000 candidates"),
        (("knn", "curved"), {"metric": "mae"}, "does not apply"),
        (("knn", "circle"), {"at": [1, 2, 3]}, "has 3 columns"),
        (("lm", "curved"), {"formula": "log(y) ~ x"}, "response is `y`"),
        (("lm", "curved"), {"formula": "y ~ poly(x, {d})"}, "Give it values"),
        (("lm", "curved"), {"formula": "y ~ poly(x, {d})", "d": ["1) + (y"]}, "Use a number"),
        (("lm", "curved"), {"formula": "y ~ poly(x, {d}) + {d.real}", "d": 2}, "formula"),
    ],
)
def test_bad_requests_are_refused(arguments, options, message):
    with pytest.raises(fh.FhatError, match=message):
        fh.bias_variance(*arguments, **options)
