"""What a self-tuning estimator asks of its backend, and of the predictor that this builds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from easyadapt._core import Rows
from easyadapt._resampling import Residuals
from easyadapt.auto._stacking._cross_validation import CrossValidation
from easyadapt.auto._stacking._label_mapping import Relabeller, describe_mapping
from easyadapt.auto._stacking._member import Family, Labels
from easyadapt.auto._stacking._stack import Stack


@dataclass(frozen=True)
class TrainingSet:
    """The rows for which a backend has made features."""

    rows: Rows
    #: Rows whose labels the features have seen, or that mislead: they are never held out.
    reserved: np.ndarray | bool = False
    relabeller: Relabeller | None = None
    class_mapping: dict[Any, dict[Any, float]] | None = None


class Backend(Protocol):
    """One kind of input's part in a fit. Its methods are called once each, in this order."""

    #: What it has found so far, for ``decisions_``.
    notes: list[str]
    #: Whether a stack of the sources alone keeps some weight while the target's labels are few.
    mixes_with_sources_alone: bool

    def fit_features(self, X: Any, rows: Rows, rng: np.random.Generator) -> TrainingSet:
        """Turn rows, which all have some weight, into the features that the members read."""

    def prefit_families(self, cv: CrossValidation, rng: np.random.Generator) -> list[Family]:
        """List the members, after fitting whatever they or their priors rest on."""

    def fit_predictor(self, stack: Stack) -> "Predictor":
        """Build the one object that the estimator keeps."""


class Predictor:
    """A fitted stack. ``codes`` are the rows' positions in ``domains_``."""

    #: The transformer of raw tables or texts, or the user's preprocessor, or None.
    features: Any
    #: What is added to the members' weighted scores.
    offsets: np.ndarray
    #: The held-out errors of a regression.
    residuals: Residuals | None

    #: Whether a frame's columns may come in any order.
    matches_by_name = False

    @property
    def column_kinds(self) -> dict[str, str] | None:
        return None

    def transform(self, X: Any, codes: np.ndarray) -> Any:
        """The features of new rows, in the form that the other methods take."""
        raise NotImplementedError

    def as_matrix(self, features: Any) -> Any:
        return features

    def member_scores(self, features: Any, codes: np.ndarray) -> list[tuple[float, np.ndarray]]:
        """Each member's factor and scores; nothing, if the members were merged into one model."""
        return []

    def scores(self, features: Any, codes: np.ndarray) -> np.ndarray:
        """A column for each output."""
        members = self.member_scores(features, codes)
        return sum(factor * scores for factor, scores in members) + self.offsets

    def intervals(self, features: Any, predicted: np.ndarray, coverage: float) -> np.ndarray:
        if self.residuals is None:
            raise ValueError("This model was saved before it could give intervals. Fit it again.")
        return self.residuals.interval(predicted, coverage)


def map_labels(
    training: TrainingSet, fit_and_score: Callable[[Rows, np.ndarray], np.ndarray]
) -> tuple[TrainingSet, list[str]]:
    """Put the sources' labels in the target's classes, if those differ; see ``Relabeller.fit``."""
    rows = training.rows
    if (classes := rows.target_classes) is None:
        return training, []
    mapped, in_source = rows.with_classes(classes), ~rows.is_target
    if not in_source.any():
        return replace(training, rows=mapped), []
    relabeller = Relabeller.fit(rows, classes, fit_and_score)
    mapping = relabeller.mapping(rows.weights)
    if not mapping.any():
        raise ValueError(
            "No source class has a name in target_classes, and no target label shows what it "
            "maps to. Label some target rows of each class."
        )
    class_mapping, notes = describe_mapping(mapping, relabeller.source_classes, classes)
    y, is_unmapped = Labels.of(mapped).y, np.zeros_like(in_source)
    y[in_source], beliefs = relabeller.relabel(rows.weights)
    is_unmapped[in_source] = beliefs == 0
    mapped, reserved = replace(mapped, y=classes[y[rows.labeled]]), training.reserved | is_unmapped
    return TrainingSet(mapped, reserved, relabeller if notes else None, class_mapping), notes
