"""Weights for the candidates, and the calibration of their weighted sum."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from easyadapt._core import Calibration
from easyadapt.auto._judge import TRUST, Candidate, Judge, Verdict

#: A weight below this is not worth a fit on all rows.
_SMALLEST_WEIGHT = 0.04


@dataclass(frozen=True)
class Blend:
    """The result: ``verdict`` calibrates the weighted sum of the members' calibrated scores."""

    weights: dict[Candidate, float]  # of the members, summing to 1
    verdict: Verdict

    def factor(self, member: Candidate) -> float:
        """What multiplies a member's own scores in the result."""
        slope = member.verdict.calibration.slope
        return self.verdict.calibration.slope * self.weights[member] * slope

    @property
    def offsets(self) -> np.ndarray:
        """What is added to the members' scores, once they are multiplied and summed."""
        own = sum(w * member.verdict.calibration.offsets for member, w in self.weights.items())
        return self.verdict.calibration.of_scores(np.asarray(own))


def blend(judge: Judge, candidates: list[Candidate], bootstrapped_share: float = 0.5) -> Blend:
    """Average each family's settings by their evidence, then stack the families.

    Near-ties share the vote, where picking the best would let luck choose. Before any evidence,
    a family that has bootstrapped gives that form ``bootstrapped_share`` of its weight.
    """
    groups: dict[tuple, list[Candidate]] = {}
    for candidate in candidates:
        groups.setdefault((candidate.family, candidate.bootstrapped), []).append(candidate)
    within, scores, priors = [], [], []
    for (family, bootstrapped), group in groups.items():
        within.append(softmax([-candidate.cost for candidate in group]))
        scores.append(np.tensordot(within[-1], [c.verdict.scores for c in group], 1))
        share = bootstrapped_share if bootstrapped else 1 - bootstrapped_share
        priors.append(family.prior_weight * (share if (family, True) in groups else 1))

    weights: dict[Candidate, float] = {}
    doubts = np.array([family.weight_doubt for family, _ in groups])
    stacked = stack(judge, np.array(scores), np.array(priors), doubts)
    for group, shares, total in zip(groups.values(), within, stacked, strict=True):
        if total >= min(_SMALLEST_WEIGHT, stacked.max()):
            shares = shares * (total * shares >= min(_SMALLEST_WEIGHT, total * shares.max()))
            weights |= zip(group, (total * shares / shares.sum()).tolist(), strict=True)
    total = sum(weights.values())
    weights = {candidate: weight / total for candidate, weight in weights.items() if weight}
    mean = np.asarray(sum(weight * member.verdict.scores for member, weight in weights.items()))
    return Blend(weights, _recalibrate(judge, mean))


def stack(
    judge: Judge, scores: np.ndarray, priors: np.ndarray, doubts: np.ndarray | float = 1.0
) -> np.ndarray:
    """Weights for stacked held-out scores that sum to 1, shrunk toward ``priors``."""
    if len(priors) == 1:
        return np.ones(1)
    sharpens = judge.scoring.kind != "numbers"

    def cost_and_gradient(moves: np.ndarray) -> tuple[float, np.ndarray]:
        weights = softmax(np.log(priors) + doubts * moves[1:])
        sharpness = np.exp(0.3 * sharpens * moves[0])
        mean = sharpness * np.tensordot(weights, scores, 1)
        loss, residuals = judge.scoring.loss(mean, judge.y, judge.weights)
        pulls = sharpness * np.tensordot(scores, residuals, 2)
        gradient = np.r_[
            0.3 * sharpens * weights @ pulls, doubts * weights * (pulls - weights @ pulls)
        ]
        return TRUST * loss + moves @ moves / 2, TRUST * gradient + moves

    moves = minimize(cost_and_gradient, np.zeros(len(priors) + 1), jac=True, method="L-BFGS-B").x
    return softmax(np.log(priors) + doubts * moves[1:])


def _recalibrate(judge: Judge, mean: np.ndarray) -> Verdict:
    """A mean of calibrated models is too modest; and absolute errors call for the median."""
    if not judge.scoring.is_absolute:
        return judge.verdict(mean, doubt=1e-3)
    residuals = judge.y - mean[:, 0]
    order = np.argsort(residuals)
    middle = np.searchsorted(judge.weights[order].cumsum(), judge.weights.sum() / 2)
    calibration = Calibration(1.0, residuals[order[middle], None])
    moved = judge.verdict(calibration.of_scores(mean))
    return Verdict(mean, calibration, moved.loss, moved.error)
