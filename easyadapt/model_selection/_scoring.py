"""A scorer that skips unlabelled rows and predicts each row in its own domain."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier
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
    read_chosen,
    read_labels,
    split_domain_column,
    take_rows,
)
from easyadapt._stored import Stored
from easyadapt.model_selection._metrics import Metric, Predictions, UndefinedScore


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
    scorer : callable
        ``scorer(estimator, X, y, sample_domain=None, sample_weight=None, *, chosen=None)``, which
        skips chosen rows. A search hands it these with metadata routing on; otherwise use the
        estimator's ``domain_column``.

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
        scored = scored & ~read_chosen(chosen, n_rows)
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
