"""The native solver. Importing it imports numba, so import it on first use."""

# ruff: noqa: F401

from easyadapt._solver._compile import before_compiling, helper, kernel
from easyadapt._solver._coordinate_descent import Duals
from easyadapt._solver._fit import fit_linear, fit_remote
from easyadapt._solver._instructions import load, store
from easyadapt._solver._matrix import read_matrix
from easyadapt._solver._problem import Problem, make_problem
from easyadapt._solver._result import LinearFit
