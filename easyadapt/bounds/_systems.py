"""Three ways to reach E (I + kF)⁻¹ E′, the matrix whose trace the unlabelled rows take off C²."""

import warnings
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.exceptions import ConvergenceWarning

from easyadapt._core import check_array_size
from easyadapt.bounds._blocks import CHUNK_ENTRIES, Block, LinearBlock, row_batches

#: ``method="auto"`` factorises a system of up to this many equations, and estimates beyond it.
MAX_EXACT_SIZE = 5000
_MAX_ITERATIONS = 1000
_MAX_LANDMARKS = 300


class DualSystem:
    """The Cholesky factor of I + kF: one equation for each unlabelled row."""

    name = "dual"

    def __init__(self, F: Block, k: float) -> None:
        self.factor = _factorize(F.to_array(), k)

    def trace(self, E: Block) -> float:
        return float(sum(self._forms(chunk.T).sum() for _, chunk in E.chunks()))

    def quadratic_forms(self, E: Block, signs: np.ndarray, tolerance: float) -> np.ndarray:
        return self._forms(E.transposed_times(signs))

    def _forms(self, vectors: np.ndarray) -> np.ndarray:
        half = linalg.solve_triangular(self.factor, vectors, lower=True, check_finite=False)
        return column_dots(half, half)


class PrimalSystem:
    """One equation for each feature: with G = U′U, E (I + kF)⁻¹ E′ = X (I + kG)⁻¹ G X′."""

    name = "primal"

    def __init__(self, F: Block, k: float) -> None:
        columns = F.X.T if isinstance(F.X, np.ndarray) else F.X.T.tocsr()
        gram = LinearBlock(columns, columns).to_array()
        factor = _factorize(gram.copy(), k)
        self.middle = linalg.cho_solve((factor, True), gram.T, overwrite_b=True).T

    def trace(self, E: Block) -> float:
        return float(sum(self._trace_of_rows(E.X[rows]) for rows in row_batches(*E.X.shape)))

    def quadratic_forms(self, E: Block, signs: np.ndarray, tolerance: float) -> np.ndarray:
        vectors = E.X.T @ signs
        return column_dots(vectors, self.middle @ vectors)

    def _trace_of_rows(self, X: Any) -> float:
        product = X @ self.middle
        return (X.multiply(product) if sparse.issparse(X) else X * product).sum()


class IterativeSystem:
    """Conjugate gradients on I + kF, which is only ever multiplied by, for many vectors at once."""

    name = "stochastic"

    def __init__(self, F: Block, k: float, generator: np.random.Generator) -> None:
        self.F, self.k = F, k
        self.basis, eigenvalues = _nystroem(F, generator)
        self.shrinkage = (k * eigenvalues / (1 + k * eigenvalues))[:, None]

    def quadratic_forms(self, E: Block, signs: np.ndarray, tolerance: float) -> np.ndarray:
        """Return σ′E (I + kF)⁻¹ E′σ for each column σ, too low by ``tolerance`` at most.

        The preconditioner P lies below I + kF, so r′P⁻¹r bounds what a residual r leaves out.
        """
        forms = np.zeros(signs.shape[1])
        active = np.arange(len(forms))
        residual = E.transposed_times(signs)
        direction = self._precondition(residual)
        left_out = column_dots(residual, direction)
        # When k is tiny any error is tolerable in C², but the trace is reported too.
        limit = np.minimum(tolerance, 1e-4 * left_out)
        for _ in range(_MAX_ITERATIONS):
            keep = left_out > limit[active]
            if not keep.any():
                return forms
            active, left_out = active[keep], left_out[keep]
            residual, direction = residual[:, keep], direction[:, keep]
            product = direction + self.k * self.F.transposed_times(direction)
            step = left_out / column_dots(direction, product)
            if (step <= 0).any():
                raise _not_solvable()
            forms[active] += step * left_out
            residual -= step * product
            preconditioned = self._precondition(residual)
            previous, left_out = left_out, column_dots(residual, preconditioned)
            direction = preconditioned + left_out / previous * direction
        warnings.warn(
            f"Conjugate gradients did not converge in {_MAX_ITERATIONS} iterations, so the "
            "complexity is overestimated. Scale the features, or use method='exact'.",
            ConvergenceWarning,
            stacklevel=2,
        )
        return forms

    def _precondition(self, vectors: np.ndarray) -> np.ndarray:
        return vectors - self.basis @ (self.shrinkage * (self.basis.T @ vectors))


System = DualSystem | PrimalSystem | IterativeSystem


def choose_system(F: Block, k: float, method: str, generator: np.random.Generator) -> System:
    """The smaller of the two exact systems, or the iterative one."""
    primal = isinstance(F, LinearBlock) and F.X.shape[1] < F.shape[0]
    size = F.X.shape[1] if primal else F.shape[0]
    if method == "stochastic" or (method == "auto" and size > MAX_EXACT_SIZE):
        return IterativeSystem(F, k, generator)
    check_array_size(
        f"method='exact' solves {size} equations, one for each "
        f"{'feature' if primal else 'unlabelled row'}, which",
        (2 if primal else 1) * 8.0 * size**2,
        "Use method='stochastic', which estimates the trace and reports its standard error.",
    )
    return PrimalSystem(F, k) if primal else DualSystem(F, k)


def column_dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right)


def _factorize(matrix: np.ndarray, k: float) -> np.ndarray:
    """The lower Cholesky factor of I + k·matrix, in the matrix's own memory."""
    matrix *= k
    matrix[np.diag_indices_from(matrix)] += 1
    try:
        return linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        raise _not_solvable() from None


def _nystroem(F: Block, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvectors and eigenvalues of a low-rank approximation to F from below."""
    n_rows = F.shape[0]
    n_landmarks = max(1, min(_MAX_LANDMARKS, n_rows // 4, 2 * CHUNK_ENTRIES // n_rows))
    landmarks = generator.choice(n_rows, n_landmarks, replace=False)
    rows = F.take(landmarks)
    eigenvalues, eigenvectors = linalg.eigh(rows[:, landmarks])
    # Raising the eigenvalues that are mere rounding keeps the approximation below F.
    floor = 1e-12 * eigenvalues[-1] + np.finfo(float).tiny
    root = (eigenvectors / np.sqrt(np.abs(eigenvalues) + floor)).T @ rows
    basis, singular_values, _ = linalg.svd(root.T, full_matrices=False, overwrite_a=True)
    return basis, singular_values**2


def _not_solvable() -> ValueError:
    return ValueError(
        "I + kF is not positive definite: either the kernel is not positive semi-definite, or "
        "its values are so large that rounding hides I. Scale the features, or lower "
        "lambda_unlabeled."
    )
