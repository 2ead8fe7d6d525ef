"""Active learning: shortlist rows by the model's uncertainty, then seek diversity."""

from copy import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from easyadapt._core import (
    DomainEstimator,
    as_array,
    as_rows,
    check_length,
    check_number,
    count_rows,
    meta,
    read_groups,
    read_mask,
    read_weak_labels,
    take_rows,
)
from easyadapt._resampling import find_equal_rows
from easyadapt.labeling._batch import pick_batch, similarities

#: So many rows are compared with each other, and at least so many for each that is picked.
_SHORTLIST, _ROWS_PER_PICK = 1200, 4
#: The row with the median margin between its best scores has an uncertainty of exp(-4).
_CERTAINTY_OF_THE_MEDIAN = 4.0
#: Powers of the uncertainty: in how much a row is worth knowing, and in how much its label tells.
_POWER_IN_WEIGHT, _POWER_IN_APPEAL = 0.5, 2.0
#: How much more a fully disputed row appeals, as a logarithm. For numbers it is the only sign.
_DISAGREEMENT_ON_CLASS, _DISAGREEMENT_ON_NUMBER = 0.5, 4.0
#: A margin shrinks by this share if every labeller disputes the prediction.
_DOUBT_OF_A_DISPUTE = 0.7
#: What a row's label is worth to the row itself, beside 1 for another that is just like it.
_SELF_WEIGHT = 0.1

#: Keeps the logarithm finite for learners, such as trees, that give a class no chance at all.
_LEAST_PROBABILITY = 1e-12
_MOST_SOURCES_ASKED = 4


