"""Compiled passes over the rows, which are read where they lie, for several outputs at once.

``data``, ``indptr`` and ``indices`` are as in CSR; a dense matrix has ``indices=None``. ``W``,
``slots``, ``shape`` and ``lanes`` are a ``Panel``, whose last column holds the intercepts.
``squares`` are the features' squared scales, or empty. Only ``_panel.py`` calls these functions,
and it checks the bounds that they do not. Positions are unsigned, which spares numba's test for
negative ones, a third of the work.
"""

from typing import Any

import numpy as np

from easyadapt._solver._compile import helper, kernel
from easyadapt._solver._instructions import halve, join, load, prefetch, spread, store
from easyadapt._solver._losses import (
    HINGE,
    SQUARED_HINGE,
    best_pull,
    conjugate,
    distance_to_kink,
    value,
)

#: Entries of the next row to prefetch; beyond them the processor sees the pattern itself.
_PREFETCHED_ENTRIES = 96
#: Steps this much too long save an eighth of the passes; any factor under 2 converges.
_OVERRELAXATION = 1.25
#: The rows of the scratch space and of the sums of ``sweep``.
SCORES, STEPS, INTERCEPT_RATES = range(3)
OBJECTIVE, GAP = range(2)


@helper
def _slot(indices: Any, slots: Any, shape: Any, block: Any, column: Any) -> Any:
    """The row of W that holds a block's weights for a column."""
    if slots is not None:
        return np.uint64(slots[column, block])
    return block * shape[1] + column if indices is None else column * shape[0] + block


@helper
def _are_adjacent(shape: Any, a: Any, b: Any) -> bool:
    """Whether a sparse column has these two weights alone, which then make one vector.

    So it is with one source. That halves the loads and stores of W, and spares a multiplication.
    """
    return (shape[0] == 2) & (a == 0) & (b == 1)


@helper
def _score(
    data: Any, indices: Any, span: Any, W: Any, slots: Any, shape: Any, lanes: Any, mixture: Any
) -> Any:
    """The scores of the row whose entries are in ``span``, under a mixture of two blocks."""
    (start, stop), (a, b, from_a, from_b) = span, mixture
    first = load(W, _slot(indices, slots, shape, a, shape[2]), lanes)
    second = load(W, _slot(indices, slots, shape, b, shape[2]), lanes)
    if slots is None and indices is not None and _are_adjacent(shape, a, b):
        pair = lanes + lanes
        even, odd = join(first, second), spread(0.0, pair)  # two sums, so neither waits
        last = stop - (stop - start) % np.uint64(2)
        for entry in range(start, last, np.uint64(2)):
            then = entry + np.uint64(1)
            even = even + spread(data[entry], pair) * load(W, np.uint64(indices[entry]), pair)
            odd = odd + spread(data[then], pair) * load(W, np.uint64(indices[then]), pair)
        (first, second), start = halve(even + odd), last
    for entry in range(start, stop):
        column = np.uint64(entry) - start if indices is None else np.uint64(indices[entry])
        x = spread(data[entry], lanes)
        first = first + x * load(W, _slot(indices, slots, shape, a, column), lanes)
        second = second + x * load(W, _slot(indices, slots, shape, b, column), lanes)
    return spread(from_a, lanes) * first + spread(from_b, lanes) * second


@helper
def _add(
    data: Any,
    indices: Any,
    span: Any,
    W: Any,
    slots: Any,
    shape: Any,
    lanes: Any,
    mixture: Any,
    squares: Any,
    amounts: Any,
    constant: Any,
    squared: bool,
) -> None:
    """Add ``amounts`` of a row, and of its ``constant``, to two blocks: ``_score`` transposed."""
    (start, stop), (a, b, from_a, from_b) = span, mixture
    to_a, to_b = spread(from_a, lanes) * amounts, spread(from_b, lanes) * amounts
    if slots is None and indices is not None and _are_adjacent(shape, a, b) and not squared:
        pair, to_both = lanes + lanes, join(to_a, to_b)
        for entry in range(start, stop):
            column, both = np.uint64(indices[entry]), spread(data[entry], pair)
            if squares.size:
                square = load(squares, column, lanes)
                both = both * join(square, square)
            store(W, column, load(W, column, pair) + both * to_both)
        start = stop
    for entry in range(start, stop):
        column = np.uint64(entry) - start if indices is None else np.uint64(indices[entry])
        x = spread(data[entry], lanes)
        if squared:
            x = x * x
        if squares.size:
            x = x * load(squares, column, lanes)
        in_a, in_b = (
            _slot(indices, slots, shape, a, column),
            _slot(indices, slots, shape, b, column),
        )
        store(W, in_a, load(W, in_a, lanes) + x * to_a)
        store(W, in_b, load(W, in_b, lanes) + x * to_b)
    in_a, in_b = (
        _slot(indices, slots, shape, a, shape[2]),
        _slot(indices, slots, shape, b, shape[2]),
    )
    store(W, in_a, load(W, in_a, lanes) + constant * to_a)
    store(W, in_b, load(W, in_b, lanes) + constant * to_b)


@helper
def _squared_norm(data: Any, indices: Any, span: Any, lanes: Any, squares: Any) -> Any:
    start, stop = span
    if not squares.size:
        plain = 0.0
        for entry in range(start, stop):
            plain += np.float64(data[entry]) * data[entry]
        return spread(plain, lanes)
    total = spread(0.0, lanes)
    for entry in range(start, stop):
        column = np.uint64(entry) - start if indices is None else np.uint64(indices[entry])
        x = spread(data[entry], lanes)
        total = total + x * x * load(squares, column, lanes)
    return total


