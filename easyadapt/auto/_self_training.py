"""Learning from labels inferred for the unlabelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from easyadapt._core import Calibration, match_class_shares, most_confident, per_class
from easyadapt.auto._ensemble import Blend
from easyadapt.auto._family import Family, Lesson, Setting
from easyadapt.auto._judge import MUCH_DOUBT, Candidate, Judge
from easyadapt.auto._pool import Pool

#: How much of the pool each round learns from, as a share of what the last one does.
#: Two classes take more rounds: they are cheap, and their labels keep improving.
_ROUNDS, _ROUNDS_WITH_MANY_CLASSES = (0.4, 0.65, 0.9, 1.0), (0.6, 1.0)
_ROUNDS_AVERAGED = 2
#: Labels held to the right class shares already put the threshold in place.
_LITTLE_DOUBT = 0.1


@dataclass(frozen=True)
class _Pupil:
    family: Family
    setting: Setting
    calibration: Calibration
    vote: float
    memo: Any


@dataclass(frozen=True)
class _Course:
    pool: np.ndarray  # positions of the unlabelled rows
    pool_weights: np.ndarray
    shares: np.ndarray  # of the classes in the pool
    class_weights: np.ndarray  # lead from the pool's class shares to the intended ones
    fraction: float
    are_fixed: bool = True  # if not, the pupils' own guess at the shares counts for half


def self_train(
    judge: Judge,
    supervised: Blend,
    pool: Pool,
    shares: np.ndarray,
    confidence: float,
) -> dict[Candidate, list[Any]]:
    """Return the bootstrapped form of each family's best member, with its models on all rows.

    The families label the pool together, so each learns from what the others see. The whole
    course is repeated in each fold, so that it is judged fairly.
    """
    votes: dict[Family, float] = {}
    for member, weight in supervised.weights.items():
        if member.family.self_trains:
            votes[member.family] = votes.get(member.family, 0.0) + weight
    best = [
        min((m for m in supervised.weights if m.family is family), key=lambda m: m.cost)
        for family in votes
    ]
    positions = np.flatnonzero(~judge.rows.labeled)
    class_weights = shares / pool.shares if pool.is_lopsided else np.ones(len(shares))
    course = _Course(
        positions,
        judge.rows.weights[positions],
        pool.shares,
        class_weights / class_weights.max(),
        # The least sure rows are mostly noise, the more of them the less sure the model is. Of
        # two classes, even an unsure guess is right half of the time.
        float(np.clip(1.2 * confidence**2, 0.9 * (len(shares) == 2), 0.95)),
    )

    def make_job(fold: int | None, lesson: Lesson, held_out: np.ndarray) -> Any:
        pupils = [
            _Pupil(m.family, m.setting, m.verdict.calibration, votes[m.family], m.memo(fold))
            for m in best
        ]
        # With many classes, shares that rest on a fold's own labels tell it which to expect.
        is_fixed = len(shares) == 2 or pool.is_lopsided or pool.is_known
        own = course if is_fixed else replace(course, shares=judge.shares(fold), are_fixed=False)
        return partial(_teach, own, pupils, lesson, None if fold is None else held_out)

    if not judge.is_on_target:
        [models] = judge.run("Self-training", [make_job(None, judge.lesson(None), positions)])
        return dict(zip(map(judge.borrow, best), models, strict=True))
    folds, models = judge.in_each_fold("Self-training", make_job)
    doubt = MUCH_DOUBT if pool.is_lopsided else _LITTLE_DOUBT
    return {
        replace(
            member,
            setting=member.setting | {"unlabeled_weight": 0.0},
            verdict=judge.verdict(np.vstack([fold[i] for fold in folds]), member.family, doubt),
            memos=(),
            bootstrapped=True,
        ): models[i]
        for i, member in enumerate(best)
    }


def _teach(
    course: _Course, pupils: Sequence[_Pupil], lesson: Lesson, held_out: np.ndarray | None
) -> list[Any]:
    """Each pupil's models of the last rounds; or, given held-out rows, its mean scores for them."""
    memos, scores = [], []
    for pupil in pupils:
        model, memo = pupil.family.fit(pupil.setting, lesson, pupil.memo)
        memos.append(memo)
        scores.append(pupil.family.scores(model, course.pool))
    spreads = [_spread(own) for own in scores]

    def vote() -> np.ndarray:
        # A model grows sure of the rows that it has learnt, which earns it no more say.
        votes = [
            pupil.vote * pupil.calibration.of_scores(own * spread / _spread(own))
            for pupil, own, spread in zip(pupils, scores, spreads, strict=True)
        ]
        return per_class(np.sum(votes, axis=0))

    if not course.are_fixed:
        guessed = np.average(softmax(vote(), axis=1), axis=0, weights=course.pool_weights)
        course = replace(course, shares=(guessed + course.shares) / 2)
    kept: list[list[Any]] = [[] for _ in pupils]
    rounds = _ROUNDS if len(course.shares) == 2 else _ROUNDS_WITH_MANY_CLASSES
    for number, fraction in enumerate(rounds):
        lesson = _infer_labels(course, lesson, vote(), fraction * course.fraction)
        for i, pupil in enumerate(pupils):
            model, memos[i] = pupil.family.fit(pupil.setting, lesson, memos[i])
            if number >= len(rounds) - _ROUNDS_AVERAGED:
                kept[i].append(model if held_out is None else pupil.family.scores(model, held_out))
            if number < len(rounds) - 1:
                scores[i] = pupil.family.second_opinion(model, pupil.setting, lesson, course.pool)
    return kept if held_out is None else [np.mean(scores, axis=0) for scores in kept]


def _spread(scores: np.ndarray) -> float:
    return float(np.sqrt(scores.var(axis=0).sum())) or 1.0


def _infer_labels(course: _Course, lesson: Lesson, scores: np.ndarray, fraction: float) -> Lesson:
    """Hold the labels to the pool's class shares, and keep the surest of each class."""
    scores = scores + match_class_shares(scores, course.shares, course.pool_weights)
    labels, top = scores.argmax(axis=1), np.partition(scores, -2, axis=1)
    confident = most_confident(labels, top[:, -1] - top[:, -2], fraction)
    y, weights = lesson.y.copy(), lesson.weights.copy()
    y[course.pool] = labels
    weights[course.pool] = confident * course.pool_weights * course.class_weights[labels]
    return Lesson(y, weights, inferred=True)
