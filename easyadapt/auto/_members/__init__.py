"""The kinds of model that the self-tuning estimators combine, one to a file."""

# ruff: noqa: F401

from easyadapt.auto._members._boosting import Boosting
from easyadapt.auto._members._centroids import Centroids
from easyadapt.auto._members._correction import Correction
from easyadapt.auto._members._given import GivenLearner
from easyadapt.auto._members._kernel import KernelModel
from easyadapt.auto._members._linear import (
    AS_GIVEN,
    EQUALIZED,
    NAIVE_BAYES,
    LinearMember,
    solve_roughly,
    sum_weights,
)
from easyadapt.auto._members._naive_bayes import NaiveBayes
from easyadapt.auto._members._network import TunedNetwork, add_networks
from easyadapt.auto._members._ridge import Ridge
from easyadapt.auto._members._source_answers import (
    CorrectedAnswers,
    LinearScores,
    OnAnswerErrors,
    SourceAnswers,
)
from easyadapt.auto._members._svm import SupportVectorMachine
from easyadapt.auto._members._table_learner import TableLearner, as_log_odds
from easyadapt.auto._members._table_linear import TableLinear
from easyadapt.auto._members._trees import ExtraTrees, TargetTrees
