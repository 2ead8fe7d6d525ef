"""Apply any scikit-learn scorer to any rows: unlabelled ones, or those that lack a class.

A scorer does not tell what it measures, so that is found by trying it on made-up responses.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn import config_context, metrics
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import MetadataRequest

from easyadapt._core import (
    as_rows,
    check_comparable,
    check_flag,
    check_length,
    check_sample_weight,
    choose_positive,
    count_rows,
    encode_domains,
    meta,
    read_labels,
    read_mask,
    split_domain_column,
    take_rows,
)
from easyadapt._resampling import check_responds, respond
from easyadapt._stored import Stored

_RESPONSES = ("decision_function", "predict_proba", "predict")
#: The scores of two classes that are about one of them.
_ABOUT_ONE_CLASS: dict[str, dict[str, Any]] = {
    "f1": {"score_func": metrics.f1_score},
    "precision": {"score_func": metrics.precision_score},
    "recall": {"score_func": metrics.recall_score},
    "jaccard": {"score_func": metrics.jaccard_score},
    "average_precision": {
        "score_func": metrics.average_precision_score,
        "response_method": _RESPONSES[:2],
    },
}
_LIMITS: dict[str | tuple[str, ...], tuple[float, float]] = {
    ("neg_likelihood_ratio", "positive_likelihood_ratio"): (-np.inf, np.inf),
    "neg_": (-np.inf, 0.0),
    ("r2", "d2_", "explained_variance"): (-np.inf, 1.0),
    ("matthews", "adjusted_"): (-1.0, 1.0),
}


class UndefinedScore(ValueError):
    """The labels of the rows allow no score, whatever the model."""


@dataclass(frozen=True)
class Metric:
    """A scorer, and what is known of it."""

    scorer: Any
    name: str  # empty unless it was given by name
    methods: tuple[str, ...]  # of which it calls the first that a model has; none if unknown
    positive: Any = None  # the class that it is about, if we chose it

    @classmethod
    def read(cls, scoring: Any, positive: Any = None) -> "Metric":
        name, scorer = scoring if isinstance(scoring, str) else "", metrics.get_scorer(scoring)
        methods = _methods_read_by(scorer)
        if positive is None or name not in _ABOUT_ONE_CLASS:
            return cls(scorer, name, methods)
        scorer = metrics.make_scorer(**_ABOUT_ONE_CLASS[name], pos_label=positive)
        return cls(scorer, name, methods, positive)

    @property
    def limits(self) -> tuple[float, float] | None:
        """The lowest and the highest value that it can give, if its name says so."""
        return next((ends for start, ends in _LIMITS.items() if self.name.startswith(start)), None)

    def ranks_rows(self, model: Any, classes: np.ndarray, method: str, is_multilabel: bool) -> bool:
        """Whether only the order of the rows within each class counts, as in ROC AUC."""
        if self.name:
            return self.name.startswith(("roc_auc", "average_precision"))
        rng, n_classes = np.random.default_rng(0), len(classes)
        y = np.resize(classes, 8 * n_classes)
        responses = rng.dirichlet(np.ones(n_classes), 8 * n_classes)
        scores = []
        for response in responses, 0.01 * responses + 0.99 * (np.arange(n_classes) == 0):
            if n_classes == 2 and method == "decision_function" and not is_multilabel:
                response = response[:, 1] - response[:, 0]
            truth = (y[:, None] == classes).astype(int) if is_multilabel else y
            with suppress(ValueError):
                scores.append(self.on_responses(model, classes, response, truth, None))
        return len(scores) == 2 and bool(np.isclose(scores[0], scores[1]))

    def on_responses(self, model: Any, classes: Any, responses: Any, y: Any, weights: Any) -> float:
        if self.name in ("neg_brier_score", "d2_brier_score"):  # they cannot order two names
            classes, y = np.arange(len(classes)), np.searchsorted(classes, y)
        return self.on_model(_stand_in(model, classes, y, lambda _, X: X), responses, y, weights)

    def on_model(self, model: Any, X: Any, y: np.ndarray, weights: Any) -> float:
        with config_context(enable_metadata_routing=False):
            return self.scorer(
                model, X, y, **({} if weights is None else {"sample_weight": weights})
            )


class Predictions:
    """A fitted model on labelled rows, which it predicts once however often they are scored."""

    def __init__(
        self, model: Any, X: Any, y: np.ndarray, weights: Any, sample_domain: Any = None
    ) -> None:
        self.model, self.X, self.y, self.weights = model, X, y, weights
        self.sample_domain = sample_domain
        self._responses: dict[tuple[str, bool], np.ndarray] = {}

    def score(self, metric: Metric, kept: Any = slice(None)) -> float:
        """The score on all rows, or on those in the mask ``kept``."""
        rows = np.arange(len(self.y))[kept]
        check_responds(self.model, metric.methods)
        y, weights = self.y[rows], None if self.weights is None else self.weights[rows]
        method = next((name for name in metric.methods if hasattr(self.model, name)), "predict")
        if method != "predict" and is_classifier(self.model):
            if y.ndim == 2:
                return self._score_labels(metric, method, self._response(method)[rows], y, weights)
            # Any metric needs a column for a tested class that the model never saw.
            classes = np.union1d(self.model.classes_, self.y)
            responses = self._response(method, classes)[rows]
            return self._score_classes(metric, method, classes, responses, y, weights)
        X_kept = self.X if len(rows) == count_rows(self.X) else take_rows(self.X, rows)

        def predict(method: str, X: Any, **arguments: Any) -> Any:
            if arguments:
                return getattr(self.model, method)(X, **arguments)
            if X is X_kept:
                return self._response(method)[rows]
            return respond(self.model, method, X, None, self.sample_domain)

        return metric.on_model(_stand_in(self.model, None, y, predict), X_kept, y, weights)

    def _response(self, method: str, classes: Any = None) -> np.ndarray:
        key = method, classes is None
        if key not in self._responses:
            self._responses[key] = respond(self.model, method, self.X, classes, self.sample_domain)
        return self._responses[key]

    def _score_classes(
        self, metric: Metric, method: str, classes: Any, responses: Any, y: np.ndarray, weights: Any
    ) -> float:
        if weights is not None:
            responses, y, weights = (values[weights > 0] for values in (responses, y, weights))
        present = np.isin(classes, y)
        if present.all():
            return metric.on_responses(self.model, classes, responses, y, weights)
        ranks_rows = metric.ranks_rows(self.model, classes, method, is_multilabel=False)
        if present.sum() < 2 and (ranks_rows or metric.name.startswith("d2_")):
            raise UndefinedScore(
                "the tested rows hold only one class. Use no more folds than the rarest class has "
                "target labels, or score by 'neg_log_loss'"
            )
        if ranks_rows:
            responses = responses[:, present]
            if method == "predict_proba":
                responses = softmax(np.log(np.maximum(responses, 1e-30)), axis=1)
            elif present.sum() == 2:
                responses = responses[:, 1] - responses[:, 0]
            return metric.on_responses(self.model, classes[present], responses, y, weights)
        # A row of no weight tells the metric that a class exists.
        lacking = classes[~present]
        weights = np.r_[np.ones(len(y)) if weights is None else weights, np.zeros(len(lacking))]
        responses = np.concatenate([responses, responses[[0] * len(lacking)]])
        return metric.on_responses(
            self.model, classes, responses, np.concatenate([y, lacking]), weights
        )

    def _score_labels(
        self, metric: Metric, method: str, responses: np.ndarray, y: np.ndarray, weights: Any
    ) -> float:
        """Each of several labels per row is a binary problem."""
        labels, varies = np.arange(y.shape[1]), np.ptp(y, axis=0) > 0
        if not varies.all() and metric.ranks_rows(self.model, labels, method, is_multilabel=True):
            if not varies.any():
                raise UndefinedScore("no label varies among the tested rows. Use fewer folds")
            responses, y = responses[:, varies], y[:, varies]
        elif metric.name.startswith(("neg_", "d2_")):
            weights = None if weights is None else np.repeat(weights, y.shape[1])
            responses = np.column_stack([1 - responses.ravel(), responses.ravel()])
            return self._score_classes(metric, method, np.arange(2), responses, y.ravel(), weights)
        return metric.on_responses(self.model, labels, responses, y, weights)


def _methods_read_by(scorer: Any) -> tuple[str, ...]:
    """Take away each method that it asks a model for. The user's own function is not tried."""
    asked: list[str] = []

    def note(_: Any, method: str, X: Any) -> None:
        asked.append(method)
        raise LookupError

    for _ in _RESPONSES if type(scorer).__module__.startswith("sklearn.") else ():
        model = _Respondent().fit([[0], [0]], [0, 1])
        model.lacks = asked
        with suppress(LookupError, AttributeError, ValueError):
            scorer(meta.StandIn(model, note), [[0], [0]], [0, 1])
    return tuple(asked)


