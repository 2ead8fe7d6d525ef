"""One column of a table as numbers, in one form for trees and one for linear models."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._core import fold_text, is_error_mark
from easyadapt._features._categories import Categories
from easyadapt._features._cells import Cells, RawColumn, find_keys, read_vectors
from easyadapt._features._columns import Reader, choose_readers
from easyadapt._features._dates import calendar_features
from easyadapt._features._text import TextFeatures
from easyadapt._stored import stored_as

#: Boosting takes 255 categories at most; all rarer ones share the last code.
_LAST_TREE_CODE = 254
#: A column with more categories than this is one-hot encoded sparsely.
_MOST_DENSE_CATEGORIES = 64


@stored_as("feature")
@dataclass(frozen=True)
class Feature:
    """One array that a reader gave: a number with its scale, or the codes of some categories."""

    name: str
    reader: int  # its position among the column's
    has_missing: bool
    center: float = 0.0
    scale: float = 1.0
    categories: tuple[str, ...] | None = None

    def for_trees(self, values: np.ndarray) -> np.ndarray:
        if self.categories is not None:
            return np.minimum(values, _LAST_TREE_CODE)
        with np.errstate(over="ignore"):
            z = (values - self.center) / self.scale
        # Linear within three deviations and logarithmic beyond, which keeps the order.
        tail = np.log1p(np.maximum(np.abs(z) - 3, 0))
        return np.clip(z, -3, 3) + np.sign(z) * np.minimum(tail, 20)

    def for_linear(self, values: np.ndarray) -> Any:
        is_missing = np.isnan(values)
        if self.categories is None:
            z = np.where(is_missing, 0, np.clip(self.for_trees(values), -6, 6))
            return np.column_stack([z, is_missing] if self.has_missing else [z])
        n_categories = len(self.categories)
        width = n_categories + self.has_missing
        codes = np.where(
            is_missing, n_categories, np.where(values < n_categories, values, width)
        ).astype(int)
        if not self.is_wide:
            return codes[:, None] == np.arange(width)
        rows = np.flatnonzero(codes < width)
        marks = np.ones(len(rows), np.float32), (rows, codes[rows])
        return sparse.csr_matrix(marks, shape=(len(values), width))

    @property
    def is_wide(self) -> bool:
        return len(self.categories or ()) > _MOST_DENSE_CATEGORIES

    @property
    def linear_names(self) -> list[str]:
        names = [self.name]
        if self.categories is not None:
            names = [f"{self.name}={name}" for name in self.categories]
        return names + [f"{self.name} (missing)"] * self.has_missing


#: A column's features, each with its values; and the features of its words, if it is free text.
Encoded = tuple[list[tuple[Feature, np.ndarray]], Any]


@stored_as("column")
@dataclass(frozen=True)
class Column:
    """How to read one column, and the features that come of it."""

    readers: tuple[Reader, ...] = ()
    features: list[Feature] = field(default_factory=list)
    text: TextFeatures | None = None
    width: int = 0  # of the vector in each cell
    keys: tuple[str, ...] | None = None  # of its entries, if it came as a dict
    skips_errors: bool = True  # a spreadsheet's, which are then missing values

    @classmethod
    def fit(
        cls, raw: RawColumn, if_text: TextFeatures, may_hold_codes: bool
    ) -> "tuple[Column, str, Encoded]":
        """Also return the column's kind, and these rows' features."""
        text = words = None
        if (vectors := read_vectors(raw)) is not None:
            column, kind = cls(width=vectors.shape[1], keys=find_keys(raw)), "vector"
            arrays = _name_entries(raw.name, vectors)
        else:
            cells = cls()._cells(raw)
            kind, readers = choose_readers(cells, may_hold_codes)
            if kind == "text":
                text, words = if_text, _fit_text(if_text, cells)
            column = cls(readers, text=text)
            arrays = column._read(cells)
        described = [(column._describe(*key, values), values) for key, values in arrays.items()]
        found = [(feature, values) for feature, values in described if feature]
        if not (found or text or column.width) and (kind == "number" or len(cells.counts()) < 2):
            kind = "constant"
        return replace(column, features=[feature for feature, _ in found]), kind, (found, words)

    def encode(self, raw: RawColumn) -> Encoded:
        if not (self.features or self.text):
            return [], None  # whatever it holds now can change no prediction
        words = None
        if self.width:
            arrays = _name_entries(raw.name, read_vectors(raw, self.width, self.keys))
        else:
            cells = self._cells(raw)
            arrays, words = self._read(cells), self.text and self.text.transform(cells.map(str))
        return [(f, arrays[f.reader, f.name]) for f in self.features], words

    def _cells(self, raw: RawColumn) -> Cells:
        cells = raw.cells()
        if self.skips_errors and cells.values.dtype == object:
            cells.values[[*map(is_error_mark, cells.values)]] = None
        return cells

    def _read(self, cells: Cells) -> dict[tuple[int, str], np.ndarray]:
        arrays: dict[tuple[int, str], np.ndarray] = {}
        for position, reader in enumerate(self.readers):
            for name, values in reader.read(cells).items():
                parts = (
                    calendar_features(name, values) if values.dtype.kind == "M" else {name: values}
                )
                arrays |= {(position, part): numbers for part, numbers in parts.items()}
        return arrays

    def _describe(self, position: int, name: str, values: np.ndarray) -> Feature | None:
        """How to encode these values, or None if they are all the same."""
        known = np.clip(values[~np.isnan(values)], -1e150, 1e150)
        has_missing = len(known) < len(values)
        if len(known) and is_constant(known):
            known = known[:1] if has_missing else known[:0]
        if not len(known):
            return None
        if self.readers and isinstance(reader := self.readers[position], Categories):
            # Beside a number, that marks the missing values already.
            return Feature(name, position, has_missing and not position, categories=reader.names)
        return Feature(name, position, has_missing, *_center_and_scale(known))


def _fit_text(text: TextFeatures, cells: Cells) -> Any:
    """Learn from each text once, so that the vocabulary has no words of one person's rows alone."""
    texts = [None if value is None else str(value) for value in cells.values]
    first = {fold_text(texts[at] or ""): at for at in reversed(range(len(texts)))}
    learnt = sorted(first.values())
    words = text.fit_transform([texts[at] for at in learnt])
    if others := sorted(set(range(len(texts))).difference(learnt)):
        words = sparse.vstack([words, text.transform([texts[at] for at in others])], "csr")
    return words[np.argsort(learnt + others)[cells.index]]


