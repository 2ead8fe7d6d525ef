"""The steps of Algorithm 1: fitting and querying the learner, and inferring the weak labels."""

from typing import Any

import numpy as np
from scipy.special import softmax

from easyadapt._core import DomainReader, count_rows, list_values, match_class_shares, take_rows
from easyadapt._core.meta import (
    call_for_classes,
    fit_classifier,
    parts_of,
    takes_unlabeled,
    tunes_itself,
)
from easyadapt.bootstrap._sequences import BioChain

_CONVENTION_DEFAULTS = {"target_domain": None, "unlabeled_label": None, "handle_unknown": "error"}
#: Only the prior may forbid a label: a model's zero is raised to this.
LEAST_PROBABILITY = np.finfo(np.float64).eps


def share_convention(wrapper: Any, learner: Any) -> tuple[Any, Any]:
    """Return ``target_domain`` and ``unlabeled_label``, whether set on the wrapper or inside.

    The learner's easyadapt parts are changed to agree, so that nothing has to be set twice.
    """
    parts = [p for p in parts_of(learner, frozen=False) if isinstance(p, DomainReader)]
    agreed = {}
    for name, default in _CONVENTION_DEFAULTS.items():
        given = [getattr(part, name) for part in (wrapper, *parts)]
        given = [value for value in given if value is not None and value != default]
        if any(value != given[0] for value in given[1:]):
            raise ValueError(
                f"The wrapper and its estimator disagree on {name} ({list_values(given)}). Set it "
                "on the wrapper only."
            )
        agreed[name] = given[0] if given else default
    for part in parts:
        part.set_params(**{k: v for k, v in agreed.items() if k in part.get_params(deep=False)})
    return agreed["target_domain"], agreed["unlabeled_label"]


def fit_learner(
    learner: Any,
    X: Any,
    columns: np.ndarray,
    weights: np.ndarray,
    domains: np.ndarray | None,
    classes: np.ndarray,
    is_inferred: np.ndarray,
) -> Any:
    """Fit a clone to the labels ``classes[columns]``, where -1 is none; ``None`` for one class.

    A learner that estimates its errors is told that the inferred labels are no random sample.
    """
    labeled = columns >= 0
    if len(np.unique(columns[labeled & (weights > 0)])) < 2:
        return None
    y = classes[columns]
    if not labeled.all():
        if takes_unlabeled(learner):  # it can use unlabelled rows
            y = np.where(labeled, y.astype(object), np.array(None))
        else:
            X, y, weights = take_rows(X, labeled), y[labeled], weights[labeled]
            domains, is_inferred = (
                None if domains is None else domains[labeled],
                is_inferred[labeled],
            )
    chosen = is_inferred if tunes_itself(learner) else None
    return fit_classifier(
        learner, X, y, classes, sample_domain=domains, sample_weight=weights, chosen=chosen
    )


def class_probabilities(
    model: Any, X: Any, domains: Any, classes: np.ndarray, met: np.ndarray | None = None
) -> np.ndarray:
    """One column per class. Given those that it has ``met``, the others get the odds of a guess."""
    if model is None:
        return np.full((count_rows(X), len(classes)), 1 / len(classes))
    probabilities = call_for_classes(model, "predict_proba", X, classes, domains).astype(float)
    return probabilities if met is None else np.where(met, met.mean() * probabilities, 1 / len(met))


def log_posterior(
    probabilities: np.ndarray,
    prior: np.ndarray,
    rule: str,
    shares: np.ndarray | None,
    weights: np.ndarray,
) -> np.ndarray:
    """CWBPP's inference, up to a constant for each row: the model's beliefs with the prior's."""
    with np.errstate(divide="ignore"):
        scores = np.log(RULES[rule](np.maximum(probabilities, LEAST_PROBABILITY), prior))
    return scores if shares is None else scores + match_class_shares(scores, shares, weights)


def infer_labels(
    probabilities: np.ndarray,
    prior: np.ndarray,
    *,
    rule: str,
    shares: np.ndarray | None,
    weights: np.ndarray,
    chain: BioChain | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's class column and its confidence. ``weights`` count towards the shares."""
    log_scores = log_posterior(probabilities, prior, rule, shares, weights)
    if chain is None:
        labels = log_scores.argmax(axis=1)
    else:
        labels, log_scores = chain.viterbi(log_scores), chain.log_marginals(log_scores)
    chosen = np.arange(len(labels)), labels
    confidence = softmax(log_scores, axis=1) if rule == "product" else _sum(probabilities, prior)
    # A tie is broken by the order of the classes, which is nothing to learn from.
    tied = (log_scores == log_scores[chosen][:, None]).sum(axis=1) > 1
    return labels, np.where(tied, 0.0, confidence[chosen])


def _product(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """p·q, which is Bayes' rule once normalised."""
    return p * q


def _sum(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The authors' scores: p + q for a graded prior, p under a mask, 1 for a known label."""
    allowed = q > 0
    is_mask = (~allowed | np.isclose(q, q.max(axis=1, keepdims=True))).all(axis=1, keepdims=True)
    is_known = allowed.sum(axis=1, keepdims=True) == 1
    return allowed * np.where(is_known, 1.0, np.where(is_mask, p, p + q))


RULES = {"product": _product, "sum": _sum}
