"""Rank the source domains for a target from its few labels."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse, stats
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed

from easyadapt._core import (
    Domain,
    Rows,
    check_array_size,
    check_n_jobs,
    check_number,
    list_values,
    make_rng,
    meta,
    read_stacked,
    take_rows,
    without_refusals,
)
from easyadapt._resampling import (
    Fold,
    Table,
    check_enough_groups,
    find_copies,
    make_folds,
    may_train,
    relate,
    time_blocks,
)
from easyadapt.bounds import proxy_a_distance
from easyadapt.pabi._evidence import regression_score_with_resamples, score_with_resamples
from easyadapt.pabi._forms import check_count
from easyadapt.pabi._labels import score_transfer
from easyadapt.pabi._records import MIN_MINORITY_ROWS, SourceRanking, SourceScore
from easyadapt.pabi._source_model import SourceModel, able_to_read, with_features

_RUNS_IN_TIME = 12


def rank_sources(
    estimator: Any,
    X: Any,
    y: Any,
    sample_domain: Any = None,
    *,
    target_domain: Domain | None = None,
    unlabeled_label: Any = None,
    domain_column: str | int | None = None,
    groups: Any = None,
    times: Any = None,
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
    groups : array-like of shape (n_samples,), default=None
        Each row's person, order or ticket. A group's rows are held out and resampled together; see
        :ref:`related-rows`.
    times : array-like of shape (n_samples,), default=None
        When each row was recorded. Runs of rows in time are resampled together, and a target row
        counts only if each source has earlier rows to learn from.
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
    SourceRanking
        One :class:`SourceScore` per source, best first. Printed, it says whether the order is sure.

    See Also
    --------
    cross_domain : Score another domain from a model's two errors.
    easyadapt.bounds.proxy_a_distance : Compare domains without labels.
    easyadapt.model_selection.compare_methods : Measure the gain from adaptation.

    Notes
    -----
    With z the source model's class scores, scaled to unit spread, and n labelled target rows::

        belief = softmax(ln(class proportions) + slope · z + offsets)
        cost = log loss of the belief + (slope / 5)² / 2 + ‖offsets‖² / 2
        S² = 1 − min cost / (n · entropy of the class proportions)

    For regression, S² = 1 − the squared error of the model / that of the mean, each leaving one
    row out. The model's predictions count as they are or after a slope and an offset, whichever
    errs less. In both cases S has the sign of the slope.

    The intervals come from a Bayesian bootstrap of the labelled target rows. For classes, each
    resample gains four randomly labelled rows, for mistakes that a small sample does not show.

    A repeated target row counts once, and is never predicted by a model that trained on a copy.
    The A-distance is that of :func:`~easyadapt.bounds.proxy_a_distance`; on mixed columns or
    missing values it uses your classifier, or for regression a linear one.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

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
    meta.check_predictor("estimator", estimator)
    if get_tags(estimator).input_tags.pairwise:
        raise ValueError("A precomputed kernel cannot be split by domain. Pass the features.")
    check_number("confidence", confidence, above=0, below=1)
    check_count("n_splits", n_splits, 2)
    check_count("n_resamples", n_resamples, 20)
    check_n_jobs(n_jobs)
    options = meta.convention_for(estimator)
    is_position = not isinstance(options["domain_column"], str | None)
    if domain_column is None and is_position and not meta.reads_domains(estimator):
        raise ValueError(
            "A step's domain_column is a position in its own input, which may not be X. Pass the "
            "column's position in X to rank_sources as domain_column=."
        )
    given = {"target_domain": target_domain, "unlabeled_label": unlabeled_label}
    given["domain_column"] = domain_column
    options |= {name: value for name, value in given.items() if value is not None}
    options |= {"task": meta.task_of(estimator), "groups": groups, "times": times}
    X, rows = read_stacked("rank_sources", X, y, sample_domain, **options)
    rows, _ = relate(X, rows)
    _check_sources(rows)
    check_array_size("The resampled scores", 8 * rows.n_sources * n_resamples, "Lower n_resamples.")

    gold, clusters = _find_gold(X, rows)
    # One seed for all, so that a source's record does not depend on which others are ranked.
    seed = int(make_rng(random_state).integers(2**31))
    classes = () if rows.classes is None else rows.classes
    model = SourceModel(able_to_read(estimator, X), rows.target, seed, classes)
    results = Parallel(n_jobs=n_jobs)(
        delayed(_assess_source)(model, X, rows, code, (gold, clusters), n_splits, n_resamples)
        for code in range(rows.n_sources)
    )
    # A slope and an offset can make the scores of regressors equal; the nearer model then leads.
    results.sort(key=lambda pair: (-round(pair[0]["score"], 9), pair[0].get("target_rmse", 0)))

    class_counts = np.unique(rows.labels_of(gold), return_counts=True)[1]
    enough_labels = bool(len(gold) - class_counts.max() >= MIN_MINORITY_ROWS)
    t = float(stats.t.ppf((1 + confidence) / 2, df=max(clusters.max(), 1)))
    records = []
    for fields, resampled in results:
        score, margin = fields["score"], t * float(resampled.std(ddof=1))
        # Two sources tie when the interval of their paired difference holds 0.
        tied = [
            other["domain"]
            for other, paired in results
            if abs(other["score"] - score) <= t * np.std(paired - resampled, ddof=1)
            or not enough_labels
        ]
        tied.remove(fields["domain"])
        low, high = max(score - margin, -1.0), min(score + margin, 1.0)
        records.append(SourceScore(**fields, low=low, high=high, tied_with=tuple(tied)))
    target = rows.domains[-1].item()
    return SourceRanking(tuple(records), target, len(gold), float(confidence), enough_labels)


def _assess_source(
    model: SourceModel, X: Any, rows: Rows, code: int, judged: Any, n_splits: int, n_resamples: int
) -> tuple[dict[str, Any], np.ndarray]:
    """Return what a source's record says of it alone, and its resampled scores."""
    source, (gold, clusters) = np.flatnonzero(rows.codes == code), judged
    tested, predicted, evidence = _predict_unseen(model, X, rows, source, gold, n_splits)
    y_gold, resampling = rows.labels_of(gold), (clusters, n_resamples, model.seed)
    fields: dict[str, Any] = dict.fromkeys(["source_error", "target_error", "pabi", "clipped"])
    if rows.classes is None:
        score, resampled = regression_score_with_resamples(predicted[gold], y_gold, *resampling)
        for name, part in ("source_rmse", tested), ("target_rmse", gold):
            fields[name] = float(np.sqrt(np.mean((predicted[part] - rows.labels_of(part)) ** 2)))
    else:
        classes, positions = np.unique(y_gold, return_inverse=True)
        score, resampled = score_with_resamples(evidence, positions, *resampling)
        at_home, away = (float(np.mean(predicted[p] != rows.labels_of(p))) for p in (tested, gold))
        pabi, why = score_transfer(at_home, away, len(np.union1d(classes, rows.labels_of(tested))))
        fields.update(source_error=at_home, target_error=away, pabi=pabi, clipped=bool(why))
    fields["a_distance"] = _a_distance(model, take_rows(X, source), take_rows(X, rows.is_target))
    fields.update(domain=rows.domains[code].item(), score=score, n_rows=len(source))
    return fields, resampled


