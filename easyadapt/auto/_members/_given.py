"""A user's own learner of a table, which gets the columns in the form that suits it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from easyadapt._core import meta, same_names
from easyadapt._resampling import per_class
from easyadapt._stored import stored_as
from easyadapt.auto._inputs import Inputs, as_index
from easyadapt.auto._member import Labels, Selection
from easyadapt.auto._members._table_learner import TableLearner
from easyadapt.auto._outcome import OutcomeScale

AS_PASSED, CODES, STRICT_CODES = "as passed", "codes", "codes without gaps"
ORDERED, FILLED, INDICATORS = "ordered", "ordered without gaps", "indicators"


@stored_as("given learner")
@dataclass(eq=False, repr=False)
class GivenLearner(TableLearner):
    """It sees the classes under their names and outcomes in their units, as it was tuned to."""

    most_rows: int = 2**62
    name: str = ""
    learner: Any = None
    scale: OutcomeScale | None = None

    def fit(self, data: Inputs, labels: Labels, warm_start: Any = None) -> "GivenLearner":
        self.classes_ = labels.rows.classes
        with self._named_on_failure():
            super().fit(data, labels)
        return self

    def scores(self, data: Inputs, rows: Selection = slice(None)) -> np.ndarray:
        with self._named_on_failure():
            return super().scores(data, rows)

    @contextmanager
    def _named_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise ValueError(
                f"The learner {self.name!r} in estimators= failed. Mend its settings or its input, "
                f"or take it out of the list. {type(error).__name__}: {error}"
            ) from error

    def _fit_rows(self, data: Inputs, y: np.ndarray, weights: np.ndarray) -> Any:
        learner = meta.configured(self.learner, self.random_state)
        meta.allow_new_levels(learner)  # the sources lack some of the target's
        self.form_, self.n_domains_ = choose_form(learner), int(data.domain.max()) + 1
        # Binning fails on a column without a value, such as one that only other rows have.
        self.columns_ = np.flatnonzero((~np.isnan(data.coded)).sum(axis=0) >= min(10, len(y)))
        given = {"sample_weight": weights if meta.takes_weights(learner) else None}
        X = self._features(data)
        if self.form_ in (CODES, STRICT_CODES):
            given |= meta.declare_categories(learner, data.is_category[self.columns_])
        if self.classes_ is not None:
            return meta.fit_classifier(learner, X, self.classes_[y], **given)
        return meta.fit_model(learner, X, y if self.scale is None else self.scale.back(y), **given)

    def _features(self, data: Inputs) -> Any:
        if self.form_ == AS_PASSED:
            return data.table.passed
        if self.form_ == INDICATORS:
            return np.hstack([data.linear, data.domain[:, None] == np.arange(self.n_domains_)])
        if self.form_ in (ORDERED, FILLED):
            X = data.ordered[:, self.columns_]
            return X if self.form_ == ORDERED else np.nan_to_num(X)
        X = data.coded[:, self.columns_]
        if self.form_ == STRICT_CODES:
            is_category = data.is_category[self.columns_]
            codes, X = as_index(X[:, is_category]), X.astype(object)
            X[:, is_category] = codes
        return X

    def _predict(self, data: Inputs) -> np.ndarray:
        X, model = self._features(data), self.model_
        if self.classes_ is None:
            said = np.reshape(model.predict(X), (len(data.domain), 1)).astype(float)
        elif hasattr(model, "predict_proba"):
            said = model.predict_proba(X)
        elif hasattr(model, "decision_function"):
            said = softmax(per_class(model.decision_function(X).reshape(len(data.domain), -1)), 1)
        else:
            said = np.ravel(model.predict(X))[:, None] == model.classes_
        if not np.isfinite(said).all():
            raise ValueError("It predicted NaN or infinity.")
        if self.classes_ is not None:
            return said @ same_names(np.asarray(model.classes_), self.classes_).astype(float)
        return said if self.scale is None else self.scale.of_predictions(said)


def choose_form(learner: Any) -> str:
    """How a table is best put to a learner."""
    if meta.reads_columns(learner):
        return AS_PASSED
    if setting := meta.category_setting(learner):
        return STRICT_CODES if setting == "cat_features" else CODES  # CatBoost takes whole numbers
    if hasattr(type(meta.final_step(learner)), "feature_importances_"):  # made of trees
        return ORDERED if meta.takes_nan(learner) else FILLED
    return INDICATORS
