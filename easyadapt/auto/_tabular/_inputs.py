"""The learners of a table, and what they read: its encoding, domains and label summaries."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, cast

import numpy as np
from sklearn.linear_model import Ridge

from easyadapt._core import Rows
from easyadapt._features import EncodedTable
from easyadapt._resampling import Fold
from easyadapt._stored import stored_as
from easyadapt.auto._stacking import Labels, Member, Selection

#: Domain codes for trees. The target's is 0; the smallest sources share the last but one.
_UNKNOWN_DOMAIN = 254
#: A category's code fits a byte, whose last value means missing.
N_CODES, _MISSING = 256, 255
_MOST_ROWS_FOR_WORDS = 50_000
#: A probability is never taken to be below this, since a forest's zeros would be infinite odds.
_FLOOR = 0.003


@dataclass(frozen=True)
class Inputs:
    """The same rows for each kind of learner."""

    table: EncodedTable
    coded: np.ndarray  # numbers and category codes; the last two columns tell the domain
    ordered: np.ndarray  # the same, with each category replaced by its effect on the outcome
    linear: np.ndarray  # scaled and one-hot columns, without the domain
    domain: np.ndarray  # 0 for the target, which in `Rows.codes` comes last
    is_category: np.ndarray  # for each column of `coded`
    #: The shared learners' scores, (rows, outputs, learners); NaN for a row that all have seen.
    shared: np.ndarray
    #: For fitting: the labelled rows at random, the target's first; and what each column matters.
    order: np.ndarray = field(default_factory=lambda: np.arange(0))
    importances: np.ndarray | None = None
    measurements: Any = None  # for the aligned model's fits, if it is a member

    @property
    def is_target(self) -> np.ndarray:
        return self.domain == 0

    def order_for(self, labels: Labels) -> np.ndarray:
        """``order``, and then the rows with an inferred label."""
        return np.r_[self.order, np.flatnonzero((labels.weights > 0) & ~labels.rows.labeled)]

    def take(self, rows: np.ndarray | slice) -> "Inputs":
        per_row = self.coded[rows], self.ordered[rows], self.linear[rows], self.domain[rows]
        return Inputs(
            self.table.take(rows),
            *per_row,
            self.is_category,
            self.shared[rows],
            importances=self.importances,
        )


@stored_as("space")
@dataclass(frozen=True)
class Space:
    """Places rows so that their distance counts the columns that matter, and not the domain."""

    center: np.ndarray
    spread: np.ndarray
    stretch: np.ndarray

    @classmethod
    def fit(cls, ordered: np.ndarray, importances: np.ndarray | None) -> "Space":
        values = np.ma.masked_invalid(ordered[:, :-2].astype(float))
        squares = (
            np.ones(values.shape[1])
            if importances is None
            else np.abs(importances[:-2]) ** 0.7 + 1e-9
        )
        spread = np.maximum(values.std(axis=0).filled(1), 1e-6)
        return cls(values.mean(axis=0).filled(0), spread, np.sqrt(squares / squares.sum()))

    def transform(self, ordered: np.ndarray) -> np.ndarray:
        standard = np.nan_to_num((ordered[:, :-2] - self.center) / self.spread)
        return np.clip(standard, -4, 4) * self.stretch


@stored_as("input maker")
@dataclass(frozen=True)
class InputMaker:
    """Makes the ``Inputs`` of new rows."""

    domain_codes: np.ndarray  # for each entry of domains_, then for an unknown domain
    is_category: np.ndarray  # for each column of Inputs.coded
    effects: dict[int, np.ndarray]  # for each categorical column, a number for each code
    word_weights: np.ndarray  # (wide columns, summaries)

    def make(
        self, table: EncodedTable, codes: np.ndarray, summaries: np.ndarray | None = None
    ) -> Inputs:
        summaries = table.wide @ self.word_weights if summaries is None else summaries
        domain = self.domain_codes[codes]
        coded = np.column_stack([table.trees, summaries.astype("f4"), domain == 0, domain])
        ordered = coded.copy()
        for column, effects in self.effects.items():
            ordered[:, column] = effects[as_index(coded[:, column])]
        linear = (
            np.hstack([table.narrow, summaries], dtype="f4") if summaries.size else table.narrow
        )
        return Inputs(table, coded, ordered, linear, domain, self.is_category, coded[:, :0, None])


def fit_inputs(
    table: EncodedTable,
    is_category: np.ndarray,
    rows: Rows,
    outcomes: np.ndarray,
    folds: list[Fold],
    validation: list[Fold],
) -> tuple[InputMaker, Inputs]:
    """``outcomes`` has one column, or one for each class.

    ``folds`` test all labelled rows, and ``validation`` those that the members are compared on.
    """
    codes, n_sources, weights = rows.codes, rows.n_sources, rows.weights * rows.labeled
    by_size = np.argsort(-np.bincount(codes, minlength=n_sources + 1)[:n_sources], kind="stable")
    domain_codes = np.zeros(n_sources + 2, np.uint8)
    domain_codes[by_size] = np.minimum(1 + np.arange(n_sources), _UNKNOWN_DOMAIN - 1)
    domain_codes[-1] = _UNKNOWN_DOMAIN
    centered = outcomes - np.average(outcomes, axis=0, weights=weights)
    word_weights, summaries = _summarize_words(table.wide, centered, weights, folds)
    n_numbers = table.trees.shape[1] - len(is_category) + summaries.shape[1] + 1
    is_category = np.r_[is_category, np.zeros(n_numbers, bool), True]
    maker = InputMaker(domain_codes, is_category, {}, word_weights)
    coded = maker.make(table, codes, summaries).coded
    # Only the sources order the categories, and no held-out label shapes the row that has it.
    of_sources, effects, ordered = weights * (codes < n_sources), {}, coded.copy()
    for column in np.flatnonzero(is_category).tolist():
        categories = as_index(coded[:, column])
        effects[column], direction = _category_effects(categories, outcomes, of_sources)
        ordered[:, column] = effects[column][categories]
        for fold in validation:
            if of_sources[~fold.train].any():
                of_fold = _category_effects(
                    categories, outcomes, of_sources * fold.train, direction
                )[0]
                ordered[fold.test, column] = of_fold[categories[fold.test]]
    maker = replace(maker, effects=effects)
    return maker, replace(maker.make(table, codes, summaries), ordered=ordered)


def as_index(codes: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(codes), _MISSING, codes).astype(np.uint8)


def category_means(
    codes: np.ndarray, centered: np.ndarray, weights: np.ndarray, prior_rows: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each category's mean outcomes, shrunk toward zero as by so many rows; and its weight."""
    totals = np.bincount(codes, weights, N_CODES)[:, None]
    sums = np.column_stack([np.bincount(codes, weights * y, N_CODES) for y in centered.T])
    return sums / (totals + prior_rows), totals


