"""The backend for tables: learners that all domains share, corrected for the target."""

# ruff: noqa: F401

from easyadapt.auto._tabular._backend import TabularBackend
from easyadapt.auto._tabular._correction import Correction
from easyadapt.auto._tabular._families import fit_table_families
from easyadapt.auto._tabular._inputs import Inputs, as_log_odds
from easyadapt.auto._tabular._predictor import TablePredictor
