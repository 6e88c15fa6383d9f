import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len

import fhat as fh
from fhat.display.numbers import cells, number
from fhat.display.values import Summary, Table

HOSTILE = "<script>$\\x$[red]\x1b[2J"


@pytest.fixture(scope="module")
def hostile_fit():
    random = np.random.default_rng(0)
    x = random.normal(size=40)
    data = {HOSTILE: x, "y": np.where(x + random.normal(size=40) > 0, "_<b>$a$", "&")}
    return fh.logistic("y ~ .", data)


def test_a_terminal_gets_no_control_characters(hostile_fit):
    assert "\x1b" not in str(hostile_fit)
    assert "[red]\\x1b[2J" in str(hostile_fit)


def test_markup_stays_text_in_pages_and_pictures(hostile_fit, tmp_path):
    page = fh.report(hostile_fit, tmp_path / "fit.html").read_text(encoding="utf-8")
    for html in (page, hostile_fit._repr_html_()):
        assert "<script>" not in html
        assert "&lt;script&gt;" in html
    picture = ElementTree.fromstring(base64.b64decode(re.search('base64,([^"]+)', page)[1]))
    assert "_<b>$a$" in "".join(picture.itertext())


def test_wide_characters_line_up():
    frame = pd.DataFrame({"name": ["年齢", "age"], "value": [1.5, 22.25]})
    assert len(set(map(cell_len, str(Summary("", [Table(frame)])).strip().split("\n")))) == 1


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.000123456, "0.0001235"),
        (123456.7, "123,457"),
        (np.nan, "NA"),
        (-0.0, "0"),
        (2001, "2001"),
    ],
)
def test_numbers(value, text):
    assert number(value) == text


def test_a_column_keeps_the_digits_of_its_smallest_value():
    rows = cells(Table(pd.DataFrame({"x": [47.048353, -0.008032], "z": [2.0, 1e-9]}))).rows
    assert rows == [["47.048353", "2"], ["-0.008032", "1e-09"]]


def tick_labels(figure, panel=0):
    figure.draw_without_rendering()
    return [label.get_text() for label in figure.axes[panel].get_xticklabels()]


def test_dates_are_drawn_and_described_as_dates():
    days = pd.DataFrame({"day": pd.date_range("2001-01-01", periods=1500), "x": np.arange(1500)})
    assert "2003" in tick_labels(fh.plots.histogram(days, "day"))
    assert "2003" in tick_labels(fh.plots.facets(days, "day", "x"))
    assert "2003-01-20  " in str(fh.describe(days))


def test_a_date_at_the_end_of_the_calendar_is_still_drawn():
    days = pd.DataFrame({"day": np.array(["2020-01-01", "9999-12-31"], "datetime64[s]")})
    assert tick_labels(fh.plots.histogram(days))


@pytest.mark.parametrize("picture", [fh.plots.histogram, lambda data: fh.correlations(data).plot()])
def test_long_tick_labels_do_not_touch(picture):
    names = ["population", "unemployed", "a", "b", "c", "d"]
    values = np.random.default_rng(0).uniform(2e5, 3.2e5, (50, 6))
    figure = picture(pd.DataFrame(values, columns=names))
    figure.draw_without_rendering()
    first, second = figure.axes[0].get_xticklabels()[:2]
    assert first.get_rotation() or first.get_window_extent().x1 + 5 < second.get_window_extent().x0
