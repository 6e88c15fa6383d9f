"""Cox regression."""

import numpy as np

from benchmarks.job import Job, as_table, normal_columns


def censored_data():
    x, random = normal_columns(200_000, 20)
    death = random.exponential(np.exp(-x @ random.normal(scale=0.2, size=20)))
    loss = random.exponential(2.5, len(x))
    # In whole units, so heavily tied: lifelines is at its fastest with few distinct times.
    time = np.ceil(50 * np.minimum(death, loss))
    return {"x": x, "time": time, "event": (death <= loss).astype(float)}


def with_errors(fit):
    return fit.tidy()[["estimate", "std_error"]].to_numpy().T


def fhat_arrays(x, time, event):
    import fhat as fh

    y = np.column_stack([time, event])
    return lambda: with_errors(fh.cox(x, y))


def fhat_formula(x, time, event):
    import fhat as fh

    table = as_table(x, time=time, event=event)
    return lambda: with_errors(fh.cox("Surv(time, event) ~ .", table))


def lifelines_cox(x, time, event):
    from lifelines import CoxPHFitter

    table = as_table(x, time=time, event=event)

    def call():
        fit = CoxPHFitter().fit(table, "time", "event")
        return [fit.params_, fit.standard_errors_]

    return call


JOBS = [
    Job(
        "cox with standard errors",
        "200,000 × 20",
        censored_data,
        {"arrays": fhat_arrays, "formula": fhat_formula},
        {
            "lifelines": lifelines_cox,
            "R": "library(survival)\ncoef(summary(coxph(Surv(time, event) ~ x)))[, c(1, 3)]",
        },
        target=5,
        tolerance=1e-5,
    ),
]
