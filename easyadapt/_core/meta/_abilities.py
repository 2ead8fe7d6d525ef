"""What an estimator takes."""

import inspect

from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from easyadapt._core.meta._parts import (
    final_step,
    fitted_steps,
    is_estimator,
    is_search,
    library_of,
    members_of,
    parts_of,
    predictors_in,
    reads_domains,
    takes,
    takes_domains,
)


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
