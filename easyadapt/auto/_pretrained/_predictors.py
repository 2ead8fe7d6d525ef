"""Fitted adapters. They hold no source model: its predictions are added to their features."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._core import check_numeric
from easyadapt._features import EncodedTable, TextFeatures
from easyadapt._resampling import Residuals
from easyadapt._stored import stored_as
from easyadapt.auto._pretrained._source_model import SourceFormat
from easyadapt.auto._stacking import Member, Predictor
from easyadapt.auto._tabular import TablePredictor, as_log_odds


@dataclass(frozen=True)
class SparseRows:
    X: sparse.csr_matrix
    source_predictions: np.ndarray | None = None

    def __len__(self) -> int:
        return self.X.shape[0]


@stored_as("linear adapter")
@dataclass(frozen=True)
class LinearAdapter(Predictor):
    features: TextFeatures | None
    source_terms: list[tuple[float, Member]]
    offsets: np.ndarray
    residuals: Residuals | None
    #: The linear members as one, in single precision, which halves a saved model.
    factor: float = 0.0
    coef: Any = None  # (features, outputs)
    intercept: Any = None

    @property
    def uses_source(self) -> bool:
        return bool(self.source_terms)

    def transform(self, X: Any, codes: np.ndarray) -> SparseRows:
        X = self.features.transform(X) if self.features else X
        return SparseRows(sparse.csr_matrix(check_numeric(X)))

    def add_source(self, features: SparseRows, predictions: np.ndarray) -> SparseRows:
        return SparseRows(features.X, predictions)

    def as_matrix(self, features: SparseRows) -> Any:
        return features.X

    def member_scores(
        self, features: SparseRows, codes: np.ndarray
    ) -> list[tuple[float, np.ndarray]]:
        members = [(factor, member.scores(features)) for factor, member in self.source_terms]
        if self.coef is None:
            return members
        X = features.X
        used, columns = np.unique(X.indices, return_inverse=True)  # or all weights are copied
        X = sparse.csr_matrix((X.data, columns, X.indptr), (X.shape[0], len(used)))
        return [*members, (self.factor, X @ self.coef[used] + self.intercept)]


@stored_as("table adapter")
@dataclass(frozen=True)
class TableAdapter(TablePredictor):
    source: SourceFormat | None  # None if it is left out

    @property
    def uses_source(self) -> bool:
        return self.source is not None

    def add_source(self, features: EncodedTable, predictions: np.ndarray) -> EncodedTable:
        return with_predictions(features, predictions, self.source) if self.source else features


def with_predictions(
    table: EncodedTable, predictions: np.ndarray, source: SourceFormat
) -> EncodedTable:
    """The target's learners read the predictions as further columns."""
    if source.classes is None:
        columns = np.clip(source.scale * (predictions - source.center), -6, 6)
    else:
        columns = as_log_odds(predictions) / 2
    trees, narrow = (np.hstack([part, columns], dtype="f4") for part in (table.trees, table.narrow))
    return replace(table, trees=trees, narrow=narrow, source_predictions=predictions)
