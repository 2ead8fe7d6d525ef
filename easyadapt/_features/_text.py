"""Raw text to blocks of features: words, characters and sentence vectors."""

import re
import unicodedata
from collections import Counter
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from easyadapt._core import check_array_size
from easyadapt._features._cells import read_texts
from easyadapt._features._encoder import SentenceEncoder, check_vectors
from easyadapt._stored import Stored

WORDS, CHARACTERS, SHAPES, VECTORS = "words", "characters", "shapes", "vectors"

#: Thai, Lao, Tibetan, Burmese, Khmer, kana and Han put no spaces between words.
_UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
#: Accents and vowel signs, which ``\w`` leaves out.
_MARKS = "\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u064b-\u065f\u0670\u0900-\u0963\u0966-\u0dff"
_LETTERS = rf"(?:[^\W{_UNSPACED}]|[{_MARKS}])+"
#: A word, or any other one character: a mark of punctuation, an emoji, a Han character.
_TOKEN = re.compile(rf"{_LETTERS}(?:['’]{_LETTERS})?|\S")
#: Character n-grams come from the start of a text only, which bounds their cost.
_MOST_CHARACTERS = 400
_SHORTEST_GRAM, _LONGEST_GRAM = 2, 4
#: Accents that people often leave out: Latin, Greek and Cyrillic, Hebrew, Arabic.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u064b-\u065f\u0640\u0670]")
_DIGIT, _REPEATS = re.compile(r"\d"), re.compile(r"(a)a+|(AA)A+|(0{6})0+")
#: Each block's mean square length.
_BLOCK_SIZES = {WORDS: 0.35, CHARACTERS: 0.65, SHAPES: 0.07}
#: Rare terms count more, and long texts less, by these powers. Plain TF-IDF has 1 for both,
#: which overrates rare terms and hides how much a text says.
_IDF_POWER, _LENGTH_POWER = 0.75, 0.6
#: However long a text, its block is no longer than this many typical ones.
_LONGEST = 2.0
#: A line of this length that so many different texts hold is part of a form or a signature. It is
#: one term, since its words always come together and would outweigh what the writer has to say.
_TEMPLATE_LENGTH, _TEMPLATE_TEXTS = 16, 5


#: A text without its template's lines, and those lines.
_Text = tuple[str, list[str]]


