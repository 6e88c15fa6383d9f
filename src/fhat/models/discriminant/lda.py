"""Linear discriminant analysis (ISL sections 4.4.1 and 4.4.2)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.inference import TIDY_COLUMNS
from fhat.core.predictions import on_all_rows
from fhat.core.protocols import HeldOut, fit_method, fit_property
from fhat.core.public import PublicMethod, require_predictors
from fhat.core.settings import setting
from fhat.core.splits import Splits
from fhat.data.design import Design
from fhat.data.parts import Parts, Source
from fhat.data.sample import Sample
from fhat.display.chart import Chart
from fhat.display.values import Block
from fhat.errors import UnsuitableError, count, listing
from fhat.models.discriminant import priors
from fhat.models.discriminant.left_out import linear_left_out
from fhat.numerics import discriminant
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.discriminant import ClassMoments, Sphering


@dataclass(frozen=True)
class Lda:
    """Linear discriminant analysis: Gaussian classes that share one covariance.

    `prior` gives each class's probability, in level order or as a dict; by default, its share of
    the rows. The fit has `prior`, `means`, `coef` (the discriminants), `singular_values`, `scores`
    and `transform(new)`.

    >>> import fhat as fh
    >>> fh.lda("Species ~ .", fh.datasets.load("iris")).singular_values.round(2).tolist()
    [48.64, 4.58]
    """

    prior: priors.Prior | None = setting(None, priors.prior_value)

    name = "lda"
    title = "Linear discriminant analysis"
    tasks = ("classification",)
    accepts = ("parts",)
    unpenalised = True

    def adapt(self, sample: Sample) -> Sample:
        require_predictors(self.name, sample)
        return priors.with_prior_checked(self.prior, sample)

    def fit(self, sample: Source) -> "LdaModel":
        design = sample.design
        if isinstance(sample, Parts) or sample.n_classes * design.width <= len(sample):
            each = sample.each(lambda p: discriminant.class_moments(p.x, p.y, p.n_classes))
            summary = reduce(ClassMoments.merged, each)
            pooled = np.sum([part.products for part in summary.each], axis=0)
            within = discriminant.sphering(pooled / _degrees_of_freedom(design, summary.counts))
            return self._model(design, summary.counts, summary.means, within)
        # A matrix of moments for each class would be larger than the rows themselves.
        counts = np.bincount(sample.y)
        means, _ = discriminant.class_spreads(sample.x, sample.y, sample.n_classes)
        df = _degrees_of_freedom(design, counts)
        within = discriminant.sphering_of_rows(sample.x - means[sample.y], df)
        return self._model(design, counts, means, within)

    def held_out(
        self, sample: Sample, splits: Splits, candidates: Sequence["Lda"]
    ) -> HeldOut | None:
        chances = linear_left_out(sample, self.prior) if splits.is_leave_one_out else None
        return None if chances is None else HeldOut(chances[None, splits.test])

    def _model(self, design: Design, counts: Array, means: Floats, within: Sphering) -> "LdaModel":
        doubts = _rank_doubts(design, counts, means, within)
        prior = priors.class_priors(self.prior, design, counts)
        centre = means[0] + prior @ (means - means[0])
        shares = np.sqrt(counts.sum() * prior / (len(prior) - 1))
        between = shares[:, None] * (means - centre) @ within.axes
        _, singular, directions = np.linalg.svd(between, full_matrices=False)
        rank = int(np.clip(np.sum(singular > 1e-8 * singular[0]), 1, len(prior) - 1))
        scaling = within.axes @ directions[:rank].T
        scaling *= np.sign(scaling[np.abs(scaling).argmax(axis=0), np.arange(rank)])
        return LdaModel(prior, means, centre, scaling, singular[:rank], tuple(doubts))


@dataclass(frozen=True, eq=False)
class LdaModel:
    chances: Floats  # the prior
    class_means: Floats
    centre: Floats
    scaling: Floats  # (columns, discriminants)
    separations: Floats  # per discriminant: the between-class over the within-class deviation
    doubts: tuple[str, ...]

    @property
    def settled(self) -> dict[str, list[float]]:
        return {"prior": self.chances.tolist()}

    @property
    def names(self) -> list[str]:
        return [f"LD{number + 1}" for number in range(len(self.separations))]

    def project(self, x: Floats) -> Floats:
        return (x - self.centre) @ self.scaling

    def predict(self, rows: Sample) -> Floats:
        centres = self.project(self.class_means)
        constants = np.log(self.chances) - discriminant.squared_lengths(centres) / 2
        return discriminant.posteriors(
            lambda span: centres @ self.project(rows.x[span]).T + constants[:, None], *rows.x.shape
        )

    def aligned_with(self, other: "LdaModel") -> "LdaModel":
        """With each discriminant pointing the way that the other model's does."""
        shared = min(len(self.separations), len(other.separations))
        own, theirs = (model.project(other.class_means)[:, :shared] for model in (self, other))
        signs = np.ones(len(self.separations))
        signs[:shared] = np.where(other.chances @ ((own - other.chances @ own) * theirs) < 0, -1, 1)
        return replace(self, scaling=self.scaling * signs)

    @fit_property
    def prior(self, fit: Fit) -> pd.Series:
        return priors.prior_series(fit, self.chances)

    @fit_property
    def means(self, fit: Fit) -> pd.DataFrame:
        return priors.by_class(fit, self.class_means, fit.design.columns)

    @fit_property
    def singular_values(self, fit: Fit) -> pd.Series:
        """The ratio of between-class to within-class standard deviation on each discriminant."""
        return pd.Series(self.separations, self.names, name="singular_value", copy=True)

    @fit_property
    def scores(self, fit: Fit) -> pd.DataFrame:
        """The training rows on the discriminants."""
        return self.transform(fit)

    @fit_method
    def transform(self, fit: Fit, new: Any = None) -> pd.DataFrame:
        """Rows on the discriminants, along which each class has unit variance."""
        rows, usable, index = fit.encode(new)
        return on_all_rows(pd.DataFrame(self.project(rows.x), columns=self.names), usable, index)

    def coefficients(self, design: Design) -> pd.DataFrame:
        return pd.DataFrame(self.scaling, list(design.columns), self.names)

    def tidy(self, fit: Fit, level: float) -> pd.DataFrame:
        long = self.coefficients(fit.design).unstack().rename_axis(["discriminant", "term"])
        return long.reset_index(name="estimate").assign(**dict.fromkeys(TIDY_COLUMNS[2:], np.nan))

    def diagnostics(self, fit: Fit) -> dict[str, Floats]:
        return dict(zip(self.names, self.project(fit.sample.x).T, strict=True))

    def describe(self, fit: Fit) -> list[Block]:
        footnote, variances = "", np.square(self.separations)
        if len(variances) > 1:
            shares = (f"{share:.4f}" for share in variances / variances.sum())
            footnote = f"Shares of the variance between classes: {listing(shares, quote='')}."
        coefficients = self.coefficients(fit.design)
        return [
            *priors.class_tables(fit, self.chances, self.class_means),
            priors.labelled_table(coefficients, "Coefficients of the discriminants", footnote),
        ]

    def charts(self, fit: Fit) -> list[Chart]:
        from fhat.models.discriminant.charts import over_predictors, score_chart

        return [*over_predictors(fit), score_chart(fit, self.project(fit.sample.x))]


