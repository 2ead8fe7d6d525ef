"""What an estimator takes, and how it wants the columns of a table."""

import inspect
from collections.abc import Collection
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from easyadapt._core.meta._parts import (
    column_parameters,
    final_step,
    fitted_steps,
    is_estimator,
    is_search,
    library_of,
    members_of,
    parts_of,
    predictors_in,
    reads_domains,
    steps_of,
    takes,
    takes_domains,
)

_READERS = ColumnTransformer, FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder
_CATEGORY_PARAMETERS = {
    "catboost": "cat_features",
    "lightgbm": "categorical_column",
    "xgboost": "feature_types",
}


def takes_weights(estimator: BaseEstimator) -> bool:
    """Whether ``fit_model`` can weigh its rows."""
    last = final_step(estimator)
    if isinstance(last, FrozenEstimator):
        return True
    if takes(last.fit, "sample_weight") and not (
        reads_domains(last) or hasattr(last, "estimators")
    ):
        return True  # even if its members do not, as in bagging
    passes_them_on = takes(last.fit, "sample_weight") or takes_keywords(last)
    return passes_them_on and all(map(takes_weights, predictors_in(last)))


def takes_keywords(estimator: BaseEstimator) -> bool:
    parameters = inspect.signature(estimator.fit).parameters.values()
    return any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)


def takes_unlabeled(estimator: BaseEstimator) -> bool:
    """Whether ``fit_model`` may be given rows whose label is missing."""
    last = final_step(estimator)
    return takes_domains(last) and not is_search(last)


def takes_sparse(estimator: BaseEstimator) -> bool:
    """Whether every step takes a sparse matrix."""
    return all(
        all(map(takes_sparse, members))
        if (members := _passes_rows_to(step))
        else _input_tag(step, "sparse")
        for step in fitted_steps(estimator)
    )


def takes_nan(estimator: BaseEstimator) -> bool:
    """Whether NaN gets as far as an imputer, or through to the end."""
    for step in fitted_steps(estimator):
        if members := _passes_rows_to(step):
            return all(map(takes_nan, members))
        if any(map(is_imputer, parts_of(step))):
            return True
        if not _input_tag(step, "allow_nan"):
            return False
    return True


def is_imputer(step: BaseEstimator) -> bool:
    return hasattr(step, "missing_values") and hasattr(step, "transform")


def takes_categories(estimator: BaseEstimator) -> bool:
    """Whether it reads the category columns of a data frame as such, as boosted trees do."""
    return all(
        getattr(entrance, "categorical_features", None) is not None  # scikit-learn
        or bool(getattr(entrance, "enable_categorical", False))  # XGBoost
        or library_of(entrance) == "lightgbm"
        or (library_of(entrance) == "catboost" and "cat_features" in entrance.get_params())
        for entrance in entrances(estimator)
    )


def takes_text(estimator: BaseEstimator) -> bool:
    """Whether it reads one text (or one dict) per row, not a table."""
    return any(
        (_input_tag(entrance, "string") or _input_tag(entrance, "dict"))
        and not _input_tag(entrance, "two_d_array")
        for entrance in entrances(estimator)
    )


def takes_dicts(estimator: BaseEstimator) -> bool:
    return any(_input_tag(step, "dict") for step in entrances(estimator))


def may_read_dicts(estimator: BaseEstimator) -> bool:
    """Whether it starts with a step such as ``DictVectorizer``, or with one that could be."""
    return takes_dicts(estimator) or any(
        isinstance(step, FunctionTransformer) or not type(step).__module__.startswith("sklearn.")
        for step in entrances(estimator)
    )


def declare_input(tags: Tags, learner: BaseEstimator) -> None:
    """Make a wrapper's tags say that it takes what its learner takes."""
    tags.input_tags.sparse, tags.input_tags.allow_nan = takes_sparse(learner), takes_nan(learner)
    tags.input_tags.positive_only = _input_tag(learner, "positive_only")


def needs_labels(transformer: BaseEstimator, *, declared: bool = False) -> bool:
    """Whether a part of it learns from ``y``, as ``SelectKBest`` does.

    A ``fit`` whose ``y`` has no default is taken to, unless the need must be ``declared``.
    """
    for part in parts_of(transformer, frozen=False):
        y = inspect.signature(part.fit).parameters.get("y")
        if (
            (not declared and y is not None and y.default is y.empty)
            or hasattr(part, "score_func")  # the univariate selectors lack the tag
            or (is_estimator(part) and get_tags(part).target_tags.required)
        ):
            return True
    return False


def needs_fitting(transformer: BaseEstimator) -> bool:
    if isinstance(transformer, Pipeline | FeatureUnion):  # they report on one part alone
        return any(map(needs_fitting, members_of(transformer)))
    if isinstance(transformer, HashingVectorizer | FeatureHasher):
        return False  # scikit-learn 1.6 takes them for unfitted
    try:
        if hasattr(transformer, "fit"):
            check_is_fitted(clone(transformer))
    except NotFittedError:
        return True
    return False


def _input_tag(estimator: BaseEstimator, name: str) -> bool:
    return is_estimator(estimator) and getattr(get_tags(estimator).input_tags, name)


def _passes_rows_to(step: BaseEstimator) -> list[BaseEstimator]:
    """The members that get a step's rows as they came."""
    if isinstance(step, FeatureUnion):
        return members_of(step)
    return predictors_in(step) if hasattr(step, "predict") and not reads_domains(step) else []


def entrances(estimator: BaseEstimator) -> list[BaseEstimator]:
    """The parts that are the first to read ``X``."""
    first = fitted_steps(estimator)[:1]
    members = _passes_rows_to(first[0]) if first else []
    return [part for member in members for part in entrances(member)] or first


def reads_columns(learner: Any) -> bool:
    """Whether it picks or encodes columns itself, and so must get them as its user has them."""
    if isinstance(learner, TransformedTargetRegressor):  # its transformer is for the outcome
        return learner.regressor is not None and reads_columns(learner.regressor)
    for part in parts_of(learner):
        is_custom = not (type(part).__module__.startswith("sklearn.") or hasattr(part, "predict"))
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
    if isinstance(
        alone := _alone(learner), HistGradientBoostingClassifier | HistGradientBoostingRegressor
    ):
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
