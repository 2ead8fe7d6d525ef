"""What the two meta-estimators share: augmenting rows for a learner, and reading its weights."""

import warnings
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
    mean_outcome,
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
from easyadapt.augmentation._copies import label_copies
from easyadapt.augmentation._learners import (
    has_offset,
    needs_raw_outcome,
    obstacle_to_copies,
    settle_intercept,
    split_learner,
    stabilize_sgd,
    take_class_weight,
)
from easyadapt.augmentation._storage import (
    Size,
    augment,
    check_room,
    choose_sparse,
    ignores_storage,
)

#: Rows to predict are augmented about this many entries at a time.
_BATCH_ENTRIES = 2**23


def learner_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimators_", [self._plain_learner()])[0], method)


class AugmentingEstimator(MetaEstimatorMixin, LinearModel):
    """Fits one or more clones of a learner on augmented rows and copies."""

    __metadata_request__partial_fit: ClassVar = {"sample_domain": True, "sample_weight": True}

    _method_names = "EA", "EA++"
    _default_learner: ClassVar[type]
    multi_class: str
    estimators_: list[Any]
    _levels: Categories = {}  # noqa: RUF012 (replaced, never changed)

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        unlabeled_weight: float = 1.0,
        target_weight: float = 1.0,
        domain_scale: float | dict[Domain, float] = 1.0,
        fit_intercept: bool = True,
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
        self.sparse_output = sparse_output
        self.target_domain = target_domain
        self.domain_column = domain_column
        self.preprocessor = preprocessor
        self.unlabeled_label = unlabeled_label
        self.handle_unknown = handle_unknown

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
            The fitted estimator.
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

    def _partial_fit(
        self, X: Any, y: Any, sample_weight: Any, sample_domain: Any, domains: Any, classes: Any
    ) -> None:
        first = not hasattr(self, "estimators_")
        # A later batch is checked before anything is learnt from it, so the stream can go on.
        with self._unfitted_on_failure() if first else nullcontext():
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
                may_copy = bool(self.unlabeled_weight and 0 < rows.n_sources < len(rows.domains))
                self._start(learner, X, rows, may_copy and not obstacle_to_copies(learner))
            weights = weigh_rows(rows, self.target_weight, self.unlabeled_weight, class_weight)
            if not (weights[rows.labeled].any() or _has_copies(rows, weights)):
                return
            # Stochastic learners keep their weights in the type of the first rows that they saw.
            X = X.astype(self._dtype, copy=False)
            X, outcomes, weights = self._training_set(X, rows, weights)
            arguments: dict[str, Any] = {} if (weights == 1).all() else {"sample_weight": weights}
            if rows.classes is not None:
                arguments["classes"] = rows.classes if len(self.estimators_) == 1 else np.arange(2)
            for learner, outcome in zip(self.estimators_, outcomes, strict=True):
                learner.partial_fit(X, outcome, **arguments)

    def _check_parameters(self) -> None:
        check_shared_parameters(self)
        check_option("sparse_output", self.sparse_output, ("auto", True, False))
        check_option("multi_class", getattr(self, "multi_class", "ovr"), ("ovr", "multinomial"))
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

    def _needs_learner_per_class(self) -> bool:
        # With a copy per class, a one-vs-rest learner would settle at h_s - h_t = (2 - K) / K.
        return len(getattr(self, "classes_", ())) > 2 and self.multi_class == "ovr"

    def _start(self, learner: BaseEstimator, X: Any, rows: Rows, with_copies: bool) -> None:
        """Set up the clones of the learner, and the form of the matrix that they will get."""
        n_domains, n_features = len(self.domains_), X.shape[1]
        self.domain_scales_ = read_domain_scales(self.domain_scale, self.domains_)
        self._has_constant, self._dtype = self.fit_intercept, X.dtype.name
        n_learners = 1
        if rows.classes is None:
            self.y_offset_ = 0.0
            self._awaits_offset = self.fit_intercept and not needs_raw_outcome(learner)
        elif with_copies and self._needs_learner_per_class():
            n_learners = len(rows.classes)
        check_model_size(n_domains, n_features, n_learners)
        settle_intercept(learner, may_keep=self.fit_intercept and not with_copies)
        names = self._names or [None] * n_features
        repeat_parameters(learner, names, self._levels, n_features + self.fit_intercept, n_domains)
        self._is_sparse = sparse.issparse(X) or self.sparse_output
        if self._is_sparse == "auto":
            size = Size.of_training_set(X, rows, 2 * with_copies, self.fit_intercept)
            # scikit-learn's trees read categories from dense matrices only.
            needs_dense = self._levels and meta.find_parameters(learner, "categorical_features")
            self._is_sparse = not needs_dense and choose_sparse(learner, X, n_domains, size)
        self.estimators_ = [meta.unfitted_copy(learner) for _ in range(n_learners)]

    def _training_set(self, X: Any, rows: Rows, weights: np.ndarray) -> tuple[Any, Any, np.ndarray]:
        """The augmented rows with the copies, the ``y`` of each learner, and the rows' weights."""
        with_copies, is_split = _has_copies(rows, weights), len(self.estimators_) > 1
        if with_copies and (obstacle := obstacle_to_copies(self.estimators_[0])):
            name = type(meta.final_step(self._plain_learner())).__name__
            raise ValueError(
                f"EA++ cannot use unlabelled rows with {name}: {obstacle}. Set unlabeled_weight=0 "
                "for plain EA, or use a linear learner such as LinearSVC, LogisticRegression or "
                "Ridge."
            )
        if with_copies and not is_split and self._needs_learner_per_class():
            raise ValueError(
                "This model was started without unlabelled rows, so it has no learner for each "
                "class. Start a new one with partial_fit, or with fit on some unlabelled rows."
            )
        if rows.classes is None:  # one copy, with outcome 0 and twice the weight
            if self._awaits_offset and weights[rows.labeled].any():
                self.y_offset_, self._awaits_offset = mean_outcome(rows, weights), False
            outcomes: Iterable[np.ndarray] = [rows.y - self.y_offset_]
            copy_labels: np.ndarray = np.zeros(1)
            weights = weights * np.where(rows.labeled, 1, 2)
        else:
            outcomes = (rows.y == label for label in rows.classes) if is_split else [rows.y]
            copy_labels = np.arange(2) if is_split else rows.classes
        n_copies, as_sparse = len(copy_labels) * with_copies, bool(self._is_sparse)
        size = Size.of_training_set(X, rows, n_copies, self._has_constant)
        n_outputs = max(len(self.estimators_), len(getattr(self, "classes_", ())) - 1)
        check_room(size, n_outputs, as_sparse or sparse.issparse(X))
        layout = lay_out(rows, n_copies)
        labels = (label_copies(y, layout, copy_labels) for y in outcomes)
        return self._augment(X, layout, as_sparse), labels, weights[layout.positions]

    def _augment(self, X: Any, layout: Layout, as_sparse: bool) -> Any:
        X = augment(X, layout, self.domain_scales_, self._has_constant, as_sparse)
        if self._levels:
            unscale_categories(X, self._levels, self.domain_scales_)
        return X

    def _call_learners(self, method: str, X: Any, sample_domain: Any) -> list[np.ndarray]:
        X, codes = self._read_new_rows(X, sample_domain)
        as_sparse = bool(self._is_sparse)
        if as_sparse != sparse.issparse(X) and ignores_storage(self.estimators_[0]):
            as_sparse = sparse.issparse(X) or not np.isnan(X).any()  # forests take only dense NaN
        width = (len(self.domains_) + 1) * X.shape[1]
        step = len(codes) if as_sparse else max(1, _BATCH_ENTRIES // width)
        responses = []
        for batch in (slice(start, start + step) for start in range(0, len(codes), step)):
            part = X if step >= len(codes) else X[batch]
            part = part.toarray() if sparse.issparse(part) and not as_sparse else part
            part = self._augment(part, Layout.without_copies(codes[batch]), as_sparse)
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
