"""New rows in the form that fit saw, for a user's learner that reads the columns itself.

Its encoders would take "7" or "PRO" for a new level, where the built-in readers know 7 and "pro".
"""

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from easyadapt._core import column_names, find_columns, frame_library
from easyadapt._features._cells import column_values, make_cells
from easyadapt._features._levels import Levels, spell
from easyadapt._features._numbers import Numbers
from easyadapt._stored import stored_as


@stored_as("passed table")
@dataclass(frozen=True)
class PassedTable:
    library: Any  # the name of the one that made the frame; None for an array
    names: list[Any]
    are_numbers: list[bool]
    levels: dict[Any, Levels]  # of the columns of strings

    @classmethod
    def fit(cls, X: Any) -> "PassedTable":
        if not (names := column_names(X)):
            return cls(None, [], [], {})
        frame, levels = nw.from_native(X, eager_only=True), {}
        for name in names:
            cells = _cells(frame, name)
            if all(isinstance(value, str) for value in cells.counts()):
                levels[name] = Levels(Levels.find(cells).levels)
        are_numbers = [dtype.is_numeric() for dtype in frame.schema.values()]
        return cls(frame_library(X), names, are_numbers, levels)

    def restore(self, X: Any) -> Any:
        """``X`` with the columns of fit, under their names and with their values' spellings."""
        if self.library is None:
            return np.asarray(X) if column_names(X) else X
        if not column_names(X):
            columns = dict(zip(self.names, X.T.tolist(), strict=True))
            X = nw.from_dict(columns, backend=self.library).to_native()
        frame, given = nw.from_native(X, eager_only=True), column_names(X)
        found: list[Any] = find_columns(given, [*map(str, self.names)])
        restored = []
        for name, at, is_number in zip(self.names, found, self.are_numbers, strict=True):
            series = frame.get_column(given[at])
            if is_number and not series.dtype.is_numeric():
                numbers = Numbers(strays=None).read(_cells(frame, given[at]))[str(given[at])]
                series = nw.new_series(name, numbers, backend=frame.implementation)
            elif name in self.levels:
                series = _respell(frame, given[at], self.levels[name])
            restored.append(series.alias(name))
        return frame.select(restored).to_native()


def with_column(X: Any, name: str, values: np.ndarray) -> Any:
    frame = nw.from_native(X, eager_only=True)
    column = nw.new_series(name, values.tolist(), backend=frame.implementation)
    return frame.with_columns(column).to_native()


def _cells(frame: nw.DataFrame, name: Any) -> Any:
    values, order = column_values(frame, name)
    return make_cells(str(name), values, np.zeros(len(values), int), order)


def _respell(frame: nw.DataFrame, name: Any, known: Levels) -> nw.Series:
    """The column itself, unless a value is no string or spells a known level otherwise."""
    series, cells = frame.get_column(name), _cells(frame, name)
    codes, values, is_changed = known.read(cells)[cells.name], series.to_list(), False
    for row, spelling in enumerate(cells.map(spell)):
        is_known, is_text = codes[row] < len(known.levels), isinstance(values[row], str)
        if is_known or not (spelling is None or is_text):
            spelling = known.levels[int(codes[row])] if is_known else spelling
            is_changed, values[row] = is_changed or spelling != values[row], spelling
    return nw.new_series(name, values, backend=frame.implementation) if is_changed else series
