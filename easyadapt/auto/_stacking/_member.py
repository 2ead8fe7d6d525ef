"""What the engine asks of a member. A new one is a file in a backend, and a line in its list."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from easyadapt._core import Rows
from easyadapt.auto._stacking._label_mapping import Relabeller

Self = TypeVar("Self", bound="Member")
#: Some rows: positions, a mask or a slice.
Selection = np.ndarray | slice


@dataclass(frozen=True)
class Labels:
    """What one fit may learn from. Each array has an entry for every row."""

    rows: Rows
    y: np.ndarray  # positions among the classes, outcomes, or a 0/1 matrix
    weights: np.ndarray  # zero, as is `y`, on held-out rows and on unlabelled ones
    has_pseudo_labels: bool = False  # unlabelled rows have been given labels and weights
    #: With a label mapping, each fit's target labels say what the sources' labels become.
    relabeller: Relabeller | None = None
    #: For a member that can learn them: the same with each class's probability as ``y``.
    soft: "Labels | None" = None

    @classmethod
    def of(cls, rows: Rows, relabeller: Relabeller | None = None) -> "Labels":
        labels = rows.y
        if rows.classes is not None and not rows.is_multilabel:
            labels = np.searchsorted(rows.classes, labels)
        y = np.zeros((len(rows.labeled), *labels.shape[1:]), dtype=labels.dtype)
        y[rows.labeled] = labels
        return cls(rows, y, rows.weights * rows.labeled, relabeller=relabeller)

    def without(self, mask: np.ndarray) -> "Labels":
        return replace(
            self, weights=self.weights * ~mask, soft=self.soft and self.soft.without(mask)
        )

    def within(self, mask: np.ndarray) -> "Labels":
        y, weights = self.y.copy(), self.weights * mask
        if self.relabeller is not None:
            in_source = ~self.rows.is_target
            y[in_source], beliefs = self.relabeller.relabel(weights)
            weights[in_source] = (self.rows.weights * mask)[in_source] * beliefs
        y[~mask] = 0
        return replace(self, y=y, weights=weights)


def outcomes_of(y: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    """A column for each output: the outcome, or ±1."""
    if classes is None:
        return y[:, None]
    truth = y if y.ndim == 2 else y[:, None] == np.arange(len(classes) == 2, len(classes))
    return np.where(truth, np.float32(1), np.float32(-1))


@dataclass(eq=False, repr=False)
class Member(BaseEstimator):
    """A small estimator. Fits run side by side, so none may depend on another's having run."""

    #: The codes of the sources that it learns from; None for all.
    sources: tuple[int, ...] | None = None

    #: Whether its scores are calibrated log-odds already, and whether they hold the class prior.
    gives_log_odds: ClassVar = False
    has_class_prior: ClassVar = True
    converged_ = True
    #: What a later fit to nearly the same labels can start from.
    warm_start_ = None

    def fit(self: Self, data: Any, labels: Labels, warm_start: Any = None) -> Self:
        """Learn from the rows of ``data`` that have weight in ``labels``."""
        raise NotImplementedError

    def scores(self, data: Any, rows: Selection = slice(None)) -> np.ndarray:
        """A column for each class or label, or one for two classes or numbers."""
        raise NotImplementedError

    def row_weights(self, labels: Labels) -> np.ndarray:
        """The labels' weights, without the sources that this member leaves out."""
        if self.sources is None:
            return labels.weights
        return labels.weights * np.isin(labels.rows.codes, [*self.sources, labels.rows.n_sources])


@dataclass(frozen=True)
class Grid:
    """The hyperparameters that a search may try, and what it takes to leave the default."""

    ordered: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    unordered: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    #: Changes to the default from which to search too, if no further than ``reach`` behind.
    other_starts: Sequence[Mapping[str, Any]] = ()
    reach: float = np.inf
    #: The negative log prior of one step among ordered values, and of any other change.
    step_cost: float = 0.4
    choice_cost: float = 1.0
    #: A candidate whose log-likelihood is this far behind after a race's folds is dropped.
    patience: float = 3.0
    most_moves: int = 50


@dataclass(frozen=True, eq=False)
class Family:
    """A member's place in the stack: its default, the data that it reads, and its priors."""

    name: str
    member: Member
    data: Any
    #: Its share of the result before any evidence, relative to the other families'. At 0 it has
    #: only the form that learns from weak labels.
    prior: float = 1.0
    #: The prior standard deviation of that share's logarithm.
    prior_sd: float = 1.0
    grid: Grid = Grid()
    #: The prior share of its self-trained form; at 0 it never learns from pseudo-labels.
    self_trained_share: float = 0.0
    #: The prior of its form that learns from weak labels; at 0 it has none.
    weak_prior: float = 0.0
    #: Whether it takes the sources that the first family's search has found best.
    follows_sources: bool = False
    #: Whether its fits are too expensive to keep more than the best, or to infer weak labels with.
    is_expensive: bool = False

    def scaled(self, factor: float) -> "Family":
        return replace(self, prior=factor * self.prior, weak_prior=factor * self.weak_prior)
