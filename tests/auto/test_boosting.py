"""The boosting of symmetric trees, against brute force."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from easyadapt._resampling import per_class
from easyadapt.auto._tabular._boosting import SymmetricTrees, _bin, _target_statistics
from easyadapt.auto._tabular._tree_kernels import grow_trees


def grow(bins, y, weights, scores, is_squared, shape):
    rng, sample = np.random.default_rng(0), (len(y), len(bins))
    settings = {"shape": shape, "sample": sample, "rate": 0.5, "penalty": 2.0, "rng": rng}
    y, weights = y.astype("f4"), weights.astype("f4")
    return grow_trees(bins, y, weights, scores, is_squared=is_squared, **settings)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_each_split_is_the_best_one_and_each_leaf_a_newton_step(n_classes, seed):
    rng, n, width = np.random.default_rng(seed), 200, 3 if n_classes == 3 else 1
    bins = (rng.integers(8, size=(4, n + 30)) * 32 + 16).astype(np.uint8)  # too far apart to merge
    y = np.eye(n_classes)[rng.integers(n_classes, size=n)] if n_classes else rng.normal(size=(n, 1))
    y, weights = y[:, -width:], rng.uniform(0.5, 2, n)
    before = rng.normal(size=(n + 30, width)).astype("f4")
    columns, cuts, _, leaves = grow(bins, y, weights, after := before.copy(), not n_classes, (1, 3))

    mean = softmax(per_class(before[:n]), axis=1)[:, -width:] if n_classes else before[:n]
    slopes = weights[:, None] * (y - mean)
    curvatures = weights[:, None] * (mean * (1 - mean) if n_classes else np.ones_like(mean))

    def sums(leaf, values):
        return np.eye(8)[leaf[:n]].T @ values

    # Several classes share one histogram, along a direction that is the generator's second draw.
    generator = np.random.default_rng(0)
    generator.random((1, 3, len(bins)))
    direction = generator.normal(size=width)
    direction /= np.linalg.norm(direction)

    def gain(leaf):
        slope, curvature = sums(leaf, slopes @ direction), sums(leaf, curvatures @ direction**2)
        return np.sum(slope**2 / (curvature + 2))

    leaf = np.zeros(n + 30, int)
    for level in range(3):
        options = itertools.product(bins, range(0, 257, 32))
        best = max(gain(leaf + 2**level * (column > np.int64(cut))) for column, cut in options)
        leaf = leaf + 2**level * (bins[columns[0, level]] > cuts[0, level])
        assert gain(leaf) == pytest.approx(best, rel=1e-4)
    assert_allclose(leaves[0], 0.5 * sums(leaf, slopes) / (sums(leaf, curvatures) + 2), atol=1e-5)
    assert_allclose(after, before + leaves[0, leaf], atol=1e-5)


def test_stored_trees_score_raw_values_as_training_scored_their_bins():
    rng = np.random.default_rng(0)
    near = 1 + np.finfo("f4").eps * rng.integers(4, size=900)
    X = np.c_[rng.normal(size=900), rng.poisson(0.2, 900), near, np.zeros(900)].astype("f4")
    y = np.sin(3 * X[:, :1]) + X[:, 1:2] + (X[:, 2:3] == near.max())
    bins, thresholds = map(np.array, zip(*map(_bin, X.T), strict=True))
    scores = np.zeros((900, 1), "f4")
    columns, cuts, _, leaves = grow(bins, y, np.ones(900), scores, True, (40, 5))
    whole = np.round(leaves * 1e4).astype(np.int16)
    trees = SymmetricTrees(np.zeros(1), columns, thresholds[columns, cuts], whole, 1e-4)
    assert_allclose(trees.scores(X), scores, atol=2e-3)
    assert np.std(y - scores) < 0.1 * np.std(y)
    with pytest.raises(ValueError, match="do not match"):
        trees.scores(X[:, :1])


def test_a_row_of_a_rare_category_gets_the_mean_of_the_rows_before_it():
    rng, n = np.random.default_rng(0), 300
    levels = np.c_[rng.integers(40, size=n + 9), rng.integers(2, size=n + 9)].astype(np.uint8)
    y, weights = rng.normal(size=n), rng.uniform(0.5, 2, n)
    means, of_rows = _target_statistics(levels, y[:, None], weights, rng)
    y = y - np.average(y, weights=weights)

    def mean(column, row, stop):
        same = np.flatnonzero(levels[: min(stop, n), column] == levels[row, column])
        return weights[same] @ y[same] / (weights[same].sum() + 5)

    expected = [[mean(0, row, row), mean(1, row, n)] for row in range(n + 9)]
    assert_allclose(of_rows[..., 0], expected, atol=1e-6)
    assert_array_equal(means[[0, 1], levels[n:]], of_rows[n:])
