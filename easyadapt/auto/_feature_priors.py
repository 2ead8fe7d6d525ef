"""The sources' many labels say whether words, vectors or a tuned network are worth a say.

A hundred target labels cannot tell weak vectors from good ones, and would leave them a third.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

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
