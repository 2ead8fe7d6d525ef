"""Learning from pseudo-labels: the model's surest guesses on the unlabelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from easyadapt._core import match_class_shares, most_confident
from easyadapt._resampling import may_train, per_class
from easyadapt.auto._stacking import _defaults as defaults
from easyadapt.auto._stacking._blend import Blend
from easyadapt.auto._stacking._cross_validation import Candidate, CrossValidation
from easyadapt.auto._stacking._label_shift import LabelShift
from easyadapt.auto._stacking._member import Family, Labels, Member


@dataclass(frozen=True)
class _PseudoLabeller:
    positions: np.ndarray  # of the unlabelled rows
    weights: np.ndarray
    proportions: np.ndarray  # of the classes among them
    class_weights: np.ndarray  # lead from those proportions to the intended ones
    fraction: float  # of the rows that the last round learns from
    are_fixed: bool = True  # if not, the members' guess at the proportions counts for half
    may_learn: np.ndarray | bool = True  # from each unlabelled row

    def label(self, labels: Labels, scores: np.ndarray, fraction: float) -> Labels:
        """Hold the pseudo-labels to the class proportions, and keep the surest of each class."""
        scores = scores + match_class_shares(scores, self.proportions, self.weights)
        guesses, top = scores.argmax(axis=1), np.partition(scores, -2, axis=1)
        confident = most_confident(guesses, top[:, -1] - top[:, -2], fraction * self.fraction)
        y, weights = labels.y.copy(), labels.weights.copy()
        y[self.positions] = guesses
        confident = confident & self.may_learn
        weights[self.positions] = confident * self.weights * self.class_weights[guesses]
        return replace(labels, y=y, weights=weights, has_pseudo_labels=True)


def self_train(
    cv: CrossValidation,
    supervised: Blend,
    shift: LabelShift,
    proportions: np.ndarray,
    confidence: float,
) -> dict[Candidate, list[Member]]:
    """Return the self-trained form of each family's best candidate, with its fits on all rows.

    The families label the rows together, so each learns from what the others see. All rounds are
    repeated in each fold, so that the result is evaluated fairly.
    """
    families: dict[Family, list[Candidate]] = {}
    for candidate in supervised.weights:
        if candidate.family.self_trained_share or not candidate.family.is_expensive:
            families.setdefault(candidate.family, []).append(candidate)
    votes = {
        min(group, key=lambda c: c.cost): sum(supervised.weights[c] for c in group)
        for group in families.values()
    }
    positions = np.flatnonzero(~cv.rows.labeled)
    class_weights = (
        proportions / shift.proportions if shift.is_shifted else np.ones(len(proportions))
    )
    labeller = _PseudoLabeller(
        positions,
        cv.rows.weights[positions],
        shift.proportions,
        class_weights / class_weights.max(),
        # The least sure rows are mostly noise, the more of them the less sure the model is. Of
        # two classes, even an unsure guess is right half of the time.
        float(np.clip(1.2 * confidence**2, 0.9 * (len(proportions) == 2), 0.95)),
    )

    def make_job(fold: int | None) -> Any:
        of_fold = labeller
        # With many classes, proportions that rest on a fold's labels tell it which to expect.
        if not (len(proportions) == 2 or shift.is_shifted or shift.is_known):
            of_fold = replace(labeller, proportions=cv.class_proportions(fold), are_fixed=False)
        test = None if fold is None else cv.folds[fold].test
        if test is not None:  # a new group will have no unlabelled rows either
            is_apart = may_train(replace(cv.rows, times=None), test)[positions]
            of_fold = replace(of_fold, may_learn=is_apart)
        return partial(_run_rounds, of_fold, [*votes.items()], cv.labels_of(fold), fold or 0, test)

    folds = range(len(cv.folds) if cv.is_on_target else 0)
    fits, *held_out = cv.run("Self-training", [make_job(fold) for fold in (None, *folds)])
    offset_sd = defaults.OFFSET_SD_AFTER_SELF_TRAINING
    offset_sd = defaults.OFFSET_SD_FOR_LABEL_SHIFT if shift.is_shifted else offset_sd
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
    inputs = [candidate.family.data for candidate, _ in votes]
    fits = [candidate.fit(labels, fold) for candidate, _ in votes]
    scores = [fit.scores(data, labeller.positions) for fit, data in zip(fits, inputs, strict=True)]
    spreads = [*map(_spread, scores)]

    def vote() -> np.ndarray:
        # A model grows sure of the rows that it has learnt, which earns it no more say.
        weighted = [
            weight * candidate.evaluation.calibration.of_scores(raw * spread / _spread(raw))
            for (candidate, weight), raw, spread in zip(votes, scores, spreads, strict=True)
        ]
        return per_class(np.sum(weighted, axis=0))

    if not labeller.are_fixed:
        guessed = np.average(softmax(vote(), axis=1), axis=0, weights=labeller.weights)
        labeller = replace(labeller, proportions=(guessed + labeller.proportions) / 2)
    kept: list[list[Any]] = [[] for _ in votes]
    rounds = (
        defaults.ROUNDS if len(labeller.proportions) == 2 else defaults.ROUNDS_WITH_MANY_CLASSES
    )
    for number, fraction in enumerate(rounds):
        labels = labeller.label(labels, vote(), fraction)
        for i, data in enumerate(inputs):
            fits[i] = replace(fits[i]).fit(data, labels, fits[i].warm_start_)
            if number >= len(rounds) - defaults.ROUNDS_AVERAGED:
                kept[i].append(fits[i] if test is None else fits[i].scores(data, test))
            if number < len(rounds) - 1:
                scores[i] = fits[i].scores(data, labeller.positions)
    return kept if test is None else [np.mean(scores, axis=0) for scores in kept]


def _spread(scores: np.ndarray) -> float:
    return float(np.sqrt(scores.var(axis=0).sum())) or 1.0
