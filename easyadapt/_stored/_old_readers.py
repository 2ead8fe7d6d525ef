"""How models of format 2 read a table's cells. Their trees were grown on just these readings."""

import re
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from easyadapt._stored._format import stored_as

_GAP_WORDS = "? - -- . na n/a #n/a <na> nan nat none null missing unknown"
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
                and str(value).lower() not in _GAP_WORDS.split()
            ):
                cells.refuse(f"held {self.kind.lower()} in fit, but now holds {value!r:.50}.")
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
