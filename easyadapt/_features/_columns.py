"""What kind of column this is, and so which readers it gets.

A column may have several: ``12, 15, "refused"`` is a number and a category, and a job title is a
category and a text. Each reader gives named arrays with one value for each row.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from easyadapt._core import is_gap_word, is_numeral_of_a_date, names_an_identifier, parse_date
from easyadapt._features._cells import Cells
from easyadapt._features._dates import Dates
from easyadapt._features._levels import Levels, Ranks, find_codes, spell
from easyadapt._features._notation import StrayWords
from easyadapt._features._numbers import Extent, Numbers, parse_number

_FEWEST_TEXTS = 30
#: With no more values than this, "3G" and "36 months" are names as much as amounts.
_FEW_VALUES = 10
_SAMPLED_ROWS = 300


class Reader(Protocol):
    def read(self, cells: Cells) -> dict[str, np.ndarray]: ...


def choose_readers(cells: Cells, is_identifier: bool = False) -> tuple[str, tuple[Reader, ...]]:
    """Return the column's kind, and its readers. The kind "text" asks for words as well."""
    if is_identifier:  # as a number, a new patient's would be extrapolated to
        return "category", (Levels.find(cells),)
    if cells.values.dtype.kind == "M":
        return "date", (Dates(),)
    filled = (value for value in cells.values if value is not None and value == value)
    is_dated = not (cells.order or names_an_identifier(cells.name))
    if is_dated and all(map(is_numeral_of_a_date, filled)) and len(cells.counts()) > 2:
        return "date", (Dates.find(cells.as_objects())[0],)
    if cells.values.dtype == float:
        if _numbers_rows(cells, cells.values):
            return "identifier", ()
        return "number", (Numbers(extent=Extent.of(cells.values)),)
    is_filled = cells.map(lambda value: not is_gap_word(value), bool)
    counts = cells.counts(is_filled)
    if cells.order:
        return "category", (Ranks(tuple(map(spell, cells.order))), Levels.find(cells))
    if len(counts) > 1 or not all(isinstance(value, str) for value in counts):
        for find in _as_numbers, _as_dates:
            if found := find(cells, is_filled):
                return found
    elif counts and np.isfinite(parse_number(*counts)[0]):  # one number, which gaps may set apart
        return _as_numbers(cells, is_filled) or ("constant", ())
    levels = Levels.find(cells)
    if _is_free_text(counts):
        return "text", (levels,)
    return "category" if levels.levels else "identifier", (levels,)


def _as_numbers(cells: Cells, is_filled: np.ndarray) -> tuple[str, tuple[Reader, ...]] | None:
    if not _may_be(cells, is_filled, lambda value: np.fmax(*parse_number(value)[:2]) > -np.inf):
        return None
    numbers, is_unread = Numbers.find(cells)
    is_word = is_unread & is_filled
    if not _is_mostly_read(cells, is_filled, is_word, "numbers"):
        return None
    values = cells.counts(~is_unread)
    is_name = numbers.unit[:1].isalpha() and len(values) <= _FEW_VALUES
    has_codes = any(map(_is_code, values)) or any(key[-1].isdigit() for key in find_codes(cells))
    if is_name or has_codes or cells.order is not None:
        levels = Levels.find(cells)
        if not levels.levels and names_an_identifier(cells.name):
            return "identifier", ()
        return "category", (replace(numbers, strays=None), levels)
    numbers = replace(numbers, strays=StrayWords.find(cells, is_unread))
    if is_word.any():
        return "number", (numbers, Levels(Levels.find(cells, is_word).levels))
    is_identifier = names_an_identifier(cells.name) and _numbers_rows(
        cells, numbers.read(cells)[cells.name]
    )
    return ("identifier", ()) if is_identifier else ("number", (numbers,))


def _as_dates(cells: Cells, is_filled: np.ndarray) -> tuple[str, tuple[Reader, ...]] | None:
    if not _may_be(cells, is_filled, lambda value: any(parse_date(value))):
        return None
    dates, is_unread = Dates.find(cells)
    if not _is_mostly_read(cells, is_filled, is_unread & is_filled, "dates"):
        return None
    return "date", (replace(dates, strays=StrayWords.find(cells, is_unread)),)


def _may_be(cells: Cells, is_filled: np.ndarray, can_read: Callable[[Any], Any]) -> bool:
    """Try samples of all rows and of the last domain's first, since parsing every text is slow."""
    for rows in is_filled, is_filled & (cells.domains == cells.domains.max()):
        drawn = np.random.default_rng(0).permutation(np.flatnonzero(rows))[:_SAMPLED_ROWS]
        sample = cells.counts(drawn)
        read = [n for value, n in sample.items() if can_read(value)]
        if 3 * sum(read) > sample.total() or _outnumber(len(read), len(sample) - len(read)):
            return True
    return False


def _is_mostly_read(cells: Cells, is_filled: np.ndarray, is_word: np.ndarray, kind: str) -> bool:
    """Also refuse a column that some domains write in a way that cannot be read."""
    read, unread = list[str](), list[str]()
    for _, rows in cells.by_domain() if is_word.any() else ():
        is_read = 2 * is_word[rows].sum() < is_filled[rows].sum()
        values = cells.counts(rows[is_word[rows] != is_read])
        numerals = [value for value in values if is_read or str(value)[0].isdigit()]
        if len(numerals) > _FEW_VALUES:
            (read if is_read else unread).append(str(numerals[0])[:50])
    if read and unread and cells.order is None and not names_an_identifier(cells.name):
        cells.refuse(
            f"holds {kind} such as {read[0]!r}, but in one domain values such as {unread[0]!r}. "
            "Write them alike, or give the column a categorical dtype if these are codes."
        )
        return True
    if 2 * is_word.sum() < is_filled.sum():
        return True
    return _outnumber(len(cells.counts(is_filled & ~is_word)), len(cells.counts(is_word)))


def _outnumber(n_read: int, n_words: int) -> bool:
    """Many different values are measurements, even if "not measured" fills most rows."""
    return n_read > _FEW_VALUES * max(n_words, 1)


def _numbers_rows(cells: Cells, numbers: np.ndarray) -> bool:
    # Distinct whole numbers alone could be prices or a count of days, so the name must agree.
    return (
        names_an_identifier(cells.name)
        and len(numbers) > 20
        and bool((numbers == np.round(numbers)).all())
        and all(len(np.unique(numbers[rows])) == len(rows) for _, rows in cells.by_domain())
    )


def _is_code(value: Any) -> bool:
    """Digits after a leading zero, or more of them than a float can hold."""
    is_digits = isinstance(value, str) and value.isdigit()
    return is_digits and (len(value) > 15 or (len(value) > 1 and value[0] == "0"))


def _is_free_text(counts: Counter) -> bool:
    """Many different strings, most of them of several words, or in a script without spaces."""

    def is_phrase(text: str) -> bool:
        return " " in text or (len(text) > 3 and sum(c > "\u0e00" for c in text[:8]) > 3)

    varied = len(counts) >= _FEWEST_TEXTS or 2 * len(counts) > counts.total() > 8
    return varied and 2 * sum(is_phrase(str(value)) for value in counts) > len(counts)
