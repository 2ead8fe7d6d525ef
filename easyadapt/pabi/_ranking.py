"""Rank the source domains for a target from its few labels."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse, stats
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed

from easyadapt._core import (
    Domain,
    Rows,
    as_rows,
    check_array_size,
    check_n_jobs,
    check_number,
    count_rows,
    list_values,
    make_rng,
    read_rows,
    split_domain_column,
    take_rows,
)
from easyadapt._core.meta import convention_of
from easyadapt.bounds import proxy_a_distance
from easyadapt.pabi._evidence import score_with_resamples
from easyadapt.pabi._forms import check_count
from easyadapt.pabi._labels import clipped_noise_score, implied_noise_rate, is_clipped
from easyadapt.pabi._records import MIN_MINORITY_ROWS, SourceRanking, SourceScore
from easyadapt.pabi._source_model import SourceModel


def rank_sources(
    estimator: Any,
    X: Any,
    y: Any,
    sample_domain: Any = None,
    *,
    target_domain: Domain | None = None,
    unlabeled_label: Any = None,
    domain_column: str | int | None = None,
    confidence: float = 0.95,
    n_splits: int = 5,
    n_resamples: int = 200,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> SourceRanking:
    """Rank the sources by how much a model trained on each tells about the target's labels.

    The score is :func:`kl_form` on the labelled target rows. The prior is their class shares, and
    the informed prior adds the source model's class scores, with one slope and an offset per class
    fitted to those rows. Unlike :func:`cross_domain`, it does not clip and gives nothing to a
    source for being equally bad at home.

    Parameters
    ----------
    estimator : classifier or Pipeline
        Cloned and fitted on each source alone, ``n_splits + 1`` times. Its ``predict_proba`` is
        used, else its ``decision_function``, else ``predict``. It may take ``sample_domain``; then
        its own ``target_domain``, ``unlabeled_label`` and ``domain_column`` are the defaults here.
    X : array-like or sparse matrix of shape (n_samples, n_features), or list of str
        The rows of all sources and the target.
    y : array-like of shape (n_samples,)
        Class labels. The target needs two classes among its labelled rows; its unlabelled rows
        count in the A-distance only.
    sample_domain : array-like of shape (n_samples,), default=None
        Domain of each row. Needed unless there is a ``domain_column``.
    target_domain : str or int, default=None
        The target's name. By default ``"target"``, or the only negative integer.
    unlabeled_label : str or number, default=None
        A label that marks unlabelled rows, besides ``None`` and NaN.
    domain_column : str or int, default=None
        Column of ``X`` that holds the domains. The estimator gets the other columns.
    confidence : float, default=0.95
        Level of the intervals, and of each comparison of two sources.
    n_splits : int, default=5
        Number of folds for the error on each source.
    n_resamples : int, default=200
        Number of bootstrap resamples of the labelled target rows; at least 20. They refit no model.
    n_jobs : int, default=None
        Number of sources to work on at once; -1 uses all processors. The result is the same.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the folds, the resamples and any part of the estimator that has no seed of its own.

    Returns
    -------
    ranking : SourceRanking
        One :class:`SourceScore` per source, best first. Printed, it says whether the order is sure.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> from easyadapt import stack_domains
    >>> from easyadapt.pabi import rank_sources
    >>> rng = np.random.default_rng(0)
    >>> def draw(n_rows, rule):
    ...     X = rng.normal(size=(n_rows, 2))
    ...     return X, X @ rule + rng.normal(size=n_rows) > 0
    >>> sources = {"near": draw(300, [3, 1]), "far": draw(300, [1, 3])}
    >>> X, y, sample_domain = stack_domains(source=sources, target=draw(100, [3, 0]))
    >>> ranking = rank_sources(LogisticRegression(), X, y, sample_domain)
    >>> [source.domain for source in ranking], ranking.order_is_sure
    (['near', 'far'], True)
    """
    _check_estimator(estimator)
    check_number("confidence", confidence, above=0, below=1)
    check_count("n_splits", n_splits, 2)
    check_count("n_resamples", n_resamples, 20)
    check_n_jobs(n_jobs)
    X, rows = _read_data(
        estimator, X, y, sample_domain, target_domain, unlabeled_label, domain_column
    )
    check_array_size("The resampled scores", 8 * rows.n_sources * n_resamples, "Lower n_resamples.")

    _, class_counts = np.unique(rows.labels_of(rows.labeled_target), return_counts=True)
    n_gold = int(class_counts.sum())
    enough_labels = bool(n_gold - class_counts.max() >= MIN_MINORITY_ROWS)
    n_deviations = float(stats.t.ppf((1 + confidence) / 2, df=n_gold - 1))
    # One seed for all, so that a source's record does not depend on which others are ranked.
    model = SourceModel(estimator, rows.target, int(make_rng(random_state).integers(2**31)))
    results = Parallel(n_jobs=n_jobs)(
        delayed(_assess_source)(model, X, rows, code, n_splits, n_resamples, n_deviations)
        for code in range(rows.n_sources)
    )
    records, resamples = zip(*sorted(results, key=lambda result: -result[0].score), strict=True)
    return SourceRanking(
        _mark_ties(records, np.array(resamples), n_deviations, enough_labels),
        target_domain=rows.domains[-1].item(),
        n_target_labels=n_gold,
        confidence=float(confidence),
        enough_labels=enough_labels,
    )


def _assess_source(
    model: SourceModel,
    X: Any,
    rows: Rows,
    code: int,
    n_splits: int,
    n_resamples: int,
    n_deviations: float,
) -> tuple[SourceScore, np.ndarray]:
    """Return a source's record, still without its ties, and its resampled scores."""
    X_source, y_source = take_rows(X, rows.codes == code), rows.labels_of(rows.codes == code)
    X_gold, y_gold = take_rows(X, rows.labeled_target), rows.labels_of(rows.labeled_target)
    fitted = clone(model).fit(X_source, y_source)
    classes, gold = np.unique(y_gold, return_inverse=True)
    class_scores = fitted.class_scores(X_gold, classes)
    score, resampled = score_with_resamples(class_scores, gold, n_resamples, model.seed)
    margin = n_deviations * float(resampled.std(ddof=1))

    source_error = _cross_validated_error(model, X_source, y_source, n_splits)
    target_error = float(np.mean(fitted.predict(X_gold) != y_gold))
    n_labels = len(np.union1d(classes, y_source))
    noise_rate = implied_noise_rate(source_error, target_error, n_labels)
    record = SourceScore(
        domain=rows.domains[code].item(),
        score=score,
        low=max(score - margin, -1.0),
        high=min(score + margin, 1.0),
        source_error=source_error,
        target_error=target_error,
        pabi=clipped_noise_score(noise_rate, n_labels),
        clipped=is_clipped(noise_rate, n_labels),
        a_distance=_a_distance(model, X_source, take_rows(X, rows.is_target)),
        n_rows=len(y_source),
    )
    return record, resampled


