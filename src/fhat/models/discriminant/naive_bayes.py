"""Naive Bayes, on numeric and categorical predictors together (ISL section 4.4.4)."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.protocols import fit_property
from fhat.core.public import PublicMethod, require_predictors
from fhat.core.settings import real, setting
from fhat.data.columns import level_name
from fhat.data.design import Design
from fhat.data.sample import Sample
from fhat.display.chart import Chart
from fhat.display.values import Block
from fhat.errors import UnsuitableError, listing
from fhat.models.discriminant import priors
from fhat.numerics import discriminant
from fhat.numerics.arrays import Array, Floats, reciprocal_or_zero

_UNSEEN_SHARE = 0.001  # as in e1071, so that one level cannot rule a class out
_MOST_TABLES = 12


@dataclass(frozen=True)
class NaiveBayes:
    """Naive Bayes: within each class, the predictors are taken to be independent.

    A number is Gaussian, and a factor has a share for each level, to whose counts `laplace` is
    added. `prior` gives each class's probability; by default, its share of the rows. The fit has
    `prior`, and `tables` for each predictor.

    >>> import fhat as fh
    >>> fit = fh.naive_bayes("default ~ balance + student", fh.datasets.load("Default"))
    >>> fit.tables["student"]["Yes"].round(4).tolist()
    [0.2914, 0.3814]
    """

    laplace: float = setting(0.0, real(least=0))
    prior: priors.Prior | None = setting(None, priors.prior_value)

    name = "naive_bayes"
    title = "Naive Bayes"
    tasks = ("classification",)
    accepts = ()

    def adapt(self, sample: Sample) -> Sample:
        require_predictors(self.name, sample)
        for term in sample.design.terms if sample.design.levels else ():
            if len(term.variables) > 1 and any(v in sample.design.levels for v in term.variables):
                raise UnsuitableError(
                    "naive_bayes takes the predictors to be independent, so it cannot use the "
                    f"interaction `{term.label}`. Join them with + instead."
                )
        return priors.with_prior_checked(self.prior, sample)

    def fit(self, sample: Sample) -> "NaiveBayesModel":
        design, classes, counts = sample.design, sample.n_classes, np.bincount(sample.y)
        numeric = _numeric_columns(design)
        x = sample.x if len(numeric) == sample.x.shape[1] else sample.x[:, numeric]
        means, squares = discriminant.class_spreads(x, sample.y, classes)
        deviations, doubts = _deviations(design, numeric, counts, means, squares)
        shares = []
        for variable, codes in sample.factor_codes().items():
            levels = len(design.levels[variable])
            cells = np.bincount(sample.y * levels + codes, minlength=classes * levels)
            smoothed = cells.reshape(classes, levels) + self.laplace
            shares.append(smoothed / smoothed.sum(axis=1, keepdims=True))
        prior = priors.class_priors(self.prior, design, counts)
        factors = tuple(sample.factor_codes())
        return NaiveBayesModel(prior, numeric, means, deviations, factors, tuple(shares), doubts)


@dataclass(frozen=True, eq=False)
class NaiveBayesModel:
    chances: Floats  # the prior
    numeric: Array  # the columns of the matrix that are not a factor's
    class_means: Floats
    deviations: Floats  # 0 for a column that is constant over all rows
    factors: tuple[str, ...]
    shares: tuple[Floats, ...]  # per factor: (classes, levels)
    doubts: tuple[str, ...]

    @property
    def settled(self) -> dict[str, list[float]]:
        return {"prior": self.chances.tolist()}

    def predict(self, rows: Sample) -> Floats:
        x = rows.x if len(self.numeric) == rows.x.shape[1] else rows.x[:, self.numeric]
        precisions = np.square(reciprocal_or_zero(self.deviations))
        log_spread = np.log(self.deviations[:, self.deviations[0] > 0]).sum(axis=1)
        constants = (np.log(self.chances) - log_spread)[:, None]
        codes = rows.factor_codes()
        log_shares = [np.log(np.where(table > 0, table, _UNSEEN_SHARE)) for table in self.shares]

        def log_scores(span: slice) -> Floats:
            classes = zip(self.class_means, precisions, strict=True)
            scores = constants - np.array([np.square(x[span] - m) @ p for m, p in classes]) / 2
            for variable, table in zip(self.factors, log_shares, strict=True):
                scores += table[:, codes[variable][span]]
            return scores

        return discriminant.posteriors(log_scores, *x.shape)

    @fit_property
    def prior(self, fit: Fit) -> pd.Series:
        return priors.prior_series(fit, self.chances)

    @fit_property
    def tables(self, fit: Fit) -> dict[str, pd.DataFrame]:
        """Per predictor, a row per class: a number's `mean` and `sd`, or a factor's shares."""
        figures = np.stack([self.class_means.T, self.deviations.T], axis=-1)
        numbers = {
            fit.design.columns[column]: priors.by_class(fit, values, ["mean", "sd"])
            for column, values in zip(self.numeric, figures, strict=True)
        }
        return numbers | self._factor_tables(fit)

    def _factor_tables(self, fit: Fit) -> dict[str, pd.DataFrame]:
        return {
            variable: priors.by_class(fit, shares, fit.design.levels[variable])
            for variable, shares in zip(self.factors, self.shares, strict=True)
        }

    def describe(self, fit: Fit) -> list[Block]:
        tables = {"Prior probabilities": self.prior(fit).to_frame()}
        if names := [fit.design.columns[column] for column in self.numeric]:
            tables["Class means"] = priors.by_class(fit, self.class_means, names).T
            tables["Class standard deviations"] = priors.by_class(fit, self.deviations, names).T
        for variable, shares in list(self._factor_tables(fit).items())[:_MOST_TABLES]:
            tables[f"Shares of {variable} in each class"] = shares.T
        return [priors.labelled_table(table, title) for title, table in tables.items()]

    def charts(self, fit: Fit) -> list[Chart]:
        from fhat.core.pictures import fit_charts
        from fhat.models.discriminant import charts

        names = [fit.design.columns[column] for column in self.numeric]
        varying = np.flatnonzero(self.deviations[0] > 0)
        densities = [
            charts.density_chart(fit, names[j], self.class_means[:, j], self.deviations[:, j])
            for j in varying[: charts.MOST_PANELS]
        ]
        bars = [charts.share_chart(*table) for table in self._factor_tables(fit).items()]
        panels = [*charts.over_predictors(fit), *densities, *bars][: charts.MOST_PANELS]
        return panels or fit_charts(fit)


def _numeric_columns(design: Design) -> Array:
    numeric = np.ones(design.width, bool)
    for term in design.terms if design.levels else ():
        numeric[term.columns] = term.label not in design.levels
    return np.flatnonzero(numeric)


def _deviations(
    design: Design, numeric: Array, counts: Array, means: Floats, squares: Floats
) -> tuple[Floats, tuple[str, ...]]:
    """A class that never varies in a column is given the spread that one stray row would give it.

    A spread of 0 would let that column overrule all others, and a fixed floor depends on the units.
    """
    n, gaps = counts.sum(), means - means[0]
    overall = (squares.sum(axis=0) + counts @ np.square(gaps - counts @ gaps / n)) / (n - 1)
    flat = (squares == 0) & (overall > 0)
    variances = np.where(flat, overall / counts[:, None], squares / (counts - 1).clip(1)[:, None])
    names, doubts = [design.columns[column] for column in numeric], []
    if not overall.all():
        doubts.append(f"Constant, and so ignored: {listing(compress(names, overall == 0))}.")
    if flat.any():
        classes = map(level_name, compress(design.classes, flat.any(axis=1)))
        doubts.append(
            f"There is no variation in {listing(compress(names, flat.any(axis=0)), 5)} within "
            f"class {listing(classes, last='or')}, so a small spread is assumed there. If such a "
            "column has few values, put factor() around it."
        )
    return np.sqrt(variances), tuple(doubts)


naive_bayes = PublicMethod(NaiveBayes)
