"""Semi-supervised domain adaptation for scikit-learn."""

from easyadapt._stacking import stack_domains
from easyadapt.augmentation import (
    EasyAdapt,
    EasyAdaptClassifier,
    EasyAdaptPlusPlus,
    EasyAdaptRegressor,
    duplicate_unlabeled,
)

__all__ = [
    "EasyAdapt",
    "EasyAdaptClassifier",
    "EasyAdaptPlusPlus",
    "EasyAdaptRegressor",
    "duplicate_unlabeled",
    "stack_domains",
]
__version__ = "0.1.0"
