"""Counting words and n-grams as integers, so that Python handles each distinct one only once."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import count, repeat
from typing import Any

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Tokens:
    """Rows of words or characters, laid end to end."""

    names: np.ndarray  # of the distinct tokens, as objects
    codes: np.ndarray  # each occurrence's place among the names
    rows: np.ndarray  # and its row, in rising order
    n_rows: int

    @classmethod
    def read(cls, rows: Iterable[Iterable[Any]]) -> "Tokens":
        numbers: dict[Any, int] = defaultdict(count().__next__)
        number, ends = numbers.__getitem__, [0]
        codes: list[int] = []
        for row in rows:
            codes += map(number, row)
            ends.append(len(codes))
        owners = np.arange(len(ends) - 1).repeat(np.diff(ends))
        return cls(np.fromiter(numbers, object), np.fromiter(codes, np.intp), owners, len(ends) - 1)

    def split(self, tokenize: Callable[[str], list[str]]) -> "Tokens":
        """Replace each token by its parts."""
        parts = Tokens.read(map(tokenize, self.names))
        sizes = np.bincount(parts.rows, minlength=parts.n_rows)
        ends, sizes = sizes.cumsum()[self.codes], sizes[self.codes]
        places = (ends - sizes.cumsum()).repeat(sizes) + np.arange(sizes.sum())
        return Tokens(parts.names, parts.codes[places], self.rows.repeat(sizes), self.n_rows)

    def ngrams(self, longest: int, separator: str = "") -> list["Tokens"]:
        """Those of each length from two. Two neighbours of one length make one of the next."""
        found, endings = [self], separator + self.names
        for _ in range(longest - 1):
            last = found[-1]
            at = np.flatnonzero(last.rows[:-1] == last.rows[1:])
            keys = last.codes[at] << 32 | last.codes[at + 1]
            pairs, codes = np.unique(keys, return_inverse=True)
            endings = endings[pairs & 0xFFFFFFFF]
            names = last.names[pairs >> 32] + endings
            found.append(Tokens(names, codes, last.rows[at], self.n_rows))
        return found[1:]


def count_tokens(*kinds: Tokens, columns: dict[str, int] | None = None) -> tuple[Any, np.ndarray]:
    """How often each row holds each token, as a CSR matrix; and the names of all tokens.

    Each name has a column, unless ``columns`` says which are counted, and where.
    """
    names = np.concatenate([kind.names for kind in kinds])
    places = np.arange(len(names))
    if columns is not None:
        places = np.fromiter(map(columns.get, names, repeat(-1)), np.int64, len(names))
    cells = []
    for kind in kinds:
        cells.append(kind.rows << 32 | places[kind.codes])  # stays -1 if unknown
        places = places[len(kind.names) :]
    found, counts = np.unique(np.concatenate(cells), return_counts=True)
    starts = found.searchsorted(np.arange(kinds[0].n_rows + 1) << 32)
    known = slice(starts[0], None)
    entries = counts[known].astype(float), found[known].astype(np.int32), starts - starts[0]
    return sparse.csr_matrix(entries, (len(starts) - 1, len(columns or names))), names
