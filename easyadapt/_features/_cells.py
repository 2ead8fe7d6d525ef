"""The cells of a table, whatever holds it, and what a cell means as a number, a date or a level.

A value means the same in every dtype: ``7``, ``7.0`` and ``"7"`` are one number and one level.
So a column may come back with another dtype, as it does from a file with one more gap.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

_GAP_WORDS = frozenset(
    ["?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"]
) | {"missing", "unknown"}
_TRUTH = {"true": 1.0, "false": 0.0}
_NUMBER = re.compile(
    r"([+-]?)[$€£]? ?((?:\d{1,3}(?:,\d{3})+|\d+|(?=\.\d))(?:\.\d*)?(?:e[+-]?\d+)?|inf|infinity) ?%?"
)
_CLOCK = r"(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?"
_DURATION = re.compile(rf"(?:(-?\d+) days?,? ?\+?)?(?:{_CLOCK})?")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_NAMED_DATES = [
    re.compile(rf"(?:[a-z]{{3,9}},? )?{day_and_month},?[ -](?P<year>\d{{4}}),?")
    for day_and_month in (rf"(?P<day>\d\d?)[ -]{_MONTH}", rf"{_MONTH} (?P<day>\d\d?)")
]
_DATE = re.compile(
    r"(\d{4}|\d\d?)[-/.](\d\d?)(?:[-/.](\d{4}|\d\d?))?"
    rf"(?:[t ]{_CLOCK} ?([ap]m)? ?(?:(z|utc)|([+-])(\d\d):?(\d\d)?)?)?"
)


@dataclass(frozen=True)
class Cells:
    """One column. Row ``i`` holds ``values[index[i]]``, so a repeated value is parsed once.

    ``values`` holds floats, naive ``datetime64`` or objects, among which a gap is None.
    ``order`` is None unless the dtype is categorical; then it lists the levels, if ordered.
    """

    values: np.ndarray
    index: np.ndarray
    order: tuple[Any, ...] | None = None

    def as_objects(self) -> "Cells":
        """The same column as its distinct Python values."""
        if self.values.dtype == object:
            return self
        distinct, index = np.unique(self.values, return_inverse=True)
        values = distinct.astype(object)
        values[distinct != distinct] = None
        return Cells(values, index[self.index], self.order)

    def map(self, parse: Callable[[Any], Any], dtype: Any = object) -> np.ndarray:
        """``parse`` of each row's value, with gaps left as gaps."""
        cells = self.as_objects()
        parsed = [None if value is None else parse(value) for value in cells.values]
        return np.array(parsed, dtype=dtype)[cells.index]

    def counts(self) -> Counter:
        """How many rows hold each value, without the gaps."""
        cells = self.as_objects()
        counts = np.bincount(cells.index, minlength=len(cells.values)).tolist()
        return Counter({v: n for v, n in zip(cells.values, counts, strict=True) if v is not None})


def frame_cells(X: Any, names: list[Any]) -> list[Cells]:
    frame = nw.from_native(X, eager_only=True)
    return [_series_cells(frame.get_column(name)) for name in names]


def _series_cells(series: Any) -> Cells:
    dtype = series.dtype
    is_number = (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)) or dtype.is_float()
    if is_number or dtype == nw.Duration or (dtype == nw.Datetime and dtype.time_zone is None):
        return array_cells(series.to_numpy())
    order = None
    if dtype in (nw.Categorical, nw.Enum):
        # Older polars calls any category ordered, by where its levels first appear.
        is_polars = series.implementation.is_polars()
        ordered = dtype == nw.Enum if is_polars else nw.is_ordered_categorical(series)
        order = tuple(series.cat.get_categories().to_list()) if ordered else ()
    return _object_cells(series.to_list(), order)


def array_cells(values: np.ndarray) -> Cells:
    kind, rows = values.dtype.kind, np.arange(len(values))
    if kind in "biuf":
        return Cells(values.astype(float, copy=False), rows)
    if kind == "m":
        return Cells(values / np.timedelta64(1, "s"), rows)
    if kind == "M":
        return Cells(values.astype("datetime64[us]"), rows)
    return _object_cells(values.tolist(), None)


