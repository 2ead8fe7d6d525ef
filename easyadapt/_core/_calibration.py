"""Turn scores into log-odds with one temperature and an offset per class."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

# A prior on the spread of the log-odds. With few rows it keeps the temperature from running to
# infinity on a lucky sample, or to zero on an unlucky one.
_TYPICAL_SPREAD, _LOG_SPREAD_DOUBT = 2.0, 0.75


class Calibration(NamedTuple):
    slope: float
    offsets: np.ndarray  # one per output

    def of_scores(self, scores: np.ndarray) -> np.ndarray:
        return self.slope * scores + self.offsets

    def of_weights(self, weights: np.ndarray) -> np.ndarray:
        weights = self.slope * weights
        weights[..., -1] += self.offsets
        return weights


def per_class(scores: np.ndarray) -> np.ndarray:
    """A column for each class; the single score of two classes is that of the second."""
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores


def calibrate(
    scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, offset_doubt: float
) -> tuple[Calibration, float]:
    """Fit to held-out scores, with offsets of about ``offset_doubt``; also return the log loss."""
    spread = float(np.sqrt(scores.var(axis=0).mean())) or 1.0
    standard = scores / spread
    truth = labels[:, None] == np.arange(max(scores.shape[1], 2))

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        sharpened, offsets = np.exp(parameters[0]) * standard, parameters[1:]
        log_proba = log_softmax(per_class(sharpened + offsets), axis=1)
        residuals = (weights[:, None] * (np.exp(log_proba) - truth))[:, -len(offsets) :]
        gradient = np.r_[np.sum(residuals * sharpened), residuals.sum(axis=0)]
        surprise = (parameters - expected) / doubts
        return surprise @ surprise / 2 - weights @ log_proba[truth], gradient + surprise / doubts

    expected = np.r_[np.log(_TYPICAL_SPREAD), np.zeros(scores.shape[1])]
    doubts = np.r_[_LOG_SPREAD_DOUBT, np.full(scores.shape[1], offset_doubt)]
    bounds = [(-10, 10)] + [(None, None)] * scores.shape[1]
    best = minimize(loss_and_gradient, expected, jac=True, method="L-BFGS-B", bounds=bounds)
    return Calibration(float(np.exp(best.x[0])) / spread, best.x[1:]), float(best.fun)
