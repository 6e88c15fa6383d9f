"""A regressor and a classifier that wrap any method."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from fhat.core.metrics import likeliest
from fhat.data.columns import Factor, level_name
from fhat.data.frame import Frame, as_frame
from fhat.data.syntax import quoted
from fhat.errors import DataError, SettingError, listing
from fhat.models import catalogue
from fhat.numerics.arrays import Array, Floats


class _Adapter(BaseEstimator):
    """The method's settings are parameters like any other, whether or not they were given."""

    method: Any
    formula: str | None
    _settings: dict[str, Any]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"formula": self.formula, "method": self.method, **self._settings}

    def set_params(self, **parameters: Any) -> Self:
        self.method = parameters.pop("method", self.method)
        self.formula = parameters.pop("formula", self.formula)
        self._settings = self._settings | parameters
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._settings.get("missing") == "impute"
        return tags

    def _frame(self, X: Any, reset: bool) -> Frame:
        """A table keeps its names, factors and text."""
        gaps = "allow-nan" if self._settings.get("missing") == "impute" else True
        if isinstance(X, pd.DataFrame) and any(dtype.kind not in "fiu" for dtype in X.dtypes):
            return as_frame(validate_data(self, X, reset=reset, skip_check_array=True))
        least = {"ensure_min_samples": 2 if reset else 1}
        checked = validate_data(
            self, X, reset=reset, accept_sparse="csr", ensure_all_finite=gaps, **least
        )
        frame = as_frame(checked) if not hasattr(self, "feature_names_in_") else None
        return frame or as_frame(checked, list(self.feature_names_in_))

    def _fit(self, frame: Frame, y: Any, options: dict[str, Any]) -> Self:
        weights = options.pop("sample_weight", None)
        if options:
            raise SettingError(f"fit has no option {listing(options)}. It takes `sample_weight`.")
        response = "y" if "y" not in frame else "(y)"
        formula = f"{quoted(response)} ~ {(self.formula or '.').rpartition('~')[2].strip()}"
        function = catalogue.find(self.method)
        self.fit_ = function(
            formula, frame.with_column(response, y), weights=weights, **self._settings
        )
        return self

    def _new(self, X: Any) -> Frame:
        check_is_fitted(self)
        return self._frame(X, reset=False)


class Regressor(RegressorMixin, _Adapter):
    """`method` is a name or a function of fhat, and `formula` is a right-hand side.

    After `fit`, `fit_` is fhat's own result. `sample_weight` becomes the method's `weights`.

    >>> from fhat.sklearn import Regressor
    >>> Regressor("knn", k=2).fit([[0], [1], [3], [7]], [1, 4, 2, 9]).predict([[2.5]])
    array([3.])
    """

    def __init__(self, method: Any = "lm", formula: str | None = None, **settings: Any) -> None:
        self.method, self.formula, self._settings = method, formula, settings

    def fit(self, X: Any, y: Any, **options: Any) -> Self:
        frame = self._frame(X, reset=True)
        self._fit(frame, _checked_response(self, y).astype(float), options)
        if self.fit_.classes and not getattr(self.fit_.method, "predicts_mean", False):
            raise SettingError(f"{self.fit_.method.name} predicts classes. Use Classifier.")
        return self

    def predict(self, X: Any) -> Floats:
        frame = self._new(X)
        return self.fit_.predict(frame).to_numpy(float, copy=True)


class Classifier(ClassifierMixin, _Adapter):
    """As `Regressor`, for classes.

    >>> from fhat.sklearn import Classifier
    >>> Classifier("knn", k=1).fit([[0], [1], [7]], ["low", "low", "high"]).predict([[6]])
    array(['high'], dtype='<U4')
    """

    def __init__(
        self, method: Any = "logistic", formula: str | None = None, **settings: Any
    ) -> None:
        self.method, self.formula, self._settings = method, formula, settings

    def fit(self, X: Any, y: Any, **options: Any) -> Self:
        frame, y = self._frame(X, reset=True), _checked_response(self, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.asarray(options.get("sample_weight"))
        if weights.shape == y.shape and len(np.unique(y[weights != 0])) < 2:
            raise DataError("`sample_weight` leaves fewer than two classes. Weight at least two.")
        return self._fit(frame, Factor(codes, tuple(self.classes_.tolist())), options)

    def predict_proba(self, X: Any) -> Floats:
        frame = self._new(X)
        found = self.fit_.predict_proba(frame).rename(columns=level_name)
        names = [level_name(level) for level in self.classes_.tolist()]
        return found.reindex(columns=names, fill_value=0.0).to_numpy(float, copy=True)

    def predict(self, X: Any) -> Array:
        chances = self.predict_proba(X)
        if np.isnan(chances).any():
            raise ValueError('X has missing values. Fill them in, or pass missing="impute".')
        return self.classes_[likeliest(chances)]


def _checked_response(estimator: _Adapter, y: Any) -> Array:
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    assert_all_finite(y := column_or_1d(y, warn=True), input_name="y")
    return y
