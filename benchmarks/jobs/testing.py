"""The false discovery rate by resampling."""

import numpy as np

from benchmarks.job import Job

PERMUTATIONS = 10_000
SIZES = np.array([1.0, 1.5, 2.0, 2.5])  # Contenders must agree on how often |t| reaches these.


def khan_data():
    import fhat as fh

    khan = fh.datasets.load("Khan")
    genes = khan.drop(columns=["set", "y"]).to_numpy()
    return {"a": genes[khan["y"] == 2], "b": genes[khan["y"] == 4]}


def nearest(statistics):
    return np.abs(np.abs(statistics)[:, None] - SIZES).argmin(axis=0)


def fhat_fdr(a, b):
    import fhat as fh

    def call():
        table = fh.resample_fdr(a, b, permutations=PERMUTATIONS).tidy()
        return table["false_rejections"][nearest(table["statistic"].to_numpy())]

    return call


def scipy_fdr(a, b):
    from scipy import stats

    def pooled_t(x, y, axis):
        n, m = x.shape[axis], y.shape[axis]
        variance = (n * x.var(axis) + m * y.var(axis)) / (n + m - 2)
        return (x.mean(axis) - y.mean(axis)) / np.sqrt(variance * (1 / n + 1 / m))

    def call():
        test = stats.permutation_test(
            (a, b), pooled_t, vectorized=True, n_resamples=PERMUTATIONS, batch=10, rng=0
        )
        null, limits = (
            np.abs(test.null_distribution),
            np.abs(test.statistic[nearest(test.statistic)]),
        )
        return [np.count_nonzero(null >= limit) / PERMUTATIONS for limit in limits]

    return call


JOBS = [
    Job(
        "resample_fdr, 10,000 permutations of Khan",
        "54 × 2,308",
        khan_data,
        {"arrays": fhat_fdr},
        {"SciPy": scipy_fdr},
        target=10,
        tolerance=0.02,  # Each draws its own permutations.
    ),
]
