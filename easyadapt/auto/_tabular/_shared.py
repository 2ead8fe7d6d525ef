"""What a table's domains share: learners whose out-of-fold scores the other members build on.

They are the expensive part, so they are fitted once, in separate folds. A labelled row is
scored by the fits that did not see it, and a new row by the mean of all.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from easyadapt._features import EncodedTable
from easyadapt._resampling import Fold, make_folds, may_train
from easyadapt._stored import stored_as
from easyadapt.auto._stacking import CrossValidation, Labels
from easyadapt.auto._tabular._given import GivenLearner
from easyadapt.auto._tabular._inputs import InputMaker, Inputs, TableLearner, fit_inputs
from easyadapt.auto._tabular._outcome import OutcomeScale

_N_FOLDS = 4
#: Of the source rows, this share and at most so many are held out to weigh the learners.
_HELD_OUT_SOURCE_SHARE, _MOST_HELD_OUT_SOURCES = 0.3, 800
#: The share of the source rows that is enough for one fit to stand in for those of all folds.
_LEAST_COMMON_SHARE = 0.4


@stored_as("shared learners")
@dataclass(frozen=True)
class SharedModel:
    maker: InputMaker
    #: For each learner: its fits, of which there are none if no member reads its scores.
    fits: list[list[TableLearner]]

    def predict(self, table: EncodedTable, codes: np.ndarray) -> Inputs:
        inputs = self.maker.make(table, codes)
        means = {
            position: np.mean([fit.scores(inputs) for fit in fits], axis=0)
            for position, fits in enumerate(self.fits)
            if fits
        }
        if not means:
            return inputs
        shared = np.zeros((*next(iter(means.values())).shape, len(self.fits)))
        shared[..., [*means]] = np.stack([*means.values()], axis=-1)
        return replace(inputs, shared=shared)

    def only(self, used: Collection[int]) -> "SharedModel":
        """Without the fits of other learners, which are most of a model's size."""
        return replace(self, fits=[fits * (at in used) for at, fits in enumerate(self.fits)])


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
    folds = make_folds(replace(rows, times=None), labeled, _N_FOLDS, rng, strata[labeled])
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
    n_sources = min(int(_HELD_OUT_SOURCE_SHARE * len(order)), _MOST_HELD_OUT_SOURCES)
    is_scored[order[:n_sources]] = True
    tests = [fold.test[is_scored[fold.test]] for fold in folds]
    if cv.measures_only:  # one fit can score the few rows that the forward folds leave
        tests = [np.setdiff1d(np.concatenate(tests), cv.held_out)]
        learners = [learner.quicker() for learner in learners]
    folds = [Fold(may_train(replace(rows, times=None), test), test) for test in tests]
    plans = _plan_fits(learners, folds, forward, ~rows.is_target, rng)
    jobs = [partial(_fit_fold, learners, inputs, labels, plan) for plan in plans]
    model, importances = SharedModel(maker, [[] for _ in learners]), []
    shared = np.full((len(rows.codes), rows.n_outputs, len(learners)), np.nan)
    for plan, (fits, scores) in zip(plans, cv.run("Learning what is shared", jobs), strict=True):
        shared[np.ix_(plan.fold.test, np.arange(rows.n_outputs), np.array(plan.learners))] = scores
        importances += [_importances(fits, inputs)] * (0 in plan.learners)
        for position, fit in zip(plan.learners, fits, strict=True):
            model.fits[position] += [fit] * plan.is_kept
    if len(unlabeled := np.flatnonzero(~rows.labeled)) and rows.n_classes:
        shared[unlabeled] = model.predict(table.take(unlabeled), rows.codes[unlabeled]).shared
    return model, replace(inputs, shared=shared, importances=np.mean(importances, axis=0))


@dataclass(frozen=True)
class _Plan:
    """One job: some of the learners, by position, fitted in turn on a fold."""

    learners: list[int]
    fold: Fold
    seed: int
    is_kept: bool = True  # if not, the fits serve only to score the fold


def _plan_fits(
    learners: Sequence[TableLearner],
    folds: list[Fold],
    forward: list[Fold],
    in_source: np.ndarray,
    rng: np.random.Generator,
) -> list[_Plan]:
    """A user's learner may be slow, so it learns the sources once, if all folds keep enough."""
    common = Fold(
        np.all([fold.train for fold in folds + forward], axis=0),
        np.unique(np.concatenate([fold.test for fold in folds + forward])),
    )
    is_enough = common.train[in_source].sum() > _LEAST_COMMON_SHARE * in_source.sum()
    once = [
        position
        for position, learner in enumerate(learners)
        if is_enough and isinstance(learner, GivenLearner) and not learner.uses_target
    ]
    others = [position for position in range(len(learners)) if position not in once]
    plans = [
        _Plan(others, fold, int(rng.integers(2**31)), number < len(folds))
        for number, fold in enumerate(folds + forward)
    ]
    return plans + [_Plan([position], common, plans[0].seed) for position in once]


def _importances(fits: list[TableLearner], inputs: Inputs) -> np.ndarray:
    """How much each column matters, as the first learner found."""
    found = fits[0].importances_ if fits else None
    return np.zeros(inputs.ordered.shape[1]) if found is None else found


def _fit_fold(
    learners: Sequence[TableLearner], inputs: Inputs, labels: Labels, plan: _Plan
) -> tuple[list[TableLearner], np.ndarray | float]:
    """The fits, and their scores for the tested rows."""
    fits: list[TableLearner] = []
    labels = labels.within(plan.fold.train)
    for position in plan.learners:
        data = replace(inputs, importances=_importances(fits, inputs))
        fits.append(replace(learners[position], random_state=plan.seed).fit(data, labels))
    if not len(plan.fold.test):
        return fits, 0.0
    tested = inputs.take(plan.fold.test)
    return fits, np.stack([fit.scores(tested) for fit in fits], axis=-1)
