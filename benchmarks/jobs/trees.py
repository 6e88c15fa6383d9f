"""Trees and their ensembles. Each contender answers with its error on the same test rows."""

from functools import partial

import numpy as np

from benchmarks.job import Job, as_table, normal_columns

TEST_ROWS = 10_000


def data(rows, columns, classes=0, test_rows=TEST_ROWS):
    x, random = normal_columns(rows + test_rows, columns)
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + np.abs(x[:, 3]) + x[:, 4] / 2
    y += random.normal(size=len(x))
    if classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    return {"x": x[:rows], "y": y[:rows], "new": x[rows:], "truth": y[rows:]}


def error(predicted, truth):
    misses = np.asarray(predicted, float) - truth
    return np.mean(misses != 0 if truth.dtype.kind == "i" else misses**2)


def through_arrays(method, settings, x, y, new, truth):
    import pandas as pd

    import fhat as fh

    response = pd.Categorical(y) if y.dtype.kind == "i" else y
    return lambda: error(getattr(fh, method)(x, response, **settings).predict(new), truth)


def through_formula(method, settings, x, y, new, truth):
    import fhat as fh

    train, test = as_table(x, y=y), as_table(new)
    return lambda: error(getattr(fh, method)("y ~ .", train, **settings).predict(test), truth)


def ours(method, formula=False, **settings):
    contenders = {"arrays": partial(through_arrays, method, settings)}
    return contenders | ({"formula": partial(through_formula, method, settings)} if formula else {})


def sklearn_tree(x, y, new, truth):
    from sklearn.tree import DecisionTreeRegressor

    model = DecisionTreeRegressor(min_samples_leaf=5, min_impurity_decrease=0.001 * y.var())
    return lambda: error(model.fit(x, y).predict(new), truth)


def intelex_forest(x, y, new, truth):
    from sklearnex.ensemble import RandomForestClassifier, RandomForestRegressor

    if y.dtype.kind == "i":
        model = RandomForestClassifier(100, max_features=4, n_jobs=-1)
    else:
        model = RandomForestRegressor(100, max_features=6, min_samples_split=6, n_jobs=-1)
    return lambda: error(model.fit(x, y).predict(new), truth)


def lightgbm(subsample, x, y, new, truth):
    import lightgbm

    settings = {
        "objective": "binary" if y.dtype.kind == "i" else "regression",
        "num_leaves": 5,
        "learning_rate": 0.1,
        "min_data_in_leaf": 10,
        "bagging_fraction": subsample,
        "bagging_freq": int(subsample < 1),
        "verbose": -1,
    }

    def run():
        predicted = lightgbm.train(settings, lightgbm.Dataset(x, y), 1000).predict(new)
        return error(predicted > 0.5 if y.dtype.kind == "i" else predicted, truth)

    return run


DBARTS = """
set.seed(1)
mean((dbarts::bart(x, y, new, ntree = 200, ndpost = 500, nskip = 250, nchain = 2, nthread = 2,
                   keeptrainfits = FALSE, verbose = FALSE)$yhat.test.mean - truth)^2)
"""


def forest_job(name, classes):
    return Job(
        name,
        "50,000 × 20",
        partial(data, 50_000, 20, classes),
        ours("forest", formula=not classes, trees=100),
        {"scikit-learn-intelex": intelex_forest},
        target=2 if classes else 2.5,
        tolerance=0.03,
    )


def boost_job(name, subsample, classes=0):
    return Job(
        name,
        "100,000 × 20",
        partial(data, 100_000, 20, classes),
        ours("boost", trees=1000, splits=4, shrinkage=0.1, subsample=subsample),
        {"LightGBM": partial(lightgbm, subsample)},
        target=1,
        tolerance=0.03,
    )


JOBS = [
    Job(
        "tree, unpruned",
        "100,000 × 20",
        partial(data, 100_000, 20),
        ours("tree", leaves="all", min_gain=0.001),
        {"scikit-learn": sklearn_tree},
        target=2,
        tolerance=1e-3,  # scikit-learn rounds the columns to float32
    ),
    forest_job("forest, 100 trees", 0),
    forest_job("forest, 100 trees, two classes", 2),
    forest_job("forest, 100 trees, five classes", 5),
    boost_job("boost, 1,000 trees of 4 splits", 0.5),
    boost_job("boost, the same on all rows", 1),
    boost_job("boost, the same for two classes", 0.5, 2),
    Job(
        "bart, 200 trees, 2 chains of 750 sweeps",
        "2,000 × 10",
        partial(data, 2000, 10, test_rows=1000),
        ours("bart", trees=200, draws=1000, burn_in=250, chains=2),
        {"dbarts": DBARTS},
        target=1,
        tolerance=0.05,
    ),
]
