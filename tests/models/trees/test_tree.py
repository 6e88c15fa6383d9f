from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import xlogy

import fhat as fh
from tests.models.trees.data import case_data
from tests.support import hard, reference, said, table

FULL = {"leaves": "all", "min_leaf": 1, "min_gain": 0}
RPART = {"min_split": 20, "min_leaf": 7, "min_gain": 0}


def below(node, ancestors):
    return any(node >> shift in ancestors for shift in range(node.bit_length()))


def check_nodes(case, nodes, want, tied=()):
    assert nodes.index.tolist() == want["id"]
    for at, (node, got) in enumerate(nodes.iterrows()):
        if below(node >> 1, tied):
            continue
        assert got["n"] == want["n"][at]
        case.close(got["deviance"], want["deviance"][at])
        if isinstance(got["value"], str):
            assert got[f"share_{want['value'][at]}"] == got.filter(like="share_").max()
        else:
            case.close(got["value"], want["value"][at])
        if not got["leaf"] and node not in tied:
            assert (got["variable"], got["left_levels"]) == (
                want["var"][at],
                want["left_levels"][at],
            )
            # R keeps six significant digits of a cut.
            assert_allclose(got["cut"], np.array(want["cut"][at], float), rtol=5e-6)


@reference("ch08_trees", "tree_*", but=["tree_cv"])
def test_trees_and_their_pruning_match_r(case):
    train, test = case_data(case)
    controls = {"min_leaf": 15, "min_split": 40, "min_gain": 0.005} if "mincut" in case.r else {}
    fit, want = fh.tree(case.formula, train, leaves="all", **controls), case.expect
    check_nodes(case, fit.nodes, want["nodes"], set(want["tied_nodes"]) - {1})
    predicted = fit.predict_proba() if fit.classes else fit.predict()
    case.check(predicted=predicted, **fit.glance()[["leaves", "deviance"]])
    assert fit.pruning["leaves"].tolist() == want["pruning"]["size"]
    case.close(fit.pruning["deviance"], want["pruning"]["deviance"])
    case.close(fit.pruning["penalty"], [0, *want["pruning"]["alpha"][1:]])
    if "three_leaves" in want:
        check_nodes(case, fh.tree(case.formula, train, leaves=3).nodes, want["three_leaves"])
    if "test_mse" in want:
        case.check(test_mse=np.mean((fit.predict(test) - test["medv"]) ** 2))
    if "pruning_by_error" in want:
        case.check(misclassified=fit.glance()["errors"])
        found = fh.tree(case.formula, train, leaves="all", prune_by="errors").pruning
        assert found["leaves"].tolist() == want["pruning_by_error"]["size"]
        case.close(found["errors"], want["pruning_by_error"]["errors"])
        case.close(found["penalty"], [0, *want["pruning_by_error"]["alpha"][1:]])


@reference("ch08_trees", "tree_cv")
def test_cross_validation_at_the_full_trees_penalties_matches_r(case):
    sequence = fh.tree(case.formula, case.data, leaves="all").pruning
    fit = fh.tree(case.formula, case.data, penalty=sequence["penalty"], cv=case.inputs["fold"])
    case.check(size=sequence["leaves"], cv_deviance=fit.tuning.error * fit.n)


@reference("ch08_trees", "rpart_*")
def test_rparts_trees_follow_from_its_settings(case):
    data, want = case_data(case)[0], case.expect
    settings = RPART | ({"criterion": "gini", "prune_by": "errors"} if "gini" in case.name else {})
    root = want["nodes"]["risk"][0]
    fit = fh.tree(case.formula, data, penalty=0.01 * root, **settings)
    case.check(predicted=fit.predict_proba() if fit.classes else fit.predict())
    # rpart orders children by their value, so nodes are matched by what they hold.
    nodes = fit.nodes.fillna({"variable": ""})
    theirs = zip(want["nodes"]["n"], (name or "" for name in want["nodes"]["var"]), strict=True)
    assert sorted(zip(nodes["n"], nodes["variable"], strict=True)) == sorted(theirs)
    case.close(np.sort(nodes["cut"]), np.sort(np.array(want["nodes"]["cut"], float)))
    sequence = fit.pruning[::-1][: len(want["cp"])]
    risk = sequence["errors" if fit.classes else "deviance"]
    case.check(n_splits=sequence["leaves"] - 1, relative_error=risk / root)
    case.close(sequence["penalty"][:-1] / root, want["cp"][:-1])


