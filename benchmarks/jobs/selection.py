"""Subset selection, the lasso, ridge, PCR and PLS. Tuned jobs share their folds and their grid."""

from functools import partial

import numpy as np

from benchmarks.job import Job, as_table, normal_columns


def sparse_effects(rows, columns, binary=False, ridge=False):
    """Ten columns matter. The grid is glmnet's own."""
    x, random = normal_columns(rows, columns)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    signal = x[:, :10] @ random.normal(size=10)
    y = signal + 3 * random.normal(size=rows)
    if binary:
        y = (random.logistic(size=rows) < signal / 2).astype(float)
    top = np.abs((y - y.mean()) @ x).max() / rows * (1000 if ridge else 1)
    grid = top * np.logspace(0, -4 if rows >= columns else -2, 100)
    return {"x": x, "y": y, "grid": grid, "fold": (random.permutation(rows) % 10).astype(float)}


def ours(method, answer, settings):
    """`settings(grid, fold)` gives the method's settings."""

    def arrays(x, y, grid, fold):
        import fhat as fh

        return lambda: answer(getattr(fh, method)(x, y, **settings(grid, fold)))

    def formula(x, y, grid, fold):
        import fhat as fh

        table = as_table(x, y=y)
        return lambda: answer(getattr(fh, method)("y ~ .", table, **settings(grid, fold)))

    return {"arrays": arrays, "formula": formula}


def errors(fit):
    return fit.tuning.table["error"].to_numpy()


def on_grid(grid, fold, **others):
    return {"penalty": grid, "cv": fold, **others}


def on_counts(grid, fold):
    return {"components": range(1, 31), "cv": fold}


def sklearn_lasso(x, y, grid, fold):
    from sklearn.linear_model import LassoCV
    from sklearn.model_selection import PredefinedSplit

    model = LassoCV(alphas=grid, cv=PredefinedSplit(fold), n_jobs=-1)
    return lambda: model.fit(x, y).mse_path_.mean(axis=1)


def sklearn_ridge(x, y, grid, fold):
    """Its fastest way is leave-one-out, whose errors differ a little from those of 10 folds."""
    from sklearn.linear_model import RidgeCV

    model = RidgeCV(alphas=grid * len(y) / y.std(), store_cv_results=True)
    return lambda: model.fit(x, y).cv_results_.mean(axis=0)


def glmnet(options=""):
    return f"library(glmnet); cv.glmnet(x, y, lambda = grid, foldid = fold + 1{options})$cvm"


def r_pls(function):
    return (
        "library(pls); segments <- split(seq_along(y), fold); "
        f"{function}(y ~ x, ncomp = 30, scale = TRUE, validation = 'CV', segments = segments)"
        "$validation$PRESS / length(y)"
    )


# The peers' descents stop early, which moves their errors in the third or fourth digit.
JOBS = [
    Job(
        "lasso, tall, 100 penalties, 10 folds",
        "100,000 × 100",
        partial(sparse_effects, 100_000, 100),
        ours("lasso", errors, on_grid),
        {"scikit-learn": sklearn_lasso},
        target=20,
        tolerance=1e-3,
    ),
    Job(
        "lasso, wide, 100 penalties, 10 folds",
        "400 × 10,000",
        partial(sparse_effects, 400, 10_000),
        ours("lasso", errors, on_grid),
        {"glmnet": glmnet()},
        target=2,
        tolerance=1e-2,
    ),
    Job(
        "lasso, binomial, 100 penalties, 10 folds",
        "20,000 × 100",
        partial(sparse_effects, 20_000, 100, binary=True),
        ours("lasso", errors, partial(on_grid, family="binomial", metric="deviance")),
        {"glmnet": glmnet(", family = 'binomial'")},
        target=2,
        tolerance=1e-3,
    ),
    Job(
        "subset, exhaustive",
        "2,000 × 40",
        partial(sparse_effects, 2000, 40),
        ours("subset", lambda fit: fit.path["rss"], lambda grid, fold: {"criterion": "bic"}),
        {"leaps": "library(leaps); summary(regsubsets(x, y, nvmax = 40))$rss"},
        target=2,
    ),
    Job(
        "ridge, 100 penalties, 10 folds",
        "50,000 × 100",
        partial(sparse_effects, 50_000, 100, ridge=True),
        ours("ridge", errors, on_grid),
        {"scikit-learn": sklearn_ridge, "glmnet": glmnet(", alpha = 0")},
        target=2,
        tolerance=1e-3,
    ),
    Job(
        "pcr, 30 components, 10 folds",
        "20,000 × 100",
        partial(sparse_effects, 20_000, 100),
        ours("pcr", errors, on_counts),
        {"R pls": r_pls("pcr")},
        target=2,
    ),
    Job(
        "pls, 30 components, 10 folds",
        "20,000 × 100",
        partial(sparse_effects, 20_000, 100),
        ours("pls", errors, on_counts),
        {"R pls": r_pls("plsr")},
        target=2,
    ),
]
