"""What the meta-estimators and the native solver share: the feature maps and the rows' weights.

The maps are Φˢ, Φᵗ and Φᵘ of Daumé, Kumar and Saha (2010), sections 2.2 and 3.2. Each puts a
multiple of x into two blocks of columns, so a row is described by two block numbers and two
factors. Block 0 is shared, and domain j has block j + 1.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from easyadapt._core._checks import check_flag, check_number, list_values
from easyadapt._core._domains import UNKNOWN
from easyadapt._core._rows import Rows


def labeled_map(codes: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Φˢ(x) = ⟨x, sx, 0⟩ and Φᵗ(x) = ⟨x, 0, sx⟩; an unknown domain has only the shared block."""
    blocks = np.column_stack([np.zeros_like(codes), codes + 1])
    factors = np.column_stack([np.ones(len(codes)), np.where(codes == UNKNOWN, 0, scales[codes])])
    return blocks, factors


def unlabeled_map(sources: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Φᵘ(x) = ⟨0, sx, −sx⟩ of Eq. 3.1, between each given source and the target."""
    blocks = np.column_stack([sources + 1, np.full_like(sources, len(scales))])
    factors = np.column_stack([scales[sources], np.full(len(sources), -scales[-1])])
    return blocks, factors


@dataclass(frozen=True)
class Layout:
    """The rows of an EA++ training set: the labelled ones, then the copies."""

    positions: np.ndarray  # in the original X
    codes: np.ndarray  # a labelled row's domain, or the source that a copy stands for
    is_copy: np.ndarray

    @classmethod
    def without_copies(cls, codes: np.ndarray) -> "Layout":
        return cls(np.arange(len(codes)), codes, np.zeros(len(codes), dtype=bool))


def lay_out(rows: Rows, copies_per_source: int) -> Layout:
    """Follow the labelled rows with copies of each unlabelled row, for each source."""
    labeled, unlabeled = np.flatnonzero(rows.labeled), np.flatnonzero(~rows.labeled)
    copied = np.tile(np.repeat(unlabeled, copies_per_source), rows.n_sources)
    sources = np.repeat(np.arange(rows.n_sources), len(unlabeled) * copies_per_source)
    return Layout(
        np.r_[labeled, copied],
        np.r_[rows.codes[labeled], sources],
        np.arange(len(labeled) + len(copied)) >= len(labeled),
    )


def check_shared_parameters(estimator: Any) -> None:
    check_number("unlabeled_weight", estimator.unlabeled_weight, at_least=0)
    check_number("target_weight", estimator.target_weight, at_least=0)
    check_flag("fit_intercept", estimator.fit_intercept)


def weigh_rows(
    rows: Rows, target_weight: float, unlabeled_weight: float, class_weight: Any = None
) -> np.ndarray:
    """The factor on each row's loss: its own weight, times that of its role and its class."""
    weights = rows.weights.copy()
    weights[rows.labeled_target] *= target_weight
    weights[~rows.labeled] *= unlabeled_weight
    if class_weight is not None and rows.classes is not None and rows.labeled.any():
        factors = weigh_classes(class_weight, rows.classes, class_totals(rows, rows.classes))
        weights[rows.labeled] *= factors[np.searchsorted(rows.classes, rows.y)]
    return weights


def class_totals(rows: Rows, classes: np.ndarray) -> np.ndarray:
    """The total sample weight of the labelled rows of each class."""
    return np.bincount(np.searchsorted(classes, rows.y), rows.weights[rows.labeled], len(classes))


def weigh_classes(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """One weight per class, given the total sample weight of its labelled rows."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / len(classes) / np.where(totals > 0, totals, 1)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    names = classes.tolist()
    for name, weight in class_weight.items():
        check_number(f"class_weight[{name!r}]", weight, at_least=0)
    # A fold may lack a class, so an extra key is an error only where it leaves a class out.
    if set(class_weight) - set(names) and set(names) - set(class_weight):
        raise ValueError(
            f"class_weight names {list_values(class_weight)}, but the classes are "
            f"{list_values(names)}."
        )
    return np.array([class_weight.get(name, 1.0) for name in names], dtype=float)


def check_some_weight(rows: Rows, weights: np.ndarray) -> None:
    if not weights[rows.labeled].any():
        raise ValueError(
            "All labelled rows have weight zero once target_weight and class_weight are applied."
        )


def mean_outcome(rows: Rows, weights: np.ndarray) -> float:
    """What regressors subtract from ``y``, since the constant column is penalised."""
    return float(np.average(rows.y, weights=weights[rows.labeled]))
