"""The four λs that define the hypothesis classes of Eq. 4.3, and what follows from them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from easyadapt._core import check_number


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
