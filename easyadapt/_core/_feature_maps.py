"""The feature maps Φˢ, Φᵗ and Φᵘ of Daumé, Kumar and Saha (2010), sections 2.2 and 3.2.

Each map puts a multiple of x into two blocks of columns, so a row is described by two block
numbers and two factors. Block 0 is shared, and domain j has block j + 1.
"""

from dataclasses import dataclass

import numpy as np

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
