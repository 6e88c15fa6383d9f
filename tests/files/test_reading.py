import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fhat as fh
from fhat.files.spelling import respelled
from tests.support import TESTS, table


def read(text, /, **options):
    return fh.read(io.StringIO(text), **options)


def columns(text, /, **options):
    found = read(text, **options).astype(object)
    return found.where(found.notna(), None).to_dict("list")


def test_the_books_raw_auto_file():
    raw = fh.read(TESTS / "data" / "Auto.data")
    assert raw.shape == (397, 9)
    complete = raw.dropna().reset_index(drop=True)
    pd.testing.assert_frame_equal(complete, table("Auto").astype({"name": str}), check_dtype=False)


def test_none_and_north_america_are_levels():
    fit = fh.lm("y ~ airbags + region", fh.read(TESTS / "hard" / "level_named_na.csv"))
    assert fit.n == 30
    assert fit.coef[["airbagsNone", "regionNA"]].tolist() == pytest.approx(
        [-9.021515152, 3.574848485]
    )


def test_doubles_are_read_exactly():
    values = np.random.default_rng(0).normal(size=(200, 3)) * [1, 1e-9, 1e20]
    for options in ({}, {"sep": ";", "decimal": ","}):
        saved = pd.DataFrame(values, columns=list("abc")).to_csv(index=False, **options)
        assert np.array_equal(read(saved), values)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1\n2\n", {"x": [1, 2]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        (
            "city\nNew York\nRome\nSan Luis Obispo\n",
            {"city": ["New York", "Rome", "San Luis Obispo"]},
        ),
        ("Title\n\nx\n1\nNA\n3\n", {"x": [1, None, 3]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a,a\n1,2\n", {"a": [1], "a.1": [2]}),
        ("a,b\np,q\nr,s\n", {"a": ["p", "r"], "b": ["q", "s"]}),
        ("Survey\na,b,c\np,q,q\nr,s,s\n", {"a": ["p", "r"], "b": ["q", "s"], "c": ["q", "s"]}),
        ("g,2019,2020\np,5,1\nq,2,7\n", {"g": ["p", "q"], "2019": [5, 2], "2020": [1, 7]}),
        ("a,b\nTRUE,true\nFalse,\n", {"a": [True, False], "b": [True, None]}),
        ("a,b\nNo,1\nNA,2\nNone,3\n", {"a": ["No", None, "None"], "b": [1, 2, 3]}),
        ("a,b\nNA,NA\n1,2\n", {"a": [None, 1], "b": [None, 2]}),
        (
            'a,b,c\n"$1,200.50",12.5%,(3)\n$3,1%,−4\n',
            {"a": [1200.5, 3], "b": [0.125, 0.01], "c": [-3, -4]},
        ),
        ("a;b\n1\xa0234,5;\uff12\n2;3\n", {"a": [1234.5, 2], "b": [2, 3]}),
        ('a,b\n"52,000",1\n900,2\n', {"a": [52000, 900], "b": [1, 2]}),
        ("#,a,b\n1,#f00,2\n2,#0f0,3\n", {"#": [1, 2], "a": ["#f00", "#0f0"], "b": [2, 3]}),
        ('a,b\n"two\nlines",1\nx,2\n', {"a": ["two\nlines", "x"], "b": [1, 2]}),
        ("g,x,z\np,1,2\nq,,\n", {"g": ["p", "q"], "x": [1, None], "z": [2, None]}),
        ("v,x\n1.2.10,1\n1.3.0,2\n", {"v": ["1.2.10", "1.3.0"], "x": [1, 2]}),
        ("a b\n# one long remark\n1 2\n3 4\n", {"a": [1, 3], "b": [2, 4]}),
    ],
)
def test_small_files(text, expected):
    assert columns(text) == expected


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y",
     "%d-%b-%y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p"],
)  # fmt: skip
def test_dates(spelling):
    days = pd.Series(pd.to_datetime(["2024-02-01", "2024-01-31", None, "2023-12-12"]).as_unit("us"))
    saved = pd.DataFrame({"day": days.dt.strftime(spelling), "x": 1}).to_csv(index=False)
    pd.testing.assert_series_equal(read(saved)["day"], days, check_names=False)


