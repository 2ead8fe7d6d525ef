"""The nearest class mean, under one shrunken covariance: linear discriminant analysis."""

from typing import Any

import numpy as np
from scipy import linalg

from easyadapt._core import Rows
from easyadapt.auto._families._linear import (
    C_LADDER,
    SHARING_LADDER,
    Hypotheses,
    LinearFamily,
    one_hot,
)
from easyadapt.auto._family import Lesson, Setting
from easyadapt.auto._scoring import as_outputs
from easyadapt.auto._views import View

#: At C = 1 the covariance gains this many times its mean variance, with many features and few.
_SHRINKAGE_WHEN_WIDE, _SHRINKAGE = 4.0, 0.5
#: At domain_scale = 1 the sources' mean of a class counts as this many of the target's rows.
_ROWS_OF_TRUST = 10.0


class Centroids(LinearFamily):
    """The target's class means are the sources', moved together and then toward its own rows.

    It needs few rows of a class, and errs differently from models that draw a boundary.
    """

    name, knows_shares, step_cost, patience = "nearest class mean", False, 0.7, 0.5

    def __init__(self, rows: Rows, view: View) -> None:
        super().__init__(rows, view)
        self.ladders = {"C": C_LADDER[4:10], "domain_scale": SHARING_LADDER[2:]}
        self._weights = rows.weights * rows.labeled
        self._gram = _gram(view.X, self._weights)

    def fit(self, setting: Setting, lesson: Lesson, memo: Any) -> tuple[Any, Any]:
        X, in_target, n_classes = self.view.X, self.rows.is_target, self.rows.n_classes
        weights = self.weights_for(setting, lesson)
        change = weights - self._weights  # a fold changes few rows, so the Gram matrix is shared
        if np.count_nonzero(change) < np.count_nonzero(weights):
            scatter = self._gram + _gram(X, change)
        else:
            scatter = _gram(X, weights)

        counts, sums = [], []
        for part in ~in_target, in_target:
            members = one_hot(lesson.y, weights * part, n_classes).astype(np.float64)
            counts.append(np.asarray(members.sum(axis=1)))
            sums.append(members @ X)
            scatter -= sums[-1].T @ (sums[-1] / (counts[-1] + 1))
        shared = sums[0] / (counts[0] + 1)
        # Never more than the rows that it rests on.
        trust = 1 / (setting["domain_scale"] ** 2 / _ROWS_OF_TRUST + 1 / (counts[0] + 1))
        shift = (sums[1] - counts[1] * shared).sum(axis=0) / (counts[1].sum() + trust.mean())
        target = (sums[1] + trust * (shared + shift)) / (counts[1] + trust)
        shared = shared if counts[0].any() else target

        scales = self.column_scales(setting)
        covariance = scatter * scales * scales[:, None] / (weights.sum() or 1)
        shrinkage = _SHRINKAGE_WHEN_WIDE if self.view.is_wide else _SHRINKAGE
        shrinkage *= 1 / setting["C"] * max(np.trace(covariance), 1e-9) / len(scales)
        covariance[np.diag_indices_from(covariance)] += shrinkage
        means = np.vstack([target, shared])
        coef = linalg.solve(covariance, (means * scales).T, assume_a="pos").T * scales
        both = np.split(np.c_[coef, -np.sum(coef * means, axis=1) / 2], 2)
        return Hypotheses(*map(as_outputs, both)), None


def _gram(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    used = np.flatnonzero(weights)
    return (X[used].T * weights[used]) @ X[used]
