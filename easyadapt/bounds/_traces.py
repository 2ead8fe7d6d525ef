"""The hypothesis classes of Eq. 4.3, and their complexity by Theorems 4.4 and 4.5.

The unlabelled rows take a multiple of tr(E (I + kF)⁻¹ E′) off C². Three systems can find it.
"""

import warnings
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import gen_batches

from easyadapt._core import check_array_size, check_number, check_option, make_rng
from easyadapt.bounds._kernels import CHUNK_ENTRIES, Block, LinearBlock, not_definite
from easyadapt.bounds._records import ClassComplexity, Complexity

#: ``method="auto"`` factorises a system of up to this many equations, and estimates beyond it.
_MAX_EXACT_SIZE = 5000
_MAX_ITERATIONS = 1000
_MAX_LANDMARKS = 300
#: Stopping conjugate gradients early may raise C² by this share at most.
_SOLVER_TOLERANCE = 1e-5
#: How far rounding may carry k·tr(E (I + kF)⁻¹ E′) above its limit, tr B.
_TRACE_SLACK = 1e-3
_NOT_SOLVABLE = (
    "I + kF is not positive definite: either the kernel is not positive semi-definite, or its "
    "values are so large that rounding hides I. Scale the features, or lower lambda_unlabeled."
)


@dataclass(frozen=True)
class Penalty:
    """λ₁‖h_s‖² + λ₂‖h_t‖² + λ‖h_s − h_t‖² + λ_u Σ (h_s(x) − h_t(x))², seen from the target."""

    lambda_source: float
    lambda_target: float
    lambda_diff: float
    lambda_unlabeled: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_number(name, value, at_least=0)
        if self.determinant == 0:
            raise ValueError(
                "At least two of lambda_source, lambda_target and lambda_diff must be positive; "
                "otherwise a hypothesis class is unbounded and its complexity infinite."
            )

    @property
    def determinant(self) -> float:
        """Δ = λλ₁ + λλ₂ + λ₁λ₂."""
        source, target, diff, _ = astuple(self)
        return diff * (source + target) + source * target

    @property
    def k(self) -> float:
        """The k of Theorem 4.5."""
        return self.lambda_unlabeled * (self.lambda_source + self.lambda_target) / self.determinant


def complexity_of_blocks(
    blocks: dict[str, Block],
    penalty: Penalty,
    method: str,
    n_probes: int,
    n_draws: int | None,
    random_state: Any,
) -> Complexity:
    check_option("method", method, ("auto", "exact", "stochastic"))
    check_number("n_probes", n_probes, at_least=4, integer=True)
    if n_draws is not None:
        check_number("n_draws", n_draws, at_least=2, integer=True)
    F, rng = blocks.get("F"), make_rng(random_state)
    system = None if F is None or not penalty.k else _choose_system(F, penalty.k, method, rng)
    mirrored = Penalty(penalty.lambda_target, penalty.lambda_source, *astuple(penalty)[2:])
    source, target = (
        _class_complexity(blocks[B], blocks.get(E), system, lambdas, n_probes, n_draws, rng)
        for B, E, lambdas in [("A", "D", mirrored), ("B", "E", penalty)]
    )
    return Complexity(source, target, F.shape[0] if F else 0, system.name if system else "none")


