"""The recipes of data_scripts.incidental, on small files in the form of the originals."""

import json

import pandas as pd
import pytest

from data_scripts import _originals, incidental
from data_scripts.incidental import _questions
from data_scripts.incidental.__main__ import RECIPES, main

PINS = _originals.read_pins("incidental")


@pytest.fixture
def build(tmp_path, monkeypatch):
    def build(name, files):
        def serve(url, path, *_):
            (text,) = (files[key] for key in files if PINS[key][0] == url)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())

        monkeypatch.setattr(_originals, "download", serve)
        main(["--sets", name.partition(".")[0], "--data-home", str(tmp_path)])
        path = incidental.locate(name, tmp_path)
        if path.suffix != ".csv":
            return path.read_bytes().decode()
        return pd.read_csv(path, dtype=str, keep_default_na=False).set_index("text").sort_index()

    return build


def test_a_missing_file_names_the_command_that_builds_it(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"data_scripts\.incidental --sets questions$"):
        incidental.locate("questions.jsonl", tmp_path)


def test_there_is_a_recipe_for_every_file(data_home):
    built = (data_home / "incidental").glob("*")
    assert {p.name for p in built if p.suffix in (".csv", ".jsonl", ".iob2")} <= set(RECIPES)


def test_politeness_loses_contacts_repeats_and_rows_without_gold(build):
    rows = ["Ask a@b.org,1,impolite", "Ask c@d.org,0,polite", "Unrated,,polite", "Now!,0,"]
    text = "\n".join(["Text,Prediction_human,Prediction_gpt-4o", *rows])
    assert build("politeness.csv", {"data/politeness_dataset.csv": text}).to_dict("index") == {
        "Ask EMAIL": {"label": "polite", "weak_llm": "impolite"},
        "Now!": {"label": "impolite", "weak_llm": ""},
    }


def test_gold_and_weak_labels_are_not_swapped(build):
    news = build("crowd_news.csv", {"dataset/samples10000valMed.csv": "text,label,gt\nGoal,3,1"})
    assert news.loc["Goal"].to_dict() == {"label": "1", "weak_crowd": "3"}
    files = {
        f"data/hausa_newsclass/train_clean{kind}.tsv": f"news_title\tlabel\nLabari\t{label}"
        for kind, label in [("", "Health"), ("_noisy_labels", "World")]
    }
    assert build("hausa.csv", files).loc["Labari"].to_dict() == {
        "label": "Health",
        "weak_lexicon": "World",
    }


@pytest.mark.parametrize(("name", "folder"), [("yelp", "data/Yelp"), ("trec", "data/trec")])
def test_a_vote_of_minus_one_abstains(build, name, folder):
    rows = [{"text": "a", "label": 1, "major": 0}, {"text": "b", "label": 0, "major": -1}]
    table = build(f"{name}.csv", {key: json.dumps(rows) for key in PINS if key.startswith(folder)})
    assert table.to_dict("list") == {"label": ["1", "0"], "weak_rules": ["0", ""]}


def test_youtube_has_a_column_for_each_rule(build):
    header, votes = ",".join(f"LF{i}" for i in range(1, 11)), "1,0" + ",-1" * 8
    rows = [f"text,label,video,{header}", f"sub,1,3,{votes}", f"torn,1,x,{votes}"]
    table = build("youtube.csv", {"dataset/youtube/youtube_all_LF.csv": "\n".join(rows)})
    assert table.to_numpy().tolist() == [["spam", "spam", "ham", *[""] * 8, "video_3"]]
    assert table.columns[[0, 10, 11]].tolist() == ["label", "weak_rule_10", "domain"]


def test_a_review_is_labelled_only_if_its_files_settle_it(build):
    def reviews(name):
        stars = name.split(".")[1]
        return f"{stars} reached\t1\n{stars} missed\t-1\nfour\t{-1 if stars == 't5' else 1}\n"

    files = {name: reviews(name) for name in PINS if name.startswith("Amazon")}
    table = build("natural_reviews.csv", files)
    assert table["domain"].value_counts().to_dict() == {"kitchen": 7, "apparel": 7}
    assert table.query("domain == 'apparel'")["label"].to_dict() == {
        **dict.fromkeys(["t4 reached", "t5 reached", "four"], "positive"),
        **dict.fromkeys(["t4 missed", "t2 missed"], "negative"),
        **dict.fromkeys(["t2 reached", "t5 missed"], ""),
    }


def test_every_format_of_questions_gives_the_answers_place(build, monkeypatch):
    monkeypatch.setattr(_questions, "MOST_PER_PASSAGE", 1)
    text = "Ann met Bob Lee today"
    asked = [
        {
            "question": question,
            "answers": [{"text": "Bob Lee", "answer_start": at} for at in starts],
        }
        for question, starts in [("None?", []), ("Off?", [3]), ("Whom?", [8, 0]), ("More?", [8])]
    ]
    passages = [{"context": context, "qas": asked} for context in (text, f"{text} a@b.org")]
    files = dict.fromkeys(PINS, json.dumps({"data": [{"paragraphs": passages}]}))
    fields = {"context": text, "question": "Whom?", "answer": "Bob Lee", "span": "2 3"}
    files |= {f"data/squad/val.{field}": f"{value}\n" for field, value in fields.items()}
    files["data/wiki-sentences.tsv"] = f"w1\t{text}\n"
    forms = {
        "data/filtered": "w1\t\t\t\t\tBroken?\t0 2\nw1\t\t\t\t\tWhom?\t3 2\tmore\n",
        "data/sentences": f"qasrl_id,tokens\nw1,QAMR has this one\nn1,{text}",
        "data/gold": "qasrl_id,question,answer_range\nw1,Who?,0:1\nn1,,\nn1,Whom?,2:4~!~0:1",
    }
    files |= {name: forms[key] for name in PINS for key in forms if name.startswith(key)}
    rows = list(map(json.loads, build("questions.jsonl", files).splitlines()))
    assert len({row.pop("domain") for row in rows}) == 8
    expected = {"question": "Whom?", "answer": "Bob Lee", "start": 8}
    assert rows == [{"context": text, "questions": [expected]}] * 8


def test_a_domain_ends_with_the_passage_that_fills_it(monkeypatch):
    monkeypatch.setattr(_questions, "MOST_PER_DOMAIN", 3)
    rows = [_questions.Row(f"a {i}", question, "a", 0) for i in range(9) for question in "xy"]
    chosen = list(_questions._choose_passages(rows))
    assert [len(passage["questions"]) for passage in chosen] == [2, 2]
    assert [p["context"] for p in _questions._choose_passages(rows[::-1])] == [
        p["context"] for p in chosen
    ]


def test_the_parallel_sentences_are_copied_unchanged(build):
    name = "zh_pud-ud-test.iob2"
    assert build(name, {name: "1\t美國\tB-LOC\r\n"}) == "1\t美國\tB-LOC\r\n"
