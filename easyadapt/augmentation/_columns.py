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

# The names that scikit-learn, XGBoost and LightGBM use.
#: Settings with a value for each column, and the value for the constant one.
_VALUES = {
    **dict.fromkeys(("monotonic_cst", "monotone_constraints", "monotone_constraint", "mc"), 0),
    **dict.fromkeys(("cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"), 0),
    **dict.fromkeys(("feature_weights", "feature_contri", "feature_penalty"), 1),
    "max_bin_by_feature": 255,
    "feature_types": "q",
}
_GROUPS = ("interaction_cst", "interaction_constraints")
_CATEGORIES = ("categorical_features", "categorical_feature", "categorical_column", "cat_feature")
_SETTINGS = {*_VALUES, *_GROUPS, *_CATEGORIES}
_NO_COLUMNS = ("from_dtype", "auto", "pairwise", "no_interactions", "")

#: For each category column, its levels; ``None`` for codes in a sparse matrix.
Levels = dict[int, list[Any] | None]


def column_settings(part: BaseEstimator) -> dict[str, Any]:
    """The parameters of one estimator that speak of single columns."""
    return {
        name: value
        for name, value in part.get_params(deep=False).items()
        if name in _SETTINGS
        and value is not None
        and not (isinstance(value, str) and value in _NO_COLUMNS)
    }


def check_columns_can_be_followed(learner: BaseEstimator) -> None:
    """Refuse settings that would meet other columns than they were written for."""
    for part in meta.parts_of(learner, frozen=False):
        found = [key for key in meta.searched_values(part) if key in _SETTINGS]
        if len(meta.steps_of(part)) > 1:
            found += column_settings(meta.final_step(part))
        if "transformers" in part.get_params(deep=False):
            found.append(type(part).__name__)
        if found:
            raise ValueError(
                f"{found[0]} refers to columns of X, but that deep inside the learner it would "
                "meet the augmented columns. Put the search or ensemble around this estimator, "
                "and the steps that prepare X in preprocessor=."
            )


def find_levels(learner: BaseEstimator, X: Any) -> Levels:
    """The columns that the learner would read as categories, with the values found in them."""
    settings = {k: v for part in meta.entrances(learner) for k, v in column_settings(part).items()}
    declared = [name for name in _CATEGORIES if name in settings]
    if declared:
        columns = _positions(declared[0], settings[declared[0]], column_names(X))
    elif "feature_types" in settings:
        columns = [at for at, kind in enumerate(settings["feature_types"]) if kind == "c"]
    else:
        columns = category_columns(X) if meta.takes_categories(learner) else []
    X = as_array(X) if columns and isinstance(X, list) else X
    if not columns or max(columns) >= X.shape[1]:
        return {}  # then they were written for the augmented columns
    if sparse.issparse(X):
        return dict.fromkeys(sorted(columns))
    values = {column: as_array(split_column(X, column)[1]) for column in sorted(columns)}
    return {at: sorted(set(v[find_labeled(v)].tolist()), key=str) for at, v in values.items()}


def encode_levels(X: Any, levels: Levels, estimator: BaseEstimator) -> Any:
    """Return numbers. Levels count from 1, since 0 stands for a row of another domain."""
    if not levels or None in levels.values():
        return check_numeric(X, estimator, allow_nan=True)  # whether NaN will do is for the learner
    X = X.toarray() if sparse.issparse(X) else as_array(X) if isinstance(X, list) else X
    codes = np.empty((X.shape[0], len(levels)))
    for place, (column, known) in reversed(list(enumerate(levels.items()))):
        X, values = split_column(X, column)
        code_of = {level: code for code, level in enumerate(known or (), 1)}
        codes[:, place] = [code_of.get(value, np.nan) for value in as_array(values).tolist()]
    if X.shape[1] == 0:
        return codes
    X = check_numeric(X, estimator, allow_nan=True)
    return np.insert(X, np.array(list(levels)) - np.arange(len(levels)), codes, axis=1)


def unscale_levels(augmented: Any, levels: Levels, scales: np.ndarray) -> None:
    """Undo ``domain_scale`` on category codes, which are names and no amounts."""
    divisors = np.zeros((len(scales) + 1, augmented.shape[1] // (len(scales) + 1)))
    divisors[1:, list(levels)] = scales[:, None]
    divisors = divisors.ravel()
    if sparse.issparse(augmented):
        each = divisors[augmented.indices]
        augmented.data[each > 0] = np.round(augmented.data[each > 0] / each[each > 0])
    else:
        augmented[:, divisors > 0] = np.round(augmented[:, divisors > 0] / divisors[divisors > 0])


def repeat_settings(
    learner: BaseEstimator,
    names: list[Any],
    levels: Levels,
    n_features: int,
    width: int,
    n_blocks: int,
) -> None:
    """Rewrite the learner's settings for ``n_blocks`` blocks of ``width`` columns."""

    def copies(columns: Any) -> list[int]:
        return [block * width + column for block in range(n_blocks) for column in columns]

    for part in meta.entrances(learner):
        changes: dict[str, Any] = {}
        for name, value in column_settings(part).items():
            if name in _VALUES:
                values = _value_per_column(name, value, names, n_features, width * n_blocks)
                if len(values) != width * n_blocks:
                    changes[name] = (
                        tuple(values + [_VALUES[name]] * (width - len(values))) * n_blocks
                    )
            elif name in _GROUPS:
                groups = [_positions(name, group, names) for group in _as_list(name, value)]
                if all(column < n_features for group in groups for column in group):
                    repeated = [copies(group) for group in groups]
                    # XGBoost reads the members of a list as names, and those of a string as places.
                    changes[name] = (
                        json.dumps(repeated) if hasattr(part, "get_booster") else repeated
                    )
            elif levels:
                changes[name] = None
        if levels and hasattr(part, "get_booster"):
            kinds = ["c" if column in levels else "q" for column in range(width)]
            changes["feature_types"] = kinds * n_blocks
        elif levels:
            name = "categorical_features"  # LightGBM's has another name
            changes[name if hasattr(part, name) else "categorical_column"] = copies(levels)
        if changes:
            part.set_params(**changes)


def _value_per_column(
    name: str, value: Any, names: list[Any], n_features: int, n_augmented: int
) -> list[Any]:
    if isinstance(value, Mapping):
        given = dict(zip(_positions(name, list(value), names), value.values(), strict=True))
        return [given.get(column, _VALUES[name]) for column in range(n_features)]
    values = _as_list(name, value)
    may_be_short = name == "monotone_constraints" and len(values) < n_features  # as in XGBoost
    if len(values) not in (n_features, n_augmented) and not may_be_short:
        raise ValueError(f"{name} has {len(values)} entries, but X has {n_features} features.")
    return values


def _positions(name: str, columns: Any, names: list[Any]) -> list[int]:
    """Columns given by position, by name or as a mask."""
    columns = _as_list(name, columns)
    if all(isinstance(column, bool | np.bool_) for column in columns):
        return np.flatnonzero(columns).tolist()
    if unknown := [c for c in columns if isinstance(c, str) and c not in names]:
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
        if is_bracketed and (name not in _GROUPS or "[[" in value.replace(" ", ""))
        else items
    )
