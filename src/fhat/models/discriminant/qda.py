"""Quadratic discriminant analysis (ISL section 4.4.3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.protocols import HeldOut, fit_property
from fhat.core.public import PublicMethod, require_predictors
from fhat.core.settings import setting
from fhat.core.splits import Splits
from fhat.data.columns import level_name
from fhat.data.design import Design
from fhat.data.sample import Sample
from fhat.display.values import Block
from fhat.errors import UnsuitableError, count, listing
from fhat.models.discriminant import priors
from fhat.models.discriminant.left_out import quadratic_left_out
from fhat.numerics import discriminant
from fhat.numerics.arrays import Array, Floats, Mask
from fhat.numerics.discriminant import Sphering
from fhat.numerics.moments import Moments, merge


@dataclass(frozen=True)
class Qda:
    """Quadratic discriminant analysis: Gaussian classes, each with its own covariance.

    `prior` gives each class's probability, in level order or as a dict; by default, its share of
    the rows. The fit has `prior`, `means` and `covariances`.

    >>> import fhat as fh
    >>> iris = fh.datasets.load("iris")
    >>> int((fh.qda("Species ~ .", iris).predict(iris) != iris["Species"]).sum())
    3
    """

    prior: priors.Prior | None = setting(None, priors.prior_value)

    name = "qda"
    title = "Quadratic discriminant analysis"
    tasks = ("classification",)
    accepts = ()
    unpenalised = True

    def adapt(self, sample: Sample) -> Sample:
        require_predictors(self.name, sample)
        return priors.with_prior_checked(self.prior, sample)

    def fit(self, sample: Sample) -> "QdaModel":
        if sample.x.shape[1] >= len(sample):  # Refuse before forming any matrix of that width.
            _require_rows(sample.design, np.bincount(sample.y), sample.x.shape[1])
        design = sample.design
        summary = discriminant.class_moments(sample.x, sample.y, sample.n_classes)
        kept = discriminant.informative_columns(merge(summary.each).products)
        if not kept.any():
            raise UnsuitableError("Every predictor is constant. Add one that varies.")
        _require_rows(design, summary.counts, int(kept.sum()))
        spheres = [
            _class_sphering(design, level, part, kept)
            for level, part in zip(design.classes, summary.each, strict=True)
        ]
        axes = np.zeros((len(spheres), len(kept), kept.sum()))
        axes[:, kept] = [sphere.axes for sphere in spheres]
        doubts = [
            "Constant, or a linear combination of earlier columns, and so ignored: "
            f"{listing(compress(design.columns, ~kept))}."
        ]
        return QdaModel(
            priors.class_priors(self.prior, design, summary.counts),
            summary.means,
            np.array([part.products / (part.rows - 1) for part in summary.each]),
            axes,
            np.array([sphere.log_determinant for sphere in spheres]),
            () if kept.all() else tuple(doubts),
        )

    def held_out(
        self, sample: Sample, splits: Splits, candidates: Sequence["Qda"]
    ) -> HeldOut | None:
        if not splits.is_leave_one_out:
            return None
        model = self.fit(sample)
        distances, rank = model.distances(sample.x), model.axes.shape[2]
        chances = quadratic_left_out(sample, self.prior, distances, model.log_determinants, rank)
        return None if chances is None else HeldOut(chances[None, splits.test])


@dataclass(frozen=True, eq=False)
class QdaModel:
    chances: Floats  # the prior
    class_means: Floats
    class_covariances: Floats
    axes: Floats  # (classes, columns, rank); see `Sphering`
    log_determinants: Floats
    doubts: tuple[str, ...]

    @property
    def settled(self) -> dict[str, list[float]]:
        return {"prior": self.chances.tolist()}

    def distances(self, x: Floats) -> Floats:
        """(classes, rows) squared Mahalanobis distances."""
        classes = zip(self.class_means, self.axes, strict=True)
        return np.array([discriminant.squared_lengths((x - mean) @ axes) for mean, axes in classes])

    def predict(self, rows: Sample) -> Floats:
        constants = np.log(self.chances) - self.log_determinants / 2
        return discriminant.posteriors(
            lambda span: constants[:, None] - self.distances(rows.x[span]) / 2, *rows.x.shape
        )

    @fit_property
    def prior(self, fit: Fit) -> pd.Series:
        return priors.prior_series(fit, self.chances)

    @fit_property
    def means(self, fit: Fit) -> pd.DataFrame:
        return priors.by_class(fit, self.class_means, fit.design.columns)

    @fit_property
    def covariances(self, fit: Fit) -> dict[object, pd.DataFrame]:
        columns = list(fit.design.columns)
        matrices = (pd.DataFrame(m, columns, columns, copy=True) for m in self.class_covariances)
        return dict(zip(fit.classes, matrices, strict=True))

    def describe(self, fit: Fit) -> list[Block]:
        return [*priors.class_tables(fit, self.chances, self.class_means)]


def _require_rows(design: Design, counts: Array, columns: int) -> None:
    if counts.min() <= columns:
        raise UnsuitableError(
            f"The covariance of class `{level_name(design.classes[counts.argmin()])}` is singular: "
            f"{count(int(counts.min()), 'row')} cannot determine it for "
            f"{count(columns, 'column')}. Use fewer predictors, or lda or naive_bayes."
        )


def _class_sphering(design: Design, level: object, part: Moments, kept: Mask) -> Sphering:
    sphere = discriminant.sphering(part.products[np.ix_(kept, kept)] / (part.rows - 1))
    if sphere.axes.shape[1] == kept.sum():
        return sphere
    names = list(compress(design.columns, kept))
    if constant := list(compress(names, sphere.spread == 0)):
        cause = f"{listing(constant)} {'is' if len(constant) == 1 else 'are'} constant"
    else:
        cause = f"{listing(compress(names, sphere.dependent))} are collinear"
    raise UnsuitableError(
        f"The covariance of class `{level_name(level)}` is singular: {cause} within that class. "
        "Leave such a column out, or use lda or naive_bayes."
    )


qda = PublicMethod(Qda)
