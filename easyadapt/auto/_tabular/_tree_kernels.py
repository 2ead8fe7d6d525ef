"""Compiled fitting and scoring of boosted symmetric trees (Prokhorenkova et al., 2018).

Such a tree has one split on each level, so the sides that a row takes are its leaf number's bits.
``bins`` has a row of bytes for each column. The first ``len(y)`` rows train, and any others are
only scored.
"""

from typing import Any

import numpy as np

from easyadapt._solver import helper, kernel, load, store
from easyadapt.auto._tabular._inputs import N_CODES as N_BINS

#: So many rows go through all trees together, and stay in the fastest cache meanwhile.
_ROWS_AT_ONCE = 512


def grow_trees(
    bins: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    *,
    is_squared: bool,
    shape: tuple[int, int],
    sample: tuple[int, int],
    rate: float,
    penalty: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Grow ``shape = (trees, depth)``, and add them to ``scores`` in place.

    Each split is chosen on a ``sample`` of so many rows and columns. The rows must be in random
    order. Returns the splits' columns, their last bins on the left, their gains, and the leaves.
    """
    n_rows, n_outputs = y.shape
    tried = rng.random((*shape, len(bins))).argsort()[..., : sample[1]].copy()
    # One histogram serves all classes, by a random projection (Iosipoi and Vakhrushev, 2022).
    directions = rng.normal(size=(shape[0], n_outputs)).astype(np.float32)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    starts = rng.integers(n_rows, size=shape[0])
    trees = (
        np.zeros(shape, np.intp),
        np.zeros(shape, np.uint8),
        np.zeros(shape),
        np.zeros((shape[0], 2 ** shape[1], n_outputs), np.float32),
    )
    scratch = (
        np.zeros((n_rows, n_outputs, 2), np.float32),
        np.zeros((n_rows, 2), np.float32),
        np.zeros(len(scores), np.uint8),
        np.zeros((2 * N_BINS, 2), np.float32),
        np.zeros((2 ** shape[1], n_outputs, 2)),
    )
    drawn = tried, directions, starts, sample[0]
    _grow(bins, y, weights, scores, is_squared, drawn, rate, np.float32(penalty), trees, scratch)
    return trees


def sum_leaves(
    X: np.ndarray, columns: np.ndarray, thresholds: np.ndarray, leaves: np.ndarray
) -> np.ndarray:
    """The sum of each row's whole-numbered leaves, of shape (rows, outputs)."""
    n_trees, depth = columns.shape
    fits = thresholds.shape == columns.shape and leaves.shape[:2] == (n_trees, 2**depth)
    if not fits or columns.min() < 0 or columns.max() >= X.shape[1]:  # the kernel checks nothing
        raise ValueError("The trees do not match these columns. Fit the model again.")
    total, leaf = np.zeros((leaves.shape[2], len(X)), np.int32), np.zeros(_ROWS_AT_ONCE, np.uint32)
    by_output = np.ascontiguousarray(leaves.transpose(0, 2, 1), np.int32)
    _add_leaves(X.T.copy(), columns.copy(), thresholds.copy(), by_output, leaf, total)
    return total.T


@kernel
def _add_leaves(XT: Any, columns: Any, thresholds: Any, leaves: Any, leaf: Any, total: Any) -> None:
    for start in range(0, XT.shape[1], len(leaf)):
        rows = slice(start, start + len(leaf))
        for tree in range(len(leaves)):
            leaf.fill(0)
            for level in range(columns.shape[1]):
                values, threshold = XT[columns[tree, level]][rows], thresholds[tree, level]
                for row in range(len(values)):
                    leaf[row] |= np.uint32((values[row] > threshold) << level)
            for k in range(len(total)):
                sums, of_leaf = total[k][rows], leaves[tree, k]
                for row in range(len(sums)):
                    sums[row] += of_leaf[leaf[row]]


@helper
def _differentiate(
    y: Any, weights: Any, scores: Any, is_squared: bool, direction: Any, each: Any, joint: Any
) -> None:
    """Write the loss's negative slope and its curvature: for ``each`` output, and ``joint``."""
    one = np.float32(1)
    for row in range(y.shape[0]):
        total = one if y.shape[1] == 1 else np.float32(0)  # the first of two classes scores 0
        if not is_squared:
            for k in range(y.shape[1]):
                each[row, k, 0] = np.exp(min(max(scores[row, k], -60 * one), 60 * one))
                total += each[row, k, 0]
        joint[row, 0] = joint[row, 1] = 0
        for k in range(y.shape[1]):
            mean = scores[row, k] if is_squared else each[row, k, 0] / total
            each[row, k, 0] = weights[row] * (y[row, k] - mean)
            each[row, k, 1] = weights[row] * (one if is_squared else mean * (one - mean))
            joint[row, 0] += direction[k] * each[row, k, 0]
            joint[row, 1] += direction[k] * direction[k] * each[row, k, 1]


@helper
def _best_cut(
    column: Any, leaf: Any, joint: Any, span: Any, level: int, shift: int, penalty: Any, sums: Any
) -> tuple[Any, int]:
    """Twice the fall in the loss under a column's best cut, and that cut.

    Each level merges pairs of bins, so its histograms are no larger than the root's. ``shift``
    moves the merged bins' edges, so that over many trees any cut can be made.
    """
    (start, stop), n_leaves, n_rows = span, 1 << level, joint.shape[0]
    pair = np.float32(0), np.float32(0)  # a slope and a curvature are added as one vector
    for cell in range(N_BINS + n_leaves):
        sums[cell, 0] = sums[cell, 1] = 0
    first_bin, merged = np.uint64(shift), np.uint64(N_BINS * 2 - n_leaves)
    for low, high in (start, min(stop, n_rows)), (0, max(stop - n_rows, 0)):
        for row in range(np.uint64(low), np.uint64(high)):
            at = ((np.uint64(column[row]) + first_bin) & merged) | np.uint64(leaf[row])
            store(sums, at, load(sums, at, pair) + load(joint, row, pair))
    for cell in range(N_BINS):
        store(sums, cell + n_leaves, load(sums, cell + n_leaves, pair) + load(sums, cell, pair))
    best, cut = np.float32(-1), 0
    for first in range(0, N_BINS, n_leaves):
        gain = np.float32(0)
        for node in range(n_leaves):
            slope, curvature = sums[first + node, 0], sums[first + node, 1]
            gain += slope * slope / (curvature + penalty)
            slope, curvature = sums[N_BINS + node, 0] - slope, sums[N_BINS + node, 1] - curvature
            gain += slope * slope / (curvature + penalty)
        if gain > best:
            best, cut = gain, first + n_leaves - 1 - shift
    return best, cut


@kernel
def _grow(
    bins: Any,
    y: Any,
    weights: Any,
    scores: Any,
    is_squared: bool,
    drawn: Any,
    rate: float,
    penalty: Any,
    trees: Any,
    scratch: Any,
) -> None:
    (tried, directions, starts, n_sampled), (columns, cuts, gains, leaves) = drawn, trees
    each, joint, leaf, histograms, sums = scratch
    for tree in range(len(leaves)):
        _differentiate(y, weights, scores, is_squared, directions[tree], each, joint)
        leaf.fill(0)
        span, before = (starts[tree], starts[tree] + n_sampled), 0.0
        for level in range(columns.shape[1]):
            best, shift = -1.0, starts[tree] % (1 << level)
            for column in tried[tree, level]:
                gain, cut = _best_cut(
                    bins[column], leaf, joint, span, level, shift, penalty, histograms
                )
                if gain > best:
                    best, columns[tree, level], cuts[tree, level] = gain, column, cut
            gains[tree, level], before = max(best - before, 0.0), best
            values, last = bins[columns[tree, level]], cuts[tree, level]
            for row in range(len(leaf)):
                leaf[row] |= np.uint8(values[row] > last) << np.uint8(level)
        sums.fill(0)
        for row in range(y.shape[0]):
            for k in range(y.shape[1]):
                sums[leaf[row], k, 0] += each[row, k, 0]
                sums[leaf[row], k, 1] += each[row, k, 1]
        for node in range(sums.shape[0]):
            for k in range(y.shape[1]):  # a short step of Newton's
                leaves[tree, node, k] = rate * sums[node, k, 0] / (sums[node, k, 1] + penalty)
        for row in range(len(leaf)):
            for k in range(y.shape[1]):
                scores[row, k] += leaves[tree, leaf[row], k]
