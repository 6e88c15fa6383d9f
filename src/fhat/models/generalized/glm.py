"""Generalised linear models (ISL section 4.6)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fhat.core.protocols import HeldOut
from fhat.core.public import PublicMethod
from fhat.core.settings import level_value, setting
from fhat.core.splits import Splits
from fhat.data.columns import Level
from fhat.data.design import Task
from fhat.data.parts import Parts, Source
from fhat.data.sample import Sample
from fhat.errors import DataError, SettingError
from fhat.models.generalized import response
from fhat.models.generalized.estimation import estimate
from fhat.models.generalized.model import GeneralizedModel
from fhat.models.linear.lm import Lm
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.families import Family


@dataclass(frozen=True)
class Glm:
    """A generalised linear model. It predicts the mean: for two classes, the event's probability.

    `family` is "gaussian", "binomial", "poisson", "gamma", "quasibinomial" or "quasipoisson"; by
    default it is binomial for classes and Gaussian for numbers. `link` replaces the family's own.
    A binomial response is two classes, shares with their trials as `weights`, or
    `cbind(events, others)`. `fit.tidy(interval="profile")` gives profile likelihood intervals.

    >>> import fhat as fh
    >>> fit = fh.glm("bikers ~ temp", fh.datasets.load("Bikeshare"), family="poisson")
    >>> fit.coef.round(3).tolist()
    [3.803, 2.194]
    """

    family: str | None = setting(None, response.family_name)
    link: str | None = setting(None, response.link_name)
    event: Level | None = setting(None, level_value)

    name = "glm"
    title = "Generalised linear model"
    accepts = ("weights", "offset", "counts", "parts")
    unpenalised = True
    predicts_mean = True

    @property
    def tasks(self) -> tuple[Task, ...]:
        return response.tasks_for(self.family)

    def adapt(self, sample: Sample) -> Sample:
        y = sample.y
        if y.ndim == 1 and np.ptp(y) == 0 and (sample.offset is None or y[0] == 0):
            raise DataError(
                f"`{sample.design.response}` is constant (always {y[0]:g}), so there is nothing "
                "to model. Use rows in which it varies."
            )
        sample = response.adapted(sample, response.family_for(sample, self.family, self.link))
        if self.event is not None and not sample.design.classes:
            raise SettingError(
                f"`event` names one of two classes, but `{sample.design.response}` is modelled as "
                'numbers. Omit it, or use family="binomial" on a response of two values.'
            )
        return sample

    def adapt_parts(self, parts: Parts) -> Parts:
        family = response.family_for(parts.preview, self.family, self.link)
        return response.adapted_parts(parts, family)

    def fit(self, sample: Source) -> GeneralizedModel:
        family = response.family_for(sample.preview, self.family, self.link)
        model = estimate(sample, family, response.event_position(sample.design, self.event))
        return replace(model, settled={"family": family.name, "link": family.link})

    def row_deviance(self, y: Array, predictions: Floats) -> Floats:
        return Family.of(self.family or "gaussian").row_deviance(y, predictions)

    def held_out(
        self, sample: Sample, splits: Splits, candidates: Sequence["Glm"]
    ) -> HeldOut | None:
        if response.family_for(sample, self.family, self.link).label != "gaussian":
            return None
        return Lm().held_out(sample, splits, [Lm()])


glm = PublicMethod(Glm)
