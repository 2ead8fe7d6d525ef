"""Read the arguments of a comparison once: rows, feature steps, methods, folds and scorer."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from inspect import isfunction
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.preprocessing import FunctionTransformer

from easyadapt._core import (
    Rows,
    as_rows,
    check_number,
    count_rows,
    find_copies,
    make_rng,
    meta,
    read_rows,
    split_domain_column,
)
from easyadapt.model_selection._methods import (
    SELF_TUNING,
    build_methods,
    default_methods,
    open_up,
)
from easyadapt.model_selection._scoring import _DomainScorer
from easyadapt.model_selection._split import Split, TargetKFold, find_testable, never_testing


@dataclass(frozen=True)
class Experiment:
    """Everything that a fold needs. Short-lived: never stored on a result."""

    X: Any  # without its domain column
    y: np.ndarray  # NaN or None on unlabelled rows
    rows: Rows
    copies: np.ndarray  # the first row that each row copies
    task: str
    steps: list[Any]
    last: Any  # the user's estimator, without those steps
    methods: dict[str, Any]  # an unfitted model, or the reason why there is none
    splits: list[Split]
    scorer: Any
    scoring_name: str
    seed: int


def read_experiment(
    estimator: Any,
    X: Any,
    y: Any,
    sample_domain: Any,
    *,
    methods: Any,
    cv: Any,
    scoring: Any,
    sample_weight: Any,
    chosen: Any,
    random_state: Any,
    **convention: Any,
) -> Experiment:
    """Check the arguments that ``compare_methods`` and ``target_learning_curve`` share."""
    meta.check_predictor("estimator", estimator)
    *steps, last = meta.steps_of(estimator)
    _check_parts(steps, last)
    task, seed = meta.task_of(last), int(make_rng(random_state).integers(2**31))

    given_X, given_y = as_rows(X), y
    column = _setting("domain_column", convention, last)
    X, sample_domain, steps = _separate_domains(given_X, sample_domain, column, steps, last)
    roles = {
        name: _setting(name, convention, last) for name in ("target_domain", "unlabeled_label")
    }
    given = {"sample_weight": sample_weight, "chosen": chosen, "multi_label": True}
    rows = read_rows(count_rows(X), y, sample_domain, task=task, **given, **roles)
    _check_rows(rows)
    scorer, scoring_name = _read_scoring(scoring, last, rows)

    # A search among the methods may use scikit-learn's metrics, which refuse numbers as objects.
    is_exact = rows.y.dtype.kind != "U" and (
        rows.classes is None or abs(1.0 * rows.y).max() < 2**53
    )
    y = np.full((len(rows.codes), *rows.y.shape[1:]), None, dtype=float if is_exact else object)
    y[rows.labeled] = rows.y

    if isinstance(cv, Integral):
        check_number("cv", cv, at_least=2, integer=True)
        cv = TargetKFold(int(cv), shuffle=True)
    if isinstance(cv, TargetKFold):
        _check_same_target(cv, rows)
        copies = cv._find_copies(X, rows)
        splits = list(cv._completed(task, random_state=seed)._deal(rows, copies))
    else:
        if hasattr(cv, "split") and not isinstance(cv, str):
            cv = cv.split(given_X, given_y, sample_domain)
        copies = find_copies(X, among=rows.labeled_target)
        splits = never_testing(rows.chosen, _read_splits(cv, rows))
        _warn_about_copies(splits, copies)

    inner_steps, last = open_up(last)
    steps = [meta.configured(step, seed) for step in steps + inner_steps]
    methods = default_methods(last, X) if methods is None else methods
    models = build_methods(last, methods, rows, scorer, seed)
    return Experiment(
        X, y, rows, copies, task, steps, last, models, splits, scorer, scoring_name, seed
    )


def _check_parts(steps: list[Any], last: Any) -> None:
    for step in steps:
        if not hasattr(step, "transform"):
            raise ValueError(f"Each step before the last must be a transformer; got {step!r}.")
        if meta.takes_domains(step):
            raise ValueError(
                f"The step {type(step).__name__} adapts already, so the baselines would not be "
                "baselines. Leave it out of the Pipeline: EA and EA++ are among the methods."
            )
    is_ours = meta.reads_domains(last) and "preprocessor" in last.get_params(deep=False)
    if meta.takes_domains(last) and not (is_ours or isinstance(last, SELF_TUNING)):
        raise ValueError(
            f"The baselines cannot be built from this {type(last).__name__}. Pass a plain learner "
            "as estimator, and add this one with methods=['pooled', ('mine', model)]."
        )


def _setting(name: str, given: dict[str, Any], last: Any) -> Any:
    """A setting of the convention, from the call or from the estimator."""
    own = getattr(last, name, None) if meta.reads_domains(last) else None
    if own is not None and given[name] is not None and own != given[name]:
        raise ValueError(
            f"{name}={given[name]!r} disagrees with the estimator's {own!r}. Give only one of them."
        )
    return own if given[name] is None else given[name]


def _separate_domains(
    X: Any, sample_domain: Any, column: Any, steps: list[Any], last: Any
) -> tuple[Any, Any, list[Any]]:
    if column is None and sample_domain is None:
        raise ValueError(
            "Comparing methods needs each row's domain: pass sample_domain=, or domain_column=."
        )
    if not steps or getattr(last, "domain_column", None) is None:
        return *split_domain_column(X, column, sample_domain), steps
    # The earlier steps expect the column, and hand it on to the last one.
    if isinstance(column, str):
        sample_domain = split_domain_column(X, column, sample_domain)[1]
    elif sample_domain is None:
        raise ValueError(
            f"domain_column={column!r} counts the columns that the earlier steps put out, so the "
            "folds cannot be drawn from it. Pass sample_domain= too."
        )
    return X, sample_domain, [*steps, FunctionTransformer(_drop, kw_args={"column": column})]


def _drop(X: Any, column: str | int) -> Any:
    return split_domain_column(X, column, None)[0]


def _check_rows(rows: Rows) -> None:
    rows.require_target_rows("Comparing methods")
    if not rows.n_sources:
        raise ValueError(
            f"All rows are in the target {rows.target!r}, so there is nothing to adapt from. "
            "Check the domains."
        )
    find_testable(rows)


def _read_scoring(scoring: Any, last: Any, rows: Rows) -> tuple[Any, str]:
    if isinstance(scoring, _DomainScorer):  # only labelled target rows are tested here anyway
        scoring = scoring.scoring
    if scoring is None and isinstance(last, SELF_TUNING):
        scoring = getattr(last, "scoring", None)
    if scoring is None:
        scoring = "r2" if rows.classes is None else "f1_micro" if rows.is_multilabel else "accuracy"
    if not (isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be one scorer or its name; got {scoring!r}.")
    if isfunction(scoring) and meta.takes(scoring, "y_true"):
        raise ValueError("scoring is a metric, not a scorer. Wrap it in make_scorer.")
    name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score")
    return get_scorer(scoring), name if name.isidentifier() else "score"


def _check_same_target(cv: TargetKFold, rows: Rows) -> None:
    if cv.target_domain not in (None, rows.target):
        raise ValueError(
            f"cv has target_domain={cv.target_domain!r}, but the target is {rows.target!r}. "
            "Pass the same target_domain= to this call."
        )


def _warn_about_copies(splits: list[Split], copies: np.ndarray) -> None:
    leaked = np.concatenate([test[np.isin(copies[test], copies[train])] for train, test in splits])
    if len(leaked):
        warnings.warn(
            f"The splits in cv train on copies of {len(np.unique(leaked))} tested rows (such as "
            f"row {leaked[0]}), which flatters the scores. Drop the repeated rows, or use a number "
            "of folds, which keeps copies together.",
            stacklevel=4,
        )


def _read_splits(cv: Any, rows: Rows) -> list[Split]:
    wanted = "cv must be a number of folds, a TargetKFold, or a list of (train, test) positions"
    if isinstance(cv, str) or not isinstance(cv, Iterable):
        raise ValueError(f"{wanted}; got {cv!r}.")
    splits = []
    for split in cv:
        if not isinstance(split, tuple | list) or len(split) != 2:
            raise ValueError(f"{wanted}. Write a single split as [(train, test)].")
        train, test = (_read_positions(part, len(rows.codes)) for part in split)
        if np.isin(test, train).any() or len(np.unique(test)) < len(test):
            raise ValueError("A split of cv tests a row twice, or a row that it trains on.")
        if n_strays := np.count_nonzero(~rows.labeled_target[test]):
            raise ValueError(
                f"A split of cv tests {n_strays} rows that are not labelled rows of the target "
                f"{rows.target!r}. Use a number of folds, or TargetKFold."
            )
        splits.append((train, test))
    if not splits:
        raise ValueError(f"{wanted}; it gave no splits.")
    return splits


def _read_positions(part: Any, n_rows: int) -> np.ndarray:
    positions = np.asarray(part)
    valid = positions.ndim == 1 and len(positions) and positions.dtype.kind in "iu"
    if not valid or positions.min() < 0 or positions.max() >= n_rows:
        raise ValueError(
            f"Each side of a split in cv must list row positions from 0 to {n_rows - 1}, at least "
            "one. Convert a mask with numpy.flatnonzero."
        )
    return positions.astype(np.intp)
