"""Estimators that choose how to adapt by themselves."""

from easyadapt.auto._base import SelfTuning as SelfTuning
from easyadapt.auto._ensemble_adapt import EnsembleAdaptClassifier, EnsembleAdaptRegressor
from easyadapt.auto._estimators import AutoAdaptClassifier, AutoAdaptRegressor
from easyadapt.auto._model_adapt import ModelAdaptClassifier, ModelAdaptRegressor

__all__ = [
    "AutoAdaptClassifier",
    "AutoAdaptRegressor",
    "EnsembleAdaptClassifier",
    "EnsembleAdaptRegressor",
    "ModelAdaptClassifier",
    "ModelAdaptRegressor",
]
