"""The weights of a few outputs side by side, and the checked way into the kernels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._solver import _kernels
from easyadapt._solver._matrix import Matrix, read_only
from easyadapt._solver._terms import Basis

#: Outputs in a panel. In single precision, a feature's weights then fill one cache line.
MOST_LANES = 16
_CACHE_LINE = 64


class Design:
    """The augmented matrix, never written out: for each term, a row of X and its kind."""

    def __init__(self, matrix: Matrix, basis: Basis, rows: np.ndarray, kinds: np.ndarray) -> None:
        rows, kinds = rows.astype(np.int64, copy=False), kinds.astype(np.int64, copy=False)
        _check(rows.ndim == 1 and rows.shape == kinds.shape, "one domain for each row")
        _check(_within(rows, matrix.X.shape[0]), "rows that X has")
        _check(_within(kinds, len(basis.blocks)), "domains that the model has")
        self.matrix, self.basis, self.rows, self.kinds = matrix, basis, rows, kinds
        self.shape = basis.n_blocks, matrix.X.shape[1] + 1
        # As the kernels read them: the matrix and the terms, for factors to the powers 1 and 2.
        parts = tuple(map(read_only, (rows, kinds, basis.blocks.astype(np.uint64))))
        arrays = matrix.arrays()
        self.arguments = {
            power: (*arrays, (*parts, read_only(basis.factors**power))) for power in (1, 2)
        }

    def __reduce__(self) -> Any:  # the views would be pickled as copies
        return Design, (self.matrix, self.basis, self.rows, self.kinds)

    @cached_property
    def terms_by_kind(self) -> dict[int, np.ndarray]:
        order = np.argsort(self.kinds, kind="stable")
        kinds, starts = np.unique(self.kinds[order], return_index=True)
        return dict(zip(kinds.tolist(), np.split(order, starts)[1:], strict=True))

    def constant_column(self) -> Any:
        """What each term adds to each block's intercept: a sparse matrix (blocks, terms)."""
        mixtures = self.basis.blocks, self.basis.factors
        blocks, factors = (part.take(self.kinds, axis=0).ravel() for part in mixtures)
        indptr = np.arange(0, len(blocks) + 1, 2)
        return sparse.csc_matrix((factors, blocks, indptr), (self.shape[0], len(self.kinds)))

    def number_slots(self) -> np.ndarray:
        """For each column and block, a row of W; row 0 for all pairs that no term reaches."""
        slots = np.zeros(self.shape[::-1], dtype=np.uint32)
        slots[-1] = 1 + np.arange(self.shape[0])
        _kernels.number_slots(*self.arguments[1][1:], slots, 1 + self.shape[0])
        return slots


