"""Estimators that choose how to adapt by themselves."""

from easyadapt.auto._auto_adapt import AutoAdaptClassifier, AutoAdaptRegressor
from easyadapt.auto._ensemble_adapt import EnsembleAdaptClassifier, EnsembleAdaptRegressor
from easyadapt.auto._model_adapt import ModelAdaptClassifier, ModelAdaptRegressor
from easyadapt.auto._pretrained import suits_linear_models as suits_linear_models
from easyadapt.auto._stacking import weak_log_likelihood as weak_log_likelihood

__all__ = [
    "AutoAdaptClassifier",
    "AutoAdaptRegressor",
    "EnsembleAdaptClassifier",
    "EnsembleAdaptRegressor",
    "ModelAdaptClassifier",
    "ModelAdaptRegressor",
]
