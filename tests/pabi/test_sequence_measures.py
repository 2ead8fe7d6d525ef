import itertools
import math

import numpy as np
import pandas as pd
import pytest

from easyadapt import pabi

TOKENS = [["a", "b", "c"], ["a", "b", "d"], ["c", "b"]]
LABELS = [["X", "Y", "O"], ["X", "Y", "O"], ["X", "Y"]]


def valid_sequences(length, n_types):
    tags = ["O"] + [f"{prefix}-{kind}" for kind in range(n_types) for prefix in "BI"]
    return [
        sequence
        for sequence in itertools.product(tags, repeat=length)
        if all(b[0] != "I" or a[2:] == b[2:] for a, b in itertools.pairwise(("O", *sequence)))
    ]


@pytest.mark.parametrize("n_types", [1, 2, 3])
@pytest.mark.parametrize("length", [1, 2, 3, 5])
def test_bio_constraint_matches_enumeration(length, n_types):
    expected = pabi.counting_form(
        len(valid_sequences(length, n_types)), (2 * n_types + 1) ** length
    )
    assert pabi.bio_constraint(length, n_types) == pytest.approx(expected)


@pytest.mark.parametrize("n_types", [1, 2, 3])
def test_partial_bio_labels_match_enumeration(n_types):
    generator = np.random.default_rng(0)
    valid = np.array(valid_sequences(5, n_types), dtype=object)
    for gold in generator.choice(valid, 40):
        known = generator.random(5) < 0.4
        n_completions = (valid[:, known] == gold[known]).all(axis=1).sum()
        score = pabi.partial_bio_labels([np.where(known, gold, None)], n_types)
        assert score == pytest.approx(pabi.counting_form(n_completions, (2 * n_types + 1) ** 5))


def test_sentences_count_by_their_length():
    score = pabi.partial_bio_labels([[math.nan], [], ["B", pd.NA, "O"]], n_types=1)
    assert score == pytest.approx(pabi.counting_form(2 * 3, 3**4))


def test_a_long_untagged_sentence_scores_as_the_bare_constraint():
    assert pabi.partial_bio_labels([[None] * 20_000], 18) == pytest.approx(
        pabi.bio_constraint(20_000, 18)
    )


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ([["O"], ["O", "I-PER"]], "Sentence 1 has no valid completion"),
        ([["B-LOC", "I-PER"]], "no valid completion"),
        ([["B-A", "B-B", "B-C"]], "name 3 entity types"),
        ([["B-PER", "?"]], "not a BIO tag"),
        ([[0, 1]], "not a BIO tag"),
        (["B", "I", "O"], "list of sentences"),
        ([[]], "empty"),
    ],
)
def test_bad_tags_are_errors(tags, message):
    with pytest.raises(ValueError, match=message):
        pabi.partial_bio_labels(tags, n_types=2)


@pytest.mark.parametrize(
    ("k", "min_count", "expected"), [(1, 1, 0.75), (2, 1, 1), (1, 2, 0.625), (2, 2, 0.4), (3, 2, 0)]
)
def test_kgram_shares_of_a_small_corpus(k, min_count, expected):
    assert pabi.kgram_uniqueness(TOKENS, LABELS, k, min_count=min_count) == expected


def test_kgram_share_matches_comparing_all_pairs():
    generator = np.random.default_rng(0)
    tokens = generator.integers(6, size=(20, 5))
    labels = (tokens % 2) ^ (generator.random(tokens.shape) < 0.1)
    words, tags = (
        np.lib.stride_tricks.sliding_window_view(a, 2, axis=1).reshape(-1, 2)
        for a in (tokens, labels)
    )
    unique = [(tags[(words == w).all(axis=1)] == t).all() for w, t in zip(words, tags, strict=True)]
    assert 0 < np.mean(unique) < 1
    assert pabi.kgram_uniqueness(tokens, labels, 2) == pytest.approx(np.mean(unique))


@pytest.mark.parametrize(
    ("tokens", "labels", "k", "message"),
    [
        (TOKENS, LABELS[:2], 1, "3 sentences"),
        (TOKENS, LABELS[::-1], 1, "Sentence 0 has 3 tokens but 2 labels"),
        ([["a", "b"]], [["X", None]], 1, "none missing"),
        (["a b c"], ["X Y O"], 1, "list of sentences"),
        ([[["a"]]], [["X"]], 1, "strings or numbers"),
        (TOKENS, LABELS, 4, "longest has 3"),
        (TOKENS, LABELS, 0, "k must be"),
    ],
)
def test_misaligned_corpora_are_errors(tokens, labels, k, message):
    with pytest.raises(ValueError, match=message):
        pabi.kgram_uniqueness(tokens, labels, k)
