"""What a user's transformer is given, and what it must return."""

from typing import Any

import numpy as np
from sklearn.base import clone

from easyadapt._core._checks import list_values
from easyadapt._core._containers import (
    as_rows,
    column_names,
    count_rows,
    split_column,
    stack_rows,
    take_rows,
)
from easyadapt._core._rows import Rows
from easyadapt._core.meta import needs_labels, steps_of, takes_text


def fit_preprocessor(preprocessor: Any, X: Any, rows: Rows | None) -> tuple[Any, Any, Any]:
    """Return a fitted clone, a description of its columns, and the features of ``X``."""
    if preprocessor is None:
        return None, None, X
    if not hasattr(preprocessor, "transform"):
        raise ValueError(f"preprocessor must be a transformer; got {preprocessor!r}.")
    fitted = clone(preprocessor)
    if rows is None:
        X = fit_transformer(fitted, X, None)
    else:
        X = fit_on_partly_labeled(fitted, X, rows.y, rows.labeled)
    return fitted, _describe_columns(X), X


def apply_preprocessor(fitted: Any, columns: Any, X: Any) -> Any:
    """Transform ``X``, and require the ``columns`` of the fit if they are known."""
    X = X if fitted is None else transform_rows(fitted, X)
    for in_fit, now in zip(columns, _describe_columns(X), strict=True) if columns else ():
        if in_fit and now and in_fit != now:
            raise ValueError(
                f"The preprocessor returned {list_values(now)} features, but in fit "
                f"{list_values(in_fit)} features. It must learn its columns in fit, as "
                "OneHotEncoder does and pandas.get_dummies does not."
            )
    return X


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


def fit_on_partly_labeled(
    transformer: Any, X: Any, labels: np.ndarray, labeled: np.ndarray, *, declared: bool = True
) -> Any:
    """``fit_transformer``, where only a step that needs labels is kept to the labelled rows."""
    if labeled.all():
        return fit_transformer(transformer, X, labels)
    if not needs_labels(transformer, declared=declared):
        return fit_transformer(transformer, X, None)
    if (steps := steps_of(transformer)) != [transformer]:
        for step in steps:
            X = fit_on_partly_labeled(step, X, labels, labeled, declared=declared)
        return X
    parts = {
        "the labelled part": fit_transformer(transformer, take_rows(X, labeled), labels),
        "the unlabelled part": transform_rows(transformer, take_rows(X, ~labeled)),
    }
    return take_rows(stack_rows(parts), np.argsort(np.argsort(~labeled, kind="stable")))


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


def _describe_columns(X: Any) -> tuple[tuple[int, ...], list[Any]]:
    """The shape of a row, and the names of its columns if they have any."""
    return tuple(getattr(X, "shape", ())[1:]), column_names(X)
