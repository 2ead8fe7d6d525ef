"""What a wrapped learner can do with augmented rows, and how it must be set up for them."""

import re
from itertools import takewhile
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import kernel_approximation, preprocessing
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, is_classifier
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Perceptron, SGDClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from easyadapt._core import Domain, meta
from easyadapt._core.meta import final_step, steps_of, takes

_TREE_PARAMETERS = {"max_depth", "n_estimators"}
_LOSS_PARAMETER = re.compile(r"loss|objective|app|criterion|link|family|scoring|metric")
#: Losses that read more into ``y`` than its distance from the prediction.
_RELATIVE_LOSS = re.compile(
    r"poisson|gamma|tweedie|log(?!cosh)|msle|mape|percent|entrop|surviv|rank"
)
#: Steps that only make sense on the columns of ``X`` itself.
_READ_COLUMNS = (
    *(ColumnTransformer, FrozenEstimator),
    *(preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder, preprocessing.TargetEncoder),
)
_BIN_COLUMNS = (preprocessing.KBinsDiscretizer, preprocessing.SplineTransformer)
#: Steps after which a constant column can still serve as the intercept.
_KEEP_CONSTANT = (
    *(preprocessing.Normalizer, preprocessing.Binarizer, preprocessing.FunctionTransformer),
    *(
        preprocessing.PolynomialFeatures,
        kernel_approximation.Nystroem,
        kernel_approximation.RBFSampler,
    ),
)
#: Passes without a new lowest loss that end SGD at a constant learning rate, given copies.
_PATIENCE = 30


def split_learner(
    estimator: BaseEstimator, domain_scale: float | dict[Domain, float]
) -> tuple[list[tuple[str, Any]], Any]:
    """Clone the learner, and take out those first steps that must come before the augmentation.

    After it, a scaler or imputer would count the zeros of other domains' rows, and steps that
    pick or encode columns would meet the wrong ones.
    """
    learner = meta.unfitted_copy(estimator)
    if not isinstance(learner, Pipeline):
        return [], learner
    steps = [step for _, step in learner.steps[:-1]]
    steps = list(takewhile(lambda step: hasattr(step, "transform") or not steps_of(step), steps))
    leading = list(takewhile(lambda step: all(map(_is_columnwise, steps_of(step))), steps))
    # Mere rescaling does no harm, unless it cancels domain_scale.
    needed = [
        at
        for at, step in enumerate(steps)
        if any(map(_reads_columns, meta.parts_of(step)))
        or (
            at < len(leading)
            and (domain_scale != 1 or not all(map(_keeps_constant, steps_of(step))))
        )
        or meta.column_parameters(final_step(learner))
    ]
    first = learner.steps[: max(needed, default=-1) + 1]
    learner.steps = [(name, "passthrough") for name, _ in first] + learner.steps[len(first) :]
    return [(name, step) for name, step in first if steps_of(step)], learner


def _reads_columns(step: BaseEstimator) -> bool:
    return isinstance(step, _READ_COLUMNS) or meta.is_imputer(step) or meta.takes_text(step)


def _is_columnwise(step: BaseEstimator) -> bool:
    """Whether it learns each column's statistics apart from the others."""
    return isinstance(step, (OneToOneFeatureMixin, *_BIN_COLUMNS)) and meta.needs_fitting(step)


def _keeps_constant(step: BaseEstimator) -> bool:
    if isinstance(step, preprocessing.StandardScaler):
        return not step.with_mean
    return isinstance(step, (*_KEEP_CONSTANT, preprocessing.MaxAbsScaler, TfidfTransformer))


def take_class_weight(learner: BaseEstimator) -> Any:
    """Remove and return the class weights, by which a row's two copies would weigh unequally."""
    last = final_step(learner)
    class_weight = last.get_params(deep=False).get("class_weight")
    if not takes(last.fit, "sample_weight") or not (
        isinstance(class_weight, dict) or class_weight == "balanced"
    ):
        return None
    last.set_params(class_weight=None)
    return class_weight


def settle_intercept(learner: BaseEstimator, may_keep: bool) -> None:
    """Switch the learner's intercept off, unless the constant column cannot do its work."""
    *transformers, last = steps_of(learner)
    parameters = last.get_params(deep=False)
    # A penalised constant reaches only so far: not to log y, a quantile, or below zero.
    is_needed = (
        not all(map(_keeps_constant, transformers))
        or parameters.get("positive")
        or "quantile" in parameters
        or (not is_classifier(last) and needs_raw_outcome(last))
    )
    if "fit_intercept" in parameters and not (may_keep and is_needed):
        last.set_params(fit_intercept=False)


