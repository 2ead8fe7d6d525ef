"""EasyAdapt by the native solver: a support vector machine, or for numbers ridge regression."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from easyadapt._core import Rows
from easyadapt._features import CHARACTERS, FIELDS, SHAPES, TITLE, WORDS
from easyadapt.auto._linear._member import (
    EQUALIZED,
    NAIVE_BAYES,
    LinearMember,
    solve_roughly,
    sum_by_class,
)
from easyadapt.auto._linear._views import View
from easyadapt.auto._stacking import Labels, Selection

#: With several labels per row, a feature's odds are shrunk to the label's as if by so many rows.
_PRIOR_ROWS = 20


@dataclass(eq=False, repr=False)
class SupportVectorMachine(LinearMember):
    """Shared weights plus each domain's specific ones."""

    #: The characters' share of a row's square length, beside the words'; None leaves it as it is.
    #: At 0 the shapes are left out too.
    character_share: float | None = None
    #: These multiply a record's categories and numbers, and its shortest column of text.
    field_scale: float | None = None
    title_scale: float | None = None

    def fit(self, data: View, labels: Labels, warm_start: Any = None) -> "SupportVectorMachine":
        rows, weights = labels.rows, self.row_weights(labels)
        scales: Any = self._scales(data, labels.y, weights)
        if labels.has_pseudo_labels:
            rows = replace(rows, labeled=np.ones_like(rows.labeled))
        labels = labels.soft or labels
        costs = self.C * self.row_weights(labels)
        if rows.is_multilabel:
            # A label's few rows weigh half as much as all the others, and the target's count most.
            positive = 0.5 / _label_shares(labels.y, weights)
            costs = costs * np.where(rows.labeled_target, 0.9, 0.3)
            costs = costs[:, None] * np.where(labels.y, positive, 1)
        self.applied_scales_ = None
        if data.is_sparse and scales.shape[1] == 1 and rows.n_classes > 2:
            # Scaling the entries once is quicker than scaling each class's update.
            self.applied_scales_, scales = scales[:, 0], None
        X = data.X
        if self.character_share == 0:  # the same result, without the passes over idle entries
            X = data.remember("words", lambda: _without(data.X, _spelling(data)))
        self.solution_, self.offset_ = solve_roughly(
            self._scaled(X), rows, labels.y, costs, self.domain_scale, scales, warm_start
        )
        self.converged_, self.warm_start_ = self.solution_.converged, self.solution_.duals
        return self

    def scores(self, data: View, rows: Selection = slice(None)) -> np.ndarray:
        return (
            self.solution_.scores(self._scaled(data.X[rows]), data.rows.codes[rows]) + self.offset_
        )

    def hypotheses(self, rows: Rows) -> np.ndarray:
        weights = self.solution_.weights()
        weights[..., -1] += self.offset_
        if self.applied_scales_ is not None:
            weights[..., :-1] *= self.applied_scales_
        return weights

    def _scaled(self, X: Any) -> Any:
        if self.applied_scales_ is None:
            return X
        entries = X.data * self.applied_scales_.take(X.indices)
        return sparse.csr_matrix((entries, X.indices, X.indptr), shape=X.shape)

    def _scales(self, data: View, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        squares = data.column_scales(self.scaling == EQUALIZED)[:, None] ** 2
        if self.scaling == NAIVE_BAYES:
            # What a word tells differs between domains, so the target's rows count double.
            squares = _evidence(data, y, weights * np.where(data.rows.is_target, 1, 0.5))
        lengths = data.mean_squares[:, None] * squares
        if (share := self.character_share) is not None:
            for block, wanted in (WORDS, 1 - share), (CHARACTERS, share):
                columns = data.blocks[block]
                factors = wanted * lengths.sum(axis=0) / (lengths[columns].sum(axis=0) + 1e-30)
                squares[columns] *= factors
        if share == 0:
            squares[_spelling(data)] = 0
        for block, scale in (FIELDS, self.field_scale), (TITLE, self.title_scale):
            if scale is not None:
                squares[data.blocks[block]] *= scale**2
        total = data.mean_squares @ squares
        return np.sqrt(squares / np.where(total > 0, total, 1)).astype(np.float32)


def _spelling(data: View) -> np.ndarray:
    return data.blocks[CHARACTERS] | data.blocks.get(SHAPES, False)


def _without(X: Any, columns: np.ndarray) -> Any:
    X = X.copy()
    X.data[columns[X.indices]] = 0
    X.eliminate_zeros()
    return X


def _evidence(data: View, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How much each feature's presence tells, for each output or for all."""
    presence = data.remember("presence", lambda: (data.X > 0).astype(np.float32))
    if y.ndim == 2:
        counts = sum_by_class(data, "presence", presence, np.c_[y, np.ones(len(y))], weights).T
        positive, negative = counts[:, :-1], counts[:, -1:] - counts[:, :-1]
        rates = _label_shares(y, weights)
        odds = (positive + _PRIOR_ROWS * rates) / (negative + _PRIOR_ROWS * (1 - rates))
        return np.abs(np.log(odds) - logit(rates))
    counts = sum_by_class(data, "presence", presence, y, weights)
    if len(counts) > 2:
        return np.sqrt(information_gain(counts))[:, None].astype(np.float64)
    # By block, since only the words' counts grow with a long text's length.
    negative, positive = counts
    ratios = log_count_ratio(positive, negative)
    for block in (data.blocks[n] for n in (WORDS, CHARACTERS) if n in data.blocks):
        ratios[block] = log_count_ratio(positive[block], negative[block])
    return np.abs(ratios)[:, None]


def _label_shares(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (weights @ y + 0.5) / (weights.sum() + 1)


def log_count_ratio(positive: np.ndarray, negative: np.ndarray) -> np.ndarray:
    """Naive Bayes' evidence in each feature, as Wang and Manning (2012) scale features by."""
    positive, negative = positive + 0.5, np.maximum(negative, 0) + 0.5
    return np.log(positive / negative * (negative.sum(axis=0) / positive.sum(axis=0)))


def information_gain(counts: np.ndarray) -> np.ndarray:
    """How far the classes of the rows with each feature diverge from those of all rows.

    ``counts`` is (classes, features). With many classes, ratios for each would be mostly noise.
    """
    totals = counts.sum(axis=1, keepdims=True) + np.float32(0.5)
    overall = totals / totals.sum()
    given = (counts + overall) / (counts.sum(axis=0) + 1)
    return np.maximum(np.einsum("kf,kf->f", given, np.log(given / overall)), 0)
