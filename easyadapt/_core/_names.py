"""Names as people type them: which spellings are one name, one column, or no value at all."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar, cast

import numpy as np

from easyadapt._core._checks import list_values
from easyadapt._core._containers import as_array, declared_categories

Name = TypeVar("Name")

#: These mark a missing value wherever they stand; the others may also name a class.
MISSING_MARKS = frozenset(["?", "na", "n/a", "#n/a", "n.a.", "<na>", "nan", "nat", "null"])
_MISSING_WORDS = MISSING_MARKS | {"-", "--", "–", "—", ".", "??", "none", "missing", "unknown"}
_MISSING_WORDS |= {"undefined", "(blank)", "<null>", "\\n", "#nv", "#value!", "n.a", "k.a.", "n/d"}
#: What spreadsheets write where a formula fails, also in German, French, Spanish and Dutch.
_ERROR_MARK = re.compile(
    r"#(¡?(div|deel)/0!|n/[abd]|nv|¿?(name|nom|nombre|naam)\?|spill!|calc!|error!|getting_data|#{2,}"
    r"|¡?(value|wert|valeur|valor|waarde|ref|bezug|verw|num|zahl|nombre|getal|null?|nulo|leeg)!)"
    r"|err:\d{3}",
    re.IGNORECASE,
)
_YES_AND_NO = frozenset(["no", "ja", "si", "sí", "ok"])


class Verbatim(str):
    """A name that means just what it says, since an ordered categorical dtype lists it."""

    __slots__ = ()


def as_names(values: Any) -> np.ndarray:
    """``as_array``, with the strings of an ordered categorical column marked as verbatim."""
    return verbatim(as_array(values)) if declared_categories(values) else as_array(values)


def verbatim(values: np.ndarray) -> np.ndarray:
    """Mark names that have been read, so that reading them again changes none."""
    if values.dtype.kind not in "OU":
        return values
    marked = (Verbatim(value) if isinstance(value, str) else value for value in values.flat)
    return np.fromiter(marked, dtype=object).reshape(values.shape)


def fold_text(text: str) -> str:
    """The same for texts that differ only in case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_missing_word(value: Any) -> bool:
    """Whether this is how files mark a missing value."""
    return isinstance(value, str) and (value.lower() in _MISSING_WORDS or is_error_mark(value))


def is_error_mark(value: Any) -> bool:
    return isinstance(value, str) and _ERROR_MARK.fullmatch(value) is not None


def is_short_code(name: str, among: Collection[Any]) -> bool:
    """Whether case may tell this name from another, as with Co and CO. Yes and no have none."""
    if len(name := name.strip().casefold()) > 2 or name in _YES_AND_NO or not name.isalnum():
        return False
    others = (str(other).strip().casefold() for other in among if not is_missing_word(other))
    return not all(other in ("y", "n", "yes", "no", "t", "f", "true", "false") for other in others)


def join_spellings(names: Sequence[Name], counts: Any, known: Any = ()) -> list[Name]:
    """Spell each name as one of the ``known`` ones, or else in the commonest of its spellings."""
    totals: Counter = Counter()
    for name, count in zip(names, counts, strict=True):
        totals[cast(Name, name.strip()) if isinstance(name, str) else name] += count
    known = np.asarray(known).tolist()
    usual = [*known, *sorted(totals, key=lambda name: (-totals[name], str(name)))]
    spelling, exact = {name_key(name): name for name in reversed(usual)}, set(known)

    def respell(name: Any) -> Any:
        if name in exact or isinstance(name, Verbatim):
            return name
        bare = name.strip() if isinstance(name, str) else name
        return bare if bare in exact else spelling[name_key(name)]

    return [*map(respell, names)]


def name_key(name: Any) -> Any:
    if not isinstance(name, str):
        return name
    whole = name.strip().removesuffix(".0")  # a column of numbers with a NaN, cast to text
    return whole if whole.lstrip("-").isdigit() else fold_text(name)


def same_names(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Which of ``first`` (rows) are which of ``second``, also as "1" for 1, or True."""
    names = [
        np.array([str(int(x) if isinstance(x, bool) else x) for x in side.tolist()], dtype=object)
        for side in (first, second)
    ]
    is_equal, keys = np.equal.outer(*names), ([*map(name_key, side)] for side in names)
    is_alike = np.equal.outer(*(np.array(side, dtype=object) for side in keys))
    return is_equal | (is_alike & ~is_equal.any(axis=0) & ~is_equal.any(axis=1, keepdims=True))


def find_columns(names: list[Any], wanted: list[str]) -> list[int | None]:
    """The position of each wanted column, whose header may differ in case or spacing."""

    def fold(name: str) -> str:
        return fold_text(name.replace("_", " "))

    exact = {str(name): position for position, name in enumerate(names)}
    others = {fold(name): exact[name] for name in sorted(exact.keys() - wanted)}
    return [exact[name] if name in exact else others.get(fold(name)) for name in wanted]


def read_records(X: Any, names: Sequence[Any] = (), domain: tuple[Any, Any] = (None, None)) -> Any:
    """Make a frame of a list of dicts, with these columns or else all. Leave anything else alone.

    A key that a dict lacks is a missing value. ``domain`` is the domain column's name, and the
    domain of the dicts without it; if none has it, neither has the frame.
    """
    if not (isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X)):
        return X
    names = list(names) or list(dict.fromkeys(key for row in X for key in row))
    wanted, found = [*map(str, names)], dict[tuple[Any, ...], list[int | None]]()
    columns: dict[Any, list[Any]] = {name: [] for name in names}
    for position, row in enumerate(X):
        if (keys := tuple(row)) not in found:
            found[keys] = find_columns([*keys], wanted)
        if keys and not any(at is not None for at in found[keys]):
            raise ValueError(f"Row {position} of X has none of the keys {list_values(names)}.")
        for name, at in zip(names, found[keys], strict=True):
            absent = domain[1] if name == domain[0] else None
            columns[name].append(absent if at is None else row[keys[at]])
    if domain[0] in names and all(at[names.index(domain[0])] is None for at in found.values()):
        del columns[domain[0]]
    if find_spec("pandas") is None and find_spec("polars"):
        return import_module("polars").DataFrame(columns, strict=False)
    # With NaN, a column of numbers has the same dtype however many of them are missing.
    filled = {name: [np.nan if x is None else x for x in xs] for name, xs in columns.items()}
    return import_module("pandas").DataFrame(filled)
