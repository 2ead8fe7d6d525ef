"""Fitting a classifier, such as XGBoost's, that wants its classes numbered 0, 1, 2 without gaps."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from easyadapt._core._labels import find_labeled
from easyadapt._core.meta._calls import call_model, fit_model
from easyadapt._core.meta._parts import find_settings, unfitted_copy


class NumberedClassifier(ClassifierMixin, BaseEstimator):
    """Shows ``estimator`` each class as its position in ``classes_``."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(
        self,
        X: Any,
        y: np.ndarray,
        sample_weight: Any = None,
        sample_domain: Any = None,
        **more: Any,
    ) -> "NumberedClassifier":
        labeled = find_labeled(y)
        self.classes_, codes = np.unique(y[labeled].tolist(), return_inverse=True)
        numbers = np.full(len(y), np.nan)
        numbers[labeled] = codes
        self.estimator_ = fit_model(
            unfitted_copy(self.estimator),
            X,
            codes if labeled.all() else numbers,
            sample_weight=sample_weight,
            sample_domain=sample_domain,
            **more,
        )
        return self

    def predict(self, X: Any, sample_domain: Any = None) -> np.ndarray:
        return self.classes_[call_model(self.estimator_, "predict", X, sample_domain).astype(int)]

    def predict_proba(self, X: Any, sample_domain: Any = None) -> np.ndarray:
        return call_model(self.estimator_, "predict_proba", X, sample_domain)

    def decision_function(self, X: Any, sample_domain: Any = None) -> np.ndarray:
        return call_model(self.estimator_, "decision_function", X, sample_domain)


def fit_classifier(learner: Any, X: Any, y: np.ndarray, **metadata: Any) -> Any:
    """Fit a clone to the labels as they are or, if it refuses them, to their numbers."""
    try:
        return fit_model(unfitted_copy(learner), X, y, **metadata)
    except (ValueError, AttributeError):  # the second is XGBoost's, under NumPy 1.24
        classes = set(y[find_labeled(y)].tolist())
        numbers = range(len(classes))
        # Settings that name classes would come to mean other ones.
        names = "class_weight", "constant", "unlabeled_label"
        settings = [value for name in names for value in find_settings(learner, name).values()]
        if classes == set(numbers) or any(isinstance(v, dict) or v in numbers for v in settings):
            raise
    return NumberedClassifier(learner).fit(X, y, **metadata)
