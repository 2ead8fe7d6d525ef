"""Prediction with one linear hypothesis per domain, however it was fitted."""

from typing import Any

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from easyadapt._core._base import DomainClassifier, DomainEstimator, TargetHypothesis


class LinearModel(TargetHypothesis, DomainEstimator):
    """Holds ``_weights`` of shape (n_domains + 1, n_outputs, n_features + 1).

    The shared hypothesis comes after the domains', and each intercept after its weights.
    """

    _weights: np.ndarray

    def _hypotheses(self) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        return self._weights[..., :-1], self._weights[..., -1]

    def _linear_scores(self, X: Any, sample_domain: Any) -> np.ndarray:
        return score_rows(*self._read_new_rows(X, sample_domain), self._weights)

    def _forget_fit(self) -> None:
        super()._forget_fit()
        self.__dict__.pop("_weights", None)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_weights")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearClassifier(DomainClassifier, LinearModel):
    """Predicts the class with the highest score."""

    def decision_function(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Return scores of shape (n_samples, n_classes), or (n_samples,) for two classes."""
        scores = self._linear_scores(X, sample_domain)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Return the label of each row, of shape (n_samples,)."""
        return pick_classes(self.decision_function(X, sample_domain=sample_domain), self.classes_)


def score_rows(X: Any, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Score each row with its domain's hypothesis; the code of an unknown one is -1, the shared."""
    scores = np.empty((len(codes), weights.shape[1]))
    present = np.unique(codes)
    for code in present:
        rows = slice(None) if len(present) == 1 else np.flatnonzero(codes == code)
        part = X if len(present) == 1 else X[rows]
        scores[rows] = part @ weights[code, :, :-1].T + weights[code, :, -1]
    return scores


def binary_outcomes(y: np.ndarray, classes: np.ndarray) -> list[np.ndarray]:
    """The ±1 labels of each one-vs-rest problem."""
    return [binary_outcome(y, label) for label in positive_classes(classes)]


def positive_classes(classes: np.ndarray) -> np.ndarray:
    """The class that each one-vs-rest problem singles out; two classes make one problem."""
    return classes[len(classes) == 2 :]


def binary_outcome(y: np.ndarray, label: Any) -> np.ndarray:
    return np.where(y == label, 1.0, -1.0)


def pick_classes(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return classes[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.intp)]
