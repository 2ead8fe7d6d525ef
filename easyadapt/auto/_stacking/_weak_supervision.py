"""CWBPP for the members: soft labels from the weak votes, and from models that never saw the row.

A model that has learnt a row's weak label would only repeat it, so each half of the target's rows
is scored by members that were fitted on the other half.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from easyadapt._resampling import log_loss, may_train, per_class
from easyadapt.auto._stacking import _defaults as defaults
from easyadapt.auto._stacking._cross_validation import Candidate, CrossValidation
from easyadapt.auto._stacking._label_model import find_support, weak_log_likelihood
from easyadapt.auto._stacking._member import Family, Labels, Member
from easyadapt.bootstrap import log_posterior

_N_ROUNDS = 3
#: A gold row counts as so many weak ones.
_GOLD_WEIGHT = 4.0
#: The usual weights of the members' standardised scores and of the votes' log-likelihood, and the
#: prior standard deviation of their logarithms.
_USUAL_WEIGHTS, _WEIGHT_SD = np.array([1.3, 1.0]), 0.5


def train_on_weak_labels(
    cv: CrossValidation,
    families: Sequence[Family],
    candidates: Sequence[Candidate],
    predicted: np.ndarray,
    is_shifted: bool,
) -> dict[Candidate, list[Member]]:
    """Return each family's weakly supervised form, with its fit on all rows.

    Each fold learns the labellers' errors anew, from the gold labels that it trains on. There is
    no form if the votes go neither with those nor with the unlabelled rows' ``predicted`` classes.
    """
    if (support := find_support(cv.rows, predicted)) is None:
        return {}
    unevaluated = candidates[0].evaluation
    forms = {f: Candidate(f, f.member, 0.0, unevaluated) for f in families if not f.prior}
    for candidate in sorted(candidates, key=lambda c: c.cost):
        if candidate.family.weak_prior and candidate.family not in forms:
            # What suits a hundred rows need not suit thousands, so only the sources carry over.
            member = replace(candidate.family.member, sources=candidate.member.sources)
            forms[candidate.family] = replace(candidate, member=member, warm_starts=())
    jobs = [
        partial(
            _run_rounds,
            [*forms.values()],
            support,
            cv.labels_of(fold),
            None if fold is None else cv.folds[fold].test,
        )
        for fold in (None, *range(len(cv.folds)))
    ]
    fits, *held_out = cv.run("Learning from weak labels", jobs)
    offset_sd = (
        defaults.OFFSET_SD_FOR_LABEL_SHIFT if is_shifted else defaults.OFFSET_SD_AFTER_SELF_TRAINING
    )
    found = {}
    for i, form in enumerate(forms.values()):
        scores = np.vstack([fold[i] for fold in held_out])
        evaluation = cv.evaluate(scores, form.member, offset_sd)
        found[replace(form, evaluation=evaluation, uses_weak_labels=True)] = [fits[i]]
    return found


def _run_rounds(
    forms: Sequence[Candidate], support: np.ndarray, labels: Labels, test: np.ndarray | None
) -> list[Any]:
    """Each member's fit; or, given test rows, its scores for them."""
    rows = labels.rows
    is_gold, is_weak = rows.testable & (labels.weights > 0), ~rows.labeled
    if test is not None:
        is_weak &= may_train(replace(rows, times=None), test)
    likelihood = weak_log_likelihood(rows, labels.y, is_gold, support)
    scores, rng = np.zeros_like(likelihood), np.random.default_rng(0)
    voters = [form for form in forms if not form.family.is_expensive]
    for _ in range(_N_ROUNDS):
        taught = _infer(labels, is_gold, is_weak, scores, likelihood)
        half_of = rng.integers(2, size=rows.clusters.max() + 1)[rows.clusters]
        for half in (is_gold | is_weak) & (half_of == np.arange(2)[:, None]):
            if half.any():
                others, positions = taught.without(half), np.flatnonzero(half)
                votes = [
                    f.family.weak_prior
                    * _standardize(f.fit(others).scores(f.family.data, positions))
                    for f in voters
                ]
                scores[half] = _standardize(np.sum(votes, axis=0))
    fits = [form.fit(_infer(labels, is_gold, is_weak, scores, likelihood)) for form in forms]
    if test is None:
        return fits
    return [fit.scores(form.family.data, test) for fit, form in zip(fits, forms, strict=True)]


def _infer(
    labels: Labels,
    is_gold: np.ndarray,
    is_weak: np.ndarray,
    scores: np.ndarray,
    likelihood: np.ndarray,
) -> Labels:
    """Each weak row's posterior, held to the class proportions that all evidence suggests."""
    rows, truth = labels.rows, np.eye(labels.rows.n_classes)[labels.y]
    counts = labels.weights[is_gold] @ truth[is_gold] + 0.5
    log_prior = np.log(counts / counts.sum())
    evidence = np.stack([scores, likelihood], axis=-1)
    evidence = evidence * _weigh_evidence(evidence[is_gold], log_prior, labels, is_gold)
    proba = softmax(evidence.sum(axis=-1) + log_prior, axis=1)
    # The gold rows' proportions, corrected by how they differ from the weak rows in the evidence.
    excess = proba[is_weak].mean(axis=0) - proba[is_gold].mean(axis=0)
    proportions = np.maximum(np.exp(log_prior) + excess, np.exp(log_prior) / 3)

    of_model, of_votes = (softmax(part, axis=1) for part in np.moveaxis(evidence[is_weak], -1, 0))
    found = log_posterior(of_model, of_votes, "product", proportions, rows.weights[is_weak])
    truth[is_weak] = softmax(found, axis=1)
    best = np.partition(truth, -2, axis=1)
    weights = labels.weights * np.where(rows.is_target, _GOLD_WEIGHT, 1) + is_weak * rows.weights
    soft = replace(labels, y=truth, weights=weights, has_pseudo_labels=True)
    margins = best[:, -1] - best[:, -2]
    return replace(soft, y=truth.argmax(axis=1), weights=weights * margins, soft=soft)


def _weigh_evidence(
    evidence: np.ndarray, log_prior: np.ndarray, labels: Labels, is_gold: np.ndarray
) -> np.ndarray:
    """Fit both weights on the gold rows, which discounts correlated labellers and models."""
    y, weights = labels.y[is_gold], labels.weights[is_gold]

    def cost_and_gradient(moves: np.ndarray) -> tuple[float, np.ndarray]:
        factors = _USUAL_WEIGHTS * np.exp(_WEIGHT_SD * moves)
        loss, slopes = log_loss(evidence @ factors + log_prior, y, weights)
        gradient = _WEIGHT_SD * factors * np.tensordot(slopes, evidence, 2)
        return loss + moves @ moves / 2, gradient + moves

    best = minimize(cost_and_gradient, np.zeros(2), jac=True, method="L-BFGS-B", tol=1e-4)
    return _USUAL_WEIGHTS * np.exp(_WEIGHT_SD * best.x)


def _standardize(scores: np.ndarray) -> np.ndarray:
    scores = per_class(scores) - per_class(scores).mean(axis=0)
    scores -= scores.mean(axis=1, keepdims=True)
    return scores / (scores.std() or 1)
