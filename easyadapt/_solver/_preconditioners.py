"""Approximate inverses of the Hessian I + Σ_kinds (f f′) ⊗ G, for conjugate gradients."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.linalg import lapack

from easyadapt._solver._terms import Basis

Preconditioner = Callable[[np.ndarray], np.ndarray]

#: A Hessian is factorised only if that takes less memory than this.
_MAX_FACTOR_BYTES = 2**29
#: Matrix products do about this many operations while a pass over the rows reads one entry.
_OPERATIONS_PER_ENTRY = 30
#: The fixed cost of a pass, in entries.
_OVERHEAD_ENTRIES = 100_000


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
