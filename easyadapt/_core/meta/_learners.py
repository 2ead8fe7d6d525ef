"""Learners that refer to a table's columns, and what CatBoost, LightGBM and XGBoost need."""

import re
import warnings
from collections.abc import Collection
from importlib.util import find_spec
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder

from easyadapt._core._containers import (
    as_array,
    as_rows,
    category_columns,
    column_names,
    is_frame,
    is_missing,
    take_rows,
)
from easyadapt._core.meta._parts import (
    entrances,
    is_from_sklearn,
    is_search,
    library_of,
    parts_of,
    steps_of,
    takes,
    takes_text,
)

# The parameters by which scikit-learn and the boosting libraries refer to columns, with aliases.
#: These have a value for each column; here is the neutral one.
PER_COLUMN: dict[str, Any] = {
    **dict.fromkeys(("monotonic_cst", "monotone_constraints", "monotone_constraint", "mc"), 0),
    **dict.fromkeys(("cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"), 0),
    **dict.fromkeys(("first_feature_use_penalties", "per_object_feature_penalties"), 0),
    **dict.fromkeys(("feature_contri", "feature_contrib", "fc", "feature_penalty", "fp"), 1),
    **{"feature_weights": 1, "max_bin_by_feature": 255, "feature_types": "q"},
}
INTERACTIONS = ("interaction_cst", "interaction_constraints")
CATEGORIES = (
    *("categorical_features", "categorical_feature", "categorical_column"),
    *("cat_features", "cat_feature", "cat_column"),
)
_ABOUT_COLUMNS = {
    *(*PER_COLUMN, *INTERACTIONS, *CATEGORIES, "ignored_features"),
    *("text_features", "embedding_features", "per_float_feature_quantization", "per_feature_ctr"),
    *("input_borders", "fixed_binary_splits", "forcedbins_filename", "forcedsplits_filename"),
    *("forced_splits", "forced_splits_file", "forced_splits_filename", "fs"),
}
_NO_COLUMNS = ("None", "from_dtype", "auto", "pairwise", "no_interactions", "")

_EARLY_STOPPING = (
    *("early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change"),
    *("use_best_model", "od_wait", "od_pval", "od_type"),
)
#: One row in so many is held out for early stopping.
_VALIDATION_STEP = 5

_READERS = ColumnTransformer, FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder
_CATEGORY_PARAMETERS = {
    "catboost": "cat_features",
    "lightgbm": "categorical_column",
    "xgboost": "feature_types",
}


def searched_values(estimator: BaseEstimator) -> dict[str, list[Any]]:
    """The values that a search lists for each parameter, by the last part of its name."""
    state, found = getattr(estimator, "__dict__", {}), {}  # type: ignore[var-annotated]
    grids = state.get("param_grid") or state.get("param_distributions") or []
    for grid in grids if isinstance(grids, list | tuple) else [grids]:
        for key, values in grid.items():
            listed = values if hasattr(values, "__iter__") else ()
            found.setdefault(key.rpartition("__")[2], []).extend(listed)
    return found


def column_parameters(part: BaseEstimator, *, searched: bool = False) -> dict[str, Any]:
    """The parameters of one estimator that refer to columns, or those that its search tries."""
    parameters = searched_values(part) if searched else part.get_params(deep=False)
    return {
        name: value
        for name, value in parameters.items()
        if name in _ABOUT_COLUMNS
        and (len(name) > 2 or searched or library_of(part))  # else "fs" may be a sampling rate
        and str(value).strip("()[]{} '") not in _NO_COLUMNS
    }


def stops_early(learner: Any) -> bool:
    """Whether it is a booster that needs validation rows in ``fit``."""
    if not library_of(learner) or (parameters := learner.get_params()).get("eval_fraction"):
        return False
    callbacks = parameters.get("callbacks") or ()
    return any(map(parameters.get, _EARLY_STOPPING)) or any(
        hasattr(callback, "save_best") for callback in callbacks
    )


