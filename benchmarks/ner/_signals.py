"""The weak signals of appendix A.9, simulated from the true tags, and what each is worth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.ner._tokens import TokenClassifier, Tokens, draw_gold, split, vectorize
from data_scripts.ner_corpora import Sentence
from easyadapt import pabi
from easyadapt.bootstrap import (
    CWBPPClassifier,
    coarse_prior,
    detection_prior,
    kgram_prior,
    noisy_prior,
    partial_prior,
)

FAMILIES = ("none", "partial", "noisy", "auxiliary", "partial + noisy", "partial + BIO")


@dataclass(frozen=True)
class Signal:
    family: str
    setting: str
    pabi: float
    prior: np.ndarray
    labels: np.ndarray | None = None  # when the signal can be taken at face value
    sequence_id: np.ndarray | None = None  # when it includes the BIO constraint


def corrupt(tags: np.ndarray, missing: float, noise: float, seed: int) -> np.ndarray:
    """Replace tags by another at random, and hide some. Higher rates hit the same tags and more."""
    rng = np.random.default_rng([seed, 1])
    classes, columns = np.unique(tags, return_inverse=True)
    wrong = classes[(columns + rng.integers(1, len(classes), len(tags))) % len(classes)]
    labels = np.where(rng.random(len(tags)) < noise, wrong, tags).astype(object)
    labels[rng.random(len(tags)) < missing] = None
    return labels


def paper_grid(train: Tokens, gold: np.ndarray, seed: int) -> Iterator[Signal]:
    """The paper's 30 signals, after plain self-training as a control."""
    tags, classes = train.tags, np.unique(train.tags)
    n_labels, n_types = len(classes), len(classes) // 2

    def labelled(family: str, setting: str, missing: float, noise: float) -> Signal:
        labels = corrupt(tags, missing, noise, seed)
        score = pabi.partial_noisy_labels(missing, noise, n_labels)
        return Signal(family, setting, score, noisy_prior(labels, classes, noise), labels)

    yield Signal("none", "self-training", 0.0, np.ones((len(tags), n_labels)))
    for missing in (0.2, 0.4, 0.6, 0.8):
        yield labelled("partial", f"{missing}", missing, 0)
    for noise in (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7):
        yield labelled("noisy", f"{noise}", 0, noise)

    # The shares of tags that PABI needs come from the gold rows, as a user's would.
    score = pabi.detection_labels(np.mean(tags[gold] == "O"), n_types)
    yield Signal("auxiliary", "detection", score, detection_prior([t[0] for t in tags], classes))
    coarse_of = {t: t.replace("LOC", "OTHER").replace("ORG", "OTHER") for t in classes.tolist()}
    coarse = np.array([coarse_of[tag] for tag in tags])
    groups, sizes = np.unique(list(coarse_of.values()), return_counts=True)
    score = pabi.coarse_labels([np.mean(coarse[gold] == name) for name in groups], sizes, n_labels)
    yield Signal("auxiliary", "coarse", score, coarse_prior(coarse, coarse_of))

    for missing, noise in product((0.2, 0.4, 0.6), (0.1, 0.2, 0.3, 0.4)):
        yield labelled("partial + noisy", f"{missing}, {noise}", missing, noise)
    for missing in (0.2, 0.4, 0.6, 0.8, 1.0):
        labels = corrupt(tags, missing, 0, seed)
        score = pabi.partial_bio_labels(train.by_sentence(labels), n_types)
        prior = partial_prior(labels, classes)
        yield Signal("partial + BIO", f"{missing}", score, prior, sequence_id=train.sequence_id)


def kgram_signals(train: Tokens, sentences: Sequence[Sentence]) -> Iterator[Signal]:
    """The three cross-sentence constraints of appendix A.6, scored by its shortcut √p."""
    words = [sentence.words for sentence in sentences]
    parts = [sentence.parts_of_speech for sentence in sentences]
    for name, tokens, k in (("word", words, 1), ("word", words, 2), ("part-of-speech", parts, 5)):
        share = pabi.kgram_uniqueness(tokens, train.by_sentence(train.tags), k, min_count=2)
        flat = [token for sentence in tokens for token in sentence]
        prior = kgram_prior(flat, train.tags, np.unique(train.tags), train.sequence_id, k=k)
        yield Signal("k-gram", f"{name} {k}-grams", float(np.sqrt(share)), prior)


def measure_uniqueness(corpus: Sequence[Sentence]) -> list[dict[str, Any]]:
    """Table 2 of the appendix: how often a k-gram of one layer fixes the tags of another."""
    words, tags, parts = zip(*corpus, strict=True)
    layers = {
        "words fix parts of speech": (words, parts),
        "words fix entities": (words, tags),
        "parts of speech fix entities": (parts, tags),
        "entities fix parts of speech": (tags, parts),
    }
    return [
        {"layers": name, "min_count": least, "k": k}
        | {"share": pabi.kgram_uniqueness(*layers[name], k, min_count=least)}
        for least, name, k in product((1, 2), layers, range(1, 11))
    ]


def measure_signals(
    corpus: Sequence[Sentence], families: Sequence[str], seed: int, held_out: str, rule: str
) -> list[dict[str, Any]]:
    """One record per signal: PABI, and the entity F1 of each way to train."""
    parts = split(corpus, held_out)
    train, dev, test = vectorize(*parts)
    gold = draw_gold(train, np.random.default_rng(seed))
    y = np.where(gold, train.tags.astype(object), np.array(None))

    def supervised(labels: np.ndarray) -> float:
        known = pd.notna(labels)
        model = TokenClassifier(random_state=seed).fit(train.X[known], labels[known].astype(str))
        return test.entity_f1(model.predict(test.X))

    references = {"seed": seed, "gold_only": supervised(y), "all_gold": supervised(train.tags)}
    is_kgram = "k-gram" in families
    records = []
    for signal in kgram_signals(train, parts[0]) if is_kgram else paper_grid(train, gold, seed):
        if signal.family not in families:
            continue
        record = {"family": signal.family, "setting": signal.setting, "pabi": signal.pabi}
        record |= references | {"face_value": np.nan}
        if signal.labels is not None:
            record["face_value"] = supervised(np.where(gold, y, signal.labels))
        for n_rounds in (1, 5):
            model = CWBPPClassifier(
                TokenClassifier(random_state=seed),
                n_rounds=n_rounds,
                rule=rule,
                classes=np.unique(train.tags),
            ).fit(train.X, y, label_prior=signal.prior, sequence_id=signal.sequence_id)
            # No model is decoded under the constraint here, so only its training differs.
            record[f"dev_{n_rounds}"] = dev.entity_f1(model.predict(dev.X))
            record[f"rounds_{n_rounds}"] = test.entity_f1(model.predict(test.X))
        records.append(record)
    return records