def _degrees_of_freedom(design: Design, counts: Array) -> int:
    if counts.sum() == len(counts):
        raise UnsuitableError(
            f"Each class of `{design.response}` has one row, so the spread within classes is "
            "unknown. Use more rows."
        )
    return int(counts.sum()) - len(counts)


def _rank_doubts(design: Design, counts: Array, means: Floats, within: Sphering) -> list[str]:
    flat, differs = within.spread == 0, np.ptp(means, axis=0) > 0
    if np.any(flat & differs):
        raise UnsuitableError(
            f"Within each class of `{design.response}` there is no variation in "
            f"{listing(compress(design.columns, flat & differs))}, whose value alone tells classes "
            "apart. Leave it out if it is computed from the response, or use tree."
        )
    if flat.all():
        raise UnsuitableError("Every predictor is constant. Add one that varies.")
    doubts = []
    if flat.any():
        doubts.append(f"Constant, and so ignored: {listing(compress(design.columns, flat))}.")
    varying, rank = int(np.sum(~flat)), within.axes.shape[1]
    if varying > counts.sum() - len(counts):
        doubts.append(
            f"{count(int(counts.sum()), 'row')} cannot determine the covariance of {varying:,} "
            f"columns, so only {count(rank, 'combination')} of them can be used. A method that "
            "shrinks, such as ridge or naive_bayes, may do better."
        )
    elif rank < varying:
        doubts.append(
            f"{listing(compress(design.columns, within.dependent))} are collinear within classes. "
            "Combinations of them that do not vary there are ignored."
        )
    return doubts


lda = PublicMethod(Lda)
