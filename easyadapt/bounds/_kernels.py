"""Blocks of the kernel matrix of Eq. 4.6, computed a few rows at a time and never kept."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.metrics.pairwise import kernel_metrics
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms, safe_sparse_dot
from sklearn.utils.validation import FLOAT_DTYPES, check_array

from easyadapt._core import as_rows, check_option

#: The most entries in one working array: 32 MiB.
CHUNK_ENTRIES = 2**22
#: A kernel function has no diagonal of its own, so it is read off squares of this size.
_DIAGONAL_STEP = 32
#: Definiteness costs n³ to check, so a larger matrix is checked on this many evenly spaced rows.
_MAX_CHECKED_ROWS = 4000
#: The same for a kernel function, whose entries have to be computed first.
_MAX_COMPUTED_ROWS = 200
#: Relative rounding error to forgive; enough for a matrix that was computed in float32.
_ROUNDING = 2e-6

Kernel = Callable[[Any, Any], np.ndarray]


class Block:
    """The matrix ``kernel(X, Y)``."""

    def __init__(self, kernel: Kernel, X: Any, Y: Any) -> None:
        self.kernel, self.X, self.Y = kernel, X, Y
        self.shape = (X.shape[0], Y.shape[0])

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        return self.kernel(self.X[rows], self.Y)

    def batches(self) -> Iterator[slice]:
        return gen_batches(self.shape[0], max(1, CHUNK_ENTRIES // self.shape[1]))

    def to_array(self) -> np.ndarray:
        array = np.empty(self.shape)
        for rows in self.batches():
            array[rows] = self[rows]
        return array

    def diagonal(self) -> np.ndarray:
        steps = gen_batches(self.shape[0], _DIAGONAL_STEP)
        return np.concatenate([self.kernel(self.X[s], self.Y[s]).diagonal().copy() for s in steps])

    def transposed_times(self, vectors: np.ndarray) -> Any:
        return sum(self[rows].T @ vectors[rows] for rows in self.batches())


class LinearBlock(Block):
    """The matrix ``X Y′``, whose diagonal and products need none of its other entries."""

    def __init__(self, X: Any, Y: Any) -> None:
        super().__init__(lambda a, b: safe_sparse_dot(a, b.T, dense_output=True), X, Y)

    def diagonal(self) -> np.ndarray:
        return row_norms(self.X, squared=True)

    def transposed_times(self, vectors: np.ndarray) -> Any:
        return self.Y @ (self.X.T @ vectors)


def as_dense(matrix: Any) -> np.ndarray:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, dtype=np.float64)


def linear_blocks(source: Any, target: Any, unlabeled: Any) -> dict[str, Block]:
    """Eq. 4.6 without C, which no theorem uses. Without unlabelled rows, only A and B."""
    A, B = (X[:, _used_columns(X)] for X in (source, target))
    # A feature that no unlabelled row has adds nothing to D, E or F.
    others = (X[:, _used_columns(unlabeled)] for X in (source, target, unlabeled))
    return _pair_up(LinearBlock, *others) | {"A": LinearBlock(A, A), "B": LinearBlock(B, B)}


def _used_columns(X: Any) -> np.ndarray | slice:
    return np.flatnonzero(np.bincount(X.indices)) if sparse.issparse(X) and X.nnz else slice(None)


def read_kernel(X: Any, kernel: Any, kernel_params: Any, groups: list[Any]) -> dict[str, Block]:
    """The blocks among the source, target and unlabelled rows, given by their positions."""
    if not callable(kernel):
        check_option("kernel", kernel, [*sorted(kernel_metrics()), "precomputed"])
    if not isinstance(kernel_params, Mapping | None):
        raise ValueError(f"kernel_params must be a dict or None; got {kernel_params!r}.")
    if kernel_params and kernel in ("linear", "precomputed"):
        raise ValueError(f"kernel={kernel!r} takes no kernel_params; got {kernel_params!r}.")
    if kernel == "precomputed":
        _check_kernel_matrix("The precomputed kernel matrix X", X)
        return _pair_up(partial(Block, partial(_entries, X)), *groups)
    parts = [X[rows].astype(np.float64, copy=False) for rows in groups]
    if kernel == "linear":
        return linear_blocks(*parts)
    function = kernel if callable(kernel) else kernel_metrics()[kernel]
    function = partial(_evaluate, partial(function, **(kernel_params or {})))
    used = np.concatenate(groups)
    sample = X[used[_spread(len(used), _MAX_COMPUTED_ROWS)]].astype(np.float64)
    _check_kernel_matrix(f"The matrix of kernel={kernel!r}", function(sample, sample))
    return _pair_up(partial(Block, function), *parts)


def read_blocks(**given: Any) -> dict[str, Block]:
    """Check the matrices A, B, D, E and F, apart and together."""
    if len({given[name] is None for name in "DEF"}) > 1:
        raise ValueError("Give all of the blocks D, E and F (EA++), or none of them (EA).")
    M = {name: _as_matrix(name, given[name]) for name in ("AB" if given["F"] is None else "ABFDE")}
    for square, cross in ("AD", "BE") if "F" in M else ():
        if M[cross].shape != (shape := (M[square].shape[0], M["F"].shape[0])):
            raise ValueError(
                f"Block {cross} must have the rows of {square} and the columns of F, that is "
                f"shape {shape}; got {M[cross].shape}."
            )
        i, j = (_spread(n, _MAX_CHECKED_ROWS // 2) for n in shape)
        corner = _entries(M[cross], i, j)
        joint = np.block([[_entries(M[square], i, i), corner], [corner.T, _entries(M["F"], j, j)]])
        _check_definite(f"The matrix [[{square}, {cross}], [{cross}.T, F]]", joint)
    return {name: Block(partial(_entries, m), *map(np.arange, m.shape)) for name, m in M.items()}


def _pair_up(block: Callable[[Any, Any], Block], S: Any, T: Any, U: Any) -> dict[str, Block]:
    pairs = {"A": (S, S), "B": (T, T), "D": (S, U), "E": (T, U), "F": (U, U)}
    return {name: block(X, Y) for name, (X, Y) in pairs.items() if Y.shape[0]}


def _entries(matrix: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A stored matrix, as a kernel between its row numbers and its column numbers."""
    return as_dense(matrix[np.ix_(rows, columns)])