def suggest_labels(
    model: Any,
    X: Any,
    n: int,
    *,
    labeled: Any = None,
    sample_domain: Any = None,
    groups: Any = None,
    weak_labels: Any = None,
) -> np.ndarray:
    """Return the positions of the ``n`` rows of ``X`` whose labels would teach the model most.

    This is active learning, in batches. It prefers rows that the model is unsure of, that its
    hypotheses for the sources or its members disagree on, that are typical of ``X``, and that are
    unlike the others in the batch. It never returns two equal rows, and always gives the same rows
    for the same input.

    The rows are no random sample. When you refit, mark them in ``chosen=``.

    Parameters
    ----------
    model : fitted classifier or regressor
        Any of this library's, also in a Pipeline or a search. It needs neither probabilities nor
        any target label.
    X : texts, data frame, array-like or sparse matrix with n_samples rows
        Target rows, as ``model.predict`` takes them.
    n : int
        How many rows to suggest.
    labeled : array-like of bool of shape (n_samples,), default=None
        Rows that have a label already. Neither they nor their copies are suggested, so ``X`` can
        be the whole training set.
    sample_domain : array-like of shape (n_samples,), str or int, default=None
        Domain of each row; the target by default.
    groups : array-like of shape (n_samples,), default=None
        Each row's person, order or ticket. The groups with the fewest picks and labels go first.
    weak_labels : array-like of shape (n_samples,) or (n_samples, n_labelers), default=None
        Imperfect labels for the same rows. Where they dispute the model, a row is less certain.

    Returns
    -------
    ndarray of int of shape (n,)
        Positions in ``X``, the most useful first. For a pandas frame, they go to ``iloc``.

    See Also
    --------
    review_threshold : Which predictions need a person.
    easyadapt.model_selection.target_learning_curve : What more target labels would gain.

    Examples
    --------
    >>> from easyadapt import CoRegularizedClassifier
    >>> from easyadapt.labeling import suggest_labels
    >>> X, y, sample_domain = [[-2], [2], [-1], [1]], [0, 1, 0, 1], [1, 1, -1, -1]
    >>> model = CoRegularizedClassifier().fit(X, y, sample_domain=sample_domain)
    >>> suggest_labels(model, [[-3], [0.1], [4], [3], [-5]], 1)  # the row at the boundary
    array([1])
    """
    meta.check_predictor("model", model)
    check_is_fitted(model)
    check_number("n", n, at_least=0, integer=True)
    n_rows = count_rows(X := as_rows(X))
    is_known = read_mask("labeled", labeled, n_rows)
    known, candidates = np.flatnonzero(is_known), np.flatnonzero(~is_known)
    if np.ndim(sample_domain):
        sample_domain = as_array(sample_domain)
        check_length("sample_domain", len(sample_domain), n_rows)
    groups = np.arange(n_rows) if groups is None else read_groups(groups, n_rows)
    n_labels = np.bincount(groups[known], minlength=n_rows)
    _check_enough(n, len(candidates), "unlabelled rows" if len(known) else "rows")
    if n == 0:
        return candidates[:0]

    def part(rows: np.ndarray) -> tuple[Any, Any]:
        return take_rows(X, rows), sample_domain[rows] if np.ndim(sample_domain) else sample_domain

    margins = None
    if is_classifier(model):
        margins = score_margins(model, *(part(candidates) if len(known) else (X, sample_domain)))
    classes = getattr(model, "classes_", None)
    if weak := read_weak_labels(weak_labels, n_rows, classes, None):
        votes = weak.count(np.asarray(classes))[candidates]
        agrees = meta.call_model(model, "predict", *part(candidates))[:, None] == classes
        disputed = np.sum(votes * ~agrees, axis=1) / np.maximum(votes.sum(axis=1), 1)
        margins = margins * (1 - _DOUBT_OF_A_DISPUTE * disputed)
    listed, weights, self_weights = _shortlist(X, candidates, known, margins, int(n))
    certainty = np.zeros(len(listed)) if margins is None else _certainty(margins, listed)
    stakes = np.exp(-np.minimum(_POWER_IN_WEIGHT * certainty, 15)) * [weights, self_weights]
    on_disagreement = _DISAGREEMENT_ON_NUMBER if margins is None else _DISAGREEMENT_ON_CLASS

    # A long list is dealt into alike parts, so that the work grows no faster than n.
    n_parts = -(-len(listed) // _SHORTLIST)
    order, picks = np.argsort(certainty, kind="stable"), np.zeros(n, dtype=np.intp)
    for number in range(min(n_parts, n)):
        piece, turns = order[number::n_parts], picks[number::n_parts]
        features, disagreement = features_and_disagreement(model, *part(candidates[listed[piece]]))
        appeal = on_disagreement * disagreement - _POWER_IN_APPEAL * certainty[piece]
        kernel, group_of = similarities(features), groups[candidates[listed[piece]]]
        of_others, of_itself = stakes[:, piece]
        batch = pick_batch(kernel, len(turns), appeal, of_others, of_itself, group_of, n_labels)
        turns[:] = piece[batch]
    return candidates[listed[picks]]


def _shortlist(
    X: Any, candidates: np.ndarray, known: np.ndarray, margins: np.ndarray | None, n: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At least ``n`` distinct rows, as positions in ``candidates``.

    Also return how many of the candidates each stands for, and how many of those are itself.
    """
    size = max(_SHORTLIST, _ROWS_PER_PICK * n)
    while True:
        listed, stands_for = _draw(len(candidates), margins, size)
        first = find_equal_rows(take_rows(X, np.r_[known, candidates[listed]]))
        first = first[len(known) :] - len(known)  # negative for the copy of a labelled row
        distinct, copy_of = np.unique(first[first >= 0], return_inverse=True)
        if len(distinct) >= n or size >= len(candidates):
            besides = " without a labelled copy" if len(known) else ""
            _check_enough(n, len(distinct), f"distinct rows{besides}")
            n_met = np.bincount(copy_of)
            each = np.bincount(copy_of, stands_for[first >= 0]) / n_met
            copies = each * np.log(n_met)  # in full, they would draw the whole batch near them
            return listed[distinct], each + copies, _SELF_WEIGHT + copies
        size *= 8


def _draw(n_rows: int, margins: np.ndarray | None, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The least sure rows, which stand for themselves, and a sample that stands for the rest."""
    if n_rows <= size:
        return np.arange(n_rows), np.ones(n_rows)
    drawn = np.random.default_rng(0).choice(n_rows, min(n_rows, 16 * size), replace=False)
    unsure = drawn[:0]
    if margins is not None:
        # The copies of a few rows may have all the smallest margins, so take other sizes too.
        varied = drawn[np.unique(margins[drawn], return_index=True)[1][: size // 3]]
        unsure = np.union1d(np.argpartition(margins, size // 3)[: size // 3], varied)
    sample = drawn[~np.isin(drawn, unsure)][: size - len(unsure)]
    counts = np.r_[np.ones(len(unsure)), np.full(len(sample), (n_rows - len(unsure)) / len(sample))]
    return np.r_[unsure, sample], counts


def _certainty(margins: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """The negative logarithm of the listed rows' uncertainty, beside the least sure one's."""
    # Each size counts once, or the copies of one row could set the scale.
    sample = np.random.default_rng(0).choice(margins, 5000) if len(margins) > 5000 else margins
    typical = np.median(np.unique(sample)) or 1
    return (margins[listed] - margins[listed].min()) * _CERTAINTY_OF_THE_MEDIAN / typical


def _check_enough(n: int, n_available: int, what: str) -> None:
    if n > n_available:
        raise ValueError(
            f"n={n} rows were asked for, but X has only {n_available} {what}. Lower n, or pass "
            "more rows."
        )


def score_margins(model: Any, X: Any, sample_domain: Any) -> np.ndarray:
    """How far each row's scores are from giving another prediction."""
    scores = _scores(model, X, sample_domain)
    if scores.shape[1] == 1:
        return np.abs(scores[:, 0])
    if _has_several_labels(model):
        return np.abs(scores).min(axis=1)
    scores = np.sort(scores, axis=1)
    return scores[:, -1] - scores[:, -2]


def features_and_disagreement(model: Any, X: Any, sample_domain: Any) -> tuple[Any, np.ndarray]:
    """The rows as the last step reads them, and how much its parts disagree on each, from 0 to 1.

    This is query by committee, among its hypotheses for the sources and among its members.
    """
    *transformers, last = meta.fitted_steps(model)
    for step in transformers:
        X = meta.call_model(step, "transform", X, sample_domain)
    if not isinstance(last, DomainEstimator):
        return X, np.zeros(count_rows(X))
    features, sample_domain = last._read_features(X, sample_domain)
    # A stand-in that takes the features as they are, so that no text is read once per source.
    reader: Any = copy(last)
    reader._read_features = lambda features, sample_domain: (features, sample_domain)
    sources = [name for name in last.domains_.tolist() if name != last.target_domain_]
    sources = sources[:: len(sources) // (_MOST_SOURCES_ASKED + 1) + 1]
    committees = [[(1 / len(sources), _scores(reader, features, name)) for name in sources]]
    overall = _scores(reader, features, sample_domain)
    if hasattr(last, "_committee_scores"):
        if last.target_domain_ is not None and (members := reader._committee_scores(features)):
            committees.append(members)
        features = reader._predictor.as_matrix(features)
    return features, np.mean([_disagreement(last, overall, each) for each in committees], axis=0)


def _disagreement(
    model: Any, overall: np.ndarray, members: list[tuple[float, np.ndarray]]
) -> np.ndarray:
    """The share of the vote against a class; for numbers, how far the members stray."""

    def departure(scores: np.ndarray) -> np.ndarray:
        if not is_classifier(model):
            gaps = (scores - overall)[:, 0]
            return (gaps - gaps.mean()) ** 2  # a shift is no disagreement
        if overall.shape[1] == 1 or _has_several_labels(model):
            return np.any((scores > 0) != (overall > 0), axis=1)
        return scores.argmax(axis=1) != overall.argmax(axis=1)

    total = sum((weight * departure(scores) for weight, scores in members), np.zeros(len(overall)))
    if is_classifier(model):
        return total
    return total / (total + total.mean() + 1e-12 * overall.var() + np.finfo(float).tiny)


def _scores(model: Any, X: Any, sample_domain: Any) -> np.ndarray:
    """A column for each class or label, or a single one for numbers and often for two classes."""
    ask = partial(meta.call_model, model, X=X, sample_domain=sample_domain)
    # A support vector machine can be set to score pairs of classes, not classes.
    scores_pairs = "ovo" in meta.find_parameters(model, "decision_function_shape").values()
    if not is_classifier(model):
        scores = ask("predict")
    elif hasattr(model, "decision_function") and not scores_pairs:
        scores = ask("decision_function")
    elif hasattr(model, "predict_proba"):
        proba = np.maximum(ask("predict_proba"), _LEAST_PROBABILITY)
        against = np.maximum(1 - proba, _LEAST_PROBABILITY) if _has_several_labels(model) else 1
        scores = np.log(proba / against)
    else:  # it is equally sure of every row
        scores = ask("predict")[:, None] == model.classes_
    return np.asarray(scores, dtype=float).reshape(count_rows(X), -1)


def _has_several_labels(model: Any) -> bool:
    return any(getattr(part, "_is_multilabel", False) for part in meta.parts_of(model))
