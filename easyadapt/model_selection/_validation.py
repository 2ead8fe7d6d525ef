"""Out-of-fold predictions, which ``cross_val_predict`` cannot give beside missing labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from easyadapt._core import as_rows, check_n_jobs, check_number, check_option, meta
from easyadapt._resampling import predict_out_of_fold, read_for, relate, with_classes_of
from easyadapt.model_selection._split import CONVENTION, TargetKFold, read_splits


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
    groups: Any = None,
    times: Any = None,
    weak_labels: Any = None,
    n_jobs: int | None = None,
) -> tuple[np.ndarray, Any]:
    """Predict each labelled target row with a model that did not train on it.

    Parameters
    ----------
    estimator : estimator or Pipeline
        A model that follows the data convention. Any other is fitted on the labelled rows.
    X : texts, data frame, array-like or sparse matrix with n_samples rows
        The rows of all domains, stacked.
    y : array-like of shape (n_samples,) or (n_samples, n_labels)
        The labels, missing (NaN or ``None``) on unlabelled target rows. A 0/1 matrix gives several
        labels per row, if the model takes one.
    sample_domain : array-like of shape (n_samples,), default=None
        The domain of each row. Needed unless the model has a ``domain_column``.
    cv : int or TargetKFold, default=5
        The number of folds, or a splitter that tests no row twice. What a ``TargetKFold`` leaves
        unset is taken from the estimator.
    method : {"predict", "predict_proba", "decision_function"} or list of these, default="predict"
        What to call. Columns follow the sorted classes. A class that a fold's training rows lack
        gets the probability 0 there, or a score below the others.
    sample_weight : array-like of shape (n_samples,), default=None
        Weight of each row in fitting.
    chosen : array-like of bool, of shape (n_samples,), default=None
        The rows whose labels a model asked for. They train in every fold and are not predicted.
    groups : array-like of shape (n_samples,), default=None
        Each row's person, order or ticket. A group's rows are never on both sides of a fold,
        in any domain.
    times : array-like of shape (n_samples,), default=None
        Each row's date, or a number that orders the rows. Each fold then trains on earlier rows
        alone, so the earliest rows are not predicted.
    weak_labels : array-like of shape (n_samples,) or (n_samples, n_labelers), default=None
        Imperfect labels for a self-tuning classifier to learn from, missing where a labeller
        abstains. Only the gold labels in ``y`` are ever tested.
    n_jobs : int, default=None
        Number of folds fitted in parallel.

    Returns
    -------
    rows : ndarray of shape (n_tested,)
        The positions in ``X`` of the labelled target rows that are not chosen, in increasing order.
    predictions : ndarray of shape (n_tested,) or (n_tested, n_classes)
        Their predictions; for a list of methods, a dict of them, all from the same fits.

    See Also
    --------
    TargetKFold : Makes the folds.
    compare_methods : Score several methods on such predictions.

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
    if isinstance(cv, str) or not hasattr(cv, "split"):
        check_number("cv, unless a splitter,", cv, at_least=2, integer=True)
        cv = TargetKFold(cv)
    given = {"sample_weight": sample_weight, "chosen": chosen, "groups": groups, "times": times}
    given["weak_labels"] = weak_labels
    if isinstance(cv, TargetKFold):
        given |= {name: getattr(cv, name) for name in CONVENTION if getattr(cv, name) is not None}
        given |= {"task": cv.task} if meta.task_of(estimator) != "regression" else {}
        rows = cv._relate(*read_for("TargetKFold", estimator, X, y, sample_domain, **given))[0]
        folds = cv._deal(rows)
    else:  # it may test the rows of any domain, so there need be no target
        given["warn"] = meta.takes_domains(estimator)
        rows = relate(*read_for("", estimator, X, y, sample_domain, **given))[0]
        folds = read_splits(cv.split(X, y, sample_domain if groups is None else groups), rows)
    if np.bincount(np.concatenate([fold.test for fold in folds])).max() > 1:
        raise ValueError("cv tests some rows more than once. Use TargetKFold with n_repeats=1.")
    rows = with_classes_of(estimator, as_rows(X), rows)
    tested, responses = predict_out_of_fold(estimator, as_rows(X), rows, folds, methods, n_jobs)
    return tested, responses[method] if isinstance(method, str) else responses
