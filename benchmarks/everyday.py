"""Everyday calls beside scikit-learn's, with the same settings: `python -m benchmarks.everyday`.

Words after the command choose methods. The jobs and the tests compare answers; this does not.
"""

import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import (
    cluster,
    cross_decomposition,
    decomposition,
    discriminant_analysis,
    ensemble,
    linear_model,
    naive_bayes,
    neighbors,
    pipeline,
    preprocessing,
    svm,
    tree,
)

import fhat as fh
from benchmarks.job import as_table, duration, markdown_head, markdown_row, normal_columns

SHAPES = {"200 × 10": (200, 10), "2,000 × 20": (2000, 20), "20,000 × 20": (20_000, 20)}
WIDE, LEVELS = "100 × 2,000", "5,000 × 5, 200 levels"
TREES = {"trees": 100}


def scaled(estimator):
    """Standardising first, as fhat does."""
    return pipeline.make_pipeline(preprocessing.StandardScaler(), estimator)


# The response, fhat's settings, the peer, and the shapes that the method does not suit.
METHODS = {
    "lm": ("y", {}, linear_model.LinearRegression(), [WIDE]),
    "logistic": ("label", {}, linear_model.LogisticRegression(C=np.inf, tol=1e-6), [WIDE]),
    "lda": ("label", {}, discriminant_analysis.LinearDiscriminantAnalysis(), []),
    "qda": ("label", {}, discriminant_analysis.QuadraticDiscriminantAnalysis(), [WIDE, LEVELS]),
    "naive_bayes": ("label", {}, naive_bayes.GaussianNB(), []),
    "knn": ("y", {"k": 10}, scaled(neighbors.KNeighborsRegressor(10)), []),
    "ridge": ("y", {"penalty": 0.1}, scaled(linear_model.Ridge()), []),
    "lasso": ("y", {}, scaled(linear_model.LassoCV(cv=10)), []),
    "pls": ("y", {"components": 3}, cross_decomposition.PLSRegression(3), []),
    "tree": (
        "y",
        {"leaves": "all", "min_gain": 0},
        tree.DecisionTreeRegressor(min_samples_leaf=5),
        [],
    ),
    "forest": (
        "y",
        TREES,
        ensemble.RandomForestRegressor(max_features=1 / 3, min_samples_split=6, n_jobs=-1),
        [],
    ),
    "boost": (
        "y",
        TREES | {"splits": 4},
        ensemble.HistGradientBoostingRegressor(max_leaf_nodes=5, early_stopping=False),
        [],
    ),
    "svm": ("label", {"cost": 1, "gamma": 0.05}, scaled(svm.SVC(gamma=0.05)), ["20,000 × 20"]),
    "pca": ("", {}, scaled(decomposition.PCA()), [LEVELS]),
    "kmeans": ("", {"k": 5, "starts": 10}, scaled(cluster.KMeans(5, n_init=10)), [LEVELS]),
}


def tables():
    for name, (rows, columns) in (SHAPES | {WIDE: (100, 2000), LEVELS: (5000, 5)}).items():
        x, random = normal_columns(rows, columns, seed=rows)
        table, y = as_table(x), x[:, :5].sum(axis=1) / 2 + 2 * random.normal(size=rows)
        if name == LEVELS:
            table["g"] = pd.Categorical(random.integers(200, size=rows))
        yield name, table, {"y": y, "label": (y > 0).astype(int)}


def seconds(call):
    """The median of the warm calls in a third of a second."""
    call()
    times = []
    while sum(times) < 0.3:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def ratio(ours, theirs):
    return f"{seconds(theirs) / seconds(ours):.1f}"


def fit_ratios(name, table, responses):
    """Through a table, then arrays. Each call also predicts 20 rows, so no work is put off."""
    response, settings, peer, _ = METHODS[name]
    method, y = getattr(fh, name), responses.get(response)
    whole, x = (
        table.assign(**{response: y}) if response else table,
        pd.get_dummies(table, dtype=float),
    )
    answer = peer.predict if hasattr(peer, "predict") else peer.transform

    def theirs(rows):
        peer.fit(rows, y)
        return answer(rows[:20])

    by_table = ratio(
        lambda: method(f"{response} ~ .", whole, **settings).predict(table[:20]),
        lambda: theirs(pd.get_dummies(table, dtype=float) if "g" in table else table),
    )
    if "g" in table:
        return by_table
    x = np.ascontiguousarray(x)
    by_array = ratio(lambda: method(x, y, **settings).predict(x[:20]), lambda: theirs(x))
    return f"{by_table}, {by_array}"


def later_calls(name, table, responses, path):
    response, settings, peer, _ = METHODS[name]
    whole = table.assign(**{response: responses[response]}) if response else table
    fit, one = getattr(fh, name)(f"{response} ~ .", whole, **settings), table[:1]
    peer.fit(table, responses.get(response))
    answer = peer.predict if hasattr(peer, "predict") else peer.transform
    calls = (
        lambda: str(fit),
        lambda: fit.plot().to_bytes("png"),
        lambda: fh.save(fit, path, intervals=False),
        lambda: fh.load(path),
    )
    return [
        ratio(lambda: fit.predict(one), lambda: answer(one)),
        *map(duration, map(seconds, calls)),
    ]


def main(words):
    warnings.simplefilter("ignore")
    data = list(tables())
    print(
        markdown_head(
            ["Method", *(name for name, *_ in data), "One row", "Print", "Plot", "Save", "Load"]
        )
    )
    with tempfile.TemporaryDirectory() as folder:
        for name in words or METHODS:
            cells = [
                "" if shape in METHODS[name][3] else fit_ratios(name, *rest)
                for shape, *rest in data
            ]
            cells += later_calls(name, *data[1][1:], Path(folder, "fit.fhat"))
            print(markdown_row([f"`{name}`", *cells]), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
