"""Out-of-fold predictions, which ``cross_val_predict`` cannot give beside missing labels."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.parallel import Parallel, delayed

from easyadapt._core import (
    as_rows,
    check_length,
    check_n_jobs,
    check_number,
    check_option,
    check_sample_weight,
    count_rows,
    meta,
    read_chosen,
    read_labels,
    take_rows,
)
from easyadapt.model_selection._metrics import check_responds, respond
from easyadapt.model_selection._split import Split, TargetKFold, never_testing

CONVENTION = ("target_domain", "domain_column", "unlabeled_label")


def cross_val_predict_target(
    estimator: Any,
    X: Any,
    y: Any,
    sample_domain: Any = None,
    *,
    cv: Any = 5,
    method: str | Sequence[str] = "predict",
    sample_weight: Any = None,
    chosen: Any = None,
    n_jobs: int | None = None,
) -> tuple[np.ndarray, Any]:
    """Predict each labelled target row with a model that did not train on it.

    Parameters
    ----------
    estimator : estimator or Pipeline
        A model that follows the data convention.
    X, y, sample_domain, sample_weight
        The stacked training set. ``y`` may be a 0/1 matrix if the estimator takes one.
    cv : int or TargetKFold, default=5
        The number of folds, or a splitter that tests no row twice. What a ``TargetKFold`` leaves
        unset is taken from the estimator.
    method : {"predict", "predict_proba", "decision_function"} or list of these, default="predict"
        What to call. Columns follow the sorted classes. A class that a fold's training rows lack
        gets the probability 0 there, or a score below the others.
    chosen : array-like of bool, of shape (n_samples,), default=None
        The rows whose labels a model asked for. They train in every fold and are not predicted.
    n_jobs : int, default=None
        Number of folds fitted in parallel.

    Returns
    -------
    rows : ndarray of shape (n_tested,)
        The positions in ``X`` of the labelled target rows that are not chosen, in increasing order.
    predictions : ndarray of shape (n_tested,) or (n_tested, n_classes)
        Their predictions; for a list of methods, a dict of them, all from the same fits.

    Examples
    --------
    >>> from easyadapt import EasyAdaptClassifier
    >>> from easyadapt.model_selection import cross_val_predict_target
    >>> X = [[-2], [2], [-3], [3], [-4], [4], [1]]
    >>> y, domain = [0, 1, 0, 1, 0, 1, None], [1, 1, -1, -1, -1, -1, -1]
    >>> cross_val_predict_target(EasyAdaptClassifier(), X, y, domain, cv=2)
    (array([2, 3, 4, 5]), array([0, 1, 0, 1]))
    """
    meta.check_predictor("estimator", estimator)
    check_n_jobs(n_jobs)
    methods: Any = method if isinstance(method, list | tuple) else [method]
    for name in methods:
        check_option("method", name, ("predict", "predict_proba", "decision_function"))
    X = as_rows(X)
    n_rows = count_rows(X)
    splits, classes = _split(cv, estimator, X, y, sample_domain, chosen)
    tested = np.concatenate([test for _, test in splits])
    if len(np.unique(tested)) < len(tested):
        raise ValueError("cv tests some rows more than once. Use TargetKFold with n_repeats=1.")
    per_row = {"sample_weight": check_sample_weight(sample_weight, n_rows)}
    if chosen is not None:
        per_row["chosen"] = read_chosen(chosen, n_rows)
    jobs = (
        delayed(_fit_and_respond)(estimator, X, y, sample_domain, per_row, split, methods, classes)
        for split in splits
    )
    folds, order = run_folds(jobs, n_jobs), np.argsort(tested)
    predictions = {name: np.concatenate([fold[name] for fold in folds])[order] for name in methods}
    return tested[order], predictions[method] if isinstance(method, str) else predictions


def run_folds(jobs: Iterable[Any], n_jobs: int | None, verbose: int = 0) -> list[Any]:
    """Run the jobs, without the warnings that would blame the data for what a fold held out."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The labelled target rows lack|The target domain .* no r")
        return Parallel(n_jobs=n_jobs, verbose=verbose)(jobs)


def take_domains(sample_domain: Any, n_rows: int, rows: np.ndarray) -> Any:
    """The domains of some rows; one value for all rows, or none, stays as it is."""
    if np.ndim(sample_domain) == 0:
        return sample_domain
    check_length("sample_domain", len(sample_domain), n_rows)
    return take_rows(as_rows(sample_domain), rows)


def _split(
    cv: Any, estimator: Any, X: Any, y: Any, domains: Any, chosen: Any
) -> tuple[list[Split], np.ndarray | None]:
    """The folds, and the classes of all of them together."""
    if isinstance(cv, str) or not hasattr(cv, "split"):
        check_number("cv, unless a splitter,", cv, at_least=2, integer=True)
        cv = TargetKFold(cv)
    reader = meta.convention_of(estimator)
    settings = {name: getattr(reader, name, None) for name in CONVENTION}
    if isinstance(cv, TargetKFold):
        if domains is not None and reader is not estimator:
            del settings["domain_column"]  # it may be a column that the earlier steps put out
        cv = cv._completed(meta.task_of(estimator), **settings)
        rows, copies = cv._read(X, y, domains, chosen, warn=True)
        splits, marker = list(cv._deal(rows, copies)), cv.unlabeled_label
    else:
        splits = never_testing(read_chosen(chosen, count_rows(X)), list(cv.split(X, y, domains)))
        marker = settings["unlabeled_label"]
    if not is_classifier(estimator):
        return splits, None
    labels = read_labels(y, count_rows(X), "classification", marker, multi_label=True)[1]
    return splits, np.unique(labels) if labels.ndim == 1 else None


def _fit_and_respond(
    estimator: Any,
    X: Any,
    y: Any,
    sample_domain: Any,
    per_row: dict[str, np.ndarray],
    split: Split,
    methods: Sequence[str],
    classes: np.ndarray | None,
) -> dict[str, Any]:
    X_train, X_test = (take_rows(X, rows) for rows in split)
    d_train, d_test = (take_domains(sample_domain, count_rows(X), rows) for rows in split)
    arguments = {name: values[split[0]] for name, values in per_row.items()}
    y_train = take_rows(as_rows(y, "y"), split[0])
    model = meta.fit_model(clone(estimator), X_train, y_train, sample_domain=d_train, **arguments)
    for name in methods:
        check_responds(model, [name])  # a stack has its methods only once it is fitted
    return {name: respond(model, name, X_test, classes, d_test) for name in methods}
