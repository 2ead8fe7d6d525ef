"""Blocks of the kernel matrix of Eq. 4.6, computed a few rows at a time and never kept."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms, safe_sparse_dot

#: The most entries in one working array: 32 MiB.
CHUNK_ENTRIES = 2**22
#: A kernel function has no diagonal of its own, so it is read off squares of this size.
_DIAGONAL_STEP = 32

Matrix: TypeAlias = np.ndarray | sparse.csr_matrix
Index = np.ndarray | slice
Kernel = Callable[[Matrix, Matrix], np.ndarray]


class Block:
    """The matrix ``kernel(X, Y)``."""

    def __init__(self, kernel: Kernel, X: Matrix, Y: Matrix) -> None:
        self.kernel, self.X, self.Y = kernel, X, Y
        self.shape = (X.shape[0], Y.shape[0])

    @property
    def longest_side(self) -> int:
        """The length of the longest vector that a product with this block passes through."""
        return max(self.shape)

    def take(self, rows: Index, columns: Index | None = None) -> np.ndarray:
        return self.kernel(self.X[rows], self.Y if columns is None else self.Y[columns])

    def chunks(self) -> Iterator[tuple[slice, np.ndarray]]:
        for rows in row_batches(*self.shape):
            yield rows, self.take(rows)

    def to_array(self) -> np.ndarray:
        array = np.empty(self.shape)
        for rows, chunk in self.chunks():
            array[rows] = chunk
        return array

    def diagonal(self) -> np.ndarray:
        steps = gen_batches(self.shape[0], _DIAGONAL_STEP)
        return np.concatenate([self.take(rows, rows).diagonal().copy() for rows in steps])

    def transposed_times(self, vectors: np.ndarray) -> np.ndarray:
        product = np.zeros((self.shape[1], vectors.shape[1]))
        for rows, chunk in self.chunks():
            product += chunk.T @ vectors[rows]
        return product


class LinearBlock(Block):
    """The matrix ``X Y′``, whose diagonal and products need none of its other entries."""

    def __init__(self, X: Matrix, Y: Matrix) -> None:
        super().__init__(lambda a, b: safe_sparse_dot(a, b.T, dense_output=True), X, Y)

    @property
    def longest_side(self) -> int:
        return max(*self.shape, self.X.shape[1])

    def diagonal(self) -> np.ndarray:
        return row_norms(self.X, squared=True)

    def transposed_times(self, vectors: np.ndarray) -> np.ndarray:
        return self.Y @ (self.X.T @ vectors)


@dataclass(frozen=True)
class KernelBlocks:
    """Eq. 4.6 without C, which no theorem uses. D, E and F are None without unlabelled rows."""

    A: Block
    B: Block
    D: Block | None = None
    E: Block | None = None
    F: Block | None = None


def kernel_blocks(
    kernel: Kernel, source: Matrix, target: Matrix, unlabeled: Matrix
) -> KernelBlocks:
    diagonal = [Block(kernel, X, X) for X in (source, target)]
    others = (source, target, unlabeled) if unlabeled.shape[0] else ()
    return KernelBlocks(*diagonal, *(Block(kernel, X, unlabeled) for X in others))


def linear_blocks(source: Matrix, target: Matrix, unlabeled: Matrix) -> KernelBlocks:
    diagonal = [LinearBlock(X, X) for X in (X[:, _used_columns(X)] for X in (source, target))]
    # A feature that no unlabelled row has adds nothing to D, E or F.
    columns = _used_columns(unlabeled)
    others = [X[:, columns] for X in (source, target, unlabeled) if unlabeled.shape[0]]
    return KernelBlocks(*diagonal, *(LinearBlock(X, others[-1]) for X in others))


def stored_kernel(matrix: Matrix) -> Kernel:
    """Treat a matrix as a kernel between its row numbers and its column numbers."""
    return lambda rows, columns: as_dense(matrix[np.ix_(rows, columns)])


def stored_block(matrix: Matrix) -> Block:
    return Block(stored_kernel(matrix), *map(np.arange, matrix.shape))


def row_batches(n_rows: int, n_columns: int) -> Iterator[slice]:
    return gen_batches(n_rows, max(1, CHUNK_ENTRIES // n_columns))


def as_dense(matrix: Any) -> np.ndarray:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, dtype=np.float64)


def _used_columns(X: Matrix) -> Index:
    if isinstance(X, np.ndarray) or not X.nnz:
        return slice(None)
    return np.flatnonzero(np.bincount(X.indices))
