import csv
import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fhat as fh
from fhat.cli.app import main
from tests.support import table


@pytest.fixture
def model(tmp_path):
    return str(fh.save(fh.lm("mpg ~ weight + factor(origin)", table("Auto")), tmp_path / "lm.fhat"))


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("fhat.cli.predict._CHUNK_CELLS", 1)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet", "xlsx"])
def test_rows_keep_their_order_across_chunks(tmp_path, model, small_chunks, capsys, suffix):
    new = table("Auto").sample(frac=1, random_state=0).reset_index(drop=True)
    new.loc[250, "weight"] = np.nan
    write = {"parquet": new.to_parquet, "xlsx": new.to_excel}.get(suffix, new.to_csv)
    write(path := tmp_path / f"new.{suffix}", index=False)
    assert main(["predict", model, str(path), "--keep", "name", "--interval", "prediction"]) == 0
    out, err = capsys.readouterr()
    found = pd.read_csv(io.StringIO(out))
    assert found["name"].tolist() == new["name"].tolist()
    expected = fh.load(model).predict(new, interval="prediction")
    np.testing.assert_allclose(found[["fit", "lower", "upper"]], expected, rtol=1e-13)
    assert "1 of 392 rows lack a value for `weight`" in err


def test_a_late_error_names_its_row_and_keeps_the_old_output(tmp_path, model, small_chunks, capsys):
    new = table("Auto")
    new.loc[349, "origin"] = 7
    new.to_csv(tmp_path / "new.csv", index=False)
    (output := tmp_path / "out.csv").write_text("old")
    assert main(["predict", model, str(tmp_path / "new.csv"), "--output", str(output)]) == 1
    assert "level `7` at row 350" in capsys.readouterr().err
    assert output.read_text() == "old"


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    labels = ["=1+1", "+x", "-2", "@SUM(A1)", "007", "1-2", "MAR1", "é", "plain"]
    data = pd.DataFrame({"=x": np.arange(9.0), "y": labels, "id": labels})
    data.to_csv(new := tmp_path / "new.csv", index=False)
    saved = fh.save(fh.knn("y ~ `=x`", pd.concat([data, data]), k=1), tmp_path / "knn.fhat")
    output = tmp_path / "out.csv"
    assert main(["predict", str(saved), str(new), "--keep", "=x,id", "--output", str(output)]) == 0
    header, *rows = csv.reader(output.read_text(encoding="utf-8-sig").splitlines())
    assert header[:3] == ["'=x", "id", "y"]
    expected = [f"'{label}" for label in labels[:7]] + labels[7:]
    assert [row[1] for row in rows] == [row[2] for row in rows] == expected


def test_compare_saves_what_predict_uses(tmp_path, capsys):
    table("Auto").rename(columns=str.upper).to_csv(
        data := tmp_path / "auto.csv", sep=";", decimal=","
    )
    saved = str(tmp_path / "best.fhat")
    assert main(["compare", str(data), "mpg ~ weight", "--methods", "lm", "--save", saved]) == 0
    capsys.readouterr()
    assert main(["predict", saved, str(data)]) == 0
    expected = fh.lm("mpg ~ weight", table("Auto")).predict()
    np.testing.assert_allclose(pd.read_csv(io.StringIO(capsys.readouterr().out))["mpg"], expected)


def test_standard_input(model):
    done = subprocess.run(
        [sys.executable, "-m", "fhat", "predict", model, "-"],
        input=gzip.compress(b",weight,origin\nfirst,3000,1\n"),
        capture_output=True,
    )
    assert done.stdout.decode().startswith('"row","mpg"\n"first",22.6')


def test_an_input_is_never_overwritten(model, capsys):
    assert main(["predict", model, "Auto", "--output", model]) == 1
    assert "also the input" in capsys.readouterr().err


def test_chances_of_survival_are_headed_as_such(tmp_path, capsys):
    model = fh.save(fh.cox("Surv(time, status) ~ ki", table("BrainCancer")), tmp_path / "cox.fhat")
    assert main(["predict", str(model), "BrainCancer", "--times", "12,24.5"]) == 0
    assert capsys.readouterr().out.splitlines()[0] == '"survival_12","survival_24.5"'