class _Respondent(DummyClassifier):
    """A classifier with every kind of response but those that it ``lacks``."""

    decision_function = DummyClassifier.predict
    lacks: Any = ()

    def __getattribute__(self, name: str) -> Any:
        if name in _RESPONSES and name in self.lacks:
            raise AttributeError(name)
        return super().__getattribute__(name)


def _stand_in(model: Any, classes: Any, y: np.ndarray, predict: Callable[..., Any]) -> Any:
    """What looks like ``model`` to a scorer, while ``predict(method, X)`` does the predicting."""
    stand_in: Any = meta.StandIn(model, lambda _, *call, **options: predict(*call, **options))
    if y.ndim == 2:  # told that classes_ is [0, 1], it would take two labels for one outcome
        stand_in.classes_ = np.tile([0, 1], (y.shape[1], 1))
    elif classes is not None:
        stand_in.classes_ = classes
    return stand_in


def make_domain_scorer(scoring: Any = None, *, target_only: bool = False) -> Callable[..., float]:
    """Make any scorer follow the data convention.

    scikit-learn's scorers count unlabelled rows as errors and never tell the model a row's
    domain. That is harmless on the test folds of :class:`TargetKFold`, but not on folds that mix
    domains, or with ``return_train_score=True``. They also refuse to score probabilities on a
    fold that lacks a class. Here the log loss, the Brier score and top-k accuracy count every
    class, while ROC AUC and average precision are taken among the classes that the fold has (with
    only one, they are NaN).

    Parameters
    ----------
    scoring : str or callable, default=None
        A scorer's name, or a scorer. By default accuracy, or R² for a regressor.
    target_only : bool, default=False
        Score the labelled target rows only.

    Returns
    -------
    callable
        The function ``scorer(estimator, X, y, sample_domain=None, sample_weight=None, *,
        chosen=None)``, which skips chosen rows. A search hands it these with metadata routing on;
        otherwise use the estimator's ``domain_column``.

    See Also
    --------
    TargetKFold : Test on labelled target rows only.

    Examples
    --------
    >>> from easyadapt import EasyAdaptClassifier
    >>> from easyadapt.model_selection import make_domain_scorer
    >>> X, y, domain = [[-2], [2], [-3], [3], [1]], [0, 1, 0, 1, None], [1, 1, -1, -1, -1]
    >>> model = EasyAdaptClassifier().fit(X, y, sample_domain=domain)
    >>> make_domain_scorer("roc_auc")(model, X, y, sample_domain=domain)
    1.0
    """
    check_flag("target_only", target_only)
    if not (scoring is None or callable(get_scorer(scoring))):
        raise ValueError(f"scoring must be a scorer or its name; got {scoring!r}.")
    return _DomainScorer(scoring, target_only)


