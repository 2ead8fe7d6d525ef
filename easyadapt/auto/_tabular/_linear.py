"""EasyAdapt itself, by the native solver, on a table's one-hot columns and words."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from easyadapt._core import score_rows
from easyadapt._stored import stored_as
from easyadapt.auto._stacking import Labels, Member, Selection, outcomes_of
from easyadapt.auto._tabular._inputs import Inputs, as_log_odds
from easyadapt.auto._tabular._outcome import OutcomeScale


@stored_as("linear model of a table")
@dataclass(eq=False, repr=False)
class TableLinear(Member):
    """The sources count as one domain, so that their number costs nothing."""

    C: float = 0.3
    domain_scale: float = 0.35
    #: A word's entry is much smaller than a column's, so its weight needs more room.
    word_scale: float = 3.0
    most_rows: int = 10_000

    gives_log_odds: ClassVar = True

    def fit(self, data: Inputs, labels: Labels, warm_start: Any = None) -> "TableLinear":
        from easyadapt._solver import fit_linear

        positions, classes = data.order_for(labels)[: self.most_rows], labels.rows.classes
        table = data.table.take(positions)
        y = labels.y[positions]
        weights = labels.weights[positions]
        self.scale_ = OutcomeScale.of(y[weights > 0]) if classes is None else None
        X, codes = table.linear(), labels.rows.is_target[positions].astype(np.intp)
        fit = fit_linear(
            X,
            replace(labels.rows, domains=np.arange(2), target=1, codes=codes, labeled=codes >= 0),
            outcomes_of(y if self.scale_ is None else self.scale_.forward(y), classes),
            self.C * weights,
            domain_scales=np.full(2, self.domain_scale),
            loss="squared" if classes is None else "log_loss",
            feature_scales=np.repeat(
                [1, self.word_scale], [table.narrow.shape[1], table.wide.shape[1]]
            ),
            solver="cd",
            max_iter=15,  # on words, a few passes predict as well as the optimum
            tol=0.03,
        )
        self.weights_ = fit.weights()  # for the sources, the target and what they share
        return self

    def scores(self, data: Inputs, rows: Selection = slice(None)) -> np.ndarray:
        data = data.take(rows)
        scores = score_rows(data.table.linear(), data.is_target.astype(np.intp), self.weights_)
        if self.scale_ is not None:
            return self.scale_.back(scores)
        proba = expit(np.c_[-scores, scores] if scores.shape[1] == 1 else scores) + 1e-12
        return as_log_odds(proba / proba.sum(axis=1, keepdims=True))
