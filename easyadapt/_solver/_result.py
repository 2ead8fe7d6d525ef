"""A fitted model in the solver's own layout, and the ways out of that layout."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._core import score_rows
from easyadapt._solver._coordinate_descent import Duals
from easyadapt._solver._matrix import Matrix, read_matrix
from easyadapt._solver._panel import Design, Panel
from easyadapt._solver._terms import Basis

#: Columns that are rearranged at a time, so that they stay in the cache.
_CHUNK_COLUMNS = 2048


@dataclass(frozen=True)
class Part:
    """The solution for the outputs of one panel."""

    panel: Panel
    n_iter: int
    converged: bool
    solver: str

    def alone(self, lane: int) -> "Part":
        """One output that has converged."""
        W = self.panel.weights(lane).astype(np.float64)
        return Part(Panel.around(W, self.panel.is_sparse), self.n_iter, True, self.solver)


@dataclass(frozen=True)
class LinearFit:
    """The fitted weights, as the solver laid them out, and how the fit went."""

    parts: list[Part]
    basis: Basis
    n_features: int
    columns: np.ndarray | None = None  # those that the panels hold, if not all
    duals: Duals | None = None

    @property
    def n_iter(self) -> int:
        """Passes plus Newton steps, for the output that needed most."""
        return max(1, *(part.n_iter for part in self.parts))

    @property
    def converged(self) -> bool:
        return all(part.converged for part in self.parts)

    @property
    def solver(self) -> str:
        """``"newton"`` if that method finished any output, else ``"cd"``."""
        return "cd" if all(part.solver == "cd" for part in self.parts) else "newton"

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(part.panel.W).all() for part in self.parts)

    def scores(self, X: Any, codes: np.ndarray) -> np.ndarray:
        """Score each row with its domain's hypothesis, or with the shared one for code -1."""
        X, codes, n_domains = read_matrix(X).X, np.asarray(codes), self.basis.n_domains
        if X.shape != (len(codes), self.n_features) or ((codes < -1) | (codes >= n_domains)).any():
            raise ValueError(f"Rows need {self.n_features} features and the code of a domain.")
        if not self.parts[0].panel.is_sparse:
            return score_rows(X, codes, self.weights())
        X = X if sparse.issparse(X) else sparse.csr_matrix(X)
        matrix = Matrix(X if self.columns is None else X[:, self.columns])
        design = Design(matrix, self.basis, np.arange(len(codes)), codes % (n_domains + 1))
        return np.hstack([part.panel.score(design) for part in self.parts], dtype=np.float64)

    def weights(self, codes: Iterable[int] | None = None) -> np.ndarray:
        """An array (domains + 1, outputs, features + 1) as ``LinearModel`` holds it.

        With ``codes``, only those domains' hypotheses; -1 is the shared one.
        """
        kinds = np.arange(self.basis.n_domains + 1)
        kinds = kinds if codes is None else kinds[list(codes)]
        n_outputs = sum(part.panel.n_outputs for part in self.parts)
        weights, first = np.zeros((len(kinds), n_outputs, self.n_features + 1)), 0
        places = None if self.columns is None else np.r_[self.columns, self.n_features]
        for part in self.parts:
            panel = part.panel
            outputs = slice(first, first := first + panel.n_outputs)
            for start in range(0, panel.shape[1], _CHUNK_COLUMNS):
                piece = slice(start, min(start + _CHUNK_COLUMNS, panel.shape[1]))
                columns, place = np.r_[piece], piece if places is None else places[piece]
                for hypothesis, kind in zip(weights, kinds, strict=True):
                    (a, b), (from_a, from_b) = self.basis.blocks[kind], self.basis.factors[kind]
                    mixed = from_a * panel.W.take(panel.rows_of(a, columns), axis=0)
                    mixed += from_b * panel.W.take(panel.rows_of(b, columns), axis=0)
                    hypothesis[outputs, place] = mixed.T[: panel.n_outputs]
        return weights
