"""Models that only a comparison fits. Each predicts target rows, and is then thrown away."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.svm import LinearSVC
from sklearn.utils import Tags, get_tags

from easyadapt._core import (
    Rows,
    check_numeric,
    check_sample_weight,
    count_rows,
    meta,
    positive_classes,
    read_rows,
    same_names,
    take_rows,
    verbatim,
)
from easyadapt._features import TableFeatures, is_raw_text
from easyadapt._resampling import calibrate, fit_clone, per_class, predict_out_of_fold, target_folds
from easyadapt.auto import (
    AutoAdaptClassifier,
    AutoAdaptRegressor,
    EnsembleAdaptClassifier,
    EnsembleAdaptRegressor,
    suits_linear_models,
)

_MOST_DENSE_COLUMNS, _MOST_SPARSE_COLUMNS = 1000, 256
_LAST_CATEGORY = 254
_CALIBRATION_FOLDS = 3
#: Weights this near the optimum change hardly any prediction.
NATIVE_TOLERANCE = 0.01


class NativeSVC(LinearSVC):
    """The model of ``LinearSVC()``, perhaps with balanced classes, by the far quicker solver."""

    def fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> "NativeSVC":
        from easyadapt._solver import fit_linear

        self.classes_, codes = np.unique(y, return_inverse=True)
        is_positive = y[:, None] == positive_classes(self.classes_)
        costs = check_sample_weight(sample_weight, len(y))[:, None]
        if self.class_weight == "balanced":
            totals = np.bincount(codes, costs[:, 0])
            # Of more than two classes, liblinear weighs only the one that stands against the rest.
            is_weighed = is_positive | (len(totals) == 2)
            costs = costs * np.where(is_weighed, (totals.mean() / totals)[codes, None], 1)
        weights = fit_linear(
            check_numeric(X),
            read_rows(len(y), np.zeros(len(y)), "target", task="regression"),
            np.where(is_positive, 1, -1),
            costs,
            domain_scales=np.zeros(1),
            loss="squared_hinge",
            tol=NATIVE_TOLERANCE,
            max_iter=self.max_iter,
            dtype=np.float32,
        ).weights()[0]
        self.coef_, self.intercept_ = weights[:, :-1], weights[:, -1]
        return self


class _Derived(BaseEstimator):
    """A model made from ``estimator``, whose kind and prediction methods it has."""

    model_: Any

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, *, rows: Rows) -> "_Derived":
        if not rows.weights[rows.labeled].any():
            raise ValueError("No row is left to train on that has a label and some weight.")
        self.classes_: Any = rows.classes if rows.is_multilabel else np.unique(rows.y)
        self._fit(X, rows)
        return self

    def _fit(self, X: Any, rows: Rows) -> None:
        raise NotImplementedError

    def _respond(self, method: str, X: Any) -> np.ndarray:
        return getattr(self.model_, method)(X)

    def __getattr__(self, name: str) -> Any:
        if name in ("predict", "predict_proba", "decision_function") and hasattr(
            self.estimator, name
        ):
            return lambda X: self._respond(name, X)
        raise AttributeError(f"{name!r} is not among this method's attributes")

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)


class Constant(_Derived):
    """A dummy model of the target's random labels: their class proportions, or their mean."""

    def _fit(self, X: Any, rows: Rows) -> None:
        # All other rows together count as one, so that no class is impossible.
        others = 1 / len(rows.y) if is_classifier(self) or not rows.testable.any() else 0
        weights = (rows.weights * np.where(rows.testable, 1, others))[rows.labeled]
        self.model_ = clone(self.estimator).fit(rows.y, rows.y, weights)

    def _respond(self, method: str, X: Any) -> np.ndarray:
        return getattr(self.model_, method)(np.zeros(count_rows(X)))


class Boosting(_Derived):
    """Gradient boosting on all labelled rows, with native categories and the domain as one."""

    def _fit(self, X: Any, rows: Rows) -> None:
        if obstacle := obstacle_to_boosting(X):
            raise ValueError(obstacle)
        self.features_, self.target_code_ = TableFeatures(), rows.n_sources
        codes = np.where(rows.is_target, 0, np.minimum(1 + rows.codes, _LAST_CATEGORY))
        table = np.c_[self.features_.fit_encode(X, rows.codes).trees, codes][rows.labeled]
        # Stopping early sets a tenth of the rows aside, which must hold every class.
        counts = np.unique(rows.y if is_classifier(self) else 0 * rows.y, return_counts=True)[1]
        self.model_ = clone(self.estimator).set_params(
            early_stopping=bool(counts.min() > 1 and counts.sum() >= 10 * len(counts)),
            categorical_features=np.append(self.features_.categorical_, True),
        )
        meta.fit_model(self.model_, table, rows.y, sample_weight=rows.weights[rows.labeled])

    def _respond(self, method: str, X: Any) -> np.ndarray:
        table = self.features_.encode(X, self.target_code_).trees
        return getattr(self.model_, method)(np.c_[table, np.zeros(len(table))])


