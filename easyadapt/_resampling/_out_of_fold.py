"""Fitting the user's estimator in folds, and collecting its predictions for the held-out rows."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from sklearn.semi_supervised import LabelPropagation, LabelSpreading, SelfTrainingClassifier
from sklearn.utils.parallel import Parallel, delayed

from easyadapt._core import Rows, meta, read_target_classes, take_rows, without_refusals
from easyadapt._resampling._folds import Fold

Result = TypeVar("Result")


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
    return tested[order], {
        m: np.concatenate([fold[m] for fold in responses])[order] for m in methods
    }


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
