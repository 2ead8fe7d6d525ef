"""The feature steps that the methods of a comparison share."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from easyadapt._base import _input_for
from easyadapt._containers import as_rows, stack_rows, take_rows
from easyadapt._domains import read_labels


def flatten_steps(estimator: Any) -> list[Any]:
    """The active steps of a (nested) Pipeline; anything else is its own single step."""
    if isinstance(estimator, Pipeline):
        return [part for _, step in estimator.steps for part in flatten_steps(step)]
    return [] if estimator in (None, "passthrough") else [estimator]


def needs_labels(step: Any) -> bool:
    """Whether the step, or a part of it, learns from ``y``, as ``SelectKBest`` does."""
    return any(
        get_tags(part).target_tags.required
        for part in (step, *step.get_params().values())
        if hasattr(part, "__sklearn_tags__") and not isinstance(part, type)
    )


def make_features(
    steps: list[Any], X_train: Any, y_train: np.ndarray, X_test: Any, task: str
) -> tuple[Any, Any]:
    """Fit clones of the steps on the training rows, and transform both sets of rows."""
    labeled, labels = read_labels(y_train, len(y_train), task)
    for step in map(clone, steps):
        X_train, X_test = _input_for(step, X_train), _input_for(step, X_test)
        if labeled.all():
            X_train = step.fit_transform(X_train, labels)
        elif not needs_labels(step):
            X_train = step.fit_transform(X_train, None)
        else:
            parts = {
                "labelled rows": step.fit_transform(take_rows(X_train, labeled), labels),
                "unlabelled rows": step.transform(take_rows(X_train, ~labeled)),
            }
            stacked_order = np.argsort(~labeled, kind="stable")
            X_train = take_rows(stack_rows(parts), np.argsort(stacked_order))
        X_train, X_test = as_rows(X_train), as_rows(step.transform(X_test))
    return X_train, X_test
