"""Fit the user's classifier on one source, and read its opinion of other rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.dummy import DummyClassifier

from easyadapt._core import Domain, input_for
from easyadapt._core.meta import call_model, fit_model

#: Added to probabilities before their logarithm, so that one wrong 0 does not outweigh all else.
_PROBABILITY_FLOOR = 0.01


def _find_settings(estimator: Any, name: str) -> dict[str, Any]:
    """The values of a parameter in an estimator and its parts, by their ``set_params`` keys."""
    parameters = estimator.get_params()
    return {key: value for key, value in parameters.items() if key.rpartition("__")[2] == name}


class SourceModel(ClassifierMixin, BaseEstimator):
    """Any classifier, made repeatable and trained on a single domain.

    Steps that take domains are told that every row is a target row, so they apply to the real
    target all that they learnt from the source.
    """

    def __init__(self, estimator: Any, target: Domain | None, seed: int) -> None:
        self.estimator = estimator
        self.target = target
        self.seed = seed

    def fit(self, X: Any, y: np.ndarray) -> "SourceModel":
        self.classes_ = np.unique(y)
        model = self._configure() if len(self.classes_) > 1 else DummyClassifier()
        domains = np.full(len(y), self.target)
        self.model_ = fit_model(model, self._input(X), y, sample_domain=domains)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._call("predict", X)

    def class_scores(self, X: Any, classes: np.ndarray) -> np.ndarray:
        """Each row's leaning to each class, shape (n_classes, n_rows); 0 for an unseen class."""
        own = self._own_scores(X)
        if not np.isfinite(own).all():
            raise ValueError("The estimator's scores for the target rows hold NaN or infinity.")
        own = own - own.mean(axis=1, keepdims=True)
        return (classes[:, None] == self.classes_) @ own.T

    def _own_scores(self, X: Any) -> np.ndarray:
        if hasattr(self.model_, "predict_proba"):
            return np.log(self._call("predict_proba", X).astype(float) + _PROBABILITY_FLOOR)
        shapes = _find_settings(self.model_, "decision_function_shape").values()
        one_per_pair = "ovo" in shapes and len(self.classes_) > 2
        if hasattr(self.model_, "decision_function") and not one_per_pair:
            margins = self._call("decision_function", X).astype(float)
            return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        return (self.predict(X)[:, None] == self.classes_).astype(float)

    def _call(self, method: str, X: Any) -> np.ndarray:
        return np.asarray(call_model(self.model_, method, self._input(X), self.target))

    def _input(self, X: Any) -> Any:
        return input_for(getattr(self.estimator, "estimator", self.estimator), X)

    def _configure(self) -> Any:
        model = clone(self.estimator)
        seeds, scales = _find_settings(model, "random_state"), _find_settings(model, "domain_scale")
        changes = {
            **{key: self.seed for key, seed in seeds.items() if seed is None},
            **{key: 1.0 for key, scale in scales.items() if isinstance(scale, Mapping)},
            **dict.fromkeys(_find_settings(model, "target_domain"), self.target),
            **dict.fromkeys(_find_settings(model, "domain_column")),
        }
        for splitter in _find_settings(model, "cv").values():
            if hasattr(splitter, "domain_column"):  # a TargetKFold, which clone has copied
                splitter.domain_column, splitter.target_domain = None, self.target
        return model.set_params(**changes)
