"""Which predictions are safe to act on, judged on held-out target rows."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from easyadapt._core import (
    as_rows,
    check_number,
    count_rows,
    find_copies,
    list_values,
    meta,
    read_rows,
    split_domain_column,
)
from easyadapt.labeling._evidence import Evidence
from easyadapt.labeling._record import ReviewThreshold, make_record, top_probability
from easyadapt.model_selection import TargetKFold, cross_val_predict_target

_N_FOLDS = 5


def review_threshold(
    model: Any,
    X: Any,
    y: Any,
    sample_domain: Any = None,
    *,
    accuracy: float = 0.95,
    confidence: float = 0.9,
    chosen: Any = None,
    n_jobs: int | None = None,
) -> ReviewThreshold:
    """Find the probability above which predictions are accurate enough to act on unreviewed.

    Clones of the model predict the labelled target rows in five folds. Exact binomial tests then
    go from the surest predictions to ever more of them, and stop at the first that fails.

    The promise is for the model fitted on all rows: among new target rows whose top probability
    reaches the threshold, ``predict`` is right at least ``accuracy`` of the time. It holds with
    about the probability ``confidence``, if the target's labelled rows are a random sample.

    Parameters
    ----------
    model : classifier with ``predict_proba``
        One of this library's, also in a Pipeline or a search. It need not be fitted, and is left
        as it is.
    X, y, sample_domain
        The stacked training set. ``sample_domain`` is not needed with ``domain_column``.
    accuracy : float, default=0.95
        How often the predictions that you act on must be right.
    confidence : float, default=0.9
        How sure of that you want to be.
    chosen : array-like of bool of shape (n_samples,), default=None
        The rows whose labels a model asked for. They train, but are no evidence.
    n_jobs : int, default=None
        Number of folds fitted in parallel.

    Returns
    -------
    ReviewThreshold
        If the labels cannot show the accuracy, its threshold is infinite and its coverage 0.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from easyadapt import EasyAdaptClassifier
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.labeling import review_threshold
    >>> X, y, sample_domain = make_shifted_domains(n_target=300, random_state=0)
    >>> model = EasyAdaptClassifier(LogisticRegression())
    >>> review_threshold(model, X, y, sample_domain, accuracy=0.8)
    Act on ...
    """
    check_number("accuracy", accuracy, above=0, below=1)
    check_number("confidence", confidence, above=0, below=1)
    found = gather_evidence(model, X, y, sample_domain, chosen, n_jobs)
    return make_record(found[0], accuracy, confidence, *found[1:])


def gather_evidence(
    model: Any, X: Any, y: Any, sample_domain: Any, chosen: Any = None, n_jobs: int | None = None
) -> tuple[Evidence, int, int, bool]:
    """Also count the random and the chosen target labels, and say if rows have several."""
    _check_model(model)
    reader = meta.convention_of(model)
    # Beside sample_domain, the domain column may be one that the steps of a Pipeline put out.
    reads_column = sample_domain is None or reader is model
    column = getattr(reader, "domain_column", None) if reads_column else None
    features, domains = split_domain_column(as_rows(X), column, sample_domain)
    if domains is None:
        raise ValueError("Each row's domain is needed: pass sample_domain, or set domain_column.")
    settings = {name: _setting(model, name) for name in ("target_domain", "unlabeled_label")}
    rows = read_rows(
        count_rows(features),
        y,
        domains,
        task="classification",
        chosen=chosen,
        multi_label=True,
        warn=False,
        **settings,
    )
    rows.require_target("review_threshold")
    if not rows.is_target.any():
        raise ValueError(
            f"No row is in the target {rows.target!r}. Name one of the domains "
            f"{list_values(rows.domains[:-1])} with the model's target_domain=."
        )
    is_plain = reader is None and type(meta.final_step(model)).__module__.startswith("sklearn.")
    if is_plain and not rows.labeled.all():
        raise ValueError(
            "This model cannot take unlabelled rows. Wrap it in easyadapt.baselines.Pooled, or "
            "pass only the labelled rows."
        )
    random = rows.labeled_target & ~rows.chosen
    copies = find_copies(features, among=random)
    n_folds = min(_N_FOLDS, len(np.unique(copies[random])))
    evidence = Evidence.collect(np.zeros(0), np.zeros(0, dtype=bool), copies[:0])
    if n_folds > 1:
        tested, answers = cross_val_predict_target(
            meta.configured(model, seed=0),
            X,
            y,
            sample_domain,
            cv=TargetKFold(n_folds, shuffle=True, random_state=0, **settings),
            method=["predict", "predict_proba"],
            chosen=chosen,
            n_jobs=n_jobs,
        )
        # It is predict that is acted on, and with class offsets it is not the most probable class.
        is_right = (answers["predict"] == rows.labels_of(tested)).reshape(len(tested), -1)
        sureness = top_probability(answers["predict_proba"], rows.is_multilabel)
        evidence = Evidence.collect(sureness, is_right.all(axis=1), copies[tested])
    n_chosen = int((rows.chosen & rows.is_target).sum())
    return evidence, int(random.sum()), n_chosen, rows.is_multilabel


def _setting(model: Any, name: str) -> Any:
    """A wrapper may leave the convention to the learner inside it."""
    values = meta.find_settings(model, name).values()
    return next((value for value in values if value is not None), None)


def _check_model(model: Any) -> None:
    last = meta.final_step(model)
    if not (meta.is_estimator(last) and is_classifier(last)):
        raise ValueError(
            f"model must be a classifier; got {model!r:.100}. For numbers, the self-tuning "
            "regressors have predict_interval."
        )
    if not hasattr(model, "predict_proba"):
        raise ValueError(
            f"The threshold is a probability, but this {type(last).__name__} has no predict_proba. "
            "Use AutoAdaptClassifier, loss='log_loss' or a learner with probabilities."
        )
    if not any(map(meta.needs_fitting, meta.steps_of(model)[-1:])):
        raise ValueError(
            "A frozen model cannot be refitted in folds, so it would be judged on rows that it "
            "may have learnt. Pass the model itself."
        )
