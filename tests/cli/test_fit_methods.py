"""`fhat fit` on survival, unsupervised methods and tests."""

import json

import pytest

import fhat as fh
from fhat.cli.app import main
from tests.support import table

SURVIVAL = "Surv(time, status) ~ sex"


@pytest.mark.parametrize(
    ("method", "data", "formula", "settings"),
    [
        ("kaplan_meier", "BrainCancer", SURVIVAL, {"interval": "log-log"}),
        ("log_rank", "BrainCancer", SURVIVAL, {"rho": 1}),
        ("cox", "BrainCancer", SURVIVAL, {"ties": "breslow"}),
        ("pca", "USArrests", "", {"scale": False}),
        ("complete_matrix", "Cars93", "~ Luggage.room + Length + Width", {}),
        ("kmeans", "iris", "", {"k": [2, 3], "seed": 4}),
        ("hclust", "USArrests", "~ Murder + Rape", {"linkage": "average", "k": 3}),
        ("t_test", "iris", ". ~ Species", {"groups": ["virginica", "setosa"], "pooled": True}),
        ("tukey", "iris", "Sepal.Width ~ Species", {}),
        ("scheffe", "iris", "Sepal.Width ~ Species", {"contrast": [2, -1, -1]}),
        ("permutation_test", "BrainCancer", "gtv ~ sex", {"permutations": 200, "seed": 1}),
        ("resample_fdr", "USArrests", "", {"permutations": 200}),
    ],
)
def test_it_prints_what_python_does(capsys, tmp_path, method, data, formula, settings):
    words = ["fit", data, *filter(None, [formula]), "--method", method]
    for name, value in settings.items():
        words += [f"--{name}", ",".join(map(str, value)) if isinstance(value, list) else str(value)]
    expected = getattr(fh, method)(*filter(None, [formula]), table(data), **settings)
    assert main(words) == 0
    assert capsys.readouterr().out.strip() == str(expected)
    assert main([*words, "--json", "--report", str(tmp_path / "page.html")]) == 0
    record = json.loads(capsys.readouterr().out)
    assert len(record.get("table") or record["coefficients"]) == len(expected.tidy())
    assert "data:image/svg+xml" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--method", "ttest"], "Did you mean `t_test`?"),
        (["--method", "cox"], "cox needs a formula"),
        (["--method", "t_test", "--weights", "Murder"], "t_test has no setting `weights`"),
        (["--method", "t_test", "--save", "unwritten.fhat"], "no model to save"),
    ],
)
def test_refusals(capsys, words, message):
    assert main(["fit", "USArrests", *words]) != 0
    assert message in capsys.readouterr().err
