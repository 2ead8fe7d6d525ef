"""Weights as fitted scikit-learn objects, which predict where easyadapt is not installed."""

from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import LinearSVC

from easyadapt._core import meta


def list_heads(model: Any, one_vs_rest: bool) -> list[Any]:
    """Unfitted estimators, one for each link from linear scores to predictions like ``model``'s."""
    if not is_classifier(model):
        return [linear_model.LinearRegression(), linear_model.PoissonRegressor()]
    if not hasattr(model, "predict_proba"):
        return [LinearSVC()]
    # SGDClassifier normalises the classes' separate probabilities; LogisticRegression's is softmax.
    normalized = [linear_model.SGDClassifier(loss=loss) for loss in ("log_loss", "modified_huber")]
    return normalized if one_vs_rest else [linear_model.LogisticRegression(), *normalized]


def with_weights(head: Any, coef: np.ndarray, intercept: Any, classes: Any) -> Any:
    """Make ``head`` a fitted estimator; ``classes`` is None for a regressor."""
    if classes is None:
        head.fit([[0.0]], [1.0])  # sets up the link
        head.coef_, head.intercept_ = np.array(coef, dtype=float).ravel(), np.ravel(intercept)[0]
    else:
        head.coef_, head.intercept_ = np.array(coef, dtype=float), np.array(intercept, dtype=float)
        head.classes_ = np.array(classes)
    head.n_features_in_ = coef.shape[-1]
    return head


def for_each_label(head: Any, coef: np.ndarray, intercept: np.ndarray) -> OneVsRestClassifier:
    """A fitted multilabel classifier, with a copy of ``head`` for each row of ``coef``."""
    model = OneVsRestClassifier(head).fit([[0.0], [1.0]], [[0] * len(coef), [1] * len(coef)])
    for label, binary in enumerate(model.estimators_):
        with_weights(binary, coef[[label]], intercept[[label]], [0, 1])
    model.n_features_in_ = coef.shape[1]
    return model


def read_weights(learner: Any) -> tuple[np.ndarray, np.ndarray]:
    """The 2-D ``coef_`` and the intercepts of a linear learner, also in a search or behind scalers.

    Any other raises ``AttributeError``.
    """
    *scalers, last = meta.fitted_steps(learner)
    coef = np.atleast_2d(last.coef_.toarray() if sparse.issparse(last.coef_) else last.coef_)
    for step in scalers:
        if not isinstance(step, MaxAbsScaler | StandardScaler) or getattr(step, "with_mean", False):
            raise AttributeError(f"A learner behind {type(step).__name__} has no coef_.")
        coef = coef if step.scale_ is None else coef / step.scale_
    return coef, np.broadcast_to(getattr(last, "intercept_", 0.0), len(coef))


def find_head(learner: Any, one_vs_rest: bool) -> Any:
    """The head that predicts as a fitted learner does, given its weights.

    They are compared on random rows, since a ``coef_`` may also be one-vs-one or for centred rows.
    """
    try:
        coef, intercept = read_weights(learner)
    except AttributeError:
        heads = []
    else:
        X = np.random.default_rng(0).normal(size=(4, coef.shape[1])) / (np.linalg.norm(coef) or 1)
        names = ["decision_function", "predict_proba"] if is_classifier(learner) else ["predict"]
        expected = {name: getattr(learner, name)(X) for name in names if hasattr(learner, name)}
        heads = list_heads(learner, one_vs_rest)
    for head in heads:
        with_weights(head, coef, intercept, getattr(learner, "classes_", None))
        pairs = [(getattr(head, name)(X), theirs) for name, theirs in expected.items()]
        if pairs and all(a.shape == b.shape and np.allclose(a, b, atol=1e-6) for a, b in pairs):
            return head
    steps = " then ".join(type(step).__name__ for step in meta.fitted_steps(learner))
    raise ValueError(
        f"to_sklearn exports one weight for each feature and class, and {steps} does not predict "
        "from such weights alone. Use a linear learner such as LogisticRegression, LinearSVC or "
        "Ridge, with any transformers in preprocessor=. Or save this model with joblib, and "
        "install easyadapt where it runs."
    )


def copy_steps(preprocessor: Any, blank_row: Any) -> list[Any]:
    """A fitted preprocessor's steps. A vectoriser gets its column, if ``blank_row`` is a table."""
    steps = meta.fitted_steps(preprocessor)
    for part in (part for step in steps for part in meta.parts_of(step)):
        if type(part).__module__.startswith("easyadapt."):
            raise ValueError(
                f"to_sklearn cannot export {type(part).__name__}: these features are easyadapt's "
                "own, and scikit-learn has no equal. Fit with a scikit-learn preprocessor, such as "
                "preprocessor=TfidfVectorizer() or a ColumnTransformer. Or save this model with "
                "joblib, and install easyadapt where it runs."
            )
    steps = deepcopy(steps)
    if steps and blank_row is not None and meta.takes_text(steps[0]):
        # Given the table itself, it would read the header as the only text.
        picker = ColumnTransformer([("text", FrozenEstimator(steps[0]), 0)]).fit(blank_row)
        picker.transformers = picker.transformers_ = [("text", steps[0], 0)]
        steps[0] = picker
    return steps
