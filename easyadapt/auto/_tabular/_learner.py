"""What the learners of a table share. Each is told the domain of a row."""

from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np

from easyadapt.auto._stacking import Labels, Member, Selection
from easyadapt.auto._tabular._inputs import Inputs

#: A probability is never taken to be below this, since a forest's zeros would be infinite odds.
_FLOOR = 0.003


def as_log_odds(proba: np.ndarray) -> np.ndarray:
    """One column for two classes, or else centred logarithms."""
    logs = np.log(proba + _FLOOR * min(1, 4 / proba.shape[1]))
    return np.diff(logs) if logs.shape[1] == 2 else logs - logs.mean(axis=1, keepdims=True)


@dataclass(eq=False, repr=False)
class TableLearner(Member):
    """Fits a model to a bounded sample, or a constant if the labels do not vary."""

    uses_target: bool = True
    most_rows: int = 20_000
    random_state: int = 0

    gives_log_odds: ClassVar = True
    #: How much each column of ``Inputs.ordered`` matters, if the model can tell.
    importances_ = cast(np.ndarray | None, None)
    model_ = cast(Any, None)

    def quicker(self) -> "TableLearner":
        """A form that errs nearly as little, for measuring errors."""
        return self

    def _fit_rows(self, data: Inputs, y: np.ndarray, weights: np.ndarray) -> Any:
        """Return the fitted model."""
        raise NotImplementedError

    def _predict(self, data: Inputs) -> np.ndarray:
        """A column for the outcome, or the probability of each class."""
        raise NotImplementedError

    def _of_all_classes(self, seen: np.ndarray) -> np.ndarray:
        """From the probabilities of the classes that the model has seen."""
        proba = np.zeros((len(seen), self.n_classes_))
        proba[:, self.model_.classes_] = seen
        return proba

    def fit(self, data: Inputs, labels: Labels, warm_start: Any = None) -> "TableLearner":
        weights = self.row_weights(labels) * (self.uses_target | ~labels.rows.is_target)
        rows = (order := data.order_for(labels))[weights[order] > 0]
        y, self.n_classes_, self.model_ = labels.y[rows], labels.rows.n_classes, None
        if len(np.unique(y)) > 1:
            kept = np.arange(min(self.most_rows, len(rows)))
            if self.n_classes_:  # with a row of every class
                kept = np.union1d(kept, np.unique(y, return_index=True)[1])
            self.model_ = self._fit_rows(data.take(rows[kept]), y[kept], weights[rows[kept]])
        elif self.n_classes_:
            counts = np.bincount(y, minlength=self.n_classes_)[None] + 0.5
            self.constant_ = as_log_odds(counts / counts.sum())
        else:
            self.constant_ = np.array([[y[0] if len(y) else 0.0]])
        return self

    def scores(self, data: Inputs, rows: Selection = slice(None)) -> np.ndarray:
        data = data.take(rows)
        if self.model_ is None:
            return np.repeat(self.constant_, len(data.domain), axis=0)
        return as_log_odds(self._predict(data)) if self.n_classes_ else self._predict(data)
