"""A learner from the user's ``estimators``, which gets the columns in the form that suits it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from easyadapt._core import meta, same_names, split_column
from easyadapt._features import read_texts
from easyadapt._stored import stored_as
from easyadapt.auto._stacking import Labels, Selection, responses
from easyadapt.auto._tabular._inputs import Inputs, TableLearner, as_index
from easyadapt.auto._tabular._outcome import OutcomeScale

#: The forms in which a table is given, by the names under which they are saved.
AS_PASSED, TEXTS, INDICATORS = "as passed", "texts", "indicators"
CODES, STRICT_CODES, ORDERED, FILLED = "codes", "strict codes", "ordered", "filled"


@stored_as("given learner")
@dataclass(eq=False, repr=False)
class GivenLearner(TableLearner):
    """It sees the classes under their names and outcomes in their units, as it was tuned to."""

    most_rows: int = 2**62
    name: str = ""
    learner: Any = None
    #: The scale on which it gives its scores, in regression.
    scale: OutcomeScale | None = None
    #: The last column of the table as passed, if some learner refers to the domains by name.
    domain_column: str | None = None

    def fit(self, data: Inputs, labels: Labels, warm_start: Any = None) -> "GivenLearner":
        self.classes_, self.form_ = labels.rows.classes, choose_form(self.learner)
        if self.scale is not None:
            labels = replace(labels, y=Labels.of(labels.rows).y * (labels.weights > 0))
        name = self.domain_column
        self.drops_domain_ = name is not None and not meta.names_column(self.learner, name)
        with self._named_on_failure():
            super().fit(data, labels)
        return self

    def scores(self, data: Inputs, rows: Selection = slice(None)) -> np.ndarray:
        with self._named_on_failure():
            scores = super().scores(data, rows)
        return scores if self.scale is None else self.scale.of_predictions(scores)

    @contextmanager
    def _named_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            rows = "a fold" if self.uses_target else "the sources"
            lack = ", which may lack a class" * (self.classes_ is not None)
            form = "an array of numbers; after a FunctionTransformer() it would get your columns"
            if self.form_ in (AS_PASSED, TEXTS):
                form = "your columns, without the domain column unless a parameter names that"
            raise ValueError(
                f"The learner {self.name!r} in estimators= failed with {type(error).__name__}: "
                f"{error}\nIt learns from the rows of {rows}{lack}, as {form}. Mend it, or leave "
                "it out."
            ) from error

    def _fit_rows(self, data: Inputs, y: np.ndarray, weights: np.ndarray) -> Any:
        learner = meta.configured(self.learner, self.random_state)
        meta.allow_new_categories(learner)  # the sources lack some of the target's
        self.n_domains_ = int(data.domain.max()) + 1
        # Binning fails on a column without a value, such as one that only other rows have.
        self.columns_ = np.flatnonzero((~np.isnan(data.coded)).sum(axis=0) >= min(10, len(y)))
        given = {"sample_weight": weights if meta.takes_weights(learner) else None}
        X = self._features(data)
        if self.form_ in (CODES, STRICT_CODES):
            meta.declare_categories(learner, data.is_category[self.columns_])
        if self.classes_ is not None:
            return meta.fit_classifier(learner, X, self.classes_[y], self.classes_, **given)
        return meta.fit_model(learner, X, y, **given)

    def _features(self, data: Inputs) -> Any:
        if self.form_ in (AS_PASSED, TEXTS):
            X = split_column(data.table.passed, -1)[0] if self.drops_domain_ else data.table.passed
            return X if self.form_ == AS_PASSED else read_texts(X)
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
        method = meta.choose_method(self.model_, for_classes=self.classes_ is not None)
        output = np.asarray(meta.call_model(self.model_, str(method), self._features(data)))
        if output.dtype.kind == "f" and not np.isfinite(output).all():
            raise ValueError("It predicted NaN or infinity.")
        if self.classes_ is None:
            return output.reshape(len(data.domain), 1).astype(float)
        classes = np.asarray(self.model_.classes_)
        proba = responses.as_probabilities(
            output, responses.KINDS.get(str(method), responses.LABELS), classes
        )
        return proba @ same_names(classes, self.classes_).astype(float)


def choose_form(learner: Any) -> str:
    """How a table is best put to a learner."""
    if meta.reads_columns(learner):
        return TEXTS if meta.takes_text(learner) else AS_PASSED
    if parameter := meta.category_parameter(learner):
        return STRICT_CODES if parameter == "cat_features" else CODES  # CatBoost takes integers
    if hasattr(type(meta.final_step(learner)), "feature_importances_"):  # made of trees
        return ORDERED if meta.takes_nan(learner) else FILLED
    return INDICATORS
