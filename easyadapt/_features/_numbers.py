"""Numbers as people write them, and the notation in which each domain writes a column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import time, timedelta
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from babel.numbers import is_currency
from dateutil import parser

from easyadapt._core import fold_text, is_missing_word, list_values, warn_of_unseen
from easyadapt._features._cells import Cells
from easyadapt._features._people import digest
from easyadapt._stored import stored_as

#: Narrows the notations that can read some values, by what people usually write.
TieBreak = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
#: A notation is ruled out if it fails on this many times as many cells as another does.
_CLEARLY_WORSE = 10
_ADVICE = "Write numbers in one way and dates year first, or convert the column's dtype."
_TWO_MEANINGS = f"holds {{}}, which has two meanings. {_ADVICE}"

#: Parts a numeral from what stands around it.
_AROUND = re.compile(
    r"(\D*?)([.,]?\d(?:[\d.,' ]*\d)?(?:[eE][+-]?\d+)?)(?:[.,]-+|\.)?"
    r"(\D*?[23]?\)?| [^\d/.,:-][^/ ]{0,5}/\S{1,12})"  # a unit may have digits, as l/100km has
)
#: A numeral with a decimal point, whose digits may be grouped in threes or as in India.
_GROUPED = r"[1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?([, ']\d\d)+[, ']\d{3}"
_WITH_POINT = re.compile(rf"\d*(\.\d+)?([eE].+)?|({_GROUPED})(\.\d+)?")
_WITH_COMMA = re.compile(r"\d*(,\d+)?([eE].+)?|[1-9]\d{0,2}([. ']\d{3})+(,\d+)?")
#: Texts are only parsed up to some length, unless they are nothing but a numeral.
_LONG_NUMERAL = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?")
#: The letters of a unit symbol whose case tells milli from mega, bits from bytes and so on.
_CASED = re.compile(
    r"^(?!(?-i:MG|MM))[mpn](?=([wvajnfhstlgmω]|[wa]h|hz|pa|ev|sv|gy|bq|ohm|i?b\w*)?(/|$))"
    r"|^[gst]$|^c(?=al$)|(^|(?<=[kmgtpi]))b(?=(ps)?(/|$))",
    re.IGNORECASE,
)
#: Dashes, marks and invisible characters, as the patterns above expect them.
_PLAIN_MARKS = str.maketrans(
    "\u2010\u2011\u2012\u2013\u2014\u2212’\u066b\u066c", "------'.,", "\u200b\u200e\u200f\ufeff"
)
_CURRENCIES = ("kr", "fr", "rs", "rp", "rm", "zł", "kč", "ft", "lei")
_SAME_UNIT = {"eur": "€", "euro": "€", "gbp": "£", "yr": "year", "hr": "hour"}
_DURATION = re.compile(r"(?:(-?\d+) days?,? ?\+?)?(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?")
_SPELT_OUT = {"true": 1.0, "false": 0.0}
_SPELT_OUT |= {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
_NO_NUMBER = (np.nan, np.nan, "")
#: Fewer numbers than this before a word, as in "3 or more", do not make it a unit.
_FEWEST_WITH_A_UNIT = 3
#: With more endings, or fewer values, these are codes such as seats or sizes, not measurements.
_MOST_UNITS, _FEWEST_MEASUREMENTS = 4, 30
_FEWEST_FOR_AN_EXTENT = 10


@stored_as("notations")
@dataclass(frozen=True)
class Notations:
    """How each domain writes a column of numbers or dates, to which new rows are held.

    The masks have a row for each domain, and a last one for any other. By default, all is open.
    ``readings`` has a row for each notation, such as day first and month first, and a column for
    each distinct value. It is NaN where that notation cannot read the value.
    """

    usual: np.ndarray | None = None  # the notations that the domain may have
    tolerated: np.ndarray | None = None  # those that may read a value which the usual ones cannot

    @classmethod
    def fit(cls, cells: Cells, readings: np.ndarray, tie_break: TieBreak) -> "Notations":
        usual = np.ones((cells.domains.max() + 2, len(readings)), dtype=bool)
        tolerated, is_consistent = usual.copy(), np.ones(len(usual), dtype=bool)
        is_mixed = np.zeros(len(cells.index), dtype=bool)
        for code, rows in cells.by_domain():
            present, counts = np.unique(cells.index[rows], return_counts=True)
            found = readings[:, present]
            is_valid = found == found
            failures = (is_valid.any(axis=0) & ~is_valid) @ counts
            usual[code] = failures <= _CLEARLY_WORSE * failures.min()
            is_consistent[code] = failures.min() == 0 or usual[code].sum() == 1
            if is_consistent[code]:
                usual[code] = tie_break(usual[code], cells.values[present], found)
            else:
                is_mixed[rows] = is_ambiguous(readings[usual[code]])[cells.index[rows]]
            if failures.any() or is_ambiguous(found).any():  # else it shows no notation at all
                tolerated[code] = is_valid[:, ~is_valid[usual[code]].any(axis=0)].any(axis=1)
        cells.refuse(is_mixed, _TWO_MEANINGS)
        if (common := usual[is_consistent].all(axis=0)).any():
            usual[is_consistent] = common
        return cls(usual, tolerated)

    @property
    def are_open(self) -> bool:
        """Whether fit saw nothing that speaks for a notation."""
        return self.usual is None or bool(self.usual.all())

    def pick(self, cells: Cells, readings: np.ndarray, tie_break: TieBreak) -> np.ndarray:
        """The notation to read each row in, from its value and its domain alone."""
        of_rows = readings[:, cells.index]
        options = is_valid = of_rows == of_rows
        if self.usual is not None and self.tolerated is not None:
            domains = np.minimum(cells.domains, len(self.usual) - 1)
            options = is_valid & self.usual[domains].T
            is_unusual = is_valid.any(axis=0) & ~options.any(axis=0)
            cells.refuse(
                is_unusual & ~(is_valid & self.tolerated[domains].T).any(axis=0),
                "holds {}, which is not written as that domain's values were in fit, so others "
                f"like it would be misread. {_ADVICE}",
            )
            options[:, is_unusual] = is_valid[:, is_unusual]
        first = of_rows[options.argmax(axis=0), np.arange(len(cells.index))]
        is_open = (options & (of_rows != first)).any(axis=0)
        settled: dict[tuple[int, int], tuple[np.ndarray, bool]] = {}
        for row in np.flatnonzero(is_open):
            if (key := (cells.index[row], cells.domains[row])) not in settled:
                left = tie_break(options[:, row], cells.values[[key[0]]], of_rows[:, [row]])
                settled[key] = left, len(set(of_rows[left, row])) > 1
            options[:, row], is_open[row] = settled[key]
        cells.refuse(is_open, _TWO_MEANINGS)
        return options.argmax(axis=0)


def is_ambiguous(readings: np.ndarray) -> np.ndarray:
    """Mark the values that two notations read differently."""
    return np.fmax.reduce(readings) > np.fmin.reduce(readings)


@stored_as("extent")
@dataclass(frozen=True)
class Extent:
    """Roughly how large a column's numbers are, which can tell 3.324 from 3,324."""

    low: float = 0.0
    high: float = 0.0
    has_fractions: bool = False

    @classmethod
    def of(cls, numbers: np.ndarray) -> "Extent":
        sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
        if len(sizes) < _FEWEST_FOR_AN_EXTENT:
            return cls()
        low, high = np.round(np.quantile(np.log2(sizes), [0.02, 0.98])).clip(-500, 500).tolist()
        return cls(2 ** (low - 1), 2 ** (high + 1), bool((sizes % 1).any()))

    def settle(self, readings: np.ndarray) -> np.ndarray:
        """Mark the one notation that gives numbers like the others, or else the decimal point."""
        sizes = np.abs(readings[:, is_ambiguous(readings)])
        is_like = (self.low <= sizes) & (sizes <= self.high)
        is_like &= self.has_fractions | (sizes % 1 == 0)
        fits = 2 * is_like.sum(axis=1) > sizes.shape[1]
        return fits if fits.sum() == 1 else np.array([True, False])


