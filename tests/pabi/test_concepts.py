import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from easyadapt import pabi


def test_sampled_lines_give_each_labelling_the_share_of_its_angle():
    angles = np.array([0, 0.3, 1.5])
    lines = np.random.default_rng(0).normal(size=(20_000, 2))
    predictions = lines @ [np.cos(angles), np.sin(angles)] > 0
    # A line through 0 changes its labelling each time it turns past an input.
    exact = np.repeat([0.3, 1.2, np.pi - 1.5], 2) / (2 * np.pi)
    assert_allclose(np.sort(pabi.concept_probabilities(predictions)), exact, atol=0.01)


def test_weights_by_a_noisy_signal_give_the_closed_form():
    labelings = np.array(list(itertools.product(range(3), repeat=3)))
    predictions = np.random.default_rng(0).permutation(np.repeat(labelings, 4, axis=0))
    likelihood = np.where(predictions == [2, 0, 1], 0.8, 0.1).prod(axis=1)
    score = pabi.entropy_form(
        prior=pabi.concept_probabilities(predictions),
        informed_prior=pabi.concept_probabilities(predictions, likelihood),
    )
    assert score == pytest.approx(pabi.noisy_labels(0.2, n_labels=3))


@pytest.mark.parametrize("container", [list, np.array, pd.DataFrame])
def test_beliefs_share_one_order_and_keep_their_zeros(container):
    predictions = container([["b", "a"], ["a", "a"], ["b", "a"], ["a", "b"]])
    assert pabi.concept_probabilities(predictions).tolist() == [0.5, 0.25, 0.25]
    assert pabi.concept_probabilities(predictions, [1e308, 0, 1e308, 0]).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("predictions", "weights", "message"),
    [
        ([0, 1], None, "a row for each model"),
        ([[0, 1], [0]], None, "a row for each model"),
        ([[]], None, "a row for each model"),
        (sparse.eye(2), None, "dense table"),
        ([[0, np.nan]], None, "missing"),
        ([["a", None]], None, "missing"),
        (np.ma.masked_equal([[0, 1]], 1), None, "missing"),
        ([[0.2, 0.7]], None, "not scores"),
        ([[0], [1]], [1], "each of the 2 models"),
        ([[0], [1]], [0, 0], "not all 0"),
        ([[0], [1]], [1, -1], "not negative"),
        ([[0], [1]], np.ma.masked_equal([1, 2], 2), "missing"),
    ],
)
def test_what_would_be_misread_is_refused(predictions, weights, message):
    with pytest.raises(ValueError, match=message):
        pabi.concept_probabilities(predictions, weights)
