"""Learning from pseudo-labels: the model's own surest guesses on the unlabelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from easyadapt._core import match_class_shares, most_confident
from easyadapt._resampling import may_train, per_class
from easyadapt.auto import _defaults as defaults
from easyadapt.auto._blend import Blend
from easyadapt.auto._cross_validation import Candidate, CrossValidation
from easyadapt.auto._member import Family, Labels, Member
from easyadapt.auto._pool import Pool


@dataclass(frozen=True)
class _PseudoLabeller:
    pool: np.ndarray  # positions of the unlabelled rows
    pool_weights: np.ndarray
    shares: np.ndarray  # of the classes in the pool
    class_weights: np.ndarray  # lead from the pool's class shares to the intended ones
    fraction: float  # of the pool that the last round learns from
    are_fixed: bool = True  # if not, the members' own guess at the shares counts for half
    may_learn: np.ndarray | bool = True  # from each row of the pool

    def label(self, labels: Labels, scores: np.ndarray, fraction: float) -> Labels:
        """Hold the pseudo-labels to the pool's class shares, and keep the surest of each class."""
        scores = scores + match_class_shares(scores, self.shares, self.pool_weights)
        guesses, top = scores.argmax(axis=1), np.partition(scores, -2, axis=1)
        confident = most_confident(guesses, top[:, -1] - top[:, -2], fraction * self.fraction)
        y, weights = labels.y.copy(), labels.weights.copy()
        y[self.pool] = guesses
        confident = confident & self.may_learn
        weights[self.pool] = confident * self.pool_weights * self.class_weights[guesses]
        return replace(labels, y=y, weights=weights, has_pseudo_labels=True)


def self_train(
    cv: CrossValidation, supervised: Blend, pool: Pool, shares: np.ndarray, confidence: float
) -> dict[Candidate, list[Member]]:
    """Return the self-trained form of each family's best candidate, with its fits on all rows.

    The families label the pool together, so each learns from what the others see. All rounds are
    repeated in each fold, so that the result is evaluated fairly.
    """
    families: dict[Family, list[Candidate]] = {}
    for candidate in supervised.weights:
        families.setdefault(candidate.family, []).append(candidate)
    votes = {
        min(own, key=lambda candidate: candidate.cost): sum(supervised.weights[c] for c in own)
        for own in families.values()
    }
    positions = np.flatnonzero(~cv.rows.labeled)
    class_weights = shares / pool.shares if pool.is_shifted else np.ones(len(shares))
    labeller = _PseudoLabeller(
        positions,
        cv.rows.weights[positions],
        pool.shares,
        class_weights / class_weights.max(),
        # The least sure rows are mostly noise, the more of them the less sure the model is. Of
        # two classes, even an unsure guess is right half of the time.
        float(np.clip(1.2 * confidence**2, 0.9 * (len(shares) == 2), 0.95)),
    )

    def make_job(fold: int | None) -> Any:
        own = labeller
        # With many classes, shares that rest on a fold's own labels tell it which to expect.
        if not (len(shares) == 2 or pool.is_shifted or pool.is_known):
            own = replace(labeller, shares=cv.shares(fold), are_fixed=False)
        test = None if fold is None else cv.folds[fold].test
        if test is not None:  # a new group will have no rows in the pool either
            is_apart = may_train(replace(cv.rows, times=None), test)[positions]
            own = replace(own, may_learn=is_apart)
        return partial(_run_rounds, own, list(votes.items()), cv.labels_of(fold), fold or 0, test)

    folds = range(len(cv.folds) if cv.is_on_target else 0)
    fits, *held_out = cv.run("Self-training", [make_job(fold) for fold in (None, *folds)])
    offset_sd = defaults.OFFSET_SD_AFTER_SELF_TRAINING
    offset_sd = defaults.OFFSET_SD_FOR_OTHER_SHARES if pool.is_shifted else offset_sd
    found = {}
    for i, candidate in enumerate(votes):
        if not candidate.family.self_trained_share:
            continue  # it only votes
        form = replace(candidate, warm_starts=(), is_self_trained=True, is_measured=bool(held_out))
        if held_out:
            scores = np.vstack([fold[i] for fold in held_out])
            form = replace(form, evaluation=cv.evaluate(scores, form.member, offset_sd))
        found[form] = fits[i]
    return found


def _run_rounds(
    labeller: _PseudoLabeller,
    votes: Sequence[tuple[Candidate, float]],
    labels: Labels,
    fold: int,
    test: np.ndarray | None,
) -> list[Any]:
    """Each member's fits of the last rounds; or, given test rows, its mean scores for them."""
    data = [candidate.family.data for candidate, _ in votes]
    fits = [candidate.fit(labels, fold) for candidate, _ in votes]
    scores = [fit.scores(own, labeller.pool) for fit, own in zip(fits, data, strict=True)]
    spreads = [_spread(own) for own in scores]

    def vote() -> np.ndarray:
        # A model grows sure of the rows that it has learnt, which earns it no more say.
        weighted = [
            weight * candidate.evaluation.calibration.of_scores(own * spread / _spread(own))
            for (candidate, weight), own, spread in zip(votes, scores, spreads, strict=True)
        ]
        return per_class(np.sum(weighted, axis=0))

    if not labeller.are_fixed:
        guessed = np.average(softmax(vote(), axis=1), axis=0, weights=labeller.pool_weights)
        labeller = replace(labeller, shares=(guessed + labeller.shares) / 2)
    kept: list[list[Any]] = [[] for _ in votes]
    rounds = defaults.ROUNDS if len(labeller.shares) == 2 else defaults.ROUNDS_WITH_MANY_CLASSES
    for number, fraction in enumerate(rounds):
        labels = labeller.label(labels, vote(), fraction)
        for i, own in enumerate(data):
            fits[i] = replace(fits[i]).fit(own, labels, fits[i].warm_start_)
            if number >= len(rounds) - defaults.ROUNDS_AVERAGED:
                kept[i].append(fits[i] if test is None else fits[i].scores(own, test))
            if number < len(rounds) - 1:
                scores[i] = fits[i].scores(own, labeller.pool)
    return kept if test is None else [np.mean(scores, axis=0) for scores in kept]


def _spread(scores: np.ndarray) -> float:
    return float(np.sqrt(scores.var(axis=0).sum())) or 1.0
