"""Raw text to blocks of features: words, characters and sentence vectors."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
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
from easyadapt._features._ngrams import Tokens, count_tokens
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
_LONGEST_GRAM = 4
#: Accents that people often leave out: Latin, Greek and Cyrillic, Hebrew, Arabic.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u064b-\u065f\u0640\u0670]")
_DIGIT, _REPEATS = re.compile(r"\d"), re.compile(r"(?<=a)a+|(?<=AA)A+|(?<=0{6})0+")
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
_SHARED_FITS: ContextVar[dict[tuple[str, ...], Any]] = ContextVar("fits by their texts")


@contextmanager
def sharing_text_features() -> Iterator[None]:
    """Inside, models that are fitted on the same texts count their terms only once."""
    token = _SHARED_FITS.set({})
    try:
        yield
    finally:
        _SHARED_FITS.reset(token)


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
        fits, key = _SHARED_FITS.get({}), tuple(texts)
        if key not in fits:
            counter = TextFeatures()
            fits[key] = counter._fit_terms(texts), counter
        blocks = dict(fits[key][0])
        for name in "template_lines_", "typical_size_", "terms_", "idf_":
            setattr(self, name, copy(getattr(fits[key][1], name)))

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
        self.blocks_ = _side_by_side({name: block.shape[1] for name, block in blocks.items()})
        return _join(list(blocks.values()), len(texts))

    def transform(self, X: Any) -> Any:
        """Return the features as a CSR matrix."""
        check_is_fitted(self, "blocks_")
        texts = read_texts(X)
        parts = [*map(self._split, texts)]
        counted = _count_blocks(parts, self.terms_)
        blocks = [self._weigh(name, counts, parts) for name, counts, _ in counted]
        if self.encoder_ is not None:
            blocks.append((self._encode(texts) - self.center_) / self.spread_)
        return _join(blocks, len(texts))

    def drop_unused(self, is_used: np.ndarray) -> np.ndarray:
        """Stop making the characters and shapes if no column of them is used; mask those left."""
        is_left = np.ones(len(is_used), dtype=bool)
        for name in {CHARACTERS, SHAPES} & self.blocks_.keys():
            if WORDS in self.blocks_ and not is_used[self.blocks_[name]].any():
                is_left[self.blocks_.pop(name)] = False
                del self.terms_[name], self.idf_[name]
        self.blocks_ = _side_by_side({name: b.stop - b.start for name, b in self.blocks_.items()})
        return is_left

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

    def _fit_terms(self, texts: list[str]) -> dict[str, Any]:
        """Learn the vocabularies, and return the block of each."""
        self.template_lines_ = _find_template_lines(texts)
        parts = [*map(self._split, texts)]
        self.typical_size_ = float(np.median([len(text) + 1 for text, _ in parts if text]))
        self.terms_: dict[str, dict[str, int]] = {}
        self.idf_: dict[str, np.ndarray] = {}
        # A saved model must not give away the words of one row, or of one address in many rows.
        writers = [*{_as_address(text) or row: row for row, text in enumerate(texts)}.values()]
        blocks = {}
        for name, counts, terms in _count_blocks(parts, dict.fromkeys(_BLOCK_SIZES)):
            n_texts = np.bincount(counts.indices, minlength=len(terms))
            once = counts if len(writers) == len(texts) else counts[writers]
            kept = np.flatnonzero(np.bincount(once.indices, minlength=len(terms)) > 1)
            if len(kept):
                self.terms_[name] = dict(zip(terms[kept], range(len(kept)), strict=True))
                self.idf_[name] = (1 + np.log((1 + len(texts)) / (1 + n_texts[kept]))) ** _IDF_POWER
                blocks[name] = self._weigh(name, counts[:, kept], parts)
                scale = (_BLOCK_SIZES[name] * len(texts) / np.sum(blocks[name].data ** 2)) ** 0.5
                self.idf_[name] *= scale
                blocks[name].data *= scale
        return blocks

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
        counts.data = 1 + np.log(counts.data)
        counts.data *= self.idf_[name].take(counts.indices)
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


def _as_address(text: str) -> str | None:
    """The email address that is all of this text, if it is one."""
    return text.strip().casefold() if "@" in text and len(text.split()) == 1 else None


def _lines(text: str) -> list[str]:
    return [*filter(None, map(str.strip, text.splitlines()))]


def _find_template_lines(texts: list[str]) -> dict[str, int]:
    lines = (line for text in set(texts) for line in set(_lines(text)))
    counts = Counter(line for line in lines if len(line) >= _TEMPLATE_LENGTH)
    return dict(sorted(pair for pair in counts.items() if pair[1] >= _TEMPLATE_TEXTS))


def _count_blocks(
    texts: list[_Text], vocabularies: dict[str, Any]
) -> Iterator[tuple[str, Any, np.ndarray]]:
    """Each block's name and counts. Where its vocabulary is None, the terms found are counted."""
    if WORDS in vocabularies:
        yield WORDS, *_count_words(texts, vocabularies[WORDS])
    if not vocabularies.keys() - {WORDS}:
        return
    # Each distinct word is cut up once, and all are rewritten as one string.
    words = Tokens.read(text[:_MOST_CHARACTERS].split() for text, _ in texts)
    padded = "".join(f" {word} \n" for word in words.names)
    if CHARACTERS in vocabularies:
        grams = Tokens.read(_simplify(padded).split("\n")[:-1]).ngrams(_LONGEST_GRAM)
        per_word, terms = count_tokens(*grams, columns=vocabularies[CHARACTERS])
        yield CHARACTERS, count_tokens(words)[0] @ per_word, terms
    if SHAPES in vocabularies:
        lengths = (3 * np.log2([1 + len(text) for text, _ in texts])).astype(int).tolist()
        sizes = Tokens.read((length - 1, length, length + 1) for length in lengths)
        about = [f"about {2 ** (size / 3):.1f} characters" for size in sizes.names]
        shapes = Tokens.read(zip(_shape(padded).split() + about))
        per_word, terms = count_tokens(shapes, columns=vocabularies[SHAPES])
        yield SHAPES, count_tokens(words, sizes)[0] @ per_word, terms


