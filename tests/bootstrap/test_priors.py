import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import entropy

from easyadapt import pabi
from easyadapt.bootstrap import (
    coarse_prior,
    detection_prior,
    kgram_prior,
    noisy_prior,
    partial_prior,
)

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


@pytest.mark.parametrize(
    ("prior", "score"),
    [
        (partial_prior([0, 1, 2, None, None], range(3)), pabi.partial_labels(0.4)),
        (noisy_prior([0, 2], range(3), 0.2), pabi.noisy_labels(0.2, 3)),
        (noisy_prior([0, 1, 2, None, None], range(3), 0.2), pabi.partial_noisy_labels(0.4, 0.2, 3)),
        (detection_prior(list("BIOOO"), TAGS), pabi.detection_labels(0.6, 2)),
    ],
)
def test_priors_leave_the_entropy_that_pabi_predicts(prior, score):
    assert_allclose(prior.sum(axis=1), 1)
    assert_allclose(1 - entropy(prior, axis=1).mean() / np.log(prior.shape[1]), score**2)


@pytest.mark.parametrize(
    ("labels", "marker"),
    [([7, None], None), ([7.0, np.nan], None), (pd.array([7, pd.NA]), None), ([7, -1], -1)],
)
def test_columns_are_sorted_and_any_missing_label_is_uniform(labels, marker):
    assert_allclose(partial_prior(labels, [7, 3], unlabeled_label=marker), [[0, 1], [0.5, 0.5]])


def test_no_known_label_at_all_is_uniform():
    assert_allclose(partial_prior([None, None], ["a", "b"]), 0.5)


def test_coarse_labels_allow_their_group_only():
    prior = coarse_prior([1, 0, None], {"oak": 0, "dog": 1, "cat": 1})
    assert_allclose(prior, [[0.5, 0.5, 0], [0, 0, 1], [1 / 3] * 3])


def test_only_repeated_kgrams_with_one_labelling_vote():
    def certain(k, **options):
        ids = [0, 0, 0, 1, 1, 1, 2, 2]
        prior = kgram_prior(list("abcabdcb"), list("XYOXYOXY"), list("OXY"), ids, k=k, **options)
        return "".join("OXY"[row.argmax()] if row.max() == 1 else "." for row in prior)

    assert certain(1) == "XY.XY..Y"
    assert certain(1, min_count=1) == "XY.XYO.Y"
    assert certain(2) == "XY.XY..."


def test_kgrams_reach_unlabelled_rows_but_never_cross_sentences():
    labels = [0, 1, 0, 1, None, None, None, None]
    prior = kgram_prior(list("abababab"), labels, [0, 1], [0, 0, 1, 1, 2, 2, 3, 4], k=2)
    assert_allclose(prior[4:, 1], [0, 1, 0.5, 0.5])


def test_overlapping_kgrams_that_disagree_share_the_token():
    labels = [0, 0, 1, 1, None, None, None]
    prior = kgram_prior(list("abbcabc"), labels, range(3), [0, 0, 1, 1, 2, 2, 2], k=2, min_count=1)
    assert_allclose(prior[5], [0.5, 0.5, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: noisy_prior([0], [0, 1], 1.5), "noise_rate"),
        (lambda: partial_prior(["A"], ["a", "b"]), "'A', which is not among 'a', 'b'"),
        (lambda: partial_prior([1], ["0", "1"]), "not among"),
        (lambda: partial_prior("ab", ["a", "b"]), "labels must be a list"),
        (lambda: partial_prior([0], [0, 1, 1]), "each once"),
        (lambda: partial_prior([0], 2), "list of class labels"),
        (lambda: partial_prior(np.zeros(10**6), range(1000)), "GiB"),
        (lambda: coarse_prior(["x"], ["a", "b"]), "must be a dict"),
        (lambda: coarse_prior(["x"], {"a": "x", "b": None}), "every class"),
        (lambda: detection_prior(["B-PER"], TAGS), "not among 'B', 'I', 'O'"),
        (lambda: detection_prior(["B"], ["Bird", "Ox"]), "BIO tags"),
        (lambda: kgram_prior([["a"], ["b", "c"]], [0, 1], [0, 1], [0, 1]), "one token per row"),
        (lambda: kgram_prior([None], [0], [0, 1], [0]), "tokens has missing"),
        (lambda: kgram_prior(["a"], [0], [0, 1], [0], k=0), "k must"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