def _class_complexity(
    B: Block, E: Any, system: Any, penalty: Penalty, n_probes: int, n_draws: int | None, rng: Any
) -> ClassComplexity:
    """Theorem 4.5 for the target class. With A, D and λ₁, λ₂ swapped, it is the source's."""
    k, norm_weight = penalty.k, penalty.lambda_source + penalty.lambda_target
    labeled_factor = (penalty.lambda_source + penalty.lambda_diff) / penalty.determinant
    unlabeled_factor = penalty.lambda_unlabeled * (penalty.lambda_source / penalty.determinant) ** 2
    diagonal, n_labeled = B.diagonal(), B.shape[0]
    if not np.isfinite(trace_B := float(diagonal.sum())):
        raise ValueError("The kernel's trace overflows to infinity. Scale the features.")

    def c_squared(labeled: Any, unlabeled: Any) -> Any:
        """With σ′Mσ in place of each tr M, this is (sup_h Σ σᵢ h(xᵢ))²."""
        # Only rounding can take the difference below its limit for endless unlabelled rows.
        least = np.maximum(labeled, 0) / norm_weight
        return np.maximum(labeled_factor * labeled - unlabeled_factor * unlabeled, least)

    def random_forms(n: int) -> np.ndarray:
        """σ′Bσ and σ′E (I + kF)⁻¹ E′σ for random signs σ. Their means are the two traces."""
        forms = np.zeros((2, n))
        longest = max(max(*block.X.shape, *block.shape) for block in (B, E) if block)
        for batch in gen_batches(n, max(1, CHUNK_ENTRIES // longest)):
            signs = rng.choice([-1.0, 1.0], size=(n_labeled, batch.stop - batch.start))
            forms[0, batch] = _column_dots(signs, B.transposed_times(signs))
            if system:  # the tolerance is negligible beside the least possible C²
                tolerance = _SOLVER_TOLERANCE * trace_B / max(k, unlabeled_factor * norm_weight)
                forms[1, batch] = system.quadratic_forms(E, signs, tolerance)
        return forms

    trace, error, excess = 0.0, 0.0, -diagonal.min()
    if isinstance(system, IterativeSystem):
        labeled, unlabeled = random_forms(n_probes)
        trace, error = _controlled_mean(unlabeled, labeled - trace_B, 1 / k)
        excess = max(excess, np.mean(k * unlabeled - labeled))
    elif system:
        trace = system.trace(E)
        excess = max(excess, k * trace - trace_B)
    if excess > _TRACE_SLACK * trace_B:
        raise not_definite("The kernel")
    trace = float(np.clip(trace, 0, trace_B / k)) if system else 0.0
    C2, error = float(c_squared(trace_B, trace)), float(unlabeled_factor * error)
    estimate: Any = None, None
    if n_draws is not None:
        estimate = _monte_carlo(c_squared(*random_forms(n_draws)), C2, error, n_labeled)
    reduction = float(unlabeled_factor * trace)
    return ClassComplexity(n_labeled, C2, reduction, trace_B, trace, error, *estimate)


def _monte_carlo(squares: np.ndarray, c_squared: float, error: float, n_labeled: int) -> Any:
    """R = E_σ sup_h |2/l Σ σᵢ h(xᵢ)| (Theorem 4.1) and its standard error, from squared suprema.

    The supremum s has E s² = C², so E s = C − E (s − C)² / 2C. Averaging that shortfall is far
    less noisy than averaging s, whose noise would often carry it past the upper bound.
    """
    if (C := np.sqrt(c_squared)) == 0:
        return 0.0, 0.0
    shortfall = (np.sqrt(squares) - C) ** 2 / (2 * C)
    error = np.hypot(shortfall.std(ddof=1) / np.sqrt(len(squares)), error / (2 * C))
    return float(2 / n_labeled * (C - shortfall.mean())), float(2 / n_labeled * error)


def _controlled_mean(
    values: np.ndarray, control: np.ndarray, max_slope: float
) -> tuple[float, float]:
    """The mean of ``values`` and its standard error, less the noise they share with ``control``.

    The control, σ′Bσ − tr B, has mean 0 and follows the few large eigenvalues that cause most of
    the variance in Hutchinson's trace estimate.
    """
    n_values, centred = len(values), control - control.mean()
    spread = centred @ centred
    if spread <= 1e-20 * (control @ control):
        return float(values.mean()), float(values.std(ddof=1) / np.sqrt(n_values))
    adjusted = values - np.clip(centred @ values / spread, 0, max_slope) * control
    variance = adjusted.var(ddof=2) * (1 / n_values + control.mean() ** 2 / spread)
    return float(adjusted.mean()), float(np.sqrt(variance))


class DualSystem:
    """The Cholesky factor of I + kF: one equation for each unlabelled row."""

    name = "dual"

    def __init__(self, F: Block, k: float) -> None:
        self.factor = _factorize(F.to_array(), k)

    def trace(self, E: Block) -> float:
        return float(sum(self._forms(E[rows].T).sum() for rows in E.batches()))

    def quadratic_forms(self, E: Block, signs: np.ndarray, tolerance: float) -> np.ndarray:
        return self._forms(E.transposed_times(signs))

    def _forms(self, vectors: np.ndarray) -> np.ndarray:
        half = linalg.solve_triangular(self.factor, vectors, lower=True, check_finite=False)
        return _column_dots(half, half)


class PrimalSystem:
    """One equation for each feature: with G = U′U, E (I + kF)⁻¹ E′ = X (I + kG)⁻¹ G X′."""

    name = "primal"

    def __init__(self, F: Block, k: float) -> None:
        columns = F.X.T.tocsr() if sparse.issparse(F.X) else F.X.T
        gram = LinearBlock(columns, columns).to_array()
        factor = _factorize(gram.copy(), k)
        self.middle = linalg.cho_solve((factor, True), gram.T, overwrite_b=True).T

    def trace(self, E: Block) -> float:
        chunks = (E.X[s] for s in gen_batches(E.shape[0], CHUNK_ENTRIES // len(self.middle)))
        # For a sparse array, unlike a sparse matrix, * multiplies entry by entry.
        chunks = (sparse.csr_array(X) if sparse.issparse(X) else X for X in chunks)
        return float(sum((X * (X @ self.middle)).sum() for X in chunks))

    def quadratic_forms(self, E: Block, signs: np.ndarray, tolerance: float) -> np.ndarray:
        vectors = E.X.T @ signs
        return _column_dots(vectors, self.middle @ vectors)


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
        left_out = _column_dots(residual, direction)
        # When k is tiny any error is tolerable in C², but the trace is reported too.
        limit = np.minimum(tolerance, 1e-4 * left_out)
        for _ in range(_MAX_ITERATIONS):
            keep = left_out > limit[active]
            if not keep.any():
                return forms
            active, left_out = active[keep], left_out[keep]
            residual, direction = residual[:, keep], direction[:, keep]
            product = direction + self.k * self.F.transposed_times(direction)
            step = left_out / _column_dots(direction, product)
            if (step <= 0).any():
                raise ValueError(_NOT_SOLVABLE)
            forms[active] += step * left_out
            residual -= step * product
            preconditioned = self._precondition(residual)
            previous, left_out = left_out, _column_dots(residual, preconditioned)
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


def _choose_system(F: Block, k: float, method: str, generator: np.random.Generator) -> Any:
    """The smaller of the two exact systems, or the iterative one."""
    primal = isinstance(F, LinearBlock) and F.X.shape[1] < F.shape[0]
    size = F.X.shape[1] if primal else F.shape[0]
    if method == "stochastic" or (method == "auto" and size > _MAX_EXACT_SIZE):
        return IterativeSystem(F, k, generator)
    check_array_size(
        f"method='exact' solves {size} equations, one for each "
        f"{'feature' if primal else 'unlabelled row'}, which",
        (2 if primal else 1) * 8.0 * size**2,
        "Use method='stochastic', which estimates the trace and reports its standard error.",
    )
    return PrimalSystem(F, k) if primal else DualSystem(F, k)


def _column_dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right)


def _factorize(matrix: np.ndarray, k: float) -> np.ndarray:
    """The lower Cholesky factor of I + k·matrix, in the matrix's own memory."""
    matrix *= k
    matrix[np.diag_indices_from(matrix)] += 1
    try:
        return linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        raise ValueError(_NOT_SOLVABLE) from None


def _nystroem(F: Block, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvectors and eigenvalues of a low-rank approximation to F from below."""
    n_rows = F.shape[0]
    n_landmarks = max(1, min(_MAX_LANDMARKS, n_rows // 4, 2 * CHUNK_ENTRIES // n_rows))
    landmarks = generator.choice(n_rows, n_landmarks, replace=False)
    rows = F[landmarks]
    eigenvalues, eigenvectors = linalg.eigh(rows[:, landmarks])
    # Raising the eigenvalues that are mere rounding keeps the approximation below F.
    floor = 1e-12 * eigenvalues[-1] + np.finfo(float).tiny
    root = (eigenvectors / np.sqrt(np.abs(eigenvalues) + floor)).T @ rows
    basis, singular_values, _ = linalg.svd(root.T, full_matrices=False, overwrite_a=True)
    return basis, singular_values**2
