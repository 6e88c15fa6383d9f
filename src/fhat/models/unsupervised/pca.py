"""Principal components analysis (ISL section 12.2)."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.protocols import fit_property
from fhat.core.public import PublicMethod
from fhat.core.settings import flag, setting, whole
from fhat.data.parts import Parts, Source
from fhat.data.sample import Sample
from fhat.display.chart import Chart
from fhat.display.values import Block, Facts, Table
from fhat.errors import DataError, count
from fhat.models.unsupervised.biplot import biplot, scree_chart
from fhat.models.unsupervised.columns import Scaling, require_table
from fhat.numerics.arrays import Floats
from fhat.numerics.components import (
    components_of,
    components_of_products,
    components_of_rows,
    is_accurate,
    prefers_products,
    scaled_root,
)
from fhat.numerics.factorisation import stack_root
from fhat.numerics.moments import merge, moments
from fhat.numerics.threads import block_rows, map_blocks

_SHOWN_COMPONENTS, _SHOWN_COLUMNS = 6, 20


@dataclass(frozen=True)
class Pca:
    """Principal components of a table's numeric columns, or of those in a formula like `~ a + b`.

    Columns are centred, and standardised unless `scale=False`. `components` keeps only the first
    few, which is faster on a large matrix. Each component's largest loading is positive. The fit
    has `sdev`, `loadings`, `scores` and `variance_explained`; `predict` gives new rows' scores.

    >>> import fhat as fh
    >>> fh.pca(fh.datasets.load("USArrests")).variance_explained.round(2).tolist()
    [0.62, 0.25, 0.09, 0.04]
    """

    components: int | None = setting(None, whole(1))
    scale: bool = setting(True, flag)

    name = "pca"
    title = "Principal components"
    tasks = ("unsupervised",)
    accepts = ("parts",)

    def fit(self, sample: Source) -> "PcaModel":
        require_table(self.name, sample.preview)
        n, names = len(sample), sample.design.columns
        wanted = self._count(n, len(names))
        if isinstance(sample, Parts) or prefers_products(n, len(names), wanted):
            summed = merge(sample.each(lambda part: moments(part.x)))
            scaling = Scaling(
                summed.mean, np.sqrt(summed.products.diagonal() / (n - 1)), self.scale
            )
            doubts, centre, factor = scaling.doubts(names), scaling.centre, scaling.factor
            found = components_of_products(summed.products * np.outer(factor, factor), wanted)
            if not is_accurate(found, scaling.spread * factor * np.sqrt(n - 1)):
                roots = sample.each(lambda part: scaled_root(part.x, centre, factor))
                found = components_of_rows(reduce(stack_root, roots), wanted)
        else:
            scaling = Scaling.of(sample.x, self.scale)
            doubts = scaling.doubts(names)
            found = components_of(sample.x, scaling.centre, scaling.factor, wanted)
        return PcaModel(scaling, found.singular / np.sqrt(n - 1), found.loadings, doubts)

    def _count(self, rows: int, columns: int) -> int:
        most = min(rows - 1, columns)
        if (self.components or 1) > most:
            raise DataError(
                f"{count(rows, 'row')} of {count(columns, 'column')} have only "
                f"{count(most, 'principal component')}. Use components <= {most}."
            )
        return self.components or most


@dataclass(frozen=True, eq=False)
class PcaModel:
    scaling: Scaling
    deviations: Floats
    axes: Floats  # (columns, components)
    doubts: tuple[str, ...]

    @property
    def names(self) -> pd.Index:
        return pd.Index([f"PC{number}" for number in range(1, len(self.deviations) + 1)])

    @property
    def shares(self) -> Floats:
        return self.deviations**2 / self.scaling.total_variance

    @property
    def settled(self) -> dict[str, int]:
        return {"components": len(self.deviations)}

    def predict(self, rows: Sample) -> Floats:
        x, weights = rows.x, self.axes * self.scaling.factor[:, None]
        scores = np.empty((len(x), len(self.deviations)))

        def fill(span: slice) -> None:
            np.matmul(x[span] - self.scaling.centre, weights, out=scores[span])

        map_blocks(fill, len(x), block_rows(x.shape[1]))
        return scores

    def answer(self, fit: Fit, rows: Sample) -> pd.DataFrame:
        return pd.DataFrame(self.predict(rows), columns=self.names, copy=False)

    def aligned_with(self, other: "PcaModel") -> "PcaModel":
        """With each component pointing the way that the other model's does."""
        agreement = np.einsum("ij,ij->j", self.axes, other.axes)
        return replace(self, axes=np.where(agreement < 0, -self.axes, self.axes))

    @fit_property
    def sdev(self, fit: Fit) -> pd.Series:
        return pd.Series(self.deviations, self.names, name="sdev", copy=True)

    @fit_property
    def variance_explained(self, fit: Fit) -> pd.Series:
        """Each component's share of the total variance."""
        return pd.Series(self.shares, self.names, name="variance_explained")

    @fit_property
    def loadings(self, fit: Fit) -> pd.DataFrame:
        return pd.DataFrame(self.axes, list(fit.design.columns), self.names, copy=True)

    @fit_property
    def scores(self, fit: Fit) -> pd.DataFrame:
        return fit.predict()

    @fit_property
    def columns(self, fit: Fit) -> pd.DataFrame:
        """Each column's mean and standard deviation."""
        figures = {"mean": self.scaling.centre, "sd": self.scaling.spread}
        return pd.DataFrame(figures, list(fit.design.columns), copy=True)

    def tidy(self, fit: Fit, level: float = 0.95) -> pd.DataFrame:
        """A row per component."""
        shares = {"variance_explained": self.shares, "cumulative": np.cumsum(self.shares)}
        return pd.DataFrame({"component": self.names, "sdev": self.deviations, **shares})

    def glance(self, fit: Fit) -> dict[str, float]:
        return {
            "components": len(self.deviations),
            "total_variance": self.scaling.total_variance,
            "variance_explained": self.shares.sum(),
        }

    def diagnostics(self, fit: Fit) -> dict[str, Floats]:
        return dict(zip(self.names, self.predict(fit.sample).T, strict=True))

    def finding(self, fit: Fit) -> str:
        cumulative = np.cumsum(self.shares)
        words = f"The first component explains {cumulative[0]:.0%} of the variance"
        if len(cumulative) == 1 or cumulative[0] >= 0.9:
            return f"{words}."
        enough = min(int(np.searchsorted(cumulative, 0.9)), len(cumulative) - 1)
        return f"{words}, and the first {enough + 1:,} explain {cumulative[enough]:.0%}."

    def describe(self, fit: Fit) -> list[Block]:
        variance = self.tidy(fit)
        labels = ("", "Standard deviation", "Share of variance", "Cumulative")
        loadings, title = self.loadings(fit).iloc[:, :_SHOWN_COMPONENTS], "Loadings"
        if len(loadings) > _SHOWN_COLUMNS:
            reach = np.square(self.axes[:, :2]).sum(axis=1)
            loadings = loadings.iloc[np.argsort(-reach, kind="stable")[:_SHOWN_COLUMNS]]
            title = (
                f"Loadings of the {_SHOWN_COLUMNS} columns that weigh most in the first components"
            )
        return [
            Facts({"Columns": self.scaling.describe()}),
            Table(variance, "", "", dict(zip(variance, labels, strict=True)), most_rows=12),
            Table(
                loadings.reset_index(names="(column)"),
                title,
                headings={"(column)": ""},
                decimals=dict.fromkeys(loadings, 4),
            ),
        ]

    def charts(
        self, fit: Fit, components: Any = (1, 2), colour: Any = None, labels: Any = None
    ) -> list[Chart]:
        """The biplot and the scree plot. `colour` and `labels` are a column, or a value per row."""
        scree = scree_chart(self.shares)
        if len(self.deviations) == 1:
            return [scree]
        return [biplot(fit, components, colour, labels), scree]


pca = PublicMethod(Pca)
