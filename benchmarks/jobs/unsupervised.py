"""K-means, hierarchical clustering and principal components. No contender rescales the columns."""

from functools import partial

import numpy as np

from benchmarks.job import Job, as_table, normal_columns


def clustered_data(rows, spread):
    random = np.random.default_rng(0)
    centres = random.normal(scale=spread, size=(10, 20))
    return {"x": centres[random.integers(10, size=rows)] + random.normal(size=(rows, 20))}


def factor_data(rows, columns):
    """Twenty factors of falling strength, in noise."""
    x, random = normal_columns(rows, columns, correlation=0)
    x += random.normal(size=(rows, 20)) / np.arange(1, 21) @ random.normal(size=(20, columns))
    return {"x": x}


def both_interfaces(method, answer, **settings):
    def prepare(x, as_data):
        import fhat as fh

        data = as_data(x)
        return lambda: answer(getattr(fh, method)(data, scale=False, **settings))

    return {
        "arrays": partial(prepare, as_data=np.asarray),
        "table": partial(prepare, as_data=as_table),
    }


def intelex_kmeans(x):
    from sklearnex.cluster import KMeans

    return lambda: KMeans(10, n_init=10, random_state=0).fit(x).inertia_


def sklearn_kmeans(x):
    from sklearn.cluster import KMeans

    return lambda: KMeans(10, n_init=10, random_state=0).fit(x).inertia_


def fastcluster_heights(x, linkage):
    import fastcluster

    cluster = fastcluster.linkage if linkage == "complete" else fastcluster.linkage_vector
    return lambda: cluster(x, linkage)[:, 2]


def sklearn_pca(x, components):
    from sklearn.decomposition import PCA

    return lambda: PCA(components, random_state=0).fit_transform(x)[:1000].std(axis=0)[:5]


def kmeans_job(name, spread):
    return Job(
        f"kmeans, 10 clusters, 10 starts, {name}",
        "200,000 × 20",
        partial(clustered_data, 200_000, spread),
        both_interfaces("kmeans", lambda fit: fit.glance()["within_ss"], k=10, starts=10),
        {"scikit-learn-intelex": intelex_kmeans, "scikit-learn": sklearn_kmeans},
        target=1,
        tolerance=1e-4,
    )


def hclust_job(linkage):
    return Job(
        f"hclust, {linkage}",
        "10,000 × 20",
        partial(clustered_data, 10_000, 0.5),
        both_interfaces("hclust", lambda fit: fit.heights, linkage=linkage),
        {"fastcluster": partial(fastcluster_heights, linkage=linkage)},
        target=1,
    )


def pca_job(name, rows, columns, components=None):
    def spreads(fit):
        return fit.scores.to_numpy()[:1000].std(axis=0)[:5]

    return Job(
        f"pca with scores, {name}",
        f"{rows:,} × {columns:,}",
        partial(factor_data, rows, columns),
        both_interfaces("pca", spreads, components=components),
        {"scikit-learn": partial(sklearn_pca, components=components)},
        target=1,
    )


JOBS = [
    kmeans_job("apart", 2.0),
    kmeans_job("overlapping", 0.5),
    *map(hclust_job, ["complete", "ward", "single"]),
    pca_job("tall", 500_000, 50),
    pca_job("wide", 300, 20_000),
    pca_job("10 components", 8000, 3000, 10),
]