@dataclass(frozen=True)
class Panel:
    """``W`` has a row for each pair of a block and a column, and a column (a lane) for each output.

    ``slots`` finds the rows. Without it they are in order: block by block for dense input, and
    column by column for sparse input, so that one cache miss fetches a feature's weights.
    """

    W: np.ndarray
    shape: tuple[int, int]  # blocks, and columns with the constant one
    is_sparse: bool
    n_outputs: int = 1
    slots: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.slots is None:
            is_valid = len(self.W) == self.shape[0] * self.shape[1]
        else:
            is_valid = self.slots.shape == self.shape[::-1] and self.slots.max() < len(self.W)
        _check(is_valid and self.n_outputs <= self.W.shape[1], "room for every weight")

    @classmethod
    def around(cls, W: np.ndarray, is_sparse: bool) -> "Panel":
        """One output's weights of shape (blocks, columns), in place if they are in order."""
        flat = W.ravel("F" if is_sparse else "C")
        return cls((flat if flat.flags.writeable else flat.copy())[:, None], W.shape, is_sparse)

    def weights(self, output: int) -> np.ndarray:
        """One output's weights, of shape (blocks, columns)."""
        if self.slots is not None:
            return self.W[:, output][self.slots.T]
        return self.W[:, output].reshape(self.shape, order="F" if self.is_sparse else "C")

    def rows_of(self, blocks: Any, columns: Any) -> Any:
        """Where ``W`` holds the weights of these blocks and columns."""
        if self.slots is not None:
            return self.slots[columns, blocks]
        n_blocks, width = self.shape
        return columns * n_blocks + blocks if self.is_sparse else blocks * width + columns

    @property
    def at_intercepts(self) -> tuple[np.ndarray, slice]:
        """The index into ``W`` of the intercepts, of shape (blocks, outputs)."""
        return self.rows_of(np.arange(self.shape[0]), self.shape[1] - 1), slice(self.n_outputs)

    def squares_of(self, scales: np.ndarray) -> np.ndarray:
        """Square scales that have a column for each output, or one for all, into rows of lanes."""
        squares = zeros_in_lanes(len(scales), self.W.shape[1], self.W.dtype)
        squares[:, : self.n_outputs] = scales
        return np.square(squares, out=squares)

    def score(self, design: Design) -> np.ndarray:
        """The scores z, of shape (terms, outputs)."""
        scores = np.empty((len(design.rows), self.W.shape[1]), self.W.dtype)
        _kernels.score_terms(*self._arguments(design), scores)
        return scores[:, : self.n_outputs]

    def add(self, design: Design, amounts: np.ndarray, squares: Any = None, power: int = 1) -> None:
        """Add each term's augmented row to the power 1 or 2, times its amounts and ``squares``."""
        _check(amounts.shape == (len(design.rows), self.n_outputs), "an amount for each term")
        wide = np.zeros((len(amounts), self.W.shape[1]), self.W.dtype)
        wide[:, : self.n_outputs] = amounts
        arguments = *self._arguments(design, power), self._checked(squares), wide
        _kernels.add_terms(*arguments, amounts.any(axis=1), power == 2)

    def sweeper(
        self,
        design: Design,
        squares: np.ndarray | None,
        losses: tuple[int, int],
        labels: np.ndarray,
        costs: np.ndarray,
        pulls: np.ndarray,
    ) -> Any:
        """A function that makes one pass of coordinate descent; see ``_kernels.sweep``."""
        n_terms, (n_lanes, dtype) = len(design.rows), (self.W.shape[1], self.W.dtype)
        for values in labels, costs, pulls:
            is_valid = values.shape == (n_terms, self.n_outputs) and values.flags.c_contiguous
            _check(is_valid, "a label, a cost and a dual variable for each term and output")
        norms, scratch = np.full((n_terms, n_lanes), -1, dtype), np.zeros((3, n_lanes), dtype)
        arguments = *self._arguments(design), self._checked(squares), losses, labels, costs, pulls

        def sweep(order: np.ndarray, intercept_rates: np.ndarray, safe_distance: float) -> Any:
            _check(_within(order, n_terms), "terms that exist")
            scratch[_kernels.INTERCEPT_RATES, : self.n_outputs] = intercept_rates
            sums = np.zeros((2, self.n_outputs))
            moves = _kernels.sweep(*arguments, norms, order, float(safe_distance), scratch, sums)
            return *sums, *moves

        return sweep

    def _arguments(self, design: Design, power: int = 1) -> tuple[Any, ...]:
        _check(design.shape == self.shape, "as many features and domains as the weights")
        _check(design.matrix.is_sparse == self.is_sparse, "rows stored as the weights expect")
        (n_blocks, width), n_lanes = self.shape, self.W.shape[1]
        shape = np.uint64(n_blocks), np.uint64(width), np.uint64(width - 1)
        lanes = (self.W.dtype.type(0),) * n_lanes
        return *design.arguments[power], self.W, self.slots, shape, lanes

    def _checked(self, squares: np.ndarray | None) -> np.ndarray:
        if squares is None:
            return self.W[:0]
        _check(squares.shape == (self.shape[1] - 1, self.W.shape[1]), "a scale for each feature")
        return squares


def count_lanes(n_outputs: int) -> int:
    """The width of the panels. Each width is compiled apart, so there are few."""
    return next((lanes for lanes in (1, 4, 8) if n_outputs <= lanes), MOST_LANES)


def zeros_in_lanes(n_rows: int, n_lanes: int, dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    n_bytes = n_rows * n_lanes * np.dtype(dtype).itemsize
    memory = np.zeros(n_bytes + _CACHE_LINE, dtype=np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + n_bytes].view(dtype).reshape(n_rows, n_lanes)


def _within(positions: np.ndarray, size: int) -> bool:
    return not len(positions) or (positions.min() >= 0 and positions.max() < size)


def _check(is_valid: Any, needed: str) -> None:
    if not is_valid:
        raise ValueError(f"The solver needs {needed}.")
