"""Cross-validation that tests on labelled target rows only."""

from collections.abc import Iterator
from copy import copy
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from easyadapt._core import (
    Domain,
    Rows,
    as_rows,
    check_flag,
    check_number,
    count_rows,
    deal_folds_with_copies,
    find_copies,
    make_rng,
    read_rows,
    split_domain_column,
)
from easyadapt._stored import Stored

Split = tuple[np.ndarray, np.ndarray]


class TargetKFold(Stored, BaseCrossValidator):
    """K folds of the labelled target rows; source, unlabelled and chosen rows train in each.

    Folds are stratified for classification, also when a class has fewer rows than there are
    folds, and by each row's rarest label when rows have several.

    In a search, pass the domains as ``groups=``, or with metadata routing on as
    ``sample_domain=``, or set ``domain_column``. A search hands ``chosen=`` to its splitter only
    with routing on; otherwise give it ``cv=list(splitter.split(X, y, domains, chosen=chosen))``.

    Parameters
    ----------
    n_splits : int, default=5
        Number of folds.
    shuffle : bool, default=False
        Shuffle the labelled target rows before splitting them.
    n_repeats : int, default=1
        Split this many times. More than one repeat always shuffles.
    random_state : int, RandomState instance or None, default=None
        Seeds the shuffling.
    task : {"classification", "regression"}, default="classification"
        Whether ``y`` holds classes to stratify by.
    group_copies : bool, default=True
        Test the copies of a row together, and leave its copies among the other rows out of that
        fold's training. Copies are equal but for the case and spacing of texts, and for a frame's
        identifiers, such as ``ticket_id``. Rows that are equal by chance, as in a table of a few
        categories, do not count.
    target_domain, domain_column, unlabeled_label
        As given to the estimator, whose settings a splitter cannot see.

    Examples
    --------
    >>> from easyadapt.model_selection import TargetKFold
    >>> y = [0, 1, 0, 1, None]
    >>> domain = ["source", "source", "target", "target", "target"]
    >>> for train, test in TargetKFold(2).split([[0]] * 5, y, groups=domain):
    ...     print(train, test)
    [0 1 3 4] [2]
    [0 1 2 4] [3]
    """

    __metadata_request__split: ClassVar = {"sample_domain": True, "chosen": True}

    def __init__(
        self,
        n_splits: int = 5,
        *,
        shuffle: bool = False,
        n_repeats: int = 1,
        random_state: Any = None,
        task: str = "classification",
        group_copies: bool = True,
        target_domain: Domain | None = None,
        domain_column: str | int | None = None,
        unlabeled_label: Any = None,
    ) -> None:
        check_number("n_splits", n_splits, at_least=2, integer=True)
        check_number("n_repeats", n_repeats, at_least=1, integer=True)
        check_flag("shuffle", shuffle)
        check_flag("group_copies", group_copies)
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.n_repeats = n_repeats
        self.random_state = random_state
        self.task = task
        self.group_copies = group_copies
        self.target_domain = target_domain
        self.domain_column = domain_column
        self.unlabeled_label = unlabeled_label

    def get_n_splits(
        self,
        X: Any = None,
        y: Any = None,
        groups: Any = None,
        *,
        sample_domain: Any = None,
        chosen: Any = None,
    ) -> int:
        """Return the number of splits, over all repeats."""
        return self.n_splits * self.n_repeats

    def split(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        *,
        sample_domain: Any = None,
        chosen: Any = None,
    ) -> Iterator[Split]:
        """Generate the positions of training and test rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Stacked rows.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Labels, missing on unlabelled rows.
        groups, sample_domain : array-like of shape (n_samples,), default=None
            Domain of each row, under either name.
        chosen : array-like of bool, of shape (n_samples,), default=None
            The rows whose labels a model asked for. They are never tested.

        Yields
        ------
        train, test : ndarray
        """
        domains = groups if sample_domain is None else sample_domain
        yield from self._deal(*self._read(X, y, domains, chosen, warn=False))

    def _read(self, X: Any, y: Any, domains: Any, chosen: Any, warn: bool) -> tuple[Rows, Any]:
        """Each row's role, and the first row that it copies."""
        X, domains = split_domain_column(as_rows(X), self.domain_column, domains)
        if domains is None:
            raise ValueError(
                "The folds need each row's domain: pass sample_domain= (to a search without "
                "metadata routing, groups=sample_domain), or set domain_column."
            )
        rows = read_rows(
            count_rows(X),
            y,
            domains,
            task=self.task,
            target_domain=self.target_domain,
            unlabeled_label=self.unlabeled_label,
            chosen=chosen,
            multi_label=True,
            warn=warn,
        )
        rows.require_target_rows("TargetKFold")
        return rows, self._find_copies(X, rows)

    def _find_copies(self, X: Any, rows: Rows) -> np.ndarray:
        if self.group_copies:
            return find_copies(X, among=rows.labeled_target)
        return np.arange(len(rows.codes))

    def _deal(self, rows: Rows, copies: np.ndarray) -> Iterator[Split]:
        testable = find_testable(rows)
        n_distinct = len(np.unique(copies[testable]))
        if n_distinct < self.n_splits:
            besides = " besides the chosen ones" if rows.chosen.any() else ""
            besides += ", without their copies" if n_distinct < len(testable) else ""
            fix = f"Lower n_splits or cv to {n_distinct}, or label" if n_distinct > 1 else "Label"
            raise ValueError(
                f"{self.n_splits} folds need as many labelled rows in the target {rows.target!r}, "
                f"which has {n_distinct}{besides}. {fix} more rows at random."
            )
        strata = np.zeros(len(testable)) if rows.classes is None else rows.labels_of(testable)
        rng = make_rng(self.random_state) if self.shuffle or self.n_repeats > 1 else None
        for _ in range(self.n_repeats):
            folds = deal_folds_with_copies(strata, copies[testable], self.n_splits, rng)
            for fold in range(self.n_splits):
                test = testable[folds == fold]
                yield np.flatnonzero(~np.isin(copies, copies[test])), test

    def _completed(self, task: str, **settings: Any) -> "TargetKFold":
        """The same splitter, with what the caller knows in place of each setting left at None."""
        splitter = copy(self)
        splitter.task = task if task == "regression" else self.task
        for name, value in settings.items():
            if getattr(self, name) is None:
                setattr(splitter, name, value)
        return splitter


def find_testable(rows: Rows) -> np.ndarray:
    """The positions of the target rows that were labelled at random; there must be some."""
    testable = np.flatnonzero(rows.labeled_target & ~rows.chosen)
    if len(testable):
        return testable
    if rows.labeled_target.any():
        raise ValueError(
            f"Every labelled row of the target {rows.target!r} is chosen. Such rows are no sample "
            "of the target, so no score, difference between methods or calibration can be "
            "estimated from them. Label some target rows at random too."
        )
    raise ValueError(
        f"The target {rows.target!r} has no labelled rows, so there is nothing to test on. Label "
        "some at random."
    )


def never_testing(chosen: np.ndarray, splits: list[Split]) -> list[Split]:
    """Another splitter's folds, with the chosen rows moved into every training set."""
    if not chosen.any():
        return splits
    moved = [(np.union1d(a, np.flatnonzero(chosen)), b[~chosen[b]]) for a, b in splits]
    if not all(len(test) for _, test in moved):
        raise ValueError(
            "A split of cv tests chosen rows only, from which no score can be estimated. Use a "
            "number of folds, or TargetKFold."
        )
    return moved
