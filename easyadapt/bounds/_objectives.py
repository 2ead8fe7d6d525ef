"""From the objective that a model minimised to the λs of a class that holds it (section 4.1)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.svm import LinearSVC, LinearSVR

from easyadapt._core import meta
from easyadapt.augmentation import EasyAdaptClassifier, EasyAdaptRegressor
from easyadapt.bounds._penalty import Penalty
from easyadapt.linear import CoRegularizedClassifier, CoRegularizedRegressor

#: For each loss: its value at h = 0 given y, and the largest c with A(z) − A(0) >= cz², where A is
#: the loss of an unlabelled row's two copies.
_LOSSES: dict[str, tuple[Callable[[np.ndarray], np.ndarray], float]] = {
    "squared": (np.square, 2),
    "squared_hinge": (np.ones_like, 1),
    "hinge": (np.ones_like, 0),
    "log_loss": (lambda y: np.full_like(y, np.log(2)), 0),
}
#: Pooling is λ = ∞. Scales this small give a finite λ, and a class that is barely larger.
_POOLED_SQUARED_SCALE = 1e-12


@dataclass(frozen=True)
class Objective:
    """½‖g‖² + C Σ wᵢ ℓ(yᵢ, h(xᵢ)) + C Σ wᵢ A(h_s(xᵢ) − h_t(xᵢ)), as far as the λs depend on it."""

    C: float
    loss_at_zero: Callable[[np.ndarray], np.ndarray]
    curvature: float
    class_weight: Any = None

    def penalty(self, y: np.ndarray, weights: np.ndarray, scales: np.ndarray) -> Penalty:
        """The λs of Eq. 4.3, given the labelled rows and the source's and target's scales.

        The minimiser does no worse than h = 0, so its penalties sum to at most the data term at 0.
        """
        budget = self.C * float(weights @ self.loss_at_zero(y))
        if budget == 0:
            raise ValueError(
                "h = 0 has no loss on these rows (is y constant?), so the hypothesis class holds "
                "nothing else and has no lambdas."
            )
        a, b = np.square(scales).tolist() if scales.any() else [_POOLED_SQUARED_SCALE] * 2
        lambda_diff = 1 / (2 * budget * (a + b + a * b))
        return Penalty(
            b * lambda_diff, a * lambda_diff, lambda_diff, self.C * self.curvature / budget
        )


def read_objective(model: BaseEstimator) -> Objective:
    """Recognise the objective of a fitted estimator of ours, or refuse the estimator."""
    if isinstance(model, CoRegularizedRegressor):
        return _ridge(model.alpha)
    if isinstance(model, CoRegularizedClassifier):
        loss_at_zero, curvature = _LOSSES[model.loss]
        curvature = 2 if model.agreement == "squared" else curvature
        return Objective(model.C, loss_at_zero, curvature, model.class_weight)
    if isinstance(model, EasyAdaptClassifier | EasyAdaptRegressor):
        # The fitted clone has lost its class weights to the rows.
        return _of_learner(model.estimators_[0], getattr(model.estimator, "class_weight", None))
    raise ValueError(
        f"No lambdas can be derived for {type(model).__name__}. Pass an EasyAdaptClassifier, "
        "EasyAdaptRegressor, CoRegularizedClassifier or CoRegularizedRegressor, or a Pipeline that "
        "ends in one; for a search, pass its best_estimator_."
    )


def _of_learner(learner: BaseEstimator, class_weight: Any) -> Objective:
    # Subclasses, such as LogisticRegressionCV, minimise something else.
    kind = type(learner)
    if kind in (Ridge, RidgeClassifier):
        return _ridge(np.asarray(learner.alpha).item(), class_weight)
    if kind is LinearSVR:
        power = 2 if learner.loss == "squared_epsilon_insensitive" else 1
        return Objective(
            learner.C,
            lambda y: np.maximum(np.abs(y) - learner.epsilon, 0) ** power,
            curvature=2 if power == 2 and learner.epsilon == 0 else 0,
        )
    if kind is LinearSVC and learner.penalty == "l2":
        return Objective(learner.C, *_LOSSES[learner.loss], class_weight)
    if kind is LogisticRegression and (C := meta.inverse_l2_penalty(learner)):
        return Objective(C, *_LOSSES["log_loss"], class_weight)
    raise ValueError(
        f"No lambdas can be derived for the learner {learner!r}: the theorems need a linear model "
        "that minimises a loss plus an L2 penalty on every weight. Use LinearSVC, LinearSVR, "
        "LogisticRegression, Ridge or RidgeClassifier with that penalty, or give "
        "rademacher_complexity lambdas of your own."
    )


def _ridge(alpha: float, class_weight: Any = None) -> Objective:
    if alpha == 0:
        raise ValueError(
            "No lambdas can be derived for alpha=0: without a penalty, they are all 0."
        )
    return Objective(1 / (2 * alpha), *_LOSSES["squared"], class_weight)
