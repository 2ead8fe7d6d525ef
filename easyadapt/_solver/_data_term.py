"""The sum of losses over rows in memory, and its derivatives."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._solver import _one_output_kernels as _kernels
from easyadapt._solver._losses import HINGE, LOSSES, SQUARED, differentiate
from easyadapt._solver._terms import Basis, Terms

#: Entries of X that are converted to a dense float64 block at a time.
_CHUNK_ENTRIES = 2**19


class DataTerm:
    """Σ costᵢ ℓ(labelᵢ, zᵢ) for one output, as a function of the weights W.

    W has a row for each block of the basis, and a last column of intercepts, which stays 0
    without ``fit_intercept``. Second derivatives refer to the point last given to ``move_to``.
    """

    def __init__(
        self,
        X: Any,
        terms: Terms,
        labels: np.ndarray,
        basis: Basis,
        *,
        loss: str,
        agreement: str,
        fit_intercept: bool,
        feature_scales: np.ndarray | None = None,
    ) -> None:
        self.scales = None if feature_scales is None else np.r_[feature_scales, 1.0]
        self.X, self.terms, self.labels, self.basis = X, terms, labels, basis
        self.losses = LOSSES[loss], SQUARED if agreement == "squared" else LOSSES[loss]
        self.fit_intercept = fit_intercept
        self.shape = basis.n_blocks, X.shape[1] + 1
        # How the kinks of the hinge are rounded off; see `differentiate`.
        self.anchors, self.width = np.zeros(len(labels) if self.has_kinks else 0), 1.0

        self.order: Any
        if sparse.issparse(X):
            self.order = "F"  # a feature's weights side by side: one cache miss for both
            data, indptr, indices = X.data, X.indptr, _read_only(X.indices)
        else:
            self.order = "C"
            data, indptr, indices = X.ravel(), np.arange(0, X.size + 1, X.shape[1]), None
        matrix = _read_only(data), _read_only(indptr)
        self.arguments = matrix, indices, tuple(terms), (basis.blocks, basis.factors)

    @property
    def has_kinks(self) -> bool:
        return self.losses[0] == HINGE

    @property
    def entries_per_pass(self) -> float:
        return self.X.size / self.X.shape[0] * len(self.labels)

    def zeros(self) -> np.ndarray:
        return np.zeros(self.shape, order=self.order)

    def score(self, W: np.ndarray) -> np.ndarray:
        W = self.scaled(W)
        return _kernels.score_terms(*self.arguments, np.require(W, None, [self.order, "W"]))

    def combine(self, amounts: np.ndarray, add: Any = _kernels.add_terms) -> np.ndarray:
        """Σ costᵢ amountᵢ Φᵢ, where Φᵢ is the augmented row of term i."""
        W = self.zeros()
        add(*self.arguments, self.terms.costs * amounts, W)
        W[:, -1] *= self.fit_intercept
        return self.scaled(W)

    def scaled(self, W: np.ndarray) -> np.ndarray:
        """Multiply each column by its feature's scale."""
        return W if self.scales is None else W * self.scales

    def move_to(self, W: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the value and the gradient at W."""
        self.set_scores(self.score(W))
        return self.value, self.gradient()

    def set_scores(self, scores: np.ndarray) -> None:
        """Move to the point at which the terms have these scores; this reads no rows."""
        self.scores = scores
        values, self.pulls, self.curvatures, gaps = self._differentiate(scores)
        self.value, self.gap = float(self.terms.costs @ values), float(self.terms.costs @ gaps)

    def gradient(self) -> np.ndarray:
        return self.combine(-self.pulls)

    def hessian_product(self, V: np.ndarray) -> np.ndarray:
        return self.combine(self.curvatures * self.score(V))

    def hessian_diagonal(self) -> np.ndarray:
        return self.scaled(self.combine(self.curvatures, _kernels.add_squares))

    def hessian_parts(self) -> dict[int, np.ndarray]:
        """Σ cost · curvature · xx′ over the terms of each kind, x with its constant."""
        roots = np.sqrt(self.terms.costs * self.curvatures)
        curved = np.flatnonzero(roots)
        curved = curved[np.argsort(self.terms.kinds[curved], kind="stable")]
        kinds, starts = np.unique(self.terms.kinds[curved], return_index=True)
        parts, n_columns = {}, self.shape[1]
        for kind, members in zip(kinds.tolist(), np.split(curved, starts)[1:], strict=True):
            parts[kind] = np.zeros((n_columns, n_columns))
            for chunk in np.array_split(members, 1 + len(members) * n_columns // _CHUNK_ENTRIES):
                rows = self.X[self.terms.rows[chunk]]
                x = np.full((len(chunk), n_columns), float(self.fit_intercept))
                x[:, :-1] = rows.toarray() if sparse.issparse(rows) else rows
                x = self.scaled(x * roots[chunk, None])
                parts[kind] += x.T @ x
        return parts

    def slope_along(self, direction: np.ndarray) -> Callable[[float], float]:
        """The derivative in t of the value at W + t · direction; a call reads no rows."""
        change = self.score(direction)
        return lambda t: self.slope(self.scores + t * change, change)

    def slope(self, scores: np.ndarray, change: np.ndarray) -> float:
        """The derivative of the value at ``scores``, as they move by ``change``."""
        return -float((self.terms.costs * change) @ self._differentiate(scores)[1])

    def _differentiate(self, scores: np.ndarray) -> np.ndarray:
        return differentiate(self.losses, self.labels, scores, self.anchors, self.width)


def _read_only(array: np.ndarray) -> np.ndarray:
    # numba would otherwise compile each kernel again for memory maps.
    view = np.ascontiguousarray(array).view(np.ndarray)
    view.flags.writeable = False
    return view
