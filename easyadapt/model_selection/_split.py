"""Cross-validation that tests on labelled target rows only."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from easyadapt._core import Domain, Rows, check_flag, check_number, make_rng, read_stacked
from easyadapt._resampling import Fold, may_train, relate, target_folds
from easyadapt._stored import Stored

CONVENTION = ("target_domain", "domain_column", "unlabeled_label")


class TargetKFold(Stored, BaseCrossValidator):
    """K folds of the labelled target rows; source, unlabelled and chosen rows train in each.

    Folds are stratified for classification, also when a class has fewer rows than there are
    folds, and by each row's rarest label when rows have several.

    With metadata routing on, a search hands it ``sample_domain``, ``chosen``, ``groups`` and
    ``times``. Otherwise it hands over ``groups=`` alone, which are read as the domains unless
    ``domain_column`` is set; for the rest, give it ``cv=list(splitter.split(X, y, ...))``.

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
        Test the rows that seem to :ref:`belong together <related-rows>` in one fold, and leave
        the others among them out of its training: copies, near copies, and rows that share an
        identifier. ``groups`` are kept together in any case.
    target_domain : str or int, default=None
        The name of the target domain. By default ``"target"``, or else the only negative integer
        among the domains. A splitter cannot see the estimator, so repeat this and the next two
        here.
    domain_column : str or int, default=None
        The name or position of a column of ``X`` that holds the domains.
    unlabeled_label : str or number, default=None
        A label that marks unlabelled rows, such as -1, besides NaN and ``None``.

    See Also
    --------
    make_domain_scorer : Score folds that lack a class, or mix domains.
    cross_val_predict_target : An out-of-fold prediction for each labelled target row.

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

    __metadata_request__split: ClassVar = dict.fromkeys(
        ["sample_domain", "chosen", "groups", "times"], True
    )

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
        times: Any = None,
    ) -> int:
        """Return the number of splits.

        Parameters
        ----------
        X : object, default=None
            Ignored.
        y : object, default=None
            Ignored.
        groups : object, default=None
            Ignored.
        sample_domain : object, default=None
            Ignored.
        chosen : object, default=None
            Ignored.
        times : object, default=None
            Ignored.

        Returns
        -------
        int
            The number of folds times the number of repeats.
        """
        return self.n_splits * self.n_repeats

    def split(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        *,
        sample_domain: Any = None,
        chosen: Any = None,
        times: Any = None,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Generate the positions of training and test rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Stacked rows.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Labels, missing on unlabelled rows.
        groups : array-like of shape (n_samples,), default=None
            Each row's person, order or ticket, which is never on both sides of a fold. With
            neither ``sample_domain`` nor ``domain_column``, these are the domains instead.
        sample_domain : array-like of shape (n_samples,), default=None
            Domain of each row.
        chosen : array-like of bool, of shape (n_samples,), default=None
            The rows whose labels a model asked for. They are never tested.
        times : array-like of shape (n_samples,), default=None
            Each fold then trains on the rows, of any domain, that precede all those it tests.

        Yields
        ------
        train, test : ndarray of int
            The positions of one fold's training rows and test rows.
        """
        if sample_domain is None and self.domain_column is None:
            sample_domain, groups = groups, None
        per_row = {"chosen": chosen, "groups": groups, "times": times}
        options = per_row | {name: getattr(self, name) for name in ("task", *CONVENTION)}
        options |= {"multi_label": True, "warn": False}
        rows, _ = self._relate(*read_stacked("TargetKFold", X, y, sample_domain, **options))
        for fold in self._deal(rows):
            yield np.flatnonzero(fold.train), fold.test

    def _relate(self, X: Any, rows: Rows) -> tuple[Rows, list[str]]:
        if self.group_copies:
            return relate(X, rows)
        related = np.arange(len(rows.codes)) if rows.groups is None else rows.groups
        return replace(rows, related=related), []

    def _deal(self, rows: Rows, seed: int | None = None) -> list[Fold]:
        """The ``seed`` stands in for a ``random_state`` of None."""
        state = seed if self.random_state is None else self.random_state
        rng = make_rng(state) if self.shuffle or self.n_repeats > 1 else None
        repeats = (target_folds(rows, self.n_splits, rng) for _ in range(self.n_repeats))
        return [fold for folds in repeats for fold in folds]


def read_splits(cv: Any, rows: Rows) -> list[Fold]:
    """Folds from pairs of positions, with nothing in training that would flatter the test.

    Chosen rows train in each, and rows that belong with a tested one or follow it are left out.
    """
    wanted = "cv must be a number of folds, a TargetKFold, or a list of (train, test) positions"
    if isinstance(cv, str) or not isinstance(cv, Iterable):
        raise ValueError(f"{wanted}; got {cv!r}.")
    folds = []
    for split in cv:
        if not isinstance(split, tuple | list) or len(split) != 2:
            raise ValueError(f"{wanted}. Write a single split as [(train, test)].")
        train, test = (_read_positions(part, len(rows.codes)) for part in split)
        if np.isin(test, train).any() or len(np.unique(test)) < len(test):
            raise ValueError("A split of cv tests a row twice, or a row that it trains on.")
        if not len(test := test[~rows.chosen[test]]):
            raise ValueError(
                "A split of cv tests chosen rows only, from which no score can be estimated. Use "
                "a number of folds, or TargetKFold."
            )
        is_given = np.isin(np.arange(len(rows.codes)), train) | rows.chosen
        folds.append(Fold(is_given & may_train(rows, test), test))
    if not folds:
        raise ValueError(f"{wanted}; it gave no splits.")
    return folds


def _read_positions(part: Any, n_rows: int) -> np.ndarray:
    positions = np.asarray(part)
    valid = positions.ndim == 1 and len(positions) and positions.dtype.kind in "iu"
    if not valid or positions.min() < 0 or positions.max() >= n_rows:
        raise ValueError(
            f"Each side of a split in cv must list row positions from 0 to {n_rows - 1}, at least "
            "one. Convert a mask with numpy.flatnonzero."
        )
    return positions.astype(np.intp)
