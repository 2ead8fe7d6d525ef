"""The sum of losses over rows in memory, and its derivatives."""

from collections.abc import Callable

import numpy as np

from easyadapt._solver._losses import HINGE, differentiate
from easyadapt._solver._matrix import read_only
from easyadapt._solver._panel import Design, Panel
from easyadapt._solver._preconditioners import cost_of_factorizing

#: Entries of X that are converted to a dense float64 block at a time.
_CHUNK_ENTRIES = 2**19


class DataTerm:
    """Σ costᵢ ℓ(labelᵢ, zᵢ) for one output, as a function of the weights W.

    W has a row for each block of the basis, and a last column of intercepts, which stays 0
    without ``fit_intercept``. Second derivatives refer to the point last given to ``move_to``.
    """

    def __init__(
        self,
        design: Design,
        labels: np.ndarray,
        costs: np.ndarray,
        losses: tuple[int, int],
        fit_intercept: bool,
        feature_scales: np.ndarray | None,
    ) -> None:
        self.design, self.labels, self.costs, self.losses = design, labels, costs, losses
        self.basis, self.is_sparse = design.basis, design.matrix.is_sparse
        self.fit_intercept, self.has_kinks = fit_intercept, losses[0] == HINGE
        self.scales = None if feature_scales is None else np.r_[feature_scales, 1.0]
        # How the kinks of the hinge are rounded off; see `differentiate`.
        self.anchors, self.width = np.zeros(len(labels)), 1.0

    @property
    def cost_of_factorizing(self) -> float:
        X, n_terms = self.design.matrix.X, len(self.labels)
        return cost_of_factorizing(self.design.shape, n_terms, X.size / X.shape[0] * n_terms)

    def zeros(self) -> np.ndarray:
        return np.zeros(self.design.shape, order="F" if self.is_sparse else "C")

    def scaled(self, W: np.ndarray) -> np.ndarray:
        """From weights of the scaled features to weights of X."""
        return W if self.scales is None else W * self.scales

    def unscaled(self, W: np.ndarray) -> np.ndarray:
        """From any weights of X to weights that this term can start from."""
        start = self.zeros()
        start[:] = W if self.scales is None else W / np.where(self.scales, self.scales, np.inf)
        start[:, -1] *= self.fit_intercept
        return start

    def score(self, W: np.ndarray) -> np.ndarray:
        return Panel.around(self.scaled(W), self.is_sparse).score(self.design)[:, 0]

    def combine(self, amounts: np.ndarray, power: int = 1) -> np.ndarray:
        """Σ costᵢ amountᵢ Φᵢ, where Φᵢ is the augmented row of term i, to the power 1 or 2."""
        W, amounts = self.zeros(), (self.costs * amounts)[:, None]
        Panel.around(W, self.is_sparse).add(self.design, amounts, power=power)
        W[:, -1] *= self.fit_intercept
        return W if self.scales is None else W * self.scales**power

    def move_to(self, W: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the value and the gradient at W."""
        self.set_scores(self.score(W))
        return self.value, self.gradient()

    def set_scores(self, scores: np.ndarray) -> None:
        """Move to the point at which the terms have these scores; this reads no rows."""
        self.scores = scores
        values, self.pulls, self.curvatures, gaps = self._differentiate(scores)
        self.value, self.gap = float(self.costs @ values), float(self.costs @ gaps)

    def gradient(self) -> np.ndarray:
        return self.combine(-self.pulls)

    def hessian_product(self, V: np.ndarray) -> np.ndarray:
        return self.combine(self.curvatures * self.score(V))

    def hessian_diagonal(self) -> np.ndarray:
        return self.combine(self.curvatures, power=2)

    def hessian_parts(self) -> dict[int, np.ndarray]:
        """Σ cost · curvature · xx′ over the terms of each kind, x with its constant."""
        roots = np.sqrt(self.costs * self.curvatures)
        parts, n_columns = {}, self.design.shape[1]
        for kind, terms in self.design.terms_by_kind.items():
            members = terms[roots[terms] > 0]
            parts[kind] = np.zeros((n_columns, n_columns))
            step = 1 + _CHUNK_ENTRIES // n_columns
            for chunk in (members[start : start + step] for start in range(0, len(members), step)):
                rows = self.design.matrix.X[self.design.rows[chunk]]
                x = np.full((len(chunk), n_columns), float(self.fit_intercept))
                x[:, :-1] = rows.toarray() if self.is_sparse else rows
                x *= roots[chunk, None]
                parts[kind] += x.T @ x
            if self.scales is not None:
                parts[kind] *= self.scales * self.scales[:, None]
        return parts

    def slope_along(self, direction: np.ndarray) -> Callable[[float], float]:
        """The derivative in t of the value at W + t · direction; a call reads no rows."""
        change = self.score(direction)
        return lambda t: self.slope(self.scores + t * change, change)

    def slope(self, scores: np.ndarray, change: np.ndarray) -> float:
        """The derivative of the value at ``scores``, as they move by ``change``."""
        return -float((self.costs * change) @ self._differentiate(scores)[1])

    def _differentiate(self, scores: np.ndarray) -> np.ndarray:
        if not scores.shape == self.labels.shape == self.anchors.shape:
            raise ValueError("The solver needs a score and a label for each term.")
        out = np.zeros((4, len(scores)))
        differentiate(self.losses, self.labels, read_only(scores), self.anchors, self.width, out)
        return out
