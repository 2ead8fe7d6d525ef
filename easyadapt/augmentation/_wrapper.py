"""What the two meta-estimators share: augmenting rows for a learner, and reading its weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import (
    MetaEstimatorMixin,
    clone,
    is_classifier,
    is_regressor,
)
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from easyadapt._core import (
    MAX_ARRAY_BYTES,
    Layout,
    LinearModel,
    Rows,
    check_model_size,
    check_numeric,
    check_option,
    check_shared_parameters,
    check_some_weight,
    lay_out,
    read_domain_scales,
    weigh_rows,
)
from easyadapt._core.meta import fit_model, is_estimator, takes_sparse
from easyadapt.augmentation._feature_maps import augment
from easyadapt.augmentation._learners import (
    check_takes_copies,
    obstacle_to_copies,
    prepare_learner,
    warn_if_offset,
)

#: From here on, at most a fifth of a dense augmented matrix is non-zero.
_DOMAINS_FOR_SPARSE_OUTPUT = 9


def learner_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimators_", [self._learner])[0], method)


class AugmentingEstimator(MetaEstimatorMixin, LinearModel, ABC):
    """Fits one or more clones of a learner on augmented rows and copies."""

    __metadata_request__partial_fit: ClassVar = {"sample_domain": True, "sample_weight": True}

    _default_learner: ClassVar[type]
    estimator: Any
    unlabeled_weight: float
    target_weight: float
    domain_scale: Any
    fit_intercept: bool
    sparse_output: bool | str

    @abstractmethod
    def _count_learners(self, with_copies: bool) -> int:
        """Start a new model, and say how many clones of the learner it needs."""

    @abstractmethod
    def _count_copies(self) -> int:
        """How many copies of an unlabelled row each source gets."""

    @abstractmethod
    def _outcomes(
        self, rows: Rows, layout: Layout, weights: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """The ``y`` of each clone, and the weights of the laid-out rows."""

    @property
    def _learner(self) -> Any:
        return self._default_learner() if self.estimator is None else self.estimator

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, sample_domain: Any = None
    ) -> "AugmentingEstimator":
        """Fit the learner on the augmented rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Stacked rows of all domains.
        y : array-like of shape (n_samples,)
            Labels, missing (NaN or ``None``) on unlabelled target rows.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight of each row, unlabelled ones included.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            Domain of each row.

        Returns
        -------
        self
        """
        with self._unfitted_on_failure():
            self._check_parameters()
            X, rows = self._read_training_set(X, y, sample_domain, sample_weight)
            learner, class_weight = prepare_learner(self._learner)
            weights = weigh_rows(rows, self.target_weight, self.unlabeled_weight, class_weight)
            check_some_weight(rows, weights)
            with_copies = _has_copies(rows, weights)
            self._start(learner, X, with_copies)
            X, outcomes, weights = self._training_set(X, rows, weights)
            for learner, outcome in zip(self.estimators_, outcomes, strict=True):
                fit_model(learner, X, outcome, sample_weight=weights)
            if with_copies:
                warn_if_offset(self.estimators_[0], X)
        return self

    def _partial_fit(
        self, X: Any, y: Any, sample_weight: Any, sample_domain: Any, domains: Any, classes: Any
    ) -> None:
        first = not hasattr(self, "estimators_")
        # A later batch is checked before anything is learnt from it, so the stream can go on.
        with self._unfitted_on_failure() if first else nullcontext():
            self._learn_batch(X, y, sample_weight, sample_domain, domains, classes, first)

    def _learn_batch(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        sample_domain: Any,
        domains: Any,
        classes: Any,
        first: bool,
    ) -> None:
        self._check_parameters()
        learner, class_weight = prepare_learner(self._learner)
        if class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all labels at once. For partial_fit, give the "
                "learner a dict of class weights."
            )
        X, rows = self._read_batch(X, y, sample_domain, sample_weight, domains, classes, first)
        if first:
            copies_may_come = bool(self.unlabeled_weight and 0 < rows.n_sources < len(rows.domains))
            self._start(learner, X, copies_may_come and not obstacle_to_copies(learner))
        weights = weigh_rows(rows, self.target_weight, self.unlabeled_weight, class_weight)
        if not (weights[rows.labeled].any() or _has_copies(rows, weights)):
            return
        # Stochastic learners keep their weights in the type of the first rows that they saw.
        X = X.astype(self._dtype, copy=False)
        X, outcomes, weights = self._training_set(X, rows, weights)
        arguments: dict[str, Any] = {} if (weights == 1).all() else {"sample_weight": weights}
        if rows.classes is not None:
            arguments["classes"] = rows.classes if len(outcomes) == 1 else np.array([0, 1])
        for learner, outcome in zip(self.estimators_, outcomes, strict=True):
            learner.partial_fit(X, outcome, **arguments)

    def _check_parameters(self) -> None:
        check_shared_parameters(self)
        check_option("sparse_output", self.sparse_output, ("auto", True, False))
        kind, fits = (
            ("classifier", is_classifier) if is_classifier(self) else ("regressor", is_regressor)
        )
        learner = self._learner
        if (
            isinstance(learner, type)
            or not hasattr(learner, "__sklearn_tags__")
            or not fits(learner)
        ):
            raise ValueError(f"estimator must be a scikit-learn {kind}; got {learner!r}.")

    def _check_features(self, X: Any) -> Any:
        return check_numeric(X, self, allow_nan=True)  # whether NaN will do is for the learner

    def _start(self, learner: Any, X: Any, with_copies: bool) -> None:
        self.domain_scales_ = read_domain_scales(self.domain_scale, self.domains_)
        n_learners = self._count_learners(with_copies)
        check_model_size(len(self.domains_), X.shape[1], n_learners)
        self.estimators_ = [clone(learner) for _ in range(n_learners)]
        self._has_constant, self._dtype = self.fit_intercept, X.dtype.name
        self._is_sparse = self.sparse_output
        if self.sparse_output == "auto":
            n_domains = len(self.domains_)
            self._is_sparse = sparse.issparse(X) or (
                (
                    n_domains >= _DOMAINS_FOR_SPARSE_OUTPUT
                    or X.nbytes * n_domains > MAX_ARRAY_BYTES / 8
                )
                and takes_sparse(learner)
                and not np.isnan(X).any()
            )

    def _training_set(
        self, X: Any, rows: Rows, weights: np.ndarray
    ) -> tuple[Any, list[np.ndarray], np.ndarray]:
        n_copies = 0
        if _has_copies(rows, weights):
            check_takes_copies(self.estimators_[0])
            n_copies = self._count_copies()
        layout = lay_out(rows, n_copies)
        X = self._augment(X, layout.codes, is_copy=layout.is_copy, positions=layout.positions)
        return X, *self._outcomes(rows, layout, weights)

    def _augment(self, X: Any, codes: np.ndarray, **layout: np.ndarray) -> Any:
        return augment(
            X,
            codes,
            self.domain_scales_,
            add_constant=self._has_constant,
            sparse_output=bool(self._is_sparse),
            **layout,
        )

    def _ask_learners(self, method: str, X: Any, sample_domain: Any) -> list[np.ndarray]:
        X = self._augment(*self._read_new_rows(X, sample_domain))
        return [getattr(learner, method)(X) for learner in self.estimators_]

    @property
    def estimator_(self) -> Any:
        """The fitted learner, unless there is one for each class."""
        check_is_fitted(self)
        if len(self.estimators_) > 1:
            raise AttributeError("There is one learner for each class: see estimators_.")
        return self.estimators_[0]

    @property
    def _weights(self) -> np.ndarray:  # type: ignore[override]
        """hⱼ = g_c + sⱼ gⱼ for each domain, then g_c alone; only a linear learner has them."""
        parts = [learner.coef_ for learner in self.estimators_]
        coef = np.vstack([part.toarray() if sparse.issparse(part) else part for part in parts])
        shared, *specific = np.split(coef, len(self.domains_) + 1, axis=1)
        pairs = zip(self.domain_scales_, specific, strict=True)
        h = np.stack([*(shared + scale * g for scale, g in pairs), shared])
        own = np.hstack([getattr(learner, "intercept_", 0.0) for learner in self.estimators_])
        h = h if self._has_constant else np.pad(h, ((0, 0), (0, 0), (0, 1)))
        h[..., -1] += own
        return h

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimators_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if is_estimator(self._learner):
            accepts = get_tags(self._learner).input_tags
            tags.input_tags.sparse = accepts.sparse
            tags.input_tags.allow_nan = accepts.allow_nan
            tags.input_tags.positive_only = accepts.positive_only
        return tags


def _has_copies(rows: Rows, weights: np.ndarray) -> bool:
    return rows.n_sources > 0 and bool(weights[~rows.labeled].any())
