"""What a learner is told about single columns, carried over to each column's copies."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from easyadapt._core import (
    as_array,
    category_columns,
    check_numeric,
    column_names,
    find_labeled,
    meta,
    split_column,
)

_REPEATABLE = {*meta.PER_COLUMN, *meta.INTERACTIONS, *meta.CATEGORIES, "ignored_features"}

#: For each category column, its categories; ``None`` for codes in a sparse matrix.
Categories = dict[int, list[Any] | None]


def check_columns_can_be_followed(learner: BaseEstimator) -> None:
    """Refuse parameters that would meet other columns than they were written for."""
    for part in meta.parts_of(learner, frozen=False):
        found = [*meta.column_parameters(part, searched=True)]
        found += meta.column_parameters(part).keys() - _REPEATABLE
        if len(meta.steps_of(part)) > 1:
            found += meta.column_parameters(meta.final_step(part))
        if "transformers" in part.get_params(deep=False):
            found.append(type(part).__name__)
        if found:
            raise ValueError(
                f"{found[0]} refers to columns of X, but that deep inside the learner it would "
                "meet the augmented columns. Put the search or ensemble around this estimator, "
                "and the steps that prepare X in preprocessor=."
            )


def find_categories(learner: BaseEstimator, X: Any) -> Categories:
    """The columns that the learner would read as categories, with the values found in them."""
    parameters = {
        k: v for part in meta.entrances(learner) for k, v in meta.column_parameters(part).items()
    }
    if name := next((name for name in meta.CATEGORIES if name in parameters), None):
        columns = _positions(name, parameters[name], column_names(X) or [None] * np.shape(X)[1])
    elif "feature_types" in parameters:
        kinds = parameters["feature_types"][: np.shape(X)[1]]  # a surplus is refused later
        columns = [at for at, kind in enumerate(kinds) if kind == "c"]
    else:
        columns = category_columns(X) if meta.takes_categories(learner) else []
    X = as_array(X) if columns and isinstance(X, list) else X
    if sparse.issparse(X):
        return dict.fromkeys(sorted(columns))
    values = {column: as_array(split_column(X, column)[1]) for column in sorted(columns)}
    return {at: sorted(set(v[find_labeled(v)].tolist()), key=str) for at, v in values.items()}


def encode_categories(X: Any, categories: Categories, estimator: BaseEstimator) -> Any:
    """Return numbers. Category codes count from 1, since 0 stands for a row of another domain."""
    if not categories or None in categories.values():
        return check_numeric(X, estimator, allow_nan=True)  # whether NaN will do is for the learner
    X = X.toarray() if sparse.issparse(X) else as_array(X) if isinstance(X, list) else X
    codes = np.empty((X.shape[0], len(categories)))
    for place, (column, known) in reversed(list(enumerate(categories.items()))):
        X, values = split_column(X, column)
        code_of = {category: code for code, category in enumerate(known or (), 1)}
        codes[:, place] = [code_of.get(value, np.nan) for value in as_array(values).tolist()]
    if X.shape[1] == 0:
        return codes
    X = check_numeric(X, estimator, allow_nan=True)
    return np.insert(X, np.array(list(categories)) - np.arange(len(categories)), codes, axis=1)


def unscale_categories(augmented: Any, categories: Categories, scales: np.ndarray) -> None:
    """Undo ``domain_scale`` on category codes, which are names and no amounts."""
    divisors = np.zeros((len(scales) + 1, augmented.shape[1] // (len(scales) + 1)))
    divisors[1:, list(categories)] = scales[:, None]
    divisors = divisors.ravel()
    if sparse.issparse(augmented):
        each = divisors[augmented.indices]
        augmented.data[each > 0] = np.round(augmented.data[each > 0] / each[each > 0])
    else:
        augmented[:, divisors > 0] = np.round(augmented[:, divisors > 0] / divisors[divisors > 0])


def repeat_parameters(
    learner: BaseEstimator, names: list[Any], categories: Categories, width: int, n_domains: int
) -> None:
    """Rewrite the learner's parameters for a shared block and each domain's, of this ``width``."""
    n_blocks = n_domains + 1

    def copies(columns: Any) -> list[int]:
        return [block * width + column for block in range(n_blocks) for column in columns]

    for part in meta.entrances(learner):
        changes: dict[str, Any] = {}
        is_xgboost = meta.library_of(part) == "xgboost"
        for name, value in meta.column_parameters(part).items():
            if name in meta.PER_COLUMN:
                values = _value_per_column(name, value, names)
                values = (values + [meta.PER_COLUMN[name]] * (width - len(values))) * n_blocks
                changes[name] = tuple(values) if is_xgboost else values
            elif name in meta.INTERACTIONS:
                groups = [copies(_positions(name, group, names)) for group in _as_list(name, value)]
                # XGBoost reads the members of a list as names, and those of a string as places.
                changes[name] = json.dumps(groups) if is_xgboost else groups
            elif name == "ignored_features":
                changes[name] = copies(_positions(name, value, names))
            elif categories:
                changes[name] = None
        if changes:
            part.set_params(**changes)
        if categories:
            meta.declare_categories(part, np.isin(np.arange(width * n_blocks), copies(categories)))


def _value_per_column(name: str, value: Any, names: list[Any]) -> list[Any]:
    if isinstance(value, str) and ":" in value:  # CatBoost's "0:1,age:-1"
        pairs = (pair.strip().split(":") for pair in value.split(","))
        value = {int(key) if key.isdigit() else key: json.loads(entry) for key, entry in pairs}
    if isinstance(value, Mapping):
        given = dict(zip(_positions(name, list(value), names), value.values(), strict=True))
        return [given.get(column, meta.PER_COLUMN[name]) for column in range(len(names))]
    values = _as_list(name, value)
    may_be_short = name == "monotone_constraints" and len(values) < len(names)  # as in XGBoost
    if len(values) != len(names) and not may_be_short:
        raise ValueError(f"{name} has {len(values)} entries, but X has {len(names)} features.")
    return values


def _positions(name: str, columns: Any, names: list[Any]) -> list[int]:
    """Columns given by position, by name or as a mask."""
    columns = _as_list(name, columns)
    if all(isinstance(column, bool | np.bool_) for column in columns):
        return np.flatnonzero(columns).tolist()
    places = range(len(names))
    if unknown := [c for c in columns if c not in (names if isinstance(c, str) else places)]:
        raise ValueError(f"{name} names {unknown[0]!r}, which is not a column of X.")
    return [names.index(c) if isinstance(c, str) else int(c) for c in columns]


def _as_list(name: str, value: Any) -> list[Any]:
    if not isinstance(value, str):
        return value.tolist() if isinstance(value, np.ndarray) else list(value)
    try:  # the boosting libraries also take "(1,0)", "1,0" and "[[0,1],[2]]"
        items = json.loads(f"[{value.replace(',)', ')').replace('(', '[').replace(')', ']')}]")
    except ValueError:
        raise ValueError(f"{name}={value!r} cannot be augmented. Give it as a list.") from None
    is_bracketed = len(items) == 1 and isinstance(items[0], list)
    return (
        items[0]
        if is_bracketed and (name not in meta.INTERACTIONS or "[[" in value.replace(" ", ""))
        else items
    )
