"""How a learner wants the columns of a table."""

from collections.abc import Collection
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder

from easyadapt._core.meta._abilities import takes_text
from easyadapt._core.meta._parameters import column_parameters
from easyadapt._core.meta._parts import is_search, library_of, parts_of, steps_of

_READERS = ColumnTransformer, FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder
_CATEGORY_PARAMETERS = {
    "catboost": "cat_features",
    "lightgbm": "categorical_column",
    "xgboost": "feature_types",
}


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
