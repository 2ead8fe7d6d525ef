"""The backend for a frozen source model, whose predictions stand in for the sources' rows."""

# ruff: noqa: F401

from easyadapt.auto._pretrained._backend import make_backend, suits_linear_models
from easyadapt.auto._pretrained._changes import Probe, Watch
from easyadapt.auto._pretrained._source_model import SourceFormat
from easyadapt.auto._pretrained._training_rows import (
    ASSUMPTION,
    describe_source_mapping,
    follow_source_model,
    query_training_rows,
)