def _object_cells(items: list[Any], order: tuple[Any, ...] | None) -> Cells:
    seen: dict[Any, int] = {}
    try:
        index = [seen.setdefault(item, len(seen)) for item in items]
    except TypeError:  # lists and dictionaries in cells are read as their text
        return _object_cells([_hashable(item) for item in items], order)
    distinct: dict[Any, int] = {}
    merged = [distinct.setdefault(_tidy(item), len(distinct)) for item in seen]
    values = np.fromiter(distinct, dtype=object, count=len(distinct))
    return Cells(values, np.array(merged, dtype=np.intp)[index], order)


def _hashable(item: Any) -> Any:
    if isinstance(item, list | np.ndarray):
        return " ".join(map(str, item))
    return item if isinstance(item, Hashable) and not isinstance(item, tuple) else str(item)


def _tidy(item: Any) -> Any:
    """None for every kind of gap, and plain Python values for the rest."""
    if isinstance(item, complex):
        raise ValueError("Complex data not supported. Give the real and imaginary parts apart.")
    if isinstance(item, bytes):
        item = item.decode(errors="replace")
    if isinstance(item, str):
        return item.strip() or None
    if item is None or type(item).__name__ == "NAType" or item != item:
        return None
    if isinstance(item, np.datetime64):
        return item.astype("datetime64[us]").item()
    if isinstance(item, np.timedelta64):
        return item / np.timedelta64(1, "s")
    return item.item() if isinstance(item, np.generic) else item


def is_gap_word(value: Any) -> bool:
    """Whether this is how files mark a missing number or date."""
    return isinstance(value, str) and value.lower() in _GAP_WORDS


def parse_number(value: Any) -> float | None:
    """The value as a number, with durations and times of day in seconds; None if it is none."""
    if isinstance(value, Real | Decimal):
        return float(Decimal(value) if isinstance(value, int) else value)  # which cannot overflow
    if isinstance(value, timedelta):
        return value.total_seconds()
    if not isinstance(value, str | time):
        return None
    text = str(value).lower().replace("\u2212", "-")
    if match := _NUMBER.fullmatch(text):
        return float(match[1] + match[2].replace(",", ""))
    if match := _DURATION.fullmatch(text):
        return float(np.dot([float(part or 0) for part in match.groups()], [86400, 3600, 60, 1]))
    return _TRUTH.get(text)


def parse_date(value: Any, day_first: bool = False) -> datetime | None:
    """The value as a moment, with its time zone if it has one; None if it is no date."""
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    text = str(value).lower()
    for pattern in _NAMED_DATES:
        if named := pattern.match(text):
            position = _MONTHS.index(named["month"]) + 1
            text = f"{named['year']}-{position}-{named['day']}{text[named.end() :]}"
    match = _DATE.fullmatch(text)
    if not match:
        return None
    year, month, day, hour, minute, second, half, utc, sign, hours, minutes = match.groups()
    if len(year) < 4:
        if len(day or "") < 4:
            return None
        year, month, day = (day, month, year) if day_first else (day, year, month)
    elif day is None and "." in match[0]:
        return None  # a decimal number
    hour = int(hour or 0) if half is None else int(hour) % 12 + 12 * (half == "pm")
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    try:
        zone = timezone(-offset if sign == "-" else offset) if utc or sign else None
        moment = datetime(int(year), int(month), int(day or 1), hour, int(minute or 0), tzinfo=zone)
        return moment + timedelta(seconds=float(second or 0))
    except (ValueError, OverflowError):
        return None


def level_name(value: Any) -> str:
    """One spelling for each level: 7, 7.0 and "007" are all "7"."""
    number = None if isinstance(value, str) and ":" in value else parse_number(value)
    if number is None or abs(number) >= 2**53:  # long codes differ in digits that floats lose
        return str(value)
    return str(int(number)) if number.is_integer() else repr(number)
