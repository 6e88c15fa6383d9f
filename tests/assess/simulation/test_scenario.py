import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fhat as fh
from tests.support import reference, said


def first(x):
    return x[:, 0]


def test_noise_may_depend_on_x():
    scenario = fh.Scenario(first, lambda n, rng: rng.uniform(1, 3, n), lambda x: x[:, 0] ** 2)
    rows = scenario.sample(20_000)
    assert stats.kstest((rows["y"] - rows["x1"]) / rows["x1"] ** 2, "norm").pvalue > 0.01
    error, std_error = scenario.least_error
    assert abs(error - (3**5 - 1) / 10) < 4 * std_error  # the mean of x^4


@pytest.mark.parametrize(
    "sampler",
    [
        lambda n, rng: rng.random((n, 2)),
        lambda rng, n: rng.random((n, 2)),
        lambda rows, source, /: source.random((rows, 2)),
        lambda n, p=2, *, random_state=None: random_state.random((n, p)),
        lambda n, seed: np.random.RandomState(seed).rand(n, 2),
        lambda rng: rng.random((7, 2)),
        stats.multivariate_normal([0, 0]),
    ],
)
def test_every_usual_kind_of_sampler_is_seeded(sampler):
    scenario = fh.Scenario(first, sampler)
    rows = scenario.sample(30, seed=1)
    assert list(rows) == ["x1", "x2", "y"]
    assert rows["x1"].nunique() == 30
    assert rows.equals(scenario.sample(30, seed=1))
    assert not rows.equals(scenario.sample(30, seed=2))


def test_a_training_set_and_a_larger_test_set_share_no_rows():
    scenario = fh.scenarios.circle()
    assert not set(scenario.sample(50)["x1"]) & set(scenario.sample(500)["x1"])


def test_a_fixed_design_is_copied_and_keeps_its_names():
    design = pd.DataFrame({"dose": [1.0, 2, 4], "age": [30, 40, 50]})
    scenario = fh.Scenario(lambda x: x @ [1, 0.1], design, 0)
    design.loc[0, "dose"] = 99
    assert scenario.sample().to_dict("list") == {
        "dose": [1, 2, 4],
        "age": [30, 40, 50],
        "y": [4, 6, 9],
    }
    assert set(scenario.sample(100)["dose"]) == {1, 2, 4}


def test_the_heteroscedastic_scenario_has_its_stated_laws():
    rows = fh.scenarios.heteroscedastic().sample(5000)
    noise = (rows["y"] - 1 + 5 * rows["x2"] - 5 * rows["x3"]) / rows["x3"].abs()
    laws = (rows["x2"], stats.norm(10, 1.5)), (rows["x3"], stats.nct(5, 2)), (noise, stats.norm())
    assert all(stats.kstest(values, law.cdf).pvalue > 0.001 for values, law in laws)


@reference("ch02_basics", "heteroscedastic_simulation")
def test_rs_heteroscedastic_sample_is_fitted_alike(case):
    case.close(fh.RRandom(109).rnorm(50, 10, 1.5), case.inputs["X2"])
    case.check_coefficients(fh.lm(case.formula, case.inputs).tidy())
    hc0, hc3 = (fh.lm(case.formula, case.inputs, vcov=kind).tidy() for kind in ("HC0", "HC3"))
    case.check(se_hc0=hc0["std_error"], se_hc3=hc3["std_error"])


@reference("ch02_basics", "circle_data")
def test_rs_circle_can_be_drawn_again_and_suits_the_scenario(case):
    r = fh.RRandom(321)
    x1, x2 = r.runif(500), r.runif(500)
    inside = np.hypot(x1 - 0.5, x2 - 0.5) <= 0.2 + 0.05 * r.sample([-1, 1], 500, replace=True)
    case.check(X1=x1, X2=x2)
    assert np.where(inside, "Cl1", "Cl2").tolist() == case.expect["Cl"]
    chance = fh.bayes_classifier("circle").predict_proba({"x1": x1, "x2": x2})["inside"]
    assert chance[inside].min() > 0.49
    assert chance[~inside].max() < 0.51


