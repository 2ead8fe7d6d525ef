"""Reading an estimator's parameters, and copying it with others."""

import math
from collections.abc import Mapping
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from easyadapt._core.meta._parts import library_of, parts_of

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


def find_parameters(estimator: BaseEstimator, name: str) -> dict[str, Any]:
    """The values of a parameter in an estimator and its unfrozen parts, by ``set_params`` key."""
    parameters = estimator.get_params()
    return {key: value for key, value in parameters.items() if key.rpartition("__")[2] == name}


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


def unfitted_copy(estimator: Any) -> Any:
    """Like ``clone``, which refuses a CatBoost with a list parameter, and whatever holds one."""
    try:
        return clone(estimator, safe=False)
    except (RuntimeError, TypeError):
        if library_of(estimator):  # a loaded model has parameters that its constructor lacks
            return type(estimator)().set_params(**estimator.get_params())
        if isinstance(estimator, list | tuple):
            return type(estimator)(map(unfitted_copy, estimator))
        if isinstance(estimator, Mapping):
            return {name: unfitted_copy(value) for name, value in estimator.items()}
        return type(estimator)(**unfitted_copy(estimator.get_params(deep=False)))


def configured(estimator: BaseEstimator, seed: int, target: Any = None) -> BaseEstimator:
    """A clone with every ``random_state`` that is ``None`` fixed.

    Given a ``target``, its parts are also set up for rows whose domain column is gone.
    """
    model = unfitted_copy(estimator)
    changes: dict[str, Any] = {
        key: seed for key, old in find_parameters(model, "random_state").items() if old is None
    }
    for part in parts_of(model, frozen=False):
        # From scikit-learn 1.9 a target encoder takes its seed through a splitter.
        is_unseeded = isinstance(part, TargetEncoder) and part.random_state == "deprecated"
        if is_unseeded and part.shuffle and isinstance(part.cv, int):
            part.cv = KFold(part.cv, shuffle=True, random_state=seed)
    if target is not None:
        changes |= dict.fromkeys(find_parameters(model, "target_domain"), target)
        changes |= dict.fromkeys(find_parameters(model, "domain_column"))
        for splitter in find_parameters(model, "cv").values():
            if hasattr(splitter, "domain_column"):  # a TargetKFold, which clone has copied
                splitter.domain_column, splitter.target_domain = None, target
    return model.set_params(**changes) if changes else model


def logistic_regression(C: float = 1.0, **parameters: Any) -> LogisticRegression:
    """A ``LogisticRegression`` with this ``C``, which scikit-learn renamed in 1.8 and 1.10."""
    model = LogisticRegression(**parameters)
    return model.set_params(alpha=1 / C) if hasattr(model, "alpha") else model.set_params(C=C)


def inverse_l2_penalty(model: LogisticRegression) -> float | None:
    """Its ``C``, however that was given; ``None`` if it has another penalty or none."""
    penalty = getattr(model, "penalty", "deprecated")
    is_l2 = penalty == "l2" or (penalty in ("deprecated", "elasticnet") and not model.l1_ratio)
    C = model.C if model.C != "deprecated" else 1 / model.alpha if model.alpha else math.inf
    return C if is_l2 and math.isfinite(C) else None
