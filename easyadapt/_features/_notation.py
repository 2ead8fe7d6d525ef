"""Choosing how each domain writes a column of numbers or dates, and holding new rows to it.

``readings`` has a row for each notation, such as day first and month first, and a column for each
distinct value. It is NaN where that notation cannot read the value.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from easyadapt._features._cells import Cells
from easyadapt._stored import stored_as

#: Narrows the notations that can read some values, by what people usually write.
TieBreak = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
#: A notation is ruled out if it fails on this many times as many cells as another does.
_CLEARLY_WORSE = 10
_ADVICE = "Write numbers in one way and dates year first, or convert the column's dtype."
_TWO_MEANINGS = f"holds {{}}, which has two meanings. {_ADVICE}"


@stored_as("notations")
@dataclass(frozen=True)
class Notations:
    """Masks with a row for each domain, and a last one for any other. By default, all is open."""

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

    def narrowed(self, notations: np.ndarray) -> "Notations":
        return replace(self, usual=self.usual & notations)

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
