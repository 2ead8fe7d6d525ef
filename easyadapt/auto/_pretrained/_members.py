"""A frozen source model as a member: its predictions, put in the target's classes or units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from easyadapt._resampling import as_outputs, per_class
from easyadapt._stored import stored_as
from easyadapt.auto._linear import SupportVectorMachine, View
from easyadapt.auto._stacking import Labels, Member, Selection, defaults, learn_mapping
from easyadapt.auto._tabular import Correction, Inputs

#: A model with right probabilities falls so far behind another, in log-likelihood, with a chance
#: of at most exp(-5), however weak it is.
DOUBT = 5.0


@stored_as("source predictions")
@dataclass(eq=False, repr=False)
class SourcePredictions(Member):
    """It reads ``data.source_predictions``: probabilities of the source's classes, or numbers."""

    #: Which source classes (rows) have the name of which target classes; None for numbers.
    is_same: np.ndarray | None = None
    #: With enough labels, the chance of any class is at least this, as for a forest.
    floor: float = 0.003
    #: A class without a namesake keeps this part of its prior, whatever the source says.
    new_share: float = 0.1
    #: The negative log prior odds that numbers need another slope and level.
    line_cost: float = 4.0

    def fit(self, data: Any, labels: Labels, warm_start: Any = None) -> "SourcePredictions":
        used = (labels.weights > 0) & labels.rows.labeled  # never the pseudo-labels
        predictions, y, weights = (
            data.source_predictions[used],
            labels.y[used],
            labels.weights[used],
        )
        if self.is_same is None:
            self.matrix_, self.intercepts_ = self._fit_line(predictions[:, 0], y, weights)
            return self
        n_classes = self.is_same.shape[1]
        prior = (np.bincount(y, weights, n_classes) + 0.5) / (weights.sum() + n_classes / 2)
        self.mapping_ = learn_mapping(predictions, y, weights, self.is_same)
        self.matrix_ = self.mapping_ + np.outer(1 - self.mapping_.sum(axis=1), prior)
        self.intercepts_ = self.new_share * prior * ~(self.is_same * self.mapping_).any(axis=0)
        self.intercepts_ += 1e-12 + self.floor * min(1, 4 / n_classes) * defaults.trust_in_target(
            len(y)
        )
        return self

    def scores(self, data: Any, rows: Selection = slice(None)) -> np.ndarray:
        mapped = data.source_predictions[rows] @ self.matrix_ + self.intercepts_
        return mapped if self.is_same is None else as_outputs(np.log(mapped).T).T

    def _fit_line(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[Any, Any]:
        """Average the predictions as they are with their regression line, by the posterior odds."""
        line, n_rows = np.array([1.0, 0.0]), weights.sum()
        if len(x) > 2 and np.ptp(y):
            mean_x, mean_y = (np.average(each, weights=weights) for each in (x, y))
            variance = weights @ (x - mean_x) ** 2
            slope = weights @ ((x - mean_x) * y) / variance if np.ptp(x) else 0.0
            squares = [
                weights @ (y - each) ** 2 + 1e-12 * weights @ (y - mean_y) ** 2
                for each in (x, mean_y + slope * (x - mean_x))
            ]
            evidence = (n_rows - 2) / 2 * np.log(squares[0] / squares[1]) - np.log(n_rows)
            line += expit(evidence - self.line_cost) * ([slope, mean_y - slope * mean_x] - line)
        return line[:1, None], line[1:]


@stored_as("corrected source")
@dataclass(eq=False, repr=False)
class CorrectedSource(Correction):
    """For a table: the predictions take the place of the shared learners' scores."""

    is_same: np.ndarray | None = None
    #: It takes so many labels to move the log-odds by 1, unless they rule out a likely class.
    #: A few that are mostly of one class by chance would otherwise push every row into it.
    labels_per_unit: float = 15.0

    def fit(self, data: Inputs, labels: Labels, warm_start: Any = None) -> "CorrectedSource":
        self.source_ = SourcePredictions(is_same=self.is_same).fit(data.table, labels)
        super().fit(data := self._with_source(data), labels)
        if self.is_same is not None and self.coef_ is not None:
            data = data.take(used := labels.weights > 0)
            if _lack_a_likely_class(labels.y[used], data.shared[..., 0]):
                return self
            moves = self._moves(data, data.shared @ self.learner_weights_)
            limit = len(moves) / self.labels_per_unit
            self.coef_ = self.coef_ * limit / max(np.sqrt(np.mean(moves**2)), limit)
        return self

    def scores(self, data: Inputs, rows: Selection = slice(None)) -> np.ndarray:
        return super().scores(self._with_source(data.take(rows)))

    def _with_source(self, data: Inputs) -> Inputs:
        scores = self.source_.scores(data.table)
        if self.scale is not None:
            scores = self.scale.of_predictions(scores)
        return replace(data, shared=scores[..., None])


def _lack_a_likely_class(y: np.ndarray, scores: np.ndarray) -> bool:
    """Whether, by these log-odds, the labels would hardly all fall in the classes that they do."""
    among_seen = softmax(per_class(scores), axis=1)[:, np.unique(y)].sum(axis=1)
    return bool(among_seen.prod() < np.exp(-DOUBT))


@dataclass(eq=False, repr=False)
class OnSourceErrors(SupportVectorMachine):
    """For numbers from text: the predictions, plus ridge regression on what they miss."""

    def fit(self, data: View, labels: Labels, warm_start: Any = None) -> "OnSourceErrors":
        self.source_ = SourcePredictions().fit(data.rows, labels)
        errors = labels.y - self.source_.scores(data.rows)[:, 0]
        super().fit(data, replace(labels, y=errors), warm_start)
        return self

    def scores(self, data: View, rows: Selection = slice(None)) -> np.ndarray:
        return super().scores(data, rows) + self.source_.scores(data.rows, rows)
