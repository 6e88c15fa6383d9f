"""K-nearest neighbours."""

from functools import partial

import numpy as np

from benchmarks.job import Job, normal_columns


def data(rows, columns, queries):
    x, random = normal_columns(rows + queries, columns, correlation=0)
    y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + random.normal(size=len(x))
    return {"x": x[:rows], "y": y[:rows], "new": x[rows:]}


def fhat_tuning(x, y, new):
    import fhat as fh

    folds = np.arange(len(x)) * 10 // len(x)
    return lambda: fh.knn(x, y, k=range(1, 51), cv=folds, scale=False).tuning.error


def grid_search(x, y, new):
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import KNeighborsRegressor

    grid, scoring = {"n_neighbors": range(1, 51)}, "neg_mean_squared_error"
    search = GridSearchCV(KNeighborsRegressor(), grid, scoring=scoring, cv=10, n_jobs=-1)
    return lambda: -search.fit(x, y).cv_results_["mean_test_score"]


def fhat_queries(x, y, new):
    import fhat as fh

    return lambda: fh.knn(x, y, k=10, scale=False).predict(new)


def intelex_queries(x, y, new):
    from sklearnex.neighbors import KNeighborsRegressor

    return lambda: KNeighborsRegressor(10).fit(x, y).predict(new)


def scipy_queries(x, y, new):
    from scipy.spatial import KDTree

    return lambda: y[KDTree(x).query(new, 10, workers=-1)[1]].mean(axis=1)


def sklearn_queries(x, y, new):
    from sklearn.neighbors import KNeighborsRegressor

    return lambda: KNeighborsRegressor(10, n_jobs=-1).fit(x, y).predict(new)


JOBS = [
    Job(
        "knn, K = 1 to 50, 10 folds",
        "10,000 × 6",
        partial(data, 10_000, 6, 1),
        {"arrays": fhat_tuning},
        {"GridSearchCV": grid_search},
        target=50,
    ),
    Job(
        "knn, 50,000 queries",
        "200,000 × 6",
        partial(data, 200_000, 6, 50_000),
        {"arrays": fhat_queries},
        {"scikit-learn-intelex": intelex_queries, "SciPy": scipy_queries},
        target=2,
    ),
    Job(
        "knn, 10,000 queries",
        "50,000 × 64",
        partial(data, 50_000, 64, 10_000),
        {"arrays": fhat_queries},
        {"scikit-learn-intelex": intelex_queries, "scikit-learn": sklearn_queries},
        target=1.5,
    ),
]
