"""The former entry to the solver, one output at a time, until self-tuning calls ``fit_linear``."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from easyadapt._solver._matrix import read_matrix
from easyadapt._solver._methods import Run
from easyadapt._solver._newton import Stop
from easyadapt._solver._problem import make_problem


def make_terms(rows: Any, costs: Any) -> Any:
    return rows, costs


def label_terms(terms: Any, rows: Any, outcomes: Any) -> Any:
    return outcomes


def DataTerm(X: Any, terms: Any, labels: Any, basis: Any, **settings: Any) -> Any:
    rows, costs = terms
    scales = np.ones(len(rows.domains))
    problem = make_problem(read_matrix(X), rows, labels, costs, domain_scales=scales, **settings)
    problem.design.basis = basis
    return problem


def solve(problem: Any, *, tol: float, max_iter: int, rng: Any, solver: str = "auto") -> Any:
    run = Run(problem, Stop(tol, max_iter), (1, 1, 1), None, None, np.dtype(float), 0, 1)
    (part,), _ = run.solve("auto")
    return SimpleNamespace(solution=SimpleNamespace(W=part.panel.weights(0)))
