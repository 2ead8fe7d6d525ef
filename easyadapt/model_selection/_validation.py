"""Out-of-fold predictions, which ``cross_val_predict`` cannot give beside missing labels."""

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
    take_rows,
)
from easyadapt._core.meta import call_model, convention_of, fit_model
from easyadapt.model_selection._methods import check_predictor
from easyadapt.model_selection._split import TargetKFold


def cross_val_predict_target(
    estimator: Any,
    X: Any,
    y: Any,
    sample_domain: Any = None,
    *,
    cv: Any = 5,
    method: str = "predict",
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Predict each labelled target row with a model that did not train on it.

    Parameters
    ----------
    estimator : estimator or Pipeline
        A model that follows the data convention.
    X, y, sample_domain, sample_weight
        The stacked training set.
    cv : int or TargetKFold, default=5
        The number of folds, or a splitter that tests no row twice.
    method : {"predict", "predict_proba", "decision_function"}, default="predict"
        What to call. Columns follow the sorted classes.
    n_jobs : int, default=None
        Number of folds fitted in parallel.

    Returns
    -------
    rows : ndarray of shape (n_labeled_target,)
        The positions in ``X`` of the labelled target rows, in increasing order.
    predictions : ndarray of shape (n_labeled_target,) or (n_labeled_target, n_classes)
        Their predictions.

    Examples
    --------
    >>> from easyadapt import EasyAdaptClassifier
    >>> from easyadapt.model_selection import cross_val_predict_target
    >>> X = [[-2], [2], [-3], [3], [-4], [4], [1]]
    >>> y, domain = [0, 1, 0, 1, 0, 1, None], [1, 1, -1, -1, -1, -1, -1]
    >>> cross_val_predict_target(EasyAdaptClassifier(), X, y, domain, cv=2)
    (array([2, 3, 4, 5]), array([0, 1, 0, 1]))
    """
    check_predictor("estimator", estimator)
    check_n_jobs(n_jobs)
    check_option("method", method, ("predict", "predict_proba", "decision_function"))
    if not hasattr(estimator, method):
        raise ValueError(f"The estimator has no method {method!r}.")
    X = as_rows(X)
    splits = list(target_splitter(cv, estimator).split(X, y, sample_domain))
    tested = np.concatenate([test for _, test in splits])
    if len(np.unique(tested)) < len(tested):
        raise ValueError("cv tests some rows more than once. Use n_repeats=1.")
    folds = Parallel(n_jobs=n_jobs)(
        delayed(_fit_and_respond)(estimator, X, y, sample_domain, sample_weight, *split, method)
        for split in splits
    )
    if method != "predict" and len({classes for classes, _ in folds}) > 1:
        raise ValueError(
            "A class occurs in one test fold only, so the folds' columns differ. Use "
            "method='predict', or drop or merge that class."
        )
    order = np.argsort(tested)
    return tested[order], np.concatenate([response for _, response in folds])[order]


def target_splitter(cv: Any, estimator: Any, **settings: Any) -> Any:
    """``cv`` itself, or for an integer a ``TargetKFold`` with the estimator's own settings."""
    if hasattr(cv, "split") and not isinstance(cv, str):
        return cv
    check_number("cv, unless a splitter,", cv, at_least=2, integer=True)
    model = convention_of(estimator)
    for name in ("target_domain", "domain_column", "unlabeled_label"):
        settings.setdefault(name, getattr(model, name, None))
    task = "classification" if is_classifier(estimator) else "regression"
    return TargetKFold(cv, task=task, **settings)


def fit_on_rows(
    estimator: Any, X: Any, y: Any, sample_domain: Any, sample_weight: Any, train: np.ndarray
) -> Any:
    """Fit a clone of the estimator on some of the stacked rows."""
    if sample_weight is not None:
        sample_weight = check_sample_weight(sample_weight, count_rows(X))[train]
    return fit_model(
        clone(estimator),
        take_rows(X, train),
        take_rows(as_rows(y, "y"), train),
        sample_domain=take_domains(sample_domain, count_rows(X), train),
        sample_weight=sample_weight,
    )


def take_domains(sample_domain: Any, n_rows: int, rows: np.ndarray) -> Any:
    """The domains of some rows; one value for all rows, or none, stays as it is."""
    if np.ndim(sample_domain) == 0:
        return sample_domain
    check_length("sample_domain", len(sample_domain), n_rows)
    return take_rows(as_rows(sample_domain), rows)


def _fit_and_respond(
    estimator: Any,
    X: Any,
    y: Any,
    sample_domain: Any,
    sample_weight: Any,
    train: np.ndarray,
    test: np.ndarray,
    method: str,
) -> tuple[tuple[Any, ...], np.ndarray]:
    model = fit_on_rows(estimator, X, y, sample_domain, sample_weight, train)
    domains = take_domains(sample_domain, count_rows(X), test)
    response = call_model(model, method, take_rows(X, test), domains)
    return tuple(getattr(model, "classes_", ())), response
