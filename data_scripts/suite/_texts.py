"""The five sets of texts, each with its text and the columns ``label`` and ``domain``."""

import html
import json
import re

import pandas as pd

from data_scripts._originals import Originals

_REPLACEMENTS = (
    ("[\ufeff\x00]", " "),
    (r"[\w.+-]+@[\w-]+(\.[\w-]+)+", "EMAIL"),
    (r"[@＠]\w+", "@user"),
    (r"(https?://)?t\.co/\w*", "URL"),
)
_SEVEN_DIGITS = re.compile(r"\+?\(?\d(?:[ ().\-]{0,2}\d){6,}")
_DATE = re.compile(r"(19|20)\d\d-\d\d-\d\d")
_NOT_CONTENT = re.compile(r"^(rt @user:? ?)+|\burl\b|@user")
_VIDEOS = ("Psy", "KatyPerry", "LMFAO", "Eminem", "Shakira")
#: What logs and commands give away: links, paths, home folders, credentials and hashes.
_IN_REPORTS = {
    r"https?://[^\s)]+": "URL",
    r"(?:/[\w.+-]+){2,}": "/PATH",
    r"(?i)\b((?:home|users)[/\\]+)[^/\\\s]+[^\s:\"']*": r"\1PATH",
    r"(?i)((?:password|token|secret|key)\W{1,3})[^\s,]*\d\S*": r"\1HIDDEN",
    r"[A-Za-z0-9+=]{30,}": "HASH",
}
_PROJECTS, _LONGEST_REPORT = ("bitcoin", "vscode", "tensorflow"), 4000
#: The rows taken from ArBanking77's training file.
MOST_STANDARD_ARABIC = 7000


def anonymize(text: object) -> str:
    """The text on one line, without addresses, user names, short links or phone numbers."""
    plain = html.unescape(str(text))
    for pattern, replacement in _REPLACEMENTS:
        plain = re.sub(pattern, replacement, plain)
    plain = _SEVEN_DIGITS.sub(lambda found: found[0] if _DATE.match(found[0]) else "PHONE", plain)
    return " ".join(plain.split())


def _gist(text: str) -> str:
    """What a text shares with its retweets and near copies."""
    return re.sub(r"\W", "", _NOT_CONTENT.sub("", text.lower())) or text


def _finish(table: pd.DataFrame) -> pd.DataFrame:
    """Anonymise, keep the first of each set of copies, and shuffle within each domain."""
    table = table[["text", "label", "domain"]].dropna()
    table = table.assign(text=table["text"].map(anonymize))
    table = table[table["text"] != ""]
    table = table[~table["text"].map(_gist).duplicated()]
    return table.sample(frac=1, random_state=0).sort_values("domain", kind="stable")


def airline_reasons(originals: Originals) -> pd.DataFrame:
    tweets = originals.csv("Tweets.csv")
    complaints = tweets[tweets["airline_sentiment"] == "negative"]
    return _finish(complaints.rename(columns={"airline": "domain", "negativereason": "label"}))


def spam(originals: Originals) -> pd.DataFrame:
    comments = pd.concat(
        originals.csv(f"Youtube{number:02}-{video}.csv").assign(domain=f"yt_{video}")
        for number, video in enumerate(_VIDEOS, start=1)
    ).rename(columns={"CONTENT": "text"})
    comments["label"] = comments["CLASS"].map({0: "ham", 1: "spam"})
    messages = originals.csv("data/sms.tsv", sep="\t", names=["label", "text"], quoting=3)
    return _finish(pd.concat([comments, messages.assign(domain="sms")], ignore_index=True))


def arabic_banking77(originals: Originals) -> pd.DataFrame:
    standard = originals.csv("data/Banking77_Arabized_MSA_PAL_train.csv")
    parts = {"msa_palestinian": standard.sample(MOST_STANDARD_ARABIC, random_state=0)}
    # Both dialects translate the same questions, so one gives the start of each class, and the
    # other its end.
    for dialect in "Moroccan", "Saudi":
        questions = originals.csv(f"data/Banking77_Arabized_{dialect}_test.csv")
        classes = questions.groupby("label")["text"]
        progress = classes.cumcount() / classes.transform("size")
        parts[dialect.lower()] = questions[
            progress < 0.47 if dialect == "Moroccan" else progress >= 0.53
        ]
    table = pd.concat((part.assign(domain=name) for name, part in parts.items()), ignore_index=True)
    intents = originals.csv("data/Banking77_intents.csv")
    english = dict(zip(intents["label_ar"], intents["label_en"], strict=True))
    return _finish(table.assign(label=table["label"].map(english)))


def nlupp_multilabel(originals: Originals) -> pd.DataFrame:
    """The label joins, with vertical bars, those of a row's intents that both domains use."""
    examples: dict[str, list[dict]] = {"banking": [], "hotels": []}
    for domain, rows in examples.items():
        for fold in range(20):
            rows += json.loads(originals.path(f"nlupp/data/{domain}/fold{fold}.json").read_bytes())
    banking, hotels = (
        {intent for row in rows for intent in row.get("intents", ())} for rows in examples.values()
    )

    def label(row: dict) -> str:
        return "|".join(sorted(banking & hotels & {*row.get("intents", ())})) or "no_shared_intent"

    records = [(row["text"], label(row), name) for name, rows in examples.items() for row in rows]
    return _finish(pd.DataFrame(records, columns=["text", "label", "domain"]))


def issue_reports(originals: Originals) -> pd.DataFrame:
    """Each report keeps its title and body apart, and its lines."""
    reports = pd.concat([originals.csv(f"data/issues_{name}.csv") for name in ("train", "test")])
    reports["domain"] = reports["repo"].str.partition("/")[2]
    reports = reports.loc[reports["domain"].isin(_PROJECTS), ["title", "body", "label", "domain"]]
    for column in "title", "body":
        reports[column] = reports[column].fillna("").map(_anonymize_report)
    return reports[~reports.duplicated(["title", "body"])]


def _anonymize_report(text: str) -> str:
    for pattern, replacement in _IN_REPORTS.items():
        text = re.sub(pattern, replacement, text)
    return "\n".join(map(anonymize, text.splitlines()))[:_LONGEST_REPORT]
