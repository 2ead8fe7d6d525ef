"""A fitted stack on a table, with its intervals for rows that are dated later than every label."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from easyadapt._features import EncodedTable, PassedTable, TableFeatures, as_table, with_column
from easyadapt._resampling import Residuals
from easyadapt._stored import stored_as
from easyadapt.auto._stacking import (
    CrossValidation,
    Family,
    Member,
    Predictor,
    blend,
    search_families,
)
from easyadapt.auto._tabular._shared import SharedModel

_FEWEST_ROWS, _FEWEST_DATES = 30, 6
#: Rows are scored so many at a time, which bounds the memory that kernels take.
_BATCH_SIZE = 20_000


@stored_as("forward intervals")
@dataclass(frozen=True)
class ForwardIntervals:
    """The errors of the same members when each fold trains on earlier rows alone."""

    name: str
    column: int  # in the form for trees, which keeps the order of the dates
    last: float
    residuals: Residuals

    @classmethod
    def fit(
        cls,
        name: str,
        column: int,
        fit_families: Callable[..., tuple[Any, list[Family]]],
        table: EncodedTable,
        cv: CrossValidation,
        rng: np.random.Generator,
    ) -> "ForwardIntervals | None":
        """None for classes, if the user gave times, or without enough dated labels."""
        rows = cv.rows
        if rows.classes is not None or rows.times is not None:
            return None
        times = table.trees[:, column]
        dated, tested = ~np.isnan(times), times[cv.held_out]
        tested = tested[~np.isnan(tested)]
        if (
            not (cv.is_on_target or rows.target is None)
            or len(tested) < _FEWEST_ROWS
            or len(np.unique(tested)) < _FEWEST_DATES
        ):
            return None
        ordered = replace(rows, times=times, groups=None).subset(dated)
        forward = CrossValidation(ordered, cv.scoring, cv.run, rng, measures_only=True)
        families = fit_families(table.take(dated), forward, rng)[1]
        result = blend(forward, search_families(forward, families)[0])
        last = np.nanmax(times[rows.labeled_target if cv.is_on_target else rows.labeled])
        residuals = forward.measure_residuals(result.evaluation)
        return cls(name, column, float(last), residuals) if residuals else None

    def is_later(self, table: EncodedTable) -> np.ndarray:
        return table.trees[:, self.column] > self.last


@stored_as("learners' columns")
@dataclass(frozen=True)
class LearnersColumns:
    """The table as the user has it, for those of their learners that read columns themselves."""

    passed: PassedTable
    domain_column: str | None  # if a learner refers to it
    domains: np.ndarray

    def add_to(self, table: EncodedTable, X: Any, codes: np.ndarray) -> EncodedTable:
        X = self.passed.restore(as_table(X)[0])
        if self.domain_column:  # a row of an unknown domain passes for the last one's
            X = with_column(X, self.domain_column, self.domains[codes])
        return replace(table, passed=X)


@stored_as("table predictor")
@dataclass(frozen=True)
class TablePredictor(Predictor):
    features: TableFeatures
    columns: LearnersColumns | None
    shared: SharedModel | None  # None if the members read the encoded table itself
    terms: list[tuple[float, Member]]
    offsets: np.ndarray
    residuals: Residuals | None
    forward: list[ForwardIntervals]

    @property
    def matches_by_name(self) -> bool:  # type: ignore[override]
        return self.features.matches_by_name_

    @property
    def column_kinds(self) -> dict[str, str]:
        return self.features.kinds_

    def transform(self, X: Any, codes: np.ndarray) -> EncodedTable:
        table = self.features.encode(X, codes)
        return self.columns.add_to(table, X, codes) if self.columns else table

    def as_matrix(self, features: EncodedTable) -> Any:
        return features.linear()

    def member_scores(
        self, features: EncodedTable, codes: np.ndarray
    ) -> list[tuple[float, np.ndarray]]:
        batches = []
        for rows in gen_batches(len(codes), _BATCH_SIZE):
            table = features.take(rows)
            inputs = self.shared.predict(table, codes[rows]) if self.shared else table
            batches.append([member.scores(inputs) for _, member in self.terms])
        factors = [factor for factor, _ in self.terms]
        return list(zip(factors, np.concatenate(batches, axis=1), strict=True))

    def intervals(
        self, features: EncodedTable, predicted: np.ndarray, coverage: float
    ) -> np.ndarray:
        intervals = super().intervals(features, predicted, coverage)
        widths = np.full(len(predicted), -1.0)  # a row that is later by two dates gets the wider
        for forward in self.forward:
            if len(rows := np.flatnonzero(forward.is_later(features))):
                found = forward.residuals.interval(predicted[rows], coverage)
                is_wider = np.ptp(found, axis=1) > widths[rows]
                intervals[rows[is_wider]] = found[is_wider]
                widths[rows] = np.ptp(intervals[rows], axis=1)
        return intervals
