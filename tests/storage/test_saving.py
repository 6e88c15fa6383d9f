import hashlib
import io
import json
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fhat as fh
from tests.support import said, table


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    fit = fh.knn("mpg ~ poly(weight, 2) + factor(origin)", table("Auto")[:60], seed=fh.RRandom(1))
    return fh.save(fit, tmp_path_factory.mktemp("saved") / "knn.fhat")


def rewritten(path, target, change_model=lambda text: text, **manifest):
    """A copy with changes, and with a checksum that fits them."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["model.json"] = change_model(members["model.json"].decode()).encode()
    fields = json.loads(members.pop("manifest.json"))
    fields["sha256"] = hashlib.sha256(b"".join(members.values())).hexdigest()
    with zipfile.ZipFile(target, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(fields | manifest)}).items():
            archive.writestr(name, content)
    return target


def test_intervals_and_tuning_survive(tmp_path):
    auto = table("Auto")
    for fit in (fh.lm("log(mpg) ~ ns(weight, 3)", auto), fh.knn("mpg ~ weight + year", auto)):
        loaded = fh.load(fh.save(fit, tmp_path / "fit.fhat"))
        expected = fit.predict(auto, interval="prediction", level=0.9)
        assert loaded.predict(auto, interval="prediction", level=0.9).equals(expected)
        assert loaded.settings == fit.settings
        assert (
            fh.save(loaded, tmp_path / "again.fhat").read_bytes()
            == (tmp_path / "fit.fhat").read_bytes()
        )
    assert loaded.tuning.table.equals(fit.tuning.table)


def test_the_file_holds_no_training_rows(tmp_path):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(30_000, 3)), columns=["a", "b", "y"])
    for fit in (fh.lm("y ~ .", data), fh.lasso("y ~ .", data, cv=np.arange(len(data)) % 5)):
        expected = fit.predict(data[:3], interval="prediction")
        content = fh.save(fit, tmp_path / "fit.fhat").read_bytes()
        assert len(content) < len(data) * 2
        assert not any(value.tobytes() in content for value in data.to_numpy()[:20].ravel())
        loaded = fh.load(tmp_path / "fit.fhat")
        assert loaded.predict(data[:3], interval="prediction").equals(expected)
        with pytest.raises(fh.NotAvailableError, match="training rows"):
            loaded.augment()


def test_a_comparison_saves_its_best_method(tmp_path):
    result = fh.compare("mpg ~ weight", table("Auto"), ["lm"])
    assert said(fh.load(fh.save(result, tmp_path / "best.fhat"))) == said(result.best)


def test_only_fhats_own_fits_are_saved(tmp_path):
    from sklearn.linear_model import Ridge

    with pytest.raises(fh.SettingError, match="Ridge cannot be saved"):
        fh.save(fh.compare("mpg ~ weight", table("Auto"), [Ridge()]), tmp_path / "fit.fhat")
    with pytest.raises(fh.SettingError, match="needs a fit"):
        fh.save(table("Auto"), tmp_path / "fit.fhat")
    assert not list(tmp_path.iterdir())


def test_foreign_damaged_and_newer_files(saved, tmp_path):
    other = tmp_path / "other"
    np.savez(buffer := io.BytesIO(), x=[1])
    for content in (b"", b"mpg,weight\n", buffer.getvalue()):
        other.write_bytes(content)
        with pytest.raises(fh.FileError, match="not an fhat model"):
            fh.load(other)
    other.write_bytes(saved.read_bytes()[:-100])
    with pytest.raises(fh.FileError, match="damaged"):
        fh.load(other)
    with pytest.raises(fh.FileError, match="checksum"):
        fh.load(rewritten(saved, other, sha256="0"))
    with pytest.raises(fh.FileError, match=r"version 99.*Upgrade"):
        fh.load(rewritten(saved, other, version=99))
    with pytest.raises(fh.FileError, match="No such file"):
        fh.load(tmp_path / "absent")


@pytest.mark.parametrize(
    "name", ["os.system", "__main__.main", "core.fit.Summary", "core.fit.warn"]
)
def test_a_file_can_name_only_fhats_records(saved, tmp_path, name):
    def renamed(text):
        return text.replace("models.neighbours.knn.KnnModel", name)

    with pytest.raises(fh.FileError, match="not one of fhat's records"):
        fh.load(rewritten(saved, tmp_path / "other", renamed))


@given(st.data())
def test_any_damage_is_refused_or_harmless(saved, data):
    content = bytearray(saved.read_bytes())
    at = data.draw(st.integers(0, len(content) - 1))
    content[at : at + data.draw(st.integers(0, 40))] = data.draw(st.binary(max_size=8))
    saved.with_name("damaged").write_bytes(content)
    try:
        assert str(fh.load(saved.with_name("damaged"))) == str(fh.load(saved))
    except fh.FileError as error:
        assert "damaged" in str(error)


JSON = st.recursive(st.none() | st.integers() | st.text(max_size=4), st.lists, max_leaves=3)


@given(st.data())
def test_any_edit_loads_or_gets_fhats_own_error(saved, data):
    def edited(text):
        node = document = json.loads(text)
        while True:
            key = data.draw(
                st.sampled_from(list(node if isinstance(node, dict) else range(len(node))))
            )
            if not (
                isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 5))
            ):
                node[key] = data.draw(JSON)
                return json.dumps(document)
            node = node[key]

    try:
        assert isinstance(fh.load(rewritten(saved, saved.with_name("edited"), edited)), fh.Fit)
    except fh.FileError as error:
        assert "damaged" in str(error)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_killing_a_save_leaves_the_old_file_whole(saved, tmp_path):
    (path := tmp_path / "model.fhat").write_bytes(saved.read_bytes())
    script = (
        "import os, signal, sys, numpy, fhat as fh\n"
        "numpy.save = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)\n"
        "fh.save(fh.lm('y ~ x', {'x': [1, 2, 4], 'y': [1, 3, 2]}), sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert path.read_bytes() == saved.read_bytes()
