"""What a wrapped learner can do with augmented rows, and how it must be set up for them."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.utils import get_tags

from easyadapt._core.meta import final_step, steps_of, takes

_TREE_PARAMETERS = {"max_depth", "n_estimators"}
_LOG_LINKS = ("poisson", "gamma", "log")


def prepare_learner(estimator: Any) -> tuple[Any, Any]:
    """Clone the learner without its intercept and class weights; return those weights too.

    Both would also apply to the copies: the intercept would be dragged to zero, and the two
    copies of a row would weigh unequally.
    """
    learner = clone(estimator)
    last = final_step(learner)
    parameters = last.get_params(deep=False)
    if "fit_intercept" in parameters:
        last.set_params(fit_intercept=False)
    class_weight = parameters.get("class_weight")
    if not takes(last.fit, "sample_weight") or not (
        isinstance(class_weight, dict) or class_weight == "balanced"
    ):
        return learner, None
    last.set_params(class_weight=None)
    return learner, class_weight


def obstacle_to_copies(learner: Any) -> str | None:
    """Say why EA++ means nothing for this learner, if that is so."""
    last = final_step(learner)
    parameters = {name.rpartition("__")[2]: value for name, value in last.get_params().items()}
    if _TREE_PARAMETERS & parameters.keys():
        return "it is made of trees, which cannot learn a difference of two linear hypotheses"
    if any(get_tags(step).input_tags.positive_only for step in steps_of(learner)):
        return "it refuses negative features, and the copies are (0, x, -x)"
    if "cv" in parameters or parameters.get("early_stopping"):
        return "it validates on its training rows, so it would score the copies"
    if is_classifier(last) and not hasattr(last, "decision_function"):
        return "it has no linear decision function that the copies could pull towards zero"
    if "leaf_size" in parameters or needs_raw_outcome(learner):
        return "its predictions are not linear in the features"
    return None


def check_takes_copies(learner: Any) -> None:
    obstacle = obstacle_to_copies(learner)
    if obstacle:
        raise ValueError(
            f"EA++ cannot use unlabelled rows with {type(final_step(learner)).__name__}: "
            f"{obstacle}. Set unlabeled_weight=0 for plain EA, or use a linear learner such as "
            "LinearSVC, LogisticRegression or Ridge."
        )


def warn_if_offset(learner: Any, X: Any) -> None:
    """Warn unless the fitted learner scores a row of zeros as 0, which the copies rely on."""
    zeros = (sparse.csr_matrix if sparse.issparse(X) else np.zeros)((1, X.shape[1]), dtype=X.dtype)
    score = learner.decision_function if is_classifier(learner) else learner.predict
    last = final_step(learner)
    keeps_intercept = hasattr(last, "intercept_") and not hasattr(last, "fit_intercept")
    if keeps_intercept or np.any(score(zeros) != 0):
        warnings.warn(
            f"{type(last).__name__} has an intercept that cannot be switched off, centres its "
            "features or is not linear, so the copies of unlabelled rows will bias it. Use a "
            "linear learner with fit_intercept and no centring, or set unlabeled_weight=0.",
            stacklevel=4,
        )


def needs_raw_outcome(learner: Any) -> bool:
    """Whether a regressor models log(y) or the like, so that ``y`` cannot be centred."""
    last = final_step(learner)
    return (
        get_tags(last).target_tags.positive_only
        or isinstance(last, TransformedTargetRegressor)
        or any(isinstance(v, str) and v in _LOG_LINKS for v in last.get_params().values())
    )