def _category_effects(
    codes: np.ndarray,
    outcomes: np.ndarray,
    weights: np.ndarray,
    direction: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each category's shrunken mean outcome, along a direction, by default the main one."""
    centered = outcomes - weights @ outcomes / (weights.sum() or 1)
    means, totals = category_means(codes, centered, weights, prior_rows=10)
    if direction is None:
        direction = np.linalg.svd(means * np.sqrt(totals), full_matrices=False)[2][0]
    # The last term keeps apart the categories of which the sources know nothing.
    return means @ direction + 1e-3 * np.log1p(np.arange(N_CODES)), direction


def _summarize_words(
    wide: Any, centered: np.ndarray, weights: np.ndarray, folds: list[Fold]
) -> tuple[np.ndarray, np.ndarray]:
    """Ridge scores of words and large categories, whose columns are too many for trees.

    Returns the weights for new rows, and for each training row the score of a fit without it.
    """
    if not wide.shape[1] or len(folds) < 2:
        return np.zeros((wide.shape[1], 0)), np.zeros((len(weights), 0))
    outcomes = centered[:, 1:] if centered.shape[1] == 2 else centered
    outcomes = outcomes / (np.sqrt(outcomes[weights > 0].var(axis=0).mean()) or 1.0)
    word_weights, summaries = np.zeros((wide.shape[1], outcomes.shape[1])), np.zeros_like(outcomes)
    for fold in folds:
        train = np.flatnonzero(fold.train & (weights > 0))
        train = train[:: -(-len(train) // _MOST_ROWS_FOR_WORDS)]
        ridge = Ridge(alpha=2, fit_intercept=False, solver="lsqr", tol=1e-2)
        coef = ridge.fit(wide[train], outcomes[train], weights[train]).coef_
        coef = coef.reshape(outcomes.shape[1], -1).T
        word_weights += coef / len(folds)
        summaries[fold.test] = wide[fold.test] @ coef
    summaries[weights == 0] = wide[weights == 0] @ word_weights
    return word_weights, summaries


def as_log_odds(proba: np.ndarray) -> np.ndarray:
    """One column for two classes, or else centred logarithms."""
    logs = np.log(proba + _FLOOR * min(1, 4 / proba.shape[1]))
    return np.diff(logs) if logs.shape[1] == 2 else logs - logs.mean(axis=1, keepdims=True)


@dataclass(eq=False, repr=False)
class TableLearner(Member):
    """Fits a model to a bounded sample, or a constant if the labels do not vary."""

    uses_target: bool = True
    most_rows: int = 20_000
    random_state: int = 0

    gives_log_odds: ClassVar = True
    #: How much each column of ``Inputs.ordered`` matters, if the model can tell.
    importances_ = cast(np.ndarray | None, None)
    model_ = cast(Any, None)

    def quicker(self) -> "TableLearner":
        """A form that errs nearly as little, for measuring errors."""
        return self

    def _fit_rows(self, data: Inputs, y: np.ndarray, weights: np.ndarray) -> Any:
        """Return the fitted model."""
        raise NotImplementedError

    def _predict(self, data: Inputs) -> np.ndarray:
        """A column for the outcome, or the probability of each class."""
        raise NotImplementedError

    def _of_all_classes(self, seen: np.ndarray) -> np.ndarray:
        """From the probabilities of the classes that the model has seen."""
        proba = np.zeros((len(seen), self.n_classes_))
        proba[:, self.model_.classes_] = seen
        return proba

    def fit(self, data: Inputs, labels: Labels, warm_start: Any = None) -> "TableLearner":
        weights = self.row_weights(labels) * (self.uses_target | ~labels.rows.is_target)
        rows = (order := data.order_for(labels))[weights[order] > 0]
        y, self.n_classes_, self.model_ = labels.y[rows], labels.rows.n_classes, None
        if len(np.unique(y)) > 1:
            kept = np.arange(min(self.most_rows, len(rows)))
            if self.n_classes_:  # with a row of every class
                kept = np.union1d(kept, np.unique(y, return_index=True)[1])
            self.model_ = self._fit_rows(data.take(rows[kept]), y[kept], weights[rows[kept]])
        elif self.n_classes_:
            counts = np.bincount(y, minlength=self.n_classes_)[None] + 0.5
            self.constant_ = as_log_odds(counts / counts.sum())
        else:
            self.constant_ = np.array([[y[0] if len(y) else 0.0]])
        return self

    def scores(self, data: Inputs, rows: Selection = slice(None)) -> np.ndarray:
        data = data.take(rows)
        if self.model_ is None:
            return np.repeat(self.constant_, len(data.domain), axis=0)
        return as_log_odds(self._predict(data)) if self.n_classes_ else self._predict(data)
