"""What a fitted model makes of some rows: how sure it is, and whether its parts agree."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from easyadapt._core import DomainEstimator, count_rows, meta

#: Keeps the logarithm finite for learners, such as trees, that give a class no chance at all.
_LEAST_PROBABILITY = 1e-12
_MOST_SOURCES_ASKED = 4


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
    return features, np.mean(
        [_disagreement(last, overall, members) for members in committees], axis=0
    )


def _disagreement(
    model: Any, overall: np.ndarray, members: list[tuple[float, np.ndarray]]
) -> np.ndarray:
    """The share of the vote against a class; for numbers, how far the members stray."""

    def departure(scores: np.ndarray) -> np.ndarray:
        if not is_classifier(model):
            return (scores - overall - np.mean(scores - overall))[
                :, 0
            ] ** 2  # a shift is no disagreement
        if overall.shape[1] == 1 or _has_several_labels(model):
            return np.any((scores > 0) != (overall > 0), axis=1)
        return scores.argmax(axis=1) != overall.argmax(axis=1)

    total = sum((weight * departure(scores) for weight, scores in members), np.zeros(len(overall)))
    if is_classifier(model):
        return total
    return total / (total + total.mean() + 1e-12 * overall.var() + np.finfo(float).tiny)


def _scores(model: Any, X: Any, sample_domain: Any) -> np.ndarray:
    """A column for each class or label, or a single one for numbers and often for two classes."""
    if not is_classifier(model):
        scores = meta.call_model(model, "predict", X, sample_domain)
    elif hasattr(model, "decision_function") and not _scores_pairs(model):
        scores = meta.call_model(model, "decision_function", X, sample_domain)
    elif hasattr(model, "predict_proba"):
        proba = np.maximum(
            meta.call_model(model, "predict_proba", X, sample_domain), _LEAST_PROBABILITY
        )
        if _has_several_labels(model):
            scores = np.log(proba / np.maximum(1 - proba, _LEAST_PROBABILITY))
        else:
            scores = np.log(proba)
    else:  # it is equally sure of every row
        scores = meta.call_model(model, "predict", X, sample_domain)[:, None] == model.classes_
    return np.asarray(scores, dtype=float).reshape(count_rows(X), -1)


def _has_several_labels(model: Any) -> bool:
    return any(getattr(part, "_is_multilabel", False) for part in meta.parts_of(model))


def _scores_pairs(model: Any) -> bool:
    """A support vector machine can be set to score pairs of classes, not classes."""
    return "ovo" in meta.find_parameters(model, "decision_function_shape").values()