def stabilize_sgd(learner: BaseEstimator) -> BaseEstimator:
    """Set an SGD classifier up for the copies, unless ``tol=None`` fixes its passes.

    A row's two copies pull in opposite directions for ever, so only the averaged weights settle.
    The stopping rule reads the loss of the others, which at a constant rate never falls.
    """
    if isinstance(learner, Pipeline):
        name, last = learner.steps[-1]
        return learner.set_params(**{name: stabilize_sgd(last)})
    parameters = learner.get_params(deep=False)
    if not is_classifier(learner) or parameters.get("tol") is None:
        return learner
    if type(learner) is Perceptron:  # the same learner, but one that can average
        return stabilize_sgd(SGDClassifier("perceptron", learning_rate="constant", **parameters))
    if {"average", "n_iter_no_change"} <= parameters.keys():
        # scikit-learn's average misses the steps of an L1 penalty.
        if parameters.get("penalty") not in ("l1", "elasticnet"):
            learner.set_params(average=learner.average or True)
        if parameters.get("learning_rate", "constant") in ("constant", "pa1", "pa2"):
            learner.set_params(n_iter_no_change=max(learner.n_iter_no_change, _PATIENCE))
    return learner


def obstacle_to_copies(learner: BaseEstimator) -> str | None:
    """Say why EA++ means nothing for this learner, if that is so.

    Parameters
    ----------
    learner : classifier, regressor or Pipeline
        The learner to be wrapped. It need not be fitted.

    Returns
    -------
    str or None
        The reason, or ``None`` if the learner can use the copies of unlabelled rows.

    See Also
    --------
    EasyAdaptClassifier : Refuses such a learner when there are unlabelled rows.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge, RidgeCV
    >>> from easyadapt.augmentation import obstacle_to_copies
    >>> obstacle_to_copies(RidgeCV())
    'it validates on its training rows, so it would score the copies'
    >>> print(obstacle_to_copies(Ridge()))
    None
    """
    learner = split_learner(learner, 1)[1]
    last = final_step(learner)
    parameters = {name.rpartition("__")[2]: value for name, value in last.get_params().items()}
    if _TREE_PARAMETERS & parameters.keys() or meta.library_of(last):
        return "it is made of trees, which cannot learn a difference of two linear hypotheses"
    if any(get_tags(step).input_tags.positive_only for step in steps_of(learner)):
        return "it refuses negative features, and the copies are (0, x, -x)"
    if "cv" in parameters or parameters.get("early_stopping"):
        return "it validates on its training rows, so it would score the copies"
    if is_classifier(last) and not hasattr(last, "decision_function"):
        return "it has no linear decision function that the copies could pull towards zero"
    is_curved = {"leaf_size", "hidden_layer_sizes"} & parameters.keys()
    if is_curved or (not is_classifier(last) and needs_raw_outcome(learner)):
        return "its predictions are not linear in the features"
    return None


def has_offset(learner: BaseEstimator, X: Any) -> bool:
    """Whether the fitted learner has an intercept or centres, which the copies would drag."""
    zeros = (sparse.csr_matrix if sparse.issparse(X) else np.zeros)((1, X.shape[1]), dtype=X.dtype)
    score = learner.decision_function if is_classifier(learner) else learner.predict
    last = final_step(learner)
    keeps_intercept = hasattr(last, "intercept_") and not hasattr(last, "fit_intercept")
    return keeps_intercept or bool(np.any(score(zeros) != 0))


def needs_raw_outcome(learner: BaseEstimator) -> bool:
    """Whether a regressor's loss or parameters depend on where ``y`` is zero."""
    for part in meta.parts_of(final_step(learner)):
        if isinstance(part, TransformedTargetRegressor) or (
            meta.is_estimator(part) and get_tags(part).target_tags.positive_only
        ):
            return True
        parameters = {name: [value] for name, value in part.get_params(deep=False).items()}
        for name, values in (parameters | meta.searched_values(part)).items():
            if any(_assumes_raw_outcome(name, value) for value in values):
                return True
    return False


def _assumes_raw_outcome(name: str, value: Any) -> bool:
    if value is None or isinstance(value, bool):
        return False
    if name in ("base_score", "constant", "y_min", "y_max"):
        return True
    if name in ("objective", "loss") and callable(value):
        return True  # the user's own, which may be anything
    return bool(_LOSS_PARAMETER.search(name) and _RELATIVE_LOSS.search(str(value).lower()))
