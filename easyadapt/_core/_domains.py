"""Who is source, who is target and who is unlabelled: decided here and nowhere else."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from easyadapt._core._checks import (
    check_number,
    check_option,
    check_sample_weight,
    list_values,
)
from easyadapt._core._columns import (
    Domain,
    as_domain,
    factorize_domains,
    read_chosen,
)
from easyadapt._core._labels import (
    as_label_column,
    check_are_classes,
    check_classes,
    check_no_gap_code,
    check_no_gap_word,
    look_like_quantities,
    read_labels,
)
from easyadapt._core._names import Verbatim, fold_text, join_spellings

REGRESSOR = "a regressor, such as AutoAdaptRegressor"
SOURCE, TARGET = "source", "target"
#: The code of a row whose domain was not seen in ``fit``; it uses the shared weights.
UNKNOWN = -1
#: Beyond this many domains, having fewer than two rows in each marks a column of row ids.
_MAX_SINGLE_ROW_DOMAINS = 20


@dataclass(frozen=True)
class Rows:
    """The role of each training row. Short-lived: never stored on a fitted estimator."""

    domains: np.ndarray  # sources in sorted order, then the target if there is one
    target: Domain | None
    codes: np.ndarray  # each row's position in `domains`
    labeled: np.ndarray  # boolean mask
    y: np.ndarray  # the labels of the labelled rows only; a 0/1 matrix if each has several
    weights: np.ndarray
    classes: np.ndarray | None  # None unless the task is classification
    chosen: np.ndarray  # mask of the labelled rows that a model asked for: no random sample

    @property
    def is_multilabel(self) -> bool:
        return self.y.ndim == 2

    @property
    def n_classes(self) -> int:
        """Or of labels, if each row has several; 0 for regression."""
        return 0 if self.classes is None else len(self.classes)

    @property
    def n_sources(self) -> int:
        return len(self.domains) - (self.target is not None)

    @property
    def is_target(self) -> np.ndarray:
        return self.codes == self.n_sources

    @property
    def labeled_target(self) -> np.ndarray:
        return self.is_target & self.labeled

    def labels_of(self, selection: np.ndarray) -> np.ndarray:
        """The labels of some labelled rows, given as a mask or as positions among all rows."""
        return self.y[(np.cumsum(self.labeled) - 1)[selection]]

    def subset(self, mask: np.ndarray) -> "Rows":
        """The rows in a mask, with the same domains and classes."""
        return replace(
            self,
            codes=self.codes[mask],
            labeled=self.labeled[mask],
            y=self.y[mask[self.labeled]],
            weights=self.weights[mask],
            chosen=self.chosen[mask],
        )

    def require_target(self, needed_by: str) -> None:
        if self.target is None:
            raise ValueError(no_target_message(needed_by, self.domains))

    def require_target_rows(self, needed_by: str) -> None:
        self.require_target(needed_by)
        if not self.is_target.any():
            raise ValueError(
                f"No row is in the target {self.target!r}. Name one of the domains "
                f"{list_values(self.domains[:-1])} with target_domain=."
            )


def read_rows(
    n_rows: int,
    y: Any,
    sample_domain: Any,
    *,
    task: str,
    target_domain: Domain | None = None,
    unlabeled_label: Any = None,
    sample_weight: Any = None,
    chosen: Any = None,
    multi_label: bool = False,
    regressor: str = REGRESSOR,
    warn: bool = True,
    counts: np.ndarray | None = None,
) -> Rows:
    """Apply the data convention to a training set.

    ``multi_label`` lets ``y`` be a 0/1 matrix, whose classes are the numbers of its columns.
    ``warn=False`` is for callers that go on to fit an estimator, which warns itself. With
    ``counts``, each row stands for that many rows of a set that is too large to pass.
    """
    check_option("task", task, ("classification", "regression"))
    if n_rows == 0:
        raise ValueError("X has no rows (0 samples); at least one labelled row is needed.")
    domains, target, codes = find_domains(
        sample_domain, n_rows, target_domain, warn=warn, counts=counts
    )
    labeled, labels = read_labels(y, n_rows, task, unlabeled_label, multi_label=multi_label)
    if not labeled.any():
        raise ValueError("Every label in y is missing (NaN); at least one labelled row is needed.")
    weights = check_sample_weight(sample_weight, n_rows)
    if not weights[labeled].any():
        raise ValueError("sample_weight is zero on all labelled rows; one must be non-zero.")
    classes = check_classes(labels) if task == "classification" else None
    chosen = read_chosen(chosen, n_rows) & labeled
    rows = Rows(domains, target, codes, labeled, labels, weights, classes, chosen)
    _check_unlabeled_are_target(rows, counts)
    if classes is None:
        check_no_gap_code(labels)
        check_no_gap_code(rows.labels_of(rows.labeled_target))
    elif not rows.is_multilabel:
        sizes = np.bincount(
            np.searchsorted(classes, labels), counts if counts is None else counts[labeled]
        )
        check_are_classes(classes, sizes, regressor)
        if not isinstance(as_label_column(y)[labeled.argmax()], Verbatim):
            check_no_gap_word(classes, np.unique(rows.labels_of(labeled & ~rows.is_target)))
        if warn:
            _warn_about_classes(rows, classes, sizes, regressor)
    return rows


def read_batch(
    n_rows: int,
    y: Any,
    sample_domain: Any,
    *,
    domains: np.ndarray,
    target: Domain | None,
    classes: np.ndarray | None,
    unlabeled_label: Any = None,
    sample_weight: Any = None,
    is_whole: bool = False,
) -> Rows:
    """Apply the convention to a training set, or a part, whose domains and classes are known."""
    if sample_domain is None and len(domains) > 1:
        warn_no_domains()
    advice = "Declare all of them with domains= on the first call."
    codes = encode_domains(sample_domain, n_rows, domains, target, advice=advice)
    task = "regression" if classes is None else "classification"
    known = () if classes is None else classes
    labeled, labels = read_labels(y, n_rows, task, unlabeled_label, classes=known)
    if classes is None:
        check_no_gap_code(labels)
    else:
        undeclared = set(np.unique(labels).tolist()) - set(classes.tolist())
        if undeclared:
            raise ValueError(
                f"y holds {list_values(sorted(undeclared))}, but the declared classes are "
                f"{list_values(classes)}. Declare all of them with classes= on the first call."
            )
        labels = labels.astype(classes.dtype)
    weights = check_sample_weight(sample_weight, n_rows)
    rows = Rows(domains, target, codes, labeled, labels, weights, classes, np.zeros_like(labeled))
    _check_unlabeled_are_target(rows, is_whole=is_whole)
    return rows


# Domains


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
    names, inverse = factorize_domains(sample_domain, n_rows, known=domains)
    codes = _positions(names, domains)
    if handle_unknown == "error" and (codes == UNKNOWN).any():
        unknown = [name for name, code in zip(names, codes, strict=True) if code == UNKNOWN]
        raise ValueError(
            f"Unknown domain {list_values(unknown)}, not seen in fit. The known domains are "
            f"{list_values(domains)}. {advice}"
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


# Roles


def _check_unlabeled_are_target(
    rows: Rows, counts: np.ndarray | None = None, *, is_whole: bool = True
) -> None:
    strays = ~rows.labeled & ~rows.is_target
    if not strays.any():
        return
    totals = np.bincount(rows.codes[strays], None if counts is None else counts[strays])
    codes = np.flatnonzero(totals)
    names = rows.domains[codes].tolist()
    found = ", ".join(f"{totals[c]:.0f} in {n!r}" for c, n in zip(codes[:20], names, strict=False))
    name_it = f"target_domain={names[0]!r}" if len(names) == 1 else "target_domain="
    if rows.target is None:
        fix = f"No domain is marked as the target: name it with {name_it}."
    elif is_whole and not rows.is_target.any():
        fix = f"The target is {rows.target!r}, which no row belongs to: name it with {name_it}."
    else:
        fix = (
            f"The target is {rows.target!r}; if it should be another, set target_domain=. Else "
            "label them, or drop them: keep = pandas.notna(y) | (sample_domain == "
            f"{rows.target!r})."
        )
    raise ValueError(
        "Only target rows may be unlabelled, but other domains have rows without a label: "
        f"{found}. {fix}"
    )


def _warn_about_classes(rows: Rows, classes: np.ndarray, sizes: np.ndarray, regressor: str) -> None:
    of_target = rows.labels_of(rows.labeled_target)
    if look_like_quantities(classes, sizes):
        warnings.warn(
            f"y holds {len(classes)} different numbers, many of them once, and each becomes a "
            f"class. To predict a quantity such as a price, use {regressor}.",
            stacklevel=4,
        )
    elif len(of_target) and len(lacking := np.setdiff1d(classes, of_target)):
        warnings.warn(
            f"The labelled target rows lack the classes {list_values(lacking)}, which are learnt "
            "from the sources alone. Check that all domains spell their labels alike.",
            stacklevel=4,
        )
