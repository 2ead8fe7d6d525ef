"""The feature steps that the methods of a comparison share."""

import inspect
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from easyadapt._core import as_rows, input_for, read_labels, stack_rows, take_rows


def flatten_steps(estimator: Any) -> list[Any]:
    """The active steps of a (nested) Pipeline; anything else is its own single step."""
    if isinstance(estimator, Pipeline):
        return [part for _, step in estimator.steps for part in flatten_steps(step)]
    return [] if estimator in (None, "passthrough") else [estimator]


def needs_labels(step: Any) -> bool:
    """Whether the step, or a part of it, learns from ``y``, as ``SelectKBest`` does."""
    parts = (step, *step.get_params().values())
    return any(
        _requires_y(part) for part in parts if hasattr(part, "fit") and not isinstance(part, type)
    )


def _requires_y(part: Any) -> bool:
    y = inspect.signature(part.fit).parameters.get("y")
    return (
        (y is not None and y.default is y.empty)
        or hasattr(part, "score_func")  # the univariate selectors do not declare their need
        or (hasattr(part, "__sklearn_tags__") and get_tags(part).target_tags.required)
    )


def make_features(
    steps: list[Any], X_train: Any, y_train: np.ndarray, X_test: Any, task: str
) -> tuple[Any, Any]:
    """Fit clones of the steps on the training rows, and transform both sets of rows."""
    labeled, labels = read_labels(y_train, len(y_train), task)
    for step in map(clone, steps):
        X_train, X_test = input_for(step, X_train), input_for(step, X_test)
        if labeled.all():
            X_train = _fit_transform(step, X_train, labels)
        elif not needs_labels(step):
            X_train = _fit_transform(step, X_train, None)
        else:
            parts = {
                "labelled rows": _fit_transform(step, take_rows(X_train, labeled), labels),
                "unlabelled rows": step.transform(take_rows(X_train, ~labeled)),
            }
            stacked_order = np.argsort(~labeled, kind="stable")
            X_train = take_rows(stack_rows(parts), np.argsort(stacked_order))
        X_train, X_test = as_rows(X_train), as_rows(step.transform(X_test))
    return X_train, X_test


def _fit_transform(step: Any, X: Any, y: np.ndarray | None) -> Any:
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, y)
    return step.fit(X, y).transform(X)  # as for a FrozenEstimator
