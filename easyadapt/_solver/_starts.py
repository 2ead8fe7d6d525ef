"""Where coordinate descent starts: from nothing, from earlier duals, or from earlier weights."""

from dataclasses import dataclass

import numpy as np

from easyadapt._solver._losses import HINGE, LOGISTIC, SQUARED
from easyadapt._solver._newton import inner
from easyadapt._solver._panel import Design
from easyadapt._solver._problem import Problem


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
