"""EA++ as a pair of coupled linear models."""

from typing import Any

import numpy as np
from scipy.special import log_expit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC
from sklearn.utils.metaestimators import available_if

from easyadapt._core import Domain, check_number, check_option, meta
from easyadapt.linear._fitting import CoRegularizedModel


def _is_logistic(classifier: "CoRegularizedClassifier") -> bool:
    return classifier.loss == "log_loss"


class CoRegularizedClassifier(ClassifierMixin, CoRegularizedModel):
    """Linear EA++, solved on the original rows.

    It reaches the optimum of :class:`EasyAdaptClassifier` around ``LinearSVC`` or
    ``LogisticRegression`` without building the augmented matrix. More than two classes are
    fitted one against the rest, for every loss.

    Parameters
    ----------
    loss : {"squared_hinge", "hinge", "log_loss"}, default="squared_hinge"
        The loss on labelled rows. Only ``"log_loss"`` gives probabilities.
    C : float, default=1.0
        Inverse strength of the penalty, as in ``LinearSVC``.
    unlabeled_weight : float, default=1.0
        Weight of the agreement between source and target on unlabelled rows; 0 is EA.
    target_weight : float, default=1.0
        Multiplies the weights of the labelled target rows.
    domain_scale : float or dict of {domain: float}, default=1.0
        How far each domain may depart from the shared weights: 1 is the paper, 0 is pooling.
    agreement : {"copies", "squared"}, default="copies"
        The cost of a disagreement z: ℓ(+1, z) + ℓ(−1, z), or 2z². With the hinge loss the first
        is flat for z from −1 to 1, so use the second.
    fit_intercept : bool, default=True
        Give each domain an intercept, penalised like any other weight.
    class_weight : dict or "balanced", default=None
        Multiplies the weights of labelled rows; ``"balanced"`` counts those of all domains.
    tol : float, default=3e-3
        Relative accuracy of the weights. The solver stops once the duality gap shows the
        objective to be within ``tol**2`` of its minimum, relatively.
    max_iter : int, default=1000
        Limit on passes of coordinate descent plus Newton steps, for each class.
    solver : {"auto", "cd", "newton"}, default="auto"
        ``"auto"`` uses dual coordinate descent on wide data such as text and embeddings, or
        with many classes, and Newton's method on other data or when coordinate descent proves slow.
    warm_start : bool, default=False
        Start from the previous fit. The model then also keeps numbers for each training row.
    random_state : int, RandomState instance or None, default=0
        Seeds the order in which coordinate descent visits the rows.
    n_jobs : int, default=None
        Threads that fit classes side by side; coordinate descent takes them 16 at a time.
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
    n_iter_ : int
        Passes plus Newton steps, for the class that needed most.
    solver_ : {"cd", "newton"}
        ``"newton"`` if that method was used for any class.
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
    EasyAdaptClassifier : The same method around any learner.
    AutoAdaptClassifier : Chooses the method and its hyperparameters itself.
    easyadapt.linear.parameters_from_lambdas : Set the parameters from the paper's λs.

    References
    ----------
    Daumé III, Kumar and Saha (2010). Co-regularization based semi-supervised domain adaptation.
    NIPS.

    Examples
    --------
    >>> from easyadapt import CoRegularizedClassifier
    >>> X, y = [[-2], [2], [-3], [3], [1]], ["no", "yes", "no", "yes", None]
    >>> model = CoRegularizedClassifier().fit(X, y, sample_domain=[1, 1, -1, -1, -1])
    >>> model.predict([[4]]).tolist()
    ['yes']
    """

    def __init__(
        self,
        loss: str = "squared_hinge",
        *,
        C: float = 1.0,
        unlabeled_weight: float = 1.0,
        target_weight: float = 1.0,
        domain_scale: float | dict[Domain, float] = 1.0,
        agreement: str = "copies",
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 3e-3,
        max_iter: int = 1000,
        solver: str = "auto",
        warm_start: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        target_domain: Domain | None = None,
        domain_column: str | int | None = None,
        preprocessor: Any = None,
        unlabeled_label: Any = None,
        handle_unknown: str = "error",
    ) -> None:
        self.loss = loss
        self.C = C
        self.unlabeled_weight = unlabeled_weight
        self.target_weight = target_weight
        self.domain_scale = domain_scale
        self.agreement = agreement
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.solver = solver
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.target_domain = target_domain
        self.domain_column = domain_column
        self.preprocessor = preprocessor
        self.unlabeled_label = unlabeled_label
        self.handle_unknown = handle_unknown

    @available_if(_is_logistic)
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
        scores = self._scores(X, sample_domain)
        scores = np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
        return softmax(log_expit(scores), axis=1)  # logarithms keep tiny probabilities apart

    @available_if(_is_logistic)
    def predict_log_proba(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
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

    def _loss_parameters(self) -> tuple[float, dict[str, Any]]:
        check_option("loss", self.loss, ("squared_hinge", "hinge", "log_loss"))
        check_option("agreement", self.agreement, ("copies", "squared"))
        check_number("C", self.C, above=0)
        return self.C, {"loss": self.loss, "agreement": self.agreement}

    def _plain_learner(self) -> Any:
        same = {name: getattr(self, name) for name in ("C", "fit_intercept", "class_weight")}
        if _is_logistic(self):
            return meta.logistic_regression(**same)
        return LinearSVC(loss=self.loss, **same)


class CoRegularizedRegressor(RegressorMixin, CoRegularizedModel):
    """Ridge regression with EA++, solved on the original rows.

    It reaches the optimum of ``EasyAdaptRegressor(Ridge(alpha))`` without building the
    augmented matrix.

    Parameters
    ----------
    alpha : float, default=1.0
        Strength of the penalty, as in ``Ridge``; above 0.
    unlabeled_weight : float, default=1.0
        Weight of the agreement between source and target on unlabelled rows; 0 is EA.
    target_weight : float, default=1.0
        Multiplies the weights of the labelled target rows.
    domain_scale : float or dict of {domain: float}, default=1.0
        How far each domain may depart from the shared weights: 1 is the paper, 0 is pooling.
        Domains left out of a dict get 1.
    fit_intercept : bool, default=True
        Centre ``y``, and give each domain a (penalised) intercept around that.
    tol : float, default=3e-3
        Relative accuracy of the weights. The solver stops once the duality gap shows the objective
        to be within ``tol**2`` of its minimum, relatively.
    max_iter : int, default=1000
        Limit on passes of coordinate descent plus Newton steps.
    solver : {"auto", "cd", "newton"}, default="auto"
        ``"auto"`` uses dual coordinate descent on wide data such as text and embeddings, and
        Newton's method on other data or when coordinate descent proves slow.
    warm_start : bool, default=False
        Start from the previous fit. The model then also keeps numbers for each training row.
    random_state : int, RandomState instance or None, default=0
        Seeds the order in which coordinate descent visits the rows.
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
        The weighted mean of the labelled outcomes, which the intercepts include.
    n_iter_ : int
        Passes of coordinate descent plus Newton steps.
    solver_ : {"cd", "newton"}
        The method that finished the fit.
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
    EasyAdaptRegressor : The same method around any learner.
    AutoAdaptRegressor : Chooses the method and its hyperparameters itself.

    References
    ----------
    Daumé III, Kumar and Saha (2010). Co-regularization based semi-supervised domain adaptation.
    NIPS.

    Examples
    --------
    >>> from easyadapt import CoRegularizedRegressor
    >>> model = CoRegularizedRegressor(alpha=1e-3).fit(
    ...     [[0], [1], [0], [1]], [0, 1, 5, 7], sample_domain=[1, 1, -1, -1]
    ... )
    >>> model.domain_coef_.round(1)
    array([[1.],
           [2.]])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        unlabeled_weight: float = 1.0,
        target_weight: float = 1.0,
        domain_scale: float | dict[Domain, float] = 1.0,
        fit_intercept: bool = True,
        tol: float = 3e-3,
        max_iter: int = 1000,
        solver: str = "auto",
        warm_start: bool = False,
        random_state: Any = 0,
        target_domain: Domain | None = None,
        domain_column: str | int | None = None,
        preprocessor: Any = None,
        unlabeled_label: Any = None,
        handle_unknown: str = "error",
    ) -> None:
        self.alpha = alpha
        self.unlabeled_weight = unlabeled_weight
        self.target_weight = target_weight
        self.domain_scale = domain_scale
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.solver = solver
        self.warm_start = warm_start
        self.random_state = random_state
        self.target_domain = target_domain
        self.domain_column = domain_column
        self.preprocessor = preprocessor
        self.unlabeled_label = unlabeled_label
        self.handle_unknown = handle_unknown

    def _loss_parameters(self) -> tuple[float, dict[str, Any]]:
        check_number("alpha", self.alpha, above=0)
        return 1 / (2 * self.alpha), {"loss": "squared", "agreement": "squared"}

    def _plain_learner(self) -> Any:
        return Ridge(self.alpha, fit_intercept=self.fit_intercept)
