import math
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.svm import SVC, SVR

import fhat as fh
from fhat.numerics import margins
from tests.support import cases, hard, reference, said, table

CASES = cases("ch09_svm")
RING = pd.DataFrame(CASES["radial_cost_1"].inputs["ring"]).astype({"y": str})
IRIS = table("iris")


def rows_of(case):
    """The formula, the training rows and the rows that R predicted."""
    if "small" in case.inputs:
        small = pd.DataFrame(case.inputs["small"]).astype({"y": str})
        return "y ~ .", small, small
    if "ring" in case.inputs:
        return "y ~ .", RING.iloc[case.inputs["train"]], RING.drop(case.inputs["train"])
    if case.name.startswith("khan"):
        khan = case.data.drop(columns="set").astype({"y": str})
        return "y ~ .", khan[:63], khan[63:]
    data = case.data.dropna()
    return case.formula, data, data


@reference("ch09_svm", "*", but=["radial_grid_cv", "auto_regression"])
def test_classifier_matches_r(case):
    formula, train, test = rows_of(case)
    kernel = re.search(r'kernel = "(\w+)"|$', case.r)[1] or "radial"
    settings = {"cost": 1.0, "scale": "scale = FALSE" not in case.r}
    if kernel == "radial":
        settings["gamma"] = case.expect.get("gamma", 1 / (train.shape[1] - 1))
    for name, value in re.findall(r"(cost|gamma|degree|coef0) = ([\d.]+)", case.r):
        settings[name] = float(value)
    if "class.weights" in case.r:
        settings["class_weights"] = {"2": 3}
    fit = fh.svm(formula, train, kernel=kernel, **settings)

    response, want = fit.design.response, case.expect
    assert fit.support_vectors[response].value_counts().to_dict() == want["n_support_by_class"]
    ours = pd.DataFrame(fit.decision_values(test))
    for pair in list(ours):
        ours["/".join(pair.split("/")[::-1])] = -ours[pair]
    predicted = fit.predict(test)
    assert predicted[:10].tolist() == want["predicted"]
    counts = pd.crosstab(np.asarray(predicted), np.asarray(test[response]))
    case.check(decision=ours[want["pairs"]], predicted_by_true=counts)
    if "weights" in want:  # R's sign favours the first class.
        case.check(intercept=-fit.coef.iloc[0], weights=-fit.coef[1:])
        assert fit.support_vectors.index.tolist() == want["support_rows"]


@reference("ch09_svm", "radial_grid_cv")
def test_tuning_matches_r(case):
    grid = pd.DataFrame(case.inputs["grid"])
    fit = fh.svm("y ~ .", RING, cost=grid["cost"], gamma=grid["gamma"], cv=case.inputs["fold"])
    case.check(cv_error=grid.merge(fit.tuning.table)["error"])


@reference("ch09_svm", "auto_regression")
def test_regression_matches_r(case):
    fit = fh.svm(case.formula, case.data, cost=1, gamma=0.5)
    case.check(fitted=fit.predict(), train_mse=np.mean(fit.augment()["residual"] ** 2))


def test_the_maximal_margin_by_hand():
    # The nearest points of the two classes are (1, 1) and (3, 3), the second of them twice.
    data = {"a": [0, 1, -2, 3, 3, 5], "b": [0, 1, 2, 3, 3, 4], "y": list("nnnppp")}
    fit = fh.svm("y ~ a + b", data, kernel="linear", cost=math.inf, scale=False)
    assert_allclose(fit.coef, [-2, 0.5, 0.5], atol=1e-6)
    assert_allclose(fit.glance()["margin"], np.sqrt(2), rtol=1e-6)
    assert "maximal margin" in said(fit)


@pytest.mark.parametrize("rows", [1, 4])
def test_overlapping_classes_have_no_maximal_margin(rows):
    with pytest.raises(fh.FhatError, match="`versicolor` and `virginica` overlap"):
        fh.svm("Species ~ .", pd.concat([IRIS] * rows), kernel="linear", cost=math.inf)


