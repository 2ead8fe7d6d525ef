"""Text and vectors in the form of a table, so that linear members can stand beside others."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._core import check_numeric, is_frame
from easyadapt._features import EncodedTable, TextFeatures, is_raw_text
from easyadapt._stored import stored_as
from easyadapt.auto._views import MANY_FEATURES


def suits_linear_models(X: Any) -> bool:
    """Whether ``X`` is raw text, or many numbers without gaps, such as counts or embeddings."""
    if is_raw_text(X):
        return True
    if is_frame(X) or np.shape(X)[-1] <= MANY_FEATURES:
        return False
    values = X.tocsr().data if sparse.issparse(X) else np.asarray(X)
    return values.dtype.kind in "biuf" and bool(np.isfinite(values).all())


@stored_as("wide features")
@dataclass(frozen=True)
class WideFeatures:
    """Stands in for ``TableFeatures``. All its columns are ``wide`` ones."""

    text: TextFeatures | None  # None for numbers
    matches_by_name_ = False

    @property
    def texts(self) -> dict[str, TextFeatures]:
        return {"text": self.text} if self.text else {}

    def encode(self, X: Any, domains: Any = 0) -> EncodedTable:
        return as_wide_table(self.text.transform(X) if self.text else X)


def as_wide_table(X: Any) -> EncodedTable:
    X = sparse.csr_matrix(check_numeric(X, None))
    return EncodedTable(np.zeros((X.shape[0], 0)), np.zeros((X.shape[0], 0)), X)
