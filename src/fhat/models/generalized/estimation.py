"""Fits a generalised linear model, and says what is doubtful about it."""

import numpy as np

from fhat.data.sample import Sample
from fhat.errors import UnsuitableError
from fhat.models.generalized.model import GeneralizedModel
from fhat.models.generalized.response import numeric_response
from fhat.models.generalized.separation import separation
from fhat.models.linear.aliasing import aliasing_doubts, exact_fit_doubt, require_enough_rows
from fhat.numerics.arrays import Floats
from fhat.numerics.families import Family
from fhat.numerics.irls import irls

NOT_CONVERGED = "The fit did not converge. Check for extreme values, or use fewer terms."
_LARGEST_TALLIED = 100_000


def estimate(sample: Sample, family: Family, event: int) -> GeneralizedModel:
    require_enough_rows(sample)
    design, y = sample.design, numeric_response(sample, event)
    solved = irls(sample.x, y, family, sample.weights, sample.offset, design.intercept)
    if np.isinf(solved.deviance):
        raise UnsuitableError(
            f"With the {family.link} link, no coefficients were found that keep the mean of "
            f"`{design.response}` within the {family.name} family's range. Use another link."
        )
    doubts = aliasing_doubts(design, solved.line.space)
    limits = np.zeros(len(design.coefficient_names))
    if solved.drift is not None:
        most = 1 if family.distribution == "binomial" else np.inf
        limits, doubt = separation(sample, y, solved.drift, most)
        doubts.append(doubt)
    elif not solved.converged:
        doubts.append(NOT_CONVERGED)
    elif family.has_dispersion and len(y) == solved.line.space.rank:
        doubts.append("There are as many coefficients as rows, so there are no standard errors.")

    null_deviance, loglik, more = likelihood_figures(sample, family, y, solved.deviance)
    if family.has_dispersion and not doubts and solved.pearson < 1e-24 * null_deviance:
        doubts.append(exact_fit_doubt(design))
    counts = family.distribution == "poisson" and (
        _are_whole(y) if family.has_dispersion else not np.isnan(loglik)
    )
    figures = counts, solved.deviance, null_deviance, solved.pearson, loglik
    return GeneralizedModel(solved.line, family, event, len(y), limits, *figures, (*doubts, *more))


def likelihood_figures(
    sample: Sample, family: Family, y: Floats, deviance: float
) -> tuple[float, float, list[str]]:
    """The null deviance, the log likelihood of a fit with this deviance, and doubts about it."""
    design, doubts = sample.design, []
    values, weights = _tallied(sample, y, family)
    if sample.offset is None and design.intercept:
        mean = np.full(len(values), values @ weights / weights.sum())
        null_deviance = float(family.row_deviance(values, mean) @ weights)
    else:
        nothing = np.empty((len(y), 0))
        null = irls(nothing, y, family, sample.weights, sample.offset, design.intercept)
        null_deviance = null.deviance

    counts = values * weights if family.name == "binomial" and not design.classes else values
    if family.has_dispersion or _are_whole(counts) or design.response.startswith("cbind("):
        loglik = _loglik(sample, family, values, weights, deviance)
    else:
        loglik = np.nan
        what = "times its weights " * (family.name == "binomial")
        remedy = "Pass the numbers of trials as `weights`, or use" if what else "Use"
        doubts.append(
            f"`{design.response}` {what}is not a whole number in every row, so the standard errors "
            f'of the {family.name} family may not hold. {remedy} family="quasi{family.name}".'
        )
    return null_deviance, loglik, doubts


def _are_whole(values: Floats) -> bool:
    return bool(np.all(np.abs(values - np.round(values)) <= 1e-3))


def _tallied(sample: Sample, y: Floats, family: Family) -> tuple[Floats, Floats]:
    """Responses and their weights; for classes and small counts, each distinct value once."""
    counts = family.distribution == "poisson" and y.max() <= _LARGEST_TALLIED
    if (sample.design.classes or counts) and np.array_equal(codes := y.astype(np.intp), y):
        totals = np.bincount(codes, sample.weights).astype(float)
        return np.flatnonzero(totals).astype(float), totals[totals > 0]
    return y, np.ones(len(y)) if sample.weights is None else sample.weights


def _loglik(sample: Sample, family: Family, y: Floats, weights: Floats, deviance: float) -> float:
    """As in R, a dispersion is here the mean deviance rather than Pearson's estimate."""
    dispersion = 1.0
    if family.has_dispersion:
        dispersion = deviance / (weights.sum() if family.name == "gamma" else len(y))
    if dispersion == 0:
        return np.nan
    trials, design = weights, sample.design
    if design.weights is not None and design.response.startswith("cbind("):
        trials = weights / np.asarray(sample.frame.column(design.weights))
    return family.saturated(y, weights, dispersion, trials) - deviance / (2 * dispersion)
