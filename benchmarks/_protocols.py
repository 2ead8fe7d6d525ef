"""Seeded splits of the Amazon reviews. No test review is among any training rows."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import compress, permutations
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks._common import make_vectorizer
from easyadapt import stack_domains
from easyadapt.datasets import fetch_amazon_reviews
from easyadapt.datasets._amazon import DOMAINS, has_full_collection
from easyadapt.datasets._download import find_data_home
from easyadapt.datasets._repeats import find_originals
from easyadapt.model_selection import compare_methods

TWELVE_PAIRS = tuple(permutations(DOMAINS["hatn"], 2))
LOPSIDED_PAIRS = tuple(permutations(DOMAINS["fdu"], 2))
PAPER_SIZES = (1000, 2000, 4000, 8000, 16000)
MIN_TEST_ROWS = 500
#: A target with no more labelled reviews than this saves them for testing where it can.
_FEW_LABELS = 2000
#: Rated reviews read from the full collection: enough for the largest size and its test rows.
_MAX_RATED = 40_000
_SPLIT_CLITIC = re.compile(r" (n't|'s|'m|'re|'ve|'ll|'d)\b")


class NotEnoughData(ValueError):
    """The reviews on hand do not reach the size that was asked for."""


@dataclass(frozen=True)
class Reviews:
    """One domain. The texts are in object arrays, so that they can be indexed."""

    texts: np.ndarray
    labels: np.ndarray
    unlabeled: np.ndarray

    def take(self, rows: Any) -> tuple[list[str], np.ndarray]:
        return self.texts[rows].tolist(), self.labels[rows]


@dataclass(frozen=True)
class Split:
    """Raw texts, or an array of features, for one run.

    ``X_full, y_full`` are all the training rows of the target-only reference model: as many
    labelled target rows as there are source rows. They include the labelled target rows of ``X``
    and may reveal the labels of its unlabelled rows, so no other method may see them. They are
    ``None`` where the target has too few labels.
    """

    X: Any
    y: np.ndarray
    sample_domain: np.ndarray
    X_test: Any
    y_test: np.ndarray
    X_full: list[str] | None
    y_full: np.ndarray | None


def paper_split(
    source: str, target: str, n_source: int, seed: int, *, data_home: Path | None = None
) -> Split:
    """Paper: n source rows, n/10 labelled and 1.1n unlabelled target rows, from all editions."""
    pair = load_pair(source, target, "all", find_data_home(data_home))
    n_target = n_source // 10
    return draw_split(*pair, n_source, n_target, n_source + n_target, seed)


def twelve_pairs_split(
    source: str, target: str, seed: int, *, data_home: Path | None = None
) -> Split:
    """Twelve pairs: 2,000 source rows, 200 labelled and 2,200 unlabelled target rows of HATN."""
    pair = load_pair(source, target, "hatn", find_data_home(data_home))
    return draw_split(*pair, 2000, 200, 2200, seed)


def skewed_split(source: str, target: str, seed: int, *, data_home: Path | None = None) -> Split:
    """Skewed: as twelve pairs, after dropping three quarters of the target's negative reviews."""
    source_reviews, reviews = load_pair(source, target, "hatn", find_data_home(data_home))
    negative = np.random.default_rng([seed, 1]).permutation(np.flatnonzero(reviews.labels == 0))
    kept = np.delete(np.arange(len(reviews.labels)), negative[len(negative) // 4 :])
    skewed = Reviews(reviews.texts[kept], reviews.labels[kept], reviews.unlabeled)
    return draw_split(source_reviews, skewed, 2000, 200, 2200, seed)


def lopsided_split(source: str, target: str, seed: int, *, data_home: Path | None = None) -> Split:
    """Lopsided pool: 1,500 source and 150 target rows of FDU, and its mostly positive pool."""
    source_reviews, reviews = load_pair(source, target, "fdu", find_data_home(data_home))
    # Video has only 1,467 reviews left once those it shares with dvd are gone.
    n_source, n_unlabeled = min(1500, len(source_reviews.labels)), len(reviews.unlabeled)
    return draw_split(source_reviews, reviews, n_source, 150, n_unlabeled, seed, reference=False)


def speed_problem(
    seed: int = 0, *, data_home: Path | None = None
) -> tuple[Any, np.ndarray, np.ndarray]:
    """Speed: the vectorised ``X, y, sample_domain`` of the largest problem on hand."""
    home = find_data_home(data_home)
    sources = [load_reviews(name, "hatn", home) for name in ("dvd", "electronics", "kitchen")]
    books = load_reviews("books", "hatn", home)
    pools = [load_reviews(name, "fdu", home).unlabeled for name in DOMAINS["fdu"]]
    order = np.random.default_rng(seed).permutation(len(books.labels))
    texts, y, sample_domain = stack_domains(
        source=(
            np.concatenate([reviews.texts for reviews in sources]).tolist(),
            np.concatenate([reviews.labels for reviews in sources]),
        ),
        target=books.take(order[:1600]),
        unlabeled=np.concatenate([books.texts[order[1600:]], *pools]).tolist(),
    )
    return make_vectorizer(min_df=5).fit_transform(texts), y, sample_domain


def score_methods(pipeline: Any, methods: Any, split: Split, **settings: Any) -> dict[str, float]:
    """Each method's test score: the test rows join as labelled target rows, and are held out."""
    n_train, n_test = len(split.y), len(split.y_test)
    comparison = compare_methods(
        pipeline,
        [*split.X, *split.X_test] if isinstance(split.X, list) else np.r_[split.X, split.X_test],
        np.concatenate([split.y, split.y_test]),
        np.concatenate([split.sample_domain, ["target"] * n_test]),
        methods=methods,
        cv=[(np.arange(n_train), n_train + np.arange(n_test))],
        **settings,
    )
    for row in comparison:
        if row.reason:
            raise RuntimeError(f"{row.method} did not run: {row.reason}.")
    return {row.method: row.score for row in comparison}


def draw_split(
    source: Reviews,
    target: Reviews,
    n_source: int,
    n_target: int,
    n_unlabeled: int,
    seed: int,
    *,
    reference: bool = True,
) -> Split:
    """Draw the training rows at random; the target's other labelled rows are the test rows."""
    if n_source > len(source.labels):
        raise NotEnoughData(f"needs {n_source:,} source reviews, has {len(source.labels):,}")
    n_labels, n_pool = len(target.labels), len(target.unlabeled)
    n_spare = n_labels - n_target - MIN_TEST_ROWS
    # Rows with hidden labels have the test rows' class balance, which the pools do not.
    n_hidden = max(
        n_unlabeled - n_pool, 0 if n_labels <= _FEW_LABELS else min(n_unlabeled, n_spare)
    )
    if n_spare < max(n_hidden, 0):
        raise NotEnoughData(
            f"needs {n_target:,} labelled, {n_unlabeled:,} unlabelled and {MIN_TEST_ROWS} test "
            f"reviews of the target, has {n_labels:,} labelled and {n_pool:,} unlabelled"
        )

    rng = np.random.default_rng(seed)
    order = rng.permutation(n_labels)
    source_rows = rng.permutation(len(source.labels))[:n_source]
    pool = rng.permutation(target.unlabeled)[: n_unlabeled - n_hidden]
    X, y, sample_domain = stack_domains(
        source=source.take(source_rows),
        target=target.take(order[:n_target]),
        unlabeled=[*target.texts[order[n_target : n_target + n_hidden]], *pool],
    )
    has_reference = reference and n_source + MIN_TEST_ROWS <= n_labels
    first_test_row = max(n_target + n_hidden, n_source if has_reference else 0)
    X_full, y_full = target.take(order[:n_source]) if has_reference else (None, None)
    return Split(X, y, sample_domain, *target.take(order[first_test_row:]), X_full, y_full)


@cache
def load_pair(source: str, target: str, edition: str, home: Path) -> tuple[Reviews, Reviews]:
    """Both domains, the source without any review that the target has too (as dvd and video do)."""
    if source == target:
        raise ValueError(f"The source and the target must differ; both are {source!r}.")
    theirs, ours = load_reviews(source, edition, home), load_reviews(target, edition, home)
    kept = find_originals([*ours.texts, *ours.unlabeled, *theirs.texts])[-len(theirs.texts) :]
    return Reviews(theirs.texts[kept], theirs.labels[kept], _as_texts([])), ours


@cache
def load_reviews(domain: str, edition: str, home: Path) -> Reviews:
    if edition != "all":
        reviews = fetch_amazon_reviews(domain, edition=edition, data_home=home)
        return Reviews(_as_texts(reviews.data), reviews.target, _as_texts(reviews.unlabeled))
    if has_full_collection(domain, home) or domain not in DOMAINS["fdu"]:
        return _load_full_collection(domain, home)
    return _merge(
        [load_reviews(domain, name, home) for name in ("hatn", "fdu") if domain in DOMAINS[name]]
    )


def _load_full_collection(domain: str, home: Path) -> Reviews:
    """The other editions are drawn from this one, whose "unlabelled" reviews have ratings."""
    reviews = fetch_amazon_reviews(
        domain, edition="sorted_data", data_home=home, max_unlabeled=_MAX_RATED
    )
    texts = _as_texts(reviews.data + reviews.unlabeled)
    labels = np.concatenate([reviews.target, reviews.unlabeled_target])
    rated = ~np.isnan(labels)
    return Reviews(texts[rated], labels[rated].astype(np.int64), texts[~rated])


def _merge(editions: list[Reviews]) -> Reviews:
    # FDU writes "do n't" in its labelled rows only; rejoined, all rows share one vocabulary.
    texts = [_SPLIT_CLITIC.sub(r"\1", text) for reviews in editions for text in reviews.texts]
    labels = np.concatenate([reviews.labels for reviews in editions])
    pool = [text for reviews in editions for text in reviews.unlabeled]
    kept, kept_in_pool = np.split(find_originals(texts + pool), [len(texts)])
    return Reviews(
        _as_texts(texts)[kept], labels[kept], _as_texts(list(compress(pool, kept_in_pool)))
    )


def _as_texts(texts: list[str]) -> np.ndarray:
    return np.array(texts, dtype=object)
