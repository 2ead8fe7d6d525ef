"""Fit all outputs of the EA++ objective, on rows in memory or on rows kept elsewhere."""

from collections.abc import Callable
from typing import Any

import numpy as np

from easyadapt._core import Rows, check_model_size, check_option
from easyadapt._solver._losses import HINGE
from easyadapt._solver._matrix import read_matrix, without_empty_columns, without_zeros
from easyadapt._solver._memory import check_peak, newton_bytes
from easyadapt._solver._methods import Run
from easyadapt._solver._newton import Differentiable, Stop, minimize
from easyadapt._solver._panel import Panel
from easyadapt._solver._problem import Problem, make_problem, read_table
from easyadapt._solver._result import LinearFit, Part
from easyadapt._solver._starts import Duals, term_keys
from easyadapt._solver._terms import make_basis

#: Single precision cannot show a smaller tolerance to be met.
_TIGHTEST_IN_SINGLE_PRECISION = 3e-3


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
