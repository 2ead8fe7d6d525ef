"""The suite's recipes, on small files in the form of the originals. Nothing is downloaded."""

import json

import pandas as pd
import pytest

from data_scripts import _originals
from data_scripts.suite import _tables, _texts
from data_scripts.suite.__main__ import main


@pytest.fixture
def build(tmp_path, monkeypatch):
    def refuse(url, *_):
        raise OSError(f"would download {url}")

    def build(name, files):
        for path, text in files.items():
            path = tmp_path / "suite" / "originals" / path
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        main(["--sets", name, "--data-home", str(tmp_path)])
        return pd.read_csv(tmp_path / "suite" / f"{name}.csv")

    monkeypatch.setattr(_originals, "download", refuse)
    return build


def test_a_missing_original_is_asked_for_at_its_commit(build):
    with pytest.raises(SystemExit, match=r"https://.*/[0-9a-f]{40}/adult\.data"):
        build("adult", {})


def test_heart(build):
    rows = "50,1,4,0,200,0,1,150,0,1.5,2,?,7,2\n41,0,1,120,0,0,0,170,0,0,?,0,3,0\n"
    sites = ["cleveland", "hungarian", "switzerland", "va"]
    table = build("heart", {f"processed.{site}.data": rows for site in sites})
    assert table["domain"].unique().tolist() == sites
    assert table.loc[0, ["sex", "cp", "thal", "label"]].tolist() == [
        "male",
        "asymptomatic",
        "reversible",
        "yes",
    ]
    assert table.columns[table.isna().any()].tolist() == ["trestbps", "chol", "slope", "ca"]


def test_adult(build, monkeypatch):
    monkeypatch.setattr(_tables, "MOST_PRIVATE", 2)
    employers = ["Private", "State-gov", "?", "Private", "Without-pay", "Private"]
    rest = "7, HS-grad, 9, Divorced, ?, Wife, White, Female, 0, 0, 40, Peru, >50K"
    table = build(
        "adult", {"adult.data": "\n".join(f"{i}, {e}, {rest}" for i, e in enumerate(employers))}
    )
    assert table["domain"].value_counts().to_dict() == {"Private": 2, "State-gov": 1}
    assert table["age"].is_monotonic_increasing
    assert "fnlwgt" not in table
    assert table["occupation"].isna().all()


def test_bike_keeps_nothing_that_gives_the_label_away(build):
    header = "instant,dteday,season,yr,weekday,weathersit,temp,casual,registered,cnt"
    table = build(
        "bike", {"Bike-Sharing-Dataset/hour.csv": f"{header}\n1,2012-01-01,1,1,0,3,0.2,3,13,16"}
    )
    assert table.columns.tolist() == ["season", "weekday", "weathersit", "temp", "label", "domain"]
    assert table.iloc[0].tolist() == ["winter", "Sun", "light_rain", 0.2, 16, "y2012"]


def test_the_tables_from_r(build, monkeypatch):
    frames = {
        "hpc_data": {"protocol": "E", "class": "F"},
        "ames": {"Order": 1, "PID": 2, "MS.SubClass": 20, "Neighborhood": "N", "price": 9},
    }
    monkeypatch.setattr(
        _originals.Originals, "from_r", lambda _, __, name: pd.DataFrame([frames[name]])
    )
    assert build("hpc_jobs", {}).iloc[0].to_dict() == {"domain": "E", "label": "F"}
    assert build("ames", {}).iloc[0].to_dict() == {"MS.SubClass": "c20", "domain": "N", "label": 9}


def test_contact_details_go_and_dates_stay():
    text = "@ann mail a.b@example.org &amp; ring +1 (555) 010-0199\nby 2015-02-20 http://t.co/x1"
    assert _texts.anonymize(text) == "@user mail EMAIL & ring PHONE by 2015-02-20 URL"


def test_airline_complaints_without_their_retweets(build):
    rows = [
        "negative,Late,Delta,@a so late!",
        "negative,Late,Delta,RT @b: @a So late",
        "positive,,Delta,fine",
    ]
    text = "\n".join(["airline_sentiment,negativereason,airline,text", *rows])
    assert build("airline_reasons", {"Tweets.csv": text}).to_numpy().tolist() == [
        ["@user so late!", "Late", "Delta"]
    ]


def test_spam(build):
    videos = [name for name in _originals.read_pins("suite") if name.startswith("Youtube")]
    files = {name: f"CONTENT,CLASS\nsee {name},1" for name in videos}
    table = build("spam", files | {"data/sms.tsv": 'ham\t"open quote\nspam\twin'})
    assert table.query("domain == 'sms' and label == 'ham'")["text"].tolist() == ['"open quote']
    assert table.query("label == 'spam'")["domain"].nunique() == 6


def test_the_dialects_never_share_a_question(build, monkeypatch):
    monkeypatch.setattr(_texts, "MOST_STANDARD_ARABIC", 3)
    files = {
        f"data/Banking77_Arabized_{part}.csv": "text,label\n"
        + "".join(f"{part} {i},ب\n" for i in range(10))
        for part in ("MSA_PAL_train", "Moroccan_test", "Saudi_test")
    }
    table = build(
        "arabic_banking77", files | {"data/Banking77_intents.csv": "label_ar,label_en\nب,card"}
    )
    questions = table["text"].str[-1].astype(int).groupby(table["domain"]).agg(sorted)
    assert (questions["moroccan"], questions["saudi"]) == ([0, 1, 2, 3, 4], [6, 7, 8, 9])
    assert len(questions["msa_palestinian"]) == 3
    assert set(table["label"]) == {"card"}


def test_only_shared_intents_are_labels(build):
    files = {name: "[]" for name in _originals.read_pins("suite") if name.startswith("nlupp")}
    for domain in "banking", "hotels":
        rows = [{"text": f"{domain} a", "intents": ["why", domain, "how"]}, {"text": f"{domain} b"}]
        files[f"nlupp/data/{domain}/fold19.json"] = json.dumps(rows)
    counts = build("nlupp_multilabel", files)["label"].value_counts().to_dict()
    assert counts == {"how|why": 2, "no_shared_intent": 2}


def test_reports_keep_their_lines_and_lose_their_secrets(build):
    report = 'microsoft/vscode,bug,Crash,"In /home/ann/a.py\ntoken=ab12 at https://a.b/c"\n'
    text = f"repo,label,title,body\n{report}facebook/react,bug,Other,\nbitcoin/bitcoin,bug,Why,\n"
    table = build("issue_reports", {f"data/issues_{name}.csv": text for name in ("train", "test")})
    assert table["domain"].tolist() == ["vscode", "bitcoin"]
    assert table["body"][0] == "In /PATH\ntoken=HIDDEN at URL"
