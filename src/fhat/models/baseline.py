"""The model with no predictors, which every comparison must beat."""

from dataclasses import dataclass

import numpy as np

from fhat.core.fit import Fit
from fhat.data.columns import level_name
from fhat.data.design import Task
from fhat.data.sample import Sample
from fhat.display.values import Block, Facts
from fhat.numerics.arrays import Floats


@dataclass(frozen=True)
class Baseline:
    name = "baseline"
    title = "Baseline with no predictors"
    accepts = ("weights", "offset", "strata", "smooths", "sparse")

    @property
    def tasks(self) -> tuple[Task, ...]:
        return ("regression", "classification", "survival")

    def fit(self, sample: Sample) -> "BaselineModel":
        if sample.task == "survival":
            return BaselineModel(np.zeros(()))  # the same risk for all
        values = sample.indicators() if sample.task == "classification" else sample.y
        return BaselineModel(np.asarray(np.average(values, axis=0, weights=sample.weights)))


@dataclass(frozen=True, eq=False)
class BaselineModel:
    prediction: Floats  # the mean, or each class's share

    def predict(self, rows: Sample) -> Floats:
        return np.full((len(rows), *self.prediction.shape), self.prediction)

    def describe(self, fit: Fit) -> list[Block]:
        labels = [f"Share of {level_name(level)}" for level in fit.classes] or ["Prediction"]
        return [Facts(dict(zip(labels, self.prediction.ravel(), strict=True)))]