def counts_classes(learner: Any) -> bool:
    """Whether it is a booster with a parameter that holds for one number of classes only."""
    parameters = learner.get_params() if library_of(learner) else {}
    given = [f"{name} {value}" for name, value in parameters.items() if value is not None]
    return bool(re.search("class|multi|softmax|mlogloss|merror|auc_mu", " ".join(given), re.I))


def fit_booster(booster: Any, X: Any, y: Any, sample_weight: Any) -> None:
    X, y = prepare_rows(booster, as_rows(X)), np.asarray(y)
    for name, value in column_parameters(booster).items():
        if name in PER_COLUMN and library_of(booster) == "lightgbm":  # it may abort the process
            n_entries = value.count(",") + 1 if isinstance(value, str) else len(value)
            if n_entries != np.shape(X)[1]:
                raise ValueError(
                    f"{name} has {n_entries} entries, but the learner gets {np.shape(X)[1]} "
                    "columns. Give one for each, without the domain column."
                )
    weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
    if not (stops_early(booster) and takes(booster.fit, "eval_set")):  # a subclass may split itself
        booster.fit(X, y, **({} if sample_weight is None else {"sample_weight": weights}))
        return
    strata = y if is_classifier(booster) and y.ndim == 1 else np.zeros(len(y))
    order, held_out = np.random.default_rng(0).permutation(len(y)), np.zeros(len(y), bool)
    for stratum in np.unique(strata):  # a rare class keeps all of its rows
        rows = order[(strata[order] == stratum) & (weights[order] > 0)]
        held_out[rows[_VALIDATION_STEP - 1 :: _VALIDATION_STEP]] = True
    train, test = ~held_out, held_out if held_out.any() else ~held_out
    arguments: dict[str, Any] = {"eval_set": [(take_rows(X, test), y[test])]}
    if library_of(booster) == "xgboost":
        arguments["verbose"] = False
    if (weights != 1).any():
        arguments["sample_weight"] = weights[train]
        names = {"xgboost": "sample_weight_eval_set", "lightgbm": "eval_sample_weight"}
        if keyword := names.get(library_of(booster)):
            arguments[keyword] = [weights[test]]
    with warnings.catch_warnings():
        # LightGBM 4.7 prefers eval_y, but does not encode the classes in it.
        warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
        booster.fit(take_rows(X, train), y[train], **arguments)


def prepare_rows(booster: Any, X: Any) -> Any:
    """``X`` with its categories in the form that the booster takes, also missing and new ones."""
    if is_frame(X) and library_of(booster) != "xgboost":
        frame = nw.from_native(X, eager_only=True)
        is_text = library_of(booster) == "lightgbm" and nw.String in frame.schema.values()
        if is_text or category_columns(X):
            X = frame.to_pandas()  # on polars' categories, they may abort the process
    if library_of(booster) == "catboost":
        return _with_plain_categories(booster, X)
    if hasattr(X, "isetitem") and (fitted := _fitted_categories(booster)):  # a pandas frame
        X = X.copy(deep=False)
        for position, categories in fitted.items():
            column = X.iloc[:, position].astype("category")
            X.isetitem(position, column.cat.set_categories(categories))
    return X


def _fitted_categories(booster: Any) -> dict[int, list[Any]]:
    """The categories of the frame that it was fitted on, by position, if it has kept them."""
    if not booster.__sklearn_is_fitted__():
        return {}
    if library_of(booster) == "lightgbm":
        positions = booster.booster_.params.get("categorical_column") or []
        lists = booster.booster_.pandas_categorical or []
        return dict(zip(positions, lists, strict=True)) if len(lists) == len(positions) else {}
    model = booster.get_booster()
    if not ("c" in (model.feature_types or ()) and hasattr(model, "get_categories")):
        return {}  # before 3.1, XGBoost knows the codes alone
    if not find_spec("pyarrow") or (kept := model.get_categories(export_to_arrow=True)).empty():
        return {}
    columns = enumerate(kept.to_arrow())
    return {position: found.to_pylist() for position, (_, found) in columns if found is not None}


