"""The one place that looks inside other estimators: what they hold, and what they take."""

import inspect
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from easyadapt._core._containers import count_rows

#: Where meta-estimators keep their fitted members.
_FITTED_MEMBERS = ("best_estimator_", "estimators_", "estimator_", "regressor_", "transformers_")

# What an estimator holds


def is_estimator(thing: Any) -> bool:
    """Whether it is an instance that scikit-learn can ask for its tags."""
    return hasattr(thing, "__sklearn_tags__") and not isinstance(thing, type)


def is_search(estimator: Any) -> bool:
    return all(name in vars(estimator) for name in ("estimator", "cv", "refit", "error_score"))


def steps_of(estimator: Any) -> list[Any]:
    """The active steps of a (nested) Pipeline; anything else is its own single step."""
    if isinstance(estimator, Pipeline):
        return [part for _, step in estimator.steps for part in steps_of(step)]
    return [] if estimator is None or estimator == "passthrough" else [estimator]


def fitted_steps(estimator: Any) -> list[Any]:
    """Like ``steps_of``, with frozen models and fitted searches replaced by what they hold."""
    steps = []
    for step in steps_of(estimator):
        if isinstance(step, FrozenEstimator):
            steps += fitted_steps(step.estimator)
        elif hasattr(step, "best_estimator_"):
            steps += fitted_steps(step.best_estimator_)
        else:
            steps.append(step)
    return steps


def final_step(estimator: Any) -> Any:
    """The estimator itself, or the last step of a (nested) Pipeline."""
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    return estimator


def members_of(estimator: Any) -> list[Any]:
    """The estimators directly inside another; the fitted ones, if it has been fitted."""
    state = getattr(estimator, "__dict__", {})
    if "calibrated_classifiers_" in state:
        return [pair.estimator for pair in state["calibrated_classifiers_"]]
    parameters = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
    given = list(_estimators_in(list(parameters.values())))
    fitted = next((state[name] for name in _FITTED_MEMBERS if name in state), None)
    return (given and list(_estimators_in(fitted))) or given


def parts_of(estimator: Any, *, frozen: bool = True) -> Iterator[Any]:
    """The estimator and all inside it. Leave out the ``frozen`` parts before changing any."""
    if frozen or not isinstance(estimator, FrozenEstimator):
        yield estimator
        for member in members_of(estimator):
            yield from parts_of(member, frozen=frozen)


def _estimators_in(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _estimators_in(item)
    elif hasattr(value, "fit") and not isinstance(value, type):
        yield value


# What an estimator takes


def takes(method: Any, argument: str) -> bool:
    return argument in inspect.signature(method).parameters


def reads_domains(estimator: Any) -> bool:
    """Whether the estimator itself, not a part of it, follows the data convention."""
    return hasattr(estimator, "fit") and takes(estimator.fit, "sample_domain")


def convention_of(estimator: Any) -> Any:
    """The first part of an estimator that reads domains, frozen or not; else ``None``."""
    return next(filter(reads_domains, parts_of(estimator)), None)


def takes_domains(estimator: Any) -> bool:
    """Whether any part of the estimator follows the data convention."""
    return convention_of(estimator) is not None


def takes_weights(estimator: Any) -> bool:
    """Whether ``fit_model`` can weigh its rows."""
    last = final_step(estimator)
    if isinstance(last, FrozenEstimator) or takes(last.fit, "sample_weight"):
        return True
    return _takes_keywords(last) and all(map(takes_weights, _predictors_in(last)))


def takes_sparse(estimator: Any) -> bool:
    return all(get_tags(step).input_tags.sparse for step in steps_of(estimator))


def takes_nan(estimator: Any) -> bool:
    return get_tags(steps_of(estimator)[0]).input_tags.allow_nan


def takes_categories(estimator: Any) -> bool:
    """Whether it reads the category columns of a data frame as such."""
    parameters = steps_of(estimator)[0].get_params(deep=False)
    return bool(
        parameters.get("categorical_features") is not None
        or parameters.get("enable_categorical")
        or "subsample_for_bin" in parameters
    )


def takes_text(estimator: Any) -> bool:
    """Whether it reads one text per row, not a table."""
    steps = fitted_steps(estimator)
    if not steps or not is_estimator(steps[0]):
        return False
    if isinstance(steps[0], FeatureUnion):
        return any(map(takes_text, members_of(steps[0])))
    accepts = get_tags(steps[0]).input_tags
    return accepts.string and not accepts.two_d_array


def needs_labels(transformer: Any) -> bool:
    """Whether a part of it learns from ``y``, as ``SelectKBest`` does."""
    return any(map(_requires_y, parts_of(transformer, frozen=False)))


def needs_fitting(transformer: Any) -> bool:
    if isinstance(transformer, Pipeline | FeatureUnion):  # they answer for one part alone
        return any(map(needs_fitting, members_of(transformer)))
    if isinstance(transformer, HashingVectorizer | FeatureHasher):
        return False  # scikit-learn 1.6 takes them for unfitted
    try:
        if hasattr(transformer, "fit"):
            check_is_fitted(clone(transformer))
    except NotFittedError:
        return True
    return False


def _requires_y(part: Any) -> bool:
    y = inspect.signature(part.fit).parameters.get("y")
    return (
        (y is not None and y.default is y.empty)
        or hasattr(part, "score_func")  # the univariate selectors do not declare their need
        or (is_estimator(part) and get_tags(part).target_tags.required)
    )


def _takes_keywords(estimator: Any) -> bool:
    parameters = inspect.signature(estimator.fit).parameters.values()
    return any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)


