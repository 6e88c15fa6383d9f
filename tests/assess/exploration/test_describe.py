import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.support import TESTS, hard, read_csv, reference, said, shared_file, table


def check_columns(case, result):
    figures, counts = result.table.set_index("column"), result.counts
    for name, expected in case.expect.items():
        if name in figures.index:
            case.close(figures.loc[name, list(expected)], list(expected.values()), name)
        elif isinstance(expected, dict):
            found = counts[counts["column"] == name].set_index("level")["count"]
            assert found.sort_values(ascending=False, kind="stable")[:6].to_dict() == expected


@reference("ch02_basics", "summary_*")
def test_summary_as_in_r(case):
    result = fh.describe(case.data)
    assert [len(result.frame), len(result.names)] == case.expect["dim"]
    check_columns(case, result)


@reference("ch02_basics", "auto_without_rows_10_85")
def test_summary_of_some_rows(case):
    result = fh.describe(case.data.drop(case.data.index[case.inputs["drop"]]))
    assert set(result.table["n"]) == {case.expect["n"]}
    check_columns(case, result)


@reference("ch02_basics", "auto_raw_file")
def test_missing_values_are_counted(case):
    result = fh.describe(fh.read(TESTS / "data" / "Auto.data"))
    assert list(result.missing.index) == case.expect["columns"]
    assert result.missing["horsepower"] == result.missing.sum() == len(case.expect["missing_rows"])
    case.check(mean_mpg=result.table["mean"][0], complete=result.table["n"].min())
    assert "missing from 5 rows, in `horsepower` (5)" in said(result)


@reference("ch02_basics", "chickweight_by_diet")
def test_groups_of_two_columns(case):
    chicks = case.data.query("Time in (0, 21)")
    found = fh.describe(chicks, "weight", by=["Diet", "Time"]).table
    assert found["Diet"].astype(str).tolist() == case.expect["Diet"]
    case.check(**{name: found[name] for name in case.expect if name != "Diet"})


@reference("ch02_basics", "boston_questions")
def test_the_boston_exercise(case):
    boston = case.data
    result = fh.describe(boston.assign(over_7=boston["rm"] > 7, over_8=boston["rm"] > 8))
    figures = result.table.set_index("column")
    over_7, over_8 = result.counts.query("level == 'TRUE'")["count"]
    case.check(
        on_river=figures["mean"]["chas"] * figures["n"]["chas"],
        median_ptratio=figures["median"]["ptratio"],
        rm_over_7=over_7,
        rm_over_8=over_8,
        lowest_medv_rows=np.flatnonzero(boston["medv"] == figures["min"]["medv"]),
    )


@reference("ch02_basics", "college_elite")
def test_the_college_exercise(case):
    counts = fh.describe({"Elite": np.where(case.data["Top10perc"] > 50, "Yes", "No")}).counts
    assert counts.set_index("level")["count"].to_dict() == case.expect["counts"]


@reference("ch02_basics", "vector_arithmetic")
def test_mean_and_sd_standardise_as_in_r(case):
    y = np.array(case.inputs["y"])
    mean, sd = fh.describe(y).table.loc[0, ["mean", "sd"]]
    case.check(centred=y - mean, standardised=(y - mean) / sd)


@reference("ch02_basics", "cars93_mpg_weight")
def test_a_squared_correlation_is_the_lines_r_squared(case):
    r = fh.correlations(case.data, ["MPG.city", "Weight"]).table["correlation"].item()
    case.check(r2=r**2)
    case.check_coefficients(fh.lm(case.formula, case.data).tidy())


@pytest.mark.parametrize("name", ["NumAcc1", "NumAcc2", "NumAcc3", "NumAcc4", "Mavro", "Michelso"])
def test_nist_means_and_sds_reach_what_float64_allows(name):
    certified = json.loads(shared_file("hard/nist/certified.json").read_text())["univariate"][name]
    found = fh.describe(read_csv(shared_file(f"hard/nist/{name}.csv"))).table.iloc[0]
    for figure in ("mean", "sd"):
        digits = certified[f"best_{figure}_lre_float64"] - 0.5
        assert_allclose(found[figure], certified[figure], rtol=10**-digits)


@pytest.mark.parametrize("rows", [200, 20_000], ids=["sorted", "selected"])
def test_grouped_figures_with_gaps_agree_with_pandas(rows):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(rows, 3)), columns=[*"abc"])
    data = data.mask(random.random(data.shape) < 0.3).assign(n=random.choice([*"pq", None], rows))
    data["c"] = data["c"].round().where(data["n"] != "p")  # ties, and a group with no value
    found = fh.describe(data, by="n").table
    expected = pd.concat([data.groupby("n", dropna=False)[name].describe() for name in "abc"])
    assert_allclose(found[["n", "mean", "sd", "min", "q1", "median", "q3", "max"]], expected)
    assert found["n_group"].isna().tolist() == [False, False, True] * 3


