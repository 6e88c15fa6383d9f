"""Fits a generalised linear model, and says what is doubtful about it."""

from functools import partial
from typing import Any

import numpy as np

from fhat.data.parts import Source
from fhat.data.sample import Sample
from fhat.errors import UnsuitableError
from fhat.models.generalized.model import GeneralizedModel
from fhat.models.generalized.response import numeric_response
from fhat.models.generalized.separation import separation
from fhat.models.linear.aliasing import aliasing_doubts, exact_fit_doubt, require_enough_rows
from fhat.numerics.arrays import Floats
from fhat.numerics.families import Family
from fhat.numerics.irls import irls
from fhat.numerics.rows import Part

NOT_CONVERGED = "The fit did not converge. Check for extreme values, or use fewer terms."
_LARGEST_TALLIED = 100_000


def estimate(sample: Source, family: Family, event: int) -> GeneralizedModel:
    require_enough_rows(sample)
    design, n = sample.design, len(sample)
    solved = irls(sample.rows(partial(numeric_response, event=event)), family, design.intercept)
    if np.isinf(solved.deviance):
        raise UnsuitableError(
            f"With the {family.link} link, no coefficients were found that keep the mean of "
            f"`{design.response}` within the {family.name} family's range. Use another link."
        )
    doubts = aliasing_doubts(design, solved.line.space)
    limits = np.zeros(len(design.coefficient_names))
    if solved.drift is not None:
        most = 1 if family.distribution == "binomial" else np.inf
        limits, doubt = separation(sample, event, solved.drift, most)
        doubts.append(doubt)
    elif not solved.converged:
        doubts.append(NOT_CONVERGED)
    elif family.has_dispersion and n == solved.line.space.rank:
        doubts.append("There are as many coefficients as rows, so there are no standard errors.")

    null_deviance, loglik, whole, more = likelihood_figures(sample, family, event, solved.deviance)
    if family.has_dispersion and not doubts and solved.pearson < 1e-24 * null_deviance:
        doubts.append(exact_fit_doubt(design))
    counts = family.distribution == "poisson" and whole
    figures = counts, solved.deviance, null_deviance, solved.pearson, loglik
    return GeneralizedModel(solved.line, family, event, n, limits, *figures, (*doubts, *more))


def likelihood_figures(
    sample: Source, family: Family, event: int, deviance: float
) -> tuple[float, float, bool, list[str]]:
    """The null deviance, the log likelihood, whether the counts are whole numbers, and doubts."""
    design, doubts = sample.design, []
    dispersion = _mean_deviance(sample, family, deviance) if family.has_dispersion else 1.0
    each = sample.each(partial(_figures_of_part, family, event, dispersion))
    weights, means, within, saturated, whole = np.transpose(list(each))
    if sample.preview.offset is None and design.intercept:
        # As a sum of squares does, a deviance splits into those within and between the parts.
        mean = np.full(len(means), means @ weights / weights.sum())
        null_deviance = float(within.sum() + family.row_deviance(means, mean) @ weights)
    else:
        rows = sample.rows(partial(numeric_response, event=event)).changed(_without_columns)
        null_deviance = irls(rows, family, design.intercept).deviance

    loglik = float(saturated.sum()) - deviance / (2 * dispersion)
    if not (family.has_dispersion or whole.all() or design.response.startswith("cbind(")):
        loglik = np.nan
        what = "times its weights " * (family.name == "binomial")
        remedy = "Pass the numbers of trials as `weights`, or use" if what else "Use"
        doubts.append(
            f"`{design.response}` {what}is not a whole number in every row, so the standard errors "
            f'of the {family.name} family may not hold. {remedy} family="quasi{family.name}".'
        )
    return null_deviance, loglik, bool(whole.all()), doubts


def _without_columns(part: Part) -> Part:
    return part._replace(x=np.empty((len(part.y), 0)))


def _mean_deviance(sample: Source, family: Family, deviance: float) -> float:
    """As in R, the likelihood takes this for the dispersion, rather than Pearson's estimate."""
    weighted = family.name == "gamma" and sample.design.weights is not None
    size = sum(sample.each(_total_weight)) if weighted else len(sample)
    return deviance / size or np.nan


def _total_weight(sample: Sample) -> float:
    return len(sample) if sample.weights is None else float(sample.weights.sum())


def _figures_of_part(
    family: Family, event: int, dispersion: float, sample: Sample
) -> tuple[Any, ...]:
    """Its weight, mean, deviance from that mean, greatest likelihood, and wholeness of counts."""
    design = sample.design
    y, weights = _tallied(sample, numeric_response(sample, event), family)
    trials, mean = weights, y @ weights / weights.sum()
    if design.weights is not None and design.response.startswith("cbind("):
        trials = weights / np.asarray(sample.frame.column(design.weights))
    counts = y * weights if family.name == "binomial" and not design.classes else y
    return (
        weights.sum(),
        mean,
        family.row_deviance(y, np.full(len(y), mean)) @ weights,
        family.saturated(y, weights, dispersion, trials),
        np.all(np.abs(counts - np.round(counts)) <= 1e-3),
    )


def _tallied(sample: Sample, y: Floats, family: Family) -> tuple[Floats, Floats]:
    """Responses and their weights; for classes and small counts, each distinct value once."""
    counts = family.distribution == "poisson" and y.max() <= _LARGEST_TALLIED
    if (sample.design.classes or counts) and np.array_equal(codes := y.astype(np.intp), y):
        totals = np.bincount(codes, sample.weights).astype(float)
        return np.flatnonzero(totals).astype(float), totals[totals > 0]
    return y, sample.weights_or_ones()
