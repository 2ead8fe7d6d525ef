"""Questions about windows of passages, their splits, and the exact-match score."""

import json
import re
import string
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


class Question(NamedTuple):
    question: str
    context: str
    answer: str
    start: int  # of the answer in the context


#: The questions about one passage.
Passage = list[Question]


class Sizes(NamedTuple):
    train: int = 2000
    gold: int = 300
    held_out: int = 1000  # at most


class Parts(NamedTuple):
    """One domain. A source lends ``train``; a target has only ``gold``, the start of it."""

    train: list[Question]
    gold: list[Question]
    held_out: list[Question]


def read_domains(path: Path, n_words: int) -> dict[str, list[Passage]]:
    """Each domain's passages, with every question's context cut to ``n_words``."""
    domains: dict[str, list[Passage]] = {}
    rng, seen = np.random.default_rng(0), set()
    for line in path.read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        # Some sets took a sentence from the passage of another, or hold a passage twice.
        opening = re.sub(r"\W", "", row["context"].lower())[:80]
        if opening not in seen:
            seen.add(opening)
            questions = [Question(context=row["context"], **entry) for entry in row["questions"]]
            domains.setdefault(row["domain"], []).append([cut(q, rng, n_words) for q in questions])
    return domains


def cut(question: Question, rng: np.random.Generator, n_words: int) -> Question:
    """Keep a window that holds the answer, drawn at random so that its place tells nothing."""
    starts, ends = np.array([word.span() for word in re.finditer(r"\S+", question.context)]).T
    first = int(np.searchsorted(starts, question.start, side="right")) - 1
    last = int(np.searchsorted(starts, question.start + len(question.answer))) - 1
    n_words = min(max(n_words, last - first + 1), len(starts))
    left = rng.integers(max(0, last - n_words + 1), min(first, len(starts) - n_words) + 1)
    return question._replace(
        context=question.context[starts[left] : ends[left + n_words - 1]],
        start=question.start - int(starts[left]),
    )


def split(passages: Sequence[Passage], sizes: Sizes, seed: int) -> Parts:
    """Draw whole passages, so that no held-out question is about one that was trained on."""
    shuffled = [passages[i] for i in np.random.default_rng(seed).permutation(len(passages))]
    n_passages = np.searchsorted(np.cumsum([len(passage) for passage in shuffled]), sizes.train) + 1
    train = list(chain(*shuffled[:n_passages]))[: sizes.train]
    held_out = list(chain(*shuffled[n_passages:]))[: sizes.held_out]
    if not held_out:
        raise ValueError(f"A domain has no passage left after {sizes.train:,} training questions.")
    return Parts(train, train[: sizes.gold], held_out)


def batches_by_length(
    lengths: np.ndarray, n_batches: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """One epoch's batches, in random order. Rows of about one length share one, to save padding."""
    batches = np.array_split(np.argsort(lengths * rng.uniform(0.9, 1.1, len(lengths))), n_batches)
    return [batches[i] for i in rng.permutation(n_batches)]


def exact_match(predicted: Sequence[str], questions: Sequence[Question]) -> float:
    """SQuAD's score, in percent: it ignores case, punctuation, articles and spacing."""
    pairs = zip(predicted, questions, strict=True)
    return 100 * float(np.mean([_normalize(text) == _normalize(q.answer) for text, q in pairs]))


def _normalize(answer: str) -> list[str]:
    return re.sub(r"\b(a|an|the)\b", " ", answer.lower().translate(_NO_PUNCTUATION)).split()


def best_spans(
    start_scores: np.ndarray, end_scores: np.ndarray, longest: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first and last position with the highest sum of scores, ``longest`` at most."""
    padded = np.pad(end_scores, ((0, 0), (0, longest - 1)), constant_values=-np.inf)
    reachable = np.lib.stride_tricks.sliding_window_view(padded, longest, axis=1)
    first = (start_scores + reachable.max(axis=2)).argmax(axis=1)
    return first, first + reachable[np.arange(len(first)), first].argmax(axis=1)
