"""The nearest class mean, under one shrunken covariance: linear discriminant analysis."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import linalg

from easyadapt._resampling import as_outputs
from easyadapt.auto._linear._member import EQUALIZED, LinearMember, one_hot
from easyadapt.auto._linear._views import View
from easyadapt.auto._stacking import Labels

#: At C = 1 the covariance gains this many times its mean variance, with many features and few.
_SHRINKAGE_WHEN_WIDE, _SHRINKAGE = 4.0, 0.5


@dataclass(eq=False, repr=False)
class Centroids(LinearMember):
    """The target's class means are the sources', moved together and then toward its rows.

    It needs few rows of a class, and errs differently from models that draw a boundary.
    """

    #: At ``domain_scale=1``, the sources' mean of a class counts as this many of the target's rows.
    prior_rows: float = 10.0

    has_class_prior: ClassVar = False

    def fit(self, data: View, labels: Labels, warm_start: Any = None) -> "Centroids":
        X, rows, weights = data.X, labels.rows, self.row_weights(labels)
        in_target, n_classes, usual = rows.is_target, rows.n_classes, rows.weights * rows.labeled
        change = weights - usual  # a fold changes few rows, so the Gram matrix is shared
        if np.count_nonzero(change) < np.count_nonzero(weights):
            scatter = data.remember("Gram", lambda: _gram(X, usual)) + _gram(X, change)
        else:
            scatter = _gram(X, weights)

        counts, sums = [], []
        for part in ~in_target, in_target:
            members = one_hot(labels.y, weights * part, n_classes).astype(np.float64)
            counts.append(np.asarray(members.sum(axis=1)))
            sums.append(members @ X)
            scatter -= sums[-1].T @ (sums[-1] / (counts[-1] + 1))
        shared = sums[0] / (counts[0] + 1)
        # Never more than the rows that it rests on.
        prior = 1 / (self.domain_scale**2 / self.prior_rows + 1 / (counts[0] + 1))
        shift = (sums[1] - counts[1] * shared).sum(axis=0) / (counts[1].sum() + prior.mean())
        target = (sums[1] + prior * (shared + shift)) / (counts[1] + prior)
        shared = shared if counts[0].any() else target

        scales = data.column_scales(self.scaling == EQUALIZED)
        covariance = scatter * scales * scales[:, None] / (weights.sum() or 1)
        shrinkage = _SHRINKAGE_WHEN_WIDE if data.is_wide else _SHRINKAGE
        shrinkage *= 1 / self.C * max(np.trace(covariance), 1e-9) / len(scales)
        covariance[np.diag_indices_from(covariance)] += shrinkage
        means = np.vstack([target, shared])
        coef = linalg.solve(covariance, (means * scales).T, assume_a="pos").T * scales
        both = np.split(np.c_[coef, -np.sum(coef * means, axis=1) / 2], 2)
        self.target_, self.shared_ = map(as_outputs, both)
        return self


def _gram(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    used = np.flatnonzero(weights)
    return (X[used].T * weights[used]) @ X[used]
