"""The question-answering study's windows, splits and scores."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

from benchmarks.questions.__main__ import report
from benchmarks.questions._data import (
    Question,
    Sizes,
    batches_by_length,
    best_spans,
    cut,
    exact_match,
    read_domains,
    split,
)
from benchmarks.questions._study import measure


def passages(domain, n_passages=30):
    return [
        [
            Question(f"{domain} {i} {j}?", f"{domain} passage {i}", domain, 0)
            for j in range(1 + i % 3)
        ]
        for i in range(n_passages)
    ]


def test_a_window_holds_its_answer_at_any_place():
    context = " ".join(f"w{i:02}" for i in range(40))
    rng, places = np.random.default_rng(0), set()
    for answer in ["w00", "w39", "0 w21", *["w20"] * 60]:
        window = cut(Question("?", context, answer, context.index(answer)), rng, n_words=5)
        assert window.context[window.start :].startswith(answer)
        assert len(window.context.split()) == 5
        places |= {window.start} if answer == "w20" else set()
    assert places == {0, 4, 8, 12, 16}
    long_answer = Question("?", context, context[4:31], 4)
    assert cut(long_answer, rng, n_words=5).context == long_answer.answer
    assert cut(long_answer, rng, n_words=99) == long_answer


def test_a_passage_is_read_once_whatever_its_domain_and_spacing(tmp_path):
    asked = [{"question": "Who?", "answer": "Ann", "start": 0}]
    rows = [("a", "Ann's cat."), ("b", "Ann 's Cat ."), ("b", "Ann's dog.")]
    path = tmp_path / "questions.jsonl"
    path.write_text(
        "\n".join(json.dumps({"domain": d, "context": c, "questions": asked}) for d, c in rows)
    )
    assert read_domains(path, 5) == {
        "a": [[Question("Who?", "Ann's cat.", "Ann", 0)]],
        "b": [[Question("Who?", "Ann's dog.", "Ann", 0)]],
    }


@pytest.mark.parametrize("seed", range(5))
def test_no_passage_is_on_both_sides_of_a_split(seed):
    train, gold, held_out = split(passages("a"), Sizes(25, 7, 20), seed)
    assert list(map(len, (train, gold, held_out))) == [25, 7, 20]
    assert set(gold) < set(train)
    assert not {q.context for q in train} & {q.context for q in held_out}
    with pytest.raises(ValueError, match="no passage left"):
        split(passages("a"), Sizes(60, 7, 20), seed)


def test_an_epoch_has_each_question_once():
    rng = np.random.default_rng(0)
    lengths = rng.choice([10, 100], 50)
    batches = batches_by_length(lengths, 7, rng)
    assert sorted(np.concatenate(batches)) == list(range(50))
    assert sum(len(set(lengths[rows])) > 1 for rows in batches) <= 1


def test_exact_match_forgives_only_case_punctuation_articles_and_spaces():
    questions = [Question("?", "", "the Eiffel Tower", 0)]
    for predicted in "Eiffel  tower.", "an Eiffel Tower":
        assert exact_match([predicted], questions) == 100
    assert (
        exact_match(["Eiffel", "Tower Eiffel", "theEiffel Tower", "eiffel tower"], questions * 4)
        == 25
    )


@pytest.mark.parametrize("longest", [1, 3, 20])
def test_the_best_span_is_that_of_a_full_search(longest):
    starts, ends = np.random.default_rng(0).normal(size=(2, 50, 9))
    starts[:, :2] = ends[:, :2] = -np.inf  # the question
    spans = [(i, j) for i, j in product(range(9), repeat=2) if 0 <= j - i < longest]
    expected = [
        max(spans, key=lambda s: a[s[0]] + b[s[1]]) for a, b in zip(starts, ends, strict=True)
    ]
    assert list(zip(*best_spans(starts, ends, longest), strict=True)) == expected


class Parrot:
    """Right on the domain that it met last, unless it is asked about a passage that it has seen."""

    n_fits = 0

    def __init__(self, seed, seen=()):
        self.seen = seen

    def fine_tuned(self, questions):
        Parrot.n_fits += 1
        return Parrot(0, (*self.seen, *questions))

    def predict(self, questions):
        assert not {q.context for q in self.seen} & {q.context for q in questions}
        return [self.seen[-1].answer] * len(questions)


def test_each_score_comes_from_the_right_training_and_a_run_resumes(tmp_path):
    study = {name: passages(name) for name in "xyz"}, ["x", "y"], Parrot, Sizes(25, 7, 20), 2
    runs = measure(*study, cache=tmp_path)
    assert sorted(runs["source"] + runs["target"]) == sorted(["yx", "zx", "xy", "zy"] * 2)
    assert runs.drop(columns=["seed", "source", "target"]).drop_duplicates().to_dict("records") == [
        {"source_error": 0, "target_error": 1, "n_labels": 6, "source_only": 0}
        | dict.fromkeys(["sequential", "joint", "gold_only", "all_gold"], 100)
    ]
    n_fits = Parrot.n_fits
    pd.testing.assert_frame_equal(measure(*study, cache=tmp_path), runs)
    assert Parrot.n_fits == n_fits


def test_the_report_scores_each_run_with_pabi(tmp_path):
    runs = pd.DataFrame(
        {"seed": seed, "target": "t", "source": source, "gold_only": 10, "all_gold": 50}
        | {"source_error": 0.1, "target_error": error, "n_labels": 2}
        | dict.fromkeys(["source_only", "sequential", "joint"], 50 - 100 * error + seed)
        for seed in (0, 1)
        for source, error in [("a", 0.26), ("b", 0.05), ("c", 0.4)]
    )
    report(runs, tmp_path)
    scored = pd.read_csv(tmp_path / "questions.csv")
    assert scored["pabi"][:2].tolist() == pytest.approx([0.527325, 1], abs=1e-6)
    assert scored["clipped"][:3].tolist() == [False, True, False]
    assert (tmp_path / "questions.png").read_bytes().startswith(b"\x89PNG")


def test_a_real_reader_learns_to_pick_a_span(tiny_encoder, monkeypatch):
    from benchmarks.questions import _reader

    monkeypatch.setattr(_reader, "LEARNING_RATE", 3e-3)
    rng, questions = np.random.default_rng(0), []
    for _ in range(200):
        before, after = ("".join(f"w{i} " for i in rng.choice(40, n)) for n in rng.choice(5, 2))
        answer = f"up w{rng.choice(40)} down"
        questions.append(Question("down up", f"{before}{answer} {after}", answer, len(before)))
    untrained = _reader.Reader(0, str(tiny_encoder), epochs=1, bfloat16=False)
    trained, test = untrained.fine_tuned(questions[:160]), questions[160:]
    assert exact_match(trained.predict(test), test) == 100
    assert exact_match(untrained.predict(test), test) < 50
