"""EA and EA++ around any scikit-learn learner."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.metaestimators import available_if

from easyadapt._core import Domain
from easyadapt.augmentation._wrapper import AugmentingEstimator, learner_has


class EasyAdaptClassifier(ClassifierMixin, AugmentingEstimator):
    """EA, and with unlabelled target rows EA++, around any classifier.

    EA works with any learner. EA++ needs a linear one, and says so otherwise. Prediction methods
    are offered where the learner has them, and treat rows as target rows unless told otherwise.

    Parameters
    ----------
    estimator : classifier, default=None
        The learner; ``LogisticRegression()`` by default. Its own intercept is switched off, and
        its ``class_weight`` is computed from the labelled rows and applied to them alone. The
        first steps of a Pipeline that scale, impute, encode or pick columns are fitted before
        the augmentation, and join ``preprocessor_``. Given unlabelled rows, ``fit`` averages an
        SGD learner's weights and keeps it from stopping early, unless it has ``tol=None``.
    unlabeled_weight : float, default=1.0
        Weight of the agreement between source and target on unlabelled rows; 0 is EA.
    target_weight : float, default=1.0
        Multiplies the weights of the labelled target rows.
    domain_scale : float or dict of {domain: float}, default=1.0
        Multiplies the domain-specific features: 1 is the paper, 0 is pooling.
    fit_intercept : bool, default=True
        Augment a constant column too, which gives each domain a (penalised) intercept.
    multi_class : {"ovr", "multinomial"}, default="ovr"
        How unlabelled rows are used with more than two classes. ``"ovr"`` fits a learner for
        each class, each with its own pair of copies. ``"multinomial"`` fits one learner with a
        copy per class, which is right for multinomial losses only. Without unlabelled rows the
        learner handles the classes itself.
    sparse_output : "auto" or bool, default="auto"
        Whether dense input is augmented into a sparse matrix. ``"auto"`` does so for nine or
        more domains or a very large matrix, if that cannot change what the learner finds.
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
        Whether a domain that ``fit`` did not see is an error, or gets the shared weights.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen in any domain.
    estimators_ : list of classifiers
        The fitted learner, or one for each class.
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
    domain_scales_ : ndarray of shape (n_domains,)
        The scale of each domain's block of columns.

    See Also
    --------
    CoRegularizedClassifier : The same optimum for three common losses, much faster.
    AutoAdaptClassifier : Chooses the method and its hyperparameters itself.
    EasyAdapt : The feature augmentation alone, as a Pipeline step.

    References
    ----------
    Daumé III (2007). Frustratingly easy domain adaptation. ACL.

    Daumé III, Kumar and Saha (2010). Co-regularization based semi-supervised domain adaptation.
    NIPS.

    Examples
    --------
    >>> from sklearn.svm import LinearSVC
    >>> from easyadapt import EasyAdaptClassifier, stack_domains
    >>> X, y, sample_domain = stack_domains(
    ...     source=([[-2.0], [-1.0], [1.0], [2.0]], ["no", "no", "yes", "yes"]),
    ...     target=([[-3.0], [3.0]], ["no", "yes"]),
    ...     unlabeled=[[-1.5], [2.5]],
    ... )
    >>> model = EasyAdaptClassifier(LinearSVC()).fit(X, y, sample_domain=sample_domain)
    >>> model.predict([[-2.0], [4.0]]).tolist()
    ['no', 'yes']
    """

    _default_learner = LogisticRegression

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        unlabeled_weight: float = 1.0,
        target_weight: float = 1.0,
        domain_scale: float | dict[Domain, float] = 1.0,
        fit_intercept: bool = True,
        multi_class: str = "ovr",
        sparse_output: bool | str = "auto",
        target_domain: Domain | None = None,
        domain_column: str | int | None = None,
        preprocessor: BaseEstimator | None = None,
        unlabeled_label: str | float | None = None,
        handle_unknown: str = "error",
    ) -> None:
        self.estimator = estimator
        self.unlabeled_weight = unlabeled_weight
        self.target_weight = target_weight
        self.domain_scale = domain_scale
        self.fit_intercept = fit_intercept
        self.multi_class = multi_class
        self.sparse_output = sparse_output
        self.target_domain = target_domain
        self.domain_column = domain_column
        self.preprocessor = preprocessor
        self.unlabeled_label = unlabeled_label
        self.handle_unknown = handle_unknown

    @available_if(learner_has("partial_fit"))
    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        sample_domain: ArrayLike | None = None,
        domains: ArrayLike | None = None,
    ) -> "EasyAdaptClassifier":
        """Learn from one batch, which may hold one domain only, or unlabelled rows only.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The stacked rows of all domains.
        y : array-like of shape (n_samples,)
            The labels, missing (NaN or ``None``) on unlabelled target rows.
        classes : array-like of shape (n_classes,), default=None
            All labels of the stream. Required on the first call.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row, unlabelled ones included.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            The domain of each row.
        domains : array-like of shape (n_domains,), default=None
            All domains of the stream, on the first call; by default those of the first batch.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._partial_fit(X, y, sample_weight, sample_domain, domains, classes)
        return self

    def predict(self, X: Any, *, sample_domain: ArrayLike | None = None) -> np.ndarray:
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
        if len(getattr(self, "estimators_", [])) > 1:
            scores = self.decision_function(X, sample_domain=sample_domain)
            return self.classes_[scores.argmax(axis=1)]
        return self._call_learners("predict", X, sample_domain)[0]

    @available_if(learner_has("decision_function"))
    def decision_function(self, X: Any, *, sample_domain: ArrayLike | None = None) -> np.ndarray:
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
        scores = self._call_learners("decision_function", X, sample_domain)
        return scores[0] if len(scores) == 1 else np.column_stack(scores)

    @available_if(learner_has("predict_proba"))
    def predict_proba(self, X: Any, *, sample_domain: ArrayLike | None = None) -> np.ndarray:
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
        probas = self._call_learners("predict_proba", X, sample_domain)
        if len(probas) == 1:
            return probas[0]
        each = np.column_stack([proba[:, 1] for proba in probas])
        return softmax(np.log(np.maximum(each, np.finfo(each.dtype).tiny)), axis=1)

    @available_if(learner_has("predict_proba"))
    def predict_log_proba(self, X: Any, *, sample_domain: ArrayLike | None = None) -> np.ndarray:
        """Predict each row's class log-probabilities.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows to predict.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            The domain of each row; the target by default.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The natural logarithm of the probability of each of ``classes_``.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, sample_domain=sample_domain))


class EasyAdaptRegressor(RegressorMixin, AugmentingEstimator):
    """EA, and with unlabelled target rows EA++, around any regressor.

    Each unlabelled row enters once for each source, with outcome 0 and twice its weight: with
    squared loss that is the agreement term of Eq. 4.2 in Daumé, Kumar and Saha (2010).

    Parameters
    ----------
    estimator : regressor, default=None
        The learner; ``Ridge()`` by default. Its own intercept is switched off.
    unlabeled_weight : float, default=1.0
        Weight of the agreement between source and target on unlabelled rows; 0 is EA.
    target_weight : float, default=1.0
        Multiplies the weights of the labelled target rows.
    domain_scale : float or dict of {domain: float}, default=1.0
        How far each domain may depart from the shared weights: 1 is the paper, 0 is pooling.
        Domains left out of a dict get 1.
    fit_intercept : bool, default=True
        Augment a constant column too, and centre ``y`` (unless its loss needs ``y`` as it is).
    sparse_output : "auto" or bool, default="auto"
        Whether dense input is augmented into a sparse matrix. ``"auto"`` does so for nine or more
        domains or a very large matrix, if that cannot change what the learner finds.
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
        Whether a domain that ``fit`` did not see is an error, or gets the shared weights.

    Attributes
    ----------
    y_offset_ : float
        The weighted mean of the labelled outcomes, subtracted in ``fit`` and added back in
        ``predict``. ``partial_fit`` takes it from the first batch that has labels.
    estimators_ : list of regressors
        The fitted learner, as the only entry.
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
    domain_scales_ : ndarray of shape (n_domains,)
        The scale of each domain's block of columns.

    See Also
    --------
    CoRegularizedRegressor : The same optimum as around ``Ridge``, much faster.
    AutoAdaptRegressor : Chooses the method and its hyperparameters itself.
    EasyAdapt : The feature augmentation alone, as a Pipeline step.

    References
    ----------
    Daumé III (2007). Frustratingly easy domain adaptation. ACL.

    Daumé III, Kumar and Saha (2010). Co-regularization based semi-supervised domain adaptation.
    NIPS.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from easyadapt import EasyAdaptRegressor
    >>> X, y = [[0], [1], [2], [0], [2]], [0, 1, 2, 1, 3]
    >>> sample_domain = ["source"] * 3 + ["target"] * 2
    >>> model = EasyAdaptRegressor(Ridge(alpha=0.01)).fit(X, y, sample_domain=sample_domain)
    >>> model.predict([[1], [1]], sample_domain=["source", "target"]).round(1)
    array([1., 2.])
    """

    _default_learner = Ridge

    @available_if(learner_has("partial_fit"))
    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        sample_domain: ArrayLike | None = None,
        domains: ArrayLike | None = None,
    ) -> "EasyAdaptRegressor":
        """Learn from one batch, which may hold one domain only, or unlabelled rows only.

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
        domains : array-like of shape (n_domains,), default=None
            All domains of the stream, on the first call; by default those of the first batch.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._partial_fit(X, y, sample_weight, sample_domain, domains, None)
        return self

    def predict(self, X: Any, *, sample_domain: ArrayLike | None = None) -> np.ndarray:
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
        return self._call_learners("predict", X, sample_domain)[0] + self.y_offset_
