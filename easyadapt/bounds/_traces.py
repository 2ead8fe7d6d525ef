"""The hypothesis classes of Eq. 4.3, and their complexity by Theorems 4.4 and 4.5."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from easyadapt._core import check_number, check_option
from easyadapt.bounds._blocks import CHUNK_ENTRIES, Block, KernelBlocks
from easyadapt.bounds._kernels import not_definite
from easyadapt.bounds._records import ClassComplexity, Complexity
from easyadapt.bounds._systems import IterativeSystem, System, choose_system, column_dots

#: Stopping conjugate gradients early may raise C² by this share at most.
_SOLVER_TOLERANCE = 1e-5
#: How far rounding may carry k·tr(E (I + kF)⁻¹ E′) above its limit, tr B.
_TRACE_SLACK = 1e-3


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

    def of(self, h_source: np.ndarray, h_target: np.ndarray, unlabeled: Any) -> float:
        """The left-hand side of Eq. 4.3: at most 1 for the linear hypotheses in the class."""
        difference = h_source - h_target
        return float(
            self.lambda_source * h_source @ h_source
            + self.lambda_target * h_target @ h_target
            + self.lambda_diff * difference @ difference
            + self.lambda_unlabeled * np.square(unlabeled @ difference).sum()
        )

    def mirrored(self) -> "Penalty":
        """The same penalty seen from the source: λ₁ and λ₂ change places."""
        return replace(self, lambda_source=self.lambda_target, lambda_target=self.lambda_source)

    @property
    def determinant(self) -> float:
        """Δ = λλ₁ + λλ₂ + λ₁λ₂."""
        return self.lambda_diff * self.norm_weight + self.lambda_source * self.lambda_target

    @property
    def norm_weight(self) -> float:
        """λ₁ + λ₂. However many unlabelled rows there are, C² stays above tr B / (λ₁ + λ₂)."""
        return self.lambda_source + self.lambda_target

    @property
    def k(self) -> float:
        """The k of Theorem 4.5."""
        return self.lambda_unlabeled * self.norm_weight / self.determinant

    @property
    def labeled_factor(self) -> float:
        """What multiplies tr B in Theorems 4.4 and 4.5."""
        return (self.lambda_source + self.lambda_diff) / self.determinant

    @property
    def unlabeled_factor(self) -> float:
        """What multiplies tr(E (I + kF)⁻¹ E′) in Theorem 4.5."""
        return self.lambda_unlabeled * (self.lambda_source / self.determinant) ** 2


@dataclass(frozen=True)
class Options:
    """How to compute; see `rademacher_complexity`."""

    method: str
    n_probes: int
    n_draws: int | None
    generator: np.random.Generator

    def __post_init__(self) -> None:
        check_option("method", self.method, ("auto", "exact", "stochastic"))
        check_number("n_probes", self.n_probes, at_least=4, integer=True)
        if self.n_draws is not None:
            check_number("n_draws", self.n_draws, at_least=2, integer=True)


def complexity_of_blocks(blocks: KernelBlocks, penalty: Penalty, options: Options) -> Complexity:
    system = None
    if blocks.F is not None and penalty.k > 0:
        system = choose_system(blocks.F, penalty.k, options.method, options.generator)
    return Complexity(
        source=_HypothesisClass(blocks.A, blocks.D, system, penalty.mirrored(), options).measure(),
        target=_HypothesisClass(blocks.B, blocks.E, system, penalty, options).measure(),
        n_unlabeled=0 if blocks.F is None else blocks.F.shape[0],
        solver="none" if system is None else system.name,
    )


class _HypothesisClass:
    """The target class. Given A, D and the mirrored penalty, it is the source class."""

    def __init__(
        self, B: Block, E: Block | None, system: System | None, penalty: Penalty, options: Options
    ) -> None:
        self.B, self.E, self.system, self.penalty, self.options = B, E, system, penalty, options
        diagonal = B.diagonal()
        if diagonal.min() < -_TRACE_SLACK * diagonal.max():
            raise not_definite("The kernel, which has k(x, x) < 0,")
        self.labeled_trace = float(diagonal.sum())
        if not np.isfinite(self.labeled_trace):
            raise ValueError("The kernel's trace overflows to infinity. Scale the features.")

    def measure(self) -> ClassComplexity:
        unlabeled_trace, trace_error = self._unlabeled_trace()
        c_squared = float(self._c_squared(self.labeled_trace, unlabeled_trace))
        std_error = float(self.penalty.unlabeled_factor * trace_error)
        estimate, estimate_error = self._monte_carlo(c_squared, std_error)
        return ClassComplexity(
            n_labeled=self.B.shape[0],
            c_squared=c_squared,
            reduction=float(self.penalty.unlabeled_factor * unlabeled_trace),
            labeled_trace=self.labeled_trace,
            unlabeled_trace=unlabeled_trace,
            std_error=std_error,
            monte_carlo=estimate,
            monte_carlo_std_error=estimate_error,
        )

    def _c_squared(self, labeled: Any, unlabeled: Any) -> Any:
        """Theorem 4.5. With σ′Mσ in place of each tr M, it is (sup_h Σ σᵢ h(xᵢ))²."""
        value = self.penalty.labeled_factor * labeled - self.penalty.unlabeled_factor * unlabeled
        # Only rounding can take the difference below its limit for endless unlabelled rows.
        return np.maximum(value, np.maximum(labeled, 0) / self.penalty.norm_weight)

    def _unlabeled_trace(self) -> tuple[float, float]:
        """tr(E (I + kF)⁻¹ E′) and its standard error."""
        if self.system is None or self.E is None:
            return 0.0, 0.0
        k = self.penalty.k
        if isinstance(self.system, IterativeSystem):
            labeled, unlabeled = self._random_forms(self.options.n_probes)
            self._check_definite(labeled.mean(), unlabeled.mean())
            trace, error = _controlled_mean(unlabeled, labeled - self.labeled_trace, 1 / k)
        else:
            trace, error = self.system.trace(self.E), 0.0
            self._check_definite(self.labeled_trace, trace)
        return float(np.clip(trace, 0, self.labeled_trace / k)), error

    def _check_definite(self, labeled: float, unlabeled: float) -> None:
        if self.penalty.k * unlabeled > labeled + _TRACE_SLACK * self.labeled_trace:
            raise not_definite("The kernel between labelled and unlabelled rows")

    def _monte_carlo(self, c_squared: float, std_error: float) -> tuple[float | None, float | None]:
        """R = E_σ sup_h |2/l Σ σᵢ h(xᵢ)| (Theorem 4.1) over random σ, and its standard error.

        The supremum s has E s² = C², so E s = C − E (s − C)² / 2C. Averaging that shortfall is far
        less noisy than averaging s, whose noise would often carry it past the upper bound.
        """
        n_draws, scale, C = self.options.n_draws, 2 / self.B.shape[0], np.sqrt(c_squared)
        if n_draws is None:
            return None, None
        if C == 0:
            return 0.0, 0.0
        suprema = np.sqrt(self._c_squared(*self._random_forms(n_draws)))
        shortfall = (suprema - C) ** 2 / (2 * C)
        error = np.hypot(shortfall.std(ddof=1) / np.sqrt(n_draws), std_error / (2 * C))
        return float(scale * (C - shortfall.mean())), float(scale * error)

    def _random_forms(self, n_draws: int) -> tuple[np.ndarray, np.ndarray]:
        """σ′Bσ and σ′E (I + kF)⁻¹ E′σ for random signs σ. Their means are the two traces."""
        labeled, unlabeled = np.zeros((2, n_draws))
        longest = max(block.longest_side for block in (self.B, self.E) if block is not None)
        for batch in gen_batches(n_draws, max(1, CHUNK_ENTRIES // longest)):
            shape = self.B.shape[0], batch.stop - batch.start
            signs = self.options.generator.choice([-1.0, 1.0], size=shape)
            labeled[batch] = column_dots(signs, self.B.transposed_times(signs))
            if self.system is not None and self.E is not None:
                unlabeled[batch] = self.system.quadratic_forms(self.E, signs, self._tolerance())
        return labeled, unlabeled

    def _tolerance(self) -> float:
        """The error in the unlabelled trace that is negligible beside the least possible C²."""
        least = self.labeled_trace / self.penalty.norm_weight
        # The first factor is 0 when λ₁ is; the second never is.
        factor = max(self.penalty.unlabeled_factor, self.penalty.k / self.penalty.norm_weight)
        return _SOLVER_TOLERANCE * least / factor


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