@stored_as("other words")
@dataclass(frozen=True)
class OtherWords:
    """What a column held in fit beside its numbers or dates, such as "refused" or "<5"."""

    digests: tuple[str, ...] = ()
    forms: tuple[str, ...] = ()  # that a new word may have; see `_form`

    @classmethod
    def fit(cls, cells: Cells, is_word: np.ndarray) -> "OtherWords":
        words = cells.counts(is_word)
        forms = {_form(word) if n == 1 else "" for word, n in words.items()}
        digests = {digest(fold_text(str(word))) for word in words}
        return cls(tuple(sorted(digests)), tuple(sorted(forms | {""})) if words else ())

    def check(self, cells: Cells, is_unread: np.ndarray, held: str) -> None:
        """Refuse what is unlike those words, since it would silently become a missing value."""
        seen = set(self.digests)
        words = [word for word in cells.counts(is_unread) if not is_missing_word(word)]
        if new := [word for word in words if digest(fold_text(str(word))) not in seen]:
            unlike = {word for word in new if _form(word) not in self.forms}
            cells.refuse(
                cells.map(unlike.__contains__, bool),
                f"held {held} in fit, but now holds {{}}. Write it as in fit, or leave it empty.",
            )
            warn_of_unseen(cells.name)


def _form(word: Any) -> str:
    """Empty for a word without digits. Those with digits differ by their unit, if they have one."""
    return digest(parse_number(word)[2]) if any(map(str.isdigit, str(word))) else ""


