"""How models of earlier formats read a table's cells. They were fitted on just these readings."""

import re
import unicodedata
from dataclasses import replace
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from easyadapt._stored._format import stored_as

_MISSING_WORDS = "? - -- . na n/a #n/a <na> nan nat none null missing unknown"
_NUMBER = (
    r"([+-]?)[$€£]? ?((?:\d{1,3}(?:,\d{3})+|\d+|(?=\.\d))(?:\.\d*)?(?:e[+-]?\d+)?|inf|infinity) ?%?"
)
_CLOCK = r"(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DATE = (
    r"(\d{4}|\d\d?)[-/.](\d\d?)(?:[-/.](\d{4}|\d\d?))?"
    rf"(?:[t ]{_CLOCK} ?([ap]m)? ?(?:(z|utc)|([+-])(\d\d):?(\d\d)?)?)?"
)


@stored_as("reader of format 2")
class OldReader:
    kind: str
    levels: tuple[str, ...]
    has_words: bool
    day_first: bool
    zone: Any

    def read(self, cells: Any) -> dict[str, np.ndarray]:
        if self.kind in ("Levels", "Ranks"):
            codes = {level: position for position, level in enumerate(self.levels)}
            other = len(codes) if self.kind == "Levels" else None
            return {cells.name: cells.map(lambda value: codes.get(_level(value), other), float)}
        dtype = np.dtype(float if self.kind == "Numbers" else "datetime64[us]")
        if cells.values.dtype == dtype:
            return {cells.name: cells.values[cells.index]}

        def parse(value: Any) -> Any:
            found = _number(value) if self.kind == "Numbers" else self._moment(value)
            if (
                found is None
                and not self.has_words
                and str(value).lower() not in _MISSING_WORDS.split()
            ):
                rows = cells.map(lambda other: other == value, bool)
                cells.refuse(rows, f"held {self.kind.lower()} in fit, but now holds {{}}.")
            return found

        return {cells.name: cells.map(parse, dtype)}

    def _moment(self, value: Any) -> datetime | None:
        if isinstance(value, date) and not isinstance(value, datetime):
            return datetime(value.year, value.month, value.day)
        moment = value if isinstance(value, datetime) else _date(str(value).lower(), self.day_first)
        if moment and moment.tzinfo and self.zone:
            moment = moment.astimezone(self.zone)
        return moment and moment.replace(tzinfo=None)


def _number(value: Any) -> float | None:
    if isinstance(value, Real | Decimal):
        return float(Decimal(value) if isinstance(value, int) else value)
    if not isinstance(value, str | time):
        return value.total_seconds() if isinstance(value, timedelta) else None
    text = str(value).lower().replace("\u2212", "-")
    if match := re.fullmatch(_NUMBER, text):
        return float(match[1] + match[2].replace(",", ""))
    if match := re.fullmatch(rf"(?:(-?\d+) days?,? ?\+?)?(?:{_CLOCK})?", text):
        return float(np.dot([float(part or 0) for part in match.groups()], [86400, 3600, 60, 1]))
    return {"true": 1.0, "false": 0.0}.get(text)


def _date(text: str, day_first: bool) -> datetime | None:
    for form in rf"(?P<day>\d\d?)[ -]{_MONTH}", rf"{_MONTH} (?P<day>\d\d?)":
        if named := re.match(rf"(?:[a-z]{{3,9}},? )?{form},?[ -](?P<year>\d{{4}}),?", text):
            position = _MONTHS.index(named["month"]) + 1
            text = f"{named['year']}-{position}-{named['day']}{text[named.end() :]}"
    if not (match := re.fullmatch(_DATE, text)):
        return None
    year, month, day, hour, minute, second, half, utc, sign, hours, minutes = match.groups()
    if len(year) < 4 and len(day or "") == 4:
        year, month, day = (day, month, year) if day_first else (day, year, month)
    elif len(year) < 4 or (day is None and "." in match[0]):
        return None
    hour = int(hour or 0) if half is None else int(hour) % 12 + 12 * (half == "pm")
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    try:
        zone = timezone(-offset if sign == "-" else offset) if utc or sign else None
        moment = datetime(int(year), int(month), int(day or 1), hour, int(minute or 0), tzinfo=zone)
        return moment + timedelta(seconds=float(second or 0))
    except (ValueError, OverflowError):
        return None


def _level(value: Any) -> str:
    number = None if isinstance(value, str) and ":" in value else _number(value)
    if number is None or abs(number) >= 2**53:
        return str(value)
    return str(int(number)) if number.is_integer() else repr(number)


# Format 3. These stand in for today's readers, or for parts of them, where the two differ.

_MISSING_IN_FORMAT_3 = {*_MISSING_WORDS.split(), "n.a.", "–", "—", "??", "undefined", "(blank)"}
_MISSING_IN_FORMAT_3 |= {"<null>", "\\n", "#nv", "#value!", "n.a", "k.a.", "n/d"}


