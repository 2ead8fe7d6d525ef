"""Turn scores into log-odds with one temperature and an offset per class."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

# A prior on the spread of the log-odds. With few rows it keeps the temperature from running to
# infinity on a lucky sample, or to zero on an unlucky one.
_TYPICAL_SPREAD, _LOG_SPREAD_SD = 2.0, 0.75
#: Scores that are log-odds already keep their spread, with this prior standard deviation.
_LOG_SPREAD_SD_OF_LOG_ODDS = 0.1
#: With several labels per row, how far they may all move together, in log-odds.
_COMMON_OFFSET_SD = 5.0


@dataclass(frozen=True)
class Calibration:
    slope: float
    offsets: np.ndarray  # one per output

    def of_scores(self, scores: np.ndarray) -> np.ndarray:
        return self.slope * scores + self.offsets


def per_class(scores: np.ndarray) -> np.ndarray:
    """A column for each class; the single score of two classes is that of the second."""
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores


def as_outputs(per_class: np.ndarray) -> np.ndarray:
    """Log-odds from something with an entry for each class along its first axis."""
    return per_class[1:] - per_class[:1] if len(per_class) == 2 else per_class - per_class.mean(0)


def log_loss(
    scores: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """The summed loss of log-odds, and its gradient. ``labels`` are positions, or a 0/1 matrix."""
    if labels.ndim == 2 or scores.shape[1] == 1:
        truth = labels.reshape(scores.shape)
        losses, residuals = np.logaddexp(0, (1 - 2 * truth) * scores), expit(scores) - truth
        return float(weights @ losses.sum(axis=1)), weights[:, None] * residuals
    shifted, right = scores - scores.max(axis=1, keepdims=True), (np.arange(len(labels)), labels)
    residuals = np.exp(shifted)
    totals = residuals.sum(axis=1)
    residuals /= totals[:, None]
    residuals[right] -= 1
    return float(weights @ (np.log(totals) - shifted[right])), weights[:, None] * residuals


def calibrate(
    scores: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    offset_sd: float,
    expected_offsets: np.ndarray | float = 0.0,
    are_log_odds: bool = False,
) -> tuple[Calibration, float]:
    """Fit to held-out scores; also return the loss, with what the prior holds against the fit.

    The offsets are expected within about ``offset_sd`` of ``expected_offsets``.
    """
    is_softmax = labels.ndim == 1 and scores.shape[1] > 1
    centered = scores - scores.mean(axis=1, keepdims=True) if is_softmax else scores
    spread = float(np.sqrt(centered.var(axis=0).mean())) or 1.0
    standard, common_sd = centered / spread, _COMMON_OFFSET_SD * (labels.ndim == 2)
    usual, slope_sd = (
        (spread, _LOG_SPREAD_SD_OF_LOG_ODDS) if are_log_odds else (_TYPICAL_SPREAD, _LOG_SPREAD_SD)
    )

    # Each parameter counts its prior's standard deviations, which also conditions the search.
    def unpack(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        moves = common_sd * parameters[1] + offset_sd * parameters[2:]
        return usual * np.exp(slope_sd * parameters[0]), expected_offsets + moves

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slope, offsets = unpack(parameters)
        loss, residuals = log_loss(slope * standard + offsets, labels, weights)
        derivatives, sharpening = residuals.sum(axis=0), slope * np.vdot(residuals, standard)
        first = [slope_sd * sharpening, common_sd * derivatives.sum()]
        gradient = np.concatenate([first, offset_sd * derivatives])
        return loss + parameters @ parameters / 2, gradient + parameters

    start = np.zeros(2 + scores.shape[1])
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-6)
    slope, offsets = unpack(best.x)
    return Calibration(float(slope / spread), offsets), float(best.fun)
