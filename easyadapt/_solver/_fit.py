"""Fit all outputs of the EA++ objective: check the input, choose a method and run it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse

from easyadapt._core import Rows, check_array_size, check_option, score_rows
from easyadapt._solver._coordinate_descent import descend
from easyadapt._solver._losses import LOSSES
from easyadapt._solver._matrix import (
    FEW_FEATURES,
    Matrix,
    read_matrix,
    without_empty_columns,
    without_zeros,
)
from easyadapt._solver._newton import Newton
from easyadapt._solver._panel import Design, Panel, count_lanes, zeros_in_lanes
from easyadapt._solver._preconditioners import cost_of_factorizing
from easyadapt._solver._problem import Problem, Stop
from easyadapt._solver._solve import _improves_on_zero, _minimize_hinge
from easyadapt._solver._starts import (
    Duals,
    pulls_from_weights,
    start_cold,
    start_from_duals,
    term_keys,
)
from easyadapt._solver._terms import Basis, make_basis, make_terms

#: Coordinate descent hands over once it looks set to need more passes than Newton's method would.
_PATIENCE, _PATIENCE_WITH_HINGE = 150, 500
#: Single precision cannot show a smaller tolerance to be met.
_TIGHTEST_IN_SINGLE_PRECISION = 3e-3
#: Up to this mean of cost times squared length, even correlated rows take few passes.
_SHORT_REACH = 4.0


@dataclass(frozen=True)
class Part:
    """The solution for the outputs of one panel."""

    panel: Panel
    n_iter: int
    converged: np.ndarray  # for each output
    solver: str
    pulls: np.ndarray | None = None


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
        return all(part.converged.all() for part in self.parts)

    @property
    def solver(self) -> str:
        """``"newton"`` if that method finished any output, else ``"cd"``."""
        return "cd" if all(part.solver == "cd" for part in self.parts) else "newton"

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
            for start in range(0, panel.shape[1], 4096):  # in pieces that stay in the cache
                piece = slice(start, min(start + 4096, panel.shape[1]))
                columns, place = np.r_[piece], piece if places is None else places[piece]
                for hypothesis, kind in zip(weights, kinds, strict=True):
                    (a, b), (from_a, from_b) = self.basis.blocks[kind], self.basis.factors[kind]
                    mixed = from_a * panel.W.take(panel.rows_of(a, columns), axis=0)
                    mixed += from_b * panel.W.take(panel.rows_of(b, columns), axis=0)
                    hypothesis[outputs, place] = mixed.T[: panel.n_outputs]
        return weights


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
        Of the weights during coordinate descent; double precision anyway if ``tol`` needs it.
    seed : int
        Of the order in which coordinate descent visits the rows.
    n_jobs : int
        Threads that fit panels or outputs side by side. The result does not depend on it.
    """
    check_option("loss", loss, tuple(LOSSES))
    check_option("agreement", agreement, ("copies", "squared"))
    check_option("solver", solver, ("auto", "cd", "newton"))
    matrix = read_matrix(X)
    (n_rows, n_features), n_domains = matrix.X.shape, len(rows.domains)
    outcomes = _read_table("outcomes", outcomes, np.count_nonzero(rows.labeled))
    n_outputs = outcomes.shape[1]
    costs = _read_table("costs", costs, n_rows, n_outputs)
    if len(rows.codes) != n_rows or len(domain_scales) != n_domains or (costs < 0).any():
        raise ValueError("Each row needs a domain and a cost of 0 or more; each domain, a scale.")
    if feature_scales is not None:
        feature_scales = _read_table("feature_scales", feature_scales, n_features, n_outputs)
    model_shape = n_domains + 1, n_outputs, n_features + 1
    if (start is not None and start.intercepts.shape != model_shape[:2]) or (
        start_weights is not None and start_weights.shape != model_shape
    ):
        raise ValueError("A start needs as many domains, outputs and features as the fit.")
    check_array_size(
        f"The weights of {n_domains} domains, {n_features} features and {n_outputs} outputs",
        8 * np.prod(model_shape, dtype=float),
        "Use fewer features, or merge small domains.",
    )

    matrix, columns = without_empty_columns(without_zeros(matrix))
    if columns is not None and feature_scales is not None:
        feature_scales = feature_scales[columns]
    if columns is not None and start_weights is not None:
        start_weights = start_weights[..., np.r_[columns, n_features]]
    basis, terms = make_basis(np.asarray(domain_scales, dtype=float)), make_terms(rows, costs)
    labeled = terms.rows[terms.kinds < n_domains]
    problem = Problem(
        Design(matrix, basis, terms.rows, terms.kinds),
        outcomes[np.cumsum(rows.labeled)[labeled] - 1],
        terms.costs.astype(np.float64, copy=False),
        feature_scales,
        loss,
        agreement,
        fit_intercept,
    )
    dtype = np.dtype(dtype if tol >= _TIGHTEST_IN_SINGLE_PRECISION else np.float64)
    run = _Run(problem, Stop(tol, max_iter), start, start_weights, n_jobs)
    parts = run.solve(solver, dtype, seed)
    intercepts = np.hstack(
        [part.panel.W[part.panel.intercept_rows, : part.panel.n_outputs] for part in parts]
    )
    pulls = np.hstack([part.pulls for part in parts], dtype=dtype)
    duals = Duals(term_keys(problem.design), pulls, problem.costs, basis.hypotheses(intercepts))
    return LinearFit(parts, basis, n_features, columns, duals)