def test_the_circles_bayes_error_is_half_the_area_of_its_ring():
    bayes = fh.bayes_classifier("circle")
    assert bayes.std_error < 5e-4
    assert abs(bayes.error - np.pi * (0.25**2 - 0.15**2) / 2) < 3 * bayes.std_error
    points = [[0.5, 0.5 + radius] for radius in (0.1, 0.19, 0.21, 0.3)]
    assert bayes.predict(points).tolist() == ["inside", "inside", "outside", "outside"]
    assert_allclose(bayes.local_error(points), [0, 0.5, 0.5, 0], atol=1e-8)


@reference("ch02_basics", "bayes_rule_three_classes")
def test_the_bayes_rule_takes_the_largest_of_three_probabilities(case):
    classes, chances = zip(*case.inputs["probabilities"].items(), strict=True)
    scenario = fh.Scenario(x=[0], probabilities=lambda x: [chances] * len(x), classes=classes)
    bayes = fh.bayes_classifier(scenario)
    assert bayes.predict([0]).item() == case.expect["predicted"]
    case.check(bayes_error=bayes.error)
    assert_allclose(scenario.sample(20_000)["y"].value_counts(normalize=True), chances, atol=0.012)


def test_the_mixtures_probabilities_are_the_posterior_of_its_clouds():
    scenario = fh.scenarios.mixture()
    rows, bayes = scenario.sample(50_000), fh.bayes_classifier(scenario)
    assert_allclose((rows["y"] == "blue").mean(), 0.5, atol=0.01)  # the prior of the clouds
    assert_allclose((bayes.predict(rows) != rows["y"]).mean(), bayes.error, atol=0.005)


def test_a_fits_true_error_and_boundary_follow_its_own_order_of_classes():
    scenario = fh.Scenario(
        x=lambda n, rng: rng.uniform(-1, 1, (n, 2)),
        probabilities=lambda x: np.where(x[:, 0] > 0, 0.9, 0.1),
        classes=["z", "a"],
    )
    bayes, rows = fh.bayes_classifier(scenario), scenario.sample(2000).astype({"y": str})
    fit = fh.logistic("y ~ x1", rows)
    assert fit.classes == ["a", "z"]
    assert bayes.error <= bayes.error_of(fit) < 0.12
    legend = bayes.plot(fit).axes[0].get_legend()
    assert "Bayes boundary" in [text.get_text() for text in legend.get_texts()]
    with pytest.raises(fh.DataError, match="but the scenario has"):
        fh.bayes_classifier("circle").plot(fit)


@pytest.mark.parametrize("name", fh.scenarios.__all__)
def test_every_named_scenario_prints_and_plots(name):
    scenario = getattr(fh.scenarios, name)()
    assert "No method can expect" in said(scenario)
    assert scenario.plot().axes[0].get_title("left") == scenario.title


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"f": None}, "needs one function"),
        ({"f": 3}, "needs one function"),
        ({"x": None}, "needs `x`"),
        ({"x": [1, np.nan]}, "row 2"),
        ({"x": {"g": ["a", "b"]}}, "`g` in `x` is not numeric"),
        ({"x": lambda a, b, c: a}, "row count and a generator"),
        ({"x": lambda n, rng: rng.random((2, n))}, "asked for 100 rows, but returned 2"),
        ({"x": np.ones((3, 2)), "f": np.sin}, r"returned shape \(3, 2\)"),
        ({"f": lambda x: np.where(x > 1, np.inf, x)}, r"not finite at x = \(2\)"),
        ({"noise_sd": -1}, "at least 0"),
        ({"noise_sd": lambda x: -x}, "negative"),
        ({"names": ["y"]}, "other than `y`"),
        ({"n": 5}, "fixed design has 2 rows"),
        ({"f": None, "probabilities": first}, "between 0 and 1"),
        ({"f": None, "probabilities": lambda x: 0.5, "classes": ["a"]}, "describes 2 classes"),
    ],
)
def test_a_faulty_scenario_is_refused_at_once(options, message):
    with pytest.raises(fh.FhatError, match=message):
        fh.Scenario(**{"f": first, "x": [1, 2]} | options)
