"""Each row's domain, group and time. Who is source and who is target is decided here alone."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import timezone
from numbers import Real
from typing import Any

import numpy as np

from easyadapt._core._checks import check_length, check_number, list_values
from easyadapt._core._containers import as_array, as_rows, column_names, is_missing, split_column
from easyadapt._core._dates import parse_date
from easyadapt._core._names import (
    MISSING_MARKS,
    Verbatim,
    as_names,
    fold_text,
    join_spellings,
    name_key,
    read_records,
)

Domain = str | int

SOURCE, TARGET = "source", "target"
#: The code of a row whose domain was not seen in ``fit``; it uses the shared weights.
UNKNOWN = -1
#: Beyond this many domains, having fewer than two rows in each marks a column of row ids.
_MAX_SINGLE_ROW_DOMAINS = 20


def find_domains(
    sample_domain: Any,
    n_rows: int,
    target_domain: Domain | None,
    *,
    warn: bool = True,
    counts: np.ndarray | None = None,
) -> tuple[np.ndarray, Domain | None, np.ndarray]:
    """Return the ordered domains of a training set, its target, and each row's domain code."""
    if sample_domain is None:
        if warn:
            warn_no_domains()
        sample_domain = TARGET if target_domain is None else target_domain
    known = [target_domain] if isinstance(target_domain, str) else ()
    names, inverse = factorize_domains(sample_domain, n_rows, known)
    n_rows = n_rows if counts is None else int(counts.sum())
    if len(names) > max(_MAX_SINGLE_ROW_DOMAINS, n_rows / 2):
        raise ValueError(
            f"There are {len(names)} different domains in {n_rows} rows, which looks like a "
            f"column of row ids. Beyond {_MAX_SINGLE_ROW_DOMAINS} domains, they must average two "
            "rows each. Pass the column that says where each row came from."
        )
    domains, target = order_domains(names, target_domain)
    if warn and target is not None and target not in names:
        warnings.warn(
            f"The target domain {target!r} has no rows; the domains seen are "
            f"{list_values(names)}. If the target is among them, name it with target_domain=.",
            stacklevel=3,
        )
    return domains, target, _positions(names, domains)[inverse]


def order_domains(names: Any, target_domain: Domain | None) -> tuple[np.ndarray, Domain | None]:
    """Pick the target among some domain names, and put it after the sorted sources."""
    if np.ndim(names) != 1:
        raise ValueError(f"domains must be a list of domain names; got {names!r}.")
    known = [target_domain] if isinstance(target_domain, str) else ()
    names, _ = factorize_domains(names, len(names), known)
    target: Domain | None
    if target_domain is not None:
        if np.ndim(target_domain) != 0:
            raise ValueError(f"target_domain must be one domain name; got {target_domain!r}.")
        target = as_domain(target_domain, "target_domain")
        if any(isinstance(name, str) != isinstance(target, str) for name in names):
            raise ValueError(
                f"target_domain={target!r} is not of the same type as the domains "
                f"({list_values(names)}). Name one of those."
            )
    elif {SOURCE, TARGET} & (spellings := {fold_text(str(n)): str(n) for n in names}).keys():
        target = TARGET if TARGET in names else spellings.get(TARGET, TARGET)
    else:
        negative = [name for name in names if isinstance(name, int) and name < 0]
        target = negative[0] if len(negative) == 1 else None
    sources = sorted(name for name in names if name != target)
    return np.array(sources if target is None else [*sources, target]), target


def encode_domains(
    sample_domain: Any,
    n_rows: int,
    domains: np.ndarray,
    target: Domain | None,
    handle_unknown: str = "error",
    advice: str = "Use one of those, or handle_unknown='shared' for the shared weights.",
) -> np.ndarray:
    """Code new rows against fitted domains. Rows are target rows unless told otherwise."""
    if sample_domain is None:
        if target is None:
            raise ValueError(no_target_message("A call without sample_domain", domains))
        return np.full(n_rows, len(domains) - 1, dtype=np.intp)
    names, inverse = factorize_domains(
        sample_domain, n_rows, domains, may_mix=handle_unknown != "error"
    )
    codes = _positions(names, domains)
    if handle_unknown == "error" and (codes == UNKNOWN).any():
        unknown = [name for name, code in zip(names, codes, strict=True) if code == UNKNOWN]
        row = codes[inverse].argmin()
        raise ValueError(
            f"Unknown domain {list_values(unknown)}, not seen in fit (first in row {row}). The "
            f"known domains are {list_values(domains)}. {advice}"
        )
    return codes[inverse]


def read_domain_scales(domain_scale: Any, domains: np.ndarray) -> np.ndarray:
    """One scale per domain, from a number or ``{domain: scale}`` (1 where left out)."""
    if not isinstance(domain_scale, Mapping):
        check_number("domain_scale", domain_scale, at_least=0)
        return np.full(len(domains), float(domain_scale))
    names = domains.tolist()
    spelt = join_spellings(list(domain_scale), [1] * len(domain_scale), domains)
    domain_scale = dict(zip(spelt, domain_scale.values(), strict=True))
    for name, scale in domain_scale.items():
        check_number(f"domain_scale[{name!r}]", scale, at_least=0)
        if name not in names:
            raise ValueError(
                f"domain_scale names the unknown domain {name!r}. The known domains are "
                f"{list_values(names)}."
            )
    return np.array([domain_scale.get(name, 1.0) for name in names], dtype=float)


def no_target_message(needed_by: str, domains: np.ndarray) -> str:
    return (
        f"{needed_by} needs a target domain, and none of {list_values(domains)} is marked as "
        "one. Name it with target_domain=."
    )


def warn_no_domains() -> None:
    warnings.warn(
        "No sample_domain was given, so all rows are treated as target rows and nothing is "
        "adapted. Pass sample_domain= (in a Pipeline without metadata routing, "
        "<step>__sample_domain=) or set domain_column=.",
        stacklevel=3,
    )


def _positions(names: list[Domain], domains: np.ndarray) -> np.ndarray:
    position = {name: code for code, name in enumerate(domains.tolist())}
    return np.array([position.get(name, UNKNOWN) for name in names], dtype=np.intp)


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


def read_mask(name: str, mask: Any, n_rows: int) -> np.ndarray:
    """Return one boolean per row, from booleans or from zeros and ones."""
    if mask is None:
        return np.zeros(n_rows, dtype=bool)
    values = as_array(mask)
    if values.shape != (n_rows,):
        found = f"shape {values.shape}"
    elif odd := [x for x in values.tolist() if is_missing(x) or x not in (0, 1)]:
        found = list_values(odd, at_most=3)
    else:
        return values.astype(bool)
    raise ValueError(
        f"{name} must hold True or False for each of the {n_rows} rows of X; got {found}. For "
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
