"""Weights for the candidates, and the calibration of their weighted sum."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from easyadapt._resampling import Calibration, calibrate
from easyadapt.auto._stacking import _defaults as defaults
from easyadapt.auto._stacking._cross_validation import Candidate, CrossValidation, Evaluation


@dataclass(frozen=True)
class Blend:
    """The result: ``evaluation`` calibrates the weighted sum of the candidates' scores."""

    weights: dict[Candidate, float]  # of the candidates, summing to 1
    evaluation: Evaluation

    def factor(self, candidate: Candidate) -> float:
        """What multiplies a candidate's raw scores in the result."""
        slope = candidate.evaluation.calibration.slope
        return self.evaluation.calibration.slope * self.weights[candidate] * slope

    @property
    def offsets(self) -> np.ndarray:
        """What is added to the candidates' scores, once they are multiplied and summed."""
        offsets = [w * c.evaluation.calibration.offsets for c, w in self.weights.items()]
        return self.evaluation.calibration.of_scores(np.sum(offsets, axis=0))


def blend(
    cv: CrossValidation, candidates: list[Candidate], self_trained_share: float = 0.5
) -> Blend:
    """Average each family's candidates by their evidence, then stack the families.

    Near-ties share the vote, where picking the best would let luck choose. Before any evidence,
    a family that has self-trained gives that form ``self_trained_share`` of its weight.
    """
    groups: dict[tuple, list[Candidate]] = {}
    for candidate in candidates:
        form = candidate.family, candidate.is_self_trained, candidate.uses_weak_labels
        groups.setdefault(form, []).append(candidate)
    within, scores, priors = [], [], []
    for (family, is_self_trained, is_weak), group in groups.items():
        costs = np.array([candidate.cost for candidate in group])
        is_best = np.eye(len(group))[costs.argmin()]
        within.append(is_best if family.is_expensive else softmax(-costs))
        scores.append(np.tensordot(within[-1], [c.evaluation.scores for c in group], 1))
        share = self_trained_share if is_self_trained else 1 - self_trained_share
        share = share if (family, True, False) in groups else 1
        priors.append(family.weak_prior if is_weak else family.prior * share)

    weights: dict[Candidate, float] = {}
    prior_sds = np.array([family.prior_sd for family, *_ in groups])
    stacked = stack_scores(cv, np.array(scores), np.array(priors), prior_sds)
    for group, parts, total in zip(groups.values(), within, stacked, strict=True):
        if total >= min(defaults.SMALLEST_WEIGHT, stacked.max()):
            kept = parts * (total * parts >= min(defaults.SMALLEST_WEIGHT, total * parts.max()))
            weights |= zip(group, (total * kept / kept.sum()).tolist(), strict=True)
    total = sum(weights.values())
    weights = {candidate: weight / total for candidate, weight in weights.items() if weight}
    mean = np.asarray(
        sum(weight * candidate.evaluation.scores for candidate, weight in weights.items())
    )
    are_log_odds = all(candidate.member.gives_log_odds for candidate in weights)
    return Blend(weights, _recalibrate(cv, mean, are_log_odds))


def stack_scores(
    cv: CrossValidation, scores: np.ndarray, priors: np.ndarray, prior_sds: np.ndarray | float = 1.0
) -> np.ndarray:
    """Weights for stacked held-out scores that sum to 1, shrunk toward ``priors``."""
    if len(priors) == 1:
        return np.ones(1)
    sharpness_sd = defaults.SHARPNESS_SD * (cv.scoring.kind != "numbers")

    def cost_and_gradient(moves: np.ndarray) -> tuple[float, np.ndarray]:
        weights = softmax(np.log(priors) + prior_sds * moves[1:])
        sharpness = np.exp(sharpness_sd * moves[0])
        mean = sharpness * np.tensordot(weights, scores, 1)
        loss, residuals = cv.scoring.loss(mean, cv.y, cv.weights)
        derivatives = sharpness * np.tensordot(scores, residuals, 2)
        gradient = np.r_[
            sharpness_sd * weights @ derivatives,
            prior_sds * weights * (derivatives - weights @ derivatives),
        ]
        return (
            defaults.LIKELIHOOD_POWER * loss + moves @ moves / 2,
            defaults.LIKELIHOOD_POWER * gradient + moves,
        )

    moves = minimize(cost_and_gradient, np.zeros(len(priors) + 1), jac=True, method="L-BFGS-B").x
    return softmax(np.log(priors) + prior_sds * moves[1:])


def _recalibrate(cv: CrossValidation, mean: np.ndarray, are_log_odds: bool) -> Evaluation:
    """A mean of calibrated models is too modest; and absolute errors call for the median."""
    if cv.scoring.kind != "numbers":
        offset_sd = max(1e-3, cv.least_offset_sd)
        return cv.assess(mean, calibrate(mean, cv.y, cv.weights, offset_sd, 0.0, are_log_odds)[0])
    residuals = (cv.y - mean[:, 0]) * cv.scoring.is_absolute
    order = np.argsort(residuals)
    middle = np.searchsorted(cv.weights[order].cumsum(), cv.weights.sum() / 2)
    return cv.assess(mean, Calibration(1.0, residuals[order[middle], None]))
