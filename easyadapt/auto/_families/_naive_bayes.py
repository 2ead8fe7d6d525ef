"""Multinomial naive Bayes, for counts and TF-IDF."""

from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._core import Rows
from easyadapt.auto._families._linear import Hypotheses, LinearFamily, one_hot
from easyadapt.auto._family import Lesson, Setting
from easyadapt.auto._scoring import as_outputs
from easyadapt.auto._views import View

#: Each class gets this share of an average class's features.
_SMOOTHING = 0.3
#: The domains are pooled, so the target's rows count several times.
_TARGET_WEIGHT = 3.0


class NaiveBayes(LinearFamily):
    """Each class's features, pooled over the domains and smoothed toward those of all classes.

    Alone it is weak, but it learns from every row, where a margin looks only at the hard ones.
    """

    name, knows_shares = "naive Bayes", False

    def __init__(self, rows: Rows, view: View) -> None:
        super().__init__(rows, view)
        X = view.X
        self._amounts = sparse.csr_matrix((np.abs(X.data), X.indices, X.indptr), shape=X.shape)
        self._is_amount = np.bincount(X.indices[X.data < 0], minlength=X.shape[1]) == 0
        self._floor = np.float32(0.02 * np.median(self._amounts.data[::7]))

    def fit(self, setting: Setting, lesson: Lesson, memo: Any) -> tuple[Any, Any]:
        weights = self.weights_for(setting, lesson) * np.where(
            self.rows.is_target, _TARGET_WEIGHT, 1
        )
        members = one_hot(lesson.y, weights, self.rows.n_classes)
        amounts = (members @ self._amounts).toarray()
        amounts += np.float32(_SMOOTHING) * amounts.mean(axis=0) + self._floor
        amounts /= amounts.sum(axis=1, keepdims=True)
        coef = np.zeros((amounts.shape[1] + 1, 1 if len(amounts) == 2 else len(amounts)), "f").T
        coef[:, :-1] = as_outputs(np.log(amounts)) * self._is_amount
        return Hypotheses(coef, coef), None
