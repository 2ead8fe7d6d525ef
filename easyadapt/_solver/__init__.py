"""The native solver. Importing it imports numba, so import it on first use."""

from easyadapt._solver._compile import before_compiling
from easyadapt._solver._fit import fit_linear, fit_remote
from easyadapt._solver._matrix import read_matrix
from easyadapt._solver._problem import Problem, make_problem
from easyadapt._solver._result import LinearFit
from easyadapt._solver._starts import Duals
from easyadapt._solver._symmetric_trees import grow_trees

__all__ = [
    "Duals",
    "LinearFit",
    "Problem",
    "before_compiling",
    "fit_linear",
    "fit_remote",
    "grow_trees",
    "make_problem",
    "read_matrix",
]