def is_constant(values: np.ndarray) -> Any:
    """Whether each column's values differ by rounding alone, as 0.3 and 0.1 + 0.2 do."""
    low, high = values.min(axis=0), values.max(axis=0)
    with np.errstate(over="ignore"):
        was_single = (np.array([low, high], np.float32) == [low, high]).all(axis=0) & (
            np.floor(high) < high
        )
    rounding = np.where(was_single, 2 * np.finfo(np.float32).eps, 16 * np.finfo(float).eps)
    return high / 2 - low / 2 <= rounding / 2 * np.abs(high)


def _name_entries(name: str, vectors: Any) -> dict[tuple[int, str], np.ndarray]:
    return {(0, f"{name}[{i}]"): values for i, values in enumerate(vectors.T)}


def _center_and_scale(values: np.ndarray) -> tuple[float, float]:
    """The median, and a standard deviation that heavy tails and outliers do not inflate."""
    ordered = np.sort(values)
    n_outer = -(-len(values) // 200) if len(values) > 4 else 0
    low, high = ordered[n_outer], ordered[-1 - n_outer]
    first, center, third = ordered[(len(values) * np.array([0.25, 0.5, 0.75])).astype(int)]
    if low == high or np.isin(ordered, (ordered[0], ordered[-1])).all():
        # Two values, or nearly one: scaled like an indicator.
        steps = np.abs(ordered[ordered != center] - center)
        return float(center), float(np.median(steps)) if len(steps) else 1.0
    scale = (high - low) * np.std((np.clip(ordered, low, high) - center) / (high - low))
    return float(center), float(min(scale, 1.5 * (third - first)) if third > first else scale)
