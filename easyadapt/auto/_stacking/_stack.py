"""The steps of every self-tuning fit: search, use the unlabelled rows, blend and refit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import softmax

from easyadapt._resampling import Calibration, Residuals, as_outputs, per_class
from easyadapt.auto._stacking import _defaults as defaults
from easyadapt.auto._stacking._blend import Blend, blend
from easyadapt.auto._stacking._cross_validation import Candidate, CrossValidation
from easyadapt.auto._stacking._label_shift import (
    LabelShift,
    guess_label_shift,
    measure_label_shift,
    smoothed_proportions,
)
from easyadapt.auto._stacking._member import Family, Member
from easyadapt.auto._stacking._search import search_families
from easyadapt.auto._stacking._self_training import self_train
from easyadapt.auto._stacking._weak_supervision import train_on_weak_labels

#: Each candidate's fits on all rows. A self-trained one has one for each of its last rounds.
Fits = dict[Candidate, list[Member]]


@dataclass(frozen=True)
class _Sample:
    scores: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Term:
    """The result's scores are the sum of ``factor`` times each fitted member's, plus offsets."""

    family: Family
    member: Member
    factor: float


@dataclass(frozen=True)
class Stack:
    """All that a fit has found."""

    cv: CrossValidation
    candidates: list[Candidate]
    n_tried: int
    supervised: Blend  # without self-training or weak labels
    blend: Blend
    terms: list[Term]
    offsets: np.ndarray  # lead to calibrated scores
    decision_offsets: np.ndarray  # lead on from those to the best guess for the scoring
    class_prior: np.ndarray | None  # the proportions that the model is meant for
    shift: LabelShift | None  # of the unlabelled rows
    residuals: Residuals | None
    sources_alone_weight: float = 0.0  # the blend has the rest


def sum_scores(terms: Sequence[Term], rows: np.ndarray) -> np.ndarray:
    return np.sum([t.factor * t.member.scores(t.family.data, rows) for t in terms], axis=0)


def fit_stack(
    cv: CrossValidation, families: Sequence[Family], class_prior: np.ndarray | None
) -> Stack:
    rows, positions = cv.rows, np.flatnonzero(~cv.rows.labeled)
    candidates, n_tried = search_families(cv, families)
    result = supervised = blend(cv, candidates)
    fits = _fit_on_all_rows(cv, supervised, {})

    # The scores are calibrated for the held-out rows' proportions; Bayes' rule moves them on.
    proportions, to_prior, weights = None, np.zeros(1), cv.weights
    if cv.scoring.kind == "classes":
        sampled = smoothed_proportions(cv.y, cv.weights, rows.n_classes)
        proportions = sampled if class_prior is None else class_prior
        ratios = proportions / sampled
        to_prior, weights = as_outputs(np.log(ratios)), weights * ratios[cv.y]
    held_out = _Sample(supervised.evaluation.scores + to_prior, weights)

    shift, unlabeled = None, None
    if len(positions) and rows.classes is not None:
        scores = sum_scores(_terms(supervised, fits), positions) + supervised.offsets + to_prior
        unlabeled = _Sample(scores, rows.weights[positions])
    if unlabeled is not None and proportions is not None:
        shift = _find_label_shift(cv, unlabeled, held_out, proportions, class_prior is not None)
        trained: Fits = {}
        if prior := _self_trained_share(cv, supervised, shift):
            confidence = float(cv.scoring.probabilities(unlabeled.scores).max(axis=1).mean())
            trained = self_train(cv, supervised, shift, proportions, confidence)
        if rows.weak and cv.is_on_target:
            predicted = per_class(unlabeled.scores).argmax(axis=1)
            trained |= train_on_weak_labels(cv, families, candidates, predicted, shift.is_shifted)
        if trained:
            candidates, n_tried = [*candidates, *trained], n_tried + len(trained)
            result = blend(cv, candidates, prior)
            fits = _fit_on_all_rows(cv, result, fits | trained)

    offsets = result.offsets + to_prior
    decision_offsets = np.zeros_like(offsets)
    if cv.scoring.moves_decisions:
        is_like_held_out = unlabeled is not None and not (shift and shift.is_shifted)
        decision_offsets = _decision_offsets(cv, held_out, unlabeled if is_like_held_out else None)
    return Stack(
        cv,
        candidates,
        n_tried,
        supervised,
        result,
        _terms(result, fits),
        offsets,
        decision_offsets,
        proportions,
        shift,
        cv.measure_residuals(result.evaluation),
    )


def mix_with_sources_alone(
    stack: Stack, families: Sequence[Family], class_prior: np.ndarray | None
) -> Stack:
    """Average with a stack of the sources alone, whose prior falls as the target's labels grow.

    A few held-out rows tune, calibrate and count classes worse than the sources' many do.
    """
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
    losses = np.array([cv.scoring.loss(each, cv.y, cv.weights)[0] for each in scores])
    weights = softmax(np.log([1 - prior, prior]) - defaults.LIKELIHOOD_POWER * losses)
    if weights[1] < defaults.SMALLEST_WEIGHT:
        return stack
    parts = list(zip(weights.tolist(), (stack, alone), strict=True))
    evaluation = cv.assess(np.tensordot(weights, scores, 1), Calibration(1.0, np.zeros(1)))
    return replace(
        stack,
        blend=replace(stack.blend, evaluation=evaluation),
        terms=[replace(term, factor=w * term.factor) for w, part in parts for term in part.terms],
        offsets=weights @ [stack.offsets, alone.offsets],
        decision_offsets=weights @ [stack.decision_offsets, alone.decision_offsets],
        sources_alone_weight=parts[1][0],
    )


def _fit_on_all_rows(cv: CrossValidation, result: Blend, fits: Fits) -> Fits:
    """Add the fits that a blend needs to those that there are."""
    new = [candidate for candidate in result.weights if candidate not in fits]
    done = cv.run("Fitting on all rows", [partial(candidate.fit, cv.labels) for candidate in new])
    return fits | {candidate: [fit] for candidate, fit in zip(new, done, strict=True)}


def _terms(result: Blend, fits: Fits) -> list[Term]:
    return [
        Term(candidate.family, fit, result.factor(candidate) / len(fits[candidate]))
        for candidate in result.weights
        for fit in fits[candidate]
    ]


def _find_label_shift(
    cv: CrossValidation,
    unlabeled: _Sample,
    held_out: _Sample,
    proportions: np.ndarray,
    are_known: bool,
) -> LabelShift:
    proba = cv.scoring.probabilities(unlabeled.scores)
    if not cv.is_on_target:
        return guess_label_shift(proba, unlabeled.weights, proportions)
    n_effective = cv.weights.sum() * _efficiency(held_out.weights) / _efficiency(cv.weights)
    weights = held_out.weights / held_out.weights.sum() * n_effective
    held_out_proba = cv.scoring.probabilities(held_out.scores)
    return measure_label_shift(
        proba, unlabeled.weights, held_out_proba, weights, proportions, are_known
    )


def _self_trained_share(cv: CrossValidation, supervised: Blend, shift: LabelShift) -> float:
    """The prior weight of the self-trained forms, or 0 if they are not worth making."""
    prior = max(candidate.family.self_trained_share for candidate in supervised.weights)
    if shift.is_shifted:
        prior = min(prior, defaults.SELF_TRAINED_SHARE)
    # Source rows cannot show what the target gains, so without its labels the prior decides.
    return prior if cv.is_on_target or prior > defaults.SELF_TRAINED_SHARE else 0.0


def _decision_offsets(
    cv: CrossValidation, held_out: _Sample, unlabeled: _Sample | None
) -> np.ndarray:
    scores, weights = held_out.scores, held_out.weights
    if unlabeled is not None:
        scores, weights = np.vstack([scores, unlabeled.scores]), np.r_[weights, unlabeled.weights]
    offsets = cv.scoring.decision_offsets(scores, weights)
    if cv.rows.is_multilabel:  # a label that never varies has no second class to balance
        offsets *= np.ptp(cv.rows.y, axis=0) > 0
    elif (
        cv.rows.n_classes > 2 and cv.rows.source_predictions is None
    ):  # a listed class may have no row
        is_seen = np.bincount(cv.labels.y, cv.labels.weights, len(offsets)) > 0
        offsets[~is_seen] = offsets[is_seen].min()
    return offsets


def _efficiency(weights: np.ndarray) -> float:
    """The share of their number that rows with these weights are worth."""
    return float(weights.mean() ** 2 / np.mean(weights**2))
