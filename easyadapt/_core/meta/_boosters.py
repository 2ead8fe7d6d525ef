"""What CatBoost, LightGBM and XGBoost need beyond scikit-learn's interface."""

import re
import warnings
from importlib.util import find_spec
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import is_classifier

from easyadapt._core._columns import is_missing
from easyadapt._core._containers import (
    as_array,
    as_rows,
    category_columns,
    column_names,
    is_frame,
    take_rows,
)
from easyadapt._core.meta._parts import PER_COLUMN, column_parameters, library_of, takes

_EARLY_STOPPING = (
    *("early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change"),
    *("use_best_model", "od_wait", "od_pval", "od_type"),
)
#: One row in so many is held out for early stopping.
_VALIDATION_STEP = 5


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
            X.isetitem(
                position, X.iloc[:, position].astype("category").cat.set_categories(categories)
            )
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
            frame = frame.with_columns(
                nw.new_series(series.name, values, backend=frame.implementation)
            )
    return frame.to_native()
