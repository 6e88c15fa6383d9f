import numpy as np
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from fhat.assess.exploration.landscape import landscape
from fhat.numerics.summaries import round_breaks
from tests.support import hard, reference, table


@reference("ch02_basics", "auto_histogram")
def test_histogram_has_rs_bins(case):
    bars = fh.plots.histogram(case.data, "mpg", bins=15).axes[0].patches
    assert [bar.get_height() for bar in bars] == case.expect["counts"]
    assert_allclose([bar.get_center()[0] - 1 for bar in bars], case.expect["breaks"][:-1])


# From R 4.5.3: range(pretty(c(low, high), n, min.n = 1)), and its step.
@pytest.mark.parametrize(
    ("low", "high", "bins", "expected"),
    [
        (0.013, 0.97, 7, (0, 1, 0.1)),
        (-320, 41, 10, (-350, 50, 50)),
        (1613, 5140, 15, (1600, 5200, 200)),
    ],
)
def test_breaks_are_round_as_in_r(low, high, bins, expected):
    breaks = round_breaks(low, high, bins)
    assert_allclose([breaks[0], breaks[-1], breaks[1] - breaks[0]], expected)


def test_uneven_bins_show_density():
    axes = fh.plots.histogram({"a": [0, 1, 2, 3, 5]}, bins=[0, 1, 5]).axes[0]
    assert [bar.get_height() for bar in axes.patches] == [2, 3 / 4]


def test_boxes_hold_each_groups_quartiles_and_outliers():
    data = {"v": [1, 2, 3, 4, 50, 7, np.nan], "g": [*"aaaaabc"]}
    axes = fh.plots.box(data, by="g").axes[0]
    assert set(axes.patches[0].get_path().vertices[:, 1]) == {2, 4}
    assert axes.lines[-1].get_xydata().tolist() == [[0, 50]]
    assert [label.get_text() for label in axes.get_xticklabels()] == [*"abc"]


def test_facets_draw_each_groups_means_on_shared_scales():
    chicks = table("ChickWeight")
    panels = fh.plots.facets(chicks, "Time", "weight", by="Diet").axes
    for axes, (_, rows) in zip(panels, chicks.groupby("Diet", observed=True), strict=True):
        assert_allclose(axes.lines[1].get_ydata(), rows.groupby("Time")["weight"].mean())
    assert len({axes.get_ylim() for axes in panels}) == 1
    by_level = fh.plots.facets(chicks, "Diet", "weight").axes[0].lines[1].get_ydata()
    assert_allclose(by_level, chicks.groupby("Diet", observed=True)["weight"].mean())


def test_a_cell_of_the_matrix_has_its_column_across_and_its_row_up():
    a, b = np.array([0.0, 1, 4]), np.array([2.0, 0, 1])
    x, y = fh.plots.pairs({"a": a, "b": b}).axes[0].lines[0].get_data()
    top_right = x > 1
    order = np.argsort(x[top_right])
    assert np.corrcoef(y[top_right][order], a[np.argsort(b)])[0, 1] == pytest.approx(1)


@reference("ch02_basics", "seq_pi")
def test_a_matrix_has_a_row_per_x_as_in_r(case):
    x = np.array(case.expect["values"])
    land = landscape(np.outer(x, [1, 2, 3]), (-np.pi, np.pi), None)
    case.check(values=land.x)
    assert_allclose(land.z, landscape(lambda x, y: x * y, x, [1, 2, 3]).z)


def test_a_fit_is_drawn_with_other_predictors_at_typical_values():
    auto = table("Auto")
    fit = fh.lm("mpg ~ factor(origin) + weight + log(horsepower) + year", auto)
    land = landscape(fit, "weight", "year")
    corner = {"origin": [1], "horsepower": [93], "weight": land.x[:1], "year": land.y[-1:]}
    assert_allclose(land.z[-1, 0], fit.predict(corner))


@pytest.mark.parametrize("draw", [fh.plots.contour, fh.plots.heatmap, fh.plots.surface])
def test_functions_and_classifiers_can_be_drawn(draw):
    fit = fh.logistic("default ~ student + balance + income", table("Default"))
    assert draw(fit).axes[0].get_xlabel() == "balance"
    assert draw(lambda x, y: np.where(x > 0, x * y, np.nan), (-1, 1)).to_bytes("png")


def test_panels_join_results_and_lists_of_charts():
    figure = fh.plots.panels(fh.scenarios.curved(), fh.scenarios.circle().charts())
    assert [axes.get_xlabel() for axes in figure.axes] == ["x", "x1"]


def test_odd_names_and_awkward_columns_can_be_drawn():
    data = hard("odd_names").assign(**{"$\\bad$": 1.0, "empty": np.nan, "_g": ["$_", "b"] * 15})
    for draw in (fh.plots.pairs, fh.plots.box, fh.plots.histogram):
        assert draw(data.iloc[:, -5:], by="_g").to_bytes("png")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda auto: fh.plots.pairs(np.ones((3, 40))), "limit of 25"),
        (lambda auto: fh.plots.histogram(auto, "name"), "not numeric"),
        (lambda auto: fh.plots.histogram(auto, bins=[3, 1]), "rising breaks"),
        (lambda auto: fh.plots.facets(auto, "mpg", "year", by="weight"), "346 groups"),
        (lambda auto: fh.plots.contour(np.add), "needs its range"),
        (lambda auto: fh.plots.contour(np.ones((3, 4)), range(4), range(3)), "shape"),
        (lambda auto: fh.plots.contour(fh.lm("mpg ~ year", auto)), "two numeric predictors"),
        (lambda auto: fh.plots.contour(fh.lm("mpg ~ year + weight", auto), "yr"), "no predictor"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(fh.FhatError, match=message):
        call(table("Auto"))
