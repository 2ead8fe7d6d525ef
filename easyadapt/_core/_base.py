"""What every estimator shares: reading ``X`` and its domains, and scoring."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, r2_score
from sklearn.svm import LinearSVC
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from easyadapt._core import meta
from easyadapt._core._checks import check_numeric, check_option, check_sample_weight, list_values
from easyadapt._core._containers import (
    as_one_column,
    as_rows,
    column_names,
    count_rows,
    frame_library,
    is_frame,
    is_missing,
    split_column,
    without_saved_index,
)
from easyadapt._core._domains import (
    Domain,
    encode_domains,
    find_domains,
    locate_domain_column,
    order_domains,
    split_domain_column,
)
from easyadapt._core._labels import check_comparable, check_no_sentinel, read_classes, read_labels
from easyadapt._core._names import read_records
from easyadapt._core._preprocessing import apply_preprocessor, fit_preprocessor
from easyadapt._core._rows import Rows, read_batch, read_rows
from easyadapt._stored import Stored

_DOMAINS = {"sample_domain": True}
_DOMAINS_AND_WEIGHTS = {"sample_domain": True, "sample_weight": True}


class DomainReader(Stored, BaseEstimator):
    """Separates ``X`` from its domain column, and checks later inputs against the first."""

    __metadata_request__fit: ClassVar = _DOMAINS

    target_domain: Domain | None
    domain_column: str | int | None
    unlabeled_label: Any
    handle_unknown: str
    domains_: np.ndarray
    target_domain_: Domain | None

    _numbered_columns: list[Any] | None = None  # names that scikit-learn does not keep
    _frame_library: str | None = None  # set if the features were one column of a frame

    @contextmanager
    def _unfitted_on_failure(self) -> Iterator[None]:
        """Guard a fit, so that old weights are never read with new domains or classes."""
        try:
            yield
        except BaseException:
            # Not rolled back, since the earlier steps of a Pipeline have been refitted by now.
            self._forget_fit()
            raise

    def _forget_fit(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _as_first_rows(self, X: Any) -> Any:
        """``as_rows``; a list of dicts becomes a frame, unless a user's step may want the dicts."""
        steps = (getattr(self, name, None) for name in ("preprocessor", "estimator"))
        first = next(filter(meta.is_estimator, steps), None)
        if isinstance(self.domain_column, str) or first is None or not meta.may_read_dicts(first):
            X = read_records(X)
        return as_rows(X)

    def _as_later_rows(self, X: Any) -> Any:
        """``as_rows``; a list of dicts becomes a frame, if fit saw one."""
        if seen := self._numbered_columns or list(getattr(self, "feature_names_in_", ())):
            domain = None if self._domain_position is None else seen[self._domain_position]
            X = read_records(X, seen, (domain, self.target_domain_))
        return as_rows(X)

    def _split_first_input(self, X: Any, sample_domain: Any) -> tuple[Any, Any]:
        check_option("handle_unknown", self.handle_unknown, ("error", "shared"))
        X = without_saved_index(self._as_first_rows(X))
        self.__dict__.pop("n_features_in_", None)  # texts have no columns to overwrite it with
        validate_data(self, _for_validation(X), skip_check_array=True)
        self._numbered_columns = None if _has_only_names(X) else column_names(X)
        column = self.domain_column
        self._domain_position = None if column is None else locate_domain_column(X, column)
        X, sample_domain = split_domain_column(X, self._domain_position, sample_domain)
        self._frame_library = frame_library(X) if len(column_names(X)) == 1 else None
        return X, sample_domain

    def _split_later_input(self, X: Any, sample_domain: Any) -> tuple[Any, Any]:
        X = without_saved_index(self._as_later_rows(X), keep=getattr(self, "feature_names_in_", ()))
        position = self._domain_position
        if not hasattr(self, "n_features_in_"):
            return _as_flat(X), sample_domain
        seen = self._numbered_columns or list(getattr(self, "feature_names_in_", ()))
        features = [name for place, name in enumerate(seen) if place != position]
        if self.n_features_in_ - (position is not None) == 1 and _is_column_of_text(X):
            if position is not None and hasattr(X, "iloc") and list(X.index[:3]) == seen:
                raise ValueError("X is one row as a Series. Pass a frame, as X.iloc[[i]] gives.")
            return as_one_column(X, next(iter(features), None), self._frame_library), sample_domain
        given = column_names(X)
        # Numbers alone name no column, though the same ones in another order are a mistake.
        is_named = any(isinstance(name, str) for name in seen)
        if given and seen and (is_named or set(given) in (set(seen), set(features))):
            if position is not None and seen[position] not in given:
                _check_names(given, features)
                return X, sample_domain
            if self._numbered_columns:
                _check_names(given, seen)
        if getattr(X, "ndim", 2) == 1:
            raise ValueError(
                f"X is one-dimensional, but fit saw {self.n_features_in_} columns. Reshape your "
                "data to one row per sample."
            )
        if seen or given or getattr(X, "shape", ())[1:] != (self.n_features_in_,):
            validate_data(self, _for_validation(X), reset=False, skip_check_array=True)
        return split_domain_column(X, position, sample_domain)

    def _encode_domains(self, sample_domain: Any, n_rows: int) -> np.ndarray:
        return encode_domains(
            sample_domain, n_rows, self.domains_, self.target_domain_, self.handle_unknown
        )

    def _input_feature_names(self, n_features: int, given: Any = None) -> np.ndarray:
        """The names of the input columns, without the domain column."""
        position = self._domain_position
        default = [f"x{i}" for i in range(n_features + (position is not None))]
        names = np.asarray(getattr(self, "feature_names_in_", default), dtype=object)
        if given is not None:
            if hasattr(self, "feature_names_in_") and list(given) != list(names):
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(given) != len(names):
                raise ValueError(f"input_features should have length equal to {len(names)}.")
            names = np.asarray(given, dtype=object)
        return names if position is None else np.delete(names, position)


