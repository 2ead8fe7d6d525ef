"""Rows that are copies of one another, and so must not lie on both sides of a fold."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from easyadapt._core._columns import is_missing, names_an_identifier
from easyadapt._core._containers import as_array, column_names, is_frame
from easyadapt._core._folds import deal_folds
from easyadapt._core._names import fold_text

#: A row that chance alone would repeat this often in the table is no copy.
_CHANCE_REPEATS = 0.05
#: A column is a category if it has few levels, or else short values that fill several rows each.
_FEW_LEVELS, _ROWS_PER_LEVEL, _LONGEST_LEVEL = 8, 5, 30
_SAMPLED_ROWS = 2000


def find_copies(X: Any, among: np.ndarray | None = None) -> np.ndarray:
    """For each row, the position of the first row that it copies, or else its own.

    Texts are compared without case and spacing, and frames without their identifiers. In a table
    of a few categories, equal rows are separate cases that new rows will match too, and are not
    counted. With the mask ``among``, only the copies of those rows are sought.
    """
    table, holds_prose = _as_numbers(X)
    return _find_copies_in(table, holds_prose, _find_identifiers(X, table), among)


def _find_copies_in(
    table: Any, holds_prose: Any, identifiers: list[int], among: np.ndarray | None = None
) -> np.ndarray:
    if identifiers:
        table[:, identifiers] = 0
    own = np.arange(table.shape[0])
    first = _first_equal(_row_hashes(table))
    repeated = np.unique(first[first != own])
    if among is not None:
        repeated = np.intersect1d(repeated, first[among])
    if len(repeated):
        repeated = repeated[
            len(own) * _chance(table, holds_prose, first, repeated) < _CHANCE_REPEATS
        ]
    return np.where(np.isin(first, repeated), first, own)


def find_equal_rows(X: Any) -> np.ndarray:
    """For each row, the position of the first that it copies, or equals by chance."""
    table, holds_prose = _as_numbers(X)
    first, identifiers = _first_equal(_row_hashes(table)), _find_identifiers(X, table)
    return _find_copies_in(table, holds_prose, identifiers)[first] if identifiers else first


def deal_folds_with_copies(
    strata: np.ndarray, copies: np.ndarray, n_folds: int, rng: np.random.Generator | None
) -> np.ndarray:
    """Like ``deal_folds``, but rows with the same entry in ``copies`` share a fold."""
    leaders, leader_of = np.unique(_first_equal(copies.tolist()), return_inverse=True)
    return deal_folds(strata[leaders], n_folds, rng)[leader_of]


def _find_identifiers(X: Any, table: Any) -> list[int]:
    """The columns that would tell a ticket from the same one sent again."""
    return [
        position
        for position, name in enumerate(column_names(X))
        if names_an_identifier(name) and len(np.unique(table[:, position])) > len(table) / 2
    ]


def _chance(table: Any, holds_prose: Any, first: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """How likely each asked row is, if each column were drawn alone from the distinct rows."""
    others = np.setdiff1d(first, asked)
    sample = np.r_[asked, others[:: len(others) // _SAMPLED_ROWS + 1]]
    cells = sparse.coo_matrix(table[sample])
    cells.data = np.nan_to_num(cells.data.astype(float))
    cells.eliminate_zeros()
    values = np.unique(cells.data, return_inverse=True)[1]
    levels, level_of, counts = np.unique(
        values * cells.shape[1] + cells.col, return_inverse=True, return_counts=True
    )
    n_levels = np.bincount(levels % cells.shape[1], minlength=cells.shape[1])
    n_rows = np.bincount(first)[sample].sum()
    # A measurement or a text does not recur by itself, unless it is zero or a gap, so there a row
    # is no evidence for its own value.
    is_open = (n_levels > _FEW_LEVELS) & (holds_prose | (n_levels * _ROWS_PER_LEVEL > n_rows))
    n_zeros = len(sample) - np.bincount(cells.col, minlength=cells.shape[1])
    of_zero, of_cell = (
        np.log(np.maximum(count / len(sample), 1e-12))
        for count in (n_zeros, counts[level_of] - is_open[cells.col])
    )
    log_chance = of_zero.sum() + np.bincount(cells.row, of_cell - of_zero[cells.col], len(sample))
    return np.exp(log_chance[: len(asked)])


def _as_numbers(X: Any) -> tuple[Any, Any]:
    """A matrix whose rows are equal where those of ``X`` are, and which columns hold long texts."""
    if sparse.issparse(X):
        X = sparse.csr_matrix(X, copy=True)
        X.sum_duplicates()
        X.eliminate_zeros()
        return X, False
    if is_frame(X):
        if hasattr(X, "iloc"):  # narwhals would refuse columns of the same name
            columns = [np.asarray(column) for _, column in X.items()]
        else:
            columns = [as_array(column.to_native()) for column in nw.from_native(X).iter_columns()]
    else:
        X = _list_as_array(X) if isinstance(X, list) else as_array(X)
        X = X.reshape(len(X), -1)
        if X.dtype.kind in "biu" or X.dtype in (np.float32, np.float64):
            return X, False
        columns = list(X.T)
    table = np.zeros((len(X), max(len(columns), 1)), dtype=np.int32)
    holds_prose = np.zeros(table.shape[1], dtype=bool)
    for position, column in enumerate(columns):
        if column.dtype.kind in "biufmM":
            codes, blank = np.unique(column, return_inverse=True)[1], column != column
        else:
            cells = [_plain(cell) for cell in column.tolist()]
            codes, blank = _first_equal(cells), np.array([cell in (None, "") for cell in cells])
            lengths = [len(cell) for cell in cells if isinstance(cell, str)]
            holds_prose[position] = np.median(lengths or 0) > _LONGEST_LEVEL
        if column.dtype.kind in "iuf" and not blank.any():
            blank = column == 0
        table[:, position] = np.where(blank, 0, codes + 1)
    return table, holds_prose


def _list_as_array(rows: list[Any]) -> np.ndarray:
    if not any(isinstance(row, str) for row in rows):
        with suppress(ValueError):  # rows of unequal shapes are compared whole
            is_numeric = np.asarray(rows[:1]).dtype.kind in "biuf"
            return np.asarray(rows) if is_numeric else as_array(rows)
    return np.fromiter(rows, dtype=object, count=len(rows))


def _plain(cell: Any) -> Any:
    if isinstance(cell, str):
        return fold_text(cell)
    if isinstance(cell, list | tuple | np.ndarray | dict):
        return tuple(map(_plain, cell.items() if isinstance(cell, dict) else cell))
    return None if is_missing(cell) else cell if isinstance(cell, Hashable) else id(cell)


def _row_hashes(table: Any) -> Iterable[int]:
    if not sparse.issparse(table):
        return (hash((row + 0).tobytes()) for row in table)  # adding turns -0.0 into 0.0
    spans = map(slice, table.indptr[:-1], table.indptr[1:])
    return (hash((table.indices[span].tobytes(), table.data[span].tobytes())) for span in spans)


def _first_equal(items: Iterable[Any]) -> np.ndarray:
    seen: dict[Any, int] = {}
    return np.array([seen.setdefault(item, i) for i, item in enumerate(items)], dtype=np.intp)
