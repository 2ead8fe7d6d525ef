"""The native solver. Importing it imports numba, so import it on first use."""

from easyadapt._solver._data_term import DataTerm
from easyadapt._solver._newton import Newton
from easyadapt._solver._solve import Result, relative_gap_for, solve
from easyadapt._solver._terms import Basis, Terms, label_terms, make_basis, make_terms

__all__ = [
    "Basis",
    "DataTerm",
    "Newton",
    "Result",
    "Terms",
    "label_terms",
    "make_basis",
    "make_terms",
    "relative_gap_for",
    "solve",
]
