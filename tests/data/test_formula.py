import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fhat as fh
from fhat.data.functions import FUNCTIONS
from fhat.data.prepare import prepare
from fhat.data.syntax import deparse, parse
from tests.support import hard, reference, said, table

CASES = table("formula_cases")


def encoded(formula, data=CASES):
    return prepare(formula, data, ("regression",))


@reference("formulas", "*")
def test_model_matrix_matches_r(case):
    sample = encoded(case.inputs["formula"])
    matrix = np.column_stack([np.ones((len(sample), int(sample.design.intercept))), sample.x])
    assert sample.design.coefficient_names == np.atleast_1d(case.expect["columns"]).tolist()
    case.check(rows=len(sample), first_rows=matrix)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(-a^2)", lambda d: -(d.a**2)),
        ("I(2^-a)", lambda d: 2.0**-d.a),
        ("I(2^a^0.5)", lambda d: 2 ** (d.a**0.5)),
        ("I(a**2)", lambda d: d.a**2),
        ("I(a - b - n)", lambda d: d.a - d.b - d.n),
        ("I(!a > 3 & b < 6 | flag)", lambda d: (~(d.a > 3) & (d.b < 6)) | d.flag),
        ("I(g == 'q')", lambda d: d.g == "q"),
        ('I(g %in% c("p", "r"))', lambda d: d.g != "q"),
        ("I(n %% 2)", lambda d: d.n % 2),
        ("log(a, base = 2)", lambda d: np.log2(d.a)),
        ("I(a - mean(a))", lambda d: d.a - d.a.mean()),
        ("ifelse(flag, a, 0)", lambda d: d.a * d.flag),
        ("pmax(a - 5, 0)", lambda d: np.maximum(d.a - 5, 0)),
    ],
)
def test_arithmetic_follows_r(term, expected):
    assert_allclose(encoded(f"y ~ {term}").x[:, 0], expected(CASES).astype(float), rtol=1e-14)


@pytest.mark.parametrize(
    "term", ["poly(a, 4)", "bs(a, df = 6)", "ns(a, 4)", "scale(a)", "cut(a, 4)", "I(a - mean(a))"]
)
def test_new_rows_replay_what_training_taught(term):
    fit = fh.lm(f"y ~ {term}", CASES)
    assert_allclose(fit.predict(CASES.iloc[5:8]), fit.predict(CASES).iloc[5:8], rtol=1e-12)


def test_natural_spline_is_linear_beyond_the_data():
    far = fh.lm("y ~ ns(a, 4)", CASES).predict({"a": [20, 30, 40]})
    assert far[1] - far[0] == pytest.approx(far[2] - far[1])


def test_relevel_and_sum_contrasts():
    means = CASES.groupby("g")["y"].mean()
    assert fh.lm("y ~ relevel(g, ref = 'r')", CASES).coef.iloc[0] == pytest.approx(means["r"])
    summed = fh.lm("y ~ contr.sum(g)", CASES).coef
    assert_allclose(summed, [means.mean(), *(means - means.mean())[:2]])
    assert list(summed.index[1:]) == ["g1", "g2"]


