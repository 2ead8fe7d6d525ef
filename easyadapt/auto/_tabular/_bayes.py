"""A Bayesian linear model on top of given scores, which learns how much each feature may say.

Each group of features has one prior variance. MacKay's update moves it from its expected value
as far as the rows demand, so a feature that clearly matters is set free and the rest stay near 0.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.special import expit, softmax

_N_STEPS = 10
#: An expected variance counts as this many well-determined weights.
_PRIOR_COUNT = 1.0
#: The degrees of freedom of the noise, whose heavy tails take the pull out of an odd outcome.
_NOISE_FREEDOM = 8


@dataclass(frozen=True)
class Posterior:
    mean: np.ndarray
    determined: np.ndarray  # for each weight: from 0, its prior decides, to 1, the rows do
    leverage: np.ndarray  # for each row: how far its fitted value follows its outcome


def solve_posterior(
    X: np.ndarray, y: np.ndarray, precisions: np.ndarray, variances: np.ndarray
) -> Posterior:
    """For noise of these ``precisions`` and weights of these prior ``variances``."""
    scales, roots = np.sqrt(variances), np.sqrt(precisions)
    A = roots[:, None] * X * scales
    is_wide = A.shape[1] > A.shape[0]
    gram = A @ A.T if is_wide else A.T @ A
    gram[np.diag_indices_from(gram)] += 1 + 1e-13 * np.trace(gram)
    factor = linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
    # The same matrix either way, from the smaller system.
    gains = linalg.cho_solve(factor, A if is_wide else A.T, check_finite=False)
    gains = gains if is_wide else gains.T
    shares = gains * A
    return Posterior(scales * ((roots * y) @ gains), shares.sum(axis=0), shares.sum(axis=1))


def _update(expected: np.ndarray, groups: np.ndarray, posterior: Posterior) -> np.ndarray:
    squares = np.bincount(groups, posterior.mean**2)[groups] + _PRIOR_COUNT * expected
    return squares / (np.bincount(groups, posterior.determined)[groups] + _PRIOR_COUNT)


def fit_numbers(
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    expected: np.ndarray,
    groups: np.ndarray,
    expected_noise: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights of the features, and each row's error had it been left out."""
    variances, noise, robust = expected, expected_noise, weights
    for _ in range(_N_STEPS):
        posterior = solve_posterior(X, y, robust / noise, variances)
        errors = y - X @ posterior.mean
        variances = _update(expected, groups, posterior)
        noise = (robust @ errors**2 + 2 * expected_noise) / (len(y) - posterior.leverage.sum() + 2)
        robust = weights / (_NOISE_FREEDOM + errors**2 / noise)
        robust *= weights.sum() / robust.sum()
    return posterior.mean, errors / np.maximum(1 - posterior.leverage, 1e-6)


def fit_classes(
    Xs: list[np.ndarray],
    offsets: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    expected: np.ndarray,
    groups: np.ndarray,
) -> np.ndarray:
    """Return each output's weights for its entry of ``Xs``, by Newton's steps on the log loss."""
    variances, coef = expected.copy(), np.zeros_like(expected)
    moves, is_binary = np.zeros_like(offsets), len(Xs) == 1
    for step in range(_N_STEPS):
        proba = expit(offsets + moves) if is_binary else softmax(offsets + moves, axis=1)
        curvature = np.maximum(proba * (1 - proba), 0.01)
        wanted, steps = moves + (truth - proba) / curvature, np.empty_like(coef)
        for k, X in enumerate(Xs):
            posterior = solve_posterior(X, wanted[:, k], weights * curvature[:, k], variances[k])
            steps[k] = posterior.mean - coef[k]
            if 0 < step < _N_STEPS - 2:  # the last steps settle the weights
                variances[k] = _update(expected[k], groups, posterior)
        change = np.column_stack([X @ move for X, move in zip(Xs, steps, strict=True)])
        # Classes that step alone overshoot together; and far from the optimum, so does Newton.
        length = min(1 if is_binary else 0.7, 3 / (np.abs(change).max() + 1e-12))
        coef, moves = coef + length * steps, moves + length * change
    return coef
