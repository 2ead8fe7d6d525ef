"""The native solver. Importing it imports numba, so import it on first use."""

from easyadapt._solver._compile import before_compiling
from easyadapt._solver._data_term import DataTerm
from easyadapt._solver._fit import LinearFit, fit_linear
from easyadapt._solver._newton import Newton
from easyadapt._solver._solve import Result, relative_gap_for, solve
from easyadapt._solver._starts import Duals
from easyadapt._solver._terms import Basis, Terms, label_terms, make_basis, make_terms

__all__ = [
    "Basis",
    "DataTerm",
    "Duals",
    "LinearFit",
    "Newton",
    "Result",
    "Terms",
    "before_compiling",
    "fit_linear",
    "label_terms",
    "make_basis",
    "make_terms",
    "relative_gap_for",
    "solve",
]
