"""Turn a user's kernel, kernel matrix or blocks into checked `KernelBlocks`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.metrics.pairwise import kernel_metrics
from sklearn.utils.validation import check_array

from easyadapt._core import as_rows, check_option
from easyadapt.bounds._blocks import (
    Block,
    Kernel,
    KernelBlocks,
    as_dense,
    kernel_blocks,
    linear_blocks,
    stored_block,
    stored_kernel,
)

#: Definiteness costs n³ to check, so a larger matrix is checked on this many evenly spaced rows.
_MAX_CHECKED_ROWS = 4000
#: The same for a kernel function, whose entries have to be computed first.
_MAX_COMPUTED_ROWS = 200
#: Relative rounding error to forgive; enough for a matrix that was computed in float32.
_ROUNDING = 2e-6


def read_kernel(X: Any, kernel: Any, kernel_params: Any, groups: list[np.ndarray]) -> KernelBlocks:
    """The blocks among the source, target and unlabelled rows, given by their positions."""
    if not callable(kernel):
        check_option("kernel", kernel, [*sorted(kernel_metrics()), "precomputed"])
    if kernel_params is not None and not isinstance(kernel_params, Mapping):
        raise ValueError(f"kernel_params must be a dict or None; got {kernel_params!r}.")
    if kernel_params and kernel in ("linear", "precomputed"):
        raise ValueError(f"kernel={kernel!r} takes no kernel_params; got {kernel_params!r}.")
    if kernel == "precomputed":
        _check_stored("The precomputed kernel matrix X", X)
        return kernel_blocks(stored_kernel(X), *groups)
    parts = [X[rows].astype(np.float64, copy=False) for rows in groups]
    if kernel == "linear":
        return linear_blocks(*parts)
    function = kernel if callable(kernel) else kernel_metrics()[kernel]
    function = _checked(partial(function, **(kernel_params or {})))
    used = np.concatenate(groups)
    sample = X[used[_spread(len(used), _MAX_COMPUTED_ROWS)]].astype(np.float64)
    name, matrix = f"The matrix of kernel={kernel!r}", function(sample, sample)
    _check_stored(name, matrix)
    return kernel_blocks(function, *parts)


def read_blocks(**given: Any) -> KernelBlocks:
    """Check the matrices A, B, D, E and F, apart and together."""
    if len({given[name] is None for name in "DEF"}) > 1:
        raise ValueError("Give all of the blocks D, E and F (EA++), or none of them (EA).")
    names = "AB" if given["F"] is None else "ABDEF"
    matrices = {name: _as_matrix(name, given[name]) for name in names}
    for name in "ABF":
        if name in matrices:
            _check_stored(f"Block {name}", matrices[name])
    if "F" in matrices:
        _check_joint(matrices, "A", "D")
        _check_joint(matrices, "B", "E")
    return KernelBlocks(**{name: stored_block(matrix) for name, matrix in matrices.items()})


def not_definite(what: str) -> ValueError:
    return ValueError(
        f"{what} is not positive semi-definite, so it is not a kernel matrix and the theorems do "
        "not apply. Use inner products or a kernel such as 'rbf', not distances or 'sigmoid'."
    )


def _checked(function: Kernel) -> Kernel:
    def kernel(X: Any, Y: Any) -> np.ndarray:
        contract = (
            "A kernel must map two tables of rows, and kernel_params, to the matrix between them. "
            "Wrap a function of two single rows: functools.partial(pairwise_kernels, metric=f)."
        )
        try:
            matrix = as_dense(function(X, Y))
        except (TypeError, ValueError) as error:
            raise ValueError(f"The kernel failed: {error}\n{contract}") from error
        if matrix.shape != (X.shape[0], Y.shape[0]):
            raise ValueError(f"The kernel returned shape {matrix.shape}. {contract}")
        if not np.isfinite(matrix).all():
            raise ValueError("The kernel returned NaN or infinity. Check kernel_params and X.")
        return matrix

    return kernel


def _as_matrix(name: str, matrix: Any) -> Any:
    shape = np.shape(matrix)
    if 0 in shape:
        advice = " Leave out D, E and F when there are no unlabelled rows." if name in "DEF" else ""
        raise ValueError(f"Block {name} is empty: its shape is {shape}.{advice}")
    if len(shape) != 2:
        raise ValueError(f"Block {name} must be a matrix; got shape {shape}.")
    return check_array(
        as_rows(matrix, f"Block {name}"),
        accept_sparse="csr",
        dtype=(np.float64, np.float32),
        input_name=f"block {name}",
    )


def _check_stored(what: str, matrix: Any) -> None:
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{what} must be square; got shape {matrix.shape}.")
    block = stored_block(matrix)
    _check_symmetric(what, block, max(matrix.max(), -matrix.min()))
    rows = _spread(matrix.shape[0], _MAX_CHECKED_ROWS)
    _check_definite(what, block.take(rows, rows))


def _check_joint(matrices: dict[str, Any], square: str, cross: str) -> None:
    expected = (matrices[square].shape[0], matrices["F"].shape[0])
    if matrices[cross].shape != expected:
        raise ValueError(
            f"Block {cross} must have the rows of {square} and the columns of F, that is shape "
            f"{expected}; got {matrices[cross].shape}."
        )
    rows, columns = (_spread(n, _MAX_CHECKED_ROWS // 2) for n in expected)
    top_left = stored_block(matrices[square]).take(rows, rows)
    corner = stored_block(matrices[cross]).take(rows, columns)
    bottom_right = stored_block(matrices["F"]).take(columns, columns)
    _check_definite(
        f"The matrix [[{square}, {cross}], [{cross}.T, F]]",
        np.block([[top_left, corner], [corner.T, bottom_right]]),
    )


def _check_symmetric(what: str, block: Block, largest_entry: float) -> None:
    for rows, chunk in block.chunks():
        asymmetry = np.abs(chunk - block.take(slice(None), rows).T).max()
        if asymmetry > 10 * _ROUNDING * largest_entry:
            raise ValueError(
                f"{what} is not symmetric: mirrored entries differ by {asymmetry:.3g}. Its rows "
                "and columns must be the same samples in the same order."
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
