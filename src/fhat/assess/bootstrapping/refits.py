"""A fit made again on each resample."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from fhat.assess.bootstrapping.statistics import Batch, Figures, figures_of, one_by_one
from fhat.core import conformal
from fhat.core.fit import Fit
from fhat.core.protocols import Method
from fhat.core.splits import KFold, LeaveOneOut, Splits, Splitter
from fhat.core.tuner import Tuned
from fhat.data.columns import level_name
from fhat.data.sample import Sample
from fhat.errors import DataError, SettingError, listing
from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.randomness import Seed
from fhat.numerics.resampled_least_squares import orthonormal_rows, resampled_shifts

_MOST_BATCHED_RANK = 200
_COUNTS_PER_BATCH = 1 << 24


@dataclass(frozen=True, eq=False)
class CopiesTogether:
    """Folds that keep a row's copies together. Apart, tuning would reward memorising them."""

    splitter: Splitter

    def splits(self, sample: Sample, seed: Seed, repeat: int) -> Splits:
        _, first, source = np.unique(sample.frame.positions, return_index=True, return_inverse=True)
        distinct = self.splitter.splits(sample.take(first), seed, repeat)
        if distinct.is_partition:
            labels = np.empty(len(first), np.intp)
            labels[distinct.test] = distinct.fold_of_test
            return Splits.of_labels(labels[source], distinct.description)
        pairs = [[np.flatnonzero(np.isin(source, rows)) for rows in pair] for pair in distinct]
        return Splits.of_pairs(len(sample), pairs, distinct.description)


def for_resampled_rows(recipe: Method) -> Method:
    if not isinstance(recipe, Tuned):
        return recipe
    # With copies, leave-one-out has no shortcut, and would cost a refit per row.
    folds = KFold() if isinstance(recipe.cv, LeaveOneOut) else recipe.cv
    return replace(recipe, cv=CopiesTogether(folds))


@dataclass(frozen=True, eq=False)
class Predictions:
    rows: Sample
    labels: tuple[str, ...]

    def __call__(self, fit: Fit) -> Figures:
        values = fit.model.predict(self.rows)
        if values.ndim == 1 or len(fit.classes) == 2:
            return Figures(self.labels, values[:, fit.event_position] if fit.classes else values)
        columns = map(level_name, fit.classes or range(1, values.shape[1] + 1))
        return figures_of(pd.DataFrame(values, self.labels, list(columns)))


@dataclass(frozen=True, eq=False)
class UsersFigures:
    function: Callable[[Fit], Any]

    def __call__(self, fit: Fit) -> Figures:
        return figures_of(self.function(fit))


@dataclass(frozen=True, eq=False)
class Residuals:
    """New responses: the fitted values, plus errors drawn from the residuals."""

    fitted: Floats
    errors: Floats  # centred, and as if each row had weight 1
    roots: Floats  # of the weights

    @classmethod
    def of(cls, fit: Fit) -> "Residuals":
        """A fit's own residuals are too small, so they are enlarged by leverage, or held out."""
        sample, family = fit.sample, getattr(fit.method, "family", None)
        if sample.task != "regression" or family not in (None, "gaussian"):
            raise SettingError(
                "Residuals can be resampled only where the response is a fitted value plus noise. "
                'For classes, counts or times, use resample="cases".'
            )
        fitted = fit.model.predict(sample)
        roots = np.ones(fit.n) if sample.weights is None else np.sqrt(sample.weights)
        if getattr(fit.recipe, "least_squares", False):
            room = 1 - fit.model.leverage(sample)
            errors = (sample.y - fitted) * roots / np.sqrt(np.where(room > 1e-9, room, np.nan))
        else:
            rows, errors = conformal.held_out_errors(fit.method, sample, fit.recipe)
            errors = errors * roots[rows]
        errors = errors[np.isfinite(errors)]
        if len(errors) < 2:
            raise DataError(
                "The fit is exact, so it has no residuals to resample. Use fewer terms."
            )
        # Rows without a residual of their own borrow one, so that any row can be drawn.
        errors = np.resize(errors, fit.n)
        return cls(fitted, errors - errors.mean(), roots)


