"""From a table as it was read to numbers, in one form for trees and one for linear models."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import matmul
from os import PathLike
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted

from easyadapt._core import (
    check_array_size,
    check_option,
    column_names,
    find_columns,
    list_values,
    read_records,
    take_rows,
    without_refusals,
    without_saved_index,
)
from easyadapt._features._cells import RawColumn, as_table, column_titles, is_raw_text, raw_columns
from easyadapt._features._encoding import Column, Encoded, Feature, choose_readers
from easyadapt._features._text import TextFeatures, share_encoder
from easyadapt._stored import Stored

_MOST_DENSE_COLUMNS_OF_SPARSE = 256
_ROWS_FOR_COMPONENTS = 5000
#: In a wider table, whole numbers are pixels or counts, whose indicators would not fit in memory.
_MOST_COLUMNS_WITH_CODES = 100

FIELDS, TITLE = "fields", "title"
#: A field counts as a telling word does; all together, no more than half as much as the text.
_SCALE_OF_A_FIELD, _SIZE_OF_FIELDS = 0.3, 0.5


@dataclass(frozen=True)
class EncodedTable:
    """All the forms of the same rows.

    Attributes
    ----------
    trees : ndarray of float32
        Scaled numbers, category codes and the main components of ``wide``'s texts. Missing
        values are NaN.
    narrow : ndarray of float32
        Scaled numbers, marks of missing values and the indicators of small categories.
    wide : CSR matrix
        The indicators of large categories, and words. It often has no columns.
    source_predictions : ndarray or None
        What a model that was fitted elsewhere says of the rows.
    passed : data frame, array or None
        The rows as the user has them, for a learner that reads its columns itself.
    """

    trees: np.ndarray
    narrow: np.ndarray
    wide: sparse.csr_matrix
    source_predictions: np.ndarray | None = None
    passed: Any = None

    def __len__(self) -> int:
        return len(self.trees)

    def take(self, rows: Any) -> "EncodedTable":
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self  # slicing a sparse matrix takes longer than predicting a row
        source = None if self.source_predictions is None else self.source_predictions[rows]
        passed = None if self.passed is None else take_rows(self.passed, np.arange(len(self))[rows])
        return EncodedTable(self.trees[rows], self.narrow[rows], self.wide[rows], source, passed)

    def linear(self) -> Any:
        """``narrow`` beside ``wide``: dense if that is all there is."""
        if not self.wide.shape[1]:
            return self.narrow.astype(float)
        return sparse.hstack([sparse.csr_matrix(self.narrow), self.wide], "csr", dtype=float)


# Not wrapped for set_output: what it gives may be sparse, which a frame cannot take.
class TableFeatures(Stored, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn a table, as it was read, into numbers.

    It takes pandas, polars and Arrow frames, arrays of any dtype and sparse matrices. Each
    column's kind is found from its values. A frame's columns are later matched by name, and
    further columns are ignored. Labels are never read, so fit it on unlabelled rows too.

    Parameters
    ----------
    form : {"trees", "linear"}, default="trees"
        "trees" gives a dense array with NaN where missing and one code for each category, as
        ``HistGradientBoosting*(categorical_features=categorical_)`` takes it. "linear" gives
        finite, scaled numbers and indicators, which are sparse if there is free text or a
        column of more than 64 categories.
    encoder : str, object or None, default=None
        Adds sentence vectors to the features of free text.

    Attributes
    ----------
    kinds_ : dict
        For each column's name: "number", "category", "date", "text", "vector", "identifier" or
        "constant".
    matches_by_name_ : bool
        Whether fit saw a frame.
    categorical_ : ndarray of bool
        Which columns of the form for trees are category codes.
    """

    verbose = 0
    _n_components = 24  # of each block of words, for trees

    def __init__(self, form: str = "trees", *, encoder: Any = None) -> None:
        self.form = form
        self.encoder = encoder

    def __sklearn_clone__(self) -> "TableFeatures":
        return type(self)(**self.get_params(deep=False) | {"encoder": share_encoder(self.encoder)})

    def fit(self, X: Any, y: Any = None) -> "TableFeatures":
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self._in_form(self.fit_encode(X))

    def transform(self, X: Any) -> Any:
        return self._in_form(self.encode(X))

    def _in_form(self, table: EncodedTable) -> Any:
        return table.trees if self.form == "trees" else table.linear()

    def fit_encode(self, X: Any, domains: np.ndarray | int = 0) -> EncodedTable:
        """Fit, and return every form of ``X``. Each of the ``domains`` has its notations."""
        check_option("form", self.form, ("trees", "linear"))
        can_encode = hasattr(self.encoder, "encode") or hasattr(self.encoder, "transform")
        if not (can_encode or isinstance(self.encoder, PathLike | None)):
            raise ValueError(
                "encoder must be a sentence-transformers model's name or folder, an object with "
                f"encode(list_of_str), or a transformer; got {self.encoder!r}."
            )
        X, names = as_table(without_saved_index(X))
        self.n_features_in_, self.matches_by_name_ = X.shape[1], names is not None
        self.__dict__.pop("feature_names_in_", None)
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        self._names = column_titles(X)
        self._dense, self._sparse_scale = _split_sparse_columns(X)
        self.kinds_ = dict.fromkeys(self._names, "number")
        self._columns, encoded = [], []
        may_hold_codes = not sparse.issparse(X) and X.shape[1] <= _MOST_COLUMNS_WITH_CODES
        for raw in self._raw_columns(X, domains):
            text = TextFeatures(self.encoder, verbose=self.verbose)
            column, self.kinds_[raw.name], features = Column.fit(raw, text, may_hold_codes)
            self._columns.append(column)
            encoded.append(features)
        blocks = [words for _, words in encoded if words is not None] + self._sparse_rest(X)
        self._components = [_main_components(block, self._n_components) for block in blocks]
        n_others = sum(components.shape[1] for components in self._components)
        is_code = [f.categories is not None for f in self._features]
        self.categorical_ = np.array(is_code + [False] * n_others or [False])
        return self._assemble(encoded, X)

    def encode(self, X: Any, domains: np.ndarray | int = 0) -> EncodedTable:
        """Return every form of ``X``."""
        check_is_fitted(self)
        X = self._as_table(X)
        pairs = zip(self._columns, self._raw_columns(X, domains), strict=True)
        return self._assemble([column.encode(raw) for column, raw in pairs], X)

    @property
    def _features(self) -> list[Feature]:
        return [feature for column in self._columns for feature in column.features]

    @property
    def texts(self) -> dict[str, TextFeatures]:
        """The fitted features of each column of free text."""
        pairs = zip(self._dense, self._columns, strict=True)
        return {self._names[at]: column.text for at, column in pairs if column.text}

    def list_dates(self) -> list[tuple[str, int]]:
        """Each column of dates and its place in ``trees``, the most recent first."""
        dates = [
            (f.center, f.name, at)
            for at, f in enumerate(self._features)
            if self.kinds_.get(f.name) == "date" and f.categories is None
        ]
        return [date[1:] for date in sorted(dates, reverse=True)]

    def mark_numbers(self) -> np.ndarray:
        """Which columns of ``trees`` are the user's numbers, and not made from dates or words."""
        marks = [
            self.kinds_[self._names[at]] in ("number", "vector") and feature.categories is None
            for at, column in zip(self._dense, self._columns, strict=True)
            for feature in column.features
        ]
        return np.array(marks + [False] * (len(self.categorical_) - len(marks)))

    def _as_table(self, X: Any) -> Any:
        return as_table(read_records(X, self._names) if self.matches_by_name_ else X)[0]

    def _raw_columns(self, X: Any, domains: Any) -> Iterator[RawColumn]:
        if (names := column_names(X)) and self.matches_by_name_:
            positions = find_columns(names, self._names)
            if missing := [n for n, at in zip(self._names, positions, strict=True) if at is None]:
                raise ValueError(
                    f"X lacks the columns {list_values(missing)}, which fit saw. Add them, empty "
                    "if their values are unknown."
                )
        elif X.shape[1] == self.n_features_in_:
            positions = self._dense.tolist()
        else:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        titles = [self._names[at] for at in self._dense]
        return raw_columns(X, domains, dict(zip(titles, positions, strict=True)))

    def _sparse_rest(self, X: Any) -> list[sparse.csr_matrix]:
        """The emptier columns of a wide sparse matrix, which are treated as words are."""
        if self._sparse_scale is None:
            return []
        rest = sparse.csr_matrix(X if sparse.issparse(X) else np.asarray(X), dtype=float)
        rest = rest @ sparse.diags(self._sparse_scale)
        rest.data = np.clip(np.nan_to_num(rest.data), -6, 6)
        return [rest]

    def _assemble(self, encoded: list[Encoded], X: Any) -> EncodedTable:
        features, n_rows = [pair for pairs, _ in encoded for pair in pairs], X.shape[0]
        blocks = [words for _, words in encoded if words is not None] + self._sparse_rest(X)
        n_narrow = sum(len(feature.linear_names) for feature, _ in features if not feature.is_wide)
        check_array_size("The encoded table", 4 * n_rows * n_narrow, "Use fewer rows or columns.")
        # A table of constants still gets one column, since no model fits on none.
        trees = np.zeros((n_rows, len(self.categorical_)), np.float32)
        narrow, start = np.zeros((n_rows, max(n_narrow, 1)), np.float32), 0
        wide = []
        for position, (feature, values) in enumerate(features):
            trees[:, position], part = feature.for_trees(values), feature.for_linear(values)
            if feature.is_wide:
                wide.append(part)
            else:
                narrow[:, start : start + part.shape[1]] = part
                start += part.shape[1]
        if blocks:
            reduced = np.hstack(list(map(matmul, blocks, self._components)))
            trees[:, len(features) : len(features) + reduced.shape[1]] = reduced
        if not (wide or blocks):
            return EncodedTable(trees, narrow, sparse.csr_matrix((n_rows, 0)))
        return EncodedTable(trees, narrow, sparse.hstack(wide + blocks, "csr", dtype=float))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        features = self._features
        blocks = [*self.texts, *["sparse columns"] * (self._sparse_scale is not None)]
        if self.form == "trees":
            names = [f.name + " (category)" * bool(f.reader) for f in features]
            for block, axes in zip(blocks, self._components, strict=True):
                names += [f"{block} (component {i})" for i in range(axes.shape[1])]
            return np.array(names or ["constant"], dtype=object)
        names = [n for f in features if not f.is_wide for n in f.linear_names] or ["constant"]
        names += [name for feature in features if feature.is_wide for name in feature.linear_names]
        for column, text in self.texts.items():
            names += [f"{column}: {name}" for name in text.get_feature_names_out()]
        names += self._names * (self._sparse_scale is not None)
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def _split_sparse_columns(X: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """The columns to read one by one, and a factor for each of the rest (zero for the former)."""
    if not sparse.issparse(X) or X.shape[1] <= _MOST_DENSE_COLUMNS_OF_SPARSE:
        return np.arange(X.shape[1]), None
    filled = np.bincount(X.indices, minlength=X.shape[1])
    dense = np.sort(np.argsort(-filled, kind="stable")[: _MOST_DENSE_COLUMNS_OF_SPARSE // 4])
    largest = np.zeros(X.shape[1])
    np.fmax.at(largest, X.indices, np.abs(X.data.astype(float)))
    scale = 1 / np.maximum(largest, 1)
    scale[dense] = 0
    return dense, scale


def _main_components(block: sparse.csr_matrix, at_most: int) -> np.ndarray:
    """The directions in which a block of words varies most, for trees to split on."""
    sample = block[:: -(-block.shape[0] // _ROWS_FOR_COMPONENTS)]
    n_components = min(at_most, *sample.shape)
    if not (n_components and sample.nnz):
        return np.zeros((block.shape[1], 0), np.float32)
    return randomized_svd(sample, n_components, n_iter=2, random_state=0)[2].T.astype(np.float32)


class RecordFeatures(TableFeatures, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A table's features for linear models, scaled so that its text leads.

    Attributes
    ----------
    blocks_ : dict of {str: ndarray}
        The columns of each block of ``TextFeatures``, over all columns of text; of the shortest
        of those, as ``"title"``; and of the other ``"fields"``.
    """

    form, _n_components = "linear", 0

    def __init__(self, encoder: Any = None, *, verbose: int = 0) -> None:
        self.encoder = encoder
        self.verbose = verbose

    def fit_transform(self, X: Any, y: Any = None, domains: np.ndarray | int = 0) -> Any:
        """Each of the ``domains`` may write a field in its own way; the last is the default."""
        features = sparse.csr_matrix(self.fit_encode(X, domains).linear())
        texts, self._last_domain = [*self.texts.values()], int(np.max(domains))
        if not texts:
            raise ValueError(
                f"X holds no free text: its columns are read as {self.kinds_}. "
                "EnsembleAdaptClassifier and EnsembleAdaptRegressor take such a table as it is."
            )
        widths = [len(text.get_feature_names_out()) for text in texts]
        starts = features.shape[1] - np.cumsum(widths[::-1])[::-1]  # the texts come last
        blocks = {FIELDS: [np.arange(starts[0])]}
        for text, start in zip(texts, starts, strict=True):
            for name, block in text.blocks_.items():
                blocks.setdefault(name, []).append(start + np.r_[block])
        # A title says more for its length than a body does, but less in all.
        shares = np.sqrt([text.typical_size_ for text in texts])
        if len(texts) > 1:
            blocks[TITLE] = [starts[shares.argmin()] + np.arange(widths[shares.argmin()])]
        self.blocks_ = {name: np.concatenate(parts) for name, parts in blocks.items()}
        size = features[:, : starts[0]].power(2).sum() / features.shape[0]
        scale = min(_SCALE_OF_A_FIELD, np.sqrt(_SIZE_OF_FIELDS / (size or 1)))
        self._scales = np.repeat([scale, *np.sqrt(shares / shares.sum())], [starts[0], *widths])
        return self._scaled(features)

    def transform(self, X: Any, domains: np.ndarray | None = None) -> Any:
        """Return the features as a CSR matrix."""
        table = self.encode(X, self._last_domain if domains is None else domains)
        return self._scaled(sparse.csr_matrix(table.linear()))

    def read_texts(self, X: Any) -> list[str]:
        """Each row's columns of text as one; the shortest first, which a network will reach."""
        columns = {raw.name: raw for raw in self._raw_columns(self._as_table(X), 0)}
        order = sorted(self.texts, key=lambda name: self.texts[name].typical_size_)
        parts = zip(*(columns[name].cells().map(str) for name in order), strict=True)
        return ["\n".join(filter(None, row)) for row in parts]

    def _scaled(self, features: Any) -> Any:
        features.data *= self._scales[features.indices]
        return features


def choose_text_features(X: Any, encoder: Any = None, verbose: int = 0) -> Any:
    """The unfitted features of raw text, or of a table that has some; else None."""
    X = read_records(X)
    if is_raw_text(X, or_numerals=encoder is not None):
        return TextFeatures(encoder, verbose=verbose)
    return RecordFeatures(encoder, verbose=verbose) if _has_free_text(X) else None


def _has_free_text(X: Any) -> bool:
    if sparse.issparse(X) or (first := np.asarray(X[:1])).ndim != 2 or first.dtype.kind not in "OU":
        return False
    with without_refusals():  # a column is refused when it is read in earnest, domain by domain
        return any(choose_readers(raw.cells())[0] == "text" for raw in raw_columns(as_table(X)[0]))
