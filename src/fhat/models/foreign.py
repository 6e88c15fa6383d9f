"""Any scikit-learn estimator as a method, so that it meets fhat's on the same folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fhat.data.design import Task
from fhat.data.sample import Sample
from fhat.errors import SettingError, UnsuitableError
from fhat.numerics.arrays import Floats
from fhat.numerics.randomness import Seed, generator


def is_estimator(value: object) -> bool:
    return not isinstance(value, type) and all(
        hasattr(type(value), n) for n in ("fit", "get_params")
    )


@dataclass(frozen=True, eq=False)
class Foreign:
    """It sees the design's columns; a pipeline with a ColumnTransformer sees the table's own."""

    estimator: Any
    seed: Seed = 0  # for each `random_state` that is not set

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    @property
    def title(self) -> str:
        return self.name

    @property
    def tasks(self) -> tuple[Task, ...]:
        from sklearn.base import is_classifier, is_regressor

        if not (is_classifier(self.estimator) or is_regressor(self.estimator)):
            raise SettingError(f"{self.name} predicts nothing. Pass a regressor or a classifier.")
        return ("classification",) if is_classifier(self.estimator) else ("regression",)

    @property
    def accepts(self) -> tuple[str, ...]:
        from sklearn.utils.validation import has_fit_parameter

        return ("weights",) if has_fit_parameter(self.estimator, "sample_weight") else ()

    def fit(self, sample: Sample) -> "ForeignModel":
        from sklearn.base import clone
        from sklearn.compose import ColumnTransformer

        estimator = clone(self.estimator)
        parameters = estimator.get_params()
        unset = [
            name for name, v in parameters.items() if name.endswith("random_state") and v is None
        ]
        estimator.set_params(**dict.fromkeys(unset, int(generator(self.seed).integers(2**31))))
        by_name = any(isinstance(part, ColumnTransformer) for part in parameters.values())
        model = ForeignModel(estimator, by_name, sample.design.classes)
        y = np.array(model.classes)[sample.y] if model.classes else sample.y.copy()
        weights = {} if sample.weights is None else {"sample_weight": sample.weights.copy()}
        try:
            estimator.fit(model.inputs(sample), y, **weights)
        except ValueError as error:
            raise UnsuitableError(f"{self.name} cannot be fitted: {error}") from error
        return model


@dataclass(frozen=True, eq=False)
class ForeignModel:
    estimator: Any
    by_name: bool
    classes: tuple[Any, ...]

    def inputs(self, rows: Sample) -> Any:
        return rows.frame.to_pandas()[list(rows.design.sources)] if self.by_name else rows.x.copy()

    def predict(self, rows: Sample) -> Floats:
        inputs = self.inputs(rows)
        if not self.classes:
            return np.asarray(self.estimator.predict(inputs), float).ravel()
        if not hasattr(self.estimator, "predict_proba"):
            return (self.estimator.predict(inputs)[:, None] == np.array(self.classes)).astype(float)
        known = self.estimator.classes_.tolist()
        return self.estimator.predict_proba(inputs)[:, list(map(known.index, self.classes))]
