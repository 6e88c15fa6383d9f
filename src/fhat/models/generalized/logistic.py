"""Logistic regression (ISL section 4.3)."""

from dataclasses import dataclass

from fhat.core.public import PublicMethod
from fhat.core.settings import level_value, setting
from fhat.data.columns import Level
from fhat.data.parts import Source
from fhat.errors import SettingError, UnsuitableError
from fhat.models.generalized.estimation import estimate
from fhat.models.generalized.model import GeneralizedModel
from fhat.models.generalized.multinomial import MultinomialModel, estimate_multinomial
from fhat.models.generalized.response import event_position
from fhat.numerics.families import Family


@dataclass(frozen=True)
class Logistic:
    """Logistic regression. It predicts the class; `predict_proba` gives the probabilities.

    With two classes it models the log odds of `event`: by default, the second level. With more it
    is multinomial, and models each class against the first; `relevel(y, "b") ~ x` changes that.

    >>> import fhat as fh
    >>> fh.logistic("default ~ balance", fh.datasets.load("Default")).coef.round(4).tolist()
    [-10.6513, 0.0055]
    """

    event: Level | None = setting(None, level_value)

    name = "logistic"
    title = "Logistic regression"
    tasks = ("classification",)
    accepts = ("weights", "offset", "parts")

    def fit(self, sample: Source) -> GeneralizedModel | MultinomialModel:
        design = sample.design
        if sample.n_classes == 2:
            return estimate(sample, Family.of("binomial"), event_position(design, self.event))
        if self.event is not None:
            raise SettingError(
                f"`event` needs two classes, but `{design.response}` has {sample.n_classes}. To "
                f"choose the baseline class, write relevel({design.response}, {self.event!r})."
            )
        if sample.preview.offset is not None:
            raise UnsuitableError(
                f"offset() needs two classes, but `{design.response}` has {sample.n_classes}. "
                "Make it a predictor."
            )
        return estimate_multinomial(sample)


logistic = PublicMethod(Logistic)
