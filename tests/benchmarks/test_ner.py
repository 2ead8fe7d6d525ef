import numpy as np
import pandas as pd
import pytest

from benchmarks.ner import _report
from benchmarks.ner.__main__ import report
from benchmarks.ner._domains import measure_domains, prepare
from benchmarks.ner._signals import corrupt, measure_signals, measure_uniqueness, paper_grid
from benchmarks.ner._tokens import Tokens, draw_gold, split, vectorize
from data_scripts.ner_corpora import CORPORA, Sentence, read_conll, read_treebank, without_repeats


def make_corpus(n_sentences, seed=0):
    """Names that recur and look like any other word, so that labels are worth having."""
    rng = np.random.default_rng(seed)
    kinds = ["PER", "PER", "LOC", "ORG", None] * 12
    words = ["".join(rng.choice(list("abcdefgh"), 5)) for _ in kinds]
    sentences = []
    for number, word in enumerate(rng.integers(len(kinds), size=n_sentences)):
        tags = (f"B-{kinds[word]}", f"I-{kinds[word]}") if kinds[word] else ("O", "O")
        text = ("so", words[word], words[word][::-1], "is", str(number))
        sentences.append(Sentence(text, ("O", *tags, "O", "O"), tuple("ABBCD")))
    return sentences


def test_conll_reader_copes_with_windows_files_and_odd_tokens(tmp_path):
    path = tmp_path / "a.conll"
    path.write_bytes("\ufeffZoë\tI-PER\r\n\u2028\tO\r\n\r\n\r\n#1\tO".encode())
    assert list(read_conll(path)) == [
        Sentence(("Zoë", "\u2028"), ("B-PER", "O")),
        Sentence(("#1",), ("O",)),
    ]
    path.write_text("Zoe B-PER\n")
    with pytest.raises(ValueError, match="token<TAB>tag"):
        list(read_conll(path))


def test_treebank_is_joined_by_id_without_ranges_or_empty_nodes(tmp_path):
    entities, treebank = tmp_path / "a.iob2", tmp_path / "a.conllu"
    entities.write_text("# sent_id = b\n1\tAl\tB-PER\n2\t's\tO\n")
    rows = ["1-2\tAl's\t_\t_\t_", "1\tAl\t_\t_\tNNP", "1.1\tx\t_\t_\tX", "2\t's\t_\t_\tPOS"]
    treebank.write_text("# sent_id = a\n1\tHi\t_\t_\tUH\n\n# sent_id = b\n" + "\n".join(rows))
    (sentence,) = read_treebank(entities, treebank)
    assert sentence == Sentence(("Al", "'s"), ("B-PER", "O"), ("NNP", "POS"))


def test_repeats_are_dropped_whatever_their_case():
    sentences = [Sentence((word,), ("O",)) for word in ("Hi", "hi", "ho")]
    assert without_repeats(sentences) == sentences[::2]


def test_real_corpora_have_the_documented_sizes(data_home):
    sizes = {name: len(load()) for name, load in CORPORA.items()}
    assert sizes == {"Twitter": 9316, "WNUT": 5576, "Web": 3845}


def test_splits_are_disjoint_and_features_come_from_training_rows():
    corpus = make_corpus(100)
    train, dev, test = split(corpus, "test")
    assert sorted(train + dev + test) == sorted(corpus)
    assert split(corpus, "dev") == [train, dev, dev]
    assert vectorize(train, test + test)[0].X.shape == vectorize(train)[0].X.shape


def test_scores_count_whole_entities_and_whole_sentences():
    tokens = Tokens(None, np.array(["B-X", "I-X", "B-X", "O"]), np.array([0, 0, 1, 1]))
    predicted = np.array(["B-X", "O", "B-X", "O"])
    assert tokens.entity_f1(predicted) == 50
    assert tokens.sentence_error(predicted) == 0.5
    assert tokens.sentence_error(predicted, tokens.sequence_id == 0) == 1


def test_corruption_has_the_stated_rates():
    tags = np.tile(["a", "b", "c"], 5000)
    labels = corrupt(tags, missing=0.4, noise=0.3, seed=0)
    known = pd.notna(labels)
    assert known.mean() == pytest.approx(0.6, abs=0.02)
    assert np.mean(labels[known] != tags[known]) == pytest.approx(0.3, abs=0.02)


def test_grid_has_the_papers_thirty_signals():
    (train,) = vectorize(make_corpus(200))
    gold = draw_gold(train, np.random.default_rng(0))
    assert gold.mean() == 0.1
    families = pd.Series(signal.family for signal in paper_grid(train, gold, 0) if signal.pabi > 0)
    assert families.value_counts(sort=False).tolist() == [4, 7, 2, 12, 5]


def test_partial_labels_help_on_a_toy_corpus_and_are_reported(tmp_path):
    runs = pd.DataFrame(measure_signals(make_corpus(200), ["partial"], 0, "test", "product"))
    assert _report.improvement(runs, "rounds_5")[0] > 0.5
    report("signals", runs, tmp_path)
    assert (tmp_path / "ner_signals_f1.md").read_text(encoding="utf-8").count("partial") == 4
    assert (tmp_path / "ner_signals.png").exists()


def test_rounds_are_chosen_on_development_scores_alone():
    scores = {"dev_1": [2, 1], "dev_5": [1, 2], "rounds_1": [10, 40], "rounds_5": [20, 30]}
    runs = pd.DataFrame({"family": "noisy", "setting": ["a", "b"]} | scores)
    assert _report.choose_rounds(runs)["chosen"].tolist() == [10, 30]


def test_corpora_are_balanced_equal_in_size_and_reported(tmp_path):
    corpora = {"a": make_corpus(120), "b": make_corpus(200)}
    trains = [train for train, _, _ in prepare(corpora, 0, "test").values()]
    assert len(trains[0]) == len(trains[1])
    assert np.mean(["B-PER" in sentence.tags for sentence in trains[1]]) == 0.5
    runs = pd.DataFrame(r for name in corpora for r in measure_domains(corpora, name, 0, "test"))
    assert (runs["pooled"] > runs["gold_only"]).all()
    report("domains", runs.assign(pabi=[0.2, 0.8], pooled=[50, 60]), tmp_path)
    assert (tmp_path / "ner_domains.png").exists()


def test_uniqueness_is_counted_from_the_given_layer_to_the_fixed_one(tmp_path):
    sentence = Sentence(tuple("abcdefghij"), ("O",) * 10, ("NN",) * 5 + ("VB",) * 5)
    runs = pd.DataFrame(measure_uniqueness([sentence]))
    single = runs[runs["k"] == 1].groupby("min_count")["share"].agg(list)
    assert single.tolist() == [[1, 1, 1, 0], [0, 0, 1, 0]]
    report("uniqueness", runs, tmp_path)
    assert "100.0" in (tmp_path / "ner_uniqueness_shares.md").read_text(encoding="utf-8")
