"""Texts that differ in a reference number, a greeting or a few words, found by MinHash."""

import re
from itertools import pairwise

import numpy as np
from scipy import sparse

from easyadapt._resampling._copies import first_equal

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_]+")  # kana and Han put no spaces between words
_TAG = re.compile(r"</?[a-z][^<>]*>")
_WITH_DIGITS = re.compile(r"[\w-]*\d[\w-]*")
_MOST_CHARACTERS = 600
#: Shorter texts, such as "where is my card", recur by themselves.
_FEWEST_WORDS = 5
#: The share of their pairs of words that near copies have in common (Jaccard's index).
_SIMILARITY = 0.6
#: A pair of words in more texts than this share and number is a template's, and shows nothing.
_TEMPLATE_SHARE, _TEMPLATE_TEXTS = 0.05, 20
#: Two texts of that similarity agree on both hashes in one of so many bands 99.5% of the time.
_N_BANDS = 12


def link_near_copies(texts: list[str]) -> np.ndarray:
    """Pairs of positions, of shape (2, pairs), that connect all near copies."""
    plain = (_WITH_DIGITS.sub("0", _TAG.sub(" ", text[:_MOST_CHARACTERS])) for text in texts)
    words = [_WORD.findall(text.casefold()) for text in plain]
    long = np.flatnonzero([len(text) - text.count("0") >= _FEWEST_WORDS for text in words])
    first = long[first_equal(tuple(words[row]) for row in long)]
    distinct = np.unique(first)
    shingles = _shingle([words[row] for row in distinct])
    sizes = np.diff(shingles.indptr)
    distinct, shingles = distinct[sizes >= _FEWEST_WORDS], shingles[sizes >= _FEWEST_WORDS]
    if not len(distinct):
        return np.array([long, first])
    a, b = _candidate_pairs(shingles)
    common = np.ravel(shingles[a].multiply(shingles[b]).sum(axis=1))
    sizes = np.diff(shingles.indptr)
    is_near = common >= _SIMILARITY * (sizes[a] + sizes[b] - common)
    return np.c_[[long, first], [distinct[a[is_near]], distinct[b[is_near]]]]


def _shingle(words: list[list[str]]) -> sparse.csr_matrix:
    """Mark the pairs of words in each text, without the templates'."""
    seen: dict[tuple[str, str], int] = {}
    rows = [{seen.setdefault(pair, len(seen)) for pair in pairwise(text)} for text in words]
    columns = np.fromiter((column for row in rows for column in row), dtype=np.intp)
    is_telling = np.bincount(columns) <= max(_TEMPLATE_SHARE * len(rows), _TEMPLATE_TEXTS)
    entries = is_telling[columns].astype(np.int32), columns, np.cumsum([0, *map(len, rows)])
    shingles = sparse.csr_matrix(entries, shape=(len(rows), len(seen)))
    shingles.eliminate_zeros()
    return shingles


def _candidate_pairs(shingles: sparse.csr_matrix) -> np.ndarray:
    """Each text with the next that shares its smallest hashes in a band: linear in the texts."""
    rng, pairs = np.random.default_rng(0), []
    for _ in range(_N_BANDS):
        hashes = rng.integers(2**31, size=(2, shingles.shape[1]))[:, shingles.indices]
        first, second = np.minimum.reduceat(hashes, shingles.indptr[:-1], axis=1)
        order = np.argsort(keys := first * 2**31 + second, kind="stable")
        pairs.append(np.array([order[:-1], order[1:]])[:, np.diff(keys[order]) == 0])
    return np.unique(np.hstack(pairs), axis=1)