def _predict_unseen(
    model: SourceModel, X: Any, rows: Rows, source: np.ndarray, gold: np.ndarray, n_splits: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The source rows tested, a prediction for those and the gold rows, and the latter's scores.

    Each comes from a model that trained on neither the row nor one that belongs with it.
    """
    in_source = np.isin(np.arange(len(rows.codes)), source)
    folds = make_folds(rows, source, n_splits, np.random.default_rng(model.seed))
    tested, waiting = np.concatenate([fold.test for fold in folds]), gold
    if rows.times is not None:
        blocks = time_blocks(rows.times[gold], n_splits)
        tests = [gold[blocks == block] for block in np.unique(blocks)]
        folds += [Fold(may_train(rows, test), test) for test in tests]
    else:
        for number, fold in enumerate(folds):  # its model has not seen their relatives either
            folds[number] = Fold(fold.train, np.r_[fold.test, waiting[~fold.train[waiting]]])
            waiting = waiting[fold.train[waiting]]
        folds += [Fold(in_source, waiting)] * bool(len(waiting))
    classes = np.unique(rows.labels_of(gold)) if is_classifier(model) else ()
    predicted = np.empty(len(rows.codes), dtype=rows.y.dtype)
    class_scores = np.empty((len(classes), len(gold)))
    for fold in folds:
        if not (train := fold.train & in_source).any():
            raise ValueError(
                f"All rows of the source {rows.domains[rows.codes[source[0]]].item()!r} belong "
                "with the rows to be tested. Drop it, or leave groups= out."
            )
        fitted = meta.unfitted_copy(model).fit(take_rows(X, train), rows.labels_of(train))
        with without_refusals():  # the target may write its cells in another way
            predicted[fold.test] = fitted.predict(take_rows(X, fold.test))
            if len(classes) and (is_tested := np.isin(gold, fold.test)).any():
                X_gold = take_rows(X, gold[is_tested])
                class_scores[:, is_tested] = fitted.class_scores(X_gold, classes)
    return tested, predicted, class_scores


def _find_gold(X: Any, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The target rows that the sources are ranked on, and a cluster for each."""
    gold = np.flatnonzero(rows.labeled_target)
    if rows.times is not None:
        starts = [
            np.quantile(rows.times[rows.codes == code], 0.1) for code in range(rows.n_sources)
        ]
        gold = gold[rows.times[gold] > max(starts)]
    labels, y_gold = np.unique(rows.labels_of(gold), return_inverse=True)
    if len(labels) < 2:
        kind = "value" if rows.classes is None else "class"
        found = f"only the {kind} {list_values(labels)}" if len(labels) else "no labelled rows"
        found += " after the sources' first rows" * (rows.times is not None)
        raise ValueError(
            f"The target {rows.target!r} has {found}, but sources are ranked on target labels "
            "that differ. Label some target rows, or compare the domains with "
            "bounds.proxy_a_distance."
        )
    copies = find_copies(Table.read(take_rows(X, gold)))
    gold = gold[np.sort(np.unique(copies * len(gold) + y_gold, return_index=True)[1])]
    clusters = np.unique(rows.clusters[gold], return_inverse=True)[1]
    if rows.groups is not None:
        check_enough_groups(clusters, "labelled target rows")
    elif rows.times is not None:
        clusters = time_blocks(rows.times[gold], _RUNS_IN_TIME)
    return gold, clusters


def _a_distance(model: SourceModel, X_source: Any, X_target: Any) -> float:
    try:
        return proxy_a_distance(*_without_rare_columns(X_source, X_target), random_state=model.seed)
    except ValueError:
        # Neither texts nor finite numbers. A classifier of the user's knows how to read these
        # rows, but one that tunes itself would take far too long for a side remark.
        reader = meta.unfitted_copy(model).set_params(classes=())
        if not is_classifier(model) or meta.tunes_itself(model.estimator):
            reader = with_features(LogisticRegression(max_iter=1000), X_source)
        with without_refusals():
            return proxy_a_distance(X_source, X_target, estimator=reader, random_state=model.seed)


def _without_rare_columns(X_a: Any, X_b: Any) -> tuple[Any, Any]:
    """A sparse column set in one row or none says nothing on held-out rows, but costs time."""
    if not sparse.issparse(X_a):
        return X_a, X_b
    repeated = np.bincount(np.append(X_a.indices, X_b.indices), minlength=X_a.shape[1]) >= 2
    return (X_a[:, repeated], X_b[:, repeated]) if repeated.any() else (X_a, X_b)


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
