"""Texts that differ in a reference number, a greeting or a few words, found by MinHash."""

import re

import numpy as np
from scipy import sparse

from easyadapt._features import Tokens, count_tokens
from easyadapt._resampling._copies import first_equal

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_]+")  # kana and Han put no spaces between words
_TAG = re.compile(r"</?[a-z][^<>]*>")
_WITH_DIGITS = re.compile(r"(?<![\w-])[\w-]*\d[\w-]*")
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
    words = Tokens.read(_TAG.sub(" ", text[:_MOST_CHARACTERS]).split() for text in texts)
    words = words.split(lambda word: _WORD.findall(_WITH_DIGITS.sub("0", word).casefold()))
    n_words = np.bincount(words.rows, (words.names != "0")[words.codes], len(texts))
    long = np.flatnonzero(n_words >= _FEWEST_WORDS)
    starts = np.searchsorted(words.rows, range(len(texts) + 1))
    first = long[first_equal(words.codes[starts[row] : starts[row + 1]].tobytes() for row in long)]
    distinct = np.unique(first)
    shingles = _without_templates(count_tokens(*words.ngrams(2, " "))[0][distinct])
    sizes = np.diff(shingles.indptr)
    distinct, shingles = distinct[sizes >= _FEWEST_WORDS], shingles[sizes >= _FEWEST_WORDS]
    if not len(distinct):
        return np.array([long, first])
    a, b = _candidate_pairs(shingles)
    common = np.ravel(shingles[a].multiply(shingles[b]).sum(axis=1))
    sizes = np.diff(shingles.indptr)
    is_near = common >= _SIMILARITY * (sizes[a] + sizes[b] - common)
    return np.c_[[long, first], [distinct[a[is_near]], distinct[b[is_near]]]]


def _without_templates(shingles: sparse.csr_matrix) -> sparse.csr_matrix:
    """From the counts of each text's pairs of words to marks of the telling ones."""
    most = max(_TEMPLATE_SHARE * shingles.shape[0], _TEMPLATE_TEXTS)
    shingles.data[:] = (np.bincount(shingles.indices) <= most)[shingles.indices]
    shingles.eliminate_zeros()
    return shingles


def _candidate_pairs(shingles: sparse.csr_matrix) -> np.ndarray:
    """Each text with the next that shares its smallest hashes in a band: linear in the texts."""
    rng, pairs = np.random.default_rng(0), []
    for _ in range(_N_BANDS):
        hashes = rng.integers(2**31, size=(2, shingles.shape[1])).take(shingles.indices, axis=1)
        first, second = np.minimum.reduceat(hashes, shingles.indptr[:-1], axis=1)
        order = np.argsort(keys := first * 2**31 + second, kind="stable")
        pairs.append(np.array([order[:-1], order[1:]])[:, np.diff(keys[order]) == 0])
    return np.unique(np.hstack(pairs), axis=1)
