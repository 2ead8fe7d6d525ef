"""Prediction intervals for the rows of a table that are dated later than every label."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from easyadapt._features import EncodedTable
from easyadapt._resampling import Residuals
from easyadapt._stored import stored_as
from easyadapt.auto._stacking import CrossValidation, Family, blend, search_families

_FEWEST_ROWS, _FEWEST_DATES = 30, 6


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
