"""Every fold that the library makes: stratified, by groups of related rows, or forward in time."""

from dataclasses import dataclass, replace

import numpy as np

from easyadapt._core import Rows
from easyadapt._resampling._copies import first_equal
from easyadapt._resampling._related import check_enough_groups


@dataclass(frozen=True)
class Fold:
    train: np.ndarray  # a mask over all rows
    test: np.ndarray  # positions


def make_folds(
    rows: Rows,
    tested: np.ndarray,
    n_folds: int,
    rng: np.random.Generator | None,
    strata: np.ndarray | None = None,
) -> list[Fold]:
    """Share out the positions ``tested``. No fold trains on a row that belongs with one it tests.

    With times, a fold trains on earlier rows alone, so the earliest rows are tested in none.
    Without ``rng``, the rows are not shuffled. The ``strata`` are by default the classes.
    """
    related = rows.related
    if related is not None and rows.groups is not None:
        check_enough_groups(related[tested], "rows to be held out", 2)
    if related is None or not np.ptp(related[tested]):  # copies of one row are all there is
        rows = replace(rows, related=(related := np.arange(len(rows.codes))))
    if strata is None:
        strata = rows.codes[tested] if rows.classes is None else rows.labels_of(tested)
    leaders, leader_of = np.unique(first_equal(related[tested].tolist()), return_inverse=True)
    n_folds = min(n_folds, len(leaders))
    fold_of = deal_folds(strata[leaders], n_folds, rng)[leader_of]
    tests = [tested[fold_of == fold] for fold in range(n_folds)]
    if rows.times is not None:
        return _forward_folds(rows, rows.times, tests)
    return [Fold(may_train(rows, test), test) for test in tests]


def may_train(rows: Rows, test: np.ndarray) -> np.ndarray:
    """Mark the rows that neither belong with one at these positions nor come after any."""
    related = rows.clusters
    is_apart = ~np.isin(related, related[test])
    return is_apart if rows.times is None else is_apart & (rows.times < rows.times[test].min())


def target_folds(rows: Rows, n_folds: int, rng: np.random.Generator | None) -> list[Fold]:
    """Just so many folds of the target rows that were labelled at random."""
    tested = find_testable(rows)
    related = rows.clusters[tested]
    if rows.groups is not None:
        check_enough_groups(related, "randomly labelled target rows", n_folds)
    if (n_distinct := len(np.unique(related))) < n_folds:
        besides = " besides the chosen ones" if rows.chosen.any() else ""
        besides += ", without their copies" if n_distinct < len(tested) else ""
        fix = f"Lower n_splits or cv to {n_distinct}, or label" if n_distinct > 1 else "Label"
        raise ValueError(
            f"{n_folds} folds need as many labelled rows in the target {rows.target!r}, "
            f"which has {n_distinct}{besides}. {fix} more rows at random."
        )
    folds = make_folds(rows, tested, n_folds, rng)
    if len(folds) < n_folds:
        raise ValueError(
            f"The times of the labelled target rows allow only {len(folds)} folds that train on "
            f"the past, not {n_folds}. Lower n_splits or cv, or give finer times."
        )
    return folds


def find_testable(rows: Rows) -> np.ndarray:
    """The positions of the target rows that were labelled at random; there must be some."""
    if rows.testable.any():
        return np.flatnonzero(rows.testable)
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


def deal_folds(strata: np.ndarray, n_folds: int, rng: np.random.Generator | None) -> np.ndarray:
    """Give each row a fold, so that folds differ by at most one row, in all and per stratum.

    Given a 0/1 matrix of several labels per row, a row's stratum is its rarest label.
    """
    if strata.ndim == 2:
        counts = np.where(strata, strata.sum(axis=0), np.inf)
        strata = np.where(strata.any(axis=1), counts.argmin(axis=1), -1)
    by_stratum = np.argsort(strata, kind="stable")
    ends = np.cumsum(np.unique(strata, return_counts=True)[1])
    folds = np.empty(len(strata), dtype=np.intp)
    for places in np.split(np.arange(len(strata)), ends[:-1]):
        dealt = places % n_folds
        folds[by_stratum[places]] = np.sort(dealt) if rng is None else rng.permutation(dealt)
    return folds


def time_blocks(times: np.ndarray, n_blocks: int) -> np.ndarray:
    """Number up to so many runs of about equal size, without parting simultaneous rows."""
    _, moment_of, counts = np.unique(times, return_inverse=True, return_counts=True)
    ends, n_blocks = np.cumsum(counts), min(n_blocks, len(counts))
    block_of, start = np.empty(len(counts), dtype=np.intp), 0
    for block, n_left in enumerate(range(n_blocks, 0, -1)):
        done = ends[start] - counts[start]
        stop = np.abs(ends - done - (ends[-1] - done) / n_left).argmin() + 1
        stop = np.clip(stop, start + 1, len(counts) - n_left + 1)
        block_of[start:stop], start = block, stop
    return block_of[moment_of]


def _forward_folds(rows: Rows, times: np.ndarray, dealt: list[np.ndarray]) -> list[Fold]:
    tested = np.sort(np.concatenate(dealt))
    if not np.ptp(times[tested]):
        raise ValueError(
            "The rows to be tested all have the same time, so none can be predicted from earlier "
            "ones. Give finer times, or leave times= out."
        )
    blocks = time_blocks(times[tested], len(dealt) + 1)
    tests = [tested[blocks == block] for block in range(1, blocks.max() + 1)]
    folds = [Fold(may_train(rows, test), test) for test in tests]
    if 2 * folds[-1].train[tested].sum() >= np.sum(blocks < blocks.max()):
        return folds
    # The same groups recur at all times, so each fold tests the later half of its own.
    later = tested[time_blocks(times[tested], 2) == 1]
    tests = [np.intersect1d(test, later) for test in dealt]
    return [Fold(may_train(rows, test), test) for test in tests if len(test)]
