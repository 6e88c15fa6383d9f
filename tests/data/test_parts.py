"""A table in parts gives the fit that the whole table gives."""

import json
import subprocess
import sys

import dask.dataframe
import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from fhat.cli import inputs
from fhat.cli.app import main
from tests.contract.trials import make_data
from tests.support import hard, said


def folder_of(table, path, parts=7):
    for number, rows in enumerate(np.array_split(np.arange(len(table)), parts)):
        table.iloc[rows].to_parquet(path / f"{number:03}.parquet", index=False)
    return path


@pytest.fixture(scope="module")
def whole():
    """Sorted, so that parts lack levels and classes; and one part has no complete row."""
    table = make_data(700).sort_values(["g", "three"], ascending=False).reset_index(drop=True)
    random = np.random.default_rng(1)
    table["w"] = random.choice([0, 0.5, 1, 3], len(table))
    table["id"] = random.integers(40, size=len(table))
    table["others"] = random.poisson(0.5, len(table))
    table["ranked"] = pd.Categorical(table["three"], ["mid", "low", "unused", "high"])
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(table["id"], "D")
    table["gappy"] = table["c"].mask((table.index // 100 == 2) | (table.index % 9 == 0))
    table.loc[205, "g"] = "only in an incomplete row"
    return table


@pytest.fixture(scope="module")
def folder(whole, tmp_path_factory):
    return folder_of(whole, tmp_path_factory.mktemp("parts"))


CALLS = [
    (fh.lm, "y ~ a * g + gappy + ranked", {}),
    (fh.lm, "y ~ poly(a, 2) + ns(b, 3) + cut(c, 3) + relevel(g, 'r') + day", {"weights": "w"}),
    (fh.lm, "scale(y) ~ factor(id) + gappy + offset(b) - 1", {"vcov": "HC3", "missing": "impute"}),
    (fh.lm, "y ~ a + I(a + 1e-6 * b) + I(2 * a) + lump(id, 20)", {}),
    (fh.lm, "y ~ . - label - three - ranked - day", {"vcov": "HC1"}),
    (fh.logistic, "label ~ a + g + gappy", {"weights": "w", "event": "no"}),
    (fh.logistic, "event ~ a + g", {}),
    (fh.logistic, "ranked ~ a + b + gappy", {"weights": "w"}),
    (fh.logistic, "three ~ a + label", {}),
    (fh.glm, "count ~ a + offset(b) + gappy", {"family": "poisson"}),
    (fh.glm, "count ~ a + ranked", {"family": "quasipoisson"}),
    (fh.glm, "time ~ a + gappy", {"family": "gamma", "link": "log", "weights": "w"}),
    (fh.glm, "cbind(count, others) ~ a + b", {"family": "binomial"}),
    (fh.glm, "event ~ a + ranked", {"family": "binomial", "link": "probit"}),
    (fh.glm, "y ~ a + b", {}),
    (fh.ridge, "y ~ a + b + g + gappy", {"weights": "w"}),
    (fh.lasso, "y ~ a * b + g + gappy", {"rule": "1se", "seed": 3}),
    (fh.lasso, "y ~ a + b + gappy", {"cv": fh.folds.grouped("id"), "metric": "rmse"}),
    (fh.elastic_net, "y ~ ns(a, 3) + g", {"penalty": 0.05}),
    (fh.lasso, "label ~ a + b + g + gappy", {"penalty": 0.02, "weights": "w"}),
    (fh.ridge, "label ~ a + day - 1", {"penalty": 0.1, "scale": False}),
    (
        fh.elastic_net,
        "count ~ a + c + offset(b)",
        {"penalty": 0.1, "family": "poisson", "keep": "c"},
    ),
    (fh.lda, "ranked ~ a + b + gappy + g", {}),
    (fh.pca, "~ a + b + gappy + time", {"components": 3}),
    (fh.pca, "~ a + I(a + 1e-6 * b) + I(c + 1e6)", {"scale": False}),
]


@pytest.mark.parametrize(("method", "formula", "settings"), CALLS, ids=[c[1] for c in CALLS])
@pytest.mark.parametrize("source", ["parquet", "dask"])
def test_the_fit_is_that_of_the_whole_table(whole, folder, source, method, formula, settings):
    data = folder if source == "parquet" else dask.dataframe.from_pandas(whole, npartitions=7)
    expected, fit = method(formula, whole, **settings), method(formula, data, **settings)
    assert (fit.notes, fit.doubts) == (expected.notes, expected.doubts)
    assert fit.design.columns == expected.design.columns
    pd.testing.assert_frame_equal(fit.tidy(), expected.tidy(), rtol=1e-7)
    pd.testing.assert_series_equal(fit.glance(), expected.glance(), rtol=1e-7)
    new = whole[::50]
    pd.testing.assert_frame_equal(*(pd.DataFrame(f.predict(new)) for f in (fit, expected)))
    if fit.tuning is not None:
        pd.testing.assert_frame_equal(fit.tuning.table, expected.tuning.table, rtol=1e-7)


def test_x_and_y_from_dask_are_collected(whole):
    parts = dask.dataframe.from_pandas(whole, npartitions=3)
    assert_allclose(fh.lm(parts[["a", "b"]], parts["y"]).coef, fh.lm("y ~ a + b", whole).coef)


def test_a_long_table_starts_from_its_preview(tmp_path):
    table = make_data(150_000)
    folder = folder_of(table, tmp_path, 3)
    for formula in ("label ~ a + b + g", "three ~ a + b + g"):
        ours, theirs = (fh.logistic(formula, data).tidy() for data in (folder, table))
        assert_allclose(ours["estimate"], theirs["estimate"], atol=1e-8)
        # In memory, the last step may move the linear predictor by 1e-5.
        assert_allclose(ours["std_error"], theirs["std_error"], rtol=1e-5)


@pytest.mark.parametrize("name", ["separation_quasi", "separation_complete"])
def test_separation_is_named(tmp_path, name):
    table = hard(name)
    formula = f"y ~ {' + '.join(table.columns.drop('y'))}"
    (doubt,) = fh.logistic(formula, folder_of(table, tmp_path, 3)).doubts
    assert "separat" in doubt
    assert (doubt,) == fh.logistic(formula, table).doubts


def test_subfolders_give_a_column_and_the_fit_saves_and_reports(whole, tmp_path):
    table = whole[["y", "a", "label"]]
    table.to_parquet(tmp_path / "rows", partition_cols=["label"])
    fit = fh.lm("y ~ .", str(tmp_path / "rows"))
    assert_allclose(fit.coef, fh.lm("y ~ .", table).coef)
    assert said(fh.load(fh.save(fit, tmp_path / "fit.fhat"))) == said(fit)
    assert "labelyes" in fh.report(fit, tmp_path / "fit.html").read_text()
    with pytest.raises(fh.NotAvailableError, match="fitted in parts"):
        fit.augment()


def test_bad_input_is_named(whole, folder, tmp_path):
    spoilt = whole.assign(a=whole["a"].mask(whole.index == 432, np.inf))
    with pytest.raises(fh.DataError, match="`a` is infinite at row 433"):
        fh.lm("y ~ a", folder_of(spoilt, tmp_path))
    with pytest.raises(fh.DataError, match="In partition 4: `a` is infinite at row 33"):
        fh.lm("y ~ a", dask.dataframe.from_pandas(spoilt, npartitions=7))
    with pytest.raises(fh.FormulaError, match="Did you mean `gappy`"):
        fh.lm("y ~ gapy", folder)
    with pytest.raises(fh.UnsuitableError, match="tunes only the gaussian family"):
        fh.lasso("label ~ a", folder)
    with pytest.raises(fh.SettingError, match="give the setting one value"):
        fh.lasso("count ~ a", folder, family="poisson", penalty=[0.1, 1])
    with pytest.raises(fh.SettingError, match="put the labels in a column"):
        fh.lasso("y ~ gappy", folder, cv=np.arange(len(whole)) % 5)
    with pytest.raises(fh.SettingError, match="cannot be tuned by leave-one-out"):
        fh.lasso("y ~ a", folder, cv="loo")
    with pytest.raises(fh.SettingError, match="must name one of its columns"):
        fh.lm("y ~ a", folder, weights=whole["w"])
    with pytest.raises(fh.DataError, match=r"fh\.read"):
        fh.knn("y ~ a", folder)
    with pytest.raises(fh.FileError, match="does not exist"):
        fh.lm("y ~ a", tmp_path / "absent.parquet")
    (tmp_path / "006.parquet").write_bytes(b"PAR1 cut short")
    with pytest.raises(fh.FileError, match="not whole Parquet"):
        fh.lm("y ~ b", tmp_path)


def test_the_command_line_fits_a_large_folder_in_parts(whole, folder, monkeypatch, capsys):
    monkeypatch.setattr(inputs, "_LARGE_CELLS", 100)
    assert main(["fit", str(folder), "y ~ a + g"]) == 0
    assert " ".join(capsys.readouterr().out.split()) == said(fh.lm("y ~ a + g", folder))


CAP = 600 * 2**20
CAPPED = f"""
import json, os, resource, sys
os.environ["OMP_NUM_THREADS"] = "2"  # Each thread's stack and buffers count against the cap.
resource.setrlimit(resource.RLIMIT_DATA, ({CAP}, {CAP}))
import fhat as fh
fh.set_threads(2)
fits = [fh.lm("y ~ . - label", sys.argv[1]), fh.logistic("label ~ . - y", sys.argv[1])]
print(json.dumps([[fit.n, *fit.coef] for fit in fits]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_a_folder_four_times_the_memory_cap(tmp_path):
    """Each file holds the same rows, so the coefficients are those of one file."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(250_000, 20))).add_prefix("x")
    table["y"] = table["x1"] + random.normal(size=len(table))
    table["label"] = table["y"] > 1
    first = tmp_path / "0.parquet"
    options = {"compression": None, "use_dictionary": False}
    pyarrow.parquet.write_table(pyarrow.table(table), first, **options)
    copies = 4 * CAP // first.stat().st_size + 1
    for number in range(1, copies):
        (tmp_path / f"{number}.parquet").hardlink_to(first)
    done = subprocess.run([sys.executable, "-c", CAPPED, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    expected = [fh.lm("y ~ . - label", table), fh.logistic("label ~ . - y", table)]
    for (rows, *coef), fit in zip(json.loads(done.stdout), expected, strict=True):
        assert rows == copies * len(table)
        assert_allclose(coef, fit.coef, atol=1e-8)
