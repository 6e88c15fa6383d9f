"""neural_net beside a PyTorch DataLoader loop and scikit-learn's MLP.

All train the same layers by Adam, with the same batches, epochs and learning rate, in float32.
Their random numbers differ, so what they must agree on is the test R², or the test accuracy.
"""

from functools import partial
from itertools import pairwise

import numpy as np

from benchmarks.job import Job, as_table, normal_columns

TEST_ROWS, LEARNING_RATE = 5000, 0.002


def network_data(rows, columns, classes):
    x, random = normal_columns(rows + TEST_ROWS, columns)
    units = x @ random.normal(size=(columns, 4)) / np.sqrt(columns)
    y = 2 * units[:, 0] + np.abs(units[:, 1:]).sum(axis=1) + random.normal(0, 0.5, len(x))
    y = (y > np.median(y)).astype(np.int64) if classes else (y - y.mean()) / y.std()
    return {"x": x[:rows], "y": y[:rows], "new": x[rows:], "truth": y[rows:]}


def quality(predicted, truth):
    if truth.dtype.kind == "i":
        return np.mean(predicted == truth)
    return 1 - np.mean((predicted - truth) ** 2) / truth.var()


def fhat_network(x, y, new, truth, layers, batch, epochs, formula):
    import pandas as pd

    import fhat as fh

    y = pd.Categorical(y) if y.dtype.kind == "i" else y
    data, new = (("y ~ .", as_table(x, y=y)), as_table(new)) if formula else ((x, y), new)
    settings = {"layers": layers, "batch_size": batch, "epochs": epochs, "dropout": 0}

    def run():
        fit = fh.neural_net(*data, learning_rate=LEARNING_RATE, device="cpu", **settings)
        return quality(fit.predict(new).to_numpy(), truth)

    return run


def data_loader_loop(x, y, new, truth, layers, batch, epochs):
    import torch
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset

    classes = y.dtype.kind == "i"
    x, new = (torch.tensor(values, dtype=torch.float32) for values in (x, new))
    y = torch.tensor(y) if classes else torch.tensor(y, dtype=torch.float32)[:, None]

    def run():
        torch.manual_seed(0)
        sizes = pairwise([x.shape[1], *layers, 1 + classes])
        network = nn.Sequential(*[each for s in sizes for each in (nn.Linear(*s), nn.ReLU())][:-1])
        optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE)
        loss = nn.CrossEntropyLoss() if classes else nn.MSELoss()
        loader = DataLoader(TensorDataset(x, y), batch, shuffle=True)
        for _ in range(epochs):
            for inputs, targets in loader:
                optimiser.zero_grad()
                loss(network(inputs), targets).backward()
                optimiser.step()
        with torch.no_grad():
            outputs = network(new).numpy()
        return quality(outputs.argmax(axis=1) if classes else outputs[:, 0], truth)

    return run


def sklearn_mlp(x, y, new, truth, layers, batch, epochs):
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    classes = y.dtype.kind == "i"
    x, new, y = x.astype(np.float32), new.astype(np.float32), y if classes else y.astype(np.float32)
    network = (MLPClassifier if classes else MLPRegressor)(
        hidden_layer_sizes=layers,
        alpha=0,
        batch_size=batch,
        learning_rate_init=LEARNING_RATE,
        max_iter=epochs,
        n_iter_no_change=epochs,
        random_state=0,
    )
    return lambda: quality(network.fit(x, y).predict(new), truth)


def beside_both(rows, columns, classes, **network):
    ours = {
        through: partial(fhat_network, formula=through == "formula", **network)
        for through in ("arrays", "formula")
    }
    layers = " + ".join(map(str, network["layers"]))
    return [
        Job(
            f"neural_net, {layers} units, batches of {network['batch']}, beside {peer}",
            f"{rows:,} × {columns}",
            partial(network_data, rows, columns, classes),
            {through: ours[through] for through in interfaces},
            {peer: partial(contender, **network)},
            target,
            tolerance=0.03,
        )
        for peer, contender, interfaces, target in (
            ("a DataLoader loop", data_loader_loop, ("arrays", "formula"), 2),
            ("scikit-learn", sklearn_mlp, ("arrays",), 1),
        )
    ]


JOBS = [
    *beside_both(2000, 20, False, layers=[64], batch=32, epochs=40),
    *beside_both(100_000, 50, True, layers=[128, 64], batch=256, epochs=3),
]
