"""Hierarchical clustering (ISL section 12.4.2)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.protocols import fit_method, fit_property
from fhat.core.public import PublicMethod
from fhat.core.settings import flag, one_of, real, setting, whole
from fhat.data.sample import Sample
from fhat.display.chart import Chart
from fhat.display.values import Block, Facts, Table
from fhat.errors import DataError, SettingError, UnsuitableError, listing
from fhat.models.unsupervised.columns import Scaling, require_table, row_names, texts_for_rows
from fhat.models.unsupervised.dendrogram import MOST_LEAVES, Tree, dendrogram
from fhat.numerics.agglomeration import LINKAGES, agglomerate, agglomerate_points
from fhat.numerics.arrays import Floats, Ints, centre_and_spread
from fhat.numerics.lloyd import nearest_centres
from fhat.numerics.row_distances import row_distances

MOST_ROWS = 30_000
_SHOWN_MERGES = 6


def _linkage(name: str, value: Any) -> str:
    is_r_name = isinstance(value, str) and value.casefold() == "ward.d2"
    return "ward" if is_r_name else one_of(*LINKAGES)(name, value)


@dataclass(frozen=True)
class Hclust:
    """Hierarchical clustering, on columns standardised unless `scale=False`.

    `linkage` is "complete", "average", "single", "centroid" or "ward". `distance` is "euclidean",
    or "correlation": 1 minus the correlation between two rows. `fit.cut(k=3)` or
    `fit.cut(height=2.5)` gives the clusters; `k` here makes that cut the default for printing,
    plotting and `predict`, which gives a new row the cluster of its nearest training row.

    >>> import fhat as fh
    >>> fh.hclust(fh.datasets.load("USArrests")).cut(k=3).value_counts(sort=False).tolist()
    [8, 11, 31]
    """

    linkage: str = setting("complete", _linkage)
    distance: str = setting("euclidean", one_of("euclidean", "correlation"))
    scale: bool = setting(True, flag)
    k: int | None = setting(None, whole(1))

    name = "hclust"
    title = "Hierarchical clustering"
    tasks = ("unsupervised",)
    accepts = ()

    def fit(self, sample: Sample) -> "HclustModel":
        require_table(self.name, sample)
        n, correlation = len(sample), self.distance == "correlation"
        if n > MOST_ROWS:
            raise UnsuitableError(
                f"hclust holds every pair's distance, so {n:,} rows would need {8e-9 * n * n:,.0f} "
                f"GB; its limit is {MOST_ROWS:,} rows. Use kmeans, or cluster a sample of the rows."
            )
        if correlation and sample.x.shape[1] < 3:
            raise UnsuitableError(
                'distance="correlation" needs at least 3 columns: over 2, every correlation is 1 '
                'or -1. Use "euclidean".'
            )
        _check_k(self.k or 1, n)
        scaling = Scaling.of(sample.x, self.scale)
        doubts = scaling.doubts(sample.design.columns) + _distance_doubts(sample.x)
        points = _points(sample, scaling, correlation)
        tree = _tree(points, self.linkage, correlation)
        return HclustModel(tree, scaling, correlation, points, self.k, doubts)


def _distance_doubts(x: Floats) -> tuple[str, ...]:
    """R's hclust takes distances, so a user may pass them here too."""
    if len(x) < 3 or len(x) != x.shape[1] or x.diagonal().any() or not np.allclose(x, x.T):
        return ()
    return (
        "This looks like a matrix of distances, but hclust takes each row as a point. "
        "Pass the rows that the distances were measured on.",
    )


def _tree(points: Floats, linkage: str, correlation: bool) -> Tree:
    if not correlation and (merges := agglomerate_points(points, linkage)):
        return Tree(merges[0], np.sqrt(merges[1]))
    # Squares keep the order of distances, so only an average of distances needs their roots.
    on_squares = linkage in ("centroid", "ward") or not (correlation or linkage == "average")
    try:
        matrix = row_distances(points, squared=on_squares or correlation)
    except MemoryError:
        n = len(points)
        raise UnsuitableError(
            f"There is not the {8e-9 * n * n:.1f} GB of memory that the distances between "
            f"{n:,} rows need. Use kmeans, or cluster a sample of the rows."
        ) from None
    if correlation and on_squares:
        np.square(matrix, out=matrix)
    pairs, heights = agglomerate(matrix, linkage)
    return Tree(pairs, np.sqrt(heights) if on_squares else heights)


def _points(rows: Sample, scaling: Scaling, correlation: bool) -> Floats:
    """For correlation, scaled so that a squared distance between rows is 1 - r."""
    points = scaling(rows.x) if scaling.scaled else rows.x
    if not correlation or len(points) == 0:
        return points
    centre, spread = centre_and_spread(points.T)
    if np.any(level := spread <= 1e-14 * np.abs(centre)):
        raise DataError(
            f"A correlation is undefined for {rows.frame.describe_rows(level)}, where every column "
            f"has the same {'standardised ' * scaling.scaled}value. Filter such rows, or use "
            'distance="euclidean".'
        )
    return (points - centre[:, None]) / (spread * np.sqrt(2 * points.shape[1] - 2))[:, None]


