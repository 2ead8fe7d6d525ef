"""Names as people type them: which spellings are one name, and which words mark a gap."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeVar, cast

import numpy as np

from easyadapt._core._containers import as_array, declared_levels

Name = TypeVar("Name")

#: These mark a gap wherever they stand; the others may also name a class.
CERTAIN_GAP_WORDS = frozenset(["?", "na", "n/a", "#n/a", "n.a.", "<na>", "nan", "nat", "null"])
_GAP_WORDS = CERTAIN_GAP_WORDS | {"-", "--", "–", "—", ".", "??", "none", "missing", "unknown"}
_GAP_WORDS |= {"undefined", "(blank)", "<null>", "\\n", "#nv", "#value!", "n.a", "k.a.", "n/d"}


class Verbatim(str):
    """A name that means just what it says, since an ordered categorical dtype lists it."""

    __slots__ = ()


def as_names(values: Any) -> np.ndarray:
    """``as_array``, with the strings of an ordered categorical column marked as verbatim."""
    return verbatim(as_array(values)) if declared_levels(values) else as_array(values)


def verbatim(values: np.ndarray) -> np.ndarray:
    """Mark names that have been read, so that reading them again changes none."""
    if values.dtype.kind not in "OU":
        return values
    marked = (Verbatim(value) if isinstance(value, str) else value for value in values.flat)
    return np.fromiter(marked, dtype=object).reshape(values.shape)


def fold_text(text: str) -> str:
    """The same for texts that differ only in case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_gap_word(value: Any) -> bool:
    """Whether this is how files mark a missing value."""
    return isinstance(value, str) and value.lower() in _GAP_WORDS


def join_spellings(names: Sequence[Name], counts: Any, known: Any = ()) -> list[Name]:
    """Spell each name as one of the ``known`` ones, or else in the commonest of its spellings."""
    totals: Counter = Counter()
    for name, count in zip(names, counts, strict=True):
        totals[cast(Name, name.strip()) if isinstance(name, str) else name] += count
    known = np.asarray(known).tolist()
    usual = [*known, *sorted(totals, key=lambda name: (-totals[name], str(name)))]
    spelling, exact = {name_key(name): name for name in reversed(usual)}, set(known)
    return [
        name if name in exact or isinstance(name, Verbatim) else spelling[name_key(name)]
        for name in names
    ]


def name_key(name: Any) -> Any:
    if not isinstance(name, str):
        return name
    whole = name.strip().removesuffix(".0")  # a column of numbers with a gap, cast to text
    return whole if whole.lstrip("-").isdigit() else fold_text(name)


def same_names(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Which of ``first`` (rows) are which of ``second``, also as "1" for 1, or True."""
    names = [
        np.array([str(int(x) if isinstance(x, bool) else x) for x in own.tolist()], dtype=object)
        for own in (first, second)
    ]
    is_equal, keys = np.equal.outer(*names), ([*map(name_key, own)] for own in names)
    is_alike = np.equal.outer(*(np.array(own, dtype=object) for own in keys))
    return is_equal | (is_alike & ~is_equal.any(axis=0) & ~is_equal.any(axis=1, keepdims=True))
