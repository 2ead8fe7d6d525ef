"""Categories: which spellings are one category, in fit and afterwards."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import strip_accents_unicode

from easyadapt._core import fold_text, is_missing_word, is_short_code, warn_of_unseen
from easyadapt._features._cells import Cells
from easyadapt._features._numbers import parse_number
from easyadapt._features._people import digest, identifies_people, mask
from easyadapt._stored import stored_as

_TRUTH = {"yes": "1", "no": "0"}
_SEPARATOR = re.compile(r"(?<=\w)[_-](?=[^\W\d])|(?<=[^\W\d])[ #_-]*(?=\d)")


@stored_as("categories")
@dataclass(frozen=True)
class Categories:
    """A category's code, commonest first. Rare and unseen categories share the last code."""

    names: tuple[str, ...]  # their spellings; or, if they identify people, digests of those
    keys: tuple[str, ...] = ()  # with digests: those of what all their spellings have in common
    masked: tuple[str, ...] = ()  # with digests, for `spelling`: only their keys unmask them
    rare: tuple[str, ...] | None = None  # digests of those seen once; None if new ones are usual
    initials: str = ""  # of the categories, if none is short enough to be an initial itself

    @classmethod
    def fit(cls, cells: Cells, rows: Any = slice(None), *, warns: bool = False) -> "Categories":
        """The categories that two of these rows hold, each in its commonest spelling."""
        values, counts = cells.counts(rows), Counter[str]()
        keys = {text: _key(text) for text in map(spell, values)}
        for value, name in name_categories(cells, values, keys.__getitem__).items():
            counts[name] += values[value]
        names = [name for _, name in sorted((-n, name) for name, n in counts.items() if n > 1)]
        found = cls(tuple(names))
        if names and identifies_people(cells.name, counts):
            found = cls(tuple(map(digest, names)), tuple(digest(keys[name]) for name in names))
        rare = [name for name, n in counts.items() if n == 1]
        if not warns or 2 * len(rare) > counts.total():
            return found
        words = [name for name in counts if not is_missing_word(name)]
        are_words = all(sum(map(str.isalpha, word)) >= 3 for word in words)
        return replace(
            found,
            rare=tuple(sorted(digest(keys[name]) for name in rare)),
            initials="".join(sorted({word[0].casefold() for word in words if are_words})),
        )

    @classmethod
    def of(cls, names: list[str], are_people: bool) -> "Categories":
        """Just these spellings, which ``spelling`` can give back."""
        if not are_people:
            return cls(tuple(names))
        keys = [*map(_key, names)]
        masked = map(mask, (name.encode(errors="surrogatepass") for name in names), keys)
        return cls(
            tuple(map(digest, names)), tuple(map(digest, keys)), tuple(map(bytes.hex, masked))
        )

    def read(self, cells: Cells) -> dict[str, np.ndarray]:
        codes = self.look_up(cells)
        if self.rare is not None and (is_other := codes == len(self.names)).any():
            others = {digest(_key(spell(value))) for value in cells.counts(is_other)}
            cells.refuse(
                is_other & cells.map(self._is_initial, bool),
                "holds {}, which may be the initial of one of its categories. Write it as in fit; "
                "if it is a new category, fit again with such rows, or leave it empty.",
            )
            if others.difference(self.rare):
                warn_of_unseen(cells.name)
        return {cells.name: codes}

    def look_up(self, cells: Cells) -> np.ndarray:
        """Each row's position in ``names``, or their number if it has none; NaN if missing."""
        exact, by_key = _index(self.names, self.keys)
        stored: Any = digest if self.keys else str

        def code(value: Any) -> float:
            if isinstance(value, str) and (position := exact.get(stored(value))) is not None:
                return position
            matches = by_key.get(stored(_key(spell(value)))) if self.names else None
            if matches and len(matches) > 1 and not isinstance(value, str):
                cells.refuse(
                    cells.map(lambda other: other == value, bool),
                    "holds the number {}, which several of its codes stand for, as 1.1 and 1.10 "
                    "do. Read the column as text.",
                )
            return matches[0] if matches else np.nan if is_missing_word(value) else len(self.names)

        return cells.map(code, float)

    def spelling(self, code: int, value: Any) -> str:
        """How fit spelt the category that ``look_up`` found for this value."""
        if not self.keys:
            return self.names[code]
        masked = bytes.fromhex(self.masked[code])
        return mask(masked, _key(spell(value))).decode(errors="surrogatepass")

    def _is_initial(self, value: Any) -> bool:
        letter = str(value).removesuffix(".").casefold()
        return len(letter) == 1 and letter.isalpha() and letter in self.initials