def _predictors_in(estimator: Any) -> list[Any]:
    return [member for member in members_of(estimator) if hasattr(member, "predict")]


# Fitting and asking


def find_settings(estimator: Any, name: str) -> dict[str, Any]:
    """The values of a parameter in an estimator and its unfrozen parts, by ``set_params`` key."""
    parameters = estimator.get_params()
    return {key: value for key, value in parameters.items() if key.rpartition("__")[2] == name}


def configured(estimator: Any, seed: int, target: Any = None) -> Any:
    """A clone with every ``random_state`` that is ``None`` fixed.

    Given a ``target``, its parts are also set up for rows whose domain column is gone.
    """
    model = clone(estimator)
    changes = {k: seed for k, own in find_settings(model, "random_state").items() if own is None}
    if target is not None:
        changes |= dict.fromkeys(find_settings(model, "target_domain"), target)
        changes |= dict.fromkeys(find_settings(model, "domain_column"))
        for splitter in find_settings(model, "cv").values():
            if hasattr(splitter, "domain_column"):  # a TargetKFold, which clone has copied
                splitter.domain_column, splitter.target_domain = None, target
    return model.set_params(**changes) if changes else model


def fit_model(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sample_domain: Any = None,
    sample_weight: Any = None,
    chosen: Any = None,
) -> Any:
    """Fit in place. Domains and ``chosen`` go to each part that takes them, weights to learners."""
    arguments = {}
    for name, value in {"sample_domain": sample_domain, "chosen": chosen}.items():
        if value is not None:
            arguments |= _arguments(estimator, name, value)
    if sample_weight is not None and np.any(np.asarray(sample_weight) != 1):
        if not takes_weights(estimator):
            raise ValueError(
                f"{type(final_step(estimator)).__name__}.fit takes no sample_weight, but these "
                "rows have unequal weights. Use a learner that takes weights, or leave every "
                "weight at 1."
            )
        arguments[_weight_argument(estimator)] = sample_weight
    # Addressing steps by name needs no set_fit_request calls on the user's objects.
    with config_context(enable_metadata_routing=False), ExitStack() as undo:
        last = final_step(estimator)
        if chosen is not None and is_search(last) and _splitter_takes(last, "chosen"):
            undo.callback(setattr, last, "cv", last.cv)  # a search passes it only the groups
            last.cv = list(last.cv.split(X, y, sample_domain, chosen=chosen))
        estimator.fit(X, y, **arguments)
    return estimator


def call_model(estimator: Any, method: str, X: Any, sample_domain: Any = None) -> Any:
    """Call a prediction method or ``transform``; domains go to each part that takes them."""
    if sample_domain is None or not takes_domains(estimator):
        return getattr(estimator, method)(X)
    *transformers, last = fitted_steps(estimator)
    for step in transformers:
        X = call_model(step, "transform", X, sample_domain)
    if reads_domains(last):
        return getattr(last, method)(X, sample_domain=sample_domain)
    return getattr(last, method)(X)


def call_for_classes(
    model: Any, method: str, X: Any, classes: np.ndarray, sample_domain: Any = None
) -> np.ndarray:
    """``call_model``, with a column for each of ``classes`` even if the model saw only some."""
    if method == "predict" or len(model.classes_) == len(classes):
        return call_model(model, method, X, sample_domain)
    if method == "predict_log_proba":
        with np.errstate(divide="ignore"):
            return np.log(call_for_classes(model, "predict_proba", X, classes, sample_domain))
    known = np.searchsorted(classes, model.classes_)
    if len(known) == 1:
        seen = np.ones((count_rows(X), 1))
    else:
        seen = call_model(model, method, X, sample_domain)
        seen = seen if seen.ndim == 2 else np.column_stack([-seen, seen])
    # An unseen class scores below all others, but finitely, so that scores can be mixed.
    lowest = np.minimum(seen.min(axis=1, keepdims=True), 0) - 1
    scores = np.zeros((len(seen), len(classes))) + (method != "predict_proba") * lowest
    scores[:, known] = seen
    return scores[:, 1] if method == "decision_function" and len(classes) == 2 else scores


def _splitter_takes(search: Any, name: str) -> bool:
    return hasattr(search.cv, "get_n_splits") and takes(search.cv.split, name)


def _arguments(estimator: Any, name: str, value: Any) -> dict[str, Any]:
    if isinstance(estimator, Pipeline):
        return {
            f"{prefix}__{argument}": value
            for prefix, step in estimator.steps
            for argument in (_arguments(step, name, value) if steps_of(step) else ())
        }
    if is_search(estimator):
        arguments = _arguments(estimator.estimator, name, value)
        if name == "sample_domain" and _splitter_takes(estimator, name):
            arguments["groups"] = value
        return arguments
    wanted = takes(estimator.fit, name) or (
        _takes_keywords(estimator)
        and any(takes(part.fit, name) for part in parts_of(estimator, frozen=False))
    )
    return {name: value} if wanted else {}


def _weight_argument(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        name, step = estimator.steps[-1]
        return f"{name}__{_weight_argument(step)}"
    return _weight_argument(estimator.estimator) if is_search(estimator) else "sample_weight"
