"""The native solver. Importing it imports numba, so import it on first use."""

from easyadapt._solver._compile import before_compiling
from easyadapt._solver._fit import fit_linear, fit_remote
from easyadapt._solver._matrix import read_matrix
from easyadapt._solver._problem import Problem, make_problem
from easyadapt._solver._result import LinearFit
from easyadapt._solver._solve import DataTerm, label_terms, make_terms, solve
from easyadapt._solver._starts import Duals
from easyadapt._solver._terms import make_basis

__all__ = [
    "DataTerm",
    "Duals",
    "LinearFit",
    "Problem",
    "before_compiling",
    "fit_linear",
    "fit_remote",
    "label_terms",
    "make_basis",
    "make_problem",
    "make_terms",
    "read_matrix",
    "solve",
]
