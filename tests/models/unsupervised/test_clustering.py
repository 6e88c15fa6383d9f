import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import silhouette_score

import fhat as fh
from fhat.numerics.agglomeration import agglomerate, agglomerate_points
from fhat.numerics.row_distances import row_distances
from tests.support import hard, reference, said, table


@reference("ch12_unsupervised", "hclust_usarrests*", "hclust_nci60*", "hclust_centroid_squared")
def test_hclust_matches_r(case):
    correlation = "correlation" in case.name
    distance = "correlation" if correlation else "euclidean"
    linkage = case.r.split('"')[1]
    fit = fh.hclust(case.data, linkage=linkage, distance=distance, scale=not correlation)
    case.check(height=fit.heights ** (2 if linkage == "centroid" else 1))
    case.check(merge=fit.tidy()[["left", "right"]], order=fit.order)
    for k, clusters in case.expect["cut"].items():
        assert fit.cut(k=int(k)).tolist() == clusters


@reference("ch12_unsupervised", "hclust_cut_height")
def test_cut_by_height(case):
    assert fh.hclust(case.data).cut(height=3).tolist() == case.expect["labels"]


def test_hclust_by_hand_with_ties():
    # Of the three pairs at distance 1, the one with the earliest rows merges first.
    fit = fh.hclust({"x": [0, 1, 2, 3, 9]}, scale=False)
    assert fit.tidy().to_numpy().tolist() == [
        [1, -1, -2, 1, 2],
        [2, -3, -4, 1, 2],
        [3, 1, 2, 3, 4],
        [4, -5, 3, 9, 5],
    ]
    assert fit.predict({"x": [2.2, 7, -5]}, k=3).tolist() == [2, 3, 1]


@pytest.mark.parametrize("linkage", ["complete", "average", "single", "centroid", "ward"])
@pytest.mark.parametrize("distance", ["euclidean", "correlation"])
def test_hclust_agrees_with_scipy(linkage, distance):
    x = np.random.default_rng(0).normal(size=(1100, 5))
    fit = fh.hclust(x, linkage=linkage, distance=distance, scale=False)
    assert_allclose(fit.heights, hierarchy.linkage(pdist(x, distance), linkage)[:, 2], atol=1e-12)


@pytest.mark.parametrize("linkage", ["single", "centroid", "ward"])
@pytest.mark.parametrize("kind", ["plain", "offset", "tied", "copied", "distant"])
def test_merging_without_a_matrix_changes_nothing(linkage, kind):
    x = np.random.default_rng(1).normal(size=(1200, 6))
    x = {
        "plain": x,
        "offset": x + 1e6,
        "tied": x.round(),
        "copied": x[np.arange(1200) % 1190],
        "distant": x + 1e9 * (x[:, :1] > 0),
    }[kind]
    pairs, squares = agglomerate(row_distances(x, squared=True), linkage)
    tree = fh.hclust(x, linkage=linkage, scale=False).model.tree
    assert tree.pairs.tolist() == pairs.tolist()
    assert_allclose(tree.heights**2, squares, rtol=1e-12)
    assert agglomerate_points(x, linkage) or kind not in ("plain", "offset")


@pytest.mark.parametrize("columns", [3, 400])
def test_distances_keep_their_digits_in_distant_tight_groups(columns):
    x = np.random.default_rng(0).normal(size=(520, columns))
    x[::2] += 1e9
    assert_allclose(row_distances(x), cdist(x, x), rtol=1e-12)


def test_a_matrix_of_distances_is_recognised():
    with pytest.warns(fh.FhatWarning, match="looks like a matrix of distances"):
        fh.hclust(cdist(table("USArrests"), table("USArrests")))


