"""Compiled passes over the rows, which are read where they lie.

``X`` is ``(data, indptr)`` with ``indices``, as in CSR; a dense matrix has ``indices=None``.
The last column of ``W`` holds the intercepts. Nothing here checks bounds: ``as_rows`` has.
"""

from typing import Any

import numpy as np

from easyadapt._solver._compile import allocating_kernel as kernel
from easyadapt._solver._compile import helper
from easyadapt._solver._instructions import prefetch
from easyadapt._solver._losses import best_pull, conjugate, distance_to_kink, value

#: Entries of the next row to prefetch; beyond them the processor sees the pattern itself.
_PREFETCHED_ENTRIES = 96


@helper
def _read_row(X: Any, indices: Any, row: int, W: np.ndarray, a: Any, b: Any) -> Any:
    """W[a]·x, W[b]·x and ‖x‖²."""
    data, indptr = X
    # Unsigned positions spare numba's test for negative ones, a third of the work.
    start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
    first = second = norm = 0.0
    for entry in range(start, stop):
        column = entry - start if indices is None else np.uint64(indices[entry])
        x = np.float64(data[entry])
        first += x * W[a, column]
        second += x * W[b, column]
        norm += x * x
    return first, second, norm


@helper
def _add_row(
    X: Any, indices: Any, row: int, W: np.ndarray, a: Any, b: Any, to_a: float, to_b: float
) -> None:
    """W[a] += to_a · x and W[b] += to_b · x."""
    data, indptr = X
    start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
    for entry in range(start, stop):
        column = entry - start if indices is None else np.uint64(indices[entry])
        x = np.float64(data[entry])
        W[a, column] += to_a * x
        W[b, column] += to_b * x


@helper
def _prefetch_row(X: Any, indices: Any, row: int) -> None:
    data, indptr = X
    for entry in range(indptr[row], min(indptr[row + 1], indptr[row] + _PREFETCHED_ENTRIES), 8):
        prefetch(data, entry)
        if indices is not None:
            prefetch(indices, entry)


@helper
def _mixture(basis: Any, kind: int) -> Any:
    blocks, factors = basis
    return (
        np.uint64(blocks[kind, 0]),
        np.uint64(blocks[kind, 1]),
        factors[kind, 0],
        factors[kind, 1],
    )


@kernel
def score_terms(X: Any, indices: Any, terms: Any, basis: Any, W: np.ndarray) -> np.ndarray:
    """The score z of each term."""
    rows, kinds, _ = terms
    scores = np.empty(len(rows))
    for term in range(len(rows)):
        a, b, from_a, from_b = _mixture(basis, kinds[term])
        first, second, _ = _read_row(X, indices, rows[term], W, a, b)
        scores[term] = from_a * (first + W[a, -1]) + from_b * (second + W[b, -1])
    return scores


@kernel
def add_terms(
    X: Any, indices: Any, terms: Any, basis: Any, amounts: np.ndarray, W: np.ndarray
) -> None:
    """Add each term's augmented row to W, times its amount: the transpose of ``score_terms``."""
    rows, kinds, _ = terms
    for term, amount in enumerate(amounts):
        if amount:
            a, b, from_a, from_b = _mixture(basis, kinds[term])
            _add_row(X, indices, rows[term], W, a, b, amount * from_a, amount * from_b)
            W[a, -1] += amount * from_a
            W[b, -1] += amount * from_b


@kernel
def add_squares(
    X: Any, indices: Any, terms: Any, basis: Any, amounts: np.ndarray, W: np.ndarray
) -> None:
    """As ``add_terms``, with every entry squared: the diagonal of a Hessian."""
    (data, indptr), (rows, kinds, _) = X, terms
    for term, amount in enumerate(amounts):
        a, b, from_a, from_b = _mixture(basis, kinds[term])
        start, stop = indptr[rows[term]], indptr[rows[term] + 1]
        for entry in range(start, stop if amount else start):
            column = entry - start if indices is None else indices[entry]
            W[a, column] += amount * (from_a * data[entry]) ** 2
            W[b, column] += amount * (from_b * data[entry]) ** 2
        W[a, -1] += amount * from_a**2
        W[b, -1] += amount * from_b**2


@kernel
def sweep(
    X: Any,
    indices: Any,
    terms: Any,
    basis: Any,
    losses: tuple[int, int],
    labels: np.ndarray,
    order: np.ndarray,
    pulls: np.ndarray,
    W: np.ndarray,
    intercept_rate: float,
    safe_distance: float,
) -> tuple[float, float, float, int]:
    """One pass of dual coordinate descent over the terms in ``order``, in place.

    Terms that rest further than ``safe_distance`` from a kink are dropped from ``order``.
    Returns the sums of losses and duality gaps as each term was reached, the largest change of
    a score, and the number of terms kept.
    """
    rows, kinds, costs = terms
    total = gap = largest_move = 0.0
    n_kept, last = 0, len(order) - 1
    for position in range(len(order)):
        # In a random order every row is a cache miss, unless it is asked for early.
        soon = order[min(position + 4, last)]
        for array in rows, kinds:
            prefetch(array, soon)
        for values in costs, labels, pulls:
            prefetch(values, soon)
        prefetch(X[1], rows[order[min(position + 2, last)]])
        _prefetch_row(X, indices, rows[order[min(position + 1, last)]])

        term = order[position]
        y, cost, pull = labels[term], costs[term], pulls[term]
        loss = losses[0] if y else losses[1]
        a, b, from_a, from_b = _mixture(basis, kinds[term])
        first, second, norm = _read_row(X, indices, rows[term], W, a, b)
        z = from_a * (first + W[a, -1]) + from_b * (second + W[b, -1])
        term_loss = value(loss, y, z)
        total += cost * term_loss
        gap += cost * (term_loss + conjugate(loss, y, pull) + pull * z)

        reach = cost * (from_a**2 + from_b**2) * (norm + intercept_rate)
        pulls[term] = best_pull(loss, y, z - reach * pull, reach, z)
        change = pulls[term] - pull
        if change:
            to_a, to_b = cost * change * from_a, cost * change * from_b
            _add_row(X, indices, rows[term], W, a, b, to_a, to_b)
            W[a, -1] += intercept_rate * to_a
            W[b, -1] += intercept_rate * to_b
            largest_move = max(largest_move, abs(reach * change))
        if change or distance_to_kink(y, z) <= safe_distance:
            order[n_kept] = term
            n_kept += 1
    return total, gap, largest_move, n_kept
