"""What kind of column this is, and so which readers it gets.

A column may have several: ``12, 15, "refused"`` is a number and a category, as a postal code is,
and a job title is a category and a text. Each reader gives named arrays with a value for each row.
"""

import re
from collections import Counter
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from easyadapt._core import is_missing_word, is_numeral_of_a_date, names_an_identifier
from easyadapt._features._categories import Categories, Ranks, find_codes
from easyadapt._features._cells import Cells
from easyadapt._features._dates import Dates
from easyadapt._features._numbers import Numbers, OtherWords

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
