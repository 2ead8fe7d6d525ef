"""Dual coordinate descent with shrinking (Hsieh et al. 2008), on one dual variable per term."""

from threading import Event

import numpy as np

from easyadapt._solver._data_term import DataTerm
from easyadapt._solver._newton import Solution, inner
from easyadapt._solver._one_output_kernels import sweep

# The constant column is in every row, and on unit-length rows it triples the number of passes.
# So the intercepts follow their dual value only at this rate: a proximal step, whose centre
# moves after each pass. The optimum is the same.
_INITIAL_INTERCEPT_RATE = 0.04
#: Progress is judged over this many passes, and shrunken terms are looked at again as often.
_WINDOW = 8


def descend(
    data: DataTerm,
    pulls: np.ndarray,
    *,
    relative_gap: float,
    max_iter: int,
    patience: float,
    rng: np.random.Generator,
    interrupted: Event,
) -> Solution:
    """Improve ``pulls`` in place, giving up once more than ``patience`` further passes loom.

    A pass over part of the terms counts in proportion.
    """
    W = data.combine(pulls)
    n_terms, intercept_rate = len(pulls), _INITIAL_INTERCEPT_RATE * data.fit_intercept
    active = np.arange(n_terms)
    passes, last_full_pass, safe_distance, previous_gap = 0.0, 0.0, np.inf, np.inf
    checkpoint = 0.0, np.inf  # passes and relative gap when progress was last judged

    # Each pass returns to Python, so that Ctrl-C is noticed.
    while passes < max_iter and not interrupted.is_set():
        rng.shuffle(active)
        loss, gap, safe_distance, n_kept = sweep(
            *data.arguments,
            data.losses,
            data.labels,
            active,
            pulls,
            W,
            intercept_rate,
            safe_distance,
        )
        passes += max(len(active) / n_terms, 0.01)
        if data.fit_intercept:
            lag = _dual_intercepts(data, pulls) - W[:, -1]
            if lag @ lag / 2 > gap:
                intercept_rate = min(2 * intercept_rate, 1.0)
            gap += lag @ lag / 2
            W[:, -1] += intercept_rate * lag

        if len(active) == n_terms:
            objective, last_full_pass = loss + inner(W, W) / 2, passes
            if not np.isfinite(objective):
                break
            if gap <= relative_gap * objective:
                return Solution(W, int(np.ceil(passes)), True)
            if passes >= checkpoint[0] + _WINDOW:
                speed = np.log(checkpoint[1] / (gap / objective)) / (passes - checkpoint[0])
                if speed * patience < np.log(gap / objective / relative_gap) and patience < np.inf:
                    break
                checkpoint = passes, gap / objective

        # Only a full pass can confirm convergence, so make the next one full if it might.
        expected_gap = gap * min(gap / previous_gap, 1.0) if 0 < previous_gap < np.inf else gap
        if expected_gap <= relative_gap * objective or passes >= last_full_pass + _WINDOW:
            active = np.arange(n_terms)
        else:
            active = active[:n_kept]
        previous_gap = gap
    return Solution(W, min(int(np.ceil(passes)), max_iter), False)


def _dual_intercepts(data: DataTerm, pulls: np.ndarray) -> np.ndarray:
    """The last column of ``data.combine(pulls)``, without reading the rows."""
    blocks, factors, _ = data.basis
    per_kind = np.bincount(data.terms.kinds, data.terms.costs * pulls, len(blocks))
    return np.bincount(blocks.ravel(), (per_kind[:, None] * factors).ravel())
