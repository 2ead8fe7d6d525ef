"""Pass domains and weights into any estimator or Pipeline, with metadata routing on or off."""

import inspect
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline


def final_step(estimator: Any) -> Any:
    """The estimator itself, or the last step of a (nested) Pipeline."""
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    return estimator


def takes(method: Any, argument: str) -> bool:
    return argument in inspect.signature(method).parameters


def takes_domains(estimator: Any) -> bool:
    """Whether any part of the estimator follows the data convention."""
    return convention_of(estimator) is not None


def convention_of(estimator: Any) -> Any:
    """The first part of an estimator, search or Pipeline that reads domains; else ``None``."""
    if _is_search(estimator):
        return convention_of(getattr(estimator, "best_estimator_", estimator.estimator))
    if isinstance(estimator, Pipeline):
        parts = map(convention_of, _steps(estimator).values())
        return next((part for part in parts if part is not None), None)
    return estimator if takes(estimator.fit, "sample_domain") else None


def fit_model(
    estimator: Any, X: Any, y: Any, *, sample_domain: Any = None, sample_weight: Any = None
) -> Any:
    """Fit in place. Domains go to each step that takes them, weights to the last step."""
    arguments = {} if sample_domain is None else _domain_arguments(estimator, sample_domain)
    if sample_weight is not None and np.any(np.asarray(sample_weight) != 1):
        arguments[weight_argument(estimator)] = sample_weight
    # Addressing steps by name needs no set_fit_request calls on the user's objects.
    with config_context(enable_metadata_routing=False):
        estimator.fit(X, y, **arguments)
    return estimator


def call_model(estimator: Any, method: str, X: Any, sample_domain: Any = None) -> Any:
    """Call a prediction method or ``transform``; domains go to each step that takes them."""
    if sample_domain is None:
        return getattr(estimator, method)(X)
    if _is_search(estimator):
        return call_model(estimator.best_estimator_, method, X, sample_domain)
    if isinstance(estimator, Pipeline):
        *transformers, last = _steps(estimator).values()
        for step in transformers:
            X = call_model(step, "transform", X, sample_domain)
        return call_model(last, method, X, sample_domain)
    function = getattr(estimator, method)
    if takes(estimator.fit, "sample_domain"):
        return function(X, sample_domain=sample_domain)
    return function(X)


def _is_search(estimator: Any) -> bool:
    return all(hasattr(estimator, name) for name in ("estimator", "cv", "refit"))


def _steps(pipeline: Pipeline) -> dict[str, Any]:
    return {name: step for name, step in pipeline.steps if step not in (None, "passthrough")}


def _domain_arguments(estimator: Any, sample_domain: Any) -> dict[str, Any]:
    if isinstance(estimator, Pipeline):
        return {
            f"{name}__{argument}": value
            for name, step in _steps(estimator).items()
            for argument, value in _domain_arguments(step, sample_domain).items()
        }
    if _is_search(estimator):
        arguments = _domain_arguments(estimator.estimator, sample_domain)
        if hasattr(estimator.cv, "split") and takes(estimator.cv.split, "sample_domain"):
            arguments["groups"] = sample_domain
        return arguments
    return {"sample_domain": sample_domain} if takes(estimator.fit, "sample_domain") else {}


def weight_argument(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        name, step = estimator.steps[-1]
        return f"{name}__{weight_argument(step)}"
    if _is_search(estimator):
        return weight_argument(estimator.estimator)
    if not takes(estimator.fit, "sample_weight"):
        raise ValueError(
            f"{type(estimator).__name__}.fit takes no sample_weight, but these rows have unequal "
            "weights. Use a learner that takes weights, or leave every weight at 1."
        )
    return "sample_weight"
