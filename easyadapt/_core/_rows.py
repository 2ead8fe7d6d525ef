"""The record of a training set: each row's domain, label, weight, group and time."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from easyadapt._core._checks import check_option, check_sample_weight, list_values
from easyadapt._core._containers import as_rows, count_rows, without_saved_index
from easyadapt._core._domains import (
    TARGET,
    Domain,
    encode_domains,
    find_domains,
    no_target_message,
    read_groups,
    read_mask,
    read_times,
    split_domain_column,
    warn_no_domains,
)
from easyadapt._core._labels import (
    as_label_column,
    check_are_classes,
    check_classes,
    check_no_missing_mark,
    check_no_sentinel,
    choose_positive,
    read_labels,
    read_target_classes,
)
from easyadapt._core._names import Verbatim, verbatim
from easyadapt._core._weak_labels import WeakLabels, read_weak_labels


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
    groups: np.ndarray | None = None  # codes of the user's groups
    times: np.ndarray | None = None
    related: np.ndarray | None = None  # equal for rows that belong together, once they are sought
    positive: Any = None  # of two classes, the one that F1 and its kin are about
    target_classes: np.ndarray | None = None  # if the sources' are yet to be mapped onto them
    source_predictions: np.ndarray | None = None  # what a source model says of each row
    weak: WeakLabels | None = None
    is_voted: bool = False  # weak labels stand in for most labels, so no error can be estimated

    @property
    def clusters(self) -> np.ndarray:
        """``related``; or until that is sought, a code of its own for each row."""
        return np.arange(len(self.codes)) if self.related is None else self.related

    @property
    def is_multilabel(self) -> bool:
        return self.y.ndim == 2

    @property
    def n_classes(self) -> int:
        """Or of labels, if each row has several; 0 for regression."""
        return 0 if self.classes is None else len(self.classes)

    @property
    def n_outputs(self) -> int:
        """Of a model's scores: one serves for numbers, and for two classes."""
        return self.n_classes if self.is_multilabel or self.n_classes > 2 else 1

    @property
    def n_sources(self) -> int:
        return len(self.domains) - (self.target is not None)

    @property
    def is_target(self) -> np.ndarray:
        return self.codes == self.n_sources

    @property
    def labeled_target(self) -> np.ndarray:
        return self.is_target & self.labeled

    @property
    def testable(self) -> np.ndarray:
        """The target rows that were labelled at random, which alone can estimate its error."""
        return self.labeled_target & ~self.chosen

    @property
    def sample_domain(self) -> np.ndarray:
        return verbatim(self.domains)[self.codes]

    @property
    def all_labels(self) -> np.ndarray:
        """A ``y`` that would be read as this one was, with NaN or None on unlabelled rows."""
        if self.labeled.all():
            return verbatim(self.y)
        # Numbers stay numbers if they can, since scikit-learn's metrics refuse them as objects.
        is_exact = self.y.dtype.kind != "U" and (
            self.classes is None or abs(1.0 * self.y).max(initial=0) < 2**53
        )
        y = np.full((len(self.codes), *self.y.shape[1:]), None, float if is_exact else object)
        y[self.labeled] = verbatim(self.y)
        return y

    def labels_of(self, selection: np.ndarray) -> np.ndarray:
        """The labels of some labelled rows, given as a mask or as positions among all rows."""
        return self.y[(np.cumsum(self.labeled) - 1)[selection]]

    def subset(self, selection: np.ndarray) -> "Rows":
        """The rows in a mask or at some positions, with the same domains and classes."""
        names = "codes", "labeled", "weights", "chosen", "groups", "times", "related"
        per_row = {name: getattr(self, name) for name in (*names, "source_predictions", "weak")}
        positions = np.arange(len(self.codes))[selection]
        return replace(
            self,
            y=self.labels_of(positions[self.labeled[positions]]),
            **{name: values[positions] for name, values in per_row.items() if values is not None},
        )

    def with_majority_vote(self, classes: np.ndarray, heard: Any = True) -> "Rows":
        """Label each unlabelled row by its weak labels, unless they tie or none names a class."""
        counts = self.weak.count(classes, heard) if self.weak else np.zeros((len(self.codes), 2))
        is_best = counts == counts.max(axis=1, keepdims=True)
        labeled = self.labeled | ((is_best.sum(axis=1) == 1) & counts.any(axis=1))
        y = classes[counts.argmax(axis=1)].astype(object)
        y[self.labeled] = self.y
        return replace(self, labeled=labeled, y=np.array(y[labeled].tolist()), weak=None)

    def without_labels(self, mask: np.ndarray) -> "Rows":
        labeled = self.labeled & ~mask
        return replace(self, labeled=labeled, y=self.labels_of(labeled), chosen=self.chosen & ~mask)

    @property
    def disjoint_classes(self) -> np.ndarray | None:
        """The target's classes, if its labels show two or more and none of the sources'."""
        if self.classes is None or self.is_multilabel or not (self.labeled & ~self.is_target).any():
            return None
        of_target = np.unique(self.labels_of(self.labeled_target))
        of_sources = self.labels_of(self.labeled & ~self.is_target)
        is_disjoint = len(of_target) > 1 and not np.isin(of_target, of_sources).any()
        return of_target if is_disjoint else None

    def for_target(self, declared: np.ndarray | None) -> "Rows | None":
        """With the target's classes, if they need a label mapping; sources keep their labels."""
        if declared is not None and (self.is_multilabel or self.target is None):
            raise ValueError(
                "target_classes is for one label per row, and needs a target. Name it with "
                "target_domain=, or leave target_classes at None."
            )
        classes = self.disjoint_classes if declared is None else declared
        return None if classes is None else self.with_classes(classes)

    def with_classes(self, classes: np.ndarray) -> "Rows":
        """For these classes, among which all the target's labels must be."""
        seen = np.unique(self.labels_of(self.labeled_target)).tolist()
        if strays := sorted(set(seen) - set(classes.tolist())):
            raise ValueError(
                f"The target's labels hold {list_values(strays)}, but target_classes lists only "
                f"{list_values(classes)}. Add them, or correct those labels."
            )
        positive = None
        if len(classes) == 2:
            counted = self.testable if self.testable.sum() >= 10 else self.labeled
            labels, weights = self.labels_of(counted).astype(object), self.weights[counted]
            shares = np.array([weights @ (labels == name) for name in classes.tolist()])
            positive = classes.tolist()[choose_positive(classes, shares)]
        return replace(self, classes=classes, positive=positive)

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
    groups: Any = None,
    times: Any = None,
    weak_labels: Any = None,
    multi_label: bool = False,
    estimator: Any = None,
    warn: bool = True,
    counts: np.ndarray | None = None,
) -> Rows:
    """Apply the data convention to a training set.

    ``multi_label`` lets ``y`` be a 0/1 matrix, whose classes are the numbers of its columns.
    ``warn=False`` is for callers that go on to fit an estimator, which warns itself. With
    ``counts``, each row stands for that many rows of a set that is too large to pass.

    If the ``estimator`` has ``target_classes``, the domains need share no names. If it has a
    ``source_model``, or given ``weak_labels``, there may be no labels, or those of one class.
    """
    check_option("task", task, ("classification", "regression"))
    if n_rows == 0:
        raise ValueError("X has no rows (0 samples); at least one labelled row is needed.")
    if weak_labels is not None:  # such rows often have no other domain, and may have no gold label
        sample_domain = TARGET if sample_domain is None and target_domain is None else sample_domain
        y = np.full(n_rows, np.nan) if y is None else y
    domains, target, codes = find_domains(
        sample_domain, n_rows, target_domain, warn=warn, counts=counts
    )
    declared = read_target_classes(estimator)
    needs_labels = weak_labels is None and not hasattr(estimator, "source_model")
    known: Any = () if declared is None else declared
    labeled, labels = read_labels(
        y,
        n_rows,
        task,
        unlabeled_label,
        multi_label=multi_label,
        classes=known,
        domains=codes,
        counts=1 if counts is None else counts,
    )
    if needs_labels and not labeled.any():
        raise ValueError("Every label in y is missing (NaN); at least one labelled row is needed.")
    weights = check_sample_weight(sample_weight, n_rows)
    if not weights[labeled if labeled.any() else slice(None)].any():
        raise ValueError("sample_weight is zero on all labelled rows; one must be non-zero.")
    classes = None
    if task == "classification":
        classes = check_classes(labels) if needs_labels else np.unique(labels)
    chosen = read_mask("chosen", chosen, n_rows) & labeled
    # A search without metadata routing takes the domains under this name.
    groups = read_groups(groups, n_rows, unless=None if target is None else domains[codes])
    voted_on = classes if labels.ndim == 1 else None
    weak = read_weak_labels(weak_labels, n_rows, voted_on, unlabeled_label)
    rows = Rows(domains, target, codes, labeled, labels, weights, classes, chosen)
    rows = replace(rows, groups=groups, times=read_times(times, n_rows), weak=weak)
    _check_unlabeled_are_target(rows, counts)
    if classes is None:
        check_no_sentinel(labels)
        check_no_sentinel(rows.labels_of(rows.labeled_target))
    elif labeled.any() and not rows.is_multilabel:
        sizes = counts if counts is None else counts[labeled]
        doubt = check_are_classes(labels, sizes, estimator)
        if not isinstance(as_label_column(y)[labeled.argmax()], Verbatim):
            of_sources = np.unique(rows.labels_of(labeled & ~rows.is_target))
            source_model = getattr(estimator, "source_model", None)
            check_no_missing_mark(classes, of_sources, known, source_model)
        is_mapped = hasattr(estimator, "target_classes") and rows.disjoint_classes is not None
        if warn and doubt:
            warnings.warn(doubt, stacklevel=3)
        elif warn and not is_mapped and declared is None:
            _warn_of_lacking_classes(rows.labels_of(rows.labeled_target), classes)
        rows = rows.with_classes(classes)
    return rows


