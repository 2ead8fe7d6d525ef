"""The feature steps that the methods of a comparison share."""

from typing import Any

import numpy as np
from sklearn.base import clone

from easyadapt._core import (
    as_rows,
    fit_transformer,
    input_for,
    read_labels,
    stack_rows,
    take_rows,
    transform_rows,
)
from easyadapt._core.meta import needs_labels


def make_features(
    steps: list[Any], X_train: Any, y_train: np.ndarray, X_test: Any, task: str
) -> tuple[Any, Any]:
    """Fit clones of the steps on the training rows, and transform both sets of rows."""
    labeled, labels = read_labels(y_train, len(y_train), task)
    for step in map(clone, steps):
        X_train, X_test = input_for(step, X_train), input_for(step, X_test)
        if labeled.all():
            X_train = fit_transformer(step, X_train, labels)
        elif not needs_labels(step):
            X_train = fit_transformer(step, X_train, None)
        else:
            parts = {
                "labelled rows": fit_transformer(step, take_rows(X_train, labeled), labels),
                "unlabelled rows": transform_rows(step, take_rows(X_train, ~labeled)),
            }
            stacked_order = np.argsort(~labeled, kind="stable")
            X_train = take_rows(stack_rows(parts), np.argsort(stacked_order))
        X_train, X_test = as_rows(X_train), as_rows(transform_rows(step, X_test))
    return X_train, X_test
