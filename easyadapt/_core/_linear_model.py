"""Prediction with one linear hypothesis per domain, however it was fitted."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from easyadapt._core._base import DomainEstimator
from easyadapt._core._domains import no_target_message


class ScoringModel(DomainEstimator):
    """Predicts by scores: one for two classes or numbers, else one for each class or label."""

    def _scores(self, X: Any, sample_domain: Any) -> np.ndarray:
        raise NotImplementedError

    @available_if(is_classifier)
    def decision_function(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Return scores of shape (n_samples, n_classes), or (n_samples,) for two classes."""
        scores = self._scores(X, sample_domain)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Return the label or outcome of each row; for several labels per row, a 0/1 matrix."""
        if not is_classifier(self):
            return self._scores(X, sample_domain)[:, 0]
        scores = self.decision_function(X, sample_domain=sample_domain)
        if self._is_multilabel:
            return (scores > 0).astype(np.int64)
        return pick_classes(scores, self.classes_)


class LinearModel(ScoringModel):
    """Holds ``_weights`` of shape (n_domains + 1, n_outputs, n_features + 1).

    The shared hypothesis comes after the domains', and each intercept after its weights.
    """

    _weights: np.ndarray

    def _scores(self, X: Any, sample_domain: Any) -> np.ndarray:
        scores = score_rows(*self._read_new_rows(X, sample_domain), self._weights)
        return scores + getattr(self, "y_offset_", 0.0)

    def _shaped_hypotheses(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights and intercepts of each domain, then the shared, in scikit-learn's shapes."""
        check_is_fitted(self)
        weights = self._weights
        if is_classifier(self):
            return weights[..., :-1], weights[..., -1]
        return weights[:, 0, :-1], weights[:, 0, -1] + getattr(self, "y_offset_", 0.0)

    def _of_target(self, per_domain: np.ndarray, name: str) -> Any:
        if self.target_domain_ is None:
            raise AttributeError(no_target_message(name, self.domains_))
        return per_domain[-1]

    @property
    def coef_(self) -> np.ndarray:
        """Weights of the target hypothesis: (1 or n_classes, n_features), or (n_features,)."""
        return self._of_target(self.domain_coef_, "coef_")

    @property
    def intercept_(self) -> Any:
        """Intercept of the target hypothesis: (1 or n_classes,), or a float."""
        return self._of_target(self.domain_intercept_, "intercept_")

    @property
    def domain_coef_(self) -> np.ndarray:
        """One ``coef_`` for each entry of ``domains_``."""
        return self._shaped_hypotheses()[0][:-1]

    @property
    def domain_intercept_(self) -> np.ndarray:
        """One ``intercept_`` for each entry of ``domains_``."""
        return self._shaped_hypotheses()[1][:-1]

    @property
    def shared_coef_(self) -> np.ndarray:
        """The part of ``coef_`` that all domains share, which unknown domains use."""
        return self._shaped_hypotheses()[0][-1]

    def _forget_fit(self) -> None:
        super()._forget_fit()
        self.__dict__.pop("_weights", None)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_weights")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def score_rows(X: Any, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Score each row with its domain's hypothesis; the code of an unknown one is -1, the shared."""
    if X.shape[1] + 1 != weights.shape[2]:
        raise ValueError(f"X has {X.shape[1]} features, but fit saw {weights.shape[2] - 1}.")
    if len(codes) and (codes == codes[0]).all():
        return _score(X, weights[codes[0]])
    scores = np.empty((len(codes), weights.shape[1]))
    for code in np.unique(codes):
        rows = np.flatnonzero(codes == code)
        scores[rows] = _score(X[rows], weights[code])
    return scores


def _score(X: Any, weights: np.ndarray) -> np.ndarray:
    coef = weights[:, :-1]
    if sparse.issparse(X) and X.format == "csr" and X.nnz < X.shape[1]:
        # SciPy copies the weights that it multiplies, so give it only those that the rows use.
        coef, values = coef[:, X.indices[: X.nnz]], X.data[: X.nnz]
        if X.shape[0] == 1:
            return (coef @ values + weights[:, -1])[None]
        entries = values, np.arange(X.nnz, dtype=X.indptr.dtype), X.indptr
        X = sparse.csr_matrix(entries, shape=(X.shape[0], X.nnz))
    return X @ coef.T + weights[:, -1]


def positive_classes(classes: np.ndarray) -> np.ndarray:
    """The class that each one-vs-rest problem singles out; two classes make one problem."""
    return classes[len(classes) == 2 :]


def pick_classes(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return classes[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.intp)]
