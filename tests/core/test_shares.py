import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.optimize import linear_sum_assignment

from easyadapt._core._shares import match_class_shares, most_confident


def labels_at(scores, shares, weights=None):
    return (scores + match_class_shares(scores, np.array(shares), weights)).argmax(axis=1)


@pytest.mark.parametrize("n_classes", [2, 3, 5, 8])
@pytest.mark.parametrize("seed", range(5))
def test_labels_are_the_best_assignment_with_those_shares(n_classes, seed):
    rng = np.random.default_rng(seed)
    # Clusters of similar classes are the hard case for one offset at a time.
    scores = rng.normal(size=(80, n_classes))
    scores += 10 * rng.normal(size=(80, 3))[:, np.arange(n_classes) % 3]
    counts = rng.multinomial(80, rng.dirichlet(np.ones(n_classes)))
    slots = np.repeat(np.arange(n_classes), counts)
    expected = slots[linear_sum_assignment(scores[:, slots], maximize=True)[1]]
    assert_array_equal(labels_at(scores, counts / 80), expected)


def test_weights_count_as_repeated_rows():
    rng = np.random.default_rng(0)
    scores, repeats = rng.normal(size=(50, 2)), rng.integers(4, size=50)
    weighted = labels_at(scores, [0.3, 0.7], repeats).repeat(repeats)
    assert_array_equal(weighted, labels_at(scores.repeat(repeats, axis=0), [0.3, 0.7]))


def test_tied_rows_move_together_to_the_nearer_share():
    scores = np.c_[np.zeros(10), [0] * 3 + [1] * 5 + [2] * 2]
    assert labels_at(scores, [0.6, 0.4]).sum() == 2
    assert labels_at(scores, [0.4, 0.6]).sum() == 7


def test_forbidden_labels_outrank_the_shares():
    scores = np.random.default_rng(0).normal(size=(20, 3))
    scores[:12, 1:] = -np.inf
    labels = labels_at(scores, [0.2, 0.4, 0.4])
    assert_array_equal(labels == 0, np.arange(20) < 12)


def test_no_rows_need_no_offsets():
    assert_array_equal(match_class_shares(np.empty((0, 3)), np.ones(3) / 3), 0)


def test_each_class_keeps_its_surest_rows_and_at_least_one():
    labels = np.array(["a", "a", "a", "a", "b"])
    kept = most_confident(labels, np.array([0.7, 0.9, 0.6, 0.8, 0.1]), 0.5)
    assert kept.tolist() == [False, True, False, True, True]


def test_rounding_error_keeps_no_extra_row():
    assert most_confident(np.zeros(100), np.ones(100), 0.07).sum() == 7


@pytest.mark.parametrize("low", [None, -1e6, -np.inf])
@pytest.mark.parametrize(("n_rows", "n_classes"), [(1000, 77), (5000, 6)])
def test_a_large_table_comes_within_one_row_in_a_hundred(n_rows, n_classes, low):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(n_rows, n_classes)) + rng.normal(size=n_classes)
    scores[np.arange(n_rows), rng.integers(n_classes, size=n_rows)] += 5 * rng.random(n_rows)
    if low is not None:
        scores[:, 1:][rng.random((n_rows, n_classes - 1)) < 0.1] = low
    counts = rng.multinomial(n_rows, rng.dirichlet(np.full(n_classes, 5)))
    found = np.bincount(labels_at(scores, counts / n_rows), minlength=n_classes)
    assert np.maximum(found - counts, 0).sum() <= n_rows / 100


def test_the_shares_are_of_the_weights():
    rng = np.random.default_rng(0)
    scores, weights = rng.normal(size=(500, 4)), rng.exponential(size=500)
    totals = np.bincount(labels_at(scores, [0.1, 0.2, 0.3, 0.4], weights), weights)
    assert totals / weights.sum() == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.01)