def _cross_validated_error(model: SourceModel, X: Any, y: np.ndarray, n_splits: int) -> float:
    # Dealing the rows out class by class stratifies them however rare a class is, which
    # StratifiedKFold refuses to do.
    shuffled = np.random.default_rng(model.seed).permutation(len(y))
    dealt = shuffled[np.argsort(y[shuffled], kind="stable")]
    n_wrong = 0
    for fold in range(min(n_splits, len(y))):
        test = dealt[fold::n_splits]
        train = shuffled[~np.isin(shuffled, test)]
        fitted = clone(model).fit(take_rows(X, train), y[train])
        n_wrong += int(np.sum(fitted.predict(take_rows(X, test)) != y[test]))
    return n_wrong / len(y)


def _a_distance(model: SourceModel, X_source: Any, X_target: Any) -> float:
    try:
        return proxy_a_distance(*_without_rare_columns(X_source, X_target), random_state=model.seed)
    except ValueError:
        # Neither texts nor finite numbers: only the user's estimator knows how to read these rows.
        return proxy_a_distance(X_source, X_target, estimator=model, random_state=model.seed)


def _without_rare_columns(X_a: Any, X_b: Any) -> tuple[Any, Any]:
    """A sparse column set in one row or none says nothing on held-out rows, but costs time."""
    if not sparse.issparse(X_a):
        return X_a, X_b
    repeated = np.bincount(np.append(X_a.indices, X_b.indices), minlength=X_a.shape[1]) >= 2
    return (X_a[:, repeated], X_b[:, repeated]) if repeated.any() else (X_a, X_b)


