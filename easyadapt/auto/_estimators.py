"""Linear models that choose how to adapt by themselves."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin, RegressorMixin

from easyadapt._core import (
    Domain,
    LinearModel,
    Rows,
    as_floats,
    check_model_size,
    list_values,
    make_rng,
    per_class,
)
from easyadapt.auto._adaptation import Adaptation
from easyadapt.auto._report import explain, list_candidates


class _AutoAdapt(LinearModel):
    random_state: Any

    def _adapt(self, X: Any, rows: Rows, class_prior: np.ndarray | None) -> Adaptation:
        n_outputs = 1 if rows.classes is None else len(rows.classes)
        check_model_size(len(rows.domains), X.shape[1], n_outputs)
        if sparse.issparse(X) and not X.has_canonical_format:
            X = X.copy()  # SciPy sorts and merges entries in place when it takes statistics
        adaptation = Adaptation(X, rows, class_prior, make_rng(self.random_state))
        self._weights = adaptation.run()
        self.candidates_ = list_candidates(adaptation)
        self.decisions_ = explain(adaptation, self.candidates_)
        return adaptation


class AutoAdaptClassifier(ClassifierMixin, _AutoAdapt):
    """A linear classifier for the target that needs no settings.

    It tries feature scalings, strengths of regularisation and of sharing, leaving out sources,
    EA++ and bootstrapping on the unlabelled rows. It judges each on held-out target rows, and
    averages them by that evidence, starting from a strong default. The result is one linear
    model in the user's features, whose scores are calibrated log-odds.

    Parameters
    ----------
    class_prior : array-like of shape (n_classes,) or dict of {class: share}, default=None
        The class shares where the model will run, in sorted class order. By default those of
        the labelled target rows, so give it when they are no random sample.
    random_state : int, RandomState instance or None, default=0
        Seeds the folds.
    target_domain, domain_column, preprocessor, unlabeled_label, handle_unknown
        See :ref:`convention-parameters`.

    Attributes
    ----------
    decisions_ : list of str
        What was found and chosen, in words.
    candidates_ : list of dict
        Each model tried, best first, with its settings, held-out error and ``"weight"`` in the
        result. ``pandas.DataFrame`` takes it.
    class_prior_ : ndarray of shape (n_classes,)
        The class shares that the model was fitted for.
    pool_shares_ : ndarray of shape (n_classes,) or None
        The estimated class shares of the unlabelled rows, if there are any.
    pool_mismatch_ : bool
        Whether those clearly differ from ``class_prior_``; ``fit`` then warns.
    classes_, domains_, target_domain_, preprocessor_
        As in :class:`EasyAdaptClassifier`.

    Examples
    --------
    >>> from easyadapt import AutoAdaptClassifier
    >>> from easyadapt.datasets import make_shifted_domains
    >>> X, y, sample_domain = make_shifted_domains(random_state=0)
    >>> model = AutoAdaptClassifier().fit(X, y, sample_domain=sample_domain)
    >>> model.predict_proba(X[-3:]).shape
    (3, 2)
    >>> print(model.decisions_[-1])
    Of ... models tried, the result averages ...
    """

    def __init__(
        self,
        *,
        class_prior: Any = None,
        random_state: Any = 0,
        target_domain: Domain | None = None,
        domain_column: str | int | None = None,
        preprocessor: Any = None,
        unlabeled_label: Any = None,
        handle_unknown: str = "error",
    ) -> None:
        self.class_prior = class_prior
        self.random_state = random_state
        self.target_domain = target_domain
        self.domain_column = domain_column
        self.preprocessor = preprocessor
        self.unlabeled_label = unlabeled_label
        self.handle_unknown = handle_unknown

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, sample_domain: Any = None
    ) -> "AutoAdaptClassifier":
        """Choose and fit a model; the arguments are those of :meth:`EasyAdaptClassifier.fit`."""
        with self._unfitted_on_failure():
            X, rows = self._read_training_set(X, y, sample_domain, sample_weight)
            adaptation = self._adapt(X, rows, _read_class_prior(self.class_prior, self.classes_))
        pool = adaptation.pool
        self.class_prior_ = adaptation.shares
        self.pool_shares_ = None if pool is None else pool.shares
        self.pool_mismatch_ = pool is not None and pool.is_lopsided
        if self.pool_mismatch_:
            warnings.warn(
                "The unlabelled rows seem to have other class shares (pool_shares_) than the "
                "model is fitted for (class_prior_), and were treated accordingly. If new rows "
                "will be like the unlabelled ones, give their shares as class_prior=.",
                stacklevel=2,
            )
        return self

    def predict_proba(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Return calibrated probabilities of shape (n_samples, n_classes)."""
        return np.exp(self.predict_log_proba(X, sample_domain=sample_domain))

    def predict_log_proba(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Return the logarithm of :meth:`predict_proba`."""
        return log_softmax(per_class(self._linear_scores(X, sample_domain)), axis=1)


class AutoAdaptRegressor(RegressorMixin, _AutoAdapt):
    """A linear regressor for the target that needs no settings.

    It works as :class:`AutoAdaptClassifier` does, without bootstrapping. With many domains and
    no target, it is tuned for all of them.

    Parameters
    ----------
    random_state : int, RandomState instance or None, default=0
        Seeds the folds.
    target_domain, domain_column, preprocessor, unlabeled_label, handle_unknown
        See :ref:`convention-parameters`.

    Attributes
    ----------
    decisions_, candidates_, domains_, target_domain_, preprocessor_
        As in :class:`AutoAdaptClassifier`.

    Examples
    --------
    >>> from easyadapt import AutoAdaptRegressor
    >>> from easyadapt.datasets import make_shifted_domains
    >>> X, y, sample_domain = make_shifted_domains(task="regression", random_state=0)
    >>> model = AutoAdaptRegressor().fit(X, y, sample_domain=sample_domain)
    >>> model.coef_.shape == (X.shape[1],)
    True
    """

    def __init__(
        self,
        *,
        random_state: Any = 0,
        target_domain: Domain | None = None,
        domain_column: str | int | None = None,
        preprocessor: Any = None,
        unlabeled_label: Any = None,
        handle_unknown: str = "error",
    ) -> None:
        self.random_state = random_state
        self.target_domain = target_domain
        self.domain_column = domain_column
        self.preprocessor = preprocessor
        self.unlabeled_label = unlabeled_label
        self.handle_unknown = handle_unknown

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, sample_domain: Any = None
    ) -> "AutoAdaptRegressor":
        """Choose and fit a model; the arguments are those of :meth:`EasyAdaptClassifier.fit`."""
        with self._unfitted_on_failure():
            self._adapt(*self._read_training_set(X, y, sample_domain, sample_weight), None)
        return self

    def predict(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Return the outcome of each row, of shape (n_samples,)."""
        return self._linear_scores(X, sample_domain)[:, 0]


def _read_class_prior(class_prior: Any, classes: np.ndarray) -> np.ndarray | None:
    if class_prior is None:
        return None
    shares = class_prior
    if hasattr(shares, "items"):  # a dict, or a Series such as value_counts gives
        by_class = dict(shares.items())
        shares = [by_class.pop(label, np.nan) for label in classes.tolist()] + [0] * len(by_class)
    shares = as_floats("class_prior", shares)
    if shares.shape != classes.shape or not (shares > 0).all() or abs(shares.sum() - 1) > 0.011:
        raise ValueError(
            f"class_prior must give each of the classes {list_values(classes)} a share above 0, "
            f"summing to 1; got {class_prior!r}."
        )
    return shares / shares.sum()
