"""Cross-validation that tests on labelled target rows only."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from easyadapt._core import (
    Domain,
    as_rows,
    check_flag,
    check_number,
    count_rows,
    deal_folds,
    make_rng,
    read_rows,
    restore_state,
    split_domain_column,
)


class TargetKFold(BaseCrossValidator):
    """K folds of the labelled target rows; source and unlabelled rows always train.

    Folds are stratified for classification, also when a class has fewer rows than there are
    folds. In a search, pass the domains as ``groups=``, or with metadata routing on as
    ``sample_domain=``, or set ``domain_column``.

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

    __metadata_request__split: ClassVar = {"sample_domain": True}
    __setstate__ = restore_state

    def __init__(
        self,
        n_splits: int = 5,
        *,
        shuffle: bool = False,
        n_repeats: int = 1,
        random_state: Any = None,
        task: str = "classification",
        target_domain: Domain | None = None,
        domain_column: str | int | None = None,
        unlabeled_label: Any = None,
    ) -> None:
        check_number("n_splits", n_splits, at_least=2, integer=True)
        check_number("n_repeats", n_repeats, at_least=1, integer=True)
        check_flag("shuffle", shuffle)
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.n_repeats = n_repeats
        self.random_state = random_state
        self.task = task
        self.target_domain = target_domain
        self.domain_column = domain_column
        self.unlabeled_label = unlabeled_label

    def get_n_splits(
        self, X: Any = None, y: Any = None, groups: Any = None, *, sample_domain: Any = None
    ) -> int:
        """Return the number of splits, over all repeats."""
        return self.n_splits * self.n_repeats

    def split(
        self, X: Any, y: Any = None, groups: Any = None, *, sample_domain: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Generate the positions of training and test rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Stacked rows.
        y : array-like of shape (n_samples,)
            Labels, missing on unlabelled rows.
        groups, sample_domain : array-like of shape (n_samples,), default=None
            Domain of each row, under either name.

        Yields
        ------
        train, test : ndarray
        """
        domains = groups if sample_domain is None else sample_domain
        X, domains = split_domain_column(as_rows(X), self.domain_column, domains)
        if domains is None:
            raise ValueError(
                "TargetKFold needs each row's domain: pass groups=sample_domain (with metadata "
                "routing on, sample_domain=), or set its domain_column."
            )
        rows = read_rows(
            count_rows(X),
            y,
            domains,
            task=self.task,
            target_domain=self.target_domain,
            unlabeled_label=self.unlabeled_label,
            warn=False,
        )
        rows.require_target("TargetKFold")
        testable = np.flatnonzero(rows.labeled_target)
        if len(testable) < self.n_splits:
            raise ValueError(
                f"n_splits={self.n_splits} needs as many labelled rows in the target "
                f"{rows.target!r}, which has {len(testable)}. Lower n_splits, or check "
                "target_domain."
            )
        strata = np.zeros(len(testable)) if rows.classes is None else rows.labels_of(testable)
        rng = make_rng(self.random_state) if self.shuffle or self.n_repeats > 1 else None
        for _ in range(self.n_repeats):
            folds = deal_folds(strata, self.n_splits, rng)
            for fold in range(self.n_splits):
                test = testable[folds == fold]
                yield np.delete(np.arange(len(rows.codes)), test), test
