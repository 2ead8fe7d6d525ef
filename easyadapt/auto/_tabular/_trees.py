"""A forest, and the members that average learners without a correction."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from easyadapt._stored import stored_as
from easyadapt.auto._stacking import Labels, Member, Selection
from easyadapt.auto._tabular._boosting import Boosting
from easyadapt.auto._tabular._inputs import Inputs, TableLearner
from easyadapt.auto._tabular._kernel import KernelModel
from easyadapt.auto._tabular._outcome import OutcomeScale


@stored_as("extra trees")
@dataclass(eq=False, repr=False)
class ExtraTrees(TableLearner):
    """A small forest, on categories that are ordered by their effect."""

    fewest_trees: int = 5
    most_trees: int = 25
    column_share: float = 0.5

    def _fit_rows(self, data: Inputs, y: np.ndarray, weights: np.ndarray) -> Any:
        return (ExtraTreesClassifier if self.n_classes_ else ExtraTreesRegressor)(
            int(np.clip(len(y) // 15, self.fewest_trees, self.most_trees)),
            # Larger leaves for more rows and classes bound the size of the saved model.
            min_samples_leaf=max(2, len(y) * max(8, self.n_classes_) // 12_000),
            max_features=min(self.column_share, 60 / data.ordered.shape[1]),
            random_state=self.random_state,
        ).fit(data.ordered, y, sample_weight=weights)

    def _predict(self, data: Inputs) -> np.ndarray:
        # For a few rows, the forest's own checks and dispatch take ten times as long as its trees.
        X, trees = data.ordered.astype(np.float32, copy=False), self.model_.estimators_
        mean = np.reshape(sum(tree.tree_.predict(X) for tree in trees), (len(X), -1)) / len(trees)
        return self._of_all_classes(mean) if self.n_classes_ else mean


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
        self.learners_ = [each.fit(data, labels) for each in (forest, Boosting(self.sources))]
        return self

    def scores(self, data: Inputs, rows: Selection = slice(None)) -> np.ndarray:
        scores = np.mean([each.scores(data, rows) for each in self.learners_], axis=0)
        return scores if self.scale_ is None else self.scale_.back(scores)


@stored_as("pooled learners")
@dataclass(eq=False, repr=False)
class PooledLearners(Member):
    """The shared learners, fitted anew in each fold, since weak labels rest on its gold ones."""

    gives_log_odds: ClassVar = True

    def fit(self, data: Inputs, labels: Labels, warm_start: Any = None) -> "PooledLearners":
        trees = Boosting().fit(data, labels)
        data = replace(data, importances=trees.importances_)
        self.learners_ = [trees, KernelModel().fit(data, labels)]
        return self

    def scores(self, data: Inputs, rows: Selection = slice(None)) -> np.ndarray:
        return np.mean([each.scores(data, rows) for each in self.learners_], axis=0)