def test_a_hand_worked_tree_with_ties():
    # Cutting x at 2.5 leaves 2 + 2 of the 28; the three rows at x = 1 cannot be parted.
    data = {"x": [1, 1, 1, 4, 4, 4], "same": [0, 0, 0, 9, 9, 9], "y": [0, 1, 2, 4, 5, 6]}
    fit = fh.tree("y ~ x + same", data, **FULL)
    assert fit.nodes["rule"].tolist() == ["all rows", "x < 2.5", "x >= 2.5"]
    assert_allclose(fit.nodes["deviance"], [28, 2, 2])
    assert fit.impurity_importance.to_dict() == pytest.approx({"x": 24, "same": 0})
    assert fit.predict({"x": [2.4, 2.5], "same": [9, 0]}).tolist() == [1, 5]
    assert fit.augment()["leaf"].tolist() == [2, 2, 2, 3, 3, 3]


@pytest.mark.parametrize(
    ("low", "high", "rule"),
    [
        (0, 1e-7, "x < 5e-08"),
        (1.7e9, 1.7e9 + 30, "x < 1700000015"),
        (1.0, np.nextafter(1, 2), "x < 1.0000000000000002"),
        (1e-310, 3e-310, "x < 2e-310"),
    ],
)
def test_close_values_are_split_and_the_rule_says_where(low, high, rule):
    data = {"x": [low, high] * 40, "y": [0, 1] * 40}
    fit = fh.tree("y ~ x", data)
    assert fit.nodes["rule"][2] == rule
    for each in (fit, fh.forest("y ~ x", data, trees=5), fh.boost("y ~ x", data, trees=400)):
        assert_allclose(each.predict({"x": [low, high]}), [0, 1], atol=1e-6)


