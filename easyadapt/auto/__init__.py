"""Estimators that choose how to adapt by themselves."""

from easyadapt.auto._estimators import AutoAdaptClassifier, AutoAdaptRegressor
from easyadapt.auto._tables._estimators import EnsembleAdaptClassifier, EnsembleAdaptRegressor

__all__ = [
    "AutoAdaptClassifier",
    "AutoAdaptRegressor",
    "EnsembleAdaptClassifier",
    "EnsembleAdaptRegressor",
]
