"""What a pickle holds: a format number, and state in plain containers and arrays.

The parts of a model are private and change freely, so a file never names their classes. Each is
stored as a dict of its attributes, under the name that its class was given in ``stored_as``.
"""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from easyadapt._stored._migrations import migrate
from easyadapt._stored._parts import PART, part

FORMAT = 4
_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}

Class = TypeVar("Class", bound=type)


def stored_as(name: str) -> Callable[[Class], Class]:
    """Give a part of a model its name in files. That name, and its attributes', must stay."""

    def register(cls: Class) -> Class:
        _CLASSES[name], _NAMES[cls] = cls, name
        return cls

    return register


class Stored:
    """The base of whatever users save. A parameter added since saving takes its default."""

    def __getstate__(self) -> dict[str, Any]:
        return {"_format": FORMAT} | _to_plain(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        found = state.pop("_format", 2)  # formats 1 and 2 have no number
        if found > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was saved by a newer easyadapt, in format {found}. "
                f"This release reads formats up to {FORMAT}. Upgrade easyadapt."
            )
        _restore(self, migrate(type(self), state, found))


def _restore(thing: Any, state: dict[str, Any]) -> Any:
    for name, parameter in inspect.signature(type(thing).__init__).parameters.items():
        if parameter.default is not parameter.empty:
            vars(thing)[name] = parameter.default
    vars(thing).update(_from_plain(state))
    return thing


def _to_plain(value: Any) -> Any:
    if type(value) in _NAMES:
        return part(_NAMES[type(value)], **_to_plain(vars(value)))
    if type(value) is dict:
        return {key: _to_plain(item) for key, item in value.items()}
    return type(value)(map(_to_plain, value)) if type(value) in (list, tuple) else value


def _from_plain(value: Any) -> Any:
    if type(value) is not dict:
        return type(value)(map(_from_plain, value)) if type(value) in (list, tuple) else value
    if PART not in value:
        return {key: _from_plain(item) for key, item in value.items()}
    attributes = dict(value)
    return _restore(object.__new__(_CLASSES[attributes.pop(PART)]), attributes)