def _count_words(texts: list[_Text], columns: dict[str, int] | None) -> tuple[Any, np.ndarray]:
    words = Tokens.read(text.split() for text, _ in texts).split(_tokenize)
    kinds = words, *words.ngrams(2, " "), Tokens.read(lines for _, lines in texts)
    if columns is not None or not len(kinds[-1].names):
        return count_tokens(*kinds, columns=columns)
    terms = Tokens.read(kind.names for kind in kinds).names  # a line may equal a word or a pair
    return count_tokens(*kinds, columns={term: i for i, term in enumerate(terms)})[0], terms


def _tokenize(text: str) -> list[str]:
    return _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())


def _simplify(text: str) -> str:
    """Without case and accents, and with all digits alike."""
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text.lower()).casefold())
    return _DIGIT.sub("0", unicodedata.normalize("NFC", bare))


def _shape(text: str) -> str:
    """How the words are written: "Aa", "AA!", "$00"."""
    kinds = {
        ord(c): "A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c
        for c in set(text)
    }
    return _REPEATS.sub("", text.translate(kinds))


def _side_by_side(widths: dict[str, int]) -> dict[str, slice]:
    edges = np.cumsum([0, *widths.values()]).tolist()
    return {name: slice(*ends) for name, ends in zip(widths, pairwise(edges), strict=True)}


def _join(blocks: list[Any], n_rows: int) -> Any:
    """Texts that share nothing still get one column, since no model fits on none."""
    return sparse.hstack([sparse.csr_matrix(block) for block in blocks or [(n_rows, 1)]], "csr")
