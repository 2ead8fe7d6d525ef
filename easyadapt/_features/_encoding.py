"""One column of a table: its kind, its readers, and its numbers for trees and linear models.

A column may have several readers: ``12, 15, "refused"`` is a number and a category, as a postal
code is, and a job title is a category and a text. Each gives named arrays with a value per row.
"""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from easyadapt._core import fold_text, is_error_mark, is_missing_word, is_numeral_of_a_date
from easyadapt._features._categories import Categories, Ranks, find_codes
from easyadapt._features._cells import Cells, RawColumn, find_keys, read_vectors
from easyadapt._features._dates import Dates, calendar_features
from easyadapt._features._numbers import Numbers, OtherWords
from easyadapt._features._people import names_an_identifier
from easyadapt._features._text import TextFeatures
from easyadapt._stored import stored_as

#: Boosting takes 255 categories at most; all rarer ones share the last code.
_LAST_TREE_CODE = 254
#: A column with more categories than this is one-hot encoded sparsely.
_MOST_DENSE_CATEGORIES = 64

_FEWEST_TEXTS, _FEWEST_CODES = 30, 25
#: At most, for codes: the share of rows with a new one, and how alike neighbours' frequencies are.
_SHARE_OF_NEW, _AUTOCORRELATION = 0.15, 0.4
#: With no more values than this, "3G" and "36 months" are names as much as amounts.
_FEW_VALUES = 10
_SAMPLED_ROWS = 300
_SAVED_INDEX = re.compile(r"Unnamed: \d+|__index_level_\d+__|")
#: The letters that start a part of an address, a path or a code.
_WORD = re.compile(r"(?<![^\W_])[^\W\d_]{2,}")


class Reader(Protocol):
    def read(self, cells: Cells) -> dict[str, np.ndarray]: ...


#: A column's kind, and its readers. The kind "text" asks for words as well.
Reading = tuple[str, tuple[Reader, ...]]


@stored_as("feature")
@dataclass(frozen=True)
class Feature:
    """One array that a reader gave: a number with its scale, or the codes of some categories."""

    name: str
    reader: int  # its position among the column's
    has_missing: bool
    center: float = 0.0
    scale: float = 1.0
    categories: tuple[str, ...] | None = None

    def for_trees(self, values: np.ndarray) -> np.ndarray:
        if self.categories is not None:
            return np.minimum(values, _LAST_TREE_CODE)
        with np.errstate(over="ignore"):
            z = (values - self.center) / self.scale
        return np.clip(compress_tails(z), -23, 23)

    def for_linear(self, values: np.ndarray) -> Any:
        is_missing = np.isnan(values)
        if self.categories is None:
            z = np.where(is_missing, 0, np.clip(self.for_trees(values), -6, 6))
            return np.column_stack([z, is_missing] if self.has_missing else [z])
        n_categories = len(self.categories)
        width = n_categories + self.has_missing
        codes = np.where(values < n_categories, values, width).astype(int)
        codes[is_missing] = n_categories
        if not self.is_wide:
            return codes[:, None] == np.arange(width)
        rows = np.flatnonzero(codes < width)
        marks = np.ones(len(rows), np.float32), (rows, codes[rows])
        return sparse.csr_matrix(marks, shape=(len(values), width))

    @property
    def is_wide(self) -> bool:
        return len(self.categories or ()) > _MOST_DENSE_CATEGORIES

    @property
    def linear_names(self) -> list[str]:
        names = [self.name]
        if self.categories is not None:
            names = [f"{self.name}={name}" for name in self.categories]
        return names + [f"{self.name} (missing)"] * self.has_missing


#: A column's features, each with its values; and the features of its words, if it is free text.
Encoded = tuple[list[tuple[Feature, np.ndarray]], Any]


