"""Estimators that choose how to adapt by themselves."""

from easyadapt.auto._estimators import AutoAdaptClassifier, AutoAdaptRegressor

__all__ = ["AutoAdaptClassifier", "AutoAdaptRegressor"]
