"""A frozen source model as a member: its answers, put in the target's classes or units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from easyadapt._features import EncodedTable
from easyadapt._resampling import as_outputs
from easyadapt._stored import stored_as
from easyadapt.auto._class_mapping import learn_mapping
from easyadapt.auto._defaults import trust_in_target
from easyadapt.auto._inputs import Inputs
from easyadapt.auto._member import Labels, Member, Selection
from easyadapt.auto._members._correction import Correction
from easyadapt.auto._members._svm import SupportVectorMachine
from easyadapt.auto._views import View


@stored_as("source answers")
@dataclass(eq=False, repr=False)
class SourceAnswers(Member):
    """It reads ``data.answers``: probabilities of the source's classes, or numbers."""

    #: Which source classes (rows) have the name of which target classes; None for numbers.
    is_same: np.ndarray | None = None
    #: With enough labels, the chance of any class is at least this, as for a forest.
    floor: float = 0.003
    #: A class without a namesake keeps this part of its share, whatever the source says.
    new_share: float = 0.1
    #: The negative log prior odds that numbers need another slope and level.
    line_cost: float = 4.0

    def fit(self, data: Any, labels: Labels, warm_start: Any = None) -> "SourceAnswers":
        used = (labels.weights > 0) & labels.rows.labeled  # never its own pseudo-labels
        answers, y, weights = data.answers[used], labels.y[used], labels.weights[used]
        if self.is_same is None:
            self.matrix_, self.intercepts_ = self._fit_line(answers[:, 0], y, weights)
            return self
        n_classes = self.is_same.shape[1]
        shares = (np.bincount(y, weights, n_classes) + 0.5) / (weights.sum() + n_classes / 2)
        self.mapping_ = learn_mapping(answers, y, weights, self.is_same)
        self.matrix_ = self.mapping_ + np.outer(1 - self.mapping_.sum(axis=1), shares)
        self.intercepts_ = self.new_share * shares * ~(self.is_same * self.mapping_).any(axis=0)
        self.intercepts_ += 1e-12 + self.floor * min(1, 4 / n_classes) * trust_in_target(len(y))
        return self

    def scores(self, data: Any, rows: Selection = slice(None)) -> np.ndarray:
        mapped = data.answers[rows] @ self.matrix_ + self.intercepts_
        return mapped if self.is_same is None else as_outputs(np.log(mapped).T).T

    def _fit_line(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[Any, Any]:
        """Average the answers as they are with their regression line, by the posterior odds."""
        line, n_rows = np.array([1.0, 0.0]), weights.sum()
        if len(x) > 2 and np.ptp(y):
            mean_x, mean_y = (np.average(own, weights=weights) for own in (x, y))
            variance = weights @ (x - mean_x) ** 2
            slope = weights @ ((x - mean_x) * y) / variance if np.ptp(x) else 0.0
            squares = [
                weights @ (y - own) ** 2 + 1e-12 * weights @ (y - mean_y) ** 2
                for own in (x, mean_y + slope * (x - mean_x))
            ]
            evidence = (n_rows - 2) / 2 * np.log(squares[0] / squares[1]) - np.log(n_rows)
            line += expit(evidence - self.line_cost) * ([slope, mean_y - slope * mean_x] - line)
        return line[:1, None], line[1:]


@stored_as("corrected source answers")
@dataclass(eq=False, repr=False)
class CorrectedAnswers(Correction):
    """For a table: the answers take the place of the shared learners' scores."""

    is_same: np.ndarray | None = None

    def fit(self, data: Inputs, labels: Labels, warm_start: Any = None) -> "CorrectedAnswers":
        self.answers_ = SourceAnswers(is_same=self.is_same).fit(data.table, labels)
        super().fit(self._with_answers(data), labels)
        return self

    def scores(self, data: Inputs, rows: Selection = slice(None)) -> np.ndarray:
        return super().scores(self._with_answers(data.take(rows)))

    def _with_answers(self, data: Inputs) -> Inputs:
        scores = self.answers_.scores(data.table)
        if self.scale is not None:
            scores = self.scale.of_predictions(scores)
        return replace(data, shared=scores[..., None])


@dataclass(eq=False, repr=False)
class OnAnswerErrors(SupportVectorMachine):
    """For numbers from text: the answers, plus ridge regression on what they miss."""

    def fit(self, data: View, labels: Labels, warm_start: Any = None) -> "OnAnswerErrors":
        self.answers_ = SourceAnswers().fit(data.rows, labels)
        errors = labels.y - self.answers_.scores(data.rows)[:, 0]
        super().fit(data, replace(labels, y=errors), warm_start)
        return self

    def scores(self, data: View, rows: Selection = slice(None)) -> np.ndarray:
        return super().scores(data, rows) + self.answers_.scores(data.rows, rows)


@stored_as("linear scores")
@dataclass(eq=False, repr=False)
class LinearScores(Member):
    """An adapter's linear members as one, in single precision, which halves a saved model."""

    coef: Any = None  # (features, outputs)
    intercept: Any = None

    def scores(self, data: EncodedTable, rows: Selection = slice(None)) -> np.ndarray:
        X = data.wide[rows]
        used, columns = np.unique(X.indices, return_inverse=True)  # or all weights are copied
        X = sparse.csr_matrix((X.data, columns, X.indptr), (X.shape[0], len(used)))
        return X @ self.coef[used] + self.intercept
