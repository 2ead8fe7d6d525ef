"""The columns of a table as cells or vectors, or raw text, whatever holds them.

A value means the same in every dtype: ``7``, ``7.0`` and ``"7"`` are one number and one category.
So a column may come back with another dtype, as it does from a file with one more missing value.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import count
from typing import Any, NoReturn

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from easyadapt._core import (
    as_array,
    as_rows,
    column_names,
    declared_categories,
    is_frame,
    is_missing,
    is_missing_word,
    list_values,
    read_records,
    refuse,
)

#: With more, taking a frame's columns one by one costs more than looking at all their types.
_MANY_COLUMNS = 50

_LISTS = list, tuple, np.ndarray


@dataclass(frozen=True)
class Cells:
    """One column. Row ``i`` holds ``values[index[i]]``, so a repeated value is parsed once."""

    name: str
    values: np.ndarray  # floats, naive datetime64, or objects among which None is missing
    index: np.ndarray
    domains: np.ndarray  # each row's domain code
    order: tuple[Any, ...] | None = None  # for a categorical dtype: its categories, if ordered

    def as_objects(self) -> "Cells":
        """The same column as its distinct Python values."""
        if self.values.dtype == object:
            return self
        distinct, index = np.unique(self.values, return_inverse=True)
        values = distinct.astype(object)
        values[distinct != distinct] = None
        return replace(self, values=values, index=index[self.index])

    def map(self, parse: Callable[[Any], Any], dtype: Any = object) -> np.ndarray:
        """``parse`` of each row's value. Missing values stay missing, or are False in a mask."""
        cells = self.as_objects()
        parsed = [None if value is None else parse(value) for value in cells.values]
        return np.array(parsed, dtype=dtype)[cells.index]

    def counts(self, rows: Any = slice(None)) -> Counter:
        """How many of these rows hold each value that is not missing."""
        cells = self.as_objects()
        present, counts = np.unique(cells.index[rows], return_counts=True)
        pairs = zip(cells.values[present], counts.tolist(), strict=True)
        return Counter({value: n for value, n in pairs if value is not None})

    def by_domain(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each domain's code, and the positions of its rows."""
        order = np.argsort(self.domains, kind="stable")
        codes, starts = np.unique(self.domains[order], return_index=True)
        return zip(codes.tolist(), np.split(order, starts[1:]), strict=True)

    def refuse(self, rows: np.ndarray, problem: str) -> None:
        """Refuse the first row in the mask, if any. Its value and position replace ``{}``."""
        if rows.any():
            cell = f"{self.values.item(self.index[rows.argmax()])!r:.50} in row {rows.argmax()}"
            refuse(f"The column {self.name!r} {problem.replace('{}', cell, 1)}")


@dataclass(frozen=True)
class RawColumn:
    """A column as a frame or an array gave it."""

    name: str
    values: np.ndarray
    domains: np.ndarray
    order: tuple[Any, ...] | None = None

    def cells(self) -> Cells:
        values, index = self.values, np.arange(len(self.values))
        if values.dtype.kind in "biuf":
            values = values.astype(float, copy=False)
        elif values.dtype.kind == "m":
            values = values / np.timedelta64(1, "s")
        elif values.dtype.kind == "M":
            values = values.astype("datetime64[us]")
        else:
            values, index = _factorize(values.tolist())
        return Cells(self.name, values, index, self.domains, self.order)


def as_table(X: Any) -> tuple[Any, list[Any] | None]:
    """Return ``X`` with two dimensions, and its columns' names if it is a frame."""
    X = read_records(as_rows(X))
    if is_frame(X):
        names = column_names(X)
        if 0 in X.shape:
            raise ValueError(f"X is empty: it has {X.shape[0]} rows and {X.shape[1]} columns.")
        if repeated := [name for name, n in Counter(map(str, names)).items() if n > 1]:
            raise ValueError(f"X has several columns named {list_values(repeated)}. Rename them.")
        return X, names
    if not sparse.issparse(X):
        X = as_array(X)
        is_flat = X.ndim == 1 and X.dtype.kind in "OU"
        if is_flat and (any(isinstance(x, str) for x in X) or all(map(is_missing, X))):
            X = X[:, None]  # texts
    return check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False), None


