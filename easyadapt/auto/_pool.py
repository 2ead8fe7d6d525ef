"""What the unlabelled rows are like, and learning from labels inferred for them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from scipy.stats import norm

from easyadapt._core import match_class_shares, most_confident, per_class
from easyadapt.auto._recipes import Problem, Recipe, fit_recipe

#: The most confident part of each class that each round learns from. The last tenth is mostly
#: noise, which the model would only memorise.
_FRACTIONS = (0.35, 0.6, 0.8, 0.9)
_ROUNDS_AVERAGED = 2
#: The chance of calling a pool lopsided that was drawn like the labelled rows.
_FALSE_ALARM_RATE = 0.02
#: Without target labels: the share of the pool that may be off before it counts as lopsided.
_BLIND_TOLERANCE = 0.08


class Pool(NamedTuple):
    shares: np.ndarray  # of the classes among the unlabelled rows
    is_lopsided: bool  # they differ from the shares that the model is meant for


def smoothed_shares(labels: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    """Class shares with half a row added to each, so that none is zero."""
    totals = np.bincount(labels, weights / weights.mean(), n_classes) + 0.5
    return totals / totals.sum()


def to_proba(scores: np.ndarray) -> np.ndarray:
    return softmax(per_class(scores), axis=1)


def compare_pool(
    pool_proba: np.ndarray,
    pool_weights: np.ndarray,
    held_out_proba: np.ndarray,
    held_out_weights: np.ndarray,
    shares: np.ndarray,
    shares_are_known: bool,
) -> Pool:
    """Compare the pool's mean probabilities with those of held-out labelled target rows."""
    expected = np.average(held_out_proba, axis=0, weights=held_out_weights)
    excess = np.average(pool_proba, axis=0, weights=pool_weights) - expected
    variance = np.average((held_out_proba - expected) ** 2, axis=0, weights=held_out_weights)
    variance = np.maximum(variance, pool_proba.var(axis=0))
    n_pool = pool_weights.sum() ** 2 / (pool_weights @ pool_weights)
    error = np.sqrt(variance * (1 / held_out_weights.sum() + 1 / n_pool))
    n_tests = 1 if len(shares) == 2 else len(shares)
    if (np.abs(excess) > norm.isf(_FALSE_ALARM_RATE / 2 / n_tests) * error + 1e-9).any():
        return Pool(_reestimate_shares(pool_proba, pool_weights, shares), True)
    # Drawn alike, so the pool shows which way the labelled sample happens to lean.
    corrected = np.maximum(shares + excess, shares / 2)
    return Pool(shares if shares_are_known else corrected / corrected.sum(), False)


def guess_pool(pool_proba: np.ndarray, pool_weights: np.ndarray, shares: np.ndarray) -> Pool:
    """Without target labels, a shift of shares looks like any other shift: trust only none."""
    predicted = np.bincount(
        pool_proba.argmax(axis=1), pool_weights / pool_weights.sum(), len(shares)
    )
    is_lopsided = bool(np.abs(predicted - shares).sum() / 2 > _BLIND_TOLERANCE)
    return Pool(predicted if is_lopsided else shares, is_lopsided)


def _reestimate_shares(proba: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The EM estimate of Saerens, Latinne and Decaestecker (2002)."""
    likelihood, estimate = proba / shares, shares
    for _ in range(30):
        posterior = likelihood * estimate
        estimate = weights @ (posterior / posterior.sum(axis=1, keepdims=True)) + 0.5
        estimate /= estimate.sum()
    return estimate


def bootstrap(
    problem: Problem,
    recipe: Recipe,
    scores: np.ndarray,
    pool: Pool,
    shares: np.ndarray,
    held_out: np.ndarray | None = None,
) -> np.ndarray:
    """Self-train from the pool's first ``scores``; return the mean of the last rounds' weights.

    Inferred labels are held to the pool's class shares, and weighted towards ``shares``.
    """
    rows, unlabeled = problem.rows, ~problem.rows.labeled
    assert rows.classes is not None
    X_pool, pool_weights = problem.X[unlabeled], rows.weights[unlabeled]
    class_weights = shares / pool.shares if pool.is_lopsided else np.ones(len(shares))
    y, weights = np.empty(len(unlabeled), dtype=rows.y.dtype), rows.weights.copy()
    y[rows.labeled] = rows.y
    rounds = []
    for fraction in _FRACTIONS:
        scores = per_class(scores)
        scores = scores + match_class_shares(scores, pool.shares, pool_weights)
        labels, ranked = scores.argmax(axis=1), np.sort(scores, axis=1)
        confident = most_confident(labels, ranked[:, -1] - ranked[:, -2], fraction)
        y[unlabeled] = rows.classes[labels]
        weights[unlabeled] = confident * pool_weights * class_weights[labels] / class_weights.max()
        inferred = replace(rows, labeled=np.ones_like(unlabeled), y=y, weights=weights)
        rounds.append(fit_recipe(replace(problem, rows=inferred), recipe, held_out))
        scores = X_pool @ rounds[-1][rows.n_sources, :, :-1].T + rounds[-1][rows.n_sources, :, -1]
    return np.mean(rounds[-_ROUNDS_AVERAGED:], axis=0)
