"""The stored form of a model's private part: a dict of its attributes, and its name."""

from collections.abc import Callable
from typing import Any

PART = "easyadapt part"

State = dict[str, Any]
#: Changes a state in place. Its key is a public class's name, or a part's ``stored_as`` name.
Migrations = dict[str, Callable[[State], None]]


def part(name: str, /, **attributes: Any) -> State:
    return {PART: name, **attributes}
