"""Rank the source domains for a target from its few labels."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse, stats
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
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
    deal_folds_with_copies,
    find_copies,
    list_values,
    make_rng,
    meta,
    read_rows,
    split_domain_column,
    take_rows,
)
from easyadapt.bounds import proxy_a_distance
from easyadapt.pabi._evidence import regression_score_with_resamples, score_with_resamples
from easyadapt.pabi._forms import check_count
from easyadapt.pabi._labels import clipped_noise_score, implied_noise_rate, is_clipped
from easyadapt.pabi._records import MIN_MINORITY_ROWS, SourceRanking, SourceScore
from easyadapt.pabi._source_model import SourceModel, able_to_read, tunes_itself, with_features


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

    For classes, the score is :func:`kl_form` on the labelled target rows. Unlike
    :func:`cross_domain`, it does not clip and gives nothing to a source for being equally bad at
    home. PABI has no formula for regression, so there a source is scored by how far its model
    lowers the held-out squared error on those rows. See the Notes for both.

    Parameters
    ----------
    estimator : classifier, regressor or Pipeline
        Cloned and fitted on each source alone, ``n_splits + 1`` times. A classifier's
        ``predict_proba`` is used, else its ``decision_function``, else ``predict``. It may take
        ``sample_domain``, and is then told that the source's rows are target rows; its own
        ``target_domain``, ``unlabeled_label`` and ``domain_column`` are the defaults here.
    X : array-like, sparse matrix, data frame or list of str, of length n_samples
        The rows of all sources and the target. Raw text and raw tables are turned into numbers
        for a learner that cannot read them and has no feature step of its own.
    y : array-like of shape (n_samples,)
        Classes or numbers. The target's labels must not all be the same; its unlabelled rows count
        in the A-distance only.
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

    Notes
    -----
    With z the source model's class scores, scaled to unit spread, and n labelled target rows::

        belief = softmax(ln(class shares) + slope · z + offsets)
        cost = log loss of the belief + (slope / 5)² / 2 + ‖offsets‖² / 2
        S² = 1 − min cost / (n · entropy of the class shares)

    For regression, S² = 1 − the squared error of the model / that of the mean, each leaving one
    row out. The model's predictions count as they are or after a slope and an offset, whichever
    errs less. In both cases S has the sign of the slope.

    The intervals come from a Bayesian bootstrap of the labelled target rows. For classes, each
    resample gains four randomly labelled rows, for mistakes that a small sample does not show.

    A repeated target row counts once, and is never predicted by a model that trained on a copy.
    The A-distance is that of :func:`~easyadapt.bounds.proxy_a_distance`; on mixed columns or gaps
    it uses your classifier, or for regression a linear one.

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

    gold = np.flatnonzero(rows.labeled_target)
    y_gold = np.unique(rows.labels_of(gold), return_inverse=True)[1]
    copies = find_copies(take_rows(X, gold))
    distinct = np.sort(np.unique(copies * len(gold) + y_gold, return_index=True)[1])
    gold, class_counts, n_gold = gold[distinct], np.bincount(y_gold[distinct]), len(distinct)
    enough_labels = bool(n_gold - class_counts.max() >= MIN_MINORITY_ROWS)
    n_deviations = float(stats.t.ppf((1 + confidence) / 2, df=n_gold - 1))
    # One seed for all, so that a source's record does not depend on which others are ranked.
    seed = int(make_rng(random_state).integers(2**31))
    model = SourceModel(able_to_read(estimator, X), rows.target, seed)
    results = Parallel(n_jobs=n_jobs)(
        delayed(_assess_source)(model, X, rows, gold, code, n_splits, n_resamples, n_deviations)
        for code in range(rows.n_sources)
    )
    # A slope and an offset can make the scores of regressors equal; the nearer model then leads.
    results.sort(key=lambda result: (-round(result[0].score, 9), result[0].target_rmse or 0))
    records, resamples = zip(*results, strict=True)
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
    gold: np.ndarray,
    code: int,
    n_splits: int,
    n_resamples: int,
    n_deviations: float,
) -> tuple[SourceScore, np.ndarray]:
    """Return a source's record, still without its ties, and its resampled scores."""
    source = np.flatnonzero(rows.codes == code)
    y_source, y_gold = rows.labels_of(source), rows.labels_of(gold)
    at_home, on_gold, evidence = _predict_unseen(model, X, rows, source, gold, n_splits)
    fields: dict[str, Any] = dict.fromkeys(["source_error", "target_error", "pabi", "clipped"])
    if rows.classes is None:
        score, resampled = regression_score_with_resamples(on_gold, y_gold, n_resamples, model.seed)
        fields["source_rmse"] = float(np.sqrt(np.mean((at_home - y_source) ** 2)))
        fields["target_rmse"] = float(np.sqrt(np.mean((on_gold - y_gold) ** 2)))
    else:
        classes, positions = np.unique(y_gold, return_inverse=True)
        score, resampled = score_with_resamples(evidence, positions, n_resamples, model.seed)
        errors = float(np.mean(at_home != y_source)), float(np.mean(on_gold != y_gold))
        n_labels = len(np.union1d(classes, y_source))
        noise_rate = implied_noise_rate(*errors, n_labels)
        fields["source_error"], fields["target_error"] = errors
        fields["pabi"] = clipped_noise_score(noise_rate, n_labels)
        fields["clipped"] = is_clipped(noise_rate, n_labels)
    margin = n_deviations * float(resampled.std(ddof=1))
    record = SourceScore(
        domain=rows.domains[code].item(),
        score=score,
        low=max(score - margin, -1.0),
        high=min(score + margin, 1.0),
        a_distance=_a_distance(model, take_rows(X, source), take_rows(X, rows.is_target)),
        n_rows=len(source),
        **fields,
    )
    return record, resampled


