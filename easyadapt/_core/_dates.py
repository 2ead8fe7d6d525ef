"""One date as people write it: in any order, with a short year, a month's name or a time zone."""

import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import Any

import numpy as np
from dateutil import parser

#: By default, the last year that two digits can stand for.
LAST_YEAR = 2069
#: Where the year, the month and the day stand: month first, day first, year first.
_ORDERS = ((2, 0, 1), (2, 1, 0), (0, 1, 2))
#: The one form whose order dateutil would have to guess.
THREE_NUMBERS = re.compile(r"(?<![\d:./-])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
#: Days and months that would pass for numbers: 20240131 and 01.2024.
_NUMERAL = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d|(0[1-9]|1[0-2])\.(19|20)\d\d")
_PLAIN = re.compile(r"\d+[-/.]\d+[-/.]\d+([ T][\d:.+Z-]+)?")
#: From forms that dateutil misreads or refuses, to ones that it reads.
_REWRITES: list[tuple[str, Any]] = [
    (r" ?(\(\D*\)|\[\D*\]|\b[a-z]+/[a-z_]+|\buhr)$|\bgmt(?=[+-]\d{4})", ""),  # names of zones
    (r"^(\d{4})(\d\d)(\d\d)$|^(\d{4})[_年](\d\d?)[_月](\d\d?)日?", r"\1\4-\2\5-\3\6"),
    (r"^(\d\d)\.(\d{4})$|^(\d{4})m(\d\d)$", r"\2\3-\1\4"),
    (r"^(\d\d?) (\d\d?) (\d{4})\b", r"\1/\2/\3"),
    (r"(?<=/\d{4}):", " "),  # a web server's log
    (r"^([^\W\d]{3,})-(\d\d)$", r"1 \1 \2"),  # a spreadsheet's months
    (r"^q([1-4])[ /'-]+(\d\d)$", r"q\1 20\2"),
    (r"^([qh][1-4])[ /-]?(\d{4})$", r"\2\1"),
    (r"^(\d{4})[ -]?q([1-4])$", lambda found: f"{found[1]}-{3 * int(found[2]) - 2:02}"),
    (r"^(\d{4})[ -]?h([12])$", lambda found: f"{found[1]}-{6 * int(found[2]) - 5:02}"),
]
#: dateutil takes UTC+5 for five hours behind UTC, as POSIX does and people do not.
_NAMED_OFFSET = re.compile(
    r"(:\d\d(?:[.,]\d+)?|[ap]m) ?\(?(?![ap]m)[a-z]{2,5} ?([+-]) ?(\d[\d:]*)\)?", re.IGNORECASE
)
_LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt", "sv")
_NO_DATE = (None, None, None)

Moments = tuple[datetime | None, ...]


def parse_date(value: Any, last_year: int = LAST_YEAR, respell: bool = True) -> Moments:
    """The moment that a value means in each order, or None. A period stands for its start.

    Without ``respell``, offsets and the names of months go to dateutil as they are written.
    """
    value = getattr(value, "start_time", value)
    if isinstance(value, date):
        return (value if isinstance(value, datetime) else datetime(*value.timetuple()[:3]),) * 3
    value = f"{value:.0f}" if is_numeral_of_a_date(value) and not isinstance(value, str) else value
    if not isinstance(value, str) or len(value) > 80:
        return _NO_DATE
    if not _PLAIN.fullmatch(value):
        value = _respell(value) if respell else value
        for pattern, plainer in _REWRITES:
            value = re.sub(pattern, plainer, value, flags=re.IGNORECASE)
    if not (found := THREE_NUMBERS.search(value)):
        return (_parse_in_one_order(value, last_year),) * 3
    # dateutil reads the time and the zone around a date that stands in for this one.
    clock = _parse_in_one_order(value.replace(found[0], "2000-01-01"), last_year)
    fields, moments = (found[1], found[3], found[4]), list[datetime | None](_NO_DATE)
    for position, order in enumerate(_ORDERS):
        year, month, day = (fields[place] for place in order)
        with suppress(ValueError):
            if clock and len(year) > 1:
                full_year = int(year) if len(year) == 4 else _in_century(int(year), last_year)
                moments[position] = clock.replace(full_year, int(month), int(day))
    return tuple(moments)


def is_numeral_of_a_date(value: Any) -> bool:
    """Whether it is a day or a month that would pass for a number, as text or not."""
    is_number = isinstance(value, int | float | np.integer | np.floating)
    if is_number and 1e7 < value < 1e8 and not value % 1:
        value = f"{value:.0f}"
    return isinstance(value, str) and _NUMERAL.fullmatch(value) is not None


def _parse_in_one_order(text: str, last_year: int) -> datetime | None:
    with suppress(ValueError, OverflowError):
        if text[4:5] == "-" and text[:4].isdecimal():  # a week's period ends after a slash
            return parser.isoparse(text.partition("/")[0])
    words = re.findall(r"\d+|[^\W\d]+", text)
    has_full_year = any(len(word) == 4 and word.isdecimal() for word in words)
    # dateutil would also make dates of numbers, and of ranges such as "12-34".
    if len(words) < 3 - has_full_year or (re.fullmatch(r"[\d.,]+", text) and len(words) == 2):
        return None
    try:
        moment = parser.parse(text, _month_names(), default=datetime.min, tzinfos=_read_zone)
    except (ValueError, OverflowError):
        return None
    if not has_full_year and moment.year > 1 and any(word.isalpha() for word in words):
        return moment.replace(year=_in_century(moment.year, last_year))
    return moment if has_full_year and moment.year >= 1600 else None


def _respell(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    text = _NAMED_OFFSET.sub(r"\1 \2\3", text)
    return re.sub(r"[^\W\d]{3,}", lambda word: _short_months().get(_bare(word[0]), word[0]), text)


@cache
def _short_months() -> dict[str, str]:
    """Each start of a month's name that no other month has, and that month in English."""
    from babel.dates import get_month_names

    months = defaultdict(set, mrz={3}, maerz={3}, janner={1}, setiembre={9})
    for language in _LANGUAGES:
        for month, name in get_month_names(locale=language).items():
            for end in range(3, len(name) + 1):
                months[_bare(name)[:end]].add(month)
    english = parser.parserinfo.MONTHS
    return {start: english[min(of) - 1][0] for start, of in months.items() if len(of) == 1}


@lru_cache(maxsize=1024)
def _bare(word: str) -> str:
    return unicodedata.normalize("NFD", word).encode("ascii", "ignore").decode().lower()


@cache
def _month_names() -> parser.parserinfo:
    from babel.dates import get_day_names, get_month_names

    names = [get_month_names(n, locale=tag) for n in ("wide", "abbreviated") for tag in _LANGUAGES]
    days = [
        name.split("-")[0] for tag in _LANGUAGES[1:] for name in get_day_names(locale=tag).values()
    ]

    class Names(parser.parserinfo):
        JUMP = [*parser.parserinfo.JUMP, "de", "feira", *days]  # noqa: RUF012
        MONTHS = [tuple(each[month].rstrip(".") for each in names) for month in range(1, 13)]  # noqa: RUF012

    return Names()


def _read_zone(name: str | None, offset: int | None) -> tzinfo | None:
    """An abbreviation such as "CST" names several zones, so its time is taken as it is written."""
    return None if offset is None else timezone(timedelta(seconds=offset))


def _in_century(year: int, last_year: int) -> int:
    return last_year - (last_year - year) % 100
