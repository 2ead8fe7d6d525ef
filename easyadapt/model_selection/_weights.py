"""Read the shared and domain-specific weights, and the features' names, from a fitted model."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from easyadapt._core.meta import convention_of, fitted_steps, steps_of, takes_domains


def read_weights(estimator: Any) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return the step that knows the domains, the shared weights, and what each domain adds.

    The shapes are (n_outputs, n_features) and (n_domains, n_outputs, n_features).
    """
    steps = fitted_steps(estimator)
    check_is_fitted(steps[-1])
    adapter, last = convention_of(estimator), steps[-1]
    if adapter is last and hasattr(last, "shared_coef_"):
        shared = np.atleast_2d(last.shared_coef_)
        return adapter, shared, last.domain_coef_.reshape(-1, *shared.shape) - shared
    if len(steps) > 1 and adapter is steps[-2] and hasattr(last, "coef_"):
        coef = last.coef_.toarray() if sparse.issparse(last.coef_) else np.atleast_2d(last.coef_)
        blocks = np.stack(np.split(coef, len(adapter.domains_) + 1, axis=1))
        blocks = blocks[..., :-1] if adapter.add_constant else blocks
        return adapter, blocks[0], adapter.domain_scales_[:, None, None] * blocks[1:]
    raise ValueError(
        f"This {type(last).__name__} has no shared and domain-specific weights. To see which "
        "columns it relies on, use sklearn.inspection.permutation_importance on target rows. "
        "Weights come from a CoRegularized or AutoAdapt estimator, or from a linear learner in "
        "EasyAdaptClassifier or EasyAdaptRegressor, or right after EasyAdapt."
    )


def read_feature_names(estimator: Any, n_features: int) -> np.ndarray:
    """Follow the names from the user's columns or words to the step that knows the domains."""
    names = None
    for step in fitted_steps(estimator):
        if takes_domains(step):
            break
        names = _names_out(step, names)
    if getattr(step, "preprocessor_", None) is None:
        return step._input_feature_names(n_features, names)
    if names is not None:
        names = step._input_feature_names(len(names) - (step.domain_column is not None), names)
    for part in steps_of(step.preprocessor_):
        names = _names_out(part, names)
    return np.asarray(names)


def _names_out(step: Any, names: np.ndarray | None) -> np.ndarray:
    try:
        return step.get_feature_names_out(names)
    except AttributeError as error:
        raise ValueError(
            f"{type(step).__name__} does not name its features. Pass feature_names=."
        ) from error
