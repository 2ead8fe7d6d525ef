"""What the stages ask of a kind of model. A new kind is one file in ``_families``."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from easyadapt._core import Rows

#: The choices that make one model of a family. ``"sources"`` holds the codes of those it uses.
Setting = dict[str, Any]


@dataclass(frozen=True)
class Lesson:
    """What one fit may learn from. Each array has an entry for every row."""

    y: np.ndarray  # positions among the classes, outcomes, or a 0/1 matrix
    weights: np.ndarray  # zero, as is `y`, on held-out rows and on unlabelled ones
    inferred: bool = False  # unlabelled rows have been given labels and weights


class Family:
    """A kind of model, bound to the rows that it is fitted on.

    Fits run side by side in threads or processes, so they must not depend on each other's order.
    """

    name: str
    #: Its share of the result before any evidence, relative to the other families'.
    prior_weight = 1.0
    #: By about this much the evidence may move the logarithm of that weight.
    weight_doubt = 1.0
    #: What a step along a ladder, and another choice, must earn in trusted log-likelihood.
    step_cost, choice_cost = 0.4, 1.0
    #: A setting that is this far behind its rival after two folds is dropped.
    patience = 3.0
    #: A further start is climbed from if it is no further than this behind the best.
    reach = np.inf
    #: How often a climb may move and look around again.
    most_moves = 50
    #: Whether the scores hold the class shares; if not, calibration adds them.
    knows_shares = True
    #: Whether it is refitted on labels inferred for the unlabelled rows.
    self_trains = False
    #: Whether, with few target labels, held-out source rows should first set its default.
    tunes_on_sources = False
    #: The values of each setting that the search may move: in order, or all equally near.
    ladders: dict[str, list[Any]] = {}  # noqa: RUF012 (replaced, never changed)
    choices: dict[str, list[Any]] = {}  # noqa: RUF012
    #: The settings that mean nothing without a source, or when only sources can judge them.
    sharing: ClassVar = ("domain_scale",)

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    def starts(self, leader: Setting | None) -> list[Setting]:
        """The default setting, then others to start from; ``leader`` is the first family's best."""
        raise NotImplementedError

    def fit(self, setting: Setting, lesson: Lesson, memo: Any) -> tuple[Any, Any]:
        """Return a model, and a memo with which a later fit in the same fold can start."""
        raise NotImplementedError

    def scores(self, model: Any, positions: np.ndarray) -> np.ndarray:
        """Score some rows: a column for each class or label, or one for two classes or numbers."""
        raise NotImplementedError

    def second_opinion(
        self, model: Any, setting: Setting, lesson: Lesson, positions: np.ndarray
    ) -> np.ndarray:
        """Score rows of the lesson, as far as possible without what their own labels taught."""
        return self.scores(model, positions)

    def neighbours(self, setting: Setting, tunes_sharing: bool) -> list[list[Setting]]:
        """Lines of settings that lead away from this one, each by changing one thing."""
        lines = [
            [setting | {name: value}]
            for name, values in self.choices.items()
            for value in values
            if value != setting[name]
        ]
        for name, ladder in self.ladders.items():
            if name not in self.sharing or (tunes_sharing and setting["sources"]):
                rung = ladder.index(setting[name])
                for onward in ladder[rung + 1 :], ladder[:rung][::-1]:
                    lines.append([setting | {name: value} for value in onward])
        return [line for line in lines if line]

    def afterthoughts(self, best: Setting) -> list[Setting]:
        """Settings that are worth one try, once the search has come to rest."""
        return []

    def prior_cost(self, setting: Setting, default: Setting) -> float:
        """What the held-out rows must make up for before ``setting`` beats the default."""
        steps = sum(
            abs(ladder.index(setting[name]) - ladder.index(default[name]))
            for name, ladder in self.ladders.items()
            if name not in self.sharing or setting["sources"]
        )
        changes = sum(setting[name] != default[name] for name in {"sources", *self.choices})
        return self.step_cost * steps + self.choice_cost * changes

    def weights_for(self, setting: Setting, lesson: Lesson) -> np.ndarray:
        """The lesson's weights, without the sources that the setting leaves out."""
        used = np.zeros(len(self.rows.domains), dtype=bool)
        used[list(setting["sources"])] = used[self.rows.n_sources :] = True
        return lesson.weights * used[self.rows.codes]


def make_lesson(rows: Rows) -> Lesson:
    """All the labels."""
    labels = rows.y
    if rows.classes is not None and not rows.is_multilabel:
        labels = np.searchsorted(rows.classes, labels)
    y = np.zeros((len(rows.labeled), *labels.shape[1:]), dtype=labels.dtype)
    y[rows.labeled] = labels
    return Lesson(y, rows.weights * rows.labeled)
