"""Dual coordinate descent with shrinking (Hsieh et al. 2008), and the points it starts from."""

from dataclasses import dataclass

import numpy as np

from easyadapt._solver._losses import HINGE, LOGISTIC, SQUARED
from easyadapt._solver._newton import Stop, inner
from easyadapt._solver._panel import Design, Panel
from easyadapt._solver._problem import Problem

# The constant column is in every row, and on unit-length rows it triples the number of passes.
# So the intercepts follow their dual value only at this rate: a proximal step, whose centre
# moves after each pass. The optimum is the same.
_INITIAL_INTERCEPT_RATE = 0.06
#: Progress is judged over this many passes, and shrunken terms are looked at again as often.
_WINDOW = 8


def descend(
    problem: Problem,
    outputs: slice,
    panel: Panel,
    pulls: np.ndarray,
    intercepts: np.ndarray,
    stop: Stop,
    *,
    patience: float,
    rng: np.random.Generator,
) -> tuple[int, np.ndarray]:
    """Fill an empty panel, from ``pulls`` and ``intercepts``, and improve the pulls in place.

    Gives up once more than ``patience`` further passes loom; a pass over part of the terms counts
    in proportion. Returns the number of passes, and which outputs converged.
    """
    design, costs, scales = problem.design, problem.costs_of(outputs), problem.scales_of(outputs)
    squares = None if scales is None else panel.squares_of(scales)
    if pulls.any():
        panel.add(design, costs * pulls, squares)
    at_intercepts = panel.at_intercepts
    panel.W[at_intercepts] = intercepts * problem.fit_intercept
    sweep = panel.sweeper(design, squares, problem.losses, problem.labels_of(outputs), costs, pulls)
    constant_column = design.constant_column()

    n_terms, wanted = len(pulls), stop.relative_gap
    rates = np.full(panel.n_outputs, _INITIAL_INTERCEPT_RATE * problem.fit_intercept)
    active, converged = np.arange(n_terms), np.zeros(panel.n_outputs, dtype=bool)
    passes, last_full_pass, safe_distance, previous = 0.0, 0.0, np.inf, np.inf
    checkpoint = 0.0, np.inf  # passes and relative gap when progress was last judged

    # Each pass returns to Python, so that Ctrl-C is noticed.
    while passes < stop.max_iter and not stop.interrupted.is_set():
        rng.shuffle(active)
        objectives_seen, gaps, safe_distance, n_kept = sweep(active, rates, safe_distance)
        is_full = len(active) == n_terms
        passes += 1 if is_full else max(len(active) / n_terms, 0.01)
        if problem.fit_intercept:
            lags = constant_column @ (costs * pulls) - panel.W[at_intercepts]
            lag_gaps = np.sum(lags**2, axis=0) / 2
            rates = np.where(lag_gaps > gaps, np.minimum(2 * rates, 1), rates)
            gaps += lag_gaps
            panel.W[at_intercepts] += rates * lags

        if is_full:
            objectives, last_full_pass = np.maximum(objectives_seen, 1e-300), passes
        worst = np.max(gaps / objectives)
        if is_full:
            is_finite = np.isfinite(objectives + gaps)
            converged = is_finite & (gaps / objectives <= wanted)
            if converged.all() or not is_finite.all():
                break
            if passes >= checkpoint[0] + _WINDOW:
                speed = np.log(checkpoint[1] / worst) / (passes - checkpoint[0])
                if patience < np.inf and speed * patience < np.log(worst / wanted):
                    break
                checkpoint = passes, worst

        # Only a full pass can confirm convergence, so make the next one full if it might.
        expected = worst * min(worst / previous, 1.0) if 0 < previous < np.inf else worst
        if expected <= wanted or passes >= last_full_pass + _WINDOW:
            active = np.arange(n_terms)
        else:
            active = active[:n_kept]
        previous = worst
    return min(int(np.ceil(passes)), stop.max_iter), converged


@dataclass(frozen=True)
class Duals:
    """What a later fit can start from, whatever its costs, scales, labels and labelled rows."""

    keys: np.ndarray  # of the terms, in rising order; see `term_keys`
    pulls: np.ndarray  # (terms, outputs)
    costs: np.ndarray  # (terms, outputs or 1)
    intercepts: np.ndarray  # (domains + 1, outputs)


def term_keys(design: Design) -> np.ndarray:
    """Name each term by its original row and, if it is an agreement, its source."""
    return np.maximum(design.kinds - design.basis.n_domains, 0) << 40 | design.rows


def start_cold(problem: Problem, outputs: slice) -> tuple[np.ndarray, np.ndarray]:
    """No pulls, and the best constant: a rare class then leaves most rows alone from the start."""
    outcomes, basis = problem.outcomes[:, outputs], problem.design.basis
    costs = problem.costs_of(outputs)
    totals = costs[: len(outcomes)].sum(axis=0)
    means = np.einsum("ij,ij->j", costs[: len(outcomes)], outcomes) / np.where(totals, totals, 1)
    return np.zeros_like(costs), basis.weights(np.tile(means, (basis.n_domains + 1, 1)))


def start_from_duals(
    problem: Problem, outputs: slice, duals: Duals
) -> tuple[np.ndarray, np.ndarray]:
    """The earlier pulls of the terms that are still there, and the earlier intercepts."""
    intercepts = problem.design.basis.weights(duals.intercepts[:, outputs])
    return pulls_from_duals(problem, outputs, duals), intercepts


def pulls_from_duals(problem: Problem, outputs: slice, duals: Duals) -> np.ndarray:
    keys, costs = term_keys(problem.design), problem.costs_of(outputs)
    places = np.minimum(np.searchsorted(duals.keys, keys), len(duals.keys) - 1)
    pulls = duals.pulls[places, outputs] * (duals.keys[places] == keys)[:, None]
    # A dearer term is fitted better, so it is cost times pull that stays about the same.
    earlier = np.broadcast_to(duals.costs, duals.pulls.shape)[places, outputs]
    pulls = pulls * np.minimum(earlier / np.where(costs, costs, np.inf), 1)
    _make_feasible(pulls, problem.labels_of(outputs), problem.losses)
    return np.ascontiguousarray(pulls)


def start_from_weights(
    problem: Problem, outputs: slice, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pulls at these weights, scaled to reproduce them after a change of C or of the data."""
    pulls, intercepts = [], []
    for output in range(outputs.start, outputs.stop):
        data = problem.data_term(output)
        W = data.unscaled(data.basis.weights(weights[:, output]))
        implied = -data.move_to(W)[1]
        pulls.append(data.pulls * np.clip(inner(W, implied) / (inner(implied, implied) or 1), 0, 1))
        intercepts.append(W[:, -1])
    return np.column_stack(pulls), np.column_stack(intercepts)


def _make_feasible(pulls: np.ndarray, labels: np.ndarray, losses: tuple[int, int]) -> None:
    if losses[0] != SQUARED:
        pulls *= pulls * labels >= 0
    if losses[0] in (HINGE, LOGISTIC):
        largest = np.where(labels, 1, np.inf if losses[1] == SQUARED else 0.5)
        np.clip(pulls, -largest, largest, out=pulls)
