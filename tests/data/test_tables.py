import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.support import hard, said, table


@pytest.mark.parametrize(
    ("formula", "weights", "column", "expected"),
    [
        ("y ~ x_na", None, "x_na", [0.7300508787, 2.01120977]),
        ("y_na ~ x", None, "y_na", [0.733601546, 2.031934618]),
        ("y ~ x", "w_na", "w_na", [0.6551612007, 1.994569982]),
    ],
)
def test_a_missing_value_drops_its_row_and_says_so(formula, weights, column, expected):
    fit = fh.lm(formula, hard("nonfinite"), weights=weights)
    assert_allclose(fit.coef, expected, rtol=1e-6)
    assert f"1 of 20 rows dropped for missing values: `{column}` (1)" in said(fit)


@pytest.mark.parametrize(
    ("name", "formula", "weights", "message"),
    [
        ("nonfinite", "y ~ x_inf", None, "`x_inf` is infinite at row 9"),
        ("nonfinite", "y_inf ~ x", None, "`y_inf` is infinite at row 11"),
        ("nonfinite", "y ~ x", "w_inf", "`w_inf` is infinite at row 13"),
        ("nonfinite", "y ~ x", "w_neg", "`w_neg` are negative at row 15"),
        ("log_zero", "y ~ log(x)", None, r"`log\(x\)` is infinite at row 4"),
        ("log_zero", "y ~ log(x_neg)", None, r"`log\(x_neg\)` is undefined at row 8"),
    ],
)
def test_impossible_values_are_named(name, formula, weights, message):
    with pytest.raises(fh.DataError, match=message):
        fh.lm(formula, hard(name), weights=weights)


def test_none_and_na_can_be_levels():
    coef = fh.lm("y ~ airbags + region", hard("level_named_na")).coef
    assert list(coef.index[1:]) == ["airbagsDriver", "airbagsNone", "regionEU", "regionNA"]
    assert_allclose(coef, [22.84551515, -3.12969697, -9.021515152, 0.3818181818, 3.574848485])


def test_an_unseen_level_is_an_error_that_names_it():
    fit, new = fh.lm("y ~ x + g", hard("new_level")), hard("new_level_new")
    assert fit.predict(new[:1]).item() == pytest.approx(3.566021633)
    with pytest.raises(fh.DataError, match=r"`g` has the level `d` at row 2.*`a`, `b` and `c`"):
        fit.predict(new)


def test_predictions_keep_the_index_and_the_gaps():
    fit = fh.lm("y ~ x + g", hard("new_level"))
    new = pd.DataFrame({"g": ["b", None, "a"], "x": [1.0, 2.0, np.nan]}, index=["u", "u", "w"])
    predicted = fit.predict(new)
    assert list(predicted.index) == ["u", "u", "w"]
    assert predicted.isna().tolist() == [False, True, True]
    assert len(fit.predict(new[:0])) == 0


@pytest.mark.parametrize("formula", ["mpg ~ horsepower + origin", "log(mpg) ~ poly(weight, 2)"])
def test_changing_the_table_does_not_change_the_fit(formula):
    columns = {name: np.array(values, float) for name, values in table("Auto").iloc[:, :8].items()}
    frame = pd.DataFrame(columns, copy=False)
    fit = fh.lm(formula, frame)
    before = fit.augment()[["mpg", "fitted"]], fh.cross_validate(fit).error
    for values in columns.values():
        values[:] = 1
    pd.testing.assert_frame_equal(fit.augment()[["mpg", "fitted"]], before[0])
    assert fh.cross_validate(fit).error == before[1]


def test_changing_an_array_does_not_change_the_fit():
    x, y = np.arange(20.0).reshape(10, 2) ** 2, np.arange(10.0)
    fit = fh.knn(x, y, k=1)
    query = x[3].copy()
    x[:], y[:] = 0, 0
    assert fit.predict(query).item() == 3
    assert fit.augment()["x2"].iloc[-1] == 361


