"""What the table families share, and those that use one learner as it is."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from easyadapt.auto._family import Family, Lesson, Setting
from easyadapt.auto._judge import Judge
from easyadapt.auto._tables._learners import Boosting, Constant, Forest, Learner
from easyadapt.auto._tables._outcome import OutcomeScale, typical_errors
from easyadapt.auto._tables._shared import Batch, TableView


class TableModel(Protocol):
    """What a table family fits, and the estimator keeps."""

    def scores(self, batch: Batch) -> np.ndarray: ...


class TableFamily(Family):
    """One setting, since with few labels an average of unlike models gains more than a search."""

    uses_sources, weight_doubt = True, 1.3

    def __init__(self, judge: Judge, view: TableView) -> None:
        super().__init__(judge.rows)
        self.view, self.wants_median = view, judge.scoring.is_absolute

    def starts(self, leader: Setting | None) -> list[Setting]:
        sources = np.unique(self.rows.codes[~self.rows.is_target]).tolist()
        return [{"sources": tuple(sources) if self.uses_sources else ()}]

    def scores(self, model: TableModel, positions: np.ndarray) -> np.ndarray:
        return model.scores(self.view.batch.take(positions))

    def target_rows(self, lesson: Lesson) -> np.ndarray:
        """The target rows that may be learnt from, in random order."""
        rows = self.view.sample.rows
        return rows[self.rows.is_target[rows] & (lesson.weights[rows] > 0)]

    def errors_for_mean(self, errors: np.ndarray) -> np.ndarray:
        """What to undo the outcome's scale with. A median survives the way back as it is."""
        return np.zeros(1) if self.wants_median else typical_errors(errors)


@dataclass(frozen=True)
class _OneShared:
    position: int
    scale: OutcomeScale | None
    errors: np.ndarray

    def scores(self, batch: Batch) -> np.ndarray:
        scores = batch.shared[..., self.position]
        return scores if self.scale is None else self.scale.back(scores, self.errors)


class Uncorrected(TableFamily):
    """One shared learner, for when the target's labels would correct it for the worse."""

    prior_weight = 0.08

    def __init__(self, judge: Judge, view: TableView, name: str) -> None:
        super().__init__(judge, view)
        self.name, self.position = name, view.model.names.index(name)

    def fit(self, setting: Setting, lesson: Lesson, memo: Any) -> tuple[Any, Any]:
        rows, view = self.target_rows(lesson), self.view
        errors = view.sample.y[rows] - view.batch.shared[rows, 0, self.position]
        return _OneShared(self.position, view.model.scale, self.errors_for_mean(errors)), None


@dataclass(frozen=True)
class _OwnTrees:
    learners: tuple[Learner, ...]
    n_classes: int
    scale: OutcomeScale | None

    def scores(self, batch: Batch) -> np.ndarray:
        scores = np.mean([own.scores(batch.inputs, self.n_classes) for own in self.learners], 0)
        return scores if self.scale is None else self.scale.back(scores, np.zeros(1))


class TargetTrees(TableFamily):
    """Boosting and extra trees that never see a source, for when the sources mislead."""

    name, prior_weight, uses_sources = "trees on the target alone", 0.05, False
    weight_doubt = 2.0  # it is seldom the best, but then by far

    def fit(self, setting: Setting, lesson: Lesson, memo: Any) -> tuple[Any, Any]:
        sample, scale = replace(self.view.sample, rows=self.target_rows(lesson)), None
        if not sample.n_classes:
            scale = OutcomeScale.of(lesson.y[sample.rows])
            sample = replace(sample, y=scale.forward(lesson.y))
        if sample.is_constant:
            return _OwnTrees((Constant.fit(sample),), sample.n_classes, scale), None
        forest = Forest.fit(sample, fewest_trees=20, column_share=0.6 if sample.n_classes else 1.0)
        return _OwnTrees((forest, Boosting.fit(sample, 12)), sample.n_classes, scale), None