def raw_columns(
    X: Any, domains: Any = 0, positions: dict[str, Any] | None = None
) -> Iterator[RawColumn]:
    """The columns of a frame or a matrix: all of them, or those at these named ``positions``."""
    domains, names = np.broadcast_to(domains, X.shape[:1]), column_names(X)
    if len(set(names)) < len(names):  # which pandas allows, and narwhals does not
        X = X.set_axis(names := [*range(len(names))], axis=1)
    titled = positions.items() if positions else zip(column_titles(X), count())
    if len(names) > _MANY_COLUMNS and _has_one_number_type(X):
        X, names = X.to_numpy(), []
    frame = nw.from_native(X, eager_only=True) if names else None
    X = X.tocsc() if sparse.issparse(X) else X
    for title, at in titled:
        if frame is not None:
            values, order = column_values(frame.get_column(names[at]))
        else:
            values, order = X[:, [at]].toarray()[:, 0] if sparse.issparse(X) else X[:, at], None
        yield RawColumn(title, values, domains, order)


def _has_one_number_type(frame: Any) -> bool:
    first, *others = set(getattr(frame, "dtypes", [None]))
    return not others and isinstance(first, np.dtype) and first.kind in "iuf"


def column_titles(X: Any) -> list[str]:
    """What messages and feature names call the columns."""
    return [*map(str, column_names(X))] or [f"x{i}" for i in range(X.shape[1])]


def is_raw_text(X: Any, or_numerals: bool = False) -> bool:
    """Whether ``X`` is one column that holds strings, other than numbers written out."""
    strings = [value for value in _only_column(X) or [] if isinstance(value, str)]
    return bool(strings) and (or_numerals or not all(map(_is_numeral, strings)))


def _is_numeral(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def read_texts(X: Any) -> list[str]:
    """Return the one column of ``X`` as strings, with a missing value as the empty string."""
    column = _only_column(as_rows(X))
    if column is None:
        raise ValueError(
            f"X must be one column of text here, but it has the shape {np.shape(X)}. Pass the "
            "texts alone, as a list."
        )
    for row, value in enumerate(column):
        if not isinstance(value, str) and not is_missing(value):
            raise ValueError(
                f"X must hold only text or missing values here, but row {row} holds {value!r:.60}. "
                "Convert the column to strings, and decode bytes."
            )
    return [value if isinstance(value, str) else "" for value in column]


def _only_column(X: Any) -> list[Any] | None:
    if sparse.issparse(X) or getattr(X, "shape", ())[1:] not in ((), (1,)):
        return None
    values = as_array(X)
    return values.ravel().tolist() if values.shape[1:] in ((), (1,)) else None


def column_values(series: nw.Series) -> tuple[np.ndarray, tuple[Any, ...] | None]:
    """A frame's column as an array, and the ``order`` of its ``Cells``."""
    dtype = series.dtype
    is_number = (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)) or dtype.is_float()
    if is_number or dtype == nw.Duration or (dtype == nw.Datetime and dtype.time_zone is None):  # type: ignore[attr-defined]
        return series.to_numpy(), None
    if dtype == nw.Datetime:
        return _zoned_values(series), None
    order = declared_categories(series.to_native()) if dtype in (nw.Categorical, nw.Enum) else None
    return np.fromiter(series.to_list(), dtype=object, count=len(series)), order


def _zoned_values(series: nw.Series) -> np.ndarray:
    """Python's dates end with the year 9999, which stands for "never", so that stays in UTC."""
    utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
    is_null = series.is_null().to_numpy()  # older pandas gives Arrow's nulls as objects
    utc = np.where(is_null, np.datetime64("NaT", "us"), utc).astype("datetime64[us]")
    is_ordinary = (utc > np.datetime64("0001-01-02")) & (utc < np.datetime64("9999-12-31"))
    values = utc.astype(object)
    values[is_ordinary] = series[np.flatnonzero(is_ordinary)].to_list()
    return values


