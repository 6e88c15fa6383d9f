"""From a sample and its smooth terms to an additive model, with its tests and doubts."""

from typing import NamedTuple

import numpy as np

from fhat.data.sample import Sample
from fhat.errors import UnsuitableError
from fhat.models.generalized import response
from fhat.models.generalized.estimation import NOT_CONVERGED, estimate, likelihood_figures
from fhat.models.linear.aliasing import aliasing_doubts
from fhat.models.smooth.additive_model import AdditiveModel, Effect
from fhat.models.smooth.smooth_terms import SmoothTerm
from fhat.models.smooth.term_tests import linear_test, smooth_tests
from fhat.numerics.additive import AdditiveFit, fit_additive, slices_of
from fhat.numerics.arrays import Floats
from fhat.numerics.distributions import chi_squared_p
from fhat.numerics.factorisation import ColumnSpace, column_space
from fhat.numerics.families import Family
from fhat.numerics.wiggles import Smoother


def smoothers_of(terms: list[SmoothTerm]) -> list[Smoother]:
    return [term.smoother() for term in terms if not term.is_straight]


class Rows(NamedTuple):
    """What stays the same whatever the knots."""

    sample: Sample
    family: Family
    event: int
    y: Floats
    weights: Floats
    space: ColumnSpace
    whitening: Floats  # from 1 and the centred columns to orthonormal ones
    dense: Floats
    dispersed: bool  # whether smoothness is chosen with an estimated dispersion

    @classmethod
    def of(cls, sample: Sample, family: Family, event: int) -> "Rows":
        x, intercept = sample.x, sample.design.intercept
        y = response.numeric_response(sample, event)
        weights = sample.weights_or_ones()
        space = column_space(sample.rows(), intercept)
        whitening = np.zeros((1 + x.shape[1], space.rank))
        whitening[0, :intercept] = 1 / np.sqrt(space.total_weight)
        whitening[1:, intercept:][space.kept] = space.inverse_root
        dense = (x - space.centre) @ whitening[1:]
        dense[:, :intercept] = whitening[0, :intercept]
        return cls(
            sample, family, event, y, weights, space, whitening, dense, family.has_dispersion
        )


def assemble(rows: Rows, terms: list[SmoothTerm]) -> AdditiveModel:
    sample, family, y, weights = rows.sample, rows.family, rows.y, rows.weights
    design, smoothers, width = sample.design, smoothers_of(terms), rows.space.rank
    offset = np.zeros(len(y)) if sample.offset is None else sample.offset
    solved = fit_additive(
        rows.dense, sample.x, smoothers, y, family, weights, offset, rows.dispersed
    )

    def unwhitened(values: Floats) -> Floats:
        return np.concatenate([rows.whitening @ values[:width], values[width:]])

    coefficients = unwhitened(solved.coefficients)
    with np.errstate(all="ignore"):
        deviance = pearson = float(weights @ family.deviance(y, solved.eta))
    if not np.isfinite(deviance):
        raise UnsuitableError(
            f"With the {family.link} link, no fit was found that keeps the mean of "
            f"`{design.response}` within the {family.name} family's range. Use another link."
        )
    if family.label != "gaussian":
        weight, residual = family.working(y, solved.eta)
        pearson = float((weights * weight) @ residual**2)
    df = width + sum(wiggle.df for wiggle in solved.wiggles)
    if df > len(y) + 1e-3:
        raise UnsuitableError(
            f"{len(y):,} rows cannot determine {df:.3g} degrees of freedom. Use fewer."
        )
    scatter = pearson / (len(y) - df) if len(y) - df > 1e-2 else np.nan
    dispersion, overdispersion = scatter if family.has_dispersion else 1.0, 0.0
    if not (family.has_dispersion or design.classes) and scatter > 1.5:
        overdispersion = scatter if chi_squared_p(pearson, len(y) - df) < 0.001 else 0.0
    covariance = dispersion * unwhitened(unwhitened(solved.covariance).T)
    doubts, limits = _doubts(rows, solved, deviance)

    effects = _effects(rows, terms, solved, coefficients, covariance, dispersion, limits)
    df_of = {effect.label: effect.df for effect in effects}
    doubts += [
        f"`{term.label}` uses nearly all its knots. For more detail, give it a larger `k`."
        for term in terms
        if term.may_grow and term.knots > 100 and term.is_cramped(df_of[term.label])
    ]
    null_deviance, loglik, _, more = likelihood_figures(sample, family, rows.event, deviance)
    if family.has_dispersion and (np.isnan(dispersion) or deviance < 1e-13 * null_deviance):
        doubts.append(
            f"The fit gives `{design.response}` exactly, so its tests and bands mean nothing. "
            "Use fewer terms, and check that none is computed from the response."
        )
    doubts = list(dict.fromkeys(doubts + more))
    figures = df, dispersion, overdispersion, deviance, null_deviance, loglik
    parts = rows.space, tuple(effects), coefficients, covariance, limits
    return AdditiveModel(family, rows.event, *parts, len(y), *figures, tuple(doubts))


def _effects(
    rows: Rows,
    terms: list[SmoothTerm],
    solved: AdditiveFit,
    coefficients: Floats,
    covariance: Floats,
    dispersion: float,
    limits: Floats,
) -> list[Effect]:
    design, smoothers = rows.sample.design, smoothers_of(terms)
    smooths = {smooth.term.label: smooth for smooth in terms}
    places = slices_of([smoother.basis.size for smoother in smoothers], len(rows.whitening))
    curved, effects = zip(smoothers, solved.wiggles, places, strict=True), []
    for term in design.terms:
        smooth = smooths.get(term.label)
        line = 1 + np.arange(term.columns.start, term.columns.stop)[rows.space.kept[term.columns]]
        if smooth is None or smooth.is_straight:
            basis, indices = None, line
            tests = linear_test(coefficients[line], covariance[np.ix_(line, line)])
        else:
            smoother, wiggle, place = next(curved)
            basis, indices = smoother.basis, np.r_[line, place]
            own = coefficients[indices], covariance[np.ix_(indices, indices)]
            tests = smooth_tests(*own, basis, wiggle, rows.space, dispersion)
        if limits[design.intercept :][term.columns].any():
            tests = tests._replace(statistic=np.nan, curve_statistic=np.nan)
        label = smooth.label if smooth else term.label
        effects.append(Effect(label, smooth is not None, basis, indices, *tests))
    return effects


def _doubts(rows: Rows, solved: AdditiveFit, deviance: float) -> tuple[list[str], Floats]:
    """Also each linear coefficient's limit under separation; see `Separation`."""
    design, limits = rows.sample.design, np.zeros(len(rows.sample.design.coefficient_names))
    if solved.drifting:
        linear = estimate(rows.sample, rows.family, rows.event)
        if linear.limits.any():
            return list(linear.doubts), linear.limits
    doubts = aliasing_doubts(design, rows.space)
    if rows.family.distribution == "binomial" and design.classes and deviance < 1:
        doubts.append(
            f"The smooths separate the classes of `{design.response}` completely, so no standard "
            "error or p-value is valid. Give them fewer degrees of freedom, as in s(x, 2)."
        )
        limits += np.nan
    elif not solved.converged:
        doubts.append(NOT_CONVERGED)
    return doubts, limits
