"""Apply any scikit-learn scorer to any rows, also to rows that lack a class.

A scorer tells what it measures only through its ``repr``, so that is where its kind is read.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import is_classifier

from easyadapt._core import meta, take_rows

_RANKS_ROWS = r"(roc_auc|average_precision)_score"
_SCORES_EACH_ROW = r"(d2_)?(log_loss|brier_score)|top_k_accuracy|hinge_loss"
_LIMITS = {
    r"\w+(_error|_loss|_deviance), greater_is_better=False": (-np.inf, 0.0),
    r"r2_|d2_|explained_variance": (-np.inf, 1.0),
    r"matthews|cohen_kappa|adjusted_|.*adjusted=True": (-1.0, 1.0),
    r"\w*(accuracy|f1|fbeta|precision|recall|jaccard|roc_auc)_score(?!.*=False)": (0.0, 1.0),
    r"\w+_likelihood_ratio": (-np.inf, np.inf),
}


class UndefinedScore(ValueError):
    """The labels of the rows allow no score, whatever the model."""


def limits_of(scorer: Any) -> tuple[float, float] | None:
    """The lowest and the highest value that the scorer can give, if it is a known one."""
    return next((limits for name, limits in _LIMITS.items() if _is(scorer, name)), None)


def responses_read_by(scorer: Any) -> list[str]:
    """The methods of which the scorer calls the first that a model has; none if unknown."""
    found = re.search(r"^make_scorer\(.*response_method=(\(.*?\)|\[.*?\]|'\w+')", repr(scorer))
    return re.findall(r"\w+", found[1]) if found else []


def check_responds(model: Any, methods: Sequence[str]) -> None:
    if methods and not any(hasattr(model, method) for method in methods):
        fix = " Use a learner that has, or wrap it in CalibratedClassifierCV."
        raise ValueError(
            f"This {type(meta.final_step(model)).__name__} has no method "
            f"{' or '.join(map(repr, methods))}.{fix * ('predict_proba' in methods)}"
        )


def respond(model: Any, method: str, X: Any, classes: Any, sample_domain: Any) -> np.ndarray:
    """The model's answer as one array, with a column for each of ``classes`` if they are given."""
    if classes is None:
        response = meta.call_model(model, method, X, sample_domain)
    else:
        response = meta.call_for_classes(model, method, X, classes, sample_domain)
    if isinstance(response, list) and method == "predict_proba":  # two columns for each label
        return np.column_stack([columns[:, -1] for columns in response])
    return np.asarray(response)


class Predictions:
    """A fitted model on labelled rows, which it predicts once however often they are scored."""

    def __init__(
        self, model: Any, X: Any, y: np.ndarray, weights: Any, sample_domain: Any = None
    ) -> None:
        self.model, self.X, self.y, self.weights = model, X, y, weights
        self.sample_domain = sample_domain
        self._responses: dict[tuple[str, bool], np.ndarray] = {}

    def score(self, scorer: Any, kept: Any = slice(None)) -> float:
        """The score on all rows, or on those in the mask ``kept``."""
        rows, methods = np.arange(len(self.y))[kept], responses_read_by(scorer)
        check_responds(self.model, methods)
        y, weights = self.y[rows], None if self.weights is None else self.weights[rows]
        method = next((method for method in methods if hasattr(self.model, method)), "predict")
        is_known = _is(scorer, f"(?!.*labels=)({_RANKS_ROWS}|{_SCORES_EACH_ROW})")
        if method != "predict" and (is_known or (y.ndim == 1 and is_classifier(self.model))):
            if y.ndim == 2:
                classes, *data = _align_labels(scorer, method, self._ask(method)[rows], y, weights)
            else:
                # Any metric needs a column for a tested class that the model never saw.
                classes = np.union1d(self.model.classes_, self.y)
                data = [self._ask(method, classes)[rows], y, weights]
                if is_known:
                    classes, *data = _align_classes(scorer, method, classes, *data)
            return _call(scorer, _stand_in(self.model, classes, lambda _, X: X), *data)
        X_kept = self.X if len(rows) == len(self.y) else take_rows(self.X, rows)

        def answer(method: str, X: Any, **arguments: Any) -> Any:
            if arguments:
                return getattr(self.model, method)(X, **arguments)
            if X is X_kept:
                return self._ask(method)[rows]
            return respond(self.model, method, X, None, self.sample_domain)

        labels = _two_classes_each(y) if y.ndim == 2 else None
        return _call(scorer, _stand_in(self.model, labels, answer), X_kept, y, weights)

    def _ask(self, method: str, classes: Any = None) -> np.ndarray:
        key = method, classes is None
        if key not in self._responses:
            self._responses[key] = respond(self.model, method, self.X, classes, self.sample_domain)
        return self._responses[key]


