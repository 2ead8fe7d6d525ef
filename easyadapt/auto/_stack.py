"""One line for every self-tuning fit: search, self-train, blend, and fit on all rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from easyadapt._resampling import as_outputs
from easyadapt.auto import _defaults as defaults
from easyadapt.auto._blend import Blend, blend
from easyadapt.auto._cross_validation import Candidate, CrossValidation
from easyadapt.auto._member import Family, Member
from easyadapt.auto._pool import Pool, compare_pool, guess_pool, smoothed_shares
from easyadapt.auto._search import Search
from easyadapt.auto._self_training import self_train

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
    supervised: Blend  # without self-training
    blend: Blend
    terms: list[Term]
    offsets: np.ndarray  # lead to calibrated scores
    decision_offsets: np.ndarray  # lead on from those to the best guess for the scoring
    shares: np.ndarray | None  # of the classes that the model is meant for
    pool: Pool | None
    source_model_weight: float = 0.0  # the blend has the rest


def sum_scores(terms: Sequence[Term], rows: np.ndarray) -> np.ndarray:
    return np.sum([t.factor * t.member.scores(t.family.data, rows) for t in terms], axis=0)


def search_families(cv: CrossValidation, families: Sequence[Family]) -> tuple[list[Candidate], int]:
    """The candidates that were evaluated in full, and how many were tried."""
    searches: list[Search] = []
    for family in families:
        if family.follows_sources:
            family = replace(
                family, member=replace(family.member, sources=searches[0].best.member.sources)
            )
        searches.append(Search(cv, family).run())
    candidates = [candidate for search in searches for candidate in search.candidates]
    return candidates, sum(search.n_tried for search in searches)


def fit_stack(
    cv: CrossValidation, families: Sequence[Family], class_prior: np.ndarray | None
) -> Stack:
    rows, unlabeled = cv.rows, np.flatnonzero(~cv.rows.labeled)
    candidates, n_tried = search_families(cv, families)
    result = supervised = blend(cv, candidates)
    fits = _fit_on_all_rows(cv, supervised, {})

    # The scores are calibrated for the held-out rows' class shares; Bayes' rule moves them on.
    shares, to_prior, weights = None, np.zeros(1), cv.weights
    if cv.scoring.kind == "classes":
        sampled = smoothed_shares(cv.y, cv.weights, rows.n_classes)
        shares = sampled if class_prior is None else class_prior
        to_prior, weights = as_outputs(np.log(shares / sampled)), weights * (shares / sampled)[cv.y]
    held_out = _Sample(supervised.evaluation.scores + to_prior, weights)

    pool, in_pool = None, None
    if len(unlabeled) and rows.classes is not None:
        scores = sum_scores(_terms(supervised, fits), unlabeled) + supervised.offsets + to_prior
        in_pool = _Sample(scores, rows.weights[unlabeled])
    if in_pool is not None and shares is not None:
        pool = _describe_pool(cv, in_pool, held_out, shares, class_prior is not None)
        if prior := _self_trained_share(cv, supervised, pool):
            confidence = float(cv.scoring.probabilities(in_pool.scores).max(axis=1).mean())
            trained = self_train(cv, supervised, pool, shares, confidence)
            candidates, n_tried = [*candidates, *trained], n_tried + len(trained)
            result = blend(cv, candidates, prior)
            fits = _fit_on_all_rows(cv, result, fits | trained)

    offsets = result.offsets + to_prior
    decision_offsets = np.zeros_like(offsets)
    if cv.scoring.moves_decisions:
        is_like_held_out = in_pool is not None and not (pool and pool.is_shifted)
        decision_offsets = _decision_offsets(cv, held_out, in_pool if is_like_held_out else None)
    terms = _terms(result, fits)
    return Stack(
        cv, candidates, n_tried, supervised, result, terms, offsets, decision_offsets, shares, pool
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


def _describe_pool(
    cv: CrossValidation, pool: _Sample, held_out: _Sample, shares: np.ndarray, are_known: bool
) -> Pool:
    proba = cv.scoring.probabilities(pool.scores)
    if not cv.is_on_target:
        return guess_pool(proba, pool.weights, shares)
    n_effective = cv.weights.sum() * _efficiency(held_out.weights) / _efficiency(cv.weights)
    weights = held_out.weights / held_out.weights.sum() * n_effective
    held_out_proba = cv.scoring.probabilities(held_out.scores)
    return compare_pool(proba, pool.weights, held_out_proba, weights, shares, are_known)


def _self_trained_share(cv: CrossValidation, supervised: Blend, pool: Pool) -> float:
    """The prior weight of the self-trained forms, or 0 if they are not worth making."""
    prior = max(candidate.family.self_trained_share for candidate in supervised.weights)
    if pool.is_shifted:
        prior = min(prior, defaults.SELF_TRAINED_SHARE)
    # Source rows cannot show what the target gains, so without its labels the prior decides.
    return prior if cv.is_on_target or prior > defaults.SELF_TRAINED_SHARE else 0.0


def _decision_offsets(cv: CrossValidation, held_out: _Sample, pool: _Sample | None) -> np.ndarray:
    scores, weights = held_out.scores, held_out.weights
    if pool is not None:
        scores, weights = np.vstack([scores, pool.scores]), np.r_[weights, pool.weights]
    offsets = cv.scoring.decision_offsets(scores, weights)
    if cv.rows.is_multilabel:  # a label that never varies has no second class to balance
        offsets *= np.ptp(cv.rows.y, axis=0) > 0
    elif cv.rows.n_classes > 2 and cv.rows.answers is None:  # a listed class may have no row
        is_seen = np.bincount(cv.labels.y, cv.labels.weights, len(offsets)) > 0
        offsets[~is_seen] = offsets[is_seen].min()
    return offsets


def _efficiency(weights: np.ndarray) -> float:
    """The share of their number that rows with these weights are worth."""
    return float(weights.mean() ** 2 / np.mean(weights**2))