@pytest.mark.parametrize(
    ("text", "message", "options", "column"),
    [
        ("x;y\n1,5;1\n2.5;2\n", "mixes decimal.*`x` at line 3", {"decimal": ","}, [1.5, 2.5]),
        ("x;y\n1.234;1\n999;2\n", "`1.234` in `x` at line 2", {"decimal": ","}, [1234, 999]),
        ("x\ty\n1,234\t1\n2\t2\n", "`1,234` in `x`", {"decimal": "."}, [1234, 2]),
        ('x,y\n"1,2",1.5\n"2,3",2\n', "mixes decimal", {"text": "x"}, ["1,2", "2,3"]),
        (
            "x,y\n01/02/2024,1\n",
            "`x` at line 2 may have the day or the month first",
            {"dates": "dmy"},
            [pd.Timestamp("2024-02-01")],
        ),
        ("x,y\n2024-02-30,1\n", "not a date", {"text": ["x"]}, ["2024-02-30"]),
        ("g,x\np,1\nq,2\nTotal,3\n", "Line 4.*totals", {"totals": "drop"}, [1, 2]),
        ("g,x\np,1\nq,2\nTotal,3\n", "Line 4.*totals", {"totals": "keep"}, [1, 2, 3]),
        ("x,y\n1,2\n2,2\n3,2\n4,3\n10,9\n", "sum of the rows", {"totals": "drop"}, [1, 2, 3, 4]),
        ("x,y\nkg,m\n1,2\n3,4\n5,6\n", "Lines 1 .* and 2", {"skip": [2]}, [1, 3, 5]),
        ("x,y\n1,2\n3,4,5\n6,7\n", "Line 3 has 3 cells", {"skip": 3}, [1, 6]),
        ("x y z\n1 2 3\n4 5\n6 7 8\n", "Line 3 has fewer", {"skip": 3}, [1, 6]),
        ("1.5,2\n3,4\n", "Line 1 .* looks like data", {"header": 0}, [1.5, 3]),
    ],
)
def test_an_option_settles_what_is_ambiguous(text, message, options, column):
    with pytest.raises(fh.FileError, match=message) as caught:
        read(text)
    assert f"--{next(iter(options))}" in str(caught.value)
    found = columns(text, **options)
    assert found.get("x", found.get("x1")) == column


def test_a_long_line_far_down_is_named():
    with pytest.raises(fh.FileError, match="Line 1003 has 3 cells"):
        read("Title\nx,y\n" + "1,2\n" * 1000 + "1,2,3\n")


def test_a_short_line_is_pointed_out():
    with pytest.warns(fh.FhatWarning, match="Line 3 has fewer"):
        assert columns("a,b,c\n1,2,3\n4,5\n6,7,8\n")["c"] == [3, None, 8]


def test_own_missing_values_and_text():
    found = columns("x,zip\n-99,00501\n2,NA\n", na=["-99"], text="zip")
    assert found == {"x": [None, 2], "zip": ["00501", "NA"]}


def test_a_stray_word_is_never_fitted_as_a_factor():
    rows = "".join(f"{i},{'about 7' if i == 7 else i * i}\n" for i in range(12))
    with pytest.raises(fh.DataError, match="`x` is mostly numbers, but has `about 7` at row 8"):
        fh.lm("y ~ x", read(f"y,x\n{rows}"))


def test_rds():
    """Made in R by saveRDS(data.frame(...))."""
    found = fh.read(TESTS / "files" / "kinds.rds")
    assert found.index.tolist() == ["p", "q", "r"]
    assert found.loc["p"].tolist() == [1, 0.1, "lo", "é", True, pd.Timestamp("2024-01-31")]
    assert found.isna().sum().tolist() == [1] * 6
    assert found["g"].cat.categories.tolist() == ["lo", "hi"]


def test_sheets(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "two.xlsx") as book:
        for name, first in (("North", 1), ("South", 5)):
            pd.DataFrame({"x": np.arange(4) + first}).to_excel(book, sheet_name=name, index=False)
    with pytest.warns(fh.FhatWarning, match="`North` was read"):
        assert fh.read(path)["x"][0] == 1
    assert fh.read(path, sheet="south")["x"][0] == fh.read(path, sheet=2)["x"][0] == 5
    with pytest.raises(fh.FileError, match="Did you mean `South`"):
        fh.read(path, sheet="Suoth")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (gzip.compress(b"a,b\n1,2\n" * 99)[:-12], "Cannot unpack"),
        (b"PK\x03\x04 and no more", "not a whole workbook"),
        (b"PAR1\x15 and no more", "not whole Parquet"),
        (b"X\n\0\0\0\x03 and no more", "not a whole .rds"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text"),
        (b'a,b\n1,"open\n2,3\n', "quote"),
    ],
)
def test_a_broken_file(tmp_path, content, message):
    (tmp_path / "broken").write_bytes(content)
    with pytest.raises(fh.FileError, match=message):
        fh.read(tmp_path / "broken")


def test_a_missing_file():
    with pytest.raises(fh.FileError, match=r"nowhere\.csv"):
        fh.read("nowhere.csv")


def test_a_file_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("fhat.files.reading.MOST_BYTES", 1000)
    (tmp_path / "big.gz").write_bytes(gzip.compress(b"a,b\n" + b"1,2\n" * 999))
    with pytest.raises(fh.FileError, match="past the limit"):
        fh.read(tmp_path / "big.gz")


PIECES = [
    *',;\t |"#\n\n\n',
    "1",
    "2.5",
    "1,5",
    "x",
    "y",
    "NA",
    "Total",
    "01/02/2024",
    "é",
    "%",
    "e5",
    "(",
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_a_table_or_fhats_own_error(text):
    try:
        assert isinstance(read(text), pd.DataFrame)
    except fh.FileError as error:
        assert str(error).startswith("Cannot read")


def test_names_take_an_expected_spelling_unless_two_could():
    assert respelled(["Room Board", "X", "y"], ["room.board", "x"]) == ["room.board", "x", "y"]
    assert respelled(["AGE", "Age"], ["age"]) == ["AGE", "Age"]
    assert respelled(["AGE", "age"], ["age"]) == ["AGE", "age"]
