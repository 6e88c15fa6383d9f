import io
import json
import signal
import subprocess
import sys

import pytest

import fhat as fh
from fhat.cli.app import main
from tests.support import table


def run(capsys, *arguments):
    status = main([str(argument) for argument in arguments])
    return status, *capsys.readouterr()


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_compare_prints_a_ranking_and_writes_a_report(capsys, tmp_path):
    page = tmp_path / "auto.html"
    arguments = "Auto", "mpg ~ horsepower", "--methods", "lm,knn", "--report", page
    status, out, _ = run(capsys, "compare", *arguments)
    assert status == 0
    assert out.strip() == str(fh.compare("mpg ~ horsepower", table("Auto"), ["lm", "knn"]))
    assert "Tuning on all rows" in page.read_text(encoding="utf-8")


def test_compare_as_json(capsys):
    arguments = "ChickWeight", "weight ~ .", "--methods", "lm", "--group", "Chick", "--cv", "5"
    record = strict_json(run(capsys, "compare", *arguments, "--json")[1])
    assert [row["method"] for row in record["table"]] == ["lm", "baseline"]
    assert record["folds"] == "5-fold cross-validation grouped by `Chick`"


def test_fit_reads_a_file(capsys, tmp_path):
    table("Cars93").to_csv(tmp_path / "cars.csv", index=False)
    record = strict_json(
        run(capsys, "fit", tmp_path / "cars.csv", "MPG.city ~ Weight", "--json")[1]
    )
    assert record["coefficients"][0]["estimate"] == pytest.approx(47.048353)


@pytest.mark.parametrize(("k", "tried"), [("7", None), ("1,5", [1, 5]), ("2:4", [2, 3, 4])])
def test_fit_takes_the_methods_settings(capsys, k, tried):
    arguments = "Auto", "mpg ~ weight", "--method", "knn", "--k", k, "--scale", "false", "--json"
    record = strict_json(run(capsys, "fit", *arguments)[1])
    assert record["settings"]["scale"] is False
    assert (record["tuning"] and [row["k"] for row in record["tuning"]]) == tried


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fit", "Autoo", "mpg ~ weight"), "Did you mean `Auto`"),
        (("fit", "missing.csv", "mpg ~ weight"), "missing.csv"),
        (("fit", "Auto", "mpg ~ wieght"), "Did you mean `weight`"),
        (("fit", "Auto", "mpg ~ weight", "--method", "knnn"), "Did you mean `knn`"),
        (("fit", "Auto", "mpg ~ weight", "--k", "3"), "no setting `k`"),
        (("compare", "Auto"), "FORMULA"),
        (("compare", "Auto", "mpg ~ weight", "--report", "no/such/folder.html"), "Cannot write"),
    ],
)
def test_an_error_is_one_line(capsys, arguments, message):
    status, out, err = run(capsys, *arguments)
    assert status != 0
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


def test_a_report_never_replaces_the_data(capsys, tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("x,y\n1,2\n2,3\n3,5\n")
    assert run(capsys, "fit", data, "y ~ x", "--report", data)[0] == 1
    assert data.read_text().startswith("x,y")


def test_ctrl_c_stops_a_long_run_cleanly():
    script = (
        "import signal, sys; from fhat.cli.app import main; from fhat.display.progress import Bar;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "Bar.advance = lambda bar, steps=1: steps and print(flush=True);"
        "sys.exit(main(['compare', 'Default', 'default ~ .', '--methods=knn', '--repeats=900']))"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        process.stdout.readline()  # The first fold is done.
        process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=120)
    assert (process.returncode, err) == (130, "fhat: Stopped.\n")


@pytest.mark.parametrize(
    ("formula", "method"),
    [("time ~ ki", "lm"), ("sex ~ ki", "logistic"), ("Surv(time, status) ~ ki", "cox")],
)
def test_the_default_method_suits_the_response(capsys, formula, method):
    assert strict_json(run(capsys, "fit", "BrainCancer", formula, "--json")[1])["method"] == method


def test_a_console_that_lacks_a_letter_shows_its_code(tmp_path, monkeypatch):
    (path := tmp_path / "towns.csv").write_text("town,y\nKöln,1\nBonn,2\nKöln,4\n", "utf-8")
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(["fit", str(path), "y ~ town"]) == 0
    assert rb"townK\xf6ln" in console.buffer.getvalue()
