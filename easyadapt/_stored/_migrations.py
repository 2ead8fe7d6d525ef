"""From formats 1 and 2, which named private classes, to the plain state of the present one."""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from os import PathLike
from types import ModuleType
from typing import Any

State = dict[str, Any]
#: Makes the stored form of a part, from its name and its attributes.
Tag = Callable[..., State]

#: Classes that old files seek in modules that are gone: where each is now, if it still exists.
_GONE: dict[str, dict[str, str | None]] = {
    "_features._kinds": dict.fromkeys(["Numbers", "Ranks", "Dates", "Levels"]),
    "_features._table": {"TableFeatures": "easyadapt._features", "_Feature": None},
}


def _find_class(classes: dict[str, str | None], name: str) -> type:
    """The class as it is now, or else an empty one that takes the old attributes."""
    if name not in classes:
        raise AttributeError(name)
    home = classes[name]
    return getattr(importlib.import_module(home), name) if home else type(name, (), {})


for _name, _classes in _GONE.items():
    _module = sys.modules[f"easyadapt.{_name}"] = ModuleType(f"easyadapt.{_name}")
    vars(_module)["__getattr__"] = partial(_find_class, _classes)


def migrate(class_names: list[str], state: State, tag: Tag) -> State:
    """``class_names`` are those of the saved object's class and its bases."""
    for name in class_names:
        if name in _MIGRATIONS:
            _MIGRATIONS[name](state, tag)
    return state


def _table_features(state: State, tag: Tag) -> None:
    def reader(old: Any) -> State:
        levels = {"levels": old.order} if hasattr(old, "order") else {}
        return tag("reader of format 2", kind=type(old).__name__, **vars(old), **levels)

    if "_readers" not in state:
        return
    readers, texts, features = (state.pop(name) for name in ("_readers", "_texts", "_features"))
    of_column: dict[int, list[State]] = {position: [] for position in readers}
    for (position, number, _), old in features.items():
        del old.column
        of_column[position].append(tag("feature", reader=number, **vars(old)))
    state["_columns"] = [
        tag("column", readers=[*map(reader, own)], features=of_column[at], text=texts.get(at))
        for at, own in readers.items()
    ]


def _sentence_encoder(state: State, tag: Tag) -> None:
    is_plain = not isinstance(state["model"], str | PathLike) and not hasattr(
        state["model"], "prompts"
    )
    state |= {"_max_tokens": None, "_fitted_object": state["model"] if is_plain else None}


def _linear_model(state: State, tag: Tag) -> None:
    state.pop("_pulls", None)


_MIGRATIONS = {
    "LinearModel": _linear_model,
    "TableFeatures": _table_features,
    "SentenceEncoder": _sentence_encoder,
}
