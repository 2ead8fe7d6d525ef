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
    rows, scoring = cv.rows, cv.scoring
    candidates, n_tried = search_families(cv, families)
    result = supervised = blend(cv, candidates)
    fits: dict[Candidate, list[Member]] = {}

    def terms_of(blend: Blend) -> list[Term]:
        new = [candidate for candidate in blend.weights if candidate not in fits]
        jobs = [partial(candidate.fit, cv.labels) for candidate in new]
        fits.update(
            (c, [fit]) for c, fit in zip(new, cv.run("Fitting on all rows", jobs), strict=True)
        )
        return [
            Term(candidate.family, fit, blend.factor(candidate) / len(fits[candidate]))
            for candidate in blend.weights
            for fit in fits[candidate]
        ]

    def score_pool() -> np.ndarray:
        terms = terms_of(supervised)
        return (
            sum(t.factor * t.member.scores(t.family.data, unlabeled) for t in terms)
            + supervised.offsets
        )

    # The scores are calibrated for the held-out rows' class shares; Bayes' rule moves them on.
    shares, pool, to_prior, weights = None, None, np.zeros(1), cv.weights
    unlabeled = np.flatnonzero(~rows.labeled)
    if scoring.kind == "classes":
        sampled = smoothed_shares(cv.y, cv.weights, rows.n_classes)
        shares = sampled if class_prior is None else class_prior
        to_prior, weights = as_outputs(np.log(shares / sampled)), weights * (shares / sampled)[cv.y]
    if shares is not None and len(unlabeled):
        proba, pool_weights = (
            scoring.probabilities(score_pool() + to_prior),
            rows.weights[unlabeled],
        )
        if cv.is_on_target:
            held_out = scoring.probabilities(supervised.evaluation.scores + to_prior)
            effective = (
                weights
                * cv.weights.sum()
                / weights.sum()
                * _efficiency(weights)
                / _efficiency(cv.weights)
            )
            pool = compare_pool(
                proba, pool_weights, held_out, effective, shares, class_prior is not None
            )
        else:
            pool = guess_pool(proba, pool_weights, shares)
        prior = max(candidate.family.self_trained_share for candidate in supervised.weights)
        prior = min(prior, defaults.SELF_TRAINED_SHARE) if pool.is_lopsided else prior
        # Source rows cannot show what the target gains, so without its labels the prior decides.
        if prior > (0 if cv.is_on_target else defaults.SELF_TRAINED_SHARE):
            trained = self_train(cv, supervised, pool, shares, float(proba.max(axis=1).mean()))
            candidates, n_tried = [*candidates, *trained], n_tried + len(trained)
            fits |= trained
            result = blend(cv, candidates, prior)

    terms, offsets = terms_of(result), result.offsets + to_prior
    decision_offsets = np.zeros_like(offsets)
    if scoring.moves_decisions:
        scores = supervised.evaluation.scores
        if len(unlabeled) and not (pool and pool.is_lopsided):
            scores, weights = (
                np.vstack([scores, score_pool()]),
                np.r_[weights, rows.weights[unlabeled]],
            )
        decision_offsets = scoring.decision_offsets(scores + to_prior, weights)
        if rows.is_multilabel:  # a label that never varies has no second class to balance
            decision_offsets *= np.ptp(rows.y, axis=0) > 0
    return Stack(
        cv, candidates, n_tried, supervised, result, terms, offsets, decision_offsets, shares, pool
    )


def _efficiency(weights: np.ndarray) -> float:
    """The share of their number that rows with these weights are worth."""
    return float(weights.mean() ** 2 / np.mean(weights**2))
