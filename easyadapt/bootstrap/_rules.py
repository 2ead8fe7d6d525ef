"""Lines 4 and 5 of Algorithm 1: a label and a confidence from the model and the prior."""

import numpy as np
from scipy.special import softmax

from easyadapt._core import match_class_shares
from easyadapt.bootstrap._sequences import BioChain

#: Only the prior may forbid a label: a model's zero is raised to this.
LEAST_PROBABILITY = np.finfo(np.float64).eps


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
    evidence = RULES[rule](np.maximum(probabilities, LEAST_PROBABILITY), prior)
    with np.errstate(divide="ignore"):
        log_scores = np.log(evidence)
    if shares is not None:
        log_scores += match_class_shares(log_scores, shares, weights)
    if chain is None:
        labels = log_scores.argmax(axis=1)
    else:
        labels, log_scores = chain.viterbi(log_scores), chain.log_marginals(log_scores)
    chosen = np.arange(len(labels)), labels
    confidence = (softmax(log_scores, axis=1) if rule == "product" else evidence)[chosen]
    # A tie is broken by the order of the classes, which is nothing to learn from.
    tied = (log_scores == log_scores[chosen][:, None]).sum(axis=1) > 1
    return labels, np.where(tied, 0.0, confidence)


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