@stored_as("numbers")
@dataclass(frozen=True)
class Numbers:
    """Numbers in one unit, booleans, and durations in seconds."""

    unit: str = ""
    notations: Notations = field(default_factory=Notations)
    words: OtherWords | None = OtherWords()  # None if any value may stand here, as a category
    extent: Extent = Extent()

    @staticmethod
    def can_read(value: Any) -> bool:
        return bool(np.fmax(*parse_number(value)[:2]) > -np.inf)

    @classmethod
    def fit(cls, cells: Cells) -> "tuple[Numbers, np.ndarray]":
        """The reader, and each row's number."""
        if cells.values.dtype == float:
            return cls(extent=Extent.of(cells.values)), cells.values
        readings, units = _read_values(cells)
        usual_units = _choose_units(cells, readings, units)
        readings[:, ~_matches(usual_units, units, readings)] = np.nan
        is_open = is_ambiguous(readings)
        extent = Extent.of(np.fmax.reduce(readings)[~is_open])
        notations = Notations.fit(cells, readings, _group_thousands)
        if notations.are_open and is_open.any():
            notations = replace(notations, usual=notations.usual & extent.settle(readings))
        reader = cls(usual_units[0], notations, extent=extent)
        return reader, readings[notations.pick(cells, readings, reader._read_like_fit), cells.index]

    def read(self, cells: Cells) -> dict[str, np.ndarray]:
        numbers, is_bare = self.parse(cells)
        if self.words is not None and cells.values.dtype != float:
            held = f"numbers in {self.unit!r}" if self.unit else "numbers"
            self.words.check(cells, np.isnan(numbers), held)
        if self.unit == "%":
            cells.refuse(
                is_bare & (numbers != 0) & (np.abs(numbers) <= 1),
                "held percentages in fit, but now holds {}, which may be a fraction. Write it "
                "with a percent sign.",
            )
        return {cells.name: numbers}

    def parse(self, cells: Cells) -> tuple[np.ndarray, Any]:
        """Each row's number, or NaN; and whether it came without a unit."""
        if cells.values.dtype == float:
            return cells.values[cells.index], True
        cells = cells.as_objects()
        readings, units = _read_values(cells)
        accepted = [self.unit]
        if not self.unit and self.words and not self.words.forms:
            accepted += filter(_is_currency, set(units) - {""})  # amounts often lack theirs
        readings[:, ~_matches(accepted, units, readings)] = np.nan
        picks = self.notations.pick(cells, readings, self._read_like_fit)
        return readings[picks, cells.index], (units == "")[cells.index]

    def _read_like_fit(
        self, options: np.ndarray, values: np.ndarray, readings: np.ndarray
    ) -> np.ndarray:
        return self.extent.settle(readings) if self.notations.are_open else options


def parse_number(value: Any) -> tuple[float, float, str]:
    """The value with a decimal point and with a decimal comma, or NaN for either; and its unit."""
    if isinstance(value, str | time):
        return _parse_text(unicodedata.normalize("NFKC", str(value)))
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if not isinstance(value, float | Real | Decimal):
        return _NO_NUMBER
    number = float(Decimal(value) if isinstance(value, int) else value)  # which cannot overflow
    return number, number, ""


def _parse_text(text: str) -> tuple[float, float, str]:
    text = text.translate(_PLAIN_MARKS).removeprefix("'")  # which marks text in a spreadsheet
    if (number := _SPELT_OUT.get(text.lower(), _seconds(text.lower()))) is not None:
        return number, number, ""
    parts = _AROUND.fullmatch(text) if len(text) < 60 or _LONG_NUMERAL.fullmatch(text) else None
    if parts is None or (around := _sign_and_unit(parts[1].casefold(), parts[3])) is None:
        return _NO_NUMBER
    numeral, (sign, unit) = parts[2], around
    if numeral.isdecimal():
        return sign * float(numeral), sign * float(numeral), unit
    bare = numeral.replace(" ", "").replace("'", "")
    point = bare.replace(",", "") if _WITH_POINT.fullmatch(numeral) else "nan"
    comma = bare.replace(".", "").replace(",", ".") if _WITH_COMMA.fullmatch(numeral) else "nan"
    return sign * float(point), sign * float(comma), unit


