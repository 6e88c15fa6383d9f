"""Support vector machines."""

from functools import partial

import numpy as np

from benchmarks.job import Job, normal_columns

GRID = {"cost": [0.1, 1, 10, 100], "gamma": [0.01, 0.1, 1]}


def data(rows, columns):
    x, random = normal_columns(rows, columns)
    score = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + x[:, 3] + random.normal(0, 0.5, rows)
    return {"x": x, "y": (score > 0.3).astype(int)}


def fhat_tuning(x, y):
    import fhat as fh

    folds = np.arange(len(x)) * 10 // len(x)
    return lambda: fh.svm(x, y > 0, **GRID, cv=folds).tuning.error


def grid_search(x, y):
    from sklearn.model_selection import GridSearchCV, KFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    grid = {"svc__C": GRID["cost"], "svc__gamma": GRID["gamma"]}
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=KFold(10), n_jobs=-1)
    return lambda: 1 - search.fit(x, y).cv_results_["mean_test_score"]


def fhat_linear(x, y):
    import fhat as fh

    return lambda: fh.svm(x, y > 0, kernel="linear", cost=1, scale=False).coef[1:]


def liblinear(x, y):
    from sklearn.svm import LinearSVC

    return lambda: LinearSVC(loss="hinge", max_iter=100_000, tol=1e-2).fit(x, y).coef_


JOBS = [
    Job(
        "svm, 4 costs x 3 gammas, 10 folds",
        "3,000 × 10",
        partial(data, 3000, 10),
        {"arrays": fhat_tuning},
        {"GridSearchCV": grid_search},
        target=2,
        tolerance=0.01,  # Both solvers stop at 1e-3, so a few rows may change sides.
    ),
    Job(
        "svm, linear",
        "50,000 × 20",
        partial(data, 50_000, 20),
        {"arrays": fhat_linear},
        {"LinearSVC": liblinear},
        target=2,
        tolerance=0.01,  # liblinear penalises the intercept.
    ),
]