class DomainEstimator(DomainReader):
    """What classifiers and regressors share. Put scikit-learn's mixin before it."""

    __metadata_request__fit: ClassVar = _DOMAINS_AND_WEIGHTS
    __metadata_request__score: ClassVar = _DOMAINS_AND_WEIGHTS
    __metadata_request__predict: ClassVar = _DOMAINS
    __metadata_request__decision_function: ClassVar = _DOMAINS
    __metadata_request__predict_proba: ClassVar = _DOMAINS
    __metadata_request__predict_log_proba: ClassVar = _DOMAINS

    preprocessor: Any
    #: The standard methods of a comparison that this estimator is, by their names there.
    _method_names: tuple[str, ...] = ()
    _is_multilabel = False
    _label_names: tuple[Any, ...] = ()  # if several labels came as a frame
    _preprocessed: Any = None  # the names or the number of the columns that the preprocessor made

    def __init_subclass__(cls, **kwargs: Any) -> None:
        # The mixins come first, and their score knows neither domains nor missing labels.
        if cls.score in (ClassifierMixin.score, RegressorMixin.score):
            cls.score = DomainEstimator.score  # type: ignore[method-assign]
        super().__init_subclass__(**kwargs)

    def __sklearn_clone__(self) -> Any:
        """Also copy the learners that ``clone`` refuses."""
        learners = {k: v for k, v in vars(self).items() if k in ("estimator", "estimators")}
        bare: Any = object.__new__(type(self))
        vars(bare).update(vars(self), **dict.fromkeys(learners))
        twin = BaseEstimator.__sklearn_clone__(bare)
        vars(twin).update(meta.unfitted_copy(learners))
        return twin

    def _split_steps(self) -> tuple[list[Any], Any]:
        """For a comparison: the feature steps that all methods share, and a clone without them."""
        if steps := meta.steps_of(getattr(self, "preprocessor", None)):
            return steps, meta.unfitted_copy(self).set_params(preprocessor=None)
        return [], self

    def _plain_learner(self) -> Any:
        """For a comparison: the learner inside this estimator, or the nearest to it."""
        return LinearSVC() if is_classifier(self) else Ridge()

    def _reads_as_table(self, X: Any) -> bool:
        """For a comparison: whether it finds the kind of each column of ``X`` itself."""
        return False

    def _read_training_set(
        self, X: Any, y: Any, sample_domain: Any, sample_weight: Any
    ) -> tuple[Any, Rows]:
        """Return the features and each row's role."""
        X, rows = self._read_rows(X, y, sample_domain, sample_weight=sample_weight)
        return self._check_features(self._fit_preprocessor(X, rows)), rows

    def _read_rows(self, X: Any, y: Any, sample_domain: Any, **per_row: Any) -> tuple[Any, Rows]:
        """Return ``X`` without its domain column; set ``domains_``, ``classes_`` and the like."""
        X, sample_domain = self._split_first_input(X, sample_domain)
        rows = read_rows(
            count_rows(X),
            y,
            sample_domain,
            task=meta.task_of(self),
            target_domain=self.target_domain,
            unlabeled_label=self.unlabeled_label,
            multi_label=is_classifier(self) and get_tags(self).classifier_tags.multi_label,
            estimator=self,
            **per_row,
        )
        self.domains_, self.target_domain_ = rows.domains, rows.target
        if rows.classes is not None:
            self.classes_, self._is_multilabel = rows.classes, rows.is_multilabel
        if rows.is_multilabel:
            self._label_names = tuple(column_names(y))
        return X, rows

    def _read_batch(
        self,
        X: Any,
        y: Any,
        sample_domain: Any,
        sample_weight: Any,
        domains: Any,
        classes: Any,
        first: bool,
    ) -> tuple[Any, Rows]:
        """Like ``_read_training_set``, for one batch of a stream that ``first`` declares."""
        if first:
            if meta.needs_fitting(self.preprocessor):
                raise ValueError(
                    "partial_fit would fit the preprocessor on the first batch alone. Use one that "
                    "needs no fitting (HashingVectorizer), or a fitted one in FrozenEstimator."
                )
            X, sample_domain = self._split_first_input(X, sample_domain)
            X = self._check_features(self._fit_preprocessor(X, None))
            if domains is None:
                found = find_domains(sample_domain, count_rows(X), self.target_domain)
                self.domains_, self.target_domain_, _ = found
            else:
                self.domains_, self.target_domain_ = order_domains(domains, self.target_domain)
            if is_classifier(self):
                self.classes_ = read_classes(classes)
        else:
            X, sample_domain = self._read_features(X, sample_domain)
            if domains is not None:
                domains = order_domains(domains, self.target_domain_)[0]
                _check_unchanged("domains", domains, self.domains_)
            if classes is not None:
                _check_unchanged("classes", read_classes(classes), self.classes_)
        return X, read_batch(
            count_rows(X),
            y,
            sample_domain,
            domains=self.domains_,
            target=self.target_domain_,
            classes=getattr(self, "classes_", None),
            unlabeled_label=self.unlabeled_label,
            sample_weight=sample_weight,
        )

    def _read_features(self, X: Any, sample_domain: Any) -> tuple[Any, Any]:
        check_is_fitted(self)
        X, sample_domain = self._split_later_input(X, sample_domain)
        X = apply_preprocessor(self.preprocessor_, self._preprocessed, X)
        return self._check_features(X), sample_domain

    def _read_new_rows(self, X: Any, sample_domain: Any) -> tuple[Any, np.ndarray]:
        """Return the features of rows to predict, and their domain codes."""
        X, sample_domain = self._read_features(X, sample_domain)
        return X, self._encode_domains(sample_domain, count_rows(X))

    def _check_features(self, X: Any) -> Any:
        """Convert preprocessed features to what the method works on."""
        return check_numeric(X, self)

    def _choose_preprocessor(self, X: Any) -> Any:
        """The transformer to clone and fit on ``X``, whose domain column is gone; or ``None``."""
        return self.preprocessor

    def _fit_preprocessor(self, X: Any, rows: Rows | None) -> Any:
        preprocessor = self._choose_preprocessor(X)
        self.preprocessor_, self._preprocessed, X = fit_preprocessor(preprocessor, X, rows)
        return X

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sample_domain: Any = None
    ) -> float:
        """Return the accuracy, or R² for a regressor, on the labelled rows.

        With several labels per row, a row counts as right if all of them are.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows to predict.
        y : array-like of shape (n_samples,)
            True labels. Rows whose label is missing are skipped.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight of each row.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            Domain of each row; the target by default.

        Returns
        -------
        float
            The accuracy or R². Higher is better, and 1 is perfect.
        """
        predicted = self.predict(X, sample_domain=sample_domain)
        return self._score_predictions(predicted, y, sample_weight, self.unlabeled_label)

    def _score_predictions(
        self, predicted: np.ndarray, y: Any, sample_weight: Any, unlabeled_label: Any
    ) -> float:
        labeled, labels = read_labels(
            y,
            len(predicted),
            meta.task_of(self),
            unlabeled_label,
            multi_label=self._is_multilabel,
            classes=getattr(self, "classes_", ()),
        )
        if not labeled.any():
            raise ValueError("Every label in y is missing, so there is nothing to score.")
        weights = check_sample_weight(sample_weight, len(predicted))[labeled]
        if not weights.any():
            raise ValueError("sample_weight is zero on all labelled rows; one must be non-zero.")
        if labels.shape[1:] != predicted.shape[1:]:
            raise ValueError(
                f"y has shape {np.shape(y)}, but the model predicts {predicted.shape[1]} labels "
                "for each row. Give a 0/1 matrix with the columns that fit saw."
            )
        names = tuple(column_names(y))
        if names != self._label_names and set(names) == set(self._label_names):
            raise ValueError(
                f"y has its labels in another order than in fit: {list_values(self._label_names)}."
            )
        if is_classifier(self) and not self._is_multilabel:
            check_comparable(labels, self.classes_)
        elif not is_classifier(self):
            check_no_sentinel(labels)
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(labels, predicted[labeled], sample_weight=weights))


