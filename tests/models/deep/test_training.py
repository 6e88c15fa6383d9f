"""The loop itself, against autograd, torch.optim and algebra."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from torch.nn import functional

import fhat as fh
from fhat.core.public import suited
from fhat.data.prepare import prepare
from fhat.models.deep.backend import settle_device, single_torch_thread
from fhat.models.deep.dense import dropout_mask
from fhat.models.deep.scaling import Scaling
from fhat.models.deep.training import Run
from tests.support import said

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(64, 4))
Y = X @ [2.0, -1.0, 0.1, 0.0] + RANDOM.normal(size=64)
LABELS = RANDOM.choice(["a", "b", "c"], 64)
WEIGHTS = RANDOM.uniform(0.2, 3, 64)
IMAGES = RANDOM.normal(size=(64, 6, 5, 2))
TOKENS = RANDOM.integers(1, 9, (64, 6))


@pytest.fixture
def one_thread():
    """For tests that drive PyTorch themselves."""
    with single_torch_thread():
        yield


def start(function, x, y, weights=None, **settings):
    method = function.build(epochs=1, **{"device": "cpu", **settings})
    return method._start(suited(method, prepare(x, y, method.tasks, weights)), 1)


@pytest.mark.parametrize("activation", ["relu", "sigmoid", "tanh"])
@pytest.mark.parametrize("y", [Y, LABELS], ids=["numbers", "classes"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_full_batch_training_is_that_of_autograd_and_torch_adam(activation, y, weights, one_thread):
    settings = {"layers": [5, 3], "batch_size": 64, "learning_rate": 0.01}
    run = start(
        fh.neural_net, X, y, weights, activation=activation, ridge=0.1, lasso=0.02, **settings
    )
    twin = [values.double().requires_grad_() for values in run.views(run.weights)]
    optimiser = torch.optim.Adam(twin, 0.01)
    shares = torch.tensor(np.ones(64) / 64 if weights is None else weights / weights.sum())
    for _ in range(10):
        values = torch.tensor((X - X.mean(0)) / X.std(0))
        for matrix, bias in (twin[:2], twin[2:4]):
            values = getattr(torch, activation)(values @ matrix + bias)
        outputs = values @ twin[4] + twin[5]
        if y is Y:
            losses = (outputs[:, 0] - torch.tensor((Y - Y.mean()) / Y.std(ddof=1))) ** 2 / 2
        else:
            codes = torch.tensor(np.unique(y, return_inverse=True)[1])
            losses = functional.cross_entropy(outputs, codes, reduction="none")
        penalty = sum(0.1 / 2 * (w**2).sum() + 0.02 * w.abs().sum() for w in twin[::2])
        optimiser.zero_grad()
        (losses @ shares + penalty).backward()
        optimiser.step()
    run.train_to(10)
    for found, expected in zip(run.views(run.weights), twin, strict=True):
        assert_allclose(found, expected.detach(), atol=1e-5)  # float32 against float64
    assert run.losses[-1] == pytest.approx(
        (losses @ shares).item() * (2 * Y.var(ddof=1) if y is Y else 1), rel=1e-5
    )


NETWORKS = {
    "dense": (fh.neural_net, X, {}),
    "cnn": (fh.cnn, IMAGES, {"filters": [3, 2], "shift": 0.1, "flip": True}),
    "rnn": (fh.rnn, IMAGES[..., 0], {}),
    "gru": (fh.rnn, IMAGES[..., 0], {"cell": "gru"}),
    "lstm": (fh.lstm, TOKENS, {}),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_the_gradient_under_dropout_is_the_slope_of_the_loss(name, one_thread):
    function, x, settings = NETWORKS[name]
    run = start(function, x, LABELS, layers=[7], activation="tanh", dropout=0.3, **settings)
    (piece,), origin = run.pieces, run.weights.clone()
    state = piece.random.bit_generator.state

    def loss_at(step):
        piece.random.bit_generator.state = state
        run.weights.copy_(origin + step)
        piece.loss.zero_()
        piece.differentiate(np.arange(64))
        return piece.loss.item()

    loss_at(0)
    gradient = piece.gradient.clone()
    for part in range(0, len(run.shapes), 2):
        direction = torch.zeros_like(gradient)
        own = run.views(gradient)[part]
        run.views(direction)[part].copy_(own / own.norm())
        slope = (loss_at(0.01 * direction) - loss_at(-0.01 * direction)) / 0.02
        assert slope == pytest.approx(own.norm().item(), rel=0.03)  # a difference, in float32


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("y", [Y, LABELS], ids=["numbers", "classes"])
def test_a_step_runs_on_a_device_other_than_the_cpu(name, y):
    """PyTorch's `meta` device has shapes but no numbers, and refuses to mix with CPU tensors."""
    function, x, settings = NETWORKS[name]
    run = start(function, x, y, WEIGHTS, dropout=0.3, ridge=0.1, lasso=0.1, **settings)
    sample = prepare(x, y, ("regression", "classification"), WEIGHTS)
    run = Run(run.network, replace(run.plan, device="meta"), sample)
    run._step(run._gradient(np.arange(8)), 8)
    assert run.average.device.type == "meta"


