"""K-nearest neighbours (ISL sections 2.2.3 and 3.5)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fhat.core.fit import Fit
from fhat.core.protocols import Grid
from fhat.core.public import PublicMethod, require_predictors
from fhat.core.settings import flag, knob, setting, whole
from fhat.data.sample import Sample
from fhat.display.values import Block, Facts
from fhat.errors import DataError
from fhat.numerics.arrays import Array, Floats, centre_and_spread, reciprocal_or_zero
from fhat.numerics.factorisation import rough_centre
from fhat.numerics.neighbour_means import NeighbourMeans

_USUAL_K = (*range(1, 16), 17, 19, 21, 25, 29, 35, 41, 51)
_LARGE_K = (65, 81, 101, 125, 161, 201, 255, 321, 401)


@dataclass(frozen=True)
class Knn:
    """K-nearest neighbours, for a numeric response or for classes.

    The search is exact, on columns standardised from the training rows unless `scale=False`.
    Every row tied with the `k`-th nearest counts, and a tied vote goes to the earlier level, so the
    order of the rows never matters. `weights` weight the neighbours' votes.

    >>> import fhat as fh
    >>> fh.knn("y ~ x", {"x": [0, 1, 3, 7], "y": [1, 4, 2, 9]}, k=2).predict({"x": [2.5]}).item()
    3.0
    """

    k: int = knob(whole(1), flexible="lower", log=True)
    scale: bool = setting(True, flag)

    name = "knn"
    title = "K-nearest neighbours"
    tasks = ("regression", "classification")
    accepts = ("weights",)

    def fit(self, sample: Sample) -> "KnnModel":
        require_predictors(self.name, sample)
        _require_rows(self.k, sample)
        centre, factor = rough_centre(sample.x, True), np.ones(sample.x.shape[1])
        if self.scale:
            centre, spread = centre_and_spread(sample.x)
            factor = reciprocal_or_zero(spread)
        return KnnModel(
            self.k, sample.x, sample.y, sample.weights, sample.n_classes, centre, factor
        )

    def grids(self, sample: Sample, train_rows: int) -> dict[str, Grid]:
        usual = [k for k in _USUAL_K if k < train_rows] or [1]
        larger = [k for k in _LARGE_K if k < train_rows]
        return {"k": Grid(usual, above=larger or None)}

    def predict_path(self, train: Sample, test: Sample, candidates: Sequence["Knn"]) -> Floats:
        ks = np.array([candidate.k for candidate in candidates])
        return candidates[int(ks.argmax())].fit(train).path(test, ks)


@dataclass(frozen=True, eq=False)
class KnnModel:
    k: int
    x: Floats
    y: Array
    weights: Floats | None
    classes: int
    centre: Floats
    factor: Floats

    def _standardised(self, x: Floats) -> Floats:
        points = np.subtract(x, self.centre, order="C")
        points *= self.factor
        return points

    @cached_property
    def _means(self) -> NeighbourMeans:
        targets = np.eye(self.classes)[self.y] if self.classes else self.y[:, None]
        return NeighbourMeans(self._standardised(self.x), targets, self.weights)

    def path(self, rows: Sample, ks: Array) -> Floats:
        means = self._means(self._standardised(rows.x), ks)
        return means if self.classes else means[..., 0]

    def predict(self, rows: Sample) -> Floats:
        return self.path(rows, np.array([self.k]))[0]

    def describe(self, fit: Fit) -> list[Block]:
        columns = f"{self.x.shape[1]}, {'standardised' if fit.settings['scale'] else 'unscaled'}"
        return [Facts({"Neighbours (k)": self.k, "Columns": columns})]


def _require_rows(k: int, sample: Sample) -> None:
    if k > len(sample):
        left_out = len(sample.frame.index) - len(sample)
        after = f" after {left_out:,} are held out or dropped" if left_out else ""
        raise DataError(
            f"k={k} needs {k} training rows, but there are only {len(sample):,}{after}. "
            f"Use k <= {len(sample)}."
        )


knn = PublicMethod(Knn)
