"""The view that all table families read: the encoded rows, and what the domains share.

The shared part is the expensive one, so it is fitted once, in four overlapping pieces. A labelled
row is scored by the piece that did not see it, and a new row by the mean of all four.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from easyadapt._core import Rows, deal_folds_with_copies
from easyadapt._features import EncodedTable
from easyadapt.auto._family import make_lesson
from easyadapt.auto._judge import Judge
from easyadapt.auto._tables._inputs import InputMaker, Inputs, fit_inputs
from easyadapt.auto._tables._learners import (
    Boosting,
    Constant,
    Forest,
    Learner,
    Sample,
    Smooth,
    Space,
)
from easyadapt.auto._tables._outcome import OutcomeScale

FOREST, SMOOTH = "pooled extra trees", "pooled kernel model"
BOOSTING, SOURCE_BOOSTING = "pooled boosting", "boosting on the sources"
_N_PIECES = 4
#: Boosting needs this many rows to split at all well.
FEWEST_TO_BOOST = 60
#: Of the source rows, this share and at most so many are held out to weigh the learners.
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.4, 3000


@dataclass(frozen=True)
class Batch:
    """Some rows, in every form that a fitted model may read."""

    table: EncodedTable
    inputs: Inputs
    shared: np.ndarray  # the shared learners' scores: (rows, outputs, learners)

    @property
    def is_target(self) -> np.ndarray:
        return self.inputs.domain == 0

    def take(self, rows: np.ndarray) -> "Batch":
        return Batch(self.table.take(rows), self.inputs.take(rows), self.shared[rows])


@dataclass(frozen=True)
class SharedModel:
    """The shared learners. In regression their scores are on the outcome's ``scale``."""

    maker: InputMaker
    pieces: list[dict[str, Learner]]
    n_classes: int
    scale: OutcomeScale | None

    @property
    def names(self) -> list[str]:
        return list(self.pieces[0])

    def read(self, table: EncodedTable, codes: np.ndarray) -> Batch:
        inputs = self.maker.make(table, codes)
        scores = [_score_piece(piece, inputs, self.n_classes) for piece in self.pieces]
        return Batch(table, inputs, np.mean(scores, axis=0))


@dataclass(frozen=True)
class TableView:
    """The training rows. Only those that are unlabelled or ``held_out`` have shared scores."""

    model: SharedModel
    batch: Batch
    sample: Sample  # all the labelled rows
    held_out: np.ndarray  # a mask; it covers the target's labelled rows, and the judge's
    space: Space


def fit_view(
    table: EncodedTable,
    is_category: np.ndarray,
    scale: OutcomeScale | None,
    originals: np.ndarray,
    judge: Judge,
    rng: np.random.Generator,
) -> TableView:
    rows, n_classes = judge.rows, 0 if judge.rows.classes is None else len(judge.rows.classes)
    labels = make_lesson(rows).y
    order = rng.permutation(np.flatnonzero(rows.labeled))
    held_out = rows.labeled_target.copy()
    held_out[judge.held_out] = True
    held_out[order[: min(int(_HELD_OUT_SHARE * len(order)), _MOST_HELD_OUT)]] = True
    held_out = np.isin(originals, originals[held_out]) & rows.labeled
    piece_of = _deal_pieces(
        rows, labels if n_classes else np.zeros(len(labels), int), originals, rng
    )

    y = labels
    if scale is not None:
        y = np.zeros(len(labels))
        y[order] = scale.forward(labels[order])
    outcomes = y[:, None] == np.arange(n_classes) if n_classes else y[:, None]
    maker, inputs = fit_inputs(table, is_category, rows, outcomes, piece_of)
    order = order[np.argsort(~rows.is_target[order], kind="stable")]
    sample = Sample(inputs, order, y, rows.weights, maker.is_category, n_classes, 0)

    jobs = []
    for piece in range(piece_of.max() + 1):
        hidden = held_out & (piece_of == piece)
        own = replace(sample.within(~hidden), seed=int(rng.integers(2**31)))
        jobs.append(partial(_fit_piece, own, rows, np.flatnonzero(hidden)))
    pieces, scores, importances = zip(*judge.run("Learning what is shared", jobs), strict=True)
    model = SharedModel(maker, list(pieces), n_classes, scale)
    shared = np.full((len(y), *scores[0].shape[1:]), np.nan)
    for piece, piece_scores in enumerate(scores):
        shared[held_out & (piece_of == piece)] = piece_scores
    if len(pool := np.flatnonzero(~rows.labeled)) and n_classes:
        shared[pool] = model.read(table.take(pool), rows.codes[pool]).shared
    space = Space.fit(inputs.ordered[order[:20_000]], np.mean(importances, axis=0))
    return TableView(model, Batch(table, inputs, shared), sample, held_out, space)


def _deal_pieces(
    rows: Rows, classes: np.ndarray, originals: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each labelled row, the piece that may leave it out; -1 for the others."""
    labeled, piece_of = np.flatnonzero(rows.labeled), np.full(len(classes), -1)
    copies = originals[labeled] if np.ptp(originals[labeled]) else labeled
    strata = (classes + rows.is_target * (classes.max() + 1))[labeled]
    n_pieces = min(_N_PIECES, len(np.unique(copies)))
    piece_of[labeled] = deal_folds_with_copies(strata, copies, n_pieces, rng)
    return piece_of


def _fit_piece(
    sample: Sample, rows: Rows, hidden: np.ndarray
) -> tuple[dict[str, Learner], np.ndarray, np.ndarray]:
    """Return the learners, their scores for the ``hidden`` rows, and each column's importance."""
    piece: dict[str, Learner] = dict.fromkeys((FOREST, SMOOTH), Constant.fit(sample))
    importances = np.zeros(sample.inputs.ordered.shape[1])
    if not sample.is_constant:
        piece[FOREST] = forest = Forest.fit(sample)
        importances = forest.model.feature_importances_
        space = Space.fit(sample.inputs.ordered[sample.rows[:20_000]], importances)
        piece[SMOOTH] = Smooth.fit(sample, space)
    if rows.labeled.sum() >= FEWEST_TO_BOOST:
        piece[BOOSTING] = _boost(sample, 20)
    # Pooled trees pick up a change of level in patches, which no smooth correction can undo.
    if np.count_nonzero(~rows.is_target) >= FEWEST_TO_BOOST:
        piece[SOURCE_BOOSTING] = _boost(sample.within(~rows.is_target), 10)
    return piece, _score_piece(piece, sample.inputs.take(hidden), sample.n_classes), importances


def _boost(sample: Sample, n_leaves: int) -> Learner:
    return Constant.fit(sample) if sample.is_constant else Boosting.fit(sample, n_leaves)


def _score_piece(piece: dict[str, Learner], inputs: Inputs, n_classes: int) -> np.ndarray:
    if not len(inputs.domain):
        return np.zeros((0, n_classes if n_classes > 2 else 1, len(piece)))
    return np.stack([learner.scores(inputs, n_classes) for learner in piece.values()], axis=-1)
