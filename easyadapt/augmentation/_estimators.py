"""EA and EA++ around any scikit-learn learner."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.metaestimators import available_if

from easyadapt._core import Domain, normalize_one_vs_rest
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
    target_domain, domain_column, preprocessor, unlabeled_label, handle_unknown
        See :ref:`convention-parameters`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen in any domain.
    domains_ : ndarray of shape (n_domains,)
        The sources in sorted order, then the target.
    target_domain_ : str, int or None
        The domain of rows for which none is given.
    estimators_ : list of classifiers
        The fitted learner, or one for each class.
    preprocessor_ : transformer or None
        The fitted preprocessor.

    See Also
    --------
    CoRegularizedClassifier : The same optimum for three common losses, much faster.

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
        X, y, sample_weight, sample_domain
            As in :meth:`fit`.
        classes : array-like of shape (n_classes,), default=None
            All labels of the stream. Required on the first call.
        domains : array-like of shape (n_domains,), default=None
            All domains of the stream, on the first call; by default those of the first batch.

        Returns
        -------
        self
        """
        self._partial_fit(X, y, sample_weight, sample_domain, domains, classes)
        return self

    def predict(self, X: Any, *, sample_domain: ArrayLike | None = None) -> np.ndarray:
        """Return the label of each row, of shape (n_samples,)."""
        if len(getattr(self, "estimators_", [])) > 1:
            scores = self.decision_function(X, sample_domain=sample_domain)
            return self.classes_[scores.argmax(axis=1)]
        return self._call_learners("predict", X, sample_domain)[0]

    @available_if(learner_has("decision_function"))
    def decision_function(self, X: Any, *, sample_domain: ArrayLike | None = None) -> np.ndarray:
        """Return scores of shape (n_samples, n_classes), or (n_samples,) for two classes."""
        scores = self._call_learners("decision_function", X, sample_domain)
        return scores[0] if len(scores) == 1 else np.column_stack(scores)

    @available_if(learner_has("predict_proba"))
    def predict_proba(self, X: Any, *, sample_domain: ArrayLike | None = None) -> np.ndarray:
        """Return probabilities of shape (n_samples, n_classes), whose rows sum to 1."""
        probas = self._call_learners("predict_proba", X, sample_domain)
        if len(probas) == 1:
            return probas[0]
        each = np.column_stack([proba[:, 1] for proba in probas])
        return normalize_one_vs_rest(np.log(np.maximum(each, np.finfo(each.dtype).tiny)))

    @available_if(learner_has("predict_proba"))
    def predict_log_proba(self, X: Any, *, sample_domain: ArrayLike | None = None) -> np.ndarray:
        """Return the logarithm of :meth:`predict_proba`."""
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
    unlabeled_weight, target_weight, domain_scale, sparse_output
        As in :class:`EasyAdaptClassifier`.
    fit_intercept : bool, default=True
        Augment a constant column too, and centre ``y`` (unless its loss needs ``y`` as it is).
    target_domain, domain_column, preprocessor, unlabeled_label, handle_unknown
        See :ref:`convention-parameters`.

    Attributes
    ----------
    y_offset_ : float
        The weighted mean of the labelled outcomes, subtracted in ``fit`` and added back in
        ``predict``. ``partial_fit`` takes it from the first batch that has labels.
    domains_, target_domain_, estimators_, preprocessor_
        As in :class:`EasyAdaptClassifier`.

    Examples
    --------
    >>> from easyadapt import EasyAdaptRegressor
    >>> model = EasyAdaptRegressor().fit(
    ...     [[0], [1], [2], [0], [2]], [0, 1, 2, 1, 3], sample_domain=[1, 1, 1, -1, -1]
    ... )
    >>> bool(model.predict([[1]]) > model.predict([[1]], sample_domain=1))
    True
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
        """Learn from one batch; see :meth:`EasyAdaptClassifier.partial_fit`."""
        self._partial_fit(X, y, sample_weight, sample_domain, domains, None)
        return self

    def predict(self, X: Any, *, sample_domain: ArrayLike | None = None) -> np.ndarray:
        """Return the outcome of each row, of shape (n_samples,)."""
        return self._call_learners("predict", X, sample_domain)[0] + self.y_offset_
