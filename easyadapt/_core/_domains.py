"""Who is source and who is target: decided here and nowhere else."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from easyadapt._core._checks import check_number, list_values
from easyadapt._core._columns import Domain, as_domain, factorize_domains
from easyadapt._core._names import fold_text, join_spellings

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