def _read_table(name: str, values: Any, n_rows: int, n_outputs: int | None = None) -> np.ndarray:
    """Finite numbers with a column for each output, or one for all."""
    table = np.asarray(values)
    table = table[:, None] if table.ndim == 1 else table
    widths = 1, n_outputs or max(table.shape[-1:] + (1,))
    if table.ndim != 2 or len(table) != n_rows or table.shape[1] not in widths:
        raise ValueError(f"{name} needs {n_rows} rows of one value per output; got {table.shape}.")
    if not np.isfinite(table).all():
        raise ValueError(f"{name} must be finite. Rescale the weights, C or the outcome.")
    return table


@dataclass(frozen=True)
class _Run:
    problem: Problem
    stop: Stop
    start: Duals | None
    start_weights: np.ndarray | None
    n_jobs: int | None

    def solve(self, solver: str, dtype: Any, seed: int) -> list[Part]:
        problem, design, n_outputs = self.problem, self.problem.design, self.problem.n_outputs
        if solver == "newton" or (solver == "auto" and not _suits_coordinate_descent(problem)):
            return self._map(partial(self._newton, output) for output in range(n_outputs))

        n_lanes, is_sparse = count_lanes(n_outputs), design.matrix.is_sparse
        slots = design.number_slots() if is_sparse and n_lanes > 1 else None
        n_slots = design.shape[0] * design.shape[1] if slots is None else int(slots.max()) + 1
        patience = _PATIENCE_WITH_HINGE if problem.loss == "hinge" else _PATIENCE

        def fit_panel(first: int) -> Part:
            outputs = slice(first, min(first + n_lanes, n_outputs))
            W = zeros_in_lanes(n_slots, n_lanes, dtype)
            panel = Panel(W, design.shape, is_sparse, outputs.stop - first, slots)
            pulls, intercepts = self._starting_duals(outputs)
            n_iter, converged = descend(
                problem,
                outputs,
                panel,
                pulls,
                intercepts,
                self.stop,
                patience=np.inf if solver == "cd" else patience,
                rng=np.random.default_rng(seed),
            )
            return Part(panel, n_iter, converged, "cd", pulls)

        firsts = range(0, n_outputs, n_lanes)
        parts, jobs = self._map(partial(fit_panel, first) for first in firsts), []
        for first, part in zip(firsts, parts, strict=True):
            if part.converged.all() or solver == "cd" or part.n_iter == self.stop.max_iter:
                jobs.append(partial(lambda part: part, part))
            else:
                lanes = range(part.panel.n_outputs)
                jobs += [partial(self._newton, first + lane, part, lane) for lane in lanes]
        return self._map(jobs)

    def _map(self, jobs: Iterable[Callable[[], Part]]) -> list[Part]:
        jobs = list(jobs)
        if len(jobs) == 1 or self.n_jobs == 1:
            return [job() for job in jobs]
        try:
            return Parallel(self.n_jobs, require="sharedmem")(delayed(job)() for job in jobs)
        except BaseException:
            self.stop.interrupted.set()
            raise

    def _starting_duals(self, outputs: slice) -> tuple[np.ndarray, np.ndarray]:
        problem = self.problem
        if self.start is not None and len(self.start.keys):
            return start_from_duals(problem, outputs, self.start)
        if self.start_weights is None:
            return start_cold(problem, outputs)
        pulls, intercepts = [], []
        for output in range(outputs.start, outputs.stop):
            data = problem.data_term(output)
            W = _unscaled(data, problem.design.basis.weights(self.start_weights[:, output]))
            pulls.append(pulls_from_weights(data, W))
            intercepts.append(W[:, -1])
        return np.column_stack(pulls), np.column_stack(intercepts)

    def _newton(self, output: int, earlier: Part | None = None, lane: int = 0) -> Part:
        """Solve one output, going on from where coordinate descent gave up, if it ran."""
        data, stop = self.problem.data_term(output), self.stop
        n_iter, W = 0, None
        if earlier is not None:
            n_iter, W = earlier.n_iter, _unscaled(data, earlier.panel.weights(lane))
        elif self.start_weights is not None:
            W = _unscaled(data, data.basis.weights(self.start_weights[:, output]))
        elif self.start is not None:
            W = data.combine(self._starting_duals(slice(output, output + 1))[0][:, 0])
        if W is None or not _improves_on_zero(data, W):
            W = data.zeros()
        cost = cost_of_factorizing(data.shape, len(data.labels), data.entries_per_pass)
        newton = Newton(data, cost, stop.interrupted)
        if data.has_kinks:
            solution = _minimize_hinge(newton, data, W, stop.relative_gap, stop.max_iter - n_iter)
        else:
            solution = newton.minimize(W, stop.relative_gap, stop.max_iter - n_iter)
        panel = Panel.around(data.scaled(solution.W), self.problem.design.matrix.is_sparse)
        converged = np.array([solution.converged])
        return Part(panel, n_iter + solution.n_iter, converged, "newton", data.pulls[:, None])


def _unscaled(data: Any, W: np.ndarray) -> np.ndarray:
    """Weights for X, as the weights of its scaled features."""
    W = np.array(W, dtype=np.float64, order=data.order)
    W[:, -1] *= data.fit_intercept
    return W if data.scales is None else W / np.where(data.scales, data.scales, np.inf)


def _suits_coordinate_descent(problem: Problem) -> bool:
    """It thrives on rows that are nearly orthogonal, which takes many features, or short."""
    matrix = problem.design.matrix
    n_rows, n_features = matrix.X.shape
    if n_features <= FEW_FEATURES:
        return False
    if matrix.is_sparse or 4 * n_features > n_rows or not len(problem.costs):
        return True
    scales = problem.scales_of(slice(1))
    sample = matrix.sample() * (1.0 if scales is None else scales[:, 0])
    with np.errstate(over="ignore"):
        return bool(problem.costs.mean() * np.sum(sample**2) / len(sample) <= _SHORT_REACH)
