"""Label shift: whether the unlabelled rows' class proportions are the intended ones."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from easyadapt.auto._stacking import _defaults as defaults


@dataclass(frozen=True)
class LabelShift:
    proportions: np.ndarray  # of the classes among the unlabelled rows
    is_shifted: bool  # they differ from those that the model is meant for
    is_known: bool = False  # the user gave them
    is_clear: bool = False  # enough to advise fitting for them


def smoothed_proportions(labels: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    """Class proportions with half a row added to each, so that none is zero."""
    totals = np.bincount(labels, weights / weights.mean(), n_classes) + 0.5
    return totals / totals.sum()


def measure_label_shift(
    proba: np.ndarray,
    weights: np.ndarray,
    held_out_proba: np.ndarray,
    held_out_weights: np.ndarray,
    proportions: np.ndarray,
    are_known: bool,
) -> LabelShift:
    """Compare the unlabelled rows' mean probabilities with those of held-out target rows."""
    expected = np.average(held_out_proba, axis=0, weights=held_out_weights)
    excess = np.average(proba, axis=0, weights=weights) - expected
    variance = np.average((held_out_proba - expected) ** 2, axis=0, weights=held_out_weights)
    variance = np.maximum(variance, proba.var(axis=0))
    n_unlabeled = weights.sum() ** 2 / (weights @ weights)
    error = np.sqrt(variance * (1 / held_out_weights.sum() + 1 / n_unlabeled))
    n_tests = 1 if len(proportions) == 2 else len(proportions)
    limit = norm.isf(defaults.SHIFT_FALSE_ALARM_RATE / 2 / n_tests) * error + 1e-9
    if (evidence := float(np.max(np.abs(excess) / limit))) > 1:
        # With a weak classifier EM runs to an extreme on noise, so a narrow finding moves little.
        move = _reestimate_proportions(proba, weights, proportions) - proportions
        return LabelShift(proportions + (1 - evidence**-3) * move, True, is_clear=evidence > 1.7)
    if are_known:
        return LabelShift(proportions, False, is_known=True)
    # The held-out rows show by how much the probabilities overrate each class, if it has enough.
    n_rows = held_out_weights.sum()
    credence = n_rows / (n_rows + defaults.ROWS_PER_CLASS * (len(proportions) - 1))
    corrected = np.maximum(
        expected + excess + credence * (proportions - expected), (expected + excess) / 2
    )
    corrected = np.maximum(corrected, 1e-9)
    return LabelShift(corrected / corrected.sum(), False)


def guess_label_shift(
    proba: np.ndarray, weights: np.ndarray, proportions: np.ndarray
) -> LabelShift:
    """Without target labels, label shift looks like any other shift: so none is allowed."""
    predicted = np.bincount(proba.argmax(axis=1), weights / weights.sum(), len(proportions))
    by_chance = np.sqrt(proportions * (1 - proportions) / len(weights)).sum() * 0.4
    is_shifted = bool(
        np.abs(predicted - proportions).sum() / 2 > defaults.SHIFT_TOLERANCE + by_chance
    )
    return LabelShift(predicted if is_shifted else proportions, is_shifted)


def _reestimate_proportions(
    proba: np.ndarray, weights: np.ndarray, proportions: np.ndarray
) -> np.ndarray:
    """The EM estimate of Saerens, Latinne and Decaestecker (2002)."""
    likelihood, estimate = proba / proportions, proportions
    for _ in range(30):
        posterior = likelihood * estimate
        estimate = weights @ (posterior / posterior.sum(axis=1, keepdims=True)) + 0.5
        estimate /= estimate.sum()
    return estimate