def read_stacked(
    needed_by: str, X: Any, y: Any, sample_domain: Any, domain_column: Any = None, **options: Any
) -> tuple[Any, Rows]:
    """For a function that tests on the target: ``X`` without its domain column, and its rows.

    With an empty ``needed_by``, any rows may be tested, so there need be no target.
    """
    X, domains = split_domain_column(without_saved_index(as_rows(X)), domain_column, sample_domain)
    if needed_by and domains is None and options.get("weak_labels") is None:
        raise ValueError(
            f"{needed_by} needs each row's domain: pass sample_domain= (to a search without "
            "metadata routing, groups=sample_domain), or set domain_column."
        )
    rows = read_rows(count_rows(X), y, domains, **options)
    if needed_by:
        rows.require_target_rows(needed_by)
    return X, rows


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
        check_no_sentinel(labels)
    elif undeclared := set(np.unique(labels).tolist()) - set(classes.tolist()):
        raise ValueError(
            f"y holds {list_values(sorted(undeclared))}, but the declared classes are "
            f"{list_values(classes)}. Declare all of them with classes= on the first call."
        )
    labels = labels if classes is None else labels.astype(classes.dtype)
    weights = check_sample_weight(sample_weight, n_rows)
    rows = Rows(domains, target, codes, labeled, labels, weights, classes, np.zeros_like(labeled))
    _check_unlabeled_are_target(rows, is_whole=is_whole)
    return rows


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


def _warn_of_lacking_classes(of_target: np.ndarray, classes: np.ndarray) -> None:
    if len(of_target) and len(lacking := np.setdiff1d(classes, of_target)):
        warnings.warn(
            f"The labelled target rows lack the classes {list_values(lacking)}, which are learnt "
            "from the sources alone. Check that all domains spell their labels alike. If the "
            "target cannot take them, give a self-tuning classifier its target_classes.",
            stacklevel=4,
        )
