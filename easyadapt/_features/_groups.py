"""Each column of a table as a few named groups of rows, for a reader to compare."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from easyadapt._features._cells import Cells, array_cells, frame_cells
from easyadapt._features._kinds import Levels, Reader, choose_readers
from easyadapt._features._table import as_table

_N_RANGES, _N_LEVELS, _N_WORDS = 10, 20, 100


@dataclass(frozen=True)
class ColumnGroups:
    """``members`` marks each row's group; for text, each of the common words that it holds."""

    column: str
    kind: str
    names: list[str]
    members: sparse.csr_matrix


def group_columns(X: Any) -> Iterator[ColumnGroups]:
    """Identifiers and constant columns are skipped."""
    X, names = as_table(X)
    X = X.tocsc() if sparse.issparse(X) else X
    for position in range(X.shape[1]):
        if names is not None:
            name, (cells,) = str(names[position]), frame_cells(X, [names[position]])
        else:
            values = X[:, [position]].toarray()[:, 0] if sparse.issparse(X) else X[:, position]
            name, cells = f"x{position}", array_cells(values)
        kind, readers = choose_readers(name, cells)
        if kind == "text":
            yield ColumnGroups(name, kind, *_by_word(cells))
        elif kind != "identifier":
            labels, codes = _by_value(name, kind, readers[-1 if kind == "category" else 0], cells)
            if np.ptp(codes):
                marks = np.ones(len(codes)), (np.arange(len(codes)), codes)
                members = sparse.csr_matrix(marks, shape=(len(codes), len(labels)))
                yield ColumnGroups(name, kind, labels, members)


def _by_value(name: str, kind: str, reader: Reader, cells: Cells) -> tuple[list[str], np.ndarray]:
    values = reader.read(name, cells)[name]
    gaps = np.isnan(values)
    if isinstance(reader, Levels):
        labels = [*reader.levels[:_N_LEVELS], "(other)"]
        codes = np.minimum(values[~gaps], len(labels) - 1).astype(int)
    else:
        labels, codes = _by_range(values[~gaps], kind == "date")
    # Gaps come first, so that they are what is named when one domain lacks the column.
    everything = np.zeros(len(values), dtype=int)
    everything[~gaps] = 1 + codes
    return ["(missing)", *labels], everything


def _by_range(values: np.ndarray, are_dates: bool) -> tuple[list[str], np.ndarray]:
    def spell(value: float) -> str:
        return str(np.datetime64(int(np.floor(value)), "D")) if are_dates else f"{value:.5g}"

    distinct, ordered = np.unique(values), np.sort(values)
    tops = distinct
    if len(distinct) > _N_RANGES:
        tops = np.unique(ordered[np.arange(1, _N_RANGES + 1) * len(values) // _N_RANGES - 1])
    starts = np.r_[0, np.searchsorted(distinct, tops, side="right")]
    ends = [(spell(distinct[start]), spell(distinct[stop - 1])) for start, stop in pairwise(starts)]
    return [low if low == high else f"{low} to {high}" for low, high in ends], np.searchsorted(
        tops, values
    )


def _by_word(cells: Cells) -> tuple[list[str], sparse.csr_matrix]:
    texts = ["" if text is None else text for text in cells.map(str)]
    words = CountVectorizer(binary=True, max_features=_N_WORDS, token_pattern=r"\w+|\S")
    holds = words.fit_transform(texts)
    gaps = np.array([[not text] for text in texts], dtype=float)
    names = [f"the word {word!r}" for word in words.get_feature_names_out()]
    return ["(missing)", *names], sparse.hstack([sparse.csr_matrix(gaps), holds], "csr")
