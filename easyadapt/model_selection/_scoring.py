"""A scorer that skips unlabelled rows and predicts each row in its own domain."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRequest

from easyadapt._core import (
    as_rows,
    check_comparable,
    check_flag,
    check_sample_weight,
    count_rows,
    encode_domains,
    read_labels,
    restore_state,
    split_domain_column,
    take_rows,
)
from easyadapt._core.meta import call_model, convention_of
from easyadapt.model_selection._validation import take_domains

RESPONSES = ("predict", "predict_proba", "predict_log_proba", "decision_function")


def make_domain_scorer(scoring: Any = None, *, target_only: bool = False) -> Callable[..., float]:
    """Make any scorer follow the data convention.

    scikit-learn's scorers count unlabelled rows as errors and never tell the model a row's
    domain. That is harmless on the test folds of :class:`TargetKFold`, but not on folds that mix
    domains, or with ``return_train_score=True``.

    Parameters
    ----------
    scoring : str or callable, default=None
        A scorer's name, or a scorer. By default accuracy, or R² for a regressor.
    target_only : bool, default=False
        Score the labelled target rows only.

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, y, sample_domain=None, sample_weight=None)``. A search hands it
        the domains with metadata routing on; otherwise use the estimator's ``domain_column``.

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


class _DomainScorer:
    __setstate__ = restore_state

    def __init__(self, scoring: Any, target_only: bool) -> None:
        self.scoring = scoring
        self.target_only = target_only

    def __repr__(self) -> str:
        return f"make_domain_scorer({self.scoring!r}, target_only={self.target_only})"

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_domain: Any = None, sample_weight: Any = None
    ) -> float:
        X, model = as_rows(X), convention_of(estimator)
        n_rows, classifies = count_rows(X), is_classifier(estimator)
        task = "classification" if classifies else "regression"
        labeled, labels = read_labels(y, n_rows, task, getattr(model, "unlabeled_label", None))
        scored = labeled & _is_target(model, X, sample_domain) if self.target_only else labeled
        if not scored.any():
            which = "labelled target" if self.target_only else "labelled"
            raise ValueError(f"There are no {which} rows to score. Split with TargetKFold.")
        if classifies and hasattr(estimator, "classes_"):
            check_comparable(labels, estimator.classes_)
        weights = {}
        if sample_weight is not None:
            weights["sample_weight"] = check_sample_weight(sample_weight, n_rows)[scored]
        scorer = get_scorer(self.scoring or ("accuracy" if classifies else "r2"))
        told = _InDomains(estimator, take_domains(sample_domain, n_rows, scored))
        return scorer(told, take_rows(X, scored), labels[scored[labeled]], **weights)

    def _accept_sample_weight(self) -> bool:
        return True  # searches ask this of each scorer in a dict of several

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_domain", alias=True)
        request.score.add_request(param="sample_weight", alias=True)
        return request


class _InDomains:
    """Stands in for a fitted estimator, adding the rows' domains to each prediction."""

    def __init__(self, estimator: Any, sample_domain: Any) -> None:
        self._estimator = estimator
        self._sample_domain = sample_domain

    def __sklearn_tags__(self) -> Tags:  # scikit-learn 1.6 looks for it on the class
        return get_tags(self._estimator)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._estimator, name)
        if name not in RESPONSES:
            return attribute

        def respond(X: Any) -> np.ndarray:
            return call_model(self._estimator, name, X, self._sample_domain)

        respond.__name__ = name  # scorers tell the methods apart by it
        return respond


def _is_target(model: Any, X: Any, sample_domain: Any) -> np.ndarray:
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
