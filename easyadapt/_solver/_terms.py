"""The EA++ objective as ½‖W‖² + Σ costᵢ ℓ(labelᵢ, zᵢ), a sum of terms over the original rows.

A term's score z combines two rows of the weights W, which its *kind* selects. There is a term
for each labelled row, and an agreement term for each pair of an unlabelled row and a source.
An agreement term has label 0 and stands for both copies of its row.
"""

from dataclasses import dataclass, replace

import numpy as np

from easyadapt._core import Rows, labeled_map, lay_out, unlabeled_map


@dataclass(frozen=True)
class Basis:
    """How each kind of term reads W: z = Σⱼ factors[kind, j] · W[blocks[kind, j]] · x.

    The kinds are the domains, then the shared hypothesis, then each source's agreement.
    """

    blocks: np.ndarray
    factors: np.ndarray
    n_domains: int

    @property
    def n_blocks(self) -> int:
        return int(self.blocks.max()) + 1

    def hypotheses(self, W: np.ndarray) -> np.ndarray:
        """The weights of each domain, then the shared ones."""
        blocks, factors = self.blocks[: self.n_domains + 1], self.factors[: self.n_domains + 1]
        return factors[:, :1] * W[blocks[:, 0]] + factors[:, 1:] * W[blocks[:, 1]]

    def weights(self, hypotheses: np.ndarray) -> np.ndarray:
        """The inverse of :meth:`hypotheses`, as far as the scales allow."""
        if self.n_blocks == 2:
            return np.linalg.pinv(self.factors[: self.n_domains]) @ hypotheses[:-1]
        scales = self.factors[: self.n_domains, 1:]
        specific = (hypotheses[:-1] - hypotheses[-1]) / np.where(scales > 0, scales, np.inf)
        return np.vstack([hypotheses[-1], specific])


def make_basis(scales: np.ndarray) -> Basis:
    """The blocks of Φˢ, Φᵗ and Φᵘ; for two domains, two blocks instead of three."""
    n_domains = len(scales)
    maps = labeled_map(np.r_[:n_domains, -1], scales), unlabeled_map(np.r_[: n_domains - 1], scales)
    blocks, factors = (np.vstack(parts) for parts in zip(*maps, strict=True))
    if n_domains == 2:
        # The optimum lies in the span of Φˢ and Φᵗ. An orthonormal basis of it keeps the penalty
        # ½‖W‖², and lets a feature's two weights share a cache line.
        mixing = np.zeros((len(blocks), 3))
        np.add.at(mixing, (np.arange(len(blocks))[:, None], blocks), factors)
        factors = mixing @ np.linalg.qr(mixing[:2].T)[0]
        blocks = np.tile([0, 1], (len(blocks), 1))
    return Basis(blocks.astype(np.int64), factors, n_domains)


def list_terms(rows: Rows, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and the kind of each term, labelled ones first, for a mask of the rows that count."""
    layout = lay_out(replace(rows, codes=rows.codes[counts], labeled=rows.labeled[counts]), 1)
    kinds = layout.codes + layout.is_copy * (len(rows.domains) + 1)
    return np.flatnonzero(counts)[layout.positions], kinds
