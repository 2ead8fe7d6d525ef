"""Fit all outputs of the EA++ objective, by coordinate descent or by Newton's method."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from easyadapt._core import Rows, check_model_size, check_option
from easyadapt._solver._coordinate_descent import (
    Duals,
    descend,
    pulls_from_duals,
    start_cold,
    start_from_duals,
    start_from_weights,
    term_keys,
)
from easyadapt._solver._data_term import DataTerm
from easyadapt._solver._losses import HINGE
from easyadapt._solver._matrix import (
    FEW_FEATURES,
    read_matrix,
    without_empty_columns,
    without_zeros,
)
from easyadapt._solver._memory import check_peak, descent_bytes, newton_bytes
from easyadapt._solver._newton import Differentiable, Stop, inner, minimize
from easyadapt._solver._panel import Panel, count_lanes, zeros_in_lanes
from easyadapt._solver._problem import Problem, make_problem, read_table
from easyadapt._solver._result import LinearFit, Part
from easyadapt._solver._terms import make_basis

#: Single precision cannot show a smaller tolerance to be met.
_TIGHTEST_IN_SINGLE_PRECISION = 3e-3
#: Coordinate descent hands over once it looks set to need more passes than Newton's method would.
_PATIENCE, _PATIENCE_WITH_HINGE = 150, 500
#: Up to this mean of cost times squared length, even correlated rows take few passes.
_SHORT_REACH = 4.0
#: Both limits grow with the outputs of dense rows, up to so many, since a pass serves them all.
_SHARED_OUTPUTS = 4

Result = TypeVar("Result")


def fit_linear(
    X: Any,
    rows: Rows,
    outcomes: np.ndarray,
    costs: np.ndarray,
    *,
    domain_scales: np.ndarray,
    loss: str,
    agreement: str = "copies",
    fit_intercept: bool = True,
    feature_scales: np.ndarray | None = None,
    tol: float,
    max_iter: int,
    solver: str = "auto",
    start: Duals | None = None,
    start_weights: np.ndarray | None = None,
    dtype: Any = np.float64,
    seed: int = 0,
    n_jobs: int | None = 1,
) -> LinearFit:
    """Minimise ½‖W‖² + Σ cost · loss + Σ cost · disagreement for each output. It never warns.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_rows, n_features)
        Finite features. CSR matrices and C-ordered arrays of floats are read in place.
    rows : Rows
        Only its domains, codes and labelled mask are read.
    outcomes : array of shape (n_labeled, n_outputs)
        ±1, or real numbers for the squared loss.
    costs : array of shape (n_rows,) or (n_rows, n_outputs)
        Zero drops a row. On an unlabelled row, the cost of its agreement with each source.
    domain_scales : array of shape (n_domains,)
    loss : {"squared_hinge", "hinge", "log_loss", "squared"}
    agreement : {"copies", "squared"}
    fit_intercept : bool
    feature_scales : array of shape (n_features,) or (n_features, n_outputs)
        Fit the model of ``X * feature_scales``, and return its weights for ``X``.
    tol, max_iter
        As in ``CoRegularizedClassifier``.
    solver : {"auto", "cd", "newton"}
    start : Duals
        The ``duals`` of a fit with the same domains and outputs, whose rows began with these.
    start_weights : array
        The ``weights()`` of such a fit, which suit Newton's method better.
    dtype : np.float32 or np.float64
        Of the weights during coordinate descent; double precision anyway where it is needed.
    seed : int
        Of the order in which coordinate descent visits the rows.
    n_jobs : int
        Threads that fit panels or outputs side by side. The result does not depend on it.
    """
    check_option("solver", solver, ("auto", "cd", "newton"))
    matrix = read_matrix(X)
    n_domains, n_features = len(rows.domains), matrix.X.shape[1]
    n_outputs = np.shape(outcomes)[1] if np.ndim(outcomes) == 2 else 1
    model_shape = n_domains + 1, n_outputs, n_features + 1
    check_model_size(n_domains, n_features, n_outputs)
    if (start is not None and start.intercepts.shape != model_shape[:2]) or (
        start_weights is not None and start_weights.shape != model_shape
    ):
        raise ValueError("A start needs as many domains, outputs and features as the fit.")
    if start is not None and not (len(start.keys) and np.isfinite(start.intercepts).all()):
        start = None

    matrix, columns = without_empty_columns(without_zeros(matrix))
    if feature_scales is not None:
        feature_scales = read_table("feature_scales", feature_scales, n_features, n_outputs)
        feature_scales = feature_scales if columns is None else feature_scales[columns]
    if start_weights is not None and columns is not None:
        start_weights = start_weights[..., np.r_[columns, n_features]]
    problem = make_problem(
        matrix,
        rows,
        outcomes,
        costs,
        domain_scales=domain_scales,
        loss=loss,
        agreement=agreement,
        fit_intercept=fit_intercept,
        feature_scales=feature_scales,
    )
    dtype = np.dtype(dtype if _allows_single_precision(problem, tol) else np.float64)
    run = Run(problem, Stop(tol, max_iter), model_shape, start, start_weights, dtype, seed, n_jobs)
    parts, pulls = run.solve(solver)
    basis = problem.design.basis
    intercepts = np.hstack([part.panel.W[part.panel.at_intercepts] for part in parts])
    duals = Duals(term_keys(problem.design), pulls, problem.costs, basis.hypotheses(intercepts))
    return LinearFit(parts, basis, n_features, columns, duals)


def _allows_single_precision(problem: Problem, tol: float) -> bool:
    """The hinge's gap is linear in rounding errors, and extreme numbers would leave the range."""
    if tol < _TIGHTEST_IN_SINGLE_PRECISION or problem.losses[0] == HINGE:
        return False
    X = problem.design.matrix.X
    tables = X.data if problem.design.matrix.is_sparse else X, problem.costs, problem.outcomes
    sizes = [np.abs(table[:: 1 + len(table) // 100]).max(initial=0) for table in tables]
    return all(1e-6 < size < 1e6 for size in sizes)


def fit_remote(
    data_term: Callable[[int], Differentiable],
    n_outputs: int,
    n_features: int,
    *,
    is_sparse: bool,
    domain_scales: np.ndarray,
    fit_intercept: bool,
    tol: float,
    max_iter: int,
    start_weights: np.ndarray | None,
) -> LinearFit:
    """As ``fit_linear`` by Newton's method, given a function from an output to its data term."""
    basis, parts = make_basis(domain_scales), []
    shape = basis.n_blocks, n_features + 1
    check_peak((basis.n_domains + 1, n_outputs, n_features + 1), newton_bytes(shape, 0, n_outputs))
    for output in range(n_outputs):
        W = np.zeros(shape, order="F" if is_sparse else "C")  # or every task would copy it
        if start_weights is not None:
            W[:] = basis.weights(start_weights[:, output])
            W[:, -1] *= fit_intercept
        W, n_iter, converged = minimize(data_term(output), W, Stop(tol, max_iter))
        parts.append(Part(Panel.around(W, is_sparse), n_iter, converged, "newton"))
    return LinearFit(parts, basis, n_features)


@dataclass(frozen=True)
class Run:
    """One call of ``fit_linear``, whose arguments these are."""

    problem: Problem
    stop: Stop
    model_shape: tuple[int, int, int]
    start: Duals | None
    start_weights: np.ndarray | None
    dtype: np.dtype
    seed: int
    n_jobs: int | None

    def solve(self, solver: str) -> tuple[list[Part], np.ndarray]:
        """Return the outputs' solutions in order, and the pulls of shape (terms, outputs)."""
        problem = self.problem
        if solver == "newton" or (solver == "auto" and not _suits_coordinate_descent(problem)):
            self._check_room_for_newton()
            pulls = np.empty((len(problem.costs), problem.n_outputs), self.dtype)
            jobs = (partial(self._newton, output, pulls) for output in range(problem.n_outputs))
            return self._map(jobs), pulls

        patience = _PATIENCE_WITH_HINGE if problem.losses[0] == HINGE else _PATIENCE
        if not problem.design.matrix.is_sparse:
            patience *= min(problem.n_outputs, _SHARED_OUTPUTS)
        panels, groups = self._make_panels()
        pulls = np.empty((len(problem.costs), problem.n_outputs), self.dtype)
        descents = self._map(
            partial(self._descend, panel, outputs, pulls, np.inf if solver == "cd" else patience)
            for panel, outputs in zip(panels, groups, strict=True)
        )
        parts = []
        for (part, converged), outputs in zip(descents, groups, strict=True):
            if part.converged or solver == "cd" or part.n_iter == self.stop.max_iter:
                parts.append(part)
                continue
            self._check_room_for_newton(sum(panel.W.nbytes for panel in panels))
            # One slow output must not cost the others of its panel a Newton solve each.
            parts += self._map(
                partial(part.alone, lane)
                if converged[lane]
                else partial(self._newton, outputs.start + lane, pulls, part, lane)
                for lane in range(part.panel.n_outputs)
            )
        return parts, pulls

    def _make_panels(self) -> tuple[list[Panel], list[slice]]:
        """Empty panels for coordinate descent, if there is room, and the outputs of each."""
        design, n_outputs = self.problem.design, self.problem.n_outputs
        n_lanes, is_sparse = count_lanes(n_outputs), design.matrix.is_sparse
        groups = [slice(k, min(k + n_lanes, n_outputs)) for k in range(0, n_outputs, n_lanes)]
        # Most of a small domain's columns are empty, and with many lanes skipping them pays.
        slots = design.number_slots() if is_sparse and n_lanes > 1 else None
        n_slots = prod(design.shape) if slots is None else int(slots.max()) + 1

        n_threads = min(effective_n_jobs(self.n_jobs), len(groups))
        n_scales = 0 if self.problem.feature_scales is None else design.shape[1]
        n_bytes = descent_bytes(len(design.rows), n_lanes, len(groups), n_threads)
        n_bytes += self.dtype.itemsize * n_lanes * (len(groups) * n_slots + n_threads * n_scales)
        n_bytes += 0 if slots is None else slots.nbytes
        n_bytes += 0 if self.start_weights is None else 3 * 8 * prod(design.shape) * n_threads
        check_peak(self.model_shape, n_bytes)

        zeros = partial(zeros_in_lanes, n_slots, n_lanes, self.dtype)
        panels = [Panel(zeros(), design.shape, is_sparse, g.stop - g.start, slots) for g in groups]
        return panels, groups

    def _check_room_for_newton(self, held: int = 0) -> None:
        design, n_threads = self.problem.design, effective_n_jobs(self.n_jobs)
        n_bytes = newton_bytes(design.shape, len(design.rows), self.problem.n_outputs, n_threads)
        check_peak(self.model_shape, held + n_bytes)

    def _map(self, jobs: Iterable[Callable[[], Result]]) -> list[Result]:
        jobs = list(jobs)
        if len(jobs) == 1 or self.n_jobs == 1:
            return [job() for job in jobs]
        try:
            # Both are named, to overrule what joblib.parallel_config may say.
            threads = Parallel(self.n_jobs, prefer="threads", require="sharedmem")
            return threads(delayed(job)() for job in jobs)
        except BaseException:
            self.stop.interrupted.set()
            raise

    def _descend(
        self, panel: Panel, outputs: slice, all_pulls: np.ndarray, patience: float
    ) -> tuple[Part, np.ndarray]:
        problem = self.problem
        if self.start is not None:
            pulls, intercepts = start_from_duals(problem, outputs, self.start)
        elif self.start_weights is not None:
            pulls, intercepts = start_from_weights(problem, outputs, self.start_weights)
        else:
            pulls, intercepts = start_cold(problem, outputs)
        rng = np.random.default_rng(self.seed)
        with np.errstate(all="ignore"):  # what overflows goes on to Newton's method, or is refused
            n_iter, converged = descend(
                problem, outputs, panel, pulls, intercepts, self.stop, patience=patience, rng=rng
            )
            all_pulls[:, outputs] = pulls
        return Part(panel, n_iter, bool(converged.all()), "cd"), converged

    def _newton(
        self, output: int, all_pulls: np.ndarray, earlier: Part | None = None, lane: int = 0
    ) -> Part:
        """Solve one output, going on from where coordinate descent gave up, if it ran."""
        data, passes = self.problem.data_term(output), 0 if earlier is None else earlier.n_iter
        if earlier is not None:
            W = _unless_worse_than_zero(data, data.unscaled(earlier.panel.weights(lane)))
        elif self.start_weights is not None:
            W = data.unscaled(data.basis.weights(self.start_weights[:, output]))
        elif self.start is not None:
            pulls = pulls_from_duals(self.problem, slice(output, output + 1), self.start)
            W = _unless_worse_than_zero(data, data.combine(pulls[:, 0]))
        else:
            W = data.zeros()
        stop = replace(self.stop, max_iter=self.stop.max_iter - passes)
        W, n_steps, converged = minimize(data, W, stop)
        all_pulls[:, output] = data.pulls
        panel = Panel.around(data.scaled(W), data.is_sparse)
        return Part(panel, passes + n_steps, converged, "newton")


def _unless_worse_than_zero(data: DataTerm, W: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        data.set_scores(np.zeros(len(data.labels)))
        at_zero = data.value
        data.set_scores(data.score(W))
        return W if data.value + inner(W, W) / 2 < at_zero else data.zeros()


def _suits_coordinate_descent(problem: Problem) -> bool:
    """It thrives on rows that are nearly orthogonal, which takes many features, or are short.

    It also fits several outputs in one pass, where Newton's method factorises for each.
    """
    matrix = problem.design.matrix
    n_rows, n_features = matrix.X.shape
    if n_features * (1 if matrix.is_sparse else problem.n_outputs) <= FEW_FEATURES:
        return False
    if matrix.is_sparse or n_features > max(n_rows / 4, FEW_FEATURES) or not len(problem.costs):
        return True
    scales = problem.scales_of(slice(1))
    sample = matrix.sample() * (1.0 if scales is None else scales[:, 0])
    with np.errstate(over="ignore"):
        reach = problem.costs.mean() * np.sum(sample**2) / len(sample)
    return bool(reach <= _SHORT_REACH * min(problem.n_outputs, _SHARED_OUTPUTS) ** 2)
