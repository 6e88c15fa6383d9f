from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.support import reference, said, table


@pytest.fixture(scope="module")
def fit():
    return fh.lda("default ~ balance + student", table("Default"))


def test_rates_follow_from_the_books_table(fit):
    found = fh.confusion(fit)
    assert found.table.loc["No", "Yes"] == 252
    assert (found.sensitivity, found.precision) == (81 / 333, 81 / 104)
    assert (found.specificity, found.error) == (9644 / 9667, 275 / 10_000)
    assert fh.confusion(fit, event="No").sensitivity == found.specificity
    assert "flatter" in said(found) and "flatter" in said(fh.confusion(fit, table("Default")))
    assert "flatter" not in said(fh.confusion(fit, table("Default")[:500]))


@pytest.mark.parametrize(
    "costs",
    [
        {"Yes": 4},
        {("Yes", "No"): 4},
        [[0, 1], [4, 0]],
        pd.Series({"Yes": 4, "No": 1}),
        pd.DataFrame({"Yes": {"Yes": 0, "No": 1}, "No": {"Yes": 4, "No": 0}}),
    ],
)
def test_costs_of_four_to_one_are_a_threshold_of_a_fifth(fit, costs):
    assert fit.predict(costs=costs).equals(fit.predict(threshold=0.2))
    assert fh.confusion(fit, costs=costs).cost == pytest.approx((4 * 138 + 235) / 10_000)


def test_costs_may_be_laid_out_like_the_confusion_matrix(fit):
    costs = fh.confusion(fit).table * 0 + np.array([[0, 4], [1, 0]])
    assert fit.predict(costs=costs).equals(fit.predict(threshold=0.2))


def test_plain_columns_give_the_same_answers_as_the_fit(fit):
    observed, chances = table("Default")["default"], fit.predict_proba()
    expected = fh.confusion(fit, threshold=0.2).table
    assert fh.confusion(observed, fit.predict(threshold=0.2)).table.equals(expected)
    assert fh.confusion(observed, chances["Yes"], threshold=0.2).table.equals(expected)
    assert fh.confusion(observed, chances["Yes"] > 0.2).table.equals(expected)
    assert fh.confusion(observed[::-1], chances, threshold=0.2).table.equals(expected)
    assert fh.roc(observed, chances["No"], event="No").auc == pytest.approx(fh.roc(fit).auc)


def test_labels_may_be_missing_or_never_observed():
    found = fh.confusion(["a", "c", None, "c"], ["b", "c", "a", None])
    assert found.table.to_numpy().tolist() == [[0, 0, 0], [1, 0, 0], [0, 0, 1]]
    assert "2 rows left out" in said(found)


def test_several_classes_have_rates_each():
    found = fh.confusion(fh.lda("Species ~ .", table("iris")))
    assert_allclose(found.tidy()["sensitivity"], [1, 48 / 50, 49 / 50])
    assert_allclose(found.tidy()["specificity"], [1, 99 / 100, 98 / 100])
    with pytest.raises(fh.FhatError, match="name one class with `event`"):
        _ = found.sensitivity


def test_weights_count_as_copies():
    data = table("Default")[:1500].assign(w=np.arange(1500) % 3)
    fit = fh.logistic("default ~ balance", data, weights="w")
    copies = data.loc[data.index.repeat(data["w"])].drop(columns="w")
    assert_allclose(fh.confusion(fit, data).table, fh.confusion(fit, copies).table)
    assert fh.roc(fit, data).auc == pytest.approx(fh.roc(fit, copies).auc)


def test_a_cross_validation_gives_held_out_figures():
    folds = fh.cross_validate(fh.knn("Species ~ .", table("iris"), k=1))
    assert fh.confusion(folds).error == pytest.approx(folds.error) != 0
    assert "150 held-out rows" in said(fh.roc(fh.cross_validate(folds.fit, repeats=2)))


@reference("ch04_classification", "roc_with_ties")
def test_the_curve_matches_r(case):
    curve = fh.roc(case.inputs["yes"], case.inputs["score"])
    case.check(auc=curve.auc, **curve.table)


def test_the_standard_error_is_delongs():
    random = np.random.default_rng(0)
    event = np.arange(60) < 25
    score = np.round(random.normal(event), 1)
    wins = (np.sign(score[event, None] - score[~event]) + 1) / 2
    variance = wins.mean(axis=1).var(ddof=1) / 25 + wins.mean(axis=0).var(ddof=1) / 35
    found = fh.roc(event, score).tidy().iloc[0]
    assert_allclose([found["auc"], found["std_error"]], [wins.mean(), np.sqrt(variance)])


