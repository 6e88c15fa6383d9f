import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fhat as fh
from fhat.numerics.studentized_range import StudentizedRange
from tests.support import reference, said, table

T_TESTS = {
    "t_one_sample": lambda fund: fh.t_test(fund["Manager1"]),
    "t_one_sided": lambda fund: fh.t_test("Manager1 ~ 1", fund, mu=1, alternative="greater"),
    "t_paired": lambda fund: fh.t_test(fund["Manager1"], fund["Manager2"], paired=True),
    "t_welch": lambda khan: fh.t_test("g11 ~ y", khan, groups=(2, 4)),
    "t_pooled": lambda khan: fh.t_test("g11 ~ y", khan, groups=(2, 4), pooled=True),
}


def five_managers():
    return table("Fund").iloc[:, :5].melt(var_name="ind", value_name="values")


@reference("ch13_testing", "t_*")
def test_t_test_matches_r(case):
    test = T_TESTS[case.name](case.data)
    case.check(statistic=test.statistic, df=test.df, p=test.p_value, estimate=test.means)
    case.check(confint=[test.conf_low, test.conf_high])
    assert said(test) and test.plot().to_bytes("svg")


@reference("ch13_testing", "fund_p_values")
def test_every_column_at_once(case):
    case.check(p=fh.t_test(case.data).p_value)
    case.check(p=fh.t_test(case.data.to_numpy()).tidy()["p_value"])


@pytest.mark.parametrize("pooled", [False, True])
def test_missing_values_are_left_out_column_by_column(pooled):
    random = np.random.default_rng(0)
    x = np.where(random.random((30, 6)) < 0.2, np.nan, random.normal(size=(30, 6)))
    data = pd.DataFrame(x + 1e6).add_prefix("v").assign(group=["a"] * 12 + ["b"] * 18, note="text")
    test = fh.t_test(". ~ group", data, pooled=pooled, alternative="less")
    options = {"equal_var": pooled, "nan_policy": "omit", "alternative": "less"}
    assert_allclose(test.p_value, stats.ttest_ind(x[:12], x[12:], **options).pvalue)
    assert "each from its own column only" in said(test) and "not numeric: `note`" in said(test)


def test_two_tables_are_matched_by_column_name():
    first, second = pd.DataFrame({"a": [1, 2, 4], "b": [9, 8, 6]}), {"b": [1, 3], "a": [7, 9]}
    assert fh.t_test(first, second).estimate.tolist() == pytest.approx([7 / 3 - 8, 23 / 3 - 2])


def test_an_untestable_column_is_not_counted():
    data = {"a": [1, 2, 4.0], "k": [0.1] * 3, "lone": [1, None, None]}
    with pytest.warns(fh.FhatWarning) as caught:
        test = fh.t_test(data)
    assert ["`lone`" in str(caught[0].message), "`k`" in str(caught[1].message)] == [True, True]
    assert test.p_value.isna().tolist() == [False, True, True] and "Of 1 test" in said(test)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fh.t_test([0.1, 0.1, 0.1]), "no variation"),
        (lambda: fh.t_test([1, 2], [3]), "too few values"),
        (lambda: fh.t_test(["a", "b"]), "no numeric column"),
        (lambda: fh.t_test([1, 2], 5), "mu=5"),
        (lambda: fh.t_test([1, 2], ["a", "b"]), "use a formula"),
        (lambda: fh.t_test([]), "too few values"),
        (lambda: fh.t_test([1, 2, np.inf]), "infinite at row 3"),
        (lambda: fh.t_test([1, 2], [3, 4, 5], paired=True), "have 2 and 3 rows"),
        (lambda: fh.t_test("Sepal.Width ~ Species", table("iris")), "3 groups.*groups="),
        (lambda: fh.t_test("Species ~ Species", table("iris")), "not a column of numbers"),
        (lambda: fh.t_test("g1 ~ y", table("Khan"), groups=(2, 5)), "no group `5`"),
        (lambda: fh.tukey("mpg ~ weight", table("Auto")), "no groups to compare"),
        (lambda: fh.tukey("wage ~ race + maritl", table("Wage")), "Say which groups"),
        (lambda: fh.tukey("wage ~ race * age", table("Wage")), "in an interaction"),
        (lambda: fh.tukey({"a": [1], "b": [2]}), "no standard errors"),
        (lambda: fh.scheffe("values ~ ind", five_managers(), [1, 1, 0, 0, 0]), "sum to 0"),
        (lambda: fh.scheffe("values ~ ind", five_managers(), [1, -1]), "a number for each"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(fh.FhatError, match=message):
        call()


@reference("ch13_testing", "anova_fund")
def test_one_way_anova(case):
    found = fh.anova(fh.lm("values ~ ind", five_managers())).table
    case.check(**found[["df", "sum_sq"]], f_value=found["statistic"], p=found["p_value"])


@reference("ch13_testing", "tukey_*")
def test_tukey_matches_r(case):
    wide = case.name == "tukey_fund"
    result = fh.tukey(case.data.iloc[:, :5]) if wide else fh.tukey("wage ~ maritl", case.data)
    found = result.tidy()
    assert found["term"].tolist() == case.expect["pair"]
    case.check(difference=found["estimate"], p=found["p_value"])
    case.check(lower=found["conf_low"], upper=found["conf_high"])
    assert said(result) and result.plot().to_bytes("svg")


def test_tukey_of_two_groups_is_the_t_test_of_the_adjusted_difference():
    fit = fh.lm("wage ~ age + jobclass + race", table("Wage"))
    found, expected = fh.tukey(fit, term="jobclass").tidy().iloc[0], fit.tidy().iloc[2]
    names = ["estimate", "conf_low", "conf_high", "p_value"]
    assert_allclose(found[names].astype(float), expected[names].astype(float), rtol=1e-6)


def test_a_dict_of_groups_may_differ_in_size():
    groups = {"a": [1, 2, 3], "b": [2, 3, 5, 6], "c": [7, 9]}
    expected = stats.tukey_hsd(*groups.values()).pvalue[np.triu_indices(3, 1)]
    np.testing.assert_allclose(fh.tukey(groups).tidy()["p_value"], expected, rtol=1e-6)


def test_numbers_that_label_groups():
    assert fh.tukey("mpg ~ origin", table("Auto")).tidy()["term"].tolist() == ["2-1", "3-1", "3-2"]


@pytest.mark.parametrize(("groups", "df"), [(2, 1), (3, 4), (10, 30), (200, 5), (500, 20_000)])
def test_studentized_range_agrees_with_scipy(groups, df):
    q, ranges = np.array([0.5, 3.0, 5.5, 8.0]), StudentizedRange(groups, df)
    assert_allclose(ranges.tail(q), stats.studentized_range.sf(q, groups, df), atol=1e-8)
    assert stats.studentized_range.cdf(ranges.quantile(0.95), groups, df) == pytest.approx(0.95)


@reference("ch13_testing", "scheffe_fund")
def test_scheffe_matches_r(case):
    weights = case.inputs["contrast"]
    for contrast in (weights, {f"Manager{at}": weight for at, weight in enumerate(weights, 1)}):
        row = fh.scheffe("values ~ ind", five_managers(), contrast).tidy().iloc[0]
        case.check(estimate=row["estimate"], se=row["std_error"], f=row["statistic"])
        case.check(p=row["p_value"], confint=[row["conf_low"], row["conf_high"]])
