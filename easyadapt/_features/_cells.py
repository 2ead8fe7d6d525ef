"""The cells of a table, whatever holds it.

A value means the same in every dtype: ``7``, ``7.0`` and ``"7"`` are one number and one level.
So a column may come back with another dtype, as it does from a file with one more gap.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from easyadapt._core import declared_levels, refuse


@dataclass(frozen=True)
class Cells:
    """One column. Row ``i`` holds ``values[index[i]]``, so a repeated value is parsed once."""

    name: str
    values: np.ndarray  # floats, naive datetime64, or objects among which a gap is None
    index: np.ndarray
    domains: np.ndarray  # each row's domain code
    order: tuple[Any, ...] | None = None  # for a categorical dtype: its levels, if it is ordered

    def as_objects(self) -> "Cells":
        """The same column as its distinct Python values."""
        if self.values.dtype == object:
            return self
        distinct, index = np.unique(self.values, return_inverse=True)
        values = distinct.astype(object)
        values[distinct != distinct] = None
        return replace(self, values=values, index=index[self.index])

    def map(self, parse: Callable[[Any], Any], dtype: Any = object) -> np.ndarray:
        """``parse`` of each row's value, with gaps left as gaps."""
        cells = self.as_objects()
        parsed = [None if value is None else parse(value) for value in cells.values]
        return np.array(parsed, dtype=dtype)[cells.index]

    def counts(self, rows: Any = slice(None)) -> Counter:
        """How many of these rows hold each value, without the gaps."""
        cells = self.as_objects()
        present, counts = np.unique(cells.index[rows], return_counts=True)
        pairs = zip(cells.values[present], counts.tolist(), strict=True)
        return Counter({value: n for value, n in pairs if value is not None})

    def by_domain(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each domain's code, and the positions of its rows."""
        order = np.argsort(self.domains, kind="stable")
        codes, starts = np.unique(self.domains[order], return_index=True)
        return zip(codes.tolist(), np.split(order, starts[1:]), strict=True)

    def refuse(self, problem: str) -> None:
        refuse(f"The column {self.name!r} {problem}")


def column_values(frame: nw.DataFrame, name: Any) -> tuple[np.ndarray, tuple[Any, ...] | None]:
    """A frame's column as an array, and the ``order`` of its ``Cells``."""
    series = frame.get_column(name)
    dtype = series.dtype
    is_number = (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)) or dtype.is_float()
    if is_number or dtype == nw.Duration or (dtype == nw.Datetime and dtype.time_zone is None):  # type: ignore[attr-defined]
        return series.to_numpy(), None
    if dtype == nw.Datetime:
        return _zoned_values(series), None
    order = declared_levels(series.to_native()) if dtype in (nw.Categorical, nw.Enum) else None
    return np.fromiter(series.to_list(), dtype=object, count=len(series)), order


def _zoned_values(series: nw.Series) -> np.ndarray:
    """Python's dates end with the year 9999, which stands for "never", so that stays in UTC."""
    utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
    is_gap = series.is_null().to_numpy()  # older pandas gives Arrow's gaps as objects
    utc = np.where(is_gap, np.datetime64("NaT", "us"), utc).astype("datetime64[us]")
    is_ordinary = (utc > np.datetime64("0001-01-02")) & (utc < np.datetime64("9999-12-31"))
    values = utc.astype(object)
    values[is_ordinary] = series[np.flatnonzero(is_ordinary)].to_list()
    return values


def make_cells(
    name: str, values: np.ndarray, domains: np.ndarray, order: tuple[Any, ...] | None = None
) -> Cells:
    kind, index = values.dtype.kind, np.arange(len(values))
    if kind in "biuf":
        values = values.astype(float, copy=False)
    elif kind == "m":
        values = values / np.timedelta64(1, "s")
    elif kind == "M":
        values = values.astype("datetime64[us]")
    else:
        values, index = _factorize(values.tolist())
    return Cells(name, values, index, domains, order)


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
    if isinstance(item, list | np.ndarray):
        return " ".join(map(str, item))
    return item if isinstance(item, Hashable) and not isinstance(item, tuple) else str(item)


def _tidy(item: Any) -> Any:
    """None for every kind of gap, and plain Python values for the rest."""
    if isinstance(item, complex):
        raise ValueError("Complex data not supported. Give the real and imaginary parts apart.")
    if isinstance(item, bytes):
        item = item.decode(errors="replace")
    if isinstance(item, str):
        return item.strip() or None
    if item is None or type(item).__name__ == "NAType" or item != item:
        return None
    if isinstance(item, np.datetime64):
        return item.astype("datetime64[us]").item()
    if isinstance(item, np.timedelta64):
        return item / np.timedelta64(1, "s")
    return item.item() if isinstance(item, np.generic) else item