@pytest.mark.parametrize(
    ("step", "cut"),
    [("30s", "2024-03-01 00:09:45"), ("1D", "2024-03-20 12:00"), ("2D", "2024-04-09")],
)
def test_a_cut_between_dates_is_shown_as_a_date(step, cut):
    when = pd.date_range("2024-03-01", periods=40, freq=step)
    fit = fh.tree("y ~ .", pd.DataFrame({"sold on": when, "y": np.arange(40) // 20}), leaves=2)
    assert fit.nodes["rule"][2] == f"`sold on` < {cut}"


def test_offsets_in_predictors_and_response_cost_nothing():
    data = hard("offset")
    moved = data.assign(t1=data["t1"] - 1.7e9, t2=data["t2"] - 1.7e9, y=data["y"] + 1e9)
    fits = [fh.tree("y ~ t1 + t2", each, leaves=5) for each in (data, moved)]
    assert_allclose(fits[0].predict(), fits[1].predict() - 1e9, atol=1e-6)


def impurity(y, weights, criterion):
    if criterion is None:
        return weights @ (y - np.average(y, weights=weights)) ** 2
    tally = np.bincount(y, weights)
    shares = tally / tally.sum()
    return tally @ (1 - shares) if criterion == "gini" else -2 * xlogy(tally, shares).sum()


@pytest.mark.parametrize(
    ("classes", "criterion"), [(0, None), (2, "deviance"), (4, "deviance"), (4, "gini")]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_every_split_is_the_best_that_trying_them_all_finds(classes, criterion, weighted):
    random, n = np.random.default_rng(classes), 150
    data = pd.DataFrame({"a": random.normal(size=n), "b": random.integers(0, 9, n)})
    data["g"] = random.choice(list("pqrstu"), n)
    y = random.integers(0, classes, n) if classes else random.normal(size=n)
    weights = random.uniform(0.1, 3, n) if weighted else np.ones(n)
    settings = FULL | ({"criterion": criterion} if classes else {})
    formula = "factor(y) ~ a + b + g" if classes else "y ~ a + b + g"
    fit = fh.tree(formula, data.assign(y=y), weights=weights if weighted else None, **settings)
    leaves, nodes = fit.augment()["leaf"], fit.nodes
    for node in nodes.index[~nodes["leaf"] & (nodes["n"] > 12)][:12]:
        inside, left = (np.array([below(leaf, {at}) for leaf in leaves]) for at in (node, 2 * node))

        def cost(side, inside=inside):
            parts = (inside & side, inside & ~side)
            return sum(impurity(y[p], weights[p], criterion) for p in parts if p.any())

        sides = [data[name].to_numpy() < cut for name in "ab" for cut in set(data[name][inside])]
        subsets = (subset for size in (1, 2, 3) for subset in combinations("pqrstu", size))
        sides += [data["g"].isin(subset).to_numpy() for subset in subsets]
        assert cost(left) == pytest.approx(min(map(cost, sides)))


def test_a_large_tree_reproduces_its_rows_and_prunes_to_the_least_cost():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(5000, 2)), random.normal(size=5000)
    fit = fh.tree(x, y, **FULL)
    assert_allclose(fit.predict(x), y, atol=1e-6)
    assert "strongest splits" in said(fit)
    deviance = fit.nodes["deviance"].to_dict()
    for penalty in (0.01, 1, 4):
        least = {}
        for node in reversed(deviance):
            kept = least.get(2 * node, np.inf) + least.get(2 * node + 1, np.inf)
            least[node] = min(deviance[node] + penalty, kept)
        pruned = fh.tree(x, y, penalty=penalty, min_leaf=1, min_gain=0).glance()
        assert pruned["deviance"] + penalty * pruned["leaves"] == pytest.approx(least[1])


@pytest.mark.parametrize("classes", [2, 3])
def test_a_factor_with_200_levels_splits_into_its_true_groups(classes):
    random = np.random.default_rng(0)
    level, group = np.arange(4000) % 200, random.integers(0, classes, 200)
    data = pd.DataFrame({"g": pd.Categorical(level), "y": pd.Categorical(group[level])})
    assert fh.tree("y ~ g", data).glance()[["leaves", "errors"]].tolist() == [classes, 0]
    assert fh.forest("y ~ g", data, trees=20).oob_error == 0
    assert (fh.boost("y ~ g", data, trees=20).predict() == data["y"]).all()


def test_a_level_that_a_node_lacks_follows_most_of_its_rows():
    rows = [("a", 0, 0)] * 6 + [("b", 0, 1)] * 3 + [(g, 1, 100) for g in "abc"] * 4
    fit = fh.tree("y ~ x + g", pd.DataFrame(rows, columns=["g", "x", "y"]), **FULL)
    assert fit.nodes["rule"][[4, 5]].tolist() == ["g is a", "g is b"]
    assert fit.predict({"g": ["c"], "x": [0]}).item() == 0


def test_whole_weights_act_as_repeated_rows():
    data = table("Carseats")[:120].assign(w=np.arange(120) % 3 + 1)
    settings = {"leaves": 6, "min_leaf": 1}
    weighted = fh.tree("Sales ~ . - w", data, weights="w", **settings)
    repeated = fh.tree("Sales ~ . - w", data.loc[data.index.repeat(data["w"])], **settings)
    assert_allclose(weighted.predict(data), repeated.predict(data))
    assert_allclose(weighted.pruning, repeated.pruning)


def test_any_number_of_leaves_is_used_as_given():
    data = table("Carseats")
    found = [fh.tree("US ~ .", data, leaves=k).nodes["leaf"].sum() for k in range(1, 12)]
    assert_array_equal(found, range(1, 12))
    with pytest.warns(fh.FhatWarning, match="stopped growing at 17 leaves.*`min_gain`"):
        fh.tree("Sales ~ .", data, leaves=40)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"leaves": "many"}, '"all"'),
        ({"leaves": 3, "penalty": 1}, "only one"),
        ({"criterion": "gini"}, "`Sales` is numeric"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(fh.SettingError, match=words):
        fh.tree("Sales ~ .", table("Carseats"), **settings)


def drawn_texts(fit):
    figure = fit.plot()
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    return [text.get_text() for text in figure.axes[0].texts]


def test_no_labels_overlap_in_a_drawing_of_27_leaves():
    data = table("Carseats").assign(Sales=lambda d: np.where(d["Sales"] > 8, "Yes", "No"))
    assert len(drawn_texts(fh.tree("Sales ~ .", data, leaves="all"))) == 53


def test_a_drawing_names_long_levels_in_full():
    fit = fh.tree("wage ~ education + maritl + age", table("Wage"), leaves=25, min_gain=0)
    assert drawn_texts(fit)[0] == "education\nis not 4. College Grad\nnor 5. Advanced Degree"


def test_regions_are_drawn_with_each_leafs_mean():
    fit = fh.tree("log(Salary) ~ Years + Hits", table("Hitters"), leaves=3)
    texts = [text.get_text() for text in fit.plot(kind="regions").axes[0].texts]
    assert texts == ["5.107", "5.998", "6.74"]  # ISL figure 8.1
    with pytest.raises(fh.NotAvailableError, match="one or two numeric"):
        fh.tree("Sales ~ .", table("Carseats"), leaves=3).plot(kind="regions")
