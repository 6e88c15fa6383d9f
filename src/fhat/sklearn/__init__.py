"""fhat's methods as scikit-learn estimators, for pipelines and searches."""

from fhat.sklearn.estimators import Classifier, Regressor

__all__ = ["Classifier", "Regressor"]