@helper
def _look_up(indptr: Any, terms: Any, term: int) -> Any:
    """The span of a term's row, and its mixture."""
    rows, kinds, blocks, factors = terms
    row, kind = rows[term], kinds[term]
    mixture = blocks[kind, 0], blocks[kind, 1], factors[kind, 0], factors[kind, 1]
    return (indptr[row], indptr[row + 1]), mixture


@kernel
def number_slots(indptr: Any, indices: Any, terms: Any, slots: Any, n_slots: int) -> int:
    """Number the pairs of a column and a block as the terms reach them; return the next number."""
    for term in range(terms[0].size):
        (start, stop), (a, b, _, _) = _look_up(indptr, terms, term)
        for entry in range(start, stop):
            column = np.uint64(indices[entry])
            if not slots[column, a]:
                slots[column, a] = n_slots
                n_slots += 1
            if not slots[column, b]:
                slots[column, b] = n_slots
                n_slots += 1
    return n_slots


@kernel
def score_terms(
    data: Any,
    indptr: Any,
    indices: Any,
    terms: Any,
    W: Any,
    slots: Any,
    shape: Any,
    lanes: Any,
    scores: Any,
) -> None:
    """Write the scores z of each term."""
    for term in range(terms[0].size):
        span, mixture = _look_up(indptr, terms, term)
        store(scores, term, _score(data, indices, span, W, slots, shape, lanes, mixture))


@kernel
def add_terms(
    data: Any,
    indptr: Any,
    indices: Any,
    terms: Any,
    W: Any,
    slots: Any,
    shape: Any,
    lanes: Any,
    squares: Any,
    amounts: Any,
    used: Any,
    squared: bool,
) -> None:
    """Add the row of each ``used`` term to W, perhaps ``squared``, times its amounts."""
    one = spread(1.0, lanes)
    for term in range(terms[0].size):
        if used[term]:
            span, mixture = _look_up(indptr, terms, term)
            amount = load(amounts, term, lanes)
            _add(
                data, indices, span, W, slots, shape, lanes, mixture, squares, amount, one, squared
            )


@kernel
def sweep(
    data: Any,
    indptr: Any,
    indices: Any,
    terms: Any,
    W: Any,
    slots: Any,
    shape: Any,
    lanes: Any,
    squares: Any,
    losses: tuple[int, int],
    labels: Any,
    costs: Any,
    pulls: Any,
    norms: Any,
    order: Any,
    safe_distance: float,
    scratch: Any,
    sums: Any,
) -> tuple[float, int]:
    """One pass of dual coordinate descent over the terms in ``order``, in place.

    Terms that rest further than ``safe_distance`` from a kink are dropped from ``order``. Negative
    ``norms`` are filled in. Each output's objective and duality gap, as each term was reached, are
    added to ``sums``. Returns the largest change of a score, and the number of terms kept.
    """
    rows, n_outputs, n_terms = terms[0], labels.shape[1], order.size
    has_margin = (losses[0] == HINGE) | (losses[0] == SQUARED_HINGE)
    largest_move, n_kept = 0.0, 0
    for position in range(n_terms):
        if position + 4 < n_terms:
            # In a random order every row is a cache miss, unless it is asked for early.
            soon = order[position + 4]
            prefetch(rows, soon)
            prefetch(terms[1], soon)
            prefetch(labels, soon * n_outputs)
            prefetch(costs, soon * n_outputs)
            prefetch(pulls, soon * n_outputs)
            prefetch(norms, soon * norms.shape[1])
            prefetch(indptr, rows[order[position + 2]])
            next_start = np.int64(indptr[rows[order[position + 1]]])
            for entry in range(next_start, next_start + _PREFETCHED_ENTRIES, 8):
                prefetch(data, entry)
                if indices is not None:
                    prefetch(indices, entry)

        term = order[position]
        span, mixture = _look_up(indptr, terms, term)
        store(scratch, SCORES, _score(data, indices, span, W, slots, shape, lanes, mixture))
        if norms[term, 0] < 0:
            store(norms, term, _squared_norm(data, indices, span, lanes, squares))
        mixed = (mixture[2] * mixture[2] + mixture[3] * mixture[3]) / _OVERRELAXATION
        moved = near = False
        for output in range(n_outputs):
            y, cost, pull = labels[term, output], costs[term, output], pulls[term, output]
            z, loss = np.float64(scratch[SCORES, output]), losses[0] if y else losses[1]
            scratch[STEPS, output] = 0
            near |= distance_to_kink(y, z) <= safe_distance
            if has_margin & (pull == 0) & (y * z >= 1):  # true of most classes on most rows
                continue
            term_loss = value(loss, y, z)
            # The sum of cost · pull · z is ‖W‖², which spares a pass over the weights.
            sums[OBJECTIVE, output] += cost * (term_loss + pull * z / 2)
            sums[GAP, output] += cost * (term_loss + conjugate(loss, y, pull) + pull * z)
            reach = cost * mixed * (norms[term, output] + scratch[INTERCEPT_RATES, output])
            pulls[term, output] = best_pull(loss, y, z - reach * pull, reach, z)
            change = pulls[term, output] - pull
            scratch[STEPS, output] = cost * change
            moved |= cost * change != 0
            largest_move = max(largest_move, abs(reach * change))
        if moved:
            steps, rates = load(scratch, STEPS, lanes), load(scratch, INTERCEPT_RATES, lanes)
            _add(data, indices, span, W, slots, shape, lanes, mixture, squares, steps, rates, False)
        if moved or near:
            order[n_kept] = term
            n_kept += 1
    return largest_move, n_kept
