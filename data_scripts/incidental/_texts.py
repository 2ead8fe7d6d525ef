"""Texts with a gold ``label``, and a ``weak_*`` column for each labeller. A blank abstains."""

import json
from itertools import product

import pandas as pd

from data_scripts._originals import Originals
from data_scripts.suite._texts import anonymize

MOST_ROWS = 5000
_SPAM = {"0": "ham", "1": "spam"}


def _finish(table: pd.DataFrame) -> pd.DataFrame:
    """Anonymise, drop repeats and rows without a text or a gold label, and shuffle."""
    table = table.assign(text=table["text"].map(anonymize))
    table = table[(table["text"] != "") & table["label"].notna()].drop_duplicates("text")
    return table.sample(frac=1, random_state=0).head(MOST_ROWS)


def _select(table: pd.DataFrame, **columns: str) -> pd.DataFrame:
    return pd.DataFrame({new: table[old] for new, old in columns.items()})


def politeness(originals: Originals) -> pd.DataFrame:
    requests = originals.csv("data/politeness_dataset.csv")
    requests["gold"] = requests["Prediction_human"].map({0: "impolite", 1: "polite"})
    return _finish(_select(requests, text="Text", label="gold", weak_llm="Prediction_gpt-4o"))


def crowd_news(originals: Originals) -> pd.DataFrame:
    news = originals.csv("dataset/samples10000valMed.csv")
    return _finish(_select(news, text="text", label="gt", weak_crowd="label"))


def yelp(originals: Originals) -> pd.DataFrame:
    return _with_vote(originals, "data/Yelp/dev_data.json", "data/Yelp/test_data.json")


def trec(originals: Originals) -> pd.DataFrame:
    return _with_vote(originals, "data/trec/train_data.json")


def _with_vote(originals: Originals, *names: str) -> pd.DataFrame:
    """COSINE's files give the majority vote of their rules, which is -1 if none applies."""
    files = (json.loads(originals.path(name).read_bytes()) for name in names)
    rows = pd.concat(map(pd.DataFrame, files), ignore_index=True)
    rows["vote"] = rows["major"].astype("Int64").mask(rows["major"] < 0)
    return _finish(_select(rows, text="text", label="label", weak_rules="vote"))


def hausa(originals: Originals) -> pd.DataFrame:
    news = originals.csv("data/hausa_newsclass/train_clean.tsv", sep="\t")
    noisy = originals.csv("data/hausa_newsclass/train_clean_noisy_labels.tsv", sep="\t")
    table = _select(news, text="news_title", label="label")
    return _finish(table.assign(weak_lexicon=noisy["label"]))


def youtube(originals: Originals) -> pd.DataFrame:
    comments = originals.csv("dataset/youtube/youtube_all_LF.csv", dtype=str)
    comments = comments[comments["video"].isin([str(number) for number in range(1, 6)])]
    rules = {f"weak_rule_{number}": f"LF{number}" for number in range(1, 11)}
    table = _select(comments, label="label", **rules).apply(lambda votes: votes.map(_SPAM))
    table.insert(0, "text", comments["text"])
    return _finish(table.assign(domain="video_" + comments["video"]))


def natural_reviews(originals: Originals) -> pd.DataFrame:
    """Kitchen and apparel at their real class proportions. Four stars or more are positive.

    A file says whether its reviews reach 2, 4 or 5 stars. Some answers leave the label unknown.
    """
    rows = []
    for folder, stars, part in product(
        ("kitchen_housewares", "apparel"), (2, 4, 5), ("train", "dev", "test")
    ):
        for line in originals.lines(f"Amazon_few_shot/{folder}.t{stars}.{part}"):
            text, _, answer = line.rpartition("\t")
            if int(answer) > 0:
                label = "positive" if stars >= 4 else None
            else:
                label = "negative" if stars <= 4 else None
            rows.append((anonymize(text), label, folder.partition("_")[0]))
    table = pd.DataFrame(rows, columns=["text", "label", "domain"])
    # A review can be in several files, and last() passes over those that leave it unknown.
    return table.groupby(["text", "domain"], sort=False).last().reset_index()[table.columns]
