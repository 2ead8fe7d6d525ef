"""Semi-supervised domain adaptation for scikit-learn."""

from easyadapt._core import stack_domains
from easyadapt._features import SentenceEncoder
from easyadapt.augmentation import (
    EasyAdapt,
    EasyAdaptClassifier,
    EasyAdaptPlusPlus,
    EasyAdaptRegressor,
    duplicate_unlabeled,
)
from easyadapt.auto import (
    AutoAdaptClassifier,
    AutoAdaptRegressor,
    EnsembleAdaptClassifier,
    EnsembleAdaptRegressor,
    ModelAdaptClassifier,
    ModelAdaptRegressor,
)
from easyadapt.bootstrap import CWBPPClassifier
from easyadapt.linear import CoRegularizedClassifier, CoRegularizedRegressor

__all__ = [
    "AutoAdaptClassifier",
    "AutoAdaptRegressor",
    "CWBPPClassifier",
    "CoRegularizedClassifier",
    "CoRegularizedRegressor",
    "EasyAdapt",
    "EasyAdaptClassifier",
    "EasyAdaptPlusPlus",
    "EasyAdaptRegressor",
    "EnsembleAdaptClassifier",
    "EnsembleAdaptRegressor",
    "ModelAdaptClassifier",
    "ModelAdaptRegressor",
    "SentenceEncoder",
    "duplicate_unlabeled",
    "stack_domains",
]
__version__ = "0.4.0"
