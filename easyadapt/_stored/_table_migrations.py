"""From format 3 to 4: the readers of a table. `_old_readers` has what they did otherwise."""

from easyadapt._stored._parts import PART, Migrations, State, part


def _feature(state: State) -> None:
    state["has_missing"] = state.pop("has_gaps")
    state["categories"] = state.pop("levels", None)


def _column(state: State) -> None:
    state["skips_errors"] = False


def _numbers(state: State) -> None:
    extent = state.pop("extent")
    notations = part("notations of format 3", usual=state.pop("notations"), extent=extent)
    fitted = {"unit": state.pop("unit"), "words": state.pop("strays"), "extent": extent}
    state[PART] = "numbers of format 3"
    state["reader"] = part("numbers", notations=notations, **fitted)


def _dates(state: State) -> None:
    state["notations"] = part("notations of format 3", usual=state["notations"])
    state |= {"words": state.pop("strays"), "respells": False}


def _categories(names: tuple[str, ...], is_closed: bool = False) -> State:
    """Only a column that was not expected to gain categories refused any."""
    uncased = tuple(name.casefold() for name in names)
    are_words = is_closed and all(len(name) >= 3 for name in names)
    initials = "".join(name[0] for name in uncased if are_words and name.isalpha())
    today = part("categories", names=uncased, rare=() if is_closed else None, initials=initials)
    return part("categories of format 3", names=names, uncased=today)


def _levels(state: State) -> None:
    state |= _categories(state.pop("levels"), state.pop("is_closed"))


def _ranks(state: State) -> None:
    state["order"] = _categories(state["order"])


MIGRATIONS: Migrations = {
    "feature": _feature,
    "column": _column,
    "numbers": _numbers,
    "dates": _dates,
    "levels": _levels,
    "ranks": _ranks,
}
