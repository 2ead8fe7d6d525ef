"""Which members suit a table, with their priors.

Each has one setting, since with few labels an average of unlike models gains more than a search.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from easyadapt._core import Rows
from easyadapt._features import EncodedTable
from easyadapt.auto import _defaults as defaults
from easyadapt.auto._cross_validation import CrossValidation
from easyadapt.auto._inputs import fit_inputs
from easyadapt.auto._member import Family, Labels
from easyadapt.auto._members import (
    Boosting,
    Correction,
    ExtraTrees,
    GivenLearner,
    KernelModel,
    TableLearner,
    TableLinear,
    TargetTrees,
)
from easyadapt.auto._outcome import choose_scale
from easyadapt.auto._shared import SharedModel, fit_shared


def list_table_members(
    table: EncodedTable,
    is_category: np.ndarray,
    cv: CrossValidation,
    rng: np.random.Generator,
    given: Sequence[GivenLearner] = (),
) -> tuple[SharedModel, list[Family]]:
    """Fit the shared learners, and list the members that build on them or stand beside them.

    Each of the user's ``given`` learners is corrected apart, and is a member under its name.
    """
    rows, scale = cv.rows, None
    if rows.classes is None:
        scale = choose_scale(
            table.narrow, rows.codes, cv.labels.y, rng.permutation(np.flatnonzero(rows.labeled))
        )
    has_target = bool(rows.labeled_target.any())
    has_sources = int(np.sum(~rows.is_target)) >= defaults.FEWEST_SOURCE_ROWS
    built_in: list[TableLearner] = [Boosting(), KernelModel()]
    if has_sources:
        # Pooled trees pick up a change of level in patches, which no smooth correction can undo.
        built_in.append(Boosting(uses_target=False))
    kinds = {"shared models corrected for the target": built_in}
    for own in (replace(learner, scale=scale) for learner in given):
        kinds[own.name] = [own, *[replace(own, uses_target=False)] * (has_sources and has_target)]
    learners = [learner for own in kinds.values() for learner in own]
    shared, inputs = fit_shared(learners, table, is_category, scale, cv, rng)

    # No source is screened out: the correction can turn a contrary one to use.
    correction = Correction(scale=scale, predicts_median=cv.scoring.is_absolute)
    if has_sources and rows.labeled_target.sum() >= defaults.ENOUGH_TO_TRUST_TARGET:
        # The pooled learners have then caught most of any change of level.
        correction.intercept_variance = 0.03
    votes = np.ones(len(learners))
    if given:  # the sources' many labels say first how much each kind of learner is worth
        votes = replace(correction).fit(inputs, cv.labels.within(~rows.is_target)).learner_weights_
    families = []
    for name, of_kind in kinds.items():
        positions = tuple(map(learners.index, of_kind))
        prior = max(votes[[*positions]].sum() / (votes.sum() or 1), defaults.SMALLEST_WEIGHT)
        member = replace(correction, learners=positions)
        families.append(Family(name, member, inputs, prior, prior_sd=1.3))
    # Source rows would favour whatever ignores the target, so they weigh no alternatives.
    if cv.is_on_target:
        trust = defaults.trust_in_target(rows.testable.sum())
        if table.wide.shape[1]:  # no other member reads each word and each rare level
            name = "linear EasyAdapt"
            families.append(Family(name, TableLinear(), inputs, prior=0.4, prior_sd=1.3))
        if has_sources:  # it is seldom the best, but then by far
            name = "trees on the target alone"
            families.append(Family(name, TargetTrees(), inputs, prior=0.05, prior_sd=2 * trust))
    return shared, families


def score_by_sources(
    table: EncodedTable,
    is_category: np.ndarray,
    rows: Rows,
    tested: np.ndarray,
) -> np.ndarray:
    """What the quicker shared learners make of some rows when they have these labels alone."""
    labels = Labels.of(rows)
    outcomes = labels.y[:, None] == np.arange(rows.n_classes)
    inputs = fit_inputs(table, is_category, rows, outcomes, [], [])[1]
    inputs = replace(
        inputs, order=np.random.default_rng(0).permutation(np.flatnonzero(rows.labeled))
    )
    learners = ExtraTrees(), KernelModel()
    return np.mean([own.fit(inputs, labels).scores(inputs, tested) for own in learners], axis=0)
