"""Choosing how each domain writes a column of numbers or dates, and holding new rows to it.

``readings`` has a row for each notation, such as day first and month first, and a column for each
distinct value. It is NaN where that notation cannot read the value.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from easyadapt._core import fold_text, is_gap_word
from easyadapt._features._cells import Cells
from easyadapt._stored import stored_as

#: Narrows the notations that can read some values, by what people usually write.
TieBreak = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
#: A notation is ruled out if it fails on this many times as many cells as another does.
_CLEARLY_WORSE = 10


def choose_notations(cells: Cells, readings: np.ndarray, tie_break: TieBreak) -> np.ndarray:
    """Mark the notations that each domain may have; the last row is for any other domain."""
    allowed = np.ones((cells.domains.max() + 2, len(readings)), dtype=bool)
    is_consistent = np.ones(len(allowed), dtype=bool)
    for code, rows in cells.by_domain():
        present, counts = np.unique(cells.index[rows], return_counts=True)
        allowed[code], is_consistent[code] = _supported(readings[:, present], counts)
        if is_consistent[code]:
            allowed[code] = tie_break(allowed[code], cells.values[present], readings[:, present])
    if (common := allowed[is_consistent].all(axis=0)).any():
        allowed[is_consistent] = common
    return allowed


def apply_notations(
    cells: Cells, readings: np.ndarray, allowed: np.ndarray, tie_break: TieBreak, advice: str
) -> np.ndarray:
    """The notation to read each row in. A value that only one can read needs no choice."""
    is_valid = readings == readings
    picks = is_valid.argmax(axis=0)[cells.index]
    if not is_ambiguous(readings).any():
        return picks
    for code, rows in cells.by_domain():
        present, counts = np.unique(cells.index[rows], return_counts=True)
        values, own = cells.values[present], readings[:, present]
        fitted = allowed[code if code < len(allowed) - 1 else -1]
        shown, is_consistent = _supported(own, counts)
        options = fitted & shown if (fitted & shown).any() else fitted | shown
        if is_consistent and (fitted & shown).any():
            options = tie_break(options, values, own)
        if len(doubtful := values[is_ambiguous(own[options])]):
            unlike_fit = "" if (fitted & shown).any() else " Others are not written as in fit."
            cells.refuse(f"holds {doubtful[0]!r}, which has two meanings.{unlike_fit} {advice}")
            options = shown
        preferred = np.argsort(~options, kind="stable")
        picks[rows] = preferred[is_valid[preferred][:, cells.index[rows]].argmax(axis=0)]
    return picks


def is_ambiguous(readings: np.ndarray) -> np.ndarray:
    """Mark the values that two notations read differently."""
    return np.fmax.reduce(readings) > np.fmin.reduce(readings)


def _supported(readings: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, bool]:
    """The notations that the values leave possible, and whether they all speak for the same."""
    is_valid = readings == readings
    failures = (is_valid.any(axis=0) & ~is_valid) @ counts
    possible = failures <= _CLEARLY_WORSE * failures.min()
    return possible, bool(failures.min() == 0 or possible.sum() == 1)


@stored_as("stray words")
@dataclass(frozen=True)
class StrayWords:
    """What a column held in fit beside its numbers or dates, such as "refused" or "<5".

    Words that occurred once are not kept, only how many such rows there were.
    """

    recurring: tuple[str, ...] = ()
    other_share: float = 0.0
    others_have_digits: bool = False
    any_at_all: bool = False

    @classmethod
    def find(cls, cells: Cells, is_unread: np.ndarray) -> "StrayWords":
        """``is_unread`` marks the rows whose value could not be read."""
        words = _count_words(cells, is_unread)
        others = [word for word, n in words.items() if n == 1]
        is_other = cells.map(lambda value: words[fold_text(str(value))] == 1, bool) if others else 0
        share = max(np.mean((is_unread & is_other)[rows]) for _, rows in cells.by_domain())
        recurring = tuple(sorted(words.keys() - others))
        return cls(recurring, float(share), any(map(_has_digit, others)), bool(words))

    def check(self, cells: Cells, is_unread: np.ndarray, held: str) -> None:
        """Refuse what is unlike the words in fit, since it would silently become a gap."""
        new = _count_words(cells, is_unread)
        for word in self.recurring:
            del new[word]
        is_frequent = len(new) > 2 and new.total() > (0.2 + 2 * self.other_share) * len(is_unread)
        for word in new:
            if is_frequent or not (
                self.others_have_digits if _has_digit(word) else self.any_at_all
            ):
                cells.refuse(
                    f"held {held} in fit, but now holds {word[:50]!r}. Write the value as in fit, "
                    "or leave it empty."
                )


def _count_words(cells: Cells, rows: np.ndarray) -> Counter:
    words: Counter = Counter()
    for value, n in cells.counts(rows).items() if rows.any() else ():
        if not is_gap_word(value):
            words[fold_text(str(value))] += n
    return words


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
