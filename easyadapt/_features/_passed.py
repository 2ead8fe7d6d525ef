"""New rows in the form that fit saw, for a user's model that reads the columns itself.

Its encoders would take "7" or "PRO" for a new category, where the built-in readers know 7 and
"pro". And the boosting libraries refuse a column in another dtype, or misread its codes.
"""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from operator import is_
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from dateutil import parser, tz

from easyadapt._core import as_array, column_names, find_columns, frame_library, is_missing
from easyadapt._features._categories import Categories, spell
from easyadapt._features._cells import RawColumn, column_values
from easyadapt._features._numbers import Numbers
from easyadapt._features._people import digest, identifies_people
from easyadapt._stored import stored_as


@stored_as("passed dtype")
@dataclass(frozen=True)
class Dtype:
    """A column's dtype, in plain values."""

    name: str  # narwhals' name
    arguments: dict[str, Any]
    native: str  # the name in the frame's own library
    missing: float | None  # encoders tell None from NaN
    categories: list[Any] | None = None  # in the order of their codes; digests for private ones
    is_ordered: bool = False

    @classmethod
    def of(cls, series: nw.Series, public: list[Any]) -> "Dtype":
        dtype, native = series.dtype, getattr(series.to_native(), "dtype", series.dtype)
        arguments = {k: getattr(dtype, k) for k in ("time_unit", "time_zone") if hasattr(dtype, k)}
        uses_nan = str(native) == "object" and all(v is not None for v in series.to_list())
        missing = np.nan if uses_nan else None
        if (categories := _categories(series)) is None:
            return cls(type(dtype).__name__, arguments, str(native), missing)
        kept = [value if value in public else _digest(value) for value in categories]
        return cls("Enum", {}, "category", None, kept, getattr(native, "ordered", False))

    def cast(self, series: nw.Series, declared: list[Any], library: str) -> nw.Series:
        """The column in this dtype; in a wider one if a value would change, as 2.5 would."""
        native = getattr(series.to_native(), "dtype", series.dtype)
        is_same = str(native) == self.native and series.implementation.name.lower() == library
        may_be_mixed = self.name == "String" and self.native == "object"
        if is_same and self.categories is None and not may_be_mixed:
            return series
        values = [None if is_missing(value) else value for value in series.to_list()]
        if self.categories is not None:
            return self._as_category(series.name, values, declared, library)
        with suppress(ValueError, TypeError, OverflowError, AttributeError):
            values = [self.missing if v is None else self._convert(v) for v in values]
            if library != "pandas":
                dtype = getattr(nw, self.name)(**self.arguments)
                return nw.new_series(series.name, values, dtype, backend=library)  # type: ignore[arg-type]
            if None not in values or self.native != "bool":
                column = nw.dependencies.get_pandas().Series(values, dtype=self.native)
                return nw.from_native(column, series_only=True)
        if self.name == "Boolean" or "Int" in self.name:
            with suppress(ValueError):
                values = np.array(values, dtype=float)  # type: ignore[assignment]
        return nw.new_series(series.name, values, backend=library)  # type: ignore[arg-type]

    def _convert(self, value: Any) -> Any:
        if self.name == "String":
            return spell(value)
        if self.name == "Boolean":
            return bool(["0", "1"].index(spell(value)))
        if "Int" in self.name:
            limits = np.iinfo(self.name.lower())
            if value != int(value) or not limits.min <= value <= limits.max:
                raise ValueError(f"{value} does not fit into {self.name}.")
            return int(value)
        if self.name in ("Date", "Datetime"):
            moment, zone = parser.isoparse(str(value)), self.arguments.get("time_zone")
            if zone and moment.tzinfo is None:
                return moment.replace(tzinfo=tz.gettz(zone))
            return moment.date() if self.name == "Date" else moment
        return value

    def _as_category(self, name: Any, values: list[Any], declared: list[Any], library: str) -> Any:
        """Each category keeps its code. New ones come last: a source model may know them."""
        assert self.categories is not None
        is_text = isinstance(self.categories[0], str)
        convert = spell if is_text else _as_number
        values = [None if value is None else convert(value) for value in values]
        found = dict.fromkeys(value for value in values if value is not None)
        revealed = {_digest(value): value for value in [*declared, *found]}
        categories = list(dict.fromkeys([*(revealed.get(c, c) for c in self.categories), *found]))
        if library != "pandas":
            return nw.new_series(name, values, nw.Enum(categories), backend=library)  # type: ignore[arg-type]
        pandas = nw.dependencies.get_pandas()
        column = pandas.Series(pandas.Categorical(values, categories, self.is_ordered))
        return nw.from_native(column, series_only=True)


