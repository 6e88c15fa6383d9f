"""Generalised additive models (ISL section 7.7)."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fhat.core.public import PublicMethod
from fhat.core.settings import flag, level_value, setting
from fhat.data.columns import Level
from fhat.data.design import Task
from fhat.data.sample import Sample
from fhat.errors import UnsuitableError
from fhat.models.generalized import response
from fhat.models.generalized.estimation import NOT_CONVERGED, estimate, likelihood_figures
from fhat.models.generalized.glm import Glm
from fhat.models.linear.aliasing import aliasing_doubts, require_enough_rows
from fhat.models.smooth.additive_model import AdditiveModel, Effect
from fhat.models.smooth.smooth_terms import SmoothTerm, smooth_terms
from fhat.models.smooth.term_tests import linear_test, smooth_tests
from fhat.numerics.additive import AdditiveFit, fit_additive, slices_of
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.factorisation import ColumnSpace, regress, rough_centre
from fhat.numerics.families import Family
from fhat.numerics.threads import single_blas_thread
from fhat.numerics.wiggles import Smoother

MOST_COEFFICIENTS = 4000
_MOST_COMPARED = 900  # coefficients


@dataclass(frozen=True)
class Gam:
    """A generalised additive model: a sum of smooth, linear and factor terms.

    `s(x)` is a cubic spline whose smoothness REML chooses, `s(x, 4)` a smoothing spline with 4
    degrees of freedom, and `lo(x, 0.5)` or `lo(x, z, 0.5)` a local regression with that span.
    Where a formula has none of these, `auto=True` smooths each numeric predictor that has 10 or
    more values; that is the default with `.`, with arrays and in `compare`. `family`, `link` and
    `event` are those of `glm`, and it too predicts the mean.

    >>> import fhat as fh
    >>> fit = fh.gam("wage ~ year + s(age) + education", fh.datasets.load("Wage"))
    >>> fit.terms["df"].round().tolist()
    [1.0, 5.0, 4.0]
    """

    family: str | None = setting(None, response.family_name)
    link: str | None = setting(None, response.link_name)
    event: Level | None = setting(None, level_value)
    auto: bool | None = setting(None, flag)

    name = "gam"
    title = "Generalised additive model"
    accepts = ("weights", "offset", "counts", "smooths")

    @property
    def predicts_mean(self) -> bool:
        """Classes, with no family named, get a class back, as from any other classifier."""
        return self.family is not None

    @property
    def tasks(self) -> tuple[Task, ...]:
        return response.tasks_for(self.family)

    def adapt(self, sample: Sample) -> Sample:
        require_enough_rows(sample)
        return Glm(self.family, self.link, self.event).adapt(sample)

    def too_slow(self, sample: Sample) -> str:
        size = _size(sample, _smoothers(smooth_terms(sample, self.auto)))
        if size <= _MOST_COMPARED:
            return ""
        return f"It is slow with {size:,} coefficients. Name it in `methods` to run it."

    def row_deviance(self, y: Array, predictions: Floats) -> Floats:
        return Family.of(self.family or "gaussian").row_deviance(y, predictions)

    def fit(self, sample: Sample) -> AdditiveModel:
        require_enough_rows(sample)
        family = response.family_for(sample, self.family, self.link)
        event = response.event_position(sample.design, self.event)
        terms = smooth_terms(sample, self.auto)
        if (size := _size(sample, _smoothers(terms))) > MOST_COEFFICIENTS:
            raise UnsuitableError(
                f"These terms need {size:,} coefficients, past gam's limit of "
                f"{MOST_COEFFICIENTS:,}. Use fewer smooths, or fewer knots, as in s(x, k = 5)."
            )
        with single_blas_thread():  # The matrices are too small for BLAS to gain from threads.
            rows = _Rows.of(sample, family, event)
            while True:
                model = _assemble(rows, terms)
                grown = _with_more_knots(terms, model, len(sample))
                if grown is None or _size(sample, _smoothers(grown)) > MOST_COEFFICIENTS:
                    return model
                terms = grown


def _smoothers(terms: list[SmoothTerm]) -> list[Smoother]:
    return [term.smoother() for term in terms if not term.is_straight]


def _size(sample: Sample, smoothers: list[Smoother]) -> int:
    return 1 + sample.x.shape[1] + sum(smoother.basis.size for smoother in smoothers)


def _with_more_knots(
    terms: list[SmoothTerm], model: AdditiveModel, rows: int
) -> list[SmoothTerm] | None:
    df = {effect.label: effect.df for effect in model.effects}
    knots = [term.grown(rows) if term.is_cramped(df[term.label]) else term.knots for term in terms]
    if knots == [term.knots for term in terms]:
        return None
    return [replace(term, knots=size) for term, size in zip(terms, knots, strict=True)]


class _Rows(NamedTuple):
    """What stays the same whatever the knots."""

    sample: Sample
    family: Family
    event: int
    y: Floats
    weights: Floats
    space: ColumnSpace
    whitening: Floats  # from 1 and the centred columns to orthonormal ones
    dense: Floats

    @classmethod
    def of(cls, sample: Sample, family: Family, event: int) -> "_Rows":
        x, intercept = sample.x, sample.design.intercept
        y = response.numeric_response(sample, event)
        weights = np.ones(len(y)) if sample.weights is None else sample.weights

        def target(rows: slice, _: Floats) -> tuple[Floats | None, Floats, float]:
            return None if sample.weights is None else np.sqrt(weights[rows]), y[rows], 0.0

        space = regress(x, rough_centre(x, intercept), intercept, target).space
        whitening = np.zeros((1 + x.shape[1], space.rank))
        whitening[0, :intercept] = 1 / np.sqrt(space.total_weight)
        whitening[1:, intercept:][space.kept] = space.inverse_root
        dense = (x - space.centre) @ whitening[1:]
        dense[:, :intercept] = whitening[0, :intercept]
        return cls(sample, family, event, y, weights, space, whitening, dense)


def _assemble(rows: _Rows, terms: list[SmoothTerm]) -> AdditiveModel:
    sample, family, y, weights = rows.sample, rows.family, rows.y, rows.weights
    design, smoothers, width = sample.design, _smoothers(terms), rows.space.rank
    offset = np.zeros(len(y)) if sample.offset is None else sample.offset
    solved = fit_additive(rows.dense, sample.x, smoothers, y, family, weights, offset)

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
    dispersion = pearson / (len(y) - df) if len(y) - df > 1e-3 else np.nan
    dispersion = dispersion if family.has_dispersion else 1.0
    covariance = dispersion * unwhitened(unwhitened(solved.covariance).T)
    doubts, limits = _doubts(rows, solved, deviance)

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
            if smooth.may_grow and smooth.is_cramped(tests.df) and tests.df > 100:
                doubts.append(f"`{smooth.label}` uses nearly all its knots. Give it a larger `k`.")
        if limits[design.intercept :][term.columns].any():
            tests = tests._replace(statistic=np.nan, curve_statistic=np.nan)
        label = smooth.label if smooth else term.label
        effects.append(Effect(label, smooth is not None, basis, indices, *tests))
    null_deviance, loglik, more = likelihood_figures(sample, family, y, deviance)
    doubts = list(dict.fromkeys(doubts + more))
    figures = df, dispersion, deviance, null_deviance, loglik
    parts = rows.space, tuple(effects), coefficients, covariance, limits
    return AdditiveModel(family, rows.event, *parts, len(y), *figures, tuple(doubts))


def _doubts(rows: _Rows, solved: AdditiveFit, deviance: float) -> tuple[list[str], Floats]:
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


gam = PublicMethod(Gam)