@pytest.mark.parametrize(
    "formula",
    ["yield ~ `floor area` + Sepal.Length + class + lambda + größe + 年齢 + C + I", "yield ~ ."],
)
def test_odd_names(formula):
    coef = fh.lm(formula, hard("odd_names")).coef
    expected = [0.7866674781, 0.554391838, 1.13217715, 1.415846814, 2.030629599, 2.516688739]
    assert_allclose(coef, [*expected, 2.827212451, 3.397190879, 4.143391743], rtol=1e-6)
    assert list(coef.index[1:7]) == [
        "`floor area`",
        "Sepal.Length",
        "class",
        "lambda",
        "größe",
        "年齢",
    ]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ lamda", "Did you mean `lambda`"),
        ("y ~ mpg.city", "Did you mean `MPG.city`"),
        ("y ~ my var", "Here: `my var`"),
        ("y ~ . - gg", "no column `gg`"),
        ("y ~ a +", "stops too soon"),
        ("y = a", "Write ~"),
        ("a + b", "needs one ~"),
        ("~ a", "no response"),
        ("y ~ a * 2", r"write I\("),
        ("y ~ a > 2", r"write I\(a > 2\)"),
        ("y ~ np.log(a)", "Did you mean `log`"),
        ("y ~ __import__('os')", "no function `__import__`"),
        ("y ~ log(g)", "needs numbers"),
        ("y ~ poly(n, 9)", "only 4 distinct values"),
        ("y ~ poly(a, deg = 2)", r"poly\(x, degree, raw\)"),
        ("y ~ bs(a, knots = 99)", "outside the data"),
        ("y ~ cut(a, c(2, 4))", "no interval"),
        ("y ~ s(a)", "Use gam"),
    ],
)
def test_mistakes_get_a_remedy(formula, message):
    with pytest.raises(fh.FhatError, match=message):
        fh.lm(formula, CASES)


def test_a_formula_past_the_limits_is_refused():
    with pytest.raises(fh.FormulaError, match="nested more than"):
        encoded("y ~ " + "(" * 5000 + "a" + ")" * 5000)
    wide = pd.DataFrame(np.ones((2, 2000))).add_prefix("x")
    with pytest.raises(fh.FormulaError, match="limit of 100,000 terms"):
        encoded("x0 ~ .^3", wide)


def test_a_long_sum_needs_no_recursion():
    wide = pd.DataFrame(np.ones((2, 3000))).add_prefix("x")
    assert encoded("x0 ~ " + " + ".join(wide.columns[1:]), wide).x.shape == (2, 2999)


OPERATORS = "+ - * / : ^ == > & | %in%".split()
ATOMS = "a g n m flag . 1 0 3 2.5 TRUE Inf 'q' c(1,5) c('p')".split()
PIECES = [*ATOMS, *OPERATORS, *"( ) , ! ~ ` df= knots=".split(), *(f"{f}(" for f in FUNCTIONS)]
EXPRESSIONS = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from(OPERATORS), inner).map(" ".join),
        inner.map("({})".format),
        st.builds(
            lambda name, arguments: f"{name}({', '.join(arguments)})",
            st.sampled_from(sorted(filter(None, FUNCTIONS))),
            st.lists(inner, max_size=3),
        ),
    ),
    max_leaves=5,
)


@settings(max_examples=600)
@given(
    st.just("y") | EXPRESSIONS,
    EXPRESSIONS | st.lists(st.sampled_from(PIECES), max_size=8).map(" ".join) | st.text(max_size=8),
)
def test_any_formula_fits_or_raises_our_own_error(left, right):
    try:
        fit = fh.lm(f"{left} ~ {right}", CASES)
    except fh.FhatError as error:
        assert str(error)
    else:
        assert len(fit.predict(CASES)) == len(CASES)


@given(EXPRESSIONS)
def test_printed_expressions_parse_to_themselves(text):
    printed = deparse(parse(text))
    assert deparse(parse(printed)) == printed


def test_dot_leaves_out_a_column_of_labels():
    with pytest.warns(fh.FhatWarning, match="different value in each of the 25 rows"):
        fit = fh.lm("y ~ .", hard("text_id"))
    assert "y ~ . - id" in said(fit)
    assert_allclose([*fit.coef, fit.glance()["sigma"]], [1.034442037, 1.857805412, 0.9816270767])


def test_a_power_that_only_crosses_a_column_with_itself_is_pointed_out():
    data = {"y": [1, 3, 2, 5, 4], "x": [1, 2, 3, 4, 5], "z": [0, 1, 1, 0, 3]}
    with pytest.warns(fh.FhatWarning, match=r"write I\(x\^2\)"):
        fh.lm("y ~ z + x**2", data)
    assert fh.lm("y ~ I(x^2)", data).doubts == fh.lm("y ~ (x + z)^2", data).doubts == ()
    with pytest.raises(fh.FormulaError, match="Did you mean `factor`"):
        fh.lm("y ~ C(z)", data)
