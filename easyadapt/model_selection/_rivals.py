"""Models that only a comparison fits. Each predicts target rows, and is then thrown away."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import Tags, get_tags

from easyadapt._core import calibrate, count_rows, meta, per_class, read_labels, take_rows
from easyadapt._features import TableFeatures, is_raw_text
from easyadapt.model_selection._validation import cross_val_predict_target

_MOST_DENSE_COLUMNS, _MOST_SPARSE_COLUMNS = 1000, 256
_LAST_CATEGORY = 254
_CALIBRATION_FOLDS = 3


class _Derived(BaseEstimator):
    """A model made from ``estimator``, whose kind and prediction methods it has."""

    def __init__(self, estimator: Any, target: Any = None) -> None:
        self.estimator = estimator
        self.target = target

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, sample_domain: Any, chosen: Any = None
    ) -> "_Derived":
        self.labeled_, self.labels_ = read_labels(y, len(y), meta.task_of(self), multi_label=True)
        self.classes_ = np.unique(self.labels_)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self._fit(X, y, sample_domain=sample_domain, sample_weight=weights, chosen=chosen)
        return self

    def _fit(self, X: Any, y: np.ndarray, **per_row: Any) -> None:
        raise NotImplementedError

    def _respond(self, method: str, X: Any) -> np.ndarray:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        if name in ("predict", "predict_proba", "decision_function") and hasattr(
            self.estimator, name
        ):
            return lambda X: self._respond(name, X)
        raise AttributeError(f"{name!r} is not among this method's attributes")

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)


class Constant(_Derived):
    """A dummy model of the target's random labels: their class shares, or their mean."""

    def _fit(self, X: Any, y: np.ndarray, **per_row: Any) -> None:
        random = per_row["sample_domain"] == self.target
        if per_row["chosen"] is not None:
            random &= ~per_row["chosen"]
        weights = per_row["sample_weight"]
        if is_classifier(self) or not (random & self.labeled_).any():
            # All other rows together count as one, so that no class is impossible.
            weights = weights * np.where(random, 1, 1 / len(self.labels_))
        else:
            weights = weights * random
        self.model_ = clone(self.estimator).fit(self.labels_, self.labels_, weights[self.labeled_])

    def _respond(self, method: str, X: Any) -> np.ndarray:
        return getattr(self.model_, method)(np.zeros(count_rows(X)))


class Boosting(_Derived):
    """Gradient boosting on all labelled rows, with native categories and the domain as one."""

    def _fit(self, X: Any, y: np.ndarray, **per_row: Any) -> None:
        if obstacle := obstacle_to_boosting(X):
            raise ValueError(obstacle)
        self.features_, domains = TableFeatures("trees").fit(X), per_row["sample_domain"]
        codes = np.minimum(1 + np.unique(domains, return_inverse=True)[1], _LAST_CATEGORY)
        table = self._table(X, np.where(domains == self.target, 0, codes))
        # Stopping early sets a tenth of the rows aside, which must hold every class.
        strata = self.labels_ if is_classifier(self) else np.zeros(len(self.labels_))
        counts = np.unique(strata, return_counts=True)[1]
        self.model_ = clone(self.estimator).set_params(
            early_stopping=bool(counts.min() > 1 and counts.sum() >= 10 * len(counts)),
            categorical_features=np.append(self.features_.categorical_, True),
        )
        weights = per_row["sample_weight"][self.labeled_]
        meta.fit_model(self.model_, table[self.labeled_], self.labels_, sample_weight=weights)

    def _table(self, X: Any, codes: np.ndarray) -> np.ndarray:
        return np.column_stack([self.features_.transform(X), codes])

    def _respond(self, method: str, X: Any) -> np.ndarray:
        return getattr(self.model_, method)(self._table(X, np.zeros(count_rows(X))))


def obstacle_to_boosting(X: Any) -> str | None:
    if is_raw_text(X):
        return "trees do not suit raw text"
    n_columns = np.shape(take_rows(X, np.arange(1)))[-1]
    if n_columns > (_MOST_SPARSE_COLUMNS if sparse.issparse(X) else _MOST_DENSE_COLUMNS):
        return f"trees do not suit {n_columns:,} columns"
    return None


class Calibrated(_Derived):
    """Probabilities for a classifier that has only scores, fitted on held-out target rows."""

    def _fit(self, X: Any, y: np.ndarray, **per_row: Any) -> None:
        self.model_ = meta.fit_model(clone(self.estimator), X, y, **per_row)
        try:
            rows, scores = cross_val_predict_target(
                self.estimator, X, y, cv=_CALIBRATION_FOLDS, method="decision_function", **per_row
            )
        except ValueError as error:
            raise ValueError(
                "it has no predict_proba, and too few target labels to calibrate its scores"
            ) from error
        labels = np.searchsorted(self.classes_, y[rows].astype(self.classes_.dtype))
        weights = per_row["sample_weight"][rows]
        self.calibration_, _ = calibrate(
            scores.reshape(len(rows), -1), labels, weights / weights.mean(), offset_doubt=1.0
        )

    def _respond(self, method: str, X: Any) -> np.ndarray:
        return getattr(self.model_, method)(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        scores = self.model_.decision_function(X).reshape(count_rows(X), -1)
        return softmax(per_class(self.calibration_.of_scores(scores)), axis=1)


class PerLabel(_Derived):
    """One model for each column of a 0/1 matrix; a column that never varies stands for itself."""

    def _fit(self, X: Any, y: np.ndarray, **per_row: Any) -> None:
        self.classes_ = np.arange(y.shape[1])
        self.models_ = [
            meta.fit_model(clone(self.estimator), X, column, **per_row) if np.ptp(known) else None
            for column, known in zip(y.T, self.labels_.T, strict=True)
        ]

    def _respond(self, method: str, X: Any) -> np.ndarray:
        always = 2 * self.labels_[0] - 1 if method == "decision_function" else self.labels_[0]
        columns = [
            np.full(count_rows(X), constant) if model is None else getattr(model, method)(X)
            for model, constant in zip(self.models_, always, strict=True)
        ]
        return np.column_stack([c if c.ndim == 1 else c[:, 1] for c in columns])
