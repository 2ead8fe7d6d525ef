"""Multinomial naive Bayes, for counts and TF-IDF."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from easyadapt._resampling import as_outputs
from easyadapt.auto._linear._member import LinearMember, sum_by_class
from easyadapt.auto._linear._views import View
from easyadapt.auto._stacking import Labels


@dataclass(eq=False, repr=False)
class NaiveBayes(LinearMember):
    """Each class's features, pooled over the domains and smoothed toward those of all classes.

    Alone it is weak, but it learns from every row, where a margin looks only at the hard ones.
    """

    #: Each class gets this share of an average class's features, and of a typical entry.
    smoothing: float = 0.3
    floor: float = 0.02
    #: How many source rows a target row counts for.
    target_weight: float = 3.0

    has_class_prior: ClassVar = False

    def fit(self, data: View, labels: Labels, warm_start: Any = None) -> "NaiveBayes":
        X, weights = data.X, self.row_weights(labels)
        weights = weights * np.where(labels.rows.is_target, self.target_weight, 1)
        sizes, is_amount, typical = data.remember(
            "amounts",
            lambda: (
                abs(X),
                np.bincount(X.indices[X.data < 0], minlength=X.shape[1]) == 0,
                np.median(np.abs(X.data[::7])),
            ),
        )
        amounts = sum_by_class(data, "amounts", sizes, labels.y, weights)
        amounts += np.float32(self.smoothing) * amounts.mean(axis=0) + np.float32(
            self.floor * typical
        )
        amounts /= amounts.sum(axis=1, keepdims=True)
        coef = np.zeros((amounts.shape[1] + 1, 1 if len(amounts) == 2 else len(amounts)), "f").T
        coef[:, :-1] = as_outputs(np.log(amounts)) * is_amount
        self.target_ = self.shared_ = coef
        return self
