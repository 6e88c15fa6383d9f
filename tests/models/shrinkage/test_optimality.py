"""Every solver's answers satisfy the optimality conditions, along whole paths."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

import fhat as fh
from fhat.numerics import penalised_path

FAMILIES = ["gaussian", "binomial", "multinomial", "poisson", "cox"]


def problem(family, rows, columns, seed=0, density=1.0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns)) + random.normal(size=(rows, 1))
    x *= random.random(x.shape) < density
    signal = x[:, 0] - x[:, 1] + 0.5 * x[:, 2]
    x *= random.uniform(0.2, 5, columns)
    x[:, 4], x[:, 5] = x[:, 0], 0.1  # a copy, and a constant
    noisy = signal + random.normal(size=rows)
    y = {
        "gaussian": 50 + 3 * noisy,
        "binomial": noisy > 0.5,
        "multinomial": np.array(list("abc"))[np.digitize(noisy, [-0.7, 0.7])],
        "poisson": random.poisson(np.exp(signal / 2)),
        "cox": np.column_stack([np.ceil(5 * np.exp(-noisy)), random.random(rows) < 0.8]),
    }[family]
    return x, y, random.uniform(0.5, 2, rows)


def residuals(family, y, eta, shares):
    """Minus the gradient of the mean loss by each row's linear predictors (rows, classes)."""
    if family == "multinomial":
        return ((y[:, None] == np.unique(y)) - special.softmax(eta, axis=1)) * shares[:, None]
    eta = eta[:, 0]
    if family == "cox":
        hazards = (y[:, 0] >= y[:, :1]) * shares * np.exp(eta - eta.max())
        events = y[:, 1] * shares
        return (events - events @ (hazards / hazards.sum(axis=1, keepdims=True)))[:, None]
    mean = {"gaussian": np.positive, "binomial": special.expit, "poisson": np.exp}[family](eta)
    return ((y - mean) * shares)[:, None]


def assert_optimal(fit, x, y, weights, tolerance, step=1, penalties=None):
    family, ratio = fit.settings["family"], fit.settings["l1_ratio"]
    shares = weights / weights.sum()
    spread = np.sqrt(shares @ (x - shares @ x) ** 2)
    varies = np.ptp(x, axis=0) > 0
    size = spread if fit.settings["scale"] else np.ones(len(spread))
    unit = np.sqrt(shares @ (y - shares @ y) ** 2) if family == "gaussian" else 1.0
    factors = 1.0 * ~np.isin(fit.design.columns, fit.settings["keep"])
    factors /= factors.mean()
    penalties = penalties or fit.path["penalty"].to_numpy()[::step]
    table = fit.coef_at(penalties)
    tables = table.to_numpy().reshape(len(penalties), -1, table.shape[1])
    for penalty, coef in zip(penalties, tables, strict=True):
        slopes = coef[:, -x.shape[1] :]
        left = residuals(family, y, x @ slopes.T + (0 if family == "cox" else coef[:, 0]), shares)
        pull = left.T @ x - penalty * factors * (1 - ratio) * slopes * size**2 / unit
        limit = penalty * factors * ratio * size
        excess = np.where(slopes == 0, np.abs(pull) - limit, np.abs(pull - limit * np.sign(slopes)))
        assert (excess[:, varies] / spread[varies]).max() < tolerance * unit, penalty
        assert np.abs(left.sum(axis=0)).max() < tolerance * unit
        assert not slopes[:, ~varies].any()
    return tables


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("shape", [(150, 12), (40, 300)], ids=["tall", "wide"])
@pytest.mark.parametrize("ratio", [1, 0.5, 0])
def test_whole_paths_are_optimal(family, shape, ratio):
    x, y, weights = problem(family, *shape)
    fit = fh.elastic_net(x, y, penalty=1, l1_ratio=ratio, family=family, weights=weights)
    tables = assert_optimal(fit, x, y, weights, 1e-8)
    if ratio:
        slopes = tables[..., -shape[1] :]
        assert not slopes[0].any()
        assert slopes[1].any()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("shape", [(150, 12), (40, 200)], ids=["tall", "wide"])
@pytest.mark.parametrize("ratio", [1, 0])
def test_unpenalised_terms_and_unscaled_columns(family, shape, ratio):
    x, y, weights = problem(family, *shape, seed=1)
    settings = {"l1_ratio": ratio, "family": family, "keep": ["x3", "x8"], "scale": False}
    fit = fh.elastic_net(x, y, penalty=1, weights=weights, **settings)
    tables = assert_optimal(fit, x, y, weights, 1e-8, step=7)
    assert tables[0, 0, 7 - shape[1]] != 0


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("ratio", [1, 0])
def test_sparse_columns_are_optimal(family, ratio, monkeypatch):
    monkeypatch.setattr(penalised_path, "_MOST_SPARSE_WORK", 0)  # as if the table were large
    x, y, weights = problem(family, 200, 220, density=0.15)
    settings = {"penalty": 0.05, "l1_ratio": ratio, "family": family, "weights": weights}
    fit, dense = (
        fh.elastic_net(sparse.csr_array(x), y, **settings),
        fh.elastic_net(x, y, **settings),
    )
    assert sparse.issparse(fit.sample.x)
    assert_optimal(fit, x, y, weights, 1e-7, step=20)
    how = "predict_proba" if fit.classes else "predict"
    found, expected = getattr(fit, how)(sparse.csr_array(x[:9])), getattr(dense, how)(x[:9])
    assert_allclose(found, expected, 1e-6, 1e-6)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("shape", [(400, 8), (40, 60)], ids=["tall", "wide"])
@pytest.mark.parametrize("ratio", [1, 0])
def test_a_lone_small_penalty_is_optimal_without_the_path_above_it(family, shape, ratio):
    x, y, weights = problem(family, *shape, seed=2)
    x[0, 1] *= 30
    fit = fh.elastic_net(x, y, penalty=1e-4, l1_ratio=ratio, family=family, weights=weights)
    assert not fit.doubts
    assert_optimal(fit, x, y, weights, 1e-8, penalties=[1e-4])
