"""What a table's domains share: learners whose out-of-fold scores the other members build on.

They are the expensive part, so they are fitted once, in folds of their own. A labelled row is
scored by the fits that did not see it, and a new row by the mean of all.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from easyadapt._features import EncodedTable
from easyadapt._resampling import Fold, make_folds, may_train
from easyadapt._stored import stored_as
from easyadapt.auto import _defaults as defaults
from easyadapt.auto._cross_validation import CrossValidation
from easyadapt.auto._inputs import InputMaker, Inputs, fit_inputs
from easyadapt.auto._member import Labels
from easyadapt.auto._members import GivenLearner, TableLearner
from easyadapt.auto._outcome import OutcomeScale


@stored_as("shared model")
@dataclass(frozen=True)
class SharedModel:
    maker: InputMaker
    #: For each learner: its fits, of which there are none if no member reads its scores.
    fits: list[list[TableLearner]]

    def read(self, table: EncodedTable, codes: np.ndarray) -> Inputs:
        inputs = self.maker.make(table, codes)
        means = {
            position: np.mean([fit.scores(inputs) for fit in own], axis=0)
            for position, own in enumerate(self.fits)
            if own
        }
        if not means:
            return inputs
        shared = np.zeros((*next(iter(means.values())).shape, len(self.fits)))
        shared[..., [*means]] = np.stack([*means.values()], axis=-1)
        return replace(inputs, shared=shared)

    def only(self, used: Collection[int]) -> "SharedModel":
        """Without the fits of other learners, which are most of a model's size."""
        return replace(self, fits=[own * (at in used) for at, own in enumerate(self.fits)])


def fit_shared(
    learners: Sequence[TableLearner],
    table: EncodedTable,
    is_category: np.ndarray,
    scale: OutcomeScale | None,
    cv: CrossValidation,
    rng: np.random.Generator,
) -> tuple[SharedModel, Inputs]:
    """Also return the training rows' inputs. In regression the scores are on this ``scale``."""
    rows, labels, labeled = cv.rows, cv.labels, np.flatnonzero(cv.rows.labeled)
    order = rng.permutation(labeled)
    strata = (labels.y if rows.n_classes else 0) + rows.is_target * max(rows.n_classes, 1)
    folds = make_folds(
        replace(rows, times=None), labeled, defaults.N_SHARED_FOLDS, rng, strata[labeled]
    )
    if scale is not None:
        labels = replace(labels, y=scale.forward(np.where(rows.labeled, labels.y, rows.y[0])))
    # The labels as they were given, since a mapping of classes would let held-out ones in.
    given = labels if labels.relabeller is None else Labels.of(labels.relabeller.rows)
    outcomes = given.y[:, None]
    outcomes = outcomes == np.arange(given.rows.n_classes) if rows.n_classes else outcomes
    # A later fold overrules an earlier one, so a tested row's scores come from earlier labels.
    forward = cv.folds if rows.times is not None else []
    maker, inputs = fit_inputs(table, is_category, rows, outcomes, [*folds, *forward], cv.folds)
    inputs = replace(inputs, order=order[np.argsort(~rows.is_target[order], kind="stable")])

    is_scored = rows.labeled_target | np.isin(np.arange(len(rows.codes)), cv.held_out)
    n_sources = min(
        int(defaults.HELD_OUT_SOURCE_SHARE * len(order)), defaults.MOST_HELD_OUT_SOURCES
    )
    is_scored[order[:n_sources]] = True
    tests = [fold.test[is_scored[fold.test]] for fold in folds]
    folds = [Fold(may_train(replace(rows, times=None), test), test) for test in tests] + forward
    seeds = [int(rng.integers(2**31)) for _ in folds]
    # A user's learner may be slow, so it learns the sources once, if the folds leave most of them.
    kept = np.all([fold.train for fold in folds], axis=0)
    once = [
        at
        for at, own in enumerate(learners)
        if isinstance(own, GivenLearner)
        and not own.uses_target
        and kept[~rows.is_target].mean() > 1 - 2 * defaults.HELD_OUT_SOURCE_SHARE
    ]
    others = [at for at in range(len(learners)) if at not in once]
    tested = np.unique(np.concatenate([fold.test for fold in folds]))
    plans = [(others, *each) for each in zip(folds, seeds, strict=True)]
    plans += [([at], Fold(kept, tested), seeds[0]) for at in once]
    jobs = [
        partial(_fit_fold, [learners[at] for at in own], inputs, labels, fold, seed)
        for own, fold, seed in plans
    ]
    fits, scores, importances = zip(*cv.run("Learning what is shared", jobs), strict=True)
    model = SharedModel(maker, [[] for _ in learners])
    shared = np.full((len(rows.codes), rows.n_outputs, len(learners)), np.nan)
    for number, (own, fold, _) in enumerate(plans):
        shared[np.ix_(fold.test, range(rows.n_outputs), own)] = scores[number]
        if not len(tests) <= number < len(folds):  # the forward folds serve only to score
            for at, fit in zip(own, fits[number], strict=True):
                model.fits[at].append(fit)
    if len(pool := np.flatnonzero(~rows.labeled)) and rows.n_classes:
        shared[pool] = model.read(table.take(pool), rows.codes[pool]).shared
    return model, replace(
        inputs, shared=shared, importances=np.mean(importances[: len(folds)], axis=0)
    )


def _fit_fold(
    learners: Sequence[TableLearner], inputs: Inputs, labels: Labels, fold: Fold, seed: int
) -> tuple[list[TableLearner], np.ndarray | float, np.ndarray | None]:
    """The fits, their scores for the tested rows, and the columns' importances that they found."""
    fits, labels = [], labels.within(fold.train)
    inputs = replace(inputs, importances=np.zeros(inputs.ordered.shape[1]))
    for learner in learners:
        fits.append(replace(learner, random_state=seed).fit(inputs, labels))
        if fits[-1].importances_ is not None and learner.uses_target:
            inputs = replace(inputs, importances=fits[-1].importances_)
    tested = inputs.take(fold.test)
    scores = np.stack([fit.scores(tested) for fit in fits], axis=-1) if len(fold.test) else 0.0
    return fits, scores, inputs.importances
