"""Lines 1 and 7 of Algorithm 1: fitting and querying the wrapped learner."""

from typing import Any

import numpy as np

from easyadapt._core import DomainReader, count_rows, list_values, take_rows
from easyadapt._core.meta import call_for_classes, fit_classifier, parts_of, takes_unlabeled

_CONVENTION_DEFAULTS = {"target_domain": None, "unlabeled_label": None, "handle_unknown": "error"}


def share_convention(wrapper: Any, learner: Any) -> tuple[Any, Any]:
    """Return ``target_domain`` and ``unlabeled_label``, whether set on the wrapper or inside.

    The learner's easyadapt parts are changed to agree, so that nothing has to be set twice.
    """
    parts = [p for p in parts_of(learner, frozen=False) if isinstance(p, DomainReader)]
    settings = {}
    for name, default in _CONVENTION_DEFAULTS.items():
        given = [getattr(part, name) for part in (wrapper, *parts)]
        given = [value for value in given if value is not None and value != default]
        if any(value != given[0] for value in given[1:]):
            raise ValueError(
                f"The wrapper and its estimator disagree on {name} ({list_values(given)}). Set it "
                "on the wrapper only."
            )
        settings[name] = given[0] if given else default
    for part in parts:
        part.set_params(**{k: v for k, v in settings.items() if k in part.get_params(deep=False)})
    return settings["target_domain"], settings["unlabeled_label"]


def fit_learner(
    learner: Any,
    X: Any,
    columns: np.ndarray,
    weights: np.ndarray,
    domains: np.ndarray | None,
    classes: np.ndarray,
) -> Any:
    """Fit a clone to the labels ``classes[columns]``, where -1 is none; ``None`` for one class."""
    labeled = columns >= 0
    if len(np.unique(columns[labeled & (weights > 0)])) < 2:
        return None
    y = classes[columns]
    if not labeled.all():
        if takes_unlabeled(learner):  # it can use unlabelled rows
            y = np.where(labeled, y.astype(object), np.array(None))
        else:
            X, y, weights = take_rows(X, labeled), y[labeled], weights[labeled]
            domains = None if domains is None else domains[labeled]
    return fit_classifier(learner, X, y, classes, sample_domain=domains, sample_weight=weights)


def class_probabilities(
    model: Any, X: Any, domains: Any, classes: np.ndarray, met: np.ndarray | None = None
) -> np.ndarray:
    """One column per class. Given those that it has ``met``, the others get the odds of a guess."""
    if model is None:
        return np.full((count_rows(X), len(classes)), 1 / len(classes))
    probabilities = call_for_classes(model, "predict_proba", X, classes, domains).astype(float)
    return probabilities if met is None else np.where(met, met.mean() * probabilities, 1 / len(met))