def _factorize(items: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    seen: dict[Any, int] = {}
    try:
        index = [seen.setdefault(item, len(seen)) for item in items]
    except TypeError:  # lists and dictionaries in cells are read as their text
        return _factorize([_hashable(item) for item in items])
    distinct: dict[Any, int] = {}
    merged = [distinct.setdefault(_tidy(item), len(distinct)) for item in seen]
    values = np.fromiter(distinct, dtype=object, count=len(distinct))
    return values, np.array(merged, dtype=np.intp)[index]


def _hashable(item: Any) -> Any:
    if isinstance(item, np.ndarray) and item.ndim != 1:
        return str(item.tolist())  # NumPy's text leaves out digits and entries
    if isinstance(item, list | np.ndarray):
        return " ".join(map(str, item))
    return item if isinstance(item, Hashable) and not isinstance(item, tuple) else str(item)


def _tidy(item: Any) -> Any:
    """None for every kind of missing value, and plain Python values for the rest."""
    if isinstance(item, complex):
        raise ValueError("Complex data not supported. Give the real and imaginary parts apart.")
    if isinstance(item, bytes):
        item = item.decode(errors="replace")
    if isinstance(item, str):
        return item.strip() or None
    if is_missing(item) or (isinstance(item, np.generic | Decimal) and item != item):
        return None
    if isinstance(item, np.datetime64):
        return item.astype("datetime64[us]").item()
    if isinstance(item, np.timedelta64):
        return item / np.timedelta64(1, "s")
    return item.item() if isinstance(item, np.generic) else item


def read_vectors(
    raw: RawColumn, width: int | None = None, keys: tuple[str, ...] | None = None
) -> np.ndarray | None:
    """The cells as a matrix, with NaN where missing. Without a ``width``, None if they are none.

    Lists of whole numbers that differ in length are tags, and no vectors.
    """

    def refuse(row: int, problem: str, fix: str) -> NoReturn:
        raise ValueError(f"The column {raw.name!r} {problem}, as in row {row}. {fix}")

    vectors = {}
    for row, value in enumerate(raw.values if raw.values.dtype.kind in "OU" or width else ()):
        if (vector := _as_vector(value)) is not None:
            vectors[row] = vector
        elif str(value).strip() and not (is_missing(value) or is_missing_word(value)):
            if width is None:
                return None
            problem = f"held vectors in fit, but now holds values such as {value!r:.50}"
            refuse(row, problem, f"Give each row {width} numbers, or leave it empty.")
    vectors = {row: vector for row, vector in vectors.items() if len(vector)}
    lengths = [len(vector) for vector in vectors.values()]
    is_even = width or len(set(lengths)) == 1
    if not (is_even or any((vector % 1 > 0).any() for vector in vectors.values())):
        return None
    keys = keys if width else find_keys(raw)
    matrix = np.full((len(raw.values), width := width or lengths[0]), np.nan)
    for row, vector in vectors.items():
        if keys and _keys(raw.values[row]) not in (None, keys):
            fix = "Give each key a column of its own, as pandas.json_normalize does."
            refuse(row, "holds dicts with different keys", fix)
        if len(vector) != width:
            problem = "holds vectors of {} and of {} numbers".format(*sorted([len(vector), width]))
            refuse(row, problem, "Give them one length, or summarise each in a few columns.")
        matrix[row] = vector
    return matrix


def find_keys(raw: RawColumn) -> tuple[str, ...] | None:
    """The keys of the column's first dict."""
    return next(filter(None, map(_keys, raw.values if raw.values.dtype == object else ())), None)


def _keys(value: Any) -> tuple[str, ...] | None:
    return tuple(sorted(map(str, value))) if isinstance(value, dict) else None


def _as_vector(value: Any) -> np.ndarray | None:
    if isinstance(value, str):
        value = _split_vector(value)
    elif isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=str)]
    elif not isinstance(value, _LISTS) or any(isinstance(x, str) for x in value[:1]):
        return None
    with suppress(ValueError, TypeError):
        return None if value is None else np.asarray(value, dtype=float).ravel()
    return None


def _split_vector(text: str) -> list[str] | None:
    """The entries of a vector as a CSV file has it. "(1,200)" and "1.200,5" are single numbers."""
    if not (text[:1] in "[({-" or text[:1].isdecimal()):
        return None
    ends, bare = text[:1] + text[-1:], re.sub(r"np\.\w+|[][(){}]", "", text).strip()
    parts = re.split(r"\s*[,;]\s*|\s+", re.sub("null|None", "nan", bare))
    is_marked = ends in ("[]", "{}") or (ends == "()" and ", " in text)
    return parts if len(parts) > 1 and (is_marked or all("." in part for part in parts)) else None