class _DomainScorer(Stored):
    def __init__(self, scoring: Any, target_only: bool) -> None:
        self.scoring = scoring
        self.target_only = target_only

    def __repr__(self) -> str:
        return f"make_domain_scorer({self.scoring!r}, target_only={self.target_only})"

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        sample_domain: Any = None,
        sample_weight: Any = None,
        *,
        chosen: Any = None,
    ) -> float:
        X, model = as_rows(X), meta.convention_of(estimator)
        n_rows, classifies = count_rows(X), is_classifier(estimator)
        marker = getattr(model, "unlabeled_label", None)
        task, classes = meta.task_of(estimator), getattr(estimator, "classes_", ())
        classes = classes if isinstance(classes, np.ndarray) and classes.ndim == 1 else ()
        labeled, labels = read_labels(y, n_rows, task, marker, multi_label=True, classes=classes)
        scored = labeled & _is_target(model, X, sample_domain) if self.target_only else labeled
        if not scored.any():
            which = "labelled target" if self.target_only else "labelled"
            raise ValueError(f"There are no {which} rows to score. Split with TargetKFold.")
        scored = scored & ~read_mask("chosen", chosen, n_rows)
        if not scored.any():
            raise ValueError(
                "Every row to score is chosen, and no score can be estimated from such rows. "
                "Label some target rows at random, and split with TargetKFold."
            )
        positive = None
        if len(classes) and labels.ndim == 1:
            check_comparable(labels, classes)
            if len(classes) == 2:
                positive = _positive_class(model, np.asarray(classes))
        if np.ndim(sample_domain):
            check_length("sample_domain", len(sample_domain), n_rows)
            sample_domain = take_rows(as_rows(sample_domain), scored)
        predictions = Predictions(
            estimator,
            take_rows(X, scored),
            labels[scored[labeled]],
            None if sample_weight is None else check_sample_weight(sample_weight, n_rows)[scored],
            sample_domain,
        )
        try:
            scoring = self.scoring or ("accuracy" if classifies else "r2")
            return predictions.score(Metric.read(scoring, positive))
        except UndefinedScore as error:
            warnings.warn(f"The score is NaN: {error}.", UndefinedMetricWarning, stacklevel=2)
            return np.nan

    def _accept_sample_weight(self) -> bool:
        return True  # searches ask this of each scorer in a dict of several

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        for name in ("sample_domain", "sample_weight", "chosen"):
            request.score.add_request(param=name, alias=True)
        return request


def _is_target(model: Any, X: Any, sample_domain: Any) -> np.ndarray:
    if hasattr(model, "source_model"):
        return np.ones(count_rows(X), dtype=bool)
    if model is not None:
        sample_domain = split_domain_column(X, model.domain_column, sample_domain)[1]
    if sample_domain is None or model is None or model.target_domain_ is None:
        raise ValueError(
            "target_only=True needs an estimator with a target domain, and each row's domain. "
            "Turn metadata routing on and pass sample_domain=, or use domain_column."
        )
    codes = encode_domains(
        sample_domain, count_rows(X), model.domains_, model.target_domain_, "shared"
    )
    return codes == len(model.domains_) - 1


def _positive_class(model: Any, classes: np.ndarray) -> Any:
    """The class that the model was tuned for, or one such as "yes"; a fold's rarer would vary."""
    usual = {choose_positive(classes, shares) for shares in np.eye(2)}
    return getattr(model, "pos_label_", classes.tolist()[usual.pop()] if len(usual) == 1 else None)
