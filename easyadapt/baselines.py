"""The baselines of Daumé (2007): what a method of adaptation has to beat.

Each wraps any learner and is a classifier or a regressor as that learner is. All follow the
data convention, and ignore unlabelled rows.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import MetaEstimatorMixin, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from easyadapt._core import (
    Domain,
    DomainEstimator,
    Rows,
    check_memory,
    check_number,
    check_numeric,
    count_rows,
    input_for,
    meta,
    pick_classes,
    take_rows,
)

__all__ = ["LinInt", "Pooled", "Pred", "SourceOnly", "TargetOnly", "Weighted"]


def _learner_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(self.estimator, method)


def _decides_by_scores(baseline: Any) -> bool:
    learner = baseline.estimator
    return hasattr(learner, "decision_function") and not hasattr(learner, "predict_proba")


class _Baseline(MetaEstimatorMixin, DomainEstimator):
    def __init__(
        self,
        estimator: Any,
        *,
        target_domain: Domain | None = None,
        domain_column: str | int | None = None,
        preprocessor: Any = None,
        unlabeled_label: Any = None,
        handle_unknown: str = "error",
    ) -> None:
        self.estimator = estimator
        self.target_domain = target_domain
        self.domain_column = domain_column
        self.preprocessor = preprocessor
        self.unlabeled_label = unlabeled_label
        self.handle_unknown = handle_unknown

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, sample_domain: Any = None
    ) -> "_Baseline":
        """Fit the learner. Unlabelled rows are ignored.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The stacked rows of all domains.
        y : array-like of shape (n_samples,)
            The labels, missing (NaN or ``None``) on unlabelled target rows.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row, unlabelled ones included.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            The domain of each row.

        Returns
        -------
        self
            The fitted estimator.
        """
        with self._unfitted_on_failure():
            if not (is_classifier(self) or is_regressor(self)):
                raise ValueError(
                    f"estimator must be a classifier or regressor; got {self.estimator!r}."
                )
            self._fit(*self._read_training_set(X, y, sample_domain, sample_weight))
        return self

    def predict(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Predict each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows to predict.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            The domain of each row; the target by default.

        Returns
        -------
        ndarray of shape (n_samples,)
            The label or outcome of each row.
        """
        return self._ask("predict", X, sample_domain)

    @available_if(_learner_has("predict_proba"))
    def predict_proba(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Predict each row's class probabilities.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows to predict.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            The domain of each row; the target by default.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probability of each of ``classes_``. Each row sums to 1.
        """
        return self._ask("predict_proba", X, sample_domain)

    @available_if(_learner_has("decision_function"))
    def decision_function(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Score each row for each class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows to predict.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            The domain of each row; the target by default.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            A score for each of ``classes_``; with two classes, for the second alone.
        """
        return self._ask("decision_function", X, sample_domain)

    def _fit(self, X: Any, rows: Rows) -> None:
        raise NotImplementedError

    def _split_steps(self) -> tuple[list[Any], Any]:
        *steps, learner = meta.steps_of(self.preprocessor) + meta.steps_of(self.estimator)
        return steps, meta.unfitted_copy(self).set_params(preprocessor=None, estimator=learner)

    def _plain_learner(self) -> Any:
        return self.estimator

    def _respond(self, method: str, X: Any) -> np.ndarray:
        return self._call(self.estimator_, method, X)

    def _ask(self, method: str, X: Any, sample_domain: Any) -> np.ndarray:
        X, sample_domain = self._read_features(X, sample_domain)
        if sample_domain is not None:  # all domains get the same model, but typos are errors
            self._encode_domains(sample_domain, count_rows(X))
        return self._respond(method, X)

    def _check_features(self, X: Any) -> Any:
        return input_for(self.estimator, X)  # the learner may be a Pipeline that takes raw text

    def _fit_on(self, X: Any, rows: Rows, used: np.ndarray, factor: Any = 1.0) -> Any:
        """Fit a clone of the learner on some labelled rows; None if there are none."""
        weights = rows.weights * factor
        used = used & rows.labeled & (weights > 0)
        if not used.any():
            return None
        X, y = X if used.all() else take_rows(X, used), rows.labels_of(used)
        if not is_classifier(self):
            learner = meta.unfitted_copy(self.estimator)
            return meta.fit_model(learner, X, y, sample_weight=weights[used])
        learner = self.estimator if len(np.unique(y)) > 1 else DummyClassifier()
        return meta.fit_classifier(learner, X, y, self.classes_, sample_weight=weights[used])

    def _call(self, learner: Any, method: str, X: Any) -> np.ndarray:
        return meta.call_for_classes(learner, method, X, getattr(self, "classes_", np.array([])))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if meta.is_estimator(self.estimator):
            learner = get_tags(self.estimator)
            tags.estimator_type = learner.estimator_type
            tags.input_tags = learner.input_tags
            tags.classifier_tags = learner.classifier_tags
            tags.regressor_tags = learner.regressor_tags
            if tags.classifier_tags:
                tags.classifier_tags.multi_label = False
        tags.target_tags.required = True
        return tags


class SourceOnly(_Baseline):
    """Train on the source rows alone.

    Parameters
    ----------
    estimator : classifier or regressor
        The learner, which may be a Pipeline.
    target_domain : str or int, default=None
        The name of the target domain. By default ``"target"``, or else the only negative integer
        among the domains.
    domain_column : str or int, default=None
        The name or position of a column of ``X`` that holds the domains, in place of
        ``sample_domain``. It is not used as a feature.
    preprocessor : transformer, default=None
        Turns ``X`` into features, as a text vectoriser does. It is fitted on all rows, or on the
        labelled ones if it needs ``y``.
    unlabeled_label : str or number, default=None
        A label that marks unlabelled rows, such as -1, besides NaN and ``None``.
    handle_unknown : {"error", "shared"}, default="error"
        Whether a domain that ``fit`` did not see is an error, or is predicted like the others.

    Attributes
    ----------
    estimator_ : estimator
        The fitted learner.
    classes_ : ndarray of shape (n_classes,)
        The labels seen in any domain, if the learner is a classifier.
    domains_ : ndarray of shape (n_domains,)
        The sources in sorted order, then the target.
    target_domain_ : str, int or None
        The domain of rows for which none is given.
    preprocessor_ : transformer or None
        The fitted preprocessor.
    n_features_in_ : int
        Number of columns seen in ``fit``, with the domain column. Absent for a list of texts.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` had any.

    See Also
    --------
    TargetOnly : Train on the labelled target rows alone.
    Pooled : Train on all labelled rows alike.
    easyadapt.model_selection.compare_methods : Score the baselines beside EA and EA++.

    References
    ----------
    Daumé III (2007). Frustratingly easy domain adaptation. ACL.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from easyadapt.baselines import SourceOnly
    >>> X, y, sample_domain = [[0]] * 4, [1, 1, 1, 5], ["source"] * 3 + ["target"]
    >>> model = SourceOnly(DummyRegressor()).fit(X, y, sample_domain=sample_domain)
    >>> model.predict([[0]])  # the source's mean
    array([1.])
    """

    def _fit(self, X: Any, rows: Rows) -> None:
        used = ~rows.is_target if rows.n_sources else rows.is_target
        if not rows.n_sources:
            warnings.warn("There are no source rows, so the target rows are used.", stacklevel=3)
        self.estimator_ = _required(self._fit_on(X, rows, used), rows, "source")


class TargetOnly(_Baseline):
    """Train on the labelled target rows alone.

    Parameters
    ----------
    estimator : classifier or regressor
        The learner, which may be a Pipeline.
    target_domain : str or int, default=None
        The name of the target domain. By default ``"target"``, or else the only negative integer
        among the domains.
    domain_column : str or int, default=None
        The name or position of a column of ``X`` that holds the domains, in place of
        ``sample_domain``. It is not used as a feature.
    preprocessor : transformer, default=None
        Turns ``X`` into features, as a text vectoriser does. It is fitted on all rows, or on the
        labelled ones if it needs ``y``.
    unlabeled_label : str or number, default=None
        A label that marks unlabelled rows, such as -1, besides NaN and ``None``.
    handle_unknown : {"error", "shared"}, default="error"
        Whether a domain that ``fit`` did not see is an error, or is predicted like the others.

    Attributes
    ----------
    estimator_ : estimator
        The fitted learner.
    classes_ : ndarray of shape (n_classes,)
        The labels seen in any domain, if the learner is a classifier.
    domains_ : ndarray of shape (n_domains,)
        The sources in sorted order, then the target.
    target_domain_ : str, int or None
        The domain of rows for which none is given.
    preprocessor_ : transformer or None
        The fitted preprocessor.
    n_features_in_ : int
        Number of columns seen in ``fit``, with the domain column. Absent for a list of texts.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` had any.

    See Also
    --------
    SourceOnly : Train on the source rows alone.
    Pooled : Train on all labelled rows alike.
    easyadapt.model_selection.compare_methods : Score the baselines beside EA and EA++.

    References
    ----------
    Daumé III (2007). Frustratingly easy domain adaptation. ACL.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from easyadapt.baselines import TargetOnly
    >>> X, y, sample_domain = [[0]] * 4, [1, 1, 1, 5], ["source"] * 3 + ["target"]
    >>> model = TargetOnly(DummyRegressor()).fit(X, y, sample_domain=sample_domain)
    >>> model.predict([[0]])  # the target's mean
    array([5.])
    """

    def _fit(self, X: Any, rows: Rows) -> None:
        rows.require_target("TargetOnly")
        self.estimator_ = _required(self._fit_on(X, rows, rows.is_target), rows, "target")


class Pooled(_Baseline):
    """Train on all labelled rows as one domain ("All").

    Parameters
    ----------
    estimator : classifier or regressor
        The learner, which may be a Pipeline.
    target_domain : str or int, default=None
        The name of the target domain. By default ``"target"``, or else the only negative integer
        among the domains.
    domain_column : str or int, default=None
        The name or position of a column of ``X`` that holds the domains, in place of
        ``sample_domain``. It is not used as a feature.
    preprocessor : transformer, default=None
        Turns ``X`` into features, as a text vectoriser does. It is fitted on all rows, or on the
        labelled ones if it needs ``y``.
    unlabeled_label : str or number, default=None
        A label that marks unlabelled rows, such as -1, besides NaN and ``None``.
    handle_unknown : {"error", "shared"}, default="error"
        Whether a domain that ``fit`` did not see is an error, or is predicted like the others.

    Attributes
    ----------
    estimator_ : estimator
        The fitted learner.
    classes_ : ndarray of shape (n_classes,)
        The labels seen in any domain, if the learner is a classifier.
    domains_ : ndarray of shape (n_domains,)
        The sources in sorted order, then the target.
    target_domain_ : str, int or None
        The domain of rows for which none is given.
    preprocessor_ : transformer or None
        The fitted preprocessor.
    n_features_in_ : int
        Number of columns seen in ``fit``, with the domain column. Absent for a list of texts.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` had any.

    See Also
    --------
    Weighted : Train on all labelled rows, with the source rows weighted down.
    TargetOnly : Train on the labelled target rows alone.
    easyadapt.model_selection.compare_methods : Score the baselines beside EA and EA++.

    References
    ----------
    Daumé III (2007). Frustratingly easy domain adaptation. ACL.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from easyadapt.baselines import Pooled
    >>> X, y, sample_domain = [[0]] * 4, [1, 1, 1, 5], ["source"] * 3 + ["target"]
    >>> model = Pooled(DummyRegressor()).fit(X, y, sample_domain=sample_domain)
    >>> model.predict([[0]])  # the mean of all four rows
    array([2.])
    """

    def _fit(self, X: Any, rows: Rows) -> None:
        self.estimator_ = self._fit_on(X, rows, rows.labeled)


class Weighted(_Baseline):
    """Train on all labelled rows, with the source rows weighted down.

    Parameters
    ----------
    estimator : classifier or regressor
        The learner, which must take ``sample_weight``.
    source_weight : float or "balanced", default="balanced"
        Multiplies the weights of source rows. ``"balanced"`` makes them weigh as much in total
        as the labelled target rows. Daumé tunes it by cross-validation.
    target_domain : str or int, default=None
        The name of the target domain. By default ``"target"``, or else the only negative integer
        among the domains.
    domain_column : str or int, default=None
        The name or position of a column of ``X`` that holds the domains, in place of
        ``sample_domain``. It is not used as a feature.
    preprocessor : transformer, default=None
        Turns ``X`` into features, as a text vectoriser does. It is fitted on all rows, or on the
        labelled ones if it needs ``y``.
    unlabeled_label : str or number, default=None
        A label that marks unlabelled rows, such as -1, besides NaN and ``None``.
    handle_unknown : {"error", "shared"}, default="error"
        Whether a domain that ``fit`` did not see is an error, or is predicted like the others.

    Attributes
    ----------
    estimator_ : estimator
        The fitted learner.
    source_weight_ : float
        The factor that was used.
    classes_ : ndarray of shape (n_classes,)
        The labels seen in any domain, if the learner is a classifier.
    domains_ : ndarray of shape (n_domains,)
        The sources in sorted order, then the target.
    target_domain_ : str, int or None
        The domain of rows for which none is given.
    preprocessor_ : transformer or None
        The fitted preprocessor.
    n_features_in_ : int
        Number of columns seen in ``fit``, with the domain column. Absent for a list of texts.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` had any.

    See Also
    --------
    Pooled : Train on all labelled rows alike.
    LinInt : Interpolate between a source and a target model.
    easyadapt.model_selection.compare_methods : Score the baselines beside EA and EA++.

    References
    ----------
    Daumé III (2007). Frustratingly easy domain adaptation. ACL.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from easyadapt.baselines import Weighted
    >>> X, y, sample_domain = [[0]] * 4, [1, 1, 1, 5], ["source"] * 3 + ["target"]
    >>> model = Weighted(DummyRegressor()).fit(X, y, sample_domain=sample_domain)
    >>> model.predict([[0]])  # both domains count equally
    array([3.])
    """

    _method_names = ("weighted",)

    def __init__(
        self,
        estimator: Any,
        *,
        source_weight: float | str = "balanced",
        target_domain: Domain | None = None,
        domain_column: str | int | None = None,
        preprocessor: Any = None,
        unlabeled_label: Any = None,
        handle_unknown: str = "error",
    ) -> None:
        super().__init__(
            estimator,
            target_domain=target_domain,
            domain_column=domain_column,
            preprocessor=preprocessor,
            unlabeled_label=unlabeled_label,
            handle_unknown=handle_unknown,
        )
        self.source_weight = source_weight

    def _fit(self, X: Any, rows: Rows) -> None:
        rows.require_target("Weighted")
        if isinstance(self.source_weight, str) and self.source_weight == "balanced":
            target = rows.weights[rows.labeled_target].sum()
            source = rows.weights[~rows.is_target].sum()
            self.source_weight_ = float(target / source) if target and source else 1.0
        else:
            check_number("source_weight, unless 'balanced',", self.source_weight, at_least=0)
            self.source_weight_ = float(self.source_weight)
        factor = np.where(rows.is_target, 1.0, self.source_weight_)
        self.estimator_ = _required(self._fit_on(X, rows, rows.labeled, factor), rows, "target")


class Pred(_Baseline):
    """Train on the target rows, with a source model's prediction as an extra feature (PRED).

    The features must be numeric. A predicted class is one-hot encoded. Without labelled rows in
    the source or in the target, the other's model is used alone.

    Parameters
    ----------
    estimator : classifier or regressor
        The learner, which may be a Pipeline.
    target_domain : str or int, default=None
        The name of the target domain. By default ``"target"``, or else the only negative integer
        among the domains.
    domain_column : str or int, default=None
        The name or position of a column of ``X`` that holds the domains, in place of
        ``sample_domain``. It is not used as a feature.
    preprocessor : transformer, default=None
        Turns ``X`` into features, as a text vectoriser does. It is fitted on all rows, or on the
        labelled ones if it needs ``y``.
    unlabeled_label : str or number, default=None
        A label that marks unlabelled rows, such as -1, besides NaN and ``None``.
    handle_unknown : {"error", "shared"}, default="error"
        Whether a domain that ``fit`` did not see is an error, or is predicted like the others.

    Attributes
    ----------
    source_estimator_ : estimator or None
        The learner fitted on the source rows, if there are any.
    target_estimator_ : estimator or None
        The learner fitted on the labelled target rows, if there are any.
    classes_ : ndarray of shape (n_classes,)
        The labels seen in any domain, if the learner is a classifier.
    domains_ : ndarray of shape (n_domains,)
        The sources in sorted order, then the target.
    target_domain_ : str, int or None
        The domain of rows for which none is given.
    preprocessor_ : transformer or None
        The fitted preprocessor.
    n_features_in_ : int
        Number of columns seen in ``fit``, with the domain column. Absent for a list of texts.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` had any.

    See Also
    --------
    LinInt : Interpolate between a source and a target model.
    TargetOnly : Train on the labelled target rows alone.
    easyadapt.model_selection.compare_methods : Score the baselines beside EA and EA++.

    References
    ----------
    Daumé III (2007). Frustratingly easy domain adaptation. ACL.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from easyadapt.baselines import Pred
    >>> X, y = [[0], [1], [2], [0], [1]], [0, 1, 2, 10, 11]
    >>> sample_domain = ["source"] * 3 + ["target"] * 2
    >>> model = Pred(LinearRegression()).fit(X, y, sample_domain=sample_domain)
    >>> model.source_estimator_.predict([[2]]).round(1), model.predict([[2]]).round(1)
    (array([2.]), array([12.]))
    """

    def _fit(self, X: Any, rows: Rows) -> None:
        rows.require_target("Pred")
        self.source_estimator_ = self._fit_on(X, rows, ~rows.is_target)
        self.target_estimator_, used = None, rows.labeled_target
        if used.any():
            X, rows = self._with_prediction(take_rows(X, used)), rows.subset(used)
            self.target_estimator_ = self._fit_on(X, rows, rows.labeled)

    def _respond(self, method: str, X: Any) -> np.ndarray:
        if self.target_estimator_ is None:
            return self._call(self.source_estimator_, method, X)
        return self._call(self.target_estimator_, method, self._with_prediction(X))

    def _check_features(self, X: Any) -> Any:
        return check_numeric(X, self, allow_nan=True)

    def _with_prediction(self, X: Any) -> Any:
        if self.source_estimator_ is None:
            return X
        predicted = meta.call_model(self.source_estimator_, "predict", X)
        if is_classifier(self):
            one_hot = sparse.identity(len(self.classes_), dtype=X.dtype, format="csr")
            extra = one_hot[np.searchsorted(self.classes_, predicted)]
        else:
            extra = sparse.csr_matrix(predicted[:, None], dtype=X.dtype)
        if sparse.issparse(X):
            return sparse.hstack([X, type(X)(extra)], format="csr")
        n_bytes = X.nbytes + 2 * X.itemsize * len(X) * extra.shape[1]
        check_memory("The rows with a column for each class", n_bytes, "Use fewer rows or classes.")
        return np.hstack([X, extra.toarray()])


class LinInt(_Baseline):
    """Interpolate linearly between a source-only and a target-only model.

    Classifiers predict from the interpolated probabilities if the learner has them, and else
    from the interpolated decision function. Without labelled rows in the source or in the
    target, the other's model is used alone.

    Parameters
    ----------
    estimator : classifier or regressor
        The learner.
    target_share : float, default=0.5
        The target model's share, from 0 to 1. Daumé tunes it on held-out target rows.
    target_domain : str or int, default=None
        The name of the target domain. By default ``"target"``, or else the only negative integer
        among the domains.
    domain_column : str or int, default=None
        The name or position of a column of ``X`` that holds the domains, in place of
        ``sample_domain``. It is not used as a feature.
    preprocessor : transformer, default=None
        Turns ``X`` into features, as a text vectoriser does. It is fitted on all rows, or on the
        labelled ones if it needs ``y``.
    unlabeled_label : str or number, default=None
        A label that marks unlabelled rows, such as -1, besides NaN and ``None``.
    handle_unknown : {"error", "shared"}, default="error"
        Whether a domain that ``fit`` did not see is an error, or is predicted like the others.

    Attributes
    ----------
    source_estimator_ : estimator or None
        The learner fitted on the source rows, if there are any.
    target_estimator_ : estimator or None
        The learner fitted on the labelled target rows, if there are any.
    classes_ : ndarray of shape (n_classes,)
        The labels seen in any domain, if the learner is a classifier.
    domains_ : ndarray of shape (n_domains,)
        The sources in sorted order, then the target.
    target_domain_ : str, int or None
        The domain of rows for which none is given.
    preprocessor_ : transformer or None
        The fitted preprocessor.
    n_features_in_ : int
        Number of columns seen in ``fit``, with the domain column. Absent for a list of texts.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` had any.

    See Also
    --------
    Pred : Use a source model's prediction as a feature.
    Weighted : Train on all labelled rows, with the source rows weighted down.
    easyadapt.model_selection.compare_methods : Score the baselines beside EA and EA++.

    References
    ----------
    Daumé III (2007). Frustratingly easy domain adaptation. ACL.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from easyadapt.baselines import LinInt
    >>> X, y, sample_domain = [[0]] * 4, [1, 1, 1, 5], ["source"] * 3 + ["target"]
    >>> model = LinInt(DummyRegressor(), target_share=0.75).fit(X, y, sample_domain=sample_domain)
    >>> model.predict([[0]])  # three quarters of the way to the target's mean
    array([4.])
    """

    _method_names = ("LinInt",)

    def __init__(
        self,
        estimator: Any,
        *,
        target_share: float = 0.5,
        target_domain: Domain | None = None,
        domain_column: str | int | None = None,
        preprocessor: Any = None,
        unlabeled_label: Any = None,
        handle_unknown: str = "error",
    ) -> None:
        super().__init__(
            estimator,
            target_domain=target_domain,
            domain_column=domain_column,
            preprocessor=preprocessor,
            unlabeled_label=unlabeled_label,
            handle_unknown=handle_unknown,
        )
        self.target_share = target_share

    @available_if(_decides_by_scores)
    def decision_function(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Return the interpolated scores. Absent if probabilities decide, as they may differ.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows to predict.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            The domain of each row; the target by default.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            A score for each of ``classes_``; with two classes, for the second alone.
        """
        return super().decision_function(X, sample_domain=sample_domain)

    def _fit(self, X: Any, rows: Rows) -> None:
        check_number("target_share", self.target_share, at_least=0, at_most=1)
        rows.require_target("LinInt")
        self.source_estimator_ = self._fit_on(X, rows, ~rows.is_target)
        self.target_estimator_ = self._fit_on(X, rows, rows.is_target)

    def _respond(self, method: str, X: Any) -> np.ndarray:
        source, target = self.source_estimator_, self.target_estimator_
        if source is None or target is None:
            return self._call(target if source is None else source, method, X)
        if method == "predict" and is_classifier(self):
            method = "decision_function" if _decides_by_scores(self) else "predict_proba"
            return pick_classes(self._respond(method, X), self.classes_)
        share = self.target_share
        return (1 - share) * self._call(source, method, X) + share * self._call(target, method, X)


def _required(learner: Any, rows: Rows, role: str) -> Any:
    if learner is None:
        message = f"There is no labelled {role} row with a weight above zero to learn from."
        if role == "target" and not rows.is_target.any():
            message += f" No row belongs to {rows.target!r}: name the target with target_domain=."
        raise ValueError(message)
    return learner
