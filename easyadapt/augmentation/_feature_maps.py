"""Writing the augmented matrix out, dense or sparse."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csr_matrix

from easyadapt._core import check_array_size, labeled_map, unlabeled_map


def augment(
    X: Any,
    codes: np.ndarray,
    scales: np.ndarray,
    *,
    is_copy: np.ndarray | None = None,
    positions: np.ndarray | None = None,
    add_constant: bool = False,
    sparse_output: bool = False,
) -> Any:
    """Map the rows of ``X`` at ``positions``. The code of a copy is the source it stands for."""
    blocks, factors = labeled_map(codes, scales)
    if is_copy is not None:
        blocks[is_copy], factors[is_copy] = unlabeled_map(codes[is_copy], scales)
    if positions is None:
        positions = np.arange(X.shape[0])
    if sparse_output and not sparse.issparse(X):
        X = csr_matrix(X)
    if add_constant:
        ones = np.ones((X.shape[0], 1), dtype=X.dtype)
        X = sparse.hstack([X, type(X)(ones)], "csr") if sparse.issparse(X) else np.c_[X, ones]
    place = _place_sparse if sparse.issparse(X) else _place_dense
    return place(X, positions, blocks, factors.astype(X.dtype), len(scales) + 1)


def _place_dense(
    X: np.ndarray, positions: np.ndarray, blocks: np.ndarray, factors: np.ndarray, n_blocks: int
) -> np.ndarray:
    n_rows, width = len(positions), X.shape[1]
    check_array_size(
        "The dense augmented matrix",
        n_rows * n_blocks * width * X.itemsize,
        "Set sparse_output=True, or use a CoRegularized estimator, which never builds it.",
    )
    out = np.zeros((n_rows, n_blocks, width), dtype=X.dtype)
    for block, factor in zip(blocks.T, factors.T, strict=True):
        used = np.flatnonzero(factor)
        out[used, block[used]] = X[positions[used]] * factor[used, None]
    return out.reshape(n_rows, -1)


def _place_sparse(
    X: csr_matrix, positions: np.ndarray, blocks: np.ndarray, factors: np.ndarray, n_blocks: int
) -> csr_matrix:
    # Taking each row twice lays its entries out exactly as the result needs them. What is left
    # is to shift and scale them in place, and to join each pair of rows.
    used = factors != 0
    pieces = np.repeat(positions, used.sum(axis=1))
    lengths = np.diff(X.indptr)[pieces]
    check_array_size(
        "The entries of the sparse augmented matrix",
        int(lengths.sum()) * X.dtype.itemsize,
        "Use a CoRegularized estimator, which never builds it, or partial_fit.",
    )
    taken = X[pieces]
    n_columns = n_blocks * X.shape[1]
    # liblinear and the trees take 32-bit indices only.
    index_type = np.int32 if n_columns <= np.iinfo(np.int32).max else np.int64
    indices = taken.indices.astype(index_type, copy=False)
    indices += np.repeat((blocks[used] * X.shape[1]).astype(index_type), lengths)
    taken.data *= np.repeat(factors[used], lengths)
    indptr = taken.indptr[np.r_[0, np.cumsum(used.sum(axis=1))]].astype(index_type)
    return type(X)((taken.data, indices, indptr), shape=(len(positions), n_columns))
