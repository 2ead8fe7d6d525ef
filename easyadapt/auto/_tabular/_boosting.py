"""Gradient boosting as CatBoost does it: many short steps, symmetric trees, target statistics.

Such trees are a few small arrays, so the model is light, and scores many rows at once.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from easyadapt._resampling import as_outputs, log_loss, per_class
from easyadapt._stored import stored_as
from easyadapt.auto._tabular._inputs import N_CODES, Inputs, TableLearner, as_index, category_means

#: The held-out loss is measured after so many trees, and may fail to fall for so many.
_STRIDE, _PATIENCE = 25, 100
#: With fewer rows, none can be spared to say when to stop.
_FEWEST_TO_STOP = 200
#: A split is chosen on at most so many rows and columns.
_MOST_SAMPLED_ROWS, _MOST_SAMPLED_COLUMNS = 20_000, 20
#: Categories with more rows than this on average are hardly moved by any one row's label.
_ROWS_OF_A_COMMON_CATEGORY = 100
#: A category's mean is shrunk as by so many rows. With many classes it has only so many entries.
_PRIOR_ROWS, _MOST_STATISTICS = 5, 4


@stored_as("symmetric trees")
@dataclass(frozen=True)
class SymmetricTrees:
    """Level ``i`` sets bit ``i`` of the leaf's number, if its column exceeds its threshold."""

    intercept: np.ndarray
    columns: np.ndarray  # (trees, depth)
    thresholds: np.ndarray
    leaves: np.ndarray  # (trees, 2 ** depth, outputs), in 16 bits, which halves a saved model
    unit: float  # of the leaves

    def scores(self, X: np.ndarray) -> np.ndarray:
        from easyadapt.auto._tabular._tree_kernels import sum_leaves

        total = sum_leaves(X, self.columns, self.thresholds, self.leaves)
        return self.unit * total + self.intercept