def test_the_best_threshold_can_be_used_to_predict(fit):
    curve = fh.roc(fit)
    found = fh.confusion(fit, threshold=curve.best_threshold)
    best = (curve.table["tpr"] - curve.table["fpr"]).max()
    assert found.sensitivity + found.specificity - 1 == pytest.approx(best)


def test_several_classes_and_several_models():
    iris = table("iris")
    fits = {"lda": fh.lda("Species ~ Sepal.Width", iris), "qda": fh.qda("Species ~ .", iris)}
    assert fh.roc(fits["lda"]).auc == pytest.approx(fh.evaluate(fits["lda"], metric="auc").error)
    together = fh.roc(fits, iris, event="virginica")
    assert together.auc["lda"] == fh.roc(fits["lda"], event="virginica").auc
    assert "`qda` has the largest" in said(together)


def test_calibration_intervals_match_r():
    found = fh.calibration([1] * 3 + [0] * 7, [0.4] * 10)
    # binom.test(3, 10)$conf.int
    assert_allclose(found.table[["conf_low", "conf_high"]], [[0.0667395111777, 0.6524528500600]])
    assert found.error == pytest.approx(0.1)


def test_calibration_tells_true_probabilities_from_overconfident_ones():
    random, alarms = np.random.default_rng(0), []
    for _ in range(60):
        chance = random.random(1000)
        events, bold = random.random(1000) < chance, chance**2 / (chance**2 + (1 - chance) ** 2)
        alarms.append([fh.calibration(events, each).p_value < 0.05 for each in (chance, bold)])
    false_alarms, true_alarms = np.mean(alarms, axis=0)
    assert false_alarms <= 0.1 and true_alarms == 1


def test_the_boundary_is_where_the_probability_crosses_the_threshold():
    default = table("Default")
    fit = fh.logistic("default ~ student + balance + income", default)
    axes = fh.boundary(fit, threshold=0.2).plot().axes[0]
    (line,) = (each for each in axes.collections if not each.filled)
    points = pd.DataFrame(line.get_paths()[0].vertices, columns=["balance", "income"])
    assert_allclose(fit.predict_proba(points.assign(student="No"))["Yes"], 0.2, atol=1e-3)


@pytest.mark.parametrize("name", ["confusion", "roc", "calibration", "boundary"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_loaded_fit_prints_and_plots_on_new_rows(name, classes, tmp_path):
    iris = table("iris")[-50 * classes :].astype({"Species": str}).replace("virginica", "x<b>$x_$")
    loaded = replace(fh.naive_bayes("Species ~ .", iris), training=None)
    result = getattr(fh, name)(loaded, **{"data" if name == "boundary" else "test": iris})
    page = fh.report(result, tmp_path / "page.html").read_text(encoding="utf-8")
    assert "image/svg" in page and "x<b>$x" not in page and "x<b>$x_$" in said(result)
    with pytest.raises(fh.FhatError, match="Pass a table"):
        getattr(fh, name)(loaded)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fh.roc(fh.lm("mpg ~ weight", table("Auto"))), "needs a classifier"),
        (lambda fit: fh.roc(fit, table("Default")[:20]), "have no `Yes`"),
        (lambda fit: fh.roc([0, 1, 2], [0.1, 0.2, 0.3]), "suits two classes"),
        (lambda fit: fh.roc([0, 1]), "needs a fit and a table"),
        (lambda fit: fh.confusion(fit, table("Default")[["balance", "student"]]), "`default`"),
        (lambda fit: fh.confusion(["No", "Yes"], [0, 1]), "the same labels"),
        (lambda fit: fh.confusion([0, 1], [0, 1, 1]), "one value per row"),
        (lambda fit: fh.confusion(fit, event="Maybe"), "not a class"),
        (lambda fit: fh.confusion(fit, threshold=0.2, costs={"Yes": 2}), "only one"),
        (lambda fit: fh.confusion(fit, costs=[[0, 1], [1]]), "2 by 2 matrix"),
        (lambda fit: fh.calibration([0, 1], [-1.5, 2.5]), "needs probabilities"),
        (lambda fit: fh.boundary(fit), "two numeric predictors"),
        (lambda fit: fh.boundary(fit, "Balance"), "Did you mean `balance`"),
    ],
)
def test_bad_calls_are_explained(fit, call, message):
    with pytest.raises(fh.FhatError, match=message):
        call(fit)
