"""Which members adapt a frozen source model, with their priors."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from easyadapt._core import Rows
from easyadapt._resampling import effective_size, make_folds, per_class
from easyadapt.auto import _defaults as defaults
from easyadapt.auto._member import Family, Grid, Labels
from easyadapt.auto._members import CorrectedAnswers, OnAnswerErrors, SourceAnswers

#: A source model is of no use if the log odds for no correlation with the labels, against this
#: one, reach this much.
_USEFUL_CORRELATION, _EVIDENCE_OF_NO_USE = 0.4, 1.5


def beside_table_members(
    own: list[Family], is_same: np.ndarray | None, trust: float
) -> list[Family]:
    """The corrected answers lead. The target's ``own`` members take over where they mislead."""
    member = CorrectedAnswers(**own[0].member.get_params() | {"learners": None}, is_same=is_same)
    return [
        Family("source model corrected for the target", member, own[0].data),
        *(replace(family, prior=0.2 * trust * family.prior, prior_sd=2.0) for family in own),
    ]


def beside_linear_members(
    own: list[Family], is_same: np.ndarray | None, trust: float
) -> list[Family]:
    """The answers vote on the pseudo-labels, which distils them into the target's ``own`` members.

    Those keep their default settings, since a search would mostly fit the few labels' noise.
    """
    view, factor = own[0].data, 2 * trust / sum(family.prior for family in own)
    families = [Family("source model", SourceAnswers(is_same=is_same), view.rows)]
    if is_same is None:  # numbers get no pseudo-labels; there the answers are an offset
        name, grid = "ridge regression on the source model's errors", Grid({"C": [0.25, 1, 4, 16]})
        families.append(Family(name, OnAnswerErrors(), view, prior=trust, grid=grid))
    fixed = (replace(family, grid=Grid(), follows_sources=False) for family in own)
    return families + [replace(f, prior=factor * f.prior, prior_sd=1.3) for f in fixed]


def is_of_no_use(rows: Rows, is_same: np.ndarray | None, rng: np.random.Generator) -> bool:
    """Whether the random labels show that the answers say nothing of them, even when mapped."""
    tested, labels = np.flatnonzero(rows.testable), Labels.of(rows)
    if len(tested) < defaults.FEWEST_TO_VALIDATE or rows.answers is None:
        return False
    n_rows = effective_size(rows.weights[tested], rows.clusters[tested])
    said, truth = rows.answers, labels.y[:, None]
    if is_same is not None:
        said, truth = np.zeros((len(said), rows.n_classes)), truth == np.arange(rows.n_classes)
        for fold in make_folds(
            replace(rows, times=None, groups=None), tested, defaults.N_FOLDS, rng
        ):
            member = SourceAnswers(is_same=is_same).fit(rows, labels.within(fold.train))
            said[fold.test] = softmax(per_class(member.scores(rows, fold.test)), axis=1)
        # Rows of one class alone say nothing against a model.
        n_rows *= min(1, 4 * (1 - truth[tested].mean(axis=0).max()))
    said, truth = (own[tested] - own[tested].mean(axis=0) for own in (said, truth))
    # In standard errors, under a shuffle of the labels.
    chance = np.sqrt(np.sum((said.T @ said) * (truth.T @ truth))) / len(tested)
    agreement = np.sum(said * truth) / len(tested) / (chance or np.inf) * np.sqrt(n_rows)
    expected = _USEFUL_CORRELATION * np.sqrt(n_rows)
    agreement = abs(agreement) if is_same is None else agreement
    return bool(expected * (expected / 2 - agreement) > _EVIDENCE_OF_NO_USE)
