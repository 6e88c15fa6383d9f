"""A real cluster of worker processes, on loopback."""

import os
import signal
import socket
import time
from dataclasses import dataclass

import dask.dataframe
import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.linear_model import LinearRegression

import fhat as fh
from fhat.cli.app import main
from fhat.core.executors import spread
from tests.contract.trials import make_data
from tests.support import table

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_results_are_those_of_one_machine(client):
    auto = table("Auto")
    fit = fh.knn("mpg ~ ns(weight, 2) + year", auto)
    calls = [
        lambda **o: fh.compare("mpg ~ weight + year", auto, ["lm", "knn", "lasso"], **o).table,
        lambda **o: fh.cross_validate(fit, repeats=2, **o).predictions,
        lambda **o: fh.bootstrap(fh.logistic("I(mpg > 23) ~ weight", auto), repeats=60, **o).tidy(),
        lambda **o: fh.bootstrap(lambda rows: rows["mpg"].median(), auto, repeats=60, **o).tidy(),
        lambda **o: fh.bias_variance("knn", "curved", repeats=40, **o).table,
    ]
    for call in calls:
        assert call(executor=client).equals(call())


def test_a_dask_table_is_fitted_on_the_workers(client):
    home, data = os.getpid(), make_data(400).reset_index(drop=True)

    def only_elsewhere(part):
        assert os.getpid() != home
        return part

    parts = dask.dataframe.from_pandas(data, npartitions=3)
    parts = parts.map_partitions(only_elsewhere, meta=parts)
    responses = {fh.lm: "y", fh.logistic: "three", fh.glm: "label", fh.lasso: "y", fh.lda: "label"}
    with dask.config.set(scheduler=client.get):
        for method, response in responses.items():
            ours, theirs = (method(f"{response} ~ a + b + g", rows) for rows in (parts, data))
            np.testing.assert_allclose(ours.coef, theirs.coef, rtol=1e-8)
        np.testing.assert_allclose(fh.pca(parts).loadings, fh.pca(data).loadings, atol=1e-12)


def test_the_data_is_sent_once(client):
    sendings = []

    @dataclass
    class Counted:
        def __reduce__(self):
            sendings.append(1)
            return int, (7,)

    def sent_for(tasks):
        sendings.clear()
        assert list(spread(pow, Counted(), range(tasks), client)) == [7**n for n in range(tasks)]
        return len(sendings)

    assert sent_for(40) == sent_for(1)


def test_killing_a_worker_changes_nothing(client, tmp_path):
    home, mark = os.getpid(), tmp_path / "killed"

    class Fatal(LinearRegression):
        def fit(self, X, y):
            if os.getpid() != home and not mark.exists():
                mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(0.01)
            return super().fit(X, y)

    arguments = "mpg ~ weight + year", table("Auto"), {"knn": {}, "fatal": Fatal(), "lm": {}}
    found = fh.compare(*arguments, executor=client)
    assert mark.exists()
    assert found.table.equals(fh.compare(*arguments).table)


def test_an_error_on_a_worker_keeps_its_message(client):
    fit = fh.knn("y ~ x", {"x": np.arange(10), "y": np.arange(10) % 3}, k=10)
    with pytest.raises(fh.DataError, match="k=10 needs 10 training rows"):
        fh.cross_validate(fit, executor=client)


def test_the_command_line(client, capsys):
    command = ["compare", "Auto", "mpg ~ weight", "--methods", "lm,knn"]
    assert main([*command, "--scheduler", client.scheduler.address]) == 0
    remote = capsys.readouterr().out
    assert main(command) == 0
    assert remote == capsys.readouterr().out


def test_a_scheduler_that_is_not_there(monkeypatch, capsys):
    monkeypatch.setattr("fhat.cli.cluster._PATIENCE_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert main(["compare", "Auto", "mpg ~ weight", "--scheduler", address]) == 1
    assert "No Dask workers answer" in capsys.readouterr().err


def test_an_executor_must_be_a_client():
    with pytest.raises(fh.SettingError, match="Dask client"):
        fh.cross_validate(fh.lm("mpg ~ weight", table("Auto")), executor=4)
