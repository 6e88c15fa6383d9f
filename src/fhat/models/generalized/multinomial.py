"""Logistic regression for three or more classes (ISL section 4.3.5)."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.inference import Inference, Likelihood
from fhat.data.columns import level_name
from fhat.data.design import Design
from fhat.data.parts import Source
from fhat.data.sample import Sample
from fhat.display.numbers import number
from fhat.display.values import Block, Facts
from fhat.errors import UnsuitableError, listing
from fhat.models.generalized.estimation import NOT_CONVERGED
from fhat.models.generalized.separation import REMEDY, terms_with
from fhat.models.linear.aliasing import aliasing_doubts, require_enough_rows
from fhat.numerics.arrays import Array, Floats, Mask
from fhat.numerics.irls import DRIFTING
from fhat.numerics.rows import add_up
from fhat.numerics.softmax import Softmax, class_weights, fit_softmax

MOST_COEFFICIENTS = 5000
_NO_INFORMATION = 1e6  # the variance of log odds that no row of unit weight speaks for


@dataclass(frozen=True, eq=False)
class MultinomialModel:
    lines: Softmax
    estimate: Floats  # (classes - 1, coefficients); NaN where aliased
    covariance: Floats  # of the estimates, flattened
    deviance: float
    null_deviance: float
    doubts: tuple[str, ...]

    def predict(self, rows: Sample) -> Floats:
        return self.lines.probabilities(rows.x)

    def coefficients(self, design: Design) -> pd.DataFrame:
        """A column for each class but the first."""
        return pd.DataFrame(self.estimate.T, design.coefficient_names, list(design.classes[1:]))

    def inference(self, design: Design) -> Inference:
        terms = [
            f"{level_name(level)}:{name}"
            for level in design.classes[1:]
            for name in design.coefficient_names
        ]
        return Inference(terms, self.estimate.ravel(), self.covariance)

    def tidy(self, fit: Fit, level: float) -> pd.DataFrame:
        names, classes = fit.design.coefficient_names, fit.classes[1:]
        table = self.inference(fit.design).tidy(level).assign(term=names * len(classes))
        table.insert(0, "class", [each for each in classes for _ in names])
        return table

    def likelihood(self) -> Likelihood:
        return Likelihood(self.deviance, self.lines.point.size, family="multinomial")

    def glance(self, fit: Fit) -> dict[str, float]:
        parameters = self.lines.point.size
        return {
            "df_model": parameters - fit.design.intercept * len(self.estimate),
            "deviance": self.deviance,
            "null_deviance": self.null_deviance,
            "loglik": -self.deviance / 2,
            "aic": self.deviance + 2 * parameters,
            "bic": self.deviance + np.log(fit.n) * parameters,
        }

    def describe(self, fit: Fit) -> list[Block]:
        names = fit.design.coefficient_names
        baseline, *others = map(level_name, fit.classes)
        tables = []
        for place, level in enumerate(others):
            own = slice(place * len(names), (place + 1) * len(names))
            inference = Inference(names, self.estimate[place], self.covariance[own, own])
            tables.append(inference.table(f"Log odds of {level} against {baseline}"))
        key = max(table.footnote for table in tables)
        facts = {
            "Null deviance": number(self.null_deviance, 5),
            "Residual deviance": number(self.deviance, 5),
            "AIC": number(self.glance(fit)["aic"], 5),
        }
        keyed = [replace(table, footnote=key * (table is tables[-1])) for table in tables]
        return [*keyed, Facts(facts)]


def estimate_multinomial(sample: Source) -> MultinomialModel:
    require_enough_rows(sample)
    design, others = sample.design, sample.n_classes - 1
    if (size := others * len(design.coefficient_names)) > MOST_COEFFICIENTS:
        raise UnsuitableError(
            f"{sample.n_classes:,} classes of `{design.response}` need {size:,} coefficients, past "
            f"the limit of {MOST_COEFFICIENTS:,}. Use fewer terms, lump({design.response}), or lda."
        )
    rows = sample.rows()
    solved = fit_softmax(rows, sample.n_classes, design.intercept)
    lines, space = solved.lines, solved.lines.space
    doubts = aliasing_doubts(design, space)

    # From whitened coordinates to the intercept and slopes, with NaN where a column is aliased.
    kept = np.append(np.ones(int(design.intercept), bool), space.kept)
    back = np.full((len(kept), space.rank), np.nan)
    back[kept] = lines.whitening()
    if design.intercept:
        back[0] -= space.centre[space.kept] @ back[kept][1:]
    estimate = lines.point @ back.T
    blocks = solved.covariance_root().reshape(others, space.rank, lines.point.size)
    root = (back @ blocks).reshape(size, lines.point.size)
    covariance = root @ root.T

    if solved.drift is not None:
        unit = rows.typical_weight
        reach = np.linalg.norm(back, axis=1)  # of a unit change in the whitened coefficients
        void = covariance.diagonal().reshape(estimate.shape) * unit > _NO_INFORMATION * reach**2
        covariance[void.ravel()] = covariance[:, void.ravel()] = np.nan
        apart = _classes_apart(sample, solved.drift)
        movement = solved.drift.point @ back.T
        # Many directions separate two classes completely, so no one sign is then the limit.
        signed = (np.abs(movement) > 1e-4 * reach) & (not apart)
        estimate[void] = np.where(signed, np.copysign(np.inf, movement), np.nan)[void]
        doubts.append(_separation_doubt(sample, apart, void.any(axis=0)[design.intercept :]))
    elif not solved.converged:
        doubts.append(NOT_CONVERGED)

    totals = class_weights(rows, sample.n_classes)
    shares = totals / totals.sum() if design.intercept else np.full(others + 1, 1 / (others + 1))
    null = float(-2 * totals @ np.log(shares))
    return MultinomialModel(lines, estimate, covariance, solved.deviance, null, tuple(doubts))


def _classes_apart(sample: Source, drift: Softmax) -> list[str]:
    """The pairs of classes in which every row runs away from the other class."""
    names = [level_name(level) for level in sample.design.classes]

    def staying(part: Sample) -> Floats:
        """(class, other class): the rows that do not."""
        scores = drift.scores(part.x)
        return part.indicators().T @ (scores[part.y, np.arange(len(part))] - scores <= DRIFTING).T

    stay, pairs = add_up(sample.each(staying)), combinations(range(len(names)), 2)
    return [f"`{names[a]}` from `{names[b]}`" for a, b in pairs if stay[a, b] + stay[b, a] == 0]


def _cell_counts(sample: Sample) -> tuple[Array, ...]:
    """For each factor: the rows by level and class."""
    levels, classes = sample.design.levels, sample.n_classes
    return tuple(
        np.bincount(codes * classes + sample.y, minlength=len(levels[variable]) * classes)
        for variable, codes in sample.factor_codes().items()
    )


def _separation_doubt(sample: Source, apart: list[str], void: Mask) -> str:
    design, places = sample.design, []
    for variable, counts in zip(design.levels, add_up(sample.each(_cell_counts)), strict=True):
        for level, absent in np.argwhere(counts.reshape(-1, sample.n_classes) == 0):
            places.append(
                f"`{level_name(design.classes[absent])}` at level "
                f"`{level_name(design.levels[variable][level])}` of `{variable}`"
            )
    terms = listing(terms_with(design, void))
    if apart:
        cause = f"There is complete separation of {listing(apart, 4, quote='')} by {terms}"
    elif places:
        cause = f"There is quasi-complete separation: no row is {listing(places, 4, '', 'or')}"
    else:
        cause = f"There is quasi-complete separation of the classes by {terms}"
    return (
        f"{cause}. The coefficients shown without a standard error have no finite estimate, though "
        f"the predicted classes stand. {REMEDY}"
    )
