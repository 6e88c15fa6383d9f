"""The method on the architecture page costs one file and one catalogue entry."""

import re
import sys

import pytest
from sklearn.base import clone

import fhat as fh
import fhat.models
from fhat.cli.app import main
from fhat.models import catalogue
from tests.contract import test_contract as contract
from tests.contract.trials import Trial
from tests.support import TESTS, table


@pytest.fixture(autouse=True)
def added(tmp_path, monkeypatch):
    page = (TESTS.parent / "docs" / "architecture.md").read_text(encoding="utf-8")
    (source,) = re.findall(r"^```py\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    (entry,) = re.findall(r"`(Entry\(.*?\))`", page)
    (family := tmp_path / "example").mkdir()
    (family / "kernel_mean.py").write_text(source, encoding="utf-8")
    (family / "__init__.py").write_text(
        f"from fhat.models.catalogue import Entry\nMETHODS = [{entry}]"
    )
    monkeypatch.setattr(fhat.models, "__path__", [*fhat.models.__path__, str(tmp_path)])
    catalogue.entries.cache_clear()
    yield
    catalogue.entries.cache_clear()
    for name in ("fhat.models.example", "fhat.models.example.kernel_mean"):
        sys.modules.pop(name, None)


def test_it_passes_the_contract(tmp_path):
    checks = [check for name, check in vars(contract).items() if name.startswith("test_")]
    by_arguments = {("trial",): [], ("trial", "tmp_path"): [tmp_path]}
    ran = 0
    for check in checks:
        arguments = check.__code__.co_varnames[: check.__code__.co_argcount]
        if arguments in by_arguments:
            check(Trial("kernel_mean"), *by_arguments[arguments])
            ran += 1
    assert ran >= 8


def test_it_joins_the_command_line(tmp_path, capsys):
    saved = str(tmp_path / "best.fhat")
    assert (
        main(["compare", "Auto", "mpg ~ weight", "--methods", "kernel_mean", "--save", saved]) == 0
    )
    assert "bandwidth = " in capsys.readouterr().out
    assert main(["predict", saved, "Auto"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 1 + 392


def test_it_joins_the_bootstrap_simulation_and_scikit_learn():
    auto, method = table("Auto"), catalogue.find("kernel_mean")
    fit = method("mpg ~ weight", auto, bandwidth=0.3)
    resampled = fh.bootstrap(fit, repeats=20, statistic=lambda refit: refit.predict(auto[:1]))
    assert resampled.tidy()["std_error"].item() > 0
    assert fh.bias_variance(method, "curved", repeats=10).table["bias2"].max() > 0
    adapter = clone(fh.sklearn.Regressor("kernel_mean", bandwidth=0.3))
    predicted = adapter.fit(auto[["weight"]], auto["mpg"]).predict(auto[["weight"]])
    assert predicted == pytest.approx(fit.predict(auto).to_numpy())
