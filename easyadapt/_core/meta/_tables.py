"""How a learner wants the columns of a table."""

from collections.abc import Collection
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder

from easyadapt._core.meta._abilities import takes_text
from easyadapt._core.meta._parts import is_search, parts_of, steps_of, takes

_READERS = ColumnTransformer, FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder
#: The settings by which boosting libraries refer to particular columns.
_ABOUT_COLUMNS = (
    *("cat_features", "text_features", "ignored_features", "feature_types", "feature_weights"),
    *("categorical_feature", "categorical_features", "monotonic_cst", "monotone_constraints"),
    *("interaction_cst", "interaction_constraints"),
)


def reads_columns(learner: Any) -> bool:
    """Whether it picks or encodes columns itself, and so must get them as its user has them."""
    if isinstance(learner, TransformedTargetRegressor):  # its transformer is for the outcome
        return learner.regressor is not None and reads_columns(learner.regressor)
    for part in parts_of(learner):
        is_custom = not (type(part).__module__.startswith("sklearn.") or hasattr(part, "predict"))
        if isinstance(part, _READERS) or is_custom or takes_text(part):
            return True
        settings = part.get_params(deep=False)
        if any(str(settings.get(name)) not in ("None", "from_dtype") for name in _ABOUT_COLUMNS):
            return True
    return False


def names_column(learner: Any, name: str) -> bool:
    """Whether one of its settings refers to the column of this name."""
    for part in parts_of(learner):
        settings = part.get_params(deep=False)
        picked = [columns for _, _, columns in settings.get("transformers") or ()]
        for own in *picked, *map(settings.get, _ABOUT_COLUMNS):
            if name in (own if isinstance(own, Collection) and not isinstance(own, str) else [own]):
                return True
    return False


def allow_new_levels(learner: Any) -> None:
    """Make its encoders take levels that their fit has not seen, in place."""
    for part in parts_of(learner, frozen=False):
        if isinstance(part, OneHotEncoder) and part.handle_unknown == "error":
            part.set_params(handle_unknown="ignore")
        elif isinstance(part, OrdinalEncoder) and part.handle_unknown == "error":
            part.set_params(handle_unknown="use_encoded_value", unknown_value=-1)


def category_setting(learner: Any) -> str | None:
    """The name under which it can be told which columns are category codes, if it can."""
    if (alone := _alone(learner)) is None:
        return None
    if isinstance(alone, HistGradientBoostingClassifier | HistGradientBoostingRegressor):
        return "categorical_features"  # scikit-learn's other trees take it for some tasks only
    if hasattr(alone, "feature_types") and alone.booster != "gblinear":
        return "feature_types"
    names = "cat_features", "categorical_feature"
    return next((name for name in names if takes(alone.fit, name)), None)


def declare_categories(learner: Any, is_category: np.ndarray) -> dict[str, Any]:
    """Tell it of the categories, in place; and return what ``fit_model`` has to be told."""
    name = category_setting(learner)
    if name == "categorical_features":  # scikit-learn
        _alone(learner).set_params(categorical_features=is_category)
    elif name == "feature_types":  # XGBoost
        kinds = np.where(is_category, "c", "q").tolist()
        _alone(learner).set_params(enable_categorical=True, feature_types=kinds)
    elif name is not None:  # CatBoost, LightGBM
        return {name: np.flatnonzero(is_category).tolist()}
    return {}


def _alone(learner: Any) -> Any:
    """The one estimator that it is, or searches over; None if there are steps before that."""
    last, *others = steps_of(learner)
    return None if others else _alone(last.estimator) if is_search(last) else last
