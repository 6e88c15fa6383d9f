"""From a penalised method and its data to the solver that suits them."""

from typing import TYPE_CHECKING, Protocol

import numpy as np

from fhat.core import moment_folds
from fhat.core.moment_folds import shares_of
from fhat.data.design import Design
from fhat.data.parts import Parts, Source
from fhat.data.sample import Sample
from fhat.errors import SettingError, UnsuitableError, suggestion
from fhat.models.generalized import response
from fhat.numerics.arrays import Floats, is_sparse
from fhat.numerics.families import Family
from fhat.numerics.lines import Lines
from fhat.numerics.losses import CoxLoss, FamilyLoss, Loss, MultinomialLoss
from fhat.numerics.moments import Moments
from fhat.numerics.penalised_path import MomentProblem, Path, Penalty, RowProblem
from fhat.numerics.ridge import RidgeProblem, RotatedProblem, one_ridge
from fhat.numerics.scaled_columns import ScaledColumns, weighted_centre_and_spread
from fhat.numerics.spectrum import Spectrum

if TYPE_CHECKING:
    from fhat.models.shrinkage.penalised import ElasticNet

# How far the linear predictor may be from its limit, in root mean square.
_TOLERANCE = 1e-11
_FOLD_TOLERANCE = 2e-7
_LARGE_FOLD_TOLERANCE = 3e-5
_MANY_CELLS = 500_000


class Problem(Protocol):
    @property
    def top(self) -> float:
        """The first penalty of the default grid."""

    def path(self, penalties: Floats) -> Path: ...


def family_of(method: "ElasticNet", sample: Sample) -> str:
    if sample.task == "classification":
        return (
            "binomial"
            if sample.n_classes == 2 and method.family != "multinomial"
            else "multinomial"
        )
    return "cox" if sample.task == "survival" else method.family or "gaussian"


def uses_moments(method: "ElasticNet", sample: Source) -> bool:
    return family_of(method, sample.preview) == "gaussian" and moment_folds.is_tall(sample)


def is_decomposed(method: "ElasticNet", source: Source) -> bool:
    """Whether one decomposition gives every penalty."""
    if not _is_plain_ridge(method):
        return False
    if isinstance(source, Parts):
        return True
    return family_of(method, source) == "gaussian" and not is_sparse(source.x)


def adapted(method: "ElasticNet", sample: Sample) -> Sample:
    design = sample.design
    known = (
        [*dict.fromkeys([*(term.label for term in design.terms), *design.columns])]
        if method.keep
        else []
    )
    for name in set(method.keep) - {each.strip("`") for each in known} - set(known):
        raise SettingError(f"`keep` names `{name}`, which is no term. {suggestion(name, known)}")
    if method.keep and not _factors(method, design).any():
        raise SettingError("`keep` names every term, so nothing is penalised. Use lm, glm or cox.")
    if sample.task == "survival":
        from fhat.models.survival.hazards import require_events

        require_events(sample)
    elif sample.strata is not None:
        raise UnsuitableError("strata() needs a Surv() response. Use the column as a predictor.")
    if method.family in ("binomial", "poisson"):
        sample = response.adapted(sample, Family.of(method.family))
        if sample.task == "regression" and _is_at_limit(sample.y, method.family):
            raise UnsuitableError(
                f"`{design.response}` is {sample.y[0]:g} in every row, so the {method.family} "
                "family has no finite fit. Check the response."
            )
    if sample.offset is not None and family_of(method, sample) == "multinomial":
        raise UnsuitableError("One offset() cannot serve several classes. Make it a predictor.")
    return sample


def of_moments(method: "ElasticNet", moments: Moments, design: Design) -> Problem:
    """For a Gaussian response."""
    penalty = penalty_of(method, design)
    if _is_plain_ridge(method):
        spectrum = Spectrum.of_moments(moments, design.intercept, method.scale)
        return RidgeProblem(spectrum, penalty)
    return MomentProblem(moments, design.intercept, penalty)


def at_one_penalty(method: "ElasticNet", moments: Moments, design: Design) -> Path:
    plain = _is_plain_ridge(method)
    solved = one_ridge(moments, design.intercept, method.scale, method.penalty) if plain else None
    return solved or of_moments(method, moments, design).path(np.array([method.penalty]))


