"""What the unlabelled rows are like."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from easyadapt.auto import _defaults as defaults


@dataclass(frozen=True)
class Pool:
    shares: np.ndarray  # of the classes among the unlabelled rows
    is_shifted: bool  # they differ from the shares that the model is meant for
    is_known: bool = False  # the user gave them


def smoothed_shares(labels: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    """Class shares with half a row added to each, so that none is zero."""
    totals = np.bincount(labels, weights / weights.mean(), n_classes) + 0.5
    return totals / totals.sum()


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
    if (
        np.abs(excess) > norm.isf(defaults.POOL_FALSE_ALARM_RATE / 2 / n_tests) * error + 1e-9
    ).any():
        return Pool(_reestimate_shares(pool_proba, pool_weights, shares), True)
    if shares_are_known:
        return Pool(shares, False, is_known=True)
    # The held-out rows show by how much the probabilities overrate each class, if it has enough.
    n_rows = held_out_weights.sum()
    credence = n_rows / (n_rows + defaults.ROWS_PER_SHARE * (len(shares) - 1))
    corrected = np.maximum(
        expected + excess + credence * (shares - expected), (expected + excess) / 2
    )
    corrected = np.maximum(corrected, 1e-9)
    return Pool(corrected / corrected.sum(), False)


def guess_pool(pool_proba: np.ndarray, pool_weights: np.ndarray, shares: np.ndarray) -> Pool:
    """Without target labels, a shift of shares looks like any other shift: so none is allowed."""
    predicted = np.bincount(
        pool_proba.argmax(axis=1), pool_weights / pool_weights.sum(), len(shares)
    )
    by_chance = np.sqrt(shares * (1 - shares) / len(pool_weights)).sum() * 0.4
    is_shifted = bool(np.abs(predicted - shares).sum() / 2 > defaults.POOL_TOLERANCE + by_chance)
    return Pool(predicted if is_shifted else shares, is_shifted)


def _reestimate_shares(proba: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The EM estimate of Saerens, Latinne and Decaestecker (2002)."""
    likelihood, estimate = proba / shares, shares
    for _ in range(30):
        posterior = likelihood * estimate
        estimate = weights @ (posterior / posterior.sum(axis=1, keepdims=True)) + 0.5
        estimate /= estimate.sum()
    return estimate
