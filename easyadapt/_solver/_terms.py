"""The EA++ objective as ½‖W‖² + Σ costᵢ ℓ(labelᵢ, zᵢ), a sum of terms over the original rows.

A term's score z combines two rows of the weights W, which its *kind* selects. There is a term
for each labelled row, and an agreement term for each pair of an unlabelled row and a source.
An agreement term has label 0 and stands for both copies of its row.
"""

from typing import NamedTuple

import numpy as np

from easyadapt._core import Rows, check_array_size, labeled_map, lay_out, unlabeled_map

#: What a solver holds for each term: about a dozen arrays of 8-byte numbers.
_BYTES_PER_TERM = 100


class Basis(NamedTuple):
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


class Terms(NamedTuple):
    """One entry per term of non-zero cost."""

    rows: np.ndarray
    kinds: np.ndarray
    costs: np.ndarray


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


def make_terms(rows: Rows, costs: np.ndarray) -> Terms:
    """List the terms, given the cost of each row."""
    counts = costs > 0 if costs.ndim == 1 else (costs > 0).any(axis=1)
    n_agreements = rows.n_sources * int(np.count_nonzero(counts[~rows.labeled]))
    check_array_size(
        f"The {n_agreements:,} pairs of a source and an unlabelled row",
        n_agreements * _BYTES_PER_TERM,
        "Merge sources, use fewer unlabelled rows, or see easyadapt.distributed.",
    )
    layout = lay_out(rows, min(n_agreements, 1))
    kinds = layout.codes + layout.is_copy * (len(rows.domains) + 1)
    used = counts[layout.positions]
    positions, copies = layout.positions[used], 1 + layout.is_copy[used]
    return Terms(positions, kinds[used].astype(np.int64), (costs[positions].T * copies).T)


def label_terms(terms: Terms, rows: Rows, outcomes: np.ndarray) -> np.ndarray:
    """The label of each term, given those of the labelled rows: ±1, or the outcome."""
    labels = np.zeros(len(rows.labeled))
    labels[rows.labeled] = outcomes
    return labels[terms.rows]