@stored_as("column")
@dataclass(frozen=True)
class Column:
    """How to read one column, and the features that come of it."""

    readers: tuple[Reader, ...] = ()
    features: list[Feature] = field(default_factory=list)
    text: TextFeatures | None = None
    width: int = 0  # of the vector in each cell
    keys: tuple[str, ...] | None = None  # of its entries, if it came as a dict
    skips_errors: bool = True  # a spreadsheet's, which are then missing values

    @classmethod
    def fit(
        cls, raw: RawColumn, if_text: TextFeatures, may_hold_codes: bool
    ) -> "tuple[Column, str, Encoded]":
        """Also return the column's kind, and these rows' features."""
        text = words = None
        if (vectors := read_vectors(raw)) is not None:
            column, kind = cls(width=vectors.shape[1], keys=find_keys(raw)), "vector"
            arrays = _name_entries(raw.name, vectors)
        else:
            cells = cls()._cells(raw)
            kind, readers = choose_readers(cells, may_hold_codes)
            if kind == "text":
                text, words = if_text, _fit_text(if_text, cells)
            column = cls(readers, text=text)
            arrays = column._read(cells)
        described = [(column._describe(*key, values), values) for key, values in arrays.items()]
        found = [(feature, values) for feature, values in described if feature]
        if not (found or text or column.width) and (kind == "number" or len(cells.counts()) < 2):
            kind = "constant"
        return replace(column, features=[feature for feature, _ in found]), kind, (found, words)

    def encode(self, raw: RawColumn) -> Encoded:
        if not (self.features or self.text):
            return [], None  # whatever it holds now can change no prediction
        words = None
        if self.width:
            arrays = _name_entries(raw.name, read_vectors(raw, self.width, self.keys))
        else:
            cells = self._cells(raw)
            arrays, words = self._read(cells), self.text and self.text.transform(cells.map(str))
        return [(f, arrays[f.reader, f.name]) for f in self.features], words

    def _cells(self, raw: RawColumn) -> Cells:
        cells = raw.cells()
        if self.skips_errors and cells.values.dtype == object:
            cells.values[[*map(is_error_mark, cells.values)]] = None
        return cells

    def _read(self, cells: Cells) -> dict[tuple[int, str], np.ndarray]:
        arrays: dict[tuple[int, str], np.ndarray] = {}
        for position, reader in enumerate(self.readers):
            for name, values in reader.read(cells).items():
                is_date = values.dtype.kind == "M"
                parts = calendar_features(name, values) if is_date else {name: values}
                arrays |= {(position, part): numbers for part, numbers in parts.items()}
        return arrays

    def _describe(self, position: int, name: str, values: np.ndarray) -> Feature | None:
        """How to encode these values, or None if they are all the same."""
        known = np.clip(values[~np.isnan(values)], -1e150, 1e150)
        has_missing = len(known) < len(values)
        if len(known) and is_constant(known):
            known = known[:1] if has_missing else known[:0]
        if not len(known):
            return None
        if self.readers and isinstance(reader := self.readers[position], Categories):
            # Beside a number, that marks the missing values already.
            return Feature(name, position, has_missing and not position, categories=reader.names)
        return Feature(name, position, has_missing, *_center_and_scale(known))


def _fit_text(text: TextFeatures, cells: Cells) -> Any:
    """Learn from each text once, so that the vocabulary has no words of one person's rows alone."""
    texts = [None if value is None else str(value) for value in cells.values]
    first = {fold_text(texts[at] or ""): at for at in reversed(range(len(texts)))}
    learnt = sorted(first.values())
    words = text.fit_transform([texts[at] for at in learnt])
    if others := sorted(set(range(len(texts))).difference(learnt)):
        words = sparse.vstack([words, text.transform([texts[at] for at in others])], "csr")
    return words[np.argsort(learnt + others)[cells.index]]


def compress_tails(z: np.ndarray, limit: float = 3) -> np.ndarray:
    """Linear within so many standard deviations and logarithmic beyond, which keeps the order."""
    return np.clip(z, -limit, limit) + np.sign(z) * np.log1p(np.maximum(np.abs(z) - limit, 0))


def is_constant(values: np.ndarray) -> Any:
    """Whether each column's values differ by rounding alone, as 0.3 and 0.1 + 0.2 do."""
    low, high = values.min(axis=0), values.max(axis=0)
    with np.errstate(over="ignore"):
        was_single = (np.array([low, high], np.float32) == [low, high]).all(axis=0)
    was_single &= np.floor(high) < high
    rounding = np.where(was_single, 2 * np.finfo(np.float32).eps, 16 * np.finfo(float).eps)
    return high / 2 - low / 2 <= rounding / 2 * np.abs(high)


