"""Which members suit a table, with their priors.

None has a grid, since with few labels an average of unlike models gains more than a search.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np

from easyadapt._core import Rows
from easyadapt._features import EncodedTable
from easyadapt.auto._stacking import CrossValidation, Family, Labels, defaults, weigh_shift
from easyadapt.auto._tabular._boosting import Boosting
from easyadapt.auto._tabular._correction import Correction
from easyadapt.auto._tabular._given import GivenLearner
from easyadapt.auto._tabular._inputs import Inputs, TableLearner, fit_inputs
from easyadapt.auto._tabular._kernel import AlignedKernel, KernelModel, read_columns
from easyadapt.auto._tabular._linear import TableLinear
from easyadapt.auto._tabular._outcome import OutcomeScale, choose_scale
from easyadapt.auto._tabular._shared import SharedModel, fit_shared
from easyadapt.auto._tabular._trees import ExtraTrees, PooledLearners, TargetTrees

#: With fewer rows, no learner is fitted on the sources alone.
_FEWEST_SOURCE_ROWS = 60

#: For each family that corrects shared learners: its name, and those learners.
Groups = dict[str, list[TableLearner]]


def fit_table_families(
    table: EncodedTable,
    is_category: np.ndarray,
    cv: CrossValidation,
    rng: np.random.Generator,
    given: Sequence[GivenLearner] = (),
    is_number: np.ndarray | None = None,
) -> tuple[SharedModel, list[Family]]:
    """Fit the shared learners, and list the members that correct them or stand beside them."""
    rows, scale = cv.rows, None
    if rows.classes is None:
        order = rng.permutation(np.flatnonzero(rows.labeled))
        scale = choose_scale(table.narrow, rows.codes, cv.labels.y, order)
    evidence = None
    if is_number is not None:  # a copy, so that the evidence changes no other member's draws
        evidence = weigh_shift(table.trees, is_number, cv.labels, deepcopy(rng))
    given = [replace(learner, scale=scale) for learner in given]
    groups = list_shared_learners(rows, given, bool(evidence and evidence.is_strong))
    learners = [learner for group in groups.values() for learner in group]
    shared, inputs = fit_shared(learners, table, is_category, scale, cv, rng)
    families = _list_corrections(groups, inputs, scale, cv) + list_other_families(inputs, cv)
    if evidence:
        columns = read_columns(inputs.ordered)
        families = AlignedKernel().join(families, evidence, columns, inputs.domain, cv)
    return shared, families


def list_shared_learners(rows: Rows, given: Sequence[GivenLearner], are_clustered: bool) -> Groups:
    """Each of the user's ``given`` learners is corrected apart, and is a member under its name."""
    built_in: list[TableLearner] = [Boosting(), KernelModel()]
    # Pooled trees pick up a change of level in patches, which no smooth correction can undo.
    n_labels = rows.labeled_target.sum()
    if _has_sources(rows) and rows.classes is None and 0 < n_labels < defaults.FEWEST_TO_VALIDATE:
        # So few outcomes could not show that, so the correction alone gets them.
        built_in = [replace(learner, uses_target=False) for learner in built_in]
    elif are_clustered:  # label propagation leads, and extra trees are far quicker to fit
        built_in[0] = ExtraTrees()
    elif _has_sources(rows):
        built_in.append(Boosting(uses_target=False))
    groups = {"shared models corrected for the target": built_in}
    for learner in given:
        groups[learner.name] = [learner]
        if _has_sources(rows) and rows.labeled_target.any():
            groups[learner.name].append(replace(learner, uses_target=False))
    return groups


def list_other_families(inputs: Inputs, cv: CrossValidation) -> list[Family]:
    """The members that read no shared learner's scores."""
    if not cv.is_on_target:  # source rows would favour whatever ignores the target
        return []
    families, trust = [], defaults.trust_in_target(cv.rows.testable.sum())
    if inputs.table.wide.shape[1]:  # no other member reads each word and each rare category
        families.append(Family("linear EasyAdapt", TableLinear(), inputs, 0.4, 1.3, weak_prior=1.6))
    if _has_sources(cv.rows):  # it is seldom the best, but then by far
        name = "trees on the target alone"
        families.append(Family(name, TargetTrees(), inputs, prior=0.05, prior_sd=2 * trust))
    if cv.rows.weak:
        name = "boosting and kernel model with the weak labels"
        families.append(Family(name, PooledLearners(), inputs, prior=0, weak_prior=4.0))
    return families


def _list_corrections(
    groups: Groups, inputs: Inputs, scale: OutcomeScale | None, cv: CrossValidation
) -> list[Family]:
    """No source is screened out: the correction can turn a contrary one to use."""
    rows, correction = cv.rows, Correction(scale=scale, predicts_median=cv.scoring.is_absolute)
    if _has_sources(rows) and rows.labeled_target.sum() >= defaults.ENOUGH_TO_TRUST_TARGET:
        # The pooled learners have then caught most of any change of level.
        correction.intercept_variance = 0.03
    votes = np.ones(inputs.shared.shape[-1])
    if len(groups) > 1:  # the sources' many labels say first how much each group is worth
        votes = replace(correction).fit(inputs, cv.labels.within(~rows.is_target)).learner_weights_
    families, start = [], 0
    for name, group in groups.items():
        positions, start = tuple(range(start, start + len(group))), start + len(group)
        prior = max(votes[[*positions]].sum() / (votes.sum() or 1), defaults.SMALLEST_WEIGHT)
        member = replace(correction, learners=positions)
        families.append(Family(name, member, inputs, prior, prior_sd=1.3))
    return families


def _has_sources(rows: Rows) -> bool:
    return int(np.sum(~rows.is_target)) >= _FEWEST_SOURCE_ROWS


def fit_and_score(
    table: EncodedTable, is_category: np.ndarray, rows: Rows, tested: np.ndarray
) -> np.ndarray:
    """What the quicker learners make of some rows when they have these labels alone."""
    labels = Labels.of(rows)
    outcomes = labels.y[:, None] == np.arange(rows.n_classes)
    order = np.random.default_rng(0).permutation(np.flatnonzero(rows.labeled))
    inputs = replace(fit_inputs(table, is_category, rows, outcomes, [], [])[1], order=order)
    learners = ExtraTrees(), KernelModel()
    return np.mean([each.fit(inputs, labels).scores(inputs, tested) for each in learners], axis=0)
