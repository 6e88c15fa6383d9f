"""Generalised additive models (ISL section 7.7)."""

from dataclasses import dataclass, replace

from fhat.core.public import PublicMethod
from fhat.core.settings import flag, level_value, setting
from fhat.data.columns import Level
from fhat.data.design import Task
from fhat.data.sample import Sample
from fhat.errors import UnsuitableError
from fhat.models.generalized import response
from fhat.models.generalized.glm import Glm
from fhat.models.linear.aliasing import require_enough_rows
from fhat.models.smooth.additive_fitting import Rows, assemble, smoothers_of
from fhat.models.smooth.additive_model import AdditiveModel
from fhat.models.smooth.smooth_terms import SmoothTerm, smooth_terms
from fhat.numerics.arrays import Array, Floats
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
        size = _size(sample, smoothers_of(smooth_terms(sample, self.auto)))
        if size <= _MOST_COMPARED:
            return ""
        return f"It is slow with {size:,} coefficients. To run it, name it in `methods`."

    def row_deviance(self, y: Array, predictions: Floats) -> Floats:
        return Family.of(self.family or "gaussian").row_deviance(y, predictions)

    def fit(self, sample: Sample) -> AdditiveModel:
        require_enough_rows(sample)
        family = response.family_for(sample, self.family, self.link)
        event = response.event_position(sample.design, self.event)
        terms = smooth_terms(sample, self.auto)
        if (size := _size(sample, smoothers_of(terms))) > MOST_COEFFICIENTS:
            raise UnsuitableError(
                f"These terms need {size:,} coefficients, past gam's limit of "
                f"{MOST_COEFFICIENTS:,}. Use fewer smooths, or fewer knots, as in s(x, k = 5)."
            )
        with single_blas_thread():  # The matrices are too small for BLAS to gain from threads.
            rows = Rows.of(sample, family, event)
            model = assemble(rows, terms)
            if model.overdispersion and any(term.may_grow for term in terms):
                # Otherwise REML would take the extra noise for signal, and use every knot.
                rows = rows._replace(dispersed=True)
                model = assemble(rows, terms)
            while grown := _with_more_knots(terms, model, sample):
                terms, model = grown, assemble(rows, grown)
        return model


def _size(sample: Sample, smoothers: list[Smoother]) -> int:
    return 1 + sample.x.shape[1] + sum(smoother.basis.size for smoother in smoothers)


def _with_more_knots(
    terms: list[SmoothTerm], model: AdditiveModel, sample: Sample
) -> list[SmoothTerm]:
    """The terms to try next, or none if no cramped one can grow."""
    df = {effect.label: effect.df for effect in model.effects}
    knots = [t.grown(len(sample)) if t.is_cramped(df[t.label]) else t.knots for t in terms]
    if knots == [term.knots for term in terms]:
        return []
    grown = [replace(term, knots=size) for term, size in zip(terms, knots, strict=True)]
    return grown if _size(sample, smoothers_of(grown)) <= MOST_COEFFICIENTS else []


gam = PublicMethod(Gam)