def test_a_categorical_keeps_its_order_and_text_sorts_by_code_point():
    data = {"g": ["b", "a", "B"] * 3, "y": np.arange(9.0) ** 2}
    assert list(fh.lm("y ~ g", data).coef.index[1:]) == ["ga", "gb"]
    ordered = pd.DataFrame(data).astype({"g": pd.CategoricalDtype(["b", "unused", "a", "B"])})
    assert list(fh.lm("y ~ g", ordered).coef.index[1:]) == ["ga", "gB"]
    enum = pl.DataFrame(data).cast({"g": pl.Enum(["b", "a", "B"])})
    assert list(fh.lm("y ~ g", enum).coef.index[1:]) == ["ga", "gB"]


def test_nullable_columns_and_dates():
    data = pd.DataFrame(
        {
            "day": pd.date_range("2024-01-01", periods=8),
            "count": pd.array([1, 4, None, 2, 8, 5, 7, 3], "Int64"),
            "flag": pd.array([True, False, True, None, False, True, True, False], "boolean"),
        }
    )
    data["y"] = 2.0 * np.arange(8) + data["count"].astype(float) + 3 * data["flag"].astype(float)
    assert_allclose(fh.lm("y ~ .", data).coef.iloc[1:], [2, 1, 3])


def test_a_stray_word_is_not_fitted_as_a_factor():
    data = {"x": ["1.5", "2", "oops", "4", "5", "6", "7", "8"], "y": range(8)}
    with pytest.raises(fh.DataError, match="`x` is mostly numbers, but has `oops` at row 3"):
        fh.lm("y ~ .", data)


def test_imputation_uses_the_training_rows():
    data = {"x": [1, 2, 3, 4, 100, None], "y": [1, 2, 3, 5, 4, 9]}
    fit = fh.lm("y ~ x", data, missing="impute")
    assert fit.n == 6
    assert fit.predict({"x": [None]}).item() == fit.predict({"x": [3]}).item()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("y ~ x",), "needs a table"),
        (("y ~ x", "file.csv"), "fh.read"),
        (("y ~ x", {"x": [1, 2], "y": [1]}), "differ in length"),
        (("y ~ x", {"x": [], "y": []}), "no rows"),
        ((np.ones((3, 2)), [1, 2]), "2 values, but the table has 3 rows"),
        ((np.float64(1), [1, 2, 3]), "rows by columns"),
        (
            ("y ~ x", pd.DataFrame([[1, 2, 3]], columns=["x", "x", "y"])),
            "several columns named `x`",
        ),
        ((pd.DataFrame({"x": [1, 2, 4]}), pd.Series([1, 2, 3], [2, 1, 0])), "different orders"),
    ],
)
def test_bad_arguments_get_a_remedy(arguments, message):
    with pytest.raises(fh.FhatError, match=message):
        fh.lm(*arguments)


def test_complete_rows_teach_what_to_impute():
    x, y = np.array([[1.0], [2], [7]]), np.array([2.0, 4, 14])
    for fit in (fh.lm(x, y, missing="impute"), fh.lm({"x1": x[:, 0]}, y, missing="impute")):
        assert_allclose(fit.predict({"x1": [np.nan]}), [4])  # twice the median


@pytest.mark.parametrize("gap", [0, 1])
def test_a_short_wide_table_is_copied_and_read_by_name(gap):
    random = np.random.default_rng(0)
    numbers = random.normal(size=(40, 21))
    numbers[0, 20] = np.nan if gap else 1
    data = pd.DataFrame(numbers, columns=[*"abcdefghijklmnopqrst", "y"], copy=False)
    data.insert(3, "note", "text")
    fit, used = fh.lm("y ~ . - note", data), numbers[gap:].copy()
    expected = np.linalg.lstsq(np.column_stack([np.ones(len(used)), used[:, :20]]), used[:, 20])[0]
    assert_allclose(fit.coef, expected)
    assert_allclose(fit.predict(data.iloc[gap:, ::-1]), expected[0] + used[:, :20] @ expected[1:])
    numbers[:] = 0
    assert_allclose(fit.augment()["t"], used[:, 19])


def test_a_response_too_small_to_square_is_refused():
    with pytest.raises(fh.DataError, match="`y` is below 1e-100 in every row"):
        fh.lm("y ~ x", {"x": [1, 2, 3], "y": [0, 1e-200, 3e-200]})
