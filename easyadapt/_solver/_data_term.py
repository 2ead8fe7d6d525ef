"""The sum of losses over rows in memory, its derivatives, and preconditioners for its Hessian."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.linalg import lapack

from easyadapt._solver._losses import HINGE, differentiate
from easyadapt._solver._matrix import read_only
from easyadapt._solver._panel import Design, Panel
from easyadapt._solver._terms import Basis

#: Entries of X that are converted to a dense float64 block at a time.
_CHUNK_ENTRIES = 2**19
Preconditioner = Callable[[np.ndarray], np.ndarray]

#: A Hessian is factorised only if that takes less memory than this.
_MAX_FACTOR_BYTES = 2**29
#: Matrix products do about this many operations while a pass over the rows reads one entry.
_OPERATIONS_PER_ENTRY = 30
#: The fixed cost of a pass, in entries.
_OVERHEAD_ENTRIES = 100_000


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


def scale_features(diagonal: np.ndarray) -> Preconditioner:
    """Even out badly scaled features. The full diagonal would slow text down (Hsia et al. 2018)."""
    scales = 1 + 0.01 * diagonal
    return lambda residual: residual / scales


def cost_of_factorizing(shape: tuple[int, int], n_terms: int, entries_per_pass: float) -> float:
    """Roughly how many Hessian products take as long as ``factorize``; infinite if too large."""
    n_blocks, width = shape
    if 8 * 6 * n_blocks * width**2 > _MAX_FACTOR_BYTES:
        return np.inf
    operations = n_terms * width**2 + 5 * n_blocks * width**3
    return operations / _OPERATIONS_PER_ENTRY / (2 * entries_per_pass + _OVERHEAD_ENTRIES)


def factorize(parts: dict[int, np.ndarray], basis: Basis, width: int) -> Preconditioner:
    """The exact inverse, in time linear in the number of domains.

    The first block (shared) and the last (the target) are hubs. Each other block touches only
    them, so it is eliminated on its own, leaving a system of two blocks.
    """
    n_spokes = basis.n_blocks - 2
    hubs = {0: slice(0, width), n_spokes + 1: slice(width, 2 * width)}
    core = np.eye(2 * width)
    spokes = np.tile(np.eye(width), (n_spokes, 1, 1))
    links: np.ndarray = np.zeros((n_spokes, width, 2 * width))
    for kind, part in parts.items():
        mixture = list(zip(basis.blocks[kind], basis.factors[kind], strict=True))
        for (a, from_a), (b, from_b) in product(mixture, repeat=2):
            if a in hubs and b in hubs:
                core[hubs[a], hubs[b]] += from_a * from_b * part
            elif b in hubs:
                links[a - 1, :, hubs[b]] += from_a * from_b * part
            elif a == b:
                spokes[a - 1] += from_a * from_b * part

    _add_rounding_margin(core)
    for spoke, link in zip(spokes, links, strict=True):
        _add_rounding_margin(spoke)
        spoke[:] = lapack.dtrtri(np.linalg.cholesky(spoke), lower=True)[0]
        link[:] = spoke @ link
    links = links.reshape(-1, 2 * width)
    core_factor = np.linalg.cholesky(core - links.T @ links).T

    def solve(residual: np.ndarray) -> np.ndarray:
        reduced = (spokes @ residual[1:-1, :, None]).ravel()
        at_hubs = residual[[0, -1]].ravel() - reduced @ links
        at_hubs = lapack.dpotrs(core_factor, at_hubs)[0]  # on small systems, wrappers take the time
        reduced -= links @ at_hubs
        out = np.empty_like(residual)
        out[[0, -1]] = at_hubs.reshape(2, width)
        out[1:-1] = (reduced.reshape(n_spokes, 1, width) @ spokes)[:, 0]
        return out

    return solve


def _add_rounding_margin(matrix: np.ndarray) -> None:
    # Beside huge features the identity is lost to rounding, and with it positive definiteness.
    matrix.flat[:: len(matrix) + 1] *= 1 + 1e-12