def test_without_hidden_layers_it_is_ridge_regression():
    fit = fh.neural_net(X, Y, layers=[], ridge=0.5, batch_size=64, epochs=600)
    z = (X - X.mean(0)) / X.std(0)
    slopes = np.linalg.solve(z.T @ z / 64 + 0.5 * np.eye(4), z.T @ Y / 64)
    assert_allclose(fit.predict(), Y.mean() + z @ slopes, atol=1e-3)


def test_dropout_keeps_the_expected_total():
    mask = dropout_mask(torch.empty(999, 101), 0.3, np.random.default_rng(0), "cpu").numpy()
    assert np.mean(mask == 0) == pytest.approx(0.3, abs=0.005)
    assert mask.max() == pytest.approx(1 / 0.7, rel=1e-4)


def test_groups_of_columns_share_a_scale_and_constants_vanish():
    x = np.random.default_rng(0).normal([1e9, 0, 1e9 + 5, 0], [1, 0, 2, 0], (40_000, 4)) + 0.1
    scaled = Scaling.standard(x, np.array([0, 1, 0, 1]))(x)
    pair = x[:, ::2] - 1e9
    assert_allclose(scaled[:, ::2], (pair - pair.mean()) / pair.std(), atol=1e-5)
    assert not scaled[:, 1::2].any()


def test_sparse_and_dense_input_train_alike():
    x = np.where(np.abs(X) > 1.5, X, 0)
    settings = {"scale": False, "epochs": 3, "batch_size": 2, "learning_rate": 0.003}
    fits = [fh.neural_net(form(x), Y, **settings) for form in (np.asarray, sparse.csr_array)]
    for fit in fits:
        for form in (np.asarray, sparse.csc_array):
            assert_allclose(fit.predict(form(x)), fits[0].predict(), atol=1e-4)


def test_a_network_spread_over_the_pool_is_the_same_on_any_number_of_threads():
    x, found = np.random.default_rng(0).normal(size=(128, 24, 24)), []
    try:
        for threads in (1, 2):
            fh.set_threads(threads)
            run = start(fh.cnn, x, np.tile(LABELS, 2), shift=0.1)
            run.train_to(1)
            found.append(run.weights)
    finally:
        fh.set_threads(None)
    assert len(run.pieces) > 1
    assert_array_equal(*found)


def test_the_pieces_of_a_batch_add_up_to_its_gradient(one_thread):
    x = np.random.default_rng(0).normal(size=(64, 24, 24))
    run = start(fh.cnn, x, LABELS, dropout=0)
    in_pieces = run._gradient(np.arange(33)).clone()
    run.pieces[0].differentiate(np.arange(33))
    assert_allclose(in_pieces, run.pieces[0].gradient, atol=1e-4)


def test_the_seed_alone_decides_and_torch_is_left_as_it_was():
    def predictions(seed):
        return fh.rnn(IMAGES[..., 0], Y, epochs=2, dropout=0.2, seed=seed).predict()

    first = predictions(1)
    torch.manual_seed(99)
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    with torch.no_grad():
        assert_array_equal(predictions(1), first)
    assert not np.allclose(predictions(2), first)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize("epochs", [5, None])
def test_a_diverging_loss_is_an_error(epochs):
    with pytest.raises(fh.SettingError, match=r"diverged in epoch 1.*learning_rate well below 100"):
        fh.neural_net(X, Y, learning_rate=100, epochs=epochs)


def test_a_loss_that_ends_far_too_high_is_a_doubt():
    assert "has not settled" in said(fh.neural_net(X, Y, learning_rate=0.7, epochs=1))


def test_auto_takes_a_gpu_only_if_there_is_one(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert (settle_device("auto"), settle_device("cuda:1")) == ("cuda", "cuda:1")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    fit = fh.neural_net(X, Y, epochs=1)
    assert fit.settings["device"] == "cpu"
    with pytest.raises(fh.SettingError, match="no such GPU"):
        fh.neural_net(X, Y, device="cuda")
    from_elsewhere = replace(fit, model=replace(fit.model, device="cuda"))
    assert_array_equal(from_elsewhere.predict(), fit.predict())


WITHOUT_TORCH = """
import sys

class Absent:
    def find_spec(self, name, *_):
        if name.partition(".")[0] in ("torch", "transformers"):
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent())
import fhat as fh

x, y = [0, 1, 3, 7], [1, 4, 2, 9]
print(fh.min_norm_spline(x, y, df=2).n, fh.bag_of_words(["a b"]).shape, fh.load(sys.argv[1]).n)
calls = [lambda f=f: f(x, y) for f in (fh.neural_net, fh.cnn, fh.rnn, fh.lstm)]
calls += [lambda: fh.classify_images("."), lambda: fh.load(sys.argv[1]).predict([x])]
for call in calls:
    try:
        call()
    except fh.MissingExtraError as error:
        print(error)
"""


def test_without_the_extra_the_rest_works_and_networks_say_how_to_install_it(tmp_path):
    fh.save(fh.neural_net(X, Y, epochs=1), path := tmp_path / "net.fhat")
    done = subprocess.run([sys.executable, "-c", WITHOUT_TORCH, path], capture_output=True)
    first, *refusals = done.stdout.decode().splitlines() or [done.stderr]
    assert first == "4 (1, 2) 64"
    assert ["fhat[deep]" in line for line in refusals] == [True] * 6
