"""Loading what an earlier release saved."""

import dataclasses
import inspect
from typing import Any


def restore_state(self: Any, state: dict[str, Any]) -> None:
    """A ``__setstate__`` that gives its default to each parameter or field added since saving."""
    own = vars(self)
    if dataclasses.is_dataclass(self):
        for field in dataclasses.fields(self):
            if field.default_factory is not dataclasses.MISSING:
                own[field.name] = field.default_factory()
    for name, parameter in inspect.signature(type(self).__init__).parameters.items():
        if parameter.default is not parameter.empty:
            own.setdefault(name, parameter.default)
    own.update(state)
