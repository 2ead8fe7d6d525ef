"""Getting domains and weights past meta-estimators that pass on nothing but ``X`` and ``y``.

Metadata routing does not reach the predictions that a calibrator or a stack makes of its own
held-out rows. So their members are swapped for stand-ins, which know each row's metadata.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

_RESPONSES = ("predict", "predict_proba", "predict_log_proba", "decision_function")


class StandIn:
    """Passes for ``member``, but leaves its fitting and its responses to two functions."""

    def __init__(self, member: Any, respond: Callable[..., Any], learn: Any = None) -> None:
        self._member, self._respond, self._learn = member, respond, learn

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "StandIn":
        self._learn(self._member, X, y)
        return self

    def __getattr__(self, name: str) -> Any:
        if name == "_member" or name.startswith("__"):  # asked while unpickling
            raise AttributeError(name)
        attribute = getattr(self._member, name)
        if name not in _RESPONSES:
            return attribute

        def respond(X: Any, **arguments: Any) -> np.ndarray:
            return self._respond(self._member, name, X, **arguments)

        respond.__name__ = name  # scikit-learn tells the methods apart by it
        return respond

    def __sklearn_clone__(self) -> "StandIn":
        return StandIn(clone(self._member), self._respond, self._learn)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._member)

    def __sklearn_is_fitted__(self) -> bool:
        check_is_fitted(self._member)
        return True


def with_stand_ins(holder: Any, members: list[Any], respond: Any, learn: Any = None) -> Any:
    """A shallow copy of a meta-estimator in which these members have stand-ins."""

    def replace(value: Any) -> Any:
        if not any(value is member for member in members):
            return value
        stand_in = StandIn(value, respond, learn)
        # A calibrator skips its folds for a frozen member.
        return FrozenEstimator(stand_in) if isinstance(value, FrozenEstimator) else stand_in

    return _copy_with(holder, replace)


def without_stand_ins(holder: Any) -> Any:
    def restore(value: Any) -> Any:
        inner = value.estimator if isinstance(value, FrozenEstimator) else value
        return inner._member if isinstance(inner, StandIn) else value

    return _copy_with(holder, restore)


def _copy_with(holder: Any, change: Callable[[Any], Any]) -> Any:
    def visit(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(visit, value))
        if isinstance(value, dict):
            value = copy.copy(value)
            value.update({key: visit(item) for key, item in value.items()})
            return value
        if "calibrators" in getattr(value, "__dict__", ()):  # a member beside its calibration
            return _copy_with(value, change)
        return change(value)

    holder = copy.copy(holder)
    holder.__dict__ = visit(vars(holder))
    return holder
