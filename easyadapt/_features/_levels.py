"""Categories: which spellings are one level, in fit and afterwards."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import strip_accents_unicode

from easyadapt._core import fold_text, is_gap_word, list_values
from easyadapt._features._cells import Cells
from easyadapt._features._numbers import parse_number
from easyadapt._stored import stored_as

_TRUTH = {"yes": "1", "no": "0"}
#: With at most so many levels and hardly a rare one, a column is not expected to gain many.
_MOST_LEVELS_WHEN_CLOSED = 20
_ROWS_THAT_SHOW_A_RECODING = 20


@stored_as("levels")
@dataclass(frozen=True)
class Levels:
    """A category's code, commonest level first. Rare and unseen levels share the last code."""

    levels: tuple[str, ...]
    is_closed: bool = False

    @classmethod
    def find(cls, cells: Cells, rows: Any = slice(None)) -> "Levels":
        """The levels that two of these rows hold, each in its commonest spelling."""
        counts, names = Counter[str](), name_levels(cells)
        for value, n in cells.counts(rows).items():
            counts[names[value]] += n
        repeated = sorted((-n, level) for level, n in counts.items() if n > 1)
        share = -sum(n for n, _ in repeated) / max(counts.total(), 1)
        if share < 0.05:
            return cls(())  # identifiers, of which a few happen to recur
        is_closed = share > 0.95 and len(repeated) <= _MOST_LEVELS_WHEN_CLOSED
        return cls(tuple(level for _, level in repeated), is_closed and _are_shared(cells, names))

    def read(self, cells: Cells) -> dict[str, np.ndarray]:
        codes, n_levels = _look_up(self.levels, cells), len(self.levels)
        is_new = codes == n_levels
        if self.is_closed and is_new.sum() >= max(_ROWS_THAT_SHOW_A_RECODING, len(codes) / 2):
            new = cells.counts(is_new)
            if len(new) >= max(2, n_levels / 2):
                cells.refuse(
                    f"held the levels {list_values(self.levels, 5)} in fit, but now mostly holds "
                    f"{list_values(new, 5)}. Write them as in fit; if they are new levels, fit "
                    "again with such rows, or leave them empty."
                )
        for value in cells.counts(is_new) if self.is_closed and is_new.any() else ():
            for level in self.levels:
                if _is_initial(spell(value), level):
                    cells.refuse(
                        f"holds {value!r}, which may stand for the level {level!r}. Write it as in "
                        "fit; if it is a new level, fit again with such rows, or leave it empty."
                    )
        return {cells.name: codes}


@stored_as("ranks")
@dataclass(frozen=True)
class Ranks:
    """The position of each level of an ordered category."""

    order: tuple[str, ...]

    def read(self, cells: Cells) -> dict[str, np.ndarray]:
        ranks = _look_up(self.order, cells)
        return {cells.name: np.where(ranks < len(self.order), ranks, np.nan)}


def spell(value: Any) -> str:
    """A value as text, with 7 and 7.0 alike."""
    number = np.nan if isinstance(value, str) else parse_number(value)[0]
    if not abs(number) < 2**53:  # long codes differ in digits that floats lose
        return str(value)
    return str(int(number)) if number.is_integer() else repr(number)


def name_levels(cells: Cells) -> dict[Any, str]:
    """For each value, the commonest of the spellings that mean the same."""
    counts, apart, commonest = cells.counts(), find_codes(cells), dict[str, str]()
    keys = {value: _key(spell(value)) for value in counts}
    for value in sorted(counts, key=lambda value: (-counts[value], spell(value))):
        commonest.setdefault(keys[value], spell(value))
    return {v: spell(v) if key in apart else commonest[key] for v, key in keys.items()}


def find_codes(cells: Cells) -> set[str]:
    """The keys whose spellings differ on purpose: one domain uses "1.1" and "1.10", or a and A."""
    apart = set()
    for _, rows in cells.by_domain():
        keys = Counter(
            _key(value)
            for value, n in cells.counts(rows).items()
            if isinstance(value, str)
            and n > 1
            and (cells.order or len(value) < 3 or value[-1].isdigit())
        )
        apart |= {key for key, n in keys.items() if n > 1}
    return apart


def _key(text: str) -> str:
    """The same for spellings that differ in case, accents, spacing or the form of a number."""
    point, comma, unit = parse_number(text)
    if abs(number := comma if np.isnan(point) else point) < 2**53 and ":" not in text:
        return spell(number) + unit
    if len(text) > 100:  # free text, for which this would take long
        return text.casefold()
    plain = strip_accents_unicode(text) if max(text, default="") < "\u0250" else text
    folded = fold_text(re.sub(r"(?<=\w)[_-](?=[^\W\d])|(?<=[^\W\d])[ #_-]*(?=\d)", " ", plain))
    return _TRUTH.get(folded, folded)


@lru_cache(maxsize=256)
def _index(levels: tuple[str, ...]) -> tuple[dict[str, int], dict[str, list[int]]]:
    by_key = defaultdict(list)
    for position, level in enumerate(levels):
        by_key[_key(level)].append(position)
    return {level: position for position, level in enumerate(levels)}, dict(by_key)


def _look_up(levels: tuple[str, ...], cells: Cells) -> np.ndarray:
    exact, by_key = _index(levels)

    def code(value: Any) -> float:
        if isinstance(value, str) and value in exact:
            return exact[value]
        matches = by_key.get(_key(spell(value))) if levels else None
        if matches and len(matches) > 1 and not isinstance(value, str):
            cells.refuse(
                f"holds the number {value!r}, which may be any of its levels "
                f"{list_values(levels[match] for match in matches)}. Read the column as text."
            )
        return matches[0] if matches else np.nan if is_gap_word(value) else len(levels)

    return cells.map(code, float)


def _is_initial(letter: str, word: str) -> bool:
    return len(word) > 1 and word.isalpha() and letter.casefold() == word[0].casefold()


def _are_shared(cells: Cells, names: dict[Any, str]) -> bool:
    """Whether no domain has mostly levels of its own, as it has its own towns."""
    seen = [{names[value] for value in cells.counts(rows)} for _, rows in cells.by_domain()]
    n_domains = Counter(level for own in seen for level in own)
    return len(seen) == 1 or all(2 * sum(n_domains[x] > 1 for x in own) >= len(own) for own in seen)