def _name_entries(name: str, vectors: Any) -> dict[tuple[int, str], np.ndarray]:
    return {(0, f"{name}[{i}]"): values for i, values in enumerate(vectors.T)}


def _center_and_scale(values: np.ndarray) -> tuple[float, float]:
    """The median, and a standard deviation that heavy tails and outliers do not inflate."""
    ordered = np.sort(values)
    n_outer = -(-len(values) // 200) if len(values) > 4 else 0
    low, high = ordered[n_outer], ordered[-1 - n_outer]
    first, center, third = ordered[(len(values) * np.array([0.25, 0.5, 0.75])).astype(int)]
    if low == high or np.isin(ordered, (ordered[0], ordered[-1])).all():
        # Two values, or nearly one: scaled like an indicator.
        steps = np.abs(ordered[ordered != center] - center)
        return float(center), float(np.median(steps)) if len(steps) else 1.0
    scale = (high - low) * np.std((np.clip(ordered, low, high) - center) / (high - low))
    return float(center), float(min(scale, 1.5 * (third - first)) if third > first else scale)


def choose_readers(cells: Cells, may_hold_codes: bool = False) -> Reading:
    """With ``may_hold_codes``, whole numbers that recur are read as categories too."""
    if cells.values.dtype.kind == "M":
        return "date", (Dates(),)
    if cells.order:
        return "category", (Ranks.fit(cells), Categories.fit(cells, warns=True))
    filled = (value for value in cells.values if value is not None and value == value)
    is_dated = not names_an_identifier(cells.name) and all(map(is_numeral_of_a_date, filled))
    if is_dated and len(cells.counts()) > 2:
        dates, days = Dates.fit(cells.as_objects())
        if np.sum(days == days) == cells.counts().total():
            return "date", (dates,)
    if cells.values.dtype == float:
        return _as_numbers(cells, *Numbers.fit(cells), may_hold_codes)
    is_filled = cells.map(lambda value: not is_missing_word(value), bool)
    if found := _fit_if_mostly(Numbers, cells, is_filled):
        return _as_numbers(cells, *found, may_hold_codes)
    if found := _fit_if_mostly(Dates, cells, is_filled):
        return "date", (found[0], *_of_words(cells, np.isnat(found[1])))
    if _is_free_text(cells.counts(is_filled)):
        return "text", (Categories.fit(cells),)
    return _as_categories(cells)


def _as_categories(cells: Cells) -> Reading:
    categories = Categories.fit(cells, warns=True)
    return "category" if categories.names else "identifier", (categories,)


def _as_numbers(
    cells: Cells, reader: Numbers, numbers: np.ndarray, may_hold_codes: bool
) -> Reading:
    known = numbers[np.isfinite(numbers)]
    are_whole = len(known) > 0 and bool((known == np.round(known)).all())
    if are_whole and _numbers_the_rows(cells, numbers):
        return "identifier", ()
    if are_whole and names_an_identifier(cells.name):  # a new id would be extrapolated to
        return _as_categories(cells)
    if cells.values.dtype == object:
        values = cells.counts(~np.isnan(numbers))
        is_name = reader.unit[:1].isalpha() and len(values) <= _FEW_VALUES
        has_codes = any(map(_is_code, values)) or any(k[-1].isdigit() for k in find_codes(cells))
        if is_name or has_codes or cells.order is not None:
            return "category", (replace(reader, words=None), Categories.fit(cells, warns=True))
    if may_hold_codes and are_whole and _recur_like_codes(known):
        return "number", (reader, Categories.fit(cells))
    return "number", (reader, *_of_words(cells, np.isnan(numbers)))


def _of_words(cells: Cells, is_unread: np.ndarray) -> tuple[Reader, ...]:
    """The words among numbers or dates, such as "refused" and "never", are categories."""
    if cells.values.dtype != object or all(map(is_missing_word, cells.counts(is_unread))):
        return ()
    return (Categories.fit(cells, is_unread & ~cells.map(is_missing_word, bool)),)


def _fit_if_mostly(kind: Any, cells: Cells, is_filled: np.ndarray) -> tuple[Any, Any] | None:
    """``Numbers`` or ``Dates`` and their values, if they read most rows or most distinct values."""
    # Parsing every text is slow, so samples of all rows and of the last domain's go first.
    for rows in is_filled, is_filled & (cells.domains == cells.domains.max()):
        drawn = np.random.default_rng(0).permutation(np.flatnonzero(rows))[:_SAMPLED_ROWS]
        sample = cells.counts(drawn)
        read = [n for value, n in sample.items() if kind.can_read(value)]
        if 3 * sum(read) > sample.total() or len(read) > max(_FEW_VALUES, len(sample) / 2):
            break
    else:
        return None
    reader, values = kind.fit(cells)
    is_read, is_word = values == values, is_filled & (values != values)
    n_read = len(cells.counts(is_read))
    # A domain of values such as "5 to 9" would otherwise lose the column without a word.
    are_read = np.bincount(cells.domains, is_read) > np.bincount(cells.domains, is_word)
    is_other = is_word & ~are_read[cells.domains] & cells.map(lambda x: str(x)[0].isdigit(), bool)
    may_be_codes = cells.order is not None or names_an_identifier(cells.name)
    n_of_each = min(n_read, len(cells.counts(is_other)))
    if are_read.any() and n_of_each > _FEW_VALUES and not may_be_codes:
        cells.refuse(
            is_other,
            f"holds {kind.__name__.lower()}, but in one domain values such as {{}}. Write them "
            "alike, or give the column a categorical dtype if these are codes.",
        )
    elif is_read.sum() <= is_word.sum() and n_read <= max(_FEW_VALUES, len(cells.counts(is_word))):
        return None
    return replace(reader, words=OtherWords.fit(cells, is_word)), values


def _numbers_the_rows(cells: Cells, numbers: np.ndarray) -> bool:
    """Distinct whole numbers could be prices, so they must be called an id or be a saved index."""
    is_index = cells.name in ("index", "level_0") and np.ptp(numbers) < 2 * len(numbers)
    return bool(
        (is_index or names_an_identifier(cells.name) or _SAVED_INDEX.fullmatch(cells.name))
        and len(numbers) > 20
        and all(len(np.unique(numbers[rows])) == len(rows) for _, rows in cells.by_domain())
    )


def _recur_like_codes(numbers: np.ndarray) -> bool:
    """Whether a new row mostly has a known value, among too many for trees to single out.

    An amount is about as frequent as the next one, or more so if it is round. As a category, it
    would only add noise.
    """
    values, counts = np.unique(numbers, return_counts=True)
    n_new = _SHARE_OF_NEW * (len(numbers) - counts.max())  # the commonest may be a default, as 0 is
    if len(counts) < _FEWEST_CODES or np.sum(counts == 1) > n_new:
        return False
    sizes = np.log(counts) - np.log(counts).mean()
    is_smooth = sizes[1:] @ sizes[:-1] > _AUTOCORRELATION * (sizes @ sizes) + 1e-9
    is_round = values % np.array([[2], [5]]) == 0
    by_chance = np.sqrt(is_round.var(axis=1) * (sizes @ sizes))  # the standard error
    return not (is_smooth or (is_round @ sizes > 3 * by_chance + 1e-9).any())


def _is_code(value: Any) -> bool:
    """Digits after a leading zero, or more of them than a float can hold."""
    is_digits = isinstance(value, str) and value.isdigit()
    return is_digits and (len(value) > 15 or (len(value) > 1 and value[0] == "0"))


def _is_free_text(counts: Counter) -> bool:
    """Many different strings: phrases, or addresses and codes that tell kinds apart by a word."""

    def is_phrase(text: str) -> bool:  # some scripts put no spaces between words
        return " " in text or (len(text) > 3 and sum(c > "\u0e00" for c in text[:8]) > 3)

    texts = [*map(str, counts)]
    if len(texts) < _FEWEST_TEXTS and not 2 * len(texts) > counts.total() > 8:
        return False
    if 2 * sum(is_phrase(text) or "://" in text for text in texts) > len(texts):
        return True
    sample = [set(_WORD.findall(text.casefold())) for text in texts[:: len(texts) // 1000 + 1]]
    n_texts = Counter(word for words in sample for word in words)
    telling = {word for word, n in n_texts.items() if 5 <= n < len(sample)}
    return 2 * sum(not telling.isdisjoint(words) for words in sample) > len(sample)
