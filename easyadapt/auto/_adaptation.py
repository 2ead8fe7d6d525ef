"""The line of stages, from families to one calibrated blend of fitted models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from easyadapt._core import Rows
from easyadapt.auto._ensemble import Blend, blend
from easyadapt.auto._family import Family, Setting
from easyadapt.auto._judge import MUCH_DOUBT, Candidate, Judge, Run
from easyadapt.auto._pool import Pool, compare_pool, guess_pool, smoothed_shares
from easyadapt.auto._scoring import Scoring, as_outputs
from easyadapt.auto._search import Search
from easyadapt.auto._self_training import self_train
from easyadapt.auto._sources import Sources

#: With fewer target labels than this, the sources help to set the default.
_ENOUGH_TO_TUNE = 100
#: The weight of self-trained models before any evidence: where it nearly always helps, and else.
_TRUSTED_POOL, _UNTRIED_POOL = 0.97, 0.5


@dataclass(frozen=True)
class Plan:
    """What an estimator brings to the stages."""

    rows: Rows
    originals: np.ndarray  # each row's first exact copy
    sources: Sources
    #: The first family leads. Whatever is fitted in advance must not see the judge's rows.
    make_families: Callable[[Judge], list[Family]]
    trusts_pool: bool = False  # self-training nearly always helps on such data
    n_wild: int = 0  # rows that were left out of `rows` for a wild value
    is_calibrated: bool = False  # every family's scores are log-odds already
    notes: tuple[str, ...] = ()  # on how X was read, for the report


@dataclass(frozen=True)
class Part:
    """The result's scores are the sum of ``factor`` times each part's, plus offsets."""

    family: Family
    model: Any
    factor: float


@dataclass(frozen=True)
class Adaptation:
    """All that the stages found."""

    judge: Judge
    candidates: list[Candidate]
    n_dropped: int
    supervised: Blend  # without self-training
    blend: Blend
    parts: list[Part]
    offsets: np.ndarray  # lead to calibrated scores
    decision_offsets: np.ndarray  # lead on from those to the best guess for the scoring
    shares: np.ndarray | None  # of the classes that the model is meant for
    pool: Pool | None


def adapt(
    plan: Plan, scoring: Scoring, class_prior: np.ndarray | None, run: Run, rng: np.random.Generator
) -> Adaptation:
    rows, doubt = plan.rows, 0.0 if class_prior is None else MUCH_DOUBT
    make_judge = partial(Judge, rows, scoring, run, rng, sources=plan.sources.kept)
    make_judge = partial(make_judge, originals=plan.originals, least_doubt=doubt)
    judge = make_judge(is_calibrated=plan.is_calibrated)
    searches: list[Search] = []
    for family in plan.make_families(judge):
        starts = family.starts(searches[0].best.setting if searches else None)
        searches.append(_search(judge, family, starts, make_judge))
    candidates = [candidate for search in searches for candidate in search.candidates]
    result = supervised = blend(judge, candidates)
    models: dict[Candidate, list[Any]] = {}

    def parts_of(blend: Blend) -> list[Part]:
        new = [member for member in blend.weights if member not in models]
        models.update(
            (m, [model]) for m, model in zip(new, judge.fit_on_all_rows(new), strict=True)
        )
        return [
            Part(member.family, model, blend.factor(member) / len(models[member]))
            for member in blend.weights
            for model in models[member]
        ]

    # The scores are calibrated for the held-out rows' class shares; Bayes' rule moves them on.
    shares, pool, to_prior = None, None, np.zeros(1)
    unlabeled = np.flatnonzero(~rows.labeled)
    if scoring.kind == "classes":
        sampled = smoothed_shares(judge.y, judge.weights, rows.n_classes)
        shares = sampled if class_prior is None else class_prior
        to_prior = as_outputs(np.log(shares / sampled))
    if shares is not None and len(unlabeled):
        if len(shares) == 2 and all(member.family.self_trains for member in supervised.weights):
            # Self-training will be held to the pool's exact shares, which the held-out rows
            # correct. That is fair only if the same models score both.
            scores = _score_in_folds(judge, supervised, unlabeled)
        else:
            scores = _score(parts_of(supervised), unlabeled)
        scores = scores + supervised.offsets + to_prior
        proba, weights = scoring.probabilities(scores), rows.weights[unlabeled]
        if judge.is_on_target:
            held_out = scoring.probabilities(supervised.verdict.scores + to_prior)
            reweighted = judge.weights * (shares / sampled)[judge.y]
            reweighted *= reweighted.sum() / (reweighted @ reweighted)
            pool = compare_pool(
                proba, weights, held_out, reweighted, shares, class_prior is not None
            )
        else:
            pool = guess_pool(proba, weights, shares)
        is_trusted = plan.trusts_pool and not pool.is_lopsided
        # Source rows cannot show what the target gains, so without its labels trust decides.
        can_learn = any(member.family.self_trains for member in supervised.weights)
        if can_learn and (judge.is_on_target or is_trusted):
            taught = self_train(judge, supervised, pool, shares, float(proba.max(axis=1).mean()))
            candidates, models = [*candidates, *taught], models | taught
            result = blend(judge, candidates, _TRUSTED_POOL if is_trusted else _UNTRIED_POOL)

    parts, offsets = parts_of(result), result.offsets + to_prior
    decision_offsets = np.zeros_like(offsets)
    if scoring.moves_decisions:
        scores, weights = supervised.verdict.scores, judge.weights
        if shares is not None:
            weights = weights * (shares / sampled)[judge.y]
        if len(unlabeled) and not (pool and pool.is_lopsided):
            more = _score(parts_of(supervised), unlabeled) + supervised.offsets
            scores, weights = np.vstack([scores, more]), np.r_[weights, rows.weights[unlabeled]]
        decision_offsets = scoring.decision_offsets(scores + to_prior, weights)
        if rows.is_multilabel:  # a label that never varies has no second class to balance
            decision_offsets *= np.ptp(rows.y, axis=0) > 0
    n_dropped = sum(search.n_dropped for search in searches)
    return Adaptation(
        judge,
        candidates,
        n_dropped,
        supervised,
        result,
        parts,
        offsets,
        decision_offsets,
        shares,
        pool,
    )


def _search(
    judge: Judge, family: Family, starts: list[Setting], make_judge: Callable[..., Judge]
) -> Search:
    defaults = starts[:1]
    if not judge.is_on_target:
        return Search(judge, family, defaults).run(defaults)
    if family.tunes_on_sources and starts[0]["sources"] and len(judge.y) < _ENOUGH_TO_TUNE:
        search = Search(make_judge(on_all_domains=True), family, defaults)
        # How far several sources depart from each other is a guide for the target too.
        search.tunes_sharing = len(starts[0]["sources"]) > 1
        defaults = [search.run(defaults).best.setting | {"unlabeled_weight": 0.0}, *defaults]
    return Search(judge, family, defaults).run([defaults[0], *starts[1:]])


def _score_in_folds(judge: Judge, blend: Blend, positions: np.ndarray) -> np.ndarray:
    each = [
        judge.score_in_folds(member, positions) * blend.factor(member) for member in blend.weights
    ]
    return np.sum(each, axis=0)


def _score(parts: list[Part], positions: np.ndarray) -> np.ndarray:
    return np.asarray(sum(p.factor * p.family.scores(p.model, positions) for p in parts))
