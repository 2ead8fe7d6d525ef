"""The engine of every self-tuning fit: cross-validation, search, self-training and stacking.

It knows members and backends only by the protocols in ``_member`` and ``_backend``.
"""

# ruff: noqa: F401

from easyadapt.auto._stacking import _defaults as defaults
from easyadapt.auto._stacking import _responses as responses
from easyadapt.auto._stacking._aligned_model import AlignedModel, kernel_points
from easyadapt.auto._stacking._alignment import as_dense, weigh_shift
from easyadapt.auto._stacking._backend import Backend, Predictor, TrainingSet, map_labels
from easyadapt.auto._stacking._blend import blend, stack_scores
from easyadapt.auto._stacking._cross_validation import CrossValidation, workers
from easyadapt.auto._stacking._label_mapping import describe_mapping, learn_mapping, scale_of_scores
from easyadapt.auto._stacking._label_model import (
    describe_labelers,
    vote_for_lack_of_gold,
    weak_log_likelihood,
)
from easyadapt.auto._stacking._label_shift import LabelShift
from easyadapt.auto._stacking._member import Family, Grid, Labels, Member, Selection, outcomes_of
from easyadapt.auto._stacking._outliers import find_extreme_outcomes, find_outliers
from easyadapt.auto._stacking._report import (
    describe_columns,
    describe_correction,
    explain,
    list_candidates,
)
from easyadapt.auto._stacking._scoring import Scoring, read_class_prior
from easyadapt.auto._stacking._search import search_families
from easyadapt.auto._stacking._stack import Stack, Term, fit_stack, mix_with_sources_alone