def _with_plain_categories(catboost: Any, X: Any) -> Any:
    """CatBoost takes strings and integers as categories, but neither 7.0 nor a missing value."""
    names, given = column_names(X), catboost.get_params().get("cat_features")
    columns = catboost.get_cat_feature_indices() if catboost.is_fitted() else given
    if columns is None or not len(columns) or not (names or isinstance(X, np.ndarray)):
        return X

    def plain(values: Any) -> list[str]:
        values = ("nan" if is_missing(value) else value for value in as_array(values).tolist())
        return [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in values]

    if not names:
        X = X.astype(object)
        for column in columns:
            X[:, column] = plain(X[:, column])
        return X
    frame = nw.from_native(X, eager_only=True)
    for column in columns:
        series = frame.get_column(column if isinstance(column, str) else names[column])
        if series.null_count() or series.dtype.is_float():
            values = plain(series.to_native())
            texts = nw.new_series(series.name, values, backend=frame.implementation)
            frame = frame.with_columns(texts)
    return frame.to_native()


def takes_categories(estimator: BaseEstimator) -> bool:
    """Whether it reads the category columns of a data frame as such, as boosted trees do."""
    return all(
        getattr(entrance, "categorical_features", None) is not None  # scikit-learn
        or bool(getattr(entrance, "enable_categorical", False))  # XGBoost
        or library_of(entrance) == "lightgbm"
        or (library_of(entrance) == "catboost" and "cat_features" in entrance.get_params())
        for entrance in entrances(estimator)
    )


def reads_columns(learner: Any) -> bool:
    """Whether it picks or encodes columns itself, and so must get them as its user has them."""
    if isinstance(learner, TransformedTargetRegressor):  # its transformer is for the outcome
        return learner.regressor is not None and reads_columns(learner.regressor)
    for part in parts_of(learner):
        is_custom = not (is_from_sklearn(part) or hasattr(part, "predict"))
        if isinstance(part, _READERS) or is_custom or takes_text(part):
            return True
        if column_parameters(part) or column_parameters(part, searched=True):
            return True
    return False


def names_column(learner: Any, name: str) -> bool:
    """Whether one of its parameters refers to the column of this name."""
    for part in parts_of(learner):
        picked = [columns for _, _, columns in getattr(part, "transformers", None) or ()]
        if _mentions([*picked, *column_parameters(part).values()], name):
            return True
    return False


def _mentions(columns: Any, name: str) -> bool:
    if isinstance(columns, str) or not isinstance(columns, Collection):
        return columns == name
    return any(_mentions(entry, name) for entry in columns)


def allow_new_categories(learner: Any) -> None:
    """Make its encoders take categories that their fit has not seen, in place."""
    for part in parts_of(learner, frozen=False):
        if isinstance(part, OneHotEncoder) and part.handle_unknown == "error":
            part.set_params(handle_unknown="ignore")
        elif isinstance(part, OrdinalEncoder) and part.handle_unknown == "error":
            part.set_params(handle_unknown="use_encoded_value", unknown_value=-1)


def category_parameter(learner: Any) -> str | None:
    """The parameter that tells it which columns are category codes, if it has one."""
    alone = _alone(learner)
    if isinstance(alone, HistGradientBoostingClassifier | HistGradientBoostingRegressor):
        return "categorical_features"  # scikit-learn's other trees take it for some tasks only
    if getattr(alone, "booster", None) == "gblinear":
        return None
    return _CATEGORY_PARAMETERS.get(library_of(alone))


def declare_categories(learner: Any, is_category: np.ndarray) -> None:
    """Tell it which columns are category codes, in place."""
    name, positions = category_parameter(learner), np.flatnonzero(is_category).tolist()
    if name == "feature_types":
        kinds = np.where(is_category, "c", "q").tolist()
        _alone(learner).set_params(enable_categorical=True, feature_types=kinds)
    else:
        _alone(learner).set_params(**{name or "categorical_features": positions})


def _alone(learner: Any) -> Any:
    """The one estimator that it is, or searches over; None if there are steps before that."""
    last, *others = steps_of(learner)
    return None if others else _alone(last.estimator) if is_search(last) else last
