"""The solver's pass of coordinate descent in plain numba: loops over the outputs, no prefetching.

The number of lanes is known when it is compiled, so LLVM is free to unroll and vectorise them.
"""

from typing import Any

import numba
import numpy as np

from easyadapt._solver._compile import _OPTIONS
from easyadapt._solver._kernels import _OVERRELAXATION, _look_up, _slot
from easyadapt._solver._losses import (
    HINGE,
    SQUARED_HINGE,
    best_pull,
    conjugate,
    distance_to_kink,
    value,
)

_MAY_ALLOCATE: Any = _OPTIONS | {"_nrt": True}


@numba.njit(**_MAY_ALLOCATE)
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
    n_lanes, flat, scales = np.uint64(len(lanes)), W.ravel(), squares.ravel()
    # Arrays made here cannot overlap the weights, which lets LLVM keep them in registers.
    first, second = np.zeros(len(lanes), W.dtype), np.zeros(len(lanes), W.dtype)
    has_margin = (losses[0] == HINGE) | (losses[0] == SQUARED_HINGE)
    largest_move, n_kept = 0.0, 0
    for position in range(order.size):
        term = order[position]
        (start, stop), (a, b, from_a, from_b) = _look_up(indptr, terms, term)
        end_a = _slot(indices, slots, shape, a, shape[2]) * n_lanes
        end_b = _slot(indices, slots, shape, b, shape[2]) * n_lanes
        for k in range(n_lanes):
            first[k], second[k] = flat[end_a + k], flat[end_b + k]
        for entry in range(start, stop):
            column = np.uint64(entry) - start if indices is None else np.uint64(indices[entry])
            in_a = _slot(indices, slots, shape, a, column) * n_lanes
            in_b = _slot(indices, slots, shape, b, column) * n_lanes
            x = W.dtype.type(data[entry])
            for k in range(n_lanes):
                first[k] += x * flat[in_a + k]
                second[k] += x * flat[in_b + k]
        if norms[term, 0] < 0:
            norms[term] = 0
            for entry in range(start, stop):
                column = np.uint64(entry) - start if indices is None else np.uint64(indices[entry])
                for k in range(n_lanes):
                    scale = scales[column * n_lanes + k] if scales.size else 1
                    norms[term, k] += data[entry] ** 2 * scale

        mixed, moved, near = (from_a**2 + from_b**2) / _OVERRELAXATION, False, False
        for k in range(labels.shape[1]):
            y, cost, pull = labels[term, k], costs[term, k], pulls[term, k]
            z, loss = from_a * first[k] + from_b * second[k], losses[0] if y else losses[1]
            scratch[1, k] = 0
            near |= distance_to_kink(y, z) <= safe_distance
            if has_margin & (pull == 0) & (y * z >= 1):
                continue
            term_loss = value(loss, y, z)
            sums[0, k] += cost * (term_loss + pull * z / 2)
            sums[1, k] += cost * (term_loss + conjugate(loss, y, pull) + pull * z)
            reach = cost * mixed * (norms[term, k] + scratch[2, k])
            pulls[term, k] = best_pull(loss, y, z - reach * pull, reach, z)
            scratch[1, k] = cost * (pulls[term, k] - pull)
            moved |= scratch[1, k] != 0
            largest_move = max(largest_move, abs(reach * (pulls[term, k] - pull)))

        if moved:
            for k in range(n_lanes):
                first[k], second[k] = from_a * scratch[1, k], from_b * scratch[1, k]
                flat[end_a + k] += scratch[2, k] * first[k]
                flat[end_b + k] += scratch[2, k] * second[k]
            for entry in range(start, stop):
                column = np.uint64(entry) - start if indices is None else np.uint64(indices[entry])
                in_a = _slot(indices, slots, shape, a, column) * n_lanes
                in_b = _slot(indices, slots, shape, b, column) * n_lanes
                x = W.dtype.type(data[entry])
                for k in range(n_lanes):
                    scaled = x * scales[column * n_lanes + k] if scales.size else x
                    flat[in_a + k] += scaled * first[k]
                    flat[in_b + k] += scaled * second[k]
        if moved or near:
            order[n_kept] = term
            n_kept += 1
    return largest_move, n_kept
