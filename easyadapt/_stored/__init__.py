"""Saving and loading: the format number, and the migrations. Nothing else knows of the past."""

# ruff: noqa: F401

from easyadapt._stored import _old_paths, _old_readers
from easyadapt._stored._format import FORMAT, Stored, stored_as
from easyadapt._stored._old_caches import adopt_vectors
