"""Choose a method for one output, and run it. Importing this module imports numba."""

from threading import Event
from typing import NamedTuple

import numpy as np
from scipy import sparse

from easyadapt._solver._data_term import DataTerm
from easyadapt._solver._newton import PRECISION, Newton, Solution, inner
from easyadapt._solver._one_output import descend
from easyadapt._solver._preconditioners import cost_of_factorizing

#: With no more features than this, an exact Newton step costs only a few passes.
_FEW_FEATURES = 100
#: Coordinate descent hands over once it looks set to need more passes than Newton's method would.
_PATIENCE, _PATIENCE_WITH_HINGE = 150, 500


class Result(NamedTuple):
    solution: Solution
    solver: str  # the method that finished
    pulls: np.ndarray | None  # the dual variables, if that was coordinate descent


def relative_gap_for(tol: float) -> float:
    """The objective is quadratic near its minimum, so this leaves the weights off by about tol."""
    return max(tol**2, 1000 * PRECISION)


def solve(
    data: DataTerm,
    *,
    tol: float,
    max_iter: int,
    rng: np.random.Generator,
    solver: str = "auto",
    W: np.ndarray | None = None,
    pulls: np.ndarray | None = None,
    interrupted: Event | None = None,
) -> Result:
    """Minimise ½‖W‖² + ``data``, starting from earlier weights and pulls if there are any.

    ``solver="cd first"`` is ``"auto"`` for callers who know their rows to be well scaled.
    """
    relative_gap, n_iter, interrupted = relative_gap_for(tol), 0, interrupted or Event()
    if solver in ("cd", "cd first") or (solver == "auto" and _suits_coordinate_descent(data)):
        pulls = _starting_pulls(data, W, pulls)
        patience = _PATIENCE_WITH_HINGE if data.has_kinks else _PATIENCE
        solution = descend(
            data,
            pulls,
            relative_gap=relative_gap,
            max_iter=max_iter,
            patience=np.inf if solver == "cd" else patience,
            rng=rng,
            interrupted=interrupted,
        )
        if solution.converged or solver == "cd" or solution.n_iter == max_iter:
            return Result(solution, "cd", pulls)
        W, n_iter = solution.W, solution.n_iter
        if not _improves_on_zero(data, W):
            W = None

    cost = cost_of_factorizing(data.shape, len(data.labels), data.entries_per_pass)
    newton = Newton(data, cost, interrupted)
    W = data.zeros() if W is None else np.asarray(W, order=data.order)
    if data.has_kinks:
        solution = _minimize_hinge(newton, data, W, relative_gap, max_iter - n_iter)
    else:
        solution = newton.minimize(W, relative_gap, max_iter - n_iter)
    return Result(solution._replace(n_iter=max(n_iter + solution.n_iter, 1)), "newton", None)


def _suits_coordinate_descent(data: DataTerm) -> bool:
    """It thrives on nearly orthogonal rows, which takes many features."""
    n_rows, n_features = data.X.shape
    return n_features > _FEW_FEATURES and (sparse.issparse(data.X) or 4 * n_features > n_rows)


def _improves_on_zero(data: DataTerm, W: np.ndarray) -> bool:
    with np.errstate(all="ignore"):
        return data.move_to(W)[0] + inner(W, W) / 2 < data.move_to(data.zeros())[0]


def _starting_pulls(data: DataTerm, W: np.ndarray | None, pulls: np.ndarray | None) -> np.ndarray:
    if W is None:
        return np.zeros(len(data.labels))
    if pulls is None or len(pulls) != len(data.labels):
        data.move_to(W)
        pulls = data.pulls
    # After a change of C or of the data, scale the pulls so that they best reproduce W.
    implied = data.combine(pulls)
    return pulls * np.clip(inner(W, implied) / (inner(implied, implied) or 1), 0, 1)


def _minimize_hinge(
    newton: Newton, data: DataTerm, W: np.ndarray, relative_gap: float, max_iter: int
) -> Solution:
    """Augmented Lagrangian: solve with rounded kinks, then re-centre and sharpen them."""
    n_iter, inner_gap = 0, 1e-2
    while True:
        W, n_steps, solved = newton.minimize(W, inner_gap, max_iter - n_iter)
        n_iter += max(n_steps, 1)
        gap = data.gap / newton.objective
        done = solved and max(gap, inner_gap) <= relative_gap / 2
        if done or n_iter >= max_iter or newton.interrupted.is_set():
            return Solution(W, min(n_iter, max_iter), done)
        # The hinge's gap is linear in the error of the weights, the inner one quadratic.
        inner_gap = min(inner_gap, gap**2)
        data.anchors, data.width = data.pulls, max(data.width / 4, 1e-4)
