"""Support vector machines (ISL chapter 9)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fhat.core.metrics import Metric
from fhat.core.predictions import class_position
from fhat.core.protocols import Grid
from fhat.core.public import PublicMethod, require_predictors
from fhat.core.resampling import held_out
from fhat.core.settings import flag, knob, level_value, one_of, real, refuse, setting, whole
from fhat.core.splits import Splits
from fhat.data.sample import Sample
from fhat.errors import SettingError, UnsuitableError
from fhat.models.margins.machines import SvmModel
from fhat.models.margins.training import ClassWeights, features_of, trained
from fhat.numerics.arrays import Floats, centre_and_spread
from fhat.numerics.margins import MOST_PRIMAL_COLUMNS

MOST_ROWS = 50_000
MOST_PAIRED_CLASSES = 100
_MOST_COMPARED_ROWS = 2000
_TOLERANCE = 1e-7
_TUNING_TOLERANCE = 1e-3  # libsvm's own default; it moves held-out errors far less than folds do


def _cost(name: str, value: Any) -> float:
    infinite = isinstance(value, float) and value == math.inf
    return math.inf if infinite else real(least=1e-12, most=1e12)(name, value)


def _class_weights(name: str, value: Any) -> ClassWeights:
    if isinstance(value, str):
        return one_of("balanced")(name, value)
    try:
        pairs = (value if isinstance(value, Mapping) else dict(value)).items()
    except (TypeError, ValueError):
        raise refuse(name, value, '"balanced", or a dict such as {"Yes": 3}') from None
    return tuple((level_value(name, level), real(above=0)(name, times)) for level, times in pairs)


@dataclass(frozen=True)
class Svm:
    """A support vector machine, for classes or for a numeric response.

    `kernel` is "radial", exp(-gamma |u - v|^2); "polynomial", (gamma u.v + coef0)^degree; or
    "linear". `cost` is the price of a violation of the margin, so a larger one fits more closely;
    `cost=math.inf` is the maximal-margin classifier. Numeric columns are standardised unless
    `scale=False`. `class_weights`, "balanced" or `{class: weight}`, multiplies each class's cost.
    Several classes are taken one against one, or with `multiclass="ova"` one against all.
    Regression ignores errors within `epsilon`, in standard deviations of the response if scaled.

    >>> import fhat as fh
    >>> fit = fh.svm("Species ~ .", fh.datasets.load("iris"), kernel="linear", cost=1)
    >>> len(fit.support_vectors)
    29
    """

    kernel: str = setting("radial", one_of("linear", "polynomial", "radial"))
    cost: float = knob(_cost, flexible="higher", log=True)
    gamma: float = knob(real(above=0), flexible="higher", log=True)
    degree: int = setting(3, whole(1, 20))
    coef0: float = setting(0.0, real())
    scale: bool = setting(True, flag)
    class_weights: ClassWeights | None = setting(None, _class_weights)
    multiclass: str = setting("ovo", one_of("ovo", "ova"))
    epsilon: float = setting(0.1, real(least=0))

    name = "svm"
    title = "Support vector machine"
    tasks = ("regression", "classification")
    accepts = ("weights",)

    def __post_init__(self) -> None:
        if self.kernel == "linear" and self.gamma is not None:
            raise SettingError('A linear kernel has no `gamma`. Omit it, or use kernel="radial".')

    def open_knobs(self) -> list[str]:
        """With no `coef0`, a polynomial's `gamma` would only rescale the cost."""
        shaped = self.kernel == "radial" or (self.kernel == "polynomial" and self.coef0 != 0)
        return [name for name in ("cost", "gamma")[: 1 + shaped] if getattr(self, name) is None]

    def adapt(self, sample: Sample) -> Sample:
        require_predictors(self.name, sample)
        design, (rows, columns) = sample.design, sample.x.shape
        if rows > MOST_ROWS and (self.kernel != "linear" or columns >= MOST_PRIMAL_COLUMNS):
            raise UnsuitableError(
                f"{rows:,} rows are past the limit of {MOST_ROWS:,} for a kernel SVM. Use a sample "
                f'of them, boost, or kernel="linear" on under {MOST_PRIMAL_COLUMNS:,} columns.'
            )
        if sample.n_classes > MOST_PAIRED_CLASSES and self.multiclass == "ovo":
            raise UnsuitableError(
                f"`{design.response}` has {sample.n_classes} classes, past the limit of "
                f'{MOST_PAIRED_CLASSES} for one against one. Use multiclass="ova".'
            )
        if self.class_weights is not None and not design.classes:
            raise SettingError(
                f"`class_weights` needs classes, but `{design.response}` is numeric. "
                f"Omit it, or write factor({design.response})."
            )
        for level, _ in self.class_weights if isinstance(self.class_weights, tuple) else ():
            class_position(design, level, "`class_weights`")
        return sample

    def too_slow(self, sample: Sample) -> str:
        if self.kernel == "linear" or len(sample) <= _MOST_COMPARED_ROWS:
            return ""
        return (
            f"{len(sample):,} rows are too many to tune a kernel SVM in every fold (over "
            f"{_MOST_COMPARED_ROWS:,}). To run it, name it in `methods`."
        )

    def grids(self, sample: Sample, train_rows: int) -> dict[str, Grid]:
        """Centred on a cost of 1 and a gamma of 1 / columns, or their like for unscaled data."""
        features = features_of(self, sample)
        gamma, cost = 1 / features.width, 1.0
        if not self.scale:
            gamma = 1 / (np.square(centre_and_spread(features(sample.x))[1]).sum() or 1.0)
            spread = 1.0 if sample.n_classes else sample.y.std() or 1.0
            power = {"radial": 0, "linear": 1, "polynomial": self.degree}[self.kernel]
            cost = spread * (gamma * features.width) ** (power * ("gamma" not in self.open_knobs()))
            cost = 10.0 ** round(math.log10(min(max(cost, 1e-9), 1e9)))

        def around(middle: float, *parts: Sequence[float]) -> Grid:
            usual, below, above = ([float(f"{middle * k:.3g}") for k in part] for part in parts)
            return Grid(usual, below, above)

        if self.kernel == "linear":
            return {"cost": around(cost, (0.001, 0.01, 0.1, 1, 10), (1e-4,), (100,))}
        return {
            "cost": around(cost, (0.1, 1, 10), (0.01,), (100, 1000)),
            "gamma": around(gamma, (0.2, 1, 5), (0.04,), (25,)),
        }

    def fit(self, sample: Sample) -> SvmModel:
        return next(trained([self], sample, _TOLERANCE))[1]

    def predict_path(self, train: Sample, test: Sample, candidates: Sequence["Svm"]) -> Floats:
        tolerance = _TOLERANCE if train.n_classes else _TUNING_TOLERANCE
        found = {at: model.predict(test) for at, model in trained(candidates, train, tolerance)}
        return np.stack([found[at] for at in range(len(candidates))])

    def fold_errors(
        self, sample: Sample, splits: Splits, candidates: Sequence["Svm"], metric: Metric
    ) -> Floats | None:
        """The error rate needs no probabilities."""
        if metric.name != "error_rate" or metric.row_loss is None:
            return None
        votes = held_out([_Votes(each) for each in candidates], sample, splits).predictions  # type: ignore[misc]
        weights = sample.weights_or_ones()
        weights, starts = weights[splits.test], splits.bounds[:-1]
        losses = metric.row_loss(sample.y[splits.test], votes) * weights
        return np.add.reduceat(losses, starts, axis=1) / np.add.reduceat(weights, starts)


@dataclass(frozen=True)
class _Votes:
    """Stands in for a machine where only its choice of class is wanted."""

    svm: Svm
    name = "svm"

    def predict_path(self, train: Sample, test: Sample, candidates: Sequence["_Votes"]) -> Floats:
        votes = np.empty((len(candidates), len(test), train.n_classes))
        machines = [candidate.svm for candidate in candidates]
        for at, model in trained(machines, train, _TUNING_TOLERANCE, calibrated=False):
            votes[at] = model.scores(test)
        return votes


svm = PublicMethod(Svm)
