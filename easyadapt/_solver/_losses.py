"""The losses of one term, in the forms that the solvers need.

A label of 0 marks an agreement term. Its loss is the mean over the two copies, less its value
at z = 0: ½(ℓ(+1, z) + ℓ(−1, z)) − ℓ(1, 0). The *pull* of a term is −ℓ′(z), and its dual variable.
"""

import math

import numpy as np

from easyadapt._solver._compile import helper, kernel

SQUARED, SQUARED_HINGE, HINGE, LOGISTIC = range(4)
LOSSES = {"squared": SQUARED, "squared_hinge": SQUARED_HINGE, "hinge": HINGE, "log_loss": LOGISTIC}


@helper
def value(loss: int, y: float, z: float) -> float:
    """ℓ(y, z)."""
    if loss == SQUARED:
        return (z - y) * (z - y)
    if loss == LOGISTIC:
        tail = math.log1p(math.exp(-abs(z)))
        return tail + (max(-y * z, 0.0) if y else abs(z) / 2 - math.log(2))
    if loss == HINGE:
        return max(1 - y * z, 0.0) if y else max(abs(z) - 1, 0.0) / 2
    excess = max(1 - y * z, 0.0) if y else 1 + abs(z)
    return excess * excess if y else z * z if abs(z) <= 1 else excess * excess / 2 - 1


@helper
def conjugate(loss: int, y: float, pull: float) -> float:
    """ℓ*(−pull). With it, ℓ(y, z) + ℓ*(−pull) + pull·z is the term's share of the duality gap."""
    if loss == SQUARED:
        return pull * pull / 4 - pull * y
    largest = math.inf if loss == SQUARED_HINGE else 1.0 if y else 0.5
    if pull * y < 0 or abs(pull) > largest:
        return math.inf
    if loss == LOGISTIC:
        p = abs(pull) if y else 0.5 + pull
        entropy = -p * math.log(p) - (1 - p) * math.log1p(-p) if 0 < p < 1 else 0.0
        return -entropy if y else math.log(2) - entropy
    if loss == HINGE:
        return -pull * y if y else abs(pull)
    return pull * pull / 4 - pull * y if y or abs(pull) <= 2 else pull * pull / 2 - abs(pull) + 1


@helper
def best_pull(loss: int, y: float, free_score: float, reach: float, guess: float) -> float:
    """Solve pull = −ℓ′(free_score + reach · pull), the proximal step; ``guess`` is a nearby z."""
    if loss == SQUARED:
        return 2 * (y - free_score) / (1 + 2 * reach)
    if loss == LOGISTIC:
        return _best_logistic_pull(y, free_score, reach, guess)
    size, towards_zero = abs(free_score), -math.copysign(1.0, free_score)
    if loss == HINGE:
        reach = max(reach, 1e-300)  # an empty row has none
        if y:
            return y * min(max((1 - y * free_score) / reach, 0.0), 1.0)
        return towards_zero * min(max((size - 1) / reach, 0.0), 0.5)
    if y:
        return y * max(2 * (1 - y * free_score) / (1 + 2 * reach), 0.0)
    return towards_zero * min(2 * size / (1 + 2 * reach), (1 + size) / (1 + reach))


@helper
def _logistic_pull(y: float, z: float) -> tuple[float, float]:
    odds = math.exp(-abs(z))
    small = odds / (1 + odds)
    # Written around the smaller probability, which keeps its precision.
    pull = (y - 1) / 2 + small if z > 0 else (y + 1) / 2 - small
    return pull, small * (1 - small)


@helper
def _best_logistic_pull(y: float, free_score: float, reach: float, z: float) -> float:
    # The equation bends one way on each side of 0, so Newton's method is safe if it stops there.
    for _ in range(100):
        pull, curvature = _logistic_pull(y, z)
        step = (free_score + reach * pull - z) / (1 + reach * curvature)
        if abs(step) < 1e-5:
            return pull - curvature * step
        z = 0.0 if z * (z + step) < 0 else z + step
    return pull


@helper
def distance_to_kink(y: float, z: float) -> float:
    """How far z can move before a term of a hinge loss changes its behaviour."""
    return abs(1 - y * z) if y else abs(1 - abs(z))


@kernel
def differentiate(
    losses: tuple[int, int],
    labels: np.ndarray,
    scores: np.ndarray,
    anchors: np.ndarray,
    width: float,
    out: np.ndarray,
) -> None:
    """Write each term's value, pull, curvature and duality gap, as four rows.

    ``losses`` are those of labelled and of agreement terms. The hinge has no curvature, so its
    kinks are rounded off over ``width``, around the pulls in ``anchors``; only it has a gap.
    """
    for term in range(scores.size):
        y, z = labels[term], scores[term]
        loss = losses[0] if y else losses[1]
        out[0, term] = value(loss, y, z)
        if loss == LOGISTIC:
            pull, curvature = _logistic_pull(y, z)
        elif loss == HINGE:
            pull = best_pull(loss, y, z - width * anchors[term], width, z)
            curvature = 1 / width if 0 < abs(pull) < (1.0 if y else 0.5) else 0.0
            out[3, term] = out[0, term] + conjugate(loss, y, pull) + pull * z
        else:
            pull = best_pull(loss, y, z, 0.0, z)
            if loss == SQUARED_HINGE and (y * z >= 1 if y else abs(z) > 1):
                curvature = 0.0 if y else 1.0
            else:
                curvature = 2.0
        out[1, term], out[2, term] = pull, curvature
