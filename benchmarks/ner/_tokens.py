"""Sentences as rows of token features, the learner, and the entity score."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from seqeval.metrics import f1_score
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.utils import Tags

from data_scripts.ner_corpora import Sentence


@dataclass(frozen=True)
class Tokens:
    """One row per token."""

    X: sparse.csr_matrix | np.ndarray
    tags: np.ndarray
    sequence_id: np.ndarray

    @classmethod
    def of(cls, X: Any, sentences: Sequence[Sentence]) -> "Tokens":
        tags = [sentence.tags for sentence in sentences]
        return cls(X, np.concatenate(tags), np.repeat(np.arange(len(tags)), list(map(len, tags))))

    def by_sentence(self, values: np.ndarray) -> list[list[Any]]:
        starts = np.flatnonzero(np.diff(self.sequence_id)) + 1
        return [part.tolist() for part in np.split(values, starts)]

    def entity_f1(self, predicted: np.ndarray) -> float:
        """Micro-averaged F1 of whole entities, in percent."""
        truth = self.by_sentence(self.tags)
        return 100 * float(f1_score(truth, self.by_sentence(predicted), zero_division=0))

    def sentence_error(self, predicted: np.ndarray, rows: Any = slice(None)) -> float:
        """The share of sentences with a wrong tag, among the sentences of ``rows``."""
        ids, wrong = self.sequence_id[rows], (predicted != self.tags)[rows]
        return len(np.unique(ids[wrong])) / len(np.unique(ids))


def vectorize(train: Sequence[Sentence], *others: Sequence[Sentence]) -> list[Tokens]:
    """Encode each set of sentences with the features that occur twice in ``train``."""
    vectorizer = CountVectorizer(analyzer=list, min_df=2, dtype=np.float64)
    matrices = [vectorizer.fit_transform(_features(train))]
    matrices += [vectorizer.transform(_features(sentences)) for sentences in others]
    return list(map(Tokens.of, matrices, (train, *others)))


def split(sentences: Sequence[Sentence], held_out: str) -> list[list[Sentence]]:
    """Return 65% to train on, 15% for development, and the "test" 20% or the "dev" part again."""
    shuffled = [sentences[i] for i in np.random.default_rng(0).permutation(len(sentences))]
    dev_start, test_start = int(0.65 * len(shuffled)), int(0.8 * len(shuffled))
    parts = {"dev": shuffled[dev_start:test_start], "test": shuffled[test_start:]}
    return [shuffled[:dev_start], parts["dev"], parts[held_out]]


def draw_gold(tokens: Tokens, rng: np.random.Generator) -> np.ndarray:
    """Mark the tokens of a random tenth of the sentences."""
    n_sentences = tokens.sequence_id[-1] + 1
    return np.isin(tokens.sequence_id, rng.permutation(n_sentences)[: n_sentences // 10])


class TokenClassifier(ClassifierMixin, BaseEstimator):
    """Logistic regression by averaged SGD, with more passes over smaller training sets.

    With a fixed number of passes, gold-only training would stop short and flatter its rivals.
    """

    def __init__(self, fit_intercept: bool = True, random_state: int = 0) -> None:
        self.fit_intercept = fit_intercept
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "TokenClassifier":
        self.classes_, columns = np.unique(y, return_inverse=True)
        # Shuffling once lets every pass read the rows in order, which is faster.
        order = np.random.default_rng(self.random_state).permutation(len(y))
        weights = None if sample_weight is None else sample_weight[order]
        self.model_ = SGDClassifier(
            loss="log_loss",
            alpha=1e-6,
            learning_rate="constant",
            eta0=0.3,
            average=True,
            max_iter=int(np.clip(round(300_000 / len(y)), 3, 20)),
            tol=None,
            shuffle=False,
            **self.get_params(),
        ).fit(X[order], columns[order], sample_weight=weights)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.model_.predict(X)]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.model_.predict_proba(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _features(sentences: Sequence[Sentence]) -> list[list[str]]:
    rows = []
    for sentence in sentences:
        padded = ("", "", *sentence.words, "", "")
        words, shapes = [word.lower() for word in padded], [_shape(word) for word in padded]
        for i in range(2, len(padded) - 2):
            rows.append(
                [f"word{step}={words[i + step]}" for step in (-2, -1, 0, 1, 2)]
                + [f"shape{step}={shapes[i + step]}" for step in (-1, 0, 1)]
                + [f"shapes{step}={shapes[i + step]} {shapes[i]}" for step in (-1, 1)]
                + [f"prefix{n}={words[i][:n]}" for n in (2, 3, 4)]
                + [f"suffix{n}={words[i][-n:]}" for n in (2, 3, 4)]
            )
    return rows


def _shape(word: str) -> str:
    """``McCain08`` becomes ``XxXx0``."""
    kinds = (
        "X" if c.isupper() else "x" if c.islower() else "0" if c.isdigit() else c for c in word
    )
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))[:5]
