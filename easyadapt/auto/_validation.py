"""Judge a way of fitting by its predictions on held-out labelled rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from easyadapt._core import Calibration, calibrate, deal_folds, per_class, score_rows
from easyadapt.auto._recipes import Problem

_N_FOLDS = 5
#: Further folds are skipped once this many rows have been held out.
_ENOUGH_ROWS = 1500
#: How far, in log-odds, calibration expects to move a model's own threshold: a little, or far
#: where the model was trained for other class shares than it will meet.
SOME_DOUBT, MUCH_DOUBT = 0.3, 2.0


class Verdict(NamedTuple):
    loss: float  # negative log-likelihood of the held-out rows
    error: float  # error rate, or root mean square error
    scores: np.ndarray  # calibrated, in the order of `Validation.labels`
    calibration: Calibration


class Validation:
    """Folds over some labelled rows, weighted to ``class_prior`` if there is one.

    A fold is a mask over the labelled rows, so it serves a problem with or without its pool.
    """

    def __init__(
        self,
        labeled: Problem,
        eligible: np.ndarray,
        class_prior: np.ndarray | None,
        rng: np.random.Generator,
    ) -> None:
        self.labeled, self.class_prior = labeled, class_prior
        rows = labeled.rows
        labels = rows.y if rows.classes is None else np.searchsorted(rows.classes, rows.y)
        n_folds, fold_of = min(_N_FOLDS, eligible.sum()), np.full(len(labels), -1)
        strata = (rows.codes if rows.classes is None else labels)[eligible]
        fold_of[eligible] = deal_folds(strata, n_folds, rng)
        n_needed = int(np.ceil(n_folds * _ENOUGH_ROWS / eligible.sum()))
        self.folds = [fold_of == fold for fold in range(min(n_folds, n_needed))]

        held_out = np.concatenate([np.flatnonzero(fold) for fold in self.folds])
        self.labels, weights = labels[held_out], rows.weights[held_out]
        if class_prior is not None:
            weights = (
                weights * class_prior[self.labels] / np.bincount(self.labels, weights)[self.labels]
            )
        self.weights = weights * weights.sum() / (weights @ weights)  # sums to the effective size

    def judge(self, fit: Callable[[int], np.ndarray], offset_doubt: float = SOME_DOUBT) -> Verdict:
        """``fit`` returns the weights of a model that has not seen the fold with that number."""
        X, codes = self.labeled.X, self.labeled.rows.codes
        scores = [score_rows(X[fold], codes[fold], fit(i)) for i, fold in enumerate(self.folds)]
        return self.judge_scores(np.vstack(scores), offset_doubt)

    def judge_scores(self, scores: np.ndarray, offset_doubt: float) -> Verdict:
        if self.labeled.rows.classes is None:
            mean_square = np.average((scores[:, 0] - self.labels) ** 2, weights=self.weights)
            floor = 1e-12 * np.var(self.labels) + np.finfo(float).tiny  # a perfect fit is no -inf
            loss = self.weights.sum() / 2 * np.log(mean_square + floor)
            return Verdict(loss, np.sqrt(mean_square), scores, Calibration(1.0, np.zeros(1)))
        if self.class_prior is not None:
            offset_doubt = MUCH_DOUBT
        calibration, loss = calibrate(scores, self.labels, self.weights, offset_doubt)
        scores = calibration.of_scores(scores)
        error = np.average(per_class(scores).argmax(axis=1) != self.labels, weights=self.weights)
        return Verdict(loss, error, scores, calibration)
