"""With the target's first few labels, a model of the sources alone keeps part of the weight.

So few held-out rows tune, calibrate and count class shares worse than the sources' many do.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from easyadapt._resampling import Calibration
from easyadapt.auto import _defaults as defaults
from easyadapt.auto._member import Family
from easyadapt.auto._stack import Stack, fit_stack, sum_scores


def mix_with_source_model(
    stack: Stack, families: Sequence[Family], class_prior: np.ndarray | None
) -> Stack:
    """Average the two by their posterior. The source model's prior falls as the labels grow."""
    cv = stack.cv
    prior = 1 - defaults.trust_in_target(cv.rows.testable.sum())
    is_of_use = cv.is_on_target and prior > 0 and cv.labels.relabeller is None
    if not is_of_use or (on_sources := cv.without_target_labels()) is None:
        return stack
    alone = fit_stack(on_sources, families, class_prior)
    # It has seen no target label, so its scores for the held-out rows need no folds.
    to_prior = stack.offsets - stack.blend.offsets
    theirs = sum_scores(alone.terms, cv.held_out) + alone.offsets - to_prior
    scores = np.array([stack.blend.evaluation.scores, theirs])
    losses = np.array([cv.scoring.loss(own, cv.y, cv.weights)[0] for own in scores])
    weights = softmax(np.log([1 - prior, prior]) - defaults.LIKELIHOOD_POWER * losses)
    if weights[1] < defaults.SMALLEST_WEIGHT:
        return stack
    parts = list(zip(weights.tolist(), (stack, alone), strict=True))
    evaluation = cv.assess(np.tensordot(weights, scores, 1), Calibration(1.0, np.zeros(1)))
    return replace(
        stack,
        blend=replace(stack.blend, evaluation=evaluation),
        terms=[replace(term, factor=w * term.factor) for w, own in parts for term in own.terms],
        offsets=weights @ [stack.offsets, alone.offsets],
        decision_offsets=weights @ [stack.decision_offsets, alone.decision_offsets],
        source_model_weight=parts[1][0],
    )
