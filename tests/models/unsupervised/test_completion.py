import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fhat as fh
from tests.support import reference, said, table


@reference("ch12_unsupervised", "completion_*")
def test_matches_r(case):
    data, cells = case.data, tuple(np.transpose(case.inputs["mask"]))
    x = ((data - data.mean()) / data.std()).to_numpy()
    gappy = x.copy()
    gappy[cells] = np.nan
    settings = {"rank": case.inputs["rank"], "tolerance": case.inputs["threshold"]}
    fit = fh.complete_matrix(gappy, scale=False, **settings)
    imputed = fit.completed.to_numpy()[cells]
    case.check(imputed=imputed, correlation=np.corrcoef(imputed, x[cells])[0, 1])
    case.check(final_mse=fit.glance()["mse"], iterations=fit.glance()["iterations"])


def low_rank(rows, columns, noise):
    random = np.random.default_rng(0)
    truth = random.normal(size=(rows, 3)) @ random.normal(size=(3, columns))
    gaps = random.random(truth.shape) < 0.15
    return truth, np.where(gaps, np.nan, truth + noise * random.normal(size=truth.shape))


@pytest.mark.parametrize("shape", [(60, 20), (90, 70), (50, 200)])
def test_an_exactly_low_rank_matrix_is_recovered(shape):
    truth, gappy = low_rank(*shape, noise=0)
    fit = fh.complete_matrix(gappy[5:], rank=3, scale=False, tolerance=1e-18)
    assert_allclose(fit.completed, truth[5:], atol=1e-6)
    assert_allclose(fit.predict(gappy[:5]), truth[:5], atol=1e-6)


def test_held_out_cells_choose_the_rank():
    fit = fh.complete_matrix(low_rank(80, 16, noise=0.5)[1])
    assert fit.settings["rank"] == 3 and "Chose rank = 3" in said(fit)
    assert fit.tuning.table["rank"].tolist() == [1, 2, 3, 4, 5]


def test_only_the_gaps_change_whatever_the_units():
    data = table("USArrests").reset_index()
    data.loc[[3, 8], "Murder"] = np.nan
    fit = fh.complete_matrix(data, rank=1)
    assert fit.completed.drop(index=[3, 8]).equals(data.dropna())
    assert fit.tidy()[["row", "column"]].to_numpy().tolist() == [[3, "Murder"], [8, "Murder"]]
    moved = fh.complete_matrix(data.assign(Murder=data["Murder"] * 1e3 + 1e9), rank=1)
    assert_allclose((moved.tidy()["value"] - 1e9) / 1e3, fit.tidy()["value"])
    assert "median" not in said(fit)


def test_a_fit_on_complete_rows_fills_new_ones():
    truth, gappy = low_rank(60, 20, noise=0)
    filled = fh.complete_matrix(truth, rank=3, scale=False).predict(gappy)
    assert_allclose(filled, truth, atol=1e-6)
    assert_array_equal(filled.to_numpy()[~np.isnan(gappy)], gappy[~np.isnan(gappy)])


def test_doubts_and_refusals():
    gappy = low_rank(30, 6, noise=0.1)[1]
    gappy[4] = np.nan
    with pytest.warns(fh.FhatWarning, match="too few values in row 5"):
        fh.complete_matrix(gappy, rank=1)
    with pytest.raises(fh.DataError, match="rank <= 5"):
        fh.complete_matrix(gappy, rank=6)
    gappy[:, 2] = np.nan
    with pytest.raises(fh.DataError, match="`x3` has no values"):
        fh.complete_matrix(gappy)