def _mark_ties(
    records: tuple[SourceScore, ...],
    resamples: np.ndarray,
    n_deviations: float,
    enough_labels: bool,
) -> tuple[SourceScore, ...]:
    """Two sources tie when the interval of their paired difference holds 0."""
    scores = np.array([record.score for record in records])
    marked = []
    for position, record in enumerate(records):
        margins = n_deviations * (resamples - resamples[position]).std(axis=1, ddof=1)
        tied = (np.abs(scores - record.score) <= margins) | (not enough_labels)
        others = (records[other].domain for other in np.flatnonzero(tied) if other != position)
        marked.append(replace(record, tied_with=tuple(others)))
    return tuple(marked)


def _check_estimator(estimator: Any) -> None:
    if not (isinstance(estimator, BaseEstimator) and is_classifier(estimator)):
        raise ValueError(
            "estimator must be a scikit-learn classifier, or a Pipeline that ends in one; got "
            f"{estimator!r:.100}."
        )
    if get_tags(estimator).input_tags.pairwise:
        raise ValueError(
            "rank_sources cannot split a precomputed kernel or distance matrix by domain. Pass "
            "the features, and let the estimator compute the kernel."
        )


def _read_data(
    estimator: Any,
    X: Any,
    y: Any,
    sample_domain: Any,
    target_domain: Domain | None,
    unlabeled_label: Any,
    domain_column: str | int | None,
) -> tuple[Any, Rows]:
    domain_column = _own_or_given(estimator, "domain_column", domain_column)
    X, sample_domain = split_domain_column(as_rows(X), domain_column, sample_domain)
    if sample_domain is None:
        raise ValueError(
            "rank_sources needs each row's domain: pass sample_domain or domain_column."
        )
    rows = read_rows(
        count_rows(X),
        y,
        sample_domain,
        task="classification",
        target_domain=_own_or_given(estimator, "target_domain", target_domain),
        unlabeled_label=_own_or_given(estimator, "unlabeled_label", unlabeled_label),
    )
    _check_target(rows)
    _check_sources(rows)
    return X, rows


def _own_or_given(estimator: Any, name: str, given: Any) -> Any:
    """A setting of the data convention, from the call or else from the estimator."""
    part = convention_of(estimator)
    own = getattr(part, name, None)
    if given is not None or own is None:
        return given
    if name == "domain_column" and part is not estimator and not isinstance(own, str):
        raise ValueError(
            f"{type(part).__name__} has domain_column={own!r}, a position in its own input, which "
            "may not be X. Pass the column's position in X to rank_sources as domain_column=."
        )
    return own


def _check_target(rows: Rows) -> None:
    rows.require_target("rank_sources")
    classes = np.unique(rows.labels_of(rows.labeled_target))
    if len(classes) < 2:
        found = f"only the class {list_values(classes)}" if len(classes) else "no labelled rows"
        raise ValueError(
            f"The target {rows.target!r} has {found}, but sources are ranked on labelled target "
            f"rows of two or more classes. The domains are {list_values(rows.domains)}. Label "
            "some target rows, or compare the domains with bounds.proxy_a_distance."
        )


def _check_sources(rows: Rows) -> None:
    if not rows.n_sources:
        raise ValueError(f"There is no source to rank: every row is in the target {rows.target!r}.")
    names = rows.domains[:-1]
    labels = [rows.labels_of(rows.codes == code) for code in range(rows.n_sources)]
    lone = names[[len(y) < 2 for y in labels]]
    if len(lone):
        raise ValueError(
            f"The sources {list_values(lone)} have a single row, so their error cannot be "
            "measured. Drop them, or merge them with another source."
        )
    one_class = names[[len(np.unique(y)) < 2 for y in labels]]
    if len(one_class):
        warnings.warn(
            f"The sources {list_values(one_class)} hold only one class, so they score 0.",
            stacklevel=4,
        )
