"""K-means clustering (ISL section 12.4.1)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.pictures import shown_rows
from fhat.core.protocols import fit_property
from fhat.core.public import PublicMethod
from fhat.core.settings import flag, refuse, seed_value, setting, whole
from fhat.data.sample import Sample
from fhat.display.chart import INK, Chart, Line, Mark, Points
from fhat.display.numbers import number
from fhat.display.values import Block, Facts, Table, Text
from fhat.errors import DataError, SettingError, count, listing
from fhat.models.unsupervised.biplot import component_label, grouped_points
from fhat.models.unsupervised.columns import (
    Scaling,
    by_first_appearance,
    counts_to_try,
    require_table,
)
from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.components import components_of
from fhat.numerics.lloyd import Clustering, best_of_starts, from_centres, nearest_centres
from fhat.numerics.randomness import Seed, generator
from fhat.numerics.row_distances import row_distances
from fhat.numerics.threads import single_blas_thread

_MOST_USUAL_K = 10
_SILHOUETTE_ROWS = 3000
_WEAK_SILHOUETTE = 0.25
_SHOWN_COLUMNS = 8


def _rows_of_numbers(name: str, value: Any) -> tuple[tuple[float, ...], ...]:
    try:
        rows = np.array(value, float)
    except (TypeError, ValueError):
        rows = np.empty(0)
    if rows.ndim != 2 or rows.size == 0 or not np.all(np.abs(rows) < 1e150):
        raise refuse(name, value, "a matrix of numbers, with a row per cluster")
    return tuple(map(tuple, rows.tolist()))


@dataclass(frozen=True)
class KMeans:
    """K-means clustering: the best of `starts` runs, on columns standardised unless `scale=False`.

    Given several values of `k`, or none (2 to 10), it takes the one with the widest silhouette, and
    `fit.path` compares them. `centres`, in the columns' own units, gives one start of your own.
    The fit has `clusters`, numbered from 1, and `centres`; `predict` gives the nearest cluster.

    >>> import fhat as fh
    >>> fit = fh.kmeans(fh.datasets.load("USArrests"), k=2)
    >>> fit.tidy()["size"].tolist(), round(float(fit.glance()["within_ss"]), 2)
    ([20, 30], 102.86)
    """

    k: int | tuple[int, ...] | None = setting(None, counts_to_try)
    starts: int = setting(20, whole(1, 100_000))
    scale: bool = setting(True, flag)
    centres: tuple[tuple[float, ...], ...] | None = setting(None, _rows_of_numbers)
    seed: Seed = setting(0, seed_value)

    name = "kmeans"
    title = "K-means clustering"
    tasks = ("unsupervised",)
    accepts = ()

    @single_blas_thread()  # Its products are too small to share among BLAS's threads.
    def fit(self, sample: Sample) -> "KMeansModel":
        require_table(self.name, sample)
        scaling = Scaling.of(sample.x, self.scale)
        doubts, points = scaling.doubts(sample.design.columns), scaling(sample.x)
        ks, path = self._candidates(points), None
        if self.centres is not None:
            found = from_centres(points, scaling(np.array(self.centres)))
        elif len(ks) == 1:
            found = self._best(points, ks[0])
        else:
            found, path = self._choose(points, ks, scaling.total_variance * (len(points) - 1))
            if np.nanmax(path[:, 2]) < _WEAK_SILHOUETTE:
                doubts += (
                    f"No value of k gives a silhouette above {_WEAK_SILHOUETTE}, so these rows "
                    "show little sign of separate clusters.",
                )
        if not found.converged:
            doubts += ("K-means did not converge: a few rows were still changing cluster.",)
        sizes = np.bincount(found.labels, minlength=len(found.centres))
        return KMeansModel(scaling, found.centres, sizes, found.within, path, doubts)

    def _candidates(self, points: Floats) -> tuple[int, ...]:
        ks = (self.k,) if isinstance(self.k, int) else self.k
        if self.centres is not None:
            shape = len(self.centres), len(self.centres[0])
            if shape[1] != points.shape[1] or ks not in (None, shape[:1]):
                raise SettingError(
                    f"`centres` is {shape[0]} by {shape[1]}. Give it a row for each of the `k` "
                    f"clusters, and a value for each of the {count(points.shape[1], 'column')}."
                )
            ks = shape[:1]
        distinct = _distinct_rows(points, max(ks or [_MOST_USUAL_K]) + 1)
        if ks is None:
            return tuple(range(2, max(min(distinct, len(points) - 1, _MOST_USUAL_K), 2) + 1))
        if max(ks) > distinct:
            raise DataError(
                f"k={max(ks)} needs {max(ks)} distinct rows, but there are only {distinct}. "
                f"Use k <= {distinct}."
            )
        return ks

    def _best(self, points: Floats, k: int) -> Clustering:
        found = best_of_starts(points, k, self.starts, self.seed)
        labels, order = by_first_appearance(found.labels)
        return Clustering(found.centres[order], labels, found.within[order], found.converged)

    def _choose(
        self, points: Floats, ks: tuple[int, ...], total: float
    ) -> tuple[Clustering, Floats]:
        n = len(points)
        rows = np.sort(generator(self.seed).choice(n, min(n, _SILHOUETTE_ROWS), replace=False))
        distances, path, best = row_distances(points[rows]), [(1, total, np.nan)], None
        for k in (k for k in ks if k > 1):
            found = self._best(points, k)
            width = silhouette(distances, found.labels[rows])
            if best is None or width > best[0]:
                best = width, found
            path.append((k, found.within.sum(), width))
        assert best is not None
        return best[1], np.array(path)


def _distinct_rows(points: Floats, enough: int) -> int:
    """Counted only as far as `enough`, which the first rows usually reach."""
    for rows in (points[: 4 * enough], points):
        found = len(np.unique((rows + 0.0).view(f"V{rows.shape[1] * rows.itemsize}")))
        if found >= enough:
            break
    return found


def silhouette(distances: Floats, labels: Ints) -> float:
    """The mean over rows of (b - a) / max(a, b): mean distances to the next cluster and its own."""
    labels, rows = by_first_appearance(labels)[0], np.arange(len(labels))
    sizes = np.bincount(labels)
    if len(sizes) == 1:
        return 0.0
    sums = distances @ (labels[:, None] == np.arange(len(sizes)))
    own = sums[rows, labels] / np.maximum(sizes[labels] - 1, 1)
    sums[rows, labels] = np.inf
    other = (sums / sizes).min(axis=1)
    return float(np.mean((sizes[labels] > 1) * (other - own) / np.maximum(own, other)))


@dataclass(frozen=True, eq=False)
class KMeansModel:
    scaling: Scaling
    means: Floats  # as standardised
    sizes: Ints
    within: Floats
    tried: Floats | None  # k, the sum of squares and the silhouette, if several were compared
    doubts: tuple[str, ...]

    @property
    def settled(self) -> dict[str, int]:
        return {"k": len(self.means)}

    def predict(self, rows: Sample) -> Any:
        return nearest_centres(self.scaling(rows.x), self.means) + 1

    def answer(self, fit: Fit, rows: Sample) -> pd.Series:
        return pd.Series(self.predict(rows), name="cluster")

    def aligned_with(self, other: "KMeansModel") -> "KMeansModel":
        """With the clusters in the order that best matches the other model's."""
        from scipy.optimize import linear_sum_assignment
        from scipy.spatial.distance import cdist

        own = other.scaling(self.scaling.restored(self.means))
        matched = linear_sum_assignment(cdist(other.means, own, "sqeuclidean"))[1]
        order = np.append(matched, np.setdiff1d(np.arange(len(own)), matched))
        return replace(
            self, means=self.means[order], sizes=self.sizes[order], within=self.within[order]
        )

    @fit_property
    def clusters(self, fit: Fit) -> pd.Series:
        return fit.predict()

    @fit_property
    def centres(self, fit: Fit) -> pd.DataFrame:
        """In the columns' own units."""
        numbers = pd.RangeIndex(1, len(self.means) + 1, name="cluster")
        return pd.DataFrame(self.scaling.restored(self.means), numbers, list(fit.design.columns))

    @fit_property
    def path(self, fit: Fit) -> pd.DataFrame:
        """A row per k: the sum of squares within clusters, and the mean silhouette."""
        if self.tried is None:
            raise SettingError("This fit tried one k. Give several, as in k=range(2, 9).")
        table = pd.DataFrame(self.tried, columns=["k", "within_ss", "silhouette"], copy=True)
        return table.astype({"k": int}).assign(chosen=self.tried[:, 0] == len(self.means))

    def tidy(self, fit: Fit, level: float = 0.95) -> pd.DataFrame:
        """A row per cluster: its size, its sum of squares and its centre."""
        centres = self.centres(fit)
        table = pd.DataFrame(
            {"cluster": centres.index, "size": self.sizes, "within_ss": self.within}
        )
        centres = centres.rename(columns={name: f"{name}_mean" for name in table})
        return pd.concat([table, centres.reset_index(drop=True)], axis=1)

    def glance(self, fit: Fit) -> dict[str, float]:
        total, within = self.scaling.total_variance * (fit.n - 1), self.within.sum()
        sums = {"within_ss": within, "between_ss": total - within, "total_ss": total}
        return {"k": len(self.means), **sums}

    def diagnostics(self, fit: Fit) -> dict[str, Any]:
        return {"cluster": self.predict(fit.sample)}

    def finding(self, fit: Fit) -> str:
        share = max(1 - self.within.sum() / self.glance(fit)["total_ss"], 0)
        return (
            f"The rows are split into {count(len(self.sizes), 'cluster')}, of "
            f"{listing((f'{size:,}' for size in self.sizes), quote='')} rows. Differences between "
            f"clusters make up {share:.0%} of the variance."
        )

    def describe(self, fit: Fit) -> list[Block]:
        figures, hidden = self.glance(fit), self.means.shape[1] - _SHOWN_COLUMNS
        within, share = number(figures["within_ss"]), figures["within_ss"] / figures["total_ss"]
        facts = {
            "Columns": self.scaling.describe(),
            "Starts": 1 if fit.settings["centres"] else fit.settings["starts"],
            "Sum of squares": f"{within} within clusters, which is {share:.1%} of the total",
        }
        footnote = f"fit.centres has {count(hidden, 'more column')}." if hidden > 0 else ""
        headings = {"cluster": "Cluster", "size": "Rows", "within_ss": "Sum of squares"}
        table = self.tidy(fit).iloc[:, : 3 + _SHOWN_COLUMNS]
        blocks: list[Block] = [
            Facts(facts),
            Table(table, "Clusters and centres", footnote, headings),
        ]
        if self.tried is not None:
            blocks.append(
                Text(
                    f"Chose k = {len(self.means)}, which has the widest mean silhouette "
                    f"({np.nanmax(self.tried[:, 2]):.3f}) of {len(self.tried) - 1} candidates."
                )
            )
        return blocks

    def charts(self, fit: Fit) -> list[Chart]:
        charts = [self._scatter(fit)]
        if self.tried is not None:
            ks, within, widths = self.tried.T
            chosen = ks == len(self.means)
            ticks = {k: f"{k:.0f}" for k in ks} if len(ks) <= 15 else None
            for title, label, values in (
                ("Elbow", "Sum of squares within clusters", within),
                ("Silhouette", "Mean silhouette", widths),
            ):
                mark = Points(ks[chosen], values[chosen], "chosen", INK, size=7)
                marks: list[Mark] = [Line(ks, values, dots=True), mark]
                charts.append(Chart(title, "Clusters (k)", label, marks, x_ticks=ticks))
        return charts

    def _scatter(self, fit: Fit) -> Chart:
        """On the columns themselves if there are one or two; else on principal components."""
        rows = fit.sample.take(shown_rows(fit.n))
        labels, names, p = self.predict(rows) - 1, list(fit.design.columns), rows.x.shape[1]
        numbers = np.arange(1, len(self.means) + 1)
        points, centres = rows.x, self.scaling.restored(self.means)
        if p == 1 or len(rows) == 2:
            points = np.column_stack([points[:, 0], labels + 1])
            centres, names = np.column_stack([centres[:, 0], numbers]), [names[0], "Cluster"]
        elif p > 2:
            found = components_of(rows.x, self.scaling.centre, self.scaling.factor, 2)
            shares = found.singular**2 / (len(rows) - 1) / self.scaling.total_variance
            names = [component_label(place, share) for place, share in enumerate(shares)]
            points, centres = self.scaling(points) @ found.loadings, self.means @ found.loadings
        marks = grouped_points(points[:, 0], points[:, 1], labels, list(map(str, numbers)))
        marks.append(Points(centres[:, 0], centres[:, 1], "centres", INK, "x", 8))
        return Chart("K-means clusters", names[0], names[1], marks, legend="beside")


kmeans = PublicMethod(KMeans)