@lru_cache(maxsize=4096)
def _sign_and_unit(before: str, after: str) -> tuple[int, str] | None:
    """None if what stands around the numeral makes it a name, as in "room 5" or "2nd"."""
    has_last_minus = after.endswith("-") or (after.startswith("-") and not after[1:2].isalpha())
    is_negative = "-" in before or has_last_minus or ("(" in before and ")" in after)
    before, written = before.strip("+-(). "), after.strip("-(). ")
    after = written.casefold()
    is_word = after[:1].isalpha() and len(after) <= 16 and after not in ("st", "nd", "rd", "th")
    is_unit = not after or is_word or after[0] in "%‰°\"'′/★" or _is_currency(after[0])
    if not is_unit or (before not in ("", "%") and not _is_currency(before)):
        return None
    cased = {letter.start() for letter in _CASED.finditer(written)}
    symbol = (char if at in cased else char.casefold() for at, char in enumerate(written))
    unit = (before + "".join(symbol)).replace(" ", "")
    unit = unit.removesuffix("s") if len(unit) > 2 else unit
    return -1 if is_negative else 1, _SAME_UNIT.get(unit, unit)


@lru_cache(maxsize=4096)
def _is_currency(text: str) -> bool:
    has_symbol = len(text) < 4 and any(unicodedata.category(char) == "Sc" for char in text)
    return has_symbol or text in _CURRENCIES or is_currency(text.upper())


def _seconds(text: str) -> float | None:
    """A duration as pandas writes it, or a time of day."""
    if ":" not in text:
        return None
    if text.endswith(("am", "pm")) and len(text) < 12:
        with suppress(ValueError, OverflowError):
            text = str(parser.parse(text).time())
    if text[0] == "-" and "day" not in text:
        return (seconds := _seconds(text[1:])) and -seconds
    parts = _DURATION.fullmatch(text)
    return parts and float(np.dot([float(x or 0) for x in parts.groups()], [86400, 3600, 60, 1]))


def _read_values(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    *readings, units = zip(*map(parse_number, cells.values), strict=True)
    return np.array(readings), np.array(units, dtype=object)


def _matches(accepted: list[str], units: np.ndarray, readings: np.ndarray) -> np.ndarray:
    """A bare number is taken to be in the column's unit, and zero is the same in any."""
    return np.isin(units, np.array(["", *accepted], dtype=object)) | (readings[0] == 0)


def _choose_units(cells: Cells, readings: np.ndarray, units: np.ndarray) -> list[str]:
    """The one unit that the column has throughout. Measurements in several are refused."""
    has_size = np.nan_to_num(np.fmax.reduce(np.abs(readings))) > 0
    n_values = Counter(units[has_size])
    usual = [unit for unit, n in n_values.most_common() if n >= _FEWEST_WITH_A_UNIT]
    currencies = [unit for unit in n_values if unit and _is_currency(unit)]
    if len(currencies) == 1 and set(usual) <= {"", *currencies}:
        return currencies
    if len(usual) == 1 or len(n_values) == 1:
        return usual or list(n_values)
    is_declared = cells.order is not None
    if not 0 < len(usual) <= _MOST_UNITS or n_values.total() < _FEWEST_MEASUREMENTS or is_declared:
        return [""]
    examples = [cells.values[has_size & (units == unit)][0] for unit in usual]
    cells.refuse(
        (has_size & (units == usual[-1]))[cells.index],
        f"holds {{}}, among numbers in different units ({list_values(examples)}). Convert them to "
        "one unit, or give the column a categorical dtype if these are codes.",
    )
    return sorted(usual)  # bare numbers first, since they would pass for any unit


def _group_thousands(options: np.ndarray, values: np.ndarray, readings: np.ndarray) -> np.ndarray:
    """Beside "840", the marks in "1.560" and "1,560" part thousands, or it would have decimals."""
    sizes = np.abs(readings[:, is_ambiguous(readings[options])])
    # Among many, "27" shows the same: one value in ten would have lost its last zero too.
    least = 1 if sizes.shape[1] >= _FEWEST_MEASUREMENTS else 100
    whole = values[(readings[0] == readings[1]) & (np.abs(readings[0]) >= least)]
    if not sizes.size or sum(isinstance(value, str) for value in whole) < 3:
        return options
    is_larger = (sizes == sizes.max(axis=0)).all(axis=1)
    return is_larger if is_larger.any() else options
