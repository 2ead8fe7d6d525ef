"""The ways to present numeric ``X`` to linear models: blocks of columns, centred and scaled."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._core import Rows, check_array_size
from easyadapt._features import FIELDS, VECTORS, is_constant

#: With more columns than this, of which few entries are not zero, features count as sparse.
MANY_FEATURES, _SPARSE_DENSITY = 100, 0.35
#: So many nearly full columns with both signs, among sparse ones, are taken for embeddings.
_FEWEST_EMBEDDINGS = 32
_MOST_REMEMBERED = 16


@dataclass(frozen=True)
class View:
    """Some columns of the user's features, as ``(features[:, columns] - center) * scales``.

    Its rows have a mean square length of 1.
    """

    X: Any  # CSR in single precision, or dense
    rows: Rows
    columns: np.ndarray
    center: np.ndarray
    scales: np.ndarray
    mean_squares: np.ndarray  # of each column of X
    spreads: np.ndarray  # what equalising divides each column of X by
    blocks: dict[str, np.ndarray] = field(default_factory=dict)  # masks of its columns
    cache: dict[Any, Any] = field(default_factory=dict)  # for work that a member's fits share
    measurements: Any = None  # for the aligned model, if it is a member

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.X)

    @property
    def is_wide(self) -> bool:
        return self.X.shape[1] > MANY_FEATURES

    @cached_property
    def is_like_text(self) -> bool:
        """Sparse amounts, but for the odd column."""
        return (
            self.is_sparse
            and len(np.unique(self.X.indices[self.X.data < 0])) < 0.05 * self.X.shape[1]
        )

    def column_scales(self, equalizes: bool) -> np.ndarray:
        """A factor for each column, such that the rows keep a mean square length of 1."""
        if not equalizes:
            return np.ones(len(self.spreads))
        scales = 1 / np.where(self.spreads > 0, self.spreads, np.inf)
        return scales / (np.linalg.norm(scales * np.sqrt(self.mean_squares)) or 1)

    def remember(self, key: Any, compute: Callable[[], Any]) -> Any:
        if (value := self.cache.get(key)) is None:
            if len(self.cache) >= _MOST_REMEMBERED:
                self.cache.clear()
            value = self.cache[key] = compute()
        return value

    def add_weights(self, total: np.ndarray, weights: np.ndarray) -> None:
        """Add hypotheses for ``X``, intercept last, to those for the user's features."""
        coef = weights[..., :-1] * self.scales
        first, last = self.columns[[0, -1]]
        is_run = last - first == len(self.columns) - 1
        total[..., slice(first, last + 1) if is_run else self.columns] += coef
        total[..., -1] += weights[..., -1] - (0 if self.is_sparse else coef @ self.center)


def as_matrix(X: Any) -> Any:
    """``X`` as canonical CSR if it is wide and mostly zero, else dense, whatever held it."""
    n_rows, n_features = X.shape
    if sparse.issparse(X) and not (X.has_canonical_format and X.data.all()):
        X = X.copy()  # the user's matrix is not to be sorted and merged
        X.sum_duplicates()
        X.eliminate_zeros()
    n_nonzero = X.nnz if sparse.issparse(X) else np.count_nonzero(X)
    if n_features > MANY_FEATURES and n_nonzero < _SPARSE_DENSITY * n_rows * n_features:
        return sparse.csr_matrix(X)
    advice = "Use fewer rows or features, or a CoRegularized estimator, which copies nothing."
    check_array_size("Centred and scaled copies of X", 24.0 * n_rows * n_features, advice)
    return X.toarray() if sparse.issparse(X) else X


def make_views(X: Any, rows: Rows, blocks: dict[str, Any]) -> list[View]:
    """One view of ``as_matrix(X)``; or two, if it holds both sparse features and embeddings.

    ``blocks`` names the columns of features that were made from raw text.
    """
    (n_rows, n_features), vectors = X.shape, blocks.get(VECTORS)
    if not sparse.issparse(X) and vectors is None:
        return [_dense_view(X, rows, np.arange(n_features))]
    X = sparse.csr_matrix(X)
    counts = np.bincount(X.indices, minlength=n_features)
    is_vector = counts > 0.9 * n_rows
    is_vector &= np.bincount(X.indices[X.data < 0], minlength=n_features) > 0
    is_vector &= vectors is None and is_vector.sum() >= _FEWEST_EMBEDDINGS
    is_vector[slice(0) if vectors is None else vectors] = True
    columns, embedded = np.flatnonzero((counts > 0) & ~is_vector), np.flatnonzero(is_vector)
    views = [_sparse_view(X, rows, columns, blocks)] if len(columns) else []
    if len(embedded) or not views:
        embedded = embedded if len(embedded) else np.arange(1)
        views.append(_dense_view(X[:, embedded].toarray(), rows, embedded))
    return views


def _dense_view(X: np.ndarray, rows: Rows, columns: np.ndarray) -> View:
    X = np.array(X, dtype=np.float64, order="C")
    center, varies = X.mean(axis=0), ~is_constant(X)
    X -= center
    X *= varies  # or rounding errors would be scaled up
    largest = np.maximum(np.abs(X).max(axis=0), np.finfo(float).tiny)
    X /= largest  # so that no square overflows
    spreads = np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
    sizes = largest * spreads
    if X.shape[1] > MANY_FEATURES and sizes.any():
        # Their given scales say something here, but one odd column must not drown the rest.
        sizes = np.minimum(sizes, 3 * np.quantile(sizes[sizes > 0], 0.8))
    sizes = sizes / (sizes.max() or 1)
    sizes /= np.linalg.norm(sizes) or 1
    factors = sizes / np.where(spreads > 0, spreads, np.inf)
    X *= factors
    return View(X, rows, columns, center, factors / largest, sizes**2, sizes)


def _sparse_view(X: Any, rows: Rows, columns: np.ndarray, blocks: dict[str, Any]) -> View:
    X = X if len(columns) == X.shape[1] else X[:, columns]
    n_rows, n_features = X.shape
    largest = np.zeros(n_features)
    np.maximum.at(largest, X.indices, np.abs(X.data))
    squares = np.bincount(X.indices, (X.data / largest[X.indices]) ** 2, n_features)
    sizes = largest * np.sqrt(squares / n_rows)
    typical_entry = np.median(largest * np.sqrt(squares / np.bincount(X.indices)))
    # No column, such as a word count beside TF-IDF, may outweigh one full of typical entries.
    masks = {name: np.isin(columns, np.r_[block]) for name, block in blocks.items()}
    capped = np.minimum(sizes / typical_entry, np.where(masks.get(FIELDS, False), np.inf, 1.5))
    capped /= np.linalg.norm(capped)
    scales = capped / sizes
    entries = (X.data * scales[X.indices]).astype(np.float32)
    return View(
        sparse.csr_matrix((entries, X.indices, X.indptr), shape=X.shape),
        rows,
        columns,
        np.zeros(n_features),
        scales,
        capped**2,
        largest * scales,
        {name: mask for name, mask in masks.items() if mask.any()},
    )