def _align_classes(
    scorer: Any, method: str, classes: np.ndarray, response: Any, y: np.ndarray, weights: Any
) -> tuple[Any, ...]:
    """Classes, responses, labels and weights, such that every class occurs among the labels."""
    if weights is not None:
        response, y, weights = (values[weights > 0] for values in (response, y, weights))
    if _is(scorer, "(?!.*pos_label=)(d2_)?brier"):  # it cannot tell which of two names is second
        classes, y = np.arange(len(classes)), np.searchsorted(classes, y)
    present = np.isin(classes, y)
    if present.sum() < 2 and _is(scorer, f"{_RANKS_ROWS}|d2_"):
        raise UndefinedScore(
            "this scoring needs two classes among the tested rows. Use no more folds than the "
            "rarer class has target labels, or score by 'neg_log_loss'"
        )
    if present.all():
        return classes, response, y, weights
    if _is(scorer, _RANKS_ROWS):
        response = response[:, present]
        if method == "predict_proba":
            response = softmax(np.log(np.maximum(response, 1e-30)), axis=1)
        elif present.sum() == 2:
            response = response[:, 1] - response[:, 0]
        return classes[present], response, y, weights
    # A row of no weight tells the metric that a class exists.
    lacking = classes[~present]
    weights = np.r_[np.ones(len(y)) if weights is None else weights, np.zeros(len(lacking))]
    response = np.concatenate([response, response[[0] * len(lacking)]])
    return classes, response, np.concatenate([y, lacking]), weights


def _align_labels(
    scorer: Any, method: str, response: np.ndarray, y: np.ndarray, weights: Any
) -> tuple[Any, ...]:
    """The same for several labels per row, each of which is a question of yes or no."""
    if _is(scorer, _RANKS_ROWS):
        varies = (np.ptp(y, axis=0) > 0) | _is(scorer, ".*average=(micro|samples)")
        if not varies.any():
            raise UndefinedScore("no label varies among the tested rows. Use fewer folds")
        return _two_classes_each(y[:, varies]), response[:, varies], y[:, varies], weights
    response = response.ravel()
    if method == "predict_proba":
        response = np.column_stack([1 - response, response])
    weights = None if weights is None else np.repeat(weights, y.shape[1])
    return _align_classes(scorer, method, np.arange(2), response, y.ravel(), weights)


def _two_classes_each(y: np.ndarray) -> np.ndarray:
    # Told that classes_ is [0, 1], a scorer would take two labels for one binary outcome.
    return np.tile([0, 1], (y.shape[1], 1))


def _is(scorer: Any, metric: str) -> bool:
    return re.match(rf"make_scorer\((?:{metric})", repr(scorer)) is not None


def _call(scorer: Any, model: Any, X: Any, y: np.ndarray, weights: Any) -> float:
    with config_context(enable_metadata_routing=False):
        return scorer(model, X, y, **({} if weights is None else {"sample_weight": weights}))


def _stand_in(model: Any, classes: Any, answer: Callable[..., Any]) -> Any:
    """What looks like ``model`` to a scorer, while ``answer(method, X)`` does the predicting."""
    stand_in: Any = meta.StandIn(model, lambda _, *call, **options: answer(*call, **options))
    if classes is not None:
        stand_in.classes_ = classes
    return stand_in
