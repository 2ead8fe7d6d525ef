"""Row and column access that is the same for lists, arrays, sparse matrices and data frames."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse


def _is_from(library: str, X: Any, *kinds: str) -> bool:
    # An object of a library that nobody has imported cannot exist, so never import it here.
    module = sys.modules.get(library)
    return module is not None and isinstance(X, tuple(getattr(module, kind) for kind in kinds))


def is_pandas(X: Any) -> bool:
    return _is_from("pandas", X, "DataFrame", "Series")


def is_polars(X: Any) -> bool:
    return _is_from("polars", X, "DataFrame", "Series")


def is_frame(X: Any) -> bool:
    return _is_from("pandas", X, "DataFrame") or _is_from("polars", X, "DataFrame")


def as_rows(X: Any, name: str = "X") -> Any:
    """Return ``X`` in a form whose rows can be counted and taken, copying only if needed."""
    if sparse.issparse(X):
        _check_sparse_structure(X, name)
        return X
    if is_pandas(X) or is_polars(X) or isinstance(X, list):
        return X
    if isinstance(X, tuple):
        return list(X)
    if hasattr(X, "__array__") and np.asarray(X).ndim > 0:
        return np.asanyarray(X)
    raise ValueError(
        f"{name} must be a list, array, sparse matrix or data frame with one entry per row, "
        f"not {type(X).__name__}. Put a single text or row in a list."
    )


def _check_sparse_structure(X: Any, name: str) -> None:
    """SciPy's routines and our kernels trust the indices, and would read out of bounds."""

    def within(indices: np.ndarray, size: int) -> bool:
        return indices.dtype.kind == "i" and (
            not len(indices) or (indices.min() >= 0 and indices.max() < size)
        )

    valid = X.ndim == 2
    if valid and X.format == "coo":
        valid = within(X.row, X.shape[0]) and within(X.col, X.shape[1])
        valid = valid and X.row.shape == X.col.shape == X.data.shape
    elif valid and X.format in ("csr", "csc", "bsr"):
        shape = np.floor_divide(X.shape, getattr(X, "blocksize", 1))
        n_major, n_minor = shape[::-1] if X.format == "csc" else shape
        valid = (
            X.indptr.shape == (n_major + 1,)
            and X.indices.shape == X.data.shape[:1]
            and within(X.indptr, len(X.indices) + 1)
            and X.indptr[0] == 0
            and not (X.indptr[1:] < X.indptr[:-1]).any()
            and within(X.indices[: X.indptr[-1]], n_minor)
        )
    if not valid:
        raise ValueError(
            f"{name} is a malformed sparse matrix: it must have two dimensions, with indices that "
            f"fit its shape {X.shape} and its data. Rebuild it, and check it with check_format()."
        )


def count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Select rows by position or boolean mask, keeping the kind of container."""
    if rows.dtype == bool:
        rows = np.flatnonzero(rows)
    if is_pandas(X):
        return X.iloc[rows]
    if sparse.issparse(X):
        return X.tocsr()[rows]
    if isinstance(X, list):
        return [X[row] for row in rows]
    return X[rows]


def split_column(X: Any, position: int) -> tuple[Any, Any]:
    """Return the other columns of a two-dimensional ``X``, and the one at ``position``."""
    others = np.delete(np.arange(X.shape[1]), position)
    if is_pandas(X):
        return X.iloc[:, others], X.iloc[:, position]
    if is_polars(X):
        return X.drop(X.columns[position]), X.to_series(position)
    if sparse.issparse(X):
        X = X.tocsr()
        return X[:, others], X[:, [position]].toarray().ravel()
    return X[:, others], X[:, position]


def stack_rows(parts: dict[str, Any]) -> Any:
    """Stack named blocks of rows, refusing blocks whose columns would not line up."""
    parts = {name: part for name, part in parts.items() if count_rows(part)}
    if not parts:
        raise ValueError("There are no rows to stack.")
    _check_same_columns(parts)
    blocks = list(parts.values())
    if all(map(is_pandas, blocks)):
        return sys.modules["pandas"].concat(blocks, ignore_index=True)
    if all(map(is_polars, blocks)) and is_frame(blocks[0]):
        return sys.modules["polars"].concat(blocks, how="vertical_relaxed")
    if any(map(sparse.issparse, blocks)):
        blocks = [b if sparse.issparse(b) else sparse.csr_matrix(np.asarray(b)) for b in blocks]
        return sparse.vstack(blocks, format="csr")
    if all(isinstance(block, np.ndarray) for block in blocks):
        return np.concatenate(blocks)
    if all(isinstance(block, list) for block in blocks) or not _row_shape(blocks[0]):
        return [row for block in blocks for row in block]
    return np.concatenate([np.asarray(block) for block in blocks])


def _row_shape(X: Any) -> Sequence[int]:
    return tuple(X.shape[1:]) if hasattr(X, "shape") else np.shape(X[0])


def _check_same_columns(parts: dict[str, Any]) -> None:
    def describe(X: Any) -> str:
        if is_frame(X):
            return f"a data frame with columns {list(X.columns)}"
        shape = _row_shape(X)
        return f"{' x '.join(map(str, shape))} unnamed columns" if shape else "one value per row"

    (first_name, first), *others = parts.items()
    for name, part in others:
        if describe(part) != describe(first):
            raise ValueError(
                f"The rows of {first_name} are {describe(first)}, but those of {name} are "
                f"{describe(part)}. Give every domain the same features in the same order."
            )
