"""A column of dates: each domain's order of day and month, its century and its time zone."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from easyadapt._core import LAST_YEAR, THREE_NUMBERS, parse_date
from easyadapt._features._cells import Cells
from easyadapt._features._numbers import Notations, OtherWords, is_ambiguous
from easyadapt._stored import stored_as


@stored_as("dates")
@dataclass(frozen=True)
class Dates:
    """Moments on the clock of one time zone."""

    zone: str | int | None = None  # a name, or seconds east of UTC
    offsets: tuple[int, ...] = ()  # if fit saw several zones: theirs, for the hour as written
    last_year: int = LAST_YEAR  # that two digits can stand for
    notations: Notations = field(default_factory=Notations)
    words: OtherWords = field(default_factory=OtherWords)
    respells: bool = True  # see `parse_date`

    @staticmethod
    def can_read(value: Any) -> bool:
        return any(parse_date(value))

    @classmethod
    def fit(cls, cells: Cells) -> "tuple[Dates, np.ndarray]":
        """The reader, and each row's date as it is written."""
        parsed = [parse_date(value) for value in cells.values]
        notations = Notations.fit(cells, readings := _as_array(parsed), _usual_order)
        picks = notations.pick(cells, readings, _usual_order)
        pairs = dict.fromkeys(zip(cells.index.tolist(), picks.tolist(), strict=True))
        moments = [(cells.values[value], parsed[value][order]) for value, order in pairs]
        short_years = [m.year for text, m in moments if m and str(m.year) not in str(text)]
        full_years = [m.year for text, m in moments if m and str(m.year) in str(text)]
        zoned = [moment for _, moment in moments if moment and moment.tzinfo]
        zones = Counter(map(_zone_of, zoned))
        reader = cls(
            zone=max(zones, key=zones.__getitem__, default=None),
            offsets=tuple(sorted(set(map(_offset, zoned)))) if len(zones) > 1 else (),
            last_year=_last_year(short_years, full_years) if short_years else cls.last_year,
            notations=notations,
        )
        return reader, readings[picks, cells.index]

    def read(self, cells: Cells) -> dict[str, np.ndarray]:
        if cells.values.dtype.kind == "M":
            moments = written = cells.values[cells.index]
        else:
            cells = cells.as_objects()
            parsed = [parse_date(value, self.last_year, self.respells) for value in cells.values]
            readings = _as_array(parsed)
            picks = self.notations.pick(cells, readings, _usual_order), cells.index
            moments = written = readings[picks]
            self.words.check(cells, np.isnat(moments), "dates")
            if self.zone is not None:
                zone = _as_tzinfo(self.zone)
                moments = _as_array([[_on_clock(m, zone) for m in each] for each in parsed])[picks]
                is_known = [any(m and _offset(m) in self.offsets for m in each) for each in parsed]
                written = np.where(np.array(is_known)[cells.index], written, moments)
        if not self.offsets:
            return {cells.name: moments}
        hours = (written - written.astype("datetime64[D]")) / np.timedelta64(1, "h")
        return {cells.name: moments, f"{cells.name} (local hour)": hours}


def calendar_features(name: str, moments: np.ndarray) -> dict[str, np.ndarray]:
    """The passing of time, in days, and the calendar's cycles."""
    days, one_day = moments.astype("datetime64[D]"), np.timedelta64(1, "D")
    epoch = np.datetime64("1970-01-01")  # a Thursday
    return {
        name: (moments - epoch) / one_day,
        f"{name} (day of year)": (days - days.astype("datetime64[Y]")) / one_day,
        f"{name} (day of month)": (days - days.astype("datetime64[M]")) / one_day,
        f"{name} (weekday)": ((days - epoch) / one_day + 3) % 7,
        f"{name} (hour)": (moments - days) / np.timedelta64(1, "h"),
    }


def _last_year(short: list[int], full: list[int]) -> int:
    """Cut the century half of one after the full years, or where the short ones leave room."""
    if len(full) >= 5:
        return int(np.median(full)) + 49
    seen = np.unique(np.array(short) % 100)
    steps = np.diff(seen, append=seen[0] + 100)
    return 2000 + int(seen[steps.argmax()] + steps.max() // 2) % 100


def _usual_order(options: np.ndarray, values: np.ndarray, readings: np.ndarray) -> np.ndarray:
    month_first, day_first, year_first = options
    is_open = is_ambiguous(readings[options])
    if not is_open.any():
        return options
    mark = found[2] if (found := THREE_NUMBERS.search(values[is_open][0])) else "/"
    dates = [days[~np.isnat(days)] for days in readings[:, is_open]]
    n_years = np.array([len(np.unique(days.astype("datetime64[Y]"))) for days in dates])
    if year_first:  # days that are taken for years spread over decades
        others = n_years[:2][options[:2]].min()
        if 2 * n_years[2] < others:
            return np.array([False, False, True])
        year_first = mark == "-" and n_years[2] <= 2 * others
    if month_first and day_first:
        # Nobody puts the month first between points; and monthly data has one day of the month.
        n_days = [len(np.unique(day.astype("M8[D]") - day.astype("M8[M]"))) for day in dates[:2]]
        is_monthly = n_years[0] > 1 and min(n_days) == 1 < max(n_days) - 1
        month_first = mark != "." and not (is_monthly and n_days[1] == 1)
        day_first = not (month_first and is_monthly)
    return np.array([month_first, day_first, year_first])


def _as_array(parsed: list[Any]) -> np.ndarray:
    """The times as written, of shape (orders, values)."""
    naive = [m.replace(tzinfo=None) if m and m.tzinfo else m for each in parsed for m in each]
    return np.array(naive, dtype="datetime64[us]").reshape(-1, 3).T


def _offset(moment: datetime) -> int:
    """Seconds east of UTC."""
    return int((moment.utcoffset() or timedelta()).total_seconds())


def _zone_of(moment: datetime) -> Any:
    name = getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)
    return name or _offset(moment)


def _as_tzinfo(zone: str | int) -> tzinfo:
    return ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(seconds=zone))


def _on_clock(moment: datetime | None, zone: tzinfo) -> datetime | None:
    if moment is None or moment.tzinfo is None or moment.year in (1, 9999):
        return moment
    return datetime.fromtimestamp(moment.timestamp(), zone)
