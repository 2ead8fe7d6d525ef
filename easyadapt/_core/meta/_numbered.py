"""Fitting any classifier, whatever the classes are called and whichever of them its rows lack."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from easyadapt._core._containers import as_rows, take_rows
from easyadapt._core._labels import find_labeled
from easyadapt._core.meta._abilities import takes_weights
from easyadapt._core.meta._boosters import counts_classes
from easyadapt._core.meta._calls import call_model, fit_model
from easyadapt._core.meta._parts import find_parameters, parts_of, unfitted_copy

#: Rows of no weight that stand for a lacking class: one for each fold of an inner search.
_N_FILLERS = 5


class NumberedClassifier(ClassifierMixin, BaseEstimator):
    """Shows ``estimator`` each class as its position in ``classes_``, which XGBoost requires."""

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

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any, sample_domain: Any = None) -> np.ndarray:
        return call_model(self.estimator_, "decision_function", X, sample_domain)


def fit_classifier(learner: Any, X: Any, y: np.ndarray, classes: Any = (), **metadata: Any) -> Any:
    """Fit a clone to the labels as they are or, if it refuses them, to their numbers.

    ``classes`` are those that the learner's parameters were written for. ``y`` may lack some.
    """
    model, present = unfitted_copy(learner), set(y[find_labeled(y)].tolist())
    is_present = np.array([name in present for name in classes], dtype=bool)
    if not is_present.all():
        if any(map(counts_classes, parts_of(model, frozen=False))) and takes_weights(model):
            X, y, metadata = _with_fillers(X, y, np.asarray(classes)[~is_present], metadata)
        else:
            _forget_classes(model, np.asarray(classes), is_present)
    try:
        return fit_model(model, X, y, **metadata)
    except (ValueError, AttributeError):  # the second is XGBoost's, under NumPy 1.24
        present = set(y[find_labeled(y)].tolist())
        numbers = range(len(present))
        # Parameters that name classes would come to mean other ones.
        names = "class_weight", "class_weights", "constant", "unlabeled_label"
        values = [value for name in names for value in find_parameters(learner, name).values()]
        if present == set(numbers) or any(isinstance(v, dict) or v in numbers for v in values):
            raise
    return NumberedClassifier(learner).fit(X, y, **metadata)


def _with_fillers(X: Any, y: np.ndarray, lacking: np.ndarray, metadata: dict[str, Any]) -> Any:
    """Add rows without weight for the ``lacking`` classes, so that a booster finds them all."""
    labels = np.repeat(lacking, _N_FILLERS)
    rows = np.r_[np.arange(len(y)), np.resize(np.arange(len(y)), len(labels))]
    metadata = {name: values[rows] for name, values in metadata.items() if values is not None}
    weights = metadata.get("sample_weight", 1.0) * (np.arange(len(rows)) < len(y))
    return take_rows(as_rows(X), rows), np.r_[y, labels], metadata | {"sample_weight": weights}


def _forget_classes(model: Any, classes: np.ndarray, is_present: np.ndarray) -> None:
    """Take the classes that ``y`` lacks out of class weights and priors, in place."""
    lacking = set(classes[~is_present].tolist())
    for key, value in model.get_params().items():
        name = key.rpartition("__")[2]
        if name == "class_weight" and isinstance(value, dict):
            model.set_params(**{key: {k: v for k, v in value.items() if k not in lacking}})
        elif name in ("priors", "class_prior") and np.shape(value) == classes.shape:
            kept = np.asarray(value)[is_present]
            model.set_params(**{key: kept / kept.sum()})
