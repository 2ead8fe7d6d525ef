"""Whether a source model still predicts as it did when the adapter was fitted."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from types import FunctionType, MethodType, ModuleType
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from easyadapt._core import column_names, count_rows, is_missing, take_rows
from easyadapt._features import PassedTable
from easyadapt._stored import stored_as

#: Another processor rounds otherwise: by this share of the predictions' range, and of their size.
_SHARE_OF_RANGE, _SHARE_OF_SIZE = 1e-4, 2e-7
_N_ROWS = 32
#: A glance at a model reads so many values, so many items of a container, and of an array.
_MOST_VALUES, _MOST_ITEMS, _MOST_NUMBERS = 400, 64, 256

Query = Callable[[Any], np.ndarray]


@stored_as("probe")
@dataclass(frozen=True)
class Probe:
    """Some rows, and what the source model predicted for them."""

    rows: Any
    predictions: np.ndarray
    #: The library and the name of the series that the rows were taken out of.
    series: tuple[Any, Any] | None = None
    #: What makes a frame of them again.
    frame: PassedTable | None = None

    @classmethod
    def to_store(cls, X: Any, predictions: np.ndarray, columns: PassedTable | None) -> "Probe":
        """The rows as plain values, without an index, unused categories or further columns."""
        X = columns.restore(X) if columns else X
        if nw.dependencies.is_into_series(X):
            series = nw.from_native(X, series_only=True)
            return cls(series.to_list(), predictions, (series.implementation.value, series.name))
        if not column_names(X):
            return cls(take_rows(X, np.arange(count_rows(X))), predictions)
        cells = np.empty(X.shape, dtype=object)
        for position, series in enumerate(nw.from_native(X, eager_only=True).iter_columns()):
            is_date = series.dtype in (nw.Datetime, nw.Date)
            for row, value in enumerate(series.to_list()):
                if not is_missing(value):
                    cells[row, position] = str(value) if is_date else value
        return cls(cells, predictions, frame=PassedTable.fit(X))

    def count_changed(self, query: Query) -> int:
        X, before = self.frame.restore(self.rows) if self.frame else self.rows, self.predictions
        if self.series:
            X = nw.new_series(self.series[1], X, backend=self.series[0]).to_native()
        tolerance = _SHARE_OF_RANGE * np.ptp(before) + _SHARE_OF_SIZE * np.abs(before).max()
        return int(np.any(np.abs(query(X) - before) > tolerance, axis=1).sum())


class Watch:
    """Notices a model that is refitted or edited in place, and never costs a call otherwise.

    Each use begins with a glance at the model's attributes. Only if they have changed is it
    probed with earlier rows. Those are the user's, so they stay in memory and are never saved.
    """

    def __init__(self, model: Any, has_changed: bool = False) -> None:
        self._state, self._has_changed = _glance(model), has_changed
        self._probe: Probe | None = None

    def remember(self, model: Any, X: Any, predictions: np.ndarray) -> None:
        """After the first call. Attributes that it has changed count calls, and are ignored."""
        now, rows = _glance(model), np.arange(0, count_rows(X), 1 + count_rows(X) // _N_ROWS)
        logs = tuple(f"{path}." for path in self._changed(now))
        self._state = {p: x for p, x in self._state.items() if not f"{p}.".startswith(logs)}
        self._probe = Probe(take_rows(X, rows), predictions[rows])

    def has_changed(self, model: Any, query: Query) -> bool:
        now = _glance(model)
        if self._has_changed or not (changed := self._changed(now)):
            return self._has_changed
        if self._probe is None:  # just loaded, so only scikit-learn's fitted attributes can tell
            has_changed = any(path.endswith("_") for path in changed)
        else:
            has_changed = self._probe.count_changed(query) > 0
        if not has_changed:
            self._state = {path: now[path] for path in self._state.keys() & now.keys()}
        return has_changed

    def predict(self, model: Any, X: Any, query: Query) -> np.ndarray:
        if self.has_changed(model, query):
            raise ValueError(
                "source_model has changed since this adapter was fitted, probably by a refit in "
                "place. The adapter corrects the old model's errors, so fit it again."
            )
        predictions = query(X)
        if self._probe is None:
            self.remember(model, X, predictions)
        return predictions

    def _changed(self, now: dict[str, Any]) -> list[str]:
        return [path for path, x in self._state.items() if not _is_same(x, now.get(path, x))]


def _glance(model: Any) -> dict[str, Any]:
    """A sample of the values nearest to the top of an object, by their path."""
    found: dict[str, Any] = {}
    pending = deque([("", model)])
    while pending and len(found) < _MOST_VALUES:
        path, value = pending.popleft()
        found[path], parts = _open(value)
        pending.extend((f"{path}.{name}", part) for name, part in islice(parts, _MOST_ITEMS))
    return found


def _open(value: Any) -> tuple[Any, Iterable[tuple[Any, Any]]]:
    """What stands for a value, and its named parts. An opaque object stands for itself."""
    if isinstance(value, str | int | float | np.generic | None | type | ModuleType):
        return value, ()
    if isinstance(value, np.ndarray):
        return value.flat[:: 1 + value.size // _MOST_NUMBERS].tobytes(), ()
    if hasattr(type(value), "data_ptr"):  # a PyTorch tensor counts its changes
        return f"{value.data_ptr()} {value._version}", ()
    if isinstance(value, dict):
        return len(value), value.items() if len(value) <= _MOST_ITEMS else ()
    if isinstance(value, list | tuple):
        return len(value), [*enumerate(value[:4]), *((-1, last) for last in value[4:][-1:])]
    if isinstance(value, MethodType):
        return value, [("self", value.__self__)]
    if isinstance(value, FunctionType):
        return value, enumerate(cell.cell_contents for cell in value.__closure__ or ())
    attributes = getattr(value, "__dict__", None)
    return (type(value), attributes.items()) if attributes else (value, ())


def _is_same(first: Any, second: Any) -> bool:
    is_plain = isinstance(first, str | bytes | int | float | np.generic)
    return first is second or (is_plain and type(first) is type(second) and first == second)
