"""The backend for text and vectors, whose members add up to one linear model."""

# ruff: noqa: F401

from easyadapt.auto._linear._backend import LinearBackend
from easyadapt.auto._linear._families import list_linear_families
from easyadapt.auto._linear._member import LinearMember, sum_weights
from easyadapt.auto._linear._svm import SupportVectorMachine
from easyadapt.auto._linear._views import MANY_FEATURES, View, as_matrix, make_views
