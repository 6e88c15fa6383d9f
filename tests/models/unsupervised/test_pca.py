import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from tests.support import hard, reference, said, table


@reference("ch12_unsupervised", "pca_*")
def test_matches_r(case):
    fit = fh.pca(case.data, scale="TRUE" in case.r)
    first = len(case.expect["sdev"])
    case.check(sdev=fit.sdev, pve=fit.variance_explained)
    case.check(loadings=fit.loadings.iloc[:, :first], scores=fit.scores.iloc[:, :first])
    for theirs, ours in (("center", "mean"), ("scale", "sd")):
        if theirs in case.expect:
            case.close(fit.columns[ours], list(case.expect[theirs].values()))


def test_by_hand():
    # The covariance is [[5, 3], [3, 5]] * 4 / 3, with axes on the diagonals.
    fit = fh.pca({"a": [3, -3, 1, -1], "b": [1, -1, 3, -3]}, scale=False)
    assert_allclose(fit.sdev**2, [32 / 3, 8 / 3])
    assert_allclose(fit.loadings, np.array([[1, 1], [1, -1]]) / 2**0.5)
    assert_allclose(fit.predict({"a": [2], "b": [0]}), [[2**0.5, 2**0.5]])


def test_offset_columns():
    fit = fh.pca("~ t1 + t2 + t3", hard("offset"), scale=False)
    assert_allclose(fit.sdev, [1.790136394, 0.9850615005, 0.5172043537], rtol=1e-6)
    assert_allclose(fit.scores.std(), fit.sdev)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_large_matrix_is_standardised_in_blocks(order):
    x = np.random.default_rng(0).normal(size=(50, 12_000)).round(3)
    x[:, 0] = 0.1
    columns = fh.pca(np.array(x + 1e6, order=order), components=1, scale=False).columns
    assert columns["sd"].iloc[0] == 0
    assert_allclose(columns["sd"][1:], x.std(axis=0, ddof=1)[1:], rtol=1e-9)
    assert_allclose(columns["mean"], x.mean(axis=0) + 1e6, rtol=1e-14)


def test_a_constant_column_is_not_a_component():
    with pytest.warns(fh.FhatWarning, match="`k` is constant and cannot be scaled"):
        fit = fh.pca("~ x + k + z", hard("constant_predictor"))
    assert fit.sdev["PC3"] == 0 and fit.loadings.loc["k"].tolist() == [0, 0, 1]
    assert fit.variance_explained.sum() == pytest.approx(1)


def with_spectrum(rows, columns, singular):
    """A centred matrix with these singular values, and its axes."""
    random = np.random.default_rng(0)
    left = random.normal(size=(rows, len(singular)))
    axes = np.linalg.qr(random.normal(size=(columns, len(singular))))[0]
    return (np.linalg.qr(left - left.mean(axis=0))[0] * singular) @ axes.T, axes


@pytest.mark.parametrize("shape", [(200, 4), (5, 300)])
@pytest.mark.parametrize("singular", [[9, 5, 2, 1], [1, 1e-3, 1e-6, 1e-8], [3, 2, 0, 0]])
def test_small_components_keep_their_digits_and_noise_is_zero(shape, singular):
    x, _ = with_spectrum(*shape, np.array(singular, float))
    fit = fh.pca(x, scale=False)
    assert_allclose(fit.sdev * np.sqrt(shape[0] - 1), singular, rtol=1e-7)
    assert_allclose(fit.loadings.T @ fit.loadings, np.eye(4), atol=1e-12)


def test_columns_of_very_different_units():
    data = hard("mixed_scale")[["revenue", "rate"]]
    # The smaller variance is the determinant over the larger.
    (a, b), (_, c) = data.cov().to_numpy()
    assert_allclose(fh.pca(data, scale=False).sdev ** 2, [a, c - b * b / a])


@pytest.mark.parametrize("shape", [(1000, 850), (850, 1000)])
def test_a_few_components_of_a_large_matrix(shape):
    singular = np.append([30.0, 20, 10], np.linspace(5, 1, 200))
    x, axes = with_spectrum(*shape, singular)
    fit = fh.pca(x, scale=False, components=3)
    assert_allclose(fit.sdev * np.sqrt(shape[0] - 1), singular[:3])
    assert_allclose(np.abs(axes[:, :3].T @ fit.loadings), np.eye(3), atol=1e-8)
    assert_allclose(fit.variance_explained, singular[:3] ** 2 / np.sum(singular**2))


def test_text_columns_are_left_out_and_can_colour_the_plot():
    fit = fh.pca(table("iris"))
    assert len(fit.loadings) == 4 and "`Species`" in said(fit)
    legend = fit.plot(colour="Species", components=(1, 3)).axes[0].get_legend()
    assert [text.get_text() for text in legend.texts] == ["setosa", "versicolor", "virginica"]


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ({"a": [1, 2, 4], "b": [3, 1, 2]}, {"components": 3}, "components <= 2"),
        ({"a": [1], "b": [2]}, {}, "at least 2 complete rows"),
        ({"a": [1, 1, 1], "b": [2, 2, 2]}, {}, "Every row is the same"),
        (pd.DataFrame({"g": list("aab")}), {}, "no numeric column"),
    ],
)
def test_refusals(data, settings, message):
    with pytest.raises(fh.FhatError, match=message):
        fh.pca(data, **settings)
