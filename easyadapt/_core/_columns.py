"""Reading domains, groups and times out of a column, whatever holds it. No roles are decided."""

import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timezone
from importlib import import_module
from importlib.util import find_spec
from numbers import Real
from typing import Any

import numpy as np

from easyadapt._core._checks import check_length, check_number, list_values
from easyadapt._core._containers import as_array, as_rows, column_names, split_column
from easyadapt._core._dates import parse_date
from easyadapt._core._names import (
    MISSING_MARKS,
    Verbatim,
    as_names,
    fold_text,
    join_spellings,
    name_key,
)

Domain = str | int


def split_domain_column(X: Any, column: str | int | None, sample_domain: Any) -> tuple[Any, Any]:
    """Return ``X`` without its domain column, and the rows' domains from either route."""
    if column is None:
        return X, sample_domain
    X = read_records(X)
    X = as_array(X) if isinstance(X, list) else as_rows(X)
    X, values = split_column(X, locate_domain_column(X, column))
    if sample_domain is not None:
        found = factorize_domains(values, len(values))
        given = factorize_domains(sample_domain, len(values), known=found[0])
        if not np.array_equal(np.array(given[0])[given[1]], np.array(found[0])[found[1]]):
            raise ValueError(
                f"sample_domain disagrees with domain_column={column!r}. Give only one of them."
            )
    return X, values


def locate_domain_column(X: Any, column: str | int) -> int:
    if isinstance(column, str):
        names = column_names(X)
        if names.count(column) != 1:
            found = f"has the columns {list_values(names)}" if names else "has no column names"
            raise ValueError(
                f"domain_column={column!r} must name one column, but X {found}. After a step "
                "that drops the column, such as a vectoriser, pass that step as preprocessor=."
            )
        return names.index(column)
    shape = X.shape if hasattr(X, "shape") else np.array(X, dtype=object).shape
    if len(shape) != 2:
        raise ValueError("domain_column needs a two-dimensional X; use sample_domain instead.")
    check_number("domain_column", column, at_least=-shape[1], below=shape[1], integer=True)
    return column % shape[1]


def check_no_domain_column(X: Any, features: list[Any], domains: np.ndarray, name: str) -> None:
    """Refuse a row whose source stands under another header: it would pass for a target row."""
    sources = {fold_text(x) for x in domains[:-1].tolist() if not str(x).lstrip("-").isdigit()}
    for position in sorted(set(range(X.shape[1])) - set(features)) if sources else ():
        for row, value in enumerate(as_array(split_column(X, position)[1]).tolist()):
            if isinstance(value, str) and fold_text(value) in sources:
                raise ValueError(
                    f"The column {column_names(X)[position]!r} holds domains, such as {value!r} in "
                    f"row {row}, but in fit they stood under {name!r}. Rename it; or drop it, if "
                    "these are all target rows."
                )


def factorize_domains(
    sample_domain: Any, n_rows: int, known: Any = (), *, may_mix: bool = False
) -> tuple[list[Domain], np.ndarray]:
    """Return the domain names in order of appearance, and each row's position among them.

    Spellings that differ in case or spacing are one name, spelt as in ``known`` if it is there.
    """
    values = as_names(sample_domain)
    if values.ndim == 0:
        name = as_domain(values.item(), "sample_domain")
        return join_spellings([name], [1], known), np.zeros(n_rows, dtype=np.intp)
    if values.ndim != 1:
        raise ValueError(f"sample_domain must be one-dimensional; got shape {values.shape}.")
    check_length("sample_domain", len(values), n_rows)
    # Rows mostly come grouped by domain, so only the first row of each run needs a look-up.
    starts = np.arange(n_rows)
    if values.dtype != object and n_rows:
        starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    seen: dict[Any, int] = {}
    try:
        run_codes = [seen.setdefault(value, len(seen)) for value in values[starts].tolist()]
    except TypeError as error:
        raise ValueError(f"sample_domain must hold strings or integers: {error}.") from error
    names = [as_domain(value, "sample_domain") for value in seen]
    if not may_mix and len(set(map(type, names))) > 1:
        raise ValueError(
            f"sample_domain mixes strings and integers ({list_values(names)}). Use one kind."
        )
    codes = np.repeat(np.array(run_codes, dtype=np.intp), np.diff(starts, append=n_rows))
    joined: dict[Domain, int] = {}
    names = join_spellings(names, np.bincount(codes), known)
    positions = np.array([joined.setdefault(name, len(joined)) for name in names], dtype=np.intp)
    return list(joined), positions[codes]


