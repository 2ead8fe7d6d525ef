"""The rows as the kernels read them, with every index checked."""

from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._core import as_rows

#: Up to this many features, an exact Newton step costs only a few passes.
FEW_FEATURES = 100
#: An array with a smaller share of non-zeros is worth compressing.
_SPARSE_DENSITY = 0.1
_SAMPLED_ROWS, _CHUNK_ENTRIES = 64, 2**18


class Matrix:
    """A CSR matrix or a C-ordered array of floats, which ``read_matrix`` has checked."""

    def __init__(self, X: Any) -> None:
        self.X, self.is_sparse = X, sparse.issparse(X)

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """``data``, ``indptr`` and ``indices``."""
        X = self.X
        if self.is_sparse:
            return read_only(X.data), X.indptr.astype(np.uint64), read_only(X.indices)
        return read_only(X.ravel()), (np.arange(len(X) + 1) * X.shape[1]).astype(np.uint64), None

    def sample(self) -> Any:
        """Some rows from all over."""
        return self.X[:: 1 + self.X.shape[0] // _SAMPLED_ROWS]


def read_matrix(X: Any) -> Matrix:
    """Check ``X``, and copy it only if the kernels cannot read it."""
    X = as_rows(X) if sparse.issparse(X) else np.asarray(X)
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions; got shape {X.shape}.")
    if X.dtype not in (np.float32, np.float64):
        X = X.astype(np.float64)
    return Matrix(X.tocsr() if sparse.issparse(X) else np.ascontiguousarray(X))


def without_zeros(matrix: Matrix) -> Matrix:
    """Compress a wide array that is mostly zeros; return any other matrix as it is."""
    X, (n_rows, n_features) = matrix.X, matrix.X.shape
    if matrix.is_sparse or n_features <= FEW_FEATURES or not n_rows:
        return matrix
    if np.mean(matrix.sample() != 0) > _SPARSE_DENSITY:
        return matrix
    # Several times as fast as SciPy's conversion.
    flat, positions, room = X.ravel(), [], 2 * _SPARSE_DENSITY * X.size
    for start in range(0, X.size, _CHUNK_ENTRIES):
        positions.append(start + np.flatnonzero(flat[start : start + _CHUNK_ENTRIES] != 0))
        room -= len(positions[-1])
        if room < 0:  # the sample misled
            return matrix
    found = np.concatenate(positions)
    indptr = np.searchsorted(found, np.arange(n_rows + 1) * n_features)
    return Matrix(sparse.csr_matrix((flat[found], found % n_features, indptr), shape=X.shape))


def without_empty_columns(matrix: Matrix) -> tuple[Matrix, np.ndarray | None]:
    """If most columns are empty, as hashing leaves them, return the others and their positions."""
    X = matrix.X
    if not matrix.is_sparse or X.shape[1] < 2**17:  # weights this few stay in the cache anyway
        return matrix, None
    chunks = np.array_split(X.indices[: X.nnz], 1 + X.nnz // _CHUNK_ENTRIES)
    is_used = np.zeros(X.shape[1], dtype=bool)
    for chunk in chunks:
        is_used[chunk.astype(np.intp)] = True
    if np.count_nonzero(is_used) > X.shape[1] / 2:
        return matrix, None
    is_used[0] = True  # a matrix needs a column
    columns = np.flatnonzero(is_used)
    renumbered = np.zeros(X.shape[1], dtype=X.indices.dtype)
    renumbered[columns] = np.arange(len(columns))
    indices = np.concatenate([renumbered.take(chunk) for chunk in chunks])
    shape = X.shape[0], len(columns)
    return Matrix(sparse.csr_matrix((X.data[: X.nnz], indices, X.indptr), shape=shape)), columns


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that spares numba compiling each kernel again for memory maps."""
    view = np.ascontiguousarray(array).view(np.ndarray)
    view.flags.writeable = False
    return view
