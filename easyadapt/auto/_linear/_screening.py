"""Checks before the search: which sources agree with the target, and which features are weak."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from easyadapt._core import list_values
from easyadapt._resampling import as_outputs, per_class
from easyadapt.auto._linear._member import solve_roughly
from easyadapt.auto._linear._network import TunedNetwork
from easyadapt.auto._linear._views import View
from easyadapt.auto._stacking import CrossValidation, Family, Labels, defaults, stack_scores

#: Evidence on a source counts from this many standard errors.
_CLEAR_EVIDENCE = 2.0
#: Features keep their prior if they earn this share of it on the sources, which are many enough
#: to need little prior.
_ENOUGH_ON_SOURCES, _PRIOR_SD_ON_SOURCES = 0.5, 3.0
#: The share of its prior weight that a network keeps if the sources do not carry over.
_PRIOR_OF_A_MISLED_NETWORK = 0.15


def screen_sources(views: list[View]) -> tuple[tuple[int, ...], list[str]]:
    """The codes of the sources to learn from, and sentences on those that are of little use.

    A rough linear model of each source alone is tested on the target's random labels.
    """
    rows = views[0].rows
    present, n_tested = np.unique(rows.codes[~rows.is_target]), rows.testable.sum()
    evidence = np.zeros(len(present))
    for view in views if n_tested > 1 else ():
        found = _agreement(view, present)
        evidence = np.where(np.abs(found) > np.abs(evidence), found, evidence)
    is_harmful, notes = evidence < -_CLEAR_EVIDENCE, []
    is_unclear = (np.abs(evidence) <= _CLEAR_EVIDENCE) & (n_tested >= defaults.FEWEST_TO_VALIDATE)
    for found, finding in (
        (is_harmful, "contradicts the labelled target rows, so is left out"),
        (is_unclear, "predicts the labelled target rows no better than chance could"),
    ):
        if len(names := rows.domains[present[found]]):
            notes.append(f"{'Each of ' * (len(names) > 1)}{list_values(names)} {finding}.")
    return tuple(present[~is_harmful].tolist()), notes


def _agreement(view: View, sources: np.ndarray) -> np.ndarray:
    """Of each source's model with the labels, in standard errors."""
    rows, evidence = view.rows, np.zeros(len(sources))
    X, truth, y = view.X[rows.testable], rows.labels_of(rows.testable), Labels.of(rows).y
    if truth.ndim == 1:
        truth = truth[:, None] if rows.classes is None else truth[:, None] == rows.classes
    truth = truth - truth.mean(axis=0)
    spreads = np.where(view.spreads > 0, view.spreads, np.inf)
    scales = None if view.is_wide else 1 / (spreads * np.sqrt(len(spreads)))
    by_domain = np.argsort(rows.codes, kind="stable")
    groups = np.split(by_domain, np.cumsum(np.bincount(rows.codes)))
    for i, used in enumerate(groups[source] for source in sources):
        zeros = np.zeros(len(used), dtype=np.intp)
        alone = replace(rows, domains=rows.domains[-1:], codes=zeros, labeled=zeros == 0)
        fit, _ = solve_roughly(view.X[used], alone, y[used], rows.weights[used], 0, scales)
        scores = fit.scores(X, np.zeros(len(truth), dtype=np.intp))
        scores = scores if scores.shape == truth.shape else per_class(scores)
        agreement = np.sum((scores - scores.mean(axis=0)) * truth, axis=1)
        agreement /= np.abs(agreement).max() or 1
        evidence[i] = agreement.sum() / (np.linalg.norm(agreement) or 1)
    return evidence


def discount_weak_features(cv: CrossValidation, families: Sequence[Family]) -> list[Family]:
    """Lower the priors of the families whose features earn little weight on held-out source rows.

    A hundred target labels cannot tell weak vectors from good ones, and would leave them a third.
    No prior is raised, since what suits the sources best may not carry over.
    """
    # The network's head takes on a label mapping by the target's labels, which are withheld here.
    is_mapped = cv.labels.relabeller is not None
    exempt = [f for f in families if is_mapped and isinstance(f.member, TunedNetwork)]
    families = [f for f in families if f not in exempt]
    kinds = np.unique([id(family.data) for family in families], return_inverse=True)[1]
    if not (kinds.any() and cv.is_on_target and (on_sources := cv.without_target_labels())):
        return families + exempt
    tried = [on_sources.cross_validate(family, [(family.member, 0.0)])[0] for family in families]
    scores = np.array([candidate.evaluation.scores for candidate in tried if candidate])
    priors = np.array([family.prior for family in families])
    earned = stack_scores(on_sources, scores, priors, _PRIOR_SD_ON_SOURCES)
    # Useless features give scores that hardly vary, so any weight costs them nothing there.
    earned *= np.sqrt(scores.var(axis=1).sum(axis=1)) + 1e-12
    ratios = np.bincount(kinds, earned / earned.sum()) / np.bincount(kinds, priors / priors.sum())
    factors = np.clip(ratios / _ENOUGH_ON_SOURCES, 0.1, 1)[kinds] ** 2
    return [
        replace(family.scaled(factor), prior_sd=family.prior_sd + 1 - factor)
        for family, factor in zip(families, factors.tolist(), strict=True)
    ] + exempt


def discount_misled_network(cv: CrossValidation, family: Family) -> Family:
    """Lower the prior of a network that, as the sources left it, does worse than a constant.

    Its vectors have then lost much of what the target needs, which a new head cannot bring back.
    """
    is_comparable = cv.is_on_target and cv.scoring.kind == "classes" and not cv.labels.relabeller
    if not (
        is_comparable and isinstance(family.member, TunedNetwork) and family.data.trained.any()
    ):
        return family
    shared = replace(family.member).fit(family.data, cv.labels.within(~cv.rows.is_target))
    constant = np.tile(as_outputs(np.log(cv.class_proportions())), (len(cv.y), 1))
    loss, by_chance = (
        cv.scoring.loss(scores, cv.y, cv.weights)[0]
        for scores in (shared.scores(family.data, cv.held_out), constant)
    )
    if loss <= by_chance:
        return family
    return family.scaled(_PRIOR_OF_A_MISLED_NETWORK)