@stored_as("ranks")
@dataclass(frozen=True)
class Ranks:
    """The position of each category of an ordered dtype."""

    order: Categories

    @classmethod
    def fit(cls, cells: Cells) -> "Ranks":
        names = [*map(spell, cells.order or ())]
        counts = cells.counts() + Counter(names)
        return cls(Categories.of(names, identifies_people(cells.name, counts)))

    def read(self, cells: Cells) -> dict[str, np.ndarray]:
        ranks = self.order.look_up(cells)
        return {cells.name: np.where(ranks < len(self.order.names), ranks, np.nan)}


def spell(value: Any) -> str:
    """A value as text, with 7 and 7.0 alike."""
    if isinstance(value, str) or not abs(number := parse_number(value)[0]) < 2**53:
        return str(value)  # long codes differ in digits that floats lose
    return str(int(number)) if number.is_integer() else repr(number)


def _key(text: str) -> str:
    """The same for spellings that differ in case, accents, spacing or the form of a number."""
    point, comma, unit = parse_number(text)
    if abs(number := comma if np.isnan(point) else point) < 2**53 and ":" not in text:
        return spell(number) + unit
    if len(text) > 100:  # free text, for which this would take long
        return text.casefold()
    plain = text if text.isascii() or max(text) >= "\u0250" else strip_accents_unicode(text)
    folded = fold_text(_SEPARATOR.sub(" ", plain))
    return _TRUTH.get(folded, folded)


def name_categories(
    cells: Cells, counts: Counter, key_of: Callable[[str], str] = _key
) -> dict[Any, str]:
    """For each of the counted values, the commonest of the spellings that mean the same."""
    apart, commonest = find_codes(cells), dict[str, str]()
    texts = {value: spell(value) for value in counts}
    keys = {value: key_of(text) for value, text in texts.items()}
    for value in sorted(counts, key=lambda value: (-counts[value], texts[value])):
        commonest.setdefault(keys[value], texts[value])
    return {v: texts[v] if key in apart else commonest[key] for v, key in keys.items()}


def find_codes(cells: Cells) -> set[str]:
    """The keys whose spellings differ on purpose: one domain uses "1.1" and "1.10", or a and A."""
    apart, values = set(), cells.counts()
    for _, rows in cells.by_domain():
        keys = Counter(
            _key(value)
            for value, n in cells.counts(rows).items()
            if isinstance(value, str)
            and n > 1
            and (cells.order or value[-1].isdigit() or is_short_code(value, values))
        )
        apart |= {key for key, n in keys.items() if n > 1}
    return apart


@lru_cache(maxsize=256)
def _index(
    names: tuple[str, ...], keys: tuple[str, ...]
) -> tuple[dict[str, int], dict[str, list[int]]]:
    """Each name's position, and the positions of each key."""
    by_key = defaultdict(list)
    for position, key in enumerate(keys or map(_key, names)):
        by_key[key].append(position)
    # Y and N are no new categories beside yes and no.
    initials = {name[0].lower(): [at] for at, name in enumerate(names) if name.lower() in _TRUTH}
    return {name: position for position, name in enumerate(names)}, initials | by_key
