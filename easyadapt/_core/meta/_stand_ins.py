"""Getting domains and weights past meta-estimators that pass on nothing but ``X`` and ``y``.

Metadata routing does not reach the predictions that a calibrator or a stack makes of its own
held-out rows. So their members are swapped for stand-ins, which know each row's metadata.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import is_not
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import Bunch, Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import check_is_fitted

from easyadapt._core.meta._parts import parts_of, takes_domains, unfitted_copy

_RESPONSES = ("predict", "predict_proba", "predict_log_proba", "decision_function", "transform")


class StandIn:
    """Passes for ``member``, but leaves its fitting and its responses to two functions."""

    def __init__(
        self, member: BaseEstimator, respond: Callable[..., Any], learn: Any = None
    ) -> None:
        self._member, self._respond, self._learn = member, respond, learn

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "StandIn":
        self._learn(self._member, X, y)
        return self

    def set_params(self, **parameters: Any) -> "StandIn":
        self._member.set_params(**parameters)
        return self

    def __getattr__(self, name: str) -> Any:
        if name == "_member" or name.startswith("__"):  # asked while unpickling
            raise AttributeError(name)
        attribute = getattr(self._member, name)
        if name not in _RESPONSES and not (name == "score" and self._learn):
            return attribute

        def respond(X: Any, *y: Any, **arguments: Any) -> np.ndarray:
            return self._respond(self._member, name, X, *y, **arguments)

        respond.__name__ = name  # scikit-learn tells the methods apart by it
        return respond

    def __sklearn_clone__(self) -> "StandIn":
        return StandIn(unfitted_copy(self._member), self._respond, self._learn)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._member)

    def __sklearn_is_fitted__(self) -> bool:
        check_is_fitted(self._member)
        return True


class _FrozenStep(StandIn):
    """Takes domains in ``fit_transform``, where ``FrozenEstimator`` would drop them."""

    def fit(self, X: Any, y: Any = None, sample_domain: Any = None) -> "_FrozenStep":
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_domain: Any = None) -> Any:
        return self._respond(self._member, "transform", X, sample_domain)

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner="FrozenEstimator")
        request.fit.add_request(param="sample_domain", alias=True)
        return request

    def __sklearn_clone__(self) -> "_FrozenStep":
        return self


@contextmanager
def frozen_steps_taking_domains(
    estimator: BaseEstimator, respond: Callable[..., Any]
) -> Iterator[None]:
    """For the length of a fit, give stand-ins to the frozen transformers that need domains."""

    def replace(step: BaseEstimator) -> Any:
        is_frozen = isinstance(step, FrozenEstimator) and hasattr(step, "transform")
        return _FrozenStep(step, respond) if is_frozen and takes_domains(step) else step

    def swap(holders: list[Any], change: Callable[[Any], Any]) -> None:
        for holder in holders:
            if isinstance(holder, Pipeline | FeatureUnion | ColumnTransformer):
                _swap_members(holder, change)

    given = [estimator, *estimator.get_params().values()]
    swap(given, replace)
    try:
        yield
    finally:
        swap(given, _restore)
        swap([*parts_of(estimator, frozen=False)], _restore)  # the clones that were fitted


def give_stand_ins(holder: Any, members: list[Any], respond: Any, learn: Any = None) -> Any:
    """Put stand-ins in the place of these members of a meta-estimator, and return it."""

    def replace(value: Any) -> Any:
        if not any(value is member for member in members):
            return value
        stand_in = StandIn(value, respond, learn)
        # A calibrator skips its folds for a frozen member.
        return FrozenEstimator(stand_in) if isinstance(value, FrozenEstimator) else stand_in

    return _swap_members(holder, replace)


def remove_stand_ins(holder: BaseEstimator) -> None:
    _swap_members(holder, _restore)


def _restore(value: Any) -> Any:
    inner = value.estimator if isinstance(value, FrozenEstimator) else value
    return inner._member if isinstance(inner, StandIn) else value


def _swap_members(holder: Any, change: Callable[[Any], Any]) -> Any:
    """Set the attributes that hold a member to be changed. Their containers are copied."""

    def visit(value: Any) -> Any:
        if type(value) in (list, tuple):
            items = type(value)(map(visit, value))
            return items if any(map(is_not, items, value)) else value
        if isinstance(value, Bunch):  # named_estimators_
            return Bunch(**dict(visit([*value.items()])))
        if "calibrators" in getattr(value, "__dict__", ()):  # a member beside its calibration
            return _swap_members(copy.copy(value), change)
        return change(value)

    for name, value in list(vars(holder).items()):
        if (changed := visit(value)) is not value:
            setattr(holder, name, changed)
    return holder
