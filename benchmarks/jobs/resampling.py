"""The bootstrap."""

from functools import partial

import numpy as np

from benchmarks.job import Job, as_table
from benchmarks.jobs.regression import linear_data

REPEATS = 2000


def fhat_bootstrap(x, y, formula):
    import fhat as fh

    arguments = ("y ~ .", as_table(x, y=y)) if formula else (x, y)
    return lambda: fh.bootstrap(fh.lm(*arguments), repeats=REPEATS).tidy()["std_error"]


def scipy_bootstrap(x, y):
    from scipy import stats

    design = np.column_stack([np.ones(len(x)), x])

    def coefficients(rows):
        return np.linalg.lstsq(design[rows], y[rows])[0]

    options = {"n_resamples": REPEATS, "method": "percentile", "vectorized": False, "rng": 0}
    return lambda: stats.bootstrap((np.arange(len(x)),), coefficients, **options).standard_error


JOBS = [
    Job(
        "bootstrap of lm, 2,000 repeats",
        "5,000 × 10",
        partial(linear_data, 5000, 10),
        {
            "arrays": partial(fhat_bootstrap, formula=False),
            "formula": partial(fhat_bootstrap, formula=True),
        },
        {
            "SciPy": scipy_bootstrap,
            "R boot": (
                "d <- cbind(1, x); refit <- function(y, i) .lm.fit(d[i, ], y[i])$coefficients; "
                f"apply(boot::boot(y, refit, R = {REPEATS})$t, 2, sd)"
            ),
        },
        target=15,
        tolerance=0.1,  # Each draws its own resamples, which moves a standard error by about 2%.
    )
]