def _check_names(given: list[Any], expected: list[Any]) -> None:
    if given != expected:
        raise ValueError(
            f"X has the columns {list_values(given)}, but the feature names seen in fit are "
            f"{list_values(expected)}, in that order."
        )


def _has_only_names(X: Any) -> bool:
    return all(isinstance(name, str) for name in column_names(X))


def _for_validation(X: Any) -> Any:
    """What scikit-learn can count the columns of, without tripping over their names."""
    if isinstance(X, list) and X and isinstance(X[0], list):
        if len({len(row) for row in X if isinstance(row, list)}) > 1:
            return [""]  # lists of tokens, not rows of a table
    elif not _has_only_names(X):
        return np.empty((0, X.shape[1]))
    return X


def _is_column_of_text(X: Any) -> bool:
    is_flat = isinstance(X, list) or len(X.shape) == 1
    return is_flat and (any(isinstance(value, str) for value in X) or all(map(is_missing, X)))


def _as_flat(X: Any) -> Any:
    """Give a model that was fitted on one value per row the same, also from a table."""
    if not (is_frame(X) or (isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OU")):
        return X
    if X.shape[1] != 1:
        raise ValueError(
            f"X has {X.shape[1]} columns, but fit saw one value per row. Pass that column alone."
        )
    return split_column(X, 0)[1]


def _check_unchanged(name: str, given: np.ndarray, declared: np.ndarray) -> None:
    if set(given.tolist()) != set(declared.tolist()):
        raise ValueError(
            f"{name} is not the same as on the first call ({list_values(declared)}). To change "
            "them, start a new estimator."
        )