def of_sample(method: "ElasticNet", sample: Sample, in_fold: bool = False) -> Problem:
    (n, p), dense = sample.x.shape, not is_sparse(sample.x)
    if uses_moments(method, sample):
        return of_moments(method, moment_folds.moments_of(sample), sample.design)
    if is_decomposed(method, sample):
        spectrum = moment_folds.spectrum_of(sample, method.scale)
        return RidgeProblem(spectrum, penalty_of(method, sample.design))
    in_folds = _FOLD_TOLERANCE if sample.x.size < _MANY_CELLS else _LARGE_FOLD_TOLERANCE
    problem = _of_rows(method, sample, in_folds if in_fold else _TOLERANCE)
    if method.l1_ratio == 0 and p > n and dense:
        return RotatedProblem(problem, shares_of(sample))
    return problem


def top(method: "ElasticNet", sample: Source) -> float:
    """The first penalty of the default grid. It needs no cross-products, unless they come cheap."""
    if isinstance(sample, Parts):
        return of_moments(method, moment_folds.moments_of(sample), sample.design).top
    if sample.x.size < _MANY_CELLS and moment_folds.is_tall(sample):
        return of_sample(method, sample).top
    return _of_rows(method, sample, _TOLERANCE).top


def _of_rows(method: "ElasticNet", sample: Sample, tolerance: float) -> RowProblem:
    design, family = sample.design, family_of(method, sample)
    columns, penalty = sample.cached(_columns), penalty_of(method, design)
    if family != "gaussian":
        intercept = design.intercept and family != "cox"
        return RowProblem(columns, loss_of(method, sample), intercept, penalty, tolerance)
    y, shares = moment_folds.net_response(sample), shares_of(sample)
    (mean,), (spread,) = weighted_centre_and_spread(y[:, None], shares)
    origin = float(mean) * design.intercept
    loss, size = FamilyLoss(Family.of(family), y - origin, shares), np.hypot(mean - origin, spread)
    return RowProblem(columns, loss, design.intercept, penalty, tolerance, float(size), origin)


def loss_of(method: "ElasticNet", sample: Sample) -> Loss:
    family = family_of(method, sample)
    if family == "cox":
        from fhat.models.survival.hazards import likelihood_of

        return CoxLoss(likelihood_of(sample, method.ties), sample.offset)
    if family == "multinomial":
        return MultinomialLoss(np.ascontiguousarray(sample.indicators().T), shares_of(sample))
    y = response.numeric_response(sample)
    return FamilyLoss(Family.of(family), y, shares_of(sample), sample.offset)


def deviances(method: "ElasticNet", sample: Sample, lines: Lines) -> Floats:
    """Of each model on a path."""
    loss = loss_of(method, sample)
    weight = len(sample) if sample.weights is None else sample.weights.sum()
    etas = lines(sample.x).reshape(-1, len(loss.start()), len(sample))
    return 2 * weight * np.array([loss.value(eta) for eta in etas])


def null_deviance(method: "ElasticNet", sample: Sample) -> float:
    """With no predictor, but with any intercept and offset."""
    family, none = family_of(method, sample), np.empty(0)
    intercept = sample.design.intercept and family != "cox"
    loss = loss_of(method, sample)
    levels = loss.start() * intercept
    if family == "binomial" and intercept and sample.offset is not None:
        columns = ScaledColumns(np.zeros((len(sample), 1)), *np.zeros((3, 1)))
        problem = RowProblem(columns, loss, True, Penalty(1.0, np.ones(1), True), _TOLERANCE)
        levels = problem.path(np.ones(1)).lines.levels
    lines = Lines(np.empty(0, np.intp), none, levels, np.empty((len(levels), 0)))
    return float(deviances(method, sample, lines)[0])


def _is_at_limit(y: Floats, family: str) -> bool:
    return not y.any() or (family == "binomial" and y.min() == 1)


def _is_plain_ridge(method: "ElasticNet") -> bool:
    return method.l1_ratio == 0 and not method.keep


def _columns(sample: Sample) -> ScaledColumns:
    centred = sample.design.intercept or sample.task == "survival"
    return ScaledColumns.of(sample.x, shares_of(sample), centred)


def penalty_of(method: "ElasticNet", design: Design) -> Penalty:
    return Penalty(method.l1_ratio, _factors(method, design), method.scale)


def _factors(method: "ElasticNet", design: Design) -> Floats:
    """0 for a kept column. As in glmnet, the others grow so that the mean stays 1."""
    factors = np.ones(design.width)
    if not method.keep:
        return factors
    kept = {name.strip("`") for name in method.keep}
    factors[[name.strip("`") in kept for name in design.columns]] = 0.0
    for term in design.terms:
        factors[term.columns] *= term.label.strip("`") not in kept
    return factors / (factors.mean() or 1.0)
