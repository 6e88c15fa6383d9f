"""Saved models open in another process, and in every later release."""

import json
import subprocess
import sys

import pytest

import fhat as fh
from fhat.models import catalogue
from fhat.storage.archive import VERSION
from tests.contract.trials import all_trials
from tests.storage.make_saved import KEPT, answers, makers_of, save_each
from tests.support import TESTS

FILES = sorted(KEPT.glob("*/*.fhat"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_kept_file_opens_whole(path):
    fit, expected = fh.load(path), json.loads(path.with_suffix(".json").read_text())
    # Processors round differently, and networks compute in float32.
    tolerance = 1e-5 if hasattr(fit.model, "network") else 1e-10
    found = answers(fit)
    found["glance"] = {name: found["glance"][name] for name in expected["glance"]}
    for name, values in expected.items():
        if name != "predict" or not isinstance(values[0], str):
            values = pytest.approx(values, rel=tolerance, abs=tolerance, nan_ok=True)
        assert found[name] == values


def test_every_method_has_a_kept_file():
    kept = {path.stem.partition("-")[0] for path in FILES if path.parent.name == f"v{VERSION}"}
    assert kept >= set(catalogue.entries())


LOADER = """
import json, pathlib, sys, fhat
from tests.storage.make_saved import answers
paths = pathlib.Path(sys.argv[1]).glob("*.fhat")
print(json.dumps({path.stem: json.dumps(answers(fhat.load(path))) for path in paths}))
"""


def test_every_method_predicts_identically_in_a_new_process(tmp_path):
    save_each(tmp_path, makers_of({trial.name: trial for trial in all_trials()}.values()))
    command = [sys.executable, "-c", LOADER, tmp_path]
    done = subprocess.run(command, cwd=TESTS.parent, capture_output=True, text=True, check=True)
    expected = {path.stem: path.read_text().strip() for path in tmp_path.glob("*.json")}
    assert len(expected) == len(catalogue.entries())
    assert json.loads(done.stdout) == expected
