"""What kind of column this is, and one small reader for each kind.

A column may have several readers: ``12, 15, "refused"`` is a number and a category, and a job
title is a category and a text. Each reader gives named arrays with one number for each row.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

import numpy as np

from easyadapt._core import names_an_identifier
from easyadapt._features._cells import Cells, is_gap_word, level_name, parse_date, parse_number

_FEWEST_TEXTS = 30


@dataclass(frozen=True)
class Numbers:
    """Numbers, booleans and durations. Unless ``has_words``, a word among them is an error."""

    has_words: bool = False

    def read(self, name: str, cells: Cells) -> dict[str, np.ndarray]:
        if cells.values.dtype == float:
            return {name: cells.values[cells.index]}

        def parse(value: Any) -> float | None:
            number = parse_number(value)
            if number is None and not self.has_words:
                _check_is_gap(value, name, "numbers")
            return number

        return {name: cells.map(parse, float)}


@dataclass(frozen=True)
class Ranks:
    """The position of each level of an ordered category."""

    order: tuple[str, ...]

    def read(self, name: str, cells: Cells) -> dict[str, np.ndarray]:
        rank = {level: position for position, level in enumerate(self.order)}
        return {name: cells.map(lambda value: rank.get(level_name(value)), float)}


@dataclass(frozen=True)
class Dates:
    """The passing of time and the calendar's cycles, on the clock of the time zone ``zone``."""

    zone: tzinfo | None = None
    day_first: bool = False
    has_words: bool = False

    def read(self, name: str, cells: Cells) -> dict[str, np.ndarray]:
        def parse(value: Any) -> Any:
            moment = parse_date(value, self.day_first)
            if moment is None:
                return None if self.has_words else _check_is_gap(value, name, "dates")
            if moment.tzinfo is not None and self.zone is not None:
                moment = moment.astimezone(self.zone)
            return moment.replace(tzinfo=None)

        is_parsed = cells.values.dtype.kind == "M"
        moments = cells.values[cells.index] if is_parsed else cells.map(parse, "datetime64[us]")
        days, one_day = moments.astype("datetime64[D]"), np.timedelta64(1, "D")
        epoch = np.datetime64("1970-01-01")  # a Thursday
        return {
            name: (moments - epoch) / one_day,
            f"{name} (day of year)": (days - days.astype("datetime64[Y]")) / one_day,
            f"{name} (day of month)": (days - days.astype("datetime64[M]")) / one_day,
            f"{name} (weekday)": ((days - epoch) / one_day + 3) % 7,
            f"{name} (hour)": (moments - days) / np.timedelta64(1, "h"),
        }


@dataclass(frozen=True)
class Levels:
    """A category's code, commonest level first. Rare and unseen levels share the last code."""

    levels: tuple[str, ...]

    def read(self, name: str, cells: Cells) -> dict[str, np.ndarray]:
        code = {level: position for position, level in enumerate(self.levels)}
        return {name: cells.map(lambda value: code.get(level_name(value), len(code)), float)}


Reader = Numbers | Ranks | Dates | Levels


def _check_is_gap(value: Any, name: str, kind: str) -> None:
    if not is_gap_word(value):
        raise ValueError(
            f"The column {name!r} held {kind} in fit, but now holds {str(value)[:50]!r}. "
            "Correct the value, or leave it empty."
        )


def choose_readers(name: str, cells: Cells) -> tuple[str, tuple[Reader, ...]]:
    """Return the column's kind, and its readers. The kind "text" asks for words as well."""
    if cells.values.dtype.kind == "M":
        return "date", (Dates(),)
    if cells.values.dtype == float:
        return ("identifier", ()) if _numbers_rows(name, cells) else ("number", (Numbers(),))
    counts = cells.counts()
    if cells.order:
        return "category", (Ranks(tuple(map(level_name, cells.order))), _find_levels(counts))
    filled = Counter({value: n for value, n in counts.items() if not is_gap_word(value)})
    words = Counter({value: n for value, n in filled.items() if parse_number(value) is None})
    if 2 * words.total() < filled.total():
        is_code = cells.order is not None or any(map(_has_leading_zero, filled))
        if is_code:
            return "category", (Numbers(has_words=True), _find_levels(counts))
        if words:
            return "number", (Numbers(has_words=True), _find_levels(words))
        return choose_readers(
            name, Cells(cells.map(parse_number, float), np.arange(len(cells.index)))
        )
    if dates := _find_dates(filled):
        return "date", (dates,)
    levels = _find_levels(counts)
    if _is_free_text(words):
        return "text", (levels,)
    return "category" if levels.levels else "identifier", (levels,)


def _numbers_rows(name: str, cells: Cells) -> bool:
    # Distinct whole numbers alone could be prices or a count of days, so the name must agree.
    values = cells.values
    return (
        names_an_identifier(name)
        and bool((values == np.round(values)).all())
        and len(np.unique(values)) == len(values) > 20
    )


def _has_leading_zero(value: Any) -> bool:
    return isinstance(value, str) and len(value) > 1 and value[0] == "0" and value.isdigit()


def _find_levels(counts: Counter) -> Levels:
    merged: Counter = Counter()
    for value, n in counts.items():
        merged[level_name(value)] += n
    repeated = sorted((-n, level) for level, n in merged.items() if n > 1)
    if -sum(n for n, _ in repeated) < 0.05 * merged.total():
        return Levels(())  # identifiers, of which a few happen to recur
    return Levels(tuple(level for _, level in repeated))


def _find_dates(counts: Counter) -> Dates | None:
    def count_dates(day_first: bool) -> int:
        return sum(n for value, n in counts.items() if parse_date(value, day_first))

    n_dates, day_first = count_dates(False), False
    if 0 < n_dates < counts.total() or (not n_dates and parse_date(next(iter(counts), ""), True)):
        n_dates, day_first = max((n_dates, False), (count_dates(True), True), key=lambda c: c[0])
    if 2 * n_dates <= counts.total():
        return None
    moments = (parse_date(value, day_first) for value in counts)
    zone = next((moment.tzinfo for moment in moments if moment and moment.tzinfo), None)
    return Dates(zone, day_first, has_words=n_dates < counts.total())


def _is_free_text(counts: Counter) -> bool:
    """Many different strings, most of them of several words, or in a script without spaces."""

    def is_phrase(text: str) -> bool:
        return " " in text or (len(text) > 3 and sum(c > "\u0e00" for c in text[:8]) > 3)

    varied = len(counts) >= _FEWEST_TEXTS or 2 * len(counts) > counts.total() > 8
    return varied and 2 * sum(is_phrase(str(value)) for value in counts) > len(counts)