@dataclass(frozen=True, eq=False)
class OfFit:
    """The design stays as all the rows taught it, so that a coefficient keeps one meaning."""

    recipe: Method
    sample: Sample
    model: Any  # on all the rows
    extract: Callable[[Fit], Figures]
    estimate: Figures
    residuals: Residuals | None

    batch = 4

    @property
    def thread_safe(self) -> bool:
        return not isinstance(self.extract, UsersFigures)

    def __call__(self, resamples: Iterable[Ints]) -> Batch:
        return one_by_one(self._refit, self.estimate, resamples)

    def _refit(self, rows: Ints) -> Figures:
        if (noise := self.residuals) is not None:
            sample = replace(self.sample, y=noise.fitted + noise.errors[rows] / noise.roots)
        else:
            sample = self.sample.take(rows)
        if sample.task == "classification":
            absent = np.flatnonzero(np.bincount(sample.y, minlength=sample.n_classes) == 0)
            if len(absent):
                names = (level_name(sample.design.classes[k]) for k in absent)
                raise DataError(f"No row had the class {listing(names, last='or')}.")
        refit = Fit.of(self.recipe, sample)
        if hasattr(refit.model, "aligned_with"):  # Arbitrary signs would pass for variation.
            refit = replace(refit, model=refit.model.aligned_with(self.model))
        figures = self.extract(refit)
        return self._comparable(sample, figures) if self.extract is figures_of else figures

    def _comparable(self, sample: Sample, coefficients: Figures) -> Figures:
        """A column that a search leaves out has the coefficient 0.

        An empty column loses only its own coefficient, but other aliasing changes the others too.
        """
        terms, columns = self.estimate.terms, sample.design.columns
        if coefficients.terms != terms:
            found = dict.fromkeys(columns, 0.0) | dict(zip(*coefficients, strict=True))
            coefficients = Figures(terms, np.array([found.get(term, np.nan) for term in terms]))
        lost = np.isnan(coefficients.values) & ~np.isnan(self.estimate.values)
        if lost.any():
            empty = set(compress(columns, np.ravel(abs(sample.x).sum(axis=0)) == 0))
            if aliased := [
                t for t in compress(terms, lost) if not {t, t.partition(": ")[2]} & empty
            ]:
                raise DataError(f"{listing(aliased)} could not be told apart from the other terms.")
        return coefficients


@dataclass(frozen=True, eq=False)
class OfLeastSquares:
    """The same coefficients as `plain` gives, for a whole batch at once."""

    plain: OfFit
    columns: Floats  # orthonormal
    to_coefficients: Floats
    residuals: Floats  # weighted

    thread_safe = True

    @classmethod
    def if_possible(cls, fit: Fit, plain: OfFit) -> "OfLeastSquares | OfFit":
        linear = getattr(plain.recipe, "least_squares", False) and plain.extract is figures_of
        if not (linear and 0 < fit.model.line.space.rank <= _MOST_BATCHED_RANK):
            return plain
        sample = plain.sample
        columns, to_coefficients = orthonormal_rows(fit.model.line.space, sample.x, sample.weights)
        roots = 1.0 if sample.weights is None else np.sqrt(sample.weights)
        return cls(plain, columns, to_coefficients, (sample.y - fit.model.predict(sample)) * roots)

    @property
    def batch(self) -> int:
        rank, n = self.columns.shape
        return int(np.clip(_COUNTS_PER_BATCH // max(n, 8 * rank**2), 16, 128))

    def __call__(self, resamples: Iterable[Ints]) -> Batch:
        n, noise = len(self.residuals), self.plain.residuals
        if noise is None:
            # A row is drawn once on average, so a byte holds its count.
            counts = np.array([np.bincount(rows, minlength=n).astype("u1") for rows in resamples])
            shifts = resampled_shifts(self.columns, self.residuals, counts)
        else:
            shifts = np.array([self.columns @ noise.errors[rows] for rows in resamples])
        estimate = self.plain.estimate.values
        values = np.tile(estimate, (len(shifts), 1))
        values[:, ~np.isnan(estimate)] += shifts @ self.to_coefficients.T
        if not len(singular := np.flatnonzero(np.isnan(shifts[:, 0]))):
            return Batch(values, "")
        values[singular], cause = self.plain(np.arange(n).repeat(counts[at]) for at in singular)
        return Batch(values, cause)
