"""Forecast how much a weak signal or another domain will help, before training on it.

PABI is the informativeness measure of He, Zhang, Ning and Roth, "Foreseeing the Benefits of
Incidental Supervision" (2021); the docstrings cite its appendix. Each measure returns the score S,
not S²: 0 for a useless signal, 1 for one as good as gold labels, and below 0 for a misleading one.
"""

from easyadapt.pabi._bounds import (
    error_lower_bound,
    joint_training_bound,
    weighted_error_bias,
    weighted_error_deviation,
)
from easyadapt.pabi._constraints import (
    assignment_constraint,
    bio_constraint,
    cross_sentence_constraint,
    kgram_uniqueness,
    partial_bio_labels,
    ranking_constraint,
)
from easyadapt.pabi._forms import (
    concept_probabilities,
    counting_form,
    entropy_form,
    finite_signal,
    kl_form,
)
from easyadapt.pabi._labels import (
    coarse_labels,
    cross_domain,
    detection_labels,
    mutual_information,
    noisy_labels,
    partial_labels,
    partial_noisy_labels,
)
from easyadapt.pabi._ranking import rank_sources
from easyadapt.pabi._records import SourceRanking, SourceScore

__all__ = [
    "SourceRanking",
    "SourceScore",
    "assignment_constraint",
    "bio_constraint",
    "coarse_labels",
    "concept_probabilities",
    "counting_form",
    "cross_domain",
    "cross_sentence_constraint",
    "detection_labels",
    "entropy_form",
    "error_lower_bound",
    "finite_signal",
    "joint_training_bound",
    "kgram_uniqueness",
    "kl_form",
    "mutual_information",
    "noisy_labels",
    "partial_bio_labels",
    "partial_labels",
    "partial_noisy_labels",
    "rank_sources",
    "ranking_constraint",
    "weighted_error_bias",
    "weighted_error_deviation",
]
