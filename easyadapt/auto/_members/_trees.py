"""Learners of a table from scikit-learn. Each is told the domain of a row."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

from easyadapt._stored import stored_as
from easyadapt.auto._inputs import Inputs
from easyadapt.auto._member import Labels, Member, Selection
from easyadapt.auto._outcome import OutcomeScale

#: A probability is never taken to be below this, since a forest's zeros would be infinite odds.
_FLOOR = 0.003


def as_log_odds(proba: np.ndarray) -> np.ndarray:
    """One column for two classes, or else centred logarithms."""
    logs = np.log(proba + _FLOOR * min(1, 4 / proba.shape[1]))
    return np.diff(logs) if logs.shape[1] == 2 else logs - logs.mean(axis=1, keepdims=True)


@dataclass(eq=False, repr=False)
class TableLearner(Member):
    """Fits a scikit-learn model to a bounded sample, or a constant if the labels do not vary."""

    uses_target: bool = True
    most_rows: int = 20_000
    random_state: int = 0

    gives_log_odds: ClassVar = True
    #: How much each column of ``Inputs.ordered`` matters, if the model can tell.
    importances_ = None

    def _fit_rows(self, data: Inputs, rows: np.ndarray, y: np.ndarray, weights: Any) -> Any:
        """Return the fitted model. ``weights`` is None if they are all the same."""
        raise NotImplementedError

    def _features(self, data: Inputs) -> np.ndarray:
        raise NotImplementedError

    def fit(self, data: Inputs, labels: Labels, warm_start: Any = None) -> "TableLearner":
        weights = self.row_weights(labels) * (self.uses_target | ~labels.rows.is_target)
        rows = data.order[weights[data.order] > 0]
        y, self.n_classes_, self.model_ = labels.y[rows], labels.rows.n_classes, None
        if len(np.unique(y)) > 1:
            kept = np.arange(min(self.most_rows, len(rows)))
            if self.n_classes_:  # with a row of every class
                kept = np.union1d(kept, np.unique(y, return_index=True)[1])
            weights = weights[rows[kept]]
            self.model_ = self._fit_rows(
                data, rows[kept], y[kept], weights if np.ptp(weights) else None
            )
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
        if not self.n_classes_:
            return self.model_.predict(self._features(data))[:, None]
        proba = np.zeros((len(data.domain), self.n_classes_))
        proba[:, self.model_.classes_] = self.model_.predict_proba(self._features(data))
        return as_log_odds(proba)


@stored_as("boosting")
@dataclass(eq=False, repr=False)
class Boosting(TableLearner):
    """Gradient boosting with early stopping. Few rows get smaller trees and fewer of them."""

    most_rows: int = 150_000
    n_leaves: int = 20

    def _fit_rows(self, data: Inputs, rows: np.ndarray, y: np.ndarray, weights: Any) -> Any:
        n_held_out = max(len(rows) // 10, self.n_classes_, 1)
        if self.n_classes_:  # early stopping holds rows out by class, so it needs two of each
            taken = np.r_[np.arange(len(y)), np.flatnonzero(np.bincount(y)[y] == 1)]
            rows, y, weights = rows[taken], y[taken], weights if weights is None else weights[taken]
        X = data.coded[rows]
        # Binning fails on a column without a value, such as one that only other rows have.
        self.columns_ = np.flatnonzero((~np.isnan(X)).sum(axis=0) >= min(10, len(X)))
        kind = HistGradientBoostingClassifier if self.n_classes_ else HistGradientBoostingRegressor
        has_many_trees = self.n_classes_ > 2  # one for each class, so take fewer, longer steps
        model = kind(
            learning_rate=0.2 if has_many_trees or len(rows) < 200 else 0.15,
            max_iter=int(np.clip(len(rows) // 4, 5, 60 if has_many_trees else 200)),
            max_leaf_nodes=int(np.clip(len(rows) // 20, 4, self.n_leaves)),
            min_samples_leaf=int(np.clip(len(rows) // 25, 4, 10)),
            l2_regularization=3,
            max_features=0.4 if len(rows) >= 200 else 0.6,
            categorical_features=data.is_category[self.columns_],
            early_stopping=len(rows) >= max(200, 4 * self.n_classes_),
            validation_fraction=n_held_out,
            n_iter_no_change=8,
            tol=1e-5,
            random_state=self.random_state,
        )
        return model.fit(X[:, self.columns_], y, sample_weight=weights)

    def _features(self, data: Inputs) -> np.ndarray:
        return data.coded[:, self.columns_]


@stored_as("extra trees")
@dataclass(eq=False, repr=False)
class ExtraTrees(TableLearner):
    """A small forest, on categories that are ordered by their effect."""

    fewest_trees: int = 5
    most_trees: int = 25
    column_share: float = 0.5

    def _fit_rows(self, data: Inputs, rows: np.ndarray, y: np.ndarray, weights: Any) -> Any:
        model = (ExtraTreesClassifier if self.n_classes_ else ExtraTreesRegressor)(
            int(np.clip(len(rows) // 15, self.fewest_trees, self.most_trees)),
            # Larger leaves for more rows and classes bound the size of the saved model.
            min_samples_leaf=max(2, len(rows) * max(8, self.n_classes_) // 12_000),
            max_features=min(self.column_share, 60 / data.ordered.shape[1]),
            random_state=self.random_state,
        ).fit(data.ordered[rows], y, sample_weight=weights)
        self.importances_ = model.feature_importances_
        return model

    def _features(self, data: Inputs) -> np.ndarray:
        return data.ordered


@stored_as("trees on the target")
@dataclass(eq=False, repr=False)
class TargetTrees(Member):
    """Boosting and extra trees that never see a source, for when the sources mislead."""

    sources: tuple[int, ...] | None = ()

    gives_log_odds: ClassVar = True

    def fit(self, data: Inputs, labels: Labels, warm_start: Any = None) -> "TargetTrees":
        self.scale_, weights = None, self.row_weights(labels)
        if not labels.rows.n_classes and weights.any():
            self.scale_ = OutcomeScale.of(labels.y[weights > 0])
            labels = replace(labels, y=self.scale_.forward(labels.y))
        column_share = 0.6 if labels.rows.n_classes else 1.0
        forest = ExtraTrees(self.sources, fewest_trees=20, column_share=column_share)
        self.learners_ = [
            own.fit(data, labels) for own in (forest, Boosting(self.sources, n_leaves=12))
        ]
        return self

    def scores(self, data: Inputs, rows: Selection = slice(None)) -> np.ndarray:
        scores = np.mean([own.scores(data, rows) for own in self.learners_], axis=0)
        return scores if self.scale_ is None else self.scale_.back(scores)