@stored_as("notations of format 3")
class BatchNotations:
    """Lets a batch's other values show which notation an ambiguous one is in."""

    usual: np.ndarray | None
    extent: Any  # of numbers

    def pick(self, cells: Any, readings: np.ndarray, tie_break: Any) -> np.ndarray:
        is_valid = readings == readings
        picks = is_valid.argmax(axis=0)[cells.index]
        if not _is_ambiguous(readings).any():
            return picks
        usual = np.ones((1, len(readings)), dtype=bool) if self.usual is None else self.usual
        for code, rows in cells.by_domain():
            present, counts = np.unique(cells.index[rows], return_counts=True)
            fitted, found = usual[code if code < len(usual) - 1 else -1], readings[:, present]
            failures = (is_valid[:, present].any(axis=0) & ~is_valid[:, present]) @ counts
            shown = failures <= 10 * failures.min()
            options = fitted & shown if (fitted & shown).any() else fitted | shown
            if (failures.min() == 0 or shown.sum() == 1) and (fitted & shown).any():
                options = self._break_tie(options, cells.values[present], found, tie_break)
            is_open = _is_ambiguous(readings[options])[cells.index] & (cells.domains == code)
            cells.refuse(is_open, "holds {}, which has two meanings. Write it as in fit.")
            preferred = np.argsort(~(shown if is_open.any() else options), kind="stable")
            picks[rows] = preferred[is_valid[preferred][:, cells.index[rows]].argmax(axis=0)]
        return picks

    def _break_tie(self, options: Any, values: Any, readings: Any, of_dates: Any) -> np.ndarray:
        if readings.dtype != float:
            return np.asarray(of_dates(options, values, readings))
        sizes = np.abs(readings[:, _is_ambiguous(readings[options])])
        if not sizes.size:
            return np.asarray(options)
        if is_open := self.usual is None or self.usual.all():
            is_like = (self.extent.low <= sizes) & (sizes <= self.extent.high)
            is_like &= self.extent.has_fractions | (sizes % 1 == 0)
            if (fits := 2 * is_like.sum(axis=1) > sizes.shape[1]).sum() == 1:
                return np.asarray(fits)
        least = 1 if sizes.shape[1] >= 30 else 100
        whole = values[(readings[0] == readings[1]) & (np.abs(readings[0]) >= least)]
        is_larger = (sizes == sizes.max(axis=0)).all(axis=1)
        if sum(isinstance(value, str) for value in whole) >= 3 and is_larger.any():
            options = is_larger
        return np.array([True, False] if is_open and options.all() else options)


@stored_as("stray words")
class StrayWords:
    recurring: tuple[str, ...]
    others_have_digits: bool
    any_at_all: bool

    @property
    def forms(self) -> bool:
        return self.any_at_all

    def check(self, cells: Any, is_unread: np.ndarray, held: str) -> None:
        def is_unlike(value: Any) -> bool:
            word = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
            if word in self.recurring or word in _MISSING_IN_FORMAT_3 or _is_error_mark(word):
                return False
            return not (self.others_have_digits if re.search(r"\d", word) else self.any_at_all)

        if is_unread.any():
            rows = is_unread & cells.map(is_unlike, bool)
            cells.refuse(rows, f"held {held} in fit, but now holds {{}}. Write it as in fit.")


@stored_as("numbers of format 3")
class UncasedNumbers:
    """Ignores the case of units, and takes a batch with one large number for percentages."""

    reader: Any

    def read(self, cells: Any) -> dict[str, np.ndarray]:
        reader = self.reader
        numbers, is_bare = reader.parse(_uncased(cells))
        if reader.words is not None and cells.values.dtype != float:
            held = f"numbers in {reader.unit!r}" if reader.unit else "numbers"
            reader.words.check(cells, np.isnan(numbers), held)
        sizes = np.nan_to_num(np.abs(np.where(is_bare, numbers, 0)))
        if reader.unit == "%" and sizes.max() <= max(1, reader.extent.high / 100):
            cells.refuse(sizes > 0, "held percentages in fit, but now holds the bare number {}.")
        return {cells.name: numbers}


@stored_as("categories of format 3")
class UncasedCategories:
    """Ignores the case of units, and knows neither Y for yes nor most of a spreadsheet's errors."""

    names: tuple[str, ...]
    uncased: Any  # today's categories, of the names in lower case

    def read(self, cells: Any) -> dict[str, np.ndarray]:
        codes = self.look_up(cells)
        if self.uncased.rare is not None and (codes == len(self.names)).any():
            self.uncased.read(_uncased(cells))  # which refuses initials, and warns of the rest
        return {cells.name: codes}

    def look_up(self, cells: Any) -> np.ndarray:
        exact = {name: position for position, name in enumerate(self.names)}

        def code(value: Any) -> float | None:
            if not isinstance(value, str) or value in exact:
                return exact.get(value)
            is_unknown = _is_error_mark(value) and value.lower() not in _MISSING_IN_FORMAT_3
            if self.uncased.rare is None and value.lower() not in self.uncased.names:
                is_unknown |= value.lower() in ("y", "n")
            return len(self.names) if is_unknown else None

        codes = cells.map(code, float)
        return np.where(np.isnan(codes), self.uncased.look_up(_uncased(cells)), codes)

    def spelling(self, code: int, value: Any) -> str:
        return self.names[code]


def _uncased(cells: Any) -> Any:
    if cells.values.dtype != object:
        return cells
    values = (value.casefold() if isinstance(value, str) else value for value in cells.values)
    return replace(cells, values=np.fromiter(values, dtype=object))


def _is_error_mark(text: str) -> bool:
    return re.fullmatch(r"#(\S+[!?]|n/\w|getting_data|#+)|err:\d+", text.lower()) is not None


def _is_ambiguous(readings: np.ndarray) -> np.ndarray:
    return np.asarray(np.fmax.reduce(readings) > np.fmin.reduce(readings))