def test_dendrogram_labels():
    data = table("USArrests")
    for fit in (fh.hclust(data), fh.hclust(data.reset_index())):
        shown = [label.get_text() for label in fit.plot(k=3).axes[0].get_xticklabels()]
        assert shown == data.index[fit.order].tolist()
    large = fh.hclust(np.random.default_rng(0).normal(size=(400, 2))).plot().axes[0]
    assert sum(int(label.get_text().strip("()")) for label in large.get_xticklabels()) == 400


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fh.hclust(np.zeros((30_001, 1))), "limit is 30,000 rows"),
        (lambda: fh.hclust([[1, 2], [3, 5]], distance="correlation"), "at least 3 columns"),
        (lambda: fh.hclust([[1, 2, 4], [3, 3, 3]], distance="correlation", scale=False), "row 2"),
        (lambda: fh.hclust([[1], [2]]).cut(), "Say where to cut"),
        (lambda: fh.hclust([[1], [2]]).cut(k=3), "k <= 2"),
        (lambda: fh.kmeans([[1], [2], [2], [1]], k=3), "3 distinct rows, but there are only 2"),
        (lambda: fh.kmeans([[1], [2]], centres=[[1, 2]]), "`centres` is 1 by 2"),
        (lambda: fh.kmeans([[1], [2]], k=0), "whole number"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(fh.FhatError, match=message):
        call()


@reference("ch12_unsupervised", "kmeans_given_centres")
def test_lloyd_from_given_centres(case):
    data = case.data
    fit = fh.kmeans(data, centres=data.iloc[case.inputs["start_rows"]])
    case.check(cluster=fit.clusters, centres=(fit.centres - data.mean()) / data.std())
    case.check(within=fit.tidy()["within_ss"], total_within=fit.glance()["within_ss"])
    case.check(total=fit.glance()["total_ss"])


@reference("ch12_unsupervised", "kmeans_usarrests*", "kmeans_nci60")
def test_kmeans_finds_rs_best(case):
    fit = fh.kmeans(case.data, k=case.inputs["k"], starts=case.inputs["nstart"])
    case.close(fit.glance()["within_ss"], case.expect["total_within"]["best"])


def test_kmeans_on_offset_columns():
    data = hard("offset")
    fit = fh.kmeans("~ t1 + t2", data, k=2, starts=20, scale=False)
    assert fit.clusters.tolist() == fit.predict(data).tolist() == [1, 2] * 30
    assert fit.glance()["within_ss"] == pytest.approx(34.33640137)


def test_tight_clusters_far_apart():
    x = (np.repeat([0, 10, 1e10, 1e10 + 10], 25) + np.tile(np.linspace(0, 1, 25), 4))[:, None]
    assert_array_equal(fh.kmeans(x, k=4).clusters, np.repeat([1, 2, 3, 4], 25))


@pytest.mark.parametrize("rows", [300, 6000, 25_000])
def test_the_result_is_a_fixed_point_of_lloyds_step(rows):
    x = np.random.default_rng(0).normal(size=(rows, 3))
    fit = fh.kmeans(x, k=6, starts=2, scale=False)
    labels = cdist(x, fit.centres).argmin(axis=1)
    assert_array_equal(fit.clusters, labels + 1)
    assert_array_equal(fit.tidy()["size"], np.bincount(labels))
    assert_allclose(fit.centres, [x[labels == k].mean(axis=0) for k in range(6)], atol=1e-12)


def test_a_few_distant_rows_of_a_large_table_get_their_cluster():
    x = np.random.default_rng(0).normal(size=(40_000, 2))
    x[[123, 31_000]] += 1000
    assert fh.kmeans(x, k=2, starts=1).tidy()["size"].tolist() == [39_998, 2]


def test_no_cluster_is_empty():
    x = np.array([[0.0], [1], [2], [10], [11]])
    fit = fh.kmeans(x, centres=[[0], [500], [900]], scale=False)
    assert fit.tidy()["size"].min() > 0
    repeated = np.repeat(x, [30_000, 1, 1, 1, 1], axis=0)
    assert sorted(fh.kmeans(repeated, k=5, starts=2).tidy()["size"]) == [1, 1, 1, 1, 30_000]


def test_silhouette_chooses_k():
    random = np.random.default_rng(0)
    x = random.normal(size=(120, 2)) + np.repeat([[0, 0], [8, 0], [0, 8], [8, 8]], 30, axis=0)
    fit = fh.kmeans(x, scale=False)
    assert fit.settings["k"] == 4 and "Chose k = 4" in said(fit)
    assert fit.path["k"].tolist() == list(range(1, 11))
    assert fit.path["silhouette"][3] == pytest.approx(silhouette_score(x, fit.clusters))
    assert len(fit.plot().axes) == 3
    with pytest.warns(fh.FhatWarning, match="little sign of separate clusters"):
        fh.kmeans(random.normal(size=(100, 12)), k=[2, 3])
