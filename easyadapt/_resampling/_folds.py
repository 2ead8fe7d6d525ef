"""Folds (stratified, by groups or forward in time), and fitting a user's estimator in them."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from sklearn.semi_supervised import LabelPropagation, LabelSpreading, SelfTrainingClassifier
from sklearn.utils.parallel import Parallel, delayed

from easyadapt._core import (
    Rows,
    meta,
    read_stacked,
    read_target_classes,
    take_rows,
    without_refusals,
)
from easyadapt._resampling._copies import first_equal
from easyadapt._resampling._related import check_enough_groups

Result = TypeVar("Result")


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


def read_for(
    needed_by: str, model: Any, X: Any, y: Any, sample_domain: Any, **given: Any
) -> tuple[Any, Rows]:
    """Read the arguments of a function that tests ``model``, as the model itself would.

    ``given`` holds the per-row metadata, and whatever overrules the model's parameters. Return
    ``X`` without its domain column, and its rows.
    """
    sample_domain = meta.domains_for(model, X, sample_domain)
    options = meta.convention_for(model, sample_domain)
    options |= {"task": meta.task_of(model), "estimator": meta.convention_of(model)}
    return read_stacked(needed_by, X, y, sample_domain, **{"multi_label": True} | options | given)


def run_folds(
    jobs: Iterable[Callable[[], Result]], n_jobs: int | None, verbose: int = 0
) -> list[Result]:
    """Run the jobs, without the warnings that would blame the data for what a fold held out."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The labelled target rows lack|The target domain .* no r")
        return Parallel(n_jobs=n_jobs, verbose=verbose)(delayed(job)() for job in jobs)


def fit_clone(estimator: Any, X: Any, rows: Rows) -> Any:
    """Fit a copy of any estimator to rows that have been read, giving it what it can take."""
    model = meta.unfitted_copy(estimator)
    for part in filter(meta.reads_domains, meta.parts_of(model, frozen=False)):
        if getattr(part, "scoring", None) == "f1" and getattr(part, "pos_label", "") is None:
            part.pos_label = rows.positive  # or folds might disagree on which class is the rarer
    if meta.takes(model.fit, "rows"):  # a comparison's private models
        return model.fit(X, rows=rows)
    last, y = meta.final_step(model), rows.all_labels
    if isinstance(last, LabelPropagation | LabelSpreading | SelfTrainingClassifier):
        y = np.where(rows.labeled, y, -1)
    elif not (rows.labeled.all() or meta.takes_domains(last)):
        X, rows = take_rows(X, rows.labeled), rows.subset(rows.labeled)
        y = rows.all_labels
    return meta.fit_model(
        model,
        X,
        y,
        sample_domain=rows.sample_domain,
        sample_weight=rows.weights,
        chosen=rows.chosen if rows.chosen.any() else None,
        groups=rows.groups,
        times=rows.times,
        weak_labels=rows.weak and rows.weak.as_argument(),
    )


def with_classes_of(estimator: Any, X: Any, rows: Rows) -> Rows:
    """The rows with the classes that the estimator has once it is fitted on all of them."""
    part = meta.convention_of(estimator)
    if not hasattr(part, "target_classes"):
        if rows.weak:
            raise ValueError(
                f"This {type(meta.final_step(estimator)).__name__} takes no weak_labels. Use "
                "AutoAdaptClassifier, EnsembleAdaptClassifier or ModelAdaptClassifier."
            )
        return rows
    if hasattr(part, "source_model") and part.target_classes is None:
        # That model may know classes that no label shows.
        return rows.with_classes(fit_clone(estimator, X, rows).classes_)
    return rows.for_target(read_target_classes(part)) or rows


def predict_out_of_fold(
    estimator: Any,
    X: Any,
    rows: Rows,
    folds: Sequence[Fold],
    methods: Sequence[str],
    n_jobs: int | None = None,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The tested positions in increasing order, and each method's responses for them."""
    jobs = (partial(_fit_and_respond, estimator, X, rows, fold, methods) for fold in folds)
    responses, tested = run_folds(jobs, n_jobs), np.concatenate([fold.test for fold in folds])
    order = np.argsort(tested)
    by_method = {m: np.concatenate([fold[m] for fold in responses])[order] for m in methods}
    return tested[order], by_method


def _fit_and_respond(
    estimator: Any, X: Any, rows: Rows, fold: Fold, methods: Sequence[str]
) -> dict[str, np.ndarray]:
    model = fit_clone(estimator, take_rows(X, fold.train), rows.subset(fold.train))
    classes, responses = None if rows.is_multilabel else rows.classes, {}
    X_test, domains = take_rows(X, fold.test), rows.sample_domain[fold.test]
    for method in methods:
        check_responds(model, [method])  # a stack has its methods only once it is fitted
        responses[method] = respond(model, method, X_test, classes, domains)
        if method == "predict" and classes is not None:
            responses[method] = responses[method].astype(classes.dtype)
    return responses


def check_responds(model: Any, methods: Sequence[str]) -> None:
    if methods and not any(hasattr(model, method) for method in methods):
        fix = " Use a learner that has, or wrap it in CalibratedClassifierCV."
        raise ValueError(
            f"This {type(meta.final_step(model)).__name__} has no method "
            f"{' or '.join(map(repr, methods))}.{fix * ('predict_proba' in methods)}"
        )


def respond(model: Any, method: str, X: Any, classes: Any, sample_domain: Any) -> np.ndarray:
    """The response for held-out rows, with a column for each of ``classes`` if they are given."""
    with without_refusals():
        if classes is None:
            response = meta.call_model(model, method, X, sample_domain)
        else:
            response = meta.call_for_classes(model, method, X, classes, sample_domain)
    if isinstance(response, list) and method == "predict_proba":  # two columns for each label
        return np.column_stack([columns[:, -1] for columns in response])
    return np.asarray(response)