@pytest.mark.parametrize("cost", [0.01, 1, 30])
@pytest.mark.parametrize("machine", [SVC, SVR])
def test_the_interior_point_solver_agrees_with_libsvm(machine, cost):
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(400, 3)), random.uniform(0.5, 2, 400)
    y = x @ [1, -1, 0] + random.normal(size=400)
    y = y > 0.5 if machine is SVC else y
    theirs = machine(kernel="linear", C=cost, tol=1e-7).fit(x, y, weights)
    fit = fh.svm(x, y, kernel="linear", cost=cost, scale=False, weights=weights)
    assert_allclose(fit.coef, np.append(theirs.intercept_, theirs.coef_), atol=1e-4)
    assert fit.support_vectors.index.tolist() == sorted(theirs.support_)


@pytest.mark.parametrize("rows", [100, 2000])
def test_unscaled_columns_of_any_size_reach_the_optimum(rows):
    data = table("Default").sort_values("default")[-333 - rows // 2 :][:rows]
    fit = fh.svm("default ~ balance + income", data, kernel="linear", cost=10, scale=False)
    x, sign = data[["balance", "income"]].to_numpy(), np.where(data["default"] == "Yes", 1, -1)

    def objective(plane):
        return (
            plane[1:] @ plane[1:] / 2
            + 10 * np.maximum(0, 1 - sign * (plane[0] + x @ plane[1:])).sum()
        )

    nearby = fit.coef.to_numpy() * (1 + 1e-4 * np.random.default_rng(0).normal(size=(300, 3)))
    assert objective(fit.coef.to_numpy()) <= min(map(objective, nearby))
    assert not fit.doubts


@pytest.mark.parametrize("kernel", ["radial", "polynomial"])
def test_a_kernel_computed_on_demand_gives_the_same_fit(kernel, monkeypatch):
    stored = fh.svm("Species ~ .", IRIS, kernel=kernel, cost=3, gamma=0.3).predict_proba()
    monkeypatch.setattr(margins, "MOST_STORED_ROWS", 10)
    found = fh.svm("Species ~ .", IRIS, kernel=kernel, cost=3, gamma=0.3).predict_proba()
    assert_allclose(found, stored, atol=1e-5)


def test_one_against_all_is_a_machine_per_class():
    fit = fh.svm("Species ~ .", IRIS, cost=1, gamma=0.25, multiclass="ova")
    alone = fh.svm("I(Species == 'virginica') ~ .", IRIS, cost=1, gamma=0.25)
    decisions = fit.decision_values()
    assert_allclose(decisions["virginica/rest"], alone.decision_values(), atol=1e-6)
    assert (decisions.idxmax(axis=1) == fit.predict().astype(str) + "/rest").all()


@pytest.mark.parametrize("multiclass", ["ovo", "ova"])
def test_the_likeliest_class_wins_the_vote_even_on_noise(multiclass):
    random = np.random.default_rng(0)
    x, new = random.normal(size=(200, 2)), random.normal(size=(3000, 2))
    fit = fh.svm(x, random.choice(list("abcde"), 200), cost=5, gamma=2, multiclass=multiclass)
    votes = pd.DataFrame(0.0, range(len(new)), [*"abcde", "rest"])
    for pair, values in fit.decision_values(new).items():
        first, second = pair.split("/")
        votes[first] += values > 0 if multiclass == "ovo" else values
        votes[second] += values < 0
    votes, chances = votes.drop(columns="rest").to_numpy(), fit.predict_proba(new).to_numpy()
    assert_allclose(chances.sum(axis=1), 1)
    assert np.all(votes[np.arange(len(new)), chances.argmax(axis=1)] == votes.max(axis=1))
    assert np.array_equal(fit.predict(new).cat.codes, chances.argmax(axis=1))


@pytest.mark.parametrize(("cost", "gamma"), [(0.3, 0.1), (3, 0.3), (1000, 1)])
def test_probabilities_are_nearly_as_good_as_new_rows_could_make_them(cost, gamma):
    random = np.random.default_rng(0)
    x = random.normal(size=(5400, 5))
    y = random.uniform(size=5400) < expit(2 * x[:, 0] + 2 * x[:, 1] * x[:, 2])
    fit = fh.svm(x[:400], y[:400], cost=cost, gamma=gamma)
    margin = np.where(y[400:], 1, -1) * fit.decision_values(x[400:]).to_numpy()
    best = min(-np.log(expit(slope * margin)).mean() for slope in np.geomspace(0.05, 10, 80))
    chances = fit.predict_proba(x[400:]).to_numpy()[np.arange(5000), y[400:].astype(int)]
    assert -np.log(chances).mean() < 1.04 * best


def test_balanced_class_weights_are_inverse_to_the_class_sizes():
    balanced = fh.svm("y ~ .", RING, cost=1, gamma=1, class_weights="balanced")
    by_hand = fh.svm("y ~ .", RING, cost=1, gamma=1, class_weights={1: 100 / 150, 2: 100 / 50})
    assert_allclose(balanced.decision_values(), by_hand.decision_values(), atol=1e-6)


def test_linear_coefficients_give_the_decision_values_from_the_raw_columns():
    fit = fh.svm(
        "I(Sales > 8) ~ Price + ShelveLoc + US", table("Carseats"), kernel="linear", cost=1
    )
    assert_allclose(
        fit.coef.iloc[0] + fit.sample.x @ fit.coef[1:], fit.decision_values(), atol=1e-9
    )
    with pytest.raises(fh.FhatError, match="no coefficients"):
        _ = fh.svm("y ~ .", RING, cost=1, gamma=1).coef


def test_an_offset_and_a_constant_column_change_nothing():
    data, settings = hard("offset"), {"cost": 1, "gamma": 0.5, "scale": False}
    near = data.assign(t1=data["t1"] - 1.7e9, t2=data["t2"] - 1.7e9)
    expected = fh.svm("y ~ t1 + t2", near, **settings).predict()
    assert_allclose(fh.svm("y ~ t1 + t2", data, **settings).predict(), expected, atol=1e-5)
    data = hard("constant_predictor")
    fit = fh.svm("y ~ x + k + z", data, cost=1, gamma=0.5)
    assert "`k` cannot be scaled" in said(fit)
    assert_allclose(
        fit.predict(), fh.svm("y ~ x + z", data, cost=1, gamma=0.5).predict(), atol=1e-5
    )


def test_compare_leaves_a_kernel_machine_out_of_large_data_and_says_so(monkeypatch):
    from fhat.models import catalogue

    few = {name: catalogue.entries()[name] for name in ("logistic", "svm")}
    monkeypatch.setattr(catalogue, "entries", lambda: few)
    assert "too many to tune a kernel SVM" in said(fh.compare("default ~ .", table("Default")))


def test_the_plot_shows_margins_and_support_vectors():
    fit = fh.svm("y ~ .", RING, cost=1, gamma=1)
    for figure in (fit.plot(), fh.boundary(fit).plot()):
        assert {"margins", "support vectors"} <= set(figure.axes[0].get_legend_handles_labels()[1])


@pytest.mark.parametrize(
    ("formula", "settings", "message"),
    [
        ("y ~ .", {"kernel": "linear", "gamma": 1}, "no `gamma`"),
        ("y ~ .", {"cost": 0}, "cost=0"),
        ("y ~ .", {"class_weights": {"3": 2}}, "not a class"),
        ("y ~ .", {"class_weights": 3}, "balanced"),
        ("x1 ~ x2", {"class_weights": "balanced"}, "needs classes"),
        ("x1 ~ x2", {"cost": math.inf, "gamma": 1}, "only for classes"),
        ("y ~ .", {"kernel": "polynomial", "degree": 20, "gamma": 1e3}, "overflows"),
    ],
)
def test_refusals_name_the_remedy(formula, settings, message):
    with pytest.raises(fh.FhatError, match=message):
        fh.svm(formula, RING, **settings)


def test_too_many_rows_are_refused_at_once():
    x = np.random.default_rng(0).normal(size=(50_001, 1))
    with pytest.raises(fh.FhatError, match="limit of 50,000"):
        fh.svm(x, x[:, 0] > 0)
