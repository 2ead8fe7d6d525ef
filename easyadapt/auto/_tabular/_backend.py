"""From a table as it was read to its members, and from their blend to a predictor."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from easyadapt._core import Rows, check_array_size, column_names, list_values, make_rng, meta
from easyadapt._features import EncodedTable, PassedTable, TableFeatures
from easyadapt.auto._stacking import (
    CrossValidation,
    Family,
    Stack,
    TrainingSet,
    defaults,
    describe_columns,
    describe_correction,
    find_extreme_outcomes,
    find_outliers,
    map_labels,
)
from easyadapt.auto._tabular._correction import Correction
from easyadapt.auto._tabular._families import fit_and_score, fit_table_families
from easyadapt.auto._tabular._given import GivenLearner
from easyadapt.auto._tabular._predictor import ForwardIntervals, LearnersColumns, TablePredictor
from easyadapt.auto._tabular._shared import SharedModel

_BYTES_PER_SCORE = 32
_MOST_DATES = 3


@dataclass(eq=False)
class TabularBackend:
    encoder: Any
    random_state: Any
    learners: dict[str, Any] = field(default_factory=dict)  # the user's, by name
    domain_column: str | None = None
    #: Called as ``fit_table_families`` is: once, and again for each date's forward intervals.
    fit_families: Callable[..., tuple[SharedModel, list[Family]]] = fit_table_families
    #: Whether it may align the domains, and report how they differ.
    compares_domains: bool = True

    mixes_with_sources_alone = False

    def fit_features(self, X: Any, rows: Rows, rng: np.random.Generator) -> TrainingSet:
        self.features = TableFeatures(encoder=self.encoder)
        table = self.features.fit_encode(X, rows.codes)
        self.notes = [describe_columns(self.features.kinds_)]
        if self.encoder is not None and not self.features.texts:
            warnings.warn(
                "The encoder is unused, since no column was read as free text: see column_kinds_.",
                stacklevel=4,
            )
        self.columns = self._fit_learners_columns(X, rows)
        if self.columns:
            table = self.columns.add_to(table, X, rows.codes)
        self.table, rows = self._choose_rows(table, rows, rng)
        check_array_size(
            f"The shared models' scores for {len(rows.labeled)} rows and {rows.n_classes} classes",
            _BYTES_PER_SCORE * len(rows.labeled) * rows.n_classes,
            "Use fewer source rows, or merge rare classes.",
        )
        of_sources = partial(fit_and_score, self.table, self.features.categorical_)
        training, notes = map_labels(TrainingSet(rows), of_sources)
        self.notes += notes
        return training

    def prefit_families(self, cv: CrossValidation, rng: np.random.Generator) -> list[Family]:
        self.shared, families = self._fit_families(self.table, cv, rng)
        return families

    def fit_predictor(self, stack: Stack) -> TablePredictor:
        """A regression with dates is cross-validated again here, forward along each."""
        terms = [(term.factor, term.member) for term in stack.terms]
        corrections = [member for _, member in terms if isinstance(member, Correction)]
        used = {position for member in corrections for position in member.learners or ()}
        if (scale := getattr(stack.candidates[0].member, "scale", None)) and scale.power != 1:
            self.notes.append(
                "The outcome's errors grow with its size, so its "
                f"{'square root' if scale.power else 'logarithm'} was modelled. Predictions are in "
                "the outcome's units."
            )
        predictor = TablePredictor(
            self.features,
            self.columns,
            self.shared.only(used),
            terms,
            stack.offsets + stack.decision_offsets,
            stack.residuals,
            self._fit_forward_intervals(stack.cv),
        )
        if self.compares_domains and stack.cv.can_compare_outcomes:
            rows, held_out = stack.cv.rows, stack.cv.held_out
            largest = np.bincount(rows.codes[~rows.is_target]).argmax()
            theirs = predictor.scores(self.table.take(held_out), np.full(len(held_out), largest))
            self.notes += describe_correction(stack, theirs, list_values(rows.domains[[largest]]))
        return predictor

    def _fit_learners_columns(self, X: Any, rows: Rows) -> LearnersColumns | None:
        if not (readers := [*filter(meta.reads_columns, self.learners.values())]):
            return None
        name = self.domain_column
        is_named = column_names(X) and any(meta.names_column(each, str(name)) for each in readers)
        return LearnersColumns(PassedTable.fit(X), name if is_named else None, rows.domains)

    def _choose_rows(
        self, table: EncodedTable, rows: Rows, rng: np.random.Generator
    ) -> tuple[EncodedTable, Rows]:
        """Without stray outcomes, and with no more unlabelled rows than the members need."""
        is_unused = np.zeros(len(table), dtype=bool)
        if find_extreme_outcomes(rows).any():
            is_unused, notes = find_outliers(table.linear(), rows)
            self.notes += notes
        limit = defaults.MOST_UNLABELED * (5 if rows.weak else 1)
        is_unused[rng.permutation(np.flatnonzero(~rows.labeled))[limit:]] = True
        return (
            (table.take(~is_unused), rows.subset(~is_unused)) if is_unused.any() else (table, rows)
        )

    def _fit_families(
        self, table: EncodedTable, cv: CrossValidation, rng: np.random.Generator
    ) -> tuple[SharedModel, list[Family]]:
        domain_column = self.columns.domain_column if self.columns else None
        given = [
            GivenLearner(name=name, learner=learner, domain_column=domain_column)
            for name, learner in self.learners.items()
        ]
        is_number = self.features.mark_numbers() if self.compares_domains else None
        return self.fit_families(table, self.features.categorical_, cv, rng, given, is_number)

    def _fit_forward_intervals(self, cv: CrossValidation) -> list[ForwardIntervals]:
        """Any of the dates may be the one along which new rows will lie beyond the labels."""
        found = []
        for name, column in self.features.list_dates()[:_MOST_DATES]:
            rng = make_rng(self.random_state)
            if forward := ForwardIntervals.fit(
                name, column, self._fit_families, self.table, cv, rng
            ):
                found.append(forward)
        if found:
            names = " or ".join(repr(forward.name) for forward in found)
            self.notes.append(
                f"Rows whose {names} is later than every label's get intervals from the errors of "
                "predicting forward in time. times= names another order."
            )
        return found
