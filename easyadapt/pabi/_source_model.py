"""Fit the user's estimator on one source, and read its opinion of other rows."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import Tags, get_tags

from easyadapt._core import (
    TARGET,
    Domain,
    check_numeric,
    count_rows,
    input_for,
    is_frame,
    meta,
    take_rows,
)
from easyadapt._features import TableFeatures, TextFeatures, is_raw_text, with_column

#: Added to probabilities before their logarithm, so that one wrong 0 does not outweigh all else.
_PROBABILITY_FLOOR = 0.01
_ROWS_FOR_TRIAL = 200


def able_to_read(estimator: Any, X: Any) -> Any:
    """The estimator, with features made for it if it is a bare learner that would refuse ``X``."""
    has_steps = not all(hasattr(part, "predict") for part in meta.parts_of(estimator))
    is_raw = is_raw_text(X) or (is_frame(X) and not _is_numeric(X, meta.takes_nan(estimator)))
    if has_steps or meta.tunes_itself(estimator) or not is_raw:
        return estimator
    if not _is_numeric(X, allow_nan=True):
        # Whether it takes these strings or categories is known only to the learner itself.
        sample = take_rows(X, np.arange(0, count_rows(X), 1 + count_rows(X) // _ROWS_FOR_TRIAL))
        with suppress(ValueError, TypeError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            SourceModel(estimator, TARGET, 0).fit(sample, 1 + np.arange(count_rows(sample)) % 2)
            return estimator
    return with_features(estimator, X)


def _is_numeric(X: Any, allow_nan: bool) -> bool:
    with suppress(ValueError, TypeError):
        return check_numeric(X, allow_nan=allow_nan) is not None
    return False


def with_features(estimator: Any, X: Any) -> Any:
    """The estimator, behind a step that turns raw text or a raw table into numbers."""
    return make_pipeline(TextFeatures() if is_raw_text(X) else TableFeatures("linear"), estimator)


class SourceModel(BaseEstimator):
    """Any classifier or regressor, made repeatable and trained on a single domain.

    Steps that take domains are told that every row is a target row, so they apply to the real
    target all that they learnt from the source.
    """

    def __init__(self, estimator: Any, target: Domain | None, seed: int, classes: Any = ()) -> None:
        self.estimator = estimator
        self.target = target
        self.seed = seed
        self.classes = classes  # of all domains

    def fit(self, X: Any, y: np.ndarray) -> "SourceModel":
        is_constant = is_classifier(self) and len(np.unique(y)) == 1
        self.model_ = DummyClassifier() if is_constant else self._configure(X)
        X, domains = self._input(X), np.full(len(y), self.target)
        if is_classifier(self):
            self.model_ = meta.fit_classifier(
                self.model_, X, y, self.classes, sample_domain=domains
            )
            self.classes_ = np.asarray(self.model_.classes_)
        else:
            meta.fit_model(self.model_, X, y, sample_domain=domains)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._call("predict", X)

    def class_scores(self, X: Any, classes: np.ndarray) -> np.ndarray:
        """Each row's leaning to each class, shape (n_classes, n_rows); 0 for an unseen class."""
        scores = self._scores(X)
        if not np.isfinite(scores).all():
            raise ValueError("The estimator's scores for the target rows hold NaN or infinity.")
        scores = scores - scores.mean(axis=1, keepdims=True)
        return (classes[:, None] == self.classes_) @ scores.T

    def _scores(self, X: Any) -> np.ndarray:
        if hasattr(self.model_, "predict_proba"):
            return np.log(self._call("predict_proba", X).astype(float) + _PROBABILITY_FLOOR)
        shapes = meta.find_parameters(self.model_, "decision_function_shape").values()
        one_per_pair = "ovo" in shapes and len(self.classes_) > 2
        if hasattr(self.model_, "decision_function") and not one_per_pair:
            margins = self._call("decision_function", X).astype(float)
            return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        return (self.predict(X)[:, None] == self.classes_).astype(float)

    def _call(self, method: str, X: Any) -> np.ndarray:
        return np.asarray(meta.call_model(self.model_, method, self._input(X), self.target))

    def _input(self, X: Any) -> Any:
        if name := getattr(self.model_, "domain_column", None):
            return with_column(X, name, np.full(count_rows(X), self.target))
        return input_for(getattr(self.estimator, "estimator", self.estimator), X)

    def _configure(self, X: Any) -> Any:
        model = meta.configured(self.estimator, self.seed, self.target)
        name = getattr(self.estimator, "domain_column", None)
        if getattr(model, "estimators", None) and isinstance(name, str) and is_frame(X):
            model.domain_column = name  # one of those learners may name it
        scales = meta.find_parameters(model, "domain_scale")
        return model.set_params(**{k: 1.0 for k, s in scales.items() if isinstance(s, Mapping)})

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)
