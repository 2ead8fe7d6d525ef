"""The cross-lingual study's splits and scores, on made-up vectors."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks.ner.__main__ import report
from benchmarks.ner._languages import Language, measure_target, prepare, split_documents, tag
from benchmarks.ner._tokens import Tokens
from benchmarks.ner._vectors import average_pieces
from data_scripts.ner_corpora import Sentence, load_parallel

TAGS = ("O", "B-PER", "I-PER", "O")
DOCUMENTS = np.repeat([f"d{i}" for i in range(40)], 3)


def make_language(columns, seed):
    """Each tag has a direction, ``columns`` says which, and there is a little noise."""
    noise = np.random.default_rng(seed).normal(0, 0.1, (len(DOCUMENTS), 4, 3))
    return Language([Sentence(tuple("abcd"), TAGS)] * len(noise), 5 * np.eye(3)[columns] + noise)


@pytest.fixture(scope="module")
def languages():
    columns = {"target": [0, 1, 2, 0], "near": [0, 1, 2, 0], "far": [1, 0, 2, 1]}
    return {name: make_language(at, seed) for seed, (name, at) in enumerate(columns.items())}


def test_a_document_is_in_one_part_only():
    rows = split_documents(DOCUMENTS, seed=0)
    assert sorted(np.concatenate(list(rows.values()))) == list(range(120))
    assert [len(set(DOCUMENTS[at])) for at in rows.values()] == [12, 6, 2, 10, 10]


def test_held_out_sentences_do_not_shape_the_features(languages):
    rows = split_documents(DOCUMENTS, seed=0)
    moved = languages["far"].vectors.copy()
    moved[np.r_[rows["test"], rows["source_test"]]] *= 100
    other = languages | {"far": languages["far"]._replace(vectors=moved)}
    assert_allclose(*(prepare(given, rows)["far"]["gold"].X for given in (languages, other)))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # equal gains have no correlation
def test_a_misleading_language_scores_nothing_and_hidden_tags_stay_hidden(languages, tmp_path):
    parts = prepare(languages, split_documents(DOCUMENTS, seed=0))
    unlabeled = parts["target"]["unlabeled"]
    parts["target"]["unlabeled"] = replace(unlabeled, tags=np.roll(unlabeled.tags, 1))
    runs = pd.DataFrame(measure_target(parts, "target"))
    near, far = (runs[runs["source"] == name].set_index("decoding") for name in ("near", "far"))
    assert near.index.tolist() == ["tokens", "BIO"]
    assert (near[["gold_only", "source_only", "pooled", "ea", "ea++", "cwbpp"]] == 100).all(
        axis=None
    )
    assert (runs["all_gold"] < 100).all()
    assert (near["pabi"].tolist(), far["pabi"].tolist()) == ([1, 1], [0, 0])
    assert far.loc["tokens", ["source_error", "target_error", "source_only"]].tolist() == [0, 1, 0]

    report("languages", runs.assign(seed=0), tmp_path)
    assert "100.0" in (tmp_path / "ner_languages_pairs_BIO.md").read_text("utf-8")


def test_bio_decoding_mends_an_entity_without_a_beginning():
    class Given:
        classes_ = np.array(["B-PER", "I-PER", "O"])

        def predict_proba(self, X):
            return X

        def predict(self, X):
            return self.classes_[X.argmax(axis=1)]

    X = np.array([[0.4, 0, 0.6], [0.1, 0.8, 0.1], [0.3, 0.6, 0.1]])
    tokens = Tokens(X, np.array(["B-PER", "I-PER", "B-PER"]), np.array([0, 0, 1]))
    errors = [tokens.sentence_error(tag(Given(), tokens, way)) for way in ("tokens", "BIO")]
    assert errors == [1, 0]


def test_a_word_is_the_mean_of_its_pieces():
    states = np.array([[9.0], [1], [3], [5], [9]])
    assert average_pieces(states, [None, 0, 0, 2, None], 3).tolist() == [[2], [0], [5]]


def test_the_real_sentences_are_in_the_same_order_in_every_language(data_home):
    if not (data_home / "incidental").is_dir():
        pytest.skip("needs python -m data_scripts.incidental")
    corpora, documents = load_parallel()
    assert (len(documents), len(set(documents))) == (1000, 397)
    lengths = np.array([[len(s.words) for s in corpus] for corpus in corpora.values()])
    for block in np.split(lengths, 20, axis=1):  # long sentences have long translations
        assert np.corrcoef(block).min() > 0.6
