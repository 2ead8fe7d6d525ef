"""EA++ for linear models, solved without building the augmented matrix."""

from easyadapt.linear._estimators import CoRegularizedClassifier, CoRegularizedRegressor
from easyadapt.linear._lambdas import parameters_from_lambdas

__all__ = ["CoRegularizedClassifier", "CoRegularizedRegressor", "parameters_from_lambdas"]
