"""EasyAdapt itself, by the native solver, on one-hot columns and words."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from easyadapt._core import score_rows
from easyadapt.auto._families._linear import outcomes_of
from easyadapt.auto._family import Lesson, Setting
from easyadapt.auto._judge import Judge
from easyadapt.auto._tables._family import TableFamily
from easyadapt.auto._tables._learners import as_log_odds
from easyadapt.auto._tables._outcome import OutcomeScale
from easyadapt.auto._tables._shared import Batch, TableView

_MOST_ROWS = 10_000
_C, _DOMAIN_SCALE = 0.3, 0.35
#: A word's entry is much smaller than a column's, so its weight needs more room.
_WORD_SCALE = 3.0


@dataclass(frozen=True)
class _Hypotheses:
    weights: np.ndarray  # for the sources, the target and what they share
    scale: OutcomeScale | None

    def scores(self, batch: Batch) -> np.ndarray:
        scores = score_rows(batch.table.linear(), batch.is_target.astype(np.intp), self.weights)
        if self.scale is not None:
            return self.scale.back(scores, np.zeros(1))
        proba = expit(np.c_[-scores, scores] if scores.shape[1] == 1 else scores) + 1e-12
        return as_log_odds(proba / proba.sum(axis=1, keepdims=True))


class Linear(TableFamily):
    """The sources count as one domain, so that their number costs nothing."""

    name, prior_weight = "linear EasyAdapt", 0.06

    def __init__(self, judge: Judge, view: TableView) -> None:
        super().__init__(judge, view)
        self._positions = view.sample.rows[:_MOST_ROWS]
        table = view.batch.table.take(self._positions)
        self._X = table.linear()
        self._scales = np.repeat([1, _WORD_SCALE], [table.narrow.shape[1], table.wide.shape[1]])
        if sparse.issparse(self._X):
            self.prior_weight = 0.4  # no other family reads each word and each rare level

    def fit(self, setting: Setting, lesson: Lesson, memo: Any) -> tuple[Any, Any]:
        from easyadapt._solver import fit_linear

        y, weights = lesson.y[self._positions], lesson.weights[self._positions]
        scale = OutcomeScale.of(y[weights > 0]) if self.rows.classes is None else None
        codes = self.rows.is_target[self._positions].astype(np.intp)
        rows = replace(self.rows, domains=np.arange(2), target=1, codes=codes, labeled=codes >= 0)
        fit = fit_linear(
            self._X,
            rows,
            outcomes_of(y if scale is None else scale.forward(y), self.rows.classes),
            _C * weights,
            domain_scales=np.full(2, _DOMAIN_SCALE),
            loss="log_loss" if scale is None else "squared",
            feature_scales=self._scales,
            # On words, a few passes predict as well as the optimum.
            **({"solver": "cd", "max_iter": 15} if sparse.issparse(self._X) else {"max_iter": 100}),
            tol=0.03,
        )
        return _Hypotheses(fit.weights(), scale), None
