"""Local regression and additive models."""

from functools import partial

import numpy as np

from benchmarks.job import Job, as_table, normal_columns

SPANS = [0.1, 0.2, 0.3, 0.5, 0.75]


def additive_data(rows, classes=False):
    x, random = normal_columns(rows, 4)
    signal = np.sin(2 * x[:, 0]) + x[:, 1] ** 2 / 3 + np.tanh(2 * x[:, 2]) + x[:, 3] / 2
    return {
        "x": x,
        "y": 1.0 * (signal > random.logistic(size=rows))
        if classes
        else signal + random.normal(size=rows),
    }


def fhat_gam(x, y, family="gaussian"):
    import fhat as fh

    table, formula = as_table(x, y=y), "y ~ " + " + ".join(f"s(x{j}, k = 10)" for j in range(1, 5))
    return lambda: fh.gam(formula, table, family=family).predict(table[:20])


def mgcv(call):
    return f"""
    library(mgcv)
    d <- data.frame(y, x)
    f <- y ~ s(X1, bs = "cr") + s(X2, bs = "cr") + s(X3, bs = "cr") + s(X4, bs = "cr")
    knots <- lapply(d[-1], quantile, seq(0, 1, length = 10), names = FALSE)
    predict({call}, d[1:20, ], type = "response")
    """


def local_data(rows, columns):
    x, random = normal_columns(rows, columns)
    return {"x": x, "y": np.sin(2 * x[:, 0]) + x[:, -1] + random.normal(size=rows)}


def fhat_loess(x, y):
    import fhat as fh

    central = np.flatnonzero(np.abs(x).max(axis=1) < 1.5)[:50]
    return lambda: fh.loess(x, y, span=0.3).predict().to_numpy()[central]


R_LOESS = """
central <- which(apply(abs(x), 1, max) < 1.5)[1:50]
fitted(loess(y ~ x, span = 0.3, statistics = "none"))[central]
"""


def fhat_loess_tuning(x, y):
    import fhat as fh

    folds = np.arange(len(x)) % 10
    return lambda: fh.loess(x, y, span=SPANS, cv=folds).tuning.error


R_LOESS_TUNING = f"""
d <- data.frame(x = x[, 1], y)
fold <- (seq_along(y) - 1) %% 10
misses <- function(span, k) y[fold == k] - predict(
  loess(y ~ x, d[fold != k, ], span = span, statistics = "none"), d[fold == k, ])
sapply(c{tuple(SPANS)}, function(s) mean(unlist(lapply(0:9, misses, span = s))^2, na.rm = TRUE))
"""

# bam rounds each predictor to 1,000 values, and R's loess interpolates between a few fits.
ROUGH = 0.02

JOBS = [
    Job(
        "gam, 4 smooths, smoothness chosen",
        "200,000 × 4",
        partial(additive_data, 200_000),
        {"formula": fhat_gam},
        {"mgcv bam": mgcv("bam(f, data = d, knots = knots, discrete = TRUE)")},
        target=2,
        tolerance=ROUGH,
    ),
    Job(
        "gam, binomial",
        "100,000 × 4",
        partial(additive_data, 100_000, classes=True),
        {"formula": partial(fhat_gam, family="binomial")},
        {"mgcv bam": mgcv("bam(f, binomial, d, knots = knots, discrete = TRUE)")},
        target=2,
        tolerance=ROUGH,
    ),
    Job(
        "gam, small",
        "200 × 4",
        partial(additive_data, 200),
        {"formula": fhat_gam},
        {
            "mgcv bam": mgcv("bam(f, data = d)"),
            "mgcv gam": mgcv('gam(f, data = d, method = "REML")'),
        },
        target=2,
        tolerance=1e-3,
    ),
    Job(
        "loess, fitted values",
        "100,000 × 1",
        partial(local_data, 100_000, 1),
        {"arrays": fhat_loess},
        {"R": R_LOESS},
        target=2,
        tolerance=ROUGH,
    ),
    Job(
        "loess, two predictors",
        "20,000 × 2",
        partial(local_data, 20_000, 2),
        {"arrays": fhat_loess},
        {"R": R_LOESS},
        target=2,
        tolerance=0.1,  # Here R's interpolation is 7% from its own surface = "direct".
    ),
    Job(
        "loess, 5 spans, 10 folds",
        "20,000 × 1",
        partial(local_data, 20_000, 1),
        {"arrays": fhat_loess_tuning},
        {"R": R_LOESS_TUNING},
        target=2,
        tolerance=ROUGH,
    ),
]