def _predict_unseen(
    model: SourceModel, X: Any, rows: Rows, source: np.ndarray, gold: np.ndarray, n_splits: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Predictions for the source rows and the gold rows, and the gold rows' class scores.

    Each comes from a model that trained on neither the row nor a copy of it.
    """
    both, n_source = np.r_[source, gold], len(source)
    X, y = take_rows(X, both), rows.labels_of(both)
    copies, rng = find_copies(X), np.random.default_rng(model.seed)
    if not np.ptp(copies[:n_source]):  # one row, repeated
        copies = np.arange(len(both))
    strata = np.zeros(n_source) if rows.classes is None else y[:n_source]
    folds = np.full(len(both), -1)  # the rest of the gold rows get a model of the whole source
    folds[:n_source] = deal_folds_with_copies(strata, copies[:n_source], n_splits, rng)
    folds, is_source = folds[copies], np.arange(len(both)) < n_source
    classes = np.unique(y[n_source:]) if is_classifier(model) else ()
    predicted = np.empty(len(both), dtype=y.dtype)
    class_scores = np.empty((len(classes), len(gold)))
    for tested in (folds == fold for fold in np.unique(folds)):
        fitted = clone(model).fit(take_rows(X, is_source & ~tested), y[is_source & ~tested])
        predicted[tested] = fitted.predict(take_rows(X, tested))
        if len(classes) and tested[n_source:].any():
            X_gold = take_rows(X, tested & ~is_source)
            class_scores[:, tested[n_source:]] = fitted.class_scores(X_gold, classes)
    return predicted[:n_source], predicted[n_source:], class_scores


def _a_distance(model: SourceModel, X_source: Any, X_target: Any) -> float:
    try:
        return proxy_a_distance(*_without_rare_columns(X_source, X_target), random_state=model.seed)
    except ValueError:
        # Neither texts nor finite numbers. A classifier of the user's knows how to read these
        # rows, but one that tunes itself would take far too long for a side remark.
        reader = model
        if not is_classifier(model) or tunes_itself(model.estimator):
            reader = with_features(LogisticRegression(max_iter=1000), X_source)
        return proxy_a_distance(X_source, X_target, estimator=reader, random_state=model.seed)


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
    meta.check_predictor("estimator", estimator)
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
        task=meta.task_of(estimator),
        target_domain=_own_or_given(estimator, "target_domain", target_domain),
        unlabeled_label=_own_or_given(estimator, "unlabeled_label", unlabeled_label),
    )
    _check_target(rows)
    _check_sources(rows)
    return X, rows


def _own_or_given(estimator: Any, name: str, given: Any) -> Any:
    """A setting of the data convention, from the call or else from the estimator."""
    part = meta.convention_of(estimator)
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
    rows.require_target_rows("rank_sources")
    labels = np.unique(rows.labels_of(rows.labeled_target))
    if len(labels) < 2:
        kind = "value" if rows.classes is None else "class"
        found = f"only the {kind} {list_values(labels)}" if len(labels) else "no labelled rows"
        raise ValueError(
            f"The target {rows.target!r} has {found}, but sources are ranked on target labels "
            "that differ. Label some target rows, or compare the domains with "
            "bounds.proxy_a_distance."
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
    if len(one_class) and rows.classes is not None:
        warnings.warn(
            f"The sources {list_values(one_class)} hold only one class, so they score 0.",
            stacklevel=4,
        )