@stored_as("passed table")
@dataclass(frozen=True)
class PassedTable:
    library: Any  # the name of the one that made the frame; None for an array
    names: list[Any]
    are_numbers: list[bool]
    levels: dict[Any, Categories]  # the recurring categories of each column of strings
    dtypes: tuple[Any, ...] = ()  # a Dtype for each column, or the name of an array's

    @classmethod
    def fit(cls, X: Any) -> "PassedTable":
        if not (names := column_names(X)):
            is_numeric = isinstance(X, np.ndarray) and X.dtype.kind in "iuf"
            return cls(None, [], [], {}, (X.dtype.name,) if is_numeric else ())
        frame, are_numbers, known, dtypes = nw.from_native(X, eager_only=True), [], {}, []
        for name in names:
            series, counts = frame.get_column(name), Counter[Any]()
            if series.dtype in (nw.String, nw.Categorical, nw.Enum):
                counts.update(value for value in series.to_list() if not is_missing(value))
            recurring = [value for value, n in counts.most_common() if n > 1]
            are_people = identifies_people(str(name), counts)
            if series.dtype == nw.Boolean:
                known[name] = Categories(("0", "1"))
            elif recurring and all(isinstance(value, str) for value in recurring):
                known[name] = Categories.of(recurring, are_people)
            dtypes.append(Dtype.of(series, [] if are_people else recurring))
            has_codes = not isinstance((dtypes[-1].categories or [""])[0], str)
            are_numbers.append(series.dtype.is_numeric() or has_codes)
        return cls(frame_library(X), names, are_numbers, known, tuple(dtypes))

    def restore(self, X: Any) -> Any:
        """``X`` with the columns of fit alone, under their names, dtypes and spellings."""
        if self.library is None:
            return self._restore_array(np.asarray(X) if column_names(X) else X)
        if not column_names(X):
            lists = as_array(X).reshape(len(X), -1).T.tolist()
            X = nw.from_dict(dict(zip(self.names, lists, strict=True)), backend=self.library)
            X = X.to_native()
        frame, given, restored = nw.from_native(X, eager_only=True), column_names(X), {}
        found, columns = find_columns(given, [*map(str, self.names)]), {}
        for name, at, is_number, dtype in zip_longest(
            self.names, found, self.are_numbers, self.dtypes
        ):
            if at is None:
                raise ValueError(f"X lacks the column {name!r}, which fit saw.")
            series = columns[name] = frame.get_column(given[at])
            declared = _categories(series) or []
            if is_number and not series.dtype.is_numeric():
                numbers = Numbers(words=None).read(_cells(series))[str(given[at])]
                series = nw.new_series(name, numbers, backend=frame.implementation)
            elif name in self.levels and series.dtype != nw.Boolean:
                series = _respell(series, self.levels[name])
            restored[name] = dtype.cast(series, declared, self.library) if dtype else series
        if given == self.names and all(map(is_, restored.values(), columns.values())):
            return frame.clone().to_native()  # the usual case; the model may write to its input
        is_foreign = self.dtypes and frame_library(X) != self.library
        first = next(iter(restored.values())) if is_foreign else frame[:, 0]  # it holds the index
        table = first.alias(self.names[0]).to_frame()
        return table.with_columns(s.alias(name) for name, s in restored.items()).to_native()

    def _restore_array(self, X: Any) -> Any:
        if self.dtypes and isinstance(X, np.ndarray | list):
            with suppress(ValueError, TypeError), np.errstate(invalid="ignore"):
                X = np.asarray(X)
                cast = X.astype(self.dtypes[0], copy=False)
                return cast if cast.dtype.kind == "f" or (cast == X).all() else X
        return X


def with_column(X: Any, name: str, values: np.ndarray) -> Any:
    frame = nw.from_native(X, eager_only=True)
    column = nw.new_series(name, values.tolist(), backend=frame.implementation)
    return frame.with_columns(column).to_native()


def _categories(series: nw.Series) -> list[Any] | None:
    """The categories that its dtype lists, if they are strings or numbers."""
    dtype = getattr(series.to_native(), "dtype", None)
    if getattr(dtype, "name", None) != "category" and series.dtype != nw.Enum:
        return None
    categories = dtype.categories.to_list()  # type: ignore[union-attr]
    return categories if set(map(type, categories)) in ({str}, {int}, {float}) else None


def _digest(value: Any) -> Any:
    """What stands for a private category: a string for a string, and a number for a number."""
    digits = digest(spell(value))[:13]  # few enough for a float
    return digits if isinstance(value, str) else -int(digits, 16)


def _as_number(value: Any) -> Any:
    return int(value) if value % 1 == 0 else value


def _cells(series: nw.Series) -> Any:
    values, order = column_values(series)
    return RawColumn(str(series.name), values, np.zeros(len(values), int), order).cells()


def _respell(series: nw.Series, known: Categories) -> nw.Series:
    """The column itself, unless a value is no string or spells a known category otherwise."""
    values, names = series.to_list(), set(known.names)
    if all(value in names if isinstance(value, str) else is_missing(value) for value in values):
        return series
    cells = _cells(series)
    codes, is_changed = known.read(cells)[cells.name], False
    for row, spelling in enumerate(cells.map(spell)):
        is_known, is_text = codes[row] < len(known.names), isinstance(values[row], str)
        if is_text and not names.isdisjoint([values[row], digest(values[row])]):
            continue
        if is_known or not (spelling is None or is_text):
            spelling = known.spelling(int(codes[row]), spelling) if is_known else spelling
            is_changed, values[row] = is_changed or spelling != values[row], spelling
        elif not is_text:
            values[row] = None
    if not is_changed:
        return series
    return nw.new_series(series.name, values, backend=series.implementation)
