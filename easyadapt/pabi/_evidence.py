"""The scores that rank sources, measured on the gold target rows.

For classes it is PABI's KL form. Without a source, the belief about a row's label is the class
shares, π₀. A source model's class scores z tilt it to π̃₀ = softmax(ln π₀ + slope · z + offsets).
The slope and the offsets are fitted on the gold rows, because a few target labels do suffice to fix
a model's scale and thresholds. The cost of fitting them is charged to the source, so no source is
ever perfect. PABI has no formula for regression, where the squared error takes the KL's place.
"""

import math
from typing import Any

import numpy as np
from scipy.optimize import minimize

from easyadapt._resampling import log_loss
from easyadapt.pabi._forms import ROUNDING, entropy, reduction_score

#: Standard deviations of the Gaussian priors, in log-odds: weak on the slope of unit-spread scores,
#: and firm enough on the offsets that a source with the right threshold beats one without.
_SLOPE_SCALE, _OFFSET_SCALE = 5.0, 1.0
#: Randomly labelled rows in each resample. As in the "plus four" interval of a proportion, they
#: stand for the mistakes that a small sample happens not to show.
_N_PRIOR_ROWS = 4


def score_with_resamples(
    class_scores: np.ndarray, gold: np.ndarray, clusters: np.ndarray, n_resamples: int, seed: int
) -> tuple[float, np.ndarray]:
    """Return the score, and its values under a Bayesian bootstrap of the gold rows.

    ``class_scores`` has shape (n_classes, n_rows) and ``gold`` holds each row's class position.
    Random weights, unlike drawn rows, never lose a rare class. Equal seeds give equal weights, so
    the resamples of different sources are paired. The rows of a cluster share their weight.
    """
    n_classes, n_rows = class_scores.shape
    class_scores = class_scores - class_scores.mean(axis=0)
    spread = math.sqrt(class_scores.var(axis=1).sum())
    if spread <= ROUNDING * np.abs(class_scores).max():
        return 0.0, np.zeros(n_resamples)
    class_scores /= spread
    score, fitted = _kl_score(class_scores, gold, np.ones(n_rows), np.zeros(n_classes + 1))
    rng, resampled = np.random.default_rng(seed), np.empty(n_resamples)
    clusters = np.r_[clusters, clusters.max() + 1 + np.arange(_N_PRIOR_ROWS)]
    for i in range(n_resamples):  # the rows and a few randomly labelled copies
        z = np.hstack([class_scores, class_scores[:, rng.integers(n_rows, size=_N_PRIOR_ROWS)]])
        labels = np.append(gold, rng.integers(n_classes, size=_N_PRIOR_ROWS))
        weights = rng.dirichlet(np.ones(clusters.max() + 1))[clusters]
        resampled[i] = _kl_score(z, labels, weights / weights.mean(), fitted)[0]
    return score, resampled


def regression_score_with_resamples(
    predicted: np.ndarray, gold: np.ndarray, clusters: np.ndarray, n_resamples: int, seed: int
) -> tuple[float, np.ndarray]:
    """The same for regression: S² = 1 − the model's squared error / that of the mean.

    Both errors leave each row out. The predictions count as they are, or after a slope and an
    offset, whichever errs less.
    """
    n_rows, z, centred = len(gold), predicted - predicted.mean(), gold - gold.mean()
    if z.std() <= ROUNDING * np.abs(predicted).max():
        return 0.0, np.zeros(n_resamples)
    slope, leverage = z @ centred / (z @ z), 1 / n_rows + z**2 / (z @ z)
    of_line = ((centred - slope * z) / np.maximum(1 - leverage, ROUNDING)) ** 2
    of_line[leverage > 1 - 1e-9] = centred @ centred  # the other rows fix no slope
    of_model = min(of_line, (gold - predicted) ** 2, key=np.sum)
    of_mean = (centred / (1 - 1 / n_rows)) ** 2
    generator = np.random.default_rng(seed)
    draws = (generator.exponential(size=clusters.max() + 1)[clusters] for _ in range(n_resamples))
    ratios = [of_model.sum() / of_mean.sum(), *(w @ of_model / (w @ of_mean) for w in draws)]
    scores = np.sqrt(np.maximum(1 - np.array(ratios), 0))
    scores = np.sign(slope) * scores + 0.0  # adding turns -0.0 into 0.0
    return float(scores[0]), scores[1:]


def _kl_score(z: np.ndarray, gold: np.ndarray, weights: Any, start: Any) -> tuple[float, Any]:
    """S² = 1 − KL(π*‖π̃₀)/KL(π*‖π₀), with the sign of the slope; and the fitted parameters."""
    shares = np.bincount(gold, weights) / len(gold)

    def divergence(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """KL(π*‖π̃₀), here the log loss, plus the cost of the parameters; and its gradient."""
        slope, offsets = _SLOPE_SCALE * parameters[0], _OFFSET_SCALE * parameters[1:]
        loss, residuals = log_loss(slope * z.T + (np.log(shares) + offsets), gold, weights)
        gradient = np.r_[_SLOPE_SCALE * np.vdot(residuals.T, z), _OFFSET_SCALE * residuals.sum(0)]
        return float(loss + parameters @ parameters / 2), gradient + parameters

    best = minimize(divergence, start, jac=True, method="L-BFGS-B")
    score = reduction_score(best.fun, len(gold) * entropy(shares))
    return (math.copysign(score, best.x[0]) if score > 0 else 0.0), best.x