def as_domain(value: Any, argument: str) -> Domain:
    if is_missing(value) or (isinstance(value, str) and not value.strip()):
        raise ValueError(f"{argument} has a missing value ({value!r}). Every row needs a domain.")
    if isinstance(value, str):
        return value if isinstance(value, Verbatim) else str(value)
    if isinstance(value, Real) and not isinstance(value, bool) and float(value).is_integer():
        return int(value)  # type: ignore[call-overload]
    raise ValueError(f"{argument} must hold strings or integers; found {value!r}.")


def read_chosen(chosen: Any, n_rows: int) -> np.ndarray:
    """Return one boolean per row, from booleans or from zeros and ones."""
    if chosen is None:
        return np.zeros(n_rows, dtype=bool)
    values = as_array(chosen)
    if values.shape != (n_rows,):
        found = f"shape {values.shape}"
    elif odd := [x for x in values.tolist() if is_missing(x) or x not in (0, 1)]:
        found = list_values(odd, at_most=3)
    else:
        return values.astype(bool)
    raise ValueError(
        f"chosen must hold True or False for each of the {n_rows} rows of X; got {found}. For "
        f"positions, pass numpy.isin(numpy.arange({n_rows}), positions)."
    )


def read_groups(groups: Any, n_rows: int, unless: Any = None) -> np.ndarray | None:
    """A code for each row's group; None without groups, or if they only repeat ``unless``."""
    if groups is None:
        return None

    def spell(values: np.ndarray) -> list[Any]:
        return [name_key(str(x) if isinstance(x, int | float) else x) for x in values.tolist()]

    names, seen = spell(_read_filled("groups", groups, n_rows)), dict[Any, int]()
    if unless is not None and names == spell(unless):
        return None
    try:
        return np.array([seen.setdefault(name, len(seen)) for name in names], dtype=np.intp)
    except TypeError as error:
        raise ValueError(f"groups must hold a name or a number for each row: {error}.") from error


def read_times(times: Any, n_rows: int) -> np.ndarray | None:
    """Each row's place in the order of time, which simultaneous rows share."""
    if times is None:
        return None
    values = _read_filled("times", times, n_rows)
    if values.dtype.kind not in "iufMm":
        values = np.array([_as_moment(value) for value in values.tolist()])
    return np.unique(values, return_inverse=True)[1]


def _as_moment(value: Any) -> float:
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    with suppress(TypeError, ValueError):
        return float(value)
    if len(moments := set(filter(None, parse_date(value)))) != 1:
        raise ValueError(
            f"times must hold numbers, dates, or text with one meaning such as '2024-01-31'; found "
            f"{value!r}. Convert it, as pandas.to_datetime does."
        )
    moment = moments.pop()
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()


def _read_filled(name: str, column: Any, n_rows: int) -> np.ndarray:
    values = as_array(column)
    if values.ndim != 1:
        raise ValueError(f"{name} must be a column with a value for each row; got {column!r:.60}.")
    check_length(name, len(values), n_rows)
    is_empty = values != values if values.dtype.kind not in "OU" else np.zeros(n_rows, dtype=bool)
    for row, value in enumerate(values.tolist() if values.dtype.kind in "OU" else ()):
        is_empty[row] = is_missing(value) or fold_text(str(value)) in {"", *MISSING_MARKS}
    if is_empty.any():
        advice = "; give a row that stands alone a group of its own" * (name == "groups")
        raise ValueError(
            f"{name} has {is_empty.sum()} missing values, the first in row {is_empty.argmax()}. "
            f"Every row needs one{advice}."
        )
    return values


def is_missing(value: Any) -> bool:
    if value is None or value is np.ma.masked:
        return True
    if isinstance(value, float | np.floating):
        return bool(value != value)
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def names_an_identifier(name: Any) -> bool:
    """Whether a column's name plainly says ``id``, as ``user_id`` and ``ticketID`` do."""
    return bool(re.search(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$", str(name)))


def find_columns(names: list[Any], wanted: list[str]) -> list[int | None]:
    """The position of each wanted column, whose header may differ in case or spacing."""

    def fold(name: str) -> str:
        return fold_text(name.replace("_", " "))

    exact = {str(name): position for position, name in enumerate(names)}
    others = {fold(name): exact[name] for name in sorted(exact.keys() - wanted)}
    return [exact[name] if name in exact else others.get(fold(name)) for name in wanted]


def read_records(
    X: Any, names: Sequence[Any] = (), domain: tuple[Any, Domain | None] = (None, None)
) -> Any:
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
