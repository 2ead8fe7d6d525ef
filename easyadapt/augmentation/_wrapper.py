"""What the two meta-estimators share: augmenting rows for a learner, and reading its weights."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from easyadapt._core import (
    Domain,
    Layout,
    LinearModel,
    Rows,
    check_model_size,
    check_option,
    check_shared_parameters,
    check_some_weight,
    column_names,
    find_head,
    lay_out,
    meta,
    read_domain_scales,
    read_weights,
    weigh_rows,
)
from easyadapt.augmentation._columns import (
    Categories,
    check_columns_can_be_followed,
    encode_categories,
    find_categories,
    repeat_parameters,
    unscale_categories,
)
from easyadapt.augmentation._learners import (
    has_offset,
    obstacle_to_copies,
    settle_intercept,
    split_learner,
    stabilize_sgd,
    take_class_weight,
)
from easyadapt.augmentation._storage import Size, check_room, choose_sparse, ignores_storage
from easyadapt.augmentation._transformers import augment

#: Rows to predict are augmented about this many entries at a time.
_BATCH_ENTRIES = 2**23


def learner_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimators_", [self._plain_learner()])[0], method)


class AugmentingEstimator(MetaEstimatorMixin, LinearModel, ABC):
    """Fits one or more clones of a learner on augmented rows and copies."""

    __metadata_request__partial_fit: ClassVar = {"sample_domain": True, "sample_weight": True}

    _method_names = "EA", "EA++"
    _default_learner: ClassVar[type]
    estimator: BaseEstimator
    unlabeled_weight: float
    target_weight: float
    domain_scale: float | dict[Domain, float]
    fit_intercept: bool
    sparse_output: bool | str
    estimators_: list[Any]
    _levels: Categories = {}  # noqa: RUF012 (replaced, never changed)

    @abstractmethod
    def _count_learners(self, with_copies: bool) -> int:
        """Start a new model, and say how many clones of the learner it needs."""

    @abstractmethod
    def _count_copies(self) -> int:
        """How many copies of an unlabelled row each source gets."""

    @abstractmethod
    def _outcomes(
        self, rows: Rows, layout: Layout, weights: np.ndarray
    ) -> tuple[Iterable[np.ndarray], np.ndarray]:
        """The ``y`` of each clone, and the weights of the laid-out rows."""

    def _plain_learner(self) -> Any:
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
            learner = split_learner(self._plain_learner(), self.domain_scale)[1]
            class_weight = take_class_weight(learner)
            weights = weigh_rows(rows, self.target_weight, self.unlabeled_weight, class_weight)
            check_some_weight(rows, weights)
            if not self._fit_learners(meta.unfitted_copy(learner), X, rows, weights):
                warnings.warn(
                    f"The unlabelled rows were left out: {type(meta.final_step(learner)).__name__} "
                    "has an intercept that cannot be switched off, gets centred features or is not "
                    "linear, so their copies would bias it. Set unlabeled_weight=0, or use a "
                    "linear learner with fit_intercept and no centring.",
                    stacklevel=2,
                )
                self._fit_learners(learner, X, rows, weights * rows.labeled)
        return self

    def _fit_learners(
        self, learner: BaseEstimator, X: Any, rows: Rows, weights: np.ndarray
    ) -> bool:
        """Start a model and fit it. Return false if copies have biased it."""
        with_copies = _has_copies(rows, weights)
        self._start(stabilize_sgd(learner) if with_copies else learner, X, rows, with_copies)
        X, outcomes, weights = self._training_set(X, rows, weights)
        fit = meta.fit_model if rows.classes is None else meta.fit_classifier
        self.estimators_ = [
            fit(unfitted, X, outcome, sample_weight=weights)
            for unfitted, outcome in zip(self.estimators_, outcomes, strict=True)
        ]
        return not (with_copies and has_offset(self.estimators_[0], X))

    def _partial_fit(self, *batch: Any) -> None:
        # A later batch is checked before anything is learnt from it, so the stream can go on.
        with nullcontext() if hasattr(self, "estimators_") else self._unfitted_on_failure():
            self._learn_batch(*batch)

    def _learn_batch(
        self, X: Any, y: Any, sample_weight: Any, sample_domain: Any, domains: Any, classes: Any
    ) -> None:
        first = not hasattr(self, "estimators_")
        self._check_parameters()
        learner = meta.unfitted_copy(self._plain_learner())
        class_weight = take_class_weight(learner)
        if class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all labels at once. For partial_fit, give the "
                "learner a dict of class weights."
            )
        X, rows = self._read_batch(X, y, sample_domain, sample_weight, domains, classes, first)
        if first:
            copies_may_come = bool(self.unlabeled_weight and 0 < rows.n_sources < len(rows.domains))
            self._start(learner, X, rows, copies_may_come and not obstacle_to_copies(learner))
        weights = weigh_rows(rows, self.target_weight, self.unlabeled_weight, class_weight)
        if not (weights[rows.labeled].any() or _has_copies(rows, weights)):
            return
        # Stochastic learners keep their weights in the type of the first rows that they saw.
        X = X.astype(self._dtype, copy=False)
        X, outcomes, weights = self._training_set(X, rows, weights)
        arguments: dict[str, Any] = {} if (weights == 1).all() else {"sample_weight": weights}
        if rows.classes is not None:
            arguments["classes"] = rows.classes if len(self.estimators_) == 1 else np.array([0, 1])
        for learner, outcome in zip(self.estimators_, outcomes, strict=True):
            learner.partial_fit(X, outcome, **arguments)

    def _check_parameters(self) -> None:
        check_shared_parameters(self)
        check_option("sparse_output", self.sparse_output, ("auto", True, False))
        learner, kind = self._plain_learner(), get_tags(self).estimator_type
        if not (meta.is_estimator(learner) and get_tags(learner).estimator_type == kind):
            raise ValueError(f"estimator must be a scikit-learn {kind}; got {learner!r}.")
        if get_tags(learner).input_tags.pairwise:
            raise ValueError("A precomputed kernel cannot be augmented. Give the learner features.")

    def _choose_preprocessor(self, X: Any) -> Any:
        first = split_learner(self._plain_learner(), self.domain_scale)[0]
        if not first:
            return self.preprocessor
        return Pipeline([("_preprocessor", self.preprocessor), *first][self.preprocessor is None :])

    def _fit_preprocessor(self, X: Any, rows: Rows | None) -> Any:
        learner = split_learner(self._plain_learner(), self.domain_scale)[1]
        check_columns_can_be_followed(learner)
        X = super()._fit_preprocessor(X, rows)
        self._levels, self._names = find_categories(learner, X), column_names(X)
        return X

    def _check_features(self, X: Any) -> Any:
        return encode_categories(X, self._levels, self)

    def _start(self, learner: BaseEstimator, X: Any, rows: Rows, with_copies: bool) -> None:
        """Set up the clones of the learner, and the form of the matrix that they will get."""
        n_domains, n_features = len(self.domains_), X.shape[1]
        self.domain_scales_ = read_domain_scales(self.domain_scale, self.domains_)
        self._has_constant, self._dtype = self.fit_intercept, X.dtype.name
        n_learners = self._count_learners(with_copies)
        check_model_size(n_domains, n_features, n_learners)
        settle_intercept(learner, may_keep=self.fit_intercept and not with_copies)
        width, names = n_features + self.fit_intercept, self._names
        repeat_parameters(learner, names, self._levels, n_features, width, n_domains + 1)
        self._is_sparse = sparse.issparse(X) or self.sparse_output
        if self._is_sparse == "auto":
            size = Size.of_training_set(X, rows, 2 * with_copies, self.fit_intercept)
            # scikit-learn's trees read categories from dense matrices only.
            needs_dense = self._levels and meta.find_parameters(learner, "categorical_features")
            self._is_sparse = not needs_dense and choose_sparse(learner, X, n_domains, size)
        self.estimators_ = [meta.unfitted_copy(learner) for _ in range(n_learners)]

    def _training_set(
        self, X: Any, rows: Rows, weights: np.ndarray
    ) -> tuple[Any, Iterable[np.ndarray], np.ndarray]:
        n_copies = 0
        if _has_copies(rows, weights):
            if obstacle := obstacle_to_copies(self.estimators_[0]):
                name = type(meta.final_step(self._plain_learner())).__name__
                raise ValueError(
                    f"EA++ cannot use unlabelled rows with {name}: {obstacle}. Set "
                    "unlabeled_weight=0 for plain EA, or use a linear learner such as LinearSVC, "
                    "LogisticRegression or Ridge."
                )
            n_copies = self._count_copies()
        size = Size.of_training_set(X, rows, n_copies, self._has_constant)
        n_classes = 0 if rows.classes is None else len(rows.classes)
        check_room(size, self.estimators_, n_classes, bool(self._is_sparse) or sparse.issparse(X))
        layout = lay_out(rows, n_copies)
        X = self._augment(
            X,
            layout.codes,
            bool(self._is_sparse),
            is_copy=layout.is_copy,
            positions=layout.positions,
        )
        return X, *self._outcomes(rows, layout, weights)

    def _augment(self, X: Any, codes: np.ndarray, as_sparse: bool, **layout: np.ndarray) -> Any:
        scales, constant = self.domain_scales_, self._has_constant
        X = augment(X, codes, scales, add_constant=constant, sparse_output=as_sparse, **layout)
        if self._levels:
            unscale_categories(X, self._levels, scales)
        return X

    def _call_learners(self, method: str, X: Any, sample_domain: Any) -> list[np.ndarray]:
        X, codes = self._read_new_rows(X, sample_domain)
        as_sparse = bool(self._is_sparse)
        if as_sparse != sparse.issparse(X) and ignores_storage(self.estimators_[0]):
            as_sparse = sparse.issparse(X) or not np.isnan(X).any()  # forests take only dense NaN
        width = (len(self.domains_) + 1) * X.shape[1]
        step = len(codes) if as_sparse else max(1, _BATCH_ENTRIES // width)
        responses = []
        for start in range(0, len(codes), step):
            part = X if step >= len(codes) else X[start : start + step]
            part = part.toarray() if sparse.issparse(part) and not as_sparse else part
            part = self._augment(part, codes[start : start + step], as_sparse)
            responses.append([meta.call_model(each, method, part) for each in self.estimators_])
        return [np.concatenate(parts) for parts in zip(*responses, strict=True)]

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
        coef, intercepts = map(
            np.concatenate, zip(*map(read_weights, self.estimators_), strict=True)
        )
        shared, *specific = np.split(coef, len(self.domains_) + 1, axis=1)
        pairs = zip(self.domain_scales_, specific, strict=True)
        h = np.stack([*(shared + scale * g for scale, g in pairs), shared])
        h = h if self._has_constant else np.pad(h, ((0, 0), (0, 0), (0, 1)))
        h[..., -1] += intercepts
        return h

    def _choose_head(self) -> tuple[Any, np.ndarray | None]:
        first, *others = self.estimators_
        head = find_head(first, one_vs_rest=bool(others))
        return head, self.classes_ if others else getattr(first, "classes_", None)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimators_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if meta.is_estimator(self._plain_learner()):
            meta.declare_input(tags, self._plain_learner())
        return tags


def _has_copies(rows: Rows, weights: np.ndarray) -> bool:
    return rows.n_sources > 0 and bool(weights[~rows.labeled].any())