def obstacle_to_boosting(X: Any) -> str | None:
    if is_raw_text(X):
        return "trees do not suit raw text"
    n_columns = np.shape(take_rows(X, np.arange(1)))[-1]
    if n_columns > (_MOST_SPARSE_COLUMNS if sparse.issparse(X) else _MOST_DENSE_COLUMNS):
        return f"trees do not suit {n_columns:,} columns"
    return None


class GoldOnly(_Derived):
    def _fit(self, X: Any, rows: Rows) -> None:
        self.model_ = fit_clone(self.estimator, X, replace(rows, weak=None))
        self.classes_ = self.model_.classes_


class WithVotes(_Derived):
    """The weak labels' majority stands in wherever a gold label is missing."""

    def fit(self, X: Any, *, rows: Rows) -> "_Derived":
        self.model_ = fit_clone(
            self.estimator, X, rows.with_majority_vote(np.asarray(rows.classes))
        )
        self.classes_ = self.model_.classes_
        return self


class OnTargetRows(_Derived):
    """An adapter of a source model, among methods that also get the sources' rows."""

    def fit(self, X: Any, *, rows: Rows) -> "_Derived":
        self.model_ = self._fit_target(take_rows(X, rows.is_target), rows.subset(rows.is_target))
        self.classes_ = getattr(self.model_, "classes_", None)
        return self

    def _fit_target(self, X: Any, rows: Rows) -> Any:
        return fit_clone(self.estimator, X, rows)


class SourceModelAlone(OnTargetRows):
    """An adapter that sees no label, and so predicts as its source model does."""

    def _fit_target(self, X: Any, rows: Rows) -> Any:
        model = type(self.estimator)(self.estimator.source_model)
        theirs = np.ravel(getattr(model.source_model, "classes_", ()))
        if rows.classes is not None and len(theirs):
            if not (n_named := same_names(theirs, rows.classes).sum()):
                raise ValueError("the source model has none of the target's classes")
            if n_named > len({*theirs.tolist()} & {*rows.classes.tolist()}):  # spelt otherwise
                model.target_classes = verbatim(rows.classes)
        elif is_classifier(self) and len(rows.y):
            model.target_classes = verbatim(np.unique(rows.y))  # which name its columns
        asked = rows.labeled | ~rows.labeled.any()  # enough to learn the form of its predictions
        return model.fit(take_rows(X, asked), None)


class TargetAlone(OnTargetRows):
    """The self-tuning estimator that suits the rows, with an adapter's parameters."""

    def _fit_target(self, X: Any, rows: Rows) -> Any:
        kinds: tuple[type, type] = (EnsembleAdaptRegressor, EnsembleAdaptClassifier)
        if suits_linear_models(X):
            kinds = AutoAdaptRegressor, AutoAdaptClassifier
        parameters = self.estimator.get_params(deep=False)
        del parameters["source_model"]
        return fit_clone(
            kinds[is_classifier(self)](**parameters, target_domain=rows.target), X, rows
        )


class Calibrated(_Derived):
    """Probabilities for a classifier that has only scores, fitted on held-out target rows."""

    def _fit(self, X: Any, rows: Rows) -> None:
        self.model_, method = fit_clone(self.estimator, X, rows), "decision_function"
        try:
            folds = target_folds(rows, _CALIBRATION_FOLDS, None)
            tested, responses = predict_out_of_fold(self.estimator, X, rows, folds, [method])
        except ValueError as error:
            raise ValueError(
                "it has no predict_proba, and too few target labels to calibrate its scores"
            ) from error
        labels = np.searchsorted(self.classes_, rows.labels_of(tested))
        weights = rows.weights[tested]
        scores = responses[method].reshape(len(tested), -1)
        self.calibration_, _ = calibrate(scores, labels, weights / weights.mean(), offset_sd=1.0)

    def predict_proba(self, X: Any) -> np.ndarray:
        scores = self.model_.decision_function(X).reshape(count_rows(X), -1)
        return softmax(per_class(self.calibration_.of_scores(scores)), axis=1)


class PerLabel(_Derived):
    """One model for each column of a 0/1 matrix; a column that never varies stands for itself."""

    def _fit(self, X: Any, rows: Rows) -> None:
        self.first_row_ = rows.y[0]
        self.models_ = [
            fit_clone(self.estimator, X, replace(rows, y=y, classes=np.arange(2)))
            if np.ptp(y)
            else None
            for y in rows.y.T
        ]

    def _respond(self, method: str, X: Any) -> np.ndarray:
        always = 2 * self.first_row_ - 1 if method == "decision_function" else self.first_row_
        columns = [
            np.full(count_rows(X), constant) if model is None else getattr(model, method)(X)
            for model, constant in zip(self.models_, always, strict=True)
        ]
        return np.column_stack([c if c.ndim == 1 else c[:, 1] for c in columns])