@stored_as("symmetric boosting")
@dataclass(eq=False, repr=False)
class Boosting(TableLearner):
    """Stops by a tenth of its rows. Few rows get shallower trees, and fewer of them."""

    most_rows: int = 150_000
    most_trees: int = 1000
    depth: int = 5
    #: The steps lengthen, since only a table with little noise keeps a fit going for long.
    learning_rate: float = 0.04
    trees_to_double: int = 300
    #: What is added to a leaf's curvature.
    penalty: float = 1.0
    #: Each split is chosen among this share of the columns.
    column_share: float = 0.5

    def quicker(self) -> "Boosting":
        """The same path, in steps four times as long."""
        trees = {name: getattr(self, name) // 4 for name in ("most_trees", "trees_to_double")}
        return replace(self, learning_rate=4 * self.learning_rate, **trees)

    def _fit_rows(self, data: Inputs, y: np.ndarray, weights: np.ndarray) -> SymmetricTrees:
        rng = np.random.default_rng(self.random_state)
        order = rng.permutation(len(y))
        coded, y, weights = data.coded[order], y[order], weights[order]
        n_train = len(y) - len(y) // 10 * (len(y) >= _FEWEST_TO_STOP)
        outcomes = y[:, None]
        if self.n_classes_:
            outcomes = outcomes == np.arange(self.n_classes_)[int(self.n_classes_ == 2) :]
        outcomes = outcomes[:n_train].astype(np.float32)

        self.incomplete_ = np.flatnonzero(np.isnan(coded).any(axis=0) & ~data.is_category)
        self.categorical_ = np.flatnonzero(data.is_category)
        self.means_, statistics = _target_statistics(
            as_index(coded[:, self.categorical_]), outcomes, weights[:n_train], rng
        )
        X = self._columns(coded, statistics)
        trees, gains = self._boost(X, y, outcomes, weights, rng)
        repeated = np.repeat(self.categorical_, self.means_.shape[2])
        origins = np.r_[np.arange(coded.shape[1]), self.incomplete_, repeated]
        self.importances_ = np.bincount(
            origins[trees.columns].ravel(), gains.ravel(), coded.shape[1]
        ) / (gains.sum() or 1)
        return trees

    def _boost(
        self,
        X: np.ndarray,
        y: np.ndarray,
        outcomes: np.ndarray,
        weights: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[SymmetricTrees, np.ndarray]:
        """Learn the ``outcomes`` of the first rows. Also return each split's gain."""
        from easyadapt.auto._tabular._tree_kernels import grow_trees

        bins, thresholds = map(np.array, zip(*map(_bin, X.T), strict=True))
        n_train = len(outcomes)
        train_weights, held_out = weights[:n_train].astype(np.float32), slice(n_train, None)
        if self.n_classes_:
            counts = np.bincount(y[:n_train], train_weights, self.n_classes_) + 0.5
            intercept = as_outputs(np.log(counts))
        else:
            intercept = np.average(outcomes, axis=0, weights=train_weights).astype(float)
        scores = np.tile(intercept.astype(np.float32), (len(y), 1))
        n_columns = int(np.ceil(self.column_share * len(bins)))
        options: dict[str, Any] = {
            "is_squared": not self.n_classes_,
            "shape": (_STRIDE, int(np.clip(np.log2(n_train / 10), 2, self.depth))),
            "sample": (min(n_train, _MOST_SAMPLED_ROWS), min(n_columns, _MOST_SAMPLED_COLUMNS)),
            "penalty": self.penalty,
        }
        strides, least_loss, n_best = [], np.inf, 0
        for number in range(1, max(min(self.most_trees, len(y)) // _STRIDE, 1) + 1):
            options["rate"] = self.learning_rate * (1 + number * _STRIDE / self.trees_to_double)
            strides.append(grow_trees(bins, outcomes, train_weights, scores, rng=rng, **options))
            if self.n_classes_:
                loss = log_loss(scores[held_out].astype(float), y[held_out], weights[held_out])[0]
            else:
                loss = weights[held_out] @ (scores[held_out, 0] - y[held_out]) ** 2
            if loss <= least_loss:
                least_loss, n_best = loss, number
            elif (number - n_best) * _STRIDE >= _PATIENCE:
                break
        columns, cuts, gains, leaves = map(np.vstack, zip(*strides[:n_best], strict=True))
        unit = float(np.abs(leaves).max()) / np.iinfo(np.int16).max or 1.0
        splits = columns.astype(np.int32), thresholds[columns, cuts]
        leaves = np.round(leaves / unit).astype(np.int16)
        return SymmetricTrees(intercept, *splits, leaves, unit), gains

    def _columns(self, coded: np.ndarray, statistics: np.ndarray) -> np.ndarray:
        """A missing value is the median, with a mark. A category's code is its frequency rank."""
        missing = np.isnan(coded)
        filled = np.where(missing, 0, coded)
        filled[:, self.categorical_] -= missing[:, self.categorical_]
        parts = filled, missing[:, self.incomplete_], statistics.reshape(len(coded), -1)
        return np.hstack(parts, dtype=np.float32)

    def _predict(self, data: Inputs) -> np.ndarray:
        codes = as_index(data.coded[:, self.categorical_])
        statistics = self.means_[np.arange(len(self.categorical_)), codes]
        scores = self.model_.scores(self._columns(data.coded, statistics))
        return softmax(per_class(scores), axis=1) if self.n_classes_ else scores


def _target_statistics(
    codes: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each category's shrunken mean outcome, of shape (columns, codes, statistics); and each row's.

    Only the first rows have ``outcomes``. Where categories are rare, trees could read such a row's
    label from its category's mean, so it gets the mean of the rows before it.
    """
    if outcomes.shape[1] > _MOST_STATISTICS:
        outcomes = outcomes @ rng.normal(size=(outcomes.shape[1], _MOST_STATISTICS))
    centered = outcomes - np.average(outcomes, axis=0, weights=weights)
    terms = np.c_[weights, weights[:, None] * centered]
    means = np.zeros((codes.shape[1], N_CODES, outcomes.shape[1]), np.float32)
    of_rows = np.zeros((*codes.shape, outcomes.shape[1]), np.float32)
    for column, known in enumerate(codes[: len(terms)].T):
        means[column], totals = category_means(known, centered, weights, _PRIOR_ROWS)
        of_rows[:, column] = means[column, codes[:, column]]
        if len(known) < _ROWS_OF_A_COMMON_CATEGORY * np.count_nonzero(totals):
            order = np.argsort(known, kind="stable")
            before = terms[order].cumsum(axis=0) - terms[order]
            before -= before[np.searchsorted(known[order], known[order])]
            of_rows[order, column] = before[:, 1:] / (before[:, :1] + _PRIOR_ROWS)
    return means, of_rows


def _bin(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's byte, and for each byte a threshold between it and those above.

    A value takes room by the root of its count, so that a common one leaves some to the others.
    """
    distinct, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    room = np.sqrt(counts)
    bins = ((room.cumsum() - room / 2) / room.sum() * N_CODES).astype(np.uint8)
    middles = distinct[:-1] / 2 + distinct[1:] / 2
    middles = np.where(middles < distinct[1:], middles, distinct[:-1])  # of neighbouring floats
    edges = np.r_[-np.inf, middles, np.inf].astype(np.float32)
    return bins[index], edges[np.searchsorted(bins, np.arange(N_CODES), "right")]