def _check_k(k: int, rows: int) -> int:
    if k > rows:
        raise SettingError(f"k={k} is more clusters than the {rows:,} rows. Use k <= {rows}.")
    return k


@dataclass(frozen=True, eq=False)
class HclustModel:
    tree: Tree
    scaling: Scaling
    correlation: bool
    points: Floats
    k: int | None
    doubts: tuple[str, ...]

    def _count(self, k: Any, height: Any) -> int:
        if k is not None and height is not None:
            raise SettingError("`k` and `height` each settle the cut. Give only one of them.")
        if height is not None:
            return self.tree.clusters_at(real()("height", height))
        if k is None and self.k is None:
            raise SettingError("Say where to cut the tree, as in k=3 or height=2.5.")
        return _check_k(whole(1)("k", self.k if k is None else k), len(self.points))

    def predict(self, rows: Sample, k: Any = None, height: Any = None) -> Any:
        clusters, origin = self.tree.cut(self._count(k, height)), self.points.mean(axis=0)
        points = _points(rows, self.scaling, self.correlation)
        return clusters[nearest_centres(points - origin, self.points - origin)]

    def answer(self, fit: Fit, rows: Sample, k: Any = None, height: Any = None) -> pd.Series:
        if rows is fit.training:
            return self.cut(fit, k, height)
        return pd.Series(self.predict(rows, k, height), name="cluster")

    @fit_method
    def cut(self, fit: Fit, k: Any = None, height: Any = None) -> pd.Series:
        """Each row's cluster, numbered from 1 in order of first appearance."""
        index = None if fit.training is None else fit.sample.frame.labels
        return pd.Series(self.tree.cut(self._count(k, height)), index, name="cluster")

    @fit_property
    def heights(self, fit: Fit) -> Floats:
        """Of each merge, in order."""
        return self.tree.heights.copy()

    @fit_property
    def order(self, fit: Fit) -> Ints:
        """The rows' positions, from left to right in the dendrogram."""
        return np.array(self.tree.leaves(len(self.points)))

    def tidy(self, fit: Fit, level: float = 0.95) -> pd.DataFrame:
        """A row per merge. As in R, a part -i is the i-th row, and a part i the i-th merge."""
        n, children = len(self.points), self.tree.children
        left, right = np.where(children < n, -children - 1, children - n + 1).T
        steps = {"merge": np.arange(1, n), "left": left, "right": right}
        return pd.DataFrame({**steps, "height": self.tree.heights, "size": self.tree.sizes[n:]})

    def glance(self, fit: Fit) -> dict[str, float]:
        return {"height": self.tree.heights.max()} | ({"k": self.k} if self.k else {})

    def diagnostics(self, fit: Fit) -> dict[str, Ints]:
        return {"cluster": self.tree.cut(self.k)} if self.k else {}

    def finding(self, fit: Fit) -> str:
        if self.k is not None:
            return f"Cut at k = {self.k}, the clusters have {_sizes(self.tree.cut(self.k))} rows."
        top = self.tree.heights[: -_SHOWN_MERGES - 2 : -1]
        k = 2 + int(np.argmax(-np.diff(top))) if len(top) > 1 else 2
        return (
            f"Near the top of the tree, the widest gap between merges leaves {k} clusters, of "
            f"{_sizes(self.tree.cut(k))} rows."
        )

    def describe(self, fit: Fit) -> list[Block]:
        settings, tree = fit.settings, self.tree
        facts = {"Columns": self.scaling.describe()}
        facts |= {name.capitalize(): settings[name] for name in ("linkage", "distance")}
        ks = range(2, min(len(self.points), _SHOWN_MERGES + 1) + 1)
        ks_shown = sorted({*ks, self.k or 1} - {1})
        rows = [(k, tree.heights[1 - k], _sizes(tree.cut(k))) for k in ks_shown]
        table = pd.DataFrame(rows, columns=["Clusters", "Below height", "Rows in each"])
        return [Facts(facts), Table(table, "Cuts")]

    def charts(
        self, fit: Fit, k: Any = None, height: Any = None, labels: Any = None
    ) -> list[Chart]:
        """The dendrogram. `labels` is a column, or a text per row."""
        uncut = k is None and height is None and self.k is None
        frame, names = fit.sample.frame, None
        if labels is not None:
            names = texts_for_rows(frame, labels, "labels")
        elif fit.n <= MOST_LEAVES:
            names = row_names(frame)
        title = f"{fit.settings['linkage'].capitalize()} linkage"
        title += ", correlation distance" * self.correlation
        return [dendrogram(self.tree, title, names, 1 if uncut else self._count(k, height))]


def _sizes(clusters: Ints) -> str:
    return listing(np.bincount(clusters)[1:], quote="")


hclust = PublicMethod(Hclust)