def test_awkward_columns_are_described_and_pointed_out():
    data = pd.DataFrame(
        {
            "empty": np.nan,
            "constant": 0.1,
            "infinite": [1, 2, 3, 4, np.inf],
            "day": pd.to_datetime(["2020-01-01", "2020-01-03", None, "2020-01-05", "2020-01-03"]),
            "stamp": 1.7e9 + np.arange(5) / 4,
            "typed": ["1", "2", "3", "4", "n/a"],
            "nothing": pd.Series([None] * 5, dtype="category"),
        }
    )
    with pytest.warns(fh.FhatWarning):
        result = fh.describe(data)
    figures, text = result.table.set_index("column"), said(result)
    assert figures.loc["constant", ["mean", "sd", "q1"]].tolist() == [0.1, 0, 0.1]
    assert figures.loc["infinite", ["mean", "q3", "max"]].tolist() == [np.inf, 4, np.inf]
    assert figures.loc["empty", "mean":].isna().all()
    for words in ("2020-01-01 2020-01-03 2020-01-05", "1700000000.25", "the same: `constant`"):
        assert words in text
    assert "infinite values in `infinite`" in text
    assert "`typed` is mostly numbers" in text
    assert len(result.plot().axes) == 7
    assert len(fh.describe(data, by="day").plot().axes) == 6


def test_the_table_is_left_alone_and_later_changes_do_not_reach_the_result():
    x = np.array([[3.0], [1.0], [2.0]])
    result = fh.describe(x)
    assert x.ravel().tolist() == [3, 1, 2]
    x[:] = 100
    assert result.plot().axes[0].get_xlim()[1] < 5


def test_polars_gives_the_same_description():
    iris = table("iris")
    assert str(fh.describe(pl.DataFrame(iris.to_dict("list")))) == str(fh.describe(iris))


def test_exports_hold_every_row_and_keep_text_as_text():
    data = {"a|b_%": [1, 2, 3, 5], "g": ["x&", "x&", "<i>", "<i>"]}
    result = fh.describe(data, by="g")
    assert r"a|b\_\%" in result.to_latex().replace(r"\textbar{}", "|")
    assert r"& Mean (SD) & 4 (1.414) & 1.5 (0.7071) \\" in result.to_latex()
    assert r"a\|b" in result.to_markdown()
    assert "<i>" not in result.to_markdown().replace(r"\<", "") + result._repr_html_()
    wide = fh.describe(np.ones((2, 150)))
    assert "x150 " in wide.to_markdown()
    assert "50 more columns not shown" in said(wide)


@reference("ch02_basics", "auto_correlations")
def test_correlations_as_in_r(case):
    matrix = fh.correlations(case.data).matrix
    assert list(matrix) == case.expect["columns"]
    case.check(cor=matrix)


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@pytest.mark.parametrize("name", ["Boston", "Hitters"])
def test_correlations_use_the_rows_known_for_each_pair(name, method):
    numbers = table(name).select_dtypes("number")
    result = fh.correlations(numbers, method=method)
    pair = numbers.iloc[:, [0, -1]].dropna()
    by_hand = np.corrcoef((pair.rank() if method == "spearman" else pair).T)[0, 1]
    assert_allclose(result.matrix.iloc[0, -1], by_hand, rtol=1e-12)
    assert len(result.table) == numbers.shape[1] * (numbers.shape[1] - 1) // 2
    assert result.summary().blocks[0].frame.equals(result.table[:15])


@pytest.mark.parametrize("gap", [False, True])
def test_offsets_and_constants_make_no_false_correlation(gap):
    data = hard("offset")[["t1", "t2"]].assign(k=0.1, gappy=[np.nan if gap else 1, *range(59)])
    with pytest.warns(fh.FhatWarning, match="no variation in `k`"):
        matrix = fh.correlations(data).matrix
    assert matrix["k"].isna().all()
    assert_allclose(matrix["t1"]["t2"], np.corrcoef(data["t1"] - 1.7e9, data["t2"] - 1.7e9)[0, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda auto: fh.describe(auto, by="cylinder"), "Did you mean `cylinders`"),
        (lambda auto: fh.describe(auto[:0]), "no rows"),
        (lambda auto: fh.describe("Auto"), "must be a table"),
        (
            lambda auto: fh.describe({"a": range(20_000), "b": [0] * 20_000}, by="a"),
            "20,000 groups",
        ),
        (lambda auto: fh.correlations(auto, ["mpg", "name"]), "`name` is not numeric"),
        (lambda auto: fh.correlations(auto, "mpg"), "there is 1"),
        (lambda auto: fh.correlations(auto, method="kendall"), '"spearman"'),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(fh.FhatError, match=message):
        call(table("Auto"))
