"""Rows that are copies of one another, and so must not lie on both sides of a fold."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import time, timedelta
from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._core import as_array, column_names, fold_text, is_missing, parse_date
from easyadapt._features import RawColumn, names_a_key, raw_columns

#: A row that chance alone would repeat this often in the table is no copy.
_CHANCE_REPEATS = 0.05
#: A column is a category if it has few values, or else short values that fill several rows each.
_FEW_CATEGORIES, _ROWS_PER_CATEGORY, _LONGEST_CATEGORY = 8, 5, 30
_SAMPLED_ROWS = 2000


@dataclass(frozen=True)
class Table:
    """Any ``X`` as numbers whose rows are equal where its own are, but for case and spacing."""

    codes: Any  # dense or CSR
    columns: list[np.ndarray]  # as they were given; none if the matrix is sparse
    names: list[str]  # none unless it was a frame
    holds_prose: np.ndarray

    @classmethod
    def read(cls, X: Any) -> "Table":
        if sparse.issparse(X):
            X = sparse.csr_matrix(X, copy=True)
            X.sum_duplicates()
            X.eliminate_zeros()
            return cls(X, [], [], np.zeros(X.shape[1], dtype=bool))
        if not (names := column_names(X)):
            X = (_list_as_array(X) if isinstance(X, list) else as_array(X)).reshape(len(X), -1)
            if X.dtype.kind in "biu" or X.dtype in (np.float32, np.float64):
                return cls(X, list(X.T), [], np.zeros(X.shape[1], dtype=bool))
        columns = list(raw_columns(X))
        codes = np.zeros((len(X), max(len(columns), 1)), dtype=np.int32)
        holds_prose = np.zeros(codes.shape[1], dtype=bool)
        for position, column in enumerate(columns):
            codes[:, position], holds_prose[position] = _encode(column)
        return cls(codes, [raw.values for raw in columns], [*map(str, names)], holds_prose)

    def count_distinct(self, position: int) -> int:
        return len(np.unique(self.codes[:, position]))

    def example(self, position: int) -> Any:
        """The first value in a column that is not missing."""
        return next((value for value in self.columns[position] if not is_missing(value)), None)

    def holds_dates(self, position: int) -> bool:
        value = self.example(position)
        if isinstance(value, np.datetime64 | np.timedelta64 | time | timedelta):
            return True
        is_clock = isinstance(value, str) and value[:5].partition(":")[2].strip(":").isdecimal()
        return is_clock or any(parse_date(value))

    def holds_whole_numbers(self, position: int) -> bool:
        first = self.columns[position][:100]
        kind = first.dtype.kind
        return kind in "iu" or (kind == "f" and not (np.floor(first) < first).any())

    def without(self, positions: list[int]) -> Any:
        if not positions:
            return self.codes
        codes = self.codes.copy()
        codes[:, positions] = 0
        return codes


def find_copies(table: Table, among: np.ndarray | None = None) -> np.ndarray:
    """For each row, the position of the first row that it copies, or else its own.

    A frame's identifiers are left out. In a table of a few categories, equal rows are separate
    cases that new rows will match too, and are not counted. With the mask ``among``, only the
    copies of those rows are sought.
    """
    codes = table.without(_named_identifiers(table))
    return _beyond_chance(codes, table.holds_prose, first_equal(_row_hashes(codes)), among)


def find_resubmissions(table: Table, among: np.ndarray) -> np.ndarray:
    """The same for rows that differ in a running number or a time stamp, whatever its name."""
    n_rows, positions = len(among), range(len(table.columns))
    dates = [*filter(table.holds_dates, positions), *_named_identifiers(table)]
    n_distinct = {
        at: table.count_distinct(at)
        for at in positions
        if at not in dates and not table.holds_prose[at] and _may_number_rows(table, at)
    }
    # One column of fractions may be a time stamp too, if the frame's others repeat more.
    others = [at for at in positions if table.names and table.columns[at].dtype.kind == "f"]
    counts = np.array([table.count_distinct(at) for at in others])
    if others and np.sum(counts == counts.max()) == 1:
        n_distinct[others[counts.argmax()]] = counts.max()
    # A price is nearly as distinct as a number is, so try the most distinct columns first.
    ranked = sorted(n_distinct, key=n_distinct.__getitem__)
    numbers = [at for at in ranked if 2 * n_distinct[at] >= n_rows]
    best, rng = np.arange(n_rows), np.random.default_rng(0)
    for n_left_out in range(not dates, min(len(numbers), 3) + 1):
        codes = table.without(dates + numbers[::-1][:n_left_out])
        first = first_equal(_row_hashes(codes))
        # What is left may be one column, which repeats as often when the columns are shuffled.
        n_repeats = n_rows - len(np.unique(first))
        if n_repeats and n_repeats > 2 * (
            n_rows - len(set(_row_hashes(rng.permuted(codes, axis=0))))
        ):
            found = _beyond_chance(codes, table.holds_prose, first, among)
            best = min(best, found, key=lambda first: len(np.unique(first)))
    return best


def find_equal_rows(X: Any) -> np.ndarray:
    """For each row, the position of the first that it copies, or equals by chance."""
    table = Table.read(X)
    first = first_equal(_row_hashes(table.codes))
    return find_copies(table)[first] if _named_identifiers(table) else first


def find_identical_rows(X: Any) -> np.ndarray:
    """For each row, the first that no model could tell from it, in case, spacing or identifier."""
    table = Table.read(X)
    # The codes already tell numbers apart, and leave only the spelling of texts to compare.
    texts = [map(repr, x.tolist()) for x in table.columns if x.dtype.kind in "OU"]
    return first_equal(zip(_row_hashes(table.codes), *texts, strict=True))


def first_equal(items: Iterable[Any]) -> np.ndarray:
    seen: dict[Any, int] = {}
    return np.array([seen.setdefault(item, i) for i, item in enumerate(items)], dtype=np.intp)


def _named_identifiers(table: Table) -> list[int]:
    """The columns that would tell a ticket from the same one sent again."""
    return [
        position
        for position, name in enumerate(table.names)
        if names_a_key(name) and table.count_distinct(position) > len(table.codes) / 2
    ]


def _may_number_rows(table: Table, position: int) -> bool:
    value = table.example(position)
    if table.columns[position].dtype.kind in "OU":
        return not isinstance(value, float) or value.is_integer()
    is_unix_time = isinstance(value, float) and 1e9 < value < 1e13
    return is_unix_time or table.holds_whole_numbers(position)


def _beyond_chance(codes: Any, holds_prose: Any, first: np.ndarray, among: Any) -> np.ndarray:
    positions = np.arange(codes.shape[0])
    repeated = np.unique(first[first != positions])
    if among is not None:
        repeated = np.intersect1d(repeated, first[among])
    if len(repeated):
        expected = len(positions) * _chance(codes, holds_prose, first, repeated)
        repeated = repeated[expected < _CHANCE_REPEATS]
    return np.where(np.isin(first, repeated), first, positions)


def _chance(table: Any, holds_prose: Any, first: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """How likely each asked row is, if each column were drawn alone from the distinct rows."""
    others = np.setdiff1d(first, asked)
    sample = np.r_[asked, others[:: len(others) // _SAMPLED_ROWS + 1]]
    cells = sparse.coo_matrix(table[sample])
    cells.data = np.nan_to_num(cells.data.astype(float))
    cells.eliminate_zeros()
    values = np.unique(cells.data, return_inverse=True)[1]
    distinct, value_of, counts = np.unique(
        values * cells.shape[1] + cells.col, return_inverse=True, return_counts=True
    )
    n_values = np.bincount(distinct % cells.shape[1], minlength=cells.shape[1])
    n_rows = np.bincount(first)[sample].sum()
    # A measurement or a text does not recur by itself, unless it is zero or missing, so there a row
    # is no evidence for its own value.
    is_varied = holds_prose | (n_values * _ROWS_PER_CATEGORY > n_rows)
    is_open = is_varied & (n_values > _FEW_CATEGORIES)
    n_zeros = len(sample) - np.bincount(cells.col, minlength=cells.shape[1])
    of_zero, of_cell = (
        np.log(np.maximum(count / len(sample), 1e-12))
        for count in (n_zeros, counts[value_of] - is_open[cells.col])
    )
    log_chance = of_zero.sum() + np.bincount(cells.row, of_cell - of_zero[cells.col], len(sample))
    return np.exp(log_chance[: len(asked)])


def _encode(raw: RawColumn) -> tuple[np.ndarray, bool]:
    """A code for each value, 0 where missing or zero; and whether the values are long texts."""
    if (column := raw.values).dtype.kind in "biufmM":
        codes, blank = np.unique(column, return_inverse=True)[1], column != column
        blank = column == 0 if column.dtype.kind in "iuf" and not blank.any() else blank
        return np.where(blank, 0, codes + 1), False
    cells = raw.cells()
    values = [None, *(fold_text(x) if isinstance(x, str) else x for x in cells.values)]
    # A hash or a link is long, but no prose.
    texts = cells.map(lambda x: len(x) * (" " in x or not x.isascii()) if type(x) is str else 0)
    is_prose = np.median([n for n in texts if n is not None] or 0) > _LONGEST_CATEGORY
    return first_equal(values)[1:][cells.index], bool(is_prose)


def _list_as_array(rows: list[Any]) -> np.ndarray:
    if not any(isinstance(row, str) for row in rows):
        with suppress(ValueError):  # rows of unequal shapes are compared whole
            is_numeric = np.asarray(rows[:1]).dtype.kind in "biuf"
            return np.asarray(rows) if is_numeric else as_array(rows)
    return np.fromiter(rows, dtype=object, count=len(rows))


def _row_hashes(table: Any) -> Iterable[int]:
    if not sparse.issparse(table):
        return (hash((row + 0).tobytes()) for row in table)  # adding turns -0.0 into 0.0
    spans = map(slice, table.indptr[:-1], table.indptr[1:])
    return (hash((table.indices[span].tobytes(), table.data[span].tobytes())) for span in spans)
