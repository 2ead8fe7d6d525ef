"""Extractive question answering in eight domains, with one answer for each question."""

import hashlib
import json
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

from data_scripts._originals import Originals

MOST_PER_DOMAIN, MOST_PER_PASSAGE = 4000, 8
#: An e-mail address, a phone number or a Reddit user.
_CONTACT = re.compile(r"\w@\w|\d{3}[ .)-]+\d{3}[ .-]\d{4}|\bu/\w")


class Row(NamedTuple):
    context: str
    question: str
    answer: str
    start: int


def questions(originals: Originals) -> bytes:
    """JSON lines, each with a domain, a passage and its questions."""
    sentences = dict(line.split("\t") for line in originals.lines("data/wiki-sentences.tsv"))
    domains = {
        "squad": _read_squad(originals),
        "qamr": _read_qamr(originals, sentences),
        "qasrl": _read_qasrl(originals, skip=sentences),
        "newsqa": _read_json(originals, "datasets/indomain_val/newsqa"),
        "policy": _read_json(originals, "data/dev.json", "data/test.json"),
        "wikipedia": _read_json(originals, "datasets/new_wiki_v1.0.json"),
        "reddit": _read_json(originals, "datasets/reddit_v1.0.json"),
        "amazon": _read_json(originals, "datasets/amazon_reviews_v1.0.json"),
    }
    return "".join(
        json.dumps({"domain": domain} | passage) + "\n"
        for domain, rows in domains.items()
        for passage in _choose_passages(rows)
    ).encode()


def _choose_passages(rows: Iterable[Row]) -> Iterator[dict[str, Any]]:
    """Passages in the order of their checksums, which is random but fixed, until enough."""
    asked: dict[str, dict[str, Row]] = {}
    for row in rows:
        is_found = row.answer and row.context[row.start :].startswith(row.answer)
        if is_found and not _CONTACT.search(row.context):
            asked.setdefault(row.context, {}).setdefault(row.question, row)
    n_questions = 0
    for context in sorted(asked, key=lambda text: hashlib.sha256(text.encode()).hexdigest()):
        kept = list(asked[context].values())[:MOST_PER_PASSAGE]
        entries = [{"question": r.question, "answer": r.answer, "start": r.start} for r in kept]
        yield {"context": context, "questions": entries}
        n_questions += len(kept)
        if n_questions >= MOST_PER_DOMAIN:
            return


def _from_tokens(context: str, question: str, start: int, stop: int) -> Row:
    tokens = context.split(" ")
    offset = sum(len(token) + 1 for token in tokens[:start])
    return Row(context, question, " ".join(tokens[start:stop]), offset)


def _read_json(originals: Originals, *names: str) -> Iterator[Row]:
    """Files in SQuAD's format. The first answer is kept."""
    for name in names:
        articles = json.loads(originals.path(name).read_bytes())["data"]
        for passage in (passage for article in articles for passage in article["paragraphs"]):
            for entry in passage["qas"]:
                for answer in entry["answers"][:1]:
                    text, start = answer["text"], answer["answer_start"]
                    yield Row(passage["context"], entry["question"], text, start)


def _read_squad(originals: Originals) -> Iterator[Row]:
    """A tokenised part of SQuAD, with a file for each field."""
    names = (f"data/squad/val.{field}" for field in ("context", "question", "answer", "span"))
    for context, question, answer, span in zip(*map(originals.lines, names), strict=False):
        first, last = map(int, span.split())
        row = _from_tokens(context, question, first, last + 1)
        if row.answer == answer:
            yield row


def _read_qamr(originals: Originals, sentences: Mapping[str, str]) -> Iterator[Row]:
    """The questions about Wikipedia whose answers are unbroken spans."""
    for part in "dev", "test":
        for line in originals.lines(f"data/filtered/{part}.tsv"):
            name, _, _, _, _, question, answer, *_ = line.split("\t")
            tokens = sorted(map(int, answer.split()))
            if name in sentences and tokens == list(range(tokens[0], tokens[-1] + 1)):
                yield _from_tokens(sentences[name], question, tokens[0], tokens[-1] + 1)


def _read_qasrl(originals: Originals, skip: Container[str]) -> Iterator[Row]:
    for genre, part in product(("wikinews", "wikipedia"), ("dev", "test")):
        sentences = originals.csv(f"data/sentences/{genre}.{part}.full.csv", index_col="qasrl_id")
        gold = originals.csv(f"data/gold/{genre}.{part}.gold.csv")
        for name, question, ranges in (
            gold[["qasrl_id", "question", "answer_range"]].dropna().values
        ):
            if name not in skip:
                start, stop = map(int, ranges.partition("~!~")[0].split(":"))
                yield _from_tokens(sentences["tokens"][name], question, start, stop)
