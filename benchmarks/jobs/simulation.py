"""The bias-variance simulation, and the first look at a table."""

from functools import partial

import numpy as np

from benchmarks.job import Job, as_table, normal_columns

REPEATS = 1000


def design():
    return {"x": np.linspace(0, 1, 50), "dfs": np.arange(2.0, 20)}


def fhat_tradeoff(sampled, x, dfs):
    import fhat as fh

    def call():
        predictors = (lambda n, rng: rng.random(n)) if sampled else x
        scenario = fh.Scenario(lambda x: np.sin(6 * x[:, 0]), predictors, 0.5, n=50)
        table = fh.bias_variance("smooth_spline", scenario, REPEATS, df=dfs).table
        return table["bias2"] + table["variance"] + table["irreducible"]

    return call


def r_loop(training, test):
    return f"""
    set.seed(1); test <- {test}; truth <- sin(6 * test)
    local({{
      sums <- squares <- matrix(0, length(test), length(dfs))
      for (r in 1:{REPEATS}) {{
        x <- {training}; y <- sin(6 * x) + rnorm(50, sd = 0.5)
        fits <- sapply(dfs, function(df) predict(smooth.spline(x, y, df = df), test)$y)
        sums <- sums + fits; squares <- squares + fits^2
      }}
      means <- sums / {REPEATS}
      colMeans((means - truth)^2 + squares / {REPEATS} - means^2) + 0.25
    }})"""


def columns(rows, width):
    return {"x": normal_columns(rows, width)[0]}


def fhat_describe(x):
    import fhat as fh

    table, shown = as_table(x), ["mean", "sd", "min", "q1", "median", "q3", "max"]
    return lambda: fh.describe(table).table[shown]


def pandas_describe(x):
    table = as_table(x)
    return lambda: table.describe().T.drop(columns="count")


JOBS = [
    *(
        Job(
            f"bias_variance, splines, 18 df, 1,000 repeats, {name} design",
            "50 × 1",
            design,
            {"arrays": partial(fhat_tradeoff, name == "sampled")},
            {"an R loop": r_loop(training, test)},
            target=20,
            tolerance=0.06,  # The two simulations draw different numbers.
        )
        for name, training, test in (
            ("fixed", "as.numeric(x)", "as.numeric(x)"),
            ("sampled", "runif(50)", "(1:500 - 0.5) / 500"),
        )
    ),
    Job(
        "describe",
        "1,000,000 × 20",
        partial(columns, 1_000_000, 20),
        {"table": fhat_describe},
        {"pandas": pandas_describe},
        target=2,
    ),
]
