"""What a user's transformer is given, and what it must return."""

from typing import Any

import numpy as np

from easyadapt._core._containers import as_rows, count_rows, split_column
from easyadapt._core.meta import takes_text


def input_for(estimator: Any, X: Any) -> Any:
    """Hand a text vectoriser its column: given a frame, it would read the column names."""
    if len(getattr(X, "shape", ())) != 2 or not takes_text(estimator):
        return X
    if X.shape[1] != 1:
        raise ValueError(
            f"{type(estimator).__name__} reads one column of text, but X has {X.shape[1]} columns "
            "besides the domain. Pick the column with a ColumnTransformer."
        )
    return split_column(X, 0)[1]


def fit_transformer(transformer: Any, X: Any, y: np.ndarray | None) -> Any:
    """Fit in place, and return the features of the same rows."""
    X = input_for(transformer, X)
    if hasattr(transformer, "fit_transform"):
        return _check_output(transformer, X, transformer.fit_transform(X, y))
    return transform_rows(transformer.fit(X, y), X)  # as a FrozenEstimator must


def transform_rows(transformer: Any, X: Any) -> Any:
    X = input_for(transformer, X)
    return _check_output(transformer, X, transformer.transform(X))


def _check_output(transformer: Any, X: Any, output: Any) -> Any:
    name = type(transformer).__name__
    output = as_rows(output, f"The output of {name}")
    if count_rows(output) != count_rows(X):
        raise ValueError(
            f"{name} was given {count_rows(X)} rows and returned {count_rows(output)}; it must "
            "return one row for each. A text vectoriser that gets a table reads its column names: "
            "in a ColumnTransformer, name its column as 'text', not ['text']."
        )
    return output
