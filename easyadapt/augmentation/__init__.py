"""EA and EA++ by writing out the augmented features, for any learner."""

from easyadapt.augmentation._copies import duplicate_unlabeled
from easyadapt.augmentation._estimators import EasyAdaptClassifier, EasyAdaptRegressor
from easyadapt.augmentation._learners import obstacle_to_copies
from easyadapt.augmentation._transformers import EasyAdapt, EasyAdaptPlusPlus

__all__ = [
    "EasyAdapt",
    "EasyAdaptClassifier",
    "EasyAdaptPlusPlus",
    "EasyAdaptRegressor",
    "duplicate_unlabeled",
    "obstacle_to_copies",
]