# Not wrapped for set_output: what it gives may be sparse, which a frame cannot take.
class TextFeatures(Stored, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """TF-IDF of words, character n-grams and word shapes, and an encoder's centred vectors.

    Attributes
    ----------
    blocks_ : dict of {str: slice}
        The columns of ``"words"``, ``"characters"``, ``"shapes"`` and ``"vectors"``, if any.
    template_lines_ : dict of {str: int}
        The lines that many texts repeat, such as the questions of a form, and how many do.
    encoder_ : transformer or None
    """

    template_lines_: dict[str, int] = {}  # noqa: RUF012

    def __init__(self, encoder: Any = None, *, verbose: int = 0) -> None:
        self.encoder = encoder
        self.verbose = verbose

    def __sklearn_clone__(self) -> "TextFeatures":
        return type(self)(share_encoder(self.encoder), verbose=self.verbose)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def fit(self, X: Any, y: Any = None) -> "TextFeatures":
        """Learn the vocabularies."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None, **of_records: Any) -> Any:
        """Learn the vocabularies, and return the features as a CSR matrix."""
        texts = read_texts(X)
        if not any(map(str.strip, texts)):
            raise ValueError("Every text is empty, so there is nothing to learn from.")
        self.template_lines_ = _find_template_lines(texts)
        parts = [*map(self._split, texts)]
        self.typical_size_ = float(np.median([len(text) + 1 for text, _ in parts if text]))
        self.terms_: dict[str, dict[str, int]] = {}
        self.idf_: dict[str, np.ndarray] = {}
        blocks = {}
        for name in _COUNTERS:
            counts, terms = _COUNTERS[name](parts, None)
            n_texts = np.bincount(counts.indices, minlength=len(terms))
            kept = np.flatnonzero(n_texts > 1)  # a saved model must not give one row's words away
            if len(kept):
                self.terms_[name] = {terms[column]: i for i, column in enumerate(kept.tolist())}
                self.idf_[name] = (1 + np.log((1 + len(texts)) / (1 + n_texts[kept]))) ** _IDF_POWER
                blocks[name] = self._weigh(name, counts[:, kept], parts)
                scale = (_BLOCK_SIZES[name] * len(texts) / np.sum(blocks[name].data ** 2)) ** 0.5
                self.idf_[name] *= scale
                blocks[name].data *= scale

        self.encoder_ = None
        if self.encoder is not None:
            is_transformer = hasattr(self.encoder, "transform") and hasattr(self.encoder, "fit")
            self.encoder_ = clone(self.encoder) if is_transformer else SentenceEncoder(self.encoder)
            if self.verbose and isinstance(self.encoder_, SentenceEncoder):
                self.encoder_.set_params(verbose=self.verbose)
            self.encoder_.fit(texts)
            vectors = self._encode(texts)
            self.center_ = vectors.mean(axis=0)
            self.spread_ = float(np.sqrt(vectors.var(axis=0).sum())) or 1.0
            blocks[VECTORS] = (vectors - self.center_) / self.spread_
        edges = np.cumsum([0, *(block.shape[1] for block in blocks.values())]).tolist()
        self.blocks_ = {
            name: slice(*ends) for name, ends in zip(blocks, pairwise(edges), strict=True)
        }
        return _join(list(blocks.values()), len(texts))

    def transform(self, X: Any) -> Any:
        """Return the features as a CSR matrix."""
        check_is_fitted(self, "blocks_")
        texts = read_texts(X)
        parts = [*map(self._split, texts)]
        blocks = [
            self._weigh(name, _COUNTERS[name](parts, terms)[0], parts)
            for name, terms in self.terms_.items()
        ]
        if self.encoder_ is not None:
            blocks.append((self._encode(texts) - self.center_) / self.spread_)
        return _join(blocks, len(texts))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return names such as ``"words__very good"``, ``"characters__goo"``, ``"vectors__7"``."""
        check_is_fitted(self, "blocks_")
        names = [
            f"{name}__{term}"
            for name, block in self.blocks_.items()
            for term in self.terms_.get(name, range(block.stop - block.start))
        ]
        return np.array(names or ["constant"], dtype=object)

    @property
    def texts(self) -> dict[str, "TextFeatures"]:
        """The features of each column of text, as a table lists them."""
        return {"text": self}

    def read_texts(self, X: Any) -> list[str]:
        """Return each row's text."""
        return read_texts(X)

    def _split(self, text: str) -> _Text:
        """A text that has no lines of its own keeps them all."""
        lines = _lines(text) if self.template_lines_ else []
        written = [line for line in lines if line not in self.template_lines_]
        if len(written) in (0, len(lines)):
            return text, []
        return "\n".join(written), [line for line in lines if line in self.template_lines_]

    def _weigh(self, name: str, counts: Any, texts: list[_Text]) -> Any:
        """Rows are scaled by the length of their text, which is blind to the vocabulary.

        Scaled to unit length, new texts would gain on the training texts by their unknown terms.
        """
        counts.sort_indices()
        sizes = np.array([len(text) + 1.0 for text, _ in texts])
        sizes = sizes if name == WORDS else np.minimum(sizes, _MOST_CHARACTERS)
        lengths = np.sqrt(sizes / self.typical_size_)
        factors = np.minimum(lengths**-_LENGTH_POWER, _LONGEST / lengths)
        counts.data = (1 + np.log(counts.data)) * self.idf_[name][counts.indices]
        counts.data *= np.repeat(factors, np.diff(counts.indptr))
        return counts

    def _encode(self, texts: list[str]) -> np.ndarray:
        assert self.encoder_ is not None
        position = {text: i for i, text in enumerate(dict.fromkeys(texts))}
        vectors: Any = self.encoder_.transform(list(position))
        advice = "An encoder is for dense vectors; pass a vectoriser as preprocessor= instead."
        check_array_size("The encoder's vectors", 8.0 * len(texts) * np.shape(vectors)[-1], advice)
        vectors = vectors.toarray() if sparse.issparse(vectors) else vectors
        return check_vectors(vectors, len(position))[[position[t] for t in texts]].astype(float)


def share_encoder(encoder: Any) -> Any:
    """The encoder for a clone: a pretrained model is large, and never changed, so not copied."""
    return clone(encoder) if hasattr(encoder, "get_params") else encoder


def _lines(text: str) -> list[str]:
    return [*filter(None, map(str.strip, text.splitlines()))]


def _find_template_lines(texts: list[str]) -> dict[str, int]:
    lines = (line for text in set(texts) for line in set(_lines(text)))
    counts = Counter(line for line in lines if len(line) >= _TEMPLATE_LENGTH)
    return dict(sorted(pair for pair in counts.items() if pair[1] >= _TEMPLATE_TEXTS))


def _normalize(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _words_and_pairs(text: str) -> list[str]:
    words = _TOKEN.findall(_normalize(text))
    return words + list(map(" ".join, pairwise(words)))


def _grams(word: str) -> list[str]:
    """The n-grams of a word without its accents, and with all digits alike."""
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", word).casefold())
    padded = f" {_DIGIT.sub('0', unicodedata.normalize('NFC', bare))} "
    sizes = range(_SHORTEST_GRAM, _LONGEST_GRAM + 1)
    return [padded[i : i + size] for size in sizes for i in range(len(padded) - size + 1)]


def _count_words(texts: list[_Text], terms: dict[str, int] | None) -> tuple[Any, list[str]]:
    return _count((_words_and_pairs(text) + lines for text, lines in texts), terms)


def _count_characters(texts: list[_Text], terms: dict[str, int] | None) -> tuple[Any, list[str]]:
    return _count_by_word(
        [text[:_MOST_CHARACTERS].lower().split() for text, _ in texts], _grams, terms
    )


def _count_shapes(texts: list[_Text], terms: dict[str, int] | None) -> tuple[Any, list[str]]:
    """How the words are written ("Aa", "AA!", "$00"), and about how long the text is."""
    sizes = (3 * np.log2([1 + len(text) for text, _ in texts])).astype(int).tolist()
    rows = [
        [*text[:_MOST_CHARACTERS].split(), size - 1, size, size + 1]
        for (text, _), size in zip(texts, sizes, strict=True)
    ]
    return _count_by_word(rows, _shape, terms)


def _shape(word: str | int) -> list[str]:
    if isinstance(word, int):
        return [f"about {2 ** (word / 3):.1f} characters"]
    kinds = (
        "A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word
    )
    return [_REPEATS.sub(lambda run: run[run.lastindex or 0], "".join(kinds))]


def _count_by_word(rows: Any, split: Any, terms: dict[str, int] | None) -> tuple[Any, list[str]]:
    # Each distinct word is cut up once, which is several times faster than each occurrence.
    per_text, words = _count(rows, None)
    per_word, found = _count(map(split, words), terms)
    return per_text @ per_word, found


def _count(rows: Any, terms: dict[str, int] | None) -> tuple[Any, list[str]]:
    """How often each row holds each of ``terms``; or each term that occurs, and those terms."""
    found: dict[str, int] = {}
    columns, ends = [], [0]
    for row in rows:
        if terms is None:
            columns += [found.setdefault(term, len(found)) for term in row]
        else:
            columns += [terms[term] for term in row if term in terms]
        ends.append(len(columns))
    shape = len(ends) - 1, len(terms or found)
    counts = sparse.csr_matrix((np.ones(len(columns)), np.array(columns, np.int32), ends), shape)
    counts.sum_duplicates()
    return counts, list(found)


def _join(blocks: list[Any], n_rows: int) -> Any:
    """Texts that share nothing still get one column, since no model fits on none."""
    return sparse.hstack([sparse.csr_matrix(block) for block in blocks or [(n_rows, 1)]], "csr")


_COUNTERS = {WORDS: _count_words, CHARACTERS: _count_characters, SHAPES: _count_shapes}
