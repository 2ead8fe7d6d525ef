"""Whether words, vectors or a tuned network are worth a say, before the members are compared.

A hundred target labels cannot tell weak vectors from good ones, and would leave them a third.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from easyadapt._resampling import as_outputs
from easyadapt.auto import _defaults as defaults
from easyadapt.auto._blend import stack_scores
from easyadapt.auto._cross_validation import CrossValidation
from easyadapt.auto._member import Family
from easyadapt.auto._members import TunedNetwork


def discount_weak_features(cv: CrossValidation, families: Sequence[Family]) -> list[Family]:
    """Lower the priors of the families whose features earn little weight on held-out source rows.

    None is raised: what suits the sources best may not carry over. The target can still overrule.
    """
    # The network's head takes on the target's own classes by its labels, which are withheld here.
    is_mapped = cv.labels.relabeller is not None
    exempt = [own for own in families if is_mapped and isinstance(own.member, TunedNetwork)]
    families = [own for own in families if own not in exempt]
    kinds = np.unique([id(family.data) for family in families], return_inverse=True)[1]
    if not (kinds.any() and cv.is_on_target and (on_sources := cv.without_target_labels())):
        return families + exempt
    tried = [on_sources.try_out(family, [(family.member, 0.0)])[0] for family in families]
    scores = np.array([candidate.evaluation.scores for candidate in tried if candidate])
    priors = np.array([family.prior for family in families])
    earned = stack_scores(on_sources, scores, priors, defaults.PRIOR_SD_ON_SOURCES)
    # Useless features give scores that hardly vary, so any weight costs them nothing there.
    earned *= np.sqrt(scores.var(axis=1).sum(axis=1)) + 1e-12
    ratios = np.bincount(kinds, earned / earned.sum()) / np.bincount(kinds, priors / priors.sum())
    factors = np.clip(ratios / defaults.ENOUGH_ON_SOURCES, 0.1, 1)[kinds] ** 2
    return [
        replace(family, prior=family.prior * factor, prior_sd=family.prior_sd + 1 - factor)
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
    constant = np.tile(as_outputs(np.log(cv.shares())), (len(cv.y), 1))
    own, by_chance = (
        cv.scoring.loss(scores, cv.y, cv.weights)[0]
        for scores in (shared.scores(family.data, cv.held_out), constant)
    )
    if own <= by_chance:
        return family
    return replace(family, prior=defaults.PRIOR_OF_A_MISLED_NETWORK * family.prior)