def _evaluate(function: Kernel, X: Any, Y: Any) -> np.ndarray:
    try:
        matrix = np.asarray_chkfinite(as_dense(function(X, Y)))
        if matrix.shape != (X.shape[0], Y.shape[0]):
            raise ValueError(f"it returned shape {matrix.shape}")
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The kernel failed: {error}\nIt must map two tables of rows, and kernel_params, to "
            "the matrix between them. Wrap a function of two single rows: "
            "functools.partial(pairwise_kernels, metric=f)."
        ) from error
    return matrix


def _as_matrix(name: str, matrix: Any) -> Any:
    if 0 in (shape := np.shape(matrix)):
        advice = " Leave out D, E and F when there are no unlabelled rows." if name in "DEF" else ""
        raise ValueError(f"Block {name} is empty: its shape is {shape}.{advice}")
    if len(shape) != 2:
        raise ValueError(f"Block {name} must be a matrix; got shape {shape}.")
    matrix = check_array(as_rows(matrix), "csr", dtype=FLOAT_DTYPES, input_name=f"block {name}")
    if name in "ABF":
        _check_kernel_matrix(f"Block {name}", matrix)
    return matrix


def _check_kernel_matrix(what: str, matrix: Any) -> None:
    if (n_rows := matrix.shape[0]) != matrix.shape[1]:
        raise ValueError(f"{what} must be square; got shape {matrix.shape}.")
    batches = gen_batches(n_rows, max(1, CHUNK_ENTRIES // n_rows))
    asymmetry = max(abs(matrix[rows] - matrix[:, rows].T).max() for rows in batches)
    if asymmetry > 10 * _ROUNDING * max(matrix.max(), -matrix.min()):
        raise ValueError(
            f"{what} is not symmetric: mirrored entries differ by {asymmetry:.3g}. Its rows and "
            "columns must be the same samples in the same order."
        )
    rows = _spread(n_rows, _MAX_CHECKED_ROWS)
    _check_definite(what, _entries(matrix, rows, rows))


def not_definite(what: str) -> ValueError:
    return ValueError(
        f"{what} is not positive semi-definite, so it is not a kernel matrix and the theorems do "
        "not apply. Use inner products or a kernel such as 'rbf', not distances or 'sigmoid'."
    )


def _check_definite(what: str, matrix: np.ndarray) -> None:
    """Overwrites ``matrix``. Cholesky succeeds if no eigenvalue is below minus the slack."""
    slack = _ROUNDING * np.sqrt(len(matrix)) * np.abs(matrix.diagonal()).max()
    matrix[np.diag_indices_from(matrix)] += slack + np.finfo(float).tiny
    try:
        linalg.cholesky(matrix.T, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        raise not_definite(what) from None


def _spread(n_rows: int, at_most: int) -> np.ndarray:
    return np.linspace(0, n_rows - 1, min(n_rows, at_most)).round().astype(int)
